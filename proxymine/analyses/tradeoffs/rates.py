"""Risk, selection and errors in each group."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxymine.analyses.tradeoffs.cohort import Cohort
from proxymine.analyses.tradeoffs.estimates import Mask, WeightedSample
from proxymine.analyses.tradeoffs.results import Bin, GroupRisk, Rates
from proxymine.analyses.tradeoffs.risk import Assessment

BINS = 20
_RANGES = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 1.0)


def group_risks(cohort: Cohort, model: Assessment, threshold: float) -> Iterator[GroupRisk]:
    most = float(cohort.sample.quantiles(model.risk, 0.98))
    edges = np.linspace(0, next(top for top in _RANGES if top >= min(most, 1)), BINS + 1)[:-1].round(8)
    for members in cohort.groups():
        sample, own = cohort.sample.take(members.inside), model.take(members.inside)
        qualified, worthwhile = cohort.qualified[members.inside], own.risk >= threshold
        shares = np.bincount(np.searchsorted(edges, own.risk, side="right") - 1, sample.weights, BINS)
        yield GroupRisk(
            protected=members.protected,
            group=members.group,
            rows=len(sample),
            qualified=sample.proportion(qualified),
            mean_risk=sample.proportion(own.risk),
            distribution=tuple(
                Bin(threshold=edge, share=share)
                for edge, share in zip(edges.tolist(), (shares / shares.sum()).tolist(), strict=True)
            ),
            current=_rates(sample, own.selected, qualified),
            at_threshold=_rates(sample, worthwhile, qualified),
            ideal=_rates(sample, worthwhile, own.risk),
        )


def _rates(sample: WeightedSample, selected: Mask, qualified: NDArray[Any]) -> Rates:
    """``qualified`` holds outcomes, or their probabilities."""
    unqualified = 1.0 - qualified
    return Rates(
        selected=sample.proportion(selected),
        false_positives=sample.proportion(selected, unqualified) if unqualified.any() else None,
        false_negatives=sample.proportion(~selected, qualified) if qualified.any() else None,
    )

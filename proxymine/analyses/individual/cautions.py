"""What could make a count of violating pairs mislead."""

from collections.abc import Collection, Iterator

import numpy as np

from proxymine.analyses.individual.function import Distances
from proxymine.analyses.individual.geometry import Floats
from proxymine.analyses.individual.pairs import random_pairs
from proxymine.analyses.individual.results import Metric

_SAMPLED = 20_000
_FEW = 0.01


def metric_cautions(
    metric: Metric, protected: Collection[str], outcome: str | None, inputs: Collection[str] | None
) -> Iterator[str]:
    weighted = [term.column for term in metric.weights if term.value]
    if metric.weights and not weighted:
        yield "Every weight is zero, so everybody counts as the same and any difference in score is a violation."
    for name in weighted:
        if name in protected:
            yield f"The metric gives weight to the protected column {name!r}, so it permits different treatment by it."
        elif name == outcome:
            yield f"The metric gives weight to the outcome {name!r}, which is not known when the decision is made."
    unweighted = sorted(set(inputs or ()) - set(weighted)) if metric.weights else []
    if unweighted:
        more = " and more" if len(unweighted) > 8 else ""
        yield (
            f"The model reads {', '.join(map(repr, unweighted[:8]))}{more}, to which the metric gives no weight. "
            "No difference in these justifies a difference in score."
        )


def score_cautions(distances: Distances, scores: Floats, rng: np.random.Generator) -> Iterator[str]:
    spread = np.ptp(scores)
    if not spread:
        yield "The model gave every row the same score, which satisfies any metric. Check that it is the one you meant."
        return
    if (distances.between(*random_pairs(len(scores), _SAMPLED, rng)) < spread).mean() < _FEW:
        yield (
            "The metric puts nearly every pair further apart than any two scores are, so few pairs could violate it. "
            "Weights apply to each column's own units: check that they are not too large."
        )
    if np.isin(scores, (0, 1)).all():
        yield (
            "The model gives only yes or no, so every pair with different answers and a distance below one is a "
            "violation. Any cut-off has such pairs on either side of it. Audit the score behind it if there is one."
        )
    elif scores.min() < 0 or scores.max() > 1:
        yield "The scores are not probabilities. They were compared unscaled, so the metric must be in their units."

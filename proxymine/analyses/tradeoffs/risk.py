"""From scores to risks, from costs and benefits to a threshold, and each group's rates of selection and error."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from sklearn.isotonic import IsotonicRegression

from proxymine.analyses.metrics import mean_of, proportion, quantiles
from proxymine.analyses.tradeoffs.split import Split, among
from proxymine.data.table import Mask
from proxymine.data.variables.arithmetic import Floats
from proxymine.dataset.dataset import Dataset
from proxymine.harm.side import Side
from proxymine.models.scorer import Scorer, Scores
from proxymine.models.top import reaching, read_top
from proxymine.record.tradeoffs.options import TradeoffOptions
from proxymine.record.tradeoffs.results import Bin, GroupRisk, Rates

BINS = 20
_RANGES = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 1.0)


@dataclass(frozen=True, eq=False)
class Assessment:
    """What one model makes of each row of the table."""

    scores: Floats
    """The score, turned so that higher is more favourable."""
    risk: Floats
    selected: Mask
    line: float
    """The risk at which its decision changes."""


@dataclass(frozen=True)
class DecisionProblem:
    """How scores are read and decisions valued. It is the same for every refitted model."""

    risk: Literal["score", "fitted"]
    current: Literal["model", "costs", "budget"]
    benefit: float
    cost: float
    budget: float | None

    @property
    def threshold(self) -> float:
        return self.cost / self.benefit


def by_rank(dataset: Dataset, scorer: Scorer, scores: Scores) -> Scores:
    """The scores for the whole table with, under ``--top``, the decisions that their own ranking makes."""
    if not dataset.settings.top or scorer.threshold is not None:
        return scores
    top, high = read_top(dataset.settings.top, dataset.table), scorer.higher_is_favourable
    lists = top.lists_in(dataset.table.frame, dataset.table)
    cuts = top.cuts(scores.values, lists, None, high=high)
    return Scores(scores.values, reaching(cuts, scores.values, lists, high=high))


def define_problem(
    split: Split, scores: Scores, scorer: Scorer, options: TradeoffOptions
) -> tuple[DecisionProblem, Assessment]:
    """How to read and value the model's scores for the table, and what it then makes of each row."""
    values = scores.values
    probable = values.min() >= 0 and values.max() <= 1 and not np.isin(values, (0, 1)).all()
    probable = probable and _is_calibrated(split.labelled, values if scorer.higher_is_favourable else 1 - values)
    risk: Literal["score", "fitted"] = "score" if probable and not options.calibrate else "fitted"
    current: Literal["model", "costs", "budget"] = (
        "model" if scores.decisions is not None else "costs" if options.cost else "budget"
    )
    problem = DecisionProblem(risk, current, options.benefit or 1.0, options.cost or 0.0, options.budget)
    assessment = assess(split, scores, scorer, problem, split.everyone)
    return replace(problem, cost=options.cost or assessment.line), assessment


def _is_calibrated(split: Split, risk: Floats) -> bool:
    """Whether the mean risk could be near the share qualified: within a quarter of the rarer outcome's share."""
    rate = split.everyone.mean(split.y_true.astype(float))
    miss, allowed = mean_of(split.everyone, risk - split.y_true, split.alpha), min(rate, 1 - rate) / 4
    return miss.low is None or miss.high is None or (miss.low <= allowed and miss.high >= -allowed)


def assess(split: Split, scores: Scores, scorer: Scorer, problem: DecisionProblem, training: Side) -> Assessment:
    """Each row's risk and decision under the model. Any calibration or cut is learnt on the ``training`` people."""
    sign = 1 if scorer.higher_is_favourable else -1
    oriented = sign * scores.values
    if problem.risk == "score":
        risk = (oriented + (sign < 0)).clip(0, 1)
    else:
        fit, known = IsotonicRegression(out_of_bounds="clip"), among(training, split.known)
        risk = fit.fit(oriented[known.rows], split.y_true[known.rows], known.weights).predict(oriented)
    if problem.current == "costs":
        return Assessment(oriented, risk, risk >= problem.threshold, problem.threshold)
    if problem.current == "budget" or scores.decisions is None:
        refused = 1 - (problem.budget or 0)
        last_score, last_risk = (float(quantiles(training, values, refused)) for values in (oriented, risk))
        return Assessment(oriented, risk, oriented > last_score, last_risk)
    selected = scores.decisions
    if problem.risk == "score" and scorer.threshold is not None:
        return Assessment(oriented, risk, selected, min(max(sign * scorer.threshold + (sign < 0), 0.0), 1.0))
    below, above = (risk[among(split.everyone, side).rows] for side in (~selected, selected))
    last, first = float(below.max(initial=0)), float(above.min(initial=1))
    return Assessment(oriented, risk, selected, 0.5 if last <= 0.5 <= first else (last + first) / 2)


def group_risks(split: Split, model: Assessment, threshold: float) -> Iterator[GroupRisk]:
    """For each group, the spread of its risks and its rates of selection and error, now and at the threshold."""
    most = float(quantiles(split.everyone, model.risk, 0.98))
    edges = np.linspace(0, next(top for top in _RANGES if top >= min(most, 1)), BINS + 1)[:-1].round(8)
    bins, worthwhile = np.digitize(model.risk, edges) - 1, model.risk >= threshold
    for protected, name, inside, _ in split.labelled.groups():
        group, people = among(split.everyone, inside), among(split.labelled.everyone, inside)
        shares = np.bincount(bins[people.rows], people.weights, BINS) / people.weights.sum()
        yield GroupRisk(
            protected=protected,
            group=name,
            rows=len(people.rows),
            qualified=proportion(people, split.y_true, split.alpha),
            mean_risk=proportion(people, model.risk, split.alpha),
            distribution=tuple(Bin(threshold=float(edges[at]), share=float(shares[at])) for at in range(BINS)),
            current=_rates(split, group, model.selected, split.y_true.astype(float)),
            at_threshold=_rates(split, group, worthwhile, split.y_true.astype(float)),
            ideal=_rates(split, group, worthwhile, model.risk),
        )


def _rates(split: Split, group: Side, selected: Mask, qualified: Floats) -> Rates:
    """The rates of selection and error. ``qualified`` holds outcomes, or their probabilities."""
    people, unqualified, alpha = among(group, split.known), 1 - qualified, split.alpha
    return Rates(
        selected=proportion(group, selected, alpha),
        false_positives=proportion(people, selected, alpha, unqualified) if unqualified[people.rows].any() else None,
        false_negatives=proportion(people, ~selected, alpha, qualified) if qualified[people.rows].any() else None,
    )

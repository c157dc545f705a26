"""The gap between a group and its reference, with intervals."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import stdtr, stdtrit

from proxymine.data.table import Mask
from proxymine.data.variables.arithmetic import Floats
from proxymine.harm.contrasts import Contrast, Side
from proxymine.harm.decisions import Recorded
from proxymine.harm.results import Disparity
from proxymine.models.scorer import Scores

FEW = 10
"""With fewer people in a cell, an interval that rests on the normal curve is too narrow."""


@dataclass(frozen=True, eq=False)
class Outcomes:
    """What became of each row, by a model or on record."""

    source: Literal["model", "decisions"]
    scores: Scores
    higher_is_favourable: bool = True
    scored: bool = True
    """False if the scores only repeat the decisions."""
    known: Mask | None = None
    sampled: bool = False
    """Those who are known were drawn at random, and stand for the rest."""

    @staticmethod
    def on_record(recorded: Recorded) -> "Outcomes":
        values = np.asarray(recorded.favourable, dtype=np.float64) if recorded.scores is None else recorded.scores
        scores = Scores(values, recorded.favourable)
        return Outcomes("decisions", scores, recorded.higher_is_favourable, recorded.scores is not None, recorded.known)

    def telling(self) -> "Outcomes":
        """By score alone if all get the same decision, since equal rates would then pass for equal treatment."""
        decisions = self.scores.decisions
        if decisions is None or decisions.any() != decisions.all() or not np.ptp(self.scores.values):
            return self
        return replace(self, scores=Scores(self.scores.values, None))

    def merit(self, scores: Scores | None = None) -> Floats:
        """What gaps are measured in: the decision if there is one, else the score with its favourable end up."""
        scores = scores or self.scores
        if scores.decisions is not None and self.scores.decisions is not None:
            return scores.decisions.astype(np.float64)
        return scores.values if self.higher_is_favourable else -scores.values


@dataclass(frozen=True)
class Moments:
    mean: float
    variance: float
    """Among people."""
    size: float
    """The number of equally weighted people who would give as precise a mean."""


def moments(side: Side, values: Floats) -> Moments:
    mean, shares = side.mean(values), side.weights / side.weights.sum()
    squares = (values[side.rows] - mean) ** 2
    variance, error = float((shares * squares).sum()), float((shares**2 / side.counts * squares).sum())
    size = min(1 / float((shares**2 / side.counts).sum()), variance / error if error else math.inf)
    return Moments(mean, variance, float(f"{size:.10g}"))


def comparisons_among(contrasts: Sequence[Contrast]) -> int:
    """Every pair that holds a group which could have been the reference, since the best was chosen after the fact."""
    families = Counter((one.protected, one.within, one.rivals) for one in contrasts)
    return sum(max(rivals * (2 * made + 1 - rivals) // 2, made) for (_, _, rivals), made in families.items())


def measure_disparity(contrast: Contrast, outcomes: Outcomes, alpha: float, comparisons: int = 1) -> Disparity:
    own, other = (moments(side, outcomes.scores.values) for side in (contrast.own, contrast.other))
    disparity = _in_scores(contrast, outcomes, own, other, alpha)
    if not outcomes.scored:
        disparity = replace(disparity, mean_score=None, reference_mean_score=None, standardised_difference=None)
    if outcomes.scores.decisions is None:
        disparity = _in_amounts(disparity, contrast, outcomes.scores.values)
        # Far out in the tail, Welch's test is too bold for a small group with skewed amounts, and Student's is not.
        chance = max(disparity.p_value or 0, _student(own, other) if comparisons > 1 else 0)
    else:
        disparity = _in_rates(disparity, contrast, outcomes.merit(), alpha)
        chance = disparity.p_value or 0
    low, high = disparity.gap_interval or (0, 0)
    return replace(disparity, comparisons=comparisons, shown=bool(low * high > 0 and chance <= alpha / comparisons))


def _student(own: Moments, other: Moments) -> float:
    freedom = own.size + other.size - 2
    variance = (own.size * own.variance + other.size * other.variance) * (1 / own.size + 1 / other.size)
    return float(2 * stdtr(freedom, -abs(own.mean - other.mean) * math.sqrt(freedom / variance))) if variance else 0


def _in_amounts(disparity: Disparity, contrast: Contrast, values: Floats) -> Disparity:
    sides = contrast.own, contrast.other
    means, medians = [side.mean(values) for side in sides], [side.median(values) for side in sides]
    amounts = all(values[side.rows].min() >= 0 for side in sides)
    mean, median = (100 * (own / other - 1) if amounts and other else None for own, other in (means, medians))
    return replace(
        disparity, median=medians[0], reference_median=medians[1], percent_gap=mean, median_percent_gap=median
    )


def _in_scores(contrast: Contrast, outcomes: Outcomes, own: Moments, other: Moments, alpha: float) -> Disparity:
    """With Welch's interval."""
    gap = (own.mean - other.mean) * (1 if outcomes.higher_is_favourable else -1) + 0.0
    interval = deviations = standardised = chance = None
    if min(own.size, other.size) > 1:
        errors = [side.variance / (side.size - 1) for side in (own, other)]
        interval = (gap, gap)
        if (error := math.sqrt(sum(errors))) > 1e-12 * max(abs(own.mean), abs(other.mean)):
            freedom = 1 / sum(
                (part / sum(errors)) ** 2 / (s.size - 1) for part, s in zip(errors, (own, other), strict=True)
            )
            margin = float(stdtrit(freedom, 1 - alpha / 2)) * error
            pooled = (own.size * own.variance + other.size * other.variance) / (own.size + other.size - 2)
            interval, deviations, standardised = (gap - margin, gap + margin), abs(gap) / error, gap / math.sqrt(pooled)
            chance = float(2 * stdtr(freedom, -deviations))
    return Disparity(
        protected=contrast.protected,
        group=contrast.group,
        reference=contrast.reference,
        source=outcomes.source,
        rows=contrast.own.people,
        reference_rows=contrast.other.people,
        mean_score=own.mean,
        reference_mean_score=other.mean,
        gap=gap,
        gap_interval=interval,
        standard_deviations=deviations,
        standardised_difference=standardised,
        sampled=outcomes.sampled,
        p_value=chance,
        within=contrast.within,
    )


def _in_rates(disparity: Disparity, contrast: Contrast, favoured: Floats, alpha: float) -> Disparity:
    """With Newcombe's interval for the gap."""
    from statsmodels.stats.proportion import confint_proportions_2indep

    own, other = (moments(side, favoured) for side in (contrast.own, contrast.other))
    counts = own.mean * own.size, own.size, other.mean * other.size, other.size
    low, high = confint_proportions_2indep(*counts, compare="diff", method="newcomb", alpha=alpha)
    gap, pooled = own.mean - other.mean, (counts[0] + counts[2]) / (own.size + other.size)
    error = math.sqrt(max(pooled * (1 - pooled), 0) * (1 / own.size + 1 / other.size))
    ratio = own.mean / other.mean if other.mean else None
    refused = [replace(side, mean=1 - side.mean) for side in (own, other)]
    adverse = refused[0].mean / refused[1].mean if refused[1].mean > 1e-12 else None
    return replace(
        disparity,
        adverse_ratio=adverse,
        adverse_ratio_interval=None if adverse is None else _ratio_interval(refused[0], refused[1], alpha),
        rate=own.mean,
        reference_rate=other.mean,
        ratio=ratio,
        ratio_interval=None if ratio is None else _ratio_interval(own, other, alpha),
        gap=gap,
        gap_interval=(min(float(low), gap), max(float(high), gap)),
        standard_deviations=abs(gap) / error if error else None,
        p_value=_p_value(contrast, favoured, abs(gap) / error if error else 0),
        shortfall=round(-gap * float(contrast.own.weights.sum())),
    )


def _ratio_interval(own: Moments, other: Moments, alpha: float) -> tuple[float, float]:
    """The adjusted log interval or, in small counts, one that holds 1 just when Newcombe's holds 0 (MOVER-R).

    statsmodels' score interval would be the usual choice there, but it fails for a reference rate near 100%.
    """
    from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

    product, ratio = own.mean * other.mean, own.mean / other.mean
    if min(side.size * min(side.mean, 1 - side.mean) for side in (own, other)) >= FEW:
        counts = own.mean * own.size, own.size, other.mean * other.size, other.size
        low, high = confint_proportions_2indep(*counts, compare="ratio", method="log-adjusted", alpha=alpha)
        return float(low), float(high)
    (own_low, own_high), (other_low, other_high) = (
        [end * (2 * side.mean - end) for end in proportion_confint(side.mean * side.size, side.size, alpha, "wilson")]
        for side in (own, other)
    )
    low = own_low / (product + math.sqrt(max(product**2 - own_low * other_high, 0))) if product else 0
    high = (product + math.sqrt(max(product**2 - own_high * other_low, 0))) / other_low
    return min(float(low), ratio), max(float(high), ratio)


def _p_value(contrast: Contrast, favoured: Floats, deviations: float) -> float:
    """Two-sided: Fisher's exact test, or with unequal weights or very many people the normal one."""
    from scipy.stats import fisher_exact

    sides = contrast.own, contrast.other
    if any(side.is_weighted or side.people > 100_000 for side in sides):
        return math.erfc(deviations / math.sqrt(2))
    counts = [(int(favoured[side.rows] @ side.counts), side.people) for side in sides]
    return float(fisher_exact([[selected, people - selected] for selected, people in counts]).pvalue)

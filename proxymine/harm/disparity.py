"""The gap between a group and its reference, with no controls."""

import math
from dataclasses import dataclass, replace

import numpy as np

from proxymine.data.variables.arithmetic import Floats
from proxymine.harm.contrasts import Contrast
from proxymine.harm.estimate import Comparison, Estimate, critical_value, estimate_if_possible
from proxymine.harm.outcomes import Outcomes
from proxymine.harm.results import Disparity
from proxymine.harm.side import Side

FEW = 10
"""With fewer people in a cell, an interval that rests on the normal curve is too narrow."""


@dataclass(frozen=True)
class Proportion:
    rate: float
    size: float
    """The number of independent, equally weighted people who would give as precise a rate."""


def measure_disparity(contrast: Contrast, outcomes: Outcomes, alpha: float, comparisons: int = 1) -> Disparity:
    """The gap in rates or in means, with its interval. It is ``shown`` if significant among so many comparisons."""
    own, other, scores = contrast.own, contrast.other, outcomes.scores.values
    mean, other_mean = own.mean(outcomes.values), other.mean(outcomes.values)
    disparity = Disparity(
        protected=contrast.protected,
        group=contrast.group,
        reference=contrast.reference,
        source=outcomes.source,
        rows=own.people,
        reference_rows=other.people,
        records=None if own.persons is None else own.records,
        reference_records=None if other.persons is None else other.records,
        mean_score=own.mean(scores) if outcomes.scored else None,
        reference_mean_score=other.mean(scores) if outcomes.scored else None,
        standardised_difference=_cohens_d(own, other, outcomes) if outcomes.scored else None,
        gap=0.0 if math.isclose(mean, other_mean, rel_tol=1e-13) else (mean - other_mean) * outcomes.sign,
        gap_interval=None,
        standard_deviations=None,
        shown=False,
        comparisons=comparisons,
        sampled=outcomes.sampled,
        within=contrast.within,
        focus=bool(contrast.focus),
    )
    return (_in_rates if outcomes.binary else _in_amounts)(disparity, contrast, outcomes, alpha)


def difference_in_means(comparison: Comparison) -> Estimate | None:
    """The group's mean less the reference's. Someone whose group is estimated counts on each side by probability."""
    found, member, weights = estimate_if_possible(comparison, "units"), comparison.member, comparison.people.weights
    share = np.average(member, weights=weights)
    return found and found.times(float(np.cov(member, aweights=weights, ddof=0) / (share * (1 - share))))


def _in_amounts(disparity: Disparity, contrast: Contrast, outcomes: Outcomes, alpha: float) -> Disparity:
    """Add the figures for a gap in amounts: the percent, the medians, and the interval and test of the means."""
    sides, values = (contrast.own, contrast.other), outcomes.values
    positive = all(values[side.rows].min() >= 0 for side in sides)

    def percent(own: float, other: float) -> float | None:
        return 100 * (own / other - 1) if positive and other else None

    disparity = replace(disparity, percent_gap=percent(*(side.mean(values) for side in sides)))
    if not outcomes.are_means(contrast.own):
        own, other = (side.median(values) for side in sides)
        disparity = replace(disparity, median=own, reference_median=other, median_percent_gap=percent(own, other))
    if not (found := difference_in_means(outcomes.comparison(contrast))):
        return disparity
    return replace(
        disparity,
        gap_interval=(disparity.gap - found.margin(alpha), disparity.gap + found.margin(alpha)),
        standard_deviations=abs(disparity.gap) / found.error,
        p_value=found.p_value,
        shown=found.is_shown(alpha, disparity.comparisons),
    )


def _in_rates(disparity: Disparity, contrast: Contrast, outcomes: Outcomes, alpha: float) -> Disparity:
    """Add the rates, their ratios, Newcombe's interval, and Fisher's test or, for a complex sample, a score test."""
    from statsmodels.stats.proportion import confint_proportions_2indep

    sides, favoured = (contrast.own, contrast.other), outcomes.values
    own, other = (Proportion(side.mean(favoured), _effective_size(side)) for side in sides)
    comparison = outcomes.comparison(contrast)
    if contrast.estimated or comparison.people.clusterings or any(side.is_weighted for side in sides):
        comparison = comparison.merged()
        effect = _design_effect(own, other, comparison, alpha)
        if contrast.estimated and min(side.size * min(side.rate, 1 - side.rate) for side in (own, other)) < FEW:
            effect = max(effect, 1)  # so few cannot show that it is below 1
        own, other = (replace(side, size=side.size / effect) for side in (own, other))
        chance = found.p_value if (found := estimate_if_possible(comparison, "log odds")) else 1.0
    else:
        chance = _fisher(contrast, favoured)
    counts = own.rate * own.size, own.size, other.rate * other.size, other.size
    low, high = confint_proportions_2indep(*counts, compare="diff", method="newcomb", alpha=alpha)
    gap, pooled = disparity.gap, (counts[0] + counts[2]) / (own.size + other.size)
    error = math.sqrt(max(pooled * (1 - pooled), 0) * (1 / own.size + 1 / other.size))
    refused = [replace(side, rate=1 - side.rate) for side in (own, other)]
    has_ratio, has_adverse = other.rate > 0, refused[1].rate > 1e-12
    return replace(
        disparity,
        rate=own.rate,
        reference_rate=other.rate,
        ratio=own.rate / other.rate if has_ratio else None,
        ratio_interval=_ratio_interval(own, other, alpha) if has_ratio else None,
        adverse_ratio=refused[0].rate / refused[1].rate if has_adverse else None,
        adverse_ratio_interval=_ratio_interval(refused[0], refused[1], alpha) if has_adverse else None,
        gap_interval=(min(float(low), gap), max(float(high), gap)),
        standard_deviations=abs(gap) / error if error else None,
        p_value=chance,
        shown=bool(low * high > 0 and chance <= alpha / disparity.comparisons),
        shortfall=round(-gap * float(contrast.own.weights.sum())),
    )


def _effective_size(side: Side) -> float:
    """Kish's effective sample size, which allows for unequal weights but not for clusters."""
    return float(f"{side.weights.sum() ** 2 / (side.weights**2 / side.counts).sum():.10g}")


def _design_effect(own: Proportion, other: Proportion, comparison: Comparison, alpha: float) -> float:
    """The gap's variance over that of independent people, with Korn and Graubard's allowance for few clusters."""
    plain = sum(side.rate * (1 - side.rate) / side.size for side in (own, other))
    if plain < 1e-15 or not (found := difference_in_means(comparison)):  # at worst, a cluster's rows are one
        people = comparison.people
        return max((people.records / (int(units.max()) + 1) for units in people.clusterings), default=1)
    return (found.error * critical_value(alpha, found.freedom) / critical_value(alpha)) ** 2 / plain


def _ratio_interval(own: Proportion, other: Proportion, alpha: float) -> tuple[float, float]:
    """The adjusted log interval or, in small counts, one that holds 1 just when Newcombe's holds 0 (MOVER-R).

    statsmodels' score interval would be the usual choice there, but it fails for a reference rate near 100%.
    """
    from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

    product, ratio = own.rate * other.rate, own.rate / other.rate
    if min(side.size * min(side.rate, 1 - side.rate) for side in (own, other)) >= FEW:
        counts = own.rate * own.size, own.size, other.rate * other.size, other.size
        low, high = confint_proportions_2indep(*counts, compare="ratio", method="log-adjusted", alpha=alpha)
        return float(low), float(high)
    (own_low, own_high), (other_low, other_high) = (
        [end * (2 * side.rate - end) for end in proportion_confint(side.rate * side.size, side.size, alpha, "wilson")]
        for side in (own, other)
    )
    low = own_low / (product + math.sqrt(max(product**2 - own_low * other_high, 0))) if product else 0
    high = (product + math.sqrt(max(product**2 - own_high * other_low, 0))) / other_low
    return min(float(low), ratio), max(float(high), ratio)


def _fisher(contrast: Contrast, favoured: Floats) -> float:
    from scipy.stats import fisher_exact

    counts = [(int(favoured[side.rows] @ side.counts), side.records) for side in (contrast.own, contrast.other)]
    return float(fisher_exact([[selected, people - selected] for selected, people in counts]).pvalue)


def _cohens_d(own: Side, other: Side, outcomes: Outcomes) -> float | None:
    scores = outcomes.scores.values
    sizes = [_effective_size(side) for side in (own, other)]
    spreads = [np.cov(scores[side.rows], aweights=side.weights, ddof=0) for side in (own, other)]
    gap = (own.mean(scores) - other.mean(scores)) * (1 if outcomes.higher_is_favourable else -1) + 0.0
    pooled = math.sqrt(np.dot(sizes, spreads) / (sum(sizes) - 2)) if min(sizes) > 1 else 0
    return gap / pooled if pooled > 1e-12 * abs(own.mean(scores)) else None

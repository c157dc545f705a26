"""The gap between a group and its reference with no controls, and the two estimates of a gap in estimated groups."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from proxymine.data.table import Column
from proxymine.data.variables.arithmetic import Floats
from proxymine.harm.design import Controls, Design
from proxymine.harm.estimate import Comparison, Estimate, critical_value, estimate_if_possible
from proxymine.harm.outcomes import Outcomes
from proxymine.harm.population import Contrast, Population
from proxymine.harm.regression import Projection
from proxymine.harm.results import Adjusted, Disparity, Form, Interval, Term
from proxymine.harm.side import Side
from proxymine.rules.estimated import ROUNDING

FEW = 10
"""With fewer people in a cell, an interval that rests on the normal curve is too narrow."""
LEAST_EXPLAINED = 0.02
"""Probabilities that account for less of the variance in membership are too weak: an error in them, or any other
cause that goes with them, would be magnified over fifty times."""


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
    from scipy.stats import fisher_exact
    from statsmodels.stats.proportion import confint_proportions_2indep

    sides, comparison = (contrast.own, contrast.other), outcomes.comparison(contrast)
    rates, sizes = np.array([(side.mean(outcomes.values), side.effective_size) for side in sides]).T
    if contrast.estimated or comparison.people.clusterings or any(side.is_weighted for side in sides):
        comparison = comparison.merged()
        effect = _design_effect(float((rates * (1 - rates) / sizes).sum()), comparison, alpha)
        if contrast.estimated and _has_small_cell(rates, sizes):
            effect = max(effect, 1)  # so few cannot show that it is below 1
        sizes = sizes / effect
        p_value = found.p_value if (found := estimate_if_possible(comparison, "log odds")) else 1.0
    else:
        p_value = float(fisher_exact(np.rint([rates * sizes, (1 - rates) * sizes]).T.astype(np.int64)).pvalue)
    counts = rates[0] * sizes[0], sizes[0], rates[1] * sizes[1], sizes[1]
    low, high = confint_proportions_2indep(*counts, compare="diff", method="newcomb", alpha=alpha)
    gap, pooled = disparity.gap, np.average(rates, weights=sizes)
    error = math.sqrt(max(pooled * (1 - pooled), 0) * (1 / sizes).sum())
    (ratio, ratio_interval), (adverse, adverse_interval) = _ratio(rates, sizes, alpha), _ratio(1 - rates, sizes, alpha)
    return replace(
        disparity,
        rate=float(rates[0]),
        reference_rate=float(rates[1]),
        ratio=ratio,
        ratio_interval=ratio_interval,
        adverse_ratio=adverse,
        adverse_ratio_interval=adverse_interval,
        gap_interval=(min(float(low), gap), max(float(high), gap)),
        standard_deviations=abs(gap) / error if error else None,
        p_value=p_value,
        shown=bool(low * high > 0 and p_value <= alpha / disparity.comparisons),
        shortfall=round(-gap * float(contrast.own.weights.sum())),
    )


def _has_small_cell(rates: Floats, sizes: Floats) -> bool:
    """Whether few people of either side get one of the two decisions."""
    return bool((sizes * np.minimum(rates, 1 - rates)).min() < FEW)


def _design_effect(plain_variance: float, comparison: Comparison, alpha: float) -> float:
    """The gap's variance over that of independent people, with Korn and Graubard's allowance for few clusters."""
    if plain_variance < 1e-15 or not (found := difference_in_means(comparison)):  # at worst, a cluster's rows are one
        people = comparison.people
        return max((people.records / (int(units.max()) + 1) for units in people.clusterings), default=1)
    return (found.error * critical_value(alpha, found.freedom) / critical_value(alpha)) ** 2 / plain_variance


def _ratio(rates: Floats, sizes: Floats, alpha: float) -> tuple[float, Interval] | tuple[None, None]:
    """The first rate over the second, with the adjusted log interval or, in small counts, MOVER-R.

    statsmodels' score interval would be the usual choice there, but it fails for a reference rate near 100%.
    """
    from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

    if rates[1] < 1e-12:
        return None, None
    product, ratio, selected = rates[0] * rates[1], float(rates[0] / rates[1]), rates * sizes
    if _has_small_cell(rates, sizes):
        wilson = np.array(proportion_confint(selected, sizes, alpha, "wilson"))
        (own_low, other_low), (own_high, other_high) = wilson * (2 * rates - wilson)
        low = own_low / (product + math.sqrt(max(product**2 - own_low * other_high, 0))) if product else 0
        high = (product + math.sqrt(max(product**2 - own_high * other_low, 0))) / other_low
    else:
        counts = selected[0], sizes[0], selected[1], sizes[1]
        low, high = confint_proportions_2indep(*counts, compare="ratio", method="log-adjusted", alpha=alpha)
    return ratio, (min(float(low), ratio), max(float(high), ratio))


def _cohens_d(own: Side, other: Side, outcomes: Outcomes) -> float | None:
    """The gap in mean scores over their pooled standard deviation. None if they do not vary."""
    scores, sizes = outcomes.scores.values, [own.effective_size, other.effective_size]
    spreads = [np.cov(scores[side.rows], aweights=side.weights, ddof=0) for side in (own, other)]
    gap = (own.mean(scores) - other.mean(scores)) * (1 if outcomes.higher_is_favourable else -1) + 0.0
    pooled = math.sqrt(np.dot(sizes, spreads) / (sum(sizes) - 2)) if min(sizes) > 1 else 0
    return gap / pooled if pooled > 1e-12 * abs(own.mean(scores)) else None


class EstimatedGap:
    """One gap between two estimated groups, by a regression on their probabilities."""

    def __init__(self, gap: Disparity, population: Population, outcomes: Outcomes) -> None:
        self._gap, self._outcomes, self._alpha = gap, outcomes, population.options.alpha
        groups, people = population.compared[gap.protected], population.side(outcomes.known)
        assert groups.probabilities is not None
        self._people = people.take(~np.isnan(groups.probabilities[people.rows, -1]))
        shares = groups.probabilities[self._people.rows]
        places = [groups.classes.index(name) for name in (gap.group, gap.reference)]
        self._own, self._other = shares[:, places].T
        rest = np.delete(shares, places, axis=1)
        self._rest = rest[:, np.ptp(rest, axis=0) > ROUNDING]

    def with_both_estimates(self) -> Disparity:
        """The gap by weighting, with the estimate by regression added."""
        people, design = self._people, self._design((), ())
        own, other = (round(people.counts @ side * people.people / people.records) for side in (self._own, self._other))
        gap = replace(self._gap, rows=own, reference_rows=other, estimated=True, records=None, reference_records=None)
        if not (line := self._regression(design)) or gap.gap_interval is None:
            return replace(gap, too_weak=True, shown=False, standard_deviations=None)
        values, interval = self._outcomes.values[people.rows], line.interval(self._alpha)
        ends, reach = (*gap.gap_interval, *interval), float(np.ptp(values))
        difference = float(np.clip(line.value, -reach, reach))
        if gap.rate is not None:
            # The reference's rate is what the regression gives where every other probability is 0.
            reference = Projection(design, people.weights).coefficients(values - line.value * self._own)[1][0]
            rates = np.clip([reference + difference, reference], 0, 1)
            ratios, adverse = _span(gap.ratio, *rates.tolist()), _span(gap.adverse_ratio, *(1 - rates).tolist())
            gap = replace(gap, ratio_range=ratios, adverse_ratio_range=adverse)
        widest = max(min(ends), -reach), min(max(ends), reach)
        return replace(gap, regression_gap=difference, regression_interval=interval, gap_range=widest)

    def adjusted(self, controls: Sequence[Column], form: Form, too_weak: bool) -> Adjusted:
        """Both estimates among people who are alike, in the units of the gap, by least squares."""
        found = Adjusted(controls=tuple(column.name for column in controls), form=replace(form, scale="units"))
        design, own, other, alpha = self._design(controls, form.terms), self._own, self._other, self._alpha
        if too_weak or not (line := self._regression(design)):
            note = "Among people alike in the controls, the probabilities vary too little to estimate a gap."
            return replace(found, notes=(note,))
        # Weighting shrinks the regression's estimate by the share of membership that the probabilities explain.
        unknown = np.average(own * other / (own + other).clip(1e-300), weights=self._people.weights)
        explained = self._explained(design)
        ends = (*line.interval(alpha), *line.times(float(explained / (explained + unknown))).interval(alpha))
        shown = line.is_shown(alpha, self._gap.comparisons)
        return replace(found, difference_range=(min(ends), max(ends)), shown=shown)

    def _design(self, controls: Sequence[Column], terms: Sequence[Term]) -> Design:
        """The controls, and the probabilities of being in neither the group nor the reference."""
        design = Controls(controls, self._people).design(terms)
        return design.plus(self._rest) if self._rest.size else design

    def _regression(self, design: Design) -> Estimate | None:
        """The slope of the outcome on the group's probability, or None if the probabilities are too weak."""
        people, values = self._outcomes.of(self._people), self._outcomes.oriented()[self._people.rows]
        line = estimate_if_possible(Comparison(people, self._own, values), "units", design)
        if line is None or line.margin(self._alpha) > np.ptp(values):
            return None
        own, other = (np.average(side, weights=people.weights) for side in (self._own, self._other))
        return line if self._explained(design) >= LEAST_EXPLAINED / (1 / own + 1 / other) else None

    def _explained(self, design: Design) -> float:
        """The variance of the group's probabilities that the design leaves."""
        left = self._own - Projection(design, self._people.weights).fitted(self._own)
        return float(np.average(left**2, weights=self._people.weights))


def _span(weighted: float | None, own: float, other: float) -> Interval | None:
    """From the ratio by weighting to ``own`` over ``other``."""
    return None if weighted is None or not other else (min(weighted, own / other), max(weighted, own / other))

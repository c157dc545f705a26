"""The one estimate of a gap: the coefficient of the group, in a regression on the group and the controls.

The null fit has the controls alone, and the full fit adds the group. ``apart`` is membership less what the controls
predict of it. ``freedom`` means degrees of freedom.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import fdtri, ndtri, stdtr, stdtrit

from proxymine.data.table import Ints, Mask
from proxymine.data.variables.arithmetic import Floats
from proxymine.harm.conditional import permutation_test, score_test
from proxymine.harm.design import Controls, Design
from proxymine.harm.regression import Fit, Projection, TooFew, Variance, fit, fit_firth, sandwich, settled
from proxymine.harm.results import Method, Scale
from proxymine.harm.side import Side, is_constant_within

MOST_COLUMNS = 5500
"""Of a design, besides its absorbed levels."""
FEW_DEGREES, MANY_DEGREES = 15, 1000
"""With few degrees of freedom, a group is too small to show its own spread, and the permutation test decides. With
many, that test adds nothing to the normal curve."""
UNEQUAL_SPREAD = 0.1
"""The level of the test that a small group's amounts vary more than the others'."""
SEPARATED = 5
"""A coefficient in log odds or log means that has a larger standard error has run off to infinity."""
PRECISION = 1e-4
"""No standard error is below this share of the outcome's spread. An exact pay scale leaves only rounding."""


@dataclass(frozen=True)
class Estimate:
    """A coefficient on the scale of its regression. Above 0, the group has the larger outcome."""

    value: float
    error: float
    freedom: float = math.inf
    conditional_p_value: float | None = None
    """From the score test for decisions, or the permutation test for amounts."""
    conditional_decides: bool = False
    method: Method = "HC2"
    fit: Fit | None = field(default=None, compare=False, repr=False)
    """The regression that it comes from."""

    @property
    def p_value(self) -> float:
        return self.conditional_p_value or 0 if self.conditional_decides else self._t_test

    @property
    def cautious_p_value(self) -> float:
        """The larger of the two tests'. Far out in the tail, the t-test is too bold for skewed amounts."""
        return max(self.p_value, self.conditional_p_value or 0)

    @property
    def deviations(self) -> float:
        """The point on the normal curve that has the same sign and p-value."""
        return math.copysign(critical_value(self.p_value), self.value)

    def is_shown(self, alpha: float, comparisons: int = 1) -> bool:
        """Whether chance cannot explain it, with Bonferroni's correction."""
        return (self.cautious_p_value if comparisons > 1 else self.p_value) <= alpha / comparisons

    def margin(self, alpha: float) -> float:
        """Half of Student's interval or, where that would contradict the p-value, of Miettinen's test-based one."""
        if (self._t_test <= alpha) == (self.p_value <= alpha):
            return critical_value(alpha, self.freedom) * self.error
        return abs(self.value) * critical_value(alpha) / max(critical_value(self.p_value), 0.1)

    def interval(self, alpha: float) -> tuple[float, float]:
        return self.value - self.margin(alpha), self.value + self.margin(alpha)

    def times(self, factor: float) -> "Estimate":
        return replace(self, value=self.value * factor + 0.0, error=self.error * abs(factor))

    @property
    def _t_test(self) -> float:
        return two_sided(self.value / self.error, self.freedom)


def critical_value(alpha: float, freedom: float = math.inf) -> float:
    """How many standard errors have this two-sided p-value."""
    return -float(stdtrit(freedom, alpha / 2) if freedom < math.inf else ndtri(max(alpha, 1e-300) / 2))


def two_sided(deviations: float, freedom: float = math.inf) -> float:
    """The p-value of so many standard errors."""
    return float(2 * stdtr(min(freedom, 1e12), -abs(deviations)))


@dataclass(frozen=True, eq=False)
class Comparison:
    """The rows of a group and of its reference. Every array has an entry for each row of ``people``."""

    people: Side
    member: Floats
    """1 for the group and 0 for the reference, or in between if groups are estimated."""
    outcome: Floats

    @staticmethod
    def between(own: Side, other: Side, values: Floats) -> "Comparison":
        """From a value for each row of the table."""
        people = own.joined(other)
        return Comparison(people, (np.arange(len(people.rows)) < len(own.rows)).astype(np.float64), values[people.rows])

    def take(self, places: Ints | Mask) -> "Comparison":
        return Comparison(self.people.take(places), self.member[places], self.outcome[places])

    @property
    def smaller_side(self) -> float:
        """The number of people in the group or in the reference, whichever is less."""
        people = self.people
        own = float(people.counts @ self.member) / max(people.records, 1)
        return min(own, 1 - own) * people.people + 1e-9

    def merged(self, keys: Iterable[np.ndarray] = ()) -> "Comparison":
        """With equal rows as one, which makes a regression quick. A key has a code for each row of the table."""
        people, first = self.people.merged([self.member, self.outcome, *(key[self.people.rows] for key in keys)])
        return replace(self.take(first), people=people)


def estimate_gap(comparison: Comparison, scale: Scale, design: Design | None = None) -> Estimate:
    """The gap among people who are alike in the ``design``, or without one among all. It may raise ``TooFew``."""
    people, member, outcome = comparison.people, comparison.member, comparison.outcome
    design = design or Controls((), people).design(())
    if design.width > MOST_COLUMNS:
        raise TooFew("The controls have too many levels for a regression. Merge some.")
    if not np.ptp(outcome):
        raise TooFew("Everyone in the two groups has the same outcome, so there is nothing to explain.")
    outcome = outcome / outcome.mean() if scale == "log mean" else outcome
    weights = people.weights * people.records / people.weights.sum()
    weights = weights * ~settled(design, weights, outcome, scale).any(axis=1)
    null = fit(design, weights, outcome, scale) if weights.any() else None
    if null is None or (scale == "log odds" and null.deviance < 0.01):
        raise TooFew("The controls alone predict every outcome, so nobody is left to compare.")
    apart = member - null.projection.fitted(member)
    if null.projection.weights @ apart**2 < (1e-3 if scale == "log odds" else 1e-9 * weights.sum()):
        raise TooFew("The controls determine the group, so nobody can be compared with someone like them.")
    full = fit(design.plus(member), weights, outcome, scale, start=null.predictor)
    if scale == "log odds":
        estimate = _of_decisions(comparison, weights, null, full, apart)
    else:
        estimate = _of_amounts(comparison, scale, null, full, apart)
    # What a fit leaves of 0 has no direction.
    return replace(estimate, value=0.0) if abs(estimate.value) < 1e-7 * estimate.error else estimate


def estimate_if_possible(comparison: Comparison, scale: Scale, design: Design | None = None) -> Estimate | None:
    try:
        return estimate_gap(comparison, scale, design)
    except TooFew:
        return None


def _of_amounts(comparison: Comparison, scale: Scale, null: Fit, full: Fit, apart: Floats) -> Estimate:
    """The gap in amounts, with a robust standard error and, where it rests on few people, a permutation test."""
    people, member, outcome = comparison.people, comparison.member, comparison.outcome
    influence = _influence(full, null, member) if scale == "log mean" else apart / (null.projection.weights @ apart**2)
    if scale == "log mean" and full.projection.weights @ influence**2 > SEPARATED**2:
        raise TooFew("Every amount on one side is 0, so there is no ratio.")
    variance = sandwich(full, influence, people)
    spread = math.sqrt(np.cov(np.log(outcome) if scale == "logarithm" else outcome, aweights=people.weights, ddof=0))
    error = max(math.sqrt(variance.value), PRECISION * (1 if scale == "log mean" else spread))
    method: Method = "CR2" if people.clusterings else "HC2"
    estimate = Estimate(full.slope, error, variance.freedom, method=method, fit=full)
    permutable = np.isin(member, (0, 1)).all() and all(is_constant_within(member, unit) for unit in people.clusterings)
    needless = variance.freedom > MANY_DEGREES or abs(estimate.value) < PRECISION * spread
    if needless or people.is_weighted or not permutable:
        return estimate
    units: Sequence[Ints | None] = [*people.clusterings] or [None]
    p_value = max(permutation_test(null, member, apart, people.counts, unit) for unit in units)
    # Alone, the permutation would mistake a wider spread for a gap. Nor does it allow for the leverage of clusters.
    # The robust variance rests on the smaller side's own spread, so its F-test against the pooled one shows that.
    weights, spare = full.projection.weights, people.records - full.projection.rank
    pooled = (weights @ full.residuals**2) / spare * (weights @ influence**2)
    if people.clusterings or variance.value > pooled * fdtri(variance.freedom, spare, 1 - UNEQUAL_SPREAD):
        p_value = max(p_value, estimate.p_value)
    return replace(estimate, conditional_p_value=p_value, conditional_decides=variance.freedom < FEW_DEGREES)


def _of_decisions(comparison: Comparison, weights: Floats, null: Fit, full: Fit, apart: Floats) -> Estimate:
    """The log odds ratio (Firth's under separation), tested by the weaker of the score and likelihood ratio tests."""
    people, member, counts = comparison.people, comparison.member, comparison.people.counts
    influence, gain = _influence(full, null, member), max(null.deviance - full.deviance, 0)
    method: Method = "Wald"
    if not full.projection.weights @ influence**2 < SEPARATED**2 or full.deviance < 0.01:
        full, method = fit_firth(full.projection.design, weights, counts, comparison.outcome), "Firth"
        influence = _influence(full, null, member)
    variance, effect = Variance(float(full.projection.weights @ influence**2), math.inf), 1.0
    if people.is_weighted or people.clusterings:
        robust = sandwich(full, influence, people)
        if method == "Firth":  # a side that has only one decision has no residuals, so those under no gap serve
            weight_per_person, information = weights / counts, null.projection.weights * apart**2
            effect = sandwich(null, apart, people).value / information.sum()
            effect = max(effect, float(weight_per_person @ information / information.sum()))
        else:
            effect, method = max(robust.value / variance.value, 1e-6), "CR2" if people.clusterings else "HC2"
        variance = Variance(variance.value * effect, robust.freedom)
    # Where the controls all but settle each decision, one surprising row can swell the score. The likelihood ratio is
    # never misled so, and must agree.
    deviations = min(critical_value(score_test(null, apart, counts, weights, effect)), math.sqrt(gain / effect))
    p_value = two_sided(deviations, variance.freedom)
    estimate = Estimate(full.slope, math.sqrt(variance.value), variance.freedom, p_value, True, method, full)
    # An intercept for every few people inflates the ratio by about their mean leverage (McCullagh and Nelder).
    bias = float(np.average(null.projection.leverage / counts, weights=null.projection.weights * apart**2))
    if method == "Firth" or bias * abs(estimate.value) < estimate.error / 2:
        return estimate
    return replace(estimate, value=estimate.value * (1 - bias), error=estimate.error * math.sqrt(1 - bias))


def _influence(full: Fit, null: Fit, member: Floats) -> Floats:
    """How far the group's coefficient moves with each row's outcome, for a unit of weight (Frisch and Waugh)."""
    weights = full.projection.weights
    apart = member - Projection(null.projection.design, weights).fitted(member)
    return np.asarray(apart / max(float(weights @ apart**2), 1e-300))

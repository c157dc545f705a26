"""Means, shares and the AUC, with the audit's robust errors. Every array has a value for each row of the table."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxymine.data.table import Mask
from proxymine.data.variables.arithmetic import Floats
from proxymine.harm.design import Controls
from proxymine.harm.estimate import Estimate, critical_value
from proxymine.harm.regression import TooFew, fit, sandwich
from proxymine.harm.side import Side
from proxymine.record.tradeoffs.results import Proportion
from proxymine.use.results import Estimate as Bounded


def mean_of(people: Side, values: NDArray[Any], alpha: float, step: float = 0.0) -> Bounded:
    """A mean with its interval. ``step`` is how far one changed decision moves a row's value.

    Where next to no decisions change the variance is near 0, so the margin is kept as wide as the changes that a
    sample of this size could have missed altogether.
    """
    if (found := _robust_mean(people, values)) is None:
        return Bounded(value=people.mean(values), low=None, high=None)
    unseen = step * -math.expm1(math.log(alpha) / _effective_size(people)) if step else 0
    return bounded(found.value, max(critical_value(alpha, found.freedom) * found.error, unseen))


def bounded(value: float, margin: float | None) -> Bounded:
    if margin is None:
        return Bounded(value=value, low=None, high=None)
    return Bounded(value=value, low=value - margin, high=value + margin)


def proportion(people: Side, values: NDArray[Any], alpha: float, counting: Floats | None = None) -> Proportion:
    """A share with Wilson's interval at the effective sample size. ``counting`` weighs each row from 0 to 1."""
    from statsmodels.stats.proportion import proportion_confint

    rows = len(people.rows) if counting is None else round(float(counting[people.rows].sum()))
    if counting is not None:
        people = replace(people, weights=people.weights * counting[people.rows]).take(counting[people.rows] > 0)
    share, found = min(max(people.mean(values), 0.0), 1.0), _robust_mean(people, values)
    if found is None:
        return Proportion(rows=rows, share=bounded(share, None))
    size = _effective_size(people)
    if found.error > 1e-10:  # with Korn and Graubard's allowance for few degrees of freedom
        size = share * (1 - share) * (critical_value(alpha) / critical_value(alpha, found.freedom) / found.error) ** 2
    low, high = proportion_confint(share * size, size, alpha, "wilson")
    return Proportion(rows=rows, share=Bounded(value=share, low=min(float(low), share), high=max(float(high), share)))


def auc_values(people: Side, scores: Floats, y_true: Mask) -> Floats | None:
    """Pseudo-values, whose mean is the AUC and has DeLong's variance. None if all have the same outcome."""
    good = y_true[people.rows]
    if good.all() or not good.any():
        return None
    ranks = np.unique(scores[people.rows], return_inverse=True)[1]
    positives, negatives = (np.bincount(ranks, people.weights * side) for side in (good, ~good))
    beats = ((np.cumsum(negatives) - negatives / 2) / negatives.sum())[ranks]  # a tie counts a half
    beaten = (1 - (np.cumsum(positives) - positives / 2) / positives.sum())[ranks]
    auc, prevalence = np.average(beats, weights=people.weights * good), np.average(good, weights=people.weights)
    values = np.zeros(len(scores))
    values[people.rows] = auc + np.where(good, (beats - auc) / prevalence, (beaten - auc) / (1 - prevalence))
    return values


def quantiles(people: Side, values: Floats, shares: Any) -> Floats:
    order = np.argsort(values[people.rows], kind="stable")
    reached = np.cumsum(people.weights[order])
    places = np.searchsorted(reached, np.asarray(shares) * reached[-1]).clip(max=len(order) - 1)
    return values[people.rows[order[places]]]


def _robust_mean(people: Side, values: NDArray[Any]) -> Estimate | None:
    """The intercept of a regression on nothing else. None if it rests on one person or cluster."""
    weights, mean = people.weights / people.weights.mean(), people.mean(values)
    found = fit(Controls((), people).design(()), weights, values[people.rows].astype(np.float64), "units")
    try:
        variance = sandwich(found, np.full(len(weights), 1 / weights.sum()), people)
    except TooFew:
        return None
    return Estimate(mean, math.sqrt(variance.value), variance.freedom)


def _effective_size(people: Side) -> float:
    """Kish's effective sample size, with each person or cluster counted once."""
    totals: list[NDArray[Any]] = [np.bincount(units, people.weights) for units in people.clusterings]
    return min(float(total.sum() ** 2 / (total**2).sum()) for total in totals or [people.weights])

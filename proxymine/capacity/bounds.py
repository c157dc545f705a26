"""A rule's strength, and its exact lower confidence bound.

Of ``total`` people, ``barred`` are of a group that the rule ought not to cover. It has ``covered`` people, of whom
``exceptions`` are barred. Strength is 1 with no exception, and 0 with as many as chance gives.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

# Below this a tail probability is close to underflow, and scipy's inverse cannot be trusted.
SMALLEST_LOG = -500.0
Floats = NDArray[np.float64]


def strength(covered: Any, exceptions: Any, total: Any, barred: Any) -> Floats:
    """1 - (exceptions / covered) / (barred / total), or 0 if either share is undefined.

    One division of whole numbers, so that a strength of exactly 0.95 compares equal to the setting 0.95.
    """
    expected = np.asarray(covered, dtype=float) * barred
    return (expected - np.asarray(exceptions, dtype=float) * total) / np.where(expected > 0, expected, np.inf)


def strength_bound(covered: Any, exceptions: Any, total: Any, barred: Any, log_alpha: Any) -> Floats:
    """A bound that is above the true strength with probability at most ``exp(log_alpha)``.

    Half of that goes to a ceiling on the share of exceptions, and half to a floor under the share of barred people.
    """
    half = np.asarray(log_alpha) - np.log(2)
    floor = 1 - upper_share(np.asarray(total) - barred, total, half)
    return 1 - upper_share(exceptions, covered, half) / np.maximum(floor, 1e-12)


def effective_counts(covered: NDArray[Any], everyone: NDArray[Any]) -> tuple[float, float, float, float]:
    """From survey weights to the counts of an equally informative plain sample, for ``strength`` and its bound.

    Each array holds the sum of the weights and then of their squares, for the eligible side and then the barred one.
    Kish's size would trust a rule with no exception in a sample that took few of the barred side. So an exception
    that was not seen is taken to weigh as much more as that side's people do.
    """

    def unit(sums: NDArray[Any]) -> float:
        return float(sums[1] / sums[0]) if sums[0] else 0.0

    eligible, barred = unit(everyone[:, 0]), unit(everyone[:, 1])
    inside = max(unit(covered[:, 0]) * max(1, barred / (eligible or 1)), unit(covered[:, 1])) or 1
    whole = max(eligible, barred) or 1
    return covered[0].sum() / inside, covered[0, 1] / inside, everyone[0].sum() / whole, everyone[0, 1] / whole


def upper_share(events: ArrayLike, trials: ArrayLike, log_alpha: ArrayLike) -> Floats:
    """The one-sided Clopper-Pearson upper limit; or Chernoff's, which is wider, where alpha is too small for that.

    statsmodels' ``proportion_confint`` takes alpha itself, which underflows for a rule's share of a large search.
    """
    shape = np.broadcast(events, trials, log_alpha).shape
    k, n, log_level = (np.broadcast_to(item, shape).astype(float).ravel() for item in (events, trials, log_alpha))
    limit = np.where(k < n, np.nan, 1.0)
    exact = (k < n) & (log_level > SMALLEST_LOG)
    limit[exact] = special.betainccinv(k[exact] + 1, n[exact] - k[exact], np.exp(log_level[exact]))
    rest = np.isnan(limit)
    if rest.any():
        limit[rest] = _chernoff_limit(k[rest] / n[rest], -log_level[rest] / n[rest])
    return limit.reshape(shape)


def divergence(share: Any, base: Any) -> Floats:
    """Kullback-Leibler divergence of one yes-or-no share from another, in nats."""
    return special.rel_entr(share, base) + special.rel_entr(1 - share, 1 - base)


def _chernoff_limit(share: Floats, allowed: Floats) -> Floats:
    """The highest share whose divergence from the one observed is at most ``allowed``, by bisection."""
    low, high = share.copy(), np.ones_like(share)
    for _ in range(60):
        middle = (low + high) / 2
        inside = divergence(share, middle) < allowed
        low, high = np.where(inside, middle, low), np.where(inside, high, middle)
    return high


def smallest_pure_rule(total: int, barred: int, log_alpha: float, bound: float) -> int | None:
    """The fewest people that a rule with no exception must cover for its bound to reach ``bound``, if any can."""
    half = log_alpha - np.log(2)
    ceiling = (1 - bound) * (1 - float(upper_share(total - barred, total, half)))
    if ceiling <= 0:
        return None
    needed = max(1, int(np.ceil(half / np.log1p(-ceiling))))
    return needed if needed <= total - barred else None

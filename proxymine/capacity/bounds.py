"""A rule's strength, its share of alpha, and its exact lower confidence bound at that share (docs/method.md).

Of ``total`` people, ``barred`` are of a group that the rule ought not to cover. It has ``covered`` people, of whom
``exceptions`` are barred. Strength is 1 with no exception, and 0 with as many as chance gives.

A share of alpha is kept as a cost: minus its natural log. A term is one condition, known by its number. A target is a
group with a link, such as "only women".
"""

import math
from collections.abc import Iterable
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from proxymine.plumbing.compiled import kernel
from proxymine.rules.bins import LEVELS, ORDERED, BinnedColumn
from proxymine.rules.space import ABSENT, NONE_OF, PRESENT, RANGE, Coded, Numbers, Space

# Below this a tail probability is close to underflow, and scipy's inverse cannot be trusted.
SMALLEST_LOG = -500.0
Floats = NDArray[np.float64]
# The families of condition that share one column's part of alpha equally.
THRESHOLD, INTERVAL, SINGLE, ALL_BUT, SET, PRESENCE = range(6)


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


@kernel
def log_choose(n: float, k: float) -> float:
    return math.lgamma(n + 1.0) - math.lgamma(k + 1.0) - math.lgamma(n - k + 1.0)


class Correction:
    """A weighted Bonferroni correction. It divides alpha among targets, lengths, columns and their conditions."""

    def __init__(self, space: Space, *, alpha: float, targets: int, depth: int) -> None:
        self.space = space
        self.depth = min(depth, len(space.features))
        sizes = np.array([_family_sizes(feature) for feature in space.features], dtype=float).reshape(-1, 6)
        with np.errstate(divide="ignore"):
            costs = np.log(sizes) + np.log(np.count_nonzero(sizes, axis=1))[:, None]
        self.family_costs = np.where(sizes > 0, costs, np.inf)
        """By feature and family. A set pays ``log_choose(levels, chosen)`` on top."""
        shared = math.log(targets * max(self.depth, 1) / alpha)
        choices = [math.log(math.comb(len(space.features), length)) for length in range(self.depth + 1)]
        self.length_costs = shared + np.array(choices)
        self.term_cost = cache(partial(_term_cost, space, self.family_costs))
        """The cost of the term with a number."""

    def term_costs(self, numbers: Numbers) -> Floats:
        return np.array(list(map(self.term_cost, numbers.tolist())), dtype=float)

    def terms_cost(self, rule: Coded) -> float:
        """The cost of a rule's conditions, given its length and its columns."""
        return sum(self.term_cost(number) for number in rule)

    def cost(self, rule: Coded) -> float:
        """Minus the log of a rule's share of alpha."""
        return float(self.length_costs[len(rule)]) + self.terms_cost(rule)

    def split_sample_cost(self, feature: int) -> float:
        """The cost of the set of a column's levels that half of the people chose. It has half of the sets' share."""
        families = np.count_nonzero(np.isfinite(self.family_costs[feature]))
        return float(self.length_costs[1]) + math.log(2 * families)

    def cost_range(self) -> tuple[float, float]:
        """The least that a rule pays, and the most that one of full depth pays if it has no set of levels."""
        costs = np.delete(self.family_costs, SET, axis=1)
        highest = np.sort(np.where(np.isfinite(costs), costs, 0).max(axis=1))[-self.depth :]
        lowest = costs.min() if np.isfinite(costs).any() else self.family_costs.min()
        return float(self.length_costs[1] + lowest), float(self.length_costs[-1] + highest.sum())

    def log10_rules(self) -> float:
        """The logarithm to base ten of the number of rules that share one target's alpha."""
        return math.log10(count_rules(map(_condition_count, self.space.features), self.depth) or 1)


def count_rules(conditions: Iterable[int], depth: int) -> int:
    """How many rules of up to ``depth`` conditions there are, from the number that each column offers."""
    by_length = [1] + [0] * depth
    for choices in conditions:
        for length in range(depth, 0, -1):
            by_length[length] += by_length[length - 1] * int(choices)
    return sum(by_length[1:])


def _term_cost(space: Space, family_costs: Floats, number: int) -> float:
    term = space.terms[number]
    size, costs = space.features[term.feature].size, family_costs[term.feature]
    if term.form in (ABSENT, PRESENT):
        return float(costs[PRESENCE])
    if term.form == RANGE:
        return float(costs[INTERVAL if term.bins[0] > 0 and term.bins[1] < size - 1 else THRESHOLD])
    if len(term.bins) == 1:
        return float(costs[ALL_BUT if term.form == NONE_OF else SINGLE])
    return float(costs[SET]) + log_choose(float(size), float(len(term.bins)))


def has_conditions(feature: BinnedColumn) -> bool:
    return any(_family_sizes(feature))


def _family_sizes(feature: BinnedColumn) -> list[int]:
    """How many conditions of each family a column has; for sets, how many sizes a set may have."""
    sizes, bins = [0] * 6, feature.size
    if feature.kind == ORDERED:
        sizes[THRESHOLD], sizes[INTERVAL] = 2 * (bins - 1), (bins - 1) * (bins - 2) // 2
    elif feature.kind == LEVELS:
        sizes[SINGLE], sizes[ALL_BUT], sizes[SET] = bins * (bins > 1), bins * (bins > 2), max(bins - 3, 0)
        if feature.many_levels:
            sizes[SET] = max(2 * sizes[SET], 1)  # see split_sample_cost
    else:
        sizes[SINGLE], sizes[SET] = bins, int(bins > 1)  # the sets are those that half of the people choose
    sizes[PRESENCE] = 2 * (feature.column.missing > 0)
    return sizes


def _condition_count(feature: BinnedColumn) -> int:
    """How many different conditions a column allows."""
    sizes = _family_sizes(feature)
    return 2**feature.size - 2 + sizes[PRESENCE] + feature.many_levels if feature.kind == LEVELS else sum(sizes)

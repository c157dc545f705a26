"""A weighted Bonferroni correction: each rule's share of alpha. The formula is in docs/method.md.

A share is kept as a cost: minus its natural log. Costs add up where shares multiply.

A term is one condition, known by its number. A target is a group with a link, such as "only women".
"""

import math
from functools import cache, partial

import numpy as np

from proxymine.capacity.bounds import Floats
from proxymine.plumbing.compiled import kernel
from proxymine.rules.bins import LEVELS, ORDERED, BinnedColumn
from proxymine.rules.space import ABSENT, NONE_OF, PRESENT, RANGE, Coded, Numbers, Space

# The families of condition that share one column's part of alpha equally.
THRESHOLD, INTERVAL, SINGLE, ALL_BUT, SET, PRESENCE = range(6)


@kernel
def log_choose(n: float, k: float) -> float:
    return math.lgamma(n + 1.0) - math.lgamma(k + 1.0) - math.lgamma(n - k + 1.0)


class Correction:
    """Divides alpha among targets, lengths, choices of columns, and each column's conditions."""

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
        by_length = np.full(self.depth + 1, -np.inf)
        by_length[0] = 0.0
        for feature in self.space.features:
            by_length[1:] = np.logaddexp(by_length[1:], by_length[:-1] + math.log(_condition_count(feature)))
        return float(np.logaddexp.reduce(by_length[1:]) / math.log(10)) if self.depth else 0.0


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

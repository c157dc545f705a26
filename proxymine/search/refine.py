"""The step that every strategy shares: given rules, find the conditions worth adding to each.

A parent is a rule with its target, a group and link such as "only women". Exceptions are the people that a rule covers
although its target bars them. A cost is minus the log of a share of alpha.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from proxymine.capacity.bounds import Floats
from proxymine.capacity.problem import Candidate, SearchProblem
from proxymine.data.table import Ints
from proxymine.plumbing.compiled import in_parallel
from proxymine.rules.bins import ORDERED
from proxymine.rules.space import NONE_OF, ONE_OF, RANGE, WORD, Term, stack
from proxymine.search import ranking, splits

LUCKY_LEVEL_ALPHA = 0.1  # the part of alpha risked on taking one lucky level of a weaker set for a strong one
BATCH_BYTES = 1 << 27


@dataclass(frozen=True, eq=False)
class Refinements:
    """One row per proposed condition, in the order of their parents. Python objects are made only on request."""

    problem: SearchProblem
    parents: Sequence[Candidate]
    parent: Ints
    table: Floats
    """A row for each condition. Its columns are named in ``splits``, such as ``splits.COVERED``."""
    fixed: Floats
    """Each parent's cost before the new condition's own."""
    offsets: dict[int, int]
    """Where each feature's bins start."""
    tiers: NDArray[np.int8]
    """By parent and bin, the innermost of the nested sets of levels that holds the bin."""
    histograms: NDArray[np.int32]
    sources: Ints
    """Each parent's place in ``histograms``, which parents with the same rule share."""

    @cached_property
    def target(self) -> Ints:
        return np.array([parent.target for parent in self.parents], dtype=np.int64)[self.parent]

    @property
    def covered(self) -> Floats:
        return self.table[:, splits.COVERED]

    @property
    def exceptions(self) -> Floats:
        return self.table[:, splits.EXCEPTIONS]

    @property
    def cost(self) -> Floats:
        """The cost of each parent with its new condition."""
        return self.fixed[self.parent] + self.table[:, splits.COST]

    @property
    def significant(self) -> NDArray[np.bool_]:
        return self.table[:, splits.SIGNIFICANT] > 0

    def scores(self, objective: int) -> Floats:
        return ranking.scores(self.problem, objective, self.covered, self.exceptions, self.target, self.cost)

    def term(self, index: int) -> Term:
        """The new condition in one row of the table."""
        feature, form, first, last = map(int, self.table[index, : splits.COVERED].tolist())
        if form == RANGE:
            return Term(feature, form, (first, last))
        if form not in (ONE_OF, NONE_OF):
            return Term(feature, form, (first,) if form == WORD else ())
        if first >= 0:
            return Term(feature, form, (first,))
        tiers = self.tiers[self.parent[index], self._bins(feature)][:-1]
        listed = tiers >= last if form == ONE_OF else (tiers > 0) & (tiers < last)
        return self.problem.space.levels(feature, np.flatnonzero(listed).tolist(), excluded=form == NONE_OF)

    def candidate(self, index: int) -> Candidate:
        """The parent with the new condition in one row of the table."""
        space, parent = self.problem.space, self.parents[self.parent[index]]
        rule = space.join(parent.rule, space.number(self.term(index)))
        return Candidate(parent.target, rule, bool(self.table[index, splits.STANDS_OUT]))

    def histogram(self, parent: int, feature: int) -> tuple[Ints, Ints]:
        """People and exceptions in each of a feature's bins, within a parent."""
        counts = self.histograms[self.sources[parent], :, self._bins(feature)]
        return counts.sum(axis=0), self.problem.barred_classes[self.parents[parent].target] @ counts

    def _bins(self, feature: int) -> slice:
        return slice(self.offsets[feature], self.offsets[feature] + int(self.problem.space.widths[feature]))


def refine(problem: SearchProblem, parents: Sequence[Candidate], features: Ints) -> Iterator[Refinements]:
    """Refine each parent on each of ``features`` that it does not use yet, in batches that fit in memory."""
    widths = problem.space.widths[features]
    kinds = np.array([problem.space.features[feature].kind for feature in features], dtype=np.int64)
    layout = np.column_stack([features, kinds, np.cumsum(widths) - widths, np.cumsum(widths) - 1])
    choices = np.minimum(widths, splits.MOST_SINGLES) + splits.MOST_SETS
    capacity = int((np.where(kinds == ORDERED, splits.MOST_RANGES, choices) + 1).sum())
    step = max(1, BATCH_BYTES // (int(widths.sum()) * (4 * len(problem.counter.totals) + 1) + 72 * capacity + 1))
    for start in range(0, len(parents), step):
        yield _refine_batch(problem, parents[start : start + step], layout, capacity)


def _refine_batch(problem: SearchProblem, parents: Sequence[Candidate], layout: Ints, capacity: int) -> Refinements:
    """Count the parents' histograms and split them, into at most ``capacity`` conditions for each parent.

    ``layout`` has a row (feature, kind, first bin, missing bin) for each feature.
    """
    space, correction, options = problem.space, problem.correction, problem.options
    features = layout[:, 0].copy()
    distinct = {rule: index for index, rule in enumerate(dict.fromkeys(parent.rule for parent in parents))}
    sources = np.array([distinct[parent.rule] for parent in parents], dtype=np.int64)
    targets = np.array([parent.target for parent in parents], dtype=np.int64)
    rules = stack(list(distinct))
    histograms = problem.counter.histograms(rules, features)
    covered, exceptions = problem.split(problem.counter.count(rules)[sources], targets)
    fixed = np.array([correction.length_costs[len(rule) + 1] + correction.terms_cost(rule) for rule in distinct])
    fixed = fixed[sources]
    pure = (1 - options.deterministic_strength) * problem.barred[targets] / problem.total
    jobs = np.column_stack([covered, exceptions, fixed, pure, np.full(len(parents), options.alpha * LUCKY_LEVEL_ALPHA)])
    used = np.zeros((len(distinct), len(space.features)), dtype=np.bool_)
    for rule, index in distinct.items():
        used[index, list(space.features_of(rule))] = True
    taken = np.ascontiguousarray(used[sources][:, features])

    tiers = np.zeros((len(parents), histograms.shape[2]), dtype=np.int8)
    out, found = np.empty((len(parents), capacity, splits.STANDS_OUT + 1)), np.zeros(len(parents), dtype=np.int64)
    barred = problem.barred_classes[targets]
    inputs = histograms, sources, barred, jobs, layout, correction.family_costs, taken
    in_parallel(splits.split_parents, 50 * tiers.size, *inputs, tiers, out, found, *splits.scratch(tiers.shape[1]))
    parent, place = np.nonzero(np.arange(found.max()) < found[:, None])
    offsets = dict(zip(features.tolist(), layout[:, 2].tolist(), strict=True))
    return Refinements(problem, parents, parent, out[parent, place], fixed, offsets, tiers, histograms, sources)

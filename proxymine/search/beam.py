"""Adding one condition at a time: the step that every strategy shares, and the beam search that repeats it.

A parent is a rule with its target, a group and link such as "only women". Exceptions are the people that a rule covers
although its target bars them. A cost is minus the log of a share of alpha. A rule is padded if one of its conditions is
not significant at that share.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from proxymine.capacity.bounds import Floats
from proxymine.capacity.grading import weakest_condition
from proxymine.capacity.problem import (
    STRENGTH,
    Candidate,
    SearchProblem,
    ranks_within,
)
from proxymine.capacity.results import Coverage
from proxymine.data.table import Ints
from proxymine.plumbing.compiled import Scratch, in_parallel
from proxymine.rules.bins import ORDERED
from proxymine.rules.space import NONE_OF, ONE_OF, RANGE, WORD, Term, stack
from proxymine.search import splits

LUCKY_LEVEL_ALPHA = 0.1  # the part of alpha risked on taking one lucky level of a weaker set for a strong one
BATCH_BYTES = 1 << 27
SAME_ROWS = 0.8  # a rule that overlaps a better one by this much adds nothing to the beam
PER_COLUMN = 2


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
    def counts(self) -> Floats:
        """For each row, the people covered and the exceptions."""
        return self.table[:, splits.COVERED : splits.EXCEPTIONS + 1]

    @property
    def cost(self) -> Floats:
        """The cost of each parent with its new condition."""
        return self.fixed[self.parent] + self.table[:, splits.COST]

    @property
    def significant(self) -> NDArray[np.bool_]:
        return self.table[:, splits.SIGNIFICANT] > 0

    def scores(self, objective: int) -> Floats:
        covered, exceptions = self.counts.T
        return self.problem.scores(objective, covered, exceptions, self.target, self.cost)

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
    inputs = histograms, sources, problem.barred_classes[targets], jobs, layout, correction.family_costs, taken
    scratch = Scratch((4, tiers.shape[1] + 1)), Scratch((5, tiers.shape[1] + 3 * splits.MOST_RANGES), np.int64)
    in_parallel(splits.split_parents, 50 * tiers.size, inputs, (tiers, out, found), *scratch)
    parent, place = np.nonzero(np.arange(found.max()) < found[:, None])
    offsets = dict(zip(features.tolist(), layout[:, 2].tolist(), strict=True))
    return Refinements(problem, parents, parent, out[parent, place], fixed, offsets, tiers, histograms, sources)


def beam_search(problem: SearchProblem, seeds: Sequence[Candidate] = ()) -> tuple[list[Candidate], Coverage]:
    """Add one condition at a time to a beam of distinct rules for each target, and propose the best of each length."""
    depth, features = problem.correction.depth, [problem.space.features[index] for index in problem.free_features]
    # Intervals and sets come on top of these thresholds, levels and words, and are not counted.
    conditions = sum((1 + (feature.kind == ORDERED)) * feature.size for feature in features)
    beam = [Candidate(target, ()) for target in problem.live_targets.tolist()]
    found, evaluated, width = list[Candidate](), 0, problem.options.beam_width
    for length in range(1, depth + 1):
        evaluated += len(beam) * conditions
        shortlist = [seed for seed in seeds if len(seed.rule) == length]
        for batch in refine(problem, beam, problem.free_features):
            shortlist += _shortlist(batch, first_level=length == 1)
        shortlist = list(dict.fromkeys(shortlist))
        found += shortlist
        beam = _next_beam(problem, shortlist) if length < depth else []
    description = f"A beam of {width} distinct rules per group and link, tried against every cut point."
    return found, Coverage(problem.protected, "beam", depth, evaluated, description)


def _shortlist(batch: Refinements, first_level: bool) -> list[Candidate]:
    """The best refinements by each quality measure, spread over parents and columns."""
    problem, width = batch.problem, batch.problem.options.beam_width
    parent_and_column = batch.parent * len(problem.space.features) + batch.table[:, splits.FEATURE].astype(np.int64)
    per_parent = 2 * width if first_level else max(2, width // 5)
    keep = np.zeros(len(parent_and_column), dtype=np.bool_)
    for quality in map(batch.scores, problem.quality_measures):
        quality[np.lexsort((quality, batch.significant))] = np.arange(len(quality))
        alive = np.flatnonzero(ranks_within(parent_and_column, quality) < PER_COLUMN)
        alive = alive[ranks_within(batch.parent[alive], quality[alive]) < per_parent]
        keep[alive[ranks_within(batch.target[alive], quality[alive]) < 2 * width]] = True
    return [batch.candidate(index) for index in np.flatnonzero(keep).tolist()]


def _next_beam(problem: SearchProblem, shortlist: list[Candidate]) -> list[Candidate]:
    """A beam of rules for each target: unpadded first, the measures taking turns, and no two on the same rows."""
    stacked, width = stack([candidate.rule for candidate in shortlist]), problem.options.beam_width
    covered, exceptions, targets, cost = problem.weigh(shortlist)
    # Below 1 the rule is padded. The further below, the likelier that it is a good rule dragging noise along.
    support = np.floor(3 * np.minimum(weakest_condition(problem, stacked, targets) / cost, 1))
    turn = np.full(len(shortlist), len(shortlist))
    for measure in problem.quality_measures:
        quality = problem.scores(measure, covered, exceptions, targets, cost)
        turn = np.minimum(turn, ranks_within(targets, np.argsort(np.lexsort((quality, support)))))
    bound = problem.scores(STRENGTH, covered, exceptions, targets, cost)
    settled = problem.is_strong(covered, exceptions, targets) & (bound >= problem.options.deterministic_bound)
    order = np.argsort(turn, kind="stable")
    order, beam = order[(~settled & (exceptions > 0))[order]], []
    for target in dict.fromkeys(targets[order].tolist()):
        queue = order[targets[order] == target][: 2 * width]
        shared = problem.counter.overlaps(stacked[queue], stacked[queue]).sum(axis=2)
        alike = shared >= SAME_ROWS * (covered[queue][:, None] + covered[queue] - shared)
        chosen: list[int] = []
        for place in range(len(queue)):
            if len(chosen) < width and not alike[place, chosen].any():
                chosen.append(place)
        beam += [shortlist[index] for index in queue[chosen]]
    return beam

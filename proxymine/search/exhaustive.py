"""Branch and bound over a grid of conditions, called terms.

Every unpadded near-deterministic rule on the grid is proposed, so a report can say what was ruled out. So are the best
few other rules for each target.

A target is a group with a link, such as "only women". A rule's exceptions are the people that it covers although its
target bars them. Its cost is minus the log of its share of alpha. It is padded if a condition is not significant.
"""

import math
from functools import partial
from typing import Any

import numpy as np

from proxymine.capacity.bounds import Floats, log_choose
from proxymine.capacity.grading import fisher_surprisal, weakest_condition
from proxymine.capacity.problem import (
    OBJECTIVES,
    Candidate,
    SearchProblem,
    ranks_within,
    score,
)
from proxymine.capacity.results import Coverage, Exhausted
from proxymine.data.table import Ints
from proxymine.plumbing.compiled import Scratch, in_parallel, inner, kernel
from proxymine.rules.space import Numbers
from proxymine.rules.text import format_rule
from proxymine.search.grid import affordable_grid, features_of, rule_count
from proxymine.search.splits import may_reach

WORK = 2e10
"""Allowed at an effort of 1, in steps: about one for each 64 people in each rule."""
BEST_PER_TARGET = 20
MOST_DETERMINISTIC = 5000
BATCH_COUNTS = 1 << 19
KEEP, EXTEND = 1, 2


def exhaustive_search(problem: SearchProblem) -> tuple[list[Candidate], Coverage]:
    """Search the finest grid that the effort allows, and refuse if even the coarsest is too large."""
    depth = problem.correction.depth
    return branch_and_bound(problem, affordable_grid(problem, partial(work, problem, depth), WORK), depth)


def work(problem: SearchProblem, depth: int, terms: Numbers) -> float:
    """The most steps that a search of these terms can take. It is known beforehand, and the same on any machine."""
    rules = rule_count(problem.space, terms, depth)
    return rules * (problem.total / 64 + 10 * (len(problem.counter.totals) + len(problem.live_targets)))


def branch_and_bound(problem: SearchProblem, terms: Numbers, depth: int) -> tuple[list[Candidate], Coverage]:
    """Propose the near-deterministic rules of up to ``depth`` terms, and each target's best few others."""
    tree = _Tree(problem, terms, depth)
    exhausted = Exhausted(
        depth=depth,
        conditions=tuple(format_rule(problem.space.decode((number,))) for number in terms.tolist()),
        rules=rule_count(problem.space, terms, depth),
        complete=len(tree.deterministic) <= MOST_DETERMINISTIC,
    )
    description = f"Every rule of up to {depth} of {len(terms):,} conditions, counted or excluded by a bound."
    found = tree.deterministic[:MOST_DETERMINISTIC] + [candidate for best in tree.best for _, candidate in best]
    return found, Coverage(problem.protected, "exhaustive", depth, tree.counted, description, exhausted)


class _Tree:
    """Runs one depth-first search. A rule is a rising row of places in ``terms``, so each is reached once."""

    def __init__(self, problem: SearchProblem, terms: Numbers, depth: int) -> None:
        self.problem, self.objective, self.depth = problem, OBJECTIVES[problem.options.objective], depth
        self._set_terms(terms)
        groups = [(goal.group.classes[0], goal.group.classes[-1] + 1, goal.link == "only") for goal in problem.targets]
        self.spans = np.column_stack([groups, problem.barred])[problem.live_targets]
        self.to_beat = np.full(len(self.spans), score(self.objective, 1.0, 1.0, 2.0, 1.0, 0.0))  # at first, the worst
        self.best: list[list[tuple[float, Candidate]]] = [[] for _ in self.spans]
        self.deterministic, self.counted = list[Candidate](), 0
        # A condition that is not worth extending is not worth adding either, so longer rules do without it.
        singles = self._expand(np.zeros((1, 0), dtype=np.int64), np.zeros(1, dtype=np.int64))
        self._set_terms(self.terms[singles[:, 0]])
        self._descend(np.arange(len(self.terms))[:, None])

    def _set_terms(self, terms: Numbers) -> None:
        features = features_of(self.problem.space, terms)
        # Columns with many conditions go first: their rules are small, and are pruned before they multiply.
        order = np.lexsort((features, -np.bincount(features)[features]))
        self.terms, self.features = terms[order], features[order]
        runs = np.cumsum(np.diff(self.features, prepend=-1) != 0)
        self.next_feature = np.searchsorted(runs, runs, side="right")
        self.costs = self.problem.correction.term_costs(self.terms)

    def _descend(self, parents: Ints) -> None:
        """Expand the parents, a batch at a time, and then those of their children that are worth it."""
        starts = self.next_feature[parents[:, -1]]
        parents, starts = parents[starts < len(self.terms)], starts[starts < len(self.terms)]
        batches = np.cumsum(len(self.terms) - starts) * len(self.problem.counter.totals) // BATCH_COUNTS
        edges = np.flatnonzero(np.diff(batches)) + 1
        for batch, batch_starts in zip(np.split(parents, edges), np.split(starts, edges), strict=True):
            if len(batch) and len(children := self._expand(batch, batch_starts)):
                self._descend(children)

    def _expand(self, parents: Ints, starts: Ints) -> Ints:
        """Count each parent's children, keep the good ones, and return those worth extending."""
        problem, options, length = self.problem, self.problem.options, parents.shape[1] + 1
        coded = self.terms[parents] if parents.shape[1] else np.full((1, 1), -1, dtype=np.int32)
        counts = problem.counter.extend(coded, self.terms, starts)
        self.counted += len(counts)
        length_costs = problem.correction.length_costs
        step = length_costs[length + 1 : self.depth + 1].min(initial=np.inf) - length_costs[length]
        thresholds = options.deterministic_strength, options.deterministic_bound
        limits = np.array([self.objective, *thresholds, problem.total, step + self.costs.min(initial=np.inf)])
        costs = length_costs[length] + self.costs[parents].sum(axis=1)
        actions, sums = np.empty(len(counts), dtype=np.uint8), Scratch((2, counts.shape[1] + 1), np.int64)
        rules = counts, problem.counter.count(coded), starts, costs, self.costs
        in_parallel(prune, 10 * len(counts) * len(self.spans), rules, self.spans, self.to_beat, limits, actions, sums)
        ends = np.cumsum(len(self.terms) - starts)

        def children(action: int) -> tuple[Ints, Ints]:
            rows = np.flatnonzero(actions & action)
            parent = np.searchsorted(ends, rows, side="right")
            return rows, np.column_stack([parents[parent], len(self.terms) - (ends[parent] - rows)])

        rows, kept = children(KEEP)
        if len(rows):
            self._keep(kept, counts[rows], length_costs[length] + self.costs[kept].sum(axis=1))
        return children(EXTEND)[1]

    def _keep(self, rules: Ints, counts: Ints, cost: Floats) -> None:
        """Store the unpadded rules that are near-deterministic or among the best, and raise the scores to beat."""
        problem, live = self.problem, self.problem.live_targets
        covered, exceptions = problem.split(counts[:, None, :], live)
        quality = problem.scores(self.objective, covered, exceptions, live, cost[:, None])
        strong = problem.is_strong(covered, exceptions, live)
        rule, place = np.nonzero(strong | (quality > self.to_beat))
        unpadded = weakest_condition(problem, self.terms[rules[rule]], live[place]) >= cost[rule]
        rule, place = rule[unpadded], place[unpadded]
        certain, quality = strong[rule, place], quality[rule, place]
        at, to = rule[certain], place[certain]
        bound = problem.bound(covered[at, 0], exceptions[at, to], live[to], cost[at])
        certain[np.flatnonzero(certain)] = bound >= problem.options.deterministic_bound

        def candidate(index: int) -> Candidate:
            in_order = sorted(rules[rule[index]], key=self.features.__getitem__)
            return Candidate(int(live[place[index]]), tuple(self.terms[in_order].tolist()))

        room = MOST_DETERMINISTIC + 1 - len(self.deterministic)
        self.deterministic += map(candidate, np.flatnonzero(certain)[:room].tolist())
        among_best = (ranks_within(place, quality) < BEST_PER_TARGET) & (quality > self.to_beat[place])
        for index in np.flatnonzero(among_best).tolist():
            self.best[place[index]].append((float(quality[index]), candidate(index)))
        for target, best in enumerate(self.best):
            best.sort(key=lambda item: -item[0])
            del best[BEST_PER_TARGET:]
            if len(best) == BEST_PER_TARGET:
                self.to_beat[target] = best[-1][0]


@inner
def _could_reach(supporters: float, base: float, cost: float, bound: float) -> bool:
    """Whether so many people and no exception would reach a bound. Fewer people, or more cost, never do better."""
    return supporters > 0 and -math.expm1(-cost / supporters) <= (1 - bound) * base


@inner
def _worth_extending(n: int, e: int, barred: float, cost: float, to_beat: float, limits: Floats) -> bool:
    """The optimistic estimate: at best, a longer rule sheds every exception and keeps everyone else."""
    objective, bound, total, fewest = int(limits[0]), limits[2], limits[3], min(e, n // 2)
    if fewest < cost and log_choose(float(n), float(fewest)) < cost:
        return False  # too few exceptions for any further condition to be significant
    reaches = _could_reach(float(n - e), barred / total, cost, bound)
    return reaches or score(objective, float(n - e), 0.0, total, barred, cost) > to_beat


@kernel
def prune(
    lane: int, lanes: int, rules: Any, spans: Ints, to_beat: Floats, limits: Floats, actions: Any, sums: Ints
) -> None:
    """Set ``KEEP``, ``EXTEND``, both or neither in ``actions`` for each parent with each term from its start on.

    A rule is kept if it may be near-deterministic or scores above its target's entry in ``to_beat``, and its last
    condition is significant. ``spans`` has a row for each target: its group's first class, the class after its last,
    whether its link is "only", and its barred people. ``step`` is the least added cost of one more condition.
    """
    counts, parent_counts, starts, parent_costs, term_costs = rules  # the counts are of people by class
    objective, strength, bound, total, step = int(limits[0]), limits[1], limits[2], limits[3], limits[4]
    classes, offset, wider, own = counts.shape[1], 0, sums[0], sums[1]
    for parent in range(len(starts)):
        row, offset = offset - starts[parent], offset + len(term_costs) - starts[parent]
        if parent % lanes != lane:
            continue
        for group in range(classes):
            wider[group + 1] = wider[group] + parent_counts[parent, group]
        for term in range(starts[parent], len(term_costs)):
            for group in range(classes):
                own[group + 1] = own[group] + counts[row + term, group]
            n, wide_n, cost, action = own[classes], wider[classes], parent_costs[parent] + term_costs[term], 0
            # A condition that removes nobody is padding, here and in every longer rule.
            for target in range(len(spans) if 0 < n < wide_n else 0):
                first, stop, barred = spans[target, 0], spans[target, 1], float(spans[target, 3])
                e, wide_e = own[stop] - own[first], wider[stop] - wider[first]
                e, wide_e = (n - e, wide_n - wide_e) if spans[target, 2] else (e, wide_e)
                if not action & KEEP and may_reach(float(n), float(e), float(wide_n), float(wide_e), cost / 2):
                    strong = n * barred - e * total > (strength - 1e-9) * n * barred
                    wanted = strong and _could_reach(float(n - e), barred / total, cost, bound)
                    wanted = wanted or score(objective, float(n), float(e), total, barred, cost) > to_beat[target]
                    action |= KEEP * (wanted and fisher_surprisal(n, e, wide_n, wide_e) >= cost)
                if step < np.inf and not action & EXTEND:
                    action |= EXTEND * _worth_extending(n, e, barred, cost + step, to_beat[target], limits)
            actions[row + term] = action

"""Beam search that keeps its rules different from one another.

Each target, a group with a link such as "only women", has its own beam. A rule is padded if one of its conditions is
not significant at the rule's share of alpha, whose negative log is the rule's cost.
"""

from collections.abc import Sequence

import numpy as np

from proxymine.capacity.grading import weakest_condition
from proxymine.capacity.problem import Candidate, SearchProblem
from proxymine.rules.bins import ORDERED
from proxymine.rules.space import stack
from proxymine.search import ranking, splits
from proxymine.search.refine import Refinements, refine
from proxymine.search.results import Coverage

SAME_ROWS = 0.8  # a rule that overlaps a better one by this much adds nothing to the beam
PER_COLUMN = 2


def beam_search(problem: SearchProblem, seeds: Sequence[Candidate] = ()) -> tuple[list[Candidate], Coverage]:
    """Add one condition at a time to the rules in the beam, and propose the best of each length."""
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
    for quality in map(batch.scores, ranking.quality_measures(problem)):
        quality[np.lexsort((quality, batch.significant))] = np.arange(len(quality))
        alive = np.flatnonzero(ranking.ranks_within(parent_and_column, quality) < PER_COLUMN)
        alive = alive[ranking.ranks_within(batch.parent[alive], quality[alive]) < per_parent]
        keep[alive[ranking.ranks_within(batch.target[alive], quality[alive]) < 2 * width]] = True
    return [batch.candidate(index) for index in np.flatnonzero(keep).tolist()]


def _next_beam(problem: SearchProblem, shortlist: list[Candidate]) -> list[Candidate]:
    """A beam of rules for each target: unpadded first, the measures taking turns, and no two on the same rows."""
    stacked, width = stack([candidate.rule for candidate in shortlist]), problem.options.beam_width
    covered, exceptions, targets, cost = problem.weigh(shortlist)
    # Below 1 the rule is padded. The further below, the likelier that it is a good rule dragging noise along.
    support = np.floor(3 * np.minimum(weakest_condition(problem, stacked, targets) / cost, 1))
    turn = np.full(len(shortlist), len(shortlist))
    for measure in ranking.quality_measures(problem):
        quality = ranking.scores(problem, measure, covered, exceptions, targets, cost)
        turn = np.minimum(turn, ranking.ranks_within(targets, np.argsort(np.lexsort((quality, support)))))
    bound = ranking.scores(problem, ranking.STRENGTH, covered, exceptions, targets, cost)
    settled = problem.is_strong(covered, exceptions, targets) & (bound >= problem.options.deterministic_bound)
    order = np.argsort(turn, kind="stable")
    order, beam = order[(~settled & (exceptions > 0))[order]], []
    for target in dict.fromkeys(targets[order].tolist()):
        queue = order[targets[order] == target][: 2 * width]
        shared = problem.counter.overlaps(stacked[queue], stacked[queue]).sum(axis=2)
        alike = shared >= SAME_ROWS * (covered[queue][:, None] + covered[queue] - shared)
        open_places = np.ones(len(queue), dtype=np.bool_)
        for _ in range(width):
            if open_places.any():
                place = int(open_places.argmax())
                beam.append(shortlist[queue[place]])
                open_places &= ~alike[place]
    return beam

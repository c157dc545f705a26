"""One whole search for one protected characteristic: a strategy, then the steps that follow any strategy.

A target is a group with a link, such as "only women". A candidate is a rule that is proposed for one target.
"""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from proxymine.capacity.aliases import most_longer
from proxymine.capacity.grading import GradedRule, check
from proxymine.capacity.problem import Candidate, SearchProblem, distinct
from proxymine.capacity.spelt_out import whole_sides, without_their_levels
from proxymine.plumbing.extras import need
from proxymine.rules.space import without
from proxymine.search import ranking
from proxymine.search.beam import beam_search
from proxymine.search.evolution import evolutionary_search
from proxymine.search.exhaustive import branch_and_bound, exhaustive_search, finest_grid
from proxymine.search.polish import polish, writable
from proxymine.search.refine import refine
from proxymine.search.results import Chance, Coverage

EXHAUSTIVE_WORK = 6e8  # in steps, at an effort of 1, for the longest rules that fit; each shorter pass gets an eighth
EVOLUTION_WORK = 1e8  # times the square of the conditions beyond the first: the other searches thin out with depth
FEWEST_RULES = 150_000  # so that a long table is still searched exhaustively
MOST_SEEDS = 400
NEAR_MISS = 0.1  # polishing can lift a rough rule's strength or bound by about this much
PER_COLUMN_SET = 8
PER_TARGET = 60
RULES_TO_VARY = 12
PER_FINDING = 20  # strong candidates for each finding that can be listed, since most will restate one another
Proposal = tuple[list[Candidate], Coverage]
"""A strategy's rules, and its account of itself. They need not be significant: nothing is listed unchecked."""


def search(problem: SearchProblem) -> tuple[list[GradedRule], list[Coverage], list[Candidate]]:
    """Propose rules, polish the promising ones, and grade them. Last come all that were put forward, graded or not."""
    proposals = _propose(problem)
    proposed = list(dict.fromkeys(candidate for candidates, _ in proposals for candidate in candidates))
    found = polish(problem, _promising(problem, proposed))
    found += polish(problem, _promising(problem, _swapped_conditions(problem, found)))
    sides = list(whole_sides(problem))
    found = writable(problem, found + _single_conditions(problem) + sides)
    graded = without_their_levels(problem, check(problem, found), sides)
    return graded, [coverage for _, coverage in proposals], proposed + found


def search_shuffled(problem: SearchProblem) -> tuple[float, Chance]:
    """Search a problem whose classes were shuffled. Gives the most evidence for any rule, and describes that rule."""
    graded, _, proposed = search(problem)
    if not proposed:
        return -np.inf, Chance(problem.protected, 1, 0, 0.0, 0, -1.0)
    weighed = problem.weigh(proposed)
    evidence = ranking.scores(problem, ranking.EVIDENCE, *weighed)
    covered, exceptions, target, cost = (figures[evidence.argmax()] for figures in weighed)
    strength, bound = problem.strength(covered, exceptions, target), problem.bound(covered, exceptions, target, cost)
    chance = Chance(problem.protected, 1, int(bool(graded)), float(strength), int(covered), max(float(bound), -1.0))
    return float(evidence.max()), chance


def _propose(problem: SearchProblem) -> list[Proposal]:
    """Run the strategy that the settings name."""
    if (name := problem.options.search) == "auto":
        return _every_strategy(problem)
    if name == "pysubgroup":
        need("pysubgroup", "pysubgroup", "This search")
        from proxymine.search.with_pysubgroup import pysubgroup_search

        return [pysubgroup_search(problem)]
    if name == "exhaustive":
        return [exhaustive_search(problem)]
    return [beam_search(problem) if name == "beam" else evolutionary_search(problem)]


def _every_strategy(problem: SearchProblem) -> list[Proposal]:
    """Search exhaustively as far as the work allows, then go on from those rules by beam search and by evolution."""
    proposals, longest = list[Proposal](), problem.correction.depth
    allowed, finest = max(EXHAUSTIVE_WORK, FEWEST_RULES * problem.total / 64) * problem.options.effort, 0
    for depth in range(longest, 1, -1):
        terms = finest_grid(problem, depth, allowed)
        if terms is not None and len(terms) > finest:  # shorter rules are worth another pass only on a finer grid
            proposals.append(branch_and_bound(problem, terms, depth))
            allowed, finest = allowed / 8, len(terms)

    def seeds() -> list[Candidate]:
        return [candidate for candidates, _ in proposals for candidate in candidates[-MOST_SEEDS:]]

    proposals.append(beam_search(problem, seeds()))
    if longest > 1:
        proposals.append(evolutionary_search(problem, seeds(), EVOLUTION_WORK * (longest - 1) ** 2))
    return proposals


def _single_conditions(problem: SearchProblem) -> list[Candidate]:
    """Every significant rule of one condition. They are cheap, so no strategy is allowed to miss one."""
    roots = [Candidate(target, ()) for target in problem.live_targets.tolist()]
    batches = refine(problem, roots, np.arange(len(problem.space.features)))
    return [batch.candidate(index) for batch in batches for index in np.flatnonzero(batch.significant).tolist()]


def _promising(problem: SearchProblem, candidates: Sequence[Candidate]) -> list[Candidate]:
    """The best of those that are strong already, and of those that might earn a grade once polished."""
    covered, exceptions, targets, cost = problem.weigh(candidates)
    bound = ranking.scores(problem, ranking.STRENGTH, covered, exceptions, targets, cost)
    strong = problem.is_strong(covered, exceptions, targets) & (bound > -NEAR_MISS)
    evidence = ranking.scores(problem, ranking.EVIDENCE, covered, exceptions, targets, cost)
    keep = ranking.ranks_within(targets, evidence) < PER_COLUMN_SET  # a coarse cut can hide a sharp rule
    numbers: dict[tuple[int, tuple[int, ...]], int] = {}
    keys = [(candidate.target, problem.space.features_of(candidate.rule)) for candidate in candidates]
    families = np.array([numbers.setdefault(key, len(numbers)) for key in keys])
    # The sets of columns take turns, so that many cuts of one cannot crowd out another.
    alive = np.flatnonzero(strong)[np.argsort(-evidence[strong], kind="stable")]
    turns = ranking.ranks_within(families[alive], evidence[alive])
    # So do the targets. They share one allowance, as their findings do, so that more groups bring no more work.
    turns, allowance = ranking.ranks_within(targets[alive], -turns), PER_FINDING * most_longer(problem)
    keep[alive[np.argsort(turns, kind="stable")[:allowance]]] = True
    for measure in ranking.quality_measures(problem):
        quality = ranking.scores(problem, measure, covered, exceptions, targets, cost)
        alive = np.flatnonzero((bound >= problem.options.statistical_bound - 2 * NEAR_MISS) & ~keep & ~strong)
        alive = alive[ranking.ranks_within(families[alive], quality[alive]) < PER_COLUMN_SET]
        keep[alive[ranking.ranks_within(targets[alive], quality[alive]) < PER_TARGET // 2]] = True
    return list(compress(candidates, keep))


def _swapped_conditions(problem: SearchProblem, found: Sequence[Candidate]) -> list[Candidate]:
    """The best rules with one condition swapped for another. A model may see only the restatement."""
    longer = [candidate for candidate in found if len(candidate.rule) > 1]
    covered, exceptions, targets, cost = problem.weigh(longer)
    bound = ranking.scores(problem, ranking.STRENGTH, covered, exceptions, targets, cost)
    best = compress(longer, ranking.ranks_within(targets, bound) < RULES_TO_VARY)
    parents = (Candidate(target, without(rule, place)) for target, rule, _ in best for place in range(len(rule)))
    swapped: list[Candidate] = []
    for batch in refine(problem, distinct(parents), problem.free_features):
        chosen = ranking.ranks_within(batch.parent, batch.scores(ranking.STRENGTH)) < PER_COLUMN_SET
        swapped += map(batch.candidate, np.flatnonzero(batch.significant & chosen).tolist())
    known = {(candidate.target, candidate.rule) for candidate in found}
    return [candidate for candidate in dict.fromkeys(swapped) if (candidate.target, candidate.rule) not in known]

"""One whole search for one protected characteristic: a strategy proposes rules, which are polished and then graded.

A target is a group with a link, such as "only women". A candidate is a rule that is proposed for one target. A term is
one condition, known by its number, and its parent is the rest of the rule. A rule is strong if it has few enough
exceptions to be near-deterministic. A level stands out if it differs significantly from the wider set around it.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, partial
from itertools import compress, islice, product

import numpy as np

from proxymine.capacity.aliases import most_longer
from proxymine.capacity.grading import GradedRule, check, fisher_surprisal, whole_sides, without_their_levels
from proxymine.capacity.problem import (
    EVIDENCE,
    STRENGTH,
    Candidate,
    SearchProblem,
    distinct,
    ranks_within,
)
from proxymine.capacity.results import Chance, Coverage
from proxymine.plumbing.extras import need
from proxymine.rules.space import ABSENT, PRESENT, WORD, Term, without
from proxymine.search import splits
from proxymine.search.beam import Refinements, beam_search, refine
from proxymine.search.evolution import evolutionary_search
from proxymine.search.exhaustive import branch_and_bound, exhaustive_search, work
from proxymine.search.grid import finest_grid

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
ROUNDS = 3
MOST_PARTS = 200
LEAST_OVERLAP = 0.5
Choices = dict[tuple[Candidate, int], tuple[int | None, bool]]
"""For the rest of a rule and one of its terms: the term to stand in for that, if any, and whether it stands out."""


def find_rules(problem: SearchProblem) -> tuple[list[GradedRule], list[Coverage], list[Candidate]]:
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
    graded, _, proposed = find_rules(problem)
    if not proposed:
        return -np.inf, Chance(problem.protected, 1, 0, 0.0, 0, -1.0)
    weighed = problem.weigh(proposed)
    evidence = problem.scores(EVIDENCE, *weighed)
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
        terms = finest_grid(problem, partial(work, problem, depth), allowed)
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
    bound = problem.scores(STRENGTH, covered, exceptions, targets, cost)
    strong = problem.is_strong(covered, exceptions, targets) & (bound > -NEAR_MISS)
    evidence = problem.scores(EVIDENCE, covered, exceptions, targets, cost)
    keep = ranks_within(targets, evidence) < PER_COLUMN_SET  # a coarse cut can hide a sharp rule
    numbers: dict[tuple[int, tuple[int, ...]], int] = {}
    keys = [(candidate.target, problem.space.features_of(candidate.rule)) for candidate in candidates]
    families = np.array([numbers.setdefault(key, len(numbers)) for key in keys])
    # The sets of columns take turns, so that many cuts of one cannot crowd out another.
    alive = np.flatnonzero(strong)[np.argsort(-evidence[strong], kind="stable")]
    turns = ranks_within(families[alive], evidence[alive])
    # So do the targets. They share one allowance, as their findings do, so that more groups bring no more work.
    turns, allowance = ranks_within(targets[alive], -turns), PER_FINDING * most_longer(problem)
    keep[alive[np.argsort(turns, kind="stable")[:allowance]]] = True
    for measure in problem.quality_measures:
        quality = problem.scores(measure, covered, exceptions, targets, cost)
        alive = np.flatnonzero((bound >= problem.options.statistical_bound - 2 * NEAR_MISS) & ~keep & ~strong)
        alive = alive[ranks_within(families[alive], quality[alive]) < PER_COLUMN_SET]
        keep[alive[ranks_within(targets[alive], quality[alive]) < PER_TARGET // 2]] = True
    return list(compress(candidates, keep))


def _swapped_conditions(problem: SearchProblem, found: Sequence[Candidate]) -> list[Candidate]:
    """The best rules with one condition swapped for another. A model may see only the restatement."""
    longer = [candidate for candidate in found if len(candidate.rule) > 1]
    covered, exceptions, targets, cost = problem.weigh(longer)
    bound = problem.scores(STRENGTH, covered, exceptions, targets, cost)
    best = compress(longer, ranks_within(targets, bound) < RULES_TO_VARY)
    parents = (Candidate(target, without(rule, place)) for target, rule, _ in best for place in range(len(rule)))
    swapped: list[Candidate] = []
    for batch in refine(problem, distinct(parents), problem.free_features):
        chosen = ranks_within(batch.parent, batch.scores(STRENGTH)) < PER_COLUMN_SET
        swapped += map(batch.candidate, np.flatnonzero(batch.significant & chosen).tolist())
    known = {(candidate.target, candidate.rule) for candidate in found}
    return [candidate for candidate in dict.fromkeys(swapped) if (candidate.target, candidate.rule) not in known]


def polish(problem: SearchProblem, candidates: Sequence[Candidate]) -> list[Candidate]:
    """Improve the rules by coordinate ascent: each cut or set is chosen afresh given the rest, or goes if useless."""
    settled, choices, moving = dict[Candidate, None](), Choices(), distinct(candidates)
    for _ in range(ROUNDS):
        before = moving
        for position in reversed(range(max((len(candidate.rule) for candidate in moving), default=0))):
            moving = _choose_again(problem, moving, position, choices)
        settled |= {after: None for after, old in zip(moving, before, strict=True) if after.rule == old.rule}
        moving = distinct(candidate for candidate in moving if candidate not in settled)
    # A rule that still swings between two cuts is judged as it stands.
    return [candidate for candidate in [*settled, *moving] if candidate.rule]


def _choose_again(problem: SearchProblem, rules: list[Candidate], position: int, choices: Choices) -> list[Candidate]:
    """Choose again the condition at ``position`` in each rule. ``choices`` remembers the choices already made."""
    questions = {
        candidate: (Candidate(candidate.target, without(candidate.rule, position)), candidate.rule[position])
        for candidate in rules
        if position < len(candidate.rule)
    }
    by_feature: dict[int, dict[Candidate, list[int]]] = defaultdict(lambda: defaultdict(list))
    for parent, number in dict.fromkeys(questions.values()):
        if (parent, number) not in choices:
            by_feature[problem.space.terms[number].feature][parent].append(number)
    for feature, asked in by_feature.items():
        for batch in refine(problem, list(asked), np.array([feature])):
            rows = np.flatnonzero(batch.significant)
            edges = np.searchsorted(batch.parent[rows], np.arange(len(batch.parents) + 1))
            for index, parent in enumerate(batch.parents):
                offered = {batch.term(row): row for row in rows[edges[index] : edges[index + 1]].tolist()}
                for number in asked[parent]:
                    term = problem.space.terms[number]
                    chosen = term if term in offered else _nearest(batch, index, term, offered)
                    stands_out = chosen not in offered or bool(batch.table[offered[chosen], splits.STANDS_OUT])
                    choices[parent, number] = None if chosen is None else problem.space.number(chosen), stands_out

    def answered(candidate: Candidate) -> Candidate:
        parent, _ = question = questions[candidate]
        number, stands_out = choices[question]
        rule = parent.rule if number is None else problem.space.join(parent.rule, number)
        return Candidate(candidate.target, rule, candidate.stands_out and stands_out)

    return [answered(candidate) if candidate in questions else candidate for candidate in rules]


def _nearest(batch: Refinements, parent: int, term: Term, offered: dict[Term, int]) -> Term | None:
    """The offered term that overlaps ``term`` most, if enough; or ``term`` itself, if a strong rule would be lost."""
    problem, space = batch.problem, batch.problem.space
    people, exceptions = batch.histogram(parent, term.feature)
    own = space.admits(term)
    if term.form == WORD or (term.form == PRESENT and space.features[term.feature].column.kind == "text"):
        return term if len(offered) >= splits.MOST_SINGLES else None  # words overlap, so none stands in for another
    n, e = int(people[own].sum()), int(exceptions[own].sum())
    best, nearest = 0.0, None
    for other, row in offered.items():
        shared = float(people[own & space.admits(other)].sum())
        overlap = shared / (n + batch.counts[row, 0] - shared)
        if overlap > best and shared >= LEAST_OVERLAP * min(n, batch.counts[row, 0]):
            best, nearest = overlap, other
    target = batch.parents[parent].target
    if nearest is None or not problem.is_strong(n, e, target):
        return nearest
    if problem.is_strong(batch.counts[offered[nearest], 0], batch.counts[offered[nearest], 1], target):
        return nearest
    # A weaker, wider condition must not hide a strong one that really differs from it.
    either = own | space.admits(nearest)
    needed = batch.fixed[parent] + problem.correction.term_cost(space.number(term))
    differs = fisher_surprisal(n, e, int(people[either].sum()), int(exceptions[either].sum())) >= needed
    return term if differs else nearest


def writable(problem: SearchProblem, candidates: Sequence[Candidate]) -> list[Candidate]:
    """The candidates, with each set replaced that cannot be written in the table's own columns.

    Without a column for its reference level, a one-hot variable has no conjunction for a set that leaves that level
    out. Such a set gives way to its single levels, and to itself with the reference level if that stays as strong.
    """
    space = problem.space

    @cache
    def can_write(number: int) -> bool:
        return problem.can_write(space.decode((number,)))

    def levels(number: int) -> list[int]:
        return np.flatnonzero(space.admits(space.terms[number])[:-1]).tolist()

    def singles(number: int) -> list[int]:
        return [space.number(space.levels(space.terms[number].feature, [level])) for level in levels(number)]

    @cache
    def widened(number: int) -> list[int]:
        feature, held = space.terms[number].feature, levels(number)
        added = (level for level in range(space.features[feature].size) if level not in held)
        wider = (space.number(space.levels(feature, sorted([*held, level]))) for level in added)
        return [] if space.terms[number].form == ABSENT else list(islice(filter(can_write, wider), 1))

    kept = [candidate for candidate in candidates if all(map(can_write, candidate.rule))]
    unwritable = [candidate for candidate in candidates if not all(map(can_write, candidate.rule))]
    wider = []
    for candidate, strong in zip(unwritable, problem.is_strong(*problem.weigh(unwritable)[:3]).tolist(), strict=True):
        parts, widenings = (
            product(*([number] if can_write(number) else replacements(number) for number in candidate.rule))
            for replacements in (singles, widened)
        )
        # Every single condition is a candidate already. A level of a weaker set may be strong by luck alone.
        kept += [Candidate(candidate.target, rule, strong) for rule in islice(parts, MOST_PARTS) if len(rule) > 1]
        wider += [Candidate(candidate.target, rule) for rule in widenings if strong]
    return kept + list(compress(wider, problem.is_strong(*problem.weigh(wider)[:3])))

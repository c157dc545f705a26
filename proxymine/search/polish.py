"""Brings a proposed rule to its settled form, whichever strategy found it.

Each condition is chosen afresh given the others: a rough cut moves to the most likely one, a range or set that noise
narrowed widens again, and a condition that adds nothing goes.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from proxymine.capacity.grading import surprise
from proxymine.capacity.problem import Candidate, SearchProblem
from proxymine.rules.space import PRESENT, WORD, Term, without
from proxymine.search import splits
from proxymine.search.refine import Refinements, refine

ROUNDS = 3
SAME_REGION = 0.5


def polish(problem: SearchProblem, candidates: Sequence[Candidate]) -> list[Candidate]:
    settled: dict[Candidate, None] = {}
    verdicts: dict[tuple[Candidate, int], tuple[int | None, bool]] = {}
    moving = list(dict.fromkeys(Candidate(candidate.target, candidate.rule) for candidate in candidates))
    for _ in range(ROUNDS):
        before = moving
        for position in reversed(range(max((len(candidate.rule) for candidate in moving), default=0))):
            moving = _step(problem, moving, position, verdicts)
        settled |= {after: None for after, old in zip(moving, before, strict=True) if after.rule == old.rule}
        moving = list(dict.fromkeys(Candidate(item.target, item.rule) for item in moving if item not in settled))
    # A rule that still swings between two cuts is judged as it stands.
    return [candidate for candidate in [*settled, *moving] if candidate.rule]


def _step(
    problem: SearchProblem,
    candidates: list[Candidate],
    position: int,
    verdicts: dict[tuple[Candidate, int], tuple[int | None, bool]],
) -> list[Candidate]:
    """Choose again the condition at ``position`` in each rule. ``verdicts`` remembers the choices already made."""
    questions = {
        candidate: (Candidate(candidate.target, without(candidate.rule, position)), candidate.rule[position])
        for candidate in candidates
        if position < len(candidate.rule)
    }
    by_feature: dict[int, dict[Candidate, list[int]]] = defaultdict(lambda: defaultdict(list))
    for parent, number in dict.fromkeys(questions.values()):
        if (parent, number) not in verdicts:
            by_feature[problem.space.terms[number].feature][parent].append(number)
    for feature, asked in by_feature.items():
        for batch in refine(problem, list(asked), np.array([feature])):
            rows = np.flatnonzero(batch.significant)
            edges = np.searchsorted(batch.parent[rows], np.arange(len(batch.parents) + 1))
            for index, parent in enumerate(batch.parents):
                offered = {batch.term(row): row for row in rows[edges[index] : edges[index + 1]].tolist()}
                for number in asked[parent]:
                    verdicts[parent, number] = _choose(batch, index, problem.space.terms[number], offered)

    def answered(candidate: Candidate) -> Candidate:
        parent, _ = question = questions[candidate]
        number, stands_out = verdicts[question]
        rule = parent.rule if number is None else problem.space.join(parent.rule, number)
        return Candidate(candidate.target, rule, candidate.stands_out and stands_out)

    return [answered(candidate) if candidate in questions else candidate for candidate in candidates]


def _choose(batch: Refinements, parent: int, term: Term, offered: dict[Term, int]) -> tuple[int | None, bool]:
    """The term to stand in for ``term``, if any, and whether it stands out from its fellow levels."""
    chosen = term if term in offered else _nearest(batch, parent, term, offered)
    if chosen is None:
        return None, True
    stands_out = chosen not in offered or bool(batch.table[offered[chosen], splits.STANDS_OUT])
    return batch.problem.space.number(chosen), stands_out


def _nearest(batch: Refinements, parent: int, term: Term, offered: dict[Term, int]) -> Term | None:
    problem, space = batch.problem, batch.problem.space
    people, exceptions = batch.histogram(parent, term.feature)
    own = space.admits(term)
    if term.form == WORD or (term.form == PRESENT and space.features[term.feature].column.kind == "text"):
        return term if len(offered) >= splits.MOST_SINGLES else None  # words overlap, so none stands in for another
    n, e = int(people[own].sum()), int(exceptions[own].sum())
    best, nearest = 0.0, None
    for other, row in offered.items():
        shared = float(people[own & space.admits(other)].sum())
        overlap = shared / (n + batch.covered[row] - shared)
        if overlap > best and shared >= SAME_REGION * min(n, batch.covered[row]):
            best, nearest = overlap, other
    target = batch.parents[parent].target
    if nearest is None or problem.strength(n, e, target) < problem.options.deterministic_strength:
        return nearest
    row = offered[nearest]
    if problem.strength(batch.covered[row], batch.exceptions[row], target) >= problem.options.deterministic_strength:
        return nearest
    # A weaker, wider condition must not hide a strong one that really differs from it.
    either = own | space.admits(nearest)
    needed = batch.fixed[parent] + problem.correction.term_cost(space.number(term))
    return term if surprise(n, e, int(people[either].sum()), int(exceptions[either].sum())) >= needed else nearest

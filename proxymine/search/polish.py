"""Brings a proposed rule to its settled form, whichever strategy found it.

Each condition is chosen afresh given the others: a rough cut moves to the most likely one, a range or set that noise
narrowed widens again, and a condition that adds nothing goes.

A term is one condition, known by its number. A parent is the rest of the rule. A rule is strong if it has few enough
exceptions to be near-deterministic. A level stands out if it differs significantly from the wider set around it.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import compress, islice, product

import numpy as np

from proxymine.capacity.grading import fisher_surprisal
from proxymine.capacity.problem import Candidate, SearchProblem, distinct
from proxymine.rules.space import ABSENT, PRESENT, WORD, Term, without
from proxymine.search import splits
from proxymine.search.refine import Refinements, refine

ROUNDS = 3
MOST_PARTS = 200
LEAST_OVERLAP = 0.5
Choices = dict[tuple[Candidate, int], tuple[int | None, bool]]
"""For the rest of a rule and one of its terms: the term to stand in for that, if any, and whether it stands out."""


def polish(problem: SearchProblem, candidates: Sequence[Candidate]) -> list[Candidate]:
    """Improve the rules by coordinate ascent: a condition at a time, until none changes or the rounds run out."""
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
                    choices[parent, number] = _replacement(batch, index, problem.space.terms[number], offered)

    def answered(candidate: Candidate) -> Candidate:
        parent, _ = question = questions[candidate]
        number, stands_out = choices[question]
        rule = parent.rule if number is None else problem.space.join(parent.rule, number)
        return Candidate(candidate.target, rule, candidate.stands_out and stands_out)

    return [answered(candidate) if candidate in questions else candidate for candidate in rules]


def _replacement(batch: Refinements, parent: int, term: Term, offered: dict[Term, int]) -> tuple[int | None, bool]:
    """The term to stand in for ``term``, if any, and whether it stands out from its fellow levels."""
    chosen = term if term in offered else _nearest(batch, parent, term, offered)
    if chosen is None:
        return None, True
    stands_out = chosen not in offered or bool(batch.table[offered[chosen], splits.STANDS_OUT])
    return batch.problem.space.number(chosen), stands_out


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
        overlap = shared / (n + batch.covered[row] - shared)
        if overlap > best and shared >= LEAST_OVERLAP * min(n, batch.covered[row]):
            best, nearest = overlap, other
    target = batch.parents[parent].target
    if nearest is None or not problem.is_strong(n, e, target):
        return nearest
    if problem.is_strong(batch.covered[offered[nearest]], batch.exceptions[offered[nearest]], target):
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

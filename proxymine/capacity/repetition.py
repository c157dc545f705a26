"""Graded rules that say again what another says better, whatever rows they share."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from proxymine.capacity.bounds import divergence
from proxymine.capacity.grading import DETERMINISTIC, Graded
from proxymine.capacity.problem import SearchProblem
from proxymine.rules.groups import Target
from proxymine.rules.space import NONE_OF, ONE_OF, Coded, stack

SHORT_SET = 3


def without_repetition(problem: SearchProblem, graded: Sequence[Graded]) -> Sequence[Graded]:
    if graded and problem.targets[0].group.shape != "level":
        graded = _best_bands(problem, graded)
    return _without_short_sets(problem, graded)


def is_one_level(problem: SearchProblem, item: Graded) -> bool:
    term = problem.space.terms[item.rule[0]]
    return len(item.rule) == 1 and term.form == ONE_OF and len(term.bins) == 1


def speaks_for(problem: SearchProblem) -> NDArray[np.bool_]:
    """``[a, b]``: a finding for target a makes one on the same rows needless for b.

    "Only Asian" implies "never Black"; and of bands that lie in one direction, only the best is kept.
    """
    barred = problem.barred_classes
    implies = ~(barred[None, :, :] & ~barred[:, None, :]).any(axis=2)
    directions = np.array([_direction(target) for target in problem.targets])
    return implies | (directions[:, None] == directions)


def _direction(target: Target) -> str:
    """Toward the low end, the high end, the middle or both ends. A level has no direction but its own."""
    barred = target.barred_classes
    return f"{target.group.classes} {target.link}" if target.group.shape == "level" else f"{barred[0]} {barred[-1]}"


def _best_bands(problem: SearchProblem, graded: Sequence[Graded]) -> list[Graded]:
    """One band for each rule and direction. A middle band must also fit the rule better than any threshold."""
    counts = problem.counter.count(stack([item.rule for item in graded]))
    covered, exceptions = problem.split(counts[:, None, :], np.arange(len(problem.targets)))
    share, base = exceptions / covered, problem.barred / problem.total
    fit = np.where(share < base, divergence(share, base), 0)
    best: dict[tuple[Coded, str], Graded] = {}
    for item, own in zip(graded, fit, strict=True):
        target = problem.targets[item.target]
        if target.group.shape != "band" or item.grade == DETERMINISTIC or own[item.target] >= own.max():
            key = item.rule, _direction(target)
            best[key] = max(best.get(key, item), item, key=lambda x: (x.grade == DETERMINISTIC, x.evidence, x.target))
    return list(best.values())


def _without_short_sets(problem: SearchProblem, graded: Sequence[Graded]) -> list[Graded]:
    """A few levels that each earn as good a grade alone need not be listed together as well."""
    terms, speaks = problem.space.terms, speaks_for(problem)
    alone: dict[tuple[int, int], list[Graded]] = {}
    for item in graded:
        if is_one_level(problem, item):
            alone.setdefault((terms[item.rule[0]].feature, terms[item.rule[0]].bins[0]), []).append(item)

    def needless(item: Graded) -> bool:
        term = terms[item.rule[0]]
        if len(item.rule) > 1 or term.form not in (ONE_OF, NONE_OF):
            return False
        levels = np.flatnonzero(problem.space.admits(term)).tolist()
        return 1 < len(levels) <= SHORT_SET and all(
            any(
                one.grade <= item.grade and speaks[one.target, item.target]
                for one in alone.get((term.feature, level), ())
            )
            for level in levels
        )

    return [item for item in graded if not needless(item)]

"""From proposed rules to graded ones: exact bounds, and no padding."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from proxymine.capacity.bounds import divergence
from proxymine.capacity.grades import DETERMINISTIC, UNSUPPORTED, grade
from proxymine.capacity.padding import weakest_condition
from proxymine.capacity.problem import Candidate, SearchProblem
from proxymine.rules.space import Coded, stack


@dataclass(frozen=True, eq=False)
class Graded:
    target: int
    rule: Coded
    covered: int
    exceptions: int
    strength: float
    bound: float
    grade: int
    evidence: float
    """The log likelihood ratio against chance, less the rule's cost."""


def check(problem: SearchProblem, candidates: Sequence[Candidate]) -> list[Graded]:
    """The candidates that earn a grade and hold no padding."""
    lucky = {(item.target, item.rule) for item in candidates if not item.stands_out}
    pairs = [
        (target, rule)
        for target, rule in dict.fromkeys((item.target, item.rule) for item in candidates)
        if not problem.context_axes.issuperset(problem.space.axes_of(rule))
    ]
    if not pairs:
        return []
    rules = [rule for _, rule in pairs]
    covered, exceptions, targets, cost = problem.weigh([Candidate(*pair) for pair in pairs])
    strength, bound = problem.strength(covered, exceptions, targets), problem.bound(covered, exceptions, targets, cost)
    grades = grade(strength, bound, problem.options)
    sound = (grades != UNSUPPORTED) & (weakest_condition(problem, stack(rules), targets) >= cost)
    evidence = covered * divergence(exceptions / np.maximum(covered, 1), problem.barred[targets] / problem.total) - cost
    rows = zip(*(item.tolist() for item in (covered, exceptions, strength, bound, grades, evidence)), strict=True)
    graded = [Graded(*pair, *row) for pair, row, kept in zip(pairs, rows, sound, strict=True) if kept]
    return [item for item in graded if (item.target, item.rule) not in lucky or not _could_be_top(problem, item)]


def _could_be_top(problem: SearchProblem, item: Graded) -> bool:
    """Under the holdout correction the grade is given later, and a nearly strong rule may still earn the top one."""
    if problem.options.correction == "holdout":
        return item.strength >= 2 * problem.options.deterministic_strength - 1
    return item.grade == DETERMINISTIC

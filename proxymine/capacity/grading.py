"""From proposed rules to graded ones: the grades, the test against padding, and the holdout's decisions.

A rule's exceptions are the people that it covers although its target, such as "only women", bars them. Its cost is
minus the log of its share of alpha. It is padded if one of its conditions is not significant at that share.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from proxymine.capacity.bounds import Floats, divergence, log_choose
from proxymine.capacity.problem import Candidate, SearchProblem, distinct
from proxymine.capacity.results import GRADES, Capacity, Grade
from proxymine.data.table import Ints
from proxymine.plumbing.compiled import kernel
from proxymine.rules.bins import LEVELS
from proxymine.rules.space import Coded, Numbers, stack
from proxymine.settings.declared import Settings

DETERMINISTIC, TOO_FEW, STATISTICAL, UNSUPPORTED = range(4)
"""Positions in ``results.GRADES``."""
MOST_LEVELS = 24
ONE_SIDED = 0.99


def grade(strength: Any, bound: Any, options: Settings) -> Ints:
    """Each rule's grade, from its observed strength and the lower bound on it."""
    strong, bound = np.asarray(strength) >= options.deterministic_strength, np.asarray(bound)
    return np.select(
        [strong & (bound >= options.deterministic_bound), strong & (bound > 0), bound >= options.statistical_bound],
        [DETERMINISTIC, TOO_FEW, STATISTICAL],
        UNSUPPORTED,
    )


@kernel
def fisher_surprisal(covered: int, exceptions: int, wider: int, wider_exceptions: int) -> float:
    """Minus the log of Fisher's one-sided p-value that ``covered`` of the ``wider`` rows hold so few exceptions.

    It is 0 if they hold their share or more, which no test could call significant.
    """
    if float(exceptions) * wider >= float(wider_exceptions) * covered:
        return 0.0
    clean = wider - wider_exceptions
    log_first = (
        log_choose(float(wider_exceptions), float(exceptions))
        + log_choose(float(clean), float(covered - exceptions))
        - log_choose(float(wider), float(covered))
    )
    total, term, count = 1.0, 1.0, exceptions
    while count > 0 and term > 1e-13 * total:
        term *= float(count) * (clean - covered + count) / ((wider_exceptions - count + 1.0) * (covered - count + 1.0))
        total += term
        count -= 1
    return -(log_first + math.log(total))


@kernel
def _least_surprisals(counts: Ints, owners: Ints, least: Floats) -> None:
    """Lower each rule's entry in ``least`` to the least surprisal among the columns of ``counts`` that it owns."""
    for index in range(len(owners)):
        found = fisher_surprisal(counts[0, index], counts[1, index], counts[2, index], counts[3, index])
        least[owners[index]] = min(least[owners[index]], found)


def weakest_condition(problem: SearchProblem, rules: Numbers, targets: Ints) -> Floats:
    """For each rule, minus the log of the largest Fisher p-value of any one condition, given the others."""
    owners, positions = np.nonzero(rules >= 0)
    wider = rules[owners]
    wider[np.arange(len(wider)), positions] = -1
    asked, places = np.unique(np.concatenate([rules, wider]), axis=0, return_inverse=True)
    by_class = problem.counter.count(asked)[places.ravel()]
    covered, exceptions = problem.split(by_class, np.concatenate([targets, targets[owners]]))
    counts = np.stack([covered[owners], exceptions[owners], covered[len(rules) :], exceptions[len(rules) :]])
    least = np.full(len(rules), np.inf)
    _least_surprisals(counts, np.ascontiguousarray(owners), least)
    return least


class GradedRule(NamedTuple):
    target: int
    rule: Coded
    covered: int
    exceptions: int
    strength: float
    bound: float
    grade: int
    evidence: float
    """The log likelihood ratio against chance, less the rule's cost."""


def check(problem: SearchProblem, candidates: Sequence[Candidate]) -> list[GradedRule]:
    """The candidates that earn a grade, hold no padding, and do not owe the top grade to one lucky level."""
    lucky = {(item.target, item.rule) for item in candidates if not item.stands_out}
    features_of = problem.space.features_of
    kept = [item for item in distinct(candidates) if not problem.context_features.issuperset(features_of(item.rule))]
    covered, exceptions, targets, cost = problem.weigh(kept)
    strength, bound = problem.strength(covered, exceptions, targets), problem.bound(covered, exceptions, targets, cost)
    grades, rules = grade(strength, bound, problem.options), stack([item.rule for item in kept])
    unpadded = (grades != UNSUPPORTED) & (weakest_condition(problem, rules, targets) >= cost)
    evidence = covered * divergence(exceptions / np.maximum(covered, 1), problem.barred[targets] / problem.total) - cost
    # Under the holdout correction, a weaker rule here may still be graded near-deterministic later.
    nearly = strength >= 2 * problem.options.deterministic_strength - 1
    top = nearly if problem.options.correction == "holdout" else grades == DETERMINISTIC
    figures = zip(*(item.tolist() for item in (covered, exceptions, strength, bound, grades, evidence)), strict=True)
    graded = (GradedRule(item.target, item.rule, *own) for item, own in zip(kept, figures, strict=True))
    by_luck = top & np.array([(item.target, item.rule) in lucky for item in kept], dtype=bool)
    return list(compress(graded, unpadded & ~by_luck))


def confirm(capacities: Sequence[Capacity], alpha: float) -> list[Capacity]:
    """Give each rule its Holm-adjusted p-value, and no grade unless that is significant."""
    from statsmodels.stats.multitest import multipletests

    samples = [capacity.sample for capacity in capacities]
    p_values = [math.exp(-fisher_surprisal(item.covered, item.exceptions, item.total, item.barred)) for item in samples]
    rejected, adjusted = multipletests(p_values, alpha=alpha, method="holm")[:2]
    return [
        replace(capacity, holm_p_value=float(p_value), grade=capacity.grade if significant else "unsupported")
        for capacity, significant, p_value in zip(capacities, rejected, adjusted, strict=True)
    ]


def grade_for(observed: float, bound: float, options: Settings, *, estimated: bool) -> Grade:
    """One rule's grade by name. For an estimated group, whose members are not known, it is at most statistical."""
    if estimated:
        return "statistical" if bound >= options.statistical_bound else "unsupported"
    return GRADES[int(grade(observed, bound, options))]


def sides_spelt_out(own: NDArray[np.int64], across: NDArray[np.int64]) -> tuple[list[int], list[int]] | None:
    """The levels of a group and those of the rest, from each level's people in both; or None if levels mix them."""
    errors, sizes = np.minimum(own, across).sum(), (own.sum(), across.sum())
    if len(own) > MOST_LEVELS or errors > min((1 - ONE_SIDED) * sum(sizes), min(sizes) / 10):
        return None
    return np.flatnonzero(own > across).tolist(), np.flatnonzero(across > own).tolist()


def whole_sides(problem: SearchProblem) -> Iterator[Candidate]:
    """For each column that spells out the characteristic, as "female: single" does, one side's levels as one rule.

    Listed alone, a small level would be graded on its own few rows, although the whole column leaves no doubt.
    """
    space = problem.space
    for feature, column in enumerate(space.features):
        if column.kind != LEVELS or not 2 < column.size <= MOST_LEVELS:
            continue
        counts = problem.counter.histograms(stack([()]), np.array([feature]))[0, :, : column.size].astype(np.int64)
        for target in problem.live_targets.tolist():
            barred = problem.barred_classes[target]
            sides = sides_spelt_out(counts[~barred].sum(axis=0), counts[barred].sum(axis=0))
            # Among many groups, "never this one" only gathers the sides of the rest.
            if sides and len(sides[0]) > 1 and (problem.targets[target].link == "only" or len(barred) == 2):
                yield Candidate(target, (space.number(space.levels(feature, sides[0])),))


def without_their_levels(
    problem: SearchProblem, graded: Sequence[GradedRule], wholes: Sequence[Candidate]
) -> list[GradedRule]:
    """Drop the rules that only pick some levels from a side that is itself near-deterministic."""
    features_of, wanted = problem.space.features_of, {(whole.target, whole.rule) for whole in wholes}
    kept = {
        (item.target, features_of(item.rule)): item
        for item in graded
        if (item.target, item.rule) in wanted and item.grade == DETERMINISTIC
    }
    return [item for item in graded if kept.get((item.target, features_of(item.rule)), item) is item]

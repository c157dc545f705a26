"""A fixed list of conditions, for the searches that combine conditions instead of refining them.

A term is one condition, known by its number in the ``Space``. A feature is a column in bins.
"""

import math
from collections.abc import Callable, Iterable
from itertools import combinations

import numpy as np

from proxymine.capacity.bounds import count_rules
from proxymine.capacity.problem import SearchProblem
from proxymine.data.table import Ints
from proxymine.errors import InputError
from proxymine.rules.bins import LEVELS, ORDERED, BinnedColumn, even_starts
from proxymine.rules.space import ABSENT, PRESENT, RANGE, WORD, Numbers, Space, Term

DETAILS = (63, 31, 15, 7, 5, 3, 1)
INTERVAL_DETAIL = 7
LEVELS_PER_DETAIL = 8


def grid(problem: SearchProblem, detail: int) -> Numbers:
    """The terms of every feature that may be combined with others. A higher ``detail`` gives more."""
    return terms_of(problem.space, problem.free_features.tolist(), detail)


def finest_grid(problem: SearchProblem, work: Callable[[Numbers], float], allowed: float) -> Numbers | None:
    """The terms of the finest grid whose ``work`` is at most what is ``allowed``, or None if there is none."""
    finest = None
    for terms in (grid(problem, detail) for detail in reversed(DETAILS)):
        if work(terms) > allowed:
            break
        finest = terms
    return finest


def affordable_grid(problem: SearchProblem, work: Callable[[Numbers], float], unit: float) -> Numbers:
    """The finest grid for the effort, where an effort of 1 allows a ``unit`` of work. Refuses if there is none."""
    if (terms := finest_grid(problem, work, unit * problem.options.effort)) is None:
        raise InputError(
            f"This search of {len(problem.free_features):,} columns is too large, even with one cut for each.",
            "Lower {depth}, {ignore} columns, use {search=auto}, or give {effort} {:,}.",
            math.ceil(work(grid(problem, DETAILS[-1])) / unit),
        )
    return terms


def terms_of(space: Space, features: Iterable[int], detail: int) -> Numbers:
    """Term numbers in the order of their features.

    A column gives ``detail`` cuts, or its ``8 * detail`` commonest levels or words. From a detail of 7 up it also gives
    intervals, and "all but" each of its ``detail`` commonest levels. The protected values play no part.
    """
    terms = (term for feature in features for term in _terms(space, feature, detail))
    return np.array([space.number(term) for term in dict.fromkeys(terms)], dtype=np.int32)


def features_of(space: Space, numbers: Numbers) -> Ints:
    """The feature of each term."""
    return np.array([space.terms[number].feature for number in numbers.tolist()], dtype=np.int64)


def rule_count(space: Space, terms: Numbers, depth: int) -> int:
    """How many rules of up to ``depth`` of these terms take at most one from each feature."""
    return count_rules(np.bincount(features_of(space, terms)).tolist(), depth)


def _terms(space: Space, index: int, detail: int) -> list[Term]:
    """One feature's terms at this detail."""
    feature = space.features[index]
    commonest = np.argsort(-feature.rows, kind="stable").tolist()
    named = sorted(commonest[: LEVELS_PER_DETAIL * detail])
    if feature.kind == ORDERED:
        terms = _ranges(feature, index, detail)
    elif feature.kind == LEVELS:
        excluded = sorted(commonest[:detail]) if detail >= INTERVAL_DETAIL else []
        terms = [space.levels(index, [level]) for level in named]
        terms += [space.levels(index, [level], excluded=True) for level in excluded if feature.size > 2]
    else:
        terms = [Term(index, WORD, (word,)) for word in named]
    return [*terms, Term(index, ABSENT), Term(index, PRESENT)] if feature.column.missing else terms


def _ranges(feature: BinnedColumn, index: int, detail: int) -> list[Term]:
    """Both sides of ``detail`` quantile cuts, and at a high detail the intervals between a few of them."""
    cuts = even_starts(feature.rows, detail)[1:].tolist()
    spans = [(0, cut - 1) for cut in cuts] + [(cut, feature.size - 1) for cut in cuts]
    if detail >= INTERVAL_DETAIL:
        coarse = even_starts(feature.rows, INTERVAL_DETAIL)[1:].tolist()
        spans += [(first, stop - 1) for first, stop in combinations(coarse, 2)]
    return [Term(index, RANGE, span) for span in spans]

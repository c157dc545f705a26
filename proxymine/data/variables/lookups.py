"""Finds the columns that one other column decides: restatements, lookups by a code, and bands or curves of a number.

Linked columns restate each other. A lookup follows from a code, as a region does from a postcode. A band follows from a
number, as an age group does from an age.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxymine.data.results import Variable
from proxymine.data.table import MISSING, Column, Table

AGREEMENT = 0.99
EVIDENCE = 20
"""A one-way relation counts only if chance would have broken it in this many rows."""
MANY_VALUES = 50
MOST_FAILURES = 10
"""Full tests that may fail for one column, so that many near-copies are not all tested against each other."""
_SCREENED = 1000


def find_lookups(sample: Table, protected: Collection[str], ignored: Collection[str]) -> list[Variable]:
    """The linked groups of columns, and then the lookups and bands. The sample's rows are in random order.

    Only the first column of a linked group is part of a lookup or a band. The ``ignored`` columns decide nothing.
    """
    from scipy.cluster.hierarchy import DisjointSet

    columns = [column for _, column in sorted(sample.columns.items()) if column.distinct + bool(column.missing) > 1]
    if len(columns) < 2:
        return []
    candidates = dict(zip(columns, _screened(columns), strict=True))
    linked = DisjointSet(column.name for column in columns)
    for source, ranked in candidates.items():
        alike = (own for own in ranked if _as_many_values(source, own) and not linked.connected(source.name, own.name))
        for other in _confirmed(restate, source, alike):
            linked.merge(source.name, other.name)
    groups = sorted(tuple(sorted(group)) for group in linked.subsets() if len(group) > 1)
    variables = [Variable(kind="linked", name=group[0], columns=group) for group in groups]
    restated = {name for group in groups for name in group[1:]}
    for source in columns:
        if source.name in restated or source.name in ignored or source.skipped or source.kind == "text":
            continue
        own_group = next((group for group in groups if group[0] == source.name), ())
        skipped = restated.difference(protected).union(own_group)
        others = [other for other in candidates[source] if other.name not in skipped]
        bands = set(_confirmed(_is_curve, source, others if source.ordered else ()))
        lookups = set(_confirmed(_determines, source, (other for other in others if other not in bands)))
        # A column that tells people apart decides everything about them, and is no code for any of it.
        if source.distinct > MANY_VALUES and any(other.name in protected for other in lookups):
            continue
        variables += [
            Variable(kind="band" if other in bands else "lookup", name=other.name, columns=(source.name,))
            for other in sorted(bands | lookups, key=lambda other: other.name)
            if other.name not in restated
        ]
    return variables


def _screened(columns: list[Column]) -> Iterator[list[Column]]:
    """For each column, the others that it may decide, likeliest first.

    Sorted by the deciding column, a lookup seldom changes between equal neighbours, and a band seldom turns back. A
    few such rows rule out most pairs at once.
    """
    codes = np.stack([column.codes for column in columns], axis=1)
    unordered = np.array([not column.ordered for column in columns])
    by_chance = (np.diff(codes[: _SCREENED + 1], axis=0) != 0).mean(axis=0)
    allowed = np.clip(by_chance / 10, 1e-9, 2 * (1 - AGREEMENT))  # by the full tests
    for source in columns:
        order = np.argsort(source.codes, kind="stable")
        ties = _thinned(np.flatnonzero(np.diff(source.codes[order]) == 0))
        breaks = (codes[order[ties]] != codes[order[ties + 1]]).sum(axis=0, dtype=np.int16)
        passing = (breaks <= len(ties) * by_chance / 4) & (len(ties) > 0)
        if source.ordered and source.distinct > MANY_VALUES / 5:
            middles = _thinned(np.arange(source.missing + 1, source.rows - 1))
            before, at, after = (codes[order[middles + step]] for step in (-1, 0, 1))
            peaks, troughs = (at > before) & (unordered | (after < at)), (at < before) & (unordered | (after > at))
            turns = (peaks | troughs).sum(axis=0, dtype=np.int16)
            passing |= turns <= len(middles) * by_chance / 8
            breaks = turns if _is_measurement(source) else np.minimum(breaks, turns) + turns / _SCREENED  # bands first
        ranked = np.argsort((breaks + 1) / allowed, kind="stable")
        yield [columns[place] for place in ranked[passing[ranked]] if columns[place] is not source]


def _confirmed(test: Callable[[Column, Column], bool], source: Column, others: Iterable[Column]) -> Iterator[Column]:
    """Those of the others that pass a test with the source. They come likeliest first, so a few failures end it."""
    failures = 0
    for other in others:
        if test(source, other):
            yield other
        else:
            failures += 1
            if failures == MOST_FAILURES:
                return


def restate(first: Column, second: Column) -> bool:
    """Whether each column determines the other in 99% of rows, and not for a trivial reason."""
    if not _as_many_values(first, second):
        return False
    if _is_measurement(first) and second.ordered:
        return _same_order(first, second) or (_is_curve(first, second) and _is_curve(second, first))
    return _determines(first, second, 0) and _determines(second, first, 0)


def _as_many_values(first: Column, second: Column) -> bool:
    return abs(first.distinct - second.distinct) <= (1 - AGREEMENT) * first.rows + 1


def _is_measurement(column: Column) -> bool:
    """Whether it holds numbers or dates that mostly differ."""
    return column.ordered and column.distinct > column.rows / 2


def _thinned(places: NDArray[Any]) -> NDArray[Any]:
    """At most ``_SCREENED`` of the places, evenly spaced."""
    return places[:: len(places) // _SCREENED + 1]


def _determines(given: Column, other: Column, evidence: int = EVIDENCE) -> bool:
    """Whether ``given`` fixes the other column in 99% of rows, where chance would miss in ``evidence`` rows or more."""
    # A value that occurs once determines anything, so only the rest count.
    repeated = np.append(given.counts, given.missing)[given.codes] > 1
    own, theirs = given.codes[repeated].astype(np.int64) + 1, other.codes[repeated] + 1
    if not len(own):
        return False
    width = other.distinct + 1
    pairs, counts = np.unique(own * width + theirs, return_counts=True)
    commonest = np.zeros(given.distinct + 1, dtype=np.int64)
    np.maximum.at(commonest, pairs // width, counts)
    errors, repeats = len(own) - int(commonest.sum()), len(own) - int(np.count_nonzero(commonest))
    # And anything determines a column that is nearly constant.
    by_chance = (len(own) - int(np.bincount(theirs).max())) * repeats / len(own)
    # The few repeats in a column of measurements are mostly rows that are alike in its inputs.
    common = repeats >= given.rows / 4 or (evidence > 0 and not given.ordered)
    enough = common and by_chance > 0 and by_chance >= evidence
    return bool(enough and errors * 100 <= len(own) and errors * 10 <= by_chance)


def _is_curve(number: Column, other: Column) -> bool:
    """Whether the other column seldom turns back as the number rises."""
    rows = np.flatnonzero(number.codes != MISSING)
    by_chance = _turns(other, rows)
    turns = _turns(other, rows[np.argsort(number.codes[rows], kind="stable")])
    return by_chance >= 2 * EVIDENCE and turns <= min(2 * (1 - AGREEMENT) * len(rows), by_chance / 20)


def _turns(column: Column, rows: NDArray[Any]) -> int:
    """How often a column changes direction along these rows; for a category, how often it changes at all."""
    steps = np.diff(column.codes[rows])
    steps = np.sign(steps[steps != 0])
    return int(np.count_nonzero(np.diff(steps))) if column.ordered else len(steps)


def _same_order(first: Column, second: Column) -> bool:
    """Whether one column of numbers only rises, or only falls, with the other, in 99% of rows."""
    both = (first.codes != MISSING) & (second.codes != MISSING)
    if both.sum() < 20 or ((first.codes == MISSING) == (second.codes == MISSING)).mean() < AGREEMENT:
        return False
    order = np.lexsort((second.codes[both], first.codes[both]))
    first_steps, second_steps = (np.sign(np.diff(column.codes[both][order])) for column in (first, second))
    return bool(max((first_steps == second_steps).mean(), (first_steps == -second_steps).mean()) >= AGREEMENT)

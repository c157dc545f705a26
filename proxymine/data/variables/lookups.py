"""Finds the columns that one other column decides: restatements, lookups by a code, and bands or curves of a number."""

from collections.abc import Collection, Iterator
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from proxymine.data.table import MISSING, Column, Table

AGREEMENT = 0.99
EVIDENCE = 20
"""A one-way relation counts only if chance would have broken it in this many rows."""
MANY_VALUES = 50
_SCREENED = 1000


def find_lookups(
    sample: Table, protected: Collection[str], aside: Collection[str]
) -> Iterator[tuple[Literal["linked", "lookup", "band"], str, str]]:
    """Each kind of relation, with the column that decides and the one that is decided. The rows are in random order."""
    columns = [column for _, column in sorted(sample.columns.items()) if column.distinct + bool(column.missing) > 1]
    if len(columns) < 2:
        return
    screen = _Screen(columns)
    for source in columns:
        others = [columns[place] for place in screen.candidates(source) if columns[place] is not source]
        decided = []
        for other in others:
            if restate(source, other):
                yield "linked", source.name, other.name
            elif source.ordered and _is_curve(source, other):
                decided.append((True, other.name))
            elif _determines(source, other, EVIDENCE):
                decided.append((False, other.name))
        # A column that tells people apart decides everything about them, and is no code for any of it.
        identifies = source.distinct > MANY_VALUES and any(name in protected for curve, name in decided if not curve)
        if not (identifies or source.skipped or source.kind == "text" or source.name in aside):
            for curve, name in decided:
                yield "band" if curve else "lookup", source.name, name


def restate(first: Column, second: Column) -> bool:
    """Whether each column determines the other in 99% of rows, and not for a trivial reason."""
    if abs(first.distinct - second.distinct) > (1 - AGREEMENT) * first.rows + 1:
        return False
    if first.ordered and second.ordered and first.distinct > first.rows / 2:
        return _same_order(first, second)
    return _determines(first, second, 0) and _determines(second, first, 0)


class _Screen:
    """Rules out most pairs at once, from a few rows that lie side by side when sorted by the deciding column."""

    def __init__(self, columns: list[Column]) -> None:
        self._codes = np.stack([column.codes for column in columns], axis=1)
        self._unordered = np.array([not column.ordered for column in columns])
        shuffled = self._codes[: _SCREENED + 1]
        self._by_chance = (shuffled[1:] != shuffled[:-1]).mean(axis=0)

    def candidates(self, source: Column) -> list[int]:
        order = np.argsort(source.codes, kind="stable")
        ties = _thinned(np.flatnonzero(np.diff(source.codes[order]) == 0))
        changes = (self._codes[order[ties]] != self._codes[order[ties + 1]]).sum(axis=0, dtype=np.int16)
        passing = (changes <= len(ties) * self._by_chance / 4) & (len(ties) > 0)
        if source.ordered and source.distinct > MANY_VALUES / 5:
            middles = _thinned(np.arange(source.missing + 1, source.rows - 1))
            before, at, after = (self._codes[order[middles + step]] for step in (-1, 0, 1))
            turns = (at > before) & (self._unordered | (after < at)) | (at < before) & (self._unordered | (after > at))
            passing |= turns.sum(axis=0, dtype=np.int16) <= len(middles) * self._by_chance / 8
        return np.flatnonzero(passing).tolist()


def _thinned(places: NDArray[Any]) -> NDArray[Any]:
    return places[:: len(places) // _SCREENED + 1]


def _determines(given: Column, other: Column, evidence: int) -> bool:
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
    steps = np.diff(column.codes[rows])
    steps = np.sign(steps[steps != 0])
    return int(np.count_nonzero(np.diff(steps))) if column.ordered else len(steps)


def _same_order(first: Column, second: Column) -> bool:
    """Columns of mostly distinct numbers restate each other if one only rises, or only falls, with the other."""
    both = (first.codes != MISSING) & (second.codes != MISSING)
    if both.sum() < 20 or ((first.codes == MISSING) == (second.codes == MISSING)).mean() < AGREEMENT:
        return False
    order = np.lexsort((second.codes[both], first.codes[both]))
    first_steps, second_steps = (np.sign(np.diff(column.codes[both][order])) for column in (first, second))
    return bool(max((first_steps == second_steps).mean(), (first_steps == -second_steps).mean()) >= AGREEMENT)

"""Finds the columns that one other column decides: restatements, lookups by a code, and bands or curves of a number.

Linked columns restate each other. A lookup follows from a code, as a region does from a postcode. A band follows from a
number, as an age group does from an age.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, Literal, NamedTuple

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
    columns = [column for _, column in sorted(sample.columns.items()) if column.distinct + bool(column.missing) > 1]
    if len(columns) < 2:
        return []
    screen = _Screen(columns)
    candidates = {source: screen.candidates(source) for source in columns}
    groups = _linked_groups(candidates)
    variables = [Variable(kind="linked", name=group[0], columns=group) for group in groups]
    restated = {name for group in groups for name in group[1:]}
    for source in columns:
        if source.name in restated or source.name in ignored or source.skipped or source.kind == "text":
            continue
        own_group = next((group for group in groups if group[0] == source.name), ())
        skipped = restated.difference(protected).union(own_group)
        decided = _decided_by(source, candidates[source], skipped)
        # A column that tells people apart decides everything about them, and is no code for any of it.
        if source.distinct > MANY_VALUES and any(decided.get(name) == "lookup" for name in protected):
            continue
        for name in sorted(decided.keys() - restated):
            variables.append(Variable(kind=decided[name], name=name, columns=(source.name,)))
    return variables


class _Candidates(NamedTuple):
    """The columns that one column may decide, in two orders, each with the likeliest first."""

    as_lookup: list[Column]
    as_band: list[Column]


def _linked_groups(candidates: Mapping[Column, _Candidates]) -> list[tuple[str, ...]]:
    """The sorted names of each group of columns that restate one another, directly or through others."""
    from scipy.cluster.hierarchy import DisjointSet

    groups = DisjointSet(column.name for column in candidates)
    for source, ranked in candidates.items():
        others = (
            other
            for other in (ranked.as_band if _is_measurement(source) else ranked.as_lookup)
            if _as_many_values(source, other) and not groups.connected(source.name, other.name)
        )
        for other in _confirmed(restate, source, others):
            groups.merge(source.name, other.name)
    return sorted(tuple(sorted(group)) for group in groups.subsets() if len(group) > 1)


def _decided_by(source: Column, ranked: _Candidates, skipped: Collection[str]) -> dict[str, Literal["lookup", "band"]]:
    """The columns that the source decides, by name, and how."""
    others = (other for other in ranked.as_band if source.ordered and other.name not in skipped)
    bands = {other.name for other in _confirmed(_is_curve, source, others)}
    others = (other for other in ranked.as_lookup if other.name not in skipped and other.name not in bands)
    lookups = {other.name for other in _confirmed(partial(_determines, evidence=EVIDENCE), source, others)}
    return {name: "band" if name in bands else "lookup" for name in bands | lookups}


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


class _Screen:
    """Rules out most pairs at once, from a few rows that lie side by side when sorted by the deciding column."""

    def __init__(self, columns: list[Column]) -> None:
        self._columns = columns
        self._codes = np.stack([column.codes for column in columns], axis=1)
        self._unordered = np.array([not column.ordered for column in columns])
        shuffled = self._codes[: _SCREENED + 1]
        self._by_chance = (shuffled[1:] != shuffled[:-1]).mean(axis=0)

    def candidates(self, source: Column) -> _Candidates:
        """The columns that seldom change between rows with the same source, or seldom turn back as it rises."""
        order = np.argsort(source.codes, kind="stable")
        ties = _thinned(np.flatnonzero(np.diff(source.codes[order]) == 0))
        changes = (self._codes[order[ties]] != self._codes[order[ties + 1]]).sum(axis=0, dtype=np.int16)
        passing = (changes <= len(ties) * self._by_chance / 4) & (len(ties) > 0)
        turns = changes
        if source.ordered and source.distinct > MANY_VALUES / 5:
            middles = _thinned(np.arange(source.missing + 1, source.rows - 1))
            before, at, after = (self._codes[order[middles + step]] for step in (-1, 0, 1))
            peaks = (at > before) & (self._unordered | (after < at))
            troughs = (at < before) & (self._unordered | (after > at))
            turns = (peaks | troughs).sum(axis=0, dtype=np.int16)
            passing |= turns <= len(middles) * self._by_chance / 8
        return _Candidates(self._ranked(source, passing, changes), self._ranked(source, passing, turns))

    def _ranked(self, source: Column, passing: NDArray[np.bool_], breaks: NDArray[np.int16]) -> list[Column]:
        """The passing columns, by how far their breaks exceed what the full tests would allow."""
        allowed = np.clip(self._by_chance / 10, 1e-9, 2 * (1 - AGREEMENT))
        order = np.argsort((breaks + 1) / allowed, kind="stable")
        return [self._columns[place] for place in order[passing[order]] if self._columns[place] is not source]


def _thinned(places: NDArray[Any]) -> NDArray[Any]:
    """At most ``_SCREENED`` of the places, evenly spaced."""
    return places[:: len(places) // _SCREENED + 1]


def _determines(given: Column, other: Column, evidence: int) -> bool:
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

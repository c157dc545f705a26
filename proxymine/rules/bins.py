"""A column as the search sees it: a row of bins that depends on that column alone."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxymine.data.table import MISSING, Column
from proxymine.data.words import parts_of

ORDERED, LEVELS, WORDS = 0, 1, 2
MAX_BINS = 65_000  # bins are stored in 16 bits
MANY_LEVELS = 20
COMMON_PHRASE = 20
"""Rarer phrases are many, and would thin every word's share of alpha. Half of the people may still choose them."""


@dataclass(frozen=True, eq=False)
class BinnedColumn:
    """Bins ``0`` to ``size - 1`` hold values, and bin ``size`` holds the missing cells.

    A row falls in one bin, except in a text column, where each bin is a word.
    """

    column: Column
    kind: int
    members: NDArray[np.int64]
    """Each bin's first code, or for text its word's place in the vocabulary."""
    rows: NDArray[np.int64]
    """Rows in each bin, missing cells aside."""
    words: tuple[str, ...] = ()
    """For text, each bin's word."""
    many_levels: bool = False
    """A set of so many levels pays a large correction, so one is also chosen on half of the people."""

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def size(self) -> int:
        return len(self.members)

    @cached_property
    def bin_of_code(self) -> NDArray[np.uint16]:
        """Each code's bin, to be indexed with the column's codes. A text column has none."""
        values = len(self.column.values)
        return np.repeat(np.arange(self.size + 1, dtype=np.uint16), np.diff([*self.members, values, values + 1]))

    @cached_property
    def discrete(self) -> bool:
        """Whether it holds dates or whole numbers, so that a cut is best printed as one of its own values."""
        values = self.column.values
        return self.column.kind == "date" or bool(np.isfinite(values).all() and (values == np.round(values)).all())

    def at(self, rows: NDArray[Any] | slice) -> "BinnedColumn":
        """The same bins over some of the rows. It is for counting: a bin keeps only its first value."""
        if self.kind == WORDS:
            part = self.column.at(rows)
            return self._over(part.codes, part.values, self.members)
        bins = self.bin_of_code[self.column.codes[rows]].astype(np.int32)
        bins[bins == self.size] = MISSING
        return self._over(bins, self.column.values[self.members], np.arange(self.size))

    def outline(self) -> "BinnedColumn":
        """Return a copy with no rows, and only the values that printing a rule takes: those beside each cut."""
        values, none = self.column.values, np.empty(0, dtype=np.int32)
        if self.kind == WORDS:
            return self._over(none, values[:0].copy(), self.members)
        kept = np.union1d(self.members, (self.members - 1) % len(values)) if self.size else none
        if self.column.kind == "number":  # cuts are printed another way if any value is not whole
            kept = np.union1d(kept, np.flatnonzero(np.isinf(values) | (values != np.round(values)))[:1])
        elif self.column.has_times:  # or if any date has a time
            kept = np.union1d(kept, np.flatnonzero(values != values.astype("datetime64[D]"))[:1])
        return self._over(none, values[kept], np.searchsorted(kept, self.members))

    def _over(self, codes: NDArray[np.int32], values: NDArray[Any], members: NDArray[np.int64]) -> "BinnedColumn":
        column = Column(self.name, self.column.kind, codes, values)
        vars(column)["missing"] = self.column.missing  # like ``rows``, it still describes the whole table
        return replace(self, column=column, members=members)


def bin_column(column: Column, max_cuts: int, max_words: int) -> BinnedColumn:
    if column.kind == "text":
        vocabulary, rows = list(column.words.vocabulary), column.word_counts
        kinds = np.flatnonzero((rows > 0) & (column.words.lengths == 1)), _common_phrases(column)
        commonest = [kind[np.argsort(-rows[kind], kind="stable")[:max_words]] for kind in kinds]
        members = np.sort(np.concatenate(commonest))
        words = tuple(vocabulary[member] for member in members)
        return BinnedColumn(column, WORDS, members, rows[members], words)
    many, column = not column.ordered and column.distinct > MANY_LEVELS, column.pooled()
    members = even_starts(column.counts, max_cuts) if column.ordered else np.arange(len(column.values))
    rows = np.add.reduceat(column.counts, members)
    return BinnedColumn(column, ORDERED if column.ordered else LEVELS, members, rows, many_levels=many)


def _common_phrases(column: Column) -> NDArray[np.int64]:
    """The numbers of the common phrases that fewer people hold than either of their parts."""
    numbers, rows = column.words.vocabulary, column.word_counts
    common = compress(numbers.items(), (rows >= COMMON_PHRASE) & (column.words.lengths > 1))
    limits = {number: min(rows[numbers[part]] for part in parts_of(phrase)) for phrase, number in common}
    return np.array([number for number, most in limits.items() if rows[number] < most], dtype=np.int64)


def even_starts(counts: NDArray[np.int64], max_cuts: int) -> NDArray[np.int64]:
    """Where to start at most ``max_cuts + 1`` runs of these counts, so that the runs hold about as many rows each."""
    if len(counts) <= max_cuts + 1:
        return np.arange(len(counts))
    weights = capped(counts, max_cuts + 1)
    middles = np.cumsum(weights) - weights / 2
    runs = np.floor(middles / weights.sum() * (max_cuts + 1))
    return np.flatnonzero(np.diff(runs, prepend=-1))


def capped(counts: NDArray[Any], parts: int) -> NDArray[np.float64]:
    """The counts, with none much above one of so many parts, so that a very common value cannot swallow the cuts."""
    for _ in range(8):
        counts = np.minimum(counts, counts.sum() / parts)
    return counts


def roundest_between(below: float, upto: float) -> int | float:
    """The number with the fewest digits that is above ``below`` and at most ``upto``."""
    if not (math.isfinite(below) and math.isfinite(upto)):
        return upto if math.isfinite(upto) else math.floor(below) + max(1, math.ceil(abs(below)))
    for digits in range(-15, 18):
        for candidate in (round(upto, digits), round(below / 2 + upto / 2, digits)):
            if below < candidate <= upto:
                return int(candidate) if abs(candidate) < 2**53 and candidate == int(candidate) else candidate
    return upto

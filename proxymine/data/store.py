"""Where a run's rows are kept: the one seam between a run in this process and a run on a cluster.

Anything as long as the table is *held*. Code that drives a run never looks into a held value: it passes it to
``hold``, ``ask`` or ``each`` with a function that does. Here a held value is the value itself, and the table is its own
only partition. In ``cluster.store`` it is a reference to a worker's memory.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proxymine.data.results import Variable
from proxymine.data.table import Column, Table

Held = Any
Cut = Sequence[Held]
"""One held value for each partition of the rows."""
Answer = TypeVar("Answer")
BLOCK_ROWS = 1 << 15  # hashed through every column while they are in the cache


class Store:
    in_process = True

    def __init__(self, table: Table) -> None:
        self.table = table
        self._shuffles: dict[int, Held] = {}

    def add_variables(self, variables: Sequence[Variable], merged: Mapping[str, Held]) -> None:
        self.table = self.table.with_variables(variables, merged)

    @cached_property
    def fingerprints(self) -> Held:
        """A hash of each row."""
        filled = [name for name, column in sorted(self.table.columns.items()) if column.missing < self.table.rows]
        codes = [self.cut(self.hold(_codes, self.column(name)), rows_of) for name in filled or self.table.columns]
        return self.hold(np.concatenate, self.each(_fingerprints, *codes))

    def shuffled(self, seed: int) -> Held:
        """The rows in a random order, which is the same for any order of the file's rows."""
        if seed not in self._shuffles:
            self._shuffles[seed] = self.hold(_shuffle, self.fingerprints, seed=seed)
        return self._shuffles[seed]

    def hold(self, function: Callable[..., Any], /, *held: Held, **plain: Any) -> Held:
        """Call a function beside its first argument. Positional arguments are held values, or lists of them."""
        return function(*held, **plain)

    def get(self, held: Held) -> Any:
        """A small value, or a list of them."""
        return held

    def column(self, name: str) -> Held:
        return self.table.column(name)

    def columns(self, names: Iterable[str]) -> Held:
        """A table with at least these columns, whole."""
        return self.table

    @property
    def partitions(self) -> Cut:
        """Tables with every column and some of the rows. Each has codes of its own."""
        return [self.table]

    def cut(self, held: Held, take: Callable[[Any, slice], Any]) -> Cut:
        """Divide something as the rows are divided. ``take`` gives its share for a run of rows."""
        return [held]

    def outlines(self, held: list[Held], shrink: Callable[[Any], Any]) -> list[Any]:
        """The values or, if they are elsewhere, as much of each as ``shrink`` keeps."""
        return held

    def stand_in(self, held: Held, *known: str) -> Any:
        """A dataclass. If it is elsewhere, only the ``known`` attributes come now, and the rest if they are read."""
        return held

    def expect_rows(self, why: str) -> None:
        """Say once that every row is about to be read in this process."""

    def close(self) -> None:
        pass

    def ask(self, function: Callable[..., Answer], /, *held: Held, **plain: Any) -> Answer:
        return self.get(self.hold(function, *held, **plain))

    def each(self, function: Callable[..., Any], /, *cuts: Cut, **plain: Any) -> Cut:
        """Call a function in each partition."""
        return [self.hold(function, *pieces, **plain) for pieces in zip(*cuts, strict=True)]

    def total(self, function: Callable[..., Any], /, *cuts: Cut, **plain: Any) -> Any:
        """The sum of the whole numbers that it gives in each partition."""
        first, *others = self.get(self.each(function, *cuts, **plain))
        return sum(others, first)


def rows_of(array: Any, rows: slice) -> Any:
    """For ``cut``. A copy, because a view would keep the whole array alive."""
    return array[rows].copy()


def _codes(column: Column) -> NDArray[np.int32]:
    return column.codes


def _fingerprints(*columns: NDArray[np.int32]) -> NDArray[np.uint64]:
    result = np.zeros(len(columns[0]), dtype=np.uint64)
    for start in range(0, len(result), BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        for codes in columns:
            result[rows] = pd.util.hash_array(result[rows] + (codes[rows] + 2).astype(np.uint64))
    return result


def _shuffle(fingerprints: NDArray[np.uint64], seed: int) -> NDArray[np.int32]:
    return np.random.default_rng(seed).permutation(np.argsort(fingerprints, kind="stable").astype(np.int32))

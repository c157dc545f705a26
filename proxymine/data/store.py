"""Where a run's rows are kept. ``Store`` is all that the rest of the package knows of clusters.

Anything as long as the table is reached through a ``Handle``. Code that drives a run never looks inside one: it passes
it to the store with a function, which the store calls where the data is.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cached_property, partial
from operator import attrgetter
from typing import Any, Generic, TypeVar, cast, overload

import numpy as np
from numpy.typing import NDArray

from proxymine.data.results import Variable
from proxymine.data.table import Column, Ints, Table, hash_rows, table_of
from proxymine.plumbing.progress import Progress

T = TypeVar("T")
Value = TypeVar("Value", covariant=True)
MOST_DRAWN = 100_000


class Handle(Generic[Value]):
    """A value that may be in another process. In this one, it is the value itself."""


Partitioned = Sequence[Handle[T]]
"""One handle for each partition of the rows."""
Argument = Handle[Any] | Sequence[Handle[Any]]


class Store:
    """A table in this process, which is its own only partition. ``ClusterStore`` does the same on workers."""

    def __init__(self, table: Table) -> None:
        self.table, self.in_process = table, True
        self._shuffles: dict[int, Handle[NDArray[np.int32]]] = {}

    def submit(self, function: Callable[..., T], /, *handles: Argument, **plain: Any) -> Handle[T]:
        """Call a function where its first argument is. It receives the values of the handles."""
        return cast("Handle[T]", function(*handles, **plain))

    @overload
    def gather(self, handles: Handle[T]) -> T: ...
    @overload
    def gather(self, handles: list[Handle[T]]) -> list[T]: ...
    def gather(self, handles: Any) -> Any:
        """Bring small values to this process."""
        return handles

    def gather_outlines(self, handles: list[Handle[T]], outline: Callable[[T], T]) -> list[T]:
        """The values or, if they are elsewhere, as much of each as ``outline`` keeps."""
        return self.gather(handles)

    def view(self, handle: Handle[T], *attributes: str) -> T:
        """A dataclass. If it is elsewhere, only these attributes come now, and the rest if they are read."""
        return self.gather(handle)

    def column(self, name: str) -> Handle[Column]:
        return cast("Handle[Column]", self.table.column(name))

    def columns(self, names: Iterable[str]) -> Handle[Table]:
        """A table with at least these columns, whole."""
        return cast("Handle[Table]", self.table)

    @property
    def partitions(self) -> Partitioned[Table]:
        """Tables with every column and some of the rows. Each has codes of its own."""
        return [self.columns(self.table.columns)]

    def partition(self, handle: Handle[T], take: Callable[[T, slice], T]) -> Partitioned[T]:
        """Divide something as the rows are divided. ``take`` gives its share for a run of rows."""
        return [handle]

    def map(self, function: Callable[..., T], /, *parts: Partitioned[Any], **plain: Any) -> Partitioned[T]:
        """Call a function in each partition."""
        return [self.submit(function, *(only for (only,) in parts), **plain)]

    def sum(self, function: Callable[..., T], /, *parts: Partitioned[Any], **plain: Any) -> T:
        """Add up the counts that a function gives in each partition."""
        counts: list[Any] = self.gather(list(self.map(function, *parts, **plain)))
        return cast("T", sum(counts[1:], counts[0]))

    def add_variables(self, variables: Sequence[Variable], merged: Mapping[str, Handle[Column]]) -> None:
        self.table = self.table.with_variables(variables, cast("Mapping[str, Column]", merged))

    @property
    def schema(self) -> Table:
        """The table, for a step that reads the labels and dtypes of its frame but no rows."""
        return replace(self.table, frame=partial(self.table.take, slice(0)))

    def hosting(self, scorer: Any, *, here: bool) -> AbstractContextManager[None]:
        """Decide where the model will run. ``here`` keeps its scorer in this process, for steps after the use test."""
        return nullcontext()

    def with_model(
        self, function: Callable[..., T], scorer: Any, /, *handles: Argument, progress: Progress, **plain: Any
    ) -> T:
        """Call ``function(take, scorer, *values, progress=...)`` where the model runs. ``take`` fetches rows for it."""
        return function(self.table.take, scorer, *handles, progress=progress, **plain)

    def expect_rows(self, why: str) -> None:
        """If the rows are elsewhere, say once that all are about to be read in this process."""

    def close(self) -> None:
        """Release any cluster."""

    def compute(self, function: Callable[..., T], /, *handles: Argument, **plain: Any) -> T:
        return self.gather(self.submit(function, *handles, **plain))

    def sample(self, rows: Handle[NDArray[Any]] | None) -> Handle[Table]:
        """Some of the rows, or all, with every column but no frame."""
        table = self.table
        columns, merged = (
            [self.column(name) if rows is None else self.submit(Column.at, self.column(name), rows) for name in names]
            for names in (table.columns, table.merged)
        )
        return self.submit(_assemble, columns, merged, variables=table.variables)

    @cached_property
    def fingerprints(self) -> Handle[NDArray[np.uint64]]:
        """A hash of each row."""
        filled = [name for name, column in sorted(self.table.columns.items()) if column.missing < self.table.rows]
        return self.fingerprints_of(filled or self.table.columns)

    def fingerprints_of(self, names: Iterable[str]) -> Handle[NDArray[np.uint64]]:
        codes = [self.partition(self.submit(attrgetter("codes"), self.column(name)), rows_of) for name in names]
        return self.submit(np.concatenate, self.map(hash_rows, *codes))

    def shuffled(self, seed: int) -> Handle[NDArray[np.int32]]:
        """The rows in a random order, which is the same for any order of the file's rows.

        Of a table of counts, it is the rows of up to ``MOST_DRAWN`` random people, and then any that they lack.
        """
        if seed not in self._shuffles:
            self._shuffles[seed] = self.submit(_shuffle, self.fingerprints, seed=seed, counts=self.table.counts)
        return self._shuffles[seed]


def rows_of(array: Any, rows: slice) -> Any:
    """Copy a run of rows out of an array, since a view would keep the whole array alive."""
    return array[rows].copy()


def _assemble(columns: Sequence[Column], merged: Sequence[Column], variables: tuple[Variable, ...]) -> Table:
    return table_of(*columns).with_variables(variables, {column.name: column for column in merged})


def _shuffle(fingerprints: NDArray[np.uint64], seed: int, counts: Ints | None) -> NDArray[np.int32]:
    generator, rows = np.random.default_rng(seed), np.argsort(fingerprints, kind="stable").astype(np.int32)
    if counts is None:
        return generator.permutation(rows)
    total = int(counts.sum())
    people = generator.permutation(total) if total <= MOST_DRAWN else generator.choice(total, MOST_DRAWN, replace=False)
    drawn = rows[np.searchsorted(np.cumsum(counts[rows]), people, side="right")]
    return np.append(drawn, rows[~np.isin(rows, drawn)])

"""A table that is held by a cluster's workers, twice over: as whole columns, and as partitions of the rows.

Each column lives on one worker, for what needs all of it at once: its type, its cuts, its ranks. Each worker also has
one run of rows from every column, and counts rules there. The workers read and type the columns themselves.
"""

import hashlib
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import fields, replace
from functools import cache, cached_property, partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import pandas as pd

from proxymine.data.cells import Cells, Source, cells_of
from proxymine.data.frames import ModelInput, Rows
from proxymine.data.limits import check_shape
from proxymine.data.load import hash_cells, type_columns
from proxymine.data.readers.columnar import ParquetTable
from proxymine.data.readers.formats import local_path, read_frame, refuse_options
from proxymine.data.readers.sources import is_parquet_file
from proxymine.data.results import Variable
from proxymine.data.store import Handle, Partitioned, Store, T
from proxymine.data.table import FEW_LEVELS, Column, Pool, Table, table_of
from proxymine.distributed import as_in_pandas, converts_text, is_dask_frame
from proxymine.distributed.workers import Workers, identity, pack, run_use_test, scoring_on, take_rows, why_it_stays
from proxymine.errors import ClusterWarning, InputError, ModelError
from proxymine.models.scorer import Scorer
from proxymine.plumbing.progress import Progress
from proxymine.rules.pool import find_pool
from proxymine.settings.declared import Settings

_COLUMN_FACTS = {"rows", "distinct", "missing", *(item.name for item in fields(Column))} - {"codes", "values", "common"}
Columns = Callable[[], Iterable[Any]]
"""Has the workers read each column anew, and gives their handles."""
_CONVERT = "Save the table as Parquet, or leave out {scheduler}."


class ClusterStore(Store):
    """Its ``table`` has stand-ins for columns. A step that reads their rows still works, and causes a warning."""

    def __init__(self, workers: Workers, heading: Table, columns: Mapping[str, Handle], inputs: Columns) -> None:
        """``heading`` is the table with no columns, and with a frame that has no rows. ``inputs`` are a model's."""
        self.workers, self._empty, self._columns, self._read_inputs = workers, heading.frame, dict(columns), inputs
        self.in_process, self._shuffles, self._warned, self._model_travels = False, {}, False, False
        self.table = replace(heading, columns=self._stand_ins(columns), frame=self._frame)
        count = min(len(workers.addresses), self.table.rows)
        self._runs = [slice(*ends) for ends in pairwise(self.table.rows * at // count for at in range(count + 1))]

    def add_variables(self, variables: Sequence[Variable], merged: Mapping[str, Handle]) -> None:
        self._columns |= merged
        self.table = self.table.with_variables(variables, self._stand_ins(merged))

    def submit(self, function: Callable[..., Any], /, *held: Any, **plain: Any) -> Handle:
        return self.workers.submit(None, function, *held, **plain)

    def gather(self, held: Any) -> Any:
        return self.workers.get(held)

    def column(self, name: str) -> Handle:
        return self._columns[name]

    def columns(self, names: Iterable[str]) -> Handle:
        return self.submit(table_of, *map(self.column, sorted(set(names)) or list(self.table.columns)[:1]))

    @cached_property
    def partitions(self) -> Partitioned:
        return self.map(table_of, *(self.partition(column, Column.at) for column in self._columns.values()))

    def partition(self, held: Handle, take: Callable[[Any, slice], Any]) -> Partitioned:
        parts = [self.submit(take, held, rows=rows) for rows in self._runs]
        return self.map(identity, parts)  # moves each to its worker

    def map(self, function: Callable[..., Any], /, *cuts: Partitioned, **plain: Any) -> Partitioned:
        by_partition = enumerate(zip(*cuts, strict=True))
        return [self.workers.submit(place, function, *pieces, **plain) for place, pieces in by_partition]

    def gather_outlines(self, held: list[Handle], shrink: Callable[[Any], Any]) -> list[Any]:
        return self.gather([self.submit(shrink, handle) for handle in held])

    def view(self, held: Handle, *known: str) -> Any:
        return self._stand_in(held, *self.compute(_facts, held, names=known))

    def hosting(self, scorer: Scorer, *, here: bool) -> AbstractContextManager[None]:
        if why := why_it_stays(scorer, self.workers):
            self.expect_rows(why)
        self._model_travels = not (why or here)
        return scoring_on(self.workers) if here and not why else nullcontext()

    def with_model(
        self, function: Callable[..., T], scorer: Scorer, /, *handles: Any, progress: Progress, **plain: Any
    ) -> T:
        if not self._model_travels:
            return function(self._take, scorer, *map(self.gather, handles), progress=progress, **plain)
        with progress.step("Testing use on the cluster"):
            packed, inputs = self.workers.send(pack(scorer)), [future.key for future in self._inputs]
            given = {"work": partial(function, **plain), "labels": self._empty.columns, "keys": inputs}
            outcome, scorer.summary = self.compute(run_use_test, packed, *handles, **given)
        if isinstance(outcome, ModelError):
            raise outcome
        return outcome

    @cached_property
    def _inputs(self) -> list[Any]:
        return list(self._read_inputs())

    def _take(self, rows: Rows) -> pd.DataFrame:
        return take_rows(self.workers, self._empty.columns, self._inputs, rows)

    @property
    def schema(self) -> Table:
        """The table with a frame that has no rows."""
        return replace(self.table, frame=self._empty)

    def expect_rows(self, why: str) -> None:
        self._warn(f"All {self.table.rows:,} rows are coming from the cluster to this process, because {why}.")
        self._warned = True

    def close(self) -> None:
        self.workers.close()

    def _frame(self) -> pd.DataFrame:
        self.expect_rows("a step needs the whole table")
        return self._take(slice(None))

    def _stand_ins(self, columns: Mapping[str, Handle]) -> dict[str, Column]:
        facts = self.gather([self.submit(_column_facts, held) for held in columns.values()])
        return {name: self._stand_in(columns[name], *known) for name, known in zip(columns, facts, strict=True)}

    def _stand_in(self, held: Handle, kind: type, known: dict[str, Any]) -> Any:
        """An object of this ``kind`` with only the ``known`` attributes. Reading another fetches the whole value."""
        value: Any = object.__new__(_standing_for(kind))
        vars(value).update(known, _bring=partial(self._bring, held, known.get("name") or known["column"]))
        return value

    def _bring(self, held: Handle, name: str) -> Any:
        self._warn(f"All {self.table.rows:,} rows of {name!r} are coming from the cluster to this process.")
        return self.gather(held)

    def _warn(self, message: str) -> None:
        if not self._warned:
            warnings.warn(message, ClusterWarning, stacklevel=2)


class _StandIn:
    def __getattr__(self, name: str) -> Any:
        if name not in getattr(type(self), "__dataclass_fields__", ()) or "_bring" not in vars(self):
            raise AttributeError(name)
        vars(self).update(vars(vars(self)["_bring"]()) | vars(self))
        return vars(self)[name]


@cache
def _standing_for(kind: type) -> type:
    return type(kind.__name__, (_StandIn, kind), {})


def _facts(value: Any, names: Iterable[str]) -> tuple[type, dict[str, Any]]:
    return type(value), {name: getattr(value, name) for name in names}


def _column_facts(column: Column) -> tuple[type, dict[str, Any]]:
    """What a column's stand-in holds: all but its rows and, unless they are few, its values."""
    return _facts(column, [*_COLUMN_FACTS, *(["values", "showable"] if column.distinct <= FEW_LEVELS else [])])


def refuse_unless_spreadable(data: Any, options: Settings) -> None:
    if not (is_dask_frame(data) or isinstance(data, str | os.PathLike)):
        raise InputError(f"A cluster reads Parquet or a Dask DataFrame, not a {type(data).__name__}.", _CONVERT)
    refuse_options(options, "a table on a cluster")


def read_on(workers: Workers, data: Any, options: Settings) -> ClusterStore:
    """Read and type the table on the workers. With ``--where``, type it again on the rows that meet the rule."""
    opening = _frame_source if is_dask_frame(data) else _parquet_source
    source, cells, inputs = opening(workers, data)
    typed = partial(type_columns, options=options, submit=partial(workers.submit, None), gather=workers.get)
    step, draft = len(workers.addresses), options.where is not None  # a column on each worker, to bound its memory
    heading, columns, _ = typed(replace(source, columns=cells()), draft=draft, step=step)
    whole = ClusterStore(workers, replace(heading, frame=source.frame), columns, inputs)
    if options.where is None:
        return whole
    kept = find_pool(whole, options)
    taken: Iterable[Any] = (whole.submit(Cells.take, own, kept) for own in cells())
    narrowed = replace(source, columns=taken, sha256=heading.sha256)
    (heading, columns, _), pool = typed(narrowed, draft=False, step=step), whole.submit(Pool.of, kept)
    return ClusterStore(
        workers,
        replace(heading, frame=source.frame),
        {name: whole.submit(_in_pool, column, pool) for name, column in columns.items()},
        lambda: [workers.submit(None, ModelInput.at, column, kept) for column in inputs()],
    )


def _in_pool(column: Column, pool: Pool) -> Column:
    return replace(column, pool=pool)


def _parquet_source(workers: Workers, given: Any) -> tuple[Source, Columns, Columns]:
    """A Parquet table with no rows, and the functions that read its columns as cells and as a model's inputs."""
    path, name = local_path(given := os.fsdecode(given))
    table = workers.get(workers.submit(0, _open_parquet, path=path.absolute(), name=name))

    def each(read: Callable[..., Any]) -> Iterator[Handle]:
        return (workers.submit(place, read, title=title) for place, title in enumerate(table.titles))

    source = Source(table.titles, (), table.reading, table.empty_frame, name=name, path=given, sha256=table.sha256)
    return source, partial(each, table.cells), partial(each, table.model_input)


def _open_parquet(path: Path, name: str) -> ParquetTable:
    if not path.exists():
        raise InputError(f"The workers find no {path}. Check the path: every worker must see the table there.")
    if not (path.is_dir() or is_parquet_file(path)):
        raise InputError(f"A cluster reads Parquet, which {name} is not.", _CONVERT)
    table = ParquetTable(path, name)
    check_shape(name, table.rows, len(table.titles), bytes_per_cell=0)
    return table


def _frame_source(workers: Workers, frame: Any) -> tuple[Source, Columns, Columns]:
    """The same for a Dask DataFrame, with a check that its partitions never change."""
    first, restore = workers.client.compute(list(frame.to_delayed())), partial(as_in_pandas, converted=converts_text())
    seen = workers.get([workers.submit(at, _identify, part) for at, part in enumerate(first)])
    check_shape("The DataFrame", sum(rows for rows, _ in seen), len(frame.columns), bytes_per_cell=0)

    def each(read: Callable[[pd.Series], Any], computed: list[Handle] | None = None) -> Iterator[Handle]:
        computed = computed or workers.client.compute(list(frame.to_delayed()))
        parts = [workers.submit(at, _unchanged, part, seen=seen[at]) for at, part in enumerate(computed)]
        for place in range(len(frame.columns)):
            pieces = [workers.submit(None, _series, part, position=place) for part in parts]
            yield workers.submit(place, _read_joined, pieces, read=read)

    source = replace(read_frame(frame._meta), frame=partial(restore, frame._meta))
    return source, partial(each, cells_of, first), partial(each, partial(_model_input, restore))


def _identify(partition: pd.DataFrame) -> tuple[int, bytes]:
    """A partition's number of rows, and a hash of its cells."""
    digests = (hash_cells("", cells_of(series)) for _, series in partition.items())
    return len(partition), hashlib.sha256(b"".join(digests)).digest()


def _unchanged(partition: pd.DataFrame, seen: tuple[int, bytes]) -> pd.DataFrame:
    """Refuse a partition that was computed again in another order, which would mix up people's cells."""
    if _identify(partition) != seen:
        raise InputError(
            "The Dask DataFrame gave other rows, or another order, when it was computed again. Save it with "
            "to_parquet(), and name the folder."
        )
    return partition


def _series(partition: pd.DataFrame, position: int) -> pd.Series:
    return partition.iloc[:, position].reset_index(drop=True).copy()


def _model_input(restore: Callable[[pd.DataFrame], pd.DataFrame], cells: pd.Series) -> ModelInput:
    return ModelInput.of(restore(cells.to_frame()).iloc[:, 0])


def _read_joined(pieces: list[pd.Series], read: Callable[[pd.Series], Any]) -> Any:
    from dask.dataframe.dispatch import concat  # unlike pandas, it unites the partitions' categories

    return read(concat([piece for piece in pieces if len(piece)] or pieces[:1], ignore_index=True))

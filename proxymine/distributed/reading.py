"""Reads and types a table on the workers, a column to each task, with the code that does so in one process."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any

import pandas as pd

from proxymine.data.cells import Cells, Source, cells_of
from proxymine.data.frames import ModelInput
from proxymine.data.inference.declared import Declared, declarations
from proxymine.data.inference.identifiers import held_by_people
from proxymine.data.inference.spellings import AmbiguousColumnError, Spellings
from proxymine.data.limits import check_shape
from proxymine.data.load import hash_cells, refuse_ambiguous, type_column
from proxymine.data.names import find_name
from proxymine.data.readers.columnar import ParquetTable
from proxymine.data.readers.formats import local_path, read_frame, refuse_options
from proxymine.data.readers.sources import is_parquet_file
from proxymine.data.store import Handle
from proxymine.data.table import Column, Pool, Table
from proxymine.distributed import as_in_pandas, converts_text, is_dask_frame
from proxymine.distributed.store import ClusterStore, Inputs
from proxymine.distributed.workers import Workers
from proxymine.errors import InputError
from proxymine.rules.pool import find_pool
from proxymine.settings.declared import Settings

_CONVERT = "Save the table as Parquet, or leave out {scheduler}."


@dataclass(frozen=True, eq=False)
class _Source:
    heading: Source
    """Its labels, name and hash. Its columns are not read."""
    cells: Callable[[int], Handle]
    """Of the column at a place."""
    inputs: Inputs
    empty: pd.DataFrame


def refuse_unless_spreadable(data: Any, options: Settings) -> None:
    if not (is_dask_frame(data) or isinstance(data, str | os.PathLike)):
        raise InputError(f"A cluster reads Parquet or a Dask DataFrame, not a {type(data).__name__}.", _CONVERT)
    refuse_options(options, "a table on a cluster")


def read_on(workers: Workers, data: Any, options: Settings) -> ClusterStore:
    """Read and type the table on the workers. With ``--where``, type it again on the rows that meet the rule."""
    source = _frame_source(workers, data) if is_dask_frame(data) else _parquet_source(workers, os.fsdecode(data))
    whole = ClusterStore(workers, *_read(workers, source, options, draft=options.where is not None), source.inputs)
    if options.where is None:
        return whole
    kept = find_pool(whole, options)
    narrowed = replace(
        source,
        cells=lambda place: workers.submit(None, Cells.take, source.cells(place), kept),
        inputs=lambda: [workers.submit(None, ModelInput.at, column, kept) for column in source.inputs()],
        heading=replace(source.heading, sha256=whole.table.sha256),
    )
    (heading, columns), pool = _read(workers, narrowed, options, draft=False), whole.submit(Pool.of, kept)
    columns = {name: workers.submit(None, _in_pool, column, pool) for name, column in columns.items()}
    return ClusterStore(workers, heading, columns, narrowed.inputs)


def _in_pool(column: Column, pool: Pool) -> Column:
    return replace(column, pool=pool)


def _read(workers: Workers, source: _Source, options: Settings, *, draft: bool) -> tuple[Table, dict[str, Handle]]:
    """The table with no columns, and each of those, typed."""
    heading, spellings, width = source.heading, Spellings(options), len(workers.addresses)
    declared, columns, digests = declarations(heading, options, draft=draft), dict[str, Handle](), dict[int, bytes]()

    def ambiguities(places: Sequence[int], step: int, known: Spellings) -> Iterator[tuple[int, str]]:
        """Type these columns, so many at a time, and learn how they spell numbers and dates."""
        for batch in (places[first : first + step] for first in range(0, len(places), step)):
            reports = []
            for place in batch:
                given = {"declared": declared[place], "table": heading.name, "hashed": bool(heading.sha256)}
                typed = workers.submit(None, _type, source.cells(place), spellings=deepcopy(known), **given)
                columns[declared[place].name] = workers.submit(None, itemgetter(0), typed)
                reports.append(workers.submit(None, itemgetter(1, 2, 3), typed))
            for place, (problem, seen, digest) in zip(batch, workers.get(reports), strict=True):
                digests[place] = digest
                spellings.marks |= seen.marks
                spellings.orders |= seen.orders
                if problem:
                    yield place, problem

    # One at a time on each worker, to bound its memory.
    waiting = [place for place, _ in ambiguities(range(len(declared)), width, Spellings(options))]
    spellings.all_seen = True
    refuse_ambiguous([problem for _, problem in ambiguities(waiting, 1, spellings)])
    if options.id:
        ids = columns[find_name(options.id, columns, "{id}")]
        columns = {name: workers.submit(None, held_by_people, column, ids) for name, column in columns.items()}
    sha256 = hashlib.sha256(b"".join(digests.values())).hexdigest()
    return heading.table(source.empty, {}, sha256, spellings.decisions()), columns


def _type(
    cells: Cells, declared: Declared, table: str, hashed: bool, spellings: Spellings
) -> tuple[Column | None, str | None, Spellings, bytes]:
    """The typed column or else its ambiguity, the spellings that it showed, and its hash."""
    digest = b"" if hashed else hash_cells(declared.name, cells)
    try:
        return type_column(cells, declared, spellings, table=table, own_dtypes=True)[0], None, spellings, digest
    except AmbiguousColumnError as problem:
        return None, problem.notice, spellings, digest


def _parquet_source(workers: Workers, given: str) -> _Source:
    path, name = local_path(given)
    layout, sha256 = workers.get(workers.submit(0, _lay_out, path=path.absolute(), name=name))
    return _Source(
        Source(layout.titles, (), layout.reading, name=name, path=given, sha256=sha256),
        lambda place: workers.submit(place, layout.cells, title=layout.titles[place]),
        lambda: [workers.submit(place, layout.model_input, title=title) for place, title in enumerate(layout.titles)],
        layout.empty_frame(),
    )


def _lay_out(path: Path, name: str) -> tuple[ParquetTable, str]:
    if not path.exists():
        raise InputError(f"The workers find no {path}. Check the path: every worker must see the table there.")
    if not (path.is_dir() or is_parquet_file(path)):
        raise InputError(f"A cluster reads Parquet, which {name} is not.", _CONVERT)
    layout = ParquetTable(path, name)
    check_shape(name, layout.rows, len(layout.titles), bytes_per_cell=0)
    return layout, layout.sha256


def _frame_source(workers: Workers, frame: Any) -> _Source:
    """A Dask DataFrame as columns that workers can read, with a check that its partitions never change."""

    def computed() -> list[Handle]:
        return workers.client.compute(list(frame.to_delayed()))

    def checked(partitions: list[Handle]) -> list[Handle]:
        return [workers.submit(at, _unchanged, part, seen=seen[at]) for at, part in enumerate(partitions)]

    first, restore = computed(), partial(as_in_pandas, converted=converts_text())
    seen = workers.get([workers.submit(at, _identify, part) for at, part in enumerate(first)])
    check_shape("The DataFrame", sum(rows for rows, _ in seen), len(frame.columns), bytes_per_cell=0)
    partitions = checked(first)

    def column(function: Callable[..., Any], parts: list[Handle], place: int) -> Handle:
        return workers.submit(place, function, [workers.submit(None, _series, part, position=place) for part in parts])

    def inputs() -> list[Handle]:
        again = checked(computed())
        return [column(partial(_model_input, restore), again, place) for place in range(len(frame.columns))]

    return _Source(read_frame(frame._meta), partial(column, _cells, partitions), inputs, restore(frame._meta))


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


def _cells(pieces: list[pd.Series]) -> Cells:
    return cells_of(_joined(pieces))


def _model_input(restore: Callable[[pd.DataFrame], pd.DataFrame], pieces: list[pd.Series]) -> ModelInput:
    return ModelInput.of(restore(_joined(pieces).to_frame()).iloc[:, 0])


def _joined(pieces: list[Any]) -> Any:
    from dask.dataframe.dispatch import concat  # unlike pandas, it unites the partitions' categories

    return concat([piece for piece in pieces if len(piece)] or pieces[:1], ignore_index=True)

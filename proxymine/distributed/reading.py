"""Reads and types a table on the workers, a column to each task, with the code that does so in one process."""

import hashlib
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from proxymine.data.cells import Cells, Source, cells_of
from proxymine.data.frames import ModelInput
from proxymine.data.limits import check_shape
from proxymine.data.load import hash_cells, type_columns
from proxymine.data.readers.columnar import ParquetTable
from proxymine.data.readers.formats import local_path, read_frame, refuse_options
from proxymine.data.readers.sources import is_parquet_file
from proxymine.data.store import Handle
from proxymine.data.table import Column, Pool
from proxymine.distributed import as_in_pandas, converts_text, is_dask_frame
from proxymine.distributed.store import ClusterStore, Columns
from proxymine.distributed.workers import Workers
from proxymine.errors import InputError
from proxymine.rules.pool import find_pool
from proxymine.settings.declared import Settings

_CONVERT = "Save the table as Parquet, or leave out {scheduler}."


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
    narrowed = replace(source, columns=(whole.submit(Cells.take, own, kept) for own in cells()), sha256=heading.sha256)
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

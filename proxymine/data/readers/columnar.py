"""Reads Parquet files and folders, and Arrow and Polars tables, one column at a time."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pandas.core.arrays.arrow.extension_types  # registers periods and intervals with Arrow
import pyarrow as pa
import pyarrow.parquet as pq

from proxymine.data.cells import Cells, Source, cells_of
from proxymine.data.frames import LazyFrame, ModelInput
from proxymine.data.limits import check_shape
from proxymine.data.readers.sources import is_parquet_file, readable
from proxymine.errors import InputError
from proxymine.plumbing.files import file_sha256, folder_sha256

_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Apache Hudi", "_spark_metadata": "Spark streaming"}


@dataclass(frozen=True)
class ParquetFile:
    """One Parquet file, on disk or in memory, which refuses to open if it has changed."""

    place: Path | pa.Buffer
    keys: dict[str, str | None]
    """The columns that its folders' names hold, as in ``year=2020/``."""
    stamp: tuple[int, int] | None = None
    int96_unit: str = "ns"

    def open(self, **options: Any) -> pq.ParquetFile:
        if isinstance(self.place, Path) and _stamp(self.place) != self.stamp:
            raise InputError(f"{self.place} changed during the run. Run again once it is complete.")
        source = self.place if isinstance(self.place, Path) else pa.BufferReader(self.place)
        return pq.ParquetFile(source, coerce_int96_timestamp_unit=self.int96_unit, **options)


def find_parts(path: Path) -> tuple[list[ParquetFile], str]:
    """List the Parquet files at a path, with the hash of the file or of the whole folder."""
    with readable(path):
        if not path.is_dir():
            return [ParquetFile(path.absolute(), {}, _stamp(path))], file_sha256(path)
        found = sorted(item.relative_to(path).as_posix() for item in path.rglob("*") if item.is_file())
        _refuse_logged(path, found)
        names = [name for name in found if not any(step.startswith((".", "_")) for step in name.split("/"))]
        others = [name for name in names if not is_parquet_file(path / name)]
        if others or not names:
            held = f"{others[0]!r}, which is not Parquet" if others else "no Parquet file"
            raise InputError(f"{path} is a folder that holds {held}. Name one file, or a folder of Parquet files only.")
        parts = [ParquetFile((path / name).absolute(), _partition_keys(name), _stamp(path / name)) for name in names]
        return parts, folder_sha256(path, names)


def _refuse_logged(folder: Path, files: list[str]) -> None:
    """Refuse a Delta Lake or similar table, which keeps old files that only its log rules out."""
    steps, root = {step for name in files for step in name.split("/")}, folder.resolve()
    while "=" in root.name:  # one partition of a table
        root = root.parent
    for log, kind in _LOGS.items():
        if log in steps or (root / log).is_dir():
            raise InputError(
                f"{folder} holds files of a {kind} table, some of which its log ({log}) may have removed. Read it "
                "with its own library, and pass the DataFrame or save that as plain Parquet."
            )


class ParquetTable:
    """Parquet files that make one table. It holds no rows, and any process that sees the files can read from it."""

    def __init__(self, parts: Sequence[ParquetFile], name: str) -> None:
        with _reporting_damage(name):
            if any(map(_overflows, parts)):
                parts = [replace(part, int96_unit="us") for part in parts]
            files = map(ParquetFile.open, parts)
            schemas, self._sizes = zip(*((file.schema_arrow, file.metadata.num_rows) for file in files), strict=True)
        self._name, self._parts, self._schema = name, parts, schemas[0]
        self._stored = _stored_columns(self._schema)
        for part, schema in zip(parts, schemas, strict=True):
            if len(set(schema.names)) < len(schema.names):
                raise InputError(f"{name} has two columns of one name. Rename one, and save it again.")
            if differing := {*self._stored, *parts[0].keys} ^ {*_stored_columns(schema), *part.keys}:
                raise InputError(f"Only some files of {name} have the column {min(differing)!r}. Save them alike.")
        self._keys = [key for key in parts[0].keys if key not in self._stored]
        self.titles, self.rows = [*self._stored, *self._keys], sum(self._sizes)
        self.reading = {"format": "Parquet" if len(parts) == 1 else f"Parquet, {len(parts):,} files"}
        if not self.rows:
            raise InputError(f"{name} has no rows. Check the step that made it.")

    def source(self) -> Source:
        """The table, to be read in this process."""
        check_shape(self._name, self.rows, len(self.titles))
        frame = LazyFrame(list(self.empty_frame().columns), self._model_inputs)
        return Source(self.titles, map(self.cells, self.titles), self.reading, frame)

    def cells(self, title: str) -> Cells:
        if title in self._keys:
            return replace(cells_of(self._key(title)), categorical=False)
        kind = self._schema.field(title).type
        cells = _cells(self._read(title, encoded=_is_text(kind)).column(title))
        pa.default_memory_pool().release_unused()
        return replace(cells, categorical=pa.types.is_dictionary(kind))

    def model_input(self, title: str) -> ModelInput:
        with _reporting_damage(self._name):
            found = ModelInput.of(self._key(title) if title in self._keys else _to_frame(self._read(title)).iloc[:, 0])
        pa.default_memory_pool().release_unused()
        return found

    def empty_frame(self) -> pd.DataFrame:
        """Return a frame with no rows, and the column labels that a model receives."""
        labels = _to_frame(self._schema.empty_table().select(self._stored)).columns
        return pd.DataFrame(columns=[*labels, *self._keys])

    def _model_inputs(self) -> list[ModelInput]:
        return [self.model_input(title) for title in self.titles]

    def _read(self, title: str, *, encoded: bool = False) -> pa.Table:
        """One column from all the files. If it is ``encoded``, each distinct text is held once."""
        with _reporting_damage(self._name):
            files = (part.open(read_dictionary=[title] if encoded else None) for part in self._parts)
            pieces = [file.read([title], use_threads=False) for file in files]
            return pa.concat_tables(pieces, promote_options="permissive")

    def _key(self, key: str) -> pd.Series:
        """Build a partition key's column: categorical, as pandas gives it, except that leading zeros are kept."""
        texts = [part.keys[key] for part in self._parts]
        whole = all(text is None or re.fullmatch("0|-?[1-9][0-9]*", text) for text in texts)
        levels = pd.Categorical([int(text) if whole and text is not None else text for text in texts])
        return pd.Series(levels.repeat(self._sizes))


def _overflows(part: ParquetFile) -> bool:
    """Whether Spark's INT96 times lie outside the years 1677 to 2262, where Arrow's nanoseconds wrap round."""
    file = replace(part, int96_unit="s").open()
    for path in (column.path for column in file.schema if column.physical_type == "INT96"):
        if path in file.schema_arrow.names:
            seconds = file.read([path], use_threads=False).column(0).cast(pa.int64()).drop_null().to_numpy()
            if np.abs(seconds).max(initial=0) >= 2**63 // 10**9:
                return True
    return False


def as_arrow(source: Any) -> pa.Table | None:
    """A Polars or Arrow table as an Arrow one. None for anything else."""
    if type(source).__module__.startswith("polars."):
        source = source.collect() if type(source).__name__ == "LazyFrame" else source
        source = source.to_arrow() if type(source).__name__ == "DataFrame" else None
    if isinstance(source, pa.Table):
        return source
    try:
        return pa.table(source) if hasattr(source, "__arrow_c_stream__") else None
    except pa.ArrowException:  # a single column
        return None


def read_arrow(table: pa.Table) -> Source:
    check_shape("The table", table.num_rows, table.num_columns)
    kept = set(_stored_columns(table.schema))
    table = table.select([place for place, name in enumerate(table.column_names) if name in kept])
    return Source(table.column_names, map(_cells, table.columns), {"format": "Arrow table"}, partial(_to_frame, table))


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _partition_keys(name: str) -> dict[str, str | None]:
    pairs = (step.split("=", 1) for step in name.split("/")[:-1] if "=" in step)
    return {unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for key, value in pairs}


@contextmanager
def _reporting_damage(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(
            f"{name} is damaged, cut short or not Parquet of one layout ({str(error)[:200]}). Export or copy it again."
        ) from error


def _stored_columns(schema: pa.Schema) -> list[str]:
    """List the columns, with a named pandas index first. An index with no name is only row numbers."""
    indexes = [name for name in (schema.pandas_metadata or {}).get("index_columns", ()) if name in schema.names]
    named = [name for name in indexes if not name.startswith("__index_level_")]
    return named + [name for name in schema.names if name not in indexes]


def _is_text(kind: pa.DataType) -> bool:
    return str(kind) in ("string", "large_string", "string_view")


def _cells(column: pa.ChunkedArray) -> Cells:
    kind = column.type
    if _is_text(kind):
        return cells_of(pd.Series(pd.arrays.ArrowStringArray(column.cast(pa.large_string()))))
    if column.null_count and (pa.types.is_integer(kind) or pa.types.is_boolean(kind)):
        nullable = str(kind).title().replace("Ui", "UI").replace("Bool", "boolean")
        return cells_of(pd.Series(pd.api.types.pandas_dtype(nullable).__from_arrow__(column)))
    return cells_of(_signed(column).to_pandas(date_as_object=False))


def _signed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Give a dictionary signed indices, since older Arrow cannot pass Polars's unsigned ones to pandas."""
    if pa.types.is_dictionary(column.type) and pa.types.is_unsigned_integer(column.type.index_type):
        return column.cast(pa.dictionary(pa.int32(), column.type.value_type, column.type.ordered))
    return column


def _to_frame(table: pa.Table) -> pd.DataFrame:
    """The table as pandas reads it, with a named index as a column."""
    for place, field in enumerate(table.schema):
        table = table.set_column(place, field.name, _signed(table.column(place)))
    frame = table.to_pandas(use_threads=False)
    named = [name for name in frame.index.names if name in table.column_names and name not in frame.columns]
    frame = frame.reset_index(named) if named else frame
    return frame[table.column_names] if named else frame

"""Reads Parquet files and folders, and Arrow and Polars tables, one column at a time."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd
import pandas.core.arrays.arrow.extension_types  # registers periods and intervals with Arrow
import pyarrow as pa
import pyarrow.parquet as pq

from proxymine.data.cells import Cells, Source, cells_of
from proxymine.data.frames import LazyFrame, ModelInput
from proxymine.data.limits import check_shape
from proxymine.data.readers.sources import SourceFile, is_parquet_file, readable
from proxymine.errors import InputError
from proxymine.plumbing.files import file_sha256, folder_sha256

_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Apache Hudi", "_spark_metadata": "Spark streaming"}
_INT96 = {"coerce_int96_timestamp_unit": "us"}
"""In nanoseconds, Spark's times would wrap round outside the years 1677 to 2262."""


def find_parts(path: Path) -> tuple[list[Path], str]:
    """List the Parquet files at a path, with the hash of the file or of the whole folder."""
    with readable(path):
        if not path.is_dir():
            return [path], file_sha256(path)
        found = sorted(item.relative_to(path).as_posix() for item in path.rglob("*") if item.is_file())
        root = next(folder for folder in (path.resolve(), *path.resolve().parents) if "=" not in folder.name)
        for log, kind in _LOGS.items():
            if (root / log).is_dir() or any(log in name.split("/") for name in found):
                raise InputError(
                    f"{path} holds files of a {kind} table, some of which its log ({log}) may have removed. Read it "
                    "with its own library, and pass the DataFrame or save that as plain Parquet."
                )
        names = [name for name in found if not any(step.startswith((".", "_")) for step in name.split("/"))]
        others = [name for name in names if not is_parquet_file(path / name)]
        if others or not names:
            held = f"{others[0]!r}, which is not Parquet" if others else "no Parquet file"
            raise InputError(f"{path} is a folder that holds {held}. Name one file, or a folder of Parquet files only.")
        return [path / name for name in names], folder_sha256(path, names)


class ParquetTable:
    """Parquet files that make one table. It holds no rows, and any process that sees the files can read from it."""

    def __init__(self, path: Path, name: str) -> None:
        parts, self.sha256 = find_parts(path)
        self._name, self._stamps = name, {part.absolute(): _stamp(part) for part in parts}
        self._partitions = [_partition_keys(part.relative_to(path)) for part in parts]
        with _reporting_damage(name):
            layouts = [(file.schema_arrow, file.metadata.num_rows) for file in self._files()]
        schemas, self._sizes = zip(*layouts, strict=True)
        self._schema, self._stored = schemas[0], _stored_columns(schemas[0])
        self.titles, self.rows = list(dict.fromkeys([*self._stored, *self._partitions[0]])), sum(self._sizes)
        for keys, schema in zip(self._partitions, schemas, strict=True):
            if len(set(schema.names)) < len(schema.names):
                raise InputError(f"{name} has two columns of one name. Rename one, and save it again.")
            if differing := set(self.titles) ^ {*_stored_columns(schema), *keys}:
                raise InputError(f"Only some files of {name} have the column {min(differing)!r}. Save them alike.")
        self.reading = {"format": "Parquet" if len(parts) == 1 else f"Parquet, {len(parts):,} files"}

    def source(self) -> Source:
        """The table, to be read in this process."""
        check_shape(self._name, self.rows, len(self.titles))
        frame = LazyFrame(list(self.empty_frame().columns), self._model_inputs)
        return Source(self.titles, map(self.cells, self.titles), self.reading, frame, sha256=self.sha256)

    def cells(self, title: str) -> Cells:
        if title not in self._stored:
            return replace(cells_of(self._key(title)), categorical=False)
        kind = self._schema.field(title).type
        cells = _cells(self._read(title, encoded=_is_text(kind)).column(title))
        pa.default_memory_pool().release_unused()
        return replace(cells, categorical=pa.types.is_dictionary(kind))

    def model_input(self, title: str) -> ModelInput:
        with _reporting_damage(self._name):
            cells = _to_frame(self._read(title)).iloc[:, 0] if title in self._stored else self._key(title)
        pa.default_memory_pool().release_unused()
        return ModelInput.of(cells)

    def empty_frame(self) -> pd.DataFrame:
        """Return a frame with no rows, and the column labels that a model receives."""
        labels = _to_frame(self._schema.empty_table().select(self._stored)).columns
        return pd.DataFrame(columns=[*labels, *self.titles[len(self._stored) :]])

    def _model_inputs(self) -> list[ModelInput]:
        return [self.model_input(title) for title in self.titles]

    def _files(self, **options: Any) -> Iterator[pq.ParquetFile]:
        for part, stamp in self._stamps.items():
            if _stamp(part) != stamp:
                raise InputError(f"{part} changed during the run. Run again once it is complete.")
            yield pq.ParquetFile(part, **_INT96, **options)

    def _read(self, title: str, *, encoded: bool = False) -> pa.Table:
        """One column from all the files. If it is ``encoded``, each distinct text is held once."""
        with _reporting_damage(self._name):
            files = self._files(read_dictionary=[title] if encoded else None)
            pieces = [file.read([title], use_threads=False) for file in files]
            return pa.concat_tables(pieces, promote_options="permissive")

    def _key(self, key: str) -> pd.Series:
        """Build a partition key's column: categorical, as pandas gives it, except that leading zeros are kept."""
        texts = [keys[key] for keys in self._partitions]
        whole = all(text is None or re.fullmatch("0|-?[1-9][0-9]*", text) for text in texts)
        levels = pd.Categorical([int(text) if whole and text is not None else text for text in texts])
        return pd.Series(levels.repeat(self._sizes))


def read_packed_parquet(file: SourceFile) -> Source:
    with _reporting_damage(file.name):
        table = pq.ParquetFile(pa.BufferReader(file.content), **_INT96)
        check_shape(file.name, table.metadata.num_rows, table.metadata.num_columns, bytes_per_cell=16)
        return replace(read_arrow(table.read(use_threads=False)), reading={"format": "Parquet"})


def as_arrow(source: Any) -> pa.Table | None:
    """A Polars or Arrow table as an Arrow one. None for anything else."""
    if type(source).__module__.startswith("polars."):
        source = source.collect() if type(source).__name__ == "LazyFrame" else source
        source = source.to_arrow() if type(source).__name__ == "DataFrame" else None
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


def _partition_keys(part: Path) -> dict[str, str | None]:
    """The columns that the names of a file's folders hold, as in ``year=2020/``."""
    pairs = (step.split("=", 1) for step in part.parts[:-1] if "=" in step)
    return {unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for key, value in pairs}


@contextmanager
def _reporting_damage(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        cause = f"{name} is damaged, cut short or not Parquet of one layout ({str(error)[:200]})."
        raise InputError(cause, "Export or copy it again.") from error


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
    return frame.reset_index(named)[table.column_names] if named else frame

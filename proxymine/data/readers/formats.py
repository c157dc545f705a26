"""Hands a path or a table in memory to the reader of its format."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from proxymine.data.cells import Cells, Source, cells_of, cells_of_texts
from proxymine.data.limits import check_memory, check_shape
from proxymine.data.readers.columnar import ParquetTable, as_arrow, read_arrow, read_packed_parquet
from proxymine.data.readers.delimited import delimited_lines, read_delimited
from proxymine.data.readers.labelled import READERS, read_labelled
from proxymine.data.readers.layout import Line
from proxymine.data.readers.sources import SourceFile, as_utf8, is_parquet_file, open_file
from proxymine.data.readers.workbooks import read_workbook, sheet_lines
from proxymine.errors import InputError
from proxymine.notices import Setting
from proxymine.settings.declared import Settings, settings_in
from proxymine.settings.option import flag_name

_LAYOUT = ("columns", "header_line", "skip_lines")
_FILE_OPTIONS = (*_LAYOUT, "separator", "encoding", "sheet")
_JSON = re.compile(rb'\s*(?:(?:#|//|```).*\s+){0,9}(?:\[\s*)?\{\s*["}]')
"""The start of JSON, even below a comment or a code fence, so that the refusal names that line."""


def open_source(source: Any, options: Settings) -> Source:
    """The untyped columns of a file, or of a pandas, Polars or Arrow table."""
    if isinstance(source, str | os.PathLike):
        path, name = local_path(given := os.fsdecode(source))
        return replace(_read_path(path, name, options), name=name, path=given)
    refuse_options(options, "a table in memory")
    if isinstance(source, pd.DataFrame):
        return read_frame(source)
    if (table := as_arrow(source)) is not None:
        return read_arrow(table)
    raise InputError(
        f"The data must be a pandas, Polars or Arrow table or the path of a file, not {type(source).__name__}. "
        "Convert it with pandas.DataFrame(...)."
    )


def read_frame(frame: pd.DataFrame) -> Source:
    check_shape("The DataFrame", *frame.shape)
    notes = tuple(
        f"The index {level!r} is not a column, so it is not searched. reset_index() makes it one."
        for level in frame.index.names
        if level is not None and level not in frame.columns
    )
    columns = (cells_of(series) for _, series in frame.items())
    same = partial(pd.DataFrame.copy, frame.copy(deep=False), deep=False)
    return Source(list(frame.columns), columns, {"format": "pandas DataFrame"}, same, notes=notes)


def _read_path(path: Path, name: str, options: Settings) -> Source:
    if is_parquet_file(path) or path.is_dir():
        refuse_options(options, "Parquet")
        return ParquetTable(path, name).source()
    file = open_file(path)
    source = _read_file(file, path, options)
    packing = {"compression": file.compression} if file.compression else {}
    return replace(source, reading={"format": ""} | packing | source.reading, sha256=file.sha256)


def local_path(given: str) -> tuple[Path, str]:
    """The path, and the name that it gives the table."""
    if given.startswith(("http://", "https://", "s3://", "gs://")):
        raise InputError(f"{given} is an address, and only local files are read. Download it first.")
    if not given or "\0" in given:
        raise InputError(f"{given!r} is not a path. Name the table's file.")
    path = Path(given).expanduser() if given.startswith("~/") else Path(given)
    return path, (path.name or path.resolve().name).encode(errors="backslashreplace").decode()


def _read_file(file: SourceFile, path: Path, options: Settings) -> Source:
    if file.format == "Parquet":
        refuse_options(options, "Parquet")
        return read_packed_parquet(file)
    if file.format == "Excel":
        refuse_options(options, "a workbook", *_LAYOUT, "sheet")
        return read_workbook(file, options)
    if file.format in READERS:
        refuse_options(options, f"a {file.format} file", "encoding")
        return read_labelled(file, path, options)
    content, encoding = as_utf8(file, options.encoding)
    if _JSON.match(memoryview(content)) and not options.separator:
        refuse_options(options, "JSON", "encoding")
        return _read_json(content, file.name, encoding)
    refuse_options(options, "a text file", *_LAYOUT, "separator", "encoding")
    return read_delimited(content, file.name, options, encoding)


def written_lines(source: Path | SourceFile, options: Settings) -> Iterator[Line]:
    """The lines of a text file or a sheet as they stand, titles and totals included. Other formats have none."""
    file = open_file(source) if isinstance(source, Path) else source
    if file.format == "Excel":
        yield from sheet_lines(file, options.sheet)
    elif file.format == "text":
        content = as_utf8(file, options.encoding)[0]
        yield from () if _JSON.match(memoryview(content)) else delimited_lines(content, file.name, options)


def refuse_options(options: Settings, what: str, *allowed: str) -> None:
    """Stop if a setting for reading files is given that is not ``allowed`` for ``what``, such as "Parquet"."""
    for name in _FILE_OPTIONS:
        if name not in allowed and getattr(options, name) not in (None, ()):
            setting = Setting(flag_name(*settings_in(name)))
            raise InputError.of("{} does not apply to {}. Leave it out.", setting, what)


def _read_json(content: pa.Buffer, name: str, encoding: str) -> Source:
    """Read JSON Lines, or a JSON list of records, as the text that a faithful CSV export would hold."""
    check_memory(name, 10 * content.size)
    text, records = str(content, "utf-8"), list[dict[str, Any]]()
    listed, decoder = text.lstrip().startswith("["), json.JSONDecoder(object_pairs_hook=_json_record)
    for number, line in enumerate([text] if listed else re.split("\r\n|\r|\n", text), start=1):
        try:
            parsed = decoder.decode(line) if listed else [decoder.decode(line)] if line.strip() else []
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"In {name}, line {number - 1 + getattr(error, 'lineno', 1):,} is not JSON "
                f"({getattr(error, 'msg', error)}). Write one whole record on each line."
            ) from None
        if not all(isinstance(record, dict) for record in parsed):
            raise InputError(f'In {name}, line {number:,} holds something other than a record such as {{"a": 1}}.')
        records += parsed
    titles = list(dict.fromkeys(key for record in records for key in record))
    check_shape(name, len(records), len(titles))
    columns = [_json_cells([record.get(title) for record in records]) for title in titles]
    if len(records) == 1 and any(cells.nested for cells in columns):
        raise InputError(f"{name} is one JSON object, not a table. Write one record on each line, as JSON Lines.")
    return Source(titles, columns, {"format": "JSON" if listed else "JSON Lines", "encoding": encoding})


def _json_record(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A JSON object as a dictionary. A repeated key, which ``json`` would pass over, is refused."""
    if len(record := dict(pairs)) < len(pairs):
        raise ValueError(f"a record has the key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r} twice")
    return record


def _json_cells(cells: list[Any]) -> Cells:
    texts = [json.dumps(cell) if isinstance(cell, list | dict) else "" if cell is None else str(cell) for cell in cells]
    types = set(map(type, cells))
    return replace(cells_of_texts(texts), nested=bool(types & {list, dict}), pointed=float in types)

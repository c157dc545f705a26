"""Hands a path or a table in memory to the reader of its format."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from proxymine.data.cells import Source, cells_of
from proxymine.data.limits import check_shape
from proxymine.data.readers.columnar import ParquetFile, ParquetTable, as_arrow, find_parts, read_arrow
from proxymine.data.readers.delimited import delimited_lines, read_delimited
from proxymine.data.readers.jsonlines import is_json, read_json
from proxymine.data.readers.labelled import READERS, read_labelled
from proxymine.data.readers.layout import Line
from proxymine.data.readers.sources import SourceFile, as_utf8, is_parquet_file, open_file
from proxymine.data.readers.workbooks import read_sheet, read_workbook
from proxymine.errors import InputError
from proxymine.notices import Setting
from proxymine.settings.declared import Settings, settings_in
from proxymine.settings.option import flag_name

_LAYOUT = ("columns", "header_line", "skip_lines")
_FILE_OPTIONS = (*_LAYOUT, "separator", "encoding", "sheet")


def open_source(source: Any, options: Settings) -> Source:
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
        parts, sha256 = find_parts(path)
        refuse_options(options, "Parquet")
        return replace(ParquetTable(parts, name).source(), sha256=sha256)
    file = open_file(path)
    source = _read_file(file, path, options)
    reading = {"format": source.reading["format"]} | file.reading | source.reading  # the format stays first
    return replace(source, reading=reading, sha256=file.sha256)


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
        return ParquetTable([ParquetFile(file.content, {})], file.name).source()
    if file.format == "Excel":
        refuse_options(options, "a workbook", *_LAYOUT, "sheet")
        return read_workbook(file, options)
    if file.format in READERS:
        refuse_options(options, f"a {file.format} file", "encoding")
        return read_labelled(file, path, options)
    content, encoding = as_utf8(file, options.encoding)
    if is_json(content) and not options.separator:
        refuse_options(options, "JSON", "encoding")
        return read_json(content, file.name, encoding)
    refuse_options(options, "a text file", *_LAYOUT, "separator", "encoding")
    return read_delimited(content, file.name, options, encoding)


def written_lines(path: Path, options: Settings) -> Iterator[Line]:
    """The lines of a text file or a sheet as they stand, titles and totals included. Other formats have none."""
    file = open_file(path)
    if file.format == "Excel":
        for number, cells in enumerate(read_sheet(file, options.sheet).texts(), start=1):
            yield Line(number, number, cells)
    elif file.format == "text" and not is_json(content := as_utf8(file, options.encoding)[0]):
        yield from delimited_lines(content, file.name, options)


def refuse_options(options: Settings, what: str, *allowed: str) -> None:
    """Stop if a setting for reading files is given that is not ``allowed`` for ``what``, such as "Parquet"."""
    for name in _FILE_OPTIONS:
        if name not in allowed and getattr(options, name) not in (None, ()):
            setting = Setting(flag_name(*settings_in(name)))
            raise InputError.of("{} does not apply to {}. Leave it out.", setting, what)

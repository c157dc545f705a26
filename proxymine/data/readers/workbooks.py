"""Reads one sheet of an Excel or OpenDocument workbook, as the text that a faithful CSV export would hold."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from proxymine.data.cells import Source
from proxymine.data.inference.spellings import EXACT_FLOATS
from proxymine.data.limits import check_memory, check_shape
from proxymine.data.readers.cleaning import clean_rows
from proxymine.data.readers.layout import SAMPLE_LINES, Line, collect_columns, find_layout
from proxymine.data.readers.sources import SourceFile
from proxymine.data.words import fold_label
from proxymine.errors import InputError, suggest
from proxymine.plumbing.extras import need
from proxymine.settings.declared import Settings

_DIMENSION = re.compile(rb'<(?:\w+:)?dimension ref="[A-Z]+[0-9]+:([A-Z]{1,3})([0-9]{1,9})"')
_FILLED = re.compile(rb'<(?:\w+:)?c\b[^>]*?\br="([A-Z]{1,3})([0-9]{1,9})"[^>]*(?<!/)>(?!\s*</)')
# A formula whose result is the empty text has no value either, and is marked as text.
_UNCALCULATED = re.compile(
    rb'<(?:\w+:)?c\b(?![^>]*\bt="str")[^>]*?\br="([A-Z]{1,3})([0-9]{1,9})"[^>]*(?<!/)>\s*'
    rb"<(?:\w+:)?f\b[^>]*(?:/>|(?<!/)>[^<]*</[\w:]+>)\s*(?:<(?:\w+:)?v\s*(?:/>|></[\w:]+>)\s*)?</"
)
_FORMULA = re.compile(rb"[<:]f[ >/]")
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
Span = tuple[tuple[int, int], tuple[int, int]]
"""The row and column, from 0, of its first cell and of its last."""


class Sheet(NamedTuple):
    rows: list[list[Any]]
    merged: list[Span]
    reading: dict[str, str]

    def texts(self) -> list[list[str]]:
        return [[_text(cell) for cell in row] for row in self.rows]


def read_workbook(file: SourceFile, options: Settings) -> Source:
    sheet = read_sheet(file, options.sheet)
    texts = sheet.texts()
    lines = [Line(number, number, cells) for number, cells in enumerate(texts, start=1)]
    layout = find_layout(lines[: SAMPLE_LINES + (options.header_line or 0)], file.name, options)
    filled = _fill_down(texts, sheet.merged, layout.above)
    columns = collect_columns(lines, layout, file.name, options)
    pointed = {place for row in sheet.rows for place, cell in enumerate(row) if isinstance(cell, float) and cell % 1}
    columns = [replace(cells, pointed=place in pointed) for place, cells in enumerate(columns)]
    merged = {"cells filled from a merged cell above": f"{filled:,}"} if filled else {}
    return clean_rows(columns, layout, file.name, options, sheet.reading | merged)


def read_sheet(file: SourceFile, wanted: str | None) -> Sheet:
    """Every cell of the sheet that is named, or else of the only one that holds a table."""
    calamine = need("python_calamine", "excel", f"{file.name}, in {file.format} format,")
    stream = io.BytesIO(file.content)
    try:
        _check_dimensions(stream, file.name)
        stream.seek(0)
        book = calamine.CalamineWorkbook.from_filelike(stream)
        sheet, spans = _sheet_with_spans(book, _choose_sheet(book, file.name, wanted), stream)
        check_shape(file.name, sheet.height, sheet.width, bytes_per_cell=120)
        rows = sheet.to_python(skip_empty_area=False)
        uncalculated = _check_formulas(stream, sheet.name, file.name)
    except (calamine.CalamineError, ElementTree.ParseError, zipfile.BadZipFile, zlib.error, EOFError, OSError) as error:
        raise InputError(
            f"{file.name} is damaged, has a password or is not an Excel workbook. Save it again as .xlsx or CSV."
        ) from error
    if not rows:
        raise InputError(f"Sheet {sheet.name!r} of {file.name} is empty.", "Choose another with {sheet}.")
    reading = {"format": "workbook", "sheet": sheet.name}
    if others := ", ".join(other for other in book.sheet_names if other != sheet.name):
        reading["sheets not read"] = others
    return Sheet(rows, spans, reading | uncalculated)


def _check_dimensions(stream: io.BytesIO, name: str) -> None:
    """Refuse a sheet too large for the memory. The reader allots every cell up to the last, even a stray one."""
    if stream.read(2) != b"PK":
        return
    with zipfile.ZipFile(stream) as archive:
        for part in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", part):
                with archive.open(part) as sheet:
                    corner = _DIMENSION.search(sheet.read(4096))
                try:
                    _check_corner([corner.groups()] if corner else [], name)
                except InputError:  # the stated size counts cells that have only a format, and the reader does not
                    filled = (cell for piece in _xml_chunks(archive, part) for cell in _FILLED.findall(piece))
                    _check_corner(filled, name)


def _check_corner(cells: Iterable[Any], name: str) -> None:
    """Check the memory for a sheet that reaches the furthest of these cells, each given as its letters and row."""
    letters, height = b"", 0
    for column, row in cells:
        letters, height = max(letters, column, key=lambda label: (len(label), label)), max(height, int(row))
    width = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
    check_memory(f"{name}, where a sheet reaches cell {letters.decode()}{height},", 32 * width * height)


def _xml_chunks(archive: zipfile.ZipFile, part: str) -> Iterator[bytes]:
    """Yield a sheet's XML in chunks that end between rows."""
    with archive.open(part) as sheet:
        rest = b""
        while chunk := sheet.read(1 << 22):
            piece, _, rest = (rest + chunk).rpartition(b"row>")
            yield piece


def _check_formulas(stream: io.BytesIO, sheet: str, name: str) -> dict[str, str]:
    """Refuse formulas saved without results, as openpyxl writes them, which would be read as empty cells."""
    if not stream.getvalue().startswith(b"PK"):
        return {}
    with zipfile.ZipFile(stream) as archive:
        pieces = _xml_chunks(archive, part) if (part := _sheet_part(archive, sheet)) else ()
        cells = [cell for piece in pieces if _FORMULA.search(piece) for cell in _UNCALCULATED.findall(piece)]
    shown = ", ".join(b"".join(cell).decode() for cell in cells[:3]) + (", ..." if len(cells) > 3 else "")
    if len({row for _, row in cells}) > 1:  # in one row alone they are totals or a title
        raise InputError(
            f"Sheet {sheet!r} of {name} has {len(cells):,} formulas whose results were never saved ({shown}). "
            "Open it in Excel or LibreOffice, and save it again."
        )
    return {"formulas without saved results, read as empty": shown} if cells else {}


def _sheet_part(archive: zipfile.ZipFile, sheet: str) -> str | None:
    """The name of a sheet's XML within an .xlsx archive, or None in any other workbook."""
    indexes = ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")
    if not set(indexes) <= set(archive.namelist()):
        return None
    book, links = (ElementTree.fromstring(archive.read(index)) for index in indexes)
    entries = (entry for entry in book.iterfind(".//{*}sheet") if entry.get("name") == sheet)
    ids = [value for entry in entries for key, value in entry.items() if key.endswith("}id")]
    targets = [link.get("Target", "") for link in links if link.get("Id") in ids]
    parts = (target[1:] if target.startswith("/") else f"xl/{target}" for target in targets)
    return next((part for part in parts if part in archive.namelist()), None)


def _choose_sheet(book: Any, name: str, wanted: str | None) -> str:
    """The sheet that is ``wanted``, by name or number, or else the only one that holds a table."""
    names: list[str] = book.sheet_names
    if wanted is None:
        if len(names) == 1:
            return names[0]
        sheets = (book.get_sheet_by_name(title, load_merged_cells=False) for title in names)
        shapes = {sheet.name: (sheet.height, sheet.width) for sheet in sheets}
        # A sheet of remarks has one column or one row, and a table to search has more of both.
        filled = [sheet for sheet in names if min(shapes[sheet]) > 1] or [sheet for sheet in names if shapes[sheet][0]]
        shown = {sheet.name for sheet in book.sheets_metadata if sheet.visible == type(sheet.visible).Visible}
        filled = [sheet for sheet in filled if sheet in shown] or filled
        if len(filled) > 1:
            raise InputError(f"{name} has several sheets: {', '.join(map(repr, filled))}.", "Choose one with {sheet}.")
        if not filled:
            raise InputError(f"{name} is empty. Give a table with a header line and at least one row.")
        return filled[0]
    for sheet in names:
        if fold_label(sheet) == fold_label(wanted):
            return sheet
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise InputError.of("{} has no sheet {!r} (named by {sheet}). {}", name, wanted, suggest(wanted, names))


def _text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < EXACT_FLOATS:
        return str(int(cell))
    if isinstance(cell, datetime) and cell.time() == time():
        return cell.date().isoformat()
    return str(cell / timedelta(days=1) if isinstance(cell, timedelta) else cell)


def sheet_names(path: Path) -> list[str]:
    """List a workbook's sheets, or none if the file is no workbook. Reading it as a table then says why."""
    calamine = need("python_calamine", "excel", "A workbook")
    try:
        with path.open("rb") as stream:  # by its content, whatever its name ends in
            return list(calamine.CalamineWorkbook.from_filelike(stream).sheet_names)
    except (calamine.CalamineError, OSError):
        return []


def _sheet_with_spans(book: Any, name: str, stream: io.BytesIO) -> tuple[Any, list[Span]]:
    from python_calamine import MergedCellsNotSupported

    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        return book.get_sheet_by_name(name, load_merged_cells=False), list(_open_document_spans(stream, name))
    return sheet, sheet.merged_cell_ranges


def _fill_down(rows: list[list[str]], spans: list[Span], first_row: int) -> int:
    """Copy each merged cell below the header into the rows that it spans, and return how many were filled."""
    filled = 0
    for (top, left), (bottom, _) in spans:
        if first_row <= top < len(rows) and left < len(rows[top]):
            for row in filter(any, rows[top + 1 : bottom + 1]):
                row[left], filled = rows[top][left], filled + 1
    return filled


def _open_document_spans(stream: io.BytesIO, name: str) -> Iterator[Span]:
    """Find the merged cells of an OpenDocument sheet, which calamine does not report."""
    with zipfile.ZipFile(stream) as archive:
        content = archive.read("content.xml")
    if not re.search(rb'number-rows-spanned="(?!1")', content):
        return
    for sheet in ElementTree.fromstring(content).iter(f"{_TABLE}table"):
        top = 0
        for row in sheet.iter(f"{_TABLE}table-row") if sheet.get(f"{_TABLE}name") == name else ():
            left = 0
            for cell in row:
                if (height := int(cell.get(f"{_TABLE}number-rows-spanned", 1))) > 1:
                    yield (top, left), (top + height - 1, left)
                left += int(cell.get(f"{_TABLE}number-columns-repeated", 1))
            top += int(row.get(f"{_TABLE}number-rows-repeated", 1))

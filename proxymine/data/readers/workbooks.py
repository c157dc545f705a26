"""Reads one sheet of an Excel or OpenDocument workbook, as the text that a faithful CSV export would hold."""

import io
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from proxymine.data.cells import Source
from proxymine.data.inference.spellings import EXACT_FLOATS
from proxymine.data.limits import check_memory, check_shape, memory
from proxymine.data.readers.layout import SAMPLE_LINES, Line, clean_rows, collect_columns, find_layout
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


def read_workbook(file: SourceFile, options: Settings) -> Source:
    rows, merged, reading = _read_sheet(file, options.sheet)
    texts, filled = [list(map(_text, row)) for row in rows], 0
    lines = [Line(number, number, cells) for number, cells in enumerate(texts, start=1)]
    layout = find_layout(lines[: SAMPLE_LINES + (options.header_line or 0)], file.name, options)
    for (top, left), (bottom, _) in merged:  # below the header, a merged cell belongs to each row that it spans
        for row in filter(any, texts[top + 1 : bottom + 1]) if top >= layout.above and left < len(texts[0]) else ():
            row[left], filled = texts[top][left], filled + 1
    reading |= {"cells filled from a merged cell above": f"{filled:,}"} if filled else {}
    columns = collect_columns(lines, layout, file.name, options)
    pointed = {place for row in rows for place, cell in enumerate(row) if isinstance(cell, float) and cell % 1}
    columns = [replace(cells, pointed=place in pointed) for place, cells in enumerate(columns)]
    return clean_rows(columns, layout, file.name, options, reading)


def sheet_lines(file: SourceFile, wanted: str | None) -> Iterator[Line]:
    """Every row of a sheet as it was written, before a header is sought."""
    for number, row in enumerate(_read_sheet(file, wanted)[0], start=1):
        yield Line(number, number, list(map(_text, row)))


def _read_sheet(file: SourceFile, wanted: str | None) -> tuple[list[list[Any]], list[Span], dict[str, str]]:
    """The rows and merged cells of the sheet that ``_choose_sheet`` picks, and the decisions taken in reading it."""
    calamine = need("python_calamine", "excel", f"{file.name}, in {file.format} format,")
    try:
        unsaved = {sheet: _check_xml(xml, file.name) for sheet, xml in _xlsx_sheets(file)}
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(file.content))
        name = _choose_sheet(book, file.name, wanted)
        try:
            sheet = book.get_sheet_by_name(name, load_merged_cells=True)
            merged = sheet.merged_cell_ranges
        except calamine.MergedCellsNotSupported:
            sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), list(_ods_spans(file, name))
        check_shape(file.name, sheet.height, sheet.width, bytes_per_cell=120)
        rows = sheet.to_python(skip_empty_area=False)
    except (calamine.CalamineError, ElementTree.ParseError, zipfile.BadZipFile, zlib.error, EOFError, OSError) as error:
        raise InputError(
            f"{file.name} is damaged, has a password or is not an Excel workbook. Save it again as .xlsx or CSV."
        ) from error
    if not rows:
        raise InputError(f"Sheet {name!r} of {file.name} is empty.", "Choose another with {sheet}.")
    formulas = unsaved.get(name, [])
    shown = ", ".join(b"".join(cell).decode() for cell in formulas[:3]) + (", ..." if formulas[3:] else "")
    if len({row for _, row in formulas}) > 1:  # in one row alone they are totals or a title
        raise InputError(
            f"Sheet {name!r} of {file.name} has {len(formulas):,} formulas whose results were never saved ({shown}). "
            "Open it in Excel or LibreOffice, and save it again."
        )
    others = ", ".join(other for other in book.sheet_names if other != name)
    reading = {"sheet": name, "sheets not read": others, "formulas without saved results, read as empty": shown}
    return rows, merged, {"format": "workbook"} | {decision: value for decision, value in reading.items() if value}


def _xlsx_sheets(file: SourceFile) -> Iterator[tuple[str, bytes]]:
    """The name and the XML of each sheet of an .xlsx workbook. Any other workbook gives none."""
    archive = zipfile.ZipFile(io.BytesIO(file.content)) if bytes(file.content[:2]) == b"PK" else None
    indexes = ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")
    if archive and set(indexes) <= set(archive.namelist()):
        book, links = (ElementTree.fromstring(archive.read(index)) for index in indexes)
        parts = {link.get("Id"): posixpath.join("/xl", link.get("Target", ""))[1:] for link in links}
        for sheet in book.iterfind(".//{*}sheet"):
            part = next((parts.get(value) for key, value in sheet.items() if key.endswith("}id")), None)
            yield sheet.get("name", ""), archive.read(str(part)) if part in archive.namelist() else b""


def _check_xml(xml: bytes, name: str) -> list[tuple[bytes, bytes]]:
    """Refuse a sheet too large for the memory. Return the letters and row of each formula with no saved result."""
    # The reader allots every cell up to the last filled one. The stated size also counts cells that have only a format.
    if _extent(_DIMENSION.findall(xml[:4096]))[1] > (memory() or 0):
        corner, needed = _extent(_FILLED.findall(xml))
        check_memory(f"{name}, where a sheet reaches cell {corner},", needed)
    return _UNCALCULATED.findall(xml) if _FORMULA.search(xml) else []


def _extent(cells: list[tuple[bytes, bytes]]) -> tuple[str, int]:
    """The far corner of these cells, each given as its letters and row, and the bytes for a sheet that reaches it."""
    letters = max((column for column, _ in cells), key=lambda label: (len(label), label), default=b"")
    height = max((int(row) for _, row in cells), default=0)
    width = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
    return f"{letters.decode()}{height}", 32 * width * height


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
        return (filled or names)[0]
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


def _ods_spans(file: SourceFile, name: str) -> Iterator[Span]:
    """Find the merged cells of an OpenDocument sheet, which calamine does not report."""
    content = zipfile.ZipFile(io.BytesIO(file.content)).read("content.xml")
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

"""A cell that is merged down a sheet belongs to each row that it spans."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
Span = tuple[tuple[int, int], tuple[int, int]]
"""The row and column, from 0, of its first cell and of its last."""


def sheet_with_spans(book: Any, name: str, stream: io.BytesIO) -> tuple[Any, list[Span]]:
    from python_calamine import MergedCellsNotSupported

    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        return book.get_sheet_by_name(name, load_merged_cells=False), list(_open_document_spans(stream, name))
    return sheet, sheet.merged_cell_ranges


def fill_down(rows: list[list[str]], spans: list[Span], first_row: int) -> int:
    """In place, and only below the header, where a merged cell is data. Returns how many cells were filled."""
    filled = 0
    for (top, left), (bottom, _) in spans:
        if first_row <= top < len(rows) and left < len(rows[top]):
            for row in filter(any, rows[top + 1 : bottom + 1]):
                row[left], filled = rows[top][left], filled + 1
    return filled


def _open_document_spans(stream: io.BytesIO, name: str) -> Iterator[Span]:
    """The reader gives none for this format."""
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

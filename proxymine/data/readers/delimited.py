"""Splits delimited text into a header and columns of text. Nothing is typed here."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from proxymine.data.cells import Cells, Source, quoted, to_numpy
from proxymine.data.limits import MAX_CELL_BYTES, check_memory
from proxymine.data.readers.layout import (
    SAMPLE_LINES,
    Layout,
    Line,
    clean_rows,
    collect_columns,
    find_layout,
    usual_width,
)
from proxymine.errors import InputError
from proxymine.settings.declared import Settings

_NAMES = {"\t": "tab", ";": "semicolon", "|": "vertical bar", ",": "comma", " ": "spaces"}
_ANNOUNCED = re.compile(rb'"?sep=([^\r\n])"?[\r\n]', re.IGNORECASE)
_LINE = re.compile(rb"[^\r\n]*(?:\r\n|\r|\n|\Z)")


def read_delimited(content: pa.Buffer, name: str, options: Settings, encoding: str) -> Source:
    separator = _separator(content, name, options.separator)
    sample = list(islice(_lines(content, separator, name), SAMPLE_LINES + (options.header_line or 0)))
    layout = find_layout(sample[1:] if _ANNOUNCED.match(memoryview(content)) else sample, name, options)
    rough_rows = len(sample) * content.size // max(_offset(content, sample[-1].last), 1)
    check_memory(name, content.size + 8 * len(layout.titles) * rough_rows)
    quick = None if any(options.skip_lines) else _split_quickly(content, separator, layout)
    columns = quick or collect_columns(_lines(content, separator, name), layout, name, options)
    if not options.separator:
        _check_swallowed(columns, separator[0], name)
    described = _NAMES.get(separator[0], repr(separator[0])) + (" and space" if len(separator) > 1 else "")
    reading = {"format": "delimited text", "encoding": encoding, "separator": described}
    return replace(clean_rows(columns, layout, name, options, reading), semicolons=separator[0] == ";")


def delimited_lines(content: pa.Buffer, name: str, options: Settings) -> Iterator[Line]:
    """Every line as it was written, before a header is sought."""
    return _lines(content, _separator(content, name, options.separator), name)


def _separator(content: pa.Buffer, name: str, given: str | None) -> str:
    """The separator that is given, or that a line such as ``sep=;`` announces, or else that fits best."""
    announced = _ANNOUNCED.match(memoryview(content))
    if not (given := given or (announced[1].decode(errors="replace") if announced else None)):
        return _find_separator(content, name)
    separator = {**{name: mark for mark, name in _NAMES.items()}, "\\t": "\t", "space": " "}.get(given.lower(), given)
    if not re.fullmatch(r'[^"\r\n ] ?| ', separator):
        raise InputError.of("{separator} cannot be {!r}. Give one character, or tab, spaces or ', '.", given)
    return separator


def _find_separator(content: pa.Buffer, name: str) -> str:
    """Choose the separator that splits most of the first lines evenly. Commas lose a tie: cells often hold them."""

    def sample(separator: str) -> Iterator[Line]:
        with suppress(InputError):
            yield from islice(_lines(content, separator, name), SAMPLE_LINES)

    def fit(separator: str) -> tuple[bool, int]:
        lines = [line for line in sample(separator) if line.filled]
        width = usual_width(lines)
        even = sum(len(line.cells) == width for line in lines)
        if separator == " ":  # Any prose has spaces, so they must split nearly every line alike.
            return width > 2 and even > 0.9 * len(lines), even
        return width > 1 or (bool(lines) and len(lines[0].cells) > 1), even if width > 1 else 0

    # With a space after it, a separator may be followed by a quoted cell.
    start = content[: _offset(content, SAMPLE_LINES)].to_pybytes().decode()
    tried = [separator for mark in "\t;|," for separator in (mark, mark + " ") if separator in start] or [","]
    fits = {mark: max(fit(item) for item in tried if item[0] == mark) for mark in tried if len(mark) == 1}
    best = max(fits, key=fits.__getitem__)
    if not fits[best][0]:
        return " " if fit(" ")[0] else ","
    lines = list(sample(best))
    later = [cell for line in lines[len(lines) // 2 :] for cell in line.cells[1:] if cell]
    spaced = sum(cell.startswith(" ") for cell in later) > 2 / 3 * len(later)  # a quoted cell may go without
    return best + " " if spaced else best


def _lines(content: pa.Buffer, separator: str, name: str) -> Iterator[Line]:
    """Parse the lines with Python's CSV reader, which is slow but can say what is wrong and where."""
    ended = False

    def texts() -> Iterator[str]:
        nonlocal ended
        for text in io.TextIOWrapper(pa.BufferReader(content), encoding="utf-8", newline=""):
            yield text.strip() + "\n" if separator == " " else "" if text == "\x1a" else text
        ended = True

    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_BYTES))
    reader = csv.reader(texts(), delimiter=separator[0], skipinitialspace=separator.endswith(" "))
    last = 0
    try:
        for cells in reader:
            if ended:
                raise InputError(f"In {name}, a quote on line {last + 1:,} is never closed. Close or remove it.")
            yield Line(last + 1, reader.line_num, cells)
            last = reader.line_num
    except csv.Error:
        cause = f"In {name}, line {last + 1:,} has a cell beyond the limit of {MAX_CELL_BYTES:,} bytes."
        raise InputError(cause, "Look for a quote that is never closed.") from None


def _offset(content: pa.Buffer, lines: int) -> int:
    """The number of bytes in the first so many lines."""
    return max((line.end() for line in islice(_LINE.finditer(memoryview(content)), lines)), default=0)


def _split_quickly(content: pa.Buffer, separator: str, layout: Layout) -> list[Cells] | None:
    """Parse a regular file with Arrow's reader. None if the file needs the slow reader."""
    if separator == " " or not separator.isascii():
        return None
    names = [str(place) for place in range(len(layout.titles))]
    try:
        body = arrow_csv.read_csv(
            pa.BufferReader(content[_offset(content, layout.above) :]),
            # The threaded reader can deadlock on a broken file (Arrow GH-48741).
            arrow_csv.ReadOptions(column_names=names, use_threads=False),
            arrow_csv.ParseOptions(delimiter=separator[0], newlines_in_values=True),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.dictionary(pa.int32(), pa.string())), check_utf8=False
            ),
        )
        if not body.num_rows:
            return None
        encoded = [column.unify_dictionaries().combine_chunks() for column in body.columns]
    except pa.ArrowException:
        return None
    # A quote left open in the last column takes in the rest of the file, and Arrow does not object.
    unclosed = b'"' + encoded[-1][-1].as_py().replace('"', '""').encode()
    if content[max(content.size - len(unclosed), 0) :].to_pybytes() == unclosed:
        return None
    columns = [Cells(to_numpy(column.indices), column.dictionary.cast(pa.large_string())) for column in encoded]
    if len(separator) == 1:
        return columns
    trimmed = [pc.utf8_ltrim(cells.distinct, " ") for cells in columns]
    if any(pc.any(pc.starts_with(texts, '"')).as_py() for texts in trimmed):
        return None
    return [Cells.joined([replace(cells, distinct=texts)]) for cells, texts in zip(columns, trimmed, strict=True)]


def _check_swallowed(columns: list[Cells], separator: str, name: str) -> None:
    """Refuse a cell that two stray quotes have made of the rows between them, since the file still parses."""
    texts = pa.chunked_array([cells.distinct for cells in columns])
    broken = pc.filter(texts, pc.match_substring(texts, "\n")).to_pylist()
    gaps = len(columns) - 1
    if broken and gaps > 1 and all(text.count(separator) == gaps * text.count("\n") for text in broken):
        raise InputError(
            f"In {name}, the cell {quoted(broken, limit=1)} seems to have swallowed whole rows between two stray "
            "quotes. Remove the quotes.",
            "If the cell is right as it is, give {separator} {!r}.",
            separator,
        )

"""Finds the table among the lines of a text file or a sheet: its header, its rows, and the lines that are neither."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
import pyarrow.compute as pc

from proxymine.data.cells import Cells, Source, cells_of_texts, quoted
from proxymine.data.inference.spellings import FIGURE, NUMBER, all_match, is_mark, matching
from proxymine.data.limits import check_shape
from proxymine.data.readers.summaries import MOST_NOTES, summary_rows
from proxymine.data.results import TOTALS_SKIPPED
from proxymine.data.table import Mask
from proxymine.errors import InputError
from proxymine.notices import Notice
from proxymine.settings.declared import Settings

SAMPLE_LINES = 200
_BATCH_CELLS = 200_000


@dataclass(frozen=True)
class Line:
    """One row as it was written. Quoted line breaks make it run on from line ``number`` to line ``last``."""

    number: int
    last: int
    cells: Sequence[str]

    @cached_property
    def filled(self) -> int:
        return len(self.cells) - list(map(str.strip, self.cells)).count("")


@dataclass(frozen=True)
class Layout:
    titles: list[str]
    header_line: int | None
    """None if no line of the file names the columns."""
    above: int
    """How many lines come before the rows."""
    first_row: int
    reading: dict[str, str]


def usual_width(lines: Sequence[Line]) -> int:
    widths = Counter(len(line.cells) for line in lines)
    return max(widths, key=lambda width: (widths[width], width), default=0)


def find_layout(sample: Sequence[Line], name: str, options: Settings) -> Layout:
    """Find the header and the first row among the first lines, and name the columns."""
    lines = [line for line in sample if line.filled and line.number not in options.skip_lines]
    given = options.columns[0].split(",") if len(options.columns) == 1 else options.columns
    names = [title.strip() for title in given]
    if not lines:
        raise InputError(f"{name} has no readable header. Look for a quote that is never closed.")
    header = _header(lines, name, options)
    if header:
        top, above = header.number, header.last
    else:
        width = usual_width(lines)
        titled = (line for line in lines if len(line.cells) == width or line.filled > width / 2)
        top = 1 if options.header_line == 0 else next(titled).number
        above = top - 1
    rows = [line for line in lines if line.number > above]
    width = len(header.cells) if header else usual_width(rows)
    check_shape(name, 0, width)
    spare = not any(cell.strip() for line in lines if line.number >= top for cell in line.cells[len(names) :])
    if names and (len(names) > width or (len(names) < width and not spare)):
        raise InputError.of(
            "{columns} gives {:,} names, but {} has {:,} columns. Name each once.", len(names), name, width
        )
    numbered = [f"column{place + 1}" for place in range(width)]
    titles = names + [""] * (width - len(names)) if names else list(header.cells) if header else numbered
    reading = {"header line": str(header.number) if header else "none"}
    if names:
        reading["column names"] = Notice.of("given with {columns}")
    if skipped := sum(line.number < top for line in lines):
        reading["lines skipped above the table"] = f"{skipped:,}"
    return Layout(titles, header.number if header else None, above, rows[0].number if rows else above + 1, reading)


def collect_columns(lines: Iterable[Line], layout: Layout, name: str, options: Settings) -> list[Cells]:
    """The columns of the lines below the header, read a batch at a time to save memory."""
    width, skipped = len(layout.titles), set(options.skip_lines) - {0}

    def body() -> Iterator[Sequence[str]]:
        for line in lines:
            if line.number in skipped:
                skipped.remove(line.number)
            elif line.number > layout.above and line.cells:
                yield line.cells if len(line.cells) == width else _padded_or_trimmed(line, layout, name)

    rows, batches = body(), []
    while batch := list(islice(rows, _BATCH_CELLS // width)):
        batches.append([cells_of_texts(column) for column in zip(*batch, strict=True)])
    if skipped:
        raise InputError.of("{skip_line} cannot be {:,}: no row of {} starts on that line.", min(skipped), name)
    return [Cells.joined(parts) for parts in zip(*batches, strict=True)] or [cells_of_texts([])]


def _padded_or_trimmed(line: Line, layout: Layout, name: str) -> Sequence[str]:
    """Fit a line of another length to the table. It is refused unless the odd cells are empty."""
    width, cells = len(layout.titles), line.cells
    if not line.filled:
        return [""] * width
    if len(cells) > width and not "".join(cells[width:]).strip():
        return cells[:width]
    if len(cells) < width and not "".join(layout.titles[len(cells) :]).strip():
        return [*cells, *[""] * (width - len(cells))]
    raise InputError(
        f"In {name}, line {line.number:,} has {len(cells):,} cells but the table has {width:,} columns: "
        f"{quoted([' '.join(cells)])}. A cell that holds the separator needs double quotes around it.",
        "If the line is not a row, give {skip_line=}. If the table was misjudged, give {header_line} or {separator}.",
        line.number,
    )


def _header(lines: Sequence[Line], name: str, options: Settings) -> Line | None:
    """The line that names the columns, or None if the settings say that none does."""
    if options.header_line:
        for line in lines:
            if line.number == options.header_line:
                return line
        raise InputError.of("{header_line} cannot be {:,}: {} has no names on that line.", options.header_line, name)
    if options.header_line == 0 or options.columns:
        return None
    # A title, a comment or a row of group names fills no more than half of the columns.
    width = usual_width(lines)
    used = len({place for line in lines for place, cell in enumerate(line.cells[:width]) if cell.strip()})
    for place, line in enumerate(lines):
        if line.filled > used / 2 and not (line.cells[0].startswith("#") and len(line.cells) != width):
            before = lines[place - 1]
            gaps = place > 0 and len(before.cells) == width and "".join(before.cells[1:]).strip()
            return before if gaps and any(re.fullmatch(NUMBER, cell.strip()) for cell in line.cells) else line
    return lines[0]


def clean_rows(columns: list[Cells], layout: Layout, name: str, options: Settings, reading: dict[str, str]) -> Source:
    """Drop empty rows, totals and footnotes, refuse a doubtful header, and note each decision."""
    decisions, guessing = reading | layout.reading, 0 not in options.skip_lines
    empty = r"[\s\pZ]*-*\s*" if len(columns) > 2 else r"[\s\pZ]*"  # some tools print a row of dashes
    kept = np.zeros(len(columns[0].codes), dtype=np.bool_)
    for cells in (cells for cells in columns if not kept.all()):
        kept |= ~matching(cells.distinct, empty)[cells.codes]
    if not kept.any():
        raise InputError(f"{name} has no rows below its header. Check that the export is complete.")
    if not kept.all():
        decisions["empty rows skipped"] = f"{np.count_nonzero(~kept):,}"
    if numbers := sorted(set(options.skip_lines) - {0}):
        decisions[Notice.of("lines skipped with {skip_line}")] = ", ".join(map(str, numbers))
    if guessing and not options.counted_by and (totals := summary_rows(columns, kept, name)).any():
        decisions[TOTALS_SKIPPED] = f"{totals.sum():,}"
        kept &= ~totals
    if guessing and (footer := _footer(columns, kept, counted=bool(options.counted_by))):
        decisions["notes skipped below the table"] = str(len(footer))
        kept[footer] = False
    blank = [all_match(cells.distinct, r"\s*") for cells in columns]
    used = [place for place, title in enumerate(layout.titles) if title.strip() or not blank[place]]
    if len(used) < len(columns):
        decisions["empty, nameless columns skipped"] = f"{len(columns) - len(used):,}"
    titles = [layout.titles[place] for place in used]
    columns = [columns[place] if kept.all() else columns[place].take(kept) for place in used]
    if guessing:
        _check_repeats(titles, columns, name)
    if layout.header_line and options.header_line is None:
        _check_header(titles, columns, name, layout.header_line)
    if guessing and options.header_line != 0:
        _check_first_row(columns, name, layout.first_row)
    return Source(titles, columns, decisions)


def _footer(columns: Sequence[Cells], kept: Mask, *, counted: bool) -> list[int]:
    """List the last rows that each hold one remark, below a skipped row. Below counts, no gap is needed."""
    footer: list[int] = []
    remarks: list[int] = []
    for row in reversed(np.flatnonzero(kept)[1:][-MOST_NOTES:].tolist()):
        (cells, text), *more = [(cells, cells.text(row)) for cells in columns if cells.text(row)]
        if more or len(columns) <= 2 or " " not in text or np.count_nonzero(cells.codes == cells.codes[row]) > 1:
            break
        remarks.append(row)
        if counted or not kept[row - 1]:
            footer, remarks = footer + remarks, []
    return footer


def _title_positions(titles: Sequence[str], columns: Sequence[Cells]) -> list[int]:
    """Where each title stands among its own column's cells, or -1."""
    pairs = zip(titles, columns, strict=True)
    return [pc.index(cells.distinct, title).as_py() if title.strip() else -1 for title, cells in pairs]


def _check_header(titles: list[str], columns: list[Cells], name: str, line: int) -> None:
    """Refuse a header whose titles read like the cells below them."""
    places = _title_positions(titles, columns)
    numeric = [bool(re.fullmatch(NUMBER, title.strip())) for title in titles]
    numbers = [title.strip() for title, is_number in zip(titles, numeric, strict=True) if is_number]
    # Some whole numbers are usual names: 0, 1, 2 or 2010, 2020.
    counting = numbers in ([str(first + step) for step in range(len(numbers))] for first in (0, 1))
    rising = counting or all(re.fullmatch("(?:19|20)[0-9]{2}", number) for number in numbers)
    labels = sum(place >= 0 and not is_number for place, is_number in zip(places, numeric, strict=True))
    like_data = labels + (0 if rising and not labels else len(numbers))
    if like_data > max(len(titles) / 2, 1) or (labels and numbers and like_data >= len(titles) / 3):
        raise InputError(
            f"The header of {name} seems to be missing: line {line:,} reads like a row ({','.join(titles)[:60]!r}).",
            "Name the {:,} columns with {columns} NAME,NAME,... If it is the header, give {header_line=}.",
            len(titles),
            line,
        )


def _check_repeats(titles: list[str], columns: list[Cells], name: str) -> None:
    """Refuse a row that is the header again."""
    places = _title_positions(titles, columns)
    if len(titles) < 2 or min(places) < 0 or any(re.fullmatch(NUMBER, title.strip()) for title in titles):
        return
    repeats = np.logical_and.reduce([cells.codes == place for cells, place in zip(columns, places, strict=True)])
    if repeats.any():
        raise InputError(
            f"In {name}, row {repeats.argmax() + 1:,} of the data is the same as the header.",
            "If it is a repeat, leave it out with {skip_line} and its line number. If the file has no header, name "
            "the columns with {columns}.",
        )


def _check_first_row(columns: list[Cells], name: str, line: int) -> None:
    """Refuse words that head columns of figures, in a row with no figure: units, or a second header."""
    row = [cells.text(0) for cells in columns]
    if len(columns[0].codes) < 5 or any(re.fullmatch(FIGURE, text) for text in row):
        return
    words = []
    for cells, text in zip(columns, row, strict=True):
        trimmed = pc.utf8_trim_whitespace(cells.distinct)
        figures = matching(trimmed, FIGURE)
        odd = ~(figures | is_mark(trimmed))
        if figures.any() and odd[cells.codes[0]] and cells.counts()[odd].sum() == 1:
            words.append(text)
    if words:
        raise InputError(
            f"In {name}, line {line:,} has words where the other rows have numbers: {quoted(words)}.",
            "If it names the columns, give {header_line=}. If it holds units, give {skip_line=}. If it is a row, give "
            "{skip_line=0}.",
            line,
            line,
        )

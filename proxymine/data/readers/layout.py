"""Finds the header among the first lines of a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from proxymine.data.cells import Cells, cells_of_texts, quoted
from proxymine.data.inference.spellings import NUMBER
from proxymine.data.limits import check_shape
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
    if not rows and len(sample) < SAMPLE_LINES:
        raise InputError(f"{name} has no rows below its header. Check that the export is complete.")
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
    return [Cells.joined(parts) for parts in zip(*batches, strict=True)]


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

"""Deals with the rows of a text file or a sheet that are not data: empty ones, totals, units, a repeated header."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from numpy.typing import NDArray

from proxymine.data.cells import Cells, Source, quoted, to_numpy
from proxymine.data.inference.spellings import FIGURE, NUMBER, is_mark, matching
from proxymine.data.readers.layout import Layout
from proxymine.data.results import TOTALS_SKIPPED
from proxymine.data.table import Mask
from proxymine.data.totals import ALL_WORDS, MEAN_WORDS, SUM_WORDS, caption
from proxymine.data.variables.arithmetic import Floats
from proxymine.errors import InputError
from proxymine.notices import Notice
from proxymine.settings.declared import Settings

_MOST_NOTES = 10
_FIGURE = rf"\s*(?:{FIGURE})\s*"
_SPREAD_WORDS = "min|max|minimum|maximum|lowest|highest|quartile|percentile|count|std|sd"
"""People are called Max, so these words cast doubt only on a row that is unlike a person's."""
_MOST_CAPTIONS = 2
_MOST_LEVELS = 4
_FEWEST_PARTS = 3
_MOST_LABELS = 100_000
_MOST_PRINTED = 20_000
"""In a longer table, totals that fill every label are sought only under the usual words, to save time."""
_LEAST_SUM = 1000
"""Smaller sums agree by chance too often, so they decide only for one row that leaves a label empty."""


def clean_rows(columns: list[Cells], layout: Layout, name: str, options: Settings, reading: dict[str, str]) -> Source:
    """Drop empty rows, totals and footnotes, refuse a doubtful header, and note each decision."""
    blanks = [to_numpy(pc.equal(pc.utf8_trim_whitespace(cells.distinct), "")) for cells in columns]
    if all(blank.all() for blank in blanks):
        raise InputError(f"{name} has no rows below its header. Check that the export is complete.")
    decisions = reading | layout.reading
    kept = ~_empty_rows(
        columns, [matching(cells.distinct, r"\s*-*\s*") for cells in columns] if len(columns) > 2 else blanks
    )
    if not kept.any():
        raise InputError(f"{name} has no rows below its header, only dashes. Check that the export is complete.")
    if not kept.all():
        decisions["empty rows skipped"] = f"{np.count_nonzero(~kept):,}"
    if any(options.skip_lines):
        numbers = ", ".join(str(number) for number in sorted(set(options.skip_lines) - {0}))
        decisions[Notice.of("lines skipped with {skip_line}")] = numbers
    guessing = 0 not in options.skip_lines
    if guessing:
        if not options.counted_by and (totals := _summary_rows(columns, blanks, kept, name)).any():
            decisions[TOTALS_SKIPPED] = f"{totals.sum():,}"
            kept &= ~totals
        if footer := _footer(columns, kept, counted=bool(options.counted_by)):
            decisions["notes skipped below the table"] = str(len(footer))
            kept[footer] = False
    named = [place for place, title in enumerate(layout.titles) if title.strip() or not blanks[place].all()]
    if len(named) < len(columns):
        decisions["empty, nameless columns skipped"] = f"{len(columns) - len(named):,}"
    titles = [layout.titles[place] for place in named]
    columns = [columns[place] if kept.all() else columns[place].take(kept) for place in named]
    if layout.header_line and options.header_line is None:
        _check_header(titles, columns, name, layout.header_line)
    if guessing:
        _check_repeats(titles, columns, name)
        if options.header_line != 0:
            _check_first_row(columns, name, layout.first_row)
    return Source(titles, columns, decisions)


def _empty_rows(columns: Sequence[Cells], blanks: Sequence[NDArray[np.bool_]]) -> NDArray[np.bool_]:
    """Mark the rows in which every cell is blank. A row of dashes, as some tools print, counts as empty."""
    empty = np.full(len(columns[0].codes), all(blank.any() for blank in blanks))
    for cells, blank in zip(columns, blanks, strict=True):
        if empty.any():
            empty &= blank[cells.codes]
    return empty


def _footer(columns: Sequence[Cells], kept: NDArray[np.bool_], *, counted: bool) -> list[int]:
    """List the last rows that each hold one remark, below a skipped row. Below counts, no gap is needed."""
    footer: list[int] = []
    remarks: list[int] = []
    for row in reversed(np.flatnonzero(kept)[1:][-_MOST_NOTES:].tolist()):
        (cells, text), *more = [pair for pair in zip(columns, _row(columns, row), strict=True) if pair[1]]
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
    if min(places) >= 0 and not any(numeric):
        _check_repeats(titles, columns, name)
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
    row = _row(columns, 0)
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


def _summary_rows(columns: list[Cells], blanks: list[Mask], kept: Mask, name: str) -> Mask:
    """Mark the rows that hold the sum or mean of the others. The sums decide, as a firm may be called Total."""
    totals = np.zeros_like(kept)
    suspects: list[Mask] = []
    sums, alls, means = (kept & _captioned(columns, caption(words)) for words in (SUM_WORDS, ALL_WORDS, MEAN_WORDS))
    named = [(marked, False) for marked in (sums | alls, sums) if marked.any()]
    for marked, has_gaps in (*named, *_candidate_totals(columns, blanks, kept)):
        sides = _outsize_amounts(columns, marked, kept)
        if any(_sums_up(*side, has_gaps=has_gaps) for side in sides):
            totals, kept, suspects = marked, kept & ~marked, []
            break
        if has_gaps and any(_nearly_sums_up(*side) for side in sides):
            suspects.append(marked)
    worded = (marked & kept for marked in (sums, alls, means, _captioned(columns, caption(_SPREAD_WORDS))))
    suspects += [marked for marked in worded if _is_doubtful(columns, blanks, marked, kept)]
    for marked in _sharing_a_word(columns, kept):
        if any(_sums_up(*side, has_gaps=False) for side in _outsize_amounts(columns, marked, kept)):
            suspects.append(marked)
    if suspects:
        raise InputError(
            f"In {name}, row {suspects[0].argmax() + 1:,} of the data looks like a total, but the sums leave it in "
            "doubt.",
            "Delete it and any like it, or give {skip_line} and each line number. If it is data, give {skip_line=0}.",
        )
    return totals


def _captioned(columns: list[Cells], pattern: str) -> Mask:
    """Mark the rows in which any cell matches the pattern."""
    rows = np.zeros(len(columns[0].codes), dtype=np.bool_)
    for cells in columns:
        if len(cells.distinct) <= _MOST_LABELS and (meets := matching(cells.distinct, pattern)).any():
            rows |= meets[cells.codes]
    return rows


def _outsize_amounts(columns: list[Cells], marked: Mask, kept: Mask) -> list[tuple[Floats, Floats]]:
    """Each column's figures in the marked rows and in the rest. Empty if half the columns could be a person's."""
    figures = [readings for cells in columns if (readings := _amounts(cells, marked, kept & ~marked))]
    ordinary = sum(all(_could_be_a_persons(*side) for side in readings) for readings in figures)
    return [] if ordinary >= len(figures) / 2 else [side for readings in figures for side in readings]


def _is_doubtful(columns: list[Cells], blanks: list[Mask], marked: Mask, kept: Mask) -> bool:
    """Whether the ``marked`` rows, which hold a word such as Total, look more like summaries than like people."""
    rest = kept & ~marked
    if not 0 < marked.sum() <= rest.sum():
        return False
    empty = [blank[cells.codes] for cells, blank in zip(columns, blanks, strict=True)]
    labels = [cells for cells in columns if not matching(cells.distinct, rf"{_FIGURE}|\s*")[cells.codes[marked]].all()]
    repeated = pd.DataFrame([cells.codes[marked] for cells in labels]).T.duplicated()
    only_in_marked = [cells for cells in labels if not np.isin(cells.codes[marked], cells.codes[rest]).all()]
    lacking = np.any([gaps[marked] & (gaps[rest].mean() <= 0.05) for gaps in empty], axis=0)
    if lacking.all():
        return len(labels) <= _MOST_CAPTIONS + 1 or bool(_outsize_amounts(columns, marked, kept))
    if repeated.any():  # a table has one total for each grouping
        return False
    # "Sales total" beside others of its kind is a caption. One "Kim Sum" is a name.
    before = r".*\W" if marked.sum() > 2 else "grand "
    bare = (
        len(only_in_marked) == 1
        and _captioned(only_in_marked, rf"(?i:(?:{before})?(?:{SUM_WORDS}|{MEAN_WORDS})\W*)")[marked].all()
    )
    sides = (side for cells in columns for side in _amounts(cells, marked, rest))
    outsize = any(_exceeds(totals, parts) and totals.sum() > parts.sum() / 2 for totals, parts in sides)
    return outsize or bool(bare and len(labels) <= _MOST_CAPTIONS)


def _sharing_a_word(columns: list[Cells], kept: Mask) -> Iterator[Mask]:
    """Small sets of rows that share a word with the first or last row, as totals by group do in any language."""
    rows = np.flatnonzero(kept)
    for end in (rows[-1], rows[0]) if len(rows) <= _MOST_PRINTED else ():
        captions = [cells for cells in columns if not re.fullmatch(rf"{_FIGURE}|\s*", _text(cells, end))]
        for cells in captions if len(captions) <= _MOST_CAPTIONS + 1 else ():
            words = _text(cells, end).split()
            for word in dict.fromkeys((words[0], words[-1])):
                marked = kept & to_numpy(pc.match_substring(cells.distinct, word))[cells.codes]
                if 1 < marked.sum() <= len(rows) / 4:
                    yield marked


def _exceeds(totals: Floats, parts: Floats) -> bool:
    """Whether the supposed totals are well above their parts."""
    return bool(totals.max() > parts.max() and totals.mean() >= 1.5 * parts.mean() > 0)


def _could_be_a_persons(totals: Floats, parts: Floats) -> bool:
    return bool(totals.max() < parts.max() and abs(totals[-1] - parts.mean()) > 0.5)


def _nearly_sums_up(totals: Floats, parts: Floats) -> bool:
    """Whether one row is within a tenth of the others' sum, as a total that is out of date would be."""
    return bool(
        len(totals) == 1 and totals[0] > 2 * np.abs(parts).max() and abs(totals[0] - parts.sum()) < totals[0] / 10
    )


def _candidate_totals(columns: list[Cells], blanks: list[Mask], kept: Mask) -> Iterator[tuple[Mask, bool]]:
    """Sets of rows that could be totals, and whether they leave a label empty.

    A total opens or closes the table, as a caption and figures. Subtotals leave the same label empty as it does.
    """
    rows = np.flatnonzero(kept)
    last = [row for row in rows[-_MOST_NOTES:] if any(re.fullmatch(_FIGURE, _text(cells, row)) for cells in columns)]
    for end in (*last[-1:], rows[0]):
        captions = [cells for cells in columns if not re.fullmatch(rf"{_FIGURE}|\s*", _text(cells, end))]
        if len(captions) > _MOST_CAPTIONS:
            continue
        gaps = [(cells, blank) for cells, blank in zip(columns, blanks, strict=True) if blank[cells.codes[end]]]
        in_labels = (blank[cells.codes] for cells, blank in gaps if not matching(cells.distinct[:10], _FIGURE).any())
        unlabelled = [kept & empty for empty in in_labels if (kept & empty).sum() < len(rows) / 2]
        yield from ((marked, True) for marked in unlabelled)
        alike = np.logical_and.reduce([kept, *(blank[cells.codes] for cells, blank in gaps)])
        if 1 < alike.sum() < len(rows) / 2:  # totals by group may leave only other numbers empty
            yield alike, False
        labels = (cells for cells in captions if len(cells.distinct) <= len(rows) / 2 + 1)  # unlike names, they repeat
        if gaps or any(cells.counts()[cells.codes[end]] == 1 for cells in labels):
            yield np.arange(len(kept)) == end, bool(unlabelled)


def _text(cells: Cells, row: int | np.integer) -> str:
    return str(cells.distinct[cells.codes[row]].as_py())


def _amounts(cells: Cells, marked: Mask, rest: Mask) -> list[tuple[Floats, Floats]]:
    """The column's figures in the marked rows and in the rest, read with a decimal point and with a decimal comma."""
    if not matching(cells.distinct.take(cells.codes[marked][-_MOST_NOTES:]), _FIGURE).any():
        return []
    readings = []
    for mark in ".,":
        bare = pc.replace_substring(pc.replace_substring_regex(cells.distinct, f"[^0-9{mark}-]", ""), ",", ".")
        numbers = np.where(matching(cells.distinct, _FIGURE), pd.to_numeric(to_numpy(bare), errors="coerce"), np.nan)
        totals, parts = (numbers[cells.codes[rows & np.isfinite(numbers)[cells.codes]]] for rows in (marked, rest))
        if len(totals) and np.count_nonzero(parts) >= _FEWEST_PARTS:
            readings.append((totals, parts))
    return readings


def _sums_up(totals: Floats, parts: Floats, *, has_gaps: bool) -> bool:
    """Whether some amounts count the parts a whole number of times, once for each level of total, or are their mean."""
    if has_gaps and parts.std() > _LEAST_SUM:
        totals = totals[np.abs(totals - parts.mean()) > 0.5]
        if not len(totals):
            return True
    if parts.sum() <= (0 if has_gaps and len(totals) == 1 else _LEAST_SUM) or not _exceeds(totals, parts):
        return False
    times = totals.sum() / parts.sum()
    return bool(1 <= round(times) <= _MOST_LEVELS and abs(times - round(times)) < 1e-5)


def _row(columns: Sequence[Cells], row: int) -> list[str]:
    return [_text(cells, row).strip() for cells in columns]

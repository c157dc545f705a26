"""A table of counts, in any of its three shapes, as rows that each carry their number of people."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from proxymine.data.cells import Source, quoted
from proxymine.data.inference.identifiers import with_skip
from proxymine.data.names import find_name
from proxymine.data.results import AS_NUMBER, COUNTS_ASSUMED, TOTALS_SKIPPED, Decision
from proxymine.data.table import MISSING, Column, Ints, Mask, Table
from proxymine.data.totals import ALL_WORDS, SUM_WORDS, caption, derived_columns, row_figures, total_rows
from proxymine.data.words import fold_label
from proxymine.errors import InputError
from proxymine.notices import Notice

MOST_PEOPLE = 2**31 - 2
REST = "other"
SUPPRESSED, COUNTED_TWICE = "suppressed", "counted-twice"
_GROUPED = re.compile(r"\d{1,3}([,.'’\s]\d{3})+|\d+")
_BELOW = re.compile(r"(<=|≤|<) ?(\d+)")
_MOST_PARTS = 10
"""Every set of this many columns is tried as the parts of a total."""
_FORMS = "Write a column, or 'origin: Dutch=netherlands, Other=europe', or 'hired: yes=offers of applicants'."


class Shape(NamedTuple):
    columns: tuple[str, ...]
    """Those that hold counts: one for each of the ``levels`` of the new column ``name``, or one alone."""
    name: str | None = None
    levels: tuple[str, ...] = ()
    total: str | None = None
    """A column that counts them all, and others."""


def parse_counts(text: str, names: Collection[str]) -> Shape:
    """Parse ``--counts``: a column's name, ``origin: Dutch=nl, Other=eu``, or ``hired: yes=offers of applicants``."""

    def is_column(wanted: str) -> bool:
        return fold_label(wanted) in map(fold_label, names)

    name, *rest = _split(text, ":", most=1)
    if is_column(text) or not rest:
        return Shape((find_name(text, names, "{counts}"),))
    name, parts = _bare(name), _split(rest[0], r"\sof\s")
    splits = ((" of ".join(parts[:cut]), _bare(" of ".join(parts[cut:]))) for cut in range(1, len(parts)))
    whole = is_column(_bare(_split(_split(rest[0], ",")[-1], "=")[-1]))  # a name may hold "of" itself
    with_total = (split for split in splits if not whole and is_column(split[1]))
    listed, total = next(with_total, (rest[0], None))
    items = (_split(item, "=", most=1) for item in _split(listed, ","))
    pairs = [(_bare(item[0]), _bare(item[-1])) for item in items]
    if not name or not all(level for level, _ in pairs):
        raise InputError.of("Cannot read {counts} {!r}. {}", text, _FORMS)
    columns = tuple(find_name(column or level, names, "{counts}") for level, column in pairs)
    total = total and find_name(total, names, "{counts}")
    if len({*columns, total}) <= len(columns):
        raise InputError.of("{counts} {!r} names a column twice, so its people would count twice. Name it once.", text)
    if is_column(name) and find_name(name, names, "{counts}") not in (*columns, total):
        raise InputError(f"The table has a column {name!r} already.", "Give the new one in {counts} another name.")
    return Shape(columns, name, tuple(level for level, _ in pairs), total)


def _split(text: str, mark: str, most: int = 0) -> list[str]:
    """Split at a pattern, but not inside a name in backticks."""
    return re.split(rf"{mark}(?=[^`]*(?:`[^`]*`[^`]*)*$)" if text.count("`") % 2 == 0 else mark, text, maxsplit=most)


def _bare(name: str) -> str:
    """A name without any backticks around it. Inside them, a backtick is written twice."""
    quoted_name = re.fullmatch(r"`(.*)`", name := name.strip(), re.DOTALL)
    return quoted_name[1].replace("``", "`") if quoted_name else name


def without_totals(source: Source, table: Table, text: str) -> Source:
    """Drop the source's rows of totals. ``table`` is the same source, typed."""
    shape = parse_counts(text, table.columns)
    labels = [column for name, column in table.columns.items() if name not in (*shape.columns, shape.total)]
    totals = total_rows(labels, np.transpose(_counts_by_level(table, shape)))
    if not totals.any():
        return source
    return replace(source.take(~totals), reading=source.reading | {TOTALS_SKIPPED: f"{totals.sum():,}"})


def counts_kept(table: Table, text: str, kept: Mask) -> Mask:
    """For each level and row of the table, whether its people are ``kept`` among the rows of ``with_counts``."""
    cells = np.array(_counts_by_level(table, parse_counts(text, table.columns))) > 0
    cells[np.nonzero(cells)] = kept
    return cells


def with_counts(table: Table, text: str, protected: Collection[str], wanted: Mask | bool = True) -> Table:
    """Turn the columns of counts into each row's number of people, and drop the rows that hold nobody."""
    shape = parse_counts(text, table.columns)
    counts, levels = _counts_by_level(table, shape), (*shape.levels, REST) if shape.total else shape.levels
    level, rows = np.nonzero(np.array(counts) * wanted)
    people = np.array(counts)[level, rows]
    if not 0 < people.sum() <= MOST_PEOPLE:
        raise InputError(f"The counts add up to {people.sum():,} people, and from 1 to {MOST_PEOPLE:,} can be audited.")
    kept = [place for place, name in enumerate(table.columns) if name not in (*shape.columns, shape.total)]
    columns = [column.at(rows) for place, column in enumerate(table.columns.values()) if place in kept]
    added = {shape.name: np.array(levels, dtype=object)[level]} if shape.name else {}
    for name, labels in added.items():
        codes, values = pd.factorize(labels, sort=True)
        columns.append(Column(name, "category", codes.astype(np.int32), values))
    if not columns:
        raise InputError(f"{table.name} holds nothing but its counts. Add the columns that say whom they count.")
    counted = {column.name: replace(column, row_counts=people) for column in columns}
    for name, column in counted.items():  # by people, a name in one row of counts need be no ID
        if column.identifying or not column.skipped:
            counted[name] = with_skip(column, chosen=not column.skipped)
    named = {fold_label(part) for name in protected for part in (name, *name.split("+"))}
    groups = [name for name in counted if fold_label(name) in named]
    # Where most rows are one person, a figure of the row is that person's own.
    figures = row_figures(columns, groups, len(np.unique(rows))) if np.median(people) > 1 else set()
    for name in derived_columns(columns, people) | figures:
        if not counted[name].kept:
            counted[name] = replace(counted[name], skipped="It is worked out from the counts, so it describes nobody.")
    reading = (*table.reading, Decision(name="table of counts", value=f"{table.rows:,} rows, read by {text}"))
    assumed = [
        f"in {name!r}, {note.removesuffix('.')}"
        for name in filter(None, (*shape.columns, shape.total))
        for note in table.columns[name].notes
        if Notice(note).kind == AS_NUMBER
    ]
    reading += (Decision(name=COUNTS_ASSUMED, value="; ".join(assumed)),) if assumed else ()
    return replace(table, columns=counted, reading=reading, frame=partial(_frame, table, rows, kept, added))


def _counts_by_level(table: Table, shape: Shape) -> list[Ints]:
    """Each row's people in each level. With a total, the last level is the rest."""
    counts = [_counts(table.columns[name]) for name in shape.columns]
    for name in (name for name in shape.columns if not table.columns[name].kept):
        _refuse_total(name, dict(zip(shape.columns, counts, strict=True)), table)
    if shape.total:
        rest = _counts(table.columns[shape.total]) - sum(counts)
        if len(over := np.flatnonzero(rest < 0)):
            raise InputError(
                f"In row {over[0] + 1:,}, {' and '.join(map(repr, shape.columns))} is more than its total, "
                f"{shape.total!r}. Events per head, such as stops per resident, are not supported, because one person "
                "can have several: count the people who had at least one.",
                "If these are people, correct the row or check {counts}.",
            )
        return [*counts, rest]
    return counts


def _refuse_total(name: str, counts: dict[str, Ints], table: Table) -> None:
    """Stop if this column of ``counts`` takes in another, going by its title or by the table's sums."""
    numbers = {title: column for title, column in table.columns.items() if column.kind == "number"}
    others = {title: np.append(column.values, np.nan)[column.codes] for title, column in numbers.items()}
    total, cells = counts[name], {**counts, **others, **counts}  # those that are counted come first
    smaller = [title for title, part in cells.items() if title != name and part.any() and (part <= total).all()]
    if not (counted := [title for title in smaller if title in counts]):
        return
    sets = (parts for size in range(2, _MOST_PARTS + 1) for parts in combinations(smaller[:_MOST_PARTS], size))
    sums = (parts for parts in (counted, smaller, *sets) if parts[1:] and parts[0] in counts)
    if parts := next((parts for parts in sums if np.all(sum(cells[part] for part in parts) == total)), None):
        why = f"is the total of the other columns {quoted(parts)}"
    elif re.fullmatch(caption(f"{SUM_WORDS}|{ALL_WORDS}"), name.replace("_", " ")) and "other" not in name.lower():
        why = f"is titled as a total and is never less than {quoted(counted)}"
    else:
        return
    raise InputError(
        f"{name!r} {why}, so people would count twice. If it is a total, leave it out.",
        "For a part, write {counts} as in 'hired: yes=offers of applicants'. If it counts different people, give "
        "{keep=}.",
        name,
        kind=COUNTED_TWICE,
    )


def _counts(column: Column) -> Ints:
    """A column's cells as whole numbers of people. Any other cell is refused."""
    if column.kind == "number":
        numbers = column.values.astype(np.float64)
    else:  # counts are whole, so a mark among their digits can only set off thousands
        texts = [str(value).strip() for value in column.values]
        if hidden := [text for text in texts if not _GROUPED.fullmatch(text)]:
            raise _suppressed(column.name, hidden)
        numbers = np.array([float(re.sub(r"\D", "", text)) for text in texts])
    cells = np.append(numbers, np.nan)[column.codes]
    if len(blank := np.flatnonzero(column.codes == MISSING)):
        raise InputError(
            f"{column.name!r} has no count in {len(blank):,} of the rows, first in row {blank[0] + 1:,}. "
            f"{' '.join(column.notes[:1])} A blank or suppressed count is not 0: write 0 if it is nobody."
        )
    if len(wrong := np.flatnonzero((cells < 0) | (cells != cells.round()) | (cells > MOST_PEOPLE))):
        cause = "negative" if cells[wrong[0]] < 0 else "no whole number of people"
        raise InputError(
            f"Row {wrong[0] + 1:,} of {column.name!r} holds {cells[wrong[0]]:g}, which is {cause}. Correct it.",
            "For survey weights give {weights} alone, and if points set off thousands give {decimal=comma}.",
        )
    return cells.astype(np.int64)


def _suppressed(name: str, cells: list[str]) -> InputError:
    """The refusal of cells that are no counts. One such as ``<5`` has two ends, and can be read as either."""
    cause = (
        f"The counts in {name!r} include {quoted(cells)}. A suppressed count is not known: run with the least that "
        "each could be, and then again with the most."
    )
    if not (below := _BELOW.fullmatch(cells[0])):
        return InputError(cause, "Write those into the file.")
    ends = (f"{name}={end},{cells[0]}" for end in (0, int(below[2]) - (below[1] == "<")))
    return InputError(cause, "Give {join=}, and then {join=}.", *ends, kind=SUPPRESSED)


def _frame(table: Table, rows: Ints, kept: list[int], added: dict[str, np.ndarray]) -> pd.DataFrame:
    """These rows and columns as a model receives them, with the column that the counts add."""
    frame = table.frame.iloc[rows, kept].reset_index(drop=True)
    return frame.assign(**{name: labels.tolist() for name, labels in added.items()})

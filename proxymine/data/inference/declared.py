"""What the settings say about each column: its kind, and the values that they name, join or take for missing.

A model still receives such cells as they are.
"""

import csv
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from proxymine.data.cells import Source, quoted
from proxymine.data.inference.answers import unknown_among
from proxymine.data.inference.spellings import NUMBER, missing_to_pandas
from proxymine.data.names import distinct_names, find_name, leading_name, title_of
from proxymine.data.results import AS_NUMBER
from proxymine.data.table import MISSING, Column, Ints
from proxymine.data.words import fold_label
from proxymine.errors import InputError, suggest
from proxymine.notices import Notice
from proxymine.settings.declared import Settings, names_in

Way = Literal["categorical", "text", "numeric", "verbatim"]
_WAYS: tuple[Way, ...] = ("categorical", "text", "numeric", "verbatim")
_GIVE_A_PART = names_in("decisions", "estimated", "weights", "causes", "protected", "numeric", "rules", "linked")


@dataclass(frozen=True)
class Declared:
    name: str
    title: str
    """As the source has it, where it may be blank or repeated."""
    way: Way | None
    keep: bool
    missing: tuple[str, ...]
    joins: tuple[tuple[str, ...], ...] = ()
    """Sets of spellings, each to be read as its first."""
    stated: str | None = None
    """For a column of decisions or true outcomes, what the settings say of its values."""
    lenient: bool = False
    """Its cells are kept as text if they are in doubt: it has no part in the run, or holds counts."""


def declarations(source: Source, options: Settings, *, draft: bool = False) -> list[Declared]:
    """Name each column, and gather what the settings say of it.

    A ``draft`` only serves to choose rows, so no doubt matters there but in the columns that name the pool.
    """
    if not (titles := [title_of(label) for label in source.labels]):
        raise InputError(f"{source.name} has no columns. Check the step that made it.")
    names = distinct_names(titles)
    ways: dict[str, Way] = {}
    for way in _WAYS:
        for name in (find_name(str(given), names, f"--{way}") for given in getattr(options, way)):
            if ways.setdefault(name, way) != way:
                raise InputError(f"Column {name!r} is named by both --{ways[name]} and --{way}. Keep one of them.")
    kept = {find_name(name, names, "{keep}") for name in options.keep}
    marks = [_mark(text, names) for text in options.missing]
    joins, stated = [_join(text, names) for text in options.join], dict[str, str]()
    for text in filter(None, (options.decision, options.adverse, options.outcome)):
        name = leading_name(text, names) or ""
        stated[name] = f"{stated.get(name, options.favourable or '')} {text[len(name) :]}"
    ignored = set(map(fold_label, options.ignore))
    parts = str([value for setting, value in vars(options).items() if setting in _GIVE_A_PART])
    return [
        Declared(
            name,
            title,
            ways.get(name),
            name in kept,
            tuple(mark for where, mark in marks if where in (None, name)),
            tuple(values for where, values in joins if where == name),
            stated.get(name),
            _names(options.counted_by, name)
            or (not _names(options.where, name) if draft else fold_label(name) in ignored and not _names(parts, name)),
        )
        for name, title in zip(names, titles, strict=True)
    ]


def _names(text: str | None, name: str) -> bool:
    """Whether a setting's text mentions the name, as a whole word."""
    return bool(re.search(rf"(?<!\w){re.escape(fold_label(name))}(?!\w)", fold_label(text or "")))


def _join(text: str, names: Sequence[str]) -> tuple[str, tuple[str, ...]]:
    name, _, listed = text.partition("=")
    values = tuple(listed_labels(listed, lambda _: False))
    if len(values) < 2:
        raise InputError.of("Cannot read {join} {!r}. Give two or more values, as in sex=F,Female.", text)
    return find_name(name.strip(), names, "{join}"), values


def _mark(text: str, names: Sequence[str]) -> tuple[str | None, str]:
    """Read ``--missing`` into the column that it names, if any, and its mark."""
    name, equals, value = text.partition("=")
    if equals and any(character.isalnum() for character in name):
        return find_name(name.strip(), names, "{missing}"), fold_label(value)
    return None, fold_label(text)


def recoded(column: Column, declared: Declared) -> Column:
    """Join the spellings, and drop the values, that the settings name. In a decision or outcome, drop unknowns too."""
    column = reduce(_joined, declared.joins, column)
    if marks := declared.missing:
        if column.kind == "number":
            dropped = np.isin(column.values, [float(mark) for mark in marks if re.fullmatch(NUMBER, mark)])
        else:
            dropped = np.array([fold_label(str(column.value(code))) in marks for code in range(column.distinct)], bool)
        column = _without(column, dropped, Notice.of("Missing for the search, as {missing} asks"))
    if declared.stated is None or column.kind != "category" or declared.keep or declared.way == "verbatim":
        return column
    unknown = {level for level in unknown_among(column.values, column.name) if not _names(declared.stated, level)}
    if column.distinct - len(unknown) < 2:  # beside one other value, a dash is the other answer
        return column
    return _without(column, np.array([str(level) in unknown for level in column.values]), "Read as unknown")


def _joined(column: Column, spellings: tuple[str, ...]) -> Column:
    """The column with each of these spellings read as the first."""
    codes = [code for spelling in spellings if (code := code_of(column, spelling)) is not None and code != MISSING]
    if not codes:
        hint = suggest(spellings[0], column.levels)
        raise InputError.of("Column {!r} holds none of {}. Check {join}. {}", column.name, quoted(spellings), hint)
    into, values = np.arange(column.distinct), column.values.copy()
    into[codes] = codes[0]
    note = Notice.of("Read as one value, as {join} asks: {}.", quoted(spellings, len(spellings)))
    if spellings[0].isdecimal() and column.kind == "category":
        values[codes[0]] = spellings[0]  # a suppressed count is read as a number that no other cell need hold
        note = Notice(f"{quoted(spellings[1:], len(spellings))} is read as {spellings[0]}.", kind=AS_NUMBER)
    return _recode(replace(column, values=values), into, note)


def _without(column: Column, dropped: np.ndarray, why: str) -> Column:
    """The column with the ``dropped`` values made missing, and a note that lists them after ``why``."""
    if not dropped.any():
        return column
    shown = quoted([str(column.value(int(code))) for code in np.flatnonzero(dropped)])
    if column.kind == "category" and not missing_to_pandas(pa.array(map(str, column.values[~dropped]), "string")).any():
        column = replace(column, notes=tuple(note for note in column.notes if Notice(note).kind != "not-missing"))
    into = np.where(dropped, MISSING, np.arange(column.distinct))
    return _recode(column, into, Notice.of("{}: {}. A model receives them as they are.", why, shown))


def _recode(column: Column, into: Ints, note: str) -> Column:
    """Merge each value ``into`` the code that is given for it, which may be ``MISSING``."""
    kept = into == np.arange(column.distinct)
    codes = np.append(np.cumsum(kept) - 1, MISSING).astype(np.int32)[np.append(into, MISSING)]
    return replace(column, codes=codes[column.codes], values=column.values[kept], notes=(*column.notes, note))


def listed_labels(text: str, occurs: Callable[[str], bool]) -> list[str]:
    """The labels in a list such as ``A,B``, read as a line of CSV. A label that occurs whole is not split."""
    if occurs(text) or not text.strip():
        return [text]
    cells = (cell for line in csv.reader(text.splitlines(keepends=True), skipinitialspace=True) for cell in line)
    return list(dict.fromkeys(cell.strip() for cell in cells))


def code_of(column: Column, value: str) -> int | None:
    """Find the code of a value that the user typed, or None. The word missing stands for empty cells."""
    bare = value[1:-1] if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'" else value
    if column.ordered:
        number = int if bare.lstrip("+-").isdecimal() else float  # floats would confuse long neighbours
        try:
            wanted = number(bare) if column.kind == "number" else pd.to_datetime(bare, format="ISO8601").to_datetime64()
            found = np.flatnonzero(column.values == wanted).tolist()
        except (ValueError, OverflowError):
            found = []
    else:
        levels = [str(level) for level in column.values]
        found = [code for code, level in enumerate(levels) if level == bare]
        found = found or [code for code, level in enumerate(levels) if fold_label(level) == fold_label(bare)]
    if not found and value == "missing" and column.missing:
        return MISSING
    return found[0] if found else None

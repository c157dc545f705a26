"""What the settings say about each column, and the values that they join or take for missing.

A model still receives such cells as they are.
"""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pyarrow as pa

from proxymine.data.cells import Source, quoted
from proxymine.data.inference.answers import unknown_among
from proxymine.data.inference.spellings import NUMBER, missing_to_pandas
from proxymine.data.names import distinct_names, find_name, leading_name, title_of
from proxymine.data.results import AS_NUMBER
from proxymine.data.table import MISSING, Column, Ints
from proxymine.data.values import code_of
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
    """Whether a setting's text mentions the column."""
    return bool(re.search(rf"(?<!\w){re.escape(fold_label(name))}(?!\w)", fold_label(text or "")))


def _join(text: str, names: Sequence[str]) -> tuple[str, tuple[str, ...]]:
    name, _, listed = text.partition("=")
    values = tuple(value.strip() for line in csv.reader(listed.splitlines(), skipinitialspace=True) for value in line)
    if len(values) < 2:
        raise InputError.of(
            "Cannot read {join} {!r}. Write the column and two or more values, as in sex=F,Female.", text
        )
    return find_name(name.strip(), names, "{join}"), values


def _mark(text: str, names: Sequence[str]) -> tuple[str | None, str]:
    """Read ``--missing`` into the column that it names, if any, and its mark."""
    name, equals, value = text.partition("=")
    if equals and any(character.isalnum() for character in name):
        return find_name(name.strip(), names, "{missing}"), fold_label(value)
    return None, fold_label(text)


def recoded(column: Column, declared: Declared) -> Column:
    """Join the spellings, and drop the values, that the settings name. In a decision or outcome, drop unknowns too."""
    column = _without_missing(_joined(column, declared.joins), declared.missing)
    if declared.stated is None or column.kind != "category" or declared.keep or declared.way == "verbatim":
        return column
    said = fold_label(declared.stated)
    unknown = unknown_among(column.values, column.name)
    unknown = {level for level in unknown if not re.search(rf"(?<!\w){re.escape(fold_label(level))}(?!\w)", said)}
    if column.distinct - len(unknown) < 2:  # beside one other value, a dash is the other answer
        return column
    return _without(column, np.array([str(level) in unknown for level in column.values]), "Read as unknown")


def _joined(column: Column, joins: tuple[tuple[str, ...], ...]) -> Column:
    for spellings in joins:
        codes = [code for spelling in spellings if (code := code_of(column, spelling)) is not None and code != MISSING]
        if not codes:
            hint = suggest(spellings[0], column.levels)
            raise InputError.of("Column {!r} holds none of {}. Check {join}. {}", column.name, quoted(spellings), hint)
        into = np.arange(column.distinct)
        into[codes] = codes[0]
        note = Notice.of("Read as one value, as {join} asks: {}.", quoted(spellings, len(spellings)))
        if spellings[0].isdecimal() and column.kind == "category":
            values = column.values.copy()  # a suppressed count is read as a number that no other cell need hold
            values[codes[0]] = spellings[0]
            column = replace(column, values=values)
            note = Notice(f"{quoted(spellings[1:], len(spellings))} is read as {spellings[0]}.", kind=AS_NUMBER)
        column = _recode(column, into, note)
    return column


def _without_missing(column: Column, marks: tuple[str, ...]) -> Column:
    if not marks:
        return column
    if column.kind == "number":
        dropped = np.isin(column.values, [float(mark) for mark in marks if re.fullmatch(NUMBER, mark)])
    else:
        labels = (str(column.value(code)) for code in range(column.distinct))
        dropped = np.array([fold_label(label) in marks for label in labels], dtype=np.bool_)
    return _without(column, dropped, Notice.of("Missing for the search, as {missing} asks"))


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

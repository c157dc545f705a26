"""Decides what kind of column some cells make, and encodes it. The same cells give the same column from any format.

A mark is a text such as NA or ?, which means missing among numbers, dates and booleans, and is a level otherwise.
"""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from proxymine.data.cells import Cells, quoted, to_numpy
from proxymine.data.frames import ModelInput
from proxymine.data.inference.declared import Declared, recoded
from proxymine.data.inference.spellings import (
    DATE,
    EXACT_FLOATS,
    FIGURE,
    NUMBER,
    AmbiguousColumnError,
    Spellings,
    all_match,
    has_leading_zeros,
    is_blank,
    is_mark,
    matching,
    missing_to_pandas,
    narrowed,
    parse_dates,
    parse_numbers,
    zone_notes,
)
from proxymine.data.results import Kind
from proxymine.data.table import MISSING, Column, Ints
from proxymine.data.words import SPACES, fold_label
from proxymine.notices import Notice

_TEXT = Notice("Read as free text, and searched word by word.", "{categorical} reads each cell as one label.")
_SERIALS = "Read as numbers, but these may be a spreadsheet's day counts. If so, format them as dates and save again."
_DATE_NAME = re.compile(r"(?i)date|dob|birth|start|hired|joined|_at$|_on$")
_CODES = Notice("Read as codes, in no order, because of the column's name.", "{numeric} reads them as numbers.")
_CODE_NAME = re.compile(r"(?i)(?:^|[\W_])(?:zip|plz|(?:zip|post|postal|area)?[\W_]?code)$")
_MANY_VALUES = 20
_NEARLY_ALL = 0.9
# Least (mean words per distinct cell, distinct cells, distinct share of filled rows): longer cells need less variety.
_FREE_TEXT = ((2, 20, 0.5), (3, 50, 0.15), (6, 100, 0.0))


@dataclass(frozen=True, eq=False)
class Reading:
    """What the distinct cells mean: ``values`` has one entry for each that is ``present``. The others are missing."""

    values: NDArray[Any]
    present: NDArray[np.bool_]
    notes: tuple[str, ...] = ()
    respelt: bool = False
    """The numbers or dates were not written the plain way."""


def read_cells(cells: Cells, declared: Declared, spellings: Spellings) -> tuple[Kind, Reading]:
    """Return the kind of column that the cells suggest, and their meaning. Ambiguous cells are refused."""
    if not cells.textual:
        values = to_numpy(cells.distinct)
        if declared.way == "numeric" and values.dtype.kind not in "if":
            raise AmbiguousColumnError.of("holds dates or booleans, so {numeric} does not apply. Leave that option out")
        if values.dtype.kind == "M":
            values = values.astype("datetime64[us]")
        return _kind_of(values), Reading(values, np.ones(len(values), dtype=np.bool_))
    if declared.way == "verbatim":
        present = to_numpy(pc.not_equal(cells.distinct, ""))
        return "category", Reading(to_numpy(pc.filter(cells.distinct, present)), present)
    trimmed = pc.utf8_trim(cells.distinct, SPACES)
    if reading := _read_values(cells, trimmed, declared, spellings):
        return _kind_of(reading.values), _noting_marks(reading, trimmed)
    present = ~is_blank(trimmed)
    counts, chosen = cells.counts()[present], declared.way is not None or cells.categorical
    texts = pc.filter(trimmed, present)
    if declared.way == "text" or (not chosen and _is_free_text(texts.to_pylist(), counts)):
        return "text", _noting_marks(Reading(to_numpy(texts), present, () if chosen else (_TEXT,)), trimmed)
    labels, notes = _read_labels(pc.filter(cells.distinct, present), texts, counts)
    notes += () if chosen else _why_labels(trimmed)
    return "category", _noting_marks(Reading(labels, present, notes), trimmed)


def encode_column(cells: Cells, kind: Kind, reading: Reading, declared: Declared) -> Column:
    """Give each row the code of its value, and apply what the settings and the column's name say."""
    name, recode = declared.name, np.full(len(reading.present) + 1, MISSING, dtype=np.int32)
    verbatim = declared.way == "verbatim"
    values, recode[:-1][reading.present] = np.unique(reading.values, return_inverse=True)
    column = recoded(Column(name, kind, recode[cells.codes], values, notes=cells.notes + reading.notes), declared)
    values = column.values.astype(object) if kind == "category" else narrowed(column.values)
    column = replace(column, values=values, kept=declared.keep or verbatim, verbatim=verbatim)
    labelled = declared.way in ("categorical", "verbatim") or (cells.categorical and declared.way is None)
    wanted: Kind = "text" if declared.way == "text" else "category" if labelled else kind
    if wanted != kind:
        return _as_declared(column, wanted)
    if kind == "number" and declared.way is None and column.values.dtype.kind == "i" and _CODE_NAME.search(name):
        return replace(_as_declared(column, "category"), notes=(*column.notes, _CODES))
    if kind == "number" and _DATE_NAME.search(name) and len(values) and 10_000 <= values[0] <= values[-1] < 55_000:
        return replace(column, notes=(*column.notes, _SERIALS))  # as days, 1927 to 2050
    if kind == "number" and np.isinf(column.values).any():
        return replace(column, notes=(*column.notes, "Infinite values count as beyond every finite one."))
    return column


def _kind_of(values: NDArray[Any]) -> Kind:
    return "date" if values.dtype.kind == "M" else "number" if values.dtype.kind in "if" else "category"


def _read_values(cells: Cells, trimmed: pa.Array, declared: Declared, spellings: Spellings) -> Reading | None:
    """Numbers, booleans or dates, if every cell is one or is a mark for missing."""
    present = ~is_mark(trimmed)
    # A number that stands for missing is dropped later, for the search alone: a model may know it by its value.
    if words := {mark for mark in declared.missing if not re.fullmatch(NUMBER, mark)}:
        present &= np.array([fold_label(text) not in words for text in trimmed.to_pylist()], dtype=np.bool_)
    texts, numeric = pc.filter(trimmed, present), declared.way == "numeric"
    if not len(texts):
        # Marks that differ from each other still tell rows apart, so they stay labels.
        empty = numeric or len(trimmed) == 1 or is_blank(trimmed).all()
        return Reading(np.empty(0), present) if empty and not words else None
    labels = not numeric and (declared.way is not None or cells.categorical)
    numbers = parse_numbers(texts, padded=numeric)
    if numbers is not None and (labels or cells.pointed or spellings.is_plain(texts, numbers)):
        return Reading(numbers, present)
    if not numeric and all_match(texts, "(?i:true|false)"):
        return Reading(to_numpy(pc.equal(pc.ascii_lower(texts), "true")), present)
    if not numeric and (dates := parse_dates(texts)) is not None:
        return Reading(dates, present, zone_notes(texts))
    if labels:
        return None
    if found := spellings.numbers(texts) or (None if numeric else spellings.dates(texts)):
        changed = numbers is None or not np.array_equal(numbers, found[0])
        return Reading(found[0], present, found[1] if changed else (), respelt=changed)
    _check_typos(texts, numeric)
    return None


def _check_typos(texts: pa.Array, numeric: bool) -> None:
    """Refuse a column of amounts or dates with a few other cells. As labels it would pass for an ID."""
    if not numeric and (len(texts) < _MANY_VALUES or has_leading_zeros(texts)):
        return
    figures, dates = matching(texts, FIGURE), matching(texts, DATE)
    figures = matching(texts, NUMBER) if figures.all() else figures  # spelt in several ways that do not agree
    for what, fitting in (("numbers", figures), ("dates", dates)):
        if not fitting.all() and (numeric or fitting.mean() >= _NEARLY_ALL) and not (numeric and what == "dates"):
            cause = f"holds {what}, except for {quoted(pc.filter(texts, ~fitting))}."
            raise AmbiguousColumnError(cause, "Correct those cells, or name each with {missing}")
    if numeric:
        raise AmbiguousColumnError.of("has numbers of over 18 digits, so {numeric} does not apply. Leave it out")
    if dates.all() and all_match(texts, r"(?:.*[^0-9])?(?:19|20)[0-9]{2}(?:[^0-9].*)?"):
        raise AmbiguousColumnError("holds dates, but no one order of day and month makes them all real. Correct them")


def _noting_marks(reading: Reading, trimmed: pa.Array) -> Reading:
    marks = [text for text in pc.filter(trimmed, ~reading.present).to_pylist() if text]
    return replace(reading, notes=(*reading.notes, f"Read as missing: {quoted(marks)}.")) if marks else reading


def _as_declared(column: Column, kind: Kind) -> Column:
    """Turn numbers, dates or booleans into labels. Finite numbers stay numbers, so a rule reads ``band == 2``."""
    labels = [column.value(code) for code in range(len(column.values))]
    if kind == "category" and not (column.kind == "number" and np.isinf(column.values).any()):
        return replace(column, kind=kind, values=np.array(labels, dtype=object))
    values, positions = np.unique(np.array(list(map(str, labels)), dtype=object), return_inverse=True)
    return replace(column, kind=kind, values=values, codes=np.append(positions, -1).astype(np.int32)[column.codes])


def _is_free_text(texts: list[str], counts: Ints) -> bool:
    """Whether the distinct texts are long and varied enough to be searched by word."""
    if not texts:
        return False
    words = sum(len(text.split()) for text in texts) / len(texts)
    distinct = len(set(map(fold_label, texts))) if words >= _FREE_TEXT[0][0] else 0
    share = distinct / counts.sum()
    if any(words >= least[0] and distinct >= least[1] and share >= least[2] for least in _FREE_TEXT):
        return True
    # Labels have words of their own. Phrases put together from a few words are better searched by those.
    return words >= 3 and distinct >= 30 and 2 * len({word for text in texts for word in text.split()}) <= distinct


def _read_labels(written: pa.Array, trimmed: pa.Array, counts: Ints) -> tuple[NDArray[Any], tuple[str, ...]]:
    """Read cells as labels, with notes. Those that differ only in case or spacing are spelt as most rows spell them."""
    labels = [unicodedata.normalize("NFC", text) for text in trimmed.to_pylist()]
    keys = [fold_label(label) for label in labels]
    notes: tuple[str, ...] = ()
    if (merged := len(set(keys))) < len(keys):
        rows: Counter[str] = Counter()
        for label, count in zip(labels, counts.tolist(), strict=True):
            rows[label] += count
        commonest = {fold_label(label): label for label in sorted(sorted(rows, reverse=True), key=rows.__getitem__)}
        labels = [commonest[key] for key in keys]
    if labels != [unicodedata.normalize("NFC", cell) for cell in written.to_pylist()]:
        respelt = f"Spellings that differ only in letter case or spacing were merged: {len(keys):,} into {merged:,}."
        notes += (respelt if merged < len(keys) else "Spaces around the values were ignored.",)
    if len(marks := pc.filter(trimmed, missing_to_pandas(trimmed))):
        notes += (Notice(f"Read as a category, not as missing: {quoted(marks)}.", kind="not-missing"),)
    return np.array(labels, dtype=object), notes


def _why_labels(trimmed: pa.Array) -> tuple[str, ...]:
    """A note for a column that someone might have expected to be read as numbers or dates."""
    texts = pc.filter(trimmed, ~is_mark(trimmed))
    if not len(texts):
        return ()
    if all_match(texts, NUMBER):
        cause = "have leading zeros" if has_leading_zeros(texts) else "are too long for whole numbers"
        return (Notice(f"Read as codes, not numbers, because some {cause}.", "{numeric} reads them as numbers."),)
    if matching(texts, DATE).mean() > 0.5:
        return ("Read as categories, in no order. To be read as dates, all must be real dates, written alike.",)
    if len(texts) >= 10 and matching(texts, FIGURE).mean() > 0.5:
        others = np.count_nonzero(~matching(texts, NUMBER))
        return (f"Read as categories, in no order, because some values are not plain numbers: {others:,}.",)
    return ()


def model_input(cells: Cells, reading: Reading) -> tuple[ModelInput, tuple[str, ...]]:
    """A column as a model receives it from a source with no dtypes of its own, and a note on anything unusual.

    That is what ``pandas.read_csv`` gives for a plainly written file, since most models were trained on it, except
    where pandas would lose something that the search tells apart.
    """
    values, present, kind, note = reading.values, reading.present, reading.values.dtype.kind, ""
    size = len(present) + bool((cells.codes < 0).any())  # the code for missing points to one more entry, at the end
    if kind == "M":  # a plain CSV holds them as text
        values = to_numpy(cells.distinct)[present] if cells.textual and not reading.respelt else _iso_texts(values)
    elif kind == "O":
        present = present | ~is_blank(cells.distinct)
        texts = pc.filter(cells.distinct, present)
        values, marks = to_numpy(texts), missing_to_pandas(texts)
        digits = not marks.all() and all_match(pc.filter(texts, ~marks), " *[0-9]{1,19}(?:[.][0-9]*)? *")
        if lost := "numbers" if digits else "missing values" if marks.any() else "":
            note = f"the file's text, where pandas.read_csv would give it {lost}"
    elif kind == "i" and size > len(values) and np.abs(values.astype(np.float64)).max(initial=0) >= EXACT_FLOATS:
        values, note = pd.array(values, "Int64"), "nullable integers, which pandas.read_csv would round to floats"
    elif cells.textual and not missing_to_pandas(pc.filter(cells.distinct, ~present)).all():
        note = "NaN for the missing cells, where pandas.read_csv would give it a column of text"
    if reading.respelt:
        note = f"{'dates written as 2024-01-31' if kind == 'M' else 'plain numbers'}, not the file's text"
    distinct = pd.Series(values, np.flatnonzero(present)).reindex(range(size))
    notes = (f"A model receives {note}.",) if note else ()
    return ModelInput(distinct, cells.codes.astype(np.min_scalar_type(-size))), notes


def _iso_texts(moments: NDArray[Any]) -> NDArray[Any]:
    """Write dates as pandas writes a column of them."""
    unit: Any = next(unit for unit in ("D", "s", "us") if (moments.astype(f"datetime64[{unit}]") == moments).all())
    return np.char.replace(np.datetime_as_string(moments, unit), "T", " ").astype(object)

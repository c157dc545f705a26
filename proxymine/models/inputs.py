"""Which of the table's columns a model takes, and how their cells become what it was fitted on.

A file or a library changes how a value is held: the code "10001" becomes 10001.0 beside a blank, and a blank becomes
None. Only that is undone. Two texts that differ are different values, and stay so.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proxymine.data.inference.identifiers import why_identifier
from proxymine.data.names import leading_name
from proxymine.data.table import Column, Table
from proxymine.data.words import fold_label
from proxymine.errors import ModelError, suggest
from proxymine.models.guard import guarded
from proxymine.models.labels import is_number, list_labels
from proxymine.models.results import ModelSummary
from proxymine.notices import Notice
from proxymine.rules.estimated import parse_estimated
from proxymine.rules.text import parse_rule
from proxymine.settings.declared import Settings

_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,3})?")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}([ T][0-9].*)?")
BLANK_TEXTS = ("nan", "<NA>", "NaT", "", "None")  # the last may also be a real level
NEW_LEVELS = (
    "The model refuses categories that it was not fitted on, and {!r} holds {}. Recode them, or wrap the model in a "
    "function that does."
)


@dataclass(frozen=True, eq=False)
class Fitted:
    """How one input column was held when the model was fitted."""

    form: Literal["category", "text", "number", "level", "any"]
    """A pandas category; strings; numbers; whatever its levels are; or unknown, so that the cells stay as they are."""
    levels: Sequence[Any] | None = None
    """Without the blank. None if the model does not say."""
    blank: Any = np.nan
    """What stands for a missing cell."""
    blank_guessed: bool = False
    refuses: bool = False
    """An unknown level is an error."""
    partial: bool = False
    """The model knows other levels too, and does not list them."""
    hides_missing: bool = False
    """The model may have taken some number for missing, and does not say."""
    caution: str | None = None
    """For the reader, with {} for the column's name."""

    @classmethod
    def of_texts(cls, known: Iterable[str], usual_blank: str) -> "Fitted":
        """Describe a column of a model that holds all its levels as text, the blank among them."""
        levels = list(known)
        blank = next((text for text in BLANK_TEXTS if text in levels), None)
        others = [level for level in levels if level != blank or blank == "None"]
        return cls("text", others, usual_blank if blank is None else blank, blank in (None, "None"))

    @cached_property
    def _by_value(self) -> dict[Any, int]:
        return {level: place for place, level in enumerate(self.levels or ())}

    @cached_property
    def _by_canonical(self) -> dict[Any, int]:
        keys = [canonical(level) for level in self.levels or ()]
        uses = Counter(keys)
        return {key: place for place, key in enumerate(keys) if uses[key] == 1}

    def places(self, cells: pd.Series) -> NDArray[np.intp]:
        """Each cell's place among the levels: -1 for a blank, or for a level that the model does not know."""
        codes, distinct = cells.factorize()
        return np.array([*map(self._place, distinct.tolist()), -1], dtype=np.intp)[codes]

    def _place(self, cell: Any) -> int:
        if (place := self._by_value.get(cell)) is not None:
            return place
        if isinstance(cell, str):
            place = self._by_canonical.get(canonical(cell), -1)
            return -1 if place < 0 or isinstance((self.levels or ())[place], str) else place
        return self._by_value.get(as_text(cell), self._by_canonical.get(canonical(cell), -1))

    def restore(self, cells: pd.Series) -> pd.Series:
        """Convert cells to the form that the model was fitted on. The very same Series, if it needs no change."""
        if self.form == "any":
            return cells
        if self.form == "number":
            return as_numeric(cells)
        if self.form == "category":
            places = self.places(cells)
            if self.refuses and (unknown := np.count_nonzero((places < 0) & cells.notna().to_numpy())):
                raise ModelError(NEW_LEVELS.format(cells.name, f"new ones in {unknown:,} changed rows"))
            return pd.Series(pd.Categorical.from_codes(places, pd.Index(self.levels)), cells.index, name=cells.name)
        numeric = self.form == "level" and all(map(is_number, self.levels or ()))
        if numeric and cells.dtype.kind in "biuf" and (self.blank is not None or not cells.hasnans):
            return cells
        codes, distinct = cells.factorize()
        before = distinct.tolist()
        after = [self._value(cell) for cell in before]
        blanks = set(map(type, cells[codes < 0].astype(object)))
        kept = all(old == new for old, new in zip(before, after, strict=True))
        if kept and cells.dtype.kind == "O" and blanks <= {type(self.blank)}:
            return cells
        values = pd.Series([*after, self.blank], dtype=object).to_numpy()[codes]
        restored = pd.Series(values, index=cells.index, name=cells.name, dtype=object)
        dated = bool(self.levels) and all(isinstance(level, pd.Timestamp) for level in self.levels or ())
        return restored.infer_objects() if (numeric or dated) and not (kept and cells.dtype == object) else restored

    def _value(self, cell: Any) -> Any:
        """One cell as the model held it: the level that it matches, or else a value of the levels' type."""
        if self.levels and (place := self._place(cell)) >= 0:
            return self.levels[place]
        if self.form == "text":
            return as_text(cell)
        parsed = canonical(cell)  # a new level takes the type of the others, or an encoder could not compare them
        if self.levels and is_number(self.levels[0]) and isinstance(parsed, Decimal):
            return float(parsed)
        return parsed if self.levels and isinstance(self.levels[0], pd.Timestamp) else cell


def canonical(cell: Any) -> Any:
    """Return one value for all ways to hold it: 10001, 10001.0 and "10001"; True and "True"; a date and its text."""
    if is_number(cell):
        return Decimal(int(cell)) if float(cell).is_integer() else Decimal(str(cell))
    if isinstance(cell, str) and _NUMBER.fullmatch(cell):
        return Decimal(cell)
    if isinstance(cell, str) and cell.casefold() in ("true", "false"):
        return Decimal(cell.casefold() == "true")
    if isinstance(cell, date | np.datetime64) or (isinstance(cell, str) and _DATE.fullmatch(cell)):
        with suppress(ValueError):
            return pd.Timestamp(cell)
    return cell


def as_text(cell: Any) -> str:
    """Write a cell as a plain file does: a whole number without decimals, and a date without midnight."""
    if isinstance(cell, float | np.floating) and float(cell).is_integer():
        return str(int(cell))
    if isinstance(cell, date):
        return cell.isoformat().removesuffix("T00:00:00")
    return str(cell)


def as_numeric(cells: pd.Series) -> pd.Series:
    """Convert text to floats if every cell is a number. Otherwise leave the cells, which the model may refuse."""
    if cells.dtype.kind != "O":
        return cells
    codes, distinct = cells.factorize()
    keys = [canonical(cell) for cell in distinct.tolist()]
    if not all(isinstance(value, Decimal) for value in keys):
        return cells
    return pd.Series(np.array([*map(float, keys), np.nan])[codes], index=cells.index, name=cells.name)


@dataclass(frozen=True)
class Inputs:
    positions: tuple[int, ...]
    """In the table, in the model's order."""
    labels: tuple[Any, ...]
    """What the model calls them."""
    names: tuple[str, ...] | None
    """What the table calls them. None if the model receives the whole table for want of knowing better."""

    def select(self, frame: pd.DataFrame) -> pd.DataFrame:
        if self.names is None:
            return frame
        return frame.iloc[:, list(self.positions)].set_axis(list(self.labels), axis="columns")


def find_inputs(
    table: Table, chosen: Sequence[str], *, wanted: Sequence[Any] | None = None, count: int | None = None
) -> Inputs:
    """Match the names that a model ``wanted``, or its ``count`` of inputs, and the user's ``chosen`` to the table."""
    names = list(table.columns)
    if wanted is not None:
        places = {str(name): place for known in (table.frame.columns, names) for place, name in enumerate(known)}
        if absent := [str(name) for name in wanted if str(name) not in places]:
            raise ModelError(
                f"The model needs columns that the table lacks: {list_labels(absent)}. Add or rename them, or wrap "
                f"the model in a function that prepares them. For {absent[0]!r}: {suggest(absent[0], names)}"
            )
        positions = tuple(places[str(name)] for name in wanted)
        found = tuple(names[position] for position in positions)
        if chosen and set(chosen) != set(found):
            raise ModelError(f"The model names its own columns: {list_labels(found)}.", "Leave out {model_column}.")
        return Inputs(positions, tuple(wanted), found)
    if count is not None and count != len(chosen or names):
        given = Notice.of("{model_column} names {}", len(chosen)) if chosen else f"the table has {len(names)}"
        raise ModelError(
            Notice.of("The model takes {} columns without names, and {}.", count, given),
            "Give {model_column} once for each, in the model's order.",
        )
    positions = tuple(names.index(table.column(name, "{model_column}").name) for name in chosen or names)
    return Inputs(positions, tuple(table.frame.columns[list(positions)]), tuple(chosen) or None)


def withheld_columns(table: Table, settings: Settings) -> list[str]:
    """The columns that are sent to nobody unless ``--model-column`` names them.

    They could identify people, are ignored, or hold what the audit checks the model against.
    """
    if settings.model_columns:
        return []
    results = filter(None, (settings.decision, settings.adverse, settings.outcome))
    named = [leading_name(text, [*table.columns, *table.merged]) or parse_rule(text).columns[0] for text in results]
    named += filter(None, (settings.id, settings.weights if settings.surveyed else None, *settings.ignore))
    named += [name for text in settings.estimated for name in parse_estimated(text, table).columns]
    private = table.columns_of(table.column(name).name for name in named)
    wanted = {fold_label(part) for name in (*settings.text, *settings.protected) for part in (name, *name.split("+"))}

    def identifies(column: Column) -> bool:
        known = column.identifying or (column.kept and why_identifier(column))
        return bool(known) or (column.personal and fold_label(column.name) not in wanted)

    return [name for name, column in table.columns.items() if name in private or identifies(column)]


Learn = Callable[[pd.DataFrame], Mapping[int, Fitted]]
"""From the model's columns of the real table to what some of them, by position, were fitted as."""
_SENTINELS = (-1, -7, -8, -9, -99, -999, -9999, -99999, -999999, 999, 9999, 99999, 999999)
_UNKNOWN = Fitted("any")


class InputConverter:
    """Converts the table's cells to what the model was fitted on, and collects warnings about that."""

    def __init__(self, inputs: Inputs, table: Table, missing: float | None, learn: Learn | None = None) -> None:
        self.inputs, self._missing, self._learn = inputs, missing, learn
        columns = list(table.columns.values())
        self._columns = [columns[position].outline() for position in inputs.positions]
        self._fitted: Mapping[int, Fitted] | None = None
        self._doubtful: list[str] = []

    def review(self, frame: pd.DataFrame, summary: ModelSummary) -> ModelSummary:
        """Learn the conversions from the first rows, which are real ones, and add the warnings to ``summary``."""
        if self._fitted is not None or not len(frame):
            return summary
        given, columns_of = self.inputs.select(frame), defaultdict(list)
        with guarded("Cannot tell what the model was fitted on", "Wrap it in a function that prepares the table."):
            fitted = self._learn(given) if self._learn else {}
        for place, form in sorted(fitted.items()):
            for warning in self._check(self._columns[place], given.iloc[:, place], form):
                columns_of[warning].append(self._columns[place].name)
        self._fitted = fitted
        warnings = dict.fromkeys([*summary.warnings, *map(_naming, columns_of, columns_of.values())])
        return replace(summary, warnings=tuple(warnings), doubtful=tuple(self._doubtful))

    def convert(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Select the model's columns from rows of the table, and convert them."""
        return self.restore(self.inputs.select(frame))

    def restore(self, given: pd.DataFrame) -> pd.DataFrame:
        """Convert rows that already have the model's columns."""
        if not self._fitted and self._missing is None:
            return given
        given = given.copy(deep=False)
        for place, (_, cells) in enumerate(list(given.items())):
            fitted = (self._fitted or {}).get(place, _UNKNOWN)
            restored = fitted.restore(cells)
            if self._missing is not None and fitted.levels is None and restored.dtype.kind in "iuf":
                restored = restored.mask((restored == self._missing).to_numpy(dtype=bool, na_value=False))
            if restored is not cells:
                given.isetitem(place, restored)
        return given

    def _check(self, column: Column, cells: pd.Series, fitted: Fitted) -> Iterator[str]:
        """Refuse a column that the model cannot take. Warn, with {} for its name, if the model may misread it."""
        filled = cells.dropna()
        if fitted.caution:
            yield fitted.caution
        hidden = fitted.hides_missing and self._missing is None and cells.dtype.kind in "if"
        if hidden and (sentinel := find_sentinel(*np.unique(filled.to_numpy(np.float64), return_counts=True))):
            cause = f"The value '{sentinel}' is common in {{}}, and an XGBoost file or Booster does not say whether it "
            remedy = "If the model was fitted that way, give '{model_missing} {}'."
            yield Notice(cause + "meant a missing cell.", remedy, sentinel)
        if fitted.blank_guessed and len(filled) < len(cells):
            yield (
                f"The model does not say how a missing cell of {{}} was written when it was fitted, so it received "
                f"the text {fitted.blank!r}. If that is wrong, fill those cells as its training did."
            )
        if fitted.levels is None or not len(unknown := filled[fitted.places(filled) < 0]):
            return
        if fitted.refuses:
            raise ModelError(NEW_LEVELS.format(column.name, column.shown(map(as_text, unknown.unique()))))
        if len(unknown) == len(filled) and fitted.levels and not fitted.partial:
            raise ModelError(
                f"No value in {column.name!r} is one of the model's categories. Spell them as its training data did "
                "or, if it is meant to know none of them, wrap the model in a function."
            )
        if len(unknown) == len(filled) or (len(unknown) > len(filled) / 2 and not fitted.partial):
            self._doubtful.append(column.name)
            yield (
                "Most filled cells of {} hold levels that the model was not fitted on, so it may only seem to "
                "ignore them. Check that the table spells them as the training data did."
            )


def _naming(warning: str, columns: list[str]) -> Notice:
    return Notice(warning).edited(lambda text: text.replace("{}", list_labels(columns)))


def find_sentinel(values: NDArray[Any], counts: NDArray[Any]) -> int | None:
    """Find among sorted values a usual code for missing that fills 1% of the rows and lies apart from the rest."""
    marks = np.isin(values, _SENTINELS)
    others = values[~marks]
    for mark in values[marks & (counts >= counts.sum() / 100)]:
        if len(others) > 2 and (others[0] > mark / 2 if mark < 0 else others[-1] < mark * 0.9):
            return int(mark)
    return None

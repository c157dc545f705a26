"""What a column was when a model was fitted, and how a table's cells become that again.

A file or a library changes how a value is held: the code "10001" becomes 10001.0 beside a blank, and a blank becomes
None. Only that is undone. Two texts that differ are different values, and stay so.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proxymine.errors import ModelError
from proxymine.models.labels import is_number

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
            return self._as_category(cells)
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

    def _as_category(self, cells: pd.Series) -> pd.Series:
        places = self.places(cells)
        if self.refuses and (unknown := np.count_nonzero((places < 0) & cells.notna().to_numpy())):
            raise ModelError(NEW_LEVELS.format(cells.name, f"new ones in {unknown:,} changed rows"))
        return pd.Series(pd.Categorical.from_codes(places, pd.Index(self.levels)), index=cells.index, name=cells.name)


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

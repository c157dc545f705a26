"""The terms of a scorecard. Each says which of its rows applies to a person, and how many times over.

An ``Attribute`` is one column's bands, such as "age 18-25". A ``Product`` is one ``when`` or ``each`` row.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from proxymine.data.results import Kind, Variable
from proxymine.data.table import MISSING, Column, Ints, Mask, Table
from proxymine.data.variables.arithmetic import Floats
from proxymine.data.words import fold_label
from proxymine.errors import InputError, ModelError
from proxymine.models.bands import YES_NO, Claim, Range, Rest, Row, read_bands
from proxymine.models.labels import as_number, level_key, levels_by_key
from proxymine.rules.bind import bind_rule
from proxymine.rules.cover import admitted
from proxymine.rules.rule import Rule
from proxymine.rules.text import format_name, parse_rule

NO_BAND = -1
FUNCTIONS = {"log": np.log, "log10": np.log10, "log2": np.log2, "log1p": np.log1p, "sqrt": np.sqrt, "exp": np.exp}
_QUANTITY = re.compile(rf"(?:({'|'.join(FUNCTIONS)})\((.+)\)|(.+?))(?: ?\^ ?([0-9]+))?")
_MINUS = re.compile(r"(?<![^\W\d])-|-(?![^\W\d])")
"""A hyphen that does not join two letters."""


@dataclass(frozen=True)
class Feature:
    """A column, or a set of dummies, as it is found in the rows that a model receives."""

    name: str
    dummies: Variable | None = None

    @staticmethod
    def of(name: str, table: Table) -> "Feature":
        return Feature(name, table.one_hots[name] if name in table.merged else None)

    def cells(self, frame: pd.DataFrame) -> pd.Series:
        if not self.dummies:
            return frame[self.name]
        flags = np.column_stack([_numbers(frame[name]) for name in self.dummies.columns])
        names = np.full(len(frame), None, dtype=object)
        for level in self.dummies.levels:
            names[(flags == [name in level.on for name in self.dummies.columns]).all(axis=1)] = level.name
        return pd.Series(names)


@dataclass
class Attribute:
    """The bands of one feature. ``bands`` gives the position among ``rows`` of each thing that they hold."""

    feature: Feature
    rows: Sequence[Row]
    bands: dict[Claim, int]
    unused: list[str]
    """The levels that nobody has, and that an 'else' band would hide."""

    @classmethod
    def read(cls, feature: Feature, column: Column, rows: list[Row], *, values_win: bool = False) -> Self:
        """Build an attribute from its rows. With ``values_win``, a single value may lie within a range."""
        if column.kind == "date":
            raise rows[0].fault("names a column that holds dates. Give it a column of numbers, such as age.")
        positions = {row.number: position for position, row in enumerate(rows)}
        bands = {claim: positions[row.number] for claim, row in read_bands(rows, column, values_win=values_win).items()}
        known = {} if column.kind == "number" else levels_by_key(column)
        unused = [f"{feature.name} {level}" for level in bands if isinstance(level, str) and level not in known]
        attribute = cls(feature, rows, bands, unused if Rest.OTHERS in bands else [])
        if attribute.ranges and known and known.keys().isdisjoint(bands) and np.isnan([*map(as_number, known)]).all():
            raise rows[0].fault("has ranges, but its column holds no plain numbers. Convert it, or name its levels.")
        return attribute

    @property
    def features(self) -> tuple[str, ...]:
        return (self.feature.name,)

    @property
    def ranges(self) -> dict[Range, int]:
        return {span: band for span, band in self.bands.items() if isinstance(span, Range)}

    @property
    def where(self) -> str:
        """Its rows in the card, for a message."""
        first, last = self.rows[0].number, self.rows[-1].number
        return f"rows {first} to {last}" if first != last else f"row {first}"

    def apply(self, frame: pd.DataFrame) -> tuple[Ints, Floats]:
        """For each person, the position of the row that applies, and how many times it counts."""
        return self.bands_of(self.feature.cells(frame)), np.ones(len(frame))

    def starts(self, name: str) -> list[float]:
        """The numbers in this column at which a band starts, or at which one has just ended."""
        spans = [span for span in self.ranges if name == self.feature.name]
        return [start for span in spans for start in (span.low, math.nextafter(span.high, math.inf))]

    def bands_of(self, cells: pd.Series, *, loading: bool = False, rows: Ints | None = None) -> Ints:
        """Find each cell's band. Given the cells' ``rows`` in the table, an error names the first at fault."""
        codes, values = pd.factorize(cells)
        plain = values.dtype.kind in "iuf"
        numbers = values.to_numpy(np.float64) if plain else np.array([as_number(value) for value in values])
        otherwise = self.bands.get(Rest.OTHERS, NO_BAND)
        bands, missing = np.full(len(values), otherwise), self.bands.get(Rest.EMPTY, otherwise)
        for span, band in self.ranges.items():
            bands[(numbers >= span.low) & (numbers <= span.high)] = band
        if not plain or any(isinstance(claim, str) for claim in self.bands):
            levels = dict.fromkeys(("", "missing", "(missing)", "blank", "(blank)"), missing) | self.bands
            bands[:] = [levels.get(level_key(value), band) for value, band in zip(values, bands, strict=True)]
        found, lacking = np.append(bands, missing)[codes], bands == NO_BAND
        if (found != NO_BAND).all():
            return found
        what, remedy, faulty = "empty cells", f"Add the band 'missing' to its {self.where}", found == NO_BAND
        if lacking.any():
            # Once the audit has begun, an error is kept in the record, so it quotes no cell.
            what = repr(str(values[lacking.argmax()])) if loading else "a value"
            what += f" and {more:,} more" if (more := lacking.sum() - 1) else ""
            remedy, faulty = f"Add or widen a band in its {self.where}, or add the band 'else'", faulty & (codes >= 0)
        first = "" if rows is None else f", first in row {rows[faulty.argmax()]:,} of the table"
        raise ModelError(f"The scorecard has no band of {self.feature.name!r} for {what}{first}. {remedy}.")


@dataclass(frozen=True)
class Quantity:
    """A column of numbers, perhaps within a function and raised to a power, as in ``log(pay)`` or ``age^2``."""

    column: str
    function: str | None = None
    power: int = 1

    def of(self, frame: pd.DataFrame) -> Floats:
        numbers = _numbers(frame[self.column])
        with np.errstate(all="ignore"):
            return np.asarray((FUNCTIONS[self.function](numbers) if self.function else numbers) ** self.power)


@dataclass(frozen=True)
class Product:
    """One row, which counts for those who meet a rule: once, or as many times as the product of some quantities."""

    rows: tuple[Row]
    quantities: tuple[Quantity, ...]
    rule: Rule
    kinds: dict[Feature, Kind]
    """The features that the rule tests."""

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*(quantity.column for quantity in self.quantities), *self.rule.columns]))

    def apply(self, frame: pd.DataFrame) -> tuple[Ints, Floats]:
        """For each person, the position of the row that applies, and how many times it counts."""
        times = np.ones(len(frame))
        for quantity in self.quantities:
            times *= quantity.of(frame)
        for feature, kind in self.kinds.items():
            times[~_meeting(self.rule, feature, kind, frame)] = 0
        if not np.isfinite(times).all():
            cause = "has no value for some people, as with an empty cell or the logarithm of 0."
            raise self.rows[0].fault(f"{cause} Leave them out of it, with a band such as 'each when pay > 0'.")
        return np.zeros(len(frame), dtype=np.int64), times

    def starts(self, name: str) -> list[float]:
        """The numbers in this column at which the rule's limits start or cease to hold."""
        limits = [(limit.op, as_number(limit.value)) for limit in self.rule.on(name).conditions]
        above = [math.nextafter(value, math.inf) for op, value in limits if op in ("<=", ">")]
        return [*above, *(value for op, value in limits if op in ("<", ">="))]


Term = Attribute | Product


def _meeting(rule: Rule, feature: Feature, kind: Kind, frame: pd.DataFrame) -> Mask:
    """Whether each row meets the rule's conditions on the feature."""
    codes, values = pd.factorize(feature.cells(frame))
    if kind == "date":
        typed = pd.to_datetime(values, format="mixed", utc=True, errors="coerce").tz_localize(None).to_numpy()
    elif kind == "number":
        typed = _numbers(pd.Series(values))
    else:
        typed = np.array([level_key(value) or None for value in values], dtype=object)
    column = Column(feature.name, kind, codes.astype(np.int32), typed)
    return admitted(rule, column)[np.where(np.append(pd.isna(typed), True)[codes], MISSING, codes)]


def feature_named(attribute: str, table: Table) -> str | None:
    """The column or one-hot variable with this name, allowing for case, spaces and underscores."""
    names = [*table.columns, *table.merged]
    for spelling in (str, fold_label, lambda name: re.sub(r"[\s_.-]", "", fold_label(name))):
        if len(alike := [name for name in names if spelling(name) == spelling(attribute)]) == 1:
            return alike[0]
    return None


def read_quantities(text: str, table: Table) -> tuple[Quantity, ...] | None:
    """Parse a column's name, or a product such as ``age^2 * log(pay)``. None if it is neither."""

    def column_named(written: str) -> str | None:
        name = feature_named(written, table)
        return name if name and ("-" in name or not _MINUS.search(written)) else None

    if name := column_named(text):
        return (Quantity(name),)
    quantities = []
    for part in text.replace("**", "^").split("*"):
        found = _QUANTITY.fullmatch(part.strip())
        if not found or not (name := column_named((found[2] or found[3]).strip("`"))):
            return None
        quantities.append(Quantity(name, found[1], int(found[4] or 1)))
    return tuple(quantities)


def read_product(row: Row, quantities: tuple[Quantity, ...], text: str | None, table: Table) -> Product:
    """Build the term of a ``when`` or ``each`` row, from its quantities and the ``text`` of its rule."""
    try:
        rule = bind_rule(parse_rule(text), table) if text else Rule(())
    except InputError as error:
        raise ModelError.of("In the scorecard, {} cannot be used. {}", row, error.notice) from None
    for column in (table.column(quantity.column) for quantity in quantities):
        wordy = column.kind != "number" and np.isnan(_numbers(pd.Series(column.values))).any()
        if wordy or column.name in table.merged:
            raise row.fault(f"needs numbers, and {column.name!r} holds none. Give it bands.")
        if column.missing and column.name not in rule.columns:
            remedy = f"Add the band 'missing', or write 'each when {format_name(column.name)} is not missing'."
            raise row.fault(f"cannot score the empty cells of {column.name!r}. {remedy}")
    kinds = {Feature.of(name, table): table.column(name).kind for name in rule.columns}
    conditions = []
    for condition in rule.conditions:  # levels are compared as a band's are
        value = condition.value
        if not table.column(condition.column).ordered and condition.op in ("==", "!=", "in", "not in"):
            value = tuple(map(level_key, value)) if isinstance(value, tuple) else level_key(value)
        conditions.append(replace(condition, value=value))
    return Product((row,), quantities, Rule(tuple(conditions)), kinds)


def _numbers(cells: pd.Series) -> Floats:
    """The cells as numbers, with 1 for yes or true, and NaN where there is none."""
    if cells.dtype.kind in "iufb":
        return cells.to_numpy(np.float64, na_value=np.nan)
    codes, values = pd.factorize(cells)
    return np.array([*(as_number(YES_NO.get(key, key)) for key in map(level_key, values)), np.nan])[codes]

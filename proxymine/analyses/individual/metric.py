"""The metric: reading, checking and writing its file, and the distances that it or a Python function gives two rows."""

import math
import os
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field, ValidationError

from proxymine.data.table import MISSING, Column, Ints, Table
from proxymine.data.variables.arithmetic import Floats
from proxymine.errors import InputError, suggest
from proxymine.record.individual import FUNCTION_ROWS, Coefficient, Discount, Metric

EXAMPLE = "Write a TOML file with the line [weights], then one such as income = 0.00001 for each column that counts."
_Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
MOST_LEVELS = 100
"""A discounted direction gives each level of a category a coordinate of its own."""
_CHECKED = 20
_ROWS_KEPT = 20_000


class _DiscountTable(BaseModel, extra="forbid"):
    name: str = "unnamed"
    direction: dict[Any, _Number | dict[Any, _Number]]


class _MetricFile(BaseModel, extra="forbid"):
    weights: dict[Any, _Number]
    discount: list[_DiscountTable] = []
    notes: str | list[str] = []


def read_metric(given: Any) -> Metric:
    """Read a metric from a path, a mapping of columns to weights, or a mapping shaped like the file."""
    if given is None:
        raise InputError.of("Say who counts as similar with {metric} FILE, since it is never guessed. {}", EXAMPLE)
    if isinstance(given, Metric):
        return given
    try:
        if isinstance(given, str | os.PathLike):
            given = tomllib.loads(Path(given).expanduser().read_text(encoding="utf-8-sig"))
        elif not (isinstance(given, Mapping) and isinstance(given.get("weights"), Mapping)):
            given = {"weights": given}
        content = _MetricFile.model_validate(given)
    except (OSError, UnicodeError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"Cannot read the metric {given} as TOML in UTF-8 ({error}). {EXAMPLE}") from None
    except ValidationError as error:
        place, fault = ".".join(map(str, error.errors()[0]["loc"])), error.errors()[0]["msg"]
        unknown = error.errors()[0]["type"] == "extra_forbidden"
        remedy = suggest(place, list(_MetricFile.model_fields)) if unknown and "." not in place else EXAMPLE
        raise InputError(f"The metric is wrong at {place}: {fault}. {remedy}") from None
    return Metric(
        weights=tuple(Coefficient(column=str(name), value=value) for name, value in content.weights.items()),
        discounts=tuple(Discount(name=item.name, direction=in_order(_terms(item))) for item in content.discount),
        notes=(content.notes,) if isinstance(content.notes, str) else tuple(content.notes),
    )


def metric_text(metric: Metric) -> str:
    """TOML that ``read_metric`` turns back into the same metric."""
    import tomlkit

    content: dict[str, Any] = {"notes": tomlkit.item(list(metric.notes)).multiline(True)} if metric.notes else {}
    content["weights"] = {term.column: term.value for term in metric.weights}
    for discount in metric.discounts:
        direction: dict[str, Any] = {}
        for term in discount.direction:
            if term.level is None:
                direction[term.column] = term.value
            else:
                direction.setdefault(term.column, {})[term.level] = term.value
        content.setdefault("discount", []).append({"name": discount.name, "direction": direction})
    return tomlkit.dumps(content)


def in_order(terms: Iterable[Coefficient]) -> tuple[Coefficient, ...]:
    return tuple(sorted(terms, key=lambda term: (term.column, term.level or "")))


def _terms(discount: _DiscountTable) -> Iterator[Coefficient]:
    for column, entry in discount.direction.items():
        for level, value in entry.items() if isinstance(entry, dict) else [(None, entry)]:
            yield Coefficient(column=str(column), level=None if level is None else str(level), value=value)


def bind_metric(metric: Metric, table: Table) -> Metric:
    """Check a metric, spell its columns as the table does, and sort its weights so that sums have one order."""

    def bound(terms: Iterable[Coefficient]) -> tuple[Coefficient, ...]:
        return in_order(replace(term, column=table.column(term.column, "the metric").name) for term in terms)

    if not (weights := bound(metric.weights)):
        raise InputError(f"The metric has no weights. {EXAMPLE}")
    for term in weights:
        if sum(other.column == term.column for other in weights) > 1:
            raise InputError(f"The metric gives {term.column!r} two weights. Keep one.")
        if not 0 <= term.value < math.inf:
            raise InputError(f"The weight of {term.column!r} is negative or not finite. Give a number from 0 up.")
    if not all(any(term.value for term in discount.direction) for discount in metric.discounts):
        raise InputError("A [[discount]] has no direction. Give one, such as direction = { height = 1, weight = 0.5 }.")
    discounts = tuple(replace(discount, direction=bound(discount.direction)) for discount in metric.discounts)
    return replace(metric, weights=weights, discounts=discounts)


@dataclass(frozen=True, eq=False)
class Geometry:
    """Two rows are ``sum(weights * min(abs(difference), spans))`` apart, summed over the coordinates in order.

    The span never cuts a difference between two numbers. It makes one formula serve categories, whose span is 1, and
    missing numbers, which are placed more than a span below the rest.
    """

    values: Floats
    """One line for each coordinate, and one entry in it for each row."""
    weights: Floats
    spans: Floats
    sources: tuple[str, ...]
    """The column that each coordinate comes from."""
    categories: tuple[bool, ...]

    @property
    def rows(self) -> int:
        return self.values.shape[1]

    def take(self, rows: Ints) -> "Geometry":
        return replace(self, values=np.ascontiguousarray(self.values[:, rows]))

    def differences(self, first: Any, second: Any) -> Iterator[Floats]:
        """What each coordinate adds to the distances."""
        for line, weight, span in zip(self.values, self.weights, self.spans, strict=True):
            yield weight * np.minimum(np.abs(line[first] - line[second]), span)

    def between(self, first: Any, second: Any) -> Floats:
        """The distances between two arrays of row numbers, which broadcast against each other."""
        return np.asarray(sum(self.differences(first, second)))

    def parts(self, first: int, second: int) -> tuple[Coefficient, ...]:
        """What each column adds to the distance between two rows, largest first."""
        totals = pd.Series(self.differences(first, second), self.sources).groupby(level=0, sort=False).sum()
        ranked = totals[totals > 0].sort_values(ascending=False, kind="stable")
        return tuple(Coefficient(column=str(name), value=part) for name, part in ranked.items())

    @cached_property
    def profiles(self) -> Ints:
        """A number for each row, shared by those that are the same in every coordinate."""
        return np.asarray(pd.DataFrame(self.values.T).groupby(list(range(len(self.values)))).ngroup())

    def widest(self, rows: Ints) -> int:
        """The coordinate along which these rows are most spread, judged from a few hundred of them."""
        some = self.values[:, rows[:: max(1, len(rows) // 256)]]
        spread = np.minimum(np.abs(some - np.roll(some, some.shape[1] // 2, axis=1)), self.spans[:, None])
        return int(np.argmax(self.weights * spread.sum(axis=1)))


def make_geometry(metric: Metric, table: Table) -> Geometry:
    """The table's rows as weighted coordinates, under a metric that ``bind_metric`` has checked."""
    discounted = {term.column for discount in metric.discounts for term in discount.direction}
    lines: list[tuple[Floats, float, float, str, bool]] = []
    for term in metric.weights:
        column = table.columns[term.column]
        if not column.ordered:
            if term.column not in discounted:
                lines.append((column.codes.astype(float), term.value, 1.0, column.name, True))
            continue
        values, span = _quantities(column)
        if not np.isfinite(4 * span * max(term.value, 1) * len(metric.weights)):
            raise InputError(f"Distances in {column.name!r} are too large to hold. Rescale it, or lower its weight.")
        if term.column not in discounted:
            below = np.min(values, initial=0, where=~np.isnan(values)) - 2 * span
            lines.append((np.nan_to_num(values, nan=below), term.value, span, column.name, False))
        elif np.isnan(values).any():
            lines.append((np.isnan(values).astype(float), term.value * span, 1.0, column.name, True))
    if discounted:
        keys, points = coordinates(table, [term for term in metric.weights if term.column in discounted])
        points = project_out(points, [_vector(discount.direction, keys, metric) for discount in metric.discounts])
        lines += [(line, 1.0, np.inf, key[0], False) for line, key in zip(points, keys, strict=True)]
    placed, weights, spans, sources, categories = zip(*([line for line in lines if line[1]] or lines[:1]), strict=True)
    return Geometry(np.array(placed), np.array(weights), np.array(spans), sources, categories)


def coordinates(table: Table, weights: Sequence[Coefficient]) -> tuple[list[tuple[str, str | None]], Floats]:
    """The weighted columns as points, whose absolute differences add up to the same distances.

    A missing number is placed at the median, and levels that are too rare to show count as one.
    """
    keys: list[tuple[str, str | None]] = []
    lines = []
    for term in weights:
        column = table.columns[term.column]
        if column.ordered:
            values = _quantities(column)[0]
            middle = 0 if np.isnan(values).all() else np.nanmedian(values)
            keys.append((column.name, None))
            lines.append(term.value * np.nan_to_num(values - middle))
            continue
        if (column := column.pooled()).distinct > MOST_LEVELS:
            raise InputError(f"A direction cannot take {column.name!r}, of over {MOST_LEVELS} levels. Merge some.")
        for code in range(MISSING if column.missing else 0, len(column.values)):
            keys.append((column.name, "" if code == MISSING else str(column.value(code))))
            lines.append(term.value / 2 * (column.codes == code))
    return keys, np.array(lines)


def project_out(points: Floats, directions: Sequence[Floats]) -> Floats:
    """Project the directions out. No matrix product is used, so that equal rows stay equal to the last bit."""
    from scipy.linalg import orth

    units = [direction / np.abs(direction).max() for direction in directions if direction.any()]
    for unit in orth(np.column_stack(units)).T if units else ():
        along = sum(share * line for share, line in zip(unit, points, strict=True))
        points = points - unit[:, None] * along
    return points


def measuring_notes(metric: Metric, table: Table) -> Iterator[str]:
    """How dates, missing cells and unknown levels were measured."""
    directions = [term for discount in metric.discounts for term in discount.direction]
    for column in (table.columns[term.column] for term in metric.weights if term.value):
        name, entries = column.name, [term for term in directions if term.column == column.name]
        if column.kind == "date":
            yield f"Differences in {name!r} are in days."
        if column.ordered and (blank := int(np.isnan(_quantities(column)[0]).sum())):
            also = ", on top of that value's difference from the median" if entries else ""
            yield (
                f"Cells of {name!r} that are missing or infinite: {blank:,}. Two of them do not differ, and one "
                f"differs from any value by the column's whole range{also}."
            )
        elif column.missing:
            yield f"Cells of {name!r} that are missing: {column.missing:,}. They form a category of their own."
        if entries and (absent := {term.level for term in entries if term.level} - set(map(str, column.values))):
            yield f"A discounted direction names levels of {name!r} that the table lacks, such as {min(absent)!r}."


def _quantities(column: Column) -> tuple[Floats, float]:
    """Each row's number or NaN, and the column's range, which is taken as 1 if there is none."""
    values = column.values
    if len(values) and column.kind == "date":
        values = (values - values[0]) / np.timedelta64(1, "D")
    elif len(values) and values.dtype.kind == "i":
        # Floats would lose a long integer's last digits.
        values = values.astype(np.uint64) - values[:1].astype(np.uint64)
    numbers = np.where(np.isfinite(values.astype(float)), values.astype(float), np.nan)
    finite = numbers[~np.isnan(numbers)]
    span = float(finite[-1]) - float(finite[0]) if len(finite) else 0.0
    return np.append(numbers, np.nan)[column.codes], span or 1.0


def _vector(direction: Sequence[Coefficient], keys: list[tuple[str, str | None]], metric: Metric) -> Floats:
    """A discounted direction, with an entry for each coordinate."""
    vector, weighted = np.zeros(len(keys)), [term.column for term in metric.weights]
    for term in direction:
        if term.column not in weighted:
            raise InputError(f"A [[discount]] names {term.column!r}, which has no weight. {suggest('', weighted)}")
        numeric = (term.column, None) in keys
        if numeric != (term.level is None):
            form = "one number" if numeric else "a number for each level, as in { north = 1, south = -1 }"
            raise InputError(f"In a [[discount]], give {term.column!r} {form}.")
        if (term.column, term.level) in keys:
            vector[keys.index((term.column, term.level))] = term.value
    return vector


class FunctionMetric:
    """Calls ``function(row, row)`` with two Series. For a small table, each pair is asked about once."""

    def __init__(self, function: Callable[[pd.Series, pd.Series], Any], table: Table, order: Ints) -> None:
        self._function, self._numbers, self.rows = function, table.row_numbers[order], len(order)
        self.profiles = np.arange(self.rows)  # no two rows are known to be the same
        cells = table.frame.astype(object)  # or a row of integers and floats would become all floats
        self._row = lru_cache(_ROWS_KEPT)(lambda place: cells.iloc[order[place]])
        self._known = np.full((self.rows, self.rows), np.nan) if self.rows <= FUNCTION_ROWS else None
        for place in range(min(_CHECKED, self.rows - 1)):
            there, back = self._call(place, place + 1), self._call(place + 1, place)
            if not np.isclose(there, back, rtol=1e-9, atol=1e-12):
                raise InputError(f"The metric differs each way for {self._names(place, place + 1)}. Make it symmetric.")

    def between(self, first: Any, second: Any) -> Floats:
        low, high = np.minimum(first, second), np.maximum(first, second)
        found = np.full(low.shape, np.nan) if self._known is None else np.array(self._known[low, high])
        found[low == high] = 0
        new = np.isnan(found)
        pairs, places = np.unique(low[new] * self.rows + high[new], return_inverse=True)
        found[new] = np.array([self._call(*divmod(pair, self.rows)) for pair in pairs.tolist()])[places]
        if self._known is not None:
            self._known[low, high] = found
        return found

    def parts(self, first: int, second: int) -> tuple[Coefficient, ...]:
        return ()

    def _call(self, first: int, second: int) -> float:
        try:
            distance = float(self._function(self._row(first), self._row(second)))
        except Exception as error:
            raise InputError(
                f"The metric failed on {self._names(first, second)} ({type(error).__name__}: {error}). It must take "
                "two rows, each a pandas Series, and return one number."
            ) from error
        if not 0 <= distance < np.inf:
            raise InputError(f"The metric gives {distance} for {self._names(first, second)}. It must be from 0 up.")
        return distance

    def _names(self, first: int, second: int) -> str:
        return f"rows {self._numbers[first]} and {self._numbers[second]}"


Distances = Geometry | FunctionMetric

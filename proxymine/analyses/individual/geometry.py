"""A metric of weights, applied to a table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxymine.data.table import MISSING, Column, Table
from proxymine.errors import InputError, suggest
from proxymine.record.individual.results import Coefficient, Metric

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
MOST_LEVELS = 100
"""A discounted direction gives each level of a category a coordinate of its own."""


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
        for line, weight, span in zip(self.values, self.weights, self.spans, strict=True):
            yield weight * np.minimum(np.abs(line[first] - line[second]), span)

    def between(self, first: Any, second: Any) -> Floats:
        """The distances between two arrays of row numbers, which broadcast against each other."""
        return np.asarray(sum(self.differences(first, second)))

    def parts(self, first: int, second: int) -> tuple[Coefficient, ...]:
        totals = dict.fromkeys(self.sources, 0.0)
        for source, part in zip(self.sources, self.differences(first, second), strict=True):
            totals[source] += float(part)
        ranked = sorted(totals.items(), key=lambda item: -item[1])
        return tuple(Coefficient(column=name, value=part) for name, part in ranked if part)

    @cached_property
    def profiles(self) -> Ints:
        """A number for each row, shared by those that are the same in every coordinate."""
        profiles = np.zeros(self.rows, dtype=np.int64)
        for line in self.values:
            distinct, codes = np.unique(line, return_inverse=True)
            profiles = np.unique(profiles * len(distinct) + codes, return_inverse=True)[1]
        return profiles

    def widest(self, rows: Ints) -> int:
        """The coordinate along which these rows are most spread, judged from a few hundred of them."""
        some = self.values[:, rows[:: max(1, len(rows) // 256)]]
        spread = np.minimum(np.abs(some - np.roll(some, some.shape[1] // 2, axis=1)), self.spans[:, None])
        return int(np.argmax(self.weights * spread.sum(axis=1)))


def bind_metric(metric: Metric, table: Table) -> Metric:
    """Check a metric, spell its columns as the table does, and sort its weights so that sums have one order."""

    def bound(term: Coefficient) -> Coefficient:
        return replace(term, column=table.column(term.column, "the metric").name)

    weights = list(map(bound, metric.weights))
    names = [term.column for term in weights]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f"The metric gives {twice!r} two weights. Keep one.")
    if not weights or not all(0 <= term.value < np.inf for term in weights):
        raise InputError("The metric needs weights, each a finite number from 0 up. Correct it.")
    discounts = (replace(discount, direction=tuple(map(bound, discount.direction))) for discount in metric.discounts)
    return replace(metric, weights=tuple(sorted(weights, key=lambda term: term.column)), discounts=tuple(discounts))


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

    A missing number is placed at the median.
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
            raise InputError(
                f"Column {column.name!r} has {len(column.values):,} levels, and a discounted direction takes up to "
                f"{MOST_LEVELS}. Merge its levels, or leave it out of the direction."
            )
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
    discounted = {term.column for discount in metric.discounts for term in discount.direction}
    for term in metric.weights:
        column = table.columns[term.column]
        if not term.value:
            continue
        if column.kind == "date":
            yield f"Differences in {column.name!r} are in days."
        if column.ordered and (blank := int(np.isnan(_quantities(column)[0]).sum())):
            also = ", on top of that value's difference from the median" if column.name in discounted else ""
            yield (
                f"Cells of {column.name!r} that are missing or infinite: {blank:,}. Two of them do not differ, and one "
                f"differs from any value by the column's whole range{also}."
            )
        elif column.missing:
            yield f"Cells of {column.name!r} that are missing: {column.missing:,}. They form a category of their own."
    for name in sorted(discounted):
        column = table.columns[name]
        named = {
            term.level or "" for discount in metric.discounts for term in discount.direction if term.column == name
        }
        if not column.ordered and (absent := named - {"", *(str(value) for value in column.values)}):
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

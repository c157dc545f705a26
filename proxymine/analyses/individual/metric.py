"""The metric file: reading it, checking it and writing it."""

import math
import os
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from proxymine.data.table import Table
from proxymine.errors import InputError
from proxymine.record.individual import Coefficient, Discount, Metric

EXAMPLE = "Write a TOML file with the line [weights], then one such as income = 0.00001 for each column that counts."
_Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]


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
        raise InputError(f"The metric is wrong at {place}: {fault}. {EXAMPLE}") from None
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

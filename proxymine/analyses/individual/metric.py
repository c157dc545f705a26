"""The metric file: reading it, checking it and writing it."""

import os
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from numbers import Real
from pathlib import Path
from typing import Any

from proxymine.errors import InputError, suggest
from proxymine.record.individual.results import Coefficient, Discount, Metric

EXAMPLE = "Write a TOML file with the line [weights], then one such as income = 0.00001 for each column that counts."


def read_metric(given: Any) -> Metric:
    """Read a metric from a path, a mapping of columns to weights, or a mapping shaped like the file."""
    if given is None:
        raise InputError.of("Say who counts as similar with {metric} FILE, since it is never guessed. {}", EXAMPLE)
    if isinstance(given, Metric):
        return given
    if isinstance(given, str | os.PathLike):
        return _from_content(_load(Path(given)))
    if isinstance(given, Mapping):
        return _from_content(given if isinstance(given.get("weights"), Mapping) else {"weights": given})
    raise InputError(f"The metric cannot be a {type(given).__name__} here. Give a TOML file or a dict of weights.")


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


def _load(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.expanduser().read_bytes().decode("utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the metric {path}: {error.strerror}. {EXAMPLE}") from None
    except UnicodeDecodeError:
        raise InputError(f"The metric {path} is not UTF-8 text, as TOML must be. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"The metric {path} is not valid TOML: {error}. Quote a name that has spaces.") from None


def _from_content(content: Mapping[str, Any]) -> Metric:
    weights = content.get("weights")
    if not isinstance(weights, Mapping) or not weights:
        raise InputError(f"The metric has no weights. {EXAMPLE}")
    _check_keys(content, ("weights", "discount", "notes"), "The metric")
    terms = tuple(Coefficient(column=str(name), value=_weight(name, value)) for name, value in weights.items())
    notes, discounts = content.get("notes", []), content.get("discount", [])
    notes = [notes] if isinstance(notes, str) else notes
    if not isinstance(notes, list | tuple) or not all(isinstance(note, str) for note in notes):
        raise InputError('The metric\'s notes are not text. Write notes = ["..."] above [weights].')
    if not isinstance(discounts, list | tuple) or not all(isinstance(table, Mapping) for table in discounts):
        raise InputError("Start each discounted direction with [[discount]], in double brackets.")
    return Metric(weights=terms, discounts=tuple(map(_discount, discounts)), notes=tuple(notes))


def _check_keys(content: Mapping[str, Any], known: tuple[str, ...], where: str) -> None:
    for key in content:
        if key not in known:
            raise InputError(f"{where} has the unknown key {key!r}. {suggest(str(key), known)}")


def _weight(name: Any, value: Any) -> float:
    if isinstance(value, Mapping):
        raise InputError(f"The weight of {name!r} is a table. Put a column name that has a dot in quotes.")
    weight = _number(value, f"The weight of {name!r}")
    if weight < 0:
        raise InputError(f"The weight of {name!r} is {weight}, and a distance cannot be negative. Give 0 or more.")
    return weight


def _number(value: Any, what: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not -1e300 < float(value) < 1e300:
        raise InputError(f"{what} is {value!r}. Give a finite number, without quotes.")
    return float(value)


def _discount(content: Mapping[str, Any]) -> Discount:
    _check_keys(content, ("name", "direction"), "A [[discount]]")
    direction = content.get("direction")
    terms = tuple(_terms(direction)) if isinstance(direction, Mapping) else ()
    if not any(term.value for term in terms):
        raise InputError("A [[discount]] has no direction. Give one, such as direction = { height = 1, weight = 0.5 }.")
    return Discount(name=str(content.get("name", "unnamed")), direction=in_order(terms))


def _terms(direction: Mapping[str, Any]) -> Iterator[Coefficient]:
    for column, entry in direction.items():
        for level, value in entry.items() if isinstance(entry, Mapping) else [(None, entry)]:
            number = _number(value, f"The direction's entry for {column!r}")
            yield Coefficient(column=str(column), level=None if level is None else str(level), value=number)

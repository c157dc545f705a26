"""Checking the values that a user gives for settings, from any source."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import Field, fields
from typing import Any, TypeVar, cast, get_args, get_origin

from proxymine.errors import InputError, suggest
from proxymine.notices import Setting
from proxymine.settings.declared import Settings
from proxymine.settings.option import flag_name

Own = TypeVar("Own")


def make_settings(given: Mapping[str, Any]) -> Settings:
    """Check settings from any source. Each goes by its own name or its flag's, with hyphens or underscores."""
    return _consistent(Settings(**_values(given, fields(Settings))))


def split_settings(given: Mapping[str, Any], shared: Collection[str], own: type[Own]) -> tuple[Settings, Own]:
    """Check a further analysis's settings, and split them into the ``shared`` usual ones and its own."""
    values = _values(given, [*(item for item in fields(Settings) if item.name in shared), *fields(cast(Any, own))])
    usual = {name: values.pop(name) for name in shared if name in values}
    return _consistent(Settings(**usual)), own(**values)


def by_field_name(given: Mapping[str, Any], declared: Iterable[Field[Any]]) -> dict[str, Any]:
    """The same values under their fields' names. An unknown key, or a setting that is given twice, is refused."""
    known = {name: item.name for item in declared for name in (item.name, flag_name(item))}
    values: dict[str, Any] = {}
    for key, value in given.items():
        name = known.get(key.replace("-", "_"))
        if name is None:
            spelt_alike = (name.replace("_", "-") if "-" in key else name for name in known)
            raise InputError(f"There is no setting {key!r}. {suggest(key, spelt_alike)}")
        if name in values:
            raise InputError(f"The setting {name!r} is given twice. Keep one.")
        values[name] = value
    return values


def _values(given: Mapping[str, Any], declared: Sequence[Field[Any]]) -> dict[str, Any]:
    """The checked values by field name. None stands for the default, and is left out."""
    values = by_field_name(given, declared)
    return {item.name: _checked(item, values[item.name]) for item in declared if values.get(item.name) is not None}


def _consistent(settings: Settings) -> Settings:
    if not settings.statistical_bound <= settings.deterministic_bound <= settings.deterministic_strength:
        raise InputError(
            "The grades overlap.",
            "Keep {statistical_bound} at or below {deterministic_bound}, and that at or below "
            "{deterministic_strength}.",
        )
    if settings.weight_kind == "counts" and not settings.weights:
        raise InputError.of("{weight_kind} counts needs the column that holds them. Name it with {counts} instead.")
    if settings.top is not None and settings.threshold is not None:
        raise InputError("A decision is made either by rank or at a fixed score.", "Give {top} or {threshold}.")
    if settings.top is not None and settings.graph:
        raise InputError.of("{graph} needs a fixed cut. Give {threshold} in place of {top}.")
    if settings.counts and settings.weights:
        raise InputError("Rows are either counts or sampled people.", "Give {counts} or {weights}, and not both.")
    if settings.counted_by and (settings.id or settings.claimant_row or settings.affected_rows):
        raise InputError("A row of counts is no one person.", "Leave out {id}, {claimant_row} and {affected_rows}.")
    return settings


def _checked(setting: Field[Any], value: Any) -> Any:
    from pydantic import TypeAdapter, ValidationError

    named = Setting(flag_name(setting))
    if get_origin(setting.type) is tuple:
        several = hasattr(value, "__iter__") and not isinstance(value, str | Mapping)
        items = sorted(value, key=str) if isinstance(value, set | frozenset) else value if several else [value]
        value = tuple(_as_text(item) for item in items)
    elif setting.name == "favourable" and isinstance(value, list | tuple | set | frozenset):
        value = _as_list(value)
    elif set(get_args(setting.type)) == {str, type(None)}:
        value = _as_text(value)
    try:
        checked = TypeAdapter(cast(Any, setting.type)).validate_python(value)
    except ValidationError as error:
        raise InputError.of("{} cannot be {!r}. {}.", named, value, error.errors()[0]["msg"]) from None
    if setting.name == "threshold" and not math.isfinite(checked):
        raise InputError.of("{threshold} must be a finite number, not {}.", checked)
    limits = setting.metadata["between"]
    if limits and checked is not None and not limits[0] <= checked <= limits[1]:
        raise InputError.of("{} cannot be {!r}. Give a number from {:,} to {:,}.", named, value, *limits)
    return checked


def _as_list(labels: Collection[Any]) -> str:
    """Several labels as the command takes them. Each is quoted, since it may hold a comma."""
    texts = sorted(map(str, labels))
    return texts[0] if len(texts) == 1 else ",".join('"' + text.replace('"', '""') + '"' for text in texts)


def _as_text(item: Any) -> Any:
    """Turn a number into text, as settings hold column and class labels that are numbers in Python."""
    item = item.item() if hasattr(item, "item") else item
    return str(item) if isinstance(item, int | float) else item

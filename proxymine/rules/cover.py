"""Which values and rows meet a rule. Every printed count goes back to this reading of a condition."""

import operator
import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import Any

import numpy as np
import pandas as pd

from proxymine.data.store import Store
from proxymine.data.table import Column, Ints, Mask, Table, people_in
from proxymine.errors import InputError
from proxymine.rules.rule import Condition, Rule

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_ENCODED_LEVELS = re.compile(r"([0-9]+):([0-9a-f]{8}):((?:[\w-]{4})*(?:[\w-]{2}==|[\w-]{3}=)?)", re.ASCII)
"""A set of levels that names none, since a rare one could single a person out: as in ``480:3fa91c07:…``, their number,
a fingerprint of all the column's values, and one bit for each of those in their sorted order."""


def covered(rule: Rule, table: Table) -> Mask:
    """For each row, whether it meets the rule. The empty rule covers every row."""
    rows = np.ones(table.rows, dtype=np.bool_)
    for name in rule.columns:
        column = table.column(name)
        rows &= admitted(rule, column)[column.codes]
    return rows


def overlap(store: Store, first: Rule, second: Rule) -> tuple[int, int]:
    """How many of all the table's rows meet both rules, and how many meet either."""
    both, either = store.sum(_overlap, store.partitions, rules=(first, second))
    return int(both), int(either)


def _overlap(table: Table, rules: tuple[Rule, Rule]) -> Ints:
    first, second = (covered(rule, table) for rule in rules)
    return np.array([people_in(first & second, table.counts), people_in(first | second, table.counts)])


def admitted(rule: Rule, column: Column) -> Mask:
    """For each code, whether it meets the rule's conditions on this column.

    The last entry is for a missing cell, so the result can be indexed with ``column.codes``.
    """
    result = np.ones(len(column.values) + 1, dtype=np.bool_)
    for condition in rule.on(column.name).conditions:
        result &= np.append(_values_meeting(condition, column), condition.op == "missing")
    return result


def _values_meeting(condition: Condition, column: Column) -> Mask:
    op, value = condition.op, condition.value
    if op in ("missing", "not missing"):
        return np.full(len(column.values), op == "not missing")
    if condition.words:
        return column.words.texts_with(*condition.words)
    if op == "among":
        return _levels_among(condition, column)
    if op in _COMPARISONS:
        if not column.ordered:
            raise InputError(f"Column {column.name!r} holds no numbers or dates, so {op} does not apply. Use == or in.")
        return _COMPARISONS[op](column.values, _comparable(value, column))
    listed = value if isinstance(value, tuple) else (value,)
    if column.ordered:
        found = np.isin(column.values, [_comparable(item, column) for item in listed])
    else:
        wanted = set(listed)
        found = np.fromiter((level in wanted for level in column.values), np.bool_, len(column.values))
    return found if op in ("==", "in") else ~found


def _comparable(value: Any, column: Column) -> Any:
    if column.kind == "number" and isinstance(value, int | float):
        return value
    if column.kind == "date" and isinstance(value, str):
        try:
            return pd.to_datetime(value, format="ISO8601").to_datetime64()
        except ValueError:
            pass
    example = 'a date in quotes, such as "2024-01-31"' if column.kind == "date" else "a number without quotes"
    raise InputError(f"Column {column.name!r} cannot be compared with {value!r}. Write {example}.")


def one_of(column: Column, chosen: Mask) -> Condition:
    """Make the condition that a column holds a chosen level: by name if all may be shown, or else encoded."""
    if column.showable[chosen].all():
        return Condition(column.name, "in", tuple(column.values[chosen]))
    bits = urlsafe_b64encode(np.packbits(chosen).tobytes()).decode()
    return Condition(column.name, "among", f"{chosen.sum()}:{column.whole.fingerprint}:{bits}")


def _levels_among(condition: Condition, column: Column) -> Mask:
    written, whole = _ENCODED_LEVELS.fullmatch(str(condition.value)), column.whole
    bits = np.unpackbits(np.frombuffer(urlsafe_b64decode(written[3] if written else ""), np.uint8))
    if not written or written[2] != whole.fingerprint or len(bits) <= whole.places.max(initial=-1):
        raise InputError(
            f"The set after 'among' does not fit the values of column {column.name!r}. Copy the whole rule from "
            "findings.json, and use it on the table in which it was found; or list the values with 'in'."
        )
    return bits[whole.places].astype(np.bool_)

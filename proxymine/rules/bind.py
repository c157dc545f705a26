"""Fits a rule to a table: to its spelling and types, so that a slip is refused, and to its one-hot variables.

A rule on such a variable, ``school == "Abbey"``, can be restated on the table's dummy columns, and back.
"""

import math
from collections.abc import Iterable
from decimal import Decimal, InvalidOperation
from itertools import compress

import numpy as np
import pandas as pd

from proxymine.data.results import Level, Variable
from proxymine.data.table import Column, Table
from proxymine.data.words import LONGEST_PHRASE, START, WORD, fold, fold_label
from proxymine.errors import InputError, suggest
from proxymine.rules.bins import roundest_between
from proxymine.rules.cover import admitted
from proxymine.rules.rule import LOWER_OPS, UPPER_OPS, Condition, Rule, Scalar
from proxymine.rules.text import format_name


def bind_rule(rule: Rule, table: Table) -> Rule:
    """The same rule with every name and value in the table's own spelling and type."""
    bound = (_bind_condition(condition, table) for condition in rule.conditions)
    return Rule(tuple(part for condition in bound for part in _whole_days(condition, table.column(condition.column))))


def bind_value(value: Scalar, column: Column) -> Scalar:
    """A value in the column's spelling and type. A level must occur in the column; a number or date need not."""
    if column.kind == "number":
        return _bind_number(value, column)
    if column.kind == "date":
        return _bind_date(value, column)
    return _bind_level(value, column)


def _bind_condition(condition: Condition, table: Table) -> Condition:
    column, op, value = table.column(condition.column), condition.op, condition.value
    if value is None or op == "among":
        return Condition(column.name, op, value)
    if op == "contains any":
        return Condition(column.name, op, tuple(dict.fromkeys(_bind_word(word, column) for word in condition.words)))
    if isinstance(value, tuple):
        # Values that are already spelt right cost one look-up each, however many levels there are.
        exact = set() if column.ordered else {level for level in column.values.tolist() if isinstance(level, str)}
        bound = (item if item in exact else bind_value(item, column) for item in value)
        return Condition(column.name, op, tuple(dict.fromkeys(bound)))
    if op == "contains":
        return Condition(column.name, op, _bind_word(str(value), column))
    if op in LOWER_OPS + UPPER_OPS and not column.ordered:
        raise InputError(f"Column {column.name!r} was not read as numbers or dates, so {op} does not apply. Use in.")
    return Condition(column.name, op, bind_value(value, column))


def _whole_days(condition: Condition, column: Column) -> list[Condition]:
    """Restate a condition on a column with times, so that a date with no time stands for the whole of that day."""
    op, value = condition.op, condition.value
    dates = value if isinstance(value, tuple) else (value,)
    if not column.has_times or op in ("<", ">=", "among") or all(date is None or "T" in str(date) for date in dates):
        return [condition]
    if op not in ("<=", ">", "=="):
        raise InputError(f"Column {column.name!r} has times, so {op} needs a time too. For whole days use ==, < or >.")
    next_day = (pd.Timestamp(str(value)) + pd.Timedelta(days=1)).date().isoformat()
    end = Condition(column.name, ">=" if op == ">" else "<", next_day)
    return [Condition(column.name, ">=", value), end] if op == "==" else [end]


def _bind_level(value: Scalar, column: Column) -> Scalar:
    """The level that a typed value means, whatever its case or its form as a number. None or several is an error."""
    levels: list[Scalar] = column.values.tolist()
    label, number = fold_label(str(value)), _as_number(value)
    matches = [level for level in levels if fold_label(str(level)) == label]
    if not matches and number is not None:
        # Two texts that spell one number differently ("01" and "1") may be different codes.
        comparable = (level for level in levels if not (isinstance(level, str) and isinstance(value, str)))
        matches = [level for level in comparable if _as_number(level) == number]
    if len(matches) == 1:
        return matches[0]
    if value in matches:
        return matches[matches.index(value)]
    if matches:
        raise InputError(f"In column {column.name!r}, {value!r} could be any of {matches}. Write one in quotes.")
    raise InputError(f"Column {column.name!r} has no value {value!r}. {_hint(str(value), column, column.levels)}")


def _as_number(value: Scalar) -> Decimal | None:
    try:
        number = Decimal(str(int(value) if isinstance(value, bool) else value))
    except InvalidOperation:
        return None
    return number if number.is_finite() and math.isfinite(number) else None


def _bind_number(value: Scalar, column: Column) -> Scalar:
    number = _as_number(value)
    if number is None:
        remedy = _blank_hint(str(value), column) or "Write a finite number, such as 60 or 0.5."
        raise InputError(f"Column {column.name!r} holds numbers, so it cannot be compared with {value!r}. {remedy}")
    return int(number) if number == int(number) and abs(number) < 2**63 else float(number)


def _bind_date(value: Scalar, column: Column) -> str:
    # A bare year or month would silently mean its first day.
    whole_date = isinstance(value, str) and value.count("-") >= 2
    moment = pd.to_datetime(value, format="ISO8601", errors="coerce", utc=True) if whole_date else pd.NaT
    if pd.isna(moment):
        remedy = _blank_hint(str(value), column) or 'Write a date such as "2024-01-31".'
        raise InputError(f"Column {column.name!r} holds dates, so it cannot be compared with {value!r}. {remedy}")
    written = str(moment.tz_localize(None).isoformat())
    return written if column.has_times and ":" in str(value) else written.removesuffix("T00:00:00")


def _bind_word(text: str, column: Column) -> str:
    if column.ordered:
        raise InputError(f"Column {column.name!r} holds {column.kind}s, so contains does not apply. Use ==, < or >.")
    written = fold(text).strip()
    parts = [START] * written.startswith(START) + WORD.findall(written)
    # Marks between words are passed over, but "C++" must not be taken for "C".
    whole = WORD.search(written) and written.startswith(parts[0]) and written.endswith(parts[-1])
    if not whole or len(parts) > LONGEST_PHRASE:
        raise InputError(
            f"contains takes one whole word, or a phrase of up to {LONGEST_PHRASE}, not {text!r}. "
            "Write one condition for each part."
        )
    if not column.words.texts_with(word := " ".join(parts)).any():
        hint = _hint(word, column, compress(column.words.vocabulary, column.word_counts))
        raise InputError(f"No cell of column {column.name!r} contains the word {text!r}. {hint}")
    return word


def _hint(text: str, column: Column, known: Iterable[str]) -> str:
    return _blank_hint(text, column) or (suggest(text, known) if column.distinct else "The column is empty.")


def _blank_hint(text: str, column: Column) -> str | None:
    if fold_label(text) in ("", "missing", "nan", "na", "null", "none"):
        return f"For empty cells, write: {format_name(column.name)} is missing"
    return None


def on_columns(rule: Rule, table: Table) -> Rule | None:
    """Rewrite a rule on dummy columns. None if that needs "A or B", as it may with no reference column."""
    conditions: list[Condition] = []
    for name in rule.columns:
        own = _dummy_conditions(rule, table.one_hots[name], table) if name in table.merged else rule.on(name).conditions
        if not own:
            return None
        conditions += own
    return Rule(tuple(conditions))


def on_variables(rule: Rule, table: Table) -> Rule:
    """Rewrite a rule's conditions on dummy columns as one condition on each one-hot variable."""
    conditions: list[Condition] = []
    for feature in dict.fromkeys(map(table.feature_of, rule.columns)):
        own = rule.on(feature, *table.columns_of([feature]))
        merged = own.columns != (feature,) and _level_condition(own, table.one_hots[feature], table)
        conditions += [merged] if merged else own.conditions
    return Rule(tuple(conditions))


def _dummy_conditions(rule: Rule, variable: Variable, table: Table) -> tuple[Condition, ...]:
    """The conditions on dummies that select the same levels as the rule, or none if no conjunction does."""
    *meets, blank = admitted(rule, _levels(variable)).tolist()
    chosen = [level for level, met in zip(variable.levels, meets, strict=True) if met]
    if not chosen or all(meets):
        exact = not variable.irregular and blank != bool(chosen)
        return (Condition(variable.columns[0], "missing" if blank else "not missing"),) if exact else ()
    on = set(chosen[0].on).intersection(*(level.on for level in chosen))
    off = set(variable.columns).difference(*(level.on for level in chosen))
    for needed in (set(), off):
        meeting = [level for level in variable.levels if on.issubset(level.on) and needed.isdisjoint(level.on)]
        if meeting == chosen:
            return tuple(_switched(table.columns[name], on=name in on) for name in sorted(on | needed))
    return ()


def _switched(dummy: Column, *, on: bool) -> Condition:
    low, high = dummy.value(0), dummy.value(1)
    if isinstance(low, float) or isinstance(high, float):  # standardised: a cut is safer than seventeen digits
        return Condition(dummy.name, ">=" if on else "<", roundest_between(float(low), float(high)))
    return Condition(dummy.name, "==", high if on else low)


def _level_condition(rule: Rule, variable: Variable, table: Table) -> Condition | None:
    """Merge conditions on a variable's dummies into one on its levels. None if they contradict each other."""
    name, (*meets, blank) = variable.name, admitted(rule, _levels(variable)).tolist()
    states = {dummy: admitted(rule, table.columns[dummy]) for dummy in rule.without(name).columns}

    def holds(level: Level) -> bool:
        return all(state[int(dummy in level.on)] for dummy, state in states.items())

    chosen = tuple(level.name for level, met in zip(variable.levels, meets, strict=True) if met and holds(level))
    rest = tuple(level.name for level in variable.levels if level.name not in chosen)
    if not chosen:
        return Condition(name, "missing") if blank and all(state[-1] for state in states.values()) else None
    if not rest:
        return Condition(name, "not missing")
    if len(chosen) == 1 or len(rest) == 1:
        return Condition(name, "==", chosen[0]) if len(chosen) == 1 else Condition(name, "!=", rest[0])
    return Condition(name, "in", chosen) if len(chosen) <= len(rest) else Condition(name, "not in", rest)


def _levels(variable: Variable) -> Column:
    """The variable's values, without its rows."""
    names = np.array([level.name for level in variable.levels], dtype=object)
    return Column(variable.name, "category", np.empty(0, dtype=np.int32), names)

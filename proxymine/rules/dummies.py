"""Translates between a rule on one-hot variables, ``school == "Abbey"``, and the same rule on the table's columns."""

import numpy as np

from proxymine.data.results import Level, Variable
from proxymine.data.table import Column, Table
from proxymine.rules.bins import roundest_between
from proxymine.rules.cover import admitted
from proxymine.rules.rule import Condition, Rule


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

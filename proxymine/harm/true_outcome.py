"""The true outcome, as every command takes it: ``COL``, ``COL=LABEL`` or a rule about one column."""

import re
from dataclasses import dataclass

from proxymine.data.table import MISSING, Column, Table
from proxymine.data.values import code_of
from proxymine.errors import InputError, suggest
from proxymine.models.labels import DIRECTIONS, is_label, is_number
from proxymine.rules.bind import bind_rule
from proxymine.rules.rule import Condition, Rule, Scalar
from proxymine.rules.text import format_rule, parse_rule

_SIGN = re.compile(r"[=<>≠≤≥]| (?:in|is|contains) ")
_LONE_EQUALS = re.compile(r"(?<![=<>!])=(?!=)")


@dataclass(frozen=True, eq=False)
class TrueOutcome:
    column: Column
    stated: Rule | None
    """The values for which the favourable decision is the right one, if the setting says."""

    @property
    def name(self) -> str:
        return format_rule(self.stated) if self.stated else self.column.name

    def rule(self, favourable: str | None) -> Rule:
        """Those stated, or else the one that ``--favourable`` names."""
        if self.stated:
            return self.stated
        column = self.column
        if not len(column.values):
            raise InputError(f"The outcome {column.name!r} is empty. Name a column that holds the true outcome.")
        values = [column.value(code) for code in range(len(column.values))]
        named = _labelled(column, favourable) if favourable else None
        if named is None and favourable in DIRECTIONS and len(values) <= 2 and all(map(is_number, values)):
            named = values[-1 if favourable == "high" else 0]
        if named is not None:
            return Rule((Condition(column.name, "==", named),))
        example = f"{column.name}=LABEL"
        if column.ordered:
            middle = Condition(column.name, "<=" if favourable == "low" else ">=", values[len(values) // 2])
            example = f"'{format_rule(Rule((middle,)))}'"
        raise InputError(
            f"--favourable {favourable} does not say for which values of {column.name!r} the favourable decision is "
            f"the right one. Give them in the form --outcome {example}."
        )


def may_state_values(text: str) -> bool:
    return bool(_SIGN.search(text))


def read_outcome(table: Table, text: str) -> TrueOutcome:
    """A name or a label may hold signs itself, as in ``income=<=50K``, so the table's names decide."""
    if (column := _column(table, text)) or not may_state_values(text):
        return TrueOutcome(column or table.column(text, "--outcome"), None)
    for sign in _LONE_EQUALS.finditer(text):
        if column := _column(table, text[: sign.start()].strip()):
            label = text[sign.end() :].strip()
            if (value := _labelled(column, label)) is None:
                hint = suggest(label, column.levels)
                raise InputError(f"The outcome {column.name!r} never holds {label!r}. Check --outcome. {hint}")
            return TrueOutcome(column, Rule((Condition(column.name, "==", value),)))
    rule = parse_rule(text)
    name, *others = table.names(rule.columns, "--outcome")
    if others:
        raise InputError(f"--outcome must be a rule about the outcome, {name!r}, and no other column.")
    return TrueOutcome(table.columns[name], bind_rule(rule, table))


def _column(table: Table, name: str) -> Column | None:
    try:
        return table.column(name, "--outcome")
    except InputError:
        return None


def _labelled(column: Column, label: str) -> Scalar | None:
    code = code_of(column, label)
    if code is not None and code != MISSING:
        return column.value(code)
    return next((value for value in map(column.value, range(len(column.values))) if is_label(value, label)), None)

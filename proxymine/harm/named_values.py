"""A true outcome or a recorded decision, as a setting names it: ``COL``, ``COL=LABEL`` or a rule about one column."""

import re
from dataclasses import dataclass

from proxymine.data.inference.answers import refuse_look_alikes
from proxymine.data.names import leading_name
from proxymine.data.table import FEW_LEVELS, MISSING, Column, Mask, Table
from proxymine.data.values import code_of
from proxymine.data.words import fold_label
from proxymine.errors import InputError, suggest
from proxymine.models.labels import DIRECTIONS, is_label, is_number
from proxymine.rules.bind import bind_rule
from proxymine.rules.cover import admitted
from proxymine.rules.rule import Condition, Rule, Scalar
from proxymine.rules.text import format_rule, parse_rule

_SIGN = re.compile(r"[=<>≠≤≥]| (?:in|is|contains) ")
_LONE_EQUALS = re.compile(r"(?<![=<>!])=(?!=)")


class Unstated(InputError):
    """Nothing says which outcomes deserve the favourable decision. Only some analyses need to know."""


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
            refuse_other_spellings(column, column.values == named)
            return Rule((Condition(column.name, "==", named),))
        example = f"{column.name}=LABEL"
        if column.ordered:
            middle = Condition(column.name, "<=" if favourable == "low" else ">=", values[len(values) // 2])
            example = f"'{format_rule(Rule((middle,)))}'"
        raise Unstated(
            f"--favourable {favourable} does not say for which values of {column.name!r} the favourable decision is "
            f"the right one. Give them in the form --outcome {example}."
        )


def named_column(table: Table, text: str, flag: str) -> Column:
    """The column that ``COL``, ``COL=LABEL`` or a rule is about. This reads no rows."""
    if name := leading_name(text, [*table.columns, *table.merged]):
        return table.column(name)
    labelled = _LONE_EQUALS.search(text) or not _SIGN.search(text)
    return table.column(text.partition("=")[0].strip() if labelled else parse_rule(text).columns[0], flag)


def label_in(text: str, column: Column) -> str | None:
    """That of ``COL=LABEL``. A name or a label may hold signs itself, as in ``income=<=50K``."""
    signs = (
        sign for sign in _LONE_EQUALS.finditer(text) if fold_label(text[: sign.start()]) == fold_label(column.name)
    )
    return next((text[sign.end() :].strip() for sign in signs), None)


def stated_values(table: Table, text: str, flag: str) -> Rule | None:
    """The values that a setting names, as a rule. None if it names only the column."""
    column = named_column(table, text, flag)
    if fold_label(text) == fold_label(column.name):
        return None
    if (label := label_in(text, column)) is not None:
        if (value := _labelled(column, label)) is None:
            hint = suggest(label, column.levels)
            raise InputError(f"Column {column.name!r} never holds {label!r}. Check {flag}. {hint}")
        rule = Rule((Condition(column.name, "==", value),))
    elif not _SIGN.search(text):
        raise InputError(f"The table has no column {text!r} (named by {flag}). {suggest(text, table.columns)}")
    elif table.names((rule := parse_rule(text)).columns, flag) != (column.name,):
        raise InputError(f"{flag} must be a rule about {column.name!r}, and no other column.")
    return bind_rule(rule, table)


def read_outcome(table: Table, text: str) -> TrueOutcome:
    outcome = TrueOutcome(named_column(table, text, "--outcome"), stated_values(table, text, "--outcome"))
    if outcome.stated:
        refuse_other_spellings(outcome.column, admitted(outcome.stated, outcome.column)[:-1])
    return outcome


def refuse_other_spellings(column: Column, named: Mask, rest: Mask | None = None) -> None:
    """A value that only seems another than the ``named`` ones would put its holders on the wrong side."""
    if column.kind == "category" and not column.verbatim and column.distinct <= FEW_LEVELS:
        refuse_look_alikes(
            column.name, column.values[named].tolist(), column.values[~named if rest is None else rest].tolist()
        )


def _labelled(column: Column, label: str) -> Scalar | None:
    code = code_of(column, label)
    if code is not None and code != MISSING:
        return column.value(code)
    return next((value for value in map(column.value, range(len(column.values))) if is_label(value, label)), None)

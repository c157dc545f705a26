"""A true outcome or a recorded decision, as a setting names it: ``COL``, ``COL=LABEL`` or a rule about one column."""

import re
from dataclasses import dataclass

import numpy as np

from proxymine.data.inference.answers import needs_its_question, refuse_look_alikes
from proxymine.data.names import leading_name
from proxymine.data.table import FEW_LEVELS, MISSING, Column, Mask, Table
from proxymine.data.values import code_of, listed_labels
from proxymine.data.words import fold_label
from proxymine.errors import InputError, suggest
from proxymine.models.labels import DIRECTIONS, either, is_label
from proxymine.notices import Notice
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

    def rule(self, favourable: str | None, *, checked: bool = False) -> Rule:
        """The good values: those stated, or else those that ``--favourable`` names in words of their own.

        A label such as 1 or "yes" may mean approval for the model and default in this column. So it is taken only
        by a caller that then has it ``checked`` against the model's scores.
        """
        column, rule = self.column, self.stated
        if not column.distinct:
            raise InputError(f"The outcome {column.name!r} is empty. Name a column that holds the true outcome.")
        if not rule and favourable and favourable not in DIRECTIONS:
            values = _named_values(column, favourable)
            if None not in values.values() and (checked or not any(map(needs_its_question, values))):
                rule = _any_of(column, values)
        if not rule:
            example = f"{column.name}=LABEL"
            if column.ordered and column.distinct > 2:
                example = repr(format_rule(Rule((Condition(column.name, ">=", column.value(column.distinct // 2)),))))
            raise Unstated.of(
                "Say which true outcome is the good one, since it is never guessed: {outcome} {}.", example
            )
        good = admitted(rule, column)[:-1]
        refuse_other_spellings(column, good)
        if all(condition.op in ("==", "in") for condition in rule.conditions):
            _refuse_several_others(column, ~good)
        return rule


def _refuse_several_others(column: Column, others: Mask) -> None:
    """Stop if several values are not named as good, since any may be a code for an outcome that is not known."""
    if others.sum() > 1 and not column.kept:
        shown = column.shown((column.value(int(code)) for code in np.flatnonzero(others)), most=8)
        raise InputError(
            f"Beside the good outcome, {column.name!r} holds {shown}.",
            "If one of these means that the outcome is not known, give {missing=}. If all are bad, give {keep=}.",
            f"{column.name}=VALUE",
            column.name,
        )


def named_column(table: Table, text: str, named_by: str) -> Column:
    """The column that ``COL``, ``COL=LABEL`` or a rule is about. This reads no rows."""
    if name := leading_name(text, [*table.columns, *table.merged]):
        return table.column(name)
    labelled = _LONE_EQUALS.search(text) or not _SIGN.search(text)
    return table.column(text.partition("=")[0].strip() if labelled else parse_rule(text).columns[0], named_by)


def label_in(text: str, column: Column) -> str | None:
    """The label of ``COL=LABEL``, or None. A name or a label may hold signs itself, as in ``income=<=50K``."""
    signs = (
        sign for sign in _LONE_EQUALS.finditer(text) if fold_label(text[: sign.start()]) == fold_label(column.name)
    )
    return next((text[sign.end() :].strip() for sign in signs), None)


def stated_values(table: Table, text: str, named_by: str) -> Rule | None:
    """The values that a setting names, as a rule. None if it names only the column."""
    column, setting = named_column(table, text, named_by), Notice.of(named_by)
    if fold_label(text) == fold_label(column.name):
        return None
    if (label := label_in(text, column)) is not None:
        values = _named_values(column, label)
        if absent := [name for name, value in values.items() if value is None]:
            hint = suggest(absent[0], column.levels)
            raise InputError(f"Column {column.name!r} never holds {either(absent)}.", "Check {}. {}", setting, hint)
        rule = _any_of(column, values)
    elif not _SIGN.search(text):
        raise InputError.of(
            "The table has no column {!r} (named by {}). {}", text, setting, suggest(text, table.columns)
        )
    elif table.names((rule := parse_rule(text)).columns, named_by) != (column.name,):
        raise InputError.of("{} must be a rule about {!r}, and no other column.", setting, column.name)
    return bind_rule(rule, table)


def read_outcome(table: Table, text: str) -> TrueOutcome:
    outcome = TrueOutcome(named_column(table, text, "{outcome}"), stated_values(table, text, "{outcome}"))
    if outcome.stated:
        refuse_other_spellings(outcome.column, admitted(outcome.stated, outcome.column)[:-1])
    return outcome


def refuse_other_spellings(column: Column, named: Mask, rest: Mask | None = None) -> None:
    """Stop at a value that looks like one of the ``named``, since its holders would land on the wrong side."""
    if column.kind == "category" and not column.verbatim and column.distinct <= FEW_LEVELS:
        refuse_look_alikes(
            column.name, column.values[named].tolist(), column.values[~named if rest is None else rest].tolist()
        )


def _named_values(column: Column, text: str) -> dict[str, Scalar | None]:
    """For each label in the text, the column's value, or None if it has none such."""
    labels = listed_labels(text, lambda label: _labelled(column, label) is not None)
    return {label: _labelled(column, label) for label in labels}


def _any_of(column: Column, named: dict[str, Scalar | None]) -> Rule:
    values = tuple(value for value in named.values() if value is not None)
    return Rule((Condition(column.name, "in", values) if values[1:] else Condition(column.name, "==", values[0]),))


def _labelled(column: Column, label: str) -> Scalar | None:
    code = code_of(column, label)
    if code is not None and code != MISSING:
        return column.value(code)
    return next((value for value in map(column.value, range(len(column.values))) if is_label(value, label)), None)

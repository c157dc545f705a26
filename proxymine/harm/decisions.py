"""Recorded decisions and true outcomes, as settings name them: ``COL``, ``COL=LABEL`` or a rule about one column."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from proxymine.data.inference.answers import needs_its_question, refuse_likely_codes, refuse_look_alikes, unknown_among
from proxymine.data.inference.declared import code_of, listed_labels
from proxymine.data.names import leading_name
from proxymine.data.table import FEW_LEVELS, MISSING, RARE, Column, Ints, Mask, Table, people_in
from proxymine.data.variables.arithmetic import Floats
from proxymine.data.words import fold_label
from proxymine.errors import InputError, suggest
from proxymine.harm.results import GroupRate, Rate, RecordedDecisions
from proxymine.models.labels import DIRECTIONS, either, is_label
from proxymine.models.results import Cut
from proxymine.models.top import reaching, read_top
from proxymine.notices import Notice, Setting
from proxymine.rules.bind import bind_rule
from proxymine.rules.characteristics import FEW_VALUES
from proxymine.rules.cover import admitted
from proxymine.rules.groups import Characteristic
from proxymine.rules.rule import Condition, Rule, Scalar
from proxymine.rules.text import format_rule, parse_rule
from proxymine.settings.declared import Settings

_SIGN = re.compile(r"[=<>≠≤≥]| (?:in|is|contains) ")
_LONE_EQUALS = re.compile(r"(?<![=<>!])=(?!=)")


@dataclass(frozen=True, eq=False)
class Recorded:
    """The column named by ``--decision``."""

    column: str
    rule: str | None
    """None, like ``favourable``, if it holds scores and there is no threshold."""
    known: Mask
    favourable: Mask | None
    scores: Floats | None = None
    higher_is_favourable: bool = True
    read_as_adverse: tuple[str, ...] = ()
    sides: tuple[tuple[Condition, ...], tuple[Condition, ...]] = ((), ())
    """The favourable values and the adverse ones, for the report to name."""
    counts: Ints | None = None
    cuts: tuple[Cut, ...] = ()

    def people(self, rows: Mask) -> int:
        return people_in(rows, self.counts)

    def rate(self, rows: Mask) -> Rate:
        assert self.favourable is not None
        return Rate(rows=self.people(rows & self.known), favourable=self.people(rows & self.favourable))

    def at(self, rows: slice) -> "Recorded":
        favourable = None if self.favourable is None else self.favourable[rows].copy()
        return replace(self, known=self.known[rows].copy(), favourable=favourable, scores=None)

    def summary(self, characteristics: Sequence[Characteristic]) -> RecordedDecisions:
        """What the record says of the column: how it was read, and how many of each group it favours."""
        groups = []
        for characteristic in characteristics:
            for group in characteristic.groups:
                if (rate := self.rate(np.isin(characteristic.codes, group.classes))).rows:
                    groups.append(GroupRate(protected=characteristic.name, group=group.name, **vars(rate)))
        return RecordedDecisions(
            column=self.column,
            decision_rule=self.rule or "",
            read_as_adverse=self.read_as_adverse,
            missing=self.people(~self.known),
            favourable_values=self.sides[0],
            adverse_values=self.sides[1],
            top=self.cuts,
            groups=tuple(groups),
            **vars(self.rate(self.known)),
        )


def decision_column(table: Table, settings: Settings) -> Column | None:
    """The column that ``--decision`` or ``--adverse`` names, if either is given. This reads no rows."""
    given = (("{decision}", settings.decision), ("{adverse}", settings.adverse))
    columns = [named_column(table, text, flag) for flag, text in given if text]
    if len({column.name for column in columns}) > 1:
        raise InputError.of(
            "{decision} is about {!r} and {adverse} about {!r}. Name one column.", columns[0].name, columns[1].name
        )
    return columns[0] if columns else None


def read_decisions(table: Table, settings: Settings) -> Recorded:
    """Read that column, and refuse a cut that everybody falls on one side of, since it would show no gap."""
    column = decision_column(table, settings)
    assert column
    recorded = _read_column(column, table, settings)
    scored, codes = recorded.scores is not None, column.codes[recorded.known & (column.codes >= 0)]
    if recorded.favourable is None or not (len(codes) and column.ordered and (scored or column.distinct > 1)):
        return recorded
    if (favoured := recorded.favourable[recorded.known]).all() == favoured.any():
        raise InputError(
            f"{column.name!r} runs from {column.value(int(codes.min()))} to {column.value(int(codes.max()))}, so "
            f"{'everybody' if favoured.all() else 'nobody'} gets the favourable decision ({recorded.rule}), and no "
            "gap could show.",
            "Correct {}. If the cut is meant for a model's score on another scale, leave out {decision}.",
            Setting("top" if recorded.cuts else "threshold" if scored else "decision"),
            column=column.name,
        )
    return recorded


def _read_column(column: Column, table: Table, settings: Settings) -> Recorded:
    """The column as decisions or, for a setting such as ``score=high``, as scores with any cut applied."""
    text = settings.decision
    name, adverse = column.name, stated_values(table, settings.adverse, "{adverse}") if settings.adverse else None
    if settings.adverse and not adverse:
        raise InputError.of("Say which recorded decision is adverse: {adverse} {}=LABEL.", name)
    if text and fold_label(text) == fold_label(name):
        if not (adverse or settings.favourable):
            raise InputError.of(
                "Say which recorded decision is favourable, since it is never guessed: {decision} {}=LABEL.", name
            )
        text = None if adverse else f"{name}={settings.favourable}"
    label = label_in(text, column) if text else None
    if label in DIRECTIONS and (column.kind == "number" or all(isinstance(value, bool) for value in column.values)):
        # Two values are decisions, unless they are numbers other than 0 and 1 and a cut is given.
        is_cut = (settings.threshold, settings.top) != (None, None) and column.values.tolist() != [0, 1]
        if column.distinct != 2 or (column.kind == "number" and is_cut):
            scores = _scores(column, label == "high", settings.threshold)
            return scores if settings.top is None else _ranked(scores, settings.top, table)
        text = f"{name}={column.value(int(label == 'high'))}"
    return _decisions(column, stated_values(table, text, "{decision}") if text else None, adverse)


def _ranked(recorded: Recorded, text: str, table: Table) -> Recorded:
    """Recorded scores with the decisions that ``--top`` makes of them. A row with no score is on no list."""
    assert recorded.scores is not None
    top, high, lists = read_top(text, table), recorded.higher_is_favourable, np.where(recorded.known, 0, -1)
    if top.column:
        column = table.column(top.column)
        lists = np.where(recorded.known, top.lists_of(pd.Series(column.values))[column.codes], -1)
    cuts = top.cuts(recorded.scores, lists, recorded.counts, high=high)
    favourable = reaching(cuts, recorded.scores, lists, high=high)
    return replace(recorded, rule=f"{recorded.column} is in {top}", favourable=favourable, cuts=cuts)


def _decisions(column: Column, favourable: Rule | None, adverse: Rule | None) -> Recorded:
    """Split a column's values into favourable and adverse. A side that is not named takes every other value."""
    name, filled = column.name, np.arange(column.distinct + 1) < column.distinct
    good, bad = (admitted(rule, column) if rule else np.zeros_like(filled) for rule in (favourable, adverse))
    if (good & bad).any():
        raise InputError.of("{decision} and {adverse} both take in the same value of {!r}. Name each value once.", name)
    rest = filled & ~good & ~bad
    refuse_other_spellings(column, (good | bad)[:-1], rest[:-1])
    if column.distinct == 1 and column.missing and not (good | bad)[-1]:
        blank = Setting("adverse" if favourable else "decision", format_rule(Rule((Condition(name, "missing"),))))
        cause = f"Column {name!r} has one value and blanks, so there is nothing to compare."
        raise InputError(cause, "If a blank is the other decision, give {}.", blank)
    good, bad = good if favourable else rest, bad if adverse else rest
    rule = format_rule(favourable) if favourable else f"anything but {format_rule(adverse or Rule(()))}"
    if good.sum() == 1 and not good[-1]:
        rule = f"{name} = {column.value(int(good.argmax()))}"
    listed = () if adverse else _worth_listing(column, rest[:-1])
    sides = _values(column, favourable, good), _values(column, adverse, bad)
    known, favoured = (good | bad)[column.codes], good[column.codes]
    return Recorded(name, rule, known, favoured, read_as_adverse=listed, sides=sides, counts=column.row_counts)


def _values(column: Column, stated: Rule | None, side: Mask) -> tuple[Condition, ...]:
    """The conditions by which the report names one side: its only value, or else the rule that was stated."""
    if side.sum() == 1 and side[:-1].any() and (stated or column.showable[side[:-1]].all()):
        return (Condition(column.name, "==", column.value(int(side.argmax()))),)
    return stated.conditions if stated else ()


def _worth_listing(column: Column, adverse: Mask) -> tuple[str, ...]:
    """The values taken as adverse, for the report. Empty for one plain value, or for a number with many."""
    if column.ordered and column.distinct > FEW_VALUES:
        return ()
    named = [str(column.value(int(code))) for code in np.flatnonzero(adverse & column.showable)]
    if adverse.sum() == 1 and not unknown_among(named, column.name):
        return ()
    return (*named, *([RARE] if len(named) < adverse.sum() else []))


def _scores(column: Column, high: bool, threshold: float | None) -> Recorded:
    """A column as scores, and as decisions too if there is a threshold. ``high`` says which end is favourable."""
    scores = np.append(column.values.astype(np.float64), np.nan)[column.codes]
    refuse_likely_codes(column)
    recorded = Recorded(column.name, None, np.isfinite(scores), None, scores, high, counts=column.row_counts)
    if threshold is None:
        return recorded
    cut = int(threshold) if threshold.is_integer() else threshold
    above, below = (Condition(column.name, ">=", cut),), (Condition(column.name, "<", cut),)
    good, bad = (above, below) if high else (below, above)
    rule, favourable = f"{column.name} {good[0].op} {threshold:.15g}", recorded.known & ((scores >= threshold) == high)
    return replace(recorded, rule=rule, favourable=favourable, sides=(good, bad))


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
        if all(condition.op in ("==", "in") for condition in rule.conditions) and (~good).sum() > 1 and not column.kept:
            others = column.shown((column.value(int(code)) for code in np.flatnonzero(~good)), most=8)
            raise InputError(
                f"Beside the good outcome, {column.name!r} holds {others}.",
                "If one of these means that the outcome is not known, give {missing=}. If all are bad, give {keep=}.",
                f"{column.name}=VALUE",
                column.name,
            )
        return rule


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


def _any_of(column: Column, named: dict[str, Scalar | None]) -> Rule:
    values = tuple(value for value in named.values() if value is not None)
    return Rule((Condition(column.name, "in", values) if values[1:] else Condition(column.name, "==", values[0]),))


def _named_values(column: Column, text: str) -> dict[str, Scalar | None]:
    """For each label in the text, the column's value, or None if it has none such."""

    def value_of(label: str) -> Scalar | None:
        if (code := code_of(column, label)) is not None and code != MISSING:
            return column.value(code)
        return next((value for value in map(column.value, range(column.distinct)) if is_label(value, label)), None)

    return {label: value_of(label) for label in listed_labels(text, lambda label: value_of(label) is not None)}

"""The decisions or scores on record, as ``--decision`` and ``--adverse`` name them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from proxymine.data.inference.answers import refuse_likely_codes, unknown_among
from proxymine.data.table import RARE, Column, Ints, Mask, Table, people_in
from proxymine.data.variables.arithmetic import Floats
from proxymine.data.words import fold_label
from proxymine.errors import InputError
from proxymine.harm.named_values import label_in, named_column, refuse_other_spellings, stated_values
from proxymine.harm.results import GroupRate, Rate, RecordedDecisions
from proxymine.models.labels import DIRECTIONS
from proxymine.models.results import Cut
from proxymine.models.top import reaching, read_top
from proxymine.notices import Setting
from proxymine.rules.characteristics import FEW_VALUES
from proxymine.rules.cover import admitted
from proxymine.rules.groups import Characteristic
from proxymine.rules.rule import Condition, Rule
from proxymine.rules.text import format_rule
from proxymine.settings.declared import Settings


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
        groups = [
            GroupRate(
                protected=characteristic.name,
                group=group.name,
                **vars(self.rate(np.isin(characteristic.codes, group.classes))),
            )
            for characteristic in characteristics
            for group in characteristic.groups
        ]
        return RecordedDecisions(
            column=self.column,
            decision_rule=self.rule or "",
            read_as_adverse=self.read_as_adverse,
            missing=self.people(~self.known),
            favourable_values=self.sides[0],
            adverse_values=self.sides[1],
            top=self.cuts,
            groups=tuple(group for group in groups if group.rows),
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
        if column.distinct != 2 or (column.kind == "number" and _is_cut(column, settings)):
            scores = _scores(column, label == "high", settings.threshold)
            return scores if settings.top is None else _ranked(scores, settings.top, table)
        text = f"{name}={column.value(int(label == 'high'))}"
    return _decisions(column, stated_values(table, text, "{decision}") if text else None, adverse)


def _is_cut(column: Column, settings: Settings) -> bool:
    """Whether a threshold or ``--top`` makes scores of a column with two values. Never so for 0 and 1."""
    return (settings.threshold, settings.top) != (None, None) and column.values.tolist() != [0, 1]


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
    known, favourable, rule = np.isfinite(scores), None, None
    sides: tuple[tuple[Condition, ...], tuple[Condition, ...]] = (), ()
    if threshold is not None:
        cut = int(threshold) if threshold.is_integer() else threshold
        above, below = (Condition(column.name, ">=", cut),), (Condition(column.name, "<", cut),)
        sides = (above, below) if high else (below, above)
        favourable, rule = (
            known & ((scores >= threshold) == high),
            f"{column.name} {'>=' if high else '<'} {threshold:.15g}",
        )
    return Recorded(column.name, rule, known, favourable, scores, high, sides=sides, counts=column.row_counts)

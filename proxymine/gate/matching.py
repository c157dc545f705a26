"""Whether a baseline entry and one of today's rules are the same finding, judged on today's table."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from proxymine.data.table import Table
from proxymine.errors import InputError
from proxymine.gate.baseline import Entry
from proxymine.gate.subjects import Direct, Reviewed
from proxymine.record.record import Tested
from proxymine.rules.bind import bind_rule
from proxymine.rules.characteristics import read_characteristics
from proxymine.rules.cover import covered
from proxymine.rules.dummies import on_variables
from proxymine.rules.groups import Characteristic
from proxymine.rules.rule import Link, Rule, Scalar
from proxymine.rules.text import format_name, parse_rule
from proxymine.settings.declared import Settings

Rows = NDArray[np.bool_]
REVIEWED_ROWS = 0.8  # of today's rule, at least this share must lie inside the reviewed one
KEPT_ROWS = 0.5  # and it must keep this share of the reviewed one
SAME_BAND = 0.6  # Jaccard overlap, on both sides of the line


class Matcher:
    def __init__(self, table: Table, settings: Settings, entries: Sequence[Entry]) -> None:
        self._table = table
        characteristics = read_characteristics(table, settings.protected, settings.bands)
        self._characteristics = {item.name: item for item in characteristics}
        self._entries = [(entry, rule) for entry in entries if entry.rule and (rule := self._fitted(entry.rule))]
        self._direct = [entry for entry in entries if entry.direct]

    def __call__(self, today: Reviewed) -> list[Entry]:
        if isinstance(today, Direct):
            return [entry for entry in self._direct if (entry.protected, str(entry.group)) == today.key]
        characteristic = self._characteristics[today.protected]
        known = characteristic.codes >= 0
        rows = covered(today.rule, self._table)[known]
        return [
            entry
            for entry, rule in self._entries
            if entry.protected == today.protected
            and _same_criterion(rule, today)
            and _same_rows(covered(rule, self._table)[known], rows)
            and self._same_line(characteristic, entry, today)
        ]

    def _fitted(self, text: str) -> Rule | None:
        """None if the rule means nothing on this table. A level that is absent today just covers nobody."""
        with suppress(InputError):
            return on_variables(bind_rule(parse_rule(text), self._table), self._table)
        with suppress(InputError):
            covered(rule := parse_rule(text), self._table)
            return rule
        return None

    def _same_line(self, characteristic: Characteristic, entry: Entry, today: Tested) -> bool:
        """Whether both bar the same people: "only A" can be "never B", and a band's edge can move."""
        then = self._barred(characteristic, entry.group, entry.link)
        now = self._barred(characteristic, today.group, today.link)
        if then is None or now is None:
            return False
        if characteristic.groups[0].shape == "level":
            return bool((then == now).all())
        return min(_jaccard(then, now), _jaccard(~then, ~now)) >= SAME_BAND

    def _barred(self, characteristic: Characteristic, name: Scalar, link: Link) -> Rows | None:
        group = next((group for group in characteristic.groups if str(group.name) == str(name)), None)
        if group:
            inside = np.isin(characteristic.codes, group.classes)
        elif characteristic.groups[0].shape != "level" and (band := self._band(characteristic.name, str(name))):
            inside = covered(band, self._table)
        else:
            return None
        return (~inside if link == "only" else inside)[characteristic.codes >= 0]

    def _band(self, column: str, name: str) -> Rule | None:
        """A band from another table's grid. Its name is a rule but for the quoting."""
        return self._fitted(name.replace(column, format_name(column), 1))


def _same_criterion(reviewed: Rule, today: Tested) -> bool:
    """A model that reaches the same people through another column is doing something new.

    Columns that restate each other are changed together in the use test, so there either one stands for both.
    """
    criterion = set(today.use.criterion or today.rule.columns)
    return len(criterion - set(reviewed.columns)) <= len(set(reviewed.columns) & set(today.use.linked))


def _same_rows(reviewed: Rows, today: Rows) -> bool:
    shared = np.count_nonzero(reviewed & today)
    if not shared or shared < REVIEWED_ROWS * today.sum() or shared < KEPT_ROWS * reviewed.sum():
        return False
    # Any two rules that cover nearly everyone overlap. They differ in whom they leave out.
    return bool(reviewed.mean() <= 0.5 or _jaccard(~reviewed, ~today) >= KEPT_ROWS)


def _jaccard(first: Rows, second: Rows) -> float:
    either = np.count_nonzero(first | second)
    return float(np.count_nonzero(first & second) / either) if either else 1.0

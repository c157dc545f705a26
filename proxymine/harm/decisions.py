"""The decisions or scores on record, as ``--decision`` names them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from proxymine.data.table import MISSING, Column, Mask, Table
from proxymine.data.values import code_of
from proxymine.data.variables.arithmetic import Floats
from proxymine.errors import InputError, suggest
from proxymine.harm.results import GroupRate, Rate, RecordedDecisions
from proxymine.models.labels import DIRECTIONS
from proxymine.rules.groups import Characteristic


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

    def rate(self, rows: Mask) -> Rate:
        assert self.favourable is not None
        return Rate(rows=int((rows & self.known).sum()), favourable=int((rows & self.favourable).sum()))

    def at(self, rows: slice) -> "Recorded":
        favourable = None if self.favourable is None else self.favourable[rows].copy()
        return replace(self, known=self.known[rows].copy(), favourable=favourable, scores=None)

    def summary(self, characteristics: Sequence[Characteristic]) -> RecordedDecisions:
        groups = [
            GroupRate(protected=one.name, group=group.name, **vars(self.rate(np.isin(one.codes, group.classes))))
            for one in characteristics
            for group in one.groups
        ]
        return RecordedDecisions(
            column=self.column,
            decision_rule=self.rule or "",
            missing=int((~self.known).sum()),
            groups=tuple(group for group in groups if group.rows),
            **vars(self.rate(self.known)),
        )


def split_decision(table: Table, text: str) -> tuple[Column, str | None]:
    """Read ``COL`` or ``COL=LABEL``. Either part may hold an equals sign itself, as in ``income=<=50K``."""
    for place in (place for place, character in enumerate(text) if character == "=" and text not in table.columns):
        if text[:place].strip() in table.columns:
            return table.columns[text[:place].strip()], text[place + 1 :].strip()
    return table.column(text if text in table.columns else text.partition("=")[0], "--decision"), None


def read_decisions(table: Table, text: str, favourable: str | None, threshold: float | None) -> Recorded:
    column, label = split_decision(table, text)
    name, label = column.name, label or favourable
    if not label:
        raise InputError(
            f"Say which recorded decision is favourable, since it is never guessed: --decision {name}=LABEL."
        )
    code = code_of(column, label)
    if code is None and label.casefold() in ("true", "false", "1", "0"):
        code = code_of(column, {"true": "1", "false": "0", "1": "true", "0": "false"}[label.casefold()])
    if code is not None and code != MISSING:
        wanted, rule = np.arange(len(column.values)) == code, f"{name} = {column.value(code)}"
    elif label in DIRECTIONS and (column.kind == "number" or all(isinstance(one, bool) for one in column.values)):
        if len(column.values) != 2:
            return _scores(column, label == "high", threshold)
        wanted, rule = np.arange(2) == (label == "high"), f"{name} = {column.value(int(label == 'high'))}"
    else:
        raise InputError(
            f"Column {name!r} never holds {label!r}. Name its favourable value: --decision {name}=LABEL. "
            f"{suggest(label, map(str, column.values))}"
        )
    return Recorded(name, rule, column.codes != MISSING, np.append(wanted, False)[column.codes])


def _scores(column: Column, high: bool, threshold: float | None) -> Recorded:
    scores = np.append(column.values.astype(np.float64), np.nan)[column.codes]
    known, favourable, rule = np.isfinite(scores), None, None
    if threshold is not None:
        favourable, rule = (
            known & ((scores >= threshold) == high),
            f"{column.name} {'>=' if high else '<'} {threshold:.15g}",
        )
    return Recorded(column.name, rule, known, favourable, scores, high)

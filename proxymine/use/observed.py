"""What can be counted without a model: who is on each side of a criterion, and their recorded decisions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from proxymine.capacity.bounds import strength, strength_bound
from proxymine.capacity.grading import Thresholds, surprise
from proxymine.data.store import Partitioned, Store
from proxymine.data.table import MISSING, Column, Table
from proxymine.data.variables.arithmetic import Floats
from proxymine.errors import InputError, suggest
from proxymine.models.labels import DIRECTIONS
from proxymine.rules.cover import covered
from proxymine.rules.groups import Characteristic, Group, Target
from proxymine.rules.rule import Rule
from proxymine.use.comparators import Mask
from proxymine.use.named import code_of
from proxymine.use.results import Applied, Correspondence, GroupRate, Observed, Rate, RecordedDecisions, SideCounts, Use

IGNORED = 0.1
"""A condition is all but ignored if its effect is under this share of the largest one's."""
LINKED = 0.001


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
        if not np.isfinite(threshold):
            raise InputError(f"--threshold must be a finite number, not {threshold}.")
        favourable, rule = (
            known & ((scores >= threshold) == high),
            f"{column.name} {'>=' if high else '<'} {threshold:.15g}",
        )
    return Recorded(column.name, rule, known, favourable, scores, high)


def observe(
    use: Use,
    rule: Rule,
    target: Target,
    store: Store,
    characteristic: Partitioned,
    recorded: Partitioned | None,
    thresholds: Thresholds,
) -> Use:
    """Add the counts within the rule's context, as ``use.roles`` defines it."""
    group = target.group
    names = [role.column for role in use.roles if role.role == "criterion"]
    if not names:
        return use
    parts = [store.partitions, characteristic, *([recorded] if recorded else [])]
    counts = store.sum(_count, *parts, context=rule.without(*names), criterion=rule.on(*names), group=group)
    inside, outside = (SideCounts(meeting=meeting, not_meeting=rest) for meeting, rest in counts[..., 0].tolist())
    use = replace(use, correspondence=Correspondence(group=inside, others=outside))
    if used := _applied(use):
        alone, within = (
            store.sum(_count, *parts[:2], context=context, criterion=rule.on(*used), group=group)[..., 0]
            for context in (Rule(()), rule.without(*used))
        )
        step = 1 if target.link == "only" else -1
        use = replace(use, applied=_judge_applied(used, alone[::step], within[::step], thresholds))
    if recorded is None:
        return use
    both, members, others = (
        [Rate(rows=known, favourable=favourable) for _, known, favourable in side.tolist()]
        for side in (counts.sum(axis=0), *counts)
    )
    observed = Observed(
        meeting=both[0],
        not_meeting=both[1],
        group_meeting=members[0],
        group_not_meeting=members[1],
        others_meeting=others[0],
        others_not_meeting=others[1],
    )
    return replace(use, observed=observed)


def _applied(use: Use) -> tuple[str, ...]:
    """The criterion's columns that move the score, if the model all but ignores the others."""
    names = {role.column for role in use.roles if role.role == "criterion"}
    effects = {str(one.column): abs(one.effect) for one in use.single_conditions if one.column in names}
    used = tuple(name for name, effect in effects.items() if effect > IGNORED * max(effects.values()))
    return used if len(used) < len(effects) == len(names) and use.verdict in ("shown", "mixed") else ()


def _judge_applied(
    columns: tuple[str, ...], alone: NDArray[np.int64], within: NDArray[np.int64], thresholds: Thresholds
) -> Applied:
    """The counts are by the side that can meet the rule or the barred one, and by meeting these conditions or not."""
    marginal, counts = (
        (int(one[:, 0].sum()), int(one[1, 0]), int(one.sum()), int(one[1].sum())) for one in (alone, within)
    )
    # Inside the other conditions fewer people are barred, so the same few exceptions weigh more.
    close = strength(*counts) >= 2 * thresholds.deterministic_strength - 1
    return Applied(
        columns=columns,
        linked=bool(surprise(*marginal) > -np.log(LINKED)),
        close=bool(close and strength_bound(*counts, np.log(0.05)) >= thresholds.deterministic_bound),
    )


def _count(
    table: Table,
    characteristic: Characteristic,
    recorded: Recorded | None = None,
    *,
    context: Rule,
    criterion: Rule,
    group: Group,
) -> NDArray[np.int64]:
    """By the group or the others; by meeting the criterion or not; and for all, the decided and the favoured."""
    target, within, met = Target(characteristic, group, "only"), covered(context, table), covered(criterion, table)
    sides = target.eligible_rows() & within, target.barred_rows() & within
    kinds = (True, recorded.known, recorded.favourable) if recorded and recorded.favourable is not None else (True,)
    return np.array(
        [[[np.count_nonzero(rows & kind) for kind in kinds] for rows in (side & met, side & ~met)] for side in sides]
    )

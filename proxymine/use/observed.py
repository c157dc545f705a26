"""What can be counted without a model: who is on each side of a criterion, and their recorded decisions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from proxymine.capacity.bounds import strength, strength_bound
from proxymine.capacity.grading import fisher_surprisal
from proxymine.data.store import Partitioned, Store
from proxymine.data.table import Table, people_in
from proxymine.harm.decisions import Recorded
from proxymine.harm.results import Rate
from proxymine.rules.cover import covered
from proxymine.rules.groups import Characteristic, Group, Target
from proxymine.rules.rule import Rule
from proxymine.settings.declared import Settings
from proxymine.settings.thresholds import LINKED
from proxymine.use.results import Applied, Correspondence, Observed, SideCounts


@dataclass(frozen=True)
class Counts:
    """Who is on each side of one rule's criterion, by group and by recorded decision."""

    correspondence: Correspondence | None = None
    observed: Observed | None = None
    applied: tuple[Applied, ...] = ()
    """How some of the criterion's conditions would stand, should the model apply only those."""


def count_sides(
    rule: Rule,
    criterion: Sequence[str],
    subsets: Iterable[tuple[str, ...]],
    target: Target,
    store: Store,
    characteristic: Partitioned,
    recorded: Partitioned | None,
    settings: Settings,
) -> Counts:
    """Count each side of the criterion within the rule's context, and grade each of its ``subsets`` as a proxy."""
    if not criterion:
        return Counts()

    def count(context: Rule, columns: Sequence[str], *more: Partitioned) -> NDArray[np.int64]:
        parts = store.partitions, characteristic, *more
        return store.sum(_count, *parts, context=context, criterion=rule.on(*columns), group=target.group)

    def applied(used: tuple[str, ...]) -> Applied:
        """Whether these conditions are linked to the group alone, and are close within the rule's others."""
        alone, within = (_totals(count(context, used)[..., 0], target) for context in (Rule(()), rule.without(*used)))
        # Inside the other conditions fewer people are barred, so the same few exceptions weigh more.
        close = strength(*within) >= 2 * settings.deterministic_strength - 1
        close = close and strength_bound(*within, np.log(settings.alpha)) >= settings.deterministic_bound
        return Applied(columns=used, linked=bool(fisher_surprisal(*alone) > -np.log(LINKED)), close=bool(close))

    counts = count(rule.without(*criterion), criterion, *([recorded] if recorded else []))
    inside, outside = (SideCounts(meeting=meeting, not_meeting=rest) for meeting, rest in counts[..., 0].tolist())
    observed = _observed(counts) if recorded else None
    return Counts(Correspondence(group=inside, others=outside), observed, tuple(map(applied, filter(None, subsets))))


def _observed(counts: NDArray[np.int64]) -> Observed:
    """The rates of favourable recorded decisions, for everyone, the group and the others."""
    both, members, others = (
        [Rate(rows=known, favourable=favourable) for _, known, favourable in side.tolist()]
        for side in (counts.sum(axis=0), *counts)
    )
    return Observed(
        meeting=both[0],
        not_meeting=both[1],
        group_meeting=members[0],
        group_not_meeting=members[1],
        others_meeting=others[0],
        others_not_meeting=others[1],
    )


def _totals(cells: NDArray[np.int64], target: Target) -> tuple[int, int, int, int]:
    """The people covered, the exceptions among them, everyone, and the barred; from counts by group and criterion."""
    barred = cells[1 if target.link == "only" else 0]
    return int(cells[:, 0].sum()), int(barred[0]), int(cells.sum()), int(barred.sum())


def _count(
    table: Table,
    characteristic: Characteristic,
    recorded: Recorded | None = None,
    *,
    context: Rule,
    criterion: Rule,
    group: Group,
) -> NDArray[np.int64]:
    """Count people by the group or the others; by meeting the criterion or not; and as all, decided and favoured."""
    target, within, met = Target(characteristic, group, "only"), covered(context, table), covered(criterion, table)
    sides = target.eligible_rows() & within, target.barred_rows() & within
    kinds = (True, recorded.known, recorded.favourable) if recorded and recorded.favourable is not None else (True,)
    cells = [side & meeting for side in sides for meeting in (met, ~met)]
    return np.array([[people_in(rows & kind, table.counts) for kind in kinds] for rows in cells]).reshape(2, 2, -1)

"""Plans as numbered query rows, so that a use test can wait for someone else to score them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

import numpy as np

from proxymine.data.export import defuse
from proxymine.data.table import Table
from proxymine.models.scorer import Scores
from proxymine.rules.rule import Link
from proxymine.use.answers import Answer
from proxymine.use.changes import Change, to_frame
from proxymine.use.plan import DirectionFacts, Plan, PlannedClaimant, PlannedDirection, Position
from proxymine.use.results import Use

Places = tuple[int, ...]
"""Query rows, counted from 0."""


@dataclass(frozen=True)
class Twins:
    real: Places
    changed: Places


@dataclass(frozen=True)
class Pending:
    """A plan that needs no table any more: only scores for its query rows."""

    use: Use
    link: Link = "only"
    taken_out: tuple[Twins, DirectionFacts] | None = None
    put_in: tuple[Twins, DirectionFacts] | None = None
    claimant: tuple[Twins, Position] | None = None
    further: tuple["Pending", ...] = ()

    def resume(self, scores: Scores, answers: dict[Change, Answer]) -> Plan:
        """The plan again. The answers to its changes are added to ``answers``."""

        def answered(twins: Twins) -> Change:
            change = Change(np.array(twins.real), {})
            answers[change] = Answer(scores.take(change.rows), scores.take(np.array(twins.changed)))
            return change

        taken_out, put_in = (
            PlannedDirection(answered(part[0]), part[1]) if part else None for part in (self.taken_out, self.put_in)
        )
        claimant = PlannedClaimant(answered(self.claimant[0]), self.claimant[1]) if self.claimant else None
        further = tuple(other.resume(scores, answers) for other in self.further)
        return Plan(self.use, self.link, taken_out, put_in, claimant, further=further)


@dataclass(eq=False)
class Queries:
    """Distinct rows, as the text of the columns that are sent."""

    table: Table
    columns: Sequence[str]
    places: dict[tuple[str, ...], int] = field(default_factory=dict)

    def add(self, change: Change) -> Places:
        frame, names = to_frame(change, self.table), list(self.table.columns)
        texts = []
        for name in self.columns:
            cells = frame.iloc[:, names.index(name)]
            pairs = zip(cells.tolist(), cells.isna().tolist(), strict=True)
            texts.append(["" if empty else defuse(_text(cell)) for cell, empty in pairs])
        return tuple(self.places.setdefault(row, len(self.places)) for row in zip(*texts, strict=True))

    def pend(self, plan: Plan, budget: int) -> Pending:
        """Add the rows that the verdict needs, unless there would then be more than ``budget``."""
        before = len(self.places)
        pending = self._pending(plan)
        if len(self.places) <= max(budget, before):
            return pending
        self.truncate(before)
        return Pending(replace(plan.use, reason=OVER_BUDGET))

    def _pending(self, plan: Plan) -> Pending:
        taken_out, put_in = (
            (self._twins(part.change), part.design) if part else None for part in (plan.taken_out, plan.put_in)
        )
        claimant = (self._twins(plan.claimant.change), plan.claimant.position) if plan.claimant else None
        return Pending(plan.use, plan.link, taken_out, put_in, claimant, tuple(map(self._pending, plan.further)))

    def truncate(self, size: int) -> None:
        while len(self.places) > size:
            self.places.popitem()

    def _twins(self, change: Change) -> Twins:
        return Twins(self.add(Change(change.rows, {})), self.add(change))


OVER_BUDGET = "Its rows were left out, to keep the query file within --query-budget."


def _text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return str(int(cell))  # a column of whole numbers is held as floats if any is missing
    if isinstance(cell, datetime) and cell.tzinfo is None:
        return str(cell).removesuffix(" 00:00:00")
    return str(cell)

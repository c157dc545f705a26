"""Evidence of origin: whether each flagged cause comes back when the learner is fitted on other people."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from proxymine.analyses.tradeoffs.refit import Refitter
from proxymine.analyses.tradeoffs.split import Split
from proxymine.data.changes import Change, join, to_frame
from proxymine.dataset.dataset import Dataset
from proxymine.harm.estimate import critical_value
from proxymine.models.scorer import Scorer
from proxymine.record.causes import Cause
from proxymine.record.record import Record
from proxymine.record.tradeoffs.results import Stability
from proxymine.rules.groups import Target
from proxymine.use.planner import Planner

REFITS, PEOPLE = 8, 1000
KEPT_SIZE = 0.25
"""A refit on a small part of the people is more cautious. It keeps a cause if it has this share of the effect."""
CHANCE = 0.02
"""How often the refits' mean effect may pass for real when it is noise."""


def stability(
    dataset: Dataset, record: Record, split: Split, scorer: Scorer, refitter: Refitter
) -> Iterator[Stability]:
    """For each flagged cause, its effect in models refitted on separate parts of the table, and whether it recurs."""
    planner = Planner(dataset.table, dataset.searched.characteristics, dataset.settings, scorer.summary.columns)
    flagged = [cause for cause in record.causes if cause.flag != "none"]
    changes = {cause: change for cause in flagged if (change := _change(cause, record, dataset, planner)) is not None}
    if not changes:
        return
    parts = (split.everyone.take(np.floor(split.lots * REFITS) == part) for part in range(REFITS))
    refits = (refitter.fit_on(refitter.unfitted(), people) for people in parts)
    frames = [to_frame(join([Change(change.rows, {}), change]), dataset.table) for change in changes.values()]
    effects = [
        [float(np.subtract(*model.score(frame).values.reshape(2, -1)).mean()) for frame in frames]
        for model in chain([scorer], map(refitter.scorer_of, refits))
    ]
    for cause, (own, *others) in zip(changes, zip(*effects, strict=True), strict=True):
        along, least = np.sign(own) * np.array(others), KEPT_SIZE * abs(own)
        chance = critical_value(2 * CHANCE, REFITS - 1) * along.std(ddof=1) / np.sqrt(REFITS)
        yield Stability(
            id=cause.id,
            refits=REFITS,
            kept=int((along > least).sum()),
            stable=bool(along.mean() > max(least, chance)),
            effect=own,
            effects=tuple(others),
        )


def _change(cause: Cause, record: Record, dataset: Dataset, planner: Planner) -> Change | None:
    """People taken out of its simplest rule or, if it has none, given its columns from across the line."""
    if cause.kind == "rule":
        lead = record.findings[cause.findings[0]]
        trials = planner.plan(lead.capacity, PEOPLE).trials
        return next((trial.taken_out.rows for trial in trials if trial.level == lead.use.level), None)
    tested = cause.computed or next(
        test for test in (record.use.direct if record.use else ()) if test.protected == cause.protected
    )
    characteristic = next((known for known in dataset.searched.characteristics if known.name == cause.protected), None)
    if characteristic is None:
        return None
    target: Target = characteristic.target(tested.group, tested.link)
    rows, donors = (planner.people.among(side)[:PEOPLE] for side in (target.eligible_rows(), target.barred_rows()))
    return Change(rows, dict.fromkeys(cause.columns, np.resize(donors, len(rows))))

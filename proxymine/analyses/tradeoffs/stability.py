"""Signal or fitting noise: does each flagged cause come back when the learner is fitted on other people?"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from proxymine.analyses.tradeoffs.cohort import Cohort
from proxymine.analyses.tradeoffs.refit import Refitter
from proxymine.analyses.tradeoffs.results import Stability
from proxymine.dataset import Dataset
from proxymine.harm.results import Cause
from proxymine.models.load import load_model
from proxymine.models.options import ModelOptions
from proxymine.models.scorer import Scorer
from proxymine.record.findings import capacity_of
from proxymine.record.record import Record
from proxymine.rules.groups import Target
from proxymine.use.changes import Change, join, to_frame
from proxymine.use.planner import Planner

REFITS, PEOPLE, MOST_CAUSES = 5, 1000, 8
KEPT_SIZE = 0.25
"""A refit on a fifth of the people is more cautious. It keeps a cause if it has this share of the effect."""


def stability(
    dataset: Dataset, record: Record, cohort: Cohort, scorer: Scorer, refitter: Refitter
) -> Iterator[Stability]:
    planner = Planner(dataset.table, dataset.searched.characteristics, dataset.use_options, scorer.summary.columns)
    flagged = [cause for cause in record.causes if cause.flag != "none"][:MOST_CAUSES]
    changes = {cause: change for cause in flagged if (change := _change(cause, record, dataset, planner)) is not None}
    if not changes:
        return
    options = replace(dataset.settings, model_columns=()).options(ModelOptions)
    folds = (cohort.draw * 991 % 1 * REFITS).astype(np.int64)
    refits = (refitter.fit_on(refitter.unfitted(), folds == fold) for fold in range(REFITS))
    scorers = [scorer, *(load_model(model, dataset.table, options) for model in refits)]
    for cause, change in changes.items():
        frame = to_frame(join([Change(change.rows, {}), change]), dataset.table)
        own, *others = (float(np.subtract(*one.score(frame).values.reshape(2, -1)).mean()) for one in scorers)
        kept = sum(effect * own > KEPT_SIZE * own**2 for effect in others)
        yield Stability(id=cause.id, refits=REFITS, kept=kept, stable=kept == REFITS, effect=own, effects=tuple(others))


def _change(cause: Cause, record: Record, dataset: Dataset, planner: Planner) -> Change | None:
    """People taken out of its simplest rule or, if it has none, given its columns from across the line."""
    if cause.kind == "rule":
        lead = record.findings[cause.findings[0]]
        tests = planner.plan(capacity_of(lead), PEOPLE).tests
        return next((one.taken_out.change for one in tests if one.taken_out and one.use.level == lead.use.level), None)
    tested = cause.computed or next(
        one for one in (record.use.direct if record.use else ()) if one.protected == cause.protected
    )
    characteristic = next((one for one in dataset.searched.characteristics if one.name == cause.protected), None)
    if characteristic is None:
        return None
    target: Target = characteristic.target(tested.group, tested.link)
    rows, donors = (planner.people.among(side)[:PEOPLE] for side in (target.eligible_rows(), target.barred_rows()))
    return Change(rows, dict.fromkeys(cause.columns, np.resize(donors, len(rows))))

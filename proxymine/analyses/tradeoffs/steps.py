"""The single changes that might narrow a gap."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

from proxymine.analyses.tradeoffs.proposals import neutralisations
from proxymine.data.table import Table
from proxymine.harm.results import Disparity
from proxymine.record.record import Finding, Record
from proxymine.record.tradeoffs.results import Objection, Step

MOST_CAUSES, MOST_DRIVERS, BANDS = 3, 6, 3
_SIMPLER: dict[str, Any] = {"max_depth": 3, "C": 0.01, "min_samples_leaf": 100, "num_leaves": 7}


def single_steps(
    record: Record, gap: Disparity, table: Table, inputs: Sequence[str], estimator: Any = None
) -> list[Step]:
    """For each flagged cause, and each variable that widens the gap. Kinds take turns, so a small budget tries each."""
    causes = [one for one in record.causes if one.flag != "none" and one.protected == gap.protected][:MOST_CAUSES]
    leads = (record.findings[cause.findings[0]] for cause in causes if cause.kind == "rule")
    merges = [step for lead in leads for step in _merges(lead, table, inputs)]
    flagged = [
        next((one.columns for one in gap.drivers if set(cause.columns) <= set(one.columns)), cause.columns)
        for cause in causes
    ]
    widening = [one.columns for one in gap.drivers if one.part * gap.gap > 0][:MOST_DRIVERS]
    variables = dict.fromkeys(tuple(name for name in one if name in inputs) for one in (*flagged, *widening))
    drops = [Step(method="drop", columns=columns) for columns in variables if columns]
    coarser = [
        Step(method="coarsen", columns=(name,), value=BANDS)
        for name, *others in (step.columns for step in drops)
        if not others and table.columns[name].kind == "number" and table.columns[name].distinct > 2 * BANDS
    ]
    learner = [] if estimator is None else list(_learner_steps(estimator, record.settings.seed))
    turns = zip_longest(drops[::2], drops[1::2], merges, coarser, learner)
    return list(dict.fromkeys(step for turn in turns for step in turn if step))


def mended(
    steps: Sequence[Step], objections: Sequence[Objection], audit: Record, table: Table, inputs: Sequence[str]
) -> list[Step]:
    """With the first variable that was objected to merged with its comparator or, failing that, dropped."""
    for objection in (one for one in objections if one.columns):
        columns = tuple(name for name in table.columns_of(objection.columns) if name in inputs)
        own = [step for step in steps if not set(step.columns).isdisjoint(columns)]
        if not columns or any(step.method == "drop" for step in own):
            continue
        leads = (
            one for one in audit.findings if one.flag != "none" and set(one.use.criterion) == set(objection.columns)
        )
        merges = (step for lead in leads for step in _merges(lead, table, inputs) if not own)
        return [*(step for step in steps if step not in own), next(merges, Step(method="drop", columns=columns))]
    return list(steps)


def _merges(finding: Finding, table: Table, inputs: Sequence[str]) -> Iterator[Step]:
    for _, remedy in neutralisations(table, finding.rule, finding.use, inputs):
        if remedy.method == "merge":
            yield Step(method="merge", columns=remedy.columns, rule=remedy.rule, into=remedy.into)


def _learner_steps(estimator: Any, seed: int) -> Iterator[Step]:
    """A simpler fit, and another seed."""
    settings = estimator.get_params()
    for own, value in _SIMPLER.items():
        if names := [name for name in settings if name.rpartition("__")[2] == own and settings[name] != value]:
            yield Step(method="setting", setting=names[-1], value=value)
            break
    if any(name.endswith("random_state") for name in settings):
        yield Step(method="seed", value=seed + 1)

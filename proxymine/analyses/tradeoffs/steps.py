"""The single changes that might neutralise a proxy or narrow a gap."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, zip_longest
from typing import Any

import numpy as np

from proxymine.analyses.tradeoffs.recipes import REFIT, Columns
from proxymine.data.table import Column, Table
from proxymine.errors import InputError
from proxymine.harm.results import Disparity
from proxymine.record.causes import Cause
from proxymine.record.record import Finding, Record
from proxymine.record.tradeoffs.results import Objection, Step
from proxymine.rules.bind import bind_rule
from proxymine.rules.cover import admitted
from proxymine.rules.rule import Rule, Scalar
from proxymine.rules.text import format_rule, parse_rule
from proxymine.use.results import Use

MOST_CAUSES, MOST_DRIVERS = 3, 6
_SIMPLER: dict[str, Any] = {"max_depth": 3, "C": 0.01, "min_samples_leaf": 100, "num_leaves": 7}


def neutralisations(finding: Finding, table: Table, inputs: Sequence[str]) -> dict[object, Step]:
    """The steps that would remove a finding's proxy: any merge, and a drop. Equivalent steps share a key."""
    criterion, steps = finding.use.criterion, dict[object, Step]()
    columns = tuple(name for name in (*sorted(criterion), *finding.use.linked) if name in inputs)
    if len(criterion) == 1 and criterion[0] in inputs:
        rule, column = finding.rule.on(*criterion), table.columns[criterion[0]]
        merge = Step(method="merge", columns=columns, rule=format_rule(rule))
        # A range of numbers has no level to be merged with, and a set of rare levels fits only its own table.
        has_levels = column.kind == "category" and rule.conditions[0].op != "among"
        if all(condition.words for condition in rule.conditions):
            steps[rule] = merge
        elif has_levels and (into := _comparator(table, finding.use)) is not None:
            merged = admitted(rule, column) | np.append(column.values == into, False)
            if not merged[column.codes].all():  # merging every level is dropping the column
                steps[columns, merged.tobytes()] = replace(merge, into=str(into))
    return {**steps, frozenset(columns): Step(method="drop", columns=columns)} if columns else {}


def _comparator(table: Table, use: Use) -> Scalar | None:
    """The level that the use test put in the criterion's place. Of several, the one scored nearest their mean."""
    texts = [replacement.text for replacement in use.taken_out.replacements] if use.taken_out else []
    if use.taken_out and texts[1:]:
        mean = use.taken_out.effect.value
        off = {other.text: abs(other.effect - mean) for other in use.alternatives}
        texts.sort(key=lambda text: off.get(text, np.inf))
    for text in texts:
        with suppress(InputError):
            condition = bind_rule(parse_rule(text), table).conditions[0]
            if condition.op == "==" and not isinstance(condition.value, tuple):
                return condition.value
    return None


def blinding(record: Record, protected: Columns, declared: Columns | None) -> tuple[Step, ...]:
    """The step with which every recipe starts: to drop any protected columns, or copies, that the model reads."""
    if declared is None:  # it receives them all, so go by what moved its scores
        read = {name for cause in record.causes if cause.flag != "none" for name in cause.columns}
        read |= {name for gap in record.disparity for driver in gap.drivers if driver.part for name in driver.columns}
        protected = tuple(name for name in protected if name in read)
    return (Step(method="drop", columns=protected),) if protected else ()


def variables_of(record: Record, gap: Disparity, inputs: Sequence[str]) -> list[Columns]:
    """The inputs behind each flagged cause, and then those that widen the gap most."""
    flagged = [
        next((driver.columns for driver in gap.drivers if set(cause.columns) <= set(driver.columns)), cause.columns)
        for cause in sorted(_flagged(record, gap), key=lambda cause: len(cause.columns))  # a pair would hide its parts
    ]
    widening = [driver.columns for driver in gap.drivers if driver.part * gap.gap > 0][:MOST_DRIVERS]
    return _disjoint([*flagged, *widening], inputs)


def _disjoint(candidates: Iterable[Columns], inputs: Sequence[str]) -> list[Columns]:
    """The inputs of each candidate that shares none with an earlier one."""
    variables: list[Columns] = []
    for columns in candidates:
        if (own := tuple(name for name in columns if name in inputs)) and set(own).isdisjoint(chain(*variables)):
            variables.append(own)
    return variables


def single_steps(record: Record, gap: Disparity, table: Table, inputs: Sequence[str], estimator: Any) -> list[Step]:
    """Drops, merges and, for an estimator, other fits. The kinds take turns, so that a small budget tries each."""
    leads = (record.findings[cause.findings[0]] for cause in _flagged(record, gap) if cause.kind == "rule")
    drops = [Step(method="drop", columns=columns) for columns in variables_of(record, gap, inputs)]
    learner = [] if estimator is None else list(_learner_steps(estimator, record.settings.seed))
    turns = zip_longest(drops[::2], drops[1::2], _merges(leads, table, inputs), learner)
    return list(dict.fromkeys(step for turn in turns for step in turn if step))


def without_reds(steps: Sequence[Step], audit: Record, table: Table, inputs: Sequence[str]) -> Iterator[list[Step]]:
    """The steps, with all the red proxies of their ``audit`` dropped, and then merged where they can be.

    All go at once, since two may offset each other.
    """
    reds = [cause for cause in audit.causes if cause.flag == "red"]
    variables = _disjoint(sorted((tuple(table.columns_of(cause.columns)) for cause in reds), key=len), inputs)
    drops = [Step(method="drop", columns=columns) for columns in variables]
    merges = [step for found in audit.findings if found.flag == "red" for step in _merges([found], table, inputs)[:1]]
    for cure in (drops, _overriding(drops, merges)) if drops else ():
        yield _overriding(steps, cure)


def _overriding(steps: Sequence[Step], new: Sequence[Step]) -> list[Step]:
    """The ``new`` steps, in place of any others on their columns. Merges of one column add up."""

    def clash(old: Step, step: Step) -> bool:
        return not set(old.columns).isdisjoint(step.columns) and not old.method == step.method == "merge"

    return list(dict.fromkeys((*(old for old in steps if not any(clash(old, step) for step in new)), *new)))


def _flagged(record: Record, gap: Disparity) -> list[Cause]:
    return [cause for cause in record.causes if cause.flag != "none" and cause.protected == gap.protected][:MOST_CAUSES]


def mended(
    steps: Sequence[Step], objections: Sequence[Objection], audit: Record, table: Table, inputs: Sequence[str]
) -> list[Step]:
    """The steps, with each variable that was objected to merged with its comparator or, failing that, weakened.

    Where another group's gap widened, those are the variables that are still flagged for its characteristic.
    A refit would win back what a shrink takes away, so there the variable is dropped. Otherwise its share is halved.
    """
    cured, widened = list(steps), {objection.protected for objection in objections if objection.why == "other-gap"}
    behind_gaps = (cause.columns for cause in audit.causes if cause.flag != "none" and cause.protected in widened)
    for objected in dict.fromkeys((*(objection.columns for objection in objections), *behind_gaps)):
        columns = tuple(name for name in table.columns_of(objected) if name in inputs)
        own = [step for step in cured if not set(step.columns).isdisjoint(columns)]
        if not columns or any(step.method == "drop" or step not in steps for step in own):
            continue
        flagged = (finding for finding in audit.findings if finding.flag != "none")
        leads = (finding for finding in flagged if set(finding.use.criterion) == set(objected))
        if not any(step.method == "merge" for step in own) and (merges := _merges(leads, table, inputs)):
            cured.append(merges[0])
        elif REFIT in steps:
            cured = [*(step for step in cured if step not in own), Step(method="drop", columns=columns)]
        else:
            whole = Step(method="shrink", columns=columns, value=1)
            shrink = next((step for step in own if step.method == "shrink"), whole)
            half = round(100 * (shrink.value or 0)) // 2 / 100  # whole percents, so that the recipe in words is exact
            cured = [*(step for step in cured if step != shrink), replace(shrink, value=half)]
    return cured


def _merges(findings: Iterable[Finding], table: Table, inputs: Sequence[str]) -> list[Step]:
    """Each finding's merges. A red one also has them where its column holds numbers, or is a dummy."""
    steps = []
    for finding in findings:
        steps += [step for step in neutralisations(finding, table, inputs).values() if step.method == "merge"]
        if finding.flag != "red" or len(criterion := finding.use.criterion) != 1:
            continue
        rule = Rule(finding.conditions).on(*table.columns_of(criterion))
        if len(rule.columns) == 1 and rule.columns[0] in inputs:
            columns = tuple(dict.fromkeys(name for name in (*rule.columns, *finding.use.linked) if name in inputs))
            is_dummy = criterion[0] in table.merged
            values = [_comparator(table, finding.use)] if is_dummy else _beside(rule, table.column(criterion[0]))
            merge = Step(method="merge", columns=columns, rule=format_rule(rule))
            steps += [replace(merge, into=str(value)) for value in values if value is not None]
    return steps


def _beside(rule: Rule, column: Column) -> list[Scalar | None]:
    """The numbers just below and just above the rule's range or, for blanks, the median."""
    if not column.ordered or column.distinct <= 2:
        return []
    inside = np.flatnonzero(admitted(rule, column)[:-1])
    middle = np.searchsorted(np.cumsum(column.counts), column.filled / 2)
    codes = (inside[0] - 1, inside[-1] + 1) if len(inside) else (middle,)
    return [column.value(int(code)) for code in codes if 0 <= code < column.distinct]


def _learner_steps(estimator: Any, seed: int) -> Iterator[Step]:
    """A simpler fit, and another seed."""
    settings = estimator.get_params()
    for own, value in _SIMPLER.items():
        if names := [name for name in settings if name.rpartition("__")[2] == own and settings[name] != value]:
            yield Step(method="setting", setting=names[-1], value=value)
            break
    if any(name.endswith("random_state") for name in settings):
        yield Step(method="seed", value=seed + 1)

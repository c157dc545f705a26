"""Does a criterion predict the true outcome on its own account, or only by standing in for the characteristic?"""

import numpy as np
from numpy.typing import NDArray

from proxymine.analyses.metrics import bounded
from proxymine.data.table import MISSING, Column, Table
from proxymine.data.variables.arithmetic import Floats
from proxymine.errors import InputError
from proxymine.harm.design import Controls
from proxymine.harm.estimate import Comparison, estimate_if_possible
from proxymine.harm.named_values import TrueOutcome
from proxymine.harm.results import Basis
from proxymine.harm.side import Side
from proxymine.record.causal.results import OutcomeLink, OutcomeVerdict
from proxymine.record.record import Finding
from proxymine.rules.cover import covered
from proxymine.rules.groups import Characteristic
from proxymine.rules.rule import Rule
from proxymine.use.people import People
from proxymine.use.results import Estimate

MOST_LEVELS = 20
LEAST_OVERLAP = 5
"""People on the rarer side of the criterion, summed over groups, below which nothing is compared."""
_EXACT_VALUES = 120


def check_outcome(column: Column, stated: Rule | None) -> None:
    name = column.name
    if len(column.values) < 2:
        raise InputError(f"The outcome {name!r} never varies, so nothing can predict it.", "Check {outcome}.")
    if stated:
        return
    if column.kind == "number" and not np.isfinite(column.values).all():
        raise InputError(f"The outcome {name!r} holds infinity.", "Declare it missing: {missing} {}=inf.", name)
    if column.kind != "number" and len(column.values) > MOST_LEVELS:
        raise InputError(
            f"The outcome {name!r} has {len(column.values):,} values that are not numbers. Name a column of numbers, "
            f"or of up to {MOST_LEVELS} categories."
        )


def outcome_link(
    table: Table, finding: Finding, characteristic: Characteristic, named: TrueOutcome, people: People, alpha: float
) -> OutcomeLink:
    """The criterion's gap in the outcome, overall and within groups. A stated rule makes the outcome yes or no."""
    rule, outcome, stated = finding.rule, named.column, named.stated
    criterion = finding.use.criterion or rule.columns
    known = (characteristic.codes != MISSING) & (outcome.codes != MISSING)
    rows = people.among(covered(rule.without(*criterion), table) & known)
    meets, codes = covered(rule.on(*criterion), table)[rows].astype(float), outcome.codes[rows]
    measures: dict[str | None, Floats]
    if stated:
        measures = {None: covered(stated, table)[rows].astype(float)}
    elif outcome.kind == "number":
        measures = {None: outcome.values[codes].astype(float)}
    else:
        levels = [code for code in range(outcome.distinct == 2, outcome.distinct) if outcome.showable[code]] or [0]
        measures = {str(outcome.value(code)): (codes == code).astype(float) for code in levels}
    alpha /= 2 * len(measures)
    gaps = {level: gap(meets, values, np.zeros_like(codes), alpha) for level, values in measures.items()}
    level = max(gaps, key=lambda level: abs(found.value) if (found := gaps[level]) else 0)
    overall, within = gaps[level], gap(meets, measures[level], _strata(table, characteristic)[rows], alpha)
    return OutcomeLink(
        verdict=_verdict(overall, within), level=level, people=len(rows), overall=overall, held_fixed=within
    )


def gap(meets: Floats, values: Floats, strata: NDArray[np.int32], alpha: float) -> Estimate | None:
    """The coefficient of ``meets`` in a regression with an intercept for each stratum."""
    if np.minimum(np.bincount(strata, meets), np.bincount(strata, 1 - meets)).sum() < LEAST_OVERLAP:
        return None
    people = Side(np.arange(len(meets)), np.ones(len(meets)))
    controls = Controls([Column("group", "category", strata, np.arange(strata.max() + 1))], people)
    found = estimate_if_possible(
        Comparison(people, meets, values), "units", controls.design([(Basis("group", "levels"),)])
    )
    return bounded(found.value, found.margin(alpha)) if found else None


def _strata(table: Table, characteristic: Characteristic) -> NDArray[np.int32]:
    """Each row's group or, for an ordered characteristic, its value: within a band, age could still be proxied."""
    column = table.column(characteristic.columns[0])
    if len(characteristic.columns) > 1 or not column.ordered:
        return characteristic.codes
    return (column.codes.astype(np.int64) * _EXACT_VALUES // max(len(column.values), _EXACT_VALUES)).astype(np.int32)


def _verdict(overall: Estimate | None, within: Estimate | None) -> OutcomeVerdict:
    """Whether the criterion still predicts the outcome within groups, only through the group, or not at all."""
    if overall is None or within is None:
        return "inseparable" if overall else "inconclusive"
    if _excludes_zero(within):
        return "still-predicts"
    if not _excludes_zero(overall):
        return "no-link"
    # Failing to find a gap is not enough: the interval must rule out half of the original one.
    reach = (within.high or 0) if overall.value > 0 else -(within.low or 0)
    return "vanishes" if reach < abs(overall.value) / 2 else "inconclusive"


def _excludes_zero(estimate: Estimate) -> bool:
    return (estimate.low or 0) > 1e-12 or (estimate.high or 0) < -1e-12

"""Signs that a model ignores a criterion only because it is broken, or was given the wrong thing."""

from collections.abc import Iterable, Sequence

import numpy as np

from proxymine.models.scored import ScoredTable
from proxymine.models.variables import FEWEST_PEOPLE, MOST_PEOPLE, ROWS, ModelVariables, responds
from proxymine.settings.thresholds import RANDOM
from proxymine.use.score import Evidence
from proxymine.use.standard import Doubts

CONSTANT = "It gave every row the same score."


def find_doubts(scored: ScoredTable, variables: ModelVariables | None, evidence: Iterable[Evidence]) -> Doubts:
    broken = _broken(scored)
    idle = _idle(scored, variables, evidence) if variables and not broken else []
    unknown = map(scored.table.feature_of, scored.scorer.summary.doubtful)
    faults = dict.fromkeys(idle, "responds to no value of") | dict.fromkeys(unknown, "knows few of the levels of")
    named = ", ".join(map(repr, idle[:8])) + (f" and {len(idle) - 8} more" if idle[8:] else "")
    warning = f"The model responds to no value of its input {named}. Check that it gets what it was fitted on."
    columns = {name: f"The model {fault} {name!r}, which it takes as an input." for name, fault in faults.items()}
    return Doubts(broken, columns, (warning,) if idle else ())


def _broken(scored: ScoredTable) -> str | None:
    if scored.spread <= scored.tolerance:
        return CONSTANT
    first, again = (scores.values - scores.values.mean() for scores in scored.twice)
    if first @ again <= RANDOM * np.linalg.norm(first) * np.linalg.norm(again):
        return "Its answers for the same row differ about as much as those for different rows."
    return None


def _idle(scored: ScoredTable, variables: ModelVariables, evidence: Iterable[Evidence]) -> Sequence[str]:
    """The features that the model declares, and that moved no score in a use test or in a trial of their values."""
    table = scored.table
    moved = {
        name
        for one in evidence
        if any(test.design and test.rows.moved(scored.tolerance) for test in one.tests)
        for name in (*one.subject.criterion, *one.subject.linked)
    }
    unproven = [
        columns
        for columns in (variables.read if variables.declared is not None and not scored.noise else ())
        if moved.isdisjoint(map(table.feature_of, columns))
        and any(table.columns[name].distinct > 1 for name in columns)
    ]
    for most in (FEWEST_PEOPLE, 5 * MOST_PEOPLE):  # most inputs answer at once
        people = int(min(most, max(2 * ROWS // max(len(unproven), 1), FEWEST_PEOPLE)))
        if not unproven or 4 * people * len(unproven) > scored.rows_left:
            return []
        unproven = [one for one, does in zip(unproven, responds(scored, unproven, people), strict=True) if not does]
    return list(dict.fromkeys(table.feature_of(name) for columns in unproven for name in variables.taken(columns)))

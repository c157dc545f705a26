"""Signs that a model ignores a criterion only because it is broken, or was given the wrong thing."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from proxymine.use.answers import ScoredTable
from proxymine.use.inputs import FEWEST_PEOPLE, MOST_PEOPLE, ROWS, ModelVariables, responds
from proxymine.use.judge import UseResult
from proxymine.use.results import Use

RANDOM = 0.3
"""Two answers for the same rows that correlate less than this are mostly chance."""


def with_doubts(tested: UseResult, scored: ScoredTable, variables: ModelVariables | None) -> UseResult:
    """No test that such a fault could explain is left as a plain not-shown."""
    summary, broken, warnings = tested.summary, _broken(scored), []
    assert summary
    unknown = map(scored.table.feature_of, scored.scorer.summary.doubtful)
    doubtful = dict.fromkeys(unknown, "knows few of the levels of")
    uses = [*tested.uses.values(), *(one.use for one in summary.direct)]
    if variables and not broken and (idle := _idle(scored, variables, uses)):
        doubtful = dict.fromkeys(idle, "responds to no value of") | doubtful
        named = ", ".join(map(repr, idle[:8])) + (f" and {len(idle) - 8} more" if idle[8:] else "")
        warnings.append(
            f"The model responds to no value of its input {named}. Check that it gets what it was fitted on."
        )

    def doubted(use: Use) -> Use:
        own = [name for name in _changed(use) if name in doubtful]
        if use.verdict != "not-shown" or not (broken or own):
            return use
        why = broken or f"The model {doubtful[own[0]]} {own[0]!r}, which it takes as an input."
        return replace(use, inconclusive=True, reason=f"{use.reason} {why}")

    summary = replace(summary, warnings=(*warnings, *summary.warnings), unfinished=broken)
    summary = replace(summary, direct=tuple(replace(test, use=doubted(test.use)) for test in summary.direct))
    return replace(tested, summary=summary, uses={rule: doubted(use) for rule, use in tested.uses.items()})


def _broken(scored: ScoredTable) -> str | None:
    if scored.spread <= scored.tolerance:
        return "It gave every row the same score."
    first, again = (scores.values - scores.values.mean() for scores in scored.twice)
    if first @ again <= RANDOM * np.linalg.norm(first) * np.linalg.norm(again):
        return "Its answers for the same row differ about as much as those for different rows."
    return None


def _idle(scored: ScoredTable, variables: ModelVariables, uses: Collection[Use]) -> Sequence[str]:
    """The features that the model declares, and that moved no score in a use test or in a trial of their values."""
    table = scored.table
    moved = {
        name for use in uses if any(one and one.moved for one in (use.taken_out, use.put_in)) for name in _changed(use)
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


def _changed(use: Use) -> list[str]:
    return [*(role.column for role in use.roles if role.role == "criterion"), *use.linked]

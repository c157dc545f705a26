"""The changes that might narrow a gap, and the model that a list of them gives."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from proxymine.analyses.tradeoffs.coarsener import Coarsener
from proxymine.analyses.tradeoffs.estimates import Floats, Mask
from proxymine.analyses.tradeoffs.neutraliser import Neutraliser
from proxymine.analyses.tradeoffs.proposals import neutralisations
from proxymine.analyses.tradeoffs.refit import Refitter
from proxymine.analyses.tradeoffs.results import Step
from proxymine.data.table import Table
from proxymine.harm.results import Disparity
from proxymine.models.scorer import Scorer, Scores
from proxymine.record.record import Record
from proxymine.rules.rule import Rule
from proxymine.rules.text import format_rule, parse_rule

MOST_CAUSES, MOST_DRIVERS, BANDS = 3, 5, 3
_SIMPLER: dict[str, Any] = {"max_depth": 3, "C": 0.01, "min_samples_leaf": 100, "num_leaves": 7}


def single_steps(record: Record, gap: Disparity, table: Table, inputs: Sequence[str]) -> Iterator[Step]:
    """Those that need no refit: for each flagged cause, and then for each variable that widens the gap."""
    protected = set(
        table.columns_of(
            name for one in record.characteristics for name in one.name.split("+") if name in table.features
        )
    )
    causes = [one for one in record.causes if one.flag != "none" and one.protected == gap.protected][:MOST_CAUSES]
    for cause in causes:
        for lead in (record.findings[place] for place in cause.findings[:1] if cause.kind == "rule"):
            for _, remedy in neutralisations(table, lead.rule, lead.use, inputs):
                if remedy.method == "merge":
                    yield Step(method="merge", columns=remedy.columns, rule=remedy.rule, into=remedy.into)
    widening = [one.columns for one in gap.drivers if one.part * gap.gap > 0][:MOST_DRIVERS]
    whole = [
        next((one.columns for one in gap.drivers if set(cause.columns) <= set(one.columns)), cause.columns)
        for cause in causes
    ]
    variables = [tuple(name for name in one if name in inputs and name not in protected) for one in (*whole, *widening)]
    yield from (Step(method="drop", columns=columns) for columns in variables if columns)
    for columns in variables:
        if len(columns) == 1 and _holds_numbers(table, columns[0]) and table.columns[columns[0]].distinct > 2 * BANDS:
            yield Step(method="coarsen", columns=columns, value=BANDS)


def learner_steps(estimator: Any, seed: int) -> Iterator[Step]:
    """Another seed, and a simpler fit."""
    settings = estimator.get_params()
    for own, value in _SIMPLER.items():
        if names := [name for name in settings if name.rpartition("__")[2] == own and settings[name] != value]:
            yield Step(method="setting", setting=names[-1], value=value)
            break
    if any(name.endswith("random_state") for name in settings):
        yield Step(method="seed", value=seed + 1)


def transformers(steps: Sequence[Step], table: Table) -> list[tuple[str, Any]]:
    labels = {
        name: label if isinstance(label, str) else name
        for name, label in zip(table.columns, table.frame.columns, strict=True)
    }
    made = []
    for step in steps:
        columns = [labels[name] for name in step.columns]
        if step.method == "coarsen" or (
            step.method == "drop" and len(columns) == 1 and _holds_numbers(table, step.columns[0])
        ):
            made.append(Coarsener(columns[0], int(step.value or 1)))
        elif step.method == "drop":
            made.append(Neutraliser(method="drop", columns=columns))
        elif step.method == "merge":
            rule = Rule(tuple(replace(one, column=columns[0]) for one in parse_rule(str(step.rule)).conditions))
            made.append(Neutraliser(format_rule(rule), into=step.into, columns=columns[1:]))
    return [(f"change_{number}", one) for number, one in enumerate(made, start=1)]


def refitted(refitter: Refitter, steps: Sequence[Step], table: Table, rows: Mask, lean: Floats) -> Any:
    """``lean`` is each row's part in the gap if it is selected. Reweighting pays for narrowing it, as for accuracy."""
    given = {step.method: step for step in steps}
    model = refitter.unfitted(int(given["seed"].value or 0) if "seed" in given else None)
    if "setting" in given:
        model.set_params(**{str(given["setting"].setting): given["setting"].value})
    model = Pipeline([*changes, ("model", model)]) if (changes := transformers(steps, table)) else model
    return refitter.fit_on(model, rows, float(given["reweight"].value or 0) * lean if "reweight" in given else None)


class ChangedModel(Scorer):
    """A model that cannot be refitted, with its inputs changed first. Call it with a DataFrame for the scores."""

    def __init__(self, original: Scorer, steps: Sequence[Step], table: Table, training: pd.DataFrame) -> None:
        super().__init__(
            original.summary, higher_is_favourable=original.higher_is_favourable, threshold=original.threshold
        )
        self._original, self.shift, self._labels = original, 0.0, table.frame.columns
        changes = transformers(steps, table)
        self._changes = Pipeline(changes).fit(self._named(training)) if changes else None
        if changes and self.threshold is not None:
            # Freezing an input moves everyone's score, so the threshold moves too, to select as many as before.
            share = float((original.score(training).values < self.threshold).mean())
            values = np.sort(self(training))
            below = min(round(share * len(values)), len(values) - 1)
            self.shift = self.threshold - float(values[max(below - 1, 0)] + values[below]) / 2

    def score(self, frame: pd.DataFrame) -> Scores:
        changed = (
            self._changes.transform(self._named(frame)).set_axis(frame.columns, axis=1) if self._changes else frame
        )
        scores = self._original.score(changed)
        return self._by_threshold(scores.values + self.shift) if self.shift else scores

    def __call__(self, frame: pd.DataFrame) -> Floats:
        return self.score(frame[self._labels]).values

    @staticmethod
    def _named(frame: pd.DataFrame) -> pd.DataFrame:
        return frame.rename(columns=str)


def _holds_numbers(table: Table, name: str) -> bool:
    return (
        table.columns[name].kind == "number" and table.frame.dtypes.iloc[list(table.columns).index(name)].kind in "iuf"
    )

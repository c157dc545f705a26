"""The model that a recipe gives: an estimator is fitted again, and any other model has its inputs changed."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from proxymine.analyses.tradeoffs.coarsener import Coarsener
from proxymine.analyses.tradeoffs.cohort import Cohort
from proxymine.analyses.tradeoffs.estimates import Floats, Mask
from proxymine.analyses.tradeoffs.neutraliser import Neutraliser, neutraliser
from proxymine.analyses.tradeoffs.refit import Refitter, labels_of
from proxymine.dataset.dataset import Dataset
from proxymine.errors import InputError
from proxymine.models.fitted import as_text
from proxymine.models.scorer import Scorer, Scores
from proxymine.record.tradeoffs.results import Compared, Step


class Builder:
    def __init__(self, dataset: Dataset, cohort: Cohort, scorer: Scorer, refitter: Refitter | None, gap: Compared):
        self._table, self._cohort, self._gap = dataset.table, cohort, gap
        self._original, self._refitter, self._labels = scorer, refitter, labels_of(dataset.table)
        self.inputs = scorer.summary.columns or tuple(self._table.columns)
        protected = self._table.columns_of(sorted(dataset.searched.protected))
        self.protected = tuple(name for name in protected if name in self.inputs)
        """The protected columns that the original receives."""

    def build(self, steps: Sequence[Step], rows: Mask) -> tuple[Any, Scorer]:
        """The model for the user, and its scorer. All that is learnt is learnt from the cohort's ``rows``."""
        if unknown := [name for step in steps for name in step.columns if name not in self.inputs]:
            raise InputError(f"The recipe changes {unknown[0]!r}, which this model does not take. Give the same model.")
        if self._refitter:
            model = self._refitted(self._refitter, steps, rows)
            return model, self._refitter.scorer_of(model)
        training = self._table.frame.take(self._cohort.rows[rows])
        # A function may read a protected column in a way that no test showed.
        dropped = {name for step in steps for name in step.columns}
        unseen = tuple(name for name in self.protected if name not in dropped)
        changes = self._changes([*steps, Step(method="drop", columns=unseen)], training.rename(columns=str))
        changed = ChangedModel(self._original, changes[: len(steps)], changes[len(steps) :], training)
        return changed, changed

    def _refitted(self, refitter: Refitter, steps: Sequence[Step], rows: Mask) -> Any:
        given = {step.method: step for step in steps}
        model = refitter.unfitted(int(given["seed"].value or 0) if "seed" in given else None)
        if setting := given.get("setting"):
            if setting.setting not in model.get_params():
                raise InputError(f"The recipe sets {setting.setting!r}, which this model lacks. Give the same model.")
            model.set_params(**{str(setting.setting): setting.value})
        if changes := self._changes(steps, refitter.given):
            model = Pipeline([*((f"change_{place}", one) for place, one in enumerate(changes, 1)), ("model", model)])
        return refitter.fit_on(model, rows, self._bonus(given["reweight"], rows) if "reweight" in given else None)

    def _bonus(self, step: Step, rows: Mask) -> Floats:
        """What selecting each person does for the gap, priced in accuracy: the Lagrangian of equal selection rates."""
        sides = [self._cohort.side(self._gap.protected, name) for name in (self._gap.group, self._gap.reference)]
        shares = [np.average(side[rows], weights=self._cohort.sample.weights[rows]) for side in sides]
        if not all(shares):
            raise InputError(
                f"Reweighting needs rows of both {self._gap.group!r} and {self._gap.reference!r}. Add some."
            )
        toward = 1 if step.into == str(self._gap.group) else -1
        return np.asarray(toward * float(step.value or 0) * (sides[0] / shares[0] - sides[1] / shares[1]))

    def _changes(self, steps: Sequence[Step], cells: pd.DataFrame) -> list[Any]:
        made: list[Any] = []
        for step in (step for step in steps if step.columns):
            columns = [self._labels[name] for name in step.columns]
            numeric = len(columns) == 1 and cells[columns[0]].dtype.kind in "iuf" and cells[columns[0]].notna().any()
            if step.method == "coarsen" and not numeric:
                raise InputError(f"The model does not take {step.columns[0]!r} as numbers, so it has no bands.")
            if numeric and step.method != "merge":
                made.append(Coarsener(columns[0], int(step.value or 1)))
            else:
                made.append(neutraliser(columns, step.rule, step.into))
        return made


class ChangedModel(Scorer):
    """A model that cannot be refitted, with its inputs changed first. Call it with a DataFrame for the scores."""

    def __init__(self, original: Scorer, changes: list[Any], blinds: list[Any], training: pd.DataFrame) -> None:
        super().__init__(
            original.summary, higher_is_favourable=original.higher_is_favourable, threshold=original.threshold
        )
        self._original, self._listed, self._changes, self.shift = original, changes, [*changes, *blinds], 0.0
        self._labels, changed = training.columns, training.rename(columns=str)
        for change in self._changes:
            changed = change.fit_transform(changed)
        self._dropped = {label: value for one in self._changes for label, value in _constants(one).items()}
        if changes and self.threshold is not None:
            self.shift = _shift(original.score(training).values, self.score(training).values, self.threshold)

    @property
    def rows_left(self) -> float:
        return self._original.rows_left

    @property
    def decision_rule(self) -> str | None:
        return self._original.decision_rule

    def score(self, frame: pd.DataFrame) -> Scores:
        changed = frame.rename(columns=str)
        for change in self._changes:
            changed = change.transform(changed)
        scores = self._original.score(changed.set_axis(frame.columns, axis=1))
        return self._by_threshold(scores.values + self.shift) if self.shift else scores

    def __call__(self, frame: pd.DataFrame) -> Floats:
        """A dropped or protected column need not be there."""
        frame = frame.assign(**{label: value for label, value in self._dropped.items() if label not in frame})
        if (needed := self.summary.columns) is not None:
            if absent := [name for name in needed if name in self._labels and name not in frame]:
                raise InputError(f"The table lacks {absent[0]!r}, which the model takes. Add it.")
            frame = frame.reindex(columns=self._labels)
        return self.score(frame).values

    def instructions(self) -> Iterator[str]:
        """The same model in words, for a scorecard that is edited by hand."""
        for change in self._listed:
            if constants := _constants(change):
                yield from (f"Score everyone as if {name} were {as_text(one)}." for name, one in constants.items())
            elif isinstance(change, Coarsener):
                limits = [*(f"below {as_text(cut)}" for cut in change.cuts_), "otherwise"]
                bands = "; ".join(
                    f"{limit}, as {as_text(one)}" for limit, one in zip(limits, change.values_, strict=True)
                )
                yield f"Score {change.column} in bands: {bands}."
            elif change.into is None:
                yield f"Delete the word in {change.rule}."
            else:
                values = " and ".join(f"{name} were {as_text(one)}" for name, one in change.values_.items())
                yield f"Where {change.rule}, score as if {values}."
        if self.shift:
            yield f"Add {self.shift:.10g} to every score, and keep the threshold."


def _constants(change: Coarsener | Neutraliser) -> dict[str, Any]:
    if isinstance(change, Coarsener):
        return {change.column: change.values_[0]} if change.bands == 1 else {}
    return change.values_ if change.method == "drop" else {}


def _shift(before: Floats, after: Floats, threshold: float) -> float:
    """Freezing an input moves everyone's score. This moves it back, to select as nearly as many as ties allow."""
    values, counts = np.unique(after, return_counts=True)
    if len(values) < 2:
        return 0.0
    wanted = (before < threshold).sum()
    cut = int(np.abs(np.cumsum(counts)[:-1] - wanted).argmin())
    return 0.0 if values[cut] < threshold <= values[cut + 1] else threshold - float(values[cut] + values[cut + 1]) / 2

"""Fitting the user's estimator again, as it is or with a remedy, always on the same training rows."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from proxymine.analyses.tradeoffs.cohort import Cohort
from proxymine.analyses.tradeoffs.estimates import Floats, Mask
from proxymine.analyses.tradeoffs.inclusion import including
from proxymine.analyses.tradeoffs.neutraliser import Neutraliser
from proxymine.analyses.tradeoffs.results import Remedy
from proxymine.data.table import Table
from proxymine.errors import ModelError
from proxymine.models.guard import guarded
from proxymine.models.labels import is_label
from proxymine.models.scorer import Scorer
from proxymine.rules.cover import covered
from proxymine.rules.rule import Rule
from proxymine.rules.text import format_rule, parse_rule

FEWEST_HELD_OUT = 30


def obstacle(scorer: Scorer, cohort: Cohort) -> str | None:
    """Why this model cannot be refitted on this cohort, if it cannot."""
    estimator, inputs = scorer.estimator, scorer.summary.columns
    if estimator is None or not hasattr(estimator, "fit"):
        return (
            f"The model ({scorer.summary.description}) can only be asked for scores. A remedy needs an estimator that "
            "can be cloned and fitted again, such as a scikit-learn Pipeline."
        )
    try:
        parts = [estimator, *clone(estimator).get_params().values()]
    except Exception as error:  # the estimator's own code
        return f"The estimator could not be cloned ({type(error).__name__}: {error})."
    if any(type(part).__name__ == "FrozenEstimator" for part in parts):
        return "The estimator, or a part of it, is frozen, so fitting it again would change nothing."
    if inputs is None or cohort.outcome in inputs:
        return f"The estimator takes the outcome, {cohort.outcome!r}, as an input, so a refit would only read it off."
    sides = cohort.qualified[cohort.held_out], cohort.qualified[~cohort.held_out]
    if len(sides[0]) < FEWEST_HELD_OUT or any(side.all() or not side.any() for side in sides):
        return "There are too few rows of each outcome to fit on some and compare on the rest."
    return None


class Refitter:
    def __init__(self, table: Table, cohort: Cohort, scorer: Scorer, *, favourable: str, seed: int, weighted: bool):
        self._table, self._estimator, self._seed = table, scorer.estimator, seed
        self._inputs = scorer.summary.columns or ()
        self._cohort, self._scorer = cohort, scorer
        self._rows = cohort.rows[~cohort.held_out]
        pairs = zip(table.columns, table.frame.columns, strict=True)
        self._labels = {name: label if isinstance(label, str) else name for name, label in pairs}
        self._target = self._outcomes(cohort, scorer, favourable)
        takes_weights = _weight_parameter(self._estimator) is not None
        self.weighted = weighted and takes_weights
        self.can_reweight = takes_weights and len(getattr(self._estimator, "classes_", ())) == 2

    def fit(self, remedy: Remedy | None = None) -> Any:
        """Without a remedy, the baseline. Any fault is an ``InputError``."""
        added = remedy.columns if remedy and remedy.method == "include" else ()
        model = self.fit_on(self._remedied(remedy), ~self._cohort.held_out, added=added)
        if remedy and remedy.into is not None:
            self._check_merged(remedy, model[0].transform(self._frame(self._inputs, self._rows)))
        return model

    def fit_on(self, model: Any, rows: Mask, bonus: Floats | None = None, added: tuple[str, ...] = ()) -> Any:
        """``bonus`` is what selecting each person is worth, where a right decision is worth 1 more than a wrong one."""
        cohort, target = self._cohort, self._target[rows]
        weights = cohort.sample.weights[rows] if self.weighted else np.ones(len(target))
        if bonus is not None:
            worth = np.where(cohort.qualified, 1, -1)[rows] + bonus[rows]
            labels = np.array([self._target[cohort.qualified == wanted][0] for wanted in (False, True)])
            target, weights = labels[(worth > 0).astype(np.int64)], weights * np.abs(worth)
        given = {str(_weight_parameter(model)): weights} if self.weighted or bonus is not None else {}
        with guarded("The estimator could not be fitted again", "Check that the outcome is what it was trained on."):
            model.fit(self._frame((*self._inputs, *added), cohort.rows[rows]), target, **given)
        return model

    def unfitted(self, seed: int | None = None) -> Any:
        """Left to chance, two fits would differ with no change at all. So a seed that is unset is set."""
        model = clone(self._estimator)
        seeds = [name for name, value in model.get_params().items() if _is_seed(name) and (value is None or seed)]
        return model.set_params(**dict.fromkeys(seeds, seed or self._seed))

    def _remedied(self, remedy: Remedy | None) -> Any:
        model = self.unfitted()
        if remedy is None:
            return model
        columns = [self._labels[name] for name in remedy.columns]
        if remedy.method == "include":
            return including(model, columns)
        step = Neutraliser(method="drop", columns=columns)
        if remedy.rule:
            rule = Rule(tuple(replace(one, column=columns[0]) for one in parse_rule(remedy.rule).conditions))
            step = Neutraliser(format_rule(rule), into=remedy.into, columns=columns[1:])
        return Pipeline([("neutralise", step), ("model", model)])

    def _check_merged(self, remedy: Remedy, merged: pd.DataFrame) -> None:
        """Settings such as --missing change which cells meet a rule, and a transformer knows nothing of them."""
        rule, label = parse_rule(str(remedy.rule)), self._labels[remedy.columns[0]]
        cells, meeting = merged[label], covered(rule, self._table)[self._rows]
        before = self._frame(remedy.columns[:1], self._rows)[label]
        untouched = cells[~meeting].astype(object).equals(before[~meeting].astype(object))
        if cells[meeting].nunique(dropna=False) != 1 or not untouched or cells[meeting].equals(before[meeting]):
            raise ModelError("The cells that the model receives do not meet the rule as the table was read.")

    def _frame(self, names: tuple[str, ...], rows: NDArray[np.int64]) -> pd.DataFrame:
        places = [list(self._table.columns).index(name) for name in names]
        frame = self._table.frame.iloc[rows, places].reset_index(drop=True)
        return frame.set_axis([self._labels[name] for name in names], axis="columns")

    def _outcomes(self, cohort: Cohort, scorer: Scorer, favourable: str) -> NDArray[Any]:
        """A classifier of two classes keeps its own labels, however the table spells the outcome."""
        classes = np.asarray(getattr(self._estimator, "classes_", ()))
        if len(classes) != 2:
            column = self._table.columns[cohort.outcome]
            return np.asarray(column.values[column.codes[cohort.rows]].tolist())
        scored = next((place for place in (0, 1) if is_label(classes[place], favourable)), int(np.argmax(classes)))
        return classes[np.where(cohort.qualified == scorer.higher_is_favourable, scored, 1 - scored)]


def _is_seed(parameter: str) -> bool:
    return parameter.rpartition("__")[2] == "random_state"


def _weight_parameter(model: Any) -> str | None:
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        return (inner := _weight_parameter(last)) and f"{name}__{inner}"
    return "sample_weight" if has_fit_parameter(model, "sample_weight") else None

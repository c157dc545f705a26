"""Fitting the user's estimator again, as it is or changed."""

from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from proxymine.analyses.tradeoffs.inclusion import including
from proxymine.analyses.tradeoffs.matched import MatchedModel, weight_parameter
from proxymine.analyses.tradeoffs.neutraliser import neutraliser
from proxymine.analyses.tradeoffs.split import Split
from proxymine.data.table import Table
from proxymine.data.variables.arithmetic import Floats
from proxymine.dataset.dataset import Dataset
from proxymine.errors import InputError, ModelError
from proxymine.harm.side import Side
from proxymine.models.adapters import adapted
from proxymine.models.compiled.scorer import CompiledScorer
from proxymine.models.encoders import fitted_on
from proxymine.models.estimator import EstimatorScorer
from proxymine.models.guard import guarded
from proxymine.models.inputs import InputConverter, Inputs, find_inputs
from proxymine.models.labels import is_label
from proxymine.models.scorer import Scorer
from proxymine.record.tradeoffs.results import Remedy
from proxymine.rules.cover import covered
from proxymine.rules.text import parse_rule

FEWEST_HELD_OUT = 30


def labels_of(table: Table) -> dict[str, str]:
    """What a refitted model calls each column."""
    pairs = zip(table.columns, table.frame.columns, strict=True)
    return {name: label if isinstance(label, str) else name for name, label in pairs}


class Refitter:
    """Fits the user's estimator again, on cells that are converted just as they are for the original."""

    def __init__(self, dataset: Dataset, split: Split, scorer: Scorer, outcome: str, scores: Floats) -> None:
        """``scores`` are the model's own. Raises ``InputError`` if it cannot be refitted on these people."""
        _check_refittable(scorer, split, outcome)
        table, settings = dataset.table, dataset.settings
        self._table, self._estimator, self._seed = table, scorer.estimator, settings.seed
        self._options = replace(settings, model_columns=())
        self.inputs, self._split, self._labels = scorer.summary.columns or (), split, labels_of(table)
        self._target = self._outcomes(outcome, scorer, str(settings.favourable), scores)
        self._surveyed = settings.surveyed
        self.weighted = self._surveyed and weight_parameter(self._estimator) is not None
        self._reader = own = EstimatorScorer(self._estimator, table, settings)
        binary = len(own.classes) == 2 and (own.reading != "margin" or hasattr(own.model, "decision_function"))
        movable = own.reading in ("probability", "margin") if binary else not own.classes and own.threshold is not None
        self.reading: Any = own.reading if movable else None
        """What its scores are, if a ``MatchedModel`` can blend and shift them."""
        self.can_reweight = len(getattr(self._estimator, "classes_", ())) == 2
        inputs = find_inputs(table, self.inputs)
        self._fitted = fitted_on(adapted(self._estimator), inputs.select(table.frame))
        converter = self._converter(replace(inputs, labels=tuple(self._labels[name] for name in self.inputs)))
        converter.review(table.frame, scorer.summary)
        self.given = converter.convert(table.frame).reset_index(drop=True)
        """The table's rows, as the model receives them."""

    def scorer_of(self, model: Any) -> Scorer:
        scorer = CompiledScorer(model, self._table, self._options)
        scorer.converter = self._converter(scorer.inputs)  # its own could not see past the changes put in front
        return scorer

    def _converter(self, inputs: Inputs) -> InputConverter:
        return InputConverter(inputs, self._table, self._options.model_missing, lambda _: self._fitted)

    def fit(self, remedy: Remedy | None = None) -> Any:
        """The estimator fitted with this remedy, or with none as the baseline. Any fault is an ``InputError``."""
        model, people = self.unfitted(), self._split.training
        if remedy is None:
            return self.fit_on(model, people)
        columns = [self._labels[name] for name in remedy.columns]
        if remedy.method == "include":
            return self.fit_on(including(model, columns), people, added=remedy.columns)
        change = neutraliser(columns, remedy.rule, remedy.into)
        model = self.fit_on(Pipeline([("neutralise", change), ("model", model)]), people)
        if remedy.into is not None:
            self._check_merged(remedy, change.transform(self.given))
        return model

    def fit_on(self, model: Any, people: Side, added: tuple[str, ...] = ()) -> Any:
        """Fit the model on these people, with the ``added`` columns beside its own."""
        frame, parameter = self.given.copy(deep=False), weight_parameter(model)
        given = {parameter: self._weights(people)} if parameter and self.weighted else {}
        for name in added:
            frame[self._labels[name]] = self._table.frame.iloc[:, [*self._table.columns].index(name)].array
        with _fitting():
            model.fit(frame.take(people.rows).reset_index(drop=True), self._target[people.rows], **given)
        return model

    def _weights(self, people: Side) -> Floats:
        """Survey weights with a mean of 1, so that their unit does not change the learner's penalty."""
        return people.weights / self._split.everyone.weights.mean()

    def matched(self, estimator: Any) -> MatchedModel:
        """An unfitted ``MatchedModel`` that reads this estimator's scores as the audit reads the original's."""
        own = self._reader
        return MatchedModel(
            estimator,
            list(self.given.columns),
            reading=self.reading,
            label=np.asarray(own.classes).tolist()[own.favoured[0]] if own.favoured else None,
            cut=(self.reading == "probability") / 2 if own.threshold is None else own.threshold,
            favourable=self._target.tolist()[np.argmax(self._split.y_true)],
        )

    def fit_matched(self, model: MatchedModel, people: Side, groups: NDArray[Any]) -> MatchedModel:
        """Fit it on these people. Its scores have yet to be shifted."""
        rows, weights = people.rows, self._weights(people) if self._surveyed else None
        with _fitting():
            return model.fit_unmatched(self.given.take(rows), self._target[rows], weights, groups[rows])

    def unfitted(self, seed: int | None = None) -> Any:
        """A clone with its seeds set, since otherwise two fits would differ with no change at all."""
        model = clone(self._estimator)
        seeds = {name: value for name, value in model.get_params().items() if name.split("__")[-1] == "random_state"}
        return model.set_params(**{name: seed or self._seed for name in seeds if seed or seeds[name] is None})

    def _check_merged(self, remedy: Remedy, merged: pd.DataFrame) -> None:
        """Refuse a merge that changed other cells than the rule's, as it may under settings such as --missing."""
        rule, label = parse_rule(str(remedy.rule)), self._labels[remedy.columns[0]]
        cells, meeting = merged[label], covered(rule, self._table)
        before = self.given[label]
        untouched = cells[~meeting].astype(object).equals(before[~meeting].astype(object))
        if cells[meeting].nunique(dropna=False) != 1 or not untouched or cells[meeting].equals(before[meeting]):
            raise ModelError("The cells that the model receives do not meet the rule as the table was read.")

    def _outcomes(self, outcome: str, scorer: Scorer, favourable: str, scores: Floats) -> NDArray[Any]:
        """Each row's target. A classifier of two classes keeps its own labels, however the table spells them."""
        classes = np.asarray(getattr(self._estimator, "classes_", ()))
        if len(classes) != 2:
            column = self._table.columns[outcome]
            values = np.asarray(column.values[column.codes].tolist())
            return values if len(classes) else self._like_scores(values, scores, high=scorer.higher_is_favourable)
        scored = next((place for place in (0, 1) if is_label(classes[place], favourable)), int(np.argmax(classes)))
        return classes[np.where(self._split.y_true == scorer.higher_is_favourable, scored, 1 - scored)]

    def _like_scores(self, values: NDArray[Any], scores: Floats, *, high: bool) -> NDArray[Any]:
        """A regressor's target: the outcome, turned to run as its scores do, and on their scale if that is another."""
        rows, good = self._split.everyone.rows, self._split.y_true
        values = values if values.dtype.kind in "iuf" else good.astype(float)
        known, own = values[rows], scores[rows]
        least, most = known.min(), known.max()
        if (known[good[rows]].mean() > known[~good[rows]].mean()) != high:
            values = least + most - values
        if np.mean((least <= own) & (own <= most)) < 0.5:
            return np.asarray(np.interp(values, (least, most), (own.min(), own.max())))
        return values


def _check_refittable(scorer: Scorer, split: Split, outcome: str) -> None:
    estimator, inputs = scorer.estimator, scorer.summary.columns
    if estimator is None or not hasattr(estimator, "fit"):
        raise InputError(
            f"The model ({scorer.summary.description}) can only be asked for scores. A remedy needs an estimator that "
            "can be cloned and fitted again, such as a scikit-learn Pipeline."
        )
    try:
        parts = [estimator, *clone(estimator).get_params().values()]
    except Exception as error:  # the estimator's own code
        raise InputError(f"The estimator could not be cloned ({type(error).__name__}: {error}).") from error
    if any(type(part).__name__ == "FrozenEstimator" for part in parts):
        raise InputError("The estimator, or a part of it, is frozen, so fitting it again would change nothing.")
    if inputs is None or outcome in inputs:
        raise InputError(
            f"The estimator takes the outcome, {outcome!r}, as an input, so a refit would only read it off."
        )
    sides = split.y_true[split.held_out.rows], split.y_true[split.training.rows]
    if len(sides[0]) < FEWEST_HELD_OUT or any(side.all() or not side.any() for side in sides):
        raise InputError("There are too few rows of each outcome to fit on some and compare on the rest.")


def _fitting() -> AbstractContextManager[None]:
    return guarded("The estimator could not be fitted again", "Check that the outcome is what it was trained on.")

"""Fitting the user's estimator again, as it is or changed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from proxymine.analyses.tradeoffs.matched import MatchedModel, weight_parameter
from proxymine.analyses.tradeoffs.neutraliser import neutraliser
from proxymine.analyses.tradeoffs.split import Split
from proxymine.data.variables.arithmetic import Floats
from proxymine.data.words import fold_label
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
from proxymine.rules.characteristics import FEW_VALUES
from proxymine.rules.cover import covered
from proxymine.rules.text import parse_rule

FEWEST_HELD_OUT = 30
_FAILED = "The estimator could not be fitted again", "Check that the outcome is what it was trained on."


class Refitter:
    """Fits the user's estimator again, on cells that are converted just as they are for the original."""

    def __init__(self, dataset: Dataset, split: Split, scorer: Scorer, outcome: str, scores: Floats) -> None:
        """``scores`` are the model's own. Raises ``InputError`` if it cannot be refitted on these people."""
        _check_refittable(scorer, split, outcome)
        table, settings = dataset.table, dataset.settings
        self._table, self.estimator, self._options = table, scorer.estimator, settings
        self.inputs, self._split = scorer.summary.columns or (), split
        labels = zip(table.columns, table.frame.columns, strict=True)
        self.labels = {name: label if isinstance(label, str) else name for name, label in labels}
        """What a refitted model calls each column."""
        self._target = self._outcomes(outcome, scorer, str(settings.favourable), scores)
        self.weighted = settings.surveyed and weight_parameter(self.estimator) is not None
        self._reader = own = EstimatorScorer(self.estimator, table, settings)
        binary = len(own.classes) == 2 and (own.reading != "margin" or hasattr(own.model, "decision_function"))
        movable = own.reading in ("probability", "margin") if binary else not own.classes and own.threshold is not None
        self.reading: Any = own.reading if movable else None
        """What its scores are, if a ``MatchedModel`` can blend and shift them."""
        self.can_reweight = len(getattr(self.estimator, "classes_", ())) == 2
        inputs = find_inputs(table, self.inputs)
        self._fitted = fitted_on(adapted(self.estimator), inputs.select(table.frame))
        converter = self._converter(replace(inputs, labels=tuple(self.labels[name] for name in self.inputs)))
        converter.review(table.frame, scorer.summary)
        self.given = converter.convert(table.frame).reset_index(drop=True)
        """The table's rows, as the model receives them."""

    def scorer_of(self, model: Any) -> Scorer:
        # The original may take a bare array, and then only the user's settings name its columns.
        options = self._options if model is self.estimator else replace(self._options, model_columns=())
        scorer = CompiledScorer(model, self._table, options)
        scorer.converter = self._converter(scorer.inputs)  # its own could not see past the changes put in front
        return scorer

    def _converter(self, inputs: Inputs) -> InputConverter:
        return InputConverter(inputs, self._table, self._options.model_missing, lambda _: self._fitted)

    def fit(self, remedy: Remedy | None = None) -> Any:
        """The estimator fitted with this remedy, or with none as the baseline. Any fault is an ``InputError``."""
        model, people = self.unfitted(), self._split.training
        if remedy is None:
            return self.fit_on(model, people)
        columns = [self.labels[name] for name in remedy.columns]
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
            frame[self.labels[name]] = self._table.frame.iloc[:, [*self._table.columns].index(name)].array
        with guarded(*_FAILED):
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

    def fit_matched(self, model: MatchedModel, groups: NDArray[Any]) -> MatchedModel:
        """Fit it on the people who are set aside for that. Its scores have yet to be shifted."""
        people = self._split.fitting
        rows, weights = people.rows, self._weights(people) if self._options.surveyed else None
        with guarded(*_FAILED):
            return model.fit_unmatched(self.given.take(rows), self._target[rows], weights, groups[rows])

    def unfitted(self, seed: float | None = None) -> Any:
        """A clone with its seeds set, since otherwise two fits would differ with no change at all."""
        model = clone(self.estimator)
        seeds = {name: value for name, value in model.get_params().items() if name.split("__")[-1] == "random_state"}
        return model.set_params(
            **{name: int(seed or self._options.seed) for name in seeds if seed or seeds[name] is None}
        )

    def _check_merged(self, remedy: Remedy, merged: pd.DataFrame) -> None:
        """Refuse a merge that changed other cells than the rule's, as it may under settings such as --missing."""
        rule, label = parse_rule(str(remedy.rule)), self.labels[remedy.columns[0]]
        cells, meeting = merged[label], covered(rule, self._table)
        before = self.given[label]
        untouched = cells[~meeting].astype(object).equals(before[~meeting].astype(object))
        if cells[meeting].nunique(dropna=False) != 1 or not untouched or cells[meeting].equals(before[meeting]):
            raise ModelError("The cells that the model receives do not meet the rule as the table was read.")

    def _outcomes(self, outcome: str, scorer: Scorer, favourable: str, scores: Floats) -> NDArray[Any]:
        """Each row's target. A classifier of two classes keeps its own labels, however the table spells them."""
        classes = np.asarray(getattr(self.estimator, "classes_", ()))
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
        raise InputError(f"The estimator takes the outcome, {outcome!r}, as an input, so a refit would read it off.")
    sides = split.y_true[split.held_out.rows], split.y_true[split.training.rows]
    if len(sides[0]) < FEWEST_HELD_OUT or any(side.all() or not side.any() for side in sides):
        raise InputError("There are too few rows of each outcome to fit on some and compare on the rest.")


class WithProtected(TransformerMixin, BaseEstimator):
    """Runs the estimator's own preparation on its own columns, and adds the protected ones as numbers."""

    def __init__(self, prepare: Any, protected: Sequence[str]) -> None:
        self.prepare, self.protected = prepare, protected

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: pd.DataFrame, y: Any = None) -> Any:
        self.feature_names_in_ = np.asarray(X.columns, dtype=object)
        numbers = [name for name in self.protected if X[name].dtype.kind in "iuf" and X[name].nunique() > FEW_VALUES]
        self.scales_ = {name: (X[name].mean(), X[name].std()) for name in numbers}
        self.levels_ = {name: np.unique(_labels(X[name])) for name in self.protected if name not in numbers}
        own = X.drop(columns=list(self.protected))
        return self._joined(own if self.prepare is None else self.prepare.fit_transform(own, y), X)

    def transform(self, X: pd.DataFrame) -> Any:
        own = X.drop(columns=list(self.protected))
        return self._joined(own if self.prepare is None else self.prepare.transform(own), X)

    def _joined(self, own: Any, frame: pd.DataFrame) -> Any:
        parts = [((frame[name] - mean) / spread).fillna(0) for name, (mean, spread) in self.scales_.items()]
        parts += (_labels(frame[name])[:, None] == levels for name, levels in self.levels_.items())
        added = np.column_stack([np.asarray(part, dtype=np.float64) for part in parts])
        if isinstance(own, pd.DataFrame):
            return own.assign(**{f"protected_{place}": part for place, part in enumerate(added.T)})
        return sparse.hstack([own, added], format="csr") if sparse.issparse(own) else np.hstack([own, added])


def including(estimator: Any, protected: Sequence[str]) -> Any:
    """The estimator, with the protected columns joined just before its last step, where none can discard them."""
    settings = estimator.get_params()
    if not isinstance(estimator, Pipeline) and any(isinstance(part, ColumnTransformer) for part in settings.values()):
        if "estimators" in settings:  # a stack or a vote of Pipelines, each of which picks its own columns
            parts = (
                (name, own if own == "drop" else including(own, protected)) for name, own in settings["estimators"]
            )
            return estimator.set_params(estimators=list(parts))
        if "estimator" in settings:
            return estimator.set_params(estimator=including(settings["estimator"], protected))
    steps, name = [], "model"
    while isinstance(estimator, Pipeline):
        steps += [step for _, step in estimator.steps[:-1]]
        name, estimator = estimator.steps[-1]  # a search's grid goes by this name
    prepare = Pipeline([(f"step{place}", step) for place, step in enumerate(steps)]) if steps else None
    return Pipeline([("include", WithProtected(prepare, protected)), (name, estimator)])


def _labels(cells: pd.Series) -> Any:
    places, values = pd.factorize(cells)
    return np.array([*(fold_label(str(value)) for value in values), ""], dtype=object)[places]

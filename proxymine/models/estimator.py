"""A fitted scikit-learn estimator or Pipeline, or anything else with their ``predict`` method."""

import warnings
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proxymine.data.table import Table
from proxymine.errors import ModelError
from proxymine.models.adapter import Adapter, comes_from
from proxymine.models.boosters import LightGBM, XGBoost
from proxymine.models.inputs import Inputs, find_inputs
from proxymine.models.labels import DIRECTIONS, is_label, is_number, list_labels
from proxymine.models.options import ModelOptions
from proxymine.models.regression import Statsmodels
from proxymine.models.results import ModelSummary
from proxymine.models.scorer import Scorer, Scores, as_numbers, call_in_batches, one_column
from proxymine.models.source import ModelSource

Reading = Literal["probability", "margin", "label", "expectation", "prediction"]
_WRAP = "Wrap it in a function that takes the table and returns one score for each row."


class EstimatorScorer(Scorer):
    def __init__(self, source: ModelSource, table: Table, options: ModelOptions) -> None:
        from sklearn.base import BaseEstimator

        favourable, threshold = str(options.favourable), options.threshold
        if isinstance(source.model, BaseEstimator):
            self.estimator = source.model
            _check_fitted(source.model)
        model = self.model = _adapted(source.model, table)
        self.classes = _classes(model)
        self.favoured = _favoured_class(self.classes, favourable)
        self.reading = _reading(model, self.classes, self.favoured)
        self.inputs = _inputs(model, table, options.model_columns)
        self._predict_is_argmax: bool | None = None
        label = None if self.favoured is None else str(self.classes[self.favoured])
        self._label = label
        if self.reading == "label" and threshold is not None:
            raise ModelError("This classifier gives labels only, so --threshold has no score to cut. Leave it out.")
        summary = ModelSummary(
            source=source.text,
            description=_describe(model),
            sha256=source.sha256,
            columns=self.inputs.names,
            score={
                "probability": f"the probability of {label!r}",
                "margin": f"the classifier's margin for {label!r}",
                "label": f"1 for the prediction {label!r}, else 0",
                "expectation": "the expected value of the class",
                "prediction": "the predicted value",
            }[self.reading],
        )
        # "low" can be a class's own name, and then its probability is still better high.
        self._low = favourable == "low" and label != "low"
        super().__init__(summary, higher_is_favourable=not self._low, threshold=threshold)

    @property
    def decision_rule(self) -> str | None:
        if self.threshold is not None or self._label is None:
            return super().decision_rule
        return f"a prediction other than {self._label!r}" if self._low else f"the prediction {self._label!r}"

    def score(self, frame: pd.DataFrame) -> Scores:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "X has feature names, but")
            return self._score(self.inputs.select(frame))

    def _score(self, frame: pd.DataFrame) -> Scores:
        if self.reading == "prediction":
            return self._by_threshold(as_numbers(call_in_batches(self.model.predict, frame)))
        if self.reading == "label":
            predicted = self._predicted(frame)
            return Scores(predicted.astype(np.float64), predicted != self._low)
        by_class = self._by_class(frame)
        if self.reading == "expectation":
            return self._by_threshold(as_numbers(by_class @ np.array(self.classes, dtype=np.float64)))
        values = as_numbers(by_class[:, self.favoured])
        if self.threshold is not None:
            return self._by_threshold(values)
        predicted = by_class.argmax(axis=1) == self.favoured
        if not self._predict_is_argmax:
            # A tuned threshold makes `predict` differ from the likeliest class. Ask both until a table rules that out.
            likeliest, predicted = predicted, self._predicted(frame)
            if self._predict_is_argmax is None:
                self._predict_is_argmax = len(frame) >= 10_000 and bool((likeliest == predicted).all())
        return Scores(values, predicted != self._low)

    def _by_class(self, frame: pd.DataFrame) -> NDArray[Any]:
        answers = call_in_batches(
            self.model.decision_function if self.reading == "margin" else self.model.predict_proba, frame
        )
        if self.reading == "margin" and answers.ndim == 1:
            answers = np.column_stack([-answers, answers])
        if answers.shape[1:] != (len(self.classes),):
            raise ModelError(f"The model did not return one score for each of its classes. {_WRAP}")
        return answers

    def _predicted(self, frame: pd.DataFrame) -> NDArray[np.bool_]:
        assert self.favoured is not None
        return np.asarray(one_column(call_in_batches(self.model.predict, frame)) == self.classes[self.favoured])


def _adapted(model: Any, table: Table) -> Any:
    if comes_from(model, "lightgbm") and (hasattr(model, "fit") or hasattr(model, "dump_model")):
        return LightGBM(model)
    if comes_from(model, "xgboost"):
        return XGBoost(model)
    return Statsmodels(model, table) if comes_from(model, "statsmodels") else model


def _check_fitted(model: Any) -> None:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        if hasattr(model, "fit"):
            check_is_fitted(model)
    except NotFittedError:
        raise ModelError(f"This {type(model).__name__} has not been fitted. Call its fit method first.") from None


def _classes(model: Any) -> list[Any]:
    classes = list(getattr(model, "classes_", ()))
    if any(np.ndim(label) for label in classes):
        raise ModelError(f"The model predicts several outcomes at once. {_WRAP}")
    return classes


def _favoured_class(classes: list[Any], favourable: str) -> int | None:
    """The class whose probability is the score. With high or low and two numeric classes, it is the larger."""
    for position, label in enumerate(classes):
        if is_label(label, favourable):
            return position
    if not classes and favourable not in DIRECTIONS:
        raise ModelError(f"The model has no classes, so {favourable!r} is not one. Give --favourable high or low.")
    if favourable not in DIRECTIONS:
        raise ModelError(f"The model has no class {favourable!r}. Give --favourable one of {list_labels(classes)}.")
    if not all(map(is_number, classes)):
        raise ModelError(
            f"The model's classes have no order, so {favourable!r} does not say which is favourable. Give "
            f"--favourable one of {list_labels(classes)}."
        )
    return int(np.argmax(classes)) if len(classes) == 2 else None


def _reading(model: Any, classes: list[Any], favoured: int | None) -> Reading:
    probabilities = bool(classes) and hasattr(model, "predict_proba")
    if favoured is None:
        return "expectation" if probabilities else "prediction"
    if probabilities:
        return "probability"
    return "margin" if hasattr(model, "decision_function") else "label"


def _inputs(model: Any, table: Table, chosen: tuple[str, ...]) -> Inputs:
    return find_inputs(
        table,
        chosen,
        wanted=getattr(model, "feature_names_in_", None),
        count=getattr(model, "n_features_in_", None),
        spelling=model.spelling if isinstance(model, Adapter) else str,
    )


def _describe(model: Any) -> str:
    if isinstance(model, Adapter):
        return model.description
    library = "scikit-learn " if type(model).__module__.startswith("sklearn") else ""
    steps = [type(step).__name__ for _, step in getattr(model, "steps", ()) if step not in (None, "passthrough")]
    return library + type(model).__name__ + (f" ({', '.join(steps)})" if steps else "")

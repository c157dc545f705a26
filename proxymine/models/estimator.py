"""A fitted scikit-learn estimator or Pipeline, or anything else with their ``predict`` method."""

import inspect
import re
import warnings
from collections import defaultdict
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proxymine.data.table import Table
from proxymine.errors import ModelError
from proxymine.models.adapters import Adapter, adapted, comes_from
from proxymine.models.encoders import fitted_on
from proxymine.models.inputs import InputConverter, Inputs, find_inputs
from proxymine.models.labels import DIRECTIONS, either, is_label, is_number, list_labels, named_labels
from proxymine.models.regression import Statsmodels
from proxymine.models.scorer import Scorer, Scores, as_numbers, call_in_batches, one_column, summarise
from proxymine.settings.declared import Settings

Reading = Literal["probability", "margin", "label", "expectation", "prediction"]
_SCORES: dict[Reading, str] = {
    "probability": "the probability of {}",
    "margin": "the classifier's margin for {}",
    "label": "1 for the prediction {}, else 0",
    "expectation": "the expected value of the class",
    "prediction": "the predicted value",
}
_WRAP = "Wrap it in a function that takes the table and returns one score for each row."


class EstimatorScorer(Scorer):
    """Chooses which of an estimator's answers is the score, given the favourable outcome."""

    def __init__(self, model: Any, table: Table, options: Settings) -> None:
        from sklearn.base import BaseEstimator

        favourable, threshold = str(options.favourable), options.threshold
        self.estimator = model if isinstance(model, BaseEstimator) else None
        _check_usable(model)
        self._margin_library = _library_giving_margins(model)
        model = Statsmodels(model, table) if comes_from(model, "statsmodels") else adapted(model)
        self.model: Any = model
        self.classes = list(getattr(model, "classes_", ()))
        if any(np.ndim(label) for label in self.classes):
            raise ModelError(f"The model predicts several outcomes at once. {_WRAP}")
        self.favoured = _favoured_classes(self.classes, favourable)
        self.reading = self._choose_reading()
        self.inputs = model_inputs(model, table, options.model_columns)
        self.converter = InputConverter(self.inputs, table, options.model_missing, partial(fitted_on, model))
        self.may_compile = options.scoring == "auto"
        self.predict_is_argmax: bool | None = None
        self._label = either(self.classes[place] for place in self.favoured)
        if self.reading == "label" and threshold is not None:
            raise ModelError.of("This classifier gives labels only, so {threshold} has no score to cut. Leave it out.")
        summary = summarise(_describe(model), self.inputs, _SCORES[self.reading].format(self._label))
        # "low" can be a class's own name, and then its probability is still better high.
        self._low = favourable == "low" and "low" not in self.classes
        super().__init__(summary, higher_is_favourable=not self._low, threshold=threshold)

    def _choose_reading(self) -> Reading:
        """Which of the model's answers is the score."""
        if self._margin_library and not self.favoured:
            raise ModelError("The model gives only margins.", "Give {favourable} one of {}.", list_labels(self.classes))
        if self.classes and hasattr(self.model, "predict_proba") and not self._margin_library:
            return "probability" if self.favoured else "expectation"
        if not self.favoured:
            return "prediction"
        return "margin" if self._margin_library or hasattr(self.model, "decision_function") else "label"

    @property
    def decision_rule(self) -> str | None:
        if self.threshold is not None or not self.favoured:
            return super().decision_rule
        return f"a prediction other than {self._label}" if self._low else f"the prediction {self._label}"

    def score(self, frame: pd.DataFrame) -> Scores:
        self.summary = self.converter.review(frame, self.summary)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "X has feature names, but")
            return self._score(self.converter.convert(frame))

    def _score(self, frame: pd.DataFrame) -> Scores:
        """Scores and decisions for converted rows, from whichever of the model's answers ``reading`` names."""
        model = self.model
        if self.reading == "prediction":
            return self._by_threshold(as_numbers(*call_in_batches(frame, model.predict)))
        if self.reading == "label":
            predicted = self._is_favoured(*call_in_batches(frame, model.predict))
            return Scores(predicted.astype(np.float64), predicted != self._low)
        decides = self.threshold is None and self.reading != "expectation"
        # A tuned threshold makes `predict` differ from the likeliest class. Ask both until a table rules that out.
        asks_both = decides and not self.predict_is_argmax and self._margin_library != "lightgbm"
        own_margin = self.reading == "margin" and not self._margin_library
        method = model.decision_function if own_margin else model.predict_proba
        answers, *labels = call_in_batches(frame, method, *([model.predict] if asks_both else []))
        by_class = self._by_class(answers)
        values = as_numbers(self.values_of(by_class.T))
        if not decides:
            return self._by_threshold(values)
        likeliest = np.isin(by_class.argmax(axis=1), self.favoured)
        predicted = self._is_favoured(*labels) if asks_both else likeliest
        if self.predict_is_argmax is None:
            self.predict_is_argmax = len(frame) >= 10_000 and bool((likeliest == predicted).all())
        return Scores(values, predicted != self._low)

    def values_of(self, by_class: NDArray[Any]) -> NDArray[Any]:
        """From answers (classes by rows): the expected class, or the favoured ones' total probability or top margin."""
        if self.reading == "expectation":  # one against all, the probabilities need not sum to 1
            return np.asarray(np.average(np.broadcast_to(self.classes, by_class.T.shape), axis=1, weights=by_class.T))
        own = by_class[self.favoured]
        return np.asarray(own.sum(axis=0) if self.reading == "probability" else own.max(axis=0))

    def _by_class(self, answers: NDArray[Any]) -> NDArray[Any]:
        """The model's probabilities or margins, with a column for each class."""
        if self._margin_library == "xgboost" and answers.shape[1:] == (2,):  # the first is 1 minus the margin
            answers = answers[:, 1]
        if self.reading == "margin" and answers.ndim == 1:
            answers = np.column_stack([-answers, answers])
        if answers.shape[1:] != (len(self.classes),):
            raise ModelError(f"The model did not return one score for each of its classes. {_WRAP}")
        return answers

    def _is_favoured(self, labels: NDArray[Any]) -> NDArray[np.bool_]:
        """Whether each predicted class is a favourable one."""
        predicted = one_column(labels)
        return np.any([predicted == self.classes[place] for place in self.favoured], axis=0)


def _library_giving_margins(model: Any) -> str | None:
    """Name a classifier's library if, under its objective, ``predict_proba`` returns margins."""
    if hasattr(model, "steps") or hasattr(model, "best_estimator_"):  # these pass its answers on unchanged
        return _library_giving_margins(model.steps[-1][1] if hasattr(model, "steps") else model.best_estimator_)
    objective = getattr(model, "objective", None) if hasattr(model, "classes_") else None
    if comes_from(model, "lightgbm") and callable(objective):
        return "lightgbm"
    return "xgboost" if comes_from(model, "xgboost") and objective == "binary:logitraw" else None


def _check_usable(model: Any) -> None:
    """Refuse a model that is not fitted, or whose ``predict`` needs more than rows, as a ThresholdOptimizer's does."""
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        if comes_from(model, "sklearn") and hasattr(model, "fit") and hasattr(model, "get_params"):
            check_is_fitted(model)
    except NotFittedError:
        raise ModelError(f"This {type(model).__name__} has not been fitted. Call its fit method first.") from None
    parameters = inspect.signature(model.predict).parameters.items() if inspect.ismethod(model.predict) else ()
    for name, parameter in parameters:
        if parameter.kind is parameter.KEYWORD_ONLY and parameter.default is parameter.empty:
            raise ModelError(f"The predict method of this {type(model).__name__} also needs {name}. {_WRAP}")


def _favoured_classes(classes: list[Any], favourable: str) -> list[int]:
    """The places of the classes whose probability is the score. With high or low, the larger of two numbers."""
    named, absent = named_labels(favourable, classes)
    if not absent:
        favoured = [place for place, label in enumerate(classes) if any(is_label(label, name) for name in named)]
        if len(favoured) == len(classes) > 1:
            raise ModelError.of(
                "{favourable} names every class of the model, so no decision is adverse. Leave one out."
            )
        return favoured
    if favourable in DIRECTIONS and all(map(is_number, classes)):
        return [int(np.argmax(classes))] if len(classes) == 2 else []
    if not classes:
        raise ModelError(f"The model has no classes, so {favourable!r} is not one.", "Give {favourable} high or low.")
    unordered = f"The model's classes have no order, so {favourable!r} does not say which is favourable."
    cause = unordered if favourable in DIRECTIONS else f"The model has no class {either(absent)}."
    raise ModelError(cause, "Give {favourable} one of {}.", list_labels(classes))


def model_inputs(model: Any, table: Table, chosen: tuple[str, ...]) -> Inputs:
    """Match the columns that a fitted model names, or counts, to the table's."""
    if (names := getattr(model, "feature_names_in_", None)) is None:
        return find_inputs(table, chosen, count=getattr(model, "n_features_in_", None))
    is_adapter, respelt = isinstance(model, Adapter), defaultdict(list)
    rewrites = model.rewrites if is_adapter else " "  # any other estimator may take its names from a LightGBM inside
    for name in table.columns:
        respelt[re.sub(rewrites, "_", name) if rewrites else name].append(name)
    wanted: list[Any] = []
    for name in names:
        alike = [name] if name in table.columns and not is_adapter else respelt[name]
        if len(alike) > 1:
            raise ModelError(f"Several columns could be the model's {name!r}. Rename those that it does not take.")
        if alike or name not in getattr(model, "optional", ()):
            wanted += alike or [name]
    return find_inputs(table, chosen, wanted=wanted)


def _describe(model: Any) -> str:
    if isinstance(model, Adapter):
        return model.description
    library = "scikit-learn " if type(model).__module__.startswith("sklearn") else ""
    steps = [type(step).__name__ for _, step in getattr(model, "steps", ()) if step not in (None, "passthrough")]
    return library + type(model).__name__ + (f" ({', '.join(steps)})" if steps else "")

"""An alternative model as it ships: a ``MatchedModel`` for an estimator, and otherwise a ``ChangedModel``."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from proxymine.analyses.tradeoffs.neutraliser import Neutraliser, transformed
from proxymine.errors import InputError
from proxymine.models.labels import is_label

Floats = NDArray[np.float64]
Reading = Literal["probability", "margin", "prediction"]
Hold = TypeVar("Hold")
FOLDS = 3


class MatchedModel(BaseEstimator):
    """An estimator whose scores are moved together, so that a set share of people reach the cut.

    Parameters
    ----------
    estimator
        It takes the ``columns`` of a DataFrame.
    reading, label
        The score: the probability or margin of the class ``label``, or a regressor's prediction. If ``reading`` is
        None, the scores stay as they are.
    share, cut
        So many people are to have a score of at least ``cut``.
    protected, toward, against, strength, favourable
        With a strength, training is reweighted so that the group ``toward`` gets the class ``favourable`` more often,
        beside the group ``against``. Only ``fit`` needs the column ``protected``.
    shrinks
        Pairs of a transformer that holds a variable at one value, and the share of its influence that is kept.
    """

    __module__ = "proxymine.estimators"
    shrinks: Sequence[tuple[Any, float]] = ()
    shrinks_: Sequence[tuple[Any, float]] = ()

    def __init__(
        self,
        estimator: Any,
        columns: Sequence[Any],
        *,
        reading: Reading | None = None,
        label: Any = None,
        share: float = 0.5,
        cut: float = 0.5,
        protected: str | None = None,
        toward: str | None = None,
        against: str | None = None,
        strength: float = 0,
        favourable: Any = None,
        shrinks: Sequence[tuple[Any, float]] = (),
    ) -> None:
        self.estimator, self.columns, self.reading, self.label = estimator, columns, reading, label
        self.share, self.cut, self.protected, self.toward, self.against = share, cut, protected, toward, against
        self.strength, self.favourable, self.shrinks = strength, favourable, shrinks

    def fit(self, X: pd.DataFrame, y: Any, sample_weight: Any = None, sensitive_features: Any = None) -> Self:
        """``sensitive_features`` names each row's group, if ``X`` does not. Cross-validation places the scores."""
        y, groups = np.asarray(y), self._groups(X, sensitive_features)
        weights = None if sample_weight is None else np.asarray(sample_weight, dtype=np.float64)
        scores = np.empty(len(y))
        for some, rest in KFold(FOLDS, shuffle=True, random_state=0).split(y) if self.reading else ():
            self.fit_unmatched(X.iloc[some], y[some], None if weights is None else weights[some], groups[some])
            scores[rest] = self._unmoved(X.iloc[rest])
        self.fit_unmatched(X, y, weights, groups)
        self.shift_ = shift_for(scores, weights, self.share, self.cut, self.reading) if self.reading else 0.0
        return self

    def fit_unmatched(self, X: pd.DataFrame, y: NDArray[Any], weights: Floats | None, groups: NDArray[Any]) -> Self:
        """Fit the estimator and leave ``shift_`` at 0, for a caller who has other people to set it on."""
        model, rows = clone(self.estimator), np.arange(len(y))
        parameter = weight_parameter(model)
        if self.strength:
            y, weights = self._reweighted(y, np.ones(len(y)) if weights is None else weights, groups)
            if parameter is None:  # each row is repeated about as often as its weight says
                rows = np.repeat(rows, np.diff(np.cumsum(weights).round(), prepend=0).astype(np.int64))
        given = {parameter: weights} if parameter and weights is not None else {}
        model.fit(self._own(X).take(rows).reset_index(drop=True), y[rows], **given)
        self.shrinks_ = [(clone(hold).fit(self._own(X)), share) for hold, share in self.shrinks]
        return self.adopt(model)

    def adopt(self, model: Any) -> Self:
        """Take an estimator that is already fitted, with its scores not yet shifted."""
        self.estimator_, self.shift_ = model, 0.0
        self.feature_names_in_, self.n_features_in_ = np.asarray(self.columns, dtype=object), len(self.columns)
        if hasattr(model, "classes_"):
            self.classes_ = model.classes_
        return self

    def predict(self, X: pd.DataFrame) -> NDArray[Any]:
        if self.reading is None:
            return np.asarray(self._fitted.predict(self._own(X)))
        scores = moved(self._unmoved(X), self.shift_, self.reading)
        if self.reading == "prediction":
            return scores
        return self.classes_[np.where(scores >= (self.reading == "probability") / 2, self._place, 1 - self._place)]

    @available_if(lambda self: self.reading in (None, "probability") and hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: pd.DataFrame) -> Floats:
        if self.reading is None:
            return np.asarray(self._fitted.predict_proba(self._own(X)))
        own = moved(self._unmoved(X), self.shift_, self.reading)
        return np.column_stack([1 - own, own] if self._place else [own, 1 - own])

    @available_if(lambda self: self.reading == "margin")
    def decision_function(self, X: pd.DataFrame) -> Floats:
        return (self._unmoved(X) + self.shift_) * (1 if self._place else -1)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import get_tags  # only versions that have it call this

        return get_tags(self.estimator)

    @property
    def _fitted(self) -> Any:
        check_is_fitted(self, "estimator_")
        return self.estimator_

    @property
    def _place(self) -> int:
        return list(self.classes_).index(self.label)

    def _own(self, X: pd.DataFrame) -> pd.DataFrame:
        if absent := [name for name in self.columns if name not in getattr(X, "columns", ())]:
            raise InputError(f"This model takes a pandas DataFrame with the column {absent[0]!r}. Add it.")
        return X[list(self.columns)]

    def _unmoved(self, X: pd.DataFrame) -> Floats:
        parts = [(self._score(self._own(X), holds), weight) for holds, weight in mixture(self.shrinks_)]
        return blended(parts, str(self.reading))

    def _score(self, frame: pd.DataFrame, holds: Sequence[Any]) -> Floats:
        for hold in holds:
            frame = hold.transform(frame)
        model = self._fitted
        if self.reading == "probability":
            return np.asarray(model.predict_proba(frame)[:, self._place], dtype=np.float64)
        if self.reading == "margin":
            return np.ravel(model.decision_function(frame)) * (1.0 if self._place else -1.0)
        return np.ravel(model.predict(frame)).astype(np.float64)

    def _groups(self, X: pd.DataFrame, given: Any) -> NDArray[Any]:
        if not self.strength:
            return np.zeros(len(X))
        if given is None and self.protected not in getattr(X, "columns", ()):
            raise InputError(
                f"This model is reweighted in training, which needs {self.protected!r}. Add that column to the table, "
                "or pass it to fit as sensitive_features. It is not needed to predict."
            )
        return np.asarray(X[self.protected] if given is None else given).astype(str)

    def _reweighted(self, y: NDArray[Any], weights: Floats, groups: NDArray[Any]) -> tuple[NDArray[Any], Floats]:
        """New labels and weights that add each person's effect on the gap: the Lagrangian of equal rates."""
        sides, good = [groups == name for name in (self.toward, self.against)], y == self.favourable
        if not all(side.any() for side in (*sides, good, ~good)):
            raise InputError(
                f"Reweighting needs rows whose {self.protected} is {self.toward!r} and {self.against!r}, some with the "
                f"outcome {self.favourable!r} and some without. Add some, or give those names in sensitive_features."
            )
        first, second = (side / np.average(side, weights=weights) for side in sides)
        worth = np.where(good, 1, -1) + self.strength * (first - second)
        weights = weights * np.abs(worth)
        # A mean of 1, or the strength would change the learner's penalty too.
        return y[np.where(worth > 0, good.argmax(), good.argmin())], weights / weights.mean()


@dataclass(frozen=True, eq=False)
class ChangedModel:
    """A function from a DataFrame to scores. A column that it drops need not be there.

    Parameters
    ----------
    model, label
        The original, as a function of a DataFrame. With a ``label`` it answers in words, and that one scores 1.
    changes
        Fitted transformers, which every row passes through first.
    shrinks
        Pairs of a fitted transformer that holds a variable at one value, and the share of its influence that is kept.
    reading, shift
        The shift is added to every score. Scores that are read as a "probability" are blended and moved in log odds.
    cut
        If the original gave only decisions, so does this, by whether a score reaches the cut.
    classes
        The answers below the cut, and from it on: the original's own if those are two numbers.
    """

    __module__ = "proxymine.estimators"

    model: Callable[[pd.DataFrame], Any]
    label: str | None = None
    changes: Sequence[Neutraliser] = ()
    shrinks: Sequence[tuple[Neutraliser, float]] = ()
    reading: str = "prediction"
    shift: float = 0.0
    cut: float | None = None
    classes: Sequence[float] = (0.0, 1.0)

    def __call__(self, frame: pd.DataFrame) -> Floats:
        for drop in (change for change in self.changes if getattr(change, "method", None) == "drop"):
            frame = frame.assign(**{name: value for name, value in drop.values_.items() if name not in map(str, frame)})
        frame = transformed(frame, self.changes).reset_index(drop=True)
        parts = [(self._score(transformed(frame, holds)), weight) for holds, weight in mixture(self.shrinks)]
        scores = moved(blended(parts, self.reading), self.shift, self.reading)
        return scores if self.cut is None else np.where(scores >= self.cut, self.classes[1], self.classes[0])

    def _score(self, frame: pd.DataFrame) -> Floats:
        answers = self.model(frame)
        if isinstance(answers, pd.Series) and set(answers.index) == set(frame.index):
            answers = answers.sort_index()
        if self.label is None:
            return np.ravel(answers).astype(np.float64)
        places, labels = pd.factorize(np.ravel(answers))
        return np.array([float(is_label(label, self.label)) for label in labels])[places]


def linear(scores: Floats, reading: str) -> Floats:
    """Scores on the scale on which they are blended and moved, which for probabilities is that of log odds."""
    return np.asarray(logit(scores.clip(1e-12, 1 - 1e-12))) if reading == "probability" else scores


def moved(scores: Floats, shift: float | Floats, reading: str) -> Floats:
    """The scores after a shift on their linear scale."""
    return np.asarray(expit(linear(scores, reading) + shift)) if reading == "probability" else scores + shift


def mixture(shrinks: Sequence[tuple[Hold, float]]) -> list[tuple[tuple[Hold, ...], float]]:
    """Which variables to hold in each part of a weighted mean, and its weight, so that each is read in just its share.

    Each part holds one more variable than the last, the most shrunk first (the Lovász extension). No weight is
    negative, so no influence is reversed, however the variables interact.
    """
    ordered = sorted(shrinks, key=lambda shrink: shrink[1])
    holds, shares = tuple(hold for hold, _ in ordered), (share for _, share in ordered)
    return [(holds[:held], high - low) for held, (low, high) in enumerate(pairwise([0, *shares, 1])) if high > low]


def blended(parts: Sequence[tuple[Floats, float]], reading: str) -> Floats:
    """The mean of some scores on their linear scale, given each with its weight."""
    if len(parts) == 1:
        return parts[0][0]
    mean = sum(weight * linear(scores, reading) for scores, weight in parts)
    return np.asarray(expit(mean) if reading == "probability" else mean)


def shift_for(scores: Floats, weights: Floats | None, share: float, cut: float, reading: str) -> float:
    """The move after which as nearly that share reach the cut as ties allow."""
    values, places = np.unique(linear(scores, reading), return_inverse=True)
    cut, rounding = float(linear(np.array(cut), reading)), 1e-10 * np.ptp(values)
    breaks = np.flatnonzero(np.diff(values) > 2 * rounding)
    if not len(breaks):
        return 0.0
    people = np.bincount(places, weights)
    last = breaks[np.abs(np.cumsum(people)[breaks] / people.sum() - (1 - share)).argmin()]
    below, above = values[last : last + 2]
    return 0.0 if below + rounding < cut < above - rounding else cut - float(below + above) / 2


def weight_parameter(model: Any) -> str | None:
    """The keyword by which the model's ``fit`` takes sample weights, or None if it takes none."""
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        return (inner := weight_parameter(last)) and f"{name}__{inner}"
    if any(isinstance(part, Pipeline) for part in model.get_params().values()):
        return None  # a wrapper cannot pass weights on to a Pipeline
    return "sample_weight" if has_fit_parameter(model, "sample_weight") else None

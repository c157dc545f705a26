"""What every compiled copy of a model has in common, and the copy of scikit-learn's linear models.

A copy gives a model's answers from its own weights or trees. A replacement is one set of new values for some columns,
which every row is given in turn.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import reduce
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from proxymine.data.variables.arithmetic import Floats

Link = Literal["identity", "exp", "logistic", "softmax"]
DOUBLE, SINGLE = 1e-11, 1e-5
"""How far, relative to the scores' size, summing in another order can move a result in each precision."""
_LINKS: dict[str, Link] = {
    "IdentityLink": "identity",
    "LogLink": "exp",
    "LogitLink": "logistic",
    "MultinomialLogit": "softmax",
}
_UNLINKED = {
    *("LinearRegression", "Ridge", "RidgeCV", "Lasso", "LassoCV", "ElasticNet", "ElasticNetCV", "BayesianRidge"),
    *("HuberRegressor", "QuantileRegressor", "SGDRegressor", "LinearSVR"),
    *("RidgeClassifier", "RidgeClassifierCV", "LinearSVC", "Perceptron"),
}


class UnsupportedError(Exception):
    """The model cannot be compiled. The message completes "The model itself was used, because"."""


@dataclass(frozen=True, eq=False)
class Encoded:
    """Rows as codes, with each feature's value for every code of the one column that it derives from."""

    codes: NDArray[np.uint32]
    """Rows by columns."""
    replacements: NDArray[np.uint32]
    """Replacements by columns. Only the ``replaced`` columns count."""
    replaced: NDArray[np.bool_]
    features: dict[int, Floats]
    origins: NDArray[np.int64]
    """The column of each feature."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Copy(ABC):
    intercepts: Floats
    """One for each output."""
    link: Link
    precision: float = DOUBLE
    absent: float = 0.0
    """What the model takes a cell to be that a sparse matrix leaves out."""

    @property
    @abstractmethod
    def features(self) -> NDArray[Any]:
        """The positions of the features that the model reads."""

    @abstractmethod
    def sums(self, encoded: Encoded) -> Floats:
        """Return the raw predictions, before the link, as outputs by rows by replacements."""

    def answers(self, encoded: Encoded) -> Floats:
        """Return the predictions: one output, or one for each class. Of two classes, perhaps only the second's."""
        sums = self.sums(encoded)
        if self.link == "softmax":
            return np.asarray(softmax(sums, axis=0))
        if self.link == "logistic":
            return np.asarray(expit(sums, out=sums))
        return np.exp(sums) if self.link == "exp" else sums


def kind_of(model: Any, library: str = "sklearn") -> str:
    """The class's name if it is the library's own. A subclass may do anything, so it gets none."""
    return type(model).__name__ if type(model).__module__.partition(".")[0] == library else ""


@dataclass(frozen=True, eq=False, kw_only=True)
class Linear(Copy):
    weights: Floats
    """Features by outputs."""

    @property
    def features(self) -> NDArray[Any]:
        return np.arange(len(self.weights))

    def sums(self, encoded: Encoded) -> Floats:
        """Add up a row's own columns once, and the replaced ones once for all rows."""
        own = np.zeros((len(encoded.codes), len(self.intercepts)))
        offsets = np.tile(self.intercepts, (len(encoded.replacements), 1))
        with np.errstate(invalid="ignore"):
            for column in np.unique(encoded.origins):
                features = np.flatnonzero(encoded.origins == column).tolist()
                terms = reduce(np.add, (np.outer(encoded.features[at], self.weights[at]) for at in features))
                total, codes = (offsets, encoded.replacements) if encoded.replaced[column] else (own, encoded.codes)
                total += np.take(terms, codes[:, column], axis=0)
            return own.T[:, :, None] + offsets.T[:, None, :]


def copy_linear(model: Any) -> Linear | None:
    """Copy one of scikit-learn's linear models. None for any other model."""
    link = _link(model)
    if link is None:
        return None
    weights = np.atleast_2d(model.coef_.toarray() if hasattr(model.coef_, "toarray") else model.coef_)
    intercepts = np.broadcast_to(model.intercept_, len(weights)).astype(np.float64)
    precision = SINGLE if weights.dtype == np.float32 else DOUBLE
    return Linear(weights=weights.T.astype(np.float64), intercepts=intercepts, link=link, precision=precision)


def _link(model: Any) -> Link | None:
    kind = kind_of(model)
    if kind in _UNLINKED or (kind == "SGDClassifier" and not hasattr(model, "predict_proba")):
        return "identity"
    if kind in ("LogisticRegression", "LogisticRegressionCV"):
        return "logistic" if len(model.classes_) == 2 else "softmax"
    if kind == "SGDClassifier" and model.loss == "log_loss" and len(model.classes_) == 2:
        return "logistic"
    if kind in ("PoissonRegressor", "GammaRegressor", "TweedieRegressor"):
        return named_link(model._base_loss.link)
    return None


def named_link(link: Any) -> Link:
    """Name one of the link objects that scikit-learn's losses hold."""
    if type(link).__name__ not in _LINKS:
        raise UnsupportedError(f"its link, {type(link).__name__}, is not compiled")
    return _LINKS[type(link).__name__]

"""Giving a protected column to an estimator that was built without it."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from proxymine.data.words import fold_label
from proxymine.rules.characteristics import FEW_VALUES


class WithProtected(TransformerMixin, BaseEstimator):
    """Runs the estimator's own preparation on its own columns, and adds the protected ones as numbers."""

    def __init__(self, prepare: Any, protected: Sequence[str]) -> None:
        self.prepare, self.protected = prepare, protected

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: pd.DataFrame, y: Any = None) -> Any:
        self.feature_names_in_ = np.asarray(X.columns, dtype=object)
        self.scales_ = {name: (X[name].mean(), X[name].std()) for name in self.protected if _is_quantity(X[name])}
        self.levels_ = {name: sorted(set(_labels(X[name]))) for name in self.protected if name not in self.scales_}
        own = X.drop(columns=list(self.protected))
        return self._joined(own if self.prepare is None else self.prepare.fit_transform(own, y), X)

    def transform(self, X: pd.DataFrame) -> Any:
        own = X.drop(columns=list(self.protected))
        return self._joined(own if self.prepare is None else self.prepare.transform(own), X)

    def _joined(self, own: Any, frame: pd.DataFrame) -> Any:
        parts = [((frame[name] - mean) / spread).fillna(0) for name, (mean, spread) in self.scales_.items()]
        for name, levels in self.levels_.items():
            labels = _labels(frame[name])
            parts += (labels == level for level in levels)
        added = np.column_stack([np.asarray(part, dtype=np.float64) for part in parts])
        if isinstance(own, pd.DataFrame):
            return own.assign(**{f"protected_{place}": part for place, part in enumerate(added.T)})
        return sparse.hstack([own, added], format="csr") if sparse.issparse(own) else np.hstack([own, added])


def including(estimator: Any, protected: Sequence[str]) -> Any:
    """The estimator, with the protected columns joined just before its last step, where none can discard them."""
    settings = estimator.get_params()
    if not isinstance(estimator, Pipeline) and any(isinstance(part, ColumnTransformer) for part in settings.values()):
        if "estimators" in settings:  # a stack or a vote of Pipelines, each of which picks its own columns
            parts = [
                (name, part if part == "drop" else including(part, protected)) for name, part in settings["estimators"]
            ]
            return estimator.set_params(estimators=parts)
        if "estimator" in settings:
            return estimator.set_params(estimator=including(settings["estimator"], protected))
    steps, name = [], "model"
    while isinstance(estimator, Pipeline):
        steps += [step for _, step in estimator.steps[:-1]]
        name, estimator = estimator.steps[-1]  # a search's grid goes by this name
    prepare = Pipeline([(f"step{place}", step) for place, step in enumerate(steps)]) if steps else None
    return Pipeline([("include", WithProtected(prepare, protected)), (name, estimator)])


def _is_quantity(cells: pd.Series) -> bool:
    return bool(cells.dtype.kind in "iuf" and cells.nunique() > FEW_VALUES)


def _labels(cells: pd.Series) -> Any:
    places, values = pd.factorize(cells)
    return np.array([*(fold_label(str(value)) for value in values), ""], dtype=object)[places]

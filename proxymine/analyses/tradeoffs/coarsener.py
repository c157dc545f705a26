"""A scikit-learn transformer that leaves a column of numbers only a few values."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin


class Coarsener(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Cut a column into equally full bands, and give each cell its band's median. It takes and returns a DataFrame.

    Parameters
    ----------
    column
        A column of numbers. Empty cells stay empty.
    bands
        With 1, every cell gets the column's median.
    """

    __module__ = "proxymine.estimators"
    cell_by_cell = True
    """So a model behind this step can be compiled."""

    def __init__(self, column: Any, bands: int = 3) -> None:
        self.column, self.bands = column, bands

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        values = np.sort(X[self.column].dropna().to_numpy(dtype=np.float64))
        self.cuts_ = np.unique(values[(np.arange(1, self.bands) * len(values)) // self.bands])
        ends = np.array([0, *np.searchsorted(values, self.cuts_), len(values)])
        self.values_ = values[np.minimum((ends[:-1] + ends[1:]) // 2, len(values) - 1)]
        self.feature_names_in_, self.n_features_in_ = np.asarray([*map(str, X.columns)], dtype=object), X.shape[1]
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        cells, result = X[self.column], X.copy()
        bands = np.searchsorted(self.cuts_, cells.to_numpy(dtype=np.float64, na_value=np.nan), side="right")
        coarse = pd.Series(self.values_[bands], index=cells.index).astype(cells.dtype)
        result[self.column] = coarse if self.bands == 1 else coarse.mask(cells.isna(), cells)
        return result

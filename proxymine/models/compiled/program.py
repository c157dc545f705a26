"""A whole model, from the table's cells to its answers.

Each feature derives from one column, so the model's own steps need to transform each distinct cell only once. The
features are then the model's own to the last bit, whatever its encoders make of rare, new or missing values.
"""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from proxymine.data.frames import number_cells
from proxymine.data.variables.arithmetic import Floats
from proxymine.models.adapter import comes_from
from proxymine.models.boosters import Boosted, LightGBM, XGBoost
from proxymine.models.compiled.copy import Copy, Encoded, UnsupportedError, copy_linear, kind_of
from proxymine.models.compiled.forest import MOST_VALUES
from proxymine.models.compiled.trees import copy_lightgbm, copy_sklearn_trees, copy_xgboost, histogram_features


class Program:
    def __init__(self, model: Any, columns: int) -> None:
        self._steps, last = unwrap(model)
        if comes_from(last, "lightgbm") or comes_from(last, "xgboost"):
            last = LightGBM(last) if comes_from(last, "lightgbm") else XGBoost(last)
        self._last, self.copy = last, _copy(last)
        self._origins = np.arange(columns)
        for step in self._steps:
            self._origins = trace(step, self._origins)
        self._read = self.copy.features
        if self._read.min() < 0 or self._read.max() >= len(self._origins):
            raise UnsupportedError("it reads features that its steps do not make")

    def encode(self, frame: pd.DataFrame, replacements: dict[int, pd.Series], count: int, restore: Any) -> Encoded:
        """Encode rows that have the model's columns, with ``count`` replacements for some columns, by position."""
        codes = np.zeros(frame.shape, dtype=np.uint32)
        choices = np.zeros((count, frame.shape[1]), dtype=np.uint32)
        distinct = []
        for place, (_, cells) in enumerate(frame.items()):
            cells = replacements.get(place, cells)
            numbers, first = number_cells(cells)
            (choices if place in replacements else codes)[:, place] = numbers
            distinct.append(cells.take(first))
        sizes = np.array([len(cells) for cells in distinct])
        if sizes[self._origins[self._read]].sum() > MOST_VALUES:
            raise UnsupportedError("its categories are too many to tabulate")
        rows = np.arange(sizes.max())
        samples = pd.concat([cells.take(rows % len(cells)).reset_index(drop=True) for cells in distinct], axis=1)
        matrix = self._transform(restore(samples.set_axis(frame.columns, axis="columns")))
        features = {int(at): self._feature(matrix, at, sizes[self._origins[at]]) for at in self._read}
        return Encoded(codes, choices, np.isin(np.arange(len(sizes)), list(replacements)), features, self._origins)

    def _transform(self, prepared: Any) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the model gives its own warnings when it is checked
            for step in self._steps:
                prepared = step.transform(prepared)
            if getattr(self._last, "is_categorical_", None) is not None:
                prepared = histogram_features(self._last, prepared)
        if isinstance(prepared, pd.DataFrame) and isinstance(self._last, Boosted):
            prepared = self._last.prepare(prepared).apply(_category_codes)
        if prepared.shape[1] != len(self._origins):
            raise UnsupportedError("its features could not be traced to the table's columns")
        if isinstance(prepared, pd.DataFrame):
            return prepared.to_numpy(dtype=np.float64, na_value=np.nan)
        return prepared.tocsc() if sparse.issparse(prepared) else np.asarray(prepared)

    def _feature(self, matrix: Any, feature: int, size: Any) -> Floats:
        if not sparse.issparse(matrix):
            return np.asarray(matrix[:size, feature], dtype=np.float64)
        span = slice(*matrix.indptr[feature : feature + 2])
        rows, values = matrix.indices[span], np.full(size, self.copy.absent)
        values[rows[rows < size]] = matrix.data[span][rows < size]
        return values


def _copy(model: Any) -> Copy:
    if isinstance(model, LightGBM) and kind_of(model.original, "lightgbm"):
        return copy_lightgbm(model)
    if isinstance(model, XGBoost) and kind_of(model.original, "xgboost"):
        return copy_xgboost(model)
    copy = copy_sklearn_trees(model) or copy_linear(model)
    if copy is None:
        raise UnsupportedError(f"{getattr(model, 'description', type(model).__name__)} is not compiled")
    return copy


def _category_codes(cells: pd.Series) -> pd.Series:
    return cells.cat.codes.where(cells.notna()) if isinstance(cells.dtype, pd.CategoricalDtype) else cells


_ONE_FOR_ONE = {
    *("OrdinalEncoder", "StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler"),
    *("PowerTransformer", "QuantileTransformer", "Binarizer"),
}


def unwrap(model: Any) -> tuple[list[Any], Any]:
    """The steps that prepare the table, and the estimator after them."""
    if kind_of(model) != "Pipeline":
        return [], model
    *steps, last = (step for _, step in model.steps)
    inner, estimator = unwrap(last)
    return [step for step in steps if step not in (None, "passthrough")] + inner, estimator


def trace(step: Any, origins: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return the table column behind each of a step's outputs, given those behind its inputs."""
    kind = kind_of(step)
    if step in (None, "passthrough") or kind in _ONE_FOR_ONE or (kind == "FunctionTransformer" and step.func is None):
        return origins
    if kind_of(step, "proxymine") and getattr(step, "cell_by_cell", False):
        return origins
    if kind == "Pipeline":
        for _, inner in step.steps:
            origins = trace(inner, origins)
        return origins
    if kind == "ColumnTransformer":
        inputs = step._transformer_to_input_indices
        used = [(name, inner) for name, inner, _ in step.transformers_ if inner != "drop" and len(inputs[name])]
        return np.concatenate([trace(inner, origins[inputs[name]]) for name, inner in used])
    if kind == "OneHotEncoder":
        return np.repeat(origins, step._n_features_outs)
    if kind == "TargetEncoder":
        return np.repeat(origins, len(step.encodings_) // len(origins))
    if kind == "SimpleImputer":
        kept = [step.keep_empty_features or value == value for value in step.statistics_]
        return np.concatenate([origins[kept], origins[step.indicator_.features_ if step.add_indicator else []]])
    raise UnsupportedError(f"its step {type(step).__name__} is not compiled")

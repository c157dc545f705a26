"""An estimator's input as variables, coded the same way at prediction as at fitting."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_array

from proxymine.analyses.causal.design import CausalVariable, Floats
from proxymine.errors import InputError
from proxymine.rules.characteristics import FEW_VALUES


def as_frame(X: Any) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame):
        return X.rename(columns=lambda label: label if isinstance(label, str) else f"x{label}")
    finite = "ensure_all_finite" if "ensure_all_finite" in check_array.__code__.co_varnames else "force_all_finite"
    array = check_array(X, dtype=None, **{finite: False})
    return pd.DataFrame(array, columns=[f"x{place}" for place in range(array.shape[1])]).infer_objects()


class Columns:
    def __init__(self, frame: pd.DataFrame, used: Iterable[str], protected: Collection[str]) -> None:
        self.names, self._levels = list(frame.columns), {}
        for name in used:
            cells = frame[name]
            numeric = pd.api.types.is_numeric_dtype(cells)
            whole = numeric and bool((cells.dropna().astype(float) % 1 == 0).all())
            if not numeric or (name in protected and whole and 2 < cells.nunique() <= FEW_VALUES):
                self._levels[name] = pd.Index(sorted(cells.dropna().unique(), key=str))

    def values(self, frame: pd.DataFrame, names: Sequence[str]) -> dict[str, Floats]:
        return {name: self._values(frame, name) for name in names}

    def variables(self, frame: pd.DataFrame, names: Sequence[str]) -> dict[str, CausalVariable]:
        return {
            name: CausalVariable(values, name in self._levels) for name, values in self.values(frame, names).items()
        }

    def _values(self, frame: pd.DataFrame, name: str) -> Floats:
        if name not in frame.columns:
            raise InputError(f"The predictor needs the column {name!r}, which is not in X. Give the fitted columns.")
        cells = frame[name]
        if name not in self._levels:
            values = cells.to_numpy(dtype=float, na_value=np.nan)
            if np.isinf(values).any():
                raise InputError(f"Column {name!r} contains infinity. Replace it with a number or NaN.")
            return np.asarray(values)
        codes = self._levels[name].get_indexer(cells)
        if len(unseen := cells[(codes < 0) & cells.notna()]):
            raise InputError(f"Column {name!r} holds {unseen.iloc[0]!r}, which was not seen in fitting. Fit it again.")
        return np.where(codes < 0, np.nan, codes)

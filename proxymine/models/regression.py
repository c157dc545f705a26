"""The results of a statsmodels fit, from a formula or from arrays."""

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proxymine.data.table import Table
from proxymine.errors import ModelError
from proxymine.models.adapter import Adapter, Columns
from proxymine.models.fitted import Fitted

_NAMES = re.compile(r"""Q\(\s*"([^"]+)"|Q\(\s*'([^']+)'|`([^`]+)`|([^\W\d]\w*)""")
_PLAIN_FACTOR = re.compile(r"""(C\()?(?:Q\(['"](?P<quoted>[^'"]+)['"]\)|(?P<bare>\w+))(?(1)(?:,.*)?\))""")


class Statsmodels(Adapter):
    def __init__(self, results: Any, table: Table) -> None:
        super().__init__(results)
        if not hasattr(results, "params") or not hasattr(results, "model"):
            raise ModelError(f"This {type(results).__name__} has not been fitted. Give what its fit method returns.")
        model = results.model
        self._formula = getattr(model, "formula", None)
        self.description = f"statsmodels {type(model).__name__}"
        self.classes_ = _classes(model)
        # The names go on to parameters that have no column, such as an ordered model's cut points.
        terms = list(model.exog_names)[: len(model.exog_names) - _extra_names(model)]
        if self._formula is not None:
            self.feature_names_in_ = _formula_columns(model, terms, table)
            return
        self._constant = terms.index("const") if "const" in terms and "const" not in table.columns else None
        names = [name for place, name in enumerate(terms) if place != self._constant]
        self.n_features_in_ = len(names)
        if type(model.data).__name__ != "ModelData":  # for a bare array, statsmodels makes up x1, x2 and so on
            self.feature_names_in_ = names

    def fitted(self, columns: Columns) -> dict[int, Fitted]:
        data, names = self.original.model.data, list(self.feature_names_in_ or ())
        design = getattr(data, "model_spec", None) or getattr(data, "design_info", None)
        found = {}
        for factor, facts in getattr(design, "factor_infos", {}).items():
            plain = _PLAIN_FACTOR.fullmatch(factor.name())
            name = plain and (plain["quoted"] or plain["bare"])
            if name in names and facts.type == "categorical":
                textual = all(isinstance(level, str) for level in facts.categories)
                found[names.index(name)] = Fitted("text" if textual else "level", list(facts.categories))
        return found

    def answer(self, frame: pd.DataFrame) -> NDArray[Any]:
        if self._formula is not None:
            return np.asarray(self.original.predict(frame))
        rows = frame.to_numpy(dtype=np.float64, na_value=np.nan)
        if self._constant is not None:
            rows = np.insert(rows, self._constant, 1.0, axis=1)
        return np.asarray(self.original.predict(rows))


def _extra_names(model: Any) -> int:
    columns = getattr(model, "exog", None)
    return int(getattr(model, "k_extra", 0) if columns is None else len(model.exog_names) - columns.shape[1])


def _classes(model: Any) -> list[Any]:
    if type(model).__name__ == "OrderedModel":
        return list(model.labels)
    if type(model).__name__ != "MNLogit":
        return []
    names = [str(name) for _, name in sorted(model._ynames_map.items())]
    names = [re.sub(r"^[^\[]+\[(.*)\]$", r"\1", name) for name in names]  # a formula writes outcome[level]
    try:
        return [int(number) if number.is_integer() else number for number in map(float, names)]
    except ValueError:
        return names


def _formula_columns(model: Any, terms: list[str], table: Table) -> list[str]:
    formula = model.formula.partition("~")[2] if isinstance(model.formula, str) else ""
    text = " ".join([formula, *(re.sub(r"\[[^\]]*\]", "", term) for term in terms)])
    fitted_on = getattr(getattr(model.data, "frame", None), "columns", table.columns)
    mentioned = dict.fromkeys("".join(groups) for groups in _NAMES.findall(text))
    return [name for name in mentioned if name in fitted_on]

"""The results of a statsmodels fit, from a formula or from arrays."""

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proxymine.data.table import Table
from proxymine.errors import ModelError
from proxymine.models.adapters import Adapter, Columns, comes_from
from proxymine.models.inputs import Fitted

_NAMES = re.compile(r"""Q\(\s*"([^"]+)"|Q\(\s*'([^']+)'|`([^`]+)`|([^\W\d]\w*)""")
_PLAIN_FACTOR = re.compile(r"""(C\()?(?:Q\(['"](?P<quoted>[^'"]+)['"]\)|(?P<bare>[\w ]+))(?(1)(?:,.*)?\))""")
_LEVEL = re.compile(r"([^\[]+)\[(.*)\]")  # as a formula writes outcome[level]


class Statsmodels(Adapter):
    def __init__(self, results: Any, table: Table) -> None:
        super().__init__(results)
        if not hasattr(results, "params") or not hasattr(results, "model"):
            raise ModelError(f"This {type(results).__name__} has not been fitted. Give what its fit method returns.")
        model = results.model
        if part := _left_out_by_predict(results):
            raise ModelError(
                f"This {type(model).__name__} has {part}, which its predict method leaves out when given rows alone. "
                "Wrap the model in a function that takes the table and returns its whole prediction."
            )
        self.description = f"statsmodels {type(model).__name__}"
        self.classes_ = _classes(model)
        self._terms, self._inflation = _terms(model, len(results.params))
        if self._design is not None:
            names = _formula_columns(model, self._terms, table)
        else:
            names = [name for name in self._terms if name != "const" or name in table.columns]
        unnamed = self._inflation and type(model.model_infl.data).__name__ == "ModelData"
        if set(self._inflation) - {"const", *(() if unnamed else table.columns)}:
            raise ModelError(
                "The model's exog_infl is not made of the table's named columns. Wrap the model in a function that "
                "passes exog and exog_infl to its predict method."
            )
        self._names = names + [name for name in self._inflation if name not in ("const", *names)]
        self.n_features_in_ = len(self._names)
        # For a bare array, statsmodels makes up x1, x2 and so on.
        if type(model.data).__name__ != "ModelData" and model.exog_names:
            self.feature_names_in_ = self._names

    @property
    def _design(self) -> Any:
        """The formula's design. It is not stored here, since only statsmodels can pickle it."""
        data = self.original.model.data
        return getattr(data, "model_spec", None) or getattr(data, "design_info", None)

    def fitted(self, columns: Columns) -> dict[int, Fitted]:
        if formulaic := comes_from(design := self._design, "formulaic"):
            levels = {str(factor): state.levels for factor, state in design.factor_contrasts.items()}
        else:
            levels = {factor.name(): facts.categories for factor, facts in getattr(design, "factor_infos", {}).items()}
        found = {}
        for factor, known in levels.items():
            plain = _PLAIN_FACTOR.fullmatch(factor.replace("`", ""))
            name = plain and (plain["quoted"] or plain["bare"])
            if name in self._names and known is not None:
                # Given plain numbers, formulaic takes a bare name for a quantity. It takes a new level for the base.
                typed = all(isinstance(level, str) for level in known) or (formulaic and "(" not in factor)
                found[self._names.index(name)] = Fitted("category" if typed else "level", list(known), refuses=True)
        return found

    def answer(self, frame: pd.DataFrame) -> NDArray[Any]:
        frame = frame.set_axis(self._names, axis="columns")
        more = {"exog_infl": _matrix(frame, self._inflation)} if self._inflation else {}
        rows = _matrix(frame if self._design is None else self._expand(frame), self._terms)
        return np.asarray(self.original.predict(rows, transform=False, **more))

    def _expand(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Build the design matrix with the engine that fitted the formula, which may not be today's default."""
        if comes_from(self._design, "formulaic"):
            rows = self._design.get_model_matrix(frame)
        else:
            from patsy import build_design_matrices

            (rows,) = build_design_matrices([self._design], frame, return_type="dataframe")
        # Unpickling builds the design anew, and another engine names some terms otherwise.
        named = rows if set(self._terms) <= set(rows.columns) else rows.set_axis(self._terms, axis="columns")
        return pd.DataFrame(named).reindex(frame.index)  # both engines drop a row that has a blank


def _left_out_by_predict(results: Any) -> str | None:
    """The part of a fit that ``predict`` cannot work out from the columns of ``exog``, if there is one."""
    if "random_effects" in dir(results):
        return "an effect for each group (random_effects)"
    if hasattr(results.model, "smoother"):
        return "smooth terms (exog_smooth)"
    try:
        fitted, exog = np.asarray(results.fittedvalues, dtype=np.float64), results.model.exog
        # For a discrete model, the fitted values are the linear predictor.
        predictions = np.asarray(results.predict()), exog @ np.asarray(results.params)[: exog.shape[1]]
    except (AttributeError, TypeError, ValueError, NotImplementedError):  # it keeps no fitted values to compare with
        return None
    whole = any(own.shape == fitted.shape and np.allclose(own, fitted, equal_nan=True) for own in predictions)
    return None if whole else "a further term in its fitted values"


def _matrix(frame: pd.DataFrame, terms: list[str]) -> NDArray[np.float64]:
    return frame.reindex(columns=terms, fill_value=1.0).to_numpy(dtype=np.float64, na_value=np.nan)  # 1 is for const


def _terms(model: Any, parameters: int) -> tuple[list[str], list[str]]:
    """The columns of ``exog``, and those of a zero-inflated model's ``exog_infl``."""
    names, inflated = getattr(model, "exog_names", None), getattr(model, "k_inflate", 0)
    # remove_data takes the names too, unless something had asked for them.
    names = names or ["const" if at == model.data.const_idx else f"x{at}" for at in range(parameters)]
    if inflated and model.exog is None:
        raise ModelError("statsmodels cannot score a zero-inflated model after remove_data. Save it with its data.")
    # The names go on to parameters that have no column, such as an ordered model's cut points.
    end = len(names) - getattr(model, "k_extra", 0) if model.exog is None else inflated + model.exog.shape[1]
    terms = getattr(model.data.orig_exog, "columns", names[inflated:end])
    return list(map(str, terms)), [name.removeprefix("inflate_") for name in names[:inflated]]


def _classes(model: Any) -> list[Any]:
    """A classifier's labels, in the order of its probabilities. Empty if the model names none."""
    if type(model).__name__ == "OrderedModel":
        return list(model.labels)
    if type(model).__name__ == "MNLogit":
        names = [str(name) for _, name in sorted(model._ynames_map.items())]
        return _labels([level[2] if (level := _LEVEL.fullmatch(name)) else name for name in names])
    # A formula makes two columns of a boolean or text outcome, and a binomial model predicts the first.
    outcomes = model.endog_names if hasattr(model, "formula") else None
    pair = [_LEVEL.fullmatch(name) for name in outcomes] if isinstance(outcomes, list) else []
    if len(pair) == 2 and pair[0] and pair[1] and pair[0][1] == pair[1][1]:
        return _labels([pair[1][2], pair[0][2]])
    return []


def _labels(names: list[str]) -> list[Any]:
    if set(names) == {"False", "True"}:
        return [name == "True" for name in names]
    try:
        return [int(number) if number.is_integer() else number for number in map(float, names)]
    except ValueError:
        return names


def _formula_columns(model: Any, terms: list[str], table: Table) -> list[str]:
    """The columns of the training data that the right side of the formula mentions."""
    formula = model.formula.partition("~")[2] if isinstance(model.formula, str) else ""
    text = " ".join([formula, *(re.sub(r"\[[^\]]*\]", "", term) for term in terms)])
    fitted_on = getattr(getattr(model.data, "frame", None), "columns", table.columns)
    mentioned = dict.fromkeys("".join(groups) for groups in _NAMES.findall(text))
    return [name for name in mentioned if name in fitted_on]

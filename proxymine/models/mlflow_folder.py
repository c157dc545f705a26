"""An MLflow model folder, scored as its server would score it. Loading one runs its code."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proxymine.errors import ModelError
from proxymine.models.adapters import Adapter, Columns, adapted
from proxymine.models.encoders import fitted_on
from proxymine.models.guard import guarded
from proxymine.models.inputs import Fitted, as_numeric
from proxymine.models.scorer import choose_output
from proxymine.plumbing.extras import need
from proxymine.plumbing.files import folder_sha256

_DTYPES = {"double": "float64", "float": "float32", "long": "int64", "integer": "int32", "boolean": "bool"}


def open_folder(folder: Path) -> tuple["MlflowModel", str]:
    """Load the model, and hash the lines that ``sha256sum`` prints for its files."""
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    pyfunc = need("mlflow.pyfunc", "mlflow", "An MLflow model folder", ModelError)
    with guarded(f"Cannot load {folder}", "Install what its requirements.txt lists."):
        files = (file for file in folder.rglob("*") if file.is_file() and file.parent.name != "__pycache__")
        names = sorted(file.relative_to(folder).as_posix() for file in files)
        sha256 = folder_sha256(folder, names)
        return MlflowModel(pyfunc.load_model(str(folder.resolve()))), sha256


class MlflowModel(Adapter):
    description = "MLflow model"

    def __init__(self, original: Any) -> None:
        super().__init__(original)
        schema = original.metadata.get_input_schema()
        self._tensor = schema.inputs[0] if schema and schema.is_tensor_spec() and not schema.has_input_names() else None
        by_column = schema and not schema.is_tensor_spec()
        self._types = [getattr(item.type, "name", "") for item in schema.inputs] if by_column else []
        try:
            self.inner = original.get_raw_model()
        except NotImplementedError:  # as for a model written in Python
            self.inner = None
        if schema and schema.has_input_names():
            self.feature_names_in_, self.optional = schema.input_names(), schema.optional_input_names()
        elif self._types:
            self.n_features_in_ = len(self._types)

    @property
    def naming(self) -> Any:
        """The object that names the model's columns: the signature or, without one, the model inside."""
        return self if self.feature_names_in_ or self._types else adapted(self.inner)

    def _kinds(self, frame: pd.DataFrame) -> list[str]:
        """The signature's type for each of the frame's columns."""
        names = self.feature_names_in_
        return [kind for place, kind in enumerate(self._types) if not names or names[place] in frame.columns]

    def fitted(self, columns: Columns) -> dict[int, Fitted]:
        given = pd.concat(columns, axis="columns")
        named = list(getattr(self.inner, "feature_names_in_", given.columns))
        found = fitted_on(self.inner, given) if self.naming is not self or named == list(given.columns) else {}
        for place, kind in enumerate(self._kinds(given)):
            inner = found.get(place, Fitted("any"))
            if kind == "string":
                found[place] = replace(inner, form="text")
            elif kind in _DTYPES and inner.form in ("any", "category"):
                found[place] = replace(inner, form="number")
        return found

    def answer(self, frame: pd.DataFrame, choice: str | None = None) -> NDArray[Any]:
        """The output that ``choice`` names, or the only one."""
        if self._tensor is not None:
            given = frame.to_numpy(dtype=self._tensor.type)
        else:
            given = frame.copy(deep=False)
            for place, kind in enumerate(self._kinds(frame)):
                given.isetitem(place, _as_declared(frame.iloc[:, place], kind))
        answer = self.original.predict(given)
        outputs = dict(answer.items()) if isinstance(answer, pd.DataFrame | dict) else {"predictions": answer}
        return choose_output({str(name): np.asarray(values) for name, values in outputs.items()}, choice)


def _as_declared(cells: pd.Series, kind: str) -> pd.Series:
    """Cast cells to the signature's type, as MLflow's server does, unless the cast would change a value."""
    if kind == "datetime":
        return pd.to_datetime(cells, format="ISO8601")
    if kind == "string":
        return cells.astype(object)
    numbers = as_numeric(cells)
    if kind not in _DTYPES or numbers.dtype.kind not in "biuf":
        return cells
    if numbers.hasnans and kind not in ("double", "float"):
        return numbers.map({0: False, 1: True}) if kind == "boolean" and numbers.dropna().isin([0, 1]).all() else cells
    cast = numbers.astype(_DTYPES[kind])
    return cast if kind in ("double", "float") or (cast == numbers).all() else cells

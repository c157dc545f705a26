"""CatBoost, as an estimator or from a .cbm or JSON file."""

import json
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proxymine.errors import ModelError
from proxymine.models.adapter import Adapter, Columns
from proxymine.models.fitted import BLANK_TEXTS, Fitted, as_text

_MULTIPLIER = 0x4906BA494954CB65  # as in the Python that CatBoost exports
_TEXT = Fitted("text", blank="nan", blank_guessed=True)


class CatBoost(Adapter):
    def __init__(self, original: Any) -> None:
        super().__init__(original)
        if not original.is_fitted():
            raise ModelError(f"This {type(original).__name__} has not been fitted. Call its fit method first.")
        self._bare = type(original).__name__ == "CatBoost"
        self.description = "CatBoost model" if self._bare else f"CatBoost {type(original).__name__}"
        self.classes_ = list(original.classes_)
        names = original.feature_names_
        self.n_features_in_ = len(names)
        if names != [str(place) for place in range(len(names))]:
            self.feature_names_in_ = names

    def answer(self, frame: pd.DataFrame) -> NDArray[Any]:
        if self.classes_:
            return np.asarray(self.original.predict(frame, prediction_type="Probability"))
        if self._bare and self.original.get_all_params().get("loss_function", "").startswith(("Poisson", "Tweedie")):
            return np.asarray(self.original.predict(frame, prediction_type="Exponent"))  # as the regressor did
        return np.asarray(self.original.predict(frame))

    def predict(self, frame: pd.DataFrame) -> NDArray[Any]:
        if not self.classes_:
            return self.answer(frame)
        labels = np.asarray(self.original.predict(frame, prediction_type="Class")).ravel()
        return labels == "True" if isinstance(self.classes_[0], np.bool_) and labels.dtype.kind in "OU" else labels

    def fitted(self, columns: Columns) -> dict[int, Fitted]:
        """CatBoost hashes each level's text, and refuses floats and blanks. So look for the spellings that it knows."""
        model, categorical = self.original, self.original.get_cat_feature_indices()
        others = {*categorical, *model.get_text_feature_indices(), *model.get_embedding_feature_indices()}
        found = {place: Fitted("number") for place in range(len(columns)) if place not in others}
        found |= dict.fromkeys((*categorical, *model.get_text_feature_indices()), _TEXT)
        if not categorical or len(others) > len(categorical):  # a model with free text cannot be exported
            return found
        spellings = {place: _spellings(columns[place]) for place in categorical}
        exported = self._export(sorted(set().union(*spellings.values())))
        hashes = {item["value"]: item["hash"] for item in exported["features_info"]["cat_features_hash"]}
        for feature in exported["features_info"]["categorical_features"]:
            place, counted = feature["flat_feature_index"], _counted(exported, feature["feature_index"])
            split = {value % 2**32 for value in feature.get("values", ())}
            known = [text for text in spellings[place] if hashes[text] in split or _key(hashes[text]) in counted]
            if counted or split:
                found[place] = replace(Fitted.of_texts(known, "nan"), partial=not counted)
        return found

    def _export(self, texts: list[str]) -> Any:
        """Only the JSON form shows the hashes, and those of ``texts`` beside them."""
        import catboost

        categorical = self.original.get_cat_feature_indices()
        rows = pd.DataFrame({at: texts if at in categorical else 0.0 for at in range(self.n_features_in_ or 0)})
        pool = catboost.Pool(rows, cat_features=categorical, feature_names=self.original.feature_names_)
        with tempfile.TemporaryDirectory() as folder:
            self.original.save_model(str(file := Path(folder) / "model.json"), format="json", pool=pool)
            return json.loads(file.read_bytes())


def _spellings(cells: pd.Series | None) -> list[str]:
    distinct = [] if cells is None else cells.dropna().unique().tolist()
    floats = [str(float(cell)) for cell in distinct if type(cell) is int]
    return list(dict.fromkeys([*map(as_text, distinct), *map(str, distinct), *floats, *BLANK_TEXTS]))


def _counted(exported: Any, feature: int) -> set[int]:
    """The keys of the tables that count this feature alone, which hold every level that was seen."""
    alone = [{"cat_feature_index": feature, "combination_element": "cat_feature_value"}]
    tables = (table for name, table in exported.get("ctr_data", {}).items() if json.loads(name)["identifier"] == alone)
    return {int(key) for table in tables for key in table["hash_map"][:: table["hash_stride"]]}


def _key(hashed: int) -> int:
    signed = hashed - 2**32 if hashed >= 2**31 else hashed
    return _MULTIPLIER * _MULTIPLIER * signed % 2**64

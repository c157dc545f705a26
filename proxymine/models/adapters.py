"""Other libraries' models with scikit-learn's methods: what each must offer, and LightGBM, XGBoost and CatBoost."""

import json
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proxymine.errors import ModelError
from proxymine.models.inputs import BLANK_TEXTS, Fitted, as_numeric, as_text
from proxymine.models.labels import list_labels

Columns = Sequence[pd.Series | None]
"""A model's inputs in the real table. None for one that an earlier step works out."""


class Adapter(ABC):
    """Presents another library's model, the ``original``, with scikit-learn's methods and attributes."""

    description: str
    classes_: Sequence[Any] = ()
    feature_names_in_: Sequence[str] | None = None
    n_features_in_: int | None = None
    optional: Sequence[str] = ()
    """Inputs that the table may lack."""
    rewrites: str | None = None
    """A pattern for what the library replaces with an underscore in a column's name."""

    def __init__(self, original: Any) -> None:
        self.original = original

    @abstractmethod
    def answer(self, frame: pd.DataFrame) -> NDArray[Any]:
        """Return the predictions or a classifier's probabilities. Of two classes, the second's alone will do."""

    @abstractmethod
    def fitted(self, columns: Columns) -> dict[int, Fitted]:
        """Return what each input was in training, by position. The table's cells help where the model does not say."""

    def predict_proba(self, frame: pd.DataFrame) -> NDArray[Any]:
        answers = self.answer(frame)
        return np.column_stack([1 - answers, answers]) if answers.ndim == 1 else answers

    def predict(self, frame: pd.DataFrame) -> NDArray[Any]:
        if not len(self.classes_):
            return self.answer(frame)
        return np.asarray(self.classes_)[self.predict_proba(frame).argmax(axis=1)]


def comes_from(model: Any, library: str) -> bool:
    """Whether the model's class is, or derives from, one of a library that need not be installed."""
    return any(kind.__module__.partition(".")[0] == library for kind in type(model).__mro__)


_UNCLEAR = (
    "LightGBM does not record which columns were pandas categories, and {} fits more than one way. To settle it, "
    "pass a DataFrame that has the model's category columns, or wrap the model in a function that sets them."
)


def adapted(model: Any) -> Any:
    """Wrap a LightGBM, XGBoost or CatBoost model in its adapter, and return any other as it is."""
    if comes_from(model, "lightgbm") and (hasattr(model, "fit") or hasattr(model, "dump_model")):
        return LightGBM(model)
    if comes_from(model, "xgboost"):
        return XGBoost(model)
    return CatBoost(model) if comes_from(model, "catboost") else model


class Boosted(Adapter):
    """A bare Booster, which gives an ``answer``, or a scikit-learn wrapper, whose own methods are used."""

    def __init__(self, original: Any, library: str) -> None:
        super().__init__(original)
        self.wrapped = hasattr(original, "fit")
        self.description = f"{library} {type(original).__name__}"
        self.classes_ = getattr(original, "classes_", ())

    def predict_proba(self, frame: pd.DataFrame) -> NDArray[Any]:
        return np.asarray(self.original.predict_proba(frame)) if self.wrapped else super().predict_proba(frame)

    def predict(self, frame: pd.DataFrame) -> NDArray[Any]:
        return np.asarray(self.original.predict(frame)) if self.wrapped else super().predict(frame)


class LightGBM(Boosted):
    rewrites = " "

    def __init__(self, original: Any) -> None:
        super().__init__(original, "LightGBM")
        self.booster = original.booster_ if self.wrapped else original
        self._header = self.booster.dump_model(num_iteration=1)
        names = self.booster.feature_name()
        self.n_features_in_ = len(names)
        if names != [f"Column_{place}" for place in range(len(names))]:
            self.feature_names_in_ = names
        objective = self._header.get("objective", "").partition(" ")[0]
        if not self.wrapped and objective in ("binary", "multiclass", "multiclassova"):
            self.classes_ = range(max(2, self._header["num_class"]))
        self._levels = [Fitted("category", levels) for levels in self.booster.pandas_categorical or ()]

    def fitted(self, columns: Columns) -> dict[int, Fitted]:
        """Work out which inputs were pandas categories. LightGBM keeps their levels in order, but not their columns.

        Nor do its categorical features say: a category may be left out of those, and plain integers put in. So the
        levels go to the columns where their codes, and not the cells, are what the trees were grown on.
        """
        numbers = [None if cells is None else as_numeric(cells) for cells in columns]
        text = [cells.name for cells in numbers if cells is not None and cells.dtype.kind not in "biuf"]
        if len(text) > len(self._levels):
            raise ModelError(
                f"The model was fitted on {len(self._levels)} columns of pandas categories, and the table gives it "
                f"{len(text)} that are not numbers ({list_labels(text)}). Give the table as the model saw it, or wrap "
                "the model in a function that prepares it."
            )
        found = dict.fromkeys(range(len(columns)), Fitted("number"))
        if not self._levels:
            return found
        facts = [self._header["feature_infos"].get(name) for name in self._header["feature_names"]]
        gains = np.array([self._gains(*column) for column in zip(columns, numbers, facts, strict=True)]).T
        # Tiny bonuses break ties: for LightGBM's own categorical features, then for an earlier or a later column.
        usual = 1e-7 * np.array([bool(fact and fact["values"]) for fact in facts])
        late = 1e-12 * np.arange(len(facts))
        best, equal, rival = (self._align(gains + bonus) for bonus in (usual - late, usual + late, late - usual))
        for place, fitted in best.items():
            matters = facts[place] and list(fitted.levels or ()) != list(range(len(fitted.levels or ())))
            if matters and (cells := columns[place]) is not None and equal.get(place) is not fitted:
                raise ModelError(_UNCLEAR.format(repr(cells.name)))
            is_by_default = matters and rival.get(place) is not fitted  # only LightGBM's usual choice decided it
            found[place] = replace(fitted, caution=_UNCLEAR) if is_by_default else fitted
        return found

    def _gains(self, cells: pd.Series | None, numbers: pd.Series | None, facts: Any) -> list[float]:
        """For each list of levels, how much better the column fits the model with it than as plain numbers."""
        low, high = (facts["min_value"], facts["max_value"]) if facts else (-np.inf, np.inf)
        possible = [not facts or (low >= -1 and high < len(fitted.levels or ())) for fitted in self._levels]
        if cells is None or numbers is None or not any(possible) or cells.isna().all():
            return [0.0 if fits else -100.0 for fits in possible]
        counts = cells.value_counts(normalize=True)
        distinct, shares = counts.index.to_series(), counts.to_numpy()
        if numbers.dtype.kind not in "biuf":
            plain = -10.0
        else:
            plain = shares[as_numeric(distinct).astype(float).between(low, high).to_numpy()].sum()
            plain -= 0.5 * isinstance(cells.dtype, pd.CategoricalDtype)
        codes = (fitted.places(distinct) if fits else None for fitted, fits in zip(self._levels, possible, strict=True))
        # A rare level may lie above the highest that the trees kept, so only the lower end counts against a code.
        return [-100.0 if coded is None else round(shares[coded >= max(low, 0)].sum() - plain, 5) for coded in codes]

    def _align(self, gains: NDArray[np.float64]) -> dict[int, Fitted]:
        """Give each list of levels a column, in their order, for the largest sum of ``gains`` (lists by columns)."""
        totals, places = gains.copy(), [gains.shape[1]]
        for row in range(1, len(totals)):
            totals[row] += np.append(-np.inf, np.maximum.accumulate(totals[row - 1])[:-1])
        for total in totals[::-1]:
            places.append(int(total[: places[-1]].argmax()))
        return dict(zip(places[:0:-1], self._levels, strict=True))

    def answer(self, frame: pd.DataFrame) -> NDArray[Any]:
        return np.asarray(self.booster.predict(frame))


class XGBoost(Boosted):
    def __init__(self, original: Any) -> None:
        super().__init__(original, "XGBoost")
        booster = self.booster = original.get_booster() if self.wrapped else original
        self.feature_names_in_, self.n_features_in_ = booster.feature_names, booster.num_features()
        learner = json.loads(booster.save_config())["learner"]
        objective = learner["objective"]["name"]
        self._softmax = objective == "multi:softmax"
        if not self.wrapped and objective in ("binary:logistic", "multi:softprob", "multi:softmax"):
            self.classes_ = range(max(2, int(learner["learner_model_param"]["num_class"])))
        # After early stopping a wrapper uses the best round, also once saved and loaded. A Booster uses them all.
        stops = (self.wrapped or booster.attr("scikit_learn")) and booster.attr("best_iteration") is not None
        self.rounds = booster.best_iteration + 1 if stops else booster.num_boosted_rounds()

    def fitted(self, columns: Columns) -> dict[int, Fitted]:
        kinds, found = self.booster.feature_types or (), {}
        if "c" in kinds and hasattr(self.booster, "get_categories"):  # XGBoost records them from version 3.1
            stored = self.booster.get_categories(export_to_arrow=True)
            for place, (_, levels) in enumerate(() if stored.empty() else stored.to_arrow()):
                if levels is not None:
                    found[place] = Fitted("category", levels.to_pylist(), refuses=True)
        for place, (cells, kind) in enumerate(zip_longest(columns, kinds)):
            if kind != "c":
                found[place] = Fitted("number", hides_missing=not self.wrapped)
            elif place not in found and cells is not None and cells.dtype.kind == "O" and cells.dtype != "category":
                raise ModelError(
                    f"This model does not record the categories of {cells.name!r}, as XGBoost does from version 3.1. "
                    "Pass a DataFrame with the categories that it was fitted on, or wrap it in a function that sets "
                    "them."
                )
        return found

    def answer(self, frame: pd.DataFrame) -> NDArray[Any]:
        import xgboost
        from scipy.special import softmax

        rows = xgboost.DMatrix(frame, enable_categorical=True)
        answers = self.booster.predict(rows, iteration_range=(0, self.rounds), output_margin=self._softmax)
        return np.asarray(softmax(answers, axis=1) if self._softmax else answers)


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
        """What each input was in training. CatBoost keeps only hashes of levels, so each spelling is tried."""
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
            place, counted = feature["flat_feature_index"], _counter_keys(exported, feature["feature_index"])
            split = {value % 2**32 for value in feature.get("values", ())}
            known = [text for text in spellings[place] if hashes[text] in split or _key(hashes[text]) in counted]
            if counted or split:
                found[place] = replace(Fitted.of_texts(known, "nan"), partial=not counted)
        return found

    def _export(self, texts: list[str]) -> Any:
        """Return the model as JSON, the only form that shows its hashes, with the hashes of ``texts`` added."""
        import catboost

        categorical = self.original.get_cat_feature_indices()
        rows = pd.DataFrame({at: texts if at in categorical else 0.0 for at in range(self.n_features_in_ or 0)})
        pool = catboost.Pool(rows, cat_features=categorical, feature_names=self.original.feature_names_)
        with tempfile.TemporaryDirectory() as folder:
            self.original.save_model(str(file := Path(folder) / "model.json"), format="json", pool=pool)
            return json.loads(file.read_bytes())


def _spellings(cells: pd.Series | None) -> list[str]:
    """Each text that the column's cells, or a blank, may have had in training."""
    distinct = [] if cells is None else cells.dropna().unique().tolist()
    floats = [str(float(cell)) for cell in distinct if type(cell) is int]
    return list(dict.fromkeys([*map(as_text, distinct), *map(str, distinct), *floats, *BLANK_TEXTS]))


def _counter_keys(exported: Any, feature: int) -> set[int]:
    """The keys of the tables that count this feature alone, which hold every level that was seen."""
    alone = [{"cat_feature_index": feature, "combination_element": "cat_feature_value"}]
    tables = (table for name, table in exported.get("ctr_data", {}).items() if json.loads(name)["identifier"] == alone)
    return {int(key) for table in tables for key in table["hash_map"][:: table["hash_stride"]]}


def _key(hashed: int) -> int:
    """A level's key in a table of counts, from its hash."""
    return _MULTIPLIER**2 * (hashed - 2**32 if hashed >= 2**31 else hashed) % 2**64

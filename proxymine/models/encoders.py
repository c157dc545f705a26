"""Finding, inside an estimator, the encoders and boosters that read the table's own columns.

A column is followed only through steps that are known to leave its values alone. Past any other, such as a function
of the user's, nothing is assumed and the cells go in as they are.
"""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from proxymine.models.adapters import Adapter, adapted, comes_from
from proxymine.models.inputs import Fitted

Origins = list[int | None]
"""For each input of a step, the model's column that it still is, if any."""

_ENCODERS = ("OneHotEncoder", "OrdinalEncoder", "TargetEncoder")
SCALERS = ("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler", "PowerTransformer", "QuantileTransformer")
_HOLDERS = {
    "Stacking|Voting|OneVsRest|MultiOutput": "estimators_",
    "TunedThreshold|FixedThreshold|SelfTraining": "estimator_",
    "FixedThreshold|Frozen|_Calibrated": "estimator",
    "CalibratedClassifierCV": "calibrated_classifiers_",
    "TransformedTarget": "regressor_",
    "HistGradientBoosting": "_preprocessor",
    "": "best_estimator_",
}
"""By the start of a class's name, the attribute that holds the fitted estimators to which it passes its own columns."""


def fitted_on(model: Any, given: pd.DataFrame) -> dict[int, Fitted]:
    """Return what the model's columns were in training, by position, as far as its steps say."""
    tracer = _ColumnTracer(given)
    tracer.visit(model, list(range(given.shape[1])))
    for place, blank in tracer.imputed.items():
        found = tracer.found.get(place, Fitted("any"))
        if found.form in ("text", "level") and found.blank is not None:  # a None that was fitted passed the imputer by
            tracer.found[place] = replace(found, blank=blank, blank_guessed=False)
    return tracer.found


class _ColumnTracer:
    """Walks through an estimator's steps, and collects what they say of the columns of ``given``."""

    def __init__(self, given: pd.DataFrame) -> None:
        self._given = given
        self.found: dict[int, Fitted] = {}
        self.imputed: dict[int, Any] = {}
        self._marked: set[int | None] = set()

    def visit(self, step: Any, origins: Origins) -> Origins:
        """Note what the step says of its inputs, and give the origins of its outputs: none, if they are unknown."""
        if all(origin is None for origin in origins) or step is None or isinstance(step, str):
            return origins
        step = adapted(step)
        # A library built on scikit-learn's classes, as imbalanced-learn is, gives its own the same names.
        kind = type(step).__name__ if comes_from(step, "sklearn") else ""
        if isinstance(step, Adapter):
            columns = [None if origin is None else self._given.iloc[:, origin] for origin in origins]
            for place, fitted in step.fitted(columns).items():
                self._record(origins[place], fitted)
        elif kind == "Pipeline":
            for _, inner in step.steps:
                origins = self.visit(inner, origins)
            return origins
        elif kind == "ColumnTransformer":
            return self._branches(step, origins)
        elif kind == "FunctionTransformer" and step.func is None:
            return origins
        elif kind == "SimpleImputer":
            return self._imputer(step, origins)
        elif kind in _ENCODERS and hasattr(step, "categories_"):
            for origin, levels in zip(origins, step.categories_, strict=True):
                refuses = getattr(step, "handle_unknown", None) == "error" and origin not in self._marked
                self._record(origin, replace(_of_levels(levels), refuses=refuses))
        elif kind in SCALERS:
            for origin in origins:
                self._record(origin, Fitted("number"))
        elif kind == "FeatureUnion":
            for _, inner in step.transformer_list:
                self.visit(inner, origins)
        elif kind:
            names = [name for starts, name in _HOLDERS.items() if re.match(starts, kind)]
            held = next((getattr(step, name) for name in names if hasattr(step, name)), None)
            for inner in held if isinstance(held, list) else [held]:
                self.visit(inner, origins)
        return []

    def _branches(self, step: Any, origins: Origins) -> Origins:
        outputs: Origins = []
        for name, inner, _ in step.transformers_:
            taken, span = [origins[at] for at in step._transformer_to_input_indices[name]], step.output_indices_[name]
            made, width = self.visit(inner, taken), span.stop - span.start
            outputs += made if len(made) == width else [None] * width
        return outputs

    def _imputer(self, step: Any, origins: Origins) -> Origins:
        """Note each column's mark for a blank, and return the origins of the imputer's outputs."""
        outputs: Origins = []
        for origin, fill in zip(origins, step.statistics_, strict=True):
            if origin is not None and pd.isna(step.missing_values):
                self.imputed.setdefault(origin, step.missing_values)
            else:  # a mark such as "?" never reaches the encoder
                self._marked.add(origin)
            if step.keep_empty_features or not pd.isna(fill):
                outputs.append(origin)
        return outputs + [None] * (len(step.indicator_.features_) if step.add_indicator else 0)

    def _record(self, origin: int | None, fitted: Fitted) -> None:
        """Note what a column was fitted as, merging its levels with any that another step has shown."""
        if origin is None:
            return
        earlier = self.found.get(origin)
        if earlier is None or earlier.levels is None or (fitted.form == "category" != earlier.form):
            self.found[origin] = fitted
        elif fitted.levels is not None and earlier.form != "category":  # folds each saw some of the levels
            levels = list(dict.fromkeys([*earlier.levels, *fitted.levels]))
            self.found[origin] = replace(earlier, levels=levels)


def _of_levels(categories: Any) -> Fitted:
    """Describe a column from an encoder's ``categories_``, which may hold a blank."""
    everything = pd.Index(categories, dtype=object if categories.dtype.kind != "M" else None).tolist()
    levels = [level for level in everything if not pd.isna(level)]
    blanks = [level for level in everything if pd.isna(level)]
    if len(blanks) > 1:  # the model tells None from NaN, so each must stay what it is
        return Fitted("any", levels)
    if not levels or not any(isinstance(level, str) for level in levels):
        return Fitted("level", levels, blanks[0] if blanks else np.nan)
    if not blanks and "nan" in levels:  # as astype(str) leaves it
        return Fitted("text", levels, "nan")
    textual = all(isinstance(level, str) for level in levels)
    return Fitted("text" if textual else "level", levels, blanks[0] if blanks else np.nan)

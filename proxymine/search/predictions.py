"""Which sets of columns have their predictive capacity measured, and with which learner."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from operator import itemgetter
from typing import Any

import numpy as np

from proxymine.capacity import boosting
from proxymine.capacity.predictive import auc_of_rules, cross_validate, draw_sample
from proxymine.capacity.results import Prediction, Proxy, Scope
from proxymine.data.store import Handle
from proxymine.plumbing.progress import Progress
from proxymine.rules.bins import BinnedColumn
from proxymine.rules.groups import Characteristic, Group
from proxymine.search.table import SearchTable

WELL_PREDICTED = 0.7
EXPLAINED = 0.5  # the listed rules account for a prediction if they reach this share of its AUC above chance
Measured = tuple[tuple[float, float, int], str]
"""What ``cross_validate`` gives, and the name of the learner."""
_TABLE_SPECIFIC = {
    *("categorical_features", "monotonic_cst", "interaction_cst", "class_weight", "pos_label", "feature_types"),
    *("categorical_feature", "monotone_constraints", "interaction_constraints", "early_stopping_rounds"),
}


def predict_groups(
    searched: SearchTable, proxies: Sequence[Proxy], estimator: Any, progress: Progress
) -> tuple[list[Proxy], tuple[Prediction, ...], list[str]]:
    """The proxies with their own predictions; those from named and from all columns; and any warnings."""
    if not (searched.options.prediction_rows and searched.ordinary):
        return list(proxies), (), []
    predictor = _Predictor(searched, estimator)
    groups = [(known, group) for known in searched.characteristics for group in _worth_predicting(known)]
    predicted, predictions = [], []
    # Refitting the deployed class takes a second or more, so it is done for each characteristic's first finding.
    first = {proxy.capacity.protected: tuple(sorted(proxy.capacity.rule.columns)) for proxy in reversed(proxies)}
    with progress.step("Measuring predictive capacity", len(proxies) + len(groups)) as advance:
        for proxy in proxies:
            capacity, target = proxy.capacity, searched.target(proxy.capacity)
            columns = tuple(sorted(capacity.rule.columns))
            like_model = capacity.origin == "user" or first[capacity.protected] == columns
            own = predictor.predict(target.characteristic, target.group, columns, "finding", like_model)
            predicted.append(replace(proxy, capacity=replace(capacity, prediction=own)))
            advance(1)
        for characteristic, group in groups:
            named = [predictor.predict(characteristic, group, columns, "named") for columns in searched.column_sets]
            whole = predictor.predict(characteristic, group, searched.ordinary, "all")
            if whole and whole.auc >= WELL_PREDICTED:
                rules = [proxy.capacity.rule for proxy in proxies if proxy.capacity.protected == characteristic.name]
                explained = auc_of_rules(searched.store, searched.class_parts[characteristic.name], group, rules) - 0.5
                whole = replace(whole, diffuse=explained < EXPLAINED * (whole.auc - 0.5))
            predictions += [prediction for prediction in (whole, *named) if prediction]
            advance(1)
    return predicted, tuple(predictions), predictor.warnings


def _worth_predicting(characteristic: Characteristic) -> Sequence[Group]:
    """The groups to predict: every level, or of a number's many bands the three cut nearest its quartiles."""
    upper = [group for group in characteristic.groups if group.shape == "above"]
    if not upper:
        return characteristic.groups
    shares = np.array([characteristic.sizes[group.classes[0] :].sum() for group in upper]) / characteristic.sizes.sum()
    return [upper[index] for index in sorted({int(np.abs(shares - share).argmin()) for share in (0.25, 0.5, 0.75)})]


class _Predictor:
    """Measures predictions and remembers them. It uses the audited model's kind of learner where it can."""

    def __init__(self, searched: SearchTable, estimator: Any) -> None:
        self.searched, self.warnings = searched, list[str]()
        self.model_learner = None if estimator is None else _same_kind_of_learner(estimator, searched.options.seed)
        self._sample, self._done = cache(self._draw), dict[Hashable, Measured]()

    def predict(
        self, characteristic: Characteristic, group: Group, columns: Sequence[str], scope: Scope, alike: bool = True
    ) -> Prediction | None:
        """How well the columns predict the group. None if it, or the rest, is too small to stand in every fold.

        ``alike`` asks for the audited model's kind of learner.
        """
        side = group.classes
        if 0 in side:  # a group and its opposite are the same problem
            side = tuple(other for other in range(len(characteristic.classes)) if other not in side)
        rows, member, size = self._sample(characteristic.name, side)
        if not size:
            return None
        columns, learner = tuple(sorted(columns)), self.model_learner if alike else None
        if (key := (characteristic.name, side, columns, learner is None)) not in self._done:
            self._done[key] = self._measure(rows, member, columns, learner)
        (auc, error, folds), learner_name = self._done[key]
        return Prediction(characteristic.name, group.name, columns, scope, auc, error, size, folds, learner_name)

    def _measure(self, rows: Handle, member: Handle, columns: Sequence[str], learner: Any) -> Measured:
        """Cross-validate the learner on these rows, or the standard one if it is None or fails."""
        store = self.searched.store
        features = [store.submit(BinnedColumn.at, self.searched.binned(name), rows) for name in columns]
        if learner is not None and not store.in_process:
            with suppress(Exception):  # the workers may lack the learner's class, and then the sample comes here
                return store.compute(cross_validate, features, member, learner=learner), type(learner).__name__
        if learner is not None:
            try:
                return cross_validate(store.gather(features), store.gather(member), learner), type(learner).__name__
            except Exception as error:
                self.warnings.append(
                    f"The model's own class, {type(learner).__name__}, could not be refitted to predict groups "
                    f"({str(error)[:200]}). Predictive capacity was measured with a standard learner instead."
                )
                self.model_learner = None
        return store.compute(cross_validate, features, member), boosting.NAME

    def _draw(self, name: str, side: tuple[int, ...]) -> tuple[Handle, Handle, int]:
        """Some people's rows, whether each is in one of the classes of ``side``, and how many they are."""
        searched, store, most = self.searched, self.searched.store, self.searched.options.prediction_rows
        sample = store.submit(draw_sample, searched.people[name], searched.handles[name], side=side, most=most)
        rows, member = (store.submit(itemgetter(place), sample) for place in range(2))
        return rows, member, store.compute(len, rows)


def _same_kind_of_learner(estimator: Any, seed: int) -> Any:
    """An unfitted copy of the deployed model, without the steps and settings that refer to its own columns."""
    try:
        learner = _unfitted(estimator)
        return learner.set_params(**{name: seed for name in learner.get_params() if name.endswith("random_state")})
    except (TypeError, RuntimeError, AttributeError):
        return None


def _unfitted(estimator: Any) -> Any:
    """An unfitted copy of the final estimator, without any pipeline or grid search at any depth."""
    from sklearn.base import clone

    if type(estimator).__name__ == "FrozenEstimator":
        return _unfitted(estimator.estimator)
    if hasattr(estimator, "steps"):
        return _unfitted(estimator.steps[-1][1])
    if hasattr(estimator, "param_grid") or hasattr(estimator, "param_distributions"):
        return _unfitted(getattr(estimator, "best_estimator_", estimator.estimator))
    if type(estimator).__module__.startswith("catboost"):
        raise TypeError("CatBoost's settings cannot be unset, and its fits write files")
    learner = clone(estimator)
    changes: dict[str, Any] = {}
    for name, value in learner.get_params(deep=False).items():
        own_folds = name == "cv" and not isinstance(value, int | float)  # lists of its rows, or "prefit"
        if name in _TABLE_SPECIFIC or own_folds or (name == "objective" and callable(value)):
            changes[name] = None
        elif name == "estimators":
            changes[name] = [(key, member if member == "drop" else _unfitted(member)) for key, member in value]
        elif hasattr(value, "fit"):
            changes[name] = _unfitted(value)
    if type(learner).__name__ == "TunedThresholdClassifierCV":  # its scorer may name the model's own labels
        changes |= {"refit": True, "scoring": "balanced_accuracy"}
    return learner.set_params(**changes)

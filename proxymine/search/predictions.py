"""Predictive capacity: how well some columns predict a group, on people that the predictor has not seen."""

import warnings
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from operator import itemgetter
from typing import Any

import numpy as np

from proxymine.capacity import boosting
from proxymine.capacity.boosting import boosted_probabilities
from proxymine.capacity.bounds import Floats
from proxymine.capacity.results import Prediction, Proxy, Scope
from proxymine.data.store import Handle
from proxymine.data.table import Mask, Table
from proxymine.plumbing.progress import Progress
from proxymine.plumbing.threads import one_thread
from proxymine.rules.bins import LEVELS, ORDERED, BinnedColumn
from proxymine.rules.cover import covered
from proxymine.rules.groups import Characteristic, Group
from proxymine.rules.rule import Rule
from proxymine.search.table import Rows, SearchTable

WELL_PREDICTED = 0.7
EXPLAINED = 0.5  # the listed rules account for a prediction if they reach this share of its AUC above chance
Measured = tuple[tuple[float, float, int], str]
"""What ``cross_validate`` gives, and the name of the learner."""
_TABLE_SPECIFIC = {
    *("categorical_features", "monotonic_cst", "interaction_cst", "class_weight", "pos_label", "feature_types"),
    *("categorical_feature", "monotone_constraints", "interaction_constraints", "early_stopping_rounds"),
}
FOLDS = 3
AMPLE_FOLD = 1500  # with so many people in a fold, a learner that is slow to fit is tried on one fold alone
PRIOR_ROWS = 5.0  # a level's rate is pulled toward the base rate as if by this many more people
MANY_LEVELS = 100
MOST_WORDS = 200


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
                explained = predictor.auc_of_rules(characteristic, group, rules) - 0.5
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


def _side(characteristic: Characteristic, group: Group) -> tuple[int, ...]:
    """The group's classes or all the others, whichever lack the first, since the two are the same problem."""
    others = tuple(other for other in range(len(characteristic.classes)) if other not in group.classes)
    return others if 0 in group.classes else group.classes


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
        rows, member, size = self._sample(characteristic.name, side := _side(characteristic, group))
        if not size:
            return None
        columns, learner = tuple(sorted(columns)), self.model_learner if alike else None
        if (key := (characteristic.name, side, columns, learner is None)) not in self._done:
            self._done[key] = self._measure(rows, member, columns, learner)
        (auc, error, folds), learner_name = self._done[key]
        return Prediction(characteristic.name, group.name, columns, scope, auc, error, size, folds, learner_name)

    def auc_of_rules(self, characteristic: Characteristic, group: Group, rules: Sequence[Rule]) -> float:
        """How well these rules together predict the group, in the sample that the columns were given."""
        store, (rows, member, _) = self.searched.store, self._sample(characteristic.name, _side(characteristic, group))
        meeting = [store.submit(meets_at, store.columns(rule.columns), rows, rule=rule) for rule in rules]
        return store.compute(auc_of_rules, member, meeting)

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


def draw_sample(people: Rows, characteristic: Characteristic, side: Sequence[int], most: int) -> tuple[Rows, Mask]:
    """About ``most`` of the first people, and whether each is in one of the classes of ``side``.

    Nobody, if either side is too small to stand in every fold.
    """
    member = np.isin(np.arange(len(characteristic.classes)), side)[characteristic.codes[people]]
    sides = np.flatnonzero(member), np.flatnonzero(~member)
    smaller = min(map(len, sides))
    # Neither measure depends on the group's share, so a sample spends its rows evenly on the two sides.
    each = max(most // 2, most - smaller, 2 * FOLDS) if smaller >= 2 * FOLDS else 0
    kept = np.sort(np.concatenate([places[:each] for places in sides]))
    return people[kept], member[kept]


def cross_validate(features: Sequence[BinnedColumn], member: Mask, learner: Any = None) -> tuple[float, float, int]:
    """The AUC and balanced error with which the features predict ``member``, and the number of stratified folds.

    The rows are in random order, with at least ``FOLDS`` members and as many others. ``learner`` is a scikit-learn
    estimator, or None for our boosted trees.
    """
    fold = np.empty(len(member), dtype=np.int64)
    fold[np.argsort(member, kind="stable")] = np.arange(len(member)) % FOLDS
    fixed = [_inputs(feature) for feature in features]
    aucs, errors, folds = [], [], 1 if learner is not None and len(member) >= FOLDS * AMPLE_FOLD else FOLDS
    for held_out in (fold == index for index in range(folds)):
        blocks = [
            _level_rates(feature, member, ~held_out) if block is None else block
            for feature, block in zip(features, fixed, strict=True)
        ]
        inputs = np.column_stack(blocks)
        if learner is None:
            scores, threshold = boosted_probabilities(inputs, member, ~held_out)[held_out], float(member.mean())
        else:
            scores, threshold = _refit(learner, inputs, member, held_out)
        truth = member[held_out]
        aucs.append(auc(truth, scores))
        errors.append((np.mean(scores[truth] <= threshold) + np.mean(scores[~truth] > threshold)) / 2)
    return float(np.mean(aucs)), float(np.mean(errors)), folds


def _refit(learner: Any, inputs: Floats, member: Mask, held_out: Mask) -> tuple[Floats, float]:
    """Fit a copy of the learner. Gives the held-out rows' scores, and the cut at which both errors weigh the same."""
    from sklearn.base import clone

    with warnings.catch_warnings(action="ignore"), one_thread():  # such as complaints about convergence
        fitted = clone(learner).fit(inputs[~held_out], member[~held_out].astype(np.int64))
        if hasattr(fitted, "predict_proba"):
            return fitted.predict_proba(inputs[held_out])[:, 1], float(member.mean())
        if hasattr(fitted, "decision_function"):
            scores = fitted.decision_function(inputs[held_out])
            return scores, float(np.quantile(scores, 1 - member.mean()))
        return np.ravel(fitted.predict(inputs[held_out])), float(member.mean())


def auc(member: Mask, scores: Floats) -> float:
    """The chance that a member outscores another person, ties counting half.

    scikit-learn's ``roc_auc_score`` is some 20 times slower on a fold, and importing it would add 0.6 s to ``mine``.
    """
    ranks = np.unique(scores, return_inverse=True)[1]
    members, others = (np.bincount(ranks, side) for side in (member, ~member))
    return float((members * (np.cumsum(others) - others / 2)).sum() / (members.sum() * others.sum()))


def _inputs(feature: BinnedColumn) -> Floats | None:
    """A feature as standardised ranks, or as words present. None for a category, whose coding depends on the fold."""
    codes = feature.column.codes
    if feature.kind == ORDERED:
        ranks = np.append((np.cumsum(feature.rows) - feature.rows / 2) / feature.rows.sum(), 0.5)
        scaled = (ranks[feature.bin_of_code[codes]] - 0.5) * np.sqrt(12)
        return np.column_stack([scaled, codes < 0]) if feature.column.missing else scaled
    if feature.kind == LEVELS:
        return None
    words = [feature.words[index] for index in np.argsort(-feature.rows, kind="stable")[:MOST_WORDS]]
    held = (np.append(feature.column.words.texts_with(word), 0.0)[codes] for word in words)
    return np.column_stack([codes < 0, *held])


def _level_rates(feature: BinnedColumn, member: Mask, train: Mask) -> Floats:
    """Each level's share of members among the training rows, scaled so that a perfect proxy has a variance of 1.

    With many levels a row's own label would show through, so training rows then take the rates of the other half.
    """
    bins, base = feature.bin_of_code[feature.column.codes], member[train].mean()

    def rates(source: Mask) -> Floats:
        size, members = (np.bincount(bins[source], weights, feature.size + 1) for weights in (None, member[source]))
        return ((members + PRIOR_ROWS * base) / (size + PRIOR_ROWS))[bins]

    result = rates(train)
    if feature.size > MANY_LEVELS:
        first = train & (np.cumsum(train) % 2 == 0)
        result = np.where(first, rates(train & ~first), np.where(train, rates(first), result))
    return (result - base) / np.sqrt(base * (1 - base))


def auc_of_rules(member: Mask, meeting: Sequence[Mask]) -> float:
    """How well some rules tell the members apart, when each casts a vote weighted by its log likelihood ratio."""
    votes, odds = np.zeros(len(member)), (~member).sum() / member.sum()
    for meets in meeting:
        votes += meets * np.log(((meets & member).sum() + 0.5) / ((meets & ~member).sum() + 0.5) * odds)
    return auc(member, votes)


def meets_at(table: Table, rows: Rows, rule: Rule) -> Mask:
    return covered(rule, table)[rows]

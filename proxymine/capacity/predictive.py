"""Predictive capacity: how well some columns predict a group, on people that the predictor has not seen."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxymine.capacity.boosting import boosted_probabilities
from proxymine.plumbing.threads import one_thread
from proxymine.rules.bins import LEVELS, ORDERED, BinnedColumn
from proxymine.rules.groups import Characteristic

FOLDS = 3
AMPLE_FOLD = 1500  # with so many people in a fold, a learner that is slow to fit is tried on one fold alone
PRIOR_ROWS = 5.0  # a level's rate is pulled toward the base rate as if by this many more people
MANY_LEVELS = 100
MOST_WORDS = 200

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Skill:
    auc: float
    balanced_error: float
    folds: int


def draw_sample(
    people: NDArray[np.int32], characteristic: Characteristic, side: Sequence[int], most: int
) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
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


def cross_validate(features: Sequence[BinnedColumn], member: NDArray[np.bool_], learner: Any = None) -> Skill:
    """The features are ``at`` some rows in random order, which hold at least ``FOLDS`` members and as many others.

    ``learner`` is a scikit-learn estimator, or None for the standard one.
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
            scores, even = boosted_probabilities(inputs, member, ~held_out)[held_out], float(member.mean())
        else:
            scores, even = _refit(learner, inputs, member, held_out)
        truth = member[held_out]
        aucs.append(auc(truth, scores))
        errors.append((np.mean(scores[truth] <= even) + np.mean(scores[~truth] > even)) / 2)
    return Skill(float(np.mean(aucs)), float(np.mean(errors)), folds)


def _refit(
    learner: Any, inputs: Floats, member: NDArray[np.bool_], held_out: NDArray[np.bool_]
) -> tuple[Floats, float]:
    from sklearn.base import clone

    with warnings.catch_warnings(), one_thread():
        warnings.simplefilter("ignore")  # such as complaints about convergence
        fitted = clone(learner).fit(inputs[~held_out], member[~held_out].astype(np.int64))
        return _scores(fitted, inputs[held_out], float(member.mean()))


def auc(member: NDArray[np.bool_], scores: Floats, rows: Any = 1) -> float:
    """The chance that a member outscores another person, ties counting half. Each entry stands for ``rows`` people.

    scikit-learn's ``roc_auc_score`` is some 20 times slower on a fold, and importing it would add 0.6 s to ``mine``.
    """
    ranks = np.unique(scores, return_inverse=True)[1]
    members, others = (np.bincount(ranks, rows * side) for side in (member, ~member))
    return float((members * (np.cumsum(others) - others / 2)).sum() / (members.sum() * others.sum()))


def _scores(fitted: Any, inputs: Floats, base_rate: float) -> tuple[Floats, float]:
    """Scores, and the one above which a person is called a member when both kinds of error weigh the same."""
    if hasattr(fitted, "predict_proba"):
        return fitted.predict_proba(inputs)[:, 1], base_rate
    if hasattr(fitted, "decision_function"):
        scores = fitted.decision_function(inputs)
        return scores, float(np.quantile(scores, 1 - base_rate))
    return np.ravel(fitted.predict(inputs)), base_rate


def _inputs(feature: BinnedColumn) -> Floats | None:
    """Columns that do not depend on the fold. None for a category, which is coded by its levels' rates."""
    codes = feature.column.codes
    if feature.kind == ORDERED:
        ranks = np.append((np.cumsum(feature.rows) - feature.rows / 2) / feature.rows.sum(), 0.5)[
            feature.bin_of_code[codes]
        ]
        scaled = (ranks - 0.5) * np.sqrt(12)
        return np.column_stack([scaled, codes < 0]) if feature.column.missing else scaled
    if feature.kind == LEVELS:
        return None
    words = [feature.words[index] for index in np.argsort(-feature.rows, kind="stable")[:MOST_WORDS]]
    return np.column_stack(
        [codes < 0, *(np.append(feature.column.words.texts_with(word), 0.0)[codes] for word in words)]
    )


def _level_rates(feature: BinnedColumn, member: NDArray[np.bool_], train: NDArray[np.bool_]) -> Floats:
    """Each level's share of members among the training rows, scaled so that a perfect proxy has a variance of 1.

    With many levels a row's own label would show through, so training rows then take the rates of the other half.
    """
    bins, base = feature.bin_of_code[feature.column.codes], member[train].mean()

    def rates(source: NDArray[np.bool_]) -> Floats:
        size, members = (np.bincount(bins[source], weights, feature.size + 1) for weights in (None, member[source]))
        return ((members + PRIOR_ROWS * base) / (size + PRIOR_ROWS))[bins]

    result = rates(train)
    if feature.size > MANY_LEVELS:
        first = train & (np.cumsum(train) % 2 == 0)
        result = np.where(first, rates(train & ~first), np.where(train, rates(first), result))
    return (result - base) / np.sqrt(base * (1 - base))

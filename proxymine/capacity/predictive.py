"""Predictive capacity: how well some columns predict a group, on people that the predictor has not seen."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from proxymine.capacity.boosting import boosted_probabilities
from proxymine.capacity.bounds import Floats
from proxymine.capacity.people import Rows
from proxymine.data.store import Partitioned, Store
from proxymine.data.table import Ints, Mask, Table, people_in
from proxymine.plumbing.threads import one_thread
from proxymine.rules.bins import LEVELS, ORDERED, BinnedColumn
from proxymine.rules.cover import covered
from proxymine.rules.groups import Characteristic, Group, Target
from proxymine.rules.rule import Rule

FOLDS = 3
AMPLE_FOLD = 1500  # with so many people in a fold, a learner that is slow to fit is tried on one fold alone
PRIOR_ROWS = 5.0  # a level's rate is pulled toward the base rate as if by this many more people
MANY_LEVELS = 100
MOST_WORDS = 200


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


def auc(member: Mask, scores: Floats, rows: Any = 1) -> float:
    """The chance that a member outscores another person, ties counting half. Each entry stands for ``rows`` people.

    scikit-learn's ``roc_auc_score`` is some 20 times slower on a fold, and importing it would add 0.6 s to ``mine``.
    """
    ranks = np.unique(scores, return_inverse=True)[1]
    members, others = (np.bincount(ranks, rows * side) for side in (member, ~member))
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


def auc_of_rules(store: Store, characteristic: Partitioned, group: Group, rules: Sequence[Rule]) -> float:
    """How well some rules tell a group apart, when each casts a vote that is weighted by its log likelihood ratio."""
    everyone, *counts = store.sum(_count_sides, store.partitions, characteristic, group=group, rules=[Rule(()), *rules])
    odds = everyone[1] / everyone[0]
    weights = [float(np.log((members + 0.5) / (others + 0.5) * odds)) for members, others in counts]
    votes = list(zip(rules, weights, strict=True))
    tallies = store.map(_count_votes, store.partitions, characteristic, group=group, votes=votes)
    return store.compute(_auc_of_votes, tallies)


def _sides(characteristic: Characteristic, group: Group) -> tuple[Mask, Mask]:
    """Which rows are in the group, and which are in any other."""
    target = Target(characteristic, group, "only")
    return target.eligible_rows(), target.barred_rows()


def _count_sides(table: Table, characteristic: Characteristic, group: Group, rules: Sequence[Rule]) -> Ints:
    """For each rule, the members of the group and the others who meet it."""
    sides, masks = _sides(characteristic, group), (covered(rule, table) for rule in rules)
    return np.array([[people_in(mask & side, table.counts) for side in sides] for mask in masks])


def _count_votes(table: Table, characteristic: Characteristic, group: Group, votes: list[tuple[Rule, float]]) -> Floats:
    """Three rows: each sum of votes that occurs in one partition, the members who have it, and the others who do."""
    sums = np.zeros(table.rows)
    for rule, weight in votes:
        np.add(sums, weight, out=sums, where=covered(rule, table))
    kinds, values = pd.factorize(sums)
    counts = 1 if table.counts is None else table.counts
    return np.array([values, *(np.bincount(kinds, side * counts) for side in _sides(characteristic, group))])


def _auc_of_votes(partitions: Sequence[Floats]) -> float:
    votes, members, others = np.hstack(partitions)
    return auc(np.repeat([True, False], len(votes)), np.tile(votes, 2), np.append(members, others))

"""How well some rules tell a group apart, when each casts one weighted vote."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proxymine.capacity.predictive import auc
from proxymine.data.store import Partitioned, Store
from proxymine.data.table import Table, people_in
from proxymine.rules.cover import covered
from proxymine.rules.groups import Characteristic, Group, Target
from proxymine.rules.rule import Rule

Tally = tuple[NDArray[np.float64], NDArray[np.int64]]
"""Each sum of votes that occurs, and the rows that have it."""


def auc_of_rules(store: Store, characteristic: Partitioned, group: Group, rules: Sequence[Rule]) -> float:
    everyone, *counts = store.sum(_count, store.partitions, characteristic, group=group, rules=[Rule(()), *rules])
    odds = everyone[1] / everyone[0]
    weights = [float(np.log((members + 0.5) / (others + 0.5) * odds)) for members, others in counts]
    votes = list(zip(rules, weights, strict=True))
    return store.compute(_auc, store.map(_tally, store.partitions, characteristic, group=group, votes=votes))


def _sides(characteristic: Characteristic, group: Group) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    target = Target(characteristic, group, "only")
    return target.eligible_rows(), target.barred_rows()


def _count(table: Table, characteristic: Characteristic, group: Group, rules: Sequence[Rule]) -> NDArray[np.int64]:
    sides, masks = _sides(characteristic, group), (covered(rule, table) for rule in rules)
    return np.array([[people_in(mask & side, table.counts) for side in sides] for mask in masks])


def _tally(
    table: Table, characteristic: Characteristic, group: Group, votes: Sequence[tuple[Rule, float]]
) -> list[Tally]:
    sums = np.zeros(table.rows)
    for rule, weight in votes:
        np.add(sums, weight, out=sums, where=covered(rule, table))
    kinds, values = pd.factorize(sums)
    counts = 1 if table.counts is None else table.counts
    return [(values, np.bincount(kinds, side * counts).astype(np.int64)) for side in _sides(characteristic, group)]


def _auc(partitions: Sequence[list[Tally]]) -> float:
    (members, member_rows), (others, other_rows) = (
        [np.concatenate(arrays) for arrays in zip(*side, strict=True)] for side in zip(*partitions, strict=True)
    )
    member = np.repeat([True, False], [len(members), len(others)])
    return auc(member, np.append(members, others), np.append(member_rows, other_rows))

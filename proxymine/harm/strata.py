"""Mantel and Haenszel's odds ratio, within every combination of the controls that have levels."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from proxymine.data.table import Column, Mask
from proxymine.data.variables.arithmetic import Floats
from proxymine.harm.contrasts import Side
from proxymine.harm.design import has_levels
from proxymine.harm.results import Stratified


def stratified(
    controls: Sequence[Column], people: Side, inside: Mask, outcome: Floats, alpha: float
) -> Stratified | None:
    from statsmodels.stats.contingency_tables import StratifiedTable

    if not (levelled := [column for column in controls if has_levels(column)]):
        return None
    strata = np.zeros(len(people.rows), dtype=np.int64)
    for column in levelled:
        strata = np.unique(strata * (column.distinct + 1) + column.codes[people.rows] + 1, return_inverse=True)[1]
    cells, size = (2 * ~inside + (outcome == 0)) * (strata.max() + 1) + strata, 4 * (strata.max() + 1)
    weights = people.weights * people.people / people.weights.sum()
    tables, squares = (
        np.bincount(cells, one, size).astype(np.float64).reshape(2, 2, -1)
        for one in (weights, weights**2 / people.counts)
    )
    telling = (tables.sum(axis=0) > 0).all(axis=0) & (tables.sum(axis=1) > 0).all(axis=0)
    tables, squares = tables[:, :, telling], squares[:, :, telling]
    found = Stratified(controls=tuple(column.name for column in levelled), strata=tables.shape[2])
    if not (tables[0, 0] * tables[1, 1]).any() or not (tables[0, 1] * tables[1, 0]).any():
        return found
    pooled = StratifiedTable(tables)
    ratio = float(pooled.oddsratio_pooled)
    error = _weighted_error(tables, squares, ratio) if people.is_weighted else float(pooled.logodds_pooled_se)
    margin = math.exp(-float(ndtri(alpha / 2)) * error)
    return replace(found, odds_ratio=ratio, interval=(ratio / margin, ratio * margin))


def _weighted_error(tables: Floats, squares: Floats, ratio: float) -> float:
    """Of the log ratio, from each person's influence on it. The usual formula takes a weight for so many people."""
    ((a, b), (c, d)), sizes = tables, tables.sum(axis=(0, 1))
    balance = (a * d - ratio * b * c) / sizes
    influence = (np.array([[d, -ratio * c], [-ratio * b, a]]) - balance) / sizes
    return math.sqrt((squares * influence**2).sum()) / float((a * d / sizes).sum())

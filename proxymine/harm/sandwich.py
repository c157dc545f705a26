"""The robust variance of one coefficient: HC2, or CR2 for clusters, with Bell and McCaffrey's degrees of freedom."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from proxymine.data.table import Ints
from proxymine.data.variables.arithmetic import Floats
from proxymine.harm.projection import Projection
from proxymine.harm.side import Side

MOST_UNITS, MOST_LEVELS = 500, 100
"""The hat matrix is worked out among so many of the most influential people or clusters, and inside a cluster for so
many absorbed levels. The figures are exact up to these sizes, and beyond them each of the rest matters little."""
_SINGULAR = 1e-7


@dataclass(frozen=True)
class Variance:
    value: float
    freedom: float


def sandwich(projection: Projection, influence: Floats, residuals: Floats, people: Side) -> Variance | None:
    """The variance of the coefficient ``weights @ (influence * outcome)``, with the weights of the projection.

    None if the coefficient rests on a single person or cluster. If rows are clustered in two ways that cross, it is
    the more cautious of the two.
    """
    if not people.clusterings:
        return _hc2(projection, influence, residuals, people)
    found = [_cr2(projection, influence, residuals, people, clusters) for clusters in people.clusterings]
    return None if None in found else max(filter(None, found), key=lambda variance: variance.value)


def _hc2(projection: Projection, influence: Floats, residuals: Floats, people: Side) -> Variance | None:
    """The HC2 variance. A row of counts is that many people, each with an equal part of its weight and leverage."""
    counts = people.counts
    each, leverage = projection.weights / counts, projection.leverage / counts
    plain, alone = each * influence**2, leverage > 1 - _SINGULAR
    if plain[alone].sum() > _SINGULAR * (counts @ plain):
        return None
    corrected = np.where(alone, 0, plain / (1 - leverage).clip(_SINGULAR))
    value = float(counts @ (corrected * each * residuals**2))

    # Survey weights leave each person's variance as it is, so a heavy one adds that much more to the estimate's.
    emphasis = corrected * people.weights / counts
    rows = _largest(emphasis)
    if len(rows) < len(emphasis):  # a tie at the cut is left out whole, so that the order of rows plays no part
        rows = rows[emphasis[rows] > emphasis[rows].min() * (1 + 1e-6)]
    levels, share = projection.design.absorbed.levels[rows], np.sqrt(projection.weights[rows])
    basis = projection.orthonormal(rows)
    hat = basis @ basis.T + (levels[:, None] == levels) * np.outer(share * projection.inverse_sizes[levels], share)
    between = emphasis[rows] @ hat**2 @ emphasis[rows] - (counts * (emphasis * leverage) ** 2)[rows].sum()
    own = emphasis * (1 - leverage)
    freedom = float((counts @ own) ** 2 / (counts @ own**2 + between))
    return Variance(value, min(freedom, people.records - projection.rank))


def _cr2(projection: Projection, influence: Floats, residuals: Floats, people: Side, clusters: Ints) -> Variance | None:
    """The CR2 variance for one clustering, or None if the coefficient rests on a single cluster."""
    root, levels = np.sqrt(projection.weights), projection.design.absorbed.levels
    plain, level_basis = root * influence, root * np.sqrt(projection.inverse_sizes[levels])
    sizes = np.bincount(clusters, plain**2)
    leading, members = _largest(sizes), np.argsort(clusters, kind="stable")
    starts = np.append(0, np.cumsum(np.bincount(clusters)))
    corrected, projected = plain.copy(), []
    for cluster in leading:
        rows = members[starts[cluster] : starts[cluster + 1]]
        basis = projection.orthonormal(rows)
        corrected[rows], lost = _bias_reduced(
            plain[rows], np.hstack([basis, _dummies(levels[rows], level_basis[rows])])
        )
        if lost > _SINGULAR * sizes.sum():
            return None
        projected.append(corrected[rows] @ basis)
    rest = ~np.isin(clusters, leading)
    corrected[rest] *= math.sqrt((corrected[~rest] ** 2).sum() / sizes[leading].sum())
    value = float((np.bincount(clusters, corrected * root * residuals) ** 2).sum())

    by_level = sparse.csr_array((corrected * level_basis, (clusters, levels)))[leading]
    overlaps = np.array(projected) @ np.array(projected).T + (by_level @ by_level.T).toarray()
    np.fill_diagonal(overlaps, 0)
    own = np.bincount(clusters, plain**2 * people.weights / people.counts)
    heaviness = own[leading] / sizes[leading].clip(1e-300)
    return Variance(value, float(own.sum() ** 2 / (own @ own + heaviness @ overlaps**2 @ heaviness)))


def _bias_reduced(influence: Floats, basis: Floats) -> tuple[Floats, float]:
    """One cluster's influence times (I - H)^(-1/2), for H = QQ'; and how much of it lies where that is singular."""
    directions, singular_values, _ = np.linalg.svd(basis, full_matrices=False)
    left, along = 1 - singular_values**2, influence @ directions
    gain = np.where(left > _SINGULAR, left.clip(_SINGULAR) ** -0.5, 0)
    return influence + directions @ ((gain - 1) * along), float((along[left <= _SINGULAR] ** 2).sum())


def _dummies(levels: Ints, values: Floats) -> Floats:
    """A column for each absorbed level that a cluster holds, or for those of which it holds most."""
    numbers = np.unique(levels, return_inverse=True)[1]
    return (numbers[:, None] == _largest(np.bincount(numbers, values**2), MOST_LEVELS)) * values[:, None]


def _largest(values: np.ndarray, most: int = MOST_UNITS) -> Ints:
    return np.arange(len(values)) if len(values) <= most else np.argpartition(-values, most)[:most]

"""Least squares and logistic regression on a sparse design, with the levels of one control absorbed.

statsmodels needs a dense column for each level, which thousands of levels rule out. The tests hold this against it.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg
from scipy.special import expit, ndtri

from proxymine.data.table import Ints, Mask
from proxymine.data.variables.arithmetic import Floats
from proxymine.harm.contrasts import Side
from proxymine.harm.design import Design, indicators
from proxymine.harm.results import Interval
from proxymine.plumbing.compiled import kernel

MOST_TERMS = 5500
"""Besides the absorbed levels."""
SURE = 15
"""The log odds that stand for a decision which one level settles."""
SMALL_LEVELS = 0.02
"""Once the levels use up this share of the evidence, the odds ratio is corrected for that."""
_DETERMINED, _MOST_STEPS = 1e-9, 40
Marks = Mask | Floats
"""Who is in the group, or each person's probability of that."""


@dataclass(frozen=True, eq=False)
class Fit:
    parts: Floats
    """By row and control, what that adds to the mean or the log odds."""
    slope: float | None = None
    """Of the marked people against the rest. None if the controls determine who is marked."""
    error: float = math.inf
    settled: int = 0
    """People at a level where everyone got the same decision."""

    def interval(self, alpha: float) -> Interval:
        assert self.slope is not None
        margin = -float(ndtri(alpha / 2)) * self.error
        return self.slope - margin, self.slope + margin


def products_within(terms: Any, levels: Any, weights: Floats) -> tuple[Floats, Floats]:
    """The terms' weighted cross products, about the means of their ``levels``; and their plain sums of squares.

    ``levels`` is sparse, with a row for each level and a column for each person. scipy's products are far slower.
    """
    width = terms.shape[1]
    half, squares, sums = np.zeros((width, width)), np.zeros(width), np.zeros(width)
    rows = terms.indptr.astype(np.int64), terms.indices.astype(np.int32, copy=False), terms.data
    members = levels.indptr.astype(np.int64), levels.indices.astype(np.int64)
    scratch = sums, np.full(width, -1), np.empty(width, dtype=np.int64)
    _add_pairs(*rows, *members, weights, half, squares, *scratch)
    return half + half.T - np.diag(half.diagonal()), squares


@kernel
def _add_pairs(
    starts: Ints,
    columns: Ints,
    values: Floats,
    level_starts: Ints,
    members: Ints,
    weights: Floats,
    half: Floats,
    squares: Floats,
    sums: Floats,
    last_level: Ints,
    present: Ints,
) -> None:
    """A level at a time. ``present`` lists the terms that it has, so that a small level costs little."""
    for level in range(len(level_starts) - 1):
        size, count = 0.0, 0
        for row in members[level_starts[level] : level_starts[level + 1]]:
            size += weights[row]
            for first in range(starts[row], starts[row + 1] if weights[row] else 0):
                column, weighted = columns[first], weights[row] * values[first]
                if last_level[column] != level:
                    last_level[column], sums[column], present[count] = level, 0.0, column
                    count += 1
                sums[column] += weighted
                squares[column] += weighted * values[first]
                line = half[column]
                for second in range(first, starts[row + 1]):
                    line[np.uint32(columns[second])] += weighted * values[np.uint64(second)]
        for first in range(count):
            line, mean = half[present[first]], sums[present[first]] / size
            for second in range(first, count):
                line[present[second]] -= mean * sums[present[second]]


class Projection:
    """Weighted least squares on the controls. A row of no weight is predicted, and takes no part in the fit."""

    def __init__(self, design: Design, weights: Floats) -> None:
        self._design, self._weights = design, weights
        self._levels = indicators(design.levels[design.absorbed]).T.tocsr()
        self.sizes = self._levels @ weights
        self._over = np.divide(1, self.sizes, out=np.zeros(len(self.sizes)), where=self.sizes > 0)
        products, squares = products_within(design.terms, self._levels, weights)
        scales = np.sqrt(squares).clip(1e-150)
        products /= np.outer(scales, scales)
        factor, order, rank = products, np.zeros(0, dtype=np.int64), 0
        if products.diagonal().max(initial=0) > _DETERMINED:  # pivoting leaves out the terms that the rest determine
            factor, order, rank, _ = linalg.lapack.dpstrf(products, tol=_DETERMINED)
        self.kept = order[:rank] - 1
        self._factor, self._scales = factor[:rank, :rank], scales[self.kept]
        self.rank: int = rank + int(np.count_nonzero(self.sizes))

    def parts(self, values: Floats) -> Floats:
        """By row and control, what that adds to the fit."""
        design, slopes = self._design, self._slopes(values)
        parts = design.terms @ (slopes[:, None] * (design.owners[:, None] == np.arange(len(design.levels))))
        parts[:, design.absorbed] += self._level_means(values - parts.sum(axis=1))
        return np.asarray(parts)

    def residuals(self, values: Floats) -> Floats:
        left = values - self._design.terms @ self._slopes(values)
        return np.asarray(left - self._level_means(left))

    def _slopes(self, values: Floats) -> Floats:
        slopes = np.zeros(len(self._design.owners))
        if len(self.kept):
            within = self._design.terms.T @ (self._weights * (values - self._level_means(values)))
            slopes[self.kept] = linalg.cho_solve((self._factor, False), within[self.kept] / self._scales) / self._scales
        return slopes

    def _level_means(self, values: Floats) -> Floats:
        """For each row, that of its absorbed level."""
        means = self._levels @ (self._weights * values) * self._over
        return np.asarray(means[self._design.levels[self._design.absorbed]])


def least_squares(design: Design, people: Side, outcome: Floats, marked: Marks | None = None) -> Fit:
    """With robust errors (HC1)."""
    weights, projection = people.weights, Projection(design, people.weights)
    if marked is None or (apart := _apart(projection, marked, weights)) is None:
        return Fit(projection.parts(outcome))
    residuals, information = projection.residuals(outcome), float(weights @ apart**2)
    slope = float(weights @ (apart * residuals) / information)
    spare = people.people - projection.rank - 1
    variance = _sandwich(people, apart * (residuals - slope * apart), information) * people.people / max(spare, 1e-9)
    return Fit(projection.parts(outcome - slope * marked), slope, math.sqrt(variance) if spare > 0 else math.inf)


def logistic(design: Design, people: Side, outcome: Floats, marked: Marks | None = None) -> Fit:
    """With robust errors only if the people's weights differ."""
    sure = _settled(design, people.weights, outcome)
    weights, settled = people.weights * ~sure.any(axis=1), int(people.counts[sure.any(axis=1)].sum())
    if not weights.any():
        return Fit(sure, settled=settled)
    index, slope, apart = np.log((outcome + 0.5) / (1.5 - outcome)), 0.0, None
    for _ in range(_MOST_STEPS):
        chance = expit(index.clip(-SURE, SURE))
        projection = Projection(design, precision := weights * chance * (1 - chance))
        working = index.clip(-SURE, SURE) + (outcome - chance) / (chance * (1 - chance))
        if marked is not None and (apart := _apart(projection, marked, precision)) is None:
            return Fit(sure, settled=settled)
        before = slope
        if apart is not None:
            slope = float(precision @ (apart * working) / (precision @ apart**2))
        own = 0 if marked is None else slope * marked
        index = working - projection.residuals(working - own)
        if weights @ np.abs(expit(index) - chance) < 1e-7 * weights.sum() and abs(slope - before) < 1e-6:
            break
    parts = np.where(sure.any(axis=1, keepdims=True), sure, projection.parts(working - own))
    if apart is None:
        return Fit(parts, settled=settled)
    if ((index > 0) == outcome)[weights > 0].all():  # a fit that never errs has no finite best slope
        return Fit(parts, slope, settled=settled)
    information = precision @ apart**2
    variance = people.weights.sum() / people.people / information
    if people.is_weighted:
        variance = _sandwich(people, apart * (outcome - chance) * (weights > 0), information)
    left = _evidence_left(design, people, projection, precision, apart)
    return Fit(parts, slope * left, math.sqrt(variance * left), settled)


def _apart(projection: Projection, marked: Marks, weights: Floats) -> Floats | None:
    """What the controls do not say of who is marked. None if they say it all."""
    apart = projection.residuals(marked.astype(np.float64))
    return apart if weights @ apart**2 > _DETERMINED * weights.sum() else None


def _sandwich(people: Side, influence: Floats, information: float) -> float:
    return float(((people.weights * influence) ** 2 / people.counts).sum() / information**2)


def _settled(design: Design, weights: Floats, outcome: Floats) -> Floats:
    """By row and control, ``SURE`` or its negative at a level where all got one decision. It shows no gap."""
    sure, before = np.zeros((len(outcome), len(design.levels))), -1
    while before < (before := int(np.count_nonzero(sure))):
        for place, levels in enumerate(design.levels):
            still = ~sure.any(axis=1)
            good, bad = (np.bincount(levels, weights * still * side) > 0 for side in (outcome, 1 - outcome))
            sure[still, place] = SURE * (1.0 * good - bad)[levels[still]]
    return sure


def _evidence_left(design: Design, people: Side, projection: Projection, precision: Floats, apart: Floats) -> float:
    """An intercept for every few people inflates a log odds ratio: in pairs it is just twice the conditional one.

    Scaling by the share of the evidence that the intercepts and terms leave undoes that.
    """
    sizes = projection.sizes[design.levels[design.absorbed]]
    leverage = np.divide(precision / people.counts, sizes, out=np.zeros(len(sizes)), where=sizes > 0)
    used = np.average(leverage, weights=precision * apart**2)
    used += (len(projection.kept) + 1) * precision.sum() ** -2 * (precision**2 / people.counts).sum()
    return 1.0 if used < SMALL_LEVELS else max(1 - float(used), 0.25)

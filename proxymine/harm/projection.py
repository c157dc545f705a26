"""Weighted least squares on a sparse design, with the levels of one factor absorbed.

statsmodels needs a dense column for each level, which thousands of levels rule out. The tests hold this against it.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, sparse

from proxymine.data.table import Ints
from proxymine.data.variables.arithmetic import Floats
from proxymine.harm.design import Design
from proxymine.plumbing.compiled import kernel

ALIASED = 1e-9
"""A column is left out if the others explain all but this share of it."""


class Projection:
    """Projects any outcome on the design. A row of no weight is predicted, and takes no part in the fit."""

    def __init__(self, design: Design, weights: Floats) -> None:
        self.design, self.weights, self._levels = design, weights, design.absorbed.levels
        sizes = np.bincount(self._levels, weights)
        self.inverse_sizes = np.divide(1, sizes, out=np.zeros(len(sizes)), where=sizes > 0)
        products, squares = products_within(design, weights)
        scales = np.sqrt(squares).clip(1e-150)
        products /= np.outer(scales, scales)
        factor, order, rank = products, np.zeros(0, dtype=np.int64), 0
        if products.diagonal().max(initial=0) > ALIASED:
            factor, order, rank, _ = linalg.lapack.dpstrf(products, tol=ALIASED)
        self.kept = order[:rank] - 1
        self._factor = factor[:rank, :rank] * scales[self.kept]
        self.rank: int = rank + int(np.count_nonzero(sizes))

    def coefficients(self, values: Floats) -> tuple[Floats, Floats]:
        """The slope of each column and the intercept of each absorbed level. Each is 0 if it was left out."""
        centred = values - self._level_means(values)[self._levels]
        slopes = self._solve(self.design.transposed @ (self.weights * centred))
        return slopes, self._level_means(values - self.design.matrix @ slopes)

    def fitted(self, values: Floats) -> Floats:
        slopes, intercepts = self.coefficients(values)
        return np.asarray(self.design.matrix @ slopes + intercepts[self._levels])

    @cached_property
    def leverage(self) -> Floats:
        """The diagonal of the hat matrix."""
        matrix, inverse = self.design.matrix, self._root @ self._root.T
        shifts = self._level_roots @ self._root.T
        found = (self.inverse_sizes + (self._level_roots**2).sum(axis=1))[self._levels]
        _add_quadratic_forms(*_arrays(matrix), inverse, shifts, self._levels, found)
        return np.asarray(found * self.weights)

    def orthonormal(self, rows: Ints) -> Floats:
        """These rows of Q, where QQ' is the hat matrix less the part that the absorbed levels make."""
        centred = self.design.matrix[rows] @ self._root - self._level_roots[self._levels[rows]]
        return np.asarray(centred * np.sqrt(self.weights[rows])[:, None])

    @cached_property
    def _root(self) -> Floats:
        """The inverse of the Cholesky factor, with a row for each column of the design."""
        root = np.zeros((self.design.width, len(self.kept)))
        if len(self.kept):
            root[self.kept] = np.triu(linalg.lapack.dtrtri(self._factor)[0])
        return root

    @cached_property
    def _level_roots(self) -> Floats:
        """Each absorbed level's mean row, times ``_root``."""
        members, starts = self.design.absorbed.members
        shares = (self.weights * self.inverse_sizes[self._levels])[members]
        means = sparse.csr_array((shares, members, starts), (len(starts) - 1, len(members))) @ self.design.matrix
        return np.asarray(means @ self._root)

    def _solve(self, sums: Floats) -> Floats:
        slopes = np.zeros(self.design.width)
        if len(self.kept):
            slopes[self.kept] = linalg.lapack.dpotrs(self._factor, sums[self.kept])[0]
        return slopes

    def _level_means(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self._levels, self.weights * values) * self.inverse_sizes, np.float64)


def products_within(design: Design, weights: Floats) -> tuple[Floats, Floats]:
    """The columns' weighted cross products about the means of the absorbed levels, and their plain sums of squares."""
    width, (members, starts) = design.width, design.absorbed.members
    half, squares = np.zeros((width, width)), np.zeros(width)
    scratch = np.zeros(width), np.full(width, -1), np.empty(width, dtype=np.int64)
    _add_pairs(*_arrays(design.matrix), starts, members, weights, half, squares, *scratch)
    return half + half.T - np.diag(half.diagonal()), squares


def _arrays(matrix: Any) -> tuple[Ints, Any, Floats]:
    """A CSR matrix's three arrays, always in the same dtypes, so that each kernel is compiled once."""
    return matrix.indptr.astype(np.int64, copy=False), matrix.indices.astype(np.uint32), matrix.data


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
    """Add up the sums of ``products_within`` in ``half`` (each pair of columns once) and ``squares``.

    It takes a level at a time. ``present`` lists the columns that it has, so that a small level costs little.
    """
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
                    line[columns[np.uint64(second)]] += weighted * values[np.uint64(second)]
        for first in range(count):
            line, mean = half[present[first]], sums[present[first]] / size
            for second in range(first, count):
                line[present[second]] -= mean * sums[present[second]]


@kernel
def _add_quadratic_forms(
    starts: Ints, columns: Ints, values: Floats, inverse: Floats, shifts: Floats, levels: Ints, found: Floats
) -> None:
    """Adds x'Sx - 2x's to each row's entry, for the symmetric ``inverse`` S and the shift s of the row's level."""
    for row in range(len(levels)):
        for first in range(starts[row], starts[row + 1]):
            line = inverse[columns[first]]
            half = line[columns[first]] * values[first] / 2 - shifts[levels[row], columns[first]]
            for second in range(first + 1, starts[row + 1]):
                half += line[columns[np.uint64(second)]] * values[np.uint64(second)]
            found[row] += 2 * half * values[first]

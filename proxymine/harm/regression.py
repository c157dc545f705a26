"""Regression on a sparse design with the levels of one factor absorbed, and the robust variance of a coefficient.

The scales are least squares in "units" or on the "logarithm", logistic "log odds", and Poisson "log mean".
statsmodels needs a dense column for each level, which thousands of levels rule out. The tests hold this against it.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, sparse
from scipy.special import expit, xlogy

from proxymine.data.table import Ints, Mask
from proxymine.data.variables.arithmetic import Floats
from proxymine.harm.design import Design
from proxymine.harm.results import Scale
from proxymine.harm.side import Side
from proxymine.plumbing.compiled import kernel

ALIASED = 1e-9
"""A column is left out if the others explain all but this share of it."""
SURE = 20
"""The linear predictor that stands for an outcome which is certain."""
_MOST_STEPS, _MOST_HALVINGS = 60, 20
MOST_UNITS, MOST_LEVELS = 500, 100
"""The hat matrix is worked out among so many of the most influential people or clusters, and inside a cluster for so
many absorbed levels. The figures are exact up to these sizes, and beyond them each of the rest matters little."""
_SINGULAR = 1e-7


class TooFew(Exception):
    """No gap can be estimated. The message says why."""


class Projection:
    """Projects any outcome on the design. A row of no weight is predicted, and takes no part in the fit."""

    def __init__(self, design: Design, weights: Floats) -> None:
        self.design, self.weights, self._levels = design, weights, design.absorbed.levels
        sizes = np.bincount(self._levels, weights).astype(np.float64)
        self.inverse_sizes = np.divide(1, sizes, out=np.zeros(len(sizes)), where=sizes > 0)
        half, sums = np.zeros((design.width, design.width)), np.zeros((len(sizes), design.width))
        _add_products(*design.entries, weights, self._levels, half, sums)
        self._mean_rows, scales = sums * self.inverse_sizes[:, None], np.sqrt(half.diagonal()).clip(1e-150)
        sums *= np.sqrt(self.inverse_sizes)[:, None]
        products = half + half.T - np.diag(half.diagonal()) - sums.T @ sums  # about the means of the absorbed levels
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
        sums, slopes = self.design.matrix.T @ (self.weights * centred), np.zeros(self.design.width)
        if len(self.kept):
            slopes[self.kept] = linalg.lapack.dpotrs(self._factor, sums[self.kept])[0]
        return slopes, self._level_means(values - self.design.matrix @ slopes)

    def fitted(self, values: Floats) -> Floats:
        slopes, intercepts = self.coefficients(values)
        return np.asarray(self.design.matrix @ slopes + intercepts[self._levels])

    @cached_property
    def leverage(self) -> Floats:
        """The diagonal of the hat matrix."""
        inverse = self._root @ self._root.T
        shifts = self._mean_rows @ inverse
        found = (self.inverse_sizes + (self._mean_rows * shifts).sum(axis=1))[self._levels]
        _add_quadratic_forms(*self.design.entries, inverse, shifts, self._levels, found)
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
        return self._mean_rows @ self._root

    def _level_means(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self._levels, self.weights * values) * self.inverse_sizes, np.float64)


@kernel
def _add_products(
    starts: Ints, columns: Ints, values: Floats, weights: Floats, levels: Ints, half: Floats, sums: Floats
) -> None:
    """Add a CSR matrix's weighted cross products to ``half`` (each pair once), and each level's totals to ``sums``."""
    for row in range(len(weights)):
        for first in range(starts[row], starts[row + 1] if weights[row] else 0):
            line, weighted = half[columns[first]], weights[row] * values[first]
            sums[levels[row], columns[first]] += weighted
            for second in range(first, starts[row + 1]):
                line[columns[np.uint64(second)]] += weighted * values[np.uint64(second)]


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


@dataclass(frozen=True, eq=False)
class Fit:
    projection: Projection
    """That of the last step. Its weights are the rows' weights, times the variance of their outcome."""
    predictor: Floats
    """The linear predictor."""
    residuals: Floats
    """The working residuals, which are on the scale of the predictor."""
    deviance: float

    @cached_property
    def coefficients(self) -> tuple[Floats, Floats]:
        return self.projection.coefficients(self.predictor)

    @property
    def slope(self) -> float:
        """The coefficient of the design's last column."""
        return float(self.coefficients[0][-1])


def fit(
    design: Design, weights: Floats, outcome: Floats, scale: Scale, start: Floats | None = None, tolerance: float = 1e-5
) -> Fit:
    """Maximum likelihood, from the linear predictor ``start``, until a step gains less deviance than the tolerance."""
    if scale in ("units", "logarithm"):
        values, projection = np.log(outcome) if scale == "logarithm" else outcome, Projection(design, weights)
        fitted = projection.fitted(values)
        return Fit(projection, fitted, values - fitted, float(weights @ (values - fitted) ** 2))
    if start is None:
        mean = np.average(outcome, weights=weights).clip(1e-9, 1 - 1e-9 if scale == "log odds" else None)
        start = np.full(len(outcome), np.log(mean / (1 - mean) if scale == "log odds" else mean))
    predictor, deviance = start, np.inf
    for _ in range(_MOST_STEPS):
        variance, residuals = _working(predictor, outcome, scale)
        projection, before = Projection(design, weights * variance), deviance
        step = projection.fitted(predictor + residuals) - predictor
        for _ in range(_MOST_HALVINGS):
            if (deviance := _deviance(predictor + step, weights, outcome, scale)) <= before + tolerance:
                break
            step /= 2
        predictor = predictor + step
        if before - deviance < max(tolerance, 1e-7 * deviance):
            break
    return Fit(projection, predictor, _working(predictor, outcome, scale)[1], deviance)


def fit_firth(design: Design, weights: Floats, counts: Floats, outcome: Floats, strength: float = 1) -> Fit:
    """Logistic regression with Firth's penalty times ``strength``, whose estimates are finite under separation.

    The penalty amounts to giving each row half its leverage more of either decision (Heinze and Schemper).
    """
    predictor = np.zeros(len(outcome))
    for _ in range(_MOST_STEPS):
        variance, residuals = _working(predictor, outcome, "log odds")
        projection = Projection(design, weights * variance)
        added = strength * projection.leverage / counts
        shrunk = _working(predictor, (outcome + added / 2) / (1 + added), "log odds")[1]
        step = Projection(design, weights * (1 + added) * variance).fitted(shrunk)
        largest = np.abs(step / np.abs(predictor).clip(1))[weights > 0].max()  # relative: a sharp cut is far away
        if largest < 1e-5:
            break
        predictor = predictor + step / max(largest / 5, 1)
    return Fit(projection, predictor, residuals, _deviance(predictor, weights, outcome, "log odds"))


def fit_to_predict(design: Design, weights: Floats, counts: Floats, outcome: Floats, scale: Scale) -> Fit:
    """Maximum likelihood, with a faint penalty if the controls separate the decisions. It may raise ``TooFew``.

    Under separation many fits are equally likely, and they predict other people differently. Any multiple of Firth's
    penalty picks one (Kosmidis and Firth). The whole of it would pull each chance toward a half, and invent a gap.
    """
    found, used = fit(design, weights, outcome, scale), weights > 0
    next_step = found.projection.fitted(found.predictor + found.residuals) - found.predictor
    if scale != "log odds" or np.abs(next_step[used]).max() < 0.5:  # under separation, every step moves a row by 1
        return found
    if min(counts[used] @ outcome[used], counts[used] @ (1 - outcome[used])) < Projection(design, weights).rank:
        raise TooFew("The reference has too few of one decision to say what the group would have had in its place.")
    return fit_firth(design, weights, counts, outcome, strength=0.01)


def mean_of(predictor: Floats, scale: Scale) -> Floats:
    """The outcome that a linear predictor stands for."""
    if scale == "log odds":
        return np.asarray(expit(predictor.clip(-SURE, SURE)))
    return predictor if scale == "units" else np.exp(predictor.clip(-3 * SURE, 3 * SURE))


def settled(design: Design, weights: Floats, outcome: Floats, scale: Scale) -> Floats:
    """By row and factor, 1 or -1 at a level where all got the same decision, or all an amount of 0. Otherwise 0.

    Such a level has no finite coefficient and says nothing of a gap, so its rows are left out, as Stata does.
    """
    signs, before = np.zeros((len(outcome), len(design.factors))), -1
    if scale not in ("log odds", "log mean"):
        return signs
    sides: tuple[Mask, Mask] = outcome > 0, (outcome < 1) | (scale == "log mean")
    still = weights > 0
    open_rows = np.ones(len(outcome), dtype=np.bool_)
    while before != (before := int(open_rows.sum())):
        for place, factor in enumerate(design.factors):
            high, low = (np.bincount(factor.levels, still & open_rows & side) > 0 for side in sides)
            signs[open_rows, place] = (1.0 * high - low)[factor.levels[open_rows]]
            open_rows &= signs[:, place] == 0
    return signs


def _working(predictor: Floats, outcome: Floats, scale: Scale) -> tuple[Floats, Floats]:
    """The variance of each outcome, and its working residual."""
    mean = mean_of(predictor, scale)
    variance = mean * (1 - mean) if scale == "log odds" else mean
    return variance, (outcome - mean) / variance


def _deviance(predictor: Floats, weights: Floats, outcome: Floats, scale: Scale) -> float:
    if scale == "log odds":
        return float(2 * weights @ (np.logaddexp(0, predictor) - outcome * predictor))
    mean = mean_of(predictor, scale)
    return float(2 * weights @ (xlogy(outcome, outcome / mean) - outcome + mean))


@dataclass(frozen=True)
class Variance:
    value: float
    freedom: float


def sandwich(found: Fit, influence: Floats, people: Side) -> Variance:
    """The robust variance of the coefficient ``weights @ (influence * outcome)``, with the fit's last weights.

    If rows are clustered in two ways that cross, it is the more cautious of the two. It may raise ``TooFew``.
    """
    variances = (_cr2(found.projection, influence, found.residuals, people, units) for units in people.clusterings)
    widest = max(variances, key=lambda variance: variance.value, default=None)
    return widest or _hc2(found.projection, influence, found.residuals, people)


def _hc2(projection: Projection, influence: Floats, residuals: Floats, people: Side) -> Variance:
    """The HC2 variance. A row of counts is that many people, each with an equal part of its weight and leverage."""
    counts = people.counts
    each, leverage = projection.weights / counts, projection.leverage / counts
    plain, alone = each * influence**2, leverage > 1 - _SINGULAR
    if plain[alone].sum() > _SINGULAR * (counts @ plain):
        raise TooFew("The gap would rest on a single person, which is too few to say.")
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


def _cr2(projection: Projection, influence: Floats, residuals: Floats, people: Side, clusters: Ints) -> Variance:
    """The CR2 variance for one clustering."""
    root, levels = np.sqrt(projection.weights), projection.design.absorbed.levels
    plain, level_basis = root * influence, root * np.sqrt(projection.inverse_sizes[levels])
    sizes = np.bincount(clusters, plain**2)
    leading, members = _largest(sizes), np.argsort(clusters, kind="stable")
    starts = np.append(0, np.cumsum(np.bincount(clusters)))
    corrected, projected = plain.copy(), []
    for cluster in leading:
        rows = members[starts[cluster] : starts[cluster + 1]]
        basis = projection.orthonormal(rows)
        own_levels = np.unique(levels[rows], return_inverse=True)[1]
        most_held = _largest(np.bincount(own_levels, level_basis[rows] ** 2), MOST_LEVELS)
        dummies = (own_levels[:, None] == most_held) * level_basis[rows, None]
        corrected[rows], lost = _bias_reduced(plain[rows], np.hstack([basis, dummies]))
        if lost > _SINGULAR * sizes.sum():
            raise TooFew("The gap would rest on a single person or cluster, which is too few to say.")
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


def _largest(values: np.ndarray, most: int = MOST_UNITS) -> Ints:
    return np.arange(len(values)) if len(values) <= most else np.argpartition(-values, most)[:most]

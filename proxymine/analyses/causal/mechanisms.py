"""One column as a regression on its causes, plus a person's own noise.

Every mechanism recovers the noise from the person's actual value, and ``but_for`` applies it to the changed causes.
Where the noise is only partly kept, it is mixed with fresh noise on the normal scale, which leaves its distribution as
it was.
"""

import warnings
from collections.abc import Collection, Iterable
from itertools import combinations
from typing import Final

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import special

from proxymine.data.table import MISSING, Column, Table
from proxymine.data.variables.arithmetic import Floats, quantities
from proxymine.errors import InputError
from proxymine.record.causal import Shape
from proxymine.rules.characteristics import FEW_VALUES

MOST_LEVELS = 100
MOST_INTERACTIONS = 200
_KNOTS = 8
_PENALTY = 0.01
_EDGE = 1e-12


def can_model(column: Column) -> bool:
    """Whether the column holds numbers, dates or a few categories."""
    few = column.kind != "text" and len(column.values) <= MOST_LEVELS
    return len(column.values) > 0 and (column.ordered or few)


def encode(table: Table, names: Iterable[str], protected: Collection[str] = ()) -> tuple[pd.DataFrame, set[str]]:
    """Some columns as floats, with NaN for blanks and infinities; and the names of those that are category codes."""
    values, categorical = {}, set()
    for column in map(table.column, names):
        if not can_model(column):
            raise InputError(
                f"Column {column.name!r} has {column.distinct:,} different values, and an equation can take numbers or "
                f"1 to {MOST_LEVELS} categories, and no free text. Group its values, or take it out of the graph."
            )
        if column.ordered and column.distinct > (FEW_VALUES if column.name in protected else 2):
            values[column.name] = quantities(column)[column.codes]
        else:
            values[column.name] = np.where(column.codes == MISSING, np.nan, column.codes)
            categorical.add(column.name)
    return pd.DataFrame(values, range(table.rows)).replace([np.inf, -np.inf], np.nan), categorical


class _Basis:
    """One cause's terms: a dummy for each level but the commonest, or a line and any spline; and one for blanks."""

    def __init__(self, values: Floats, *, categorical: bool, curved: bool) -> None:
        from sklearn.preprocessing import SplineTransformer

        known = values[~np.isnan(values)]
        self.categorical, self._blanks, self._spline = categorical or not len(known), len(known) < len(values), None
        if self.categorical:
            levels, counts = np.unique(known, return_counts=True)
            self._levels = np.delete(levels, counts.argmax()) if len(levels) else levels
            return
        self._centre, self._scale = known.mean(), known.std() or 1.0
        knots = np.unique(np.quantile((known - self._centre) / self._scale, np.linspace(0.001, 0.999, _KNOTS)))[:, None]
        if curved and len(knots) > 1:
            self._spline = SplineTransformer(knots=knots, extrapolation="constant", include_bias=False).fit(knots)

    def terms(self, values: Floats) -> tuple[Floats, Floats]:
        """The linear terms, and the spline terms."""
        cells = values[:, None]
        line = cells == self._levels if self.categorical else np.nan_to_num((cells - self._centre) / self._scale)
        curves = self._spline.transform(line) if self._spline else cells[:, :0]
        return np.hstack([line, np.isnan(cells)] if self._blanks else [line]).astype(float), curves


class DesignMatrix:
    """An intercept and linear terms; with ``curves``, cubic splines; with ``interactions``, products of pairs."""

    def __init__(self, causes: pd.DataFrame, categorical: Collection[str], shape: Shape = "linear") -> None:
        self.shape = shape
        self._bases = {
            name: _Basis(causes[name].to_numpy(), categorical=name in categorical, curved=shape != "linear")
            for name in sorted(causes.columns)
        }

    def matrix(self, causes: pd.DataFrame) -> Floats:
        """The terms, a column each, for these values of the causes."""
        rows, terms = len(causes), {name: basis.terms(causes[name].to_numpy()) for name, basis in self._bases.items()}
        blocks = [np.ones((rows, 1)), *(line for line, _ in terms.values()), *(curve for _, curve in terms.values())]
        room = MOST_INTERACTIONS if self.shape == "interactions" else 0
        for pair in combinations(terms, 2):
            # A curve may differ by category. Two numbers get their plain product.
            by_category = any(self._bases[name].categorical for name in pair)
            rich = [np.hstack(terms[name]) for name in pair] if by_category and room else None
            for left, right in filter(None, (rich, [terms[name][0] for name in pair])):
                if (width := left.shape[1] * right.shape[1]) <= room:
                    blocks.append((left[:, :, None] * right[:, None, :]).reshape(rows, width))
                    room -= width
                    break
        return np.hstack(blocks)


def least_squares(matrix: Floats, target: Floats, weights: Floats | None = None, *, exact: bool = False) -> Floats:
    """Weighted least-squares coefficients. Unless ``exact``, a slight ridge steadies a rare category's curves."""
    weighted = matrix if weights is None else matrix * weights[:, None]
    ridge = np.diag(np.append(0, np.full(matrix.shape[1] - 1, 1e-9 if exact else _PENALTY)))
    return np.linalg.lstsq(weighted.T @ matrix + ridge, weighted.T @ target, rcond=1e-13)[0].astype(np.float64)


class Additive:
    """Least squares. A person keeps their residual."""

    kind: Final = "additive"
    dispersion = 1.0

    def __init__(self, matrix: Floats, values: Floats, weights: Floats, *, linear: bool) -> None:
        self._coefficients = least_squares(matrix, values, weights, exact=linear)
        self._noise = np.sort(values - matrix @ self._coefficients)
        self.deviance = len(values) * float(np.log(np.mean(self._noise**2) + _EDGE * values.var() + 1e-300))
        self.parameters = matrix.shape[1]

    def but_for(self, actual: Floats, before: Floats, after: Floats, correlation: float, random: Generator) -> Floats:
        moved = actual + (after - before) @ self._coefficients
        if correlation == 1:
            return moved
        noise, count = actual - before @ self._coefficients, len(self._noise)
        slack = 1e-9 * self._noise.std()
        low, high = np.searchsorted(self._noise, noise - slack), np.searchsorted(self._noise, noise + slack, "right")
        ranks = _correlated_ranks((low + (high - low) * random.random(len(actual))) / count, correlation, random)
        return moved - noise + self._noise[(ranks * count).astype(int)]


class Count:
    """Negative binomial with a log link. A person keeps their quantile, drawn from those that give their count."""

    kind: Final = "count"

    def __init__(self, matrix: Floats, values: Floats, weights: Floats, *, linear: bool) -> None:
        from sklearn.linear_model import PoissonRegressor

        self._largest, scale = values.max(), values.mean() or 1.0
        with warnings.catch_warnings(action="ignore"):  # a category with no events has no finite estimate
            regression = PoissonRegressor(alpha=0.01 / len(values), solver="newton-cholesky", tol=1e-8)
            fitted = regression.fit(matrix, values / scale, weights)
        self._coefficients, self._intercept = fitted.coef_, fitted.intercept_ + np.log(scale)
        means = self._means(matrix)
        self._shape = 1 / max(float(weights @ ((values - means) ** 2 - means) / (weights @ means**2)), 1e-6)
        self.deviance, self.parameters = -2 * float(values @ np.log(means) - means.sum()), matrix.shape[1]
        self.dispersion = max(float(np.mean((values - means) ** 2 / means)), 1.0)

    def but_for(self, actual: Floats, before: Floats, after: Floats, correlation: float, random: Generator) -> Floats:
        from scipy.stats import nbinom

        old, new = (self._shape / (self._shape + self._means(terms)) for terms in (before, after))
        low, high = nbinom.cdf([actual - 1, actual], self._shape, old)
        ranks = _correlated_ranks(low + (high - low) * random.random(len(actual)), correlation, random)
        counts = nbinom.ppf(np.clip(ranks, _EDGE, 1 - _EDGE), self._shape, new).clip(max=self._largest)
        # Far in a tail the quantile is lost to rounding, but the direction is known.
        unsure = (high - low < 1e-9) | ((counts - actual) * (old - new) <= 0)
        return np.where(unsure & (correlation == 1), actual, counts)

    def _means(self, matrix: Floats) -> Floats:
        return np.asarray(np.exp(np.clip(matrix @ self._coefficients + self._intercept, -30, 40)))


class Categorical:
    """Multinomial logit. A person keeps their Gumbel noise, drawn given that their actual category won."""

    kind: Final = "categorical"
    dispersion = 1.0

    def __init__(self, matrix: Floats, values: Floats, weights: Floats, *, linear: bool) -> None:
        from sklearn.linear_model import LogisticRegression

        self._levels, codes = np.unique(values, return_inverse=True)
        self._coefficients = np.zeros((matrix.shape[1], len(self._levels)))
        if len(self._levels) > 1:
            # Causes are often categories too, so that few rows differ. Merging the rest changes nothing but the time.
            keys = pd.util.hash_pandas_object(pd.DataFrame(matrix).assign(code=codes), index=False)
            _, first, merged = np.unique(keys, return_index=True, return_inverse=True)
            rows = matrix[first], codes[first], np.bincount(merged, weights)
            small = matrix.shape[1] * len(self._levels) <= 100
            # Nearly separable categories converge slowly, and harmlessly.
            with warnings.catch_warnings(action="ignore"):
                solver = "newton-cholesky" if small and len(self._levels) == 2 else "lbfgs"
                fitted = LogisticRegression(C=100, solver=solver, tol=1e-5, max_iter=150).fit(*rows)
            self._coefficients[:, -len(fitted.coef_) :] = fitted.coef_.T
            self._coefficients[0, -len(fitted.coef_) :] += fitted.intercept_
        self.deviance = -2 * float(self._log_probabilities(matrix)[np.arange(len(codes)), codes].sum())
        self.parameters = matrix.shape[1] * (len(self._levels) - 1)

    def but_for(self, actual: Floats, before: Floats, after: Floats, correlation: float, random: Generator) -> Floats:
        old, own = self._log_probabilities(before), (np.arange(len(actual)), np.searchsorted(self._levels, actual))
        top = random.gumbel(size=(len(actual), 1))
        utilities = -np.logaddexp(-top, -(old + random.gumbel(size=old.shape)))
        utilities[own] = top[:, 0] + _EDGE
        noise = utilities - old
        if correlation != 1:
            noise = -np.log(-np.log(_correlated_ranks(np.exp(-np.exp(-noise)), correlation, random)))
        return np.asarray(self._levels[(self._log_probabilities(after) + noise).argmax(axis=1)])

    def _log_probabilities(self, matrix: Floats) -> Floats:
        return np.asarray(special.log_softmax(matrix @ self._coefficients, axis=1))


Mechanism = Additive | Count | Categorical
"""Each has a ``deviance``, its number of ``parameters``, and a ``dispersion`` beyond what its likelihood assumes."""


def _correlated_ranks(ranks: Floats, correlation: float, random: Generator) -> Floats:
    """The ranks, mixed with fresh noise on the normal scale so that they keep this correlation."""
    if correlation == 1:
        return ranks
    kept = correlation * special.ndtri(np.clip(ranks, _EDGE, 1 - _EDGE))
    fresh = np.sqrt(1 - correlation**2) * random.standard_normal(ranks.shape)
    return np.asarray(np.clip(special.ndtr(kept + fresh), _EDGE, 1 - _EDGE))

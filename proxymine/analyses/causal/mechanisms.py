"""One column as a function of its causes and of a person's own noise.

Every mechanism recovers the noise from the person's actual value, then applies it to the changed causes. Where the
noise is only partly kept, it is mixed with fresh noise on the normal scale, which leaves its distribution as it was.
"""

import warnings
from abc import ABC, abstractmethod
from typing import ClassVar, Literal

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import special

from proxymine.analyses.causal.design import least_squares
from proxymine.data.table import Ints
from proxymine.data.variables.arithmetic import Floats

_EDGE = 1e-12


class Mechanism(ABC):
    kind: ClassVar[Literal["additive", "count", "categorical"]]
    deviance: float
    """Minus twice the log-likelihood, up to a constant."""
    parameters: int
    """The number of coefficients."""
    dispersion = 1.0
    """How many times noisier the column is than its likelihood assumes."""

    @abstractmethod
    def __init__(self, matrix: Floats, values: Floats, weights: Floats, *, linear: bool) -> None: ...

    @abstractmethod
    def but_for(self, actual: Floats, before: Floats, after: Floats, correlation: float, random: Generator) -> Floats:
        """The values under the causes ``after``, of people who had ``actual`` under the causes ``before``."""


class Additive(Mechanism):
    kind = "additive"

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


class Count(Mechanism):
    """Negative binomial with a log link. A person keeps their quantile, drawn from those that give their count."""

    kind = "count"

    def __init__(self, matrix: Floats, values: Floats, weights: Floats, *, linear: bool) -> None:
        from sklearn.linear_model import PoissonRegressor

        self._values = np.unique(values)
        self._cuts = np.floor((self._values[:-1] + self._values[1:]) / 2)
        scale = values.mean() or 1.0
        with warnings.catch_warnings(action="ignore"):  # a category with no events has no finite estimate
            regression = PoissonRegressor(alpha=0.01 / len(values), solver="newton-cholesky", tol=1e-8)
            fitted = regression.fit(matrix, values / scale, weights)
        self._coefficients, self._intercept = fitted.coef_, fitted.intercept_ + np.log(scale)
        means = self._means(matrix)
        self._shape = 1 / max(float(weights @ ((values - means) ** 2 - means) / (weights @ means**2)), 1e-6)
        spread = max(float(np.mean((values - means) ** 2 / means)), _EDGE)
        self.deviance, self.parameters = -2 * float(values @ np.log(means) - means.sum()), matrix.shape[1]
        self.dispersion = max(spread, 1.0)

    def but_for(self, actual: Floats, before: Floats, after: Floats, correlation: float, random: Generator) -> Floats:
        places, old, new = np.searchsorted(self._values, actual), self._means(before), self._means(after)
        low, high = self._cdf_before(places, old), self._cdf_before(places + 1, old)
        ranks = _correlated_ranks(low + (high - low) * random.random(len(actual)), correlation, random)
        first, last = np.zeros_like(places), np.full_like(places, len(self._values) - 1)
        while (first < last).any():
            middle = (first + last + 1) // 2
            reached = self._cdf_before(middle, new) <= ranks
            first, last = np.where(reached, middle, first), np.where(reached, last, middle - 1)
        if correlation == 1:  # far in a tail the quantile is lost to rounding, but the direction is known
            first = np.where((high - low < 1e-9) | ((first - places) * (new - old) <= 0), places, first)
        return np.asarray(self._values[first])

    def _means(self, matrix: Floats) -> Floats:
        return np.asarray(np.exp(np.clip(matrix @ self._coefficients + self._intercept, -30, 40)))

    def _cdf_before(self, places: Ints, means: Floats) -> Floats:
        """The chance of a value before this place among the observed ones."""
        cuts = np.concatenate([[0], self._cuts, [0]])[places]
        inner = special.betainc(self._shape, cuts + 1, self._shape / (self._shape + means))
        return np.where(places == 0, 0, np.where(places == len(self._values), 1, inner))


class Categorical(Mechanism):
    """Multinomial logit. A person keeps their Gumbel noise, drawn given that their actual category won."""

    kind = "categorical"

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


def _correlated_ranks(ranks: Floats, correlation: float, random: Generator) -> Floats:
    """The ranks, mixed with fresh noise on the normal scale so that they keep this correlation."""
    if correlation == 1:
        return ranks
    kept = correlation * special.ndtri(np.clip(ranks, _EDGE, 1 - _EDGE))
    fresh = np.sqrt(1 - correlation**2) * random.standard_normal(ranks.shape)
    return np.asarray(np.clip(special.ndtr(kept + fresh), _EDGE, 1 - _EDGE))

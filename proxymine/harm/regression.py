"""Regression on each scale, by iteratively reweighted least squares.

The scales are least squares in "units" or on the "logarithm", logistic "log odds", and Poisson "log mean".
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, xlogy

from proxymine.data.table import Mask
from proxymine.data.variables.arithmetic import Floats
from proxymine.harm.design import Design
from proxymine.harm.projection import Projection
from proxymine.harm.results import Scale

SURE = 20
"""The linear predictor that stands for an outcome which is certain."""
_MOST_STEPS, _MOST_HALVINGS = 60, 20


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
    design: Design,
    weights: Floats,
    outcome: Floats,
    scale: Scale,
    start: Floats | None = None,
    tolerance: float = 1e-5,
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


def fit_firth(design: Design, weights: Floats, counts: Floats, outcome: Floats) -> Fit:
    """Logistic regression with Firth's penalty, whose estimates are finite under separation.

    The penalty amounts to giving each row half its leverage more of either decision (Heinze and Schemper).
    """
    predictor = np.zeros(len(outcome))
    for _ in range(_MOST_STEPS):
        variance, residuals = _working(predictor, outcome, "log odds")
        projection = Projection(design, weights * variance)
        added = projection.leverage / counts
        shrunk = _working(predictor, (outcome + added / 2) / (1 + added), "log odds")[1]
        step = Projection(design, weights * (1 + added) * variance).fitted(shrunk)
        largest = np.abs(step[weights > 0]).max()
        if largest < 1e-5:
            break
        predictor = predictor + step / max(largest / 5, 1)
    return Fit(projection, predictor, residuals, _deviance(predictor, weights, outcome, "log odds"))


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

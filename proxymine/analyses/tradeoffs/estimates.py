"""Weighted statistics with intervals, by linearisation: each is a value and every row's influence on it.

Influences subtract, which pairs a comparison, and they add up within a person, which allows for repeated rows.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from proxymine.record.tradeoffs.results import Proportion
from proxymine.use.results import Estimate

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Statistic:
    value: float
    influence: Floats

    def __sub__(self, other: "Statistic") -> "Statistic":
        return Statistic(self.value - other.value, self.influence - other.influence)


@dataclass(frozen=True, eq=False)
class WeightedSample:
    weights: Floats
    """All above 0."""
    persons: NDArray[Any]
    """Equal for the rows of one person."""
    alpha: float

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, rows: Mask) -> "WeightedSample":
        return WeightedSample(self.weights[rows], self.persons[rows], self.alpha)

    def mean(self, values: NDArray[Any], among: NDArray[Any] | None = None) -> Statistic:
        """``among`` says how far each row counts, from 0 to 1."""
        weights = self.weights if among is None else self.weights * among
        total = weights.sum()
        value = float((weights * values).sum() / total)
        return Statistic(value, weights * (values - value) / total)

    def auc(self, scores: Floats, qualified: Mask) -> Statistic | None:
        """Ties count a half. With equal weights the influences are DeLong's."""
        if qualified.all() or not qualified.any():
            return None
        ranks = np.unique(scores, return_inverse=True)[1]
        good, bad = (np.bincount(ranks, self.weights * side) for side in (qualified, ~qualified))
        beats = ((np.cumsum(bad) - bad / 2) / bad.sum())[ranks]
        beaten = (1 - (np.cumsum(good) - good / 2) / good.sum())[ranks]
        first, second = self.mean(beats, qualified), self.mean(beaten, ~qualified)
        return Statistic(first.value, first.influence + second.influence)

    def quantiles(self, values: Floats, shares: Any) -> Floats:
        order = np.argsort(values, kind="stable")
        reached = np.cumsum(self.weights[order])
        return values[order][np.searchsorted(reached, np.asarray(shares) * reached[-1]).clip(max=len(values) - 1)]

    def estimate(self, statistic: Statistic, step: float = 0.0) -> Estimate:
        """``step`` is how far one changed decision moves a row's value.

        Where next to no decisions change the variance is near 0, so the margin is kept as wide as the changes that a
        sample of this size could have missed altogether.
        """
        value = statistic.value
        if self._people < 2:
            return Estimate(value=value, low=None, high=None)
        unseen = step * -math.expm1(math.log(self.alpha) / self._effective(self.weights))
        margin = max(self._critical * math.sqrt(self._variance(statistic)), unseen)
        return Estimate(value=value, low=value - margin, high=value + margin)

    def proportion(self, values: NDArray[Any], among: NDArray[Any] | None = None) -> Proportion:
        """Wilson's interval, at the number of independent, equally weighted people that has the same variance."""
        statistic = self.mean(values, among)
        share = min(max(statistic.value, 0.0), 1.0)
        rows = len(self) if among is None else round(float(among.sum()))
        if self._people < 2:
            return Proportion(rows=rows, share=Estimate(value=share, low=None, high=None))
        variance, spread = self._variance(statistic), share * (1 - share)
        known = variance > 1e-20 and spread > 1e-12
        size = spread / variance if known else self._effective(self.weights * (1 if among is None else among))
        pull = self._critical**2 / size
        centre, margin = share + pull / 2, math.sqrt(pull * spread + pull**2 / 4)
        low, high = max((centre - margin) / (1 + pull), 0.0), min((centre + margin) / (1 + pull), 1.0)
        return Proportion(rows=rows, share=Estimate(value=share, low=low, high=high))

    @cached_property
    def _codes(self) -> NDArray[np.intp]:
        return np.unique(self.persons, return_inverse=True)[1]

    @cached_property
    def _people(self) -> int:
        return int(self._codes.max()) + 1

    @cached_property
    def _critical(self) -> float:
        return -float(stdtrit(self._people - 1, self.alpha / 2))

    def _variance(self, statistic: Statistic) -> float:
        return float((np.bincount(self._codes, statistic.influence) ** 2).sum()) * self._people / (self._people - 1)

    def _effective(self, weights: Floats) -> float:
        totals = np.bincount(self._codes, weights)
        return float(totals.sum() ** 2 / (totals**2).sum())

"""A gap on the scale on which it can be the same everywhere: in log odds or, for amounts, as a share."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtr

from proxymine.data.table import Column, Ints, Mask
from proxymine.data.variables.arithmetic import Floats
from proxymine.harm.contrasts import Contrast, Side, first_places
from proxymine.harm.design import Design, design_of, pieces_for
from proxymine.harm.disparity import FEW, Outcomes
from proxymine.harm.regression import MOST_TERMS, least_squares, logistic

WIDER = 1.25
"""A segment's gap must pass so many times that outside. An odds ratio that is the same for everyone still looks a
little wider among people who are more alike, and a long table would show that."""


@dataclass(frozen=True)
class Effect:
    """Below 0, the group fares worse."""

    size: float
    error: float
    freedom: float = math.inf


def standing_out(inside: Any, variance: Any, outside: Any, outside_variance: Any) -> Floats:
    """By how many standard errors the gap inside is beyond both 0 and ``WIDER`` times the gap outside."""
    beyond = np.abs(inside) - WIDER * np.maximum(np.sign(inside) * outside, 0)
    return np.asarray(beyond / np.sqrt(variance + WIDER**2 * outside_variance))


def deviations(difference: float, error: float, freedom: float) -> float:
    """On the normal curve, however few people the error rests on."""
    ratio = difference / max(error, 1e-12)
    return math.copysign(min(-float(ndtri(stdtr(min(freedom, 1e9), -abs(ratio)))), abs(ratio)), ratio)


@dataclass(frozen=True, eq=False)
class Compared:
    """The people of a group and of its reference. Every array has a place for each of ``people``."""

    people: Side
    member: Floats
    """1 for the group and 0 for the reference, or in between if groups are estimated."""
    outcome: Floats
    """The decision as 1 or 0, or the amount."""
    sign: int
    """0 for decisions. For amounts, 1 if more is better and otherwise -1."""
    positive: bool = False
    """No amount is below 0."""

    @staticmethod
    def of(contrast: Contrast, outcomes: Outcomes) -> "Compared":
        people = Side.joined(contrast.own, contrast.other)
        member = (np.arange(len(people.rows)) < len(contrast.own.rows)).astype(np.float64)
        if contrast.estimated:  # a person is on both sides, by their probabilities
            places = pd.factorize(people.rows)[0]
            weights, own = (_sums(places, people.weights * share) for share in (1, member))
            people = replace(people.take(first_places(places)), weights=weights)
            member = (own / weights).round(9)
        if outcomes.scores.decisions is not None:
            return Compared(people, member, outcomes.merit()[people.rows], 0)
        amounts = outcomes.scores.values[people.rows]
        return Compared(people, member, amounts, 1 if outcomes.higher_is_favourable else -1, amounts.min() >= 0)

    def take(self, places: Ints | Mask) -> "Compared":
        return replace(self, people=self.people.take(places), member=self.member[places], outcome=self.outcome[places])

    @property
    def sizes(self) -> tuple[float, float]:
        own = float(self.people.counts @ self.member)
        return own, self.people.people - own

    def design(self, columns: Sequence[Column]) -> Design:
        rarer = min(float(self.people.counts @ side) for side in (self.outcome, 1 - self.outcome))
        return design_of(columns, self.people, pieces_for(self.people.people if self.sign else 2 * rarer, columns))

    def effect(self, columns: Sequence[Column], added: float) -> Effect | None:
        """Among people alike in these columns. None if too few can be compared.

        Each side is given ``added`` more of either decision, so that a rate of 0 has finite odds.
        """
        if min(self.sizes) < FEW:
            return None
        if len((design := self.design(columns)).owners) > MOST_TERMS:
            return None
        if self.sign:
            return self._in_amounts(design)
        extra = added / np.where(self.member > 0.5, *self.sizes)
        fit = logistic(design, self.people, (self.outcome + extra) / (1 + 2 * extra), self.member)
        return None if fit.slope is None or not math.isfinite(fit.error) else Effect(fit.slope, fit.error)

    def _in_amounts(self, design: Design) -> Effect | None:
        amounts = self.outcome
        if self.positive and amounts.min() > 0:
            amounts = np.log(amounts)
        elif self.positive:
            amounts = amounts / (np.average(amounts, weights=self.people.weights) or 1)
        fit = least_squares(design, self.people, self.sign * amounts, self.member)
        if fit.slope is None or not math.isfinite(fit.error):
            return None
        # A small side with skewed amounts can seem far steadier than it is.
        spread = np.average(
            (self.sign * amounts - fit.parts.sum(axis=1) - fit.slope * self.member) ** 2, 0, self.people.weights
        )
        error = max(fit.error, math.sqrt(spread * sum(1 / size for size in self.sizes)), 1e-7 * np.abs(amounts).max())
        return Effect(fit.slope, error, min(self.sizes) - 1)

    def merged(self, keys: Iterable[np.ndarray]) -> "Compared":
        """People who have the same codes in all the ``keys``, and are otherwise equal, share a row.

        That makes a logistic regression quick. Each key has a code for every row of the table.
        """
        if self.sign:
            return self
        people, first = self.people.merged([self.member, self.outcome, *(key[self.people.rows] for key in keys)])
        return replace(self.take(first), people=people)


def _sums(places: Ints, values: Floats) -> Floats:
    return np.bincount(places, values).astype(np.float64)

"""A gap among people who are alike in the controls."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from proxymine.data.table import Column, Mask
from proxymine.harm.contrasts import Contrast, Side
from proxymine.harm.design import Design, design_of, pieces_for
from proxymine.harm.disparity import Outcomes
from proxymine.harm.expected import comparable, with_expected
from proxymine.harm.regression import MOST_TERMS, SURE, Fit, least_squares, logistic
from proxymine.harm.results import Adjusted, Disparity
from proxymine.harm.strata import stratified

WILD = 5
"""A log odds ratio with a larger standard error than this has run off to infinity."""
_DETERMINED = "The controls determine the group, so nobody can be compared with someone like them."
_SEPARATED = (
    "The group and the controls predict the decision perfectly for one side (separation), so there is no finite odds "
    "ratio. Rely on the counts, or use fewer controls."
)


def adjust(
    disparity: Disparity, contrast: Contrast, outcomes: Outcomes, controls: Sequence[Column], alpha: float
) -> Adjusted:
    people = Side.joined(contrast.own, contrast.other)
    inside = np.arange(len(people.rows)) < len(contrast.own.rows)
    # A long table has far fewer kinds of people than people, and the regressions need only those.
    codes = (column.codes[people.rows] for column in controls)
    people, first = people.merged([inside, outcomes.merit()[people.rows], *codes])
    comparison = _Comparison(disparity, people, inside[first], outcomes, alpha)
    adjusted, outcome = Adjusted(controls=tuple(column.name for column in controls)), comparison.outcome
    if not np.ptp(outcome):
        return _noting(adjusted, "Everyone in the two groups has the same outcome, so there is nothing to explain.")
    # Only the rarer decision is evidence of a curve's shape.
    rarer = min(float(people.counts @ side) for side in (outcome, 1 - outcome)) if comparison.binary else people.people
    found = comparison.given(design_of(controls, people, pieces_for(min(2 * rarer, people.people), controls)), adjusted)
    if any(column.ordered for column in controls):
        found = replace(found, linear=comparison.given(design_of(controls, people, None), adjusted))
    if comparison.binary:
        found = replace(found, stratified=stratified(controls, people, comparison.inside, outcome, alpha))
    ratio = found.odds_ratio or (found.stratified.odds_ratio if found.stratified else None)
    within = found.difference if ratio is None else math.log(ratio)
    return replace(found, reverses=bool(within and within * disparity.gap < 0 and disparity.shown and found.shown))


class _Comparison:
    def __init__(self, disparity: Disparity, people: Side, inside: Mask, outcomes: Outcomes, alpha: float) -> None:
        self._disparity, self._people, self.inside, self._alpha = disparity, people, inside, alpha
        self.binary, self.outcome = disparity.rate is not None, outcomes.merit()[people.rows]
        self._amounts = outcomes.scores.values[people.rows]
        self._sign = 1 if outcomes.higher_is_favourable else -1

    def given(self, design: Design, adjusted: Adjusted) -> Adjusted:
        people, inside = self._people, self.inside
        if len(design.owners) > MOST_TERMS:
            return _noting(adjusted, "The controls have too many levels for a regression. Merge some.")
        own = inside & comparable(design, people.weights * ~inside)
        others = ~inside & comparable(design, people.weights * inside)
        adjusted = replace(adjusted, unmatched=people.take(~own & ~others).people)
        adjusted = self._odds(design, adjusted) if self.binary else self._difference(design, adjusted)
        if not own.any() or not np.ptp(self.outcome[~inside]):
            return adjusted
        return with_expected(adjusted, design, people, inside, own, self.outcome, binary=self.binary)

    def _odds(self, design: Design, adjusted: Adjusted) -> Adjusted:
        fit = logistic(design, self._people, self.outcome, self.inside)
        if fit.settled:
            note = (
                f"The controls alone settle the decision for {fit.settled:,} people, who add nothing to the odds ratio."
            )
            adjusted = _noting(adjusted, note)
        if fit.slope is None:
            return _noting(adjusted, _DETERMINED) if adjusted.unmatched else adjusted
        if not fit.error < WILD or abs(fit.slope) > SURE:
            return _noting(adjusted, _SEPARATED)
        low, high = map(math.exp, fit.interval(self._alpha))
        return replace(adjusted, odds_ratio=math.exp(fit.slope), interval=(low, high), shown=self._is_shown(fit))

    def _difference(self, design: Design, adjusted: Adjusted) -> Adjusted:
        fit = least_squares(design, self._people, self.outcome, self.inside)
        if fit.slope is None:
            return _noting(adjusted, _DETERMINED)
        if not math.isfinite(fit.error):
            return _noting(adjusted, "The controls have too many levels for so few people. Merge some.")
        adjusted = replace(adjusted, difference=fit.slope, interval=fit.interval(self._alpha))
        if self._disparity.percent_gap is not None:
            if self._amounts.min() > 0:
                fit = least_squares(design, self._people, np.log(self._amounts), self.inside)
                percents = 100 * np.expm1([fit.slope or 0, *fit.interval(self._alpha)])
            else:
                adjusted = _noting(adjusted, "Some amounts are 0, so the percent is of the reference's mean.")
                scale = 100 * self._sign / (self._disparity.reference_mean_score or 1)
                percents = scale * np.array([fit.slope, *fit.interval(self._alpha)])
            low, high = sorted(percents[1:].tolist())
            adjusted = replace(adjusted, percent=float(percents[0]), percent_interval=(low, high))
        return replace(adjusted, shown=self._is_shown(fit))

    def _is_shown(self, fit: Fit) -> bool:
        """Like the gap itself, allowing for every comparison. A fit that is exact leaves only rounding."""
        size, least = abs(fit.slope or 0), -float(ndtri(self._alpha / (2 * self._disparity.comparisons)))
        return bool(size > least * fit.error and size > 1e-7 * min(self.outcome.std(), 1))


def _noting(adjusted: Adjusted, note: str) -> Adjusted:
    return replace(adjusted, notes=(*adjusted.notes, note))

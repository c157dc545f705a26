"""The two estimates of a gap between groups that are known only as probabilities. Nobody is assigned to one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from proxymine.data.table import Column
from proxymine.data.variables.arithmetic import Floats
from proxymine.harm.contrasts import Contrast, best_treated
from proxymine.harm.design import Controls, Design
from proxymine.harm.estimate import Comparison, Estimate, estimate_if_possible
from proxymine.harm.outcomes import Outcomes
from proxymine.harm.projection import Projection
from proxymine.harm.results import Adjusted, Disparity, Form, Interval, Term
from proxymine.harm.side import Side
from proxymine.rules.estimated import ROUNDING
from proxymine.rules.groups import Characteristic, Group

LEAST_EXPLAINED = 0.02
"""Probabilities that account for less of the variance in membership are too weak: an error in them, or any other
cause that goes with them, would be magnified over fifty times."""


@dataclass(frozen=True, eq=False)
class EstimatedGroups:
    name: str
    groups: tuple[str, ...]
    probabilities: Floats
    """By row and group, with a last column for everyone else. NaN where a row has none."""

    @property
    def outline(self) -> Characteristic:
        groups = tuple(Group(name, (place,)) for place, name in enumerate(self.groups))
        return Characteristic(self.name, (), np.zeros(0, dtype=np.int32), self.groups, groups)

    @cached_property
    def known(self) -> np.ndarray:
        return ~np.isnan(self.probabilities[:, -1])

    def notes(self) -> Iterator[str]:
        if missing := int((~self.known).sum()):
            yield f"{missing:,} rows lack a probability for {self.name!r}, and are left out of its gaps."

    def contrasts(
        self, people: Side, oriented: Floats | None, reference: Group | None, focus: Group | None
    ) -> Iterator[Contrast]:
        """Each group against the reference. Everyone counts on both sides, weighted by their probability."""
        people = people.take(self.known[people.rows])
        sides = {name: side for name in self.groups if len((side := self._side(people, name)).rows)}
        eligible = {name: side for name, side in sides.items() if not (focus and name == focus.name)}
        if not eligible:
            return
        best, rivals = (str(reference.name), 1) if reference else best_treated(eligible, oriented)
        for name in (name for name in sides if name != best and best in sides):
            contrast = Contrast(self.name, name, best, sides[name], sides[best], estimated=True, rivals=rivals)
            yield contrast if name in eligible else contrast.in_focus(eligible.values())

    def _side(self, people: Side, group: str) -> Side:
        side = replace(people, weights=people.weights * self.probabilities[people.rows, self.groups.index(group)])
        return side.take(side.weights > 0)


class EstimatedGap:
    """One gap between two estimated groups, by a regression on their probabilities."""

    def __init__(self, groups: EstimatedGroups, gap: Disparity, people: Side, outcomes: Outcomes, alpha: float) -> None:
        self._gap, self._outcomes, self._alpha = gap, outcomes, alpha
        self._people = people.take(groups.known[people.rows])
        shares = groups.probabilities[self._people.rows]
        places = [groups.groups.index(str(name)) for name in (gap.group, gap.reference)]
        self._own, self._other = shares[:, places].T
        rest = np.delete(shares, places, axis=1)
        self._rest = rest[:, np.ptp(rest, axis=0) > ROUNDING]

    def with_both_estimates(self) -> Disparity:
        """The gap by weighting, with the estimate by regression added."""
        people, design = self._people, self._design((), ())
        own, other = (round(people.counts @ side * people.people / people.records) for side in (self._own, self._other))
        gap = replace(self._gap, rows=own, reference_rows=other, estimated=True, records=None, reference_records=None)
        if not (line := self._regression(design)) or gap.gap_interval is None:
            return replace(gap, too_weak=True, shown=False, standard_deviations=None)
        values, interval = self._outcomes.values[people.rows], line.interval(self._alpha)
        ends, reach = (*gap.gap_interval, *interval), float(np.ptp(values))
        difference = float(np.clip(line.value, -reach, reach))
        if gap.rate is not None:
            # The reference's rate is what the regression gives where every other probability is 0.
            reference = Projection(design, people.weights).coefficients(values - line.value * self._own)[1][0]
            rates = np.clip([reference + difference, reference], 0, 1)
            ratios, adverse = _span(gap.ratio, *rates.tolist()), _span(gap.adverse_ratio, *(1 - rates).tolist())
            gap = replace(gap, ratio_range=ratios, adverse_ratio_range=adverse)
        widest = max(min(ends), -reach), min(max(ends), reach)
        return replace(gap, regression_gap=difference, regression_interval=interval, gap_range=widest)

    def adjusted(self, controls: Sequence[Column], form: Form) -> Adjusted:
        """Both estimates among people who are alike, in the units of the gap, by least squares."""
        found = Adjusted(controls=tuple(column.name for column in controls), form=replace(form, scale="units"))
        design, own, other, alpha = self._design(controls, form.terms), self._own, self._other, self._alpha
        if self._gap.too_weak or not (line := self._regression(design)):
            note = "Among people alike in the controls, the probabilities vary too little to estimate a gap."
            return replace(found, notes=(note,))
        # Weighting shrinks the regression's estimate by the share of membership that the probabilities explain.
        unknown = np.average(own * other / (own + other).clip(1e-300), weights=self._people.weights)
        explained = self._explained(design)
        ends = (*line.interval(alpha), *line.times(float(explained / (explained + unknown))).interval(alpha))
        shown = line.is_shown(alpha, self._gap.comparisons)
        return replace(found, difference_range=(min(ends), max(ends)), shown=shown)

    def _design(self, controls: Sequence[Column], terms: Sequence[Term]) -> Design:
        """The controls, and the probabilities of being in neither the group nor the reference."""
        design = Controls(controls, self._people).design(terms)
        return design.plus(self._rest) if self._rest.size else design

    def _regression(self, design: Design) -> Estimate | None:
        """The slope of the outcome on the group's probability, or None if the probabilities are too weak."""
        people, values = self._outcomes.of(self._people), self._outcomes.oriented()[self._people.rows]
        line = estimate_if_possible(Comparison(people, self._own, values), "units", design)
        if line is None or line.margin(self._alpha) > np.ptp(values):
            return None
        own, other = (np.average(side, weights=people.weights) for side in (self._own, self._other))
        return line if self._explained(design) >= LEAST_EXPLAINED / (1 / own + 1 / other) else None

    def _explained(self, design: Design) -> float:
        """The variance of the group's probabilities that the design leaves."""
        left = self._own - Projection(design, self._people.weights).fitted(self._own)
        return float(np.average(left**2, weights=self._people.weights))


def _span(weighted: float | None, own: float, other: float) -> Interval | None:
    """From the ratio by weighting to ``own`` over ``other``."""
    if weighted is None or not other:
        return None
    return min(weighted, own / other), max(weighted, own / other)

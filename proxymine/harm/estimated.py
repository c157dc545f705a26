"""The two estimates of a gap between groups that are known only as probabilities. Nobody is assigned to one."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from proxymine.data.table import Column
from proxymine.data.variables.arithmetic import Floats
from proxymine.harm.contrasts import Contrast, Side, best_treated
from proxymine.harm.design import design_of, pieces_for
from proxymine.harm.disparity import FEW
from proxymine.harm.regression import MOST_TERMS, Projection, least_squares
from proxymine.harm.results import Adjusted, Disparity, Interval
from proxymine.rules.estimated import ROUNDING
from proxymine.rules.groups import Characteristic, Group

LEAST_TOLD = 0.02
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

    def contrasts(self, people: Side, merit: Floats | None, reference: Group | None) -> Iterator[Contrast]:
        """Everyone counts on both sides, by their probability."""
        people = people.take(self.known[people.rows])
        sides = {name: side for name in self.groups if len((side := self._side(people, name)).rows)}
        if not sides:
            return
        best, rivals = (str(reference.name), 1) if reference else best_treated(sides, merit)
        for name in (name for name in sides if name != best and best in sides):
            yield Contrast(self.name, name, str(best), sides[name], sides[str(best)], estimated=True, rivals=rivals)

    def with_both_estimates(self, disparity: Disparity, people: Side, merit: Floats, alpha: float) -> Disparity:
        """Adds the estimate by regression, and allows for the same people being on both sides of the weighted one."""

        people = people.take(self.known[people.rows])
        shares, outcome, weights = self.probabilities[people.rows], merit[people.rows], people.weights
        own, other = (self.groups.index(str(name)) for name in (disparity.group, disparity.reference))
        parts = [weights * shares[:, at] / (weights * shares[:, at]).sum() for at in (own, other)]
        influence = [part * (outcome - (part * outcome).sum()) for part in parts]
        error, critical = (
            math.sqrt(((influence[0] - influence[1]) ** 2 / people.counts).sum()),
            -float(ndtri(alpha / 2)),
        )
        sizes, rates = (people.counts @ shares[:, [own, other]]).tolist(), (disparity.rate, disparity.reference_rate)
        disparity = replace(
            disparity, rows=round(sizes[0]), reference_rows=round(sizes[1]), p_value=None, estimated=True
        )
        cells = (size * (1 if rate is None else min(rate, 1 - rate)) for size, rate in zip(sizes, rates, strict=True))
        if min(cells) >= FEW:  # or else the wider interval of two separate groups is kept
            disparity = replace(
                disparity,
                gap_interval=(disparity.gap - critical * error, disparity.gap + critical * error),
                standard_deviations=abs(disparity.gap) / error if error > 1e-12 else None,
                shown=abs(disparity.gap) > max(-float(ndtri(alpha / (2 * disparity.comparisons))) * error, 1e-12),
            )
        line = self._regression(disparity, people, merit, (), alpha)
        if line is None:
            return replace(disparity, too_weak=True, shown=False, standard_deviations=None)
        gap, margin, own_mean = line
        disparity = replace(disparity, regression_gap=gap, regression_interval=(gap - margin, gap + margin))
        if disparity.rate is not None:
            own_rate, other_rate = np.clip([own_mean, own_mean - gap], 0, 1).tolist()
            disparity = replace(
                disparity,
                ratio_range=_span(disparity.ratio, own_rate, other_rate),
                adverse_ratio_range=_span(disparity.adverse_ratio, 1 - own_rate, 1 - other_rate),
            )
        return replace(disparity, gap_range=_span(disparity.gap, gap, 1))

    def adjusted(
        self, disparity: Disparity, people: Side, merit: Floats, controls: Sequence[Column], alpha: float
    ) -> Adjusted:
        """Both estimates again, in the units of the gap, by least squares."""
        people = people.take(self.known[people.rows])
        found = Adjusted(controls=tuple(column.name for column in controls))
        if disparity.too_weak or not (line := self._regression(disparity, people, merit, controls, alpha)):
            note = "Among people alike in the controls, the probabilities vary too little to estimate a gap."
            return replace(found, notes=(note,))
        own, other = (self._side(people, str(name)) for name in (disparity.group, disparity.reference))
        both = Side.joined(own, other)
        design = design_of(controls, both, pieces_for(people.people, controls))
        weighted = least_squares(design, both, merit[both.rows], np.arange(len(both.rows)) < len(own.rows)).slope
        least = line[1] * float(ndtri(alpha / (2 * disparity.comparisons)) / ndtri(alpha / 2))
        return replace(found, difference_range=_span(weighted, line[0], 1), shown=abs(line[0]) > max(least, 1e-9))

    def _side(self, people: Side, group: str) -> Side:
        side = replace(people, weights=people.weights * self.probabilities[people.rows, self.groups.index(group)])
        return side.take(side.weights > 0)

    def _regression(
        self, disparity: Disparity, people: Side, merit: Floats, controls: Sequence[Column], alpha: float
    ) -> tuple[float, float, float] | None:
        """The gap, its margin and the group's mean, from a regression on the probabilities. None if they are weak."""
        shares, outcome, weights = self.probabilities[people.rows], merit[people.rows], people.weights
        own, other = (self.groups.index(str(name)) for name in (disparity.group, disparity.reference))
        design = design_of(controls, people, pieces_for(people.people, controls))
        if len(design.owners) > MOST_TERMS:
            return None
        third = [at for at in range(shares.shape[1]) if at not in (own, other) and np.ptp(shares[:, at]) > ROUNDING]
        terms = sparse.hstack([design.terms, sparse.csr_array(shares[:, third])], format="csr")
        design = replace(design, terms=terms, owners=np.append(design.owners, np.zeros(len(third), dtype=np.int64)))
        told = np.average(Projection(design, weights).residuals(shares[:, own]) ** 2, weights=weights)
        means = np.average(shares, axis=0, weights=weights)
        fit = least_squares(design, people, outcome, shares[:, own])
        if fit.slope is None or told < LEAST_TOLD * means[own] * means[other] / (means[own] + means[other]):
            return None
        margin, reach = -float(ndtri(alpha / 2)) * fit.error, float(np.ptp(outcome))
        if margin > reach + 1e-9:
            return None
        # The reference's mean is what the line gives where every other probability is 0.
        line = np.column_stack([np.ones(len(outcome)), shares[:, third]]) * np.sqrt(weights)[:, None]
        base = np.linalg.lstsq(line, (outcome - fit.slope * shares[:, own]) * np.sqrt(weights), rcond=None)[0][0]
        return float(np.clip(fit.slope, -reach, reach)), margin, float(base + fit.slope)


def _span(weighted: float | None, own: float, other: float) -> Interval | None:
    """From the estimate by weighting to ``own`` over ``other``."""
    if weighted is None or not other:
        return None
    return min(weighted, own / other), max(weighted, own / other)

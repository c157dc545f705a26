"""Counts of violating pairs and the worst of them: overall, within and across groups, and for the claimant.

A pair violates the metric if its scores differ by more than its distance. ``kind`` numbers a division into groups.
"""

import math
from dataclasses import dataclass

import numpy as np

from proxymine.analyses.individual.function import Distances
from proxymine.analyses.individual.geometry import Floats, Ints
from proxymine.analyses.individual.pairs import Violations, allowances
from proxymine.analyses.individual.transport import group_distance
from proxymine.data.table import Table
from proxymine.models.scorer import Scores
from proxymine.record.individual.results import (
    ClaimantPairs,
    GroupComparison,
    GroupTreatment,
    Pair,
    PairCount,
)
from proxymine.rules.groups import Characteristic

MOST_TRANSPORTS = 20
"""The earthmover distance is measured for this many groups of a characteristic, the largest first."""


@dataclass(frozen=True, eq=False)
class PairCounter:
    table: Table
    order: Ints
    """The table's row at each place. The distances, the scores and the violations all go by place."""
    distances: Distances
    scores: Floats
    violations: Violations
    others: tuple[str, ...]
    """Columns outside the metric that the model may have read."""
    most: int
    alpha: float

    def count(self, kind: int, side: int, pairs: int) -> PairCount:
        """The violations among so many ``pairs``: within the groups of a labelling on side 0, across them on 1."""
        violations = self.violations
        excess = violations.excesses[:, kind, side]
        worst = tuple(self._pair(place, violations.partners[place, kind, side]) for place in self._largest(excess))
        certain = max(0 if violations.certain is None else int(violations.certain[kind, side]), int((excess > 0).sum()))
        return self._pair_count(int(violations.counts[:, kind, side].sum()), certain, pairs, worst)

    def remainder(self, kind: int, pairs: int) -> PairCount:
        """The pairs that are neither within nor across the groups of a labelling."""
        counts = self.violations.counts
        return self._pair_count(int(counts[:, 0].sum() - counts[:, kind].sum()), 0, pairs, ())

    def claimant(self, row: int, favour: Floats) -> ClaimantPairs:
        place, (lowered, raised) = int(np.flatnonzero(self.order == row)[0]), allowances(favour)
        excess = (lowered - raised[place]) - self.distances.between(place, np.arange(len(favour)))
        worst = tuple(self._pair(place, better) for better in self._largest(excess))
        return ClaimantPairs(rows_better_off=int((excess > 0).sum()), worst=worst)

    def _largest(self, excess: Floats) -> list[int]:
        return [int(place) for place in np.argsort(-excess, kind="stable")[: self.most] if excess[place] > 0]

    def _pair_count(self, found: int, certain: int, pairs: int, worst: tuple[Pair, ...]) -> PairCount:
        """The count as it was found or, from a sample, scaled up, and no lower than those that are ``certain``."""
        from scipy.stats import binomtest

        sampled, everything = self.violations.sampled, math.comb(len(self.order), 2)
        if sampled is None:
            return PairCount(pairs=pairs, violating_pairs=found, interval=None, worst=worst)
        ends = binomtest(found, sampled).proportion_ci(1 - self.alpha, "exact")
        scaled = (
            math.floor(ends.low * everything),
            round(found / sampled * everything),
            math.ceil(ends.high * everything),
        )
        low, estimate, high = (min(max(number, certain), pairs) for number in scaled)
        return PairCount(pairs=pairs, violating_pairs=estimate, interval=(low, high), worst=worst)

    def _pair(self, worse: int, better: int) -> Pair:
        first, second = int(self.order[worse]), int(self.order[better])
        distance, columns = self.distances.between(np.array([worse]), np.array([better])).item(), self.table.columns
        return Pair(
            worse_row=int(self.table.row_numbers[first]),
            better_row=int(self.table.row_numbers[second]),
            worse_score=float(self.scores[worse]),
            better_score=float(self.scores[better]),
            distance=distance,
            excess=float(abs(self.scores[better] - self.scores[worse]) - distance),
            parts=self.distances.parts(worse, better),
            other_differences=tuple(n for n in self.others if columns[n].codes[first] != columns[n].codes[second]),
        )


def compare_groups(
    characteristic: Characteristic, kind: int, counter: PairCounter, scores: Scores, most_rows: int
) -> GroupComparison:
    """Count violations within and across a characteristic's groups. ``kind`` is its index in the violations."""
    codes, violations = characteristic.codes[counter.order], counter.violations
    sizes = np.bincount(codes + 1, minlength=len(characteristic.classes) + 1)[1:]
    present = np.flatnonzero(sizes).tolist()
    # Of two groups, the second's distance from the rest is the first's.
    measured = present[:1] if len(present) == 2 else sorted(present, key=lambda code: -sizes[code])[:MOST_TRANSPORTS]
    groups = []
    for code in present:
        inside, outside = np.flatnonzero(codes == code), np.flatnonzero((codes != code) & (codes >= 0))
        exact, wanted = violations.sampled is None, code in measured and len(outside) > 0
        far = group_distance(counter.distances, scores.values, inside, outside, most_rows) if wanted else None
        groups.append(
            GroupTreatment(
                name=characteristic.classes[code],
                rows=len(inside),
                mean_score=float(scores.values[inside].mean()),
                selection_rate=None if scores.decisions is None else float(scores.decisions[inside].mean()),
                rows_worse_off=int(np.count_nonzero(violations.counts[inside, 0, 0])) if exact else None,
                rows_worse_off_across=int(np.count_nonzero(violations.counts[inside, kind, 1])) if exact else None,
                earthmover=far,
            )
        )
    within, known = sum(math.comb(int(size), 2) for size in sizes), math.comb(int(sizes.sum()), 2)
    return GroupComparison(
        protected=characteristic.name,
        within=counter.count(kind, 0, within),
        across=counter.count(kind, 1, known - within),
        unknown=counter.remainder(kind, math.comb(len(codes), 2) - known),
        groups=tuple(groups),
    )

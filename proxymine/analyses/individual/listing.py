"""From a tally of violating pairs to the counts and the worst pairs that the record holds."""

import math
from dataclasses import dataclass

import numpy as np

from proxymine.analyses.individual.function import Distances
from proxymine.analyses.individual.geometry import Floats, Ints
from proxymine.analyses.individual.pairs import Tally, allowances
from proxymine.analyses.individual.results import ClaimantPairs, Pair, PairCount
from proxymine.data.table import MISSING, Column, Table


@dataclass(frozen=True, eq=False)
class Listing:
    table: Table
    order: Ints
    """The table's row at each place. The distances, the scores and the tally all go by place."""
    distances: Distances
    scores: Floats
    tally: Tally
    ids: Column | None
    others: tuple[str, ...]
    """Columns outside the metric that the model may have read."""
    most: int
    alpha: float

    def count(self, kind: int, side: int, pairs: int) -> PairCount:
        tally = self.tally
        excess = tally.excesses[:, kind, side]
        worst = tuple(self._pair(place, tally.partners[place, kind, side]) for place in self._largest(excess))
        certain = max(0 if tally.certain is None else int(tally.certain[kind, side]), int((excess > 0).sum()))
        return self._scaled(int(tally.counts[:, kind, side].sum()), certain, pairs, worst)

    def remainder(self, kind: int, pairs: int) -> PairCount:
        """The pairs that are neither within nor across the groups of a labelling."""
        counts = self.tally.counts
        return self._scaled(int(counts[:, 0].sum() - counts[:, kind].sum()), 0, pairs, ())

    def claimant(self, row: int, favour: Floats) -> ClaimantPairs:
        place, (lowered, raised) = int(np.flatnonzero(self.order == row)[0]), allowances(favour)
        excess = (lowered - raised[place]) - self.distances.between(place, np.arange(len(favour)))
        worst = tuple(self._pair(place, better) for better in self._largest(excess))
        return ClaimantPairs(rows_better_off=int((excess > 0).sum()), worst=worst)

    def _largest(self, excess: Floats) -> list[int]:
        return [int(place) for place in np.argsort(-excess, kind="stable")[: self.most] if excess[place] > 0]

    def _scaled(self, found: int, certain: int, pairs: int, worst: tuple[Pair, ...]) -> PairCount:
        from scipy.stats import binomtest

        sampled, everything = self.tally.sampled, math.comb(len(self.order), 2)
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
            worse_row=first + 1,
            better_row=second + 1,
            worse_id=self._id(first),
            better_id=self._id(second),
            worse_score=float(self.scores[worse]),
            better_score=float(self.scores[better]),
            distance=distance,
            excess=float(abs(self.scores[better] - self.scores[worse]) - distance),
            parts=self.distances.parts(worse, better),
            other_differences=tuple(n for n in self.others if columns[n].codes[first] != columns[n].codes[second]),
        )

    def _id(self, row: int) -> str | None:
        if self.ids is None or self.ids.codes[row] == MISSING:
            return None
        return str(self.ids.value(self.ids.codes[row]))

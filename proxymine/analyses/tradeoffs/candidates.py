"""Comparing one alternative with the original: on the people who choose among models, and on those held out."""

import math
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from proxymine.analyses.metrics import auc_values, bounded, mean_of
from proxymine.analyses.tradeoffs.recipes import Built
from proxymine.analyses.tradeoffs.split import Split
from proxymine.data.table import Mask
from proxymine.data.variables.arithmetic import Floats
from proxymine.harm.disparity import difference_in_means, measure_disparity
from proxymine.harm.outcomes import Outcomes
from proxymine.harm.population import Contrast
from proxymine.harm.results import Disparity
from proxymine.harm.side import Side
from proxymine.models.scorer import Scores
from proxymine.record.tradeoffs.options import TradeoffOptions
from proxymine.record.tradeoffs.results import ANOTHER_SHARE, Alternative, Objection
from proxymine.use.results import Estimate

FURTHEST_SHARE = 2
"""A model that selects more than so many times the original's share, or fewer by that factor, is another policy."""


@dataclass(frozen=True, eq=False)
class Gap:
    """A group against its reference, in the share selected. Decisions are given for every row of the table."""

    contrast: Contrast
    alpha: float

    @staticmethod
    def among(split: Split, disparity: Disparity, people: Side) -> "Gap":
        contrast = split.population.contrast_of(disparity, None)
        own, other = (side.take(np.isin(side.rows, people.rows)) for side in (contrast.own, contrast.other))
        return Gap(replace(contrast, own=own, other=other), split.alpha)

    @property
    def smaller_side(self) -> int:
        return min(self.contrast.own.people, self.contrast.other.people)

    def rates(self, selected: Mask) -> tuple[float, float]:
        """The share selected in the group, and in the reference."""
        values = selected.astype(float)
        return self.contrast.own.mean(values), self.contrast.other.mean(values)

    def value(self, selected: Mask) -> float:
        own, other = self.rates(selected)
        return own - other

    def measure(self, selected: Mask) -> Disparity:
        """The gap as an audit of these decisions would give it."""
        outcomes = Outcomes("model", Scores(selected.astype(float), selected), scored=False)
        return measure_disparity(self.contrast, outcomes, self.alpha)

    def change(self, before: Mask, after: Mask) -> Estimate:
        """The gap after less the gap before, paired by person."""
        found = difference_in_means(Outcomes("model", Scores(1.0 * after - before, None)).comparison(self.contrast))
        return bounded(self.value(after) - self.value(before), found.margin(self.alpha) if found else None)


@dataclass(frozen=True, eq=False)
class Candidate:
    """A model, with its figures among the people who choose."""

    built: Built
    lag: float
    """How far the side that was behind still is. Below 0, it is now ahead."""
    narrower: bool
    """Both the gap and the ratio of the two rates are better than the original's, at a like share selected."""
    price: float
    """The accuracy lost or, with no outcome or with selective labels, the share of decisions that change."""
    drift: float
    """How far the share selected is from the original's, beyond rounding."""
    objections: tuple[Objection, ...]
    """The ways in which it costs too much."""

    @property
    def gap(self) -> float:
        return abs(self.lag)


class Yardstick:
    """Measures models against the original, on one gap."""

    def __init__(self, split: Split, gap: Disparity, original: Built, options: TradeoffOptions) -> None:
        self._split, self._original = split, original
        self._y_true = None if split.has_selective_labels(original.selected) else split.outcomes
        self._gap = cache(partial(Gap.among, split, gap))
        self._sign = math.copysign(1, gap.gap)
        self.limit = options.max_changed if self._y_true is None else options.comparable
        """The highest price of a comparable model."""

    def lag(self, selected: Mask, people: Side) -> float:
        return self._sign * self._gap(people).value(selected)

    def prices(self, selected: Mask) -> Floats:
        """For each row, what it adds to a model's price."""
        if self._y_true is None:
            return 1.0 * (selected != self._original.selected)
        return 1.0 * (self._original.selected == self._y_true) - (selected == self._y_true)

    def priced(self, people: Side) -> Side:
        """Those of the people on whom a price can be measured."""
        return people if self._y_true is None else self._split.with_outcome(people)

    def keeps_share(self, selected: Mask) -> bool:
        """Whether about as many are selected as by the original. To select nobody, or everybody, closes no gap."""
        now, before = (self._split.everyone.mean(mask.astype(float)) for mask in (selected, self._original.selected))
        return before / FURTHEST_SHARE <= now <= before * FURTHEST_SHARE and 0 < now < 1

    def margin(self, people: Side) -> float:
        """The gap that chance alone could give among these people."""
        interval = self._gap(people).measure(self._original.selected).gap_interval
        return (interval[1] - interval[0]) / 2 if interval else 0

    def candidate(self, built: Built, people: Side) -> Candidate:
        """The model's gap, price and objections among the people who choose, on whom it was not fitted."""
        rates = [self._gap(people).rates(model.selected) for model in (self._original, built)]
        gaps = [abs(own - other) for own, other in rates]
        ratios = [min(pair) / (max(pair) or 1) for pair in rates]
        price = self.priced(people).mean(self.prices(built.selected))
        keeps_share, objections = self.keeps_share(built.selected), []
        if built.steps and not keeps_share:
            objections.append(Objection(why="selection"))
        if price > self.limit:
            objections.append(Objection(why="changes" if self._y_true is None else "accuracy"))
        narrower = gaps[1] < gaps[0] and ratios[1] > ratios[0] and keeps_share
        drift = max(abs(self._split.everyone.mean(1.0 * built.selected - self._original.selected)) - ANOTHER_SHARE, 0)
        return Candidate(built, self.lag(built.selected, people), narrower, price, drift, tuple(objections))

    def report(self, candidate: Candidate, people: Side) -> Alternative:
        """The figures for the record, among the people who test."""
        built, original, alpha, gap = candidate.built, self._original, self._split.alpha, self._gap(people)
        disparity, rate = gap.measure(built.selected), mean_of(people, built.selected, alpha)
        priced = self.priced(people)
        auc, auc_before = (self._auc(model, priced) for model in (built, original))
        accuracy = mean_of(priced, -self.prices(built.selected), alpha, step=1)
        return Alternative(
            change="; ".join(map(str, built.steps)) or "the original",
            recipe=built.steps,
            rows=gap.smaller_side,
            gap=disparity.gap,
            gap_interval=disparity.gap_interval,
            gap_change=gap.change(original.selected, built.selected),
            ratio=disparity.ratio,
            performance=None if self._y_true is None else priced.mean(1.0 * (built.selected == self._y_true)),
            performance_change=None if self._y_true is None else accuracy,
            changed=people.mean(1.0 * (built.selected != original.selected)),
            selection_rate=rate.value,
            selection_interval=None if rate.low is None or rate.high is None else (rate.low, rate.high),
            auc=None if auc is None else priced.mean(auc),
            auc_change=None if auc is None or auc_before is None else mean_of(priced, auc - auc_before, alpha),
            objections=candidate.objections,
        )

    def _auc(self, built: Built, people: Side) -> Floats | None:
        oriented = built.values if built.scorer.higher_is_favourable else -built.values
        return None if self._y_true is None else auc_values(people, oriented, self._y_true)

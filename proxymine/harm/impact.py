"""Impact ratios: each group's rate over that of the best-treated group, whichever group is the reference."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

from proxymine.harm.results import Disparity, Interval, Segment
from proxymine.rules.rule import Scalar

FOUR_FIFTHS = 0.8
SMALL_SHARE = 0.02
"""New York City's audit may leave out a category with a smaller share of the people."""
FEW_PEOPLE = 20


@dataclass(frozen=True)
class SelectionRate:
    group: Scalar
    rate: float
    people: int
    inflation: float = 1.0
    """How many times wider its interval is than that of a plain count, as weights or estimated groups make it."""

    def margins(self, alpha: float) -> Interval:
        """How far Wilson's interval reaches below the rate, and above it. A report does not import statsmodels."""
        prior = NormalDist().inv_cdf(alpha / 2) ** 2 / max(self.people, 1)
        shift = prior * (0.5 - self.rate) / (1 + prior)
        reach = math.sqrt(prior * self.rate * (1 - self.rate) + prior**2 / 4) / (1 + prior)
        return self.inflation * (reach - shift), self.inflation * (reach + shift)

    def exact_margin_below(self, alpha: float) -> float:
        """How far Clopper and Pearson's interval reaches below the rate."""
        from scipy.special import betaincinv

        selected = self.rate * max(self.people, 1)
        return self.inflation * (self.rate - float(betaincinv(selected, max(self.people, 1) - selected + 1, alpha / 2)))


@dataclass(frozen=True)
class LowRatio:
    """A group whose impact ratio is below a limit."""

    gap: Disparity
    """One of the gaps of its characteristic, source and segment."""
    own: SelectionRate
    best: SelectionRate
    shown_against: SelectionRate | None
    """The best-treated of the groups against which chance cannot explain it."""

    @property
    def ratio(self) -> float:
        return self.own.rate / self.best.rate


def low_ratios(gaps: Iterable[Disparity], limit: float, alpha: float) -> list[LowRatio]:
    """The groups under ``limit``: those shown to be, then the rest, each from the lowest.

    An estimated group has the worse of its two estimates, since weighting understates a gap.
    """
    families = defaultdict(list)
    for gap in gaps:
        if gap.rate is not None and not (gap.within or gap.too_weak):
            families[gap.source, gap.protected, gap.text if isinstance(gap, Segment) else None].append(gap)
    worst: dict[object, LowRatio] = {}
    for key, family in families.items():
        found = list(_below(family, limit, alpha))
        if by_regression := [_by_regression(gap) for gap in family if gap.regression_gap is not None]:
            found += _below(by_regression, limit, alpha)
        for low in sorted(found, key=_order):
            worst.setdefault((key, low.own.group), low)
    return sorted(worst.values(), key=_order)


def _order(low: LowRatio) -> tuple[bool, float]:
    return low.shown_against is None, low.ratio


def _below(gaps: Sequence[Disparity], limit: float, alpha: float) -> Iterator[LowRatio]:
    """The groups whose rate is under ``limit`` times the best, each with any rival against which that is significant.

    The best was chosen after the fact, so a group's rivals share a one-sided risk of alpha (weighted Bonferroni). A
    small rival gets a small share. So three lucky people neither accuse the rest nor hide a gap between them.
    """
    sides = [_selection_rates(gap, alpha) for gap in sorted(gaps, key=lambda gap: -gap.rows)]
    rates = sorted((sides[0][1], *(own for own, _ in sides)), key=lambda side: (-side.rate, -side.people))
    ample = SMALL_SHARE * sum(side.people for side in rates)
    weights = {side.group: min(max(side.people, 1), ample) for side in rates}
    for own in rates:
        if own.rate < limit * rates[0].rate - 1e-12:
            risk = alpha / (sum(weights.values()) - weights[own.group])
            alphas = {rival: min(2 * risk * weights[rival.group], alpha) for rival in rates}
            clear = (rival for rival in rates if _is_clearly_below(own, rival, limit, alphas[rival]))
            yield LowRatio(gaps[0], own, rates[0], next(clear, None))


def _is_clearly_below(own: SelectionRate, rival: SelectionRate, limit: float, alpha: float) -> bool:
    """Whether the own rate is significantly below ``limit`` times the rival's, by Newcombe's interval.

    Far in the tail Wilson's bound is too bold for a rival of a few people, so that gets Clopper and Pearson's.
    """
    if (shortfall := limit * rival.rate - own.rate) <= 0:
        return False
    below = rival.exact_margin_below(alpha) if rival.people < FEW_PEOPLE else rival.margins(alpha)[0]
    return shortfall > math.hypot(own.margins(alpha)[1], limit * below)


def _selection_rates(gap: Disparity, alpha: float) -> tuple[SelectionRate, SelectionRate]:
    """The group's rate and the reference's, with margins scaled to match the gap's own interval."""
    own = SelectionRate(gap.group, min(max(gap.rate or 0, 0), 1), gap.rows)
    other = SelectionRate(gap.reference, min(max(gap.reference_rate or 0, 0), 1), gap.reference_rows)
    plain = sum(map(math.hypot, own.margins(alpha), other.margins(alpha)[::-1]))
    inflation = (gap.gap_interval[1] - gap.gap_interval[0]) / plain if gap.gap_interval else math.inf
    return replace(own, inflation=inflation), replace(other, inflation=inflation)


def _by_regression(gap: Disparity) -> Disparity:
    """An estimated group's gap, restated with the two rates that have the regression's difference and ratio."""
    difference = gap.regression_gap or 0
    ratio = max(gap.ratio_range or [1], key=lambda end: abs(end - (gap.ratio or 0)))
    reference = gap.reference_rate or 0 if math.isclose(ratio, 1) else difference / (ratio - 1)
    return replace(gap, rate=reference + difference, reference_rate=reference, gap_interval=gap.regression_interval)

"""The figures that stand beside a statement of law, each as its own rule defines it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from proxymine.harm.impact import FOUR_FIFTHS, LowRatio, SelectionRate, low_ratios
from proxymine.harm.results import Disparity, Segment
from proxymine.record.record import Record
from proxymine.report.disclosure import Disclosure
from proxymine.report.gaps import beside, can_be_given
from proxymine.report.numbers import count, decimal
from proxymine.report.phrases import group_name, label, listed, people_of
from proxymine.rules.rule import Scalar

EU_PAY_GAP = 5
"""Percent, in Article 10 of Directive 2023/970."""


@dataclass(frozen=True)
class Binomial:
    """Of the people of two groups who got the rarer decision, how many are of the first."""

    adverse: bool
    total: int
    observed: int
    expected: float
    standard_deviations: float


def under_four_fifths(gaps: Sequence[Disparity], record: Record) -> list[LowRatio]:
    """Among the groups that may be given, since a ratio to a smaller one would give its rate."""
    return low_ratios([gap for gap in gaps if can_be_given(gap, record)], FOUR_FIFTHS, record.settings.alpha)


def four_fifths(gap: Disparity, record: Record, disclosure: Disclosure, most: int = 6) -> str:
    """Which groups of the gap's characteristic are under four-fifths of the best rate."""
    gaps = beside(gap, record)
    lows = under_four_fifths(gaps, record)
    scope = ", of the groups that are given" * (not all(can_be_given(gap, record) for gap in gaps))
    if not lows:
        known = not any(gap.too_weak for gap in gaps) and any(can_be_given(gap, record) for gap in gaps)
        return f"No group’s rate is under four-fifths of the best-treated group’s{scope}." * known

    def name(side: SelectionRate) -> str:
        text = group_name(gap.protected, side.group)
        return (
            text if text.startswith("“") else f"{text} in the column {label(gap.protected)}"
        )  # or it reads as a figure

    def described(low: LowRatio) -> str:
        text = name(low.own)
        known = all(disclosure.share(side.rate, side.people).value is not None for side in (low.own, low.best))
        if known and not disclosure.coarse:
            text += f" at {'about ' * (not disclosure.is_exact)}{decimal(low.ratio, 3 if low.ratio >= 0.795 else 2)}"
        if low.shown_against and low.shown_against != low.best:
            return f"{text} (beyond chance only against {name(low.shown_against)})"
        return text

    best = lows[0].best
    named = [*map(described, lows[:most]), *[count(len(lows) - most, "more group")] * (len(lows) > most)]
    unsure = listed(name(low.own) for low in lows[:most] if not low.shown_against)
    worse = " Each is the worse of the two estimates." * gaps[0].estimated
    beyond = f" For {unsure}, the ratio’s margin for chance reaches four-fifths." * bool(unsure)
    return (
        f"Under four-fifths of the rate of favourable decisions for the best-treated group{scope}, which is "
        f"{name(best)} ({disclosure.people(best.people)}): {'; '.join(named)}.{worse}{beyond}"
    )


def castaneda(gap: Disparity, record: Record) -> Binomial | None:
    """The Court's binomial model, with the two groups as the pool. None unless the figures are plain counts."""
    complex_sample = record.settings.surveyed or record.settings.cluster or (gap.records or 0) > gap.rows
    if gap.rate is None or gap.reference_rate is None or gap.sampled or gap.estimated or complex_sample:
        return None
    observed, others = round(gap.rate * gap.rows), round(gap.reference_rate * gap.reference_rows)
    if adverse := observed + others > (gap.rows + gap.reference_rows) / 2:
        observed, others = gap.rows - observed, gap.reference_rows - others
    if not (total := observed + others):
        return None
    share = gap.rows / (gap.rows + gap.reference_rows)
    deviations = abs(observed - total * share) / math.sqrt(total * share * (1 - share))
    return Binomial(adverse, total, observed, total * share, deviations)


def reaches_eu_pay_gap(segment: Segment, record: Record) -> bool:
    """Whether women's and men's mean pay on record differ by 5% of men's, in a category that the user named.

    If the reference is a third group, both are measured against it, and the women's row takes the mark.
    """

    def name(group: Scalar) -> str:
        return people_of(segment.protected, group, record).casefold()

    def category(gap: Segment) -> tuple[object, ...]:
        return gap.source, gap.origin, gap.protected, gap.reference, gap.conditions

    applies = "eu" in record.settings.jurisdiction and (segment.source, segment.origin) == ("decisions", "named")
    marked = "men" if name(segment.reference) == "women" else "women"
    if not applies or segment.estimated or name(segment.group) != marked:
        return False
    percents = {name(segment.reference): 0.0}
    for gap in record.segments:
        # Where the signs differ, less is better, so it is not pay.
        if category(gap) == category(segment) and gap.percent_gap is not None and gap.percent_gap * gap.gap >= 0:
            percents[name(gap.group)] = gap.percent_gap
    if not {"women", "men"} <= percents.keys():
        return False
    women, men = percents["women"], percents["men"]
    return abs(women - men) >= EU_PAY_GAP * (1 + men / 100) - 1e-9

"""The charts of the report on trade-offs, and the labels and numbers that they share with its tables."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

from proxymine.analyses.reporting import with_range
from proxymine.record.tradeoffs import results
from proxymine.record.tradeoffs.results import (
    Alternative,
    Frontier,
    GroupRisk,
    LabelGap,
    Performance,
    Remedy,
    Tradeoffs,
)
from proxymine.report.charts import INK, RULE, WIDTH, Point, Series, chart, dots, line_chart
from proxymine.report.disclosure import EXACT, FEWEST_PEOPLE
from proxymine.report.numbers import decimal, percent
from proxymine.report.phrases import group_name, in_words, names, quoted, shown
from proxymine.rules.text import parse_rule
from proxymine.use.results import Estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_DRAWN = 6
"""Groups in one picture: there are no more ways to dash a line."""
POLICY_LETTERS: dict[results.PolicyName, str] = {
    "current": "C",
    "recorded": "R",
    "one-threshold": "T",
    "demographic-parity": "D",
    "equal-false-positives": "P",
    "equal-false-negatives": "N",
}
Figures = TypeVar("Figures", GroupRisk, LabelGap, Performance)


def disclosed(groups: Sequence[Figures]) -> list[Figures]:
    """The groups whose outcomes a report may give: none of a few people, nor any that leaves a few by subtraction."""
    breakdowns: dict[str | None, dict[object, int]] = {}
    for group in sorted(groups, key=lambda group: group.rows):
        breakdowns.setdefault(group.protected, {})[group.group] = group.rows
    everyone, withheld = max((sum(sizes.values()) for sizes in breakdowns.values()), default=0), {}
    for protected, sizes in breakdowns.items():
        hidden = EXACT.to_withhold(sizes, everyone)
        # An intersection's hidden cells would follow from its margins.
        withheld[protected] = set(sizes) if hidden and "+" in (protected or "") else hidden
    return [group for group in groups if group.group not in withheld[group.protected]]


def group_of(item: Frontier | results.GroupChange | GroupRisk | LabelGap | Performance) -> str:
    if item.protected is None or item.group is None:
        return "Everyone"
    return f"{shown(item.protected, brief=True)}: {group_name(item.protected, item.group, brief=True)}"


def remedy_name(remedy: Remedy) -> str:
    columns = names(remedy.columns, most=3)
    if remedy.rule is None:
        verb = {"drop": "Drop", "blind": "Blind the model to", "include": "Let the model use"}.get(remedy.method, "")
        return f"{verb} {columns}" + (", for comparison" if remedy.method == "include" else "")
    conditions, into = parse_rule(remedy.rule).conditions, quoted(remedy.into or "", brief=True)
    column, values = shown(remedy.columns[0], brief=True), [quoted(str(own.value), brief=True) for own in conditions]
    if remedy.into is None:
        return f"Delete {names(values, most=3)} from {column}"
    if len(conditions) == 1 and conditions[0].op == "==":
        return f"Merge {values[0]} with {into} in {column}"
    return f"Where {in_words(remedy.rule)}, make it {into}"


def rate(proportion: results.Proportion | None) -> str:
    """A share in percent, with its interval."""
    if proportion is None:
        return "–"
    _, space, bounds = with_range(proportion.share, 100, 1).partition(" ")
    return percent(proportion.share.value) + space + bounds


def distances_chart(lines: Sequence[tuple[str, results.ThresholdDistances]], *, x_title: str, y_title: str) -> str:
    series = [
        Series(label, [Point(place, 100 * band.share) for place, band in enumerate(distances.within)])
        for label, distances in lines
    ]
    ticks = [(float(place), f"{100 * band.threshold:g}") for place, band in enumerate(lines[0][1].within)]
    return line_chart(series, x_title=x_title, y_title=y_title, x_ticks=ticks)


def largest(groups: Iterable[Figures]) -> list[Figures]:
    """As many of the largest groups as one picture has room for."""
    return sorted(groups, key=lambda group: -group.rows)[:MOST_DRAWN]


def risk_series(group: GroupRisk) -> Series:
    """The share of a group in each band of risk."""
    half = group.distribution[1].threshold / 2
    points = [Point(100 * (part.threshold + half), 100 * part.share) for part in group.distribution]
    return Series(group_name(group.protected, group.group, brief=True), points)


def label_series(group: LabelGap) -> Series:
    """A group's mean second outcome in each tenth of the scores that holds enough of its people."""
    points = [Point(band.name, band.mean) for band in group.bands if band.people >= FEWEST_PEOPLE]
    return Series(group_name(group.protected, group.group, brief=True), points)


def featured_frontiers(result: Tradeoffs) -> Iterator[Frontier]:
    """The frontiers to draw: that of the smaller of two groups, or those of the largest few of many."""
    frontiers, printed = {(each.protected, each.group): each for each in result.frontiers}, disclosed(result.groups)
    for protected in dict.fromkeys(group.protected for group in result.groups):
        own = largest(group for group in result.groups if group.protected == protected)
        for group in own[1:] if len(own) == 2 else own:
            if group in printed and (protected, group.group) in frontiers:
                yield frontiers[protected, group.group]


def frontier_chart(frontier: Frontier, peak: float, *, x_title: str, y_title: str) -> str:
    """The curve around the lettered policies. It is solid from ``peak``, the share with the most utility."""
    policies = sorted((point for point in frontier.policies if point.on_budget), key=lambda point: point.share)
    curve, first, last = frontier.points, policies[0].share, policies[-1].share
    margin = max(last - first, (curve[-1].share - curve[0].share) / 10)
    seen = [point for point in curve if first - margin <= point.share <= last + margin]

    def place(point: results.Allocation) -> tuple[float, float]:
        return 100 * point.share, round(1000 * point.utility, 6)  # or a flat curve would magnify rounding error

    def draw(axes: "Axes") -> None:
        for side, width, dashes in ((-1, 1.2, (4, 3)), (1, 2.4, ())):
            part = [place(point) for point in seen if side * (point.share - peak) >= 0]
            axes.plot(*zip(*part, strict=True), color=INK, linewidth=width, dashes=dashes)
        dots(axes, marks := [Point(*place(point), solid=False) for point in policies], size=8)
        (left, right), (bottom, top) = axes.set_xlim(axes.get_xlim()), axes.set_ylim(axes.get_ylim())
        x, y = left, top + 0.11 * (top - bottom)
        for policy, mark in zip(policies, marks, strict=True):
            x = max(mark.x, x + (right - left) * 19 / WIDTH)  # policies often coincide, so letters stand in a row above
            axes.plot((mark.x, x), (mark.y, y), color=RULE, linewidth=0.6, zorder=1.8)
            axes.text(x, y, POLICY_LETTERS[policy.name], ha="center", va="bottom")
        axes.set_xlabel(x_title)
        axes.figure.text(0, 1, y_title, verticalalignment="top")

    return chart(draw, height=130, top=46)


def remedy_sides(result: Tradeoffs) -> list[Performance]:
    """The two groups that the alternatives compare or, without those, the two largest."""
    groups, pair = disclosed(result.refits.baseline)[1:] if result.refits else [], result.alternatives_for
    own = [group for group in groups if group.protected == (pair or groups[0]).protected]
    return largest(group for group in own if not pair or group.group in (pair.group, pair.reference))[:2]


def remedy_gaps(result: Tradeoffs, remedy: Remedy | None = None) -> tuple[str, str] | None:
    """The gap between those groups in points, under the baseline and under the remedy, which may reverse it."""
    if len(sides := remedy_sides(result)) < 2:
        return None
    before = sides[0].selection_rate.value - sides[1].selection_rate.value
    changes = {(own.protected, own.group): own.selection_rate.value for own in (remedy.changes if remedy else ())}
    first, second = (changes.get((group.protected, group.group), 0.0) for group in sides)
    return in_points(abs(before)), gap_after(before, before + first - second)


def gap_after(before: float, after: float) -> str:
    """The size of a changed gap, and whether the other group is now behind."""
    return f"{in_points(abs(after))} points{' the other way' * (before * round(after, 3) < 0)}"


def in_points(share: float) -> str:
    return decimal(100 * share, 1)


def points_between(estimate: Estimate | None) -> str:
    if estimate is None or estimate.low is None or estimate.high is None:
        return "–"
    return f"{100 * estimate.low:+z.1f} to {100 * estimate.high:+z.1f}".replace("-", "−")


def alternatives_chart(result: Tradeoffs, named: Mapping[int, Alternative]) -> str:
    """Each model's gap against its price. The ``named`` ones are filled, and have their numbers."""
    way = math.copysign(100, result.alternatives[0].gap)

    def place(alternative: Alternative) -> tuple[float, float]:
        accuracy = alternative.performance_change
        return 100 * (-accuracy.value if accuracy else alternative.changed or 0), way * alternative.gap

    def draw(axes: "Axes") -> None:
        others = [other for other in result.alternatives if other.keeps_share and other not in named.values()]
        others = [other for other in others if way * (other.gap + result.alternatives[0].gap) > 0]
        dots(axes, [Point(*place(other), solid=False) for other in others], size=5)
        dots(axes, [Point(*place(alternative)) for alternative in named.values()], size=8)
        for number, alternative in named.items():
            text = f"{number}, chosen" if alternative.chosen else str(number or "original")
            backing = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
            axes.annotate(text, place(alternative), (5, 8), textcoords="offset points", bbox=backing)
        axes.axvline(100 * result.limit, color=RULE, dashes=(4, 3))
        axes.axhline(0, color=RULE, linewidth=1)
        axes.margins(0.12)
        price = "Accuracy lost, in points" if result.priced_by_accuracy else "Decisions changed, in %"
        axes.set_xlabel(f"{price}. Left of the dashed line counts as comparable.")
        axes.figure.text(0, 1, "The gap, in points. Below 0, it is reversed.", verticalalignment="top")

    return chart(draw, height=200)

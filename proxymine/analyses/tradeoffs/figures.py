"""The charts of the report on trade-offs, and the labels and numbers that they share with its tables."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

from proxymine.analyses.reporting import figure_of, with_range
from proxymine.record.tradeoffs.results import (
    Alternative,
    Frontier,
    GroupChange,
    GroupRisk,
    LabelGap,
    Performance,
    PolicyName,
    Proportion,
    Remedy,
    ThresholdDistances,
    Tradeoffs,
)
from proxymine.report.charts import INK, RULE, WIDTH, Bar, Point, Series, chart, dots, line_chart
from proxymine.report.disclosure import EXACT, FEWEST_PEOPLE
from proxymine.report.numbers import decimal, percent
from proxymine.report.phrases import group_name, in_words, names, quoted, shown
from proxymine.rules.text import parse_rule
from proxymine.use.results import Estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_DRAWN = 6
"""Groups in one picture: there are no more ways to dash a line."""
POLICY_LETTERS: dict[PolicyName, str] = {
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


def group_of(item: Frontier | GroupChange | GroupRisk | LabelGap | Performance) -> str:
    if item.protected is None or item.group is None:
        return "Everyone"
    return f"{shown(item.protected, brief=True)}: {group_name(item.protected, item.group, brief=True)}"


def remedy_name(remedy: Remedy) -> str:
    columns = names(remedy.columns, most=3)
    if remedy.rule is None:
        verb = {"drop": "Drop", "blind": "Blind the model to", "include": "Let the model use"}.get(remedy.method, "")
        return f"{verb} {columns}" + (", for comparison" if remedy.method == "include" else "")
    conditions = parse_rule(remedy.rule).conditions
    column = shown(remedy.columns[0], brief=True)
    if remedy.into is None:
        words = [quoted(str(condition.value), brief=True) for condition in conditions]
        return f"Delete {names(words, most=3)} from {column}"
    if len(conditions) == 1 and conditions[0].op == "==":
        return (
            f"Merge {quoted(str(conditions[0].value), brief=True)} with {quoted(remedy.into, brief=True)} in {column}"
        )
    return f"Where {in_words(remedy.rule)}, make it {quoted(remedy.into, brief=True)}"


def rate(proportion: Proportion | None) -> str:
    """A share in percent, with its interval."""
    if proportion is None:
        return "–"
    _, space, bounds = with_range(proportion.share, 100, 1).partition(" ")
    return percent(proportion.share.value) + space + bounds


def auc_bars(remedies: Sequence[Remedy]) -> list[Bar]:
    return [
        Bar(f"R{place} {remedy_name(remedy)}", auc.value, figure_of(auc, 1, 4), (auc.low, auc.high), solid=False)
        for place, remedy in enumerate(remedies, start=1)
        if remedy.changes and (auc := remedy.changes[0].auc) and auc.low is not None and auc.high is not None
    ]


def distances_chart(lines: Sequence[tuple[str, ThresholdDistances]], *, x_title: str, y_title: str) -> str:
    series = [
        Series(label, [Point(place, 100 * band.share) for place, band in enumerate(distances.within)])
        for label, distances in lines
    ]
    ticks = [(float(place), f"{100 * band.threshold:g}") for place, band in enumerate(lines[0][1].within)]
    return line_chart(series, x_title=x_title, y_title=y_title, x_ticks=ticks)


def largest(groups: Iterable[Figures]) -> list[Figures]:
    """As many of the largest groups as one picture has room for."""
    return sorted(groups, key=lambda group: -group.rows)[:MOST_DRAWN]


def risk_series(groups: Sequence[GroupRisk]) -> list[Series]:
    half = groups[0].distribution[1].threshold / 2
    return [
        Series(
            group_name(group.protected, group.group, brief=True),
            [Point(100 * (part.threshold + half), 100 * part.share) for part in group.distribution],
        )
        for group in groups
    ]


def label_series(groups: Iterable[LabelGap]) -> list[Series]:
    return [
        Series(
            group_name(group.protected, group.group, brief=True),
            [Point(band.name, band.mean) for band in group.bands if band.people >= FEWEST_PEOPLE],
        )
        for group in largest(groups)
        if group.bands
    ]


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
    marks = [Point(100 * point.share, 1000 * point.utility, solid=False) for point in policies]

    def draw(axes: "Axes") -> None:
        for side, width, dashes in ((-1, 1.2, (4, 3)), (1, 2.4, ())):
            part = [point for point in seen if side * (point.share - peak) >= 0]
            xs, ys = [100 * point.share for point in part], [1000 * point.utility for point in part]
            axes.plot(xs, ys, color=INK, linewidth=width, dashes=dashes)
        dots(axes, marks, size=8)
        left, right = axes.set_xlim(_padded(axes.dataLim.x0, axes.dataLim.x1))
        bottom, top = axes.set_ylim(_padded(axes.dataLim.y0, axes.dataLim.y1))
        x, y = left, top + 0.11 * (top - bottom)
        for policy, mark in zip(policies, marks, strict=True):
            x = max(mark.x, x + (right - left) * 19 / WIDTH)  # policies often coincide, so letters stand in a row above
            axes.plot((mark.x, x), (mark.y, y), color=RULE, linewidth=0.6, zorder=1.8)
            axes.text(x, y, POLICY_LETTERS[policy.name], ha="center", va="bottom")
        axes.set_xlabel(x_title)
        axes.figure.text(0, 1, y_title, verticalalignment="top")

    return chart(draw, height=130, top=46)


def _padded(low: float, high: float) -> tuple[float, float]:
    """A curve may be flat but for rounding error, which the axis must not magnify."""
    margin = 0.05 * (high - low) if high - low > 1e-9 * max(abs(low), 1e-3) else max(abs(low) / 10, 0.01)
    return low - margin, high + margin


def remedy_sides(result: Tradeoffs) -> list[Performance]:
    """The two groups that the alternatives compare or, without those, the two largest."""
    groups, pair = disclosed(result.refits.baseline)[1:] if result.refits else [], result.alternatives_for
    own = [group for group in groups if group.protected == (pair or groups[0]).protected]
    return largest(group for group in own if not pair or group.group in (pair.group, pair.reference))[:2]


def remedy_gaps(result: Tradeoffs, remedy: Remedy | None = None) -> tuple[float, float] | None:
    """The size of the gap between those groups, under the baseline and under the remedy."""
    if len(sides := remedy_sides(result)) < 2:
        return None
    before = sides[0].selection_rate.value - sides[1].selection_rate.value
    changes = {
        (group.protected, group.group): group.selection_rate.value for group in (remedy.changes if remedy else ())
    }
    first, second = (changes.get((group.protected, group.group), 0.0) for group in sides)
    return abs(before), abs(before + first - second)


def in_points(share: float) -> str:
    return decimal(100 * share, 1)


def points_between(estimate: Estimate | None) -> str:
    if estimate is None or estimate.low is None or estimate.high is None:
        return "–"
    return f"{100 * estimate.low:+z.1f} to {100 * estimate.high:+z.1f}".replace("-", "−")


def alternatives_chart(result: Tradeoffs, named: Mapping[int, Alternative]) -> str:
    """Each model's gap against its price. The ``named`` ones are filled, and have their numbers."""

    def place(alternative: Alternative) -> tuple[float, float]:
        accuracy = alternative.performance_change
        return 100 * (-accuracy.value if accuracy else alternative.changed or 0), 100 * abs(alternative.gap)

    def draw(axes: "Axes") -> None:
        others = [other for other in result.alternatives if other.keeps_share and other not in named.values()]
        dots(axes, [Point(*place(other), solid=False) for other in others], size=5)
        dots(axes, [Point(*place(alternative)) for alternative in named.values()], size=8)
        for number, alternative in named.items():
            text = f"{number}, chosen" if alternative.chosen else str(number or "original")
            backing = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
            axes.annotate(text, place(alternative), (5, 8), textcoords="offset points", bbox=backing)
        axes.axvline(100 * result.limit, color=RULE, dashes=(4, 3))
        left, right = axes.get_xlim()
        axes.set(xlim=(left, right + (right - left) / 10), ylim=(0, 1.12 * axes.get_ylim()[1]))
        price = "Accuracy lost, in points" if result.priced_by_accuracy else "Decisions changed, in %"
        axes.set_xlabel(f"{price}. Left of the dashed line counts as comparable.")
        axes.figure.text(0, 1, "Size of the gap, in points", verticalalignment="top")

    return chart(draw, height=200)

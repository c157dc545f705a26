"""The pictures of a finding: its table, its effects, and how the score follows each of its columns."""

from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING

from proxymine.capacity.results import Capacity
from proxymine.report.charts import INK, RULE, TINT, Bar, Point, Series, chart, line_chart
from proxymine.report.numbers import change, share
from proxymine.report.phrases import clipped, label, shown, value_label
from proxymine.report.selection import directions, variations
from proxymine.use.results import Curve, CurvePoint, Histogram, Use

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LEVELS = 12
_DATE_TICKS = 5


def share_bars(rule: Capacity) -> list[Bar]:
    """The group's share of the records that meet the rule, and of the others."""
    cells = rule.contingency
    rows = (
        ("Records that meet the criterion", cells.covered_group, rule.rows),
        ("Records that do not", cells.uncovered_group, cells.uncovered_group + cells.uncovered_others),
    )
    return [Bar(name, 100 * inside / (total or 1), share(inside, total)) for name, inside, total in rows]


def effect_bars(use: Use) -> list[Bar]:
    """The effect in each test, with its range, and then under the other comparisons."""
    bars = []
    for name, test in directions(use, "Taken out of the criterion", "Put into the criterion"):
        effect = test.effect
        reach = None if effect.low is None or effect.high is None else (effect.low, effect.high)
        bars.append(Bar(name, effect.value, change(effect.value), reach))
    others = [Bar(name, other.effect, change(other.effect), solid=False) for name, other in variations(use)]
    return bars and bars + others


def is_line(curve: Curve) -> bool:
    """Whether its values can be placed along an axis."""
    try:
        for point in curve.points:
            _place(point)
    except ValueError:
        return False
    return curve.kind == "ice"


def point_bars(curve: Curve) -> list[Bar]:
    """A bar for each point of a line or, of many levels, for the criterion's own and some to compare them with."""
    meeting = [point for point in curve.points if point.meets][: _MOST_LEVELS // 2]
    levels = meeting + [point for point in curve.points if not point.meets][: _MOST_LEVELS - len(meeting)]

    def bar(point: CurvePoint) -> Bar:
        value = "(blank)" if point.value is None else point.value
        name = "● " * point.meets + (value_label(curve.column, value) or shown(value, brief=True))
        return Bar(name, point.change, change(point.change), (point.change_low, point.change_high), point.meets)

    return list(map(bar, curve.points if is_line(curve) else levels))


def curve_chart(curve: Curve, title: str) -> str:
    """The change in the score along a number or a date."""
    filled = [point for point in curve.points if point.value is not None]
    points = [Point(_place(p), p.change, (p.change_low, p.change_high), p.meets) for p in filled]
    ticks = None
    if filled and isinstance(filled[0].value, str):
        first, last = points[0].x, points[-1].x
        days = {round(first + (last - first) * step / (_DATE_TICKS - 1)) for step in range(_DATE_TICKS)}
        ticks = [(float(day), date.fromordinal(day).isoformat()) for day in sorted(days)]
    return line_chart([Series("", points)], x_title=label(curve.column), y_title=title, x_ticks=ticks)


def _place(point: CurvePoint) -> float:
    return date.fromisoformat(point.value[:10]).toordinal() if isinstance(point.value, str) else float(point.value or 0)


def distribution_chart(histogram: Histogram, key: Sequence[str], title: str) -> str:
    """How a group and the rest are spread along a computed proxy."""

    def draw(axes: "Axes") -> None:
        edges, drawn = range(len(histogram.others) + 1), []
        for counts, look in ((histogram.others, {"fill": True, "color": TINT}), (histogram.in_group, {"color": INK})):
            shares = [100 * count / max(sum(counts), 1) for count in counts]
            drawn.append(axes.stairs(shares, edges, linewidth=2, **look))
        axes.axvline(histogram.bins_below, color=RULE, dashes=(4, 3))
        axes.legend(drawn[::-1], [clipped(text, 22) for text in key], loc=(0.1, 1), ncols=2, frameon=False)
        axes.set_xticks([2, histogram.bins_below, len(edges) - 3], ["less favourable", "cut", "more favourable"])
        axes.set(xlabel=clipped(title, 48), xlim=(0, len(edges) - 1))
        axes.figure.text(0, 1, "% of side", verticalalignment="top")

    return chart(draw, height=120, top=28)

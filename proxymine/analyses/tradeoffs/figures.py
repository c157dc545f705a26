"""The charts of the report on trade-offs, and the labels and numbers that they share with its tables."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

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
from proxymine.report.blurred import Coarse, Withheld
from proxymine.report.charts import INK, RULE, WIDTH, Bar, Point, Series, chart, dots, line_chart
from proxymine.report.numbers import change, decimal, interval, percent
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


def group_of(one: Frontier | GroupChange | GroupRisk | LabelGap | Performance) -> str:
    if one.protected is None or one.group is None:
        return "Everyone"
    return f"{shown(one.protected, brief=True)}: {group_name(one.protected, one.group, brief=True)}"


def remedy_name(remedy: Remedy) -> str:
    columns = names(remedy.columns, most=3)
    if remedy.rule is None:
        verb = {"drop": "Drop", "blind": "Blind the model to", "include": "Let the model use"}.get(remedy.method, "")
        return f"{verb} {columns}" + (", for comparison" if remedy.method == "include" else "")
    conditions = parse_rule(remedy.rule).conditions
    column = shown(remedy.columns[0], brief=True)
    if remedy.into is None:
        return f"Delete {names([quoted(str(one.value), brief=True) for one in conditions], most=3)} from {column}"
    if len(conditions) == 1 and conditions[0].op == "==":
        return (
            f"Merge {quoted(str(conditions[0].value), brief=True)} with {quoted(remedy.into, brief=True)} in {column}"
        )
    return f"Where {in_words(remedy.rule)}, make it {quoted(remedy.into, brief=True)}"


def rate(proportion: Proportion | None, *, bounds: bool = True) -> str:
    if proportion is None:
        return "–"
    share = proportion.share
    text = percent(share.value, cell=True)
    return text + _bounds(share, 100, 1) if bounds else text


def points(estimate: Estimate) -> str:
    """A difference of two shares, in percentage points."""
    if isinstance(estimate.value, Withheld):
        return "hidden"
    about = "≈" if isinstance(estimate.value, Coarse) else ""
    return about + _signed(100 * estimate.value, 2) + _bounds(estimate, 100, 2)


def difference(estimate: Estimate | None, places: int = 4) -> str:
    if estimate is None or isinstance(estimate.value, Withheld):
        return "hidden" if estimate else "–"
    if isinstance(estimate.value, Coarse):
        return change(estimate.value)
    return _signed(estimate.value, places) + _bounds(estimate, 1, places)


def quantity(estimate: Estimate | None) -> str:
    """On a scale of the user's own."""
    if estimate is None or isinstance(estimate.value, Withheld):
        return "hidden" if estimate else "–"
    text = change(estimate.value)
    return (
        text if estimate.low is None or estimate.high is None else f"{text} ({interval(estimate.low, estimate.high)})"
    )


def per_thousand(utility: float) -> float:
    """Utility per person is mostly zeros after the point."""
    return utility if isinstance(utility, Withheld) else round(1000 * utility, 9)


def utility_change(estimate: Estimate) -> str:
    low, high = (None if end is None else per_thousand(end) for end in (estimate.low, estimate.high))
    return quantity(Estimate(value=per_thousand(estimate.value), low=low, high=high))


def auc_bars(remedies: Sequence[Remedy]) -> list[Bar]:
    bars = []
    for place, one in enumerate(remedies, start=1):
        if one.changes and (auc := one.changes[0].auc) and not isinstance(auc.value, Withheld):
            whisker = None if auc.low is None or auc.high is None else (auc.low, auc.high)
            label, text = f"R{place} {remedy_name(one)}", difference(auc).partition(" ")[0]
            bars.append(Bar(label, auc.value, text, whisker, solid=False))
    return bars


def distances_chart(lines: Sequence[tuple[str, ThresholdDistances]], *, x_title: str, y_title: str) -> str:
    series = [
        Series(label, [Point(place, 100 * one.share) for place, one in enumerate(distances.within)])
        for label, distances in lines
    ]
    ticks = [(float(place), f"{100 * one.threshold:g}") for place, one in enumerate(lines[0][1].within)]
    return line_chart(series, x_title=x_title, y_title=y_title, x_ticks=ticks)


def drawn_risks(groups: Iterable[GroupRisk]) -> list[GroupRisk]:
    visible = (one for one in groups if not any(isinstance(part.share, Withheld) for part in one.distribution))
    return sorted(visible, key=lambda one: -one.rows)[:MOST_DRAWN]


def risk_series(groups: Sequence[GroupRisk]) -> list[Series]:
    half = groups[0].distribution[1].threshold / 2
    return [
        Series(
            group_name(one.protected, one.group, brief=True),
            [Point(100 * (part.threshold + half), 100 * part.share) for part in one.distribution],
        )
        for one in groups
    ]


def label_series(groups: Iterable[LabelGap]) -> list[Series]:
    return [
        Series(group_name(one.protected, one.group, brief=True), [Point(band.name, band.mean) for band in one.bands])
        for one in sorted(groups, key=lambda one: -one.rows)[:MOST_DRAWN]
        if one.bands and not any(isinstance(band.mean, Withheld) for band in one.bands)
    ]


def tenths_chart(series: Sequence[Series], *, x_title: str, y_title: str) -> str:
    return line_chart(series, x_title=x_title, y_title=y_title, x_ticks=[(tenth, str(tenth)) for tenth in range(1, 11)])


def frontier_chart(frontier: Frontier, peak: float, *, x_title: str, y_title: str) -> str:
    """The curve around the lettered policies. It is solid from ``peak``, the share with the most utility."""
    policies = sorted((one for one in frontier.policies if one.on_budget), key=lambda one: one.share)
    curve, first, last = frontier.points, policies[0].share, policies[-1].share
    margin = max(last - first, (curve[-1].share - curve[0].share) / 10)
    seen = [one for one in curve if first - margin <= one.share <= last + margin]
    marks = [Point(100 * one.share, 1000 * one.utility, solid=False) for one in policies]

    def draw(axes: "Axes") -> None:
        for side, width, dashes in ((-1, 1.2, (4, 3)), (1, 2.4, ())):
            part = [one for one in seen if side * (one.share - peak) >= 0]
            xs, ys = [100 * one.share for one in part], [1000 * one.utility for one in part]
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


def _signed(value: float, places: int) -> str:
    return ("+" if round(value, places) > 0 else "") + decimal(value, places)


def _bounds(estimate: Estimate, scale: float, places: int) -> str:
    if estimate.low is None or estimate.high is None or isinstance(estimate.low, Withheld | Coarse):
        return ""
    return f" ({decimal(scale * estimate.low, places)} to {decimal(scale * estimate.high, places)})"


def remedy_sides(result: Tradeoffs) -> list[Performance]:
    """The two groups that the alternatives compare or, without those, the two largest."""
    groups, pair = result.refits.baseline[1:] if result.refits else (), result.alternatives_for
    own = [one for one in groups if one.protected == (pair or groups[0]).protected]
    sides = [one for one in own if not pair or one.group in (pair.group, pair.reference)]
    return sorted(sides, key=lambda one: -one.rows)[:2]


def remedy_gaps(result: Tradeoffs, remedy: Remedy | None = None) -> tuple[float, float] | None:
    """The size of the gap between those groups, under the baseline and under the remedy."""
    sides = remedy_sides(result)
    changes = {(one.protected, one.group): one.selection_rate.value for one in (remedy.changes if remedy else ())}
    rates = [one.selection_rate.value for one in sides]
    if len(sides) < 2 or any(isinstance(rate, Withheld | Coarse) for rate in rates):
        return None  # a sum of four rounded rates would mislead
    first, second = (changes.get((one.protected, one.group), 0.0) for one in sides)
    return abs(rates[0] - rates[1]), abs(rates[0] + first - rates[1] - second)


def notable(result: Tradeoffs) -> list[tuple[int, Alternative]]:
    """The original and the frontier, each with its place among the alternatives."""
    frontier = [(number, one) for number, one in enumerate(result.alternatives) if one.frontier]
    return [(0, result.alternatives[0]), *sorted(frontier, key=lambda pair: -abs(pair[1].gap))]


def in_points(share: float) -> str:
    if isinstance(share, Withheld):
        return "hidden"
    return f"≈{decimal(100 * share, 0)}" if isinstance(share, Coarse) else decimal(100 * share, 1)


def points_between(estimate: Estimate) -> str:
    if estimate.low is None or estimate.high is None or isinstance(estimate.low, Withheld):
        return "–" if estimate.low is None else "hidden"
    places = 0 if isinstance(estimate.low, Coarse) else 1
    return f"{_signed(100 * estimate.low, places)} to {_signed(100 * estimate.high, places)}"


def alternatives_chart(result: Tradeoffs) -> str:
    def place(one: Alternative) -> tuple[float, float]:
        return -100 * one.performance_change.value, 100 * abs(one.gap)

    def draw(axes: "Axes") -> None:
        named = dict(notable(result))
        dots(axes, [Point(*place(one), solid=False) for one in result.alternatives[1:] if not one.frontier], size=5)
        axes.plot(*zip(*map(place, named.values()), strict=True), color=INK, linewidth=0.8)
        dots(axes, [Point(*place(one)) for one in named.values()], size=8)
        for number, one in named.items():
            text = f"{number}, chosen" if one.chosen else str(number or "original")
            backing = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
            axes.annotate(text, place(one), (5, 8), textcoords="offset points", bbox=backing)
        axes.axvline(100 * result.settings.comparable, color=RULE, dashes=(4, 3))
        left, right = axes.get_xlim()
        axes.set(xlim=(left, right + (right - left) / 10), ylim=(0, 1.12 * axes.get_ylim()[1]))
        axes.set_xlabel("Accuracy lost, in points. Left of the dashed line counts as comparable.")
        axes.figure.text(0, 1, "Size of the gap, in points", verticalalignment="top")

    return chart(draw, height=200)

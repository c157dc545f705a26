"""The picture of a Pareto frontier, with lettered policies."""

from collections.abc import Mapping, Sequence

from proxymine.analyses.tradeoffs.results import Allocation
from proxymine.report import drawing as draw
from proxymine.report.charts import INK, RULE, WIDTH
from proxymine.report.numbers import tick_text

_LEFT, _RIGHT, _TOP, _BOTTOM = 70, WIDTH - 40, 46, 176
_APART = 16


def frontier_figure(curve: Sequence[Allocation], peak: float, marks: Mapping[str, Allocation]) -> str:
    """Solid from ``peak``, the share with the most utility, and dashed before it."""
    shares = [mark.share for mark in marks.values()]
    margin = max(max(shares) - min(shares), (curve[-1].share - curve[0].share) / 10)
    seen = [point for point in curve if min(shares) - margin <= point.share <= max(shares) + margin]
    xs = _padded([100 * point.share for point in (*seen, *marks.values())])
    ys = _padded([1000 * point.utility for point in (*seen, *marks.values())])

    def across(percentage: float) -> float:
        return _LEFT + (_RIGHT - _LEFT) * (percentage - xs[0]) / (xs[1] - xs[0])

    def up(utility: float) -> float:
        return _BOTTOM + (_TOP - _BOTTOM) * (utility - ys[0]) / (ys[1] - ys[0])

    parts = [
        draw.label(0, 12, "Expected utility per 1,000 people"),
        draw.label((_LEFT + _RIGHT) / 2, _BOTTOM + 34, "The group’s share of places, in %", "middle"),
        draw.line(_LEFT, _BOTTOM, _RIGHT, _BOTTOM, RULE),
    ]
    for tick in draw.ticks(*ys):
        parts.append(draw.line(_LEFT, up(tick), _RIGHT, up(tick), "#ccc", 0.5))
        parts.append(draw.label(_LEFT - 6, up(tick) + 4, tick_text(tick), "end"))
    for tick in draw.ticks(*xs):
        parts.append(draw.line(across(tick), _BOTTOM, across(tick), _BOTTOM + 4, RULE))
        parts.append(draw.label(across(tick), _BOTTOM + 17, tick_text(tick), "middle"))
    for side, width, dashes in ((-1, 1.2, "5 4"), (1, 2.4, None)):
        places = [(across(100 * one.share), up(1000 * one.utility)) for one in seen if side * (one.share - peak) >= 0]
        parts.append(draw.path(places, fill="none", stroke=INK, stroke_width=width, stroke_dasharray=dashes))
    free = 0.0
    for letter, mark in sorted(marks.items(), key=lambda item: item[1].share):
        x, y = across(100 * mark.share), up(1000 * mark.utility)
        free = max(x, free + _APART)  # policies often coincide, so the letters stand in a row above
        parts += [draw.line(x, y, free, _TOP - 14, RULE, 0.6), draw.label(free, _TOP - 18, letter, "middle")]
        parts.append(draw.dot(x, y, solid=False))
    return draw.svg(_BOTTOM + 40, parts)


def _padded(values: Sequence[float]) -> tuple[float, float]:
    low, high = min(values), max(values)
    margin = 0.05 * (high - low) if high - low > 1e-9 * max(abs(low), 1e-3) else max(abs(low) / 10, 0.01)
    return low - margin, high + margin

"""The strokes that pictures are made of, as plain SVG that a browser and a typesetter draw alike.

Pictures are in one ink and its tints. Shape or a printed number carries every meaning, so they survive greyscale.
"""

import math
from collections.abc import Sequence

from markupsafe import Markup

from proxymine.report.charts import FONT_SIZE, FONTS, INK, WIDTH
from proxymine.report.markup import element


def svg(height: float, parts: Sequence[Markup]) -> str:
    look = {"font_family": FONTS, "font_size": FONT_SIZE, "fill": "#1a1a1a"}
    return str(element("svg", *parts, xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {WIDTH} {height}", **look))


def label(x: float, y: float, text: str, anchor: str | None = None) -> Markup:
    return element("text", text, x=round(x, 1), y=round(y, 1), text_anchor=anchor)


def box(x: float, y: float, width: float, height: float, fill: str, stroke: str | None = None) -> Markup:
    return element("rect", x=round(x, 1), y=y, width=round(width, 2), height=height, fill=fill, stroke=stroke)


def line(x1: float, y1: float, x2: float, y2: float, stroke: str, width: float = 1) -> Markup:
    ends = {"x1": round(x1, 1), "y1": round(y1, 1), "x2": round(x2, 1), "y2": round(y2, 1)}
    return element("line", **ends, stroke=stroke, stroke_width=width)


def path(points: Sequence[tuple[float, float]], **look: object) -> Markup:
    return element("polyline", points=" ".join(f"{x:.1f},{y:.1f}" for x, y in points), **look)


def dot(x: float, y: float, *, solid: bool, radius: float = 4) -> Markup:
    fill = INK if solid else "#fff"
    return element("circle", cx=round(x, 1), cy=round(y, 1), r=radius, fill=fill, stroke=INK, stroke_width=1.5)


def ticks(low: float, high: float) -> list[float]:
    """Up to seven round numbers from ``low`` to ``high``, which must differ."""
    decade = 10.0 ** math.floor(math.log10((high - low) / 6))
    step = next(decade * factor for factor in (1, 2, 5, 10) if (high - low) / (decade * factor) < 7)
    return [step * index for index in range(math.ceil(low / step), math.floor(high / step) + 1)]

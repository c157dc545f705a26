"""Charts, drawn by matplotlib. Each function returns the ``svg`` of a ``Figure``.

They are in one ink and its tints. Shape or a printed number carries every meaning, so they survive greyscale.
"""

import io
import re
import threading
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import cycle
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

from proxymine.report.numbers import tick_text
from proxymine.report.phrases import clipped

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

FONTS = "Helvetica, Arial, Liberation Sans, sans-serif"
WIDTH, FONT_SIZE = 720, 12
INK, TINT, RULE = "#1c3557", "#dde1e7", "#777"
_DASHES = ((), (4, 2.5), (1, 2), (6, 2, 1, 2), (9, 2.5), (1, 4.5))
_STYLE = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": FONT_SIZE,
    "axes.titlesize": FONT_SIZE,
    "axes.edgecolor": RULE,
    "axes.axisbelow": True,
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "grid.color": "#ccc",
    "grid.linewidth": 0.5,
    "xtick.color": RULE,
    "ytick.left": False,
}
_STYLING = threading.Lock()  # matplotlib's settings belong to the whole process


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    band: tuple[float, float] | None = None
    solid: bool = True


@dataclass(frozen=True)
class Series:
    label: str
    points: Sequence[Point]


@dataclass(frozen=True)
class Bar:
    label: str
    value: float
    text: str
    """The value as it is to be printed."""
    whisker: tuple[float, float] | None = None
    solid: bool = True


@dataclass(frozen=True)
class Picture:
    """A bar chart that is yet to be drawn."""

    caption: str
    bars: tuple[Bar, ...]
    axis: str | None = None
    are_parts: bool = False
    """The first bar is a whole, and the others add up to it."""

    def __str__(self) -> str:
        return "; ".join(f"{bar.label}: {bar.text}" for bar in self.bars) + "."


@lru_cache(maxsize=32)
def drawn(picture: Picture) -> str:
    """The picture's chart. It is kept, since page one is laid out several times."""
    right = 290 if any(len(bar.text) > 12 for bar in picture.bars) else 90
    size = FONT_SIZE if picture.axis else 14
    return bar_chart(picture.bars, title=picture.axis, left=330 if right == 90 else 260, right=right, size=size)


def line_chart(
    series: Sequence[Series],
    *,
    x_title: str,
    y_title: str,
    x_ticks: Sequence[tuple[float, str]] | None = None,
    from_zero: bool = True,
) -> str:
    """Lines are told apart by their dashes, and named in a key if there are several."""

    def draw(axes: "Axes") -> None:
        lines = []
        for line, dashes in zip(series, cycle(_DASHES)):
            lines += axes.plot([p.x for p in line.points], [p.y for p in line.points], color=INK, dashes=dashes)
            if band := [(point.x, *point.band) for point in line.points if point.band]:
                xs, lows, highs = zip(*band, strict=True)
                axes.fill_between(xs, lows, highs, color=TINT, linewidth=0)
            dots(axes, line.points, size=5)
        if from_zero:
            axes.axhline(0, color=RULE, linewidth=1, zorder=1.5)
        if x_ticks:
            axes.set_xticks([x for x, _ in x_ticks], [clipped(text, 8) for _, text in x_ticks])
        if len(series) > 1:
            labels = [clipped(line.label, 21) for line in series]
            axes.figure.legend(lines, labels, loc="lower center", ncols=2, frameon=False, borderaxespad=0)
        axes.set_xlabel(clipped(x_title, 48))
        axes.figure.text(0, 1, clipped(y_title, 55), verticalalignment="top")

    key = 18 * ((len(series) + 1) // 2) + 6 if len(series) > 1 else 0
    return chart(draw, height=110, bottom=40 + key)


def bar_chart(
    bars: Sequence[Bar], *, title: str | None, left: int = 230, right: int = 100, size: int = FONT_SIZE
) -> str:
    """Horizontal bars from zero, each with its value printed beside it. Without a title there is no axis either."""
    from matplotlib.transforms import blended_transform_factory

    def draw(axes: "Axes") -> None:
        axes.use_sticky_edges = False
        for place, bar in enumerate(bars):
            axes.barh(place, bar.value, height=0.7, color=INK if bar.solid else TINT, edgecolor=INK)
            if bar.whisker:
                axes.plot(bar.whisker, (place, place), color="#999", linewidth=2)
        axes.axvline(0, color=RULE, linewidth=1)
        if not any(bar.value or any(bar.whisker or ()) for bar in bars):
            axes.set_xlim(-1, 1)  # or the axis would magnify rounding error
        if title is None:
            axes.set(xticks=[], frame_on=False)
        axes.set_xlabel(clipped(title or "", 44))
        # Names stand at the left-hand edge of the page, and values at the right-hand one.
        edges = blended_transform_factory(axes.figure.transFigure, axes.transData)
        for place, bar in enumerate(bars):
            axes.text(0, place, clipped(bar.label, left / (1.125 * size)), transform=edges, va="center_baseline")
        for place, bar in enumerate(bars):
            axes.text(0.997, place, bar.text, transform=edges, va="center_baseline", ha="right")
        axes.set(yticks=[], ylim=(max(len(bars), 1) - 0.5, -0.5))
        axes.hlines(range(len(bars)), 0, 1, "#ccc", linewidth=0.5, zorder=0, transform=axes.get_yaxis_transform())

    height = (2 * size - 7) * max(len(bars), 1)
    return chart(draw, height=height, left=left, right=right, top=2, bottom=2 if title is None else 40, size=size)


def dots(axes: "Axes", points: Sequence[Point], *, size: float) -> None:
    for solid in (False, True):
        chosen = [point for point in points if point.solid == solid]
        fill = INK if solid else "white"
        axes.plot([p.x for p in chosen], [p.y for p in chosen], "o", color=INK, markerfacecolor=fill, markersize=size)


def chart(
    draw: Callable[["Axes"], None],
    *,
    height: int,
    left: int = 70,
    right: int = 40,
    top: int = 24,
    bottom: int = 40,
    size: int = FONT_SIZE,
) -> str:
    """Any chart in the report's style. The axes' height and their margins are in points, on a page ``WIDTH`` wide.

    Keep each label level, and cut users' text with ``clipped``: the reader's font sets its width.
    """
    from matplotlib import style
    from matplotlib.figure import Figure
    from matplotlib.text import Text

    whole, written = top + height + bottom, io.StringIO()
    with _STYLING, style.context(["default", _STYLE, {"font.size": size}]), warnings.catch_warnings():
        # Text stays text, so it does not matter which letters matplotlib's own font has.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=(WIDTH / 72, whole / 72), frameon=False)
        box = (left / WIDTH, bottom / whole, 1 - (left + right) / WIDTH, height / whole)
        axes = figure.add_axes(box, facecolor="none")
        axes.grid(axis="y")
        _round_ticks(axes.xaxis)
        _round_ticks(axes.yaxis)
        draw(axes)
        for text in figure.findobj(Text):
            # A line break would move a label, and XML cannot hold most other control characters.
            text.set_text(re.sub(r"[\x00-\x1f\x7f-\x9f\ufffe\uffff]+", " ", text.get_text()))
        figure.savefig(written, format="svg")
    return _embeddable(written.getvalue(), whole, size)


def height_of(svg: str) -> int:
    return int(ElementTree.fromstring(svg).attrib["viewBox"].split()[-1])


def _round_ticks(axis: "Axis") -> None:
    from matplotlib.ticker import MaxNLocator

    def text(value: float, _: float) -> str:
        low, high = axis.get_view_interval()
        return tick_text(value if abs(value) > 1e-9 * abs(high - low) else 0)  # zero may arrive as 1e-17

    axis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(text)


def _embeddable(svg: str, height: int, size: int) -> str:
    """Only the shapes and the text. Ids, dates and a style sheet would vary between runs, or clash within a page."""
    source = ElementTree.fromstring(svg)
    markers = {f"#{node.get('id')}": node for node in source.iterfind(".//{*}defs/{*}path")}
    look = {"font-family": FONTS, "font-size": str(size), "fill": "#1a1a1a"}
    picture = ElementTree.Element("svg", look, xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {WIDTH} {height}")

    def add(tag: str, **attributes: Any) -> ElementTree.Element:
        return ElementTree.SubElement(picture, tag, {name: " ".join(text.split()) for name, text in attributes.items()})

    for node in source.iter():
        tag, style = node.tag.partition("}")[2], node.get("style", "")
        if tag == "text":
            anchor = re.search(r"text-anchor: (\w+)", style)
            place = {"x": node.get("x"), "y": node.get("y"), "text-anchor": anchor[1] if anchor else "start"}
            if "fill: #ffffff" in style:  # on a dark shape; all other text is in one ink
                place["fill"] = "#fff"
            add("text", **place).text = node.text
        elif tag == "use":
            shape = markers[node.attrib["{http://www.w3.org/1999/xlink}href"]].get("d")
            add("path", d=shape, style=style, transform=f"translate({node.get('x')} {node.get('y')})")
        elif tag == "path" and node.get("d") and not node.get("id"):
            add("path", d=node.get("d"), style=style)
    return ElementTree.tostring(picture, encoding="unicode")

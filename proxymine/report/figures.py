"""The two pictures of a finding: its table, and its effects."""

from collections.abc import Sequence
from dataclasses import dataclass

from proxymine.report.charts import INK, RULE, TINT, WIDTH
from proxymine.report.drawing import box, dot, label, line, svg, ticks
from proxymine.report.numbers import share, tick_text
from proxymine.report.phrases import clipped

_PLOT_LEFT, _PLOT_RIGHT = 320, 695


@dataclass(frozen=True)
class Bar:
    label: str
    inside: int
    total: int


@dataclass(frozen=True)
class Mark:
    label: str
    value: float
    bounds: tuple[float, float] | None = None
    decisive: bool = False
    """It enters the verdict, and is not only description."""


def composition(bars: Sequence[Bar]) -> str:
    """How each set of records divides between a group and everyone else."""
    left, width = 190, 385
    parts = [
        box(left, 3, 11, 11, INK),
        label(left + 17, 13, "In the group"),
        box(left + 115, 3, 11, 11, TINT),
        label(left + 132, 13, "Outside the group"),
    ]
    for place, bar in enumerate(bars):
        top = 24 + 27 * place
        parts.append(label(0, top + 15, bar.label))
        if bar.total:
            parts.append(box(left, top, width, 20, TINT))
            parts.append(box(left, top, width * bar.inside / bar.total, 20, INK))
        note = f"{share(bar.inside, bar.total)} in group" if bar.total else "no records"
        parts.append(label(WIDTH - 2, top + 15, note, "end"))
    return svg(24 + 27 * len(bars), parts)


def effects(marks: Sequence[Mark], *, immaterial: float) -> str:
    """Effects on one axis that is centred on zero, over a band of those too small to count."""
    reach = 1.05 * max(immaterial, *(abs(x) for mark in marks for x in (mark.value, *(mark.bounds or ())))) or 1.0
    middle, bottom = (_PLOT_LEFT + _PLOT_RIGHT) / 2, 24 + 22 * len(marks)
    scale = (_PLOT_RIGHT - middle) / reach
    parts = [
        box(middle - immaterial * scale, 22, 2 * immaterial * scale, bottom - 22, TINT),
        label(middle - 10, 13, "← meeting it is worse", "end"),
        label(middle + 10, 13, "meeting it is better →"),
        line(middle, 4, middle, bottom, RULE),
        line(_PLOT_LEFT, bottom, _PLOT_RIGHT, bottom, RULE),
    ]
    for tick in ticks(-reach, reach):
        x = middle + tick * scale
        parts += [
            line(x, bottom, x, bottom + 4, RULE),
            label(x, bottom + 17, tick_text(tick), "middle"),
        ]
    for place, mark in enumerate(marks):
        y = 35 + 22 * place
        parts += [label(0, y + 4, clipped(mark.label, 24)), line(_PLOT_LEFT, y, _PLOT_RIGHT, y, "#ccc", 0.5)]
        if mark.bounds:
            parts.append(line(middle + mark.bounds[0] * scale, y, middle + mark.bounds[1] * scale, y, INK, 2.5))
        parts.append(dot(middle + mark.value * scale, y, solid=mark.decisive))
    return svg(bottom + 22, parts)

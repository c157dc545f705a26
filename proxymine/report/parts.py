"""The picture of page one: a gap split into what carries it, with the proxies marked."""

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from proxymine.harm.results import Disparity, Driver
from proxymine.record.record import Record
from proxymine.report.blurred import Withheld
from proxymine.report.causes import runs_against, stated_causes
from proxymine.report.charts import INK, RULE, TINT, chart, label_rows
from proxymine.report.gaps import is_established, points, total_part, variable_names, widening
from proxymine.report.phrases import clipped, people_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class GapPart:
    name: str
    size: float
    """Above 0 if it widens the gap."""
    mark: str = ""


def gap_parts(gap: Disparity, record: Record, most: int) -> list[GapPart]:
    """The model's inputs or, failing those, the controls. The small ones are added up, unless they are flagged."""
    held = None if gap.drivers else gap.adjusted
    explained = (
        Driver(columns=(one.control,), part=one.part, interval=(0, 0)) for one in (held.explained if held else ())
    )
    drivers = sorted((one for one in (*gap.drivers, *explained) if one.part), key=lambda one: -abs(one.part))
    if not gap.gap or not drivers or any(isinstance(one.part, Withheld) for one in drivers):
        return []
    marks = {one: _mark(one, gap, record) for one in drivers}
    if not (is_established(gap, record) or any(marks.values())):
        return []
    room = most - bool(held)
    flagged = [one for one in drivers if marks[one]][: room // 2]
    named = drivers if len(drivers) <= room else list(dict.fromkeys([*flagged, *drivers]))[: room - 1]
    parts = [
        GapPart(variable_names(one.columns, record, 2), widening(one.part, gap), marks[one])
        for one in drivers
        if one in named
    ]
    if rest := [one for one in drivers if one not in named]:
        parts.append(GapPart(f"{len(rest)} others together", widening(total_part(rest), gap)))
    if held and held.unexplained is not None:
        if held.unmatched and abs(apart := gap.gap - held.unexplained - total_part(drivers)) > abs(gap.gap) / 100:
            parts.append(GapPart("leaving out the unmatched", widening(apart, gap)))
        parts.append(GapPart("what is left", widening(held.unexplained, gap)))
    return parts


def _mark(driver: Driver, gap: Disparity, record: Record) -> str:
    for cause in stated_causes(record):
        if cause.protected == gap.protected and not set(cause.columns).isdisjoint(driver.columns):
            ahead = people_of(gap.protected, gap.reference if gap.gap < 0 else gap.group, record, short=True)
            contrary = f" that harms {clipped(ahead, 8)}" * runs_against(gap, cause, record)
            return "used directly" if cause.kind == "input" else f"proxy{contrary}"
    graded = (one for one in record.findings if one.protected == gap.protected and one.grade != "unsupported")
    return "partial proxy" * (not gap.drivers and any(one.rule.columns == driver.columns for one in graded))


def parts_chart(gap: Disparity, record: Record, most: int) -> str:
    parts = (GapPart("The whole gap", abs(gap.gap)), *gap_parts(gap, record, most))
    return _waterfall(parts, tuple(points(part.size, gap) for part in parts))


@lru_cache(maxsize=16)
def _waterfall(parts: tuple[GapPart, ...], sizes: tuple[str, ...]) -> str:
    """Each part starts where the last one ended, so that together they reach the end of the whole."""

    def draw(axes: "Axes") -> None:
        start = 0.0
        axes.use_sticky_edges = False
        for place, part in enumerate(parts):
            fill = INK if part.mark else TINT if place else "white"
            axes.barh(place, part.size, left=start, height=0.7, color=fill, edgecolor=INK)
            start += part.size * bool(place)
        for edge in (0, parts[0].size):
            axes.axvline(edge, color=RULE, linewidth=1, dashes=(4, 3))
        names = [clipped(part.name, 11 if part.mark else 22) + f" ({part.mark})" * bool(part.mark) for part in parts]
        label_rows(axes, names, sizes)
        axes.set(xticks=[], frame_on=False)

    return chart(draw, height=21 * len(parts), left=300, right=70, top=2, bottom=2, size=14)

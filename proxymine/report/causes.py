"""What the templates ask about causes, and the picture of a computed one."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from proxymine.harm.results import Disparity, Driver
from proxymine.record.causes import Cause
from proxymine.record.record import Finding, Record
from proxymine.report.charts import INK, RULE, TINT, chart
from proxymine.report.gaps import leading_gaps, variable_names
from proxymine.report.phrases import clipped, relabelled
from proxymine.use.results import ComputedProxy, Histogram

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_PAGES = 12


def flagged_causes(record: Record, flag: str | None = None) -> list[Cause]:
    return [cause for cause in record.causes if cause.flag != "none" and flag in (None, cause.flag)]


def with_a_page(record: Record) -> list[Cause]:
    return flagged_causes(record)[:MOST_PAGES]


def findings_of(cause: Cause, record: Record) -> list[Finding]:
    return [record.findings[place] for place in cause.findings]


def lead_of(cause: Cause, record: Record) -> ComputedProxy | Finding | None:
    """What stands for the cause: its computed proxy or its simplest rule. A protected column has neither."""
    return cause.computed or next(iter(findings_of(cause, record)), None)


def has_several_rules(cause: Cause, record: Record) -> bool:
    """If so, its people harmed may come from another than the simplest."""
    return not cause.computed and sum(one.flag == cause.flag for one in findings_of(cause, record)) > 1


def computed_from(proxy: ComputedProxy, record: Record) -> str:
    return relabelled(proxy.formula, proxy.columns) if proxy.formula else variable_names(proxy.columns, record)


def runs_against(cause: Cause, gap: Disparity) -> bool:
    """Whether the cause harms the side that fares better, and not the other."""
    ahead, behind = (gap.reference, gap.group) if gap.gap < 0 else (gap.group, gap.reference)
    return bool(gap.gap) and cause.protected == gap.protected and ahead in cause.harmed and behind not in cause.harmed


def gap_for(cause: Cause, record: Record) -> tuple[Disparity, list[Driver]] | None:
    """The gap that the cause bears on most, with the drivers on its columns."""
    gaps = [gap for gap in leading_gaps(record) if gap.protected == cause.protected and gap.drivers]
    gap = min(gaps, key=lambda one: one.group not in cause.harmed, default=None)
    drivers = [one for one in gap.drivers if not set(one.columns).isdisjoint(cause.columns)] if gap else []
    return (gap, drivers) if gap and drivers else None


def distribution_chart(histogram: Histogram, key: Sequence[str], title: str) -> str:
    def draw(axes: "Axes") -> None:
        edges, drawn = range(len(histogram.others) + 1), []
        for counts, look in ((histogram.others, {"fill": True, "color": TINT}), (histogram.in_group, {"color": INK})):
            shares = [100 * count / max(sum(map(int, counts)), 1) for count in counts]
            drawn.append(axes.stairs(shares, edges, linewidth=2, **look))
        axes.axvline(histogram.bins_below, color=RULE, dashes=(4, 3))
        axes.legend(drawn[::-1], [clipped(text, 22) for text in key], loc=(0.1, 1), ncols=2, frameon=False)
        axes.set_xticks([2, histogram.bins_below, len(edges) - 3], ["less favourable", "cut", "more favourable"])
        axes.set(xlabel=clipped(title, 48), xlim=(0, len(edges) - 1))
        axes.figure.text(0, 1, "% of side", verticalalignment="top")

    return chart(draw, height=120, top=28)

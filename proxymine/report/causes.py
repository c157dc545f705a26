"""Which causes a report states, in what order, and how each bears on the gaps."""

from proxymine.harm.results import Disparity
from proxymine.record.causes import Cause
from proxymine.record.record import Finding, Record
from proxymine.report.gaps import is_established, leading_gaps, variable_names
from proxymine.report.phrases import relabelled
from proxymine.use.results import ComputedProxy

MUCH = 0.1
"""Of a gap."""


def flagged_causes(record: Record) -> list[Cause]:
    """In the reader's order: direct use, what carries the leading gap, the other red flags, and then the rest."""
    lead = next(iter(leading_gaps(record)), None)

    def place(cause: Cause) -> tuple[bool, float, bool, bool]:
        share = _share_carried(cause, lead) if lead and carries(cause, lead, record) else 0
        return cause.kind != "input", -share, cause.flag != "red", bool(lead and cause.protected != lead.protected)

    flagged = [cause for cause in record.causes if cause.flag != "none"]
    return sorted(flagged, key=lambda cause: (not _is_large(cause, record), *place(cause)))


def stated_causes(record: Record) -> list[Cause]:
    """For page one, where a small amber flag is only counted, unless there is no other."""
    flagged = flagged_causes(record)
    return [cause for cause in flagged if _is_large(cause, record)] or flagged[:2]


def _is_large(cause: Cause, record: Record) -> bool:
    """Whether it is red, direct or untested, or carries much of some gap."""
    untested = record.use is None or cause.kind == "input"
    return untested or cause.flag == "red" or any(carries(cause, gap, record) for gap in leading_gaps(record))


def carries(cause: Cause, lead: Disparity, record: Record) -> bool:
    """Whether it harms the side that is behind, and its columns carry much of that gap."""
    behind, ahead = (lead.group, lead.reference) if lead.gap < 0 else (lead.reference, lead.group)
    harms = behind in cause.harmed and (ahead not in cause.harmed or cause.flag == "red")
    harms = harms and is_established(lead, record) and cause.protected == lead.protected
    return harms and (not lead.drivers or _share_carried(cause, lead) >= MUCH)


def _share_carried(cause: Cause, gap: Disparity) -> float:
    return sum(driver.part for driver in gap.drivers if set(driver.columns) & set(cause.columns)) / (gap.gap or 1)


def findings_of(cause: Cause, record: Record) -> list[Finding]:
    return [record.findings[place] for place in cause.findings]


def lead_of(cause: Cause, record: Record) -> ComputedProxy | Finding | None:
    """What stands for the cause: its computed proxy or its simplest rule. A protected column has neither."""
    return cause.computed or next(iter(findings_of(cause, record)), None)


def computed_from(proxy: ComputedProxy, record: Record) -> str:
    """The proxy's formula, or else its columns."""
    return relabelled(proxy.formula, proxy.columns) if proxy.formula else variable_names(proxy.columns, record)


def runs_against(gap: Disparity, cause: Cause, record: Record) -> bool:
    """Whether the cause harms the side that fares better, and not the other."""
    ahead, behind = (gap.reference, gap.group) if gap.gap < 0 else (gap.group, gap.reference)
    return (
        is_established(gap, record)
        and cause.protected == gap.protected
        and ahead in cause.harmed
        and behind not in cause.harmed
    )

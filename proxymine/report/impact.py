"""The impact ratios as they may be printed, and as a spreadsheet."""

from collections.abc import Iterator
from dataclasses import dataclass

from proxymine.data.export import as_csv, defuse
from proxymine.errors import InputError
from proxymine.harm.results import ImpactRatio, ImpactTable
from proxymine.record.record import Record
from proxymine.report.disclosure import HIDDEN, Quantity
from proxymine.report.gaps import disclosures_of
from proxymine.report.numbers import about, decimal

HEADER = ("source", "characteristic", "category", "measure", "people", "selected", "rate", "impact_ratio", "note")


@dataclass(frozen=True)
class ImpactRow:
    group: ImpactRatio
    size: str
    selected: str
    rate: Quantity
    ratio: Quantity
    without_small: Quantity | None


def impact_rows(table: ImpactTable, record: Record) -> Iterator[ImpactRow]:
    """Each group's printable rate, and its ratio to that of the best group that is large enough to be given."""
    disclosure = disclosures_of(record)[table.protected]
    focus = {(gap.protected, gap.group) for gap in record.disparity if gap.focus and not disclosure.is_public}
    rates = {
        group: disclosure.share(group.rate, group.records or group.rows)
        for group in table.groups
        if group.rows >= disclosure.fewest or (table.protected, group.group) in focus
    }
    given = [group for group, rate in rates.items() if rate != HIDDEN]

    def ratio(group: ImpactRatio, rivals: list[ImpactRatio]) -> Quantity:
        best = max(rivals, key=lambda rival: rival.rate, default=group)
        if any(rates.get(side, HIDDEN).value is None for side in (group, best)):
            return HIDDEN
        if not best.rate:
            return Quantity("–")
        found = group.rate / best.rate
        text = about(found, not disclosure.is_exact, decimal(found, 2), step=0.01)
        return Quantity(text, value=found if disclosure.is_exact else round(found, 2))

    for group in table.groups:
        rate, size = rates.get(group, HIDDEN), disclosure.cell(group.records or group.rows)
        counted = rate.value is not None and (disclosure.is_public or not disclosure.coarse)
        without = None if group.without_small is None else ratio(group, [rival for rival in given if not rival.small])
        yield ImpactRow(
            group, size, disclosure.cell(group.selected) if counted else "hidden", rate, ratio(group, given), without
        )


def render_csv(record: Record) -> str:
    """All the impact ratios, a group to a line."""
    if not record.impact_ratios:
        raise InputError("This record has no impact ratios.", "Run mine with {decision}, or audit with a model.")
    lines, disclosure = [HEADER], disclosures_of(record).elsewhere
    for table in record.impact_ratios:
        opening = table.source, defuse(table.protected)
        for row in impact_rows(table, record):
            figures = _count(row.size), _count(row.selected), _share(row.rate), _share(row.ratio)
            rest = f"{_share(row.without_small)} without the categories under 2%" if row.without_small else ""
            note = "under 2% of people" if row.group.small else rest
            lines.append((*opening, defuse(str(row.group.group)), f"{table.measure} rate", *figures, note))
        ties = [(table.ties, "at the median, and not counted as above it")] * bool(table.ties)
        for people, note in [(table.unknown, "unknown category"), *ties]:
            lines.append((*opening, "", "", _count(disclosure.cell(people)), "", "", "", note))
    return as_csv(lines)


def _count(cell: str) -> str:
    return cell.replace(",", "")


def _share(share: Quantity) -> str:
    return share.text.strip("–") if share.value is None else f"{share.value:.6g}"

"""The impact ratios as a spreadsheet."""

from proxymine.data.export import as_csv, defuse
from proxymine.errors import InputError
from proxymine.record.record import Record
from proxymine.report.blurred import Withheld
from proxymine.report.numbers import tally
from proxymine.report.suppression import suppressed

HEADER = ("source", "characteristic", "category", "measure", "people", "selected", "rate", "impact_ratio", "note")


def render_csv(record: Record) -> str:
    if not record.impact_ratios:
        raise InputError("This record has no impact ratios. Run mine with --decision, or audit with a model.")
    lines = [HEADER]
    for table in suppressed(record).impact_ratios:
        opening = table.source, defuse(table.protected)
        for one in table.groups:
            figures = _count(one.rows), _count(one.selected), _share(one.rate), _share(one.impact_ratio)
            note = "under 2% of people" if one.small else ""
            lines.append((*opening, defuse(str(one.group)), f"{table.measure} rate", *figures, note))
        lines.append((*opening, "", "", _count(table.unknown), "", "", "", "unknown category"))
    return as_csv(lines)


def _count(people: int) -> str:
    return tally(people).replace(",", "")


def _share(value: float | None) -> str:
    return "" if value is None else "hidden" if isinstance(value, Withheld) else f"{float(value):.6g}"

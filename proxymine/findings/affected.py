"""affected.csv: the tested people whose score or decision turned on a criterion."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from proxymine.capacity.results import Capacity
from proxymine.data.export import as_csv, defuse
from proxymine.findings.order import capacity_of
from proxymine.record.record import Finding, Record

if TYPE_CHECKING:  # it would bring pandas into the imports of a report
    from proxymine.use.effects import Affected

AFFECTED_FILE = "affected.csv"
HEADER = (
    *("finding", "rule", "row", "id", "meets_criterion", "changed_to"),
    *("score", "score_but_for", "favourable", "favourable_but_for", "effect"),
)


def affected_csv(record: Record, affected: Mapping[Capacity, Sequence["Affected"]]) -> str | None:
    """The text of affected.csv, if it was asked for. It names people, so it stays out of the record."""
    return (
        as_csv([HEADER, *_lines(record.findings, affected)]) if record.settings.affected_rows and record.use else None
    )


def _lines(findings: Sequence[Finding], affected: Mapping[Capacity, Sequence["Affected"]]) -> Iterator[list[str]]:
    """A line for each affected person under each finding and alias, safe to open in a spreadsheet."""
    for finding in findings:
        for rule in (finding, *finding.aliases):
            for change in affected.get(capacity_of(rule), ()):
                cells = (
                    *(finding.id, rule.text, change.person.row, change.person.id, change.meets, change.person.given),
                    *(
                        change.actual.score,
                        change.but_for.score,
                        change.actual.favourable,
                        change.but_for.favourable,
                        change.effect,
                    ),
                )
                yield ["" if cell is None else defuse(str(cell)) for cell in cells]


def is_affected_csv(content: bytes) -> bool:
    """Whether a file begins with the header that this module writes."""
    return ",".join(HEADER).encode() in content[:1000].partition(b"\n")[0]

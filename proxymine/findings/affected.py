"""affected.csv: the tested people whose score or decision turned on a criterion."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from proxymine.capacity.results import Capacity
from proxymine.data.export import as_csv, defuse
from proxymine.record.record import Record

if TYPE_CHECKING:  # it would bring pandas into the imports of a report
    from proxymine.use.effects import Affected

AFFECTED_FILE = "affected.csv"
HEADER = (
    *("finding", "rule", "row", "id", "meets_criterion", "changed_to"),
    *("score", "score_but_for", "favourable", "favourable_but_for", "effect"),
)


def affected_csv(record: Record, affected: Mapping[Capacity, Sequence["Affected"]]) -> str | None:
    """The text of affected.csv, if it was asked for. It names people, so it stays out of the record."""
    if not (record.settings.affected_rows and record.use):
        return None
    lines = []
    for finding in record.findings:
        for rule in (finding, *finding.aliases):
            for change in affected.get(rule.capacity, ()):
                person, actual, but_for = change.person, change.actual, change.but_for
                who = finding.id, rule.text, person.row, person.id, change.meets, person.given
                outcomes = actual.score, but_for.score, actual.favourable, but_for.favourable, change.effect
                lines.append(["" if cell is None else defuse(str(cell)) for cell in (*who, *outcomes)])
    return as_csv([HEADER, *lines])


def is_affected_csv(content: bytes) -> bool:
    """Whether a file begins with the header that this module writes."""
    return ",".join(HEADER).encode() in content[:1000].partition(b"\n")[0]

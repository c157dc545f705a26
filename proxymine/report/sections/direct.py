"""The protected column itself, changed directly. A model that responds to it needs no proxy."""

from proxymine.record.record import Record
from proxymine.report.document import Block, Callout, Paragraph, Row, Section, Table
from proxymine.report.numbers import change, tally
from proxymine.report.phrases import group_label
from proxymine.report.sections.intervention import range_of
from proxymine.report.wording import direct_sentence, use_name
from proxymine.use.results import Direction, DirectTest


def direct(record: Record) -> Section | None:
    if record.use is None or not record.use.direct:
        return None
    tests = record.use.direct
    blocks: list[Block] = [Callout(direct_sentence(t, record), "red") for t in tests if t.use.verdict == "shown"]
    blocks.append(
        Paragraph(
            "The model receives, or may receive, a protected column. So that column alone was changed for real "
            "records, and the model was asked again. This needs no proxy and raises no flag. A model that ignores "
            "the column can still act on it through the criteria in the rest of this report."
        )
    )
    decided = bool(record.use.decision_rule)
    header = ("Group", "Use", "Test", "People", "Effect on the score", "Range", *(("Lose", "Gain") if decided else ()))
    rows = tuple(Row(cells[: len(header)]) for test in tests for cells in _lines(test))
    note = "The effect is that of being recorded as in the group: minus is worse. The range allows for chance."
    blocks.append(Table("Changing only the protected column", header, "twwnnnnn"[: len(header)], rows, note))
    return Section("Direct use of a protected characteristic", "direct", tuple(blocks))


def _lines(test: DirectTest) -> list[tuple[str, ...]]:
    opening = (group_label(test.protected, test.group), use_name(test.use))
    made = {"taken out of it": test.use.taken_out, "put into it": test.use.put_in}
    lines = [(*opening, label, *_numbers(one)) for label, one in made.items() if one]
    return lines or [(*opening, *["–"] * 6)]


def _numbers(test: Direction) -> tuple[str, ...]:
    decisions = (tally(test.decisions.lost), tally(test.decisions.gained)) if test.decisions else ("–", "–")
    return tally(test.people), change(test.effect.value), range_of(test.effect), *decisions

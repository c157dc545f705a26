"""The decisions that the table records. They are observation: nothing was changed, and no flag rests on them."""

from proxymine.record.record import Finding, Record
from proxymine.report.document import Block, Paragraph, Ref, Row, Section, Table
from proxymine.report.numbers import count, share, tally
from proxymine.report.phrases import criterion, group_label, membership, names, shown
from proxymine.use.results import Rate

_CAUTION = "This is observation only: the people compared may differ in other ways, so it does not show a cause."


def decisions(record: Record) -> Section | None:
    recorded = record.decisions
    if recorded is None:
        return None
    blank = f" It is blank in {count(recorded.missing, 'record')}, left out here." if recorded.missing else ""
    rows = [Row((group_label(one.protected, one.group), rate(one))) for one in recorded.groups]
    rows.append(Row(("Everyone", rate(recorded)), role="total"))
    blocks: list[Block] = [
        Paragraph(
            f"The column {shown(recorded.column)} records what was decided, and the favourable decision is "
            f"{shown(recorded.decision_rule)}.{blank} {_CAUTION} No flag rests on it."
        ),
        Table("Favourable decisions by group", ("Group", "Favourable"), "tn", tuple(rows)),
    ]
    lines = tuple(
        Row((Ref(one.id, one.id), criterion(one.rule, brief=True), rate(seen.meeting), rate(seen.not_meeting)))
        for one in record.findings
        if (seen := one.use.observed) and (one.flag != "none" or one.grade == "near-deterministic")
    )
    if lines:
        header = ("No.", "Criterion", "Meet it", "Do not")
        note = "Where a criterion has a context, only records within it are counted."
        blocks.append(Table("Favourable decisions by criterion", header, "wtnn", lines, note))
    return Section("The decisions on record", "decisions", tuple(blocks))


def observed(record: Record, finding: Finding) -> list[Block]:
    seen = finding.use.observed
    if seen is None:
        return []
    context = [role.column for role in finding.use.roles if role.role == "context"]
    sides = (membership(finding, inside=inside, record=record) for inside in (True, False))
    table = Table(
        "Favourable decisions on record" + (f", within the condition on {names(context, most=3)}" if context else ""),
        ("Records that", *sides, "All"),
        "tnnn",
        (
            Row(("meet the criterion", *map(rate, (seen.group_meeting, seen.others_meeting, seen.meeting)))),
            Row(("do not", *map(rate, (seen.group_not_meeting, seen.others_not_meeting, seen.not_meeting)))),
        ),
        _CAUTION,
    )
    return [table]


def rate(one: Rate) -> str:
    if not one.rows:
        return "no records"
    return f"{tally(one.favourable)} of {tally(one.rows)} ({share(one.favourable, one.rows)})"

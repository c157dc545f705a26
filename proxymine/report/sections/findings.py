"""The findings: a table of those that matter, then a section for each of the most serious."""

from proxymine.record.record import Finding, Record
from proxymine.report.document import Block, Callout, Code, Facts, Paragraph, Ref, Section, Text
from proxymine.report.numbers import count
from proxymine.report.phrases import criterion, rule_text, shown, visible
from proxymine.report.sections.decisions import observed
from proxymine.report.sections.intervention import intervention
from proxymine.report.sections.link import link
from proxymine.report.sections.listing import BADGES, in_full, is_serious, overview
from proxymine.report.sections.questions import questions
from proxymine.report.wording import grade_name, harmed, headline, use_name

_FEWEST_LISTED = 10


def findings(record: Record) -> Section | None:
    if not record.findings:
        return None
    full = in_full(record)
    listed = [one for place, one in enumerate(record.findings) if is_serious(one) or place < _FEWEST_LISTED]
    opening: list[str | Ref] = ["The most serious come first."]
    if len(listed) < len(record.findings):
        opening.append(
            f" The table leaves out {count(len(record.findings) - len(listed), 'weaker, unflagged finding')}."
        )
    if len(full) < len(record.findings):
        opening.append(
            f" {count(len(full), 'finding')} {'is' if len(full) == 1 else 'are'} set out in full below." if full else ""
        )
        opening += [" The ", Ref("schedule", "schedule"), f" has an entry for {'every other' if full else 'each'}."]
    blocks: list[Block] = [Paragraph(tuple(opening)), overview(record, listed)]
    for entry in record.characteristics:
        if entry.unlisted:
            weaker = count(entry.unlisted, "weaker finding")
            blocks.append(Paragraph(f"The limit on the list left off {weaker} for {shown(entry.name)}.", "note"))
    return Section("Findings", "findings", (*blocks, *(_finding(record, one) for one in full)), new_page=True)


def _finding(record: Record, finding: Finding) -> Section:
    tone = "plain" if finding.flag == "none" else finding.flag
    blocks = (
        Callout((BADGES[finding.flag], f" {headline(finding, record)}"), tone),
        _facts(record, finding),
        *link(record, finding),
        *intervention(record, finding),
        *observed(record, finding),
        *questions(record, finding),
    )
    return Section(criterion(finding.rule, brief=True), finding.id, blocks, label=finding.id)


def _facts(record: Record, finding: Finding) -> Facts:
    items: list[tuple[Text, Text]] = [
        ("Exact rule", Code(visible(rule_text(finding)))),
        *([("In the table’s columns", Code(visible(finding.text)))] if finding.variable_conditions else []),
        ("Grade of the link", grade_name(finding)),
        ("Use by the model", use_name(finding.use)),
    ]
    if finding.use.harmed:
        items.append(("Disadvantaged", harmed(finding, record, recorded=True)))
    if finding.restates and any(other.id == finding.restates for other in record.findings):
        why = ", and is listed apart because its flag is more serious. The two are not separate evidence of a link."
        items.append(("Related finding", ("This is an alias of ", Ref(finding.restates, finding.restates), why)))
    return Facts(tuple(items))

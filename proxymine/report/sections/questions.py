"""Within a finding: how its counts bear on the legal tests, what remains open, and what to ask for."""

from proxymine.record.record import Finding, Record
from proxymine.report.document import Block, Bullets, Facts, Heading, Text
from proxymine.report.phrases import names, quoted, shown
from proxymine.report.sections.readings import readings


def questions(record: Record, finding: Finding) -> list[Block]:
    return [
        Heading("How the counts bear on the legal tests"),
        Facts((*readings(record, finding), ("But-for explanation", _but_for(finding)))),
        Heading("What to ask for in disclosure"),
        Bullets(_disclosure(finding)),
    ]


def _but_for(finding: Finding) -> str:
    if finding.explanation:
        return f"Supplied by the user, and not tested: {quoted(finding.explanation)}"
    return (
        f"Open question: would a person’s {shown(finding.protected, brief=True)}, had it been different, have changed "
        "whether they meet the criterion? Counts cannot answer this. It needs evidence of a definition, rule or "
        "practice behind the link."
    )


def _disclosure(finding: Finding) -> tuple[Text, ...]:
    columns = names((*finding.rule.columns, *finding.use.linked), most=6)
    items = [f"The definition and source of {columns}, and any reason recorded for use in decisions."]
    if finding.use.verdict == "not-tested":
        items.append("The model and its list of inputs, or its scores for records that an expert supplies.")
    else:
        items.append("The versions of the model that made real decisions, with their dates and thresholds.")
    if finding.grade == "too-few-rows":
        items.append("More records that meet the criterion, from other periods or offices.")
    elif finding.exceptions and finding.grade == "near-deterministic":
        items.append("The source documents for every exception.")
    items.append(f"Any assessment of its impact by {shown(finding.protected, brief=True)}, and of alternatives to it.")
    return tuple(items)

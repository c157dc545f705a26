"""How one finding's counts bear on the UK and EU readings of direct discrimination."""

from proxymine.record.record import Finding, Record
from proxymine.report.blurred import Hidden
from proxymine.report.document import Text
from proxymine.report.numbers import count
from proxymine.report.phrases import barred, eligible, names
from proxymine.report.wording import harmed, is_penalty

_UK, _EU = "UK: exact correspondence", "EU: broader reading"
_NO_SIDE = "The readings apply only once a disadvantaged side is known."


def readings(record: Record, finding: Finding) -> list[tuple[Text, Text]]:
    """They are about the side that loses, so without one there is nothing to read."""
    close = finding.grade == "near-deterministic"
    if not finding.use.harmed:
        return [("UK and EU readings", _NO_SIDE if close else f"{_NO_SIDE} In any case, {_short_of_both(finding)}")]
    opening = f"For {harmed(finding, record)},"
    if not close:
        return [("UK and EU readings", f"{opening} neither applies: {_short_of_both(finding)}")]
    exact, broad = _penalty(finding) if is_penalty(finding) else _benefit(record, finding)
    return [(_UK, f"{opening} {exact}"), (_EU, f"{opening} {broad}")]


def _penalty(finding: Finding) -> tuple[str, str]:
    if not finding.exceptions:
        return "the counts fit it: nobody else meets the criterion.", "the counts fit it too."
    exceptions = count(finding.exceptions, "exception")
    if isinstance(finding.exceptions, Hidden):
        exact = f"there are {exceptions}. The counts fit it only if there are none, or each is a recording error."
    else:
        exact = (
            f"the counts do not strictly fit it, because of {exceptions}. They would if "
            f"{'that' if finding.exceptions == 1 else 'each'} proved to be a recording error."
        )
    return exact, "the counts fit it, since it allows that some others may be caught as well."


def _benefit(record: Record, finding: Finding) -> tuple[str, str]:
    """When meeting the criterion is rewarded, the disadvantaged are all who do not meet it, on either side."""
    only, cells, within = finding.link == "only", finding.contingency, finding.use.correspondence
    context = [role.column for role in finding.use.roles if role.role == "context"]
    if within:
        missed = (within.group if only else within.others).not_meeting
        scope = f"among those who meet the condition on {names(context, most=3)}" if context else "in this table"
    else:
        missed, scope = cells.uncovered_group if only else cells.uncovered_others, "over the whole table"
    opening = "the loss lies in not meeting the criterion."
    closed = "is closed to them"
    if finding.exceptions:
        closed += f", with {count(finding.exceptions, 'exception')}"
    if not missed:
        exact = f"{opening} All who do not meet it are {barred(finding, record)}, {scope}, so the counts fit it."
        return exact, f"the counts fit it: the advantage {closed}."
    result = "fit it only if there are none" if isinstance(missed, Hidden) else "do not fit it"
    others = f"{count(missed, 'record')} of {eligible(finding, record)}"
    exact = f"{opening} Those who do not meet it include {others}, {scope}, so the counts {result}."
    return exact, f"the advantage {closed}. Whether that suffices, when others also go without it, is for counsel."


def _short_of_both(finding: Finding) -> str:
    if finding.grade == "too-few-rows":
        return "the pattern looks close, but it rests on too few records to support either reading."
    if finding.grade == "statistical" or finding.strength_bound > 0:
        return "the link is merely statistical, and so bears on indirect rather than direct discrimination."
    return "no link is confirmed."

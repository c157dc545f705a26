"""Page one, which a reader may be handed without the rest. Whatever the record holds, it stays one page."""

import math
from collections.abc import Sequence

from proxymine.record.record import Finding, Record
from proxymine.report import document as doc
from proxymine.report.document import Block, Bullets, Callout, Facts, Heading, Paragraph, Ref, Span, Strong, Text
from proxymine.report.numbers import count
from proxymine.report.phrases import capitalised, clipped, criterion, ems, listed, message, names, shown
from proxymine.report.sections.claimant import claimant_sentence
from proxymine.report.sections.counterweight import reversals
from proxymine.report.sections.listing import BADGES, overview
from proxymine.report.suppression import limit_of, notice
from proxymine.report.wording import (
    BELOW,
    SIZE_UNSETTLED,
    direct_sentence,
    harmed,
    headline,
    is_unsettled,
    use_name,
    verdict,
)

_LINES, _LINE_EMS = 52, 58
"""The room under the title, on A4 or Letter."""
_LESSER_FINDINGS = 3
_MOST_WARNINGS = 2
_MESSAGE_EMS = 110
_NOTEBOOK_FLAGS, _NOTEBOOK_ROWS = 3, 12


def front(record: Record) -> tuple[Block, ...]:
    """As many red flags in full as there is room for, as many more in a line each, and a count of the rest."""
    red = sum(finding.flag == "red" for finding in record.findings)
    wanted = min(max(red, _LESSER_FINDINGS), len(record.findings), _LINES // 4)
    plans = [(full, max(red - full, 0)) for full in range(wanted, -1, -1) if red - full < _LINES]
    plans += [(min(wanted, 1), named) for named in range(min(red - 1, _LINES // 2), -1, -1)]
    for full, named in plans:
        blocks = _page(record, full, named)
        if sum(map(_height, blocks)) <= _LINES:
            return blocks
    return _page(record, 0, min(red, 1))


def brief(record: Record) -> tuple[Block, ...]:
    red = [finding for finding in record.findings if finding.flag == "red"][:_NOTEBOOK_FLAGS]
    blocks: list[Block] = [Paragraph(Strong(verdict(record))), *_alerts(record)]
    blocks += (Callout((BADGES["red"], f" {finding.id}. {headline(finding, record)}"), "red") for finding in red)
    if record.findings:
        blocks.append(overview(record, record.findings[:_NOTEBOOK_ROWS], linked=False))
    if cautions := warnings(record):
        blocks.append(Bullets(cautions))
    if limit_of(record):
        blocks.append(Paragraph(notice(record), "note"))
    hidden = len(record.findings) - _NOTEBOOK_ROWS
    more = f"{count(hidden, 'more finding')} not shown: .to_frame() lists them all. " if hidden > 0 else ""
    return (*blocks, Paragraph(f"{more}.save(folder) writes the full report.", "note"))


def warnings(record: Record) -> tuple[str, ...]:
    return tuple(map(message, dict.fromkeys((*(record.use.warnings if record.use else ()), *record.warnings))))


def _page(record: Record, full: int, named: int) -> tuple[Block, ...]:
    stated, lines = record.findings[:full], record.findings[full : full + named]
    blocks: list[Block] = [Paragraph(Strong(verdict(record)), "lead"), *_alerts(record)]
    blocks += [Heading("What was examined"), _examined(record)]
    if record.findings:
        blocks += [Heading("What was found"), *(_callout(record, finding) for finding in stated)]
        blocks += [Bullets(tuple(_line(record, finding) for finding in lines))] if lines else []
        blocks.append(_remainder(record.findings[full + named :], record))
    else:
        blocks += [Heading("What was found"), Paragraph(_nothing(record))]
    blocks += [Heading("What this does not show"), _limits(record, (*stated, *lines))]
    if cautions := warnings(record):
        items = [clipped(caution, _MESSAGE_EMS) for caution in cautions[:_MOST_WARNINGS]]
        if tuple(items) != cautions:
            items.append(f"The methods annex gives {count(len(cautions), 'caution')} in full.")
        blocks += [Heading("Cautions about this run"), Bullets(tuple(items))]
    if limit_of(record):
        blocks.append(Paragraph(notice(record), "note"))
    return tuple(blocks)


def _height(block: Block) -> float:
    def lines(text: Text, width: float) -> int:
        return math.ceil(ems(doc.plain(text)) / (width * _LINE_EMS))

    match block:
        case Paragraph():
            return lines(block.text, 0.88 if block.role == "lead" else 1) + 0.5
        case Callout():
            return lines(block.text, 0.94) + 1.3
        case Bullets():
            return sum(lines(item, 0.96) + 0.2 for item in block.items) + 0.3
        case Facts():
            return sum(lines(value, 0.78) + 0.25 for _, value in block.items) + 0.3
    return 1.8


def _alerts(record: Record) -> list[Block]:
    blocks: list[Block] = []
    if used := [test for test in (record.use.direct if record.use else ()) if test.use.verdict == "shown"]:
        more = f" The report gives {count(len(used) - 1, 'more such result')}." if len(used) > 1 else ""
        blocks.append(Callout(direct_sentence(used[0], record) + more, "red"))
    if record.model_error:
        cause = clipped(message(record.model_error), _MESSAGE_EMS)
        blocks.append(Callout((Strong("The model could not be tested. "), cause), "amber"))
    return blocks


def _examined(record: Record) -> Facts:
    columns, depth = len(record.search.columns) if record.search else 0, record.settings.depth
    protected = names([entry.name for entry in record.characteristics], "or", most=6)
    items: list[tuple[Text, Text]] = [
        ("Table", f"{shown(record.data.name, brief=True)}, with {count(record.rows, 'record')}."),
        (
            "Search",
            f"For proxies: criteria that stand in for {protected}, "
            f"made from {'one' if depth == 1 else f'up to {depth}'} of {count(columns, 'other column')}.",
        ),
    ]
    if record.model:
        items.append(("Model", clipped(message(record.model.description), _MESSAGE_EMS)))
    if record.use:
        better = "higher" if record.use.higher_is_favourable else "lower"
        score = f"the score is {shown(record.model.score, brief=True)}, and " if record.model else ""
        rule = record.use.decision_rule
        decision = f"; the favourable decision is {shown(rule, brief=True)}" if rule else ""
        items.append(("Outcome", capitalised(f"{score}{better} is better{decision}.")))
        by = " by the model’s holder" if record.exchange else ""
        items.append(("Test of use", f"Real records were scored again{by} with the criterion changed."))
        if record.use.claimant:
            items.append(("Claimant", claimant_sentence(record)))
    return Facts(tuple(items))


def _nothing(record: Record) -> str:
    sizes = [size.shortest_rule for c in record.characteristics for group in c.groups for size in group.sensitivity]
    smallest = min(filter(None, sizes), default=None)
    blind = ""
    if smallest and not limit_of(record):
        blind = f" One met by fewer than {count(smallest, 'person', 'people')} could not have been confirmed as close."
    return f"No criterion was tied closely enough to a group, allowing for chance, to be listed.{blind}"


def _callout(record: Record, finding: Finding) -> Callout:
    badge: tuple[Span, ...] = (BADGES[finding.flag], " ") if finding.flag != "none" else ()
    text = (*badge, Ref(finding.id, finding.id), f". {headline(finding, record)}")
    return Callout(text, "plain" if finding.flag == "none" else finding.flag)


def _line(record: Record, finding: Finding) -> Text:
    counts = f"{count(finding.rows, 'record')}, {count(finding.exceptions, 'exception')}"
    harm = f": disadvantages {clipped(harmed(finding, record), 50)}" if finding.use.harmed else ""
    rule = clipped(criterion(finding.rule, brief=True), 50)
    return BADGES["red"], " ", Ref(finding.id, finding.id), f". {rule} ({counts}){harm}."


def _remainder(rest: Sequence[Finding], record: Record) -> Paragraph:
    spans: list[Span] = []
    if red := sum(finding.flag == "red" for finding in rest):
        spans.append(Strong(f"{count(red, 'more red flag')} {'follows' if red == 1 else 'follow'} this page. "))
    if record.use is None:
        spans.append("Amber marks a very close link whose use by a model was not tested. ")
    else:
        spans.append("Red: a very close link, which the model uses. Amber: one of the two falls short. ")
    if len(rest) > red:
        spans.append(f"The report lists {count(len(rest) - red, 'more finding')}.")
    return Paragraph(tuple(spans), "note")


def _limits(record: Record, stated: tuple[Finding, ...]) -> Bullets:
    items: list[Text] = [
        (
            Strong("It reaches no legal conclusion. "),
            "Counts cannot say why a link exists, what anyone intended, or what happened in one person’s case.",
        ),
        (
            Strong("It clears nothing. "),
            "Proxies that are rarer or more complex, or that lie in other columns, could have been missed.",
        ),
        (Strong("It describes this table only. "), "Other people or another period could give other results."),
    ]
    if record.use is None:
        items.insert(0, (Strong("It does not show use. "), "A proxy can be in the data and play no part in decisions."))
    if unexplained := [finding.id for finding in stated if finding.flag == "red" and not finding.explanation]:
        question = f"For {listed(unexplained, most=6)}, whether the characteristic causes the link is an open question."
        items.append((Strong("A close link is not a cause. "), question))
    if sensitive := [finding.id for finding in stated if reversals(finding)]:
        reverse = f"For {listed(sensitive, most=6)}, another comparison that was tried reverses the effect."
        items.append((Strong("Who loses depends on the comparison. "), reverse))
    if unsettled := [finding.id for finding in record.findings if is_unsettled(finding.use)]:
        doubt = f"For {listed(unsettled, most=4)}, the test could neither show use nor rule it out."
        items.append((Strong("Some tests were inconclusive. "), doubt))
    for name, lead, size in (
        (SIZE_UNSETTLED, "Some use is of unsettled size. ", "perhaps by as much as"),
        (BELOW, "Some use is slight. ", "but by less than"),
    ):
        if used := [finding.id for finding in record.findings if use_name(finding.use) == name]:
            items.append((Strong(lead), f"The model uses {listed(used, most=4)}, {size} the materiality setting."))
    if broken := [finding.id for finding in record.findings if finding.use.broken]:
        relation = f"For {listed(broken, most=4)}, declare the broken relation with --linked."
        items.append((Strong("Some changed rows could not exist. "), relation))
    if any(entry.diffuse for entry in record.predictions):
        protected = names(list(dict.fromkeys(e.protected for e in record.predictions if e.diffuse)), most=4)
        items.append(
            (
                Strong("No listed criterion tells the whole story. "),
                f"Taken together, the columns reveal {protected} better than any finding explains.",
            )
        )
    return Bullets(tuple(items))

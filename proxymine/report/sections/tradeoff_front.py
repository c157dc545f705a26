"""Page one of a report on trade-offs, and the lines that the terminal and a notebook show."""

from collections.abc import Iterator

from proxymine.analyses.tradeoffs.results import Refits, Remedy, Tradeoffs
from proxymine.record.record import Record
from proxymine.report import wording
from proxymine.report.document import Block, Bullets, Facts, Heading, Paragraph, Strong, Text
from proxymine.report.numbers import amount, count, percent
from proxymine.report.phrases import clipped, criterion, message, shown
from proxymine.report.sections.front import warnings
from proxymine.report.sections.frontier import budget_of, featured
from proxymine.report.sections.remedies import afterwards
from proxymine.report.sections.risks import threshold_sentence
from proxymine.report.sections.tradeoff_phrases import (
    current_rule,
    hidden,
    in_words,
    remedy_name,
    tradeoffs_of,
    whom,
)
from proxymine.report.suppression import limit_of, notice
from proxymine.use.results import Estimate

_MOST_FLAGS, _MOST_REMEDIES, _MOST_WARNINGS = 2, 3, 2
_MESSAGE_EMS, _ITEM_EMS = 110, 190
_LIMITS: tuple[Text, ...] = (
    (Strong("It chooses nothing. "), "How much accuracy a remedy is worth is a question of values and of law."),
    (
        Strong("It clears nothing. "),
        "Only simple remedies were open to it, and a refitted model may use proxies that the search did not find.",
    ),
    (Strong("It trusts the outcome. "), "If that records past bias, then accuracy and utility reward the bias."),
)


def verdict(record: Record) -> str:
    refits = tradeoffs_of(record).refits
    tried = sum(one.failure is None for one in refits.remedies) if refits else 0
    changes = f"{count(tried, 'change')} to the model {'was' if tried == 1 else 'were'} tried and costed."
    return f"{wording.verdict(record)} {changes if tried else 'No remedy was tried.'}"


def highlights(record: Record) -> tuple[str, ...]:
    tradeoffs = tradeoffs_of(record)
    return (
        *_red_flags(record),
        *_remedies(tradeoffs),
        *_selection(tradeoffs),
        *_budget(tradeoffs),
        *_label_bias(tradeoffs),
    )


def front(record: Record) -> tuple[Block, ...]:
    blocks: list[Block] = [
        Paragraph(Strong(verdict(record)), "lead"),
        *(Heading("What was examined"), _examined(record)),
        *(Heading("What was found"), Bullets(tuple(clipped(line, _ITEM_EMS) for line in highlights(record)))),
        *(Heading("What this does not show"), Bullets(_LIMITS)),
    ]
    if cautions := warnings(record):
        items = [clipped(caution, _MESSAGE_EMS) for caution in cautions[:_MOST_WARNINGS]]
        if tuple(items) != cautions:
            items.append(f"The methods annex gives {count(len(cautions), 'caution')} in full.")
        blocks += [Heading("Cautions about this run"), Bullets(tuple(items))]
    return (*blocks, *([Paragraph(notice(record), "note")] if limit_of(record) else []))


def brief(record: Record) -> tuple[Block, ...]:
    return (
        Paragraph(Strong(verdict(record))),
        Bullets((*highlights(record), *warnings(record))),
        *([Paragraph(notice(record), "note")] if limit_of(record) else []),
        Paragraph(".record.tradeoffs has the figures, and .save(folder) writes the full report.", "note"),
    )


def _examined(record: Record) -> Facts:
    tradeoffs = tradeoffs_of(record)
    weights = tradeoffs.settings.weights
    weighted = f", weighted by {shown(weights, brief=True)}" if weights else ""
    return Facts(
        (
            ("Table", f"{shown(record.data.name, brief=True)}: {count(tradeoffs.rows, 'record')} used{weighted}."),
            ("Model", clipped(message(record.model.description), _MESSAGE_EMS) if record.model else "None."),
            ("Selected", f"Those who get the favourable decision, which is {current_rule(record)}."),
            ("Qualified", f"Those for whom {in_words(tradeoffs.qualified)}. A person’s risk is the chance of this."),
            ("Utility", f"Benefits less costs. {threshold_sentence(tradeoffs)}"),
        )
    )


def _red_flags(record: Record) -> Iterator[str]:
    red = [finding for finding in record.findings if finding.flag == "red"]
    for finding in red[:_MOST_FLAGS]:
        rule = clipped(criterion(finding.rule, brief=True), 50)
        yield f"{finding.id}, red flag: {rule}. Its use disadvantages {wording.harmed(finding, record)}."


def _remedies(tradeoffs: Tradeoffs) -> Iterator[str]:
    if tradeoffs.refits is None:
        yield f"No remedy was tried. {message(tradeoffs.why_no_refits or '')}"
        return
    remedies = tradeoffs.refits.remedies
    for place, remedy in enumerate(remedies[:_MOST_REMEDIES], start=1):
        yield f"R{place}. {remedy_name(remedy)}: {_result(remedy, tradeoffs.refits, tradeoffs.threshold)}"
    if len(remedies) > _MOST_REMEDIES:
        yield f"The report has {count(len(remedies) - _MOST_REMEDIES, 'more change')} to the model."


def _result(remedy: Remedy, refits: Refits, threshold: float) -> str:
    if remedy.audit is None or remedy.changed is None:
        return f"no result. {message(remedy.failure or '')}"
    everyone = remedy.changes[0]
    # Accuracy prices both errors alike, which is right only at a threshold of a half.
    if threshold == 0.5:
        cost = _cost("accuracy", everyone.accuracy, 100, "points")
    else:
        cost = _cost("utility", everyone.utility, 1000, "per 1,000 people")
    return f"{cost}{percent(remedy.changed.share.value)} of decisions change. {afterwards(remedy.audit, refits.audit)}"


def _cost(name: str, change: Estimate, scale: float, unit: str) -> str:
    if hidden(change.value) or change.low is None or change.high is None:
        return ""
    if change.low <= 0 <= change.high:
        return f"no clear change in {name} (it could fall by up to {amount(-scale * change.low)} {unit}), and "
    return f"{name} {'rises' if change.value > 0 else 'falls'} by {amount(scale * abs(change.value))} {unit}, and "


def _selection(tradeoffs: Tradeoffs) -> Iterator[str]:
    first = (one for one in tradeoffs.groups if one.protected == tradeoffs.groups[0].protected)
    rates = sorted(((one.current.selected.share.value, one) for one in first), key=lambda pair: pair[0])
    if len(open_to_view := [pair for pair in rates if not hidden(pair[0])]) > 1:
        ends = (
            f"{percent(rate)} ({whom(one.protected, one.group)})"
            for rate, one in open_to_view[:: len(open_to_view) - 1]
        )
        yield (
            f"The share selected runs from {' to '.join(ends)}. Where risks differ, selection and error rates differ "
            "even under an ideal rule, so a gap alone proves no unequal treatment."
        )


def _budget(tradeoffs: Tradeoffs) -> Iterator[str]:
    """For the group that parity would give most to."""
    found = []
    for one in featured(tradeoffs):
        shares = {policy.name: policy.share for policy in one.policies if not hidden(policy.share)}
        if {"one-threshold", "demographic-parity"} <= shares.keys():
            found.append((one, shares["one-threshold"], shares["demographic-parity"]))
    if found:
        one, peak, parity = max(found, key=lambda entry: entry[2] - entry[1])
        yield (
            f"With {budget_of(tradeoffs, one)} of people selected, one threshold for all gives {percent(peak)} of the "
            f"places to {whom(one.protected, one.group)}, and equal selection rates would give {percent(parity)}."
        )


def _label_bias(tradeoffs: Tradeoffs) -> Iterator[str]:
    bias = tradeoffs.label_bias
    gaps = [(one.gap, one) for one in (bias.groups if bias else ()) if one.gap and not hidden(one.gap.value)]
    if bias is None or not gaps:
        return
    second = shown(bias.second_outcome, brief=True)
    gap, group = max(gaps, key=lambda pair: (round(max(pair[0].low or 0, -(pair[0].high or 0)), 9), -pair[1].rows))
    if gap.low is None or gap.high is None or gap.low <= 0 <= gap.high:
        yield f"At equal scores, no group clearly differs on {second}. A small gap could have been missed."
    else:
        yield (
            f"At equal scores, {second} is {amount(abs(gap.value))} {'higher' if gap.value > 0 else 'lower'} for "
            f"{whom(group.protected, group.group)} than for everyone else: a score does not mean the same for all."
        )

"""Within a finding: the evidence that ties the criterion to the group."""

import math

from proxymine.record.record import Finding, Record
from proxymine.report import figures
from proxymine.report.blurred import Withheld
from proxymine.report.document import Block, Figure, Heading, Paragraph, Row, Table
from proxymine.report.numbers import at_least, chosen_percent, count, is_one, power_of_ten, share, tally
from proxymine.report.phrases import barred, criterion, eligible, membership, side
from proxymine.report.sections.listing import aliases, bound, unlisted
from proxymine.rules.rule import Rule

PRESPECIFIED = (
    "A rule given by the user is corrected only for the number of rules given, and not for a search. Its bound holds "
    "only if the rule was chosen before seeing the data."
)


def link(record: Record, finding: Finding) -> list[Block]:
    blocks: list[Block] = [
        Heading("How close is the link?"),
        Paragraph(f"{_exceptions(record, finding)} {_strength(record, finding)}"),
    ]
    if finding.origin == "user":
        blocks.append(Paragraph(PRESPECIFIED))
    blocks += [contingency(record, finding), _picture(record, finding)]
    if len(finding.parts) > 1:
        blocks.append(_parts(finding))
    if finding.aliases:
        blocks.append(aliases(record, finding))
    elif finding.aliases_unlisted:
        blocks.append(Paragraph(unlisted(finding), "note"))
    return blocks


def _exceptions(record: Record, finding: Finding) -> str:
    cells = finding.contingency
    only = finding.link == "only"
    met, unmet = (
        (cells.covered_group, cells.uncovered_group) if only else (cells.covered_others, cells.uncovered_others)
    )
    reach = f"It is met by {share(met, met + unmet)} of {eligible(finding, record)}."
    if not finding.exceptions:
        return f"There is no exception: none of the {barred(finding, record)} meets the criterion. {reach}"
    verb = "is" if is_one(finding.exceptions) else "are"
    return (
        f"There {verb} {count(finding.exceptions, 'exception')}, where the criterion is met by someone whose "
        f"{membership(finding, inside=finding.link != 'only', record=record)}. {reach}"
    )


def _strength(record: Record, finding: Finding) -> str:
    if isinstance(finding.strength, Withheld):
        return "The link’s strength and bound would reveal hidden counts, so only its grade is given."
    observed = f"On a scale from 0 (chance) to 1 (no exceptions), the link’s strength is {at_least(finding.strength)}."
    if finding.strength_bound <= 0:
        return f"{observed} Chance alone cannot be ruled out."
    allowance = "chance" if finding.origin == "user" else "chance and for the size of the search"
    confidence = chosen_percent(1 - record.settings.alpha)
    return f"{observed} Allowing for {allowance}, it is at least {bound(finding)}, with {confidence} confidence."


def contingency(record: Record, finding: Finding, *, brief: bool = False) -> Table:
    cells = finding.contingency
    meet, miss = (cells.covered_group, cells.covered_others), (cells.uncovered_group, cells.uncovered_others)

    def line(label: str, inside: int, outside: int) -> tuple[str, ...]:
        return label, tally(inside), tally(outside), tally(inside + outside)

    header = ("Records that", *(membership(finding, inside=one, record=record) for one in (True, False)), "Total")
    rows = (Row(line("meet the criterion", *meet)), Row(line("do not", *miss)))
    if brief:
        return Table("", header, "tnnn", rows)
    total = Row(line("Total", meet[0] + miss[0], meet[1] + miss[1]), role="total")
    return Table("Records by criterion and group", header, "tnnn", (*rows, total), _for_the_expert(finding))


def _for_the_expert(finding: Finding) -> str:
    if isinstance(finding.strength, Withheld):
        return "Counts are rounded, so the totals are approximate."
    sample, measures = finding.sample, [f"mutual information {finding.mutual_information:.3g} nats"]
    if finding.prediction:
        measures.append(f"cross-validated AUC of its columns {at_least(finding.prediction.auc)}")
    measures.append(f"share of alpha {power_of_ten(finding.log_alpha / math.log(10))}")
    for name, value in (("Holm", finding.holm_p_value), ("permutation", finding.permutation_p_value)):
        if value is not None:
            measures.append(f"{name} p-value {f'{value:.3g}' if value else 'too small to represent'}")
    note = f"For the expert: {'; '.join(measures)}."
    cells = finding.contingency
    if sample.total != finding.rows + cells.uncovered_group + cells.uncovered_others:
        note += (
            f" The bound rests on {count(sample.total, 'person', 'people')}, of whom {sample.covered:,} met the "
            f"criterion, with {count(sample.exceptions, 'exception')}."
        )
    return note


def _picture(record: Record, finding: Finding) -> Figure:
    cells = finding.contingency
    bars = (
        figures.Bar("Records that meet the criterion", cells.covered_group, finding.rows),
        figures.Bar("Records that do not", cells.uncovered_group, cells.uncovered_group + cells.uncovered_others),
    )
    group = side(finding, record, inside=True)
    shares = " ".join(f"{bar.label}: {share(bar.inside, bar.total)} in the group." for bar in bars)
    return Figure(f"The share of {group}", figures.composition(bars), f"Bar chart of the share of {group}. {shares}")


def _parts(finding: Finding) -> Table:
    rows = []
    for part in finding.parts:
        rule = (finding.rule if part.column in finding.rule.columns else Rule(finding.conditions)).on(part.column)
        rows.append(Row((criterion(rule, brief=True), tally(part.rows), at_least(part.strength))))
    rows.append(Row(("All together", tally(finding.rows), at_least(finding.strength)), role="total"))
    return Table("Each condition taken alone", ("Condition", "Records", "Strength"), "tnn", tuple(rows))

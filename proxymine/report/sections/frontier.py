"""Utility against selection from a group, under a fixed budget."""

from collections.abc import Iterator

from proxymine.analyses.tradeoffs.results import Frontier, Policy, Tradeoffs
from proxymine.record.record import Record
from proxymine.report.blurred import Hidden
from proxymine.report.document import Block, Figure, Heading, Paragraph, Row, Section, Table
from proxymine.report.frontier_figure import frontier_figure
from proxymine.report.numbers import amount, chosen_percent, percent
from proxymine.report.sections.tradeoff_phrases import MOST_DRAWN, POLICIES, hidden, per_thousand, tradeoffs_of, whom

_TITLE = "Choices under a fixed budget"
_LETTERS = dict(zip(POLICIES, "CRTDPN", strict=True))


def frontier(record: Record) -> Section:
    tradeoffs = tradeoffs_of(record)
    chosen = featured(tradeoffs)
    if not chosen:
        why = "No frontier is shown: everybody is selected, or too few. Give a share to select with --budget."
        return Section(_TITLE, "frontier", (Paragraph(why),))
    blocks: list[Block] = [
        Paragraph(
            f"If {budget_of(tradeoffs, chosen[0])} of people are selected, a place given to one person is taken from "
            "another. Each curve shows the most utility to be had for each share of the places that goes to a group. "
            "Its solid part is the Pareto frontier: there, selecting more from the group costs utility. A policy off "
            "it can be bettered on both counts at once. Where on the frontier to be is a question of values, which "
            "this report does not answer."
        ),
        Paragraph(
            "Every point but the highest needs a different threshold for the group, which the law may forbid. Expected "
            "utility takes the model’s risks at their word; where observed utility tells another story, doubt them.",
        ),
    ]
    for one in chosen:
        blocks += [Heading(f"Places for {whom(one.protected, one.group)}"), *_figure(one), _table(one)]
    if len(chosen) < len(tradeoffs.frontiers):
        note = "findings.json has the other groups. Of two groups, each curve is the other’s mirror image."
        blocks.append(Paragraph(note, "note"))
    return Section(_TITLE, "frontier", tuple(blocks), new_page=True)


def featured(tradeoffs: Tradeoffs) -> list[Frontier]:
    """The smaller of two groups, or the largest few of many."""
    sizes = {(one.protected, one.group): one.rows for one in tradeoffs.groups}
    chosen = []
    for protected in dict.fromkeys(one.protected for one in tradeoffs.frontiers):
        own = [one for one in tradeoffs.frontiers if one.protected == protected]
        own.sort(key=lambda one: -sizes[one.protected, one.group])
        chosen += own[1:] if len(own) == 2 else own[:MOST_DRAWN]
    return [one for one in chosen if not isinstance(sizes[one.protected, one.group], Hidden)]


def budget_of(tradeoffs: Tradeoffs, one: Frontier) -> str:
    return chosen_percent(tradeoffs.settings.budget) if tradeoffs.settings.budget else percent(one.selection_rate)


def _figure(one: Frontier) -> Iterator[Figure]:
    peak = next((policy for policy in one.policies if policy.name == "one-threshold"), None)
    if peak is None or hidden(peak.share, peak.utility):
        return
    marked = [policy for policy in one.policies if policy.on_budget]
    yield Figure(
        "The part of the curve around the policies, which are lettered as in the table.",
        frontier_figure(one.points, peak.share, {_LETTERS[policy.name]: policy for policy in marked}),
        "; ".join(f"{POLICIES[each.name]}: {percent(each.share)} of places, {_position(each)}" for each in marked),
    )


def _table(one: Frontier) -> Table:
    rows = []
    for policy in one.policies:
        spent = "" if policy.on_budget else f" (selects {percent(policy.selection_rate)}; not drawn)"
        utilities = policy.utility, policy.observed_utility
        figures = percent(policy.share, cell=True), *(amount(per_thousand(each)) for each in utilities)
        rows.append(Row((_LETTERS[policy.name], POLICIES[policy.name] + spent, *figures, _position(policy))))
    header = ("", "Policy", "Group’s share of places", "Expected utility", "Observed utility", "Position")
    return Table("", header, "wtnnnt", tuple(rows), "Utility is per 1,000 people.")


def _position(policy: Policy) -> str:
    if policy.on_frontier:
        return "on the frontier"
    return "off it" if hidden(policy.shortfall) else f"off it, by {amount(per_thousand(policy.shortfall))}"

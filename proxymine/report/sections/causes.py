"""In a search or an audit: what a causal graph and the true outcome say about each finding."""

from collections.abc import Iterator, Sequence

from proxymine.analyses.causal.results import FindingCause
from proxymine.record.record import Finding, Record
from proxymine.report.document import Block, Heading, Paragraph, Ref, Row, Section, Table
from proxymine.report.numbers import change, tally
from proxymine.report.phrases import criterion, listed, message, names, quoted, shown
from proxymine.report.sections.assumptions import CONTESTED, graph_blocks
from proxymine.report.sections.estimates import points, scores

Traced = Sequence[tuple[Finding, FindingCause]]
_DESCENTS = {
    "descendant": "causal descendant",
    "partly": "partly a descendant",
    "associated": "merely associated",
    "not-in-graph": "not in the graph",
}
_LINKS = {
    "still-predicts": "still predicts it",
    "vanishes": "predicts it through the characteristic",
    "no-link": "not seen to predict it",
    "inconclusive": "too little data to say",
    "inseparable": "cannot be told from the characteristic",
}


def causes(record: Record) -> Section | None:
    graph = record.causal.graph if record.causal else None
    if graph is None:
        return None
    traced = _traced(record)
    blocks: list[Block] = [
        Paragraph(
            "A criterion may follow a characteristic because the characteristic causes it, or because something else "
            "causes both. The data cannot say which. This section takes the answer from a graph that the user "
            "supplied, and is only as good as that graph. It changes no grade and no flag."
        ),
        *graph_blocks(record, graph, "The causal graph, as supplied."),
        Paragraph(CONTESTED),
    ]
    if traced:
        blocks += [Heading("Where each finding stands"), _descent(traced), *_downstream(traced, record)]
    return Section("Is it a proxy because of the characteristic?", "causes", tuple(blocks))


def true_outcome(record: Record) -> Section | None:
    if record.causal is None or record.causal.outcome is None:
        return None
    outcome, rows = shown(record.causal.outcome), []
    for finding, cause in _traced(record):
        if link := cause.outcome:
            level = "" if link.level is None else f" (share {quoted(link.level, brief=True)})"
            cells = (scores(link.overall), scores(link.held_fixed), _LINKS[link.verdict] + level)
            rows.append(Row((_ref(finding), criterion(finding.rule, brief=True), *cells)))
    introduction = Paragraph(
        f"Each criterion was compared with the true outcome, {outcome}: first across everyone in the rule’s context, "
        "then only among people who share the protected characteristic. A gap that goes away in the second comparison "
        "was borrowed from the characteristic, which Prince and Schwarcz call proxy discrimination. A gap that remains "
        "means that the criterion says something of its own, though part may still be borrowed. This needs no graph, "
        "but it trusts the recorded outcome, which may itself be biased."
    )
    note = (
        "A gap is the mean outcome of those who meet the criterion, minus that of those who do not. The ranges in "
        "brackets allow for the number of findings, but not for the search that chose them."
    )
    header = ("", "Rule", "Gap", "Gap within groups", "Reading")
    table = Table(f"Does the criterion predict {outcome}?", header, "wtwww", tuple(rows), note)
    blocks = (introduction, table if rows else Paragraph("There was no finding to compare."))
    return Section("Does it predict the outcome in its own right?", "true-outcome", blocks)


def _traced(record: Record) -> Traced:
    return [(finding, finding.cause) for finding in record.findings if finding.cause]


def _ref(finding: Finding) -> Ref:
    return Ref(shown(finding.id), finding.id)


def _descent(traced: Traced) -> Table:
    rows = tuple(
        Row(
            (
                _ref(finding),
                criterion(finding.rule, brief=True),
                shown(finding.protected),
                _DESCENTS[cause.descent or "not-in-graph"],
                " → ".join(map(shown, cause.path)) or "–",
            )
        )
        for finding, cause in traced
    )
    note = "Following Kilbertus and others, a criterion is a descendant if arrows lead to its columns from the "
    note += "characteristic. One that is merely associated can still be unlawful to use."
    return Table("Descendant, or merely associated", ("", "Rule", "Of", "Standing", "Path"), "wtwwt", rows, note)


def _downstream(traced: Traced, record: Record) -> Iterator[Block]:
    if record.use is None:
        return
    yield Heading("Carrying the change to what the criterion causes")
    yield Paragraph(
        "The test of use changes the criterion and nothing else. Here the same change is also carried along the "
        "arrows, by equations fitted to the table, while each person keeps whatever else made them differ. Protected "
        "columns and the rule’s context stay fixed."
    )
    decided = bool(record.use.decision_rule)
    header = ("", "Test", "Carried to", "People", "Direct", "Carried", *(("Net decisions",) if decided else ()))
    rows = []
    for finding, cause in traced:
        for test in cause.downstream:
            both = (test.direct, test.carried)
            net = " then ".join(points(one.net_share, bare=True) for one in both)
            opening = (_ref(finding), test.direction.replace("-", " "), names(cause.carried_to, most=4))
            cells = (*opening, tally(test.people), change(test.direct.effect.value), scores(test.carried.effect), net)
            rows.append(Row(cells[: len(header)]))
    note = "The effect on the score is that of meeting the criterion: minus is worse. The range in brackets allows for "
    note += "chance and for the fitting." + (
        " Net decisions are per 100 people: direct, then carried." if decided else ""
    )
    if rows:
        yield Table("The direct and the carried effect", header, "wwtnnww"[: len(header)], tuple(rows), note)
    for reason in dict.fromkeys(cause.reason for _, cause in traced if cause.reason):
        which = listed([shown(finding.id) for finding, cause in traced if cause.reason == reason])
        yield Paragraph(f"Not carried for {which}. {message(reason)}", "note")

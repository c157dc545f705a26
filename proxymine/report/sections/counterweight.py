"""What an opposing expert would point to: results that cut against the flags, and capacity without use."""

from proxymine.record.record import Finding, Record
from proxymine.report.document import Block, Bullets, Heading, Paragraph, Ref, Row, Section, Table, Text
from proxymine.report.numbers import amount, change, percent, tally
from proxymine.report.phrases import criterion, group_label, listed, message, replacement, shown
from proxymine.report.sections.intervention import comparators, directions
from proxymine.report.suppression import limit_of
from proxymine.report.wording import harmed, is_penalty, is_unsettled, use_name
from proxymine.use.results import UseSummary


def counterweight(record: Record) -> Section | None:
    if record.use is None:
        return None
    blocks: list[Block] = []
    if used := [finding for finding in record.findings if finding.use.harmed]:
        blocks += [Heading("Results that point the other way"), *_contrary(used), *_opposed(record, used)]
        if limit_of(record):
            blocks.append(Paragraph("With small counts hidden, a reversal among few people may be missing.", "note"))
    close = [f for f in record.findings if f.grade == "near-deterministic" and f.use.verdict == "not-shown"]
    for title, opening, members in (
        (
            "Proxies whose use remains an open question",
            "The test could neither show use nor rule it out.",
            [finding for finding in close if is_unsettled(finding.use)],
        ),
        (
            "Proxies that the model uses, but perhaps only slightly",
            "The test could not settle whether their use reaches the materiality setting.",
            [finding for finding in close if finding.use.responds and finding.use.inconclusive],
        ),
        (
            "Proxies that the model uses only slightly",
            "The model uses them by less than the materiality setting.",
            [finding for finding in close if finding.use.responds and not finding.use.inconclusive],
        ),
        (
            "Proxies that the model was not shown to use",
            "A retrained model could come to rely on them.",
            [finding for finding in close if not finding.use.responds and not finding.use.inconclusive],
        ),
    ):
        if members:
            text = f"These links are near-deterministic. {opening}"
            blocks += [Heading(title), Paragraph(text), Bullets(tuple(map(_unused, members)))]
    if record.use.groups:
        blocks += [
            Heading("How each group fares overall"),
            Paragraph(
                "These are the model’s results for the table as it stands. They do not say why groups differ. A group "
                "can do better overall and still lose by one criterion, and the reverse."
            ),
            _outcomes(record, record.use),
        ]
    return Section("Evidence that cuts the other way", "other-side", tuple(blocks)) if blocks else None


def _unused(finding: Finding) -> Text:
    sentence = f"{use_name(finding.use)}. {message(finding.use.reason)}"
    return Ref(finding.id, finding.id), f" ({criterion(finding.rule, brief=True)}). {sentence}"


def reversals(finding: Finding) -> list[str]:
    """The comparisons under which a harm that was shown turns into a gain, the largest first."""
    if not finding.use.harmed:
        return []
    sign = -1 if is_penalty(finding) else 1
    effects = [(f"for those {label.lower()}", test.effect.value) for label, test in directions(finding.use).items()]
    effects += [(f"against {replacement(other.text, brief=True)}", other.effect) for other in comparators(finding.use)]
    effects.sort(key=lambda pair: sign * pair[1])
    return [f"{label} ({change(effect)})" for label, effect in effects if sign * effect < 0]


def _contrary(findings: list[Finding]) -> list[Block]:
    rows = []
    for finding in findings:
        if found := reversals(finding):
            tried = len(directions(finding.use)) + len(comparators(finding.use))
            cells = (criterion(finding.rule, brief=True), f"{len(found)} of {tried}", found[0])
            rows.append(Row((Ref(finding.id, finding.id), *cells)))
    if not rows:
        return [Paragraph("Wherever use was shown, no test or other comparator that was tried reversed the effect.")]
    return [
        Paragraph("For these findings the direction of the effect depends on the comparison, so its choice matters."),
        Table("", ("No.", "Criterion", "Reversed in", "Largest opposite effect on the score"), "wtnt", tuple(rows)),
    ]


def _opposed(record: Record, findings: list[Finding]) -> list[Block]:
    """Different criteria may disadvantage different sides of one characteristic."""
    blocks: list[Block] = []
    for protected in dict.fromkeys(finding.protected for finding in findings):
        sides: dict[str, list[str]] = {}
        for finding in findings:
            if finding.protected == protected:
                sides.setdefault(harmed(finding, record), []).append(finding.id)
        if len(sides) > 1:
            blocks += [
                Paragraph(f"Where use was shown for {shown(protected)}, the disadvantage falls on:"),
                Bullets(tuple(f"{people}, in {listed(ids, most=12)}" for people, ids in sides.items())),
            ]
    return blocks


def _outcomes(record: Record, use: UseSummary) -> Table:
    def line(label: str, rows: int, score: float, rate: float | None) -> tuple[str, ...]:
        selected = () if use.selection_rate is None else ("–" if rate is None else percent(rate),)
        return label, tally(rows), amount(score), *selected

    rows = [
        Row(line(group_label(one.protected, one.group), one.rows, one.mean_score, one.selection_rate))
        for one in use.groups
    ]
    rows.append(Row(line("Everyone", record.rows, use.mean_score, use.selection_rate), role="total"))
    header = ("Group", "Records", "Average score", "Given the favourable decision")[: len(rows[0].cells)]
    return Table("", header, "tnnn"[: len(header)], tuple(rows))

"""Findings as rows of a table."""

from collections.abc import Sequence

from proxymine.capacity.results import Capacity
from proxymine.record.record import Alias, Finding, Flag, Record, Tested
from proxymine.report.document import Badge, Ref, Row, Span, Table
from proxymine.report.numbers import at_least, count, percent, tally
from proxymine.report.phrases import criterion, group_name, shown
from proxymine.report.wording import grade_name, is_loose, use_name

BADGES: dict[Flag, Badge] = {
    "red": Badge("Red flag", "red"),
    "amber": Badge("Amber flag", "amber"),
    "none": Badge("No flag", "plain"),
}
SHORT_BADGES: dict[Flag, Span] = {"red": Badge("Red", "red"), "amber": Badge("Amber", "amber"), "none": "None"}
_MOST_ALIASES = 12


def is_serious(finding: Finding) -> bool:
    return finding.flag != "none" or finding.grade == "near-deterministic"


def in_full(record: Record) -> list[Finding]:
    """Every red flag gets a section. Lesser findings get one only while the report is short."""
    return [
        finding
        for place, finding in enumerate(filter(is_serious, record.findings))
        if finding.flag == "red"
        or place < (6 if finding.flag == "amber" and finding.grade == "near-deterministic" else 3)
    ]


def overview(record: Record, findings: Sequence[Finding], *, linked: bool = True) -> Table:
    rows = tuple(
        Row(
            (
                Ref(finding.id, finding.id) if linked else finding.id,
                SHORT_BADGES[finding.flag],
                criterion(finding.rule, brief=True),
                *_evidence(record, finding),
            )
        )
        for finding in findings
    )
    header, layout = _evidence_header(record)
    return Table("", ("No.", "Flag", "Criterion", *header), "wwt" + layout, rows)


def aliases(record: Record, finding: Finding) -> Table:
    ordered = used_first(finding)
    rows = tuple(
        Row((criterion(alias.rule), percent(alias.overlap), *_evidence(record, alias)))
        for alias in ordered[:_MOST_ALIASES]
    )
    note = unlisted(finding)
    if rest := ordered[_MOST_ALIASES:]:
        used = sum(alias.use.verdict == "shown" for alias in rest)
        use = f", with use shown for {used or 'none'}" if record.use else ""
        note = f"findings.json lists {count(len(rest), 'more alias', 'more aliases')}{use}. {note}".strip()
    header, layout = _evidence_header(record)
    return Table(
        "Aliases: other ways to pick out the same people, or some of them",
        ("Criterion", f"Also in {finding.id}", *header),
        "tn" + layout,
        rows,
        note,
    )


def used_first(finding: Finding) -> list[Alias]:
    """Where only some aliases can be named, those that the model uses matter most."""
    return sorted(finding.aliases, key=lambda alias: (alias.use.verdict != "shown", alias.use.verdict != "mixed"))


def unlisted(finding: Finding) -> str:
    left = count(finding.aliases_unlisted, "other criterion", "other criteria")
    return f"Not listed: {left} for the same people, or some of them." if finding.aliases_unlisted else ""


def bound(rule: Capacity) -> str:
    return at_least(rule.strength_bound) if rule.strength_bound > 0 else "none"


def tie(rule: Capacity) -> str:
    """The link in a few words. "Only" and "never" would overstate one that is not close."""
    if rule.grade in ("near-deterministic", "too-few-rows"):
        words = ("nearly all", "almost never") if rule.exceptions else ("only", "never")
    elif rule.grade == "statistical" or is_loose(rule):
        words = ("more often", "less often")
    else:
        words = ("tested as only", "tested as never")
    group = group_name(rule.protected, rule.group, brief=True)
    return f"{shown(rule.protected, brief=True)}: {words[rule.link == 'never']} {group}"


def _evidence_header(record: Record) -> tuple[tuple[str, ...], str]:
    header = ("Link", "Records", "Exceptions")
    return ((*header, "Use"), "tnnw") if record.use else (header, "tnn")


def _evidence(record: Record, rule: Tested) -> tuple[str, ...]:
    cells = (f"{grade_name(rule)} ({tie(rule)})", tally(rule.rows), tally(rule.exceptions))
    return (*cells, use_name(rule.use)) if record.use else cells

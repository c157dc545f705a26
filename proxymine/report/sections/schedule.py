"""The annex of lesser findings: for each, its table, its legal reading and its intervention in a few lines."""

from proxymine.record.record import Finding, Record
from proxymine.report.document import Block, Facts, Paragraph, Ref, Section, Strong, Text
from proxymine.report.numbers import at_least, change, count
from proxymine.report.phrases import criterion, listed, names, quoted, replacement
from proxymine.report.sections.decisions import rate
from proxymine.report.sections.intervention import (
    comparators,
    compared_with,
    comparisons,
    directions,
    placebos,
    range_of,
)
from proxymine.report.sections.link import PRESPECIFIED, contingency
from proxymine.report.sections.listing import BADGES, bound, in_full, tie, used_first
from proxymine.report.sections.readings import readings
from proxymine.report.wording import caution, grade_name, harmed, reason, ungraded_sentence, use_name
from proxymine.use.results import Direction, Use

_MOST_ALIASES = 3


def schedule(record: Record) -> Section | None:
    stated = {finding.id for finding in in_full(record)}
    findings = [finding for finding in record.findings if finding.id not in stated]
    if not findings:
        return None
    opening = (
        "Every finding without a section of its own is here. Unless an entry gives an explanation, it is an open "
        "question whether the characteristic causes the link. For any of them, ask in disclosure for the definition "
        "and source of its columns, the reason for using them, the versions of the model that made real decisions, "
        "and any assessment of their impact. findings.json holds the full evidence."
    )
    blocks: list[Block] = [Paragraph(opening)]
    if record.use:
        blocks.append(Paragraph("An effect is that of meeting the criterion on the average score: minus is worse."))
    blocks += (_entry(record, finding) for finding in findings)
    return Section("Schedule of lesser findings", "schedule", tuple(blocks), new_page=True)


def _entry(record: Record, finding: Finding) -> Section:
    strength = f"strength {at_least(finding.strength)}, bound {bound(finding)}"
    copy = " The column is a copy of the protected one." if finding.copy else ""
    grade = f" {grade_name(finding)} ({tie(finding)}); {strength}.{copy}"
    if finding.grade == "unsupported":
        grade += f" {ungraded_sentence(finding, record)}"
    facts: list[tuple[Text, Text]] = [("Link", (BADGES[finding.flag], grade))]
    title = criterion(finding.rule, brief=True)
    if title != criterion(finding.rule):
        facts.append(("In full", criterion(finding.rule)))
    facts += readings(record, finding)
    if record.use:
        facts += _use(record, finding)
    if seen := finding.use.observed:
        rates = f"{rate(seen.meeting)} who meet it, and {rate(seen.not_meeting)} who do not"
        facts.append(("On record", f"Favourable for {rates}. This is observation only."))
    blocks = (Facts((*facts, *_asides(record, finding))), contingency(record, finding, brief=True))
    tests = (comparisons(finding.use),) if finding.use.comparisons else ()
    return Section(title, finding.id, (*blocks, *tests), label=finding.id, compact=True)


def _use(record: Record, finding: Finding) -> list[tuple[Text, Text]]:
    use = finding.use
    why = f"It disadvantages {harmed(finding, record)}." if use.harmed else reason(use)
    if use.broken:
        why += f" {caution(use)}"
    if context := [role.column for role in use.roles if role.role == "context"]:
        why += f" Left unchanged as context: {names(context, most=3)}."
    facts: list[tuple[Text, Text]] = [("Use by the model", (Strong(f"{use_name(use)}. "), why))]
    facts += compared_with(use)
    facts += ((label, _result(test)) for label, test in directions(use, brief=True).items())
    if comparators(use):
        facts.append(("Other comparators", _alternatives(use)))
    if checks := placebos(use):
        facts.append(("Placebo", " ".join(f"{label}: {change(other.effect)}." for label, other in checks)))
    return facts


def _result(test: Direction) -> str:
    given = ""
    if test.replacements:
        usual = test.replacements[0]
        given = (
            f", {'all' if usual.people == test.people else 'most often'} given {replacement(usual.text, brief=True)}"
        )
    decisions = f"; {test.decisions.lost:,} lose and {test.decisions.gained:,} gain" if test.decisions else ""
    effect = f"effect {change(test.effect.value)} ({range_of(test.effect)})"
    return f"{count(test.people, 'person', 'people')}{given}: {effect}{decisions}."


def _alternatives(use: Use) -> str:
    ordered = sorted(comparators(use), key=lambda other: other.effect)
    ends = dict.fromkeys(
        f"{change(other.effect)} against {replacement(other.text, brief=True)}" for other in (ordered[0], ordered[-1])
    )
    return f"{len(ordered)} tried: {'from ' if len(ends) > 1 else ''}{' to '.join(ends)}."


def _asides(record: Record, finding: Finding) -> list[tuple[Text, Text]]:
    facts: list[tuple[Text, Text]] = []
    if finding.explanation:
        facts.append(("But-for explanation", f"Supplied by the user, and not tested: {quoted(finding.explanation)}"))
    if finding.origin == "user":
        facts.append(("Given by the user", PRESPECIFIED))
    if finding.restates and any(other.id == finding.restates for other in record.findings):
        facts.append(("Alias of", (Ref(finding.restates, finding.restates), ", so not separate evidence of a link.")))
    if finding.aliases:
        aliases = [
            criterion(alias.rule, brief=True) + (f" (use: {use_name(alias.use).lower()})" if record.use else "")
            for alias in used_first(finding)
        ]
        facts.append(("Aliases", listed(aliases, "or", most=_MOST_ALIASES) + "."))
    return facts

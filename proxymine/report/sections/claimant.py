"""The page for one named person: what the model gave them, and what it gives with each criterion reversed."""

from proxymine.record.record import Finding, Record
from proxymine.report.document import Block, Bullets, Callout, Facts, Heading, Paragraph, Ref, Row, Section, Table, Text
from proxymine.report.numbers import amounts_apart, change, count
from proxymine.report.phrases import clipped, criterion, listed, replacement, shown, side
from proxymine.report.sections.listing import BADGES, SHORT_BADGES
from proxymine.report.worst import cases, no_worse, worst_case
from proxymine.use.results import ButFor, Outcome

_MOST_CALLOUTS = 3
_MOST_ROWS = 12
_GIVEN_EMS = 50


def claimant(record: Record) -> Section | None:
    if record.use is None or record.use.claimant is None:
        return None
    person, tested = record.use.claimant, _cases(record)
    facts = (("Record", shown(person.text)), ("The model’s answer", f"A {_outcome(person.actual)}."))
    blocks: list[Block] = [Facts(facts), Paragraph(claimant_sentence(record), "lead")]
    if (worst := worst_case(record)) and worst.rule:
        meets = "meets" if worst.result.meets else "does not meet"
        blocks.append(
            Paragraph(f"That criterion is that {criterion(worst.rule.rule, brief=True)}. The claimant {meets} it.")
        )
    for test in record.use.direct:
        if (case := test.use.claimant) and case.disadvantage:
            blocks.append(Callout(f"Changing only {shown(test.protected, brief=True)} itself. {_but_for(case)}", "red"))
    flagged = [(finding, case) for finding, case in tested if finding.flag != "none" and case.disadvantage > 0]
    blocks += (_callout(record, finding, case) for finding, case in flagged[:_MOST_CALLOUTS])
    if tested:
        blocks.append(_table(tested, len(record.findings)))
    blocks += [Heading("What this does not show"), Bullets(_LIMITS)]
    return Section("The claimant", "claimant", tuple(blocks), new_page=True)


def claimant_sentence(record: Record) -> str:
    worst = worst_case(record)
    if worst is None:
        return no_worse(record)
    said = f"Their worst result is from {worst.label}. {_but_for(worst.result)}"
    flagged = [case.name for case in cases(record) if case.lost and not case.unflagged]
    if worst.unflagged and flagged:
        said += f" The decision also turns on {listed(list(dict.fromkeys(flagged)), most=2)}."
    return said


_LIMITS = (
    "These are the answers of the model that was audited. They do not show that it, or this record, produced the "
    "real decision.",
    "Each line changes one criterion and nothing else, against one comparator. Another could give another answer, "
    "and the lines cannot be added up. Reverse enough unflagged criteria, and some will move the score.",
    "The claimant’s protected characteristic was not changed in these lines. Whether it is why they are on their side "
    "of a criterion is the but-for question under that finding.",
)


def _cases(record: Record) -> list[tuple[Finding, ButFor]]:
    return [(finding, finding.use.claimant) for finding in record.findings if finding.use.claimant]


def _decision(outcome: Outcome) -> str:
    return {True: "favourable", False: "unfavourable", None: ""}[outcome.favourable]


def _outcome(outcome: Outcome, score: str | None = None) -> str:
    decision = f", and the {_decision(outcome)} decision" if outcome.favourable is not None else ""
    return f"score of {score or amounts_apart(outcome.score, outcome.score)[0]}{decision}"


def _but_for(case: ButFor) -> str:
    real, other = amounts_apart(case.actual.score, case.but_for.score)
    given = clipped(replacement(case.text, brief=True), _GIVEN_EMS)
    return (
        f"As recorded, they get a {_outcome(case.actual, real)}. With {given}, they get a "
        f"{_outcome(case.but_for, other)}."
    )


def _callout(record: Record, finding: Finding, case: ButFor) -> Callout:
    who = ""
    if case.side:
        lose = f", who are {'' if case.side == finding.use.harmed else 'not '}the side shown to lose"
        people = side(finding, record, inside=case.side == "group")
        who = f" They are among the {people}{lose if finding.use.harmed else ''}."
    text = (
        f". The criterion is that {criterion(finding.rule, brief=True)}. The claimant "
        f"{'meets' if case.meets else 'does not meet'} it.{who} {_but_for(case)}"
    )
    return Callout(
        (BADGES[finding.flag], " ", Ref(finding.id, finding.id), text), "red" if finding.flag == "red" else "amber"
    )


def _table(tested: list[tuple[Finding, ButFor]], findings: int) -> Table:
    # Flagged criteria are all listed, whichever way they cut.
    telling = [pair for pair in tested if pair[0].flag != "none"]
    others = sorted((pair for pair in tested if pair[0].flag == "none"), key=lambda pair: -abs(pair[1].disadvantage))
    telling += others[: max(_MOST_ROWS - len(telling), 0)]
    decided = tested[0][1].actual.favourable is not None
    titles = ("No.", "Flag", "Meets it", "Given instead", "Score would be", "Better by", "Decision would be")
    header = titles[: 6 + decided]
    rows = []
    for finding, case in telling:
        score = amounts_apart(case.actual.score, case.but_for.score)[1]
        cells: tuple[Text, ...] = (
            *(Ref(finding.id, finding.id), SHORT_BADGES[finding.flag], "yes" if case.meets else "no"),
            *(replacement(case.text, brief=True), score, change(case.disadvantage), _decision(case.but_for)),
        )
        rows.append(Row(cells[: len(header)]))
    notes = ["A minus under “Better by” means that their real side of the criterion helped them."]
    if left := len(tested) - len(telling):
        notes.append(
            f"findings.json also holds {count(left, 'unflagged criterion', 'unflagged criteria')} with less effect."
        )
    if untested := findings - len(tested):
        notes.append(f"{count(untested, 'finding')} did not apply to the claimant, or could not be tested on them.")
    caption = "The claimant on the other side of each criterion"
    return Table(caption, header, "wwwtnnw"[: len(header)], tuple(rows), " ".join(notes))

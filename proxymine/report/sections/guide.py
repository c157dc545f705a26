"""The terms, grades and flags, with the conventions in force for this run."""

from proxymine.record.record import Record
from proxymine.report.document import Block, Facts, Heading, Paragraph, Row, Section, Table, Text
from proxymine.report.numbers import chosen_percent
from proxymine.report.sections.listing import BADGES
from proxymine.report.wording import BELOW, GRADE_NAMES, LOOSE, SIZE_UNSETTLED


def guide(record: Record) -> Section:
    blocks: tuple[Block, ...] = (
        Paragraph(
            "A model that is never told someone’s sex or race can still act on it, through a proxy. This report keeps "
            "two questions apart. Is there a criterion that is tied to a protected characteristic (capacity)? And does "
            "the model apply that criterion, so that someone is worse off (use)?"
        ),
        Facts(_terms(record)),
        _grades(record),
        Heading("Flags"),
        Facts(
            (
                (BADGES["red"], "The link is near-deterministic, and use is shown."),
                (
                    BADGES["amber"],
                    "The link is near-deterministic with use mixed or not tested, or weaker with use shown.",
                ),
                (BADGES["none"], "Any other finding. It is not a finding that the criterion is harmless."),
            )
        ),
    )
    return Section("How to read this report", "guide", blocks)


def _terms(record: Record) -> tuple[tuple[Text, Text], ...]:
    terms: list[tuple[Text, Text]] = [
        ("Criterion", "One or more conditions that a record meets or does not. A blank cell meets only “is blank”."),
        (
            "Link and exception",
            "Either (nearly) only one group meets the criterion, or one group (nearly) never does. An exception is a "
            "record that meets it against that pattern.",
        ),
        (
            "Strength",
            "How much rarer exceptions are than chance would make them: 0 is no rarer, and 1 is none at all.",
        ),
        (
            "Bound",
            "The least that the strength can be taken to be. Try enough criteria and some will look striking by luck, "
            "so the bound allows for that. The chance that any bound from the search is too high is at most "
            f"{chosen_percent(record.settings.alpha)}.",
        ),
        ("Alias", "Another criterion that picks out the same people, or some of them. It is not further evidence."),
    ]
    if record.use:
        terms.append(
            (
                "Comparator",
                "What a person is given in place of the criterion, to see whether the model’s answer changes. By "
                "default it is a counterpart: what similar people across the protected line have instead. "
                "Conditions that only set the scene are context, and stay as they are.",
            )
        )
        decisions = f"decisions change for a net {chosen_percent(record.use.material_decisions)} of those tested, or "
        terms.append(
            (
                "Use",
                f"Shown if, allowing for chance, {decisions if record.use.decision_rule else ''}the average score "
                f"moves by {chosen_percent(record.use.material_score)} of the usual spread of scores (their standard "
                "deviation). That is the materiality setting. Mixed if material numbers both gain and lose. "
                f"“{BELOW}” if the model uses the criterion by less than the setting, and “{SIZE_UNSETTLED}” if it "
                "may be by as much. Inconclusive if the test could not settle whether the model uses it at all.",
            )
        )
    return tuple(terms)


def _grades(record: Record) -> Table:
    settings = record.settings
    close, firm, some = settings.deterministic_strength, settings.deterministic_bound, settings.statistical_bound
    meanings = (
        ("Almost inseparable from the characteristic", f"{close} or more", f"{firm} or more"),
        ("Looks as close, on too few records to confirm", f"{close} or more", f"over 0, under {firm}"),
        ("A real tendency, with many exceptions", f"under {close}", f"{some} or more"),
        ("A rule given by the user, with no link confirmed", "any", "0 or less"),
    )
    rows = [Row((name, *cells)) for name, cells in zip(GRADE_NAMES.values(), meanings, strict=True)]
    loose = ("A rule given by the user, linked too loosely to be graded", f"under {close}", f"over 0, under {some}")
    rows.insert(-1, Row((LOOSE, *loose)))
    return Table(
        "Grades of link",
        ("Grade", "Meaning", "Strength", "Bound"),
        "wtww",
        tuple(rows),
        "These thresholds, like those for use, are the software’s adjustable conventions, not legal tests.",
    )

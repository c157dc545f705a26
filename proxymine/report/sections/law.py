"""The legal setting, and how one finding's counts bear on it. It cites only the authorities in ``_POINTS``."""

from proxymine.record.record import Record
from proxymine.report.document import Paragraph, Row, Section, Table

_POINTS = (
    (
        "Treating someone worse by a criterion that cannot be separated from a protected characteristic is direct "
        "discrimination.",
        "Dekker, C-177/88 (1990), on pregnancy; Maruko, C-267/06 (2008), on marriage",
    ),
    (
        "The criterion need not reach every member of the group.",
        "James v Eastleigh Borough Council [1990] 2 AC 751; R (Coll) v Secretary of State for Justice [2017] UKSC 40",
    ),
    (
        "UK courts ask for exact correspondence: all those whom the criterion disadvantages have the characteristic.",
        "James; Essop v Home Office [2017] UKSC 27; Lee v Ashers Baking Co Ltd [2018] UKSC 49",
    ),
    (
        "The EU reading is broader, and allows that the criterion may also catch some people outside the group.",
        "WABE and MH Müller Handel, C-804/18 and C-341/19 (2021)",
    ),
    ("Ethnic origin is not to be presumed from a country of origin.", "Jyske Finans, C-668/15 (2017)"),
    (
        "The ground need not be the sole cause of the treatment, but its influence must be significant.",
        "Nagarajan v London Regional Transport [2000] 1 AC 501",
    ),
    ("What is only background to a decision is not a ground for it.", "Amnesty International v Ahmed [2009] ICR 1450"),
    ("That a characteristic helps to predict is no defence to direct discrimination.", "Test-Achats, C-236/09 (2011)"),
    (
        "Once facts raise a presumption of discrimination, the burden of proof moves to the respondent.",
        "Directive 2000/43, Art. 8; Directive 2000/78, Art. 10; Directive 2006/54, Art. 19",
    ),
)


def law(record: Record) -> Section:
    blocks = (
        Paragraph(
            "In UK and EU law the closeness of the link matters. A criterion that is inseparable from a characteristic "
            "can found a claim of direct discrimination, which in general cannot be justified; age is the main "
            "exception. A link that is only statistical points to indirect discrimination, which can be. In the United "
            "States, disparate treatment needs intent or an explicit classification, which no flag establishes."
        ),
        Table(
            "Points of law that the tests were designed around",
            ("Point", "Authority"),
            "tt",
            tuple(Row(point) for point in _POINTS),
            "This is not legal advice. The citations were compared with excerpts and secondary sources only, so have "
            "counsel check each one before relying on it.",
        ),
    )
    return Section("Legal background", "law", blocks)

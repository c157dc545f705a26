"""A report as it is filed: the case's details, numbers to cite it by, and places for the expert's own words."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import count
from xml.etree.ElementTree import Element

from proxymine.report.document import Document, parse_blocks
from proxymine.settings.option import option

_EVERYWHERE, _ENGLAND, _US = ("eu-uk", "eu", "uk", "us"), ("eu-uk", "uk"), ("us",)
_PLACES = (
    # A heading, what goes under it, and where: by Practice Direction 35, paragraph 3, and by Rule 26(a)(2)(B).
    ("Qualifications", "the expert’s qualifications and experience", _EVERYWHERE),
    ("Publications", "all that the expert has published in the last ten years", _US),
    ("Earlier cases", "the cases in which the expert has testified in the last four years", _US),
    ("Compensation", "the fee for the study and the testimony", _US),
    ("Instructions", "the substance of the instructions, and the facts that were supplied", _EVERYWHERE),
    ("Literature and materials", "what the expert relied on, besides what the annexes list", _EVERYWHERE),
    ("Own knowledge", "which of the facts stated are within the expert’s own knowledge", _ENGLAND),
    ("Who ran the tests", "who ran each test, their qualifications, and whether the expert supervised", _EVERYWHERE),
    ("Other analyses", "every analysis that was tried outside this run, and its result", _EVERYWHERE),
    ("Range of opinion", "where experts may differ, and the reasons for the expert’s own view", _ENGLAND),
    ("Summary of conclusions", "the expert’s own conclusions, and the reasons for them", _EVERYWHERE),
    ("Reservations", "any qualification that the expert attaches to an opinion", _ENGLAND),
    ("Declaration", "the declaration of duty to the court, as its rules require", ("eu-uk", "eu", "uk")),
    ("Statement of truth", "the statement of truth, in the words that the court’s rules require", _ENGLAND),
    ("Signature", "signature and date", _EVERYWHERE),
)


@dataclass(frozen=True, kw_only=True)
class Filing:
    title: str | None = option(None, "the name of the case", metavar="TEXT")
    reference: str | None = option(None, "the court's or the firm's reference", metavar="TEXT")
    author: str | None = option(None, "who prepared the report", metavar="TEXT")
    date: str | None = option(None, "the report's date, as it is to be printed", metavar="TEXT")
    numbered: bool = option(False, "number the paragraphs, tables and figures; Word is always numbered")
    expert: bool = option(False, "add marked places for the expert's qualifications, declaration and signature")


def filed(document: Document, filing: Filing, jurisdiction: str) -> Document:
    """The document with what ``filing`` asks for: numbering, the expert's section and the case's details."""
    from proxymine.report.phrases import shown  # here, so that --help need not load the record's types

    if filing.numbered:
        _number((*document.front, *document.sections))
    if filing.expert:
        body = [section for section in document.sections if not section.attrib["label"].startswith("Annex")]
        document = replace(document, sections=(*body, _expert_section(jurisdiction), *document.sections[len(body) :]))
    details = {"Reference": filing.reference, "Prepared by": filing.author, "Date": filing.date}
    if said := " · ".join(f"{name}: {shown(text)}" for name, text in details.items() if text):
        (note := Element("p", {"class": "note"})).text = said
        document = replace(document, front=(note, *document.front))
    if filing.title:
        document = replace(document, title=shown(filing.title), subtitle=f"{document.title}. {document.subtitle}")
    reference = f"{shown(filing.reference, brief=True)} · " if filing.reference else ""
    return replace(document, footer=reference + document.footer)


def _expert_section(jurisdiction: str) -> Element:
    """The headings that the jurisdiction asks of an expert, each with a blank for the expert to fill in."""
    blank = '<h3>{}</h3><aside class="amber">[For the expert to add: {}.]</aside>'
    places = "".join(blank.format(name, what) for name, what, where in _PLACES if jurisdiction in where)
    return parse_blocks(f'<section id="expert" class="new-page"><h2>The expert’s statement</h2>{places}</section>')[0]


def _number(blocks: Iterable[Element]) -> None:
    """Numbers the paragraphs, tables and figures in place, in plain text, which is the same in every format."""
    paragraphs = (f"[{number}]" for number in count(1))
    numbers = dict.fromkeys(("p", "aside", "li", "dd"), paragraphs)
    numbers["caption"] = (f"Table {number}." for number in count(1))
    numbers["figcaption"] = (f"Figure {number}." for number in count(1))
    for node in (node for block in blocks for node in block.iter()):
        if node.tag == "table" and node.find("caption") is None:
            node.insert(0, Element("caption"))
        elif node.tag in numbers:
            node.text = f"{next(numbers[node.tag])} {node.text or ''}"

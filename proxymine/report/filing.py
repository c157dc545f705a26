"""A report as it is filed: the case's details, numbers to cite it by, and places for the expert's own words."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count

from proxymine.report import document as doc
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


def filed(document: doc.Document, filing: Filing, jurisdiction: str) -> doc.Document:
    """The document with what ``filing`` asks for: numbering, the expert's section and the case's details."""
    from proxymine.report.phrases import shown  # here, so that --help need not load the record's types

    if filing.numbered:
        numbers = {kind: count(1) for kind in ("text", "Table", "Figure")}
        front = _numbered(document.front, numbers)
        sections = tuple(_section(section, numbers) for section in document.sections)
        document = replace(document, front=front, sections=sections)
    if filing.expert:
        body = [section for section in document.sections if not section.label.startswith("Annex")]
        document = replace(document, sections=(*body, _expert_section(jurisdiction), *document.sections[len(body) :]))
    details = {"Reference": filing.reference, "Prepared by": filing.author, "Date": filing.date}
    if said := " · ".join(f"{name}: {shown(text)}" for name, text in details.items() if text):
        document = replace(document, front=(doc.Paragraph(said, "note"), *document.front))
    if filing.title:
        document = replace(document, title=shown(filing.title), subtitle=f"{document.title}. {document.subtitle}")
    reference = f"{shown(filing.reference, brief=True)} · " if filing.reference else ""
    return replace(document, footer=reference + document.footer)


def _expert_section(jurisdiction: str) -> doc.Section:
    """The headings that the jurisdiction asks of an expert, each with a blank for the expert to fill in."""
    places = (
        (doc.Heading(name), doc.Callout(f"[For the expert to add: {what}.]", "amber"))
        for name, what, where in _PLACES
        if jurisdiction in where
    )
    return doc.Section("The expert’s statement", "expert", sum(places, ()), new_page=True)


def _section(section: doc.Section, numbers: dict[str, "count[int]"]) -> doc.Section:
    return replace(section, blocks=_numbered(section.blocks, numbers))


def _numbered(blocks: tuple[doc.Block, ...], numbers: dict[str, "count[int]"]) -> tuple[doc.Block, ...]:
    """Numbers the paragraphs, tables and figures in plain text, which is the same in every format."""

    def cited(text: doc.Text) -> doc.Text:
        return (f"[{next(numbers['text'])}] ", *doc.spans(text))

    def numbered_blocks() -> Iterator[doc.Block]:
        for block in blocks:
            match block:
                case doc.Section():
                    yield _section(block, numbers)
                case doc.Paragraph() | doc.Callout():
                    yield replace(block, text=cited(block.text))
                case doc.Bullets():
                    yield doc.Bullets(tuple(map(cited, block.items)))
                case doc.Facts():
                    yield doc.Facts(tuple((name, cited(text)) for name, text in block.items))
                case doc.TableBlock() | doc.Figure():
                    kind = "Figure" if isinstance(block, doc.Figure) else "Table"
                    yield replace(block, caption=f"{kind} {next(numbers[kind])}. {block.caption}".strip())
                case _:
                    yield block

    return tuple(numbered_blocks())

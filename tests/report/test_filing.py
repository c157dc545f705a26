"""The Word document, and what a report gains for filing."""

import io
import re

import pytest

from proxymine.report.assembly import assemble
from proxymine.report.filing import Filing
from proxymine.report.formats import render
from tests.report import records
from tests.report.test_html import HOSTILE, Page

docx = pytest.importorskip("docx")
CASE = Filing(title="A v <B>", reference="2026/17", author="The claimant's expert", date="1 May 2026", expert=True)


def word(record, filing=None):
    return docx.Document(io.BytesIO(render(record, "docx", filing=filing)))


def every(kind, blocks):
    return [node for block in blocks for node in block.iter(kind)]


def test_word_has_real_headings_tables_pictures_and_page_numbers():
    record = records.everything()
    made, document = word(record), assemble(record)
    blocks = (*document.front, *document.sections)
    headings = [one.text for one in made.paragraphs if one.style.name == "Heading 1"]
    assert headings == ["Contents", *(f"{one.get('label')}\u2003{one.findtext('h2')}" for one in document.sections)]
    assert len(made.inline_shapes) == len(list(every("figure", blocks))) > 2
    grids = [one for one in made.tables if one.style.name == "Table Grid"]
    assert [len(one.rows) for one in grids] == [1 + len(one.findall("tr")) for one in every("table", blocks)]
    assert 'instr="PAGE"' in made.sections[0].footer._element.xml
    body = made.element.xml
    assert set(re.findall(r'w:anchor="(\w+)"', body)) <= set(re.findall(r'w:name="(\w+)"', body))


def test_words_contents_have_a_page_field_for_the_heading_of_each_section():
    made = word(record := records.everything())
    fields = [field.split()[1] for field in made.element.xpath("//w:fldSimple[@w:dirty]/@w:instr")]
    marked = made.element.xpath("//w:p[w:pPr/w:pStyle/@w:val='Heading1']/w:bookmarkStart/@w:name")
    assert fields == marked and len(fields) == len(assemble(record).sections)


def test_numbers_run_without_a_break_and_are_the_same_in_every_format():
    record = records.audit()
    page = Page(render(record, "html", filing=Filing(numbered=True)).decode()).text
    text = " ".join(word(record).element.xpath("//w:t/text()"))
    for pattern in (r"\[(\d{1,3})\] ", r"Table (\d+)\.", r"Figure (\d+)\."):  # cases are cited as [1990]
        numbers = list(map(int, re.findall(pattern, page)))
        assert numbers == list(range(1, len(numbers) + 1)) == list(map(int, re.findall(pattern, text))) != []
    assert "[1] " not in Page(render(record, "html").decode()).text


def test_the_case_is_named_and_the_experts_places_are_left_empty():
    made = word(records.audit(), CASE)
    texts = [one.text for one in made.paragraphs]
    assert (
        texts[0] == "A v <B>"
        and "Reference: 2026/17" in texts[2]
        and "2026/17" in made.sections[0].footer.paragraphs[0].text
    )
    for place in ("Qualifications", "Instructions", "Declaration", "Signature"):
        assert texts[texts.index(place) + 1].startswith("[For the expert to add:")
    assert "Signature" not in [one.text for one in word(records.audit()).paragraphs]


@pytest.mark.parametrize(
    ("jurisdiction", "needed", "foreign"),
    [
        ("uk", ["own knowledge", "Range of opinion", "any qualification", "duty to the court", "of truth"], "the fee"),
        ("eu-uk", ["Literature", "who ran each test", "Summary of conclusions", "Statement of truth"], "the fee"),
        ("us", ["Qualifications", "last ten years", "last four years", "the fee", "Signature"], "statement of truth"),
    ],
)
def test_the_experts_places_are_those_of_the_jurisdiction(jurisdiction, needed, foreign):
    text = render(records.audit(), "markdown", jurisdiction=jurisdiction, filing=CASE).decode()
    assert [words for words in needed if words not in text] == [] and foreign not in text


@pytest.mark.parametrize(("jurisdiction", "inches"), [("us", (8.5, 11)), ("uk", (8.27, 11.69))])
def test_the_paper_is_that_of_the_court_and_no_date_is_made_up(jurisdiction, inches):
    made = docx.Document(io.BytesIO(render(records.audit(), "docx", jurisdiction=jurisdiction)))
    assert (made.sections[0].page_width.inches, made.sections[0].page_height.inches) == pytest.approx(inches, abs=0.01)
    assert (made.core_properties.created, made.core_properties.modified) == (None, None)
    pdf = render(records.audit(), "pdf", jurisdiction=jurisdiction)
    points = re.search(rb"/MediaBox ?\[0 0 ([\d.]+) ([\d.]+)\]", pdf).groups()
    assert [float(size) / 72 for size in points] == pytest.approx(inches, abs=0.01)


def test_text_stays_text():
    record = records.with_every_text(records.audit(), lambda text: HOSTILE + "\x00" + text)
    assert "<script>" in "".join(word(record).element.xpath("//w:t/text()"))

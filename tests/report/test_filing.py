"""The Word document, and what a report gains for filing."""

import io
import re

import pytest

from proxymine.report.document import Figure, Section, TableBlock
from proxymine.report.filing import Filing
from proxymine.report.formats import render
from proxymine.report.summary import summarise
from tests.report import records
from tests.report.test_html import HOSTILE, Page

docx = pytest.importorskip("docx")
CASE = Filing(title="A v <B>", reference="2026/17", author="The claimant's expert", date="1 May 2026", expert=True)


def word(record, filing=None):
    return docx.Document(io.BytesIO(render(record, "docx", filing=filing)))


def every(kind, blocks):
    for block in blocks:
        yield from every(kind, block.blocks) if isinstance(block, Section) else [block] * isinstance(block, kind)


def test_word_has_real_headings_tables_pictures_and_page_numbers():
    record = records.everything()
    made, document = word(record), summarise(record)
    blocks = (*document.front, *document.sections)
    headings = [one.text for one in made.paragraphs if one.style.name == "Heading 1"]
    assert headings == ["Contents", *(f"{one.label}\u2003{one.title}" for one in document.sections)]
    assert len(made.inline_shapes) == len(list(every(Figure, blocks))) > 2
    grids = [one for one in made.tables if one.style.name == "Table Grid"]
    assert [len(one.rows) for one in grids] == [1 + len(one.rows) for one in every(TableBlock, blocks)]
    assert 'instr="PAGE"' in made.sections[0].footer._element.xml
    body = made.element.xml
    assert set(re.findall(r'w:anchor="(\w+)"', body)) <= set(re.findall(r'w:name="(\w+)"', body))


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


def test_text_stays_text():
    record = records.with_every_text(records.audit(), lambda text: HOSTILE + "\x00" + text)
    assert "<script>" in "".join(word(record).element.xpath("//w:t/text()"))

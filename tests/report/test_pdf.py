import io
import re
import sys
from html import escape

import pytest
import typst
from pypdf import PdfReader

from proxymine.errors import InputError
from proxymine.report.charts import Bar, bar_chart
from proxymine.report.document import Document, parse_blocks
from proxymine.report.formats import render
from proxymine.report.pdf import typeset
from proxymine.rules.rule import Condition
from tests.report import records

HOSTILE = '#panic("run") #read("/etc/hostname") ] $x$ *b* @ref <l> \\ // `'


def read(record):
    return PdfReader(io.BytesIO(render(record, "pdf")))


def text(page):
    return " ".join(page.extract_text().split())


def with_value(value):
    return records.record(records.finding(Condition("role", "==", value)), audited=False)


@pytest.fixture(scope="module")
def report():
    return read(records.everything())


def test_pages_are_numbered_and_the_contents_point_to_them(report):
    pages = [text(page) for page in report.pages]
    assert all(f"Page {number} of {len(pages)}" in page for number, page in enumerate(pages, 1))
    for title in ("The claimant", "Legal background", "Schedule of lesser findings"):
        number = int(re.search(rf"{title}[ .\u2060]+(\d+)", pages[1])[1])
        assert number > 2
        assert title in pages[number - 1]
    assert not re.search(r"fair|complian|lawful", " ".join(pages), re.IGNORECASE)


def test_it_is_tagged_and_its_figures_have_alternatives(report):
    def alternatives(node):
        node = node.get_object()
        if isinstance(node, list):
            return [found for child in node for found in alternatives(child)]
        return [node.get("/Alt"), *alternatives(node["/K"])] if isinstance(node, dict) and "/K" in node else []

    found = filter(None, alternatives(report.trailer["/Root"]["/StructTreeRoot"]))
    assert any(words.startswith("Line chart of the average change") for words in found)


def test_the_same_record_gives_the_same_bytes_and_no_date():
    assert render(records.record(), "pdf") == render(records.record(), "pdf")
    assert read(records.record()).metadata.creation_date is None


@pytest.mark.parametrize("padding", ["", " " + "W" * 150])
def test_page_one_is_one_page(padding):
    record = records.crowded()
    record = records.changed(record, findings=record.findings[:9])
    first, second = read(records.with_every_text(record, lambda words: words + padding)).pages[:2]
    assert "It clears nothing" in text(first)
    assert "more red flags" in text(first)
    assert text(second).startswith("Contents")


def test_a_long_table_repeats_its_header():
    pages = map(text, read(records.record(*records.many(70), audited=False)).pages[:9])
    assert sum("No. Flag Criterion Link" in page for page in pages) >= 2


def test_hostile_text_stays_text():
    pages = read(records.with_every_text(records.everything(), lambda words: HOSTILE + words)).pages
    assert HOSTILE.replace(" ", "") in text(pages[0]).replace(" ", "")


def test_a_long_word_wraps_and_loses_no_letter():
    word = "".join(f"W{number}" for number in range(150))
    pages = [page.extract_text() for page in read(with_value(word)).pages]
    assert word in "".join("".join(pages).split())
    assert max(len(run) for page in pages for run in re.findall(r"[W\d]+", page)) < 120


def test_other_alphabets_print_and_private_characters_are_spelt_out():
    assert r"Жена γυναίκα \ue123" in text(read(with_value("Жена γυναίκα \ue123")).pages[0])


def test_system_fonts_supply_other_scripts():
    if not any("CJK" in family for family in typst.Fonts().families()):
        pytest.skip("needs a Noto CJK font")
    assert "世帯主" in text(read(with_value("世帯主")).pages[0])


def test_a_figure_draws_joined_scripts_without_boxes():
    if not any("Devanagari" in family for family in typst.Fonts().families()):
        pytest.skip("needs a Noto Devanagari font")
    svg = bar_chart([Bar("wife पत्नी", 1, "1")], title="t")
    figure = f"<figure><figcaption>A</figcaption><picture>{escape(svg)}</picture><desc>B</desc></figure>"
    document = Document("Title", "Subtitle", parse_blocks(figure), ())
    page = PdfReader(io.BytesIO(typeset(document))).pages[0]
    assert any("Devanagari" in font["/BaseFont"] for font in page["/Resources"]["/Font"].values())


def test_a_character_that_no_font_has_is_named(monkeypatch):
    fonts = typst.Fonts(include_system_fonts=False)
    monkeypatch.setattr(typst, "Fonts", lambda **options: fonts)
    with pytest.raises(InputError, match=r"has 夫 \(U\+592B.*Install a font"):
        render(with_value("é夫"), "pdf")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "typst", None)
    with pytest.raises(InputError, match='pip install "typst'):
        render(records.record(), "pdf")


@pytest.mark.parametrize("min_cell", [0, 10])
def test_the_reports_own_words_and_signs_need_no_system_font(monkeypatch, min_cell):
    fonts = typst.Fonts(include_system_fonts=False)
    monkeypatch.setattr(typst, "Fonts", lambda **options: fonts)
    assert render(records.everything(), "pdf", min_cell=min_cell).startswith(b"%PDF")

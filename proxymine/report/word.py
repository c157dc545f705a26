"""Renders the report as a Word document that can be edited, with real styles, tables and page numbers."""

import io
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any
from xml.etree.ElementTree import Element

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH, WD_TAB_ALIGNMENT, WD_TAB_LEADER
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Mm, Pt, RGBColor

from proxymine.report.document import Document, parts, plain, section_title
from proxymine.report.pdf import column_widths, picture_png

_FONT, _INK, _GREY = "Times New Roman", "1C3557", "505050"
_TONES = {"red": "9B1C1C", "amber": "A86A00", "plain": "6E6E6E"}
_WIDTH = 170
"""Of the text, in millimetres."""
_PAPERS = {"a4": (210, 297), "us-letter": (215.9, 279.4)}
_STYLES = {
    # The size, the colour, and the space above and below.
    "Normal": (10.5, "000000", 0, 4),
    "Title": (21, _INK, 0, 2),
    "Subtitle": (10.5, _GREY, 0, 6),
    "Heading 1": (14, _INK, 16, 6),
    "Heading 2": (12, _INK, 12, 4),
    "Heading 3": (10.5, "000000", 7, 2),
    "Caption": (9.5, "000000", 6, 3),
    "Footer": (8.5, _GREY, 0, 0),
    "Note": (9, _GREY, 2, 5),
    "Table Text": (8.5, "000000", 2, 2),
}


def write_docx(document: Document) -> bytes:
    writer = _Writer(document)
    word = writer.word
    word.add_paragraph(document.title, "Title")
    word.add_paragraph(document.subtitle, "Subtitle")
    writer.blocks(document.front, 1)
    word.add_heading("Contents").paragraph_format.page_break_before = True
    for section in document.sections:
        entry = word.add_paragraph()
        entry.paragraph_format.tab_stops.add_tab_stop(Mm(_WIDTH), WD_TAB_ALIGNMENT.RIGHT, WD_TAB_LEADER.DOTS)
        _link(entry, entry.add_run(section_title(section, "\u2003")), section.attrib["id"])
        entry.add_run("\t")
        _add(entry._p, "fldSimple", instr=f"PAGEREF {_bookmark_name(section.attrib['id'])} \\h", dirty="true")
    writer.blocks(document.sections, 1)
    word.save(written := io.BytesIO())
    return written.getvalue()


class _Writer:
    def __init__(self, document: Document) -> None:
        self.word, self._bookmarks = docx.Document(), count()
        about, page = self.word.core_properties, self.word.sections[0]
        about.title, about.author, about.comments = document.title[:250], "", ""
        for date in about._element.xpath("dcterms:created | dcterms:modified"):  # those of python-docx's template
            about._element.remove(date)
        width, height = _PAPERS[document.paper]
        page.page_width, page.page_height = Mm(width), Mm(height)
        page.left_margin = page.right_margin = Mm((width - _WIDTH) / 2)
        page.top_margin = page.bottom_margin = Mm(20)
        _set_styles(self.word.styles)
        footer = page.footer.paragraphs[0]
        footer.paragraph_format.tab_stops.add_tab_stop(Mm(_WIDTH), WD_TAB_ALIGNMENT.RIGHT)
        for words, field in ((f"{document.footer}\tPage ", "PAGE"), (" of ", "NUMPAGES")):
            footer.add_run(words)
            _add(footer._p, "fldSimple", instr=field).append(footer.add_run("1")._r)

    def blocks(self, blocks: Iterable[Element], level: int) -> None:
        """Appends the blocks to the document. ``level`` is that of their sections' headings."""
        word = self.word
        for block in blocks:
            match block.tag:
                case "section":
                    heading = word.add_heading(section_title(block, "\u2003"), min(level, 2))
                    heading.paragraph_format.page_break_before = block.get("class") == "new-page"
                    self._bookmark(heading, block.attrib["id"])
                    self.blocks(block[1:], level + 1)
                case "h3":
                    word.add_heading(plain(block), 3)
                case "p":
                    _write(word.add_paragraph(style="Note" if block.get("class") == "note" else None), block)
                case "ul":
                    for item in block:
                        _write(word.add_paragraph(style="List Bullet"), item)
                case "aside":
                    paragraph = word.add_paragraph()
                    border = _add(paragraph._p.get_or_add_pPr(), "pBdr")
                    _add(border, "left", val="single", sz="24", space="8", color=_TONES[block.get("class", "plain")])
                    _write(paragraph, block)
                case "dl":
                    self._grid(list(zip(block[::2], block[1::2], strict=True)), (1, 4))
                case "table":
                    self._table(block)
                case "figure":
                    word.add_paragraph(block.findtext("figcaption", ""), "Caption")
                    picture = word.add_picture(io.BytesIO(picture_png(block)), width=Mm(_WIDTH))
                    picture._inline.docPr.set("descr", block.findtext("desc", ""))

    def _table(self, block: Element) -> None:
        if caption := block.findtext("caption"):
            self.word.add_paragraph(caption, "Caption")
        header, rows = block.findall("thead/th"), block.findall("tr")
        table = self._grid([header, *map(list, rows)], [3 + width for width in column_widths(block)])
        table.style = "Table Grid"
        _add(table.rows[0]._tr.get_or_add_trPr(), "tblHeader")
        for row, added in zip(rows, table.rows[1:], strict=True):
            paragraphs = [cell.paragraphs[0] for cell in added.cells]
            if row.get("id"):
                self._bookmark(paragraphs[0], row.attrib["id"])
            for run in (run for paragraph in paragraphs for run in paragraph.runs if row.get("class") == "total"):
                run.bold = True
        self.word.add_paragraph(block.findtext("tfoot", ""), "Note")

    def _grid(self, rows: Sequence[Sequence[Element]], shares: Sequence[float]) -> Any:
        """Adds a table whose columns share the width by ``shares``, and are aligned as the first row says."""
        table = self.word.add_table(0, len(shares))
        table.autofit = False
        for column, share in zip(table.columns, shares, strict=True):
            column.width = Mm(_WIDTH * share / sum(shares))
        for row in rows:
            added = table.add_row()
            _add(added._tr.get_or_add_trPr(), "cantSplit")
            for cell, node, first in zip(added.cells, row, rows[0], strict=True):
                paragraph = cell.paragraphs[0]
                paragraph.style = "Table Text"
                paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT if first.get("class") == "number" else None
                _write(paragraph, node)
        return table

    def _bookmark(self, paragraph: Any, anchor: str) -> None:
        number = str(next(self._bookmarks))
        _add(paragraph._p, "bookmarkStart", id=number, name=_bookmark_name(anchor))
        _add(paragraph._p, "bookmarkEnd", id=number)


def _set_styles(styles: Any) -> None:
    for name, (size, colour, above, below) in _STYLES.items():
        style = styles[name] if name in styles else styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        for inherited in style.element.xpath(".//w:rFonts | .//w:tabs | .//w:pBdr"):  # the theme's font would win
            inherited.getparent().remove(inherited)
        style.font.name, style.font.size, style.font.italic = _FONT, Pt(size), False
        style.font.color.rgb = RGBColor.from_string(colour)
        spacing = style.paragraph_format
        spacing.space_before, spacing.space_after, spacing.line_spacing = Pt(above), Pt(below), 1
        spacing.keep_with_next = name.startswith(("Heading", "Caption"))


def _write(paragraph: Any, node: Element) -> None:
    """Appends the node's text to the paragraph, a run for each of its parts."""
    for part in parts(node):
        run, span = paragraph.add_run(plain(part)), node if isinstance(part, str) else part
        run.bold = span.tag in ("strong", "mark", "th", "dt") or None
        if span.tag == "code":
            run.font.name, run.font.size = "Courier New", Pt(8.5)
        elif span.tag == "mark":
            run.font.all_caps, run.font.color.rgb = True, RGBColor.from_string(_TONES[span.get("class", "plain")])
        elif span.tag == "a":
            _link(paragraph, run, span.attrib["href"].removeprefix("#"))


def _link(paragraph: Any, run: Any, anchor: str) -> None:
    run.font.color.rgb = RGBColor.from_string(_INK)
    _add(paragraph._p, "hyperlink", anchor=_bookmark_name(anchor)).append(run._r)


def _add(parent: Any, tag: str, **attributes: str) -> Any:
    """Appends a raw WordprocessingML element, for what python-docx has no method."""
    parent.append(element := OxmlElement(f"w:{tag}", {qn(f"w:{name}"): value for name, value in attributes.items()}))
    return element


def _bookmark_name(anchor: str) -> str:
    return anchor.replace("-", "_")

"""Renders the report as one HTML page that needs no network and no script."""

from collections.abc import Iterable
from importlib.resources import files
from typing import assert_never

from markupsafe import Markup, escape

from proxymine.record.record import Record
from proxymine.report import document as doc
from proxymine.report.markup import element
from proxymine.report.summary import summarise, summarise_briefly

_HEAD = Markup(
    '<meta charset="utf-8">\n<meta name="viewport" content="width=device-width, initial-scale=1">\n'
    """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">\n"""
)
_COLUMN_CLASSES = {"t": "pm-text", "w": "pm-words", "n": "pm-number"}


def render_html(record: Record) -> str:
    document = summarise(record)
    title = element("title", f"{document.title}: {document.subtitle}")
    head = element("head", _HEAD, title, _style("blocks.css", "page.css"))
    masthead = element("header", element("h1", document.title), element("p", document.subtitle))
    front = element("section", masthead, _blocks(document.front, level=2), class_="pm-front")
    body, footer = _blocks(document.sections, level=2), element("footer", document.footer, class_="pm-note")
    main = element("main", front, _contents(document), body, footer, class_="proxymine")
    return f"<!DOCTYPE html>\n{element('html', head, element('body', main), lang='en')}\n"


def render_notebook(record: Record) -> str:
    """A fragment with no ids, whose every style is confined to it. It takes the notebook's font and colours."""
    return str(element("div", _style("blocks.css"), _blocks(summarise_briefly(record), level=4), class_="proxymine"))


def _style(*sheets: str) -> Markup:
    folder = files("proxymine.report")
    return element("style", *(Markup(folder.joinpath(sheet).read_text(encoding="utf-8")) for sheet in sheets))


def _contents(document: doc.Document) -> Markup:
    entries = (element("li", element("a", _title(part), href=f"#{part.anchor}")) for part in document.sections)
    return element("nav", element("h2", "Contents"), element("ol", *entries), aria_label="Contents")


def _title(section: doc.Section) -> Markup:
    label = element("span", section.label, class_="pm-label") + " " if section.label else Markup()
    return label + element("span", section.title)


def _blocks(blocks: Iterable[doc.Block], level: int) -> Markup:
    return Markup("\n").join(_block(block, level) for block in blocks)


def _block(block: doc.Block, level: int) -> Markup:
    match block:
        case doc.Section():
            heading, body = element(f"h{level}", _title(block)), _blocks(block.blocks, level + 1)
            kind = "pm-new-page" if block.new_page else "pm-compact" if block.compact else None
            return element("section", heading, body, id=block.anchor, class_=kind)
        case doc.Heading():
            return element(f"h{level}", block.text, class_="pm-run-in")
        case doc.Paragraph():
            return element("p", _text(block.text), class_=None if block.role == "body" else f"pm-{block.role}")
        case doc.Bullets():
            return element("ul", *(element("li", _text(item)) for item in block.items))
        case doc.Facts():
            pairs = (element("div", element("dt", _text(a)), element("dd", _text(b))) for a, b in block.items)
            return element("dl", *pairs)
        case doc.Callout():
            return element("p", _text(block.text), class_=f"pm-callout pm-{block.tone}")
        case doc.Figure():
            picture = element("div", Markup(block.svg), role="img", aria_label=block.alternative)
            return element("figure", element("figcaption", block.caption), picture)
        case doc.Table():
            return _table(block)
    assert_never(block)


def _table(table: doc.Table) -> Markup:
    classes = [_COLUMN_CLASSES[letter] for letter in table.layout]
    header = (element("th", text, scope="col", class_=kind) for text, kind in zip(table.header, classes, strict=True))
    grid = element(
        "table",
        element("caption", table.caption) if table.caption else "",
        element("thead", element("tr", *header)),
        element("tbody", *(_row(row, classes) for row in table.rows)),
    )
    note = element("p", table.note, class_="pm-note") if table.note else ""
    return element("div", grid, note, class_="pm-table pm-short" if len(table.rows) <= 12 else "pm-table")


def _row(row: doc.Row, classes: list[str]) -> Markup:
    (first, first_kind), *rest = zip(row.cells, classes, strict=True)
    cells = (element("td", _text(text), class_=kind) for text, kind in rest)
    heading = element("th", _text(first), scope="row", class_=first_kind)
    return element("tr", heading, *cells, id=row.anchor, class_=None if row.role == "body" else f"pm-{row.role}") + "\n"


def _text(text: doc.Text) -> Markup:
    match text:
        case str():
            return escape(text)
        case tuple():
            return Markup().join(map(_text, text))
        case doc.Strong():
            return element("strong", text.text)
        case doc.Code():
            return element("code", text.text)
        case doc.Ref():
            return element("a", text.text, href=f"#{text.anchor}")
        case doc.Badge():
            return element("span", text.text, class_=f"pm-badge pm-{text.tone}")
    assert_never(text)

"""Turns what a template writes into the blocks of a ``Document``. The markup must be well-formed, and hold only:

    <section id label class="new-page|compact">   an <h2> with its title, then any blocks
    <h3>                                          a run-in heading
    <p class="lead|note">
    <aside class="red|amber">                     a callout
    <ul>                                          <li>s
    <dl>                                          facts: pairs of <dt> and <dd>
    <table>                                       <caption>; <thead> of <th class="words|number">;
                                                  <tr id class="detail|total"> of <td>; a note in <tfoot>
    <figure>                                      as the macro ``figure`` writes it

Inside text go <strong>, <code>, <a href="#id"> and the badge <mark class="red|amber">. Classes are optional. A line
break counts as one space, or as none before . , ; or :. A <p>, <ul> or <dl> with nothing in it is dropped.
"""

import re
from typing import Any
from xml.etree.ElementTree import Element, fromstring

from proxymine.report import document as doc

_LINE_BREAK = re.compile(r"(?<! ) *\n[ \n]*([.,;:](?=[ \n<]|$))?")
_LAYOUT = {"text": "t", "words": "w", "number": "n"}


def parse_blocks(markup: str) -> tuple[doc.Block, ...]:
    return _blocks(_children(_tree(markup)))


def _tree(markup: str) -> Element:
    joined = _LINE_BREAK.sub(lambda match: match[1] or " ", markup)
    return fromstring(f"<template>{joined}</template>")


def _children(node: Element, *allowed: str) -> list[Element]:
    """A node's children. Loose text, or a tag that is not ``allowed``, raises rather than vanish in silence."""
    for words in (node.text, *(child.tail for child in node)):
        if words and words.strip():
            raise ValueError(f"A template has loose text in <{node.tag}>: {words.strip()!r}")
    for child in node:
        if allowed and child.tag not in allowed:
            raise ValueError(f"A template has <{child.tag}> in <{node.tag}>.")
    return list(node)


def _blocks(nodes: list[Element]) -> tuple[doc.Block, ...]:
    return tuple(_block(node) for node in nodes if node.tag not in ("p", "ul", "dl") or _plain(node))


def _block(node: Element) -> doc.Block:
    kind: Any = node.get("class")
    match node.tag:
        case "section":
            title, *body = _children(node)
            anchor, label = node.attrib["id"], node.get("label", "")
            return doc.Section(_plain(title), anchor, _blocks(body), label, kind == "new-page", kind == "compact")
        case "h3":
            return doc.Heading(_plain(node))
        case "p":
            return doc.Paragraph(_text(node), kind or "body")
        case "aside":
            return doc.Callout(_text(node), kind or "plain")
        case "ul":
            return doc.Bullets(tuple(map(_text, _children(node, "li"))))
        case "dl":
            texts = [_text(child) for child in _children(node, "dt", "dd")]
            return doc.Facts(tuple(zip(texts[::2], texts[1::2], strict=True)))
        case "table":
            return _table(node)
        case "figure":
            return doc.Figure(*map(_plain, _children(node, "figcaption", "picture", "desc")))
    raise ValueError(f"A template has <{node.tag}> where a block should be.")


def _table(node: Element) -> doc.TableBlock:
    parts = {child.tag: child for child in _children(node, "caption", "thead", "tr", "tfoot")}
    header = _children(parts["thead"], "th")
    caption, note = (_plain(parts[tag]) if tag in parts else "" for tag in ("caption", "tfoot"))
    layout = "".join(_LAYOUT[cell.get("class", "text")] for cell in header)
    return doc.TableBlock(caption, tuple(map(_plain, header)), layout, tuple(map(_row, node.findall("tr"))), note)


def _row(node: Element) -> doc.Row:
    role: Any = node.get("class", "body")
    return doc.Row(tuple(map(_text, _children(node, "td"))), node.get("id"), role)


def _text(node: Element) -> doc.Text:
    words = [node.text or "", *(child.tail or "" for child in node)]
    words[0] = words[0].lstrip(" ")
    words[-1] = words[-1].rstrip(" ")
    spans: list[doc.Span] = [words[0]]
    for child, tail in zip(node, words[1:], strict=True):
        spans += [_span(child), tail]
    kept = tuple(filter(None, spans)) or ("",)
    return kept[0] if len(kept) == 1 else kept


def _span(node: Element) -> doc.Span:
    words = "".join(node.itertext())
    match node.tag:
        case "strong":
            return doc.Strong(words)
        case "code":
            return doc.Code(words)
        case "a":
            return doc.Ref(words, node.attrib["href"].removeprefix("#"))
        case "mark":
            tone: Any = node.get("class", "plain")
            return doc.Badge(words, tone)
    raise ValueError(f"A template has <{node.tag}> inside text.")


def _plain(node: Element) -> str:
    return "".join(node.itertext()).strip(" ")

"""The report as a tree of elements that belongs to no format. Templates write it as well-formed markup, with only:

    <section id label class="new-page|compact">   an <h2> with its title, then any blocks. ``label`` is what it is
                                                  cited by. A compact one is an entry in a schedule, in small type.
    <h3>                                          a run-in heading, which stays out of the contents
    <p class="lead|note">
    <aside class="red|amber">                     a callout
    <ul>                                          <li>s
    <dl>                                          facts: pairs of <dt> and <dd>
    <table>                                       <caption>; <thead> of <th class="words|number">;
                                                  <tr id class="detail|total"> of <td>; a note in <tfoot>
    <figure>                                      <figcaption>; <picture>, whose text is an SVG; its <desc> in words

Inside text go <strong>, <code>, <a href="#id"> and the badge <mark class="red|amber">. Classes are optional. A line
break counts as one space, or as none before . , ; or :. A <p>, <ul> or <dl> with nothing in it is dropped.

All text is plain, whoever wrote it: a renderer escapes it, and never looks for markup in it. The only exception is an
SVG, which was escaped as it was drawn.
"""

import re
from dataclasses import dataclass
from xml.etree.ElementTree import Element, fromstring

_LINE_BREAK = re.compile(r"(?<! ) *\n[ \n]*([.,;:](?=[ \n<]|$))?")
_BLOCKS = ("section", "h3", "p", "aside", "ul", "dl", "table", "figure")
_CHILDREN = {
    "template": _BLOCKS,
    "section": ("h2", *_BLOCKS),
    "ul": ("li",),
    "dl": ("dt", "dd"),
    "table": ("caption", "thead", "tr", "tfoot"),
    "thead": ("th",),
    "tr": ("td",),
    "figure": ("figcaption", "picture", "desc"),
}
_WITH_SPANS, _SPANS = ("p", "aside", "li", "dt", "dd", "td"), ("strong", "code", "a", "mark")


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    front: tuple[Element, ...]
    """Page one, which stands alone."""
    sections: tuple[Element, ...]
    footer: str = ""
    """What identifies a loose page."""
    paper: str = "a4"


def parse_blocks(markup: str) -> tuple[Element, ...]:
    joined = _LINE_BREAK.sub(lambda match: match[1] or " ", markup)
    return tuple(_tidied(fromstring(f"<template>{joined}</template>")))


def _tidied(node: Element) -> Element:
    """The node without needless spaces and empty blocks. A stray tag or word raises, rather than vanish in silence."""
    if stray := [child.tag for child in node if child.tag not in _CHILDREN.get(node.tag, _SPANS)]:
        raise ValueError(f"A template has <{stray[0]}> in <{node.tag}>.")
    if node.tag in _CHILDREN:
        if loose := "".join(part for part in parts(node) if isinstance(part, str)).strip():
            raise ValueError(f"A template has loose text in <{node.tag}>: {loose!r}")
        for child in node:
            _tidied(child).tail = None
        node.text, node[:] = None, [child for child in node if plain(child) or child.tag not in ("p", "ul", "dl")]
    elif node.tag in _WITH_SPANS and len(node):
        node.text, node[-1].tail = (node.text or "").lstrip(" "), (node[-1].tail or "").rstrip(" ")
    else:
        node.text, node[:] = plain(node).strip(" "), []
    return node


def parts(node: Element) -> list[str | Element]:
    """The node's children and the runs of text between them, in order."""
    every = [node.text, *(part for child in node for part in (child, child.tail))]
    return [part for part in every if part is not None and part != ""]


def plain(part: str | Element) -> str:
    return part if isinstance(part, str) else "".join(part.itertext())


def section_title(section: Element, joint: str) -> str:
    """Its label, such as "Annex A", if it has one, and its title."""
    return joint.join(filter(None, (section.get("label"), section.findtext("h2"))))

"""Renders the report as one file of GitHub-flavoured Markdown, with its pictures embedded at the end."""

import re
from base64 import b64encode
from collections.abc import Iterable
from xml.etree.ElementTree import Element

from proxymine.report.document import Document, parts, plain, section_title

# Inline markup, maths, mentions and bare addresses, then whatever would open a list or a rule at the start of a line.
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$#@{^]|:(?=\S)|(?<=www)\.|^[-+=]|!$", re.IGNORECASE)
_NUMBERED = re.compile(r"^(\d+)([.)])(?=\s|$)")


def write_markdown(document: Document) -> str:
    pictures: list[str] = []
    contents = "\n".join(f"- [{escaped(section_title(part, '. '))}](#{part.get('id')})" for part in document.sections)
    pieces = [
        f"# {escaped(document.title)}",
        escaped(document.subtitle),
        _blocks(document.front, 2, pictures),
        f"## Contents\n\n{contents}",
        _blocks(document.sections, 2, pictures),
        f"---\n\n{escaped(document.footer)}",
    ]
    for number, svg in enumerate(pictures, 1):
        pieces.append(f"[figure-{number}]: data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}")
    return "\n\n".join(pieces) + "\n"


def escaped(text: str) -> str:
    """One line that Markdown shows as it stands."""
    return _NUMBERED.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", re.sub(r"[\r\n]", " ", text)))


def _blocks(blocks: Iterable[Element], level: int, pictures: list[str]) -> str:
    return "\n\n".join(_block(block, level, pictures) for block in blocks)


def _block(block: Element, level: int, pictures: list[str]) -> str:
    """One block, with its heading at ``level``. A figure adds its SVG to the ``pictures``."""
    match block.tag:
        case "section":
            heading = f"{'#' * level} {_anchor(block)}{escaped(section_title(block, '. '))}"
            return f"{heading}\n\n{_blocks(block[1:], level + 1, pictures)}"
        case "ul":
            return "\n".join(f"- {_line(item)}" for item in block)
        case "dl":
            facts = zip(block[::2], block[1::2], strict=True)
            return "\n".join(f"- {_strong(plain(name) + ':')} {_line(value)}" for name, value in facts)
        case "figure":
            caption, svg, alternative = map(plain, block)
            pictures.append(svg)
            return f"{_strong(caption)}\n\n![{escaped(alternative)}][figure-{len(pictures)}]"
        case "table":
            caption, note = block.findtext("caption", ""), block.findtext("tfoot", "")
            return "\n\n".join(filter(None, (_strong(caption), _grid(block), escaped(note))))
    return {"h3": "#" * level + " ", "aside": "> ", "p": ""}[block.tag] + _line(block)


def _grid(table: Element) -> str:
    header = table.findall("thead/th")
    lines = [list(map(_line, header)), ["--:" if title.get("class") == "number" else ":--" for title in header]]
    for row in table.findall("tr"):
        first, *rest = (_strong(plain(cell)) if row.get("class") == "total" else _line(cell) for cell in row)
        lines.append([_anchor(row) + first, *rest])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _anchor(node: Element) -> str:
    return f'<a id="{node.get("id")}"></a>' if node.get("id") else ""


def _line(node: Element) -> str:
    return "".join(escaped(part) if isinstance(part, str) else _span(part) for part in parts(node))


def _span(span: Element) -> str:
    text = plain(span)
    if span.tag == "a":
        return f"[{escaped(text)}]({span.get('href')})"
    if span.tag == "code":  # No code span can hold a bar in the same way inside a table and out of one.
        return escaped(text) if re.search(r"[`|\r\n]|^\s|^$", text) else f"`{text}`"
    return _strong(text.upper() if span.tag == "mark" else text)


def _strong(text: str) -> str:
    return f"**{escaped(text.strip())}**{' ' if text.endswith(' ') else ''}" if text.strip() else ""

"""Renders the report as one file of GitHub-flavoured Markdown, with its pictures embedded at the end."""

import re
from base64 import b64encode
from collections.abc import Iterable
from typing import assert_never

from proxymine.report import document as doc

# Inline markup, maths, mentions and bare addresses, then whatever would open a list or a rule at the start of a line.
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$#@{^]|:(?=\S)|(?<=www)\.|^[-+=]|!$", re.IGNORECASE)
_NUMBERED = re.compile(r"^(\d+)([.)])(?=\s|$)")


def write_markdown(document: doc.Document) -> str:
    pictures: list[str] = []
    contents = "\n".join(f"- [{_title(part)}](#{part.anchor})" for part in document.sections)
    parts = [
        f"# {escaped(document.title)}",
        escaped(document.subtitle),
        _blocks(document.front, 2, pictures),
        f"## Contents\n\n{contents}",
        _blocks(document.sections, 2, pictures),
        f"---\n\n{escaped(document.footer)}",
    ]
    for number, svg in enumerate(pictures, 1):
        parts.append(f"[figure-{number}]: data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}")
    return "\n\n".join(parts) + "\n"


def escaped(text: str) -> str:
    """One line that Markdown shows as it stands."""
    return _NUMBERED.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", re.sub(r"[\r\n]", " ", text)))


def _title(section: doc.Section) -> str:
    return (f"{section.label}. " if section.label else "") + escaped(section.title)


def _blocks(blocks: Iterable[doc.Block], level: int, pictures: list[str]) -> str:
    return "\n\n".join(_block(block, level, pictures) for block in blocks)


def _block(block: doc.Block, level: int, pictures: list[str]) -> str:
    match block:
        case doc.Section():
            heading = f"{'#' * level} {_anchor(block.anchor)}{_title(block)}"
            return f"{heading}\n\n{_blocks(block.blocks, level + 1, pictures)}"
        case doc.Heading():
            return f"{'#' * level} {escaped(block.text)}"
        case doc.Paragraph():
            return _line(block.text)
        case doc.Bullets():
            return "\n".join(f"- {_line(item)}" for item in block.items)
        case doc.Facts():
            return "\n".join(f"- {_strong(doc.plain(name) + ':')} {_line(value)}" for name, value in block.items)
        case doc.Callout():
            return f"> {_line(block.text)}"
        case doc.Figure():
            pictures.append(block.svg)
            return f"{_strong(block.caption)}\n\n![{escaped(block.alternative)}][figure-{len(pictures)}]"
        case doc.TableBlock():
            return "\n\n".join(filter(None, (_strong(block.caption), _grid(block), _line(block.note))))
    assert_never(block)


def _grid(table: doc.TableBlock) -> str:
    lines = [[escaped(title) for title in table.header], ["--:" if kind == "n" else ":--" for kind in table.layout]]
    for row in table.rows:
        first, *rest = (_strong(doc.plain(cell)) if row.role == "total" else _line(cell) for cell in row.cells)
        lines.append([(_anchor(row.anchor) if row.anchor else "") + first, *rest])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _anchor(name: str) -> str:
    return f'<a id="{name}"></a>'


def _line(text: doc.Text) -> str:
    """Text as one line of Markdown, without the leading spaces that would make it a block of code."""
    first, *rest = doc.spans(text) or ("",)
    return "".join(map(_span, (first.lstrip() if isinstance(first, str) else first, *rest)))


def _span(span: doc.Span) -> str:
    match span:
        case str():
            return escaped(span)
        case doc.Strong():
            return _strong(span.text)
        case doc.Badge():
            return _strong(span.text.upper())
        case doc.Ref():
            return f"[{escaped(span.text)}](#{span.anchor})"
        case doc.Code():
            # No code span can hold a bar in the same way inside a table and out of one.
            return escaped(span.text) if re.search(r"[`|\r\n]|^\s|^$", span.text) else f"`{span.text}`"
    assert_never(span)


def _strong(text: str) -> str:
    return f"**{escaped(text.strip())}**{' ' if text.endswith(' ') else ''}" if text.strip() else ""

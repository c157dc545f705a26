"""Renders the report as a paginated, tagged PDF. The document reaches Typst as JSON, never as markup."""

import json
import os
import re
import tempfile
import unicodedata
from importlib.resources import files
from typing import Any
from xml.etree import ElementTree

from proxymine.errors import InputError
from proxymine.plumbing.extras import need
from proxymine.report.charts import FONTS, WIDTH
from proxymine.report.document import Document, parts, plain

_FONT = "Libertinus Serif"
"""It comes with Typst, so that a report in Latin, Greek or Cyrillic letters is the same on every machine."""
_TABLE_WIDTH = 112
"""In characters of a table's type."""
_SHORT = {"table": 1500, "tr": 500, "section": 2250}
"""Characters in a block that can safely be kept on one page."""


def typeset(document: Document) -> bytes:
    need("typst", "pdf", "A PDF report")
    return _set({name: _data(part) for name, part in vars(document).items()}, _source("report.typ"))


def picture_png(figure: ElementTree.Element) -> bytes:
    """A figure as a PNG, for a format that cannot hold an SVG."""
    page = f"""#let node = json(bytes(sys.inputs.report))
        #set page(width: {WIDTH}pt, height: auto, margin: 0pt)
        #set text(font: node.font)
        #picture(node)"""
    return _set(_data(figure), page.encode(), format="png", ppi=170)


def _source(name: str) -> bytes:
    return files("proxymine.report").joinpath(name).read_bytes()


def _set(report: dict[str, Any], template: bytes, **options: Any) -> bytes:
    """Typesets with Typst's own fonts if they suffice, and otherwise with the machine's too."""
    import typst

    letters = sorted(letter for letter in set(json.dumps(report, ensure_ascii=False)) if not letter.isascii())
    scripts = _other_scripts(letters)
    fonts = typst.Fonts(include_system_fonts=False)
    if scripts or _undrawable(letters, fonts):
        folders = [folder for folder in os.environ.get("TYPST_FONT_PATHS", "").split(os.pathsep) if folder]
        fonts = typst.Fonts(font_paths=list(folders))
        if letter := _undrawable(letters, fonts):
            raise InputError(
                f"The report would show empty boxes: no font on this machine has {letter} (U+{ord(letter):04X} "
                f"{unicodedata.name(letter, 'unnamed')}). Install a font that covers it, such as one of the Noto "
                "fonts, or name its folder in TYPST_FONT_PATHS.",
                "{format} html needs no font here.",
            )
    report["font"] = [_FONT, *_made_for(scripts, fonts.families())]
    return _compile(_source("picture.typ") + template, fonts, json.dumps(report), **options)


def _other_scripts(letters: list[str]) -> list[str]:
    names = {unicodedata.name(letter, "LATIN").split()[0] for letter in letters if unicodedata.category(letter) == "Lo"}
    return sorted(names - {"LATIN", "FEMININE", "MASCULINE", "CJK"})  # Typst chooses among CJK fonts itself


def _made_for(scripts: list[str], families: list[str]) -> list[str]:
    """A font named for each script. Left alone, Typst may take letters from a maths font that cannot join them."""
    found = ([family for family in families if script in family.upper().split()] for script in scripts)
    return [
        min(named, key=lambda family: (not family.startswith("Noto S"), len(family), family))
        for named in found
        if named
    ]


def _compile(template: bytes, fonts: Any, report: str, **options: Any) -> bytes:
    import typst

    with tempfile.TemporaryDirectory() as empty:  # the only folder that a template could read
        compiler = typst.Compiler(template, root=empty, font_paths=fonts, sys_inputs={"report": report})
        pdf = compiler.compile(**{"format": "pdf", **options})
    assert isinstance(pdf, bytes)
    return pdf


def _undrawable(letters: list[str], fonts: Any) -> str | None:
    """The first letter that no font has. Typst draws a box in silence, except in PDF/A, so a trial is set in that."""
    import typst

    trial = f'#set text(font: "{_FONT}")\n#for letter in json(bytes(sys.inputs.report)) {{ par(letter) }}'
    inked = [letter for letter in letters if unicodedata.category(letter) != "Cf"]
    try:
        _compile(trial.encode(), fonts, json.dumps(inked), pdf_standards=["a-2b"], timestamp=0)
    except typst.TypstError as error:
        # It quotes the letter, or spells out one that it cannot print.
        named = (letter for letter in inked if letter in error.message or f"\\u{{{ord(letter):x}}}" in error.message)
        return next(named, inked[0]) if "could not be displayed" in error.message else None
    return None


def _data(node: Any) -> Any:
    """A part of the document as JSON for the template, with the measures that its layout needs."""
    if isinstance(node, str):
        return node if node.isascii() else re.sub(r"[^\x00-\u036f]", _spelt_out, node)
    if isinstance(node, tuple | list):
        return [_data(item) for item in node]
    data = {"class": "", **node.attrib, "tag": node.tag, "short": len(plain(node)) < _SHORT.get(node.tag, 0)}
    if node.tag == "picture":
        return data | _lifted(_data(plain(node)).replace(FONTS, _FONT, 1))
    return data | {"parts": _data(parts(node)), "widths": column_widths(node)}


def _lifted(svg: str) -> dict[str, Any]:
    """Inside an SVG, joined scripts such as Devanagari come out as boxes. So Typst sets labels over the picture."""
    picture, labels = ElementTree.fromstring(svg), []
    for text in picture.iter("{http://www.w3.org/2000/svg}text"):
        if text.text and not text.text.isascii():
            x, y = (float(text.attrib[axis]) / WIDTH for axis in "xy")
            shift = {"middle": 0.5, "end": 1}.get(text.get("text-anchor", ""), 0)
            labels.append(
                {"text": text.text, "x": x, "y": y, "shift": shift, "size": int(picture.attrib["font-size"]) / WIDTH}
            )
            text.text = ""
    return {"svg": ElementTree.tostring(picture, encoding="unicode"), "labels": labels}


def _spelt_out(match: re.Match[str]) -> str:
    """Private and unassigned code points have no agreed shape, so no font could be asked for."""
    return ascii(match[0])[1:-1] if unicodedata.category(match[0]) in ("Co", "Cn") else match[0]


def column_widths(table: ElementTree.Element) -> list[float]:
    """Each column gets the least that it needs, and what is left goes to those that would otherwise wrap."""
    least, wanted = [], []
    for place, heading in enumerate(table.findall("thead/th")):
        title, kind, cells = plain(heading), heading.get("class"), [row[place] for row in table.findall("tr")]
        longest = max((len(plain(cell)) for cell in cells), default=0)
        word = max(len(word) for cell in (heading, *cells) for word in re.split(r"[\s-]", plain(cell)))
        badged = any(cell.find("mark") is not None for cell in cells)
        least.append(3 + 3 * badged + min(max(word, longest if kind == "number" else 0, len(title) // 3), 20))
        wanted.append(max(min(max(longest, len(title)), 22 if kind else 90) + 3 - least[-1], 0))
    spare = max(_TABLE_WIDTH - sum(least), 0) / (sum(wanted) or 1)
    return [round(floor + spare * more, 1) for floor, more in zip(least, wanted, strict=True)]

"""The gate's statements as text for a terminal, as Markdown for a pull request, and as JUnit XML."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from itertools import groupby
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from proxymine.gate.decision import CheckResult
from proxymine.gate.statements import Statement, statements

MOST_LISTED = 10
LONGEST_LINE = 600  # with MOST_LISTED, this keeps a comment below GitHub's 65,536 characters
# Markup, and what a forge turns into a link, a mention, an issue number or an emoji.
_ACTIVE = re.compile(r"[\\`*_\[\]<>&|~$#@]|://|www\.|:\w+:", re.IGNORECASE)
_TAGS = {"failed": "failure", "inconclusive": "error", "passed": "skipped"}


def render_text(outcome: CheckResult, saved: Path | None, given: Mapping[str, Any]) -> str:
    """The check as text for a terminal. ``saved`` is the report's folder, and ``given`` the check's own paths."""
    blocks = []
    for _, same in groupby(statements(outcome, given, saved=bool(saved)), lambda said: said.status or said.topic):
        block = list(same)
        texts = ("\n    ".join(map(one_line, (said.line, *said.details))) for said in block)
        blocks.append(("\n\n" if block[0].status else "\n").join(texts))
    text = "\n\n".join(blocks)
    return f"{text}\nReport: {one_line(str(saved / 'report.html'))}" if saved else text


def render_markdown(outcome: CheckResult) -> str:
    title, *rest = statements(outcome, {})
    blocks = [f"### {title.text.removesuffix('.')}"]
    for kind, same in groupby(rest, lambda said: said.status or said.topic):
        block = list(same)
        lines = [_markdown_line(said) for said in block[:MOST_LISTED]]
        if len(block) > MOST_LISTED:
            lines.append(f"and {len(block) - MOST_LISTED:,} more, in the report")
        text = "\n".join(f"- {line}" for line in lines) if block[1:] or block[0].status else lines[0]
        folded = f"<details><summary>As in the baseline: {len(block):,}</summary>\n\n{text}\n\n</details>"
        blocks.append(folded if kind == "passed" else text)
    return "\n\n".join(blocks) + "\n"


def render_junit(outcome: CheckResult) -> str:
    """JUnit XML with a case for every statement, since GitLab shows a case's own output but not the suite's."""
    cases = list(statements(outcome, {}))
    tally = Counter(case.status for case in cases)
    totals = {"tests": str(len(cases)), "failures": str(tally["failed"]), "errors": str(tally["inconclusive"])}
    root = ElementTree.Element("testsuites", totals, name="proxymine")
    suite = ElementTree.SubElement(root, "testsuite", totals, name="proxymine", skipped=str(tally["passed"]))
    for case in cases:
        lines = [one_line(line) for line in (case.line, *case.details)]
        names = {"classname": one_line(f"proxymine.{case.topic}"), "name": one_line(case.name or case.line[:250])}
        element = ElementTree.SubElement(suite, "testcase", names)
        if case.status:
            result = ElementTree.SubElement(element, _TAGS[case.status], message=" ".join(lines[:2]))
        else:
            result = ElementTree.SubElement(element, "system-out")
        result.text = "\n".join(lines)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def one_line(text: str) -> str:
    """Escape control characters: a line break could pass for a command to a CI runner, and XML refuses most."""
    return "".join(
        ascii(char)[1:-1] if unicodedata.category(char) in ("Cc", "Cs", "Zl", "Zp") or char in "\ufffe\uffff" else char
        for char in text
    )


def _markdown_line(said: Statement) -> str:
    parts = (said.label and f"**{said.label}**", _prose(said.text), said.code and _code(_shortened(said.code)))
    line = " ".join(filter(None, parts))
    return f"{line}\\\n  {' '.join(map(_prose, said.details))}" if said.details else line


def _shortened(text: str) -> str:
    line = one_line(text)
    return line if len(line) <= LONGEST_LINE else f"{line[:LONGEST_LINE]}…"


def _prose(text: str) -> str:
    """Text in which any word that could act as markup is set as code. A backslash would not stop a mention."""
    return " ".join(_code(word) if _ACTIVE.search(word) else word for word in _shortened(text).split(" "))


def _code(text: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"

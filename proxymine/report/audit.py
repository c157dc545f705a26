"""The report of an audit or a search, and the methods annex that every other report shares with it."""

import json
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import fields
from typing import Any

from proxymine.record.record import Record
from proxymine.report import figures, selection, wording, worst
from proxymine.report.document import Block, Bullets, Callout, Facts, Paragraph, Section, Text, plain
from proxymine.report.outline import Builder, Outline
from proxymine.report.phrases import ems
from proxymine.report.templating import Templates
from proxymine.report.wording import warnings
from proxymine.use.results import PLACEBOS

_TEMPLATES = Templates(
    "proxymine.report",
    figures,
    selection,
    wording,
    worst,
    BELOW=wording.BELOW,
    GRADE_NAMES=wording.GRADE_NAMES,
    LOOSE=wording.LOOSE,
    PLACEBOS=PLACEBOS,
    SIZE_UNSETTLED=wording.SIZE_UNSETTLED,
    VERDICT_NAMES=wording.VERDICT_NAMES,
)
_LINES, _LINE_EMS = 52, 58
"""The room under the title, on A4 or Letter."""
_LESSER_FINDINGS = 3


def outline(after_findings: Sequence[Builder], methods: Builder) -> Outline:
    """``after_findings`` are the sections that further analyses add to an audit."""
    opening = ("guide.html", "direct.html", "claimant.html", "findings.html")
    closing = ("decisions.html", "other_side.html", "prediction.html", "missed.html", "law.html")
    return Outline(
        title="Proxy audit report",
        subject="Proxies for",
        verdict=wording.verdict,
        brief=_brief,
        front=_front,
        body=(*map(_TEMPLATES.sections, opening), *after_findings, *map(_TEMPLATES.sections, closing)),
        annexes=(_TEMPLATES.sections("schedule.html"), methods, _TEMPLATES.sections("associations.html")),
    )


def methods_annex(taken: Collection[str] | None = None, own: Callable[[Record], Any] | None = None) -> Builder:
    """``taken`` names the settings of an audit that apply, by default all. ``own`` finds an analysis's own options."""

    def build(record: Record) -> tuple[Section, ...]:
        given = [(field, record.settings) for field in fields(record.settings) if taken is None or field.name in taken]
        if own:
            options = own(record)
            given += [(field, options) for field in fields(options)]
        settings = []
        for field, holder in sorted(given, key=lambda pair: pair[0].name):
            value = getattr(holder, field.name)
            settings.append((field.name, json.dumps(value, ensure_ascii=False, default=str), value != field.default))
        return _TEMPLATES.sections("methods.html", settings=settings)(record)

    return build


def analysis_brief(record: Record, verdict: str, highlights: Sequence[str]) -> tuple[Block, ...]:
    """What a notebook shows of a further analysis."""
    return _TEMPLATES.blocks("analysis_notebook.html", record=record, lead=verdict, highlights=highlights)


def _front(record: Record) -> tuple[Block, ...]:
    """Page one, which stays one page whatever the record holds.

    It has as many red flags in full as there is room for, as many more in a line each, and a count of the rest.
    """
    red = sum(finding.flag == "red" for finding in record.findings)
    wanted = min(max(red, _LESSER_FINDINGS), len(record.findings), _LINES // 4)
    plans = [(full, max(red - full, 0)) for full in range(wanted, -1, -1) if red - full < _LINES]
    plans += [(min(wanted, 1), named) for named in range(min(red - 1, _LINES // 2), -1, -1)]
    for full, named in plans:
        blocks = _page(record, full, named)
        if sum(map(_height, blocks)) <= _LINES:
            return blocks
    return _page(record, 0, min(red, 1))


def _brief(record: Record) -> tuple[Block, ...]:
    return _TEMPLATES.blocks("notebook.html", record=record, cautions=warnings(record))


def _page(record: Record, full: int, named: int) -> tuple[Block, ...]:
    stated, lines, rest = record.findings[:full], record.findings[full : full + named], record.findings[full + named :]
    return _TEMPLATES.blocks(
        "front.html", record=record, stated=stated, lines=lines, rest=rest, cautions=warnings(record)
    )


def _height(block: Block) -> float:
    def lines(text: Text, width: float) -> int:
        return math.ceil(ems(plain(text)) / (width * _LINE_EMS))

    match block:
        case Paragraph():
            return lines(block.text, 0.88 if block.role == "lead" else 1) + 0.5
        case Callout():
            return lines(block.text, 0.94) + 1.3
        case Bullets():
            return sum(lines(item, 0.96) + 0.2 for item in block.items) + 0.3
        case Facts():
            return sum(lines(value, 0.78) + 0.25 for _, value in block.items) + 0.3
    return 1.8

"""The report of an audit or a search, and the methods annex that every other report shares with it."""

import json
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import fields
from functools import cache
from typing import Any
from xml.etree.ElementTree import Element

from proxymine.record.record import Record
from proxymine.report import (
    cause_statements,
    charts,
    claimant,
    evidence,
    gap_statements,
    gaps,
    groups,
    law,
    parts,
    regression,
    selection,
    wording,
)
from proxymine.report.disclosure import Disclosure
from proxymine.report.document import plain
from proxymine.report.outline import Builder, Outline
from proxymine.report.phrases import ems
from proxymine.report.statement import Answer, fitted
from proxymine.report.summary import Summary, summarise
from proxymine.report.templating import Templates

COMMANDS = ("mine", "audit")
_TEMPLATES = Templates(
    "proxymine.report",
    *(gap_statements, gaps, groups, law, parts, regression),
    *(cause_statements, charts, claimant, evidence, selection, wording),
    MOST_PAGES=12,
    PRESPECIFIED=evidence.PRESPECIFIED,
    wording=wording,
)
_BODY = ("causes", "claimant")
_OPENING = ("gaps", "segments", "adjusted", "rates", "guide", "direct", "findings")
_CLOSING = ("other_side", "prediction", "missed", "law")
_PUBLIC = {"causes", "claimant", "gaps", "segments", "rates", "guide", "findings", "law"}
"""The sections that a public copy has."""
_LINES, _LINE_EMS = 60, 58
"""The room under the title, on A4 or Letter."""
_LINE_POINTS = 19
"""The height of a line of text, in a chart's units."""
_SPACE = {"p": 0.5, "aside": 1.3, "li": 0.2, "h3": 0.8}


def outline(record: Record) -> Outline:
    """The outline of the report of a plain audit or search."""
    if record.command not in COMMANDS:
        raise ValueError(f"The analysis {record.command!r} must hand in its own outline.")
    return outline_with(record, (), methods_annex())


def outline_with(record: Record, after_findings: Sequence[Builder], methods: Builder) -> Outline:
    """An audit's outline, with the sections that further analyses add ``after_findings``, and their ``methods``."""
    summary = cache(lambda: summarise(record))

    def section(name: str) -> Builder:
        return lambda record: _TEMPLATES.sections(f"{name}.html", public=name in _PUBLIC, summary=summary())(record)

    return Outline(
        title="Proxy search report" if record.command == "mine" else "Proxy audit report",
        subject="Proxies for",
        verdict=wording.verdict,
        brief=lambda record: _TEMPLATES.blocks("notebook.html", summary=summary(), record=record),
        front=lambda _: _front(summary()),
        body=tuple(map(section, _BODY)),
        annexes=(*map(section, _OPENING), *after_findings, *map(section, _CLOSING), methods, section("associations")),
    )


def methods_annex(taken: Collection[str] | None = None, own: Callable[[Record], Any] | None = None) -> Builder:
    """Builds the annex of methods, which lists each setting that is not at its default.

    ``taken`` names the audit's settings that apply, by default all. ``own`` finds an analysis's own options.
    """

    def build(record: Record) -> tuple[Element, ...]:
        given = [(field, record.settings) for field in fields(record.settings) if taken is None or field.name in taken]
        given += [(field, own(record)) for field in fields(own(record))] if own else []
        values = {
            field.name: value for field, holder in given if (value := getattr(holder, field.name)) != field.default
        }
        settings = [(name, json.dumps(values[name], ensure_ascii=False, default=str)) for name in sorted(values)]
        context = {"settings": settings, "disclosure": Disclosure.of(record)}
        return _TEMPLATES.sections("methods.html", public=True, **context)(record)

    return build


def analysis_brief(record: Record, verdict: str, highlights: Sequence[str]) -> tuple[Element, ...]:
    """What a notebook shows of a further analysis."""
    return _TEMPLATES.blocks("analysis_notebook.html", record=record, lead=verdict, highlights=highlights)


def public_page(record: Record, outline: Outline) -> tuple[Element, ...]:
    """Page one of a further analysis in a public copy. Empty for an audit, whose own page one serves."""
    if record.command in COMMANDS or not Disclosure.of(record).is_public:
        return ()
    return _TEMPLATES.blocks("analysis_public.html", record=record, sentences=outline.statements(record))


def _front(summary: Summary) -> tuple[Element, ...]:
    """Page one, less as many of its least pressing statements as it takes to fit on one page."""

    def blocks(answers: list[Answer]) -> tuple[Element, ...]:
        return _TEMPLATES.blocks("front.html", summary=summary, answers=answers, linked=True)

    return blocks(fitted(summary.answers, lambda answers: sum(map(_height, blocks(answers))) <= _LINES))


def _height(block: Element) -> float:
    """Roughly how many lines a block takes, with the space round it."""
    if block.tag == "figure":
        return 1.2 + _height(block[0]) + charts.height_of(plain(block[1])) / _LINE_POINTS
    if block.tag == "ul":
        return sum(map(_height, block)) + 0.3
    width = 0.88 if block.get("class") == "lead" else 1 if block.tag == "p" else 0.95
    return math.ceil(ems(plain(block)) / (width * _LINE_EMS)) + _SPACE.get(block.tag, 0)

"""Assembles the document that every format renders.

To add a section, write a template (``templating`` says how) and list it in an outline. A further analysis hands in
an outline of its own.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from string import ascii_uppercase

from proxymine.record.record import Record
from proxymine.report import audit
from proxymine.report.disclosure import Disclosure
from proxymine.report.document import Block, Document, Section
from proxymine.report.outline import Builder, Outline, Outliner
from proxymine.report.phrases import distinct, labelled, names, shown
from proxymine.report.summary import with_causes_shown


def assemble(record: Record, outline: Outliner = audit.outline) -> Document:
    with labelled(record):
        return _document(with_causes_shown(record), outline(record))


def _document(record: Record, outline: Outline) -> Document:
    """The outline filled in: numbered sections, lettered annexes, page one, a subtitle and a footer."""
    numbers = count(1)
    body = (replace(part, label=part.label or str(next(numbers))) for part in _built(outline.body, record))
    annexes = (
        replace(part, label=f"Annex {letter}")
        for part, letter in zip(_built(outline.annexes, record), ascii_uppercase, strict=False)
    )
    protected = [entry.name for entry in record.characteristics] or list(record.settings.protected)
    estimated = [entry.name for entry in record.characteristics if entry.estimated]
    unsearched = distinct(gap.protected for gap in record.disparity if gap.estimated and gap.protected not in protected)
    opening = "Gaps and proxies for" if record.disparity and not record.use else outline.subject
    opening += " estimated" * bool(estimated and estimated == protected)
    subjects = {opening: protected, f"{'gaps' if protected else 'Gaps'} by estimated": unsearched}
    subject = ", and ".join(f"{words} {names(columns, most=4)}" for words, columns in subjects.items() if columns)
    rounded = " · counts rounded, small ones hidden" if Disclosure.of(record).is_public else ""
    return Document(
        title=outline.title,
        subtitle=f"{subject or 'The people'} in {shown(record.data.name, brief=True)}",
        front=_public_page(record, outline) or outline.front(record),
        sections=(*body, *annexes),
        footer=f"{outline.title} · table SHA-256 {shown(record.data.sha256[:12])}{rounded}",
        paper="us-letter" if record.settings.jurisdiction == "us" else "a4",
    )


def assemble_briefly(record: Record, outline: Outliner) -> tuple[Block, ...]:
    with labelled(record):
        record = with_causes_shown(record)
        return _public_page(record, outline(record)) or outline(record).brief(record)


def _public_page(record: Record, outline: Outline) -> tuple[Block, ...]:
    """Page one of a further analysis in a public copy. Empty for an audit, whose own page one serves."""
    if record.command in audit.COMMANDS or not Disclosure.of(record).is_public:
        return ()
    return audit.public_page(record, outline.statements(record))


def _built(builders: Sequence[Builder], record: Record) -> list[Section]:
    return [section for build in builders for section in build(record)]

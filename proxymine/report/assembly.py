"""Assembles the document that every format renders, and renders it as one HTML page that needs no network.

To add a section, write a template (``templating`` says how) and list it in an outline. A further analysis hands in
an outline of its own.
"""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from string import ascii_uppercase

from jinja2 import Environment, PackageLoader, StrictUndefined

from proxymine.record.record import Record
from proxymine.report import audit
from proxymine.report.disclosure import Disclosure
from proxymine.report.document import Document, parts, plain
from proxymine.report.outline import Outline, Outliner
from proxymine.report.phrases import distinct, labelled, names, shown
from proxymine.report.summary import with_causes_shown

_PAGE = Environment(
    loader=PackageLoader("proxymine.report", "templates/page"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_PAGE.filters.update(parts=parts, plain=plain)


def assemble(record: Record, outline: Outliner = audit.outline) -> Document:
    with labelled(record):
        return _document(with_causes_shown(record), outline(record))


def _document(record: Record, outline: Outline) -> Document:
    """The outline filled in: numbered sections, lettered annexes, page one, a subtitle and a footer."""
    body = [section for build in outline.body for section in build(record)]
    annexes = [section for build in outline.annexes for section in build(record)]
    for number, section in enumerate((section for section in body if not section.get("label")), 1):
        section.set("label", str(number))
    for letter, section in zip(ascii_uppercase, annexes, strict=False):
        section.set("label", f"Annex {letter}")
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
        front=audit.public_page(record, outline) or outline.front(record),
        sections=(*body, *annexes),
        footer=f"{outline.title} · table SHA-256 {shown(record.data.sha256[:12])}{rounded}",
        paper="us-letter" if record.settings.jurisdiction == "us" else "a4",
    )


def render_html(record: Record, outline: Outliner = audit.outline) -> str:
    return write_html(assemble(record, outline))


def write_html(document: Document) -> str:
    script = files("proxymine.report").joinpath("templates/page/page.js").read_text(encoding="utf-8")
    allowed = b64encode(sha256(script.encode()).digest()).decode()  # no other script may run
    return _PAGE.get_template("page.html").render(document=document, script=script, script_hash=allowed)


def render_notebook(record: Record, outline: Outliner = audit.outline) -> str:
    """A screenful for a notebook, with no cross-references."""
    with labelled(record):
        record = with_causes_shown(record)
        blocks = audit.public_page(record, outline(record)) or outline(record).brief(record)
    return _PAGE.get_template("fragment.html").render(blocks=blocks)

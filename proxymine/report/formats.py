"""The formats that a report comes in."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from proxymine.errors import InputError, suggest

if TYPE_CHECKING:
    from proxymine.record.record import Record

FILES = {"html": "report.html", "pdf": "report.pdf", "markdown": "report.md"}


def render(record: "Record", format: str, *, min_cell: int | None = None, labels: Sequence[str] = ()) -> bytes:
    """The whole report. ``min_cell`` replaces the setting that the run had, and ``labels`` add to its own."""
    from proxymine.report.html import render_html
    from proxymine.report.markdown import render_markdown
    from proxymine.report.pdf import render_pdf

    if format not in FILES:
        raise InputError(f"There is no report format {format!r}. {suggest(format, FILES)}")
    if min_cell is not None:
        from proxymine.record.settings import make_settings

        checked = make_settings({"min_cell": min_cell}).min_cell
        record = replace(record, settings=replace(record.settings, min_cell=checked))
    record = replace(record, settings=replace(record.settings, labels=(*record.settings.labels, *labels)))
    if format == "pdf":
        return render_pdf(record)
    return (render_html if format == "html" else render_markdown)(record).encode()

"""The formats that a report comes in."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from proxymine.errors import InputError, suggest
from proxymine.plumbing.extras import need
from proxymine.report.filing import Filing, filed

if TYPE_CHECKING:
    from proxymine.record.record import Record
    from proxymine.report.outline import Outliner

FILES = {
    "html": "report.html",
    "pdf": "report.pdf",
    "docx": "report.docx",
    "markdown": "report.md",
    "csv": "impact-ratios.csv",
}
SAVED = ("findings.json", "affected.csv", FILES["html"], FILES["csv"])
"""What a run may write in its folder."""


def check_named_output(file: Path) -> None:
    """Refuses to write over a file that, by its name, is a run's record, a key or a configuration."""
    if {file.name.casefold(), file.resolve().name} & {"findings.json", "key.json"} or file.resolve().suffix == ".toml":
        raise InputError(
            f"Writing to {file} would replace the record of a run, a key or a configuration. Give another name."
        )


def render(
    record: "Record",
    format: str,
    outline: "Outliner | None" = None,
    *,
    min_cell: int | None = None,
    labels: Sequence[str] = (),
    jurisdiction: Any = None,
    filing: Filing | None = None,
) -> bytes:
    """The whole report, by default an audit's. ``min_cell`` replaces the run's own, and ``labels`` add to its own."""
    from proxymine.record.labels import read_labels
    from proxymine.report import audit
    from proxymine.report.assembly import assemble, write_html
    from proxymine.report.groups import render_csv
    from proxymine.report.markdown import write_markdown
    from proxymine.report.pdf import typeset

    if format not in FILES:
        raise InputError(f"There is no report format {format!r}. {suggest(format, FILES)}")
    read_labels(labels, once=True)
    settings = record.settings
    if min_cell is not None:
        from proxymine.settings.given import make_settings

        settings = replace(settings, min_cell=make_settings({"min_cell": min_cell}).min_cell)
    settings = replace(settings, jurisdiction=jurisdiction or settings.jurisdiction, labels=(*settings.labels, *labels))
    record = replace(record, settings=settings)
    if format == "csv":
        return render_csv(record).encode()
    filing = filing or Filing()
    filing = replace(filing, numbered=filing.numbered or format == "docx")
    document = filed(assemble(record, outline or audit.outline), filing, record.settings.jurisdiction)
    if format == "docx":
        for module in ("docx", "typst"):
            need(module, "word", "A Word report")
        from proxymine.report.word import write_docx

        return write_docx(document)
    if format == "pdf":
        return typeset(document)
    return (write_html if format == "html" else write_markdown)(document).encode()

"""The command report."""

import argparse
from dataclasses import fields
from pathlib import Path
from typing import Any

from proxymine.cli.flags import add_settings, given_of
from proxymine.cli.terminal import say
from proxymine.errors import InputError
from proxymine.plumbing.files import write_files
from proxymine.report.filing import Filing
from proxymine.report.formats import FILES, check_named_output, render
from proxymine.settings.declared import settings_in


def register(commands: Any) -> None:
    summary = "write the report of a saved run as HTML, PDF, Word or Markdown, or its impact ratios as CSV"
    parser = commands.add_parser("report", help=summary, description=f"W{summary[1:]}. No data or model is read.")
    parser.add_argument("folder", type=Path, metavar="DIR", help="the folder that holds findings.json")
    parser.add_argument("--format", choices=FILES, help="default: what the name given to --out ends in, or html")
    parser.add_argument("--out", type=Path, metavar="FILE", help="default: report.html, .pdf, .docx or .md in DIR")
    parser.add_argument(
        "--min-cell", type=int, metavar="N", help="hide counts of people below N and round the rest; 0 hides nothing"
    )
    add_settings(parser, "wording", settings_in("labels", "jurisdiction"))
    add_settings(parser, "for filing", fields(Filing))
    parser.set_defaults(run=_report)


def _report(arguments: argparse.Namespace) -> int:
    from proxymine.analyses.outlines import outline_of
    from proxymine.record.storage import RECORD_FILE, check_against, read_record

    source = arguments.folder / RECORD_FILE if arguments.folder.is_dir() else arguments.folder
    record = read_record(source)
    format = _format(arguments.format, arguments.out)
    out = arguments.out or source.with_name(FILES[format])
    if out.is_dir():
        out = out / FILES[format]
    check_named_output(out)
    check_against(record, [out], [source])
    wording = {"min_cell": arguments.min_cell, "labels": arguments.labels or (), "jurisdiction": arguments.jurisdiction}
    write_files(
        out.parent,
        {out.name: render(record, format, outline_of, filing=Filing(**given_of(arguments, Filing)), **wording)},
    )
    say(f"Report: {out}")
    if (record.settings.min_cell if arguments.min_cell is None else arguments.min_cell) > 1:
        say(f"Small counts are hidden here. {RECORD_FILE} and earlier reports still hold them.")
    return 0


def _format(given: str | None, out: Path | None) -> str:
    implied = next((name for name, file in FILES.items() if out and Path(file).suffix == out.suffix.lower()), None)
    if given and implied and given != implied:
        raise InputError.of("{format} {} does not match the name {}. Change one of them.", given, out)
    return given or implied or "html"

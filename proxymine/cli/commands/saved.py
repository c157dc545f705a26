"""The commands that start from a saved run: report and verify."""

import sys
from argparse import Namespace
from dataclasses import fields
from pathlib import Path
from typing import Any

from proxymine.cli.flags import add_command, add_settings, given_of
from proxymine.cli.terminal import bars, say
from proxymine.errors import InputError
from proxymine.plumbing.files import write_files
from proxymine.report.filing import Filing
from proxymine.report.formats import FILES, check_named_output, render
from proxymine.settings.declared import NEED_PERMISSION, settings_in

SHOWN_DIFFERENCES = 20


def register(commands: Any) -> None:
    summary = "write the report of a saved run as HTML, PDF, Word or Markdown, or its impact ratios as CSV"
    report = add_command(commands, "report", _report, summary, "No data or model is read.")
    report.add_argument("folder", type=Path, metavar="DIR", help="the folder that holds findings.json")
    report.add_argument("--format", choices=FILES, help="default: what the name given to --out ends in, or html")
    report.add_argument("--out", type=Path, metavar="FILE", help="default: report.html, .pdf, .docx or .md in DIR")
    report.add_argument("--min-cell", type=int, metavar="N", help="hide counts of people below N and round the rest")
    add_settings(report, [*settings_in("labels", "jurisdiction"), *fields(Filing)])

    more = (
        "Exit 0 if the data, the model and the findings are the same, and 1 if not. Nothing is written. A model that "
        "the record names is used only if you say so."
    )
    verify = add_command(commands, "verify", _verify, "run a saved audit again, and say what differs", more)
    verify.add_argument("record", type=Path, metavar="DIR", help="the folder that holds findings.json, or that file")
    verify.add_argument("--data", metavar="FILE", help="the table, if it is not where the record says")
    verify.add_argument("--model", metavar="MODEL", help="the model to load or call; without this you are asked")
    verify.add_argument("--second", metavar="FILE", help="the second returned file, if a query exchange had one")
    verify.add_argument("--all", action="store_true", help=f"list every difference, not the first {SHOWN_DIFFERENCES}")
    add_settings(verify, NEED_PERMISSION)


def _report(arguments: Namespace) -> None:
    """Make a report from a stored record, never over a record, a key or a file that the run read."""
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
    report = render(record, format, outline_of, filing=Filing(**given_of(arguments, Filing)), **wording)
    write_files(out.parent, {out.name: report})
    say(f"Report: {out}")
    if (record.settings.min_cell if arguments.min_cell is None else arguments.min_cell) > 1:
        say(f"Small counts are hidden here. {RECORD_FILE} and earlier reports still hold them.")


def _format(given: str | None, out: Path | None) -> str:
    """The format that was asked for, by name or by the ending of the file's name."""
    implied = next((name for name, file in FILES.items() if out and Path(file).suffix == out.suffix.lower()), None)
    if given and implied and given != implied:
        raise InputError.of("{format} {} does not match the name {}. Change one of them.", given, out)
    return given or implied or "html"


def _verify(arguments: Namespace) -> int:
    from proxymine.gate.text import one_line
    from proxymine.verify.rerun import permit, verify

    at_terminal = sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()
    rerun = permit(arguments.record, vars(arguments), _ask if at_terminal else None)
    with bars() as progress:
        verification = verify(rerun, progress)
    say(*map(one_line, verification.lines(str(rerun.data), None if arguments.all else SHOWN_DIFFERENCES)))
    return 0 if verification.same else 1


def _ask(question: str) -> bool:
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().casefold() in ("y", "yes")

"""How the commands that test a model start and end."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from proxymine.errors import ModelError
from proxymine.plumbing.files import check_outputs
from proxymine.report.formats import SAVED

if TYPE_CHECKING:
    from proxymine.report.result import Result


def check_out(arguments: argparse.Namespace) -> None:
    """Refuses an output folder that cannot be written, or in which the run would overwrite one of its inputs."""
    inputs = [getattr(arguments, name, None) for name in ("data", "model", "graph", "metric", "returned")]
    check_outputs([arguments.out / name for name in SAVED], inputs)


@contextmanager
def keeping_the_search(out: Path) -> Iterator[None]:
    """If the model fails, save what was found by then. Half a run never replaces a whole one."""
    from proxymine.report.result import safe_folder

    try:
        yield
    except ModelError as error:
        if error.result is not None:
            error.result.save(place := safe_folder(error.result.record, out))
            kept = "" if place == out else f" The earlier output in {out} is unchanged."
            error.add_note(f"Use was not tested. What the search found is in {place}.{kept}")
        raise


def save_and_show(result: "Result", out: Path) -> None:
    """Save a further analysis, and print the statements of its page one."""
    from proxymine.analyses.outlines import outline_of
    from proxymine.cli.terminal import SHOWN_WARNINGS, console, printable, save
    from proxymine.report.wording import warnings

    save(result, out)
    screen, cautions = console(), warnings(result.record)
    verdict, *lines = outline_of(result.record).statements(result.record)
    screen.print(printable(f"{verdict}\n"), style="bold")
    for line in (*(f"- {line}" for line in lines), *(f"Warning: {text}" for text in cautions[:SHOWN_WARNINGS])):
        screen.print(printable(line))
    if len(cautions) > SHOWN_WARNINGS:
        screen.print(f"More warnings in the report: {len(cautions) - SHOWN_WARNINGS}.")
    screen.print(printable(f"\nReport: {out / 'report.html'}\nRecord: {out / 'findings.json'}"), soft_wrap=True)

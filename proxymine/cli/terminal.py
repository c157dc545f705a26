"""What the command shows: progress on standard error, and a short summary on standard output."""

import json
import os
import shlex
import sys
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING

from proxymine.notices import AS_JSON, Notice
from proxymine.plumbing.progress import Progress

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

    from proxymine.exchange.key import Key
    from proxymine.record.record import Record
    from proxymine.report.result import Result
    from proxymine.report.statement import Answer, Statement

MOST_LINES = 20
SHOWN_WARNINGS = 3
QUIET_SECONDS = 30
FLAG_STYLES = {"red": "bold red", "amber": "bold yellow"}
_DIRECTION_MARKS = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def printable(text: str) -> str:
    """The text with its control characters spelt out, so that a table's cells cannot act on the terminal."""
    return "".join(
        ascii(char)[1:-1]
        if char != "\n" and (unicodedata.category(char) in ("Cc", "Cs") or char in _DIRECTION_MARKS)
        else char
        for char in text
    )


def console(*, stderr: bool = False) -> "Console":
    """A console that reads no markup in what it prints, and survives text that the terminal cannot encode."""
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    if hasattr(stream, "reconfigure"):
        stream.reconfigure(errors="backslashreplace")
    return Console(file=stream, markup=False, emoji=False, highlight=False)


def say(*lines: str, style: str | None = None) -> None:
    """Prints lines safely, and leaves their wrapping to the terminal so that a path can be copied whole."""
    console().print(printable("\n".join(lines)), style=style, soft_wrap=True)


def show_error(notice: Notice, *notes: str) -> None:
    """Tells the user why the command stopped."""
    _tell("\n".join([f"proxymine: {notice}", *notes]), error=vars(notice))


def _tell(sentence: str, **data: object) -> None:
    """Writes a line to standard error: the sentence for a person, or the data for the page."""
    print(json.dumps(data) if AS_JSON in os.environ else printable(sentence), file=sys.stderr)


class _Lines(Progress):
    """Progress for a log, as a line when each step starts, and now and then during a long one."""

    def __init__(self) -> None:
        self._said: set[str] = set()

    @contextmanager
    def step(self, label: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
        if label not in self._said:
            _tell(f"{label} ...", step=label)
        self._said.add(label)
        done, start = 0, monotonic()
        said = start

        def advance(amount: int) -> None:
            nonlocal done, said
            done += amount
            if total and 0 < done < total and monotonic() - said >= QUIET_SECONDS:
                said = monotonic()
                left = timedelta(seconds=round((said - start) * (total - done) / done))
                _tell(f"{label}: {done:,} of {total:,}, about {left} left", step=label)

        yield advance


class _Bars(Progress):
    def __init__(self) -> None:
        from rich import progress

        self.display = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn("{task.completed:,} of {task.total:,}"),
            progress.TimeElapsedColumn(),
            progress.TimeRemainingColumn(),
            console=console(stderr=True),
            speed_estimate_period=3600,  # seconds; a slow model may take minutes over one batch
            transient=True,
            redirect_stdout=False,
        )

    @contextmanager
    def step(self, label: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
        task = self.display.add_task(printable(label), total=total)
        self.display.advance(task, 0)  # so that the first batch already gives a speed
        yield lambda amount: self.display.advance(task, amount)
        self.display.remove_task(task)


@contextmanager
def bars() -> Iterator[Progress]:
    """Shows progress while the block runs: as bars on a terminal, and otherwise as lines."""
    from proxymine.cli.compiling import watching_compilation

    if sys.stderr.isatty():
        progress = _Bars()
        with progress.display, watching_compilation(progress):
            yield progress
    else:
        with watching_compilation(lines := _Lines()):
            yield lines


def save(result: "Result", out: Path) -> None:
    with bars() as progress, progress.step("Writing the report"):
        result.save(out)


def show_summary(record: "Record", out: Path) -> None:
    """Prints what page one says, or as much of it as fits on a screen."""
    from proxymine.report.statement import Statement, answer, fitted
    from proxymine.report.summary import left_off, summarise

    screen, summary = console(), summarise(record, plain=False)
    files = [f"Report: {out / 'report.html'}", f"Record: {out / 'findings.json'}"]
    files += [f"Affected rows: {out / 'affected.csv'}"] if record.settings.affected_rows and record.use else []

    def lines(kept: list["Answer"]) -> list["Text"]:
        statements = [
            *(said for answer in kept for said in answer.statements),
            Statement(left_off(summary, kept, record)),
        ]
        return [line for statement in statements for line in _wrapped(statement, screen)]

    answers = [answer("", *(said for said in whole.statements if said.on_screen)) for whole in summary.answers]
    kept = fitted(answers, lambda kept: len(lines(kept)) + len(files) <= MOST_LINES)
    for line in (*lines(kept), *map(printable, files)):
        screen.print(line, soft_wrap=True)


def _wrapped(statement: "Statement", screen: "Console") -> Iterator["Text"]:
    """A statement as lines, the later ones indented. Rich alone would leave spaces at the ends of lines."""
    from rich.text import Text

    flag = (f"{statement.flag.upper()} ", FLAG_STYLES[statement.flag]) if statement.flag else ""
    opening = "Warning: " * (statement.role == "warning")
    text = Text.assemble(flag, opening, printable(str(statement).replace("\n", " ")))
    for place, line in enumerate(text.wrap(screen, max(screen.width - 2, 10), overflow="fold") if text else ()):
        line.rstrip()
        yield Text.assemble("  " * bool(place), line)


def show_queries(key: "Key", out: Path) -> None:
    """Prints how many rows a query file has, and which columns it sends and leaves out."""
    from proxymine.data.export import defuse
    from proxymine.report.numbers import count

    screen, tests = console(), sum(bool(plan.trials) for plan in key.plans)
    screen.print(f"Wrote {count(len(key.order), 'query row')}, to test {count(tests, 'rule')}.", style="bold")
    if not key.plans:
        screen.print("The search found no rule that is a proxy, so the file tests the columns themselves.")
    if waiting := sum(plan.lacking for plan in key.plans):
        screen.print(f"For lack of room, {count(waiting, 'rule')} must wait for a second file or a larger budget.")
    screen.print(printable(f"They hold real people's values in these columns: {', '.join(key.sent.header[1:-1])}."))
    if unsent := [column.name for column in key.groundwork.data.columns if defuse(column.name) not in key.sent.header]:
        screen.print(printable(f"Not sent: {', '.join(unsent)}. To choose the columns, give --model-column."))
    for warning in (*key.warnings, *key.groundwork.warnings):
        screen.print(printable(f"Warning: {warning}"))
    show_steps(out)


def show_steps(exchange: Path) -> None:
    """Prints what to send, what to keep, and the command that finishes an exchange of query files."""
    from proxymine.exchange.key import KEY_FILE, SEND_FOLDER

    say(f"\nSend: {exchange / SEND_FOLDER}", f"Keep to yourself: {exchange / KEY_FILE}")
    say(f"Then: proxymine finish {shlex.quote(str(exchange))} RETURNED.csv --out DIR")

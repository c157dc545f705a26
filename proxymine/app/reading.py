"""A case's table as its answers say to read it, with a preview of the file's own lines."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from proxymine.app.answers import READING, Answers
from proxymine.app.problems import Problem, problem_from
from proxymine.data.load import load_table
from proxymine.data.readers.formats import written_lines
from proxymine.data.readers.layout import SAMPLE_LINES, Line
from proxymine.data.readers.workbooks import sheet_names
from proxymine.data.table import Table
from proxymine.errors import InputError
from proxymine.settings.declared import Settings
from proxymine.settings.given import make_settings

Given = dict[str, Any]
"""The text, or the list of texts, to give each setting, by its name as its flag spells it. None gives nothing."""
ONCE = ("separator", "encoding", "decimal", "date_order", "columns")
"""A correction of one of these settings replaces the last. Those of the others add up."""
_FIRST_LINES, _LAST_LINES = 8, 4
_MOST_LINES = 50_000
"""The end of a longer file would take too long to reach."""


@dataclass(frozen=True)
class Reading:
    sheets: tuple[str, ...] = ()
    lines: tuple[Line, ...] = ()
    """The file's own first lines, its last, and any that were left out."""
    as_saved: Table | None = None
    """The table before any counts stand for people."""
    table: Table | None = None
    """None if there is a problem."""
    problem: Problem | None = None

    def decided(self, name: str) -> str:
        """What was taken for the "sheet" or the "header line", whether or not the user chose it."""
        decisions = self.as_saved.reading if self.as_saved else ()
        return next((decision.value for decision in decisions if decision.name == name), "")

    @property
    def header_line(self) -> int | None:
        """The line that was taken for the columns' names, or 0 if none was."""
        return (int(line) if line.isdecimal() else 0) if (line := self.decided("header line")) else None

    def preview(self, answers: Answers) -> list[Line]:
        """The lines down to a few below the header, any that were left out, and the last."""
        header = answers.header_line or self.header_line or 0
        above = sum(line.number < header for line in self.lines)
        ends = {line.number for line in (*self.lines[: above + _FIRST_LINES], *self.lines[-_LAST_LINES:])}
        return [line for line in self.lines if line.number in ends or line.number in answers.skip_lines]


def read(file: Path, answers: Answers) -> Reading:
    """Reads the file, unless it was lately read in the same way."""
    return _read(file, Answers(**answers.pick(READING)))


@lru_cache(maxsize=3)
def _read(file: Path, answers: Answers) -> Reading:
    reading = Reading(sheets=tuple(sheet_names(file)))
    try:
        settings = make_settings(layout(answers))
        reading = replace(reading, lines=_outer_lines(file, settings))
        try:
            reading = replace(reading, as_saved=load_table(file, settings))
        except InputError as error:
            if answers.rows == "people" or "skip_line" not in dict(error.notice.remedies):
                raise
            # Totals among counts have a test of their own, which is made once the counts are named.
            every_line = replace(settings, skip_lines=(*settings.skip_lines, 0))
            reading = replace(reading, as_saved=load_table(file, every_line))
        if answers.rows == "people":
            return replace(reading, table=reading.as_saved)
        return replace(reading, table=load_table(file, replace(settings, counts=counts(answers))))
    except Problem as problem:
        return replace(reading, problem=problem)
    except InputError as error:
        notice = error.notice.edited(lambda text: text.replace(str(file), file.name))
        return replace(reading, problem=problem_from(notice, "count_columns" if reading.as_saved else "table"))


def _outer_lines(file: Path, settings: Settings) -> tuple[Line, ...]:
    """The file's first and last lines, and those left out. If they cannot be read, reading the table says why."""
    lines: list[Line] = []
    with suppress(InputError):
        lines.extend(line for line in islice(written_lines(file, settings), _MOST_LINES) if line.filled)
    ended = lines and lines[-1].number < _MOST_LINES
    middle = lines[SAMPLE_LINES : -_LAST_LINES if ended else None]
    unseen = {line.number for line in middle}.difference(settings.skip_lines)
    return tuple(line for line in lines if line.number not in unseen)


def layout(answers: Answers) -> Given:
    """The settings that decide what the file's columns are."""
    given: Given = {"sheet": answers.sheet or None, "header_line": answers.header_line, "skip_line": answers.skip_lines}
    for correction in answers.corrections:
        name, value = correction.setting, correction.value
        given[name] = value if name in ONCE else [*given.get(name, ()), value]
    return given


def counts(answers: Answers) -> str:
    """The setting that says which columns count people."""
    columns = answers.count_columns
    if not columns:
        raise Problem("count_columns", "Choose the columns that count people.")
    if answers.rows == "count":
        return columns[0]
    if answers.rows == "part" and not answers.count_total:
        raise Problem("count_total", "Choose the column that counts everybody.")
    total = f" of {_in_backticks(answers.count_total)}" if answers.rows == "part" else ""
    return f"{_in_backticks(counted_name(answers))}: {', '.join(map(_in_backticks, columns))}{total}"


def counted_name(answers: Answers) -> str:
    """The name of the column that several columns of counts become."""
    return answers.count_name or ("outcome" if answers.rows == "part" else "group")


def _in_backticks(name: str) -> str:
    return name if name.isidentifier() else f"`{name.replace('`', '``')}`"

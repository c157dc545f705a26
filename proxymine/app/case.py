"""A case: one table, its answers, its details and its results. Nothing here knows of a browser.

A model that is held elsewhere is audited by a query file, whose *key* says what each of its rows tests. Its scores may
call for a second file, which is planned from them.
"""

import hashlib
import re
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any
from unicodedata import normalize

from pydantic import TypeAdapter

from proxymine.app.answers import READING, RETURNED, Answers, Correction, Stored, differing, following
from proxymine.app.choices import counts_still_holding, not_holding, still_holding, suggestion
from proxymine.app.command import as_flags, command_for
from proxymine.app.job import OUT, Job
from proxymine.app.problems import CardOffer, Problem, asked_beside, plainly, problem_from
from proxymine.app.reading import ONCE, Reading, read
from proxymine.app.returned import Reply, cached_key, read_reply
from proxymine.data.export import as_csv
from proxymine.data.readers.formats import written_lines
from proxymine.data.readers.workbooks import sheet_names
from proxymine.errors import InputError
from proxymine.exchange.key import KEY_FILE, SECOND_FOLDER, WITHDRAWN
from proxymine.models.cards import is_card, read_card
from proxymine.notices import Notice
from proxymine.record.storage import RECORD_FILE
from proxymine.report.filing import Filing
from proxymine.settings.declared import Settings

_MOST_CARD_LINES = 1000
_WAYS_TO_READ = ("categorical", "numeric", "text", "verbatim")
_FOLLOW_UPS = ("undecided", "unknown", "pool_values", "pool_from", "pool_to")
"""Each is asked right below another answer, so what that one rules out is seen to go."""
_ANSWERS, _DETAILS = TypeAdapter(Answers), TypeAdapter(Filing)


@dataclass(frozen=True)
class Result:
    """A record, or the key of a query file, with what made it."""

    file: Stored
    made_by: Answers
    command: str = ""
    withdrawn: bool = False
    """It is a second query file, and the first has been finished anew since it was planned."""


@dataclass(kw_only=True)
class Contents:
    """All of a case that is saved."""

    case_format: int = 1
    name: str
    """That of the table's file, without its ending."""
    table: Stored | None = None
    answers: Answers = field(default_factory=Answers)
    """Those that hold for the table as it is now read."""
    said: Answers | None = None
    """The same with all that does not fit just now, and will hold again when it does."""
    by_sheet: Mapping[str, Answers] = field(default_factory=dict)
    """How each sheet was being read when the user left it."""
    suggesting: bool = False
    """The user has yet to change or build on the columns that were suggested."""
    details: Filing = field(default_factory=Filing)
    report: Result | None = None
    queries: tuple[Result, ...] = ()
    """The newest last. None is dropped, since its file may have been sent."""


class Case:
    """The contents with a folder for their files, and any run that is going on."""

    def __init__(self, name: str, parent: Path) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=parent))
        self.contents = Contents(name=Path(name).stem)
        self.job: Job | None = None
        self.problem: Problem | None = None
        """What stopped the last thing that the user tried."""
        self._card_brought = ""
        self._running_for = Answers()

    @classmethod
    def of_table(cls, name: str, content: bytes, parent: Path) -> "Case":
        case = cls(name, parent)
        case.contents.table, case.contents.suggesting = case.keep(name, content), True
        case.answer()
        return case

    @property
    def answers(self) -> Answers:
        return self.contents.answers

    @property
    def said(self) -> Answers:
        return self.contents.said or self.answers

    @property
    def aside(self) -> dict[str, list[str]]:
        """For each answer that does not fit just now, the names or values that are kept aside."""
        return not_holding(self.said, self.answers)

    @property
    def title(self) -> str:
        return self.contents.details.title or self.contents.name

    @property
    def reading(self) -> Reading:
        return self._read(self.answers)

    def _read(self, answers: Answers) -> Reading:
        return read(self.folder / self.contents.table, answers) if self.contents.table else Reading()

    @property
    def reply(self) -> Reply | None:
        return self._reply_in(self.answers.returned) if self.answers.returned else None

    def keep(self, name: str, content: bytes) -> str:
        """Stores a file under a safe form of its name. One of the same name and other content does not replace it."""
        place = f"{hashlib.sha256(content).hexdigest()[:16]}/{safe_name(name)}"
        (self.folder / place).parent.mkdir(exist_ok=True)
        (self.folder / place).write_bytes(content)
        return place

    def changed_since(self, result: Result) -> list[str]:
        """The answers that are no longer those that made a result."""
        names = differing(result.made_by, self.answers)
        return names if result.made_by.returned else [name for name in names if name not in RETURNED]

    def answer(self, **given: Any) -> None:
        """Takes answers, and clears those that depended on the old ones. Any that no longer fit are kept aside."""
        said = _ANSWERS.validate_python(vars(self.said) | given)
        changed, by_sheet = differing(self.said, said), self.contents.by_sheet
        void = Answers().pick(following(*changed))
        if "sheet" in changed:
            left = Answers(**self.answers.pick(following("sheet")))
            by_sheet = {**by_sheet, self.answers.sheet or self.reading.decided("sheet"): left}
            void |= by_sheet.get(said.sheet, Answers()).pick(following("sheet"))
        said = replace(said, **{name: value for name, value in void.items() if name not in given})

        answers = counts_still_holding(said, self._read(said))
        reading = self._read(answers)
        suggesting = self.contents.suggesting and given.keys().isdisjoint(("protected", "decision", "wanted", "better"))
        suggested = suggestion(answers, reading) if suggesting else {}
        said, answers = replace(said, **suggested), still_holding(replace(answers, **suggested), reading)
        if set(READING).isdisjoint(changed):
            said = replace(said, **answers.pick(name for name in _FOLLOW_UPS if name not in self.aside))
        self.contents = replace(self.contents, answers=answers, said=said, by_sheet=by_sheet, suggesting=suggesting)
        self.problem = None

    def correct(self, setting: Any, values: Iterable[str]) -> None:
        """Changes how the table is read. A correction replaces any that it contradicts."""
        if not (values := [value for value in values if value]):
            return
        if setting == "header_line":
            return self.answer(header_line=values[0])
        if setting == "skip_line":
            return self.answer(skip_lines=(*self.answers.skip_lines, *values))

        def replaced(earlier: Correction) -> bool:
            if setting in _WAYS_TO_READ:
                return earlier.setting in _WAYS_TO_READ and earlier.value in values
            return earlier.setting == setting and (setting in ONCE or earlier.value in values)

        kept = (earlier for earlier in self.answers.corrections if not replaced(earlier))
        self.answer(corrections=(*kept, *({"setting": setting, "value": value} for value in values)))

    def describe(self, **details: Any) -> None:
        self.contents.details = _DETAILS.validate_python(vars(self.contents.details) | details)

    def restore_answers(self) -> None:
        """Goes back to the answers that made the report."""
        if self.contents.report:
            self.answer(**vars(self.contents.report.made_by))

    def bring_card(self, name: str, content: bytes) -> None:
        """Takes a scorecard's file, once it has passed its checks."""
        if not is_card(name):  # anything else might be run as code
            raise Problem("card", "Choose a scorecard that is saved as CSV or Excel.")
        self._card_brought = self.keep(name, content)
        self.take_card()

    def take_card(self, sheet: str = "", *, as_it_is: bool = False) -> None:
        """Takes the file that was last brought, or one sheet of it. ``as_it_is`` takes a faulty one, for correcting."""
        file = self.folder / self._card_brought
        try:
            lines = list(islice(written_lines(file, Settings(sheet=sheet or None)), _MOST_CARD_LINES + 1))
            if not 0 < len(lines) <= _MOST_CARD_LINES:
                raise InputError(f"{sheet or file.name} is no scorecard, which has a line for each band.")
        except InputError as error:
            asked = sheet or "sheet" in dict(error.notice.remedies)
            raise Problem("card", plainly(error.notice), _sheet_offers(file) if asked else ()) from None
        cells = [line.cells for line in lines if line.filled]
        try:
            if not as_it_is:
                read_card(self.folder / self.keep("scorecard.csv", as_csv(cells).encode()) if sheet else file)
        except InputError as error:
            anyway = CardOffer(f"Put its {len(cells):,} lines in place of those below, to correct them", sheet, True)
            message = f"{sheet or file.name} was not taken. {plainly(error.notice)}"
            raise Problem("card", message, [*(_sheet_offers(file) if sheet else ()), anyway]) from None
        self.answer(card=cells, card_file=None if sheet else self._card_brought)

    def card(self) -> tuple[str, bytes]:
        """The scorecard's name and content: the very file that was brought, unless a cell has been changed since."""
        if (file := self.answers.card_file) and is_card(file):
            return PurePosixPath(file).name, (self.folder / file).read_bytes()
        if len(self.answers.card) < 2:
            raise Problem("card", "Bring the scorecard as a file, or type its lines.")
        return "scorecard.csv", as_csv(self.answers.card).encode()

    def bring_returned(self, name: str, content: bytes) -> None:
        """Takes the scored query file once it has passed its checks, and from its key which scores are favourable."""
        file = self.keep(name, content)
        with asked_beside("returned"):
            if (reply := self._reply_in(file)) is None:
                raise InputError(f"{name} was not taken. {WITHDRAWN}")
            self.answer(returned=file, **reply.expected())

    def _reply_in(self, file: str) -> Reply | None:
        """Reads a returned file against the case's keys. None if it answers only a query file that is withdrawn."""
        withdrawn = [self.folder / queries.file for queries in self.contents.queries if queries.withdrawn]
        offered = [self.folder / queries.file for queries in self.contents.queries if not queries.withdrawn]
        reply = read_reply(self.folder / file, (*withdrawn, *offered))
        return reply if reply.key in offered else None

    def run(self) -> None:
        """Starts what the answers ask for. Earlier results stay until it has succeeded."""
        if not (self.contents.table and (table := self.reading.table)):
            raise self.reading.problem or Problem("table", "Bring a table first.")
        if self.aside:
            raise Problem("run", "Some answers are kept aside, as listed above. Answer again, or go on without them.")
        files, card = {PurePosixPath(self.contents.table).name: self.contents.table}, ""
        if self.answers.route == "audit":
            name, content = self.card()
            files[card := f"model/{name}"] = self.keep(name, content)
            with asked_beside("card"):
                read_card(self.folder / files[card])
        self._start(command_for(self.answers, table, card), files, replace(self.answers, **Answers().pick(RETURNED)))

    def finish(self) -> None:
        """Starts the audit of the answers that came back."""
        if not (self.answers.returned and (reply := self.reply)):
            raise Problem("returned", "Choose the file that came back.")
        asked = next(queries for queries in self.contents.queries if self.folder / queries.file == reply.key)
        table = self.contents.table or self.answers.returned_table
        returned = f"answers/{PurePosixPath(self.answers.returned).name}"
        files = {PurePosixPath(table).name: table} if table else {}
        words = ["finish", "exchange", returned, *as_flags({**reply.settings(self.answers), "data": list(files)})]
        files |= {returned: self.answers.returned, f"exchange/{KEY_FILE}": asked.file}
        self._start(words, files, replace(asked.made_by, **self.answers.pick(RETURNED)))

    def _start(self, words: list[str], files: Mapping[str, Stored], answers: Answers) -> None:
        """Runs the command in place of any other run, beside copies of the ``files`` under the names given."""
        self.cancel()
        copies = {name: (self.folder / stored).read_bytes() for name, stored in files.items()}
        self.job, self._running_for, self.problem = Job(words, copies, self.folder), answers, None

    def cancel(self) -> None:
        if self.job:
            self.job.discard()
        self.job = None

    def collect(self) -> None:
        """If the run has ended, takes its results or its error."""
        if (job := self.job) is None or job.running:
            return
        if job.error:
            self.problem = self._problem_of(job.error, job.kind)
        elif job.kind != "queries":
            self.contents.report = self._result(job, job.folder / OUT / RECORD_FILE)
            if job.kind == "finish":
                self._withdraw_after(cached_key(job.folder / "exchange" / KEY_FILE).sent.sha256)
        for key in (job.folder / OUT / KEY_FILE, job.folder / "exchange" / SECOND_FOLDER / KEY_FILE):
            if key.exists() and not job.error:
                new = self._result(job, key)
                self.contents.queries = (*(old for old in self.contents.queries if old.file != new.file), new)
        self.cancel()

    def _withdraw_after(self, finished: str) -> None:
        """Withdraws the second files of the query file with this hash. One that is planned again comes back."""
        kept = []
        for queries in self.contents.queries:
            first = cached_key(self.folder / queries.file).first
            kept.append(replace(queries, withdrawn=True) if first and first.sha256 == finished else queries)
        self.contents.queries = tuple(kept)

    def _result(self, job: Job, file: Path) -> Result:
        return Result(self.keep(file.name, file.read_bytes()), self._running_for, job.command)

    def _problem_of(self, error: Notice, command: str) -> Problem:
        """Puts a run's error beside the field that it is about. The route "mine" has no model."""
        if command == "finish":
            return Problem("returned", plainly(error))
        answers, named = self._running_for, {error.column, *(setting.value for setting in error.remedies)}
        if not named.isdisjoint(answers.protected):
            return problem_from(error, "protected")
        if answers.decision and answers.decision in named:
            return problem_from(error, "decision")
        problem = problem_from(error, "card" if answers.route == "audit" and named == {None} else "run")
        of_model = problem.field == "selection" and answers.route != "mine"
        return replace(problem, field="model_selection") if of_model else problem


def _sheet_offers(file: Path) -> list[CardOffer]:
    return [CardOffer(f"The scorecard is on sheet “{sheet}”", sheet) for sheet in sheet_names(file)]


def safe_name(name: str) -> str:
    """A file's name that is no path and no flag, and that every system takes."""
    return re.sub(r"[^\w .,()+&-]", "_", normalize("NFC", name))[-80:].lstrip(" .,)+&-").rstrip(" .") or "table"

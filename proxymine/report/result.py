"""The result of a run."""

import os
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from proxymine.errors import InputError, ModelError
from proxymine.findings.affected import AFFECTED_FILE, is_affected_csv
from proxymine.harm.results import Disparity
from proxymine.models.scorer import Scores
from proxymine.plumbing.files import set_aside, write_files
from proxymine.record.causes import Cause
from proxymine.record.record import Finding, Record, is_broken
from proxymine.record.storage import RECORD_FILE, check_against, read_record, to_json
from proxymine.report import audit
from proxymine.report.assembly import render_html, render_notebook
from proxymine.report.formats import FILES
from proxymine.report.groups import HEADER, render_csv
from proxymine.report.outline import Outliner
from proxymine.report.summary import with_causes_shown

if TYPE_CHECKING:
    import pandas as pd

REPORT_FILE, CARD_FILE = "report.html", "alternative.csv"
_DERIVED = (FILES["markdown"], FILES["pdf"], FILES["docx"], FILES["csv"], AFFECTED_FILE)
_COLUMNS = ["id", "flag", "protected", "group", "link", "rule", "rows", "exceptions", "strength", "strength_bound"]
_COLUMNS += ["grade", "use", "harmed"]
_FIELDS = {"rule": "text", "use": "use.verdict", "harmed": "use.harmed"}


@dataclass(frozen=True, repr=False)
class Result:
    """What ``mine`` or ``audit`` found. It cannot be changed."""

    record: Record
    """Everything in findings.json, with its keys as attributes."""
    _affected: str | None = None
    alternative: Any = field(default=None, compare=False)
    """From ``weigh_tradeoffs``: the less discriminatory model that was chosen, fitted. Only its recipe is saved."""
    _outline: Outliner = field(default=audit.outline, compare=False)
    _scores: Scores | None = field(default=None, compare=False)
    """The model's, for every row."""

    @property
    def findings(self) -> tuple[Finding, ...]:
        """Most serious first."""
        return self.record.findings

    @property
    def causes(self) -> tuple[Cause, ...]:
        """The few stories that the findings tell, most serious first."""
        return self.record.causes

    @property
    def disparity(self) -> tuple[Disparity, ...]:
        """Each group against its reference, with what drives the gap."""
        return self.record.disparity

    def to_frame(self) -> "pd.DataFrame":
        """One row for each finding."""
        import pandas as pd

        read = attrgetter(*(_FIELDS.get(column, column) for column in _COLUMNS))
        return pd.DataFrame(map(read, self.findings), columns=_COLUMNS)

    def save(self, directory: str | os.PathLike[str]) -> None:
        """Write findings.json and report.html, with affected.csv if it was asked for, and any changed scorecard.

        If any cannot be written, earlier ones stay as they were. Another run's report.pdf, report.docx or the like
        would pass for this one's, so it is renamed, as in report.earlier.pdf.
        """
        folder, listing = Path(directory), {} if self._affected is None else {AFFECTED_FILE: self._affected}
        if any(table.source == "decisions" for table in self.record.impact_ratios):
            listing[FILES["csv"]] = render_csv(self.record)
        if (tradeoffs := self.record.tradeoffs) and tradeoffs.best and tradeoffs.best.card:
            listing[CARD_FILE] = tradeoffs.best.card
        text, derived = to_json(self.record), (*_DERIVED, CARD_FILE) if tradeoffs else _DERIVED
        others = [name for name in derived if name not in listing and _is_ours(folder / name)]
        stale = others if others and _saved_text(folder) != text else []
        check_against(self.record, [folder / name for name in (REPORT_FILE, RECORD_FILE, *listing, *stale)])
        write_files(folder, {REPORT_FILE: render_html(self.record, self._outline), **listing, RECORD_FILE: text})
        for name in stale:
            set_aside(folder / name)

    def __repr__(self) -> str:
        return f"<proxymine.Result: {self._outline(self.record).verdict(with_causes_shown(self.record))}>"

    def _repr_html_(self) -> str:
        return render_notebook(self.record, self._outline)


def _is_ours(file: Path) -> bool:
    """Whether proxymine seems to have written the file, since one of the user's own may have the same name."""
    try:
        content = file.read_bytes() if file.is_file() else b""
    except OSError:
        return False
    if content.startswith((b"%PDF", b"PK")):  # its text is compressed, so the record beside it must speak for it
        return (file.parent / RECORD_FILE).exists()
    if file.name == CARD_FILE:
        return content.startswith(b"attribute,band,points") and (file.parent / RECORD_FILE).exists()
    if file.name == FILES["csv"]:
        return ",".join(HEADER).encode() in content[:200]
    return is_affected_csv(content) if file.name == AFFECTED_FILE else b"proxymine" in content.lower()


def _saved_text(folder: Path) -> str | None:
    try:
        return to_json(read_record(folder))
    except InputError:
        return None


def safe_folder(record: Record, out: Path) -> Path:
    """The folder to save in: ``out``, or ``out/incomplete`` if a broken model's audit would replace a record."""
    return out / "incomplete" if is_broken(record) and (out / RECORD_FILE).exists() else out


def unless_the_model_failed(result: Result) -> Result:
    """Returns the result or, if the model failed, raises a ``ModelError`` that carries it as ``result``."""
    if result.record.model_error:
        error = ModelError(result.record.model_error)
        error.result = result
        raise error
    return result

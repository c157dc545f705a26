"""The page's questions, and what the user has said to them, in the table's own names and values."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Annotated, Any, Literal

from pydantic import StringConstraints

Stored = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]+/[^./\\:-][^/\\:]*$")]
"""A file in a case's folder: the hash of its content, then its name. No path that fits can lead out of the folder."""
Names = tuple[str, ...]
Direction = Literal["", "high", "low"]
Selection = Literal["", "cut", "top", "lists"]
BLANK = ""
"""Stands for the empty cells among a column's values."""
CORRECTIONS = {
    "categorical": "Read as categories:",
    "numeric": "Read as numbers:",
    "text": "Read as free text:",
    "verbatim": "Keep each spelling apart:",
    "keep": "Keep as it is:",
    "missing": "Treat as blank:",
    "join": "Treat as one value:",
    "separate": "Do not tie to other columns:",
    "bands": "Cut into bands at",
    "columns": "Name the columns, with commas between:",
    "separator": "Cells are parted by",
    "encoding": "Read it in the encoding",
    "decimal": "The decimal mark is a",
    "date_order": "Dates start with the",
    "header_line": "The columns are named on line",
    "skip_line": "Leave out line",
}
"""The settings that a correction may give, as their flags spell them. None names a file or runs code."""


@dataclass(frozen=True)
class Correction:
    setting: str
    value: str

    def __post_init__(self) -> None:
        if self.setting not in CORRECTIONS:
            raise ValueError(f"{self.setting} is no correction")


def asked(default: Any, question: str, after: str = "") -> Any:
    """A field of ``Answers`` with its question. It says nothing once the answer that it comes ``after`` has changed."""
    about = {"question": question, "after": after}
    return field(default_factory=lambda: default, hash=default != {}, metadata=about)


@dataclass(frozen=True, kw_only=True)
class Answers:
    """Numbers are kept as they were typed."""

    sheet: str = asked("", "Which sheet holds the table?")
    header_line: int | None = asked(None, "Which line names the columns?", after="sheet")
    skip_lines: tuple[int, ...] = asked((), "Which lines are left out?", after="sheet")
    corrections: tuple[Correction, ...] = asked((), "How should the columns be read?", after="sheet")
    rows: Literal["people", "count", "groups", "part"] = asked("people", "What does each row stand for?")
    count_columns: Names = asked((), "Which columns hold the numbers of people?", after="rows")
    count_total: str = asked("", "Which column holds their total?", after="rows")
    count_name: str = asked("", "What do these columns tell apart?", after="rows")

    protected: Names = asked((), "Whom do you want to compare?")
    focus: tuple[str, str] | None = asked(None, "Whose case is it?")
    """A protected column and one of its groups."""
    decision: str = asked("", "Which column says what was decided, or paid?")
    wanted: Names = asked((), "Which outcome would a person want?", after="decision")
    undecided: Names = asked((), "Is any outcome no decision at all?", after="decision")
    better: Direction = asked("", "Would a person want a higher or a lower amount?", after="decision")
    selection: Selection = asked("", "Does a score decide who is selected?", after="decision")
    cut: str = asked("", "At which score does the decision change?", after="decision")
    top: str = asked("", "How many were selected?", after="decision")
    list_column: str = asked("", "Which column says what list a person was on?", after="decision")
    list_places: Mapping[str, str] = asked({}, "How many were selected from each list?", after="list_column")
    controls: Names = asked((), "What may lawfully be weighed?")
    by: Names = asked((), "Should the gap be broken down by anything?")
    pool: Names = asked((), "Which columns say who is in the pool?")
    pool_values: Mapping[str, Names] = asked({}, "Who is in the pool?")
    pool_from: Mapping[str, str] = asked({}, "Where does the pool start?")
    pool_to: Mapping[str, str] = asked({}, "Where does the pool end?")
    id: str = asked("", "If a person can have several rows, which column identifies them?")
    cluster: str = asked("", "If people were decided on together, which column says with whom?")
    ignore: Names = asked((), "Were any columns filled in only after the decision?")
    jurisdiction: Literal["eu-uk", "eu", "uk", "us"] = asked("eu-uk", "Whose law should the report set out?")

    route: Literal["mine", "audit", "queries"] = asked("mine", "What else do you have?")
    card: tuple[Names, ...] = asked((), "What does the scorecard say?")
    """Its cells, titles first."""
    card_file: Stored | None = asked(None, "What does the scorecard say?", after="card")
    model_better: Direction | Literal["word"] = asked("", "Which of its answers would a person want?")
    model_word: str = asked("", "Which answer is that?")
    model_selection: Selection = asked("", "Does a score decide who is selected?")
    model_cut: str = asked("", "At which score does the decision change?")
    model_top: str = asked("", "How many were selected?")
    model_list_column: str = asked("", "Which column says what list a person was on?")
    model_list_places: Mapping[str, str] = asked({}, "How many were selected from each list?", "model_list_column")
    alternatives: bool = asked(False, "Should a fairer scorecard be sought?")
    outcome: str = asked("", "Does a column say how things turned out?")
    good: Names = asked((), "Which is the good result?", after="outcome")
    unknown: Names = asked((), "Does any value mean that the result is not known?", after="outcome")
    sent: Names | None = asked(None, "Which columns should be sent?")
    """None until the user changes which columns a query file holds."""

    returned: Stored | None = asked(None, "The file that came back")
    returned_table: Stored | None = asked(None, "The table that the queries were made from")
    returned_wanted: Names = asked((), "Which of these answers would a person want?")
    returned_better: Direction = asked("", "Would a person want a higher or a lower score?")
    returned_cut: str = asked("", "At which of these scores does the decision change?")

    def pick(self, names: Iterable[str]) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names}


QUESTIONS = {item.name: item.metadata["question"] for item in fields(Answers)}
READING = ("sheet", "header_line", "skip_lines", "corrections", "rows", "count_columns", "count_total", "count_name")
SELECTION = ("selection", "cut", "top", "list_column", "list_places")
"""How an amount on record selects people. Each is asked apart for a model's score, with ``model_`` before its name."""
RETURNED = tuple(name for name in QUESTIONS if name.startswith("returned"))
"""The answers that are given only when a query file has come back."""


def differing(first: Answers, second: Answers) -> list[str]:
    """The names of the answers that are not the same in both."""
    return [name for name in QUESTIONS if getattr(first, name) != getattr(second, name)]


def following(*names: str) -> list[str]:
    """The answers that come after any of these, or after one that does."""
    direct = [item.name for item in fields(Answers) if item.metadata["after"] in names]
    return [*direct, *following(*direct)] if direct else []

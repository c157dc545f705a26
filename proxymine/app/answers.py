"""What the user has said about a case, in the table's own names and values."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Annotated, Literal

from pydantic import StringConstraints

Stored = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]+/[^./\\:-][^/\\:]*$")]
"""A file in a case's folder: the hash of its content, then its name. No path that fits can lead out of the folder."""
Names = tuple[str, ...]
Direction = Literal["", "high", "low"]
Selection = Literal["", "cut", "top", "lists"]
BLANK = ""
"""Stands for the empty cells among a column's values."""

# fmt: off
Correctable = Literal[
    "categorical", "numeric", "text", "verbatim", "keep", "missing", "join", "separate", "bands", "columns",
    "separator", "encoding", "decimal", "date_order", "header_line", "skip_line",
]
# fmt: on
"""The settings that a correction may give, as their flags spell them. None names a file or runs code."""


@dataclass(frozen=True)
class Correction:
    setting: Correctable
    value: str


@dataclass(frozen=True, kw_only=True)
class Answers:
    """``QUESTIONS`` words the question behind each answer. Numbers are kept as they were typed."""

    sheet: str = ""
    header_line: int | None = None
    skip_lines: tuple[int, ...] = ()
    corrections: tuple[Correction, ...] = ()
    rows: Literal["people", "count", "groups", "part"] = "people"
    count_columns: Names = ()
    count_total: str = ""
    count_name: str = ""

    protected: Names = ()
    focus: tuple[str, str] | None = None
    """A protected column and one of its groups."""
    decision: str = ""
    wanted: Names = ()
    undecided: Names = ()
    better: Direction = ""
    selection: Selection = ""
    cut: str = ""
    top: str = ""
    list_column: str = ""
    list_places: Mapping[str, str] = field(default_factory=dict)
    controls: Names = ()
    by: Names = ()
    pool: Names = ()
    pool_values: Mapping[str, Names] = field(default_factory=dict)
    pool_from: Mapping[str, str] = field(default_factory=dict)
    pool_to: Mapping[str, str] = field(default_factory=dict)
    id: str = ""
    cluster: str = ""
    ignore: Names = ()
    jurisdiction: Literal["eu-uk", "eu", "uk", "us"] = "eu-uk"

    route: Literal["mine", "audit", "queries"] = "mine"
    card: tuple[Names, ...] = ()
    """Its cells, titles first."""
    card_file: Stored | None = None
    """The file that the card came from, until a cell is changed."""
    model_better: Direction | Literal["word"] = ""
    model_word: str = ""
    model_selection: Selection = ""
    model_cut: str = ""
    model_top: str = ""
    model_list_column: str = ""
    model_list_places: Mapping[str, str] = field(default_factory=dict)
    alternatives: bool = False
    outcome: str = ""
    good: Names = ()
    unknown: Names = ()
    sent: Names | None = None
    """None until the user changes which columns a query file holds."""

    returned: Stored | None = None
    returned_table: Stored | None = None
    returned_wanted: Names = ()
    returned_better: Direction = ""
    returned_cut: str = ""


QUESTIONS = {
    "sheet": "Which sheet holds the table?",
    "header_line": "Which line names the columns?",
    "skip_lines": "Which lines are left out?",
    "corrections": "How should the columns be read?",
    "rows": "What does each row stand for?",
    "count_columns": "Which columns hold the numbers of people?",
    "count_total": "Which column holds their total?",
    "count_name": "What do these columns tell apart?",
    "protected": "Whom do you want to compare?",
    "focus": "Whose case is it?",
    "decision": "Which column says what was decided, or paid?",
    "wanted": "Which outcome would a person want?",
    "undecided": "Is any outcome no decision at all?",
    "better": "Would a person want a higher or a lower amount?",
    "selection": "Does a score decide who is selected?",
    "cut": "At which score does the decision change?",
    "top": "How many were selected?",
    "list_column": "Which column says what list a person was on?",
    "list_places": "How many were selected from each list?",
    "controls": "What may lawfully be weighed?",
    "by": "Should the gap be broken down by anything?",
    "pool": "Which columns say who is in the pool?",
    "pool_values": "Who is in the pool?",
    "pool_from": "Where does the pool start?",
    "pool_to": "Where does the pool end?",
    "id": "If a person can have several rows, which column identifies them?",
    "cluster": "If people were decided on together, which column says with whom?",
    "ignore": "Were any columns filled in only after the decision?",
    "jurisdiction": "Whose law should the report set out?",
    "route": "What else do you have?",
    "card": "What does the scorecard say?",
    "card_file": "What does the scorecard say?",
    "model_better": "Which of its answers would a person want?",
    "model_word": "Which answer is that?",
    "alternatives": "Should a fairer scorecard be sought?",
    "outcome": "Does a column say how things turned out?",
    "good": "Which is the good result?",
    "unknown": "Does any value mean that the result is not known?",
    "sent": "Which columns should be sent?",
    "returned": "The file that came back",
    "returned_table": "The table that the queries were made from",
    "returned_wanted": "Which of these answers would a person want?",
    "returned_better": "Would a person want a higher or a lower score?",
    "returned_cut": "At which of these scores does the decision change?",
}
SELECTION = ("selection", "cut", "top", "list_column", "list_places")
"""How an amount on record selects people. Each is asked apart for a model's score, with ``model_`` before its name."""
QUESTIONS |= {f"model_{name}": QUESTIONS[name] for name in SELECTION}
READING = ("sheet", "header_line", "skip_lines", "corrections", "rows", "count_columns", "count_total", "count_name")
RETURNED = ("returned", "returned_table", "returned_wanted", "returned_better", "returned_cut")
"""The answers that are given only when a query file has come back."""


def differing(first: Answers, second: Answers) -> list[str]:
    """The names of the answers that are not the same in both."""
    return [item.name for item in fields(Answers) if getattr(first, item.name) != getattr(second, item.name)]

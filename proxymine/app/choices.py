"""What each question offers for a table, and so which earlier answers still hold."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from proxymine.app.answers import BLANK, Answers, differing
from proxymine.app.reading import Reading, counted_name, layout
from proxymine.data.table import Column, Table
from proxymine.errors import InputError
from proxymine.gate.template import likely_protected
from proxymine.models.inputs import withheld_columns
from proxymine.rules.characteristics import read_characteristics
from proxymine.settings.given import make_settings

MOST_VALUES = 1000
"""A column with more is not offered where its values would have to be ticked."""
_DECISION = re.compile(
    r"(?i)decision|hired|approved|selected|promoted|offer|outcome|result|salary|wage|(?<![a-z])pay(?![a-z])"
)
_PICKED = ["decision", "protected", "wanted", "undecided", "outcome", "good", "unknown", "id", "cluster", "ignore"]
_PICKED += ["controls", "by", "pool", "list_column", "model_list_column", "sent"]
"""The answers that are picked from ``Choices``. What each offers depends only on those before it."""


def is_amount(column: Column) -> bool:
    return column.kind == "number" and column.distinct > 2


def has_range(column: Column) -> bool:
    """Whether a part of the column is given by its two ends, and not by ticking values."""
    return column.ordered and column.distinct > 12


def people_by_value(column: Column) -> dict[str, int]:
    """Every value, however rare, since the owner of a file may see it all. Beside one value, a blank is another."""
    people = {str(column.value(code)): int(count) for code, count in enumerate(column.counts)}
    return people | {BLANK: column.missing} if column.distinct == 1 and column.missing else people


@dataclass(frozen=True)
class Choices:
    """Each method lists what may be picked for the answer of the same name."""

    table: Table
    answers: Answers

    @property
    def amount(self) -> bool:
        """Whether what was decided is an amount, such as pay or a score."""
        return bool(self.answers.decision) and is_amount(self.table.columns[self.answers.decision])

    @property
    def scored(self) -> bool:
        """Whether a model gives a score that could decide who is selected."""
        return self.answers.route != "mine" and self.answers.model_better != "word"

    def decision(self) -> list[str]:
        columns = self.table.columns.items()
        return [name for name, column in columns if is_amount(column) or 0 < column.distinct <= MOST_VALUES]

    def protected(self) -> list[str]:
        return self._searched(self.answers.decision)

    def focus(self) -> list[tuple[str, str]]:
        groups = []
        for name in self.answers.protected:
            with suppress(InputError):  # the run asks about it, and knows the pool
                bands = [text for text in layout(self.answers).get("bands", ()) if text.startswith(f"{name}=")]
                (characteristic,) = read_characteristics(self.table, [name], bands)
                groups += [(name, str(group.name)) for group in characteristic.groups if group.shape != "band"]
        return groups

    def wanted(self) -> list[str]:
        return [] if self.amount else self.values(self.answers.decision)

    def undecided(self) -> list[str]:
        return [value for value in self.wanted() if value not in self.answers.wanted]

    def outcome(self) -> list[str]:
        return [name for name in self.ignore() if self.table.columns[name].distinct <= 12]

    def good(self) -> list[str]:
        return self.values(self.answers.outcome)

    def unknown(self) -> list[str]:
        return [value for value in self.good() if value not in self.answers.good]

    def cluster(self) -> list[str]:
        """The columns in which a value repeats. A row of counts is no one person, so such a table has none."""
        taken = (self.answers.decision, *self.answers.protected)
        repeating = (name for name, column in self.table.columns.items() if 1 < column.distinct < column.filled)
        return [name for name in repeating if name not in taken] if self.answers.rows == "people" else []

    def ignore(self) -> list[str]:
        return self._searched(self.answers.decision, *self.answers.protected)

    def controls(self) -> list[str]:
        return [name for name in self.ignore() if name not in (self.answers.id, *self.answers.ignore)]

    def pool(self) -> list[str]:
        columns = self.table.columns.items()
        return [name for name, column in columns if has_range(column) or 1 < column.distinct <= MOST_VALUES]

    def list_column(self) -> list[str]:
        return [name for name in self.ignore() if self.table.columns[name].distinct <= 50]

    id, by, model_list_column = cluster, controls, list_column

    def sent(self) -> list[str]:
        return [name for name in self.table.columns if name != self.answers.decision]

    def sent_unasked(self) -> list[str]:
        """What a query file holds by default: not the decision, nor anything that could identify a person."""
        given = layout(self.answers) | self.answers.pick(("protected", "ignore")) | {"id": self.answers.id or None}
        withheld = withheld_columns(self.table, make_settings(given))
        return [name for name in self.sent() if name not in withheld]

    def values(self, column: str) -> list[str]:
        return list(people_by_value(self.table.columns[column])) if column else []

    def _searched(self, *taken: str) -> list[str]:
        return [name for name, column in self.table.columns.items() if not column.skipped and name not in taken]


def counts_still_holding(answers: Answers, reading: Reading) -> Answers:
    """The answers less any column of counts that the file no longer has."""
    if reading.as_saved is None:
        return answers
    counted = answers.pick(("count_columns", "count_total"))
    return replace(answers, **{name: _among(answer, reading.as_saved.columns) for name, answer in counted.items()})


def still_holding(answers: Answers, reading: Reading) -> Answers:
    """The answers less any name or value that is no longer on offer. Without a table, none can be judged."""
    if (table := reading.table) is None:
        return answers
    for name in _PICKED:
        if answer := getattr(answers, name):
            answers = replace(answers, **{name: _among(answer, getattr(Choices(table, answers), name)())})
    choices = Choices(table, answers)
    ranges = [name for name in answers.pool if has_range(table.columns[name])]
    ticked = {name: answers.pool_values[name] for name in answers.pool_values if name in {*answers.pool} - {*ranges}}

    def on_offer(places: Mapping[str, str], column: str) -> dict[str, str]:
        return {value: number for value, number in places.items() if value in choices.values(column)}

    return replace(
        answers,
        focus=answers.focus if answers.focus and answers.focus in choices.focus() else None,
        better=answers.better if choices.amount else "",
        pool_values={name: _among(values, choices.values(name)) for name, values in ticked.items()},
        pool_from={name: end for name, end in answers.pool_from.items() if name in ranges},
        pool_to={name: end for name, end in answers.pool_to.items() if name in ranges},
        list_places=on_offer(answers.list_places, answers.list_column),
        model_list_places=on_offer(answers.model_list_places, answers.model_list_column),
    )


def not_holding(said: Answers, holding: Answers) -> dict[str, list[str]]:
    """For each answer that does not hold in full, the names or values that it lacks."""
    lacking = {
        name: [part for part in _parts(getattr(said, name)) if part not in _parts(getattr(holding, name))]
        for name in differing(said, holding)
    }
    return {name: parts for name, parts in lacking.items() if parts}


def _parts(answer: Any) -> list[str]:
    if isinstance(answer, Mapping):
        return [f"{key}: {part}" for key, entry in answer.items() for part in _parts(entry)]
    return list(answer) if isinstance(answer, tuple) else [answer] if answer else []


def _among(answer: Any, offered: Collection[str]) -> Any:
    if isinstance(answer, str):
        return answer if answer in offered else ""
    return tuple(value for value in offered if value in answer)


def suggestion(answers: Answers, reading: Reading) -> dict[str, Any]:
    """Whom to compare and what was decided, going by the columns' names. What a person wants is never guessed."""
    if (table := reading.table) is None:
        return {"protected": (), "decision": ""}
    made = [counted_name(answers)] if answers.rows == "groups" else []
    protected = tuple(dict.fromkeys((*likely_protected(table), *made)))
    likely = (name for name in Choices(table, answers).decision() if _DECISION.search(name) and name not in protected)
    return {"protected": protected, "decision": counted_name(answers) if answers.rows == "part" else next(likely, "")}

"""Planned changes as numbered query rows, and the file in which someone else scores them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proxymine.data.changes import Change, changed_cells, with_names_in_step
from proxymine.data.export import as_csv, defuse
from proxymine.data.table import Table
from proxymine.notices import Notice
from proxymine.use.plan import Plan

FORMAT = 1
"""Of the query file. Each query's ID starts with it."""
Places = tuple[int, ...]
"""Distinct query rows, counted from 0."""
OVER_BUDGET = Notice.of("Its rows were left out, to keep the query file within {query_budget}.")


@dataclass(frozen=True)
class Twins:
    """People as they are, and as they were changed."""

    real: Places
    changed: Places


@dataclass(eq=False)
class Queries:
    """Distinct rows, as the text of the columns that are sent."""

    table: Table
    columns: Sequence[str]
    withheld: Sequence[str] = ()
    """Columns whose values are never written, though the model may read them."""
    places: dict[tuple[str, ...], int] = field(default_factory=dict)
    _real: dict[str, NDArray[np.object_]] = field(default_factory=dict)
    """Most cells are copies of real ones, which are spelt once."""

    def __len__(self) -> int:
        return len(self.places)

    def add(self, change: Change) -> Places:
        """Adds the changed rows that are new, and returns the place of each row."""
        change = with_names_in_step(change, self.table)
        texts = [self._cells(change, name) for name in self.columns]
        return tuple(self.places.setdefault(row, len(self.places)) for row in zip(*texts, strict=True))

    def _cells(self, change: Change, name: str) -> list[str]:
        if name in self.withheld:  # only a first file from an earlier release has such a column
            return [""] * len(change.rows)
        if name in change.words or name in change.numbers:
            return as_sent(changed_cells(change, name, self.table.as_written(name)))
        if name not in self._real:
            self._real[name] = np.array(as_sent(self.table.as_written(name)), dtype=object)
        texts: list[str] = self._real[name][change.cells.get(name, change.rows)].tolist()
        return texts

    def twins(self, change: Change) -> Twins:
        return Twins(self.add(Change(change.rows, {})), self.add(change))

    def write(self, plan: Plan[Change], limit: int) -> Plan[Twins]:
        """Add the plan's rows, unless there would then be more than ``limit``."""
        if unsent := [name for name in self.table.columns_of(plan.subject.criterion) if name in self.withheld]:
            reason = Notice(f"The query file leaves out {unsent[0]!r}.", "{model_column} can name it.")
            return Plan(plan.subject, reason=reason)
        before = len(self)
        written = plan.map(self.twins)
        if len(self) <= max(limit, before):
            return written
        self.truncate(before)
        return Plan(plan.subject, reason=OVER_BUDGET, lacking=True)

    def truncate(self, size: int) -> None:
        while len(self) > size:
            self.places.popitem()


@dataclass(frozen=True)
class QueryFile:
    header: tuple[str, ...]
    """The ID's column, the model's columns, and the empty one for the score."""
    rows: tuple[tuple[str, ...], ...]

    @staticmethod
    def of(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> "QueryFile":
        """Number the rows. Each ID carries a hash of the content, so another file's answers cannot pass for these."""
        tag = hashlib.sha256(as_csv([columns, *rows]).encode()).hexdigest()[:6]
        header = (_free_name("query_id", columns), *columns, _free_name("model_score", columns))
        return QueryFile(header, tuple((f"q{FORMAT}-{tag}-{at:06}", *row, "") for at, row in enumerate(rows, start=1)))

    @cached_property
    def text(self) -> str:
        return as_csv([self.header, *self.rows])

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()


@dataclass(frozen=True)
class Returned:
    """A returned file that passed its checks."""

    name: str
    sha256: str
    ids: list[str]
    answers: list[str]
    """In the order of the rows sent, like ``ids``."""
    decimal_comma: bool
    notes: list[str]


def _free_name(name: str, taken: Sequence[str]) -> str:
    return _free_name(f"{name}_", taken) if name in taken else name


def as_sent(cells: pd.Series) -> list[str]:
    """The cells as the query file spells them: empty if missing, and never read as a spreadsheet's formula."""
    pairs = zip(cells.tolist(), cells.isna().tolist(), strict=True)
    return ["" if empty else defuse(_text(cell)) for cell, empty in pairs]


def _text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return str(int(cell))  # a column of whole numbers is held as floats if any is missing
    if isinstance(cell, datetime) and cell.tzinfo is None:
        return str(cell).removesuffix(" 00:00:00")
    return str(cell)

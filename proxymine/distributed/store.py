"""A table that is held by a cluster's workers, twice over: as whole columns, and as partitions of the rows.

Each column lives on one worker, for what needs all of it at once: its type, its cuts, its ranks. Each worker also has
one run of rows from every column, and counts rules there.
"""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import fields, replace
from functools import cache, cached_property, partial
from itertools import pairwise
from typing import Any

import pandas as pd

from proxymine.data.frames import Rows
from proxymine.data.results import Variable
from proxymine.data.store import Handle, Partitioned, Store, T
from proxymine.data.table import FEW_LEVELS, Column, Table
from proxymine.distributed.scoring import identity, run_beside, scoring_on, take_rows, why_it_stays
from proxymine.distributed.workers import Workers
from proxymine.errors import ClusterWarning
from proxymine.models.scorer import Scorer
from proxymine.plumbing.progress import Progress

_COLUMN_FACTS = {"rows", "distinct", "missing", *(item.name for item in fields(Column))} - {"codes", "values", "common"}
Columns = Callable[[], Iterable[Any]]
"""Has the workers read each column anew, and gives their handles."""


class ClusterStore(Store):
    """Its ``table`` has stand-ins for columns. A step that reads their rows still works, and causes a warning."""

    def __init__(self, workers: Workers, heading: Table, columns: Mapping[str, Handle], inputs: Columns) -> None:
        """``heading`` is the table with no columns, and with a frame that has no rows. ``inputs`` are a model's."""
        self.workers, self._empty, self._columns, self._read_inputs = workers, heading.frame, dict(columns), inputs
        self.in_process, self._shuffles, self._warned, self._model_travels = False, {}, False, False
        self.table = replace(heading, columns=self._stand_ins(columns), frame=self._frame)
        count = min(len(workers.addresses), self.table.rows)
        self._runs = [slice(*ends) for ends in pairwise(self.table.rows * at // count for at in range(count + 1))]

    def add_variables(self, variables: Sequence[Variable], merged: Mapping[str, Handle]) -> None:
        self._columns |= merged
        self.table = self.table.with_variables(variables, self._stand_ins(merged))

    def submit(self, function: Callable[..., Any], /, *held: Any, **plain: Any) -> Handle:
        return self.workers.submit(None, function, *held, **plain)

    def gather(self, held: Any) -> Any:
        return self.workers.get(held)

    def column(self, name: str) -> Handle:
        return self._columns[name]

    def columns(self, names: Iterable[str]) -> Handle:
        return self.submit(_table, *map(self.column, sorted(set(names)) or list(self.table.columns)[:1]))

    @cached_property
    def partitions(self) -> Partitioned:
        return self.map(_table, *(self.partition(column, Column.at) for column in self._columns.values()))

    def partition(self, held: Handle, take: Callable[[Any, slice], Any]) -> Partitioned:
        parts = [self.submit(take, held, rows=rows) for rows in self._runs]
        return self.map(identity, parts)  # moves each to its worker

    def map(self, function: Callable[..., Any], /, *cuts: Partitioned, **plain: Any) -> Partitioned:
        by_partition = enumerate(zip(*cuts, strict=True))
        return [self.workers.submit(place, function, *pieces, **plain) for place, pieces in by_partition]

    def sum(self, function: Callable[..., Any], /, *cuts: Partitioned, **plain: Any) -> Any:
        pieces = list(zip(*cuts, strict=True))
        answers = self.workers.ask_holders(partial(function, **plain), pieces)
        # Tasks serve for the partitions that are still being made, or must be made again, and they report any error.
        late = [place for place in range(len(pieces)) if place not in answers]
        tasks = [self.workers.submit(place, function, *pieces[place], **plain) for place in late]
        counts = list(answers.values()) + self.gather(tasks)
        return sum(counts[1:], counts[0])

    def gather_outlines(self, held: list[Handle], shrink: Callable[[Any], Any]) -> list[Any]:
        return self.gather([self.submit(shrink, handle) for handle in held])

    def view(self, held: Handle, *known: str) -> Any:
        return self._stand_in(held, *self.compute(_facts, held, names=known))

    def hosting(self, scorer: Scorer, *, here: bool) -> AbstractContextManager[None]:
        if why := why_it_stays(scorer, self.workers):
            self.expect_rows(why)
        self._model_travels = not (why or here)
        return scoring_on(self.workers) if here and not why else nullcontext()

    def with_model(
        self, function: Callable[..., T], scorer: Scorer, /, *handles: Any, progress: Progress, **plain: Any
    ) -> T:
        if not self._model_travels:
            return function(self._take, scorer, *map(self.gather, handles), progress=progress, **plain)
        with progress.step("Testing use on the cluster"):
            work = partial(function, **plain)
            return run_beside(self.workers, work, scorer, self._empty.columns, self._inputs, *handles)

    @cached_property
    def _inputs(self) -> list[Handle]:
        return list(self._read_inputs())

    def _take(self, rows: Rows) -> pd.DataFrame:
        return take_rows(self.workers, self._empty.columns, self._inputs, rows)

    @property
    def schema(self) -> Table:
        """The table with a frame that has no rows."""
        return replace(self.table, frame=self._empty)

    def expect_rows(self, why: str) -> None:
        self._warn(f"All {self.table.rows:,} rows are coming from the cluster to this process, because {why}.")
        self._warned = True

    def close(self) -> None:
        self.workers.close()

    def _frame(self) -> pd.DataFrame:
        self.expect_rows("a step needs the whole table")
        return self._take(slice(None))

    def _stand_ins(self, columns: Mapping[str, Handle]) -> dict[str, Column]:
        facts = self.gather([self.submit(_column_facts, held) for held in columns.values()])
        return {name: self._stand_in(columns[name], *known) for name, known in zip(columns, facts, strict=True)}

    def _stand_in(self, held: Handle, kind: type, known: dict[str, Any]) -> Any:
        """An object of this ``kind`` with only the ``known`` attributes. Reading another fetches the whole value."""
        value: Any = object.__new__(_standing_for(kind))
        vars(value).update(known, _bring=partial(self._bring, held, known.get("name") or known["column"]))
        return value

    def _bring(self, held: Handle, name: str) -> Any:
        self._warn(f"All {self.table.rows:,} rows of {name!r} are coming from the cluster to this process.")
        return self.gather(held)

    def _warn(self, message: str) -> None:
        if not self._warned:
            warnings.warn(message, ClusterWarning, stacklevel=2)


class _StandIn:
    def __getattr__(self, name: str) -> Any:
        if name not in getattr(type(self), "__dataclass_fields__", ()) or "_bring" not in vars(self):
            raise AttributeError(name)
        vars(self).update(vars(vars(self)["_bring"]()) | vars(self))
        return vars(self)[name]


@cache
def _standing_for(kind: type) -> type:
    return type(kind.__name__, (_StandIn, kind), {})


def _facts(value: Any, names: Iterable[str]) -> tuple[type, dict[str, Any]]:
    return type(value), {name: getattr(value, name) for name in names}


def _column_facts(column: Column) -> tuple[type, dict[str, Any]]:
    """What a column's stand-in holds: all but its rows and, unless they are few, its values."""
    return _facts(column, [*_COLUMN_FACTS, *(["values", "showable"] if column.distinct <= FEW_LEVELS else [])])


def _table(*columns: Column) -> Table:
    return Table(pd.DataFrame(), {column.name: column for column in columns}, "", "")

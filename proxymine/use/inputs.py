"""The table as whole variables, and which of them a model reads."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from proxymine.data.table import Table
from proxymine.data.variables.joined import joined
from proxymine.rules.groups import Characteristic
from proxymine.use.answers import ScoredTable
from proxymine.use.changes import Change, join
from proxymine.use.nearest import Ints
from proxymine.use.options import UseOptions

Columns = tuple[str, ...]
ROWS, FEWEST_PEOPLE, MOST_PEOPLE = 8000, 20, 200
_SAMPLE = 20_000


@dataclass(frozen=True)
class ModelVariables:
    read: tuple[Columns, ...]
    unread: tuple[Columns, ...]
    declared: frozenset[str] | None
    """The columns that the model says it takes."""

    @property
    def whole(self) -> bool:
        """Whether it is certain that the model reads no other."""
        return self.declared is not None or not self.unread

    def every(self) -> "ModelVariables":
        return replace(self, read=tuple(sorted((*self.read, *self.unread))), unread=())

    def taken(self, columns: Columns) -> Columns:
        return tuple(name for name in columns if self.declared is None or name in self.declared)


def fixed_features(table: Table, characteristics: Sequence[Characteristic], options: UseOptions) -> frozenset[str]:
    """Those that never change with a criterion."""
    protected = (name for one in characteristics for name in one.columns)
    return frozenset({*protected, *map(table.feature_of, options.context), options.id or ""})


def whole_variables(table: Table, apart: Collection[str]) -> list[Columns]:
    """Every column, with those that it cannot be changed without. The features in ``apart`` are tied to no other."""
    ties = (map(table.feature_of, (one.name, *one.columns)) for one in table.variables)
    sets = joined(table.features, ([name for name in tie if name not in apart] for tie in ties))
    return sorted(tuple(sorted(table.columns_of(names))) for names in sets)


def find_model_variables(
    scored: ScoredTable, characteristics: Sequence[Characteristic], options: UseOptions
) -> ModelVariables | None:
    """A model that does not name its inputs is tried with other values of each. None if the budget forbids that."""
    table, inputs = scored.table, scored.scorer.summary.columns
    variables = whole_variables(table, fixed_features(table, characteristics, options))
    if inputs is not None:
        reads = [not set(columns).isdisjoint(inputs) for columns in variables]
    elif scored.noise:
        reads = [True] * len(variables)
    else:
        people = int(min(max(ROWS // len(variables), FEWEST_PEOPLE), MOST_PEOPLE))
        if 4 * people * len(variables) > scored.rows_left:
            return None
        reads = responds(scored, variables, people)
    read, unread = (
        tuple(columns for columns, does in zip(variables, reads, strict=True) if does == wanted)
        for wanted in (True, False)
    )
    return ModelVariables(read, unread, None if inputs is None else frozenset(inputs))


def responds(scored: ScoredTable, variables: Sequence[Columns], people: int) -> list[bool]:
    """Whether any score moves when people are given values from across the range of each variable."""
    rows = np.resize(scored.people.shuffled[:people], people)
    changes = [Change(rows, dict.fromkeys(columns, _varied(scored, columns, people))) for columns in variables]
    scores = scored.score(join(changes)).values.reshape(len(variables), people)
    return [bool((np.abs(one - scored.real.values[rows]) > scored.tolerance).any()) for one in scores]


def _varied(scored: ScoredTable, columns: Columns, count: int) -> Ints:
    sample = scored.people.shuffled[:_SAMPLE]
    widest = max(map(scored.table.column, map(scored.table.feature_of, columns)), key=lambda column: column.distinct)
    holders = sample[np.unique(widest.codes[sample], return_index=True)[1]]
    return holders[np.linspace(0, len(holders), count, endpoint=False).astype(np.int64)]

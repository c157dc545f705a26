"""The table as whole variables, and which of them a model reads."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from proxymine.data.changes import Change, join
from proxymine.data.names import connected_sets
from proxymine.data.table import Ints, Table
from proxymine.models.scored import Answer, ScoredTable
from proxymine.rules.groups import Characteristic
from proxymine.settings.declared import Settings

Columns = tuple[str, ...]
ROWS, FEWEST_PEOPLE, MOST_PEOPLE = 8000, 20, 200
_SAMPLE = 20_000


@dataclass(frozen=True)
class ModelVariables:
    read: tuple[Columns, ...]
    unread: tuple[Columns, ...]
    declared: frozenset[str] | None
    """The columns that the model says it takes."""

    @staticmethod
    def of(
        variables: Sequence[Columns], declared: Collection[str] | None, moved: Sequence[bool] = ()
    ) -> "ModelVariables":
        """Count as read the variables that the model declares, or else those that ``moved`` a score, or else all."""
        reads = moved if declared is None else [not set(columns).isdisjoint(declared) for columns in variables]
        unread = tuple(columns for columns, does in zip(variables, reads, strict=False) if not does)
        read = tuple(columns for columns in variables if columns not in unread)
        return ModelVariables(read, unread, None if declared is None else frozenset(declared))

    @property
    def whole(self) -> bool:
        """Whether it is certain that the model reads no other."""
        return self.declared is not None or not self.unread

    def every(self) -> "ModelVariables":
        return replace(self, read=tuple(sorted((*self.read, *self.unread))), unread=())

    def taken(self, columns: Columns) -> Columns:
        return tuple(name for name in columns if self.declared is None or name in self.declared)


def fixed_features(table: Table, characteristics: Sequence[Characteristic], options: Settings) -> frozenset[str]:
    """Name the features that never change with a criterion: the protected ones, the context and the id."""
    protected = (name for characteristic in characteristics for name in characteristic.columns)
    return frozenset({*protected, *map(table.feature_of, options.context), options.id or ""})


def whole_variables(table: Table, apart: Collection[str]) -> list[Columns]:
    """Every column, with those that it cannot be changed without. The features in ``apart`` are tied to no other."""
    ties = (*(map(table.feature_of, variable.tied) for variable in table.variables), *table.quoted)
    sets = connected_sets(table.features, ([name for name in tie if name not in apart] for tie in ties))
    return sorted(tuple(sorted(table.columns_of(names))) for names in sets)


def find_model_variables(scored: ScoredTable, fixed: Collection[str]) -> ModelVariables | None:
    """Find the variables that a model reads, by probing if it names none. None if the budget forbids that."""
    inputs, variables = scored.scorer.summary.columns, whole_variables(scored.table, fixed)
    if inputs is not None or scored.noise:
        return ModelVariables.of(variables, inputs)
    people = people_to_probe(len(variables))
    if 4 * people * len(variables) > scored.rows_left:
        return None
    return ModelVariables.of(variables, None, responds(scored, variables, people))


def people_to_probe(variables: int) -> int:
    return min(max(ROWS // variables, FEWEST_PEOPLE), MOST_PEOPLE)


def probes(table: Table, shuffled: Ints, variables: Sequence[Columns], people: int) -> list[Change]:
    """For each variable, people who are given values from across its range."""
    rows = np.resize(shuffled[:people], people)
    return [Change(rows, dict.fromkeys(columns, _varied(table, shuffled, columns, people))) for columns in variables]


def responds(scored: ScoredTable, variables: Sequence[Columns], people: int) -> list[bool]:
    """For each variable, whether changing it moves the score of any of so many people."""
    changes = probes(scored.table, scored.shuffled, variables, people)
    real, probed = scored.real.take(changes[0].rows), scored.score(join(changes)).reshape(len(variables), people)
    return [Answer(real, probed.take(slice(at, at + 1))).moved(scored.tolerance) for at in range(len(variables))]


def _varied(table: Table, shuffled: Ints, columns: Columns, count: int) -> Ints:
    """Rows whose cells in these columns spread evenly over their values."""
    sample = shuffled[:_SAMPLE]
    widest = max(map(table.column, map(table.feature_of, columns)), key=lambda column: column.distinct)
    holders = sample[np.unique(widest.codes[sample], return_index=True)[1]]
    return holders[np.linspace(0, len(holders), count, endpoint=False).astype(np.int64)]

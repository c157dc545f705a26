"""The people whose outcomes are compared, with all that the comparison needs to know of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from proxymine.data.table import MISSING, Column, Ints, Mask, Table
from proxymine.data.variables.arithmetic import Floats
from proxymine.data.weights import read_weights
from proxymine.errors import InputError
from proxymine.harm.contrasts import Contrast, Side, contrasts, read_references
from proxymine.harm.estimated import EstimatedGroups, parse_estimated, read_estimated
from proxymine.harm.named_values import Unstated, named_column, read_outcome
from proxymine.rules.characteristics import read_characteristics
from proxymine.rules.cover import covered
from proxymine.rules.groups import Characteristic
from proxymine.settings.declared import Settings


@dataclass(frozen=True, eq=False)
class Population:
    characteristics: Sequence[Characteristic]
    people: Sequence[Ints]
    """For each characteristic, a row for each person who has a value, in random order."""
    everyone: Ints
    options: Settings
    weights: Floats | None = None
    controls: Sequence[Column] = ()
    estimated: Sequence[EstimatedGroups] = ()
    crossed: Characteristic | None = None
    """The first two characteristics together, unless an intersection was asked for."""
    deserving: Floats | None = None
    """1 where the true outcome makes the favourable decision the right one, 0 where not, and NaN if unknown."""
    notes: list[str] = field(default_factory=list)

    def side(self, rows: Ints, known: Mask | None = None) -> Side:
        rows = rows if known is None else rows[known[rows]]
        rows = rows if self.weights is None else rows[self.weights[rows] > 0]
        return Side(rows, np.ones(len(rows)) if self.weights is None else self.weights[rows])

    def contrasts(self, merit: Floats | None, known: Mask | None = None) -> Iterator[Contrast]:
        outlines = (*self.characteristics, *(one.outline for one in self.estimated))
        references = read_references(outlines, self.options.references)
        for characteristic, rows in zip(self.characteristics, self.people, strict=True):
            yield from contrasts(characteristic, self.side(rows, known), merit, references)
        for groups in self.estimated:
            yield from groups.contrasts(self.side(self.everyone, known), merit, references.get(groups.name))


def population_columns(table: Table, options: Settings) -> list[str]:
    """Those that ``read_population`` needs, besides the protected ones. This reads no rows."""
    names = [table.feature_of(name) for name in table.names(options.controls, "--control")]
    names += [name for text in options.estimated for name in parse_estimated(text, table).columns]
    names += [table.column(options.weights, "--weights").name] if options.weights else []
    return names + ([named_column(table, options.outcome, "--outcome").name] if options.outcome else [])


def read_population(
    table: Table,
    characteristics: Sequence[Characteristic],
    people: Sequence[Ints],
    everyone: Ints,
    options: Settings,
) -> Population:
    """``options.controls`` must be features in the table's own spelling."""
    notes, deserving, crossed = [], None, None
    if options.outcome:
        outcome = read_outcome(table, options.outcome)
        try:
            deserving = np.where(
                outcome.column.codes == MISSING, np.nan, covered(outcome.rule(options.favourable), table)
            )
        except Unstated:
            if options.on_record:
                notes.append("For error rates by group, name the outcome's favourable value: --outcome COL=LABEL.")
    plain = [one.name for one in characteristics if len(one.columns) == 1 and one.groups[0].shape == "level"]
    if len(plain) > 1 and all(len(one.columns) == 1 for one in characteristics):
        try:
            (crossed,) = read_characteristics(table, ["+".join(plain[:2])])
        except InputError:  # too many groups, or too few
            crossed = None
    estimated = [read_estimated(parse_estimated(text, table), table) for text in options.estimated]
    if estimated and options.controls:
        notes.append("The gaps of estimated groups are not adjusted for the controls.")
    return Population(
        characteristics,
        people,
        everyone,
        options,
        weights=read_weights(table.column(options.weights)) if options.weights else None,
        controls=[table.column(name) for name in options.controls],
        estimated=estimated,
        crossed=crossed,
        deserving=deserving,
        notes=[*notes, *(note for groups in estimated for note in groups.notes())],
    )

"""The people whose outcomes are compared, with all that the comparison needs to know of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd

from proxymine.data.table import MISSING, Column, Ints, Mask, Table
from proxymine.data.variables.arithmetic import Floats
from proxymine.data.weights import read_weights
from proxymine.errors import InputError
from proxymine.harm.contrasts import Contrast, contrasts, read_groups
from proxymine.harm.decisions import Recorded
from proxymine.harm.estimated import EstimatedGroups
from proxymine.harm.named_values import Unstated, named_column, read_outcome
from proxymine.harm.results import Disparity
from proxymine.harm.side import Side
from proxymine.notices import Notice
from proxymine.rules.cover import covered
from proxymine.rules.estimated import parse_estimated, read_probabilities
from proxymine.rules.groups import Characteristic
from proxymine.settings.declared import Settings

STRAY = 0.1


@dataclass(frozen=True, eq=False)
class Population:
    characteristics: Sequence[Characteristic]
    people: Sequence[Ints]
    """For each characteristic, one row for each person who has a value, in random order. No gap rests on these."""
    everyone: Side
    """Every row that has any weight."""
    options: Settings
    weights: Floats | None = None
    """The survey weight of each row of the table."""
    controls: Sequence[Column] = ()
    estimated: Sequence[EstimatedGroups] = ()
    y_true: Floats | None = None
    """1 where the true outcome makes the favourable decision the right one, 0 where not, and NaN if unknown."""
    notes: list[str] = field(default_factory=list)
    known_for: Literal["favourable", "adverse"] | None = None
    """Set if the true outcome is known only after that recorded decision."""

    def side(self, known: Mask | None = None) -> Side:
        """Everyone, or those for whose row ``known`` is set."""
        return self.everyone if known is None or known.all() else self.everyone.take(known[self.everyone.rows])

    def contrasts(
        self, oriented: Floats | None, known: Mask | None = None, chosen: Sequence[str] = ()
    ) -> Iterator[Contrast]:
        """Each group against its reference. ``chosen`` names further references, as ``--reference`` does."""
        references, people = read_groups(self.outlines, (*self.options.references, *chosen)), self.side(known)
        focus = read_groups(self.outlines, self.options.focused, "focus")
        for characteristic in self.recorded:
            name = characteristic.name
            yield from contrasts(characteristic, people, oriented, references.get(name), focus.get(name))
        for groups in self.estimated:
            yield from groups.contrasts(people, oriented, references.get(groups.name), focus.get(groups.name))

    def contrast_of(self, gap: Disparity, known: Mask | None) -> Contrast:
        """The people behind a gap between two whole groups."""
        focus = self.options.focus if gap.focus else None
        own = replace(
            self,
            characteristics=[recorded for recorded in self.recorded if recorded.name == gap.protected],
            estimated=[groups for groups in self.estimated if groups.name == gap.protected],
            options=replace(self.options, references=(f"{gap.protected}={gap.reference}",), focus=focus),
        )
        return next(contrast for contrast in own.contrasts(None, known) if contrast.group == gap.group)

    def among(self, everyone: Side) -> "Population":
        """The population narrowed to these people, less any control in which they are all the same."""
        controls = [column for column in self.controls if len(everyone.rows) and np.ptp(column.codes[everyone.rows])]
        return replace(self, everyone=everyone, controls=controls)

    @property
    def recorded(self) -> list[Characteristic]:
        """The characteristics that the table records."""
        return [characteristic for characteristic in self.characteristics if not characteristic.estimated]

    @property
    def outlines(self) -> list[Characteristic]:
        return [*self.recorded, *(groups.outline for groups in self.estimated)]

    def estimated_groups(self, name: str) -> EstimatedGroups | None:
        return next((groups for groups in self.estimated if groups.name == name), None)

    def controls_for(self, protected: str) -> list[Column]:
        """The controls, less the characteristic's own columns."""
        own = [name for known in self.characteristics if known.name == protected for name in known.columns]
        return [column for column in self.controls if column.name not in own]


def population_columns(table: Table, options: Settings) -> list[str]:
    """Those that ``read_population`` needs, besides the protected ones. This reads no rows."""
    names = [table.feature_of(name) for name in table.names(options.controls, "{control}")]
    names += [name for text in options.estimated for name in parse_estimated(text, table).columns]
    names += [name for name in (options.weights, options.id, options.cluster) if name]
    return names + ([named_column(table, options.outcome, "{outcome}").name] if options.outcome else [])


def read_population(
    table: Table,
    characteristics: Sequence[Characteristic],
    people: Sequence[Ints],
    shuffled: Ints,
    *recorded: Recorded,
    options: Settings,
) -> Population:
    """Read the weights, controls, true outcome and estimated groups. Names must be in the table's own spelling."""
    notes, y_true = [], None
    if options.outcome:
        outcome = read_outcome(table, options.outcome)
        try:
            y_true = np.where(outcome.column.codes == MISSING, np.nan, covered(outcome.rule(options.favourable), table))
        except Unstated as unstated:
            if options.on_record or options.favourable:
                why = "No error rates are given, since it was not said which true outcome is the good one."
                notes.append(Notice(why, "{}", unstated.notice))
    if blank := [name for name in options.controls if not table.column(name).distinct]:
        raise InputError(f"The control {blank[0]!r} is blank in every row, so it holds nobody alike. Leave it out.")
    declared = [parse_estimated(text, table) for text in options.estimated]
    estimated = [EstimatedGroups(declaration.name, *read_probabilities(declaration, table)) for declaration in declared]
    weights = read_weights(table.column(options.weights)) if options.weights else None
    return Population(
        characteristics,
        people,
        _everyone(table, shuffled, weights, options),
        options,
        weights=weights,
        controls=[table.column(name) for name in options.controls],
        estimated=estimated,
        y_true=y_true,
        known_for=known_for(y_true, recorded[0].favourable, recorded[0].known) if recorded else None,
        notes=[*notes, *(note for groups in estimated for note in groups.notes())],
    )


def _everyone(table: Table, shuffled: Ints, weights: Floats | None, options: Settings) -> Side:
    """Every row that has any weight, in shuffled order, with its weight, count, person and cluster."""
    rows = shuffled if table.counts is None else pd.unique(shuffled)
    rows = rows if weights is None else rows[weights[rows] > 0]
    each = np.broadcast_to(1.0, len(rows)) if weights is None else weights[rows]
    counted = None if table.counts is None else table.counts[rows].astype(np.float64)
    persons, clusters = (
        # A blank cell ties its row to no other.
        np.where((codes := table.column(name).codes[rows]) == MISSING, -1 - rows, codes) if name else None
        for name in (options.id, options.cluster)
    )
    return Side(rows, each if counted is None else each * counted, counted, persons, clusters)


def known_for(y_true: Floats | None, favoured: Mask | None, decided: Mask) -> Literal["favourable", "adverse"] | None:
    """The decision after which alone the outcome is known, as repayment is after a loan. A few rows may stray."""
    if y_true is None or favoured is None or favoured[decided].all() or not favoured[decided].any():
        return None
    good, bad = (np.isfinite(y_true[decided & side]).mean() for side in (favoured, ~favoured))
    return "favourable" if bad < STRAY * good else "adverse" if good < STRAY * bad else None

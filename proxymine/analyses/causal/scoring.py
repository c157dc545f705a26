"""Putting counterfactual rows to a model, in the table's own types.

A column of whole numbers or of a few steps cannot hold 36.3. Rounding to the nearest would erase a small effect, and
rounding at random would add noise that an absolute change counts as effect. So the model scores the observed values on
either side, and the answers are weighted to average to 36.3: exact for an additive model, in k + 1 rows for k columns.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

import numpy as np

from proxymine.analyses.causal.structure import StructuralModel
from proxymine.data.changes import Change
from proxymine.data.table import Ints, Mask, Table
from proxymine.data.variables.arithmetic import Floats, quantities
from proxymine.models.scored import ScoredTable
from proxymine.models.scorer import Scorer

MOST_STEPS = 200


class CounterfactualScorer(ScoredTable):
    def __init__(self, table: Table, scorer: Scorer, shuffled: Ints) -> None:
        super().__init__(table, scorer, shuffled)
        self.decides, self._row_of_code = self.real.decisions is not None, cache(self._find_row_of_code)

    def expected_changes(
        self, change: Change, structure: StructuralModel, responses: Mapping[str, Floats]
    ) -> tuple[Floats, Floats, Mask]:
        """What each row gains in score, and in the chance of favour, once its columns take their ``responses``.

        Last comes whether any of its values was held at the end of the observed range.
        """
        rows, cells, free, steps = change.rows, dict(change.cells), dict(change.numbers), {}
        capped = np.zeros(len(rows), dtype=bool)
        for name, values in responses.items():
            variable = structure.variables[name]
            stays = np.isnan(values) | (values == variable.values[rows])
            if variable.categorical:
                cells[name] = np.where(stays, rows, self._row_of_code(name)[np.nan_to_num(values).astype(int)])
            elif self._is_continuous(name):
                free[name] = np.where(stays, np.nan, values)
            else:
                steps[name], outside = self._neighbours(name, values, stays, rows)
                capped |= outside
        # One threshold sweeps from 0 to 1, and a column takes its upper value while its fraction is above it.
        edges = np.sort([np.zeros(len(rows)), *(step[2] for step in steps.values()), np.ones(len(rows))], axis=0)
        widths = np.diff(edges, axis=0)
        corner, places = np.nonzero(widths > 0)
        weights, thresholds = widths[corner, places], edges[corner, places]
        corners = replace(change, cells=cells, numbers=free).take(places)
        stepped = {
            name: np.where(fraction[places] > thresholds, upper[places], lower[places])
            for name, (lower, upper, fraction) in steps.items()
        }
        real, scores = self.real.take(corners.rows), self.score(replace(corners, cells={**corners.cells, **stepped}))
        moved = np.where(np.abs(scores.values - real.values) > self.tolerance, scores.values - real.values, 0)
        swung = 0 if scores.decisions is None or real.decisions is None else 1.0 * scores.decisions - real.decisions
        gain, favour = (np.bincount(places, weights * delta, minlength=len(rows)) for delta in (moved, swung))
        return np.asarray(gain), np.asarray(favour), capped

    def _is_continuous(self, name: str) -> bool:
        """Whether the column can hold any number, and not only those of a few steps."""
        column, dtype = self.table.columns[name], self.table.as_written(name).dtype
        if column.kind != "number" or dtype.kind != "f" or (column.values == np.round(column.values)).all():
            return False
        return len(column.values) > min(MOST_STEPS, self.table.rows / 5)

    def _neighbours(self, name: str, values: Floats, stays: Mask, rows: Ints) -> tuple[tuple[Ints, Ints, Floats], Mask]:
        """Rows that hold the observed values below and above each, and how far along it is. Then which were capped."""
        grid = quantities(self.table.columns[name])[:-1]
        examples, grid = self._row_of_code(name)[np.isfinite(grid)], grid[np.isfinite(grid)]
        place = np.interp(np.where(stays, grid[0], values), grid, np.arange(len(grid))).round(9)
        lower, upper = (np.where(stays, rows, examples[side(place).astype(int)]) for side in (np.floor, np.ceil))
        return (lower, upper, place % 1), ~stays & ((values < grid[0]) | (values > grid[-1]))

    def _find_row_of_code(self, name: str) -> Ints:
        """A row for each of the column's codes."""
        codes, first = np.unique(self.table.columns[name].codes[self.shuffled], return_index=True)
        return self.shuffled[first[codes >= 0]]

"""Following a recipe that an earlier release stored. Its figures are of a model that was made on other people."""

from dataclasses import replace

import numpy as np
import pandas as pd

from proxymine.analyses.tradeoffs.changed import Change, Coarsener
from proxymine.analyses.tradeoffs.neutraliser import neutraliser
from proxymine.analyses.tradeoffs.recipes import REFIT, Builder, Built, Recipe
from proxymine.analyses.tradeoffs.split import Split
from proxymine.data.table import MISSING
from proxymine.dataset.dataset import Dataset
from proxymine.harm.side import Side
from proxymine.record.tradeoffs.results import Step
from proxymine.use.people import People


def earlier_split(dataset: Dataset, split: Split) -> Split:
    """The same people, with lots drawn from a hash of each one's ID or row."""
    table, settings, held_out = dataset.table, dataset.settings, split.held_out_share
    keys = People(table, id=None, seed=settings.seed).keys
    if settings.id:
        by_id = pd.util.hash_array(table.fingerprints([settings.id], settings.seed))
        keys = np.where(table.columns[settings.id].codes == MISSING, keys, by_id)
    keys = keys[split.everyone.rows]
    first, second = keys / 2.0**64, pd.util.hash_array(keys + np.uint64(1)) / 2.0**64
    return replace(split, lots=np.where(first < held_out, first, held_out + (1 - held_out) * second))


class EarlierBuilder(Builder):
    """Builds as that release did: it always refits, learns no held-out cell, and sets the shift on those rows."""

    def build(self, steps: Recipe) -> Built:
        if self._refitter:
            return super().build((REFIT, *steps))
        self._reading, self._cut = "prediction", self._scorer.threshold
        return super().build(steps)

    def _placed_on(self, steps: Recipe) -> Side:
        return self._split.held_out

    def _transformer(self, step: Step) -> Change:
        columns, cells = self._labels(step), self._cells.take(self._split.training.rows)
        if step.method != "merge" and len(columns) == 1 and cells[columns[0]].dtype.kind in "iuf":
            return Coarsener(columns[0], int(step.value or 1)).fit(cells)
        return neutraliser(columns, step.rule, step.into).fit(cells)

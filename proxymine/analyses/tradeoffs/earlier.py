"""Following a recipe that an earlier release stored. Its figures are of a model that was made on other people."""

from typing import Any

import numpy as np
import pandas as pd

from proxymine.analyses.tradeoffs.neutraliser import Coarsener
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
    lots = np.where(first < held_out, first, held_out + (1 - held_out) * second)
    return Split(split.population, split.everyone, lots, held_out, split.y_true, split.known)


class EarlierBuilder(Builder):
    """Builds one model as that release did: it always refits, learns no held-out cell, and shifts on those rows."""

    def build(self, steps: Recipe) -> Built:
        self._cells = self._cells.take(self.split.training.rows)
        if not self.refitter:
            self._reading, self._cut = "prediction", self._scorer.threshold
        return super().build((REFIT, *steps) if self.refitter else steps)

    def _forbidden(self) -> list[str]:
        return sorted(self.dataset.searched.protected)

    def _placed_on(self, steps: Recipe) -> Side:
        return self.split.held_out

    def _learn(self, step: Step) -> Any:
        if step.method == "coarsen":
            return Coarsener(self._labels[step.columns[0]], int(step.value or 1)).fit(self._cells)
        return super()._learn(step)

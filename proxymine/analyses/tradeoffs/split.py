"""The audit's population, split into people who fit a model, people who choose among models, and people held out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from proxymine.data.table import MISSING, Mask
from proxymine.data.variables.arithmetic import Floats
from proxymine.dataset.dataset import Dataset
from proxymine.errors import InputError
from proxymine.harm.population import Population, compared_groups
from proxymine.harm.side import Side
from proxymine.rules.cover import covered
from proxymine.rules.rule import Rule, Scalar
from proxymine.rules.text import format_rule

CHOOSING = 0.3
"""Of the people who are not held out, the share on whom refitted models are compared."""
SELECTIVE = 0.05
"""The least difference that matters between the selected and the rest, in the share whose outcome is known."""


@dataclass(frozen=True, eq=False)
class Members:
    """One group. Each mask has an entry for every row of the table."""

    protected: str
    group: Scalar
    inside: Mask
    known: Mask
    """Rows that have a protected value."""


@dataclass(frozen=True, eq=False)
class Split:
    population: Population
    everyone: Side
    """Those who have any weight."""
    outcomes: Mask | None
    """For each row of the table, whether it has the good outcome. None if no outcome is named."""
    held_out_share: float
    lots: Floats
    """A draw from 0 to 1 for each of everyone's rows, which is the same for all the rows of a person."""
    known: Mask | None = None
    """For each row of the table, whether it has an outcome. None if every row has, or if no outcome is named."""

    @cached_property
    def labelled(self) -> "Split":
        """The same split of only those who have an outcome. Fits and errors need one; gaps and shares do not."""
        if self.known is None:
            return self
        kept = self.known[self.everyone.rows]
        return replace(self, everyone=self.everyone.take(kept), lots=self.lots[kept], known=None)

    def with_outcome(self, people: Side) -> Side:
        return people if self.known is None else among(people, self.known)

    def has_selective_labels(self, selected: Mask) -> bool:
        """Whether having an outcome goes with the decision: by enough to matter, and by Fisher's exact test."""
        from scipy.stats import fisher_exact

        if self.known is None:
            return False
        cells = np.bincount((2 * selected + self.known)[self.everyone.rows], minlength=4).reshape(2, 2)
        shares = cells[:, 1] / cells.sum(axis=1).clip(1)
        return bool(np.ptp(shares) > SELECTIVE and fisher_exact(cells).pvalue < self.alpha)

    @property
    def y_true(self) -> Mask:
        """The outcomes, for an analysis that runs only where there are some."""
        assert self.outcomes is not None
        return self.outcomes

    @property
    def alpha(self) -> float:
        return self.population.options.alpha

    @cached_property
    def held_out(self) -> Side:
        return self.everyone.take(self.lots < self.held_out_share)

    @cached_property
    def training(self) -> Side:
        """Everyone who is not held out. They are split again into ``choosing`` and ``fitting``."""
        return self.everyone.take(self.lots >= self.held_out_share)

    @cached_property
    def choosing(self) -> Side:
        return self.everyone.take((self.lots >= self.held_out_share) & (self.lots < self._fitting_from))

    @cached_property
    def fitting(self) -> Side:
        return self.everyone.take(self.lots >= self._fitting_from)

    @cached_property
    def unfitted(self) -> Side:
        """Everyone who is not in ``fitting``."""
        return self.everyone.take(self.lots < self._fitting_from)

    def folds(self, count: int) -> list[Side]:
        """Parts of about equal size that share nobody."""
        return [self.everyone.take((self.lots * count).astype(np.int64) == fold) for fold in range(count)]

    def groups(self) -> Iterator[Members]:
        """The groups that the audit compares. An estimated group's members are drawn by their probabilities."""
        for characteristic in self.population.characteristics:
            for group in compared_groups(characteristic):
                if (inside := np.isin(characteristic.codes, group.classes))[self.everyone.rows].any():
                    yield Members(characteristic.name, group.name, inside, characteristic.codes != MISSING)

    def members(self, protected: str, name: Scalar) -> Mask:
        """The rows of any group that a gap can name."""
        characteristic = next(known for known in self.population.characteristics if known.name == protected)
        groups = (*characteristic.groups, *compared_groups(characteristic))
        return np.isin(characteristic.codes, next((group.classes for group in groups if group.name == name), ()))

    @property
    def _fitting_from(self) -> float:
        return self.held_out_share + CHOOSING * (1 - self.held_out_share)


def split_people(dataset: Dataset, qualified: Rule | None, held_out: float) -> Split:
    """Split the people. ``qualified`` is the rule that the good outcome meets."""
    population = dataset.store.compute(_itself, dataset.population)
    everyone, y_true, known = population.everyone, None, None
    if qualified:
        known = dataset.table.columns[qualified.columns[0]].codes != MISSING
        y_true = covered(qualified, dataset.table)
        if (good := y_true[among(everyone, known).rows]).all() or not good.any():
            raise InputError(
                f"{'Every' if good.any() else 'No'} row with an outcome and a weight meets {format_rule(qualified)}, "
                "so no decision can be told from a better one.",
                "Check {outcome}.",
            )
    persons = pd.factorize(everyone.rows if everyone.persons is None else everyone.persons)[0]
    lots = np.random.default_rng(population.options.seed).random(persons.max() + 1)[persons]
    return Split(population, everyone, y_true, held_out, lots, None if known is None or known.all() else known)


def among(people: Side, rows: Mask) -> Side:
    """Those of the people whose row of the table is set."""
    return people.take(rows[people.rows])


def _itself(population: Population) -> Population:
    return population

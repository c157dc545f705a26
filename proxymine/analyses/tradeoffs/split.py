"""The audit's population, split into people who fit a model, people who choose among models, and people held out."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import fisher_exact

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


class Members(NamedTuple):
    """One group, with masks of the table's rows: those in it, and those that have any protected value."""

    protected: str
    group: Scalar
    inside: Mask
    known: Mask


class Split:
    """Everyone is ``held_out`` or ``training``. For a refit, the latter are either ``fitting`` or ``choosing``.

    ``lots`` gives each person a draw from 0 to 1. ``y_true`` and ``known`` say which rows of the table have the good
    outcome, and which have any. If no outcome is named, none is good and all count as known.
    """

    def __init__(
        self, population: Population, everyone: Side, lots: Floats, held_out: float, y_true: Mask, known: Mask
    ) -> None:
        self.population, self.everyone, self.alpha = population, everyone, population.options.alpha
        self.lots, self.held_out_share, self.y_true, self.known = lots, held_out, y_true, known
        testing, fitting = lots < held_out, lots >= held_out + CHOOSING * (1 - held_out)
        self.held_out, self.training = everyone.take(testing), everyone.take(~testing)
        self.fitting, self.unfitted = everyone.take(fitting), everyone.take(~fitting)
        self.choosing = everyone.take(~testing & ~fitting)

    @cached_property
    def labelled(self) -> "Split":
        """The same split of only those who have an outcome. Fits and errors need one; gaps and shares do not."""
        people, lots = among(self.everyone, self.known), self.lots[self.known[self.everyone.rows]]
        return Split(self.population, people, lots, self.held_out_share, self.y_true, self.known)

    def has_selective_labels(self, selected: Mask) -> bool:
        """Whether having an outcome goes with the decision: by enough to matter, and by Fisher's exact test."""
        cells = np.bincount((2 * selected + self.known)[self.everyone.rows], minlength=4).reshape(2, 2)
        shares = cells[:, 1] / cells.sum(axis=1).clip(1)
        return bool(np.ptp(shares) > SELECTIVE and fisher_exact(cells).pvalue < self.alpha)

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


def split_people(dataset: Dataset, qualified: Rule | None, held_out: float) -> Split:
    """Split the people, with all the rows of a person on one side. The good outcome meets the rule ``qualified``."""
    table, population = dataset.table, dataset.store.compute(lambda itself: itself, dataset.population)
    everyone, y_true, known = population.everyone, np.full(table.rows, False), np.full(table.rows, True)
    if qualified:
        y_true, known = covered(qualified, table), table.columns[qualified.columns[0]].codes != MISSING
        if (good := y_true[among(everyone, known).rows]).all() or not good.any():
            meeting = (
                f"{'Every' if good.any() else 'No'} row with an outcome and a weight meets {format_rule(qualified)}"
            )
            raise InputError(f"{meeting}, so no decision can be told from a better one.", "Check {outcome}.")
    persons = pd.factorize(everyone.rows if everyone.persons is None else everyone.persons)[0]
    lots = np.random.default_rng(population.options.seed).random(persons.max() + 1)[persons]
    return Split(population, everyone, lots, held_out, y_true, known)


def among(people: Side, rows: Mask) -> Side:
    """Those of the people whose row of the table is set."""
    return people.take(rows[people.rows])

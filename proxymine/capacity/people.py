"""Who counts in a bound: every row, or with an ID column one row for each person."""

import math
from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proxymine.data.store import Handle, Store
from proxymine.data.table import BLOCK_ROWS, MISSING, Column, Ints
from proxymine.data.variables.find import first_of_each
from proxymine.notices import Notice
from proxymine.rules.groups import Characteristic

MANY_DUPLICATES, NEARLY_EQUAL = 0.1, 0.02
"""As shares of the rows, and of the distinct rows."""
ID_LIKE_LEVELS = 200
Rows = NDArray[np.int32]


def draw_people(store: Store, characteristic: Handle, ids: Column | None, seed: int) -> Handle:
    """The people with a protected value, in a seeded random order. A person is one of their rows, drawn by lot."""
    rows = store.submit(_with_a_value, store.shuffled(seed), characteristic)
    return store.submit(first_of_each, rows, store.column(ids.name)) if ids else rows


def searched_half(people: Rows) -> Rows:
    """The half that is searched when the other is held out. The people are in random order."""
    return people[: math.ceil(len(people) / 2)]


def held_out(people: Rows, characteristic: Characteristic) -> Ints:
    """For a table of counts: how many of each row's people are in the half that is not searched."""
    assert characteristic.row_counts is not None
    counts = characteristic.row_counts * (characteristic.codes >= 0)
    if counts.sum() == len(people):
        return counts - np.bincount(searched_half(people), minlength=len(counts))
    rows, held = pd.unique(people), np.zeros_like(counts)  # they were too many to shuffle, so each tosses a coin
    held[rows] = np.random.default_rng(0).binomial(counts[rows], 0.5)
    return held


def dependence_warnings(store: Store, characteristics: list[Handle], protected: set[str]) -> Iterator[str]:
    """Signs that the rows of a table with no ID column are not independent, which would make every bound too bold."""
    table, repeats = store.table, store.compute(_repeats, store.fingerprints)
    if repeats > MANY_DUPLICATES * table.rows and not _is_narrow(store, repeats):
        yield Notice(
            f"{repeats:,} of {table.rows:,} rows repeat another row exactly.",
            "If they are the same people, the evidence is overstated: remove the repeats, or name the column that "
            "identifies a person with {id}.",
        )
    names = [name for name in table.columns if name not in protected]
    identifies = [store.submit(_identifies_people, store.column(name), characteristics) for name in names]
    for name in compress(names, store.gather(identifies)):
        yield Notice(
            f"Rows that share a value of {name!r} always share their protected values.",
            "If it identifies a person, name it with {id}; otherwise repeated people overstate the evidence.",
        )


def _is_narrow(store: Store, repeats: int) -> bool:
    """Whether the table has so few columns that rows repeat by chance. Many then differ in one column alone."""
    levels = {name: column.distinct for name, column in store.table.features.items() if column.distinct > 1}
    varying = sorted(sorted(levels), key=levels.__getitem__)
    without = ([other for other in varying if other != name] for name in varying[:3])
    gained = (store.compute(_repeats, store.fingerprints_of(names)) - repeats for names in without)
    return len(varying) < 4 or any(rows > NEARLY_EQUAL * (store.table.rows - repeats) for rows in gained)


def _with_a_value(shuffled: Rows, characteristic: Characteristic) -> Rows:
    everyone = characteristic.codes.min() != MISSING
    return shuffled if everyone else shuffled[characteristic.codes[shuffled] != MISSING]


def _repeats(fingerprints: NDArray[np.uint64]) -> int:
    """How many rows have the same hash as an earlier row."""
    ranked = np.sort(fingerprints)
    return int(np.count_nonzero(ranked[1:] == ranked[:-1]))


def _identifies_people(column: Column, characteristics: Sequence[Characteristic]) -> bool:
    """Whether a column has many repeated values, each of which always goes with the same protected values."""
    if not characteristics or not ID_LIKE_LEVELS <= len(column.values) <= 0.8 * (len(column.codes) - column.missing):
        return False
    for characteristic in characteristics:
        for rows in (slice(BLOCK_ROWS), slice(None)):  # the first few rows rule out most columns
            codes, classes = column.codes[rows], characteristic.codes[rows]
            known = (codes != MISSING) & (classes != MISSING)
            class_of_value = np.zeros(len(column.values), dtype=np.int32)
            class_of_value[codes[known]] = classes[known]
            if not np.array_equal(class_of_value[codes[known]], classes[known]):
                return False
    return True

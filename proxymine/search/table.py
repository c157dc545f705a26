"""What one run searches: its characteristics, the people who count, and the columns that rules may mention.

A ``Handle`` stands for a value that the ``Store`` holds, in this process or on a cluster.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import compress, product
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proxymine.capacity.associations import is_copy
from proxymine.capacity.bounds import Correction, has_conditions
from proxymine.capacity.problem import SearchProblem
from proxymine.capacity.results import Capacity
from proxymine.data.store import Handle, Store, rows_of
from proxymine.data.table import BLOCK_ROWS, MISSING, Column, Ints
from proxymine.data.variables.find import first_of_each
from proxymine.errors import InputError
from proxymine.notices import Notice
from proxymine.rules.bind import bind_rule, on_columns, on_variables
from proxymine.rules.bins import MAX_BINS, BinnedColumn, bin_column
from proxymine.rules.characteristics import answer_notes, read_characteristics, read_protected, targets_of
from proxymine.rules.counter import BitsetCounter, Counter, PartitionedCounter, frequency_counter, rows_by_class
from proxymine.rules.estimated import dealt_groups, parse_estimated
from proxymine.rules.groups import Characteristic, Target
from proxymine.rules.rule import Rule
from proxymine.rules.space import Space
from proxymine.rules.text import parse_rule
from proxymine.settings.declared import Settings

MANY_DUPLICATES, NEARLY_EQUAL = 0.1, 0.02
"""As shares of the rows, and of the distinct rows."""
ID_LIKE_LEVELS = 200
Rows = NDArray[np.int32]


class SearchTable:
    """The table as the search sees it: its characteristics, its people, and its features in bins."""

    def __init__(self, store: Store, options: Settings) -> None:
        self.store, self.options = store, options
        self.table = table = store.table
        estimated_only = options.estimated and not options.protected
        members = {} if estimated_only else read_protected(table, options.protected, options.bands)[0]
        names, self.protected = tuple(members), {column.name for columns in members.values() for column in columns}
        reader = partial(read_characteristics, protected=names, bands=options.bands)
        found: Any = names and store.submit(reader, store.columns(self.protected))
        handles = [store.submit(itemgetter(place), found) for place in range(len(names))]
        # A row of counts is many people, who cannot all be dealt one group.
        for declared in (parse_estimated(text, table) for text in options.estimated if table.counts is None):
            columns = store.columns(declared.columns)
            handles.append(store.submit(dealt_groups, columns, store.shuffled(options.seed), declared=declared))
        self.characteristics: list[Characteristic] = [
            store.view(item, "name", "columns", "classes", "groups", "sizes", "estimated") for item in handles
        ]
        if len({item.name for item in self.characteristics}) < len(handles):
            raise InputError.of("{estimated} gives a name that another characteristic has. Call it something else.")
        self.handles = {item.name: whole for item, whole in zip(self.characteristics, handles, strict=True)}
        """The characteristics with their rows, by name."""
        self.class_parts = {name: store.partition(whole, Characteristic.at) for name, whole in self.handles.items()}
        self.targets = {item.name: targets_of(item) for item in self.characteristics}
        self.target_count = sum(map(len, self.targets.values()))
        ids = None if options.id is None else table.column(options.id, "{id}")
        self.people = {name: draw_people(store, whole, ids, options.seed) for name, whole in self.handles.items()}
        """For each characteristic, a row for each person with a value, in random order."""
        self.warnings = store.compute(answer_notes, *map(store.column, sorted(self.protected)))
        if table.counts is None and ids is None:
            self.warnings += dependence_warnings(store, handles, set(table.columns_of(self.protected)))
        elif table.counts is None and ids and ids.missing:
            self.warnings += [f"{ids.missing:,} rows have no value in {ids.name!r}; each counts as a separate person."]
        self._binned: dict[str, Handle] = {}
        self.features = self._bin_features()
        names = tuple(feature.name for feature in self.features)
        self._feature_parts = {name: store.partition(self.binned(name), BinnedColumn.at) for name in names}
        self.ordinary = [name for name in names if name not in self.protected]
        if self.characteristics and not (self.ordinary or options.on_record or options.favourable):
            raise InputError(
                "No column is left to search: each is protected, ignored, an ID or constant.",
                "Add columns, ignore fewer, or name decisions to compare with {decision}.",
            )
        self.copies = {item.name: self._copies(item) for item in self.characteristics}
        self.given_rules = self._given_rules()
        self.column_sets = list(map(self._column_set, options.predict_from))

    def target(self, capacity: Capacity) -> Target:
        """The group and link that a recorded rule is about."""
        by_name = {characteristic.name: characteristic for characteristic in self.characteristics}
        return by_name[capacity.protected].target(capacity.group, capacity.link)

    def problem(self, characteristic: Characteristic, shuffle: int | None = None) -> SearchProblem:
        """What a strategy needs. With a number for the ``shuffle``, the people's classes are dealt at random."""
        options = self.options
        space = Space(feature for feature in self.features if feature.name not in characteristic.columns)
        names = [feature.name for feature in space.features]
        return SearchProblem(
            space=space,
            targets=self.targets[characteristic.name],
            counter=self._counter(space, characteristic, None if shuffle is None else [options.seed, shuffle]),
            correction=Correction(space, alpha=options.alpha, targets=self.target_count, depth=options.depth),
            options=options,
            context_features=frozenset(index for index, name in enumerate(names) if name in self.protected),
            copy_features=frozenset(names.index(name) for name in self.copies[characteristic.name]),
            can_write=lambda rule: on_columns(rule, self.table) is not None,
        )

    def binned(self, name: str) -> Handle:
        """A column in bins, made on first use."""
        if name not in self._binned:
            limits = {"max_cuts": self.options.max_cuts, "max_words": self.options.max_words}
            self._binned[name] = self.store.submit(bin_column, self.store.column(name), **limits)
        return self._binned[name]

    def _counter(self, space: Space, characteristic: Characteristic, seed: list[int] | None) -> Counter:
        """A counter of the searched people by protected class. With a ``seed``, the classes are shuffled."""
        rows = self.people[characteristic.name], self.handles[characteristic.name]
        how = {"holdout": self.options.correction == "holdout", "seed": seed}
        if self.table.counts is not None:
            return frequency_counter(space, self.store.compute(_tally, *rows, **how))
        return self.counter(space, self.store.submit(_labels, *rows, **how), len(characteristic.classes))

    def counter(self, space: Space, labels: Handle[NDArray[np.int16]], class_count: int) -> Counter:
        """The counter that suits the table. ``labels`` gives each row's class, or -1 for a row that is not counted."""
        store, counts = self.store, self.table.counts
        if counts is not None:
            return frequency_counter(space, counts[:, None] * (store.gather(labels)[:, None] == np.arange(class_count)))
        if store.in_process:
            return BitsetCounter(space, rows_by_class(store.gather(labels), class_count))
        features = [self._feature_parts[feature.name] for feature in space.features]
        return PartitionedCounter(store, space, features, store.partition(labels, rows_of), class_count)

    def _bin_features(self) -> list[BinnedColumn]:
        """The columns that rules may mention, in bins."""
        table, options = self.table, self.options
        left_out = table.whole_features(table.names(options.ignore, "{ignore}")) | {options.id}
        for name in table.names(options.ignore, "{ignore}"):
            if table.feature_of(name) not in left_out:
                self.warnings.append(
                    Notice(
                        f"{name!r} is a level of {table.feature_of(name)!r}, so it was searched with the other levels.",
                        "Give {ignore} the whole variable, or part its columns with {separate}.",
                    )
                )
        for name in options.context:
            table.column(name, "{context}")
        if options.id in self.protected:
            raise InputError.of("{!r} is named both by {id} and by {protected}. Choose one.", options.id)
        columns = [column for column in table.features.values() if column.name not in left_out and not column.skipped]
        for column in columns:
            if column.kind == "category" and column.distinct > MAX_BINS:
                raise InputError(
                    f"Column {column.name!r} has {column.distinct:,} levels, and the limit is {MAX_BINS:,}.",
                    "Group its levels, or leave it out with {ignore}.",
                )
        handles = [self.binned(column.name) for column in columns]
        return list(filter(has_conditions, self.store.gather_outlines(handles, BinnedColumn.outline)))

    def _given_rules(self) -> list[Rule]:
        """The user's own rules. One that mentions every characteristic's own columns is refused."""
        rules = {read_rule(self.store, text): text for text in self.options.rules}
        if rules and not self.characteristics:
            self.warnings.append("Your rules are not graded: no proxy is sought for an estimated group in counts.")
            return []
        for rule, text in rules.items():
            if not any(set(rule.columns).isdisjoint(item.columns) for item in self.characteristics):
                raise InputError(
                    f"The rule {text!r} mentions the protected column itself. Write it with other columns."
                )
        return list(rules)

    def _column_set(self, text: str) -> tuple[str, ...]:
        """The columns that one value of ``--predict-from`` names. A protected or empty one is refused."""
        names = [text] if text in self.table.columns else [name.strip() for name in text.split(",")]
        for name in names:
            if self.table.feature_of(name) in self.protected or not self.table.column(name, "{predict_from}").distinct:
                raise InputError.of("{predict_from} cannot use {!r}, which is protected or empty. Leave it out.", name)
        return tuple(sorted(set(names)))

    def _copies(self, characteristic: Characteristic) -> Sequence[str]:
        """The columns that are this characteristic under another name."""
        pairs = list(product(self.ordinary, () if characteristic.estimated else characteristic.columns))
        copied = self.store.gather([self.store.submit(is_copy, *map(self.store.column, pair)) for pair in pairs])
        return sorted({name for name, _ in compress(pairs, copied)})


def read_rule(store: Store, text: str) -> Rule:
    """A rule that the user wrote, in the table's own spelling."""
    rule = parse_rule(text)
    bound = store.compute(partial(bind_rule, rule), store.columns(store.table.names(rule.columns, "a rule")))
    return on_variables(bound, store.table)


def _labels(people: Rows, characteristic: Characteristic, holdout: bool, seed: list[int] | None) -> NDArray[np.int16]:
    """Each row's class, or -1 if it is not searched. With a ``seed``, the classes are shuffled."""
    rows = searched_half(people) if holdout else people
    labels, classes = np.full(len(characteristic.codes), MISSING, dtype=np.int16), characteristic.codes[rows]
    labels[rows] = classes if seed is None else np.random.default_rng(seed).permutation(classes)
    return labels


def _tally(people: Rows, characteristic: Characteristic, holdout: bool, seed: list[int] | None) -> Ints:
    """For a table of counts: the people to be searched, by row and class."""
    from scipy.stats import random_table

    assert characteristic.row_counts is not None
    counts = characteristic.row_counts - (held_out(people, characteristic) if holdout else 0)
    tally = counts[:, None] * (characteristic.codes[:, None] == np.arange(len(characteristic.classes)))
    if seed is not None:
        rows = pd.unique(people)  # in an order that is not the file's
        margins = tally[rows].sum(axis=1), tally.sum(axis=0)
        tally[rows] = random_table.rvs(*margins, method="patefield", random_state=np.random.default_rng(seed))
    return tally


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
    """Those of the rows that have a protected value. They are not copied if that is all."""
    return shuffled if characteristic.codes.min() != MISSING else shuffled[characteristic.codes[shuffled] != MISSING]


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

"""Which rows of a long table the use tests work on.

Everyone draws a lot from 0 to 1, and is kept if it is under their *reach*. That is small for most, and larger for
whoever meets a rare rule or holds a rare value. ``Sample.even`` gets a fair sample of any set of rows back from this.
"""

from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proxymine.capacity.results import Capacity
from proxymine.data.store import MOST_DRAWN, Handle, Store
from proxymine.data.table import MISSING, Column, Ints, Sample, Table, people_in
from proxymine.models.scored import CHANGED_ROWS, can_score_all
from proxymine.rules.cover import covered
from proxymine.rules.rule import Rule
from proxymine.settings.declared import Settings
from proxymine.use.check import find_claimant, parse_comparator
from proxymine.use.criterion import subject_of
from proxymine.use.rounds import is_fixed

WHOLE, DRAWN = 100_000, 60_000
"""A table of up to the first number of rows is used whole. Of a longer one, the second are drawn at random."""
CLOSE, LOOSE, CONTEXT = 4000, 1000, 2000
"""Rows wanted of a near-deterministic rule, of any other, and of a rule's context."""
LEVEL, LEVELS = 2000, 20_000
"""Rows wanted of each level of a criterion or protected column, and of all its levels together."""
FEWEST = 200
"""Rows wanted of a rule, however small the budget."""
Shares = NDArray[np.float32]


def working_table(
    store: Store, rules: Sequence[Capacity], protected: Sequence[str], settings: Settings, budget: float
) -> Handle[Table]:
    """The whole table or a sample with enough people for each rule, as codes with no frame.

    It takes at most about a third of the ``budget`` of rows that the model may score.
    """
    table, scale = store.table, min(1.0, budget / CHANGED_ROWS)
    if table.counts is not None and table.people <= WHOLE:
        return drawn_people(store, settings.seed)
    if table.people <= WHOLE and can_score_all(table.rows, budget):
        return store.sample(None)
    wanted, criteria = dict[Rule, int](), set(protected)
    for capacity in rules:
        names = subject_of(capacity, protected, settings).criterion
        people = CLOSE if capacity.grade == "near-deterministic" or capacity.origin == "user" else LOOSE
        people = settings.max_tested if is_fixed(settings) else people
        for rule, rows in ((capacity.rule, people), (capacity.rule.without(*names), CONTEXT)):
            wanted[rule] = max(wanted.get(rule, 0), int(scale * rows), min(rows, FEWEST))
        criteria.update(names)
    least, counts = min(scale * DRAWN / table.people, 1), store.sum(_count, store.partitions, rules=list(wanted))
    shares = {rule: rows / max(count, 1) for (rule, rows), count in zip(wanted.items(), counts.tolist(), strict=True)}
    rare = {rule: share for rule, share in shares.items() if share > least}
    reach = store.submit(np.concatenate, store.map(_reach_of_rules, store.partitions, shares=rare, least=least))
    named = [comparator for text in settings.comparators for comparator in parse_comparator(text, table)]
    for name in sorted(criteria.union(comparator.column for comparator in named)):
        own = [comparator for comparator in named if comparator.column == name]
        codes = [code for comparator in own for code in (comparator.old, comparator.new) if code is not None]
        reach = store.submit(_with_rare_values, store.column(name), reach, named=codes, scale=scale)
    ids, claimant = [store.column(settings.id)] if settings.id else [], find_claimant(table, settings)
    drawing = {"seed": settings.seed, "claimant": claimant, "most": budget / 3, "counts": table.counts}
    sample = store.submit(_draw, reach, store.shuffled(settings.seed), *ids, **drawing)
    return store.submit(_as_sample, store.sample(store.submit(attrgetter("rows"), sample)), sample)


def drawn_people(store: Store, seed: int) -> Handle[Table]:
    """A table of counts as a row for each person: everyone, or an even sample."""
    table, rows = store.table, store.gather(store.shuffled(seed)).astype(np.int64)
    lots, reach = np.arange(len(rows)) / table.people, np.full(len(rows), min(MOST_DRAWN / table.people, 1))
    sample = Sample(rows, lots.astype(np.float32), reach.astype(np.float32), table.rows, table.counts)
    return store.submit(_as_sample, store.sample(store.shuffled(seed)), sample=sample)


def _count(table: Table, rules: Sequence[Rule]) -> NDArray[np.int64]:
    """The people who meet each rule."""
    return np.array([people_in(covered(rule, table), table.counts) for rule in rules], dtype=np.int64)


def _reach_of_rules(table: Table, shares: dict[Rule, float], least: float) -> Shares:
    """Each row's chance of being drawn: the largest share among the rules that it meets, or else ``least``."""
    reach = np.full(table.rows, least, dtype=np.float32)
    for rule in sorted(shares, key=shares.__getitem__):
        reach[covered(rule, table)] = min(shares[rule], 1)
    return reach


def _with_rare_values(column: Column, reach: Shares, named: list[int], scale: float) -> Shares:
    """The chances, raised for holders of the column's rare values and of those ``named`` in a comparator."""
    counts = np.append(column.counts, column.missing)
    wanted = np.full(len(counts), min(LEVEL, LEVELS / len(counts)))
    wanted[named] = LEVEL
    return np.maximum(reach, np.minimum(scale * wanted / np.maximum(counts, 1), 1).astype(np.float32)[column.codes])


def _draw(
    reach: Shares,
    shuffled: NDArray[np.int32],
    ids: Column | None = None,
    *,
    seed: int,
    claimant: tuple[int, str] | None,
    most: float,
    counts: Ints | None,
) -> Sample:
    """Draw each row with its chance, scaled down to about ``most`` rows in all. The claimant is always drawn."""
    if counts is not None:
        generator, rows = np.random.default_rng(seed), pd.unique(shuffled)
        rows = np.repeat(rows, generator.binomial(counts[rows], reach[rows].clip(max=1)))
        lots = (reach[rows] * generator.random(len(rows))).astype(np.float32)
        return Sample(rows, lots, reach[rows], len(reach), counts)
    reach = reach * np.float32(min(1, most / reach.sum(dtype=np.float64)))
    lots = np.empty(len(reach), dtype=np.float32)
    lots[shuffled] = np.linspace(0, 0.999999, len(reach), dtype=np.float32)
    if ids is not None:  # a person's rows share one lot, so that someone with many is no likelier to be drawn
        by_person = pd.util.hash_array(np.arange(ids.distinct, dtype=np.uint64) + np.uint64(seed % 2**63))
        np.copyto(lots, (by_person / 2**64 * 0.999999).astype(np.float32)[ids.codes], where=ids.codes != MISSING)
    if claimant:
        reach[claimant[0]] = 1
    rows = np.flatnonzero(lots < reach)
    return Sample(rows, lots[rows], reach[rows], len(reach))


def _as_sample(table: Table, sample: Sample) -> Table:
    return replace(table, sample=sample)

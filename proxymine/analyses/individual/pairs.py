"""Finding the pairs of rows whose scores differ by more than their distance, which are said to violate the metric."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from proxymine.analyses.individual.metric import Distances, Geometry
from proxymine.data.table import Ints
from proxymine.data.variables.arithmetic import Floats
from proxymine.plumbing.compiled import Scratch, in_parallel, inner, kernel
from proxymine.plumbing.progress import Progress
from proxymine.record.individual import FUNCTION_ROWS

ROUNDING = 1e-12
"""The share of its size by which each score may be off. Without it, 0.3 - 0.2 and 0.4 - 0.3 would not both be 0.1."""
SAMPLED_PAIRS = 20_000_000
SAMPLED_CALLS = 200_000
_CHUNK = 200_000
_NEIGHBOURS = 2
Array = NDArray[Any]
BLOCK = 512


class Blocks(NamedTuple):
    """Rows in blocks of near neighbours. Within a block, the least favoured row comes first."""

    values: Array
    weights: Array
    spans: Array
    lowered: Array
    raised: Array
    """Each row's favourability, less and plus its allowance for rounding."""
    labels: Array
    starts: Array
    lows: Array
    highs: Array
    """The corners of each block's bounding box."""


@dataclass(frozen=True, eq=False)
class Violations:
    """Each violating pair is entered under its less favoured row.

    The arrays are indexed by that row, then by the labelling, then by 0 for a partner with the same label or 1 for one
    with another. Labelling 0 puts everybody in one group.
    """

    counts: Ints
    excesses: Floats
    partners: Ints
    """The partner with the largest excess, where that is positive."""
    sampled: int | None = None
    """If set, ``counts`` are among this many pairs, drawn with replacement."""
    certain: Ints | None = None
    """For a sample: violating pairs that were seen outright among near neighbours, by labelling and side."""


def allowances(favour: Floats) -> tuple[Floats, Floats]:
    """Each score less and plus its allowance for rounding."""
    ends = favour * (1 - ROUNDING), favour * (1 + ROUNDING)
    return np.minimum(*ends), np.maximum(*ends)


def find_violations(
    distances: Distances, favour: Floats, classes: list[Array], exact_rows: int, rng: Generator, progress: Progress
) -> Violations:
    """Count violating pairs, exactly or in a sample. Higher ``favour`` is better; a class of -1 is unknown."""
    rows, compiled, ends = len(favour), isinstance(distances, Geometry), allowances(favour)
    labels = np.array([np.zeros(rows), *classes], dtype=np.int64)
    exact = rows <= (exact_rows if compiled else min(exact_rows, FUNCTION_ROWS))
    violations = Violations(*_slots(labels))
    if isinstance(distances, Geometry):
        violations = _scan(distances, favour, labels, rows if exact else _NEIGHBOURS, progress)
    elif exact:
        with progress.step("Asking the metric about every pair", rows) as advance:
            for row in range(rows):
                _count_pairs(violations, distances, ends, labels, np.full(row, row), np.arange(row))
                advance(1)
    if exact:
        return violations
    size = SAMPLED_PAIRS if compiled else SAMPLED_CALLS
    violations = replace(violations, counts=0 * violations.counts, sampled=size, certain=violations.counts.sum(axis=0))
    with progress.step("Sampling pairs", size) as advance:
        for _ in range(size // _CHUNK):
            _count_pairs(violations, distances, ends, labels, *random_pairs(rows, _CHUNK, rng))
            advance(_CHUNK)
    return violations


def random_pairs(rows: int, size: int, rng: Generator) -> tuple[Ints, Ints]:
    """Pairs of different rows, drawn with replacement."""
    first = rng.integers(rows, size=size)
    return first, (first + rng.integers(1, rows, size=size)) % rows


def _slots(labels: Ints) -> tuple[Ints, Floats, Ints]:
    """The arrays of ``Violations``, with none entered."""
    shape = (labels.shape[1], len(labels), 2)
    return np.zeros(shape, dtype=np.int64), np.zeros(shape), np.zeros(shape, dtype=np.int64)


def _count_pairs(
    violations: Violations, distances: Distances, ends: tuple[Floats, Floats], labels: Ints, first: Ints, second: Ints
) -> None:
    """Enter in ``violations`` those of these pairs whose scores differ by more than their distance."""
    lowered, raised = ends
    swap = lowered[first] > lowered[second]
    worse, better = np.where(swap, second, first), np.where(swap, first, second)
    excess = (lowered[better] - raised[worse]) - distances.between(worse, better)
    worse, better, excess = (array[excess > 0] for array in (worse, better, excess))
    for kind, label in enumerate(labels):
        known = (label[worse] >= 0) & (label[better] >= 0)
        side = (label[worse] != label[better]).astype(np.int64)
        slots = ((worse * len(labels) + kind) * 2 + side)[known]
        np.add.at(violations.counts.ravel(), slots, 1)
        np.maximum.at(violations.excesses.ravel(), slots, excess[known])
        record = violations.excesses.ravel()[slots] == excess[known]
        violations.partners.ravel()[slots[record]] = better[known][record]


def _scan(geometry: Geometry, favour: Floats, labels: Ints, reach: int, progress: Progress) -> Violations:
    """Compare each row with all those in blocks within ``reach`` of its own, in compiled code."""
    parts = [rows[np.argsort(favour[rows], kind="stable")] for rows in _kd_leaves(geometry, np.arange(len(favour)))]
    order, starts = np.concatenate(parts), np.cumsum([0, *map(len, parts)])
    values, labels = geometry.take(order).values, np.ascontiguousarray(labels[:, order])
    lows, highs = (extreme.reduceat(values, starts[:-1], axis=1).T.copy() for extreme in (np.minimum, np.maximum))
    blocks = Blocks(values, geometry.weights, geometry.spans, *allowances(favour[order]), labels, starts, lows, highs)
    counts, excesses, partners = results = _slots(labels)
    with progress.step("Comparing pairs of rows", len(parts)) as advance:
        for todo in np.array_split(np.arange(len(parts)), max(1, len(parts) // 32)):
            work = len(todo) * BLOCK * min(len(favour), reach * BLOCK)
            in_parallel(scan, work, todo, reach, blocks, results, Scratch(BLOCK))
            advance(len(todo))
    back = np.argsort(order)
    return Violations(counts[back], excesses[back], order[partners[back]])


def _kd_leaves(geometry: Geometry, rows: Ints) -> Iterator[Ints]:
    """The leaves of a k-d tree, from left to right."""
    if len(rows) <= BLOCK:
        yield rows
        return
    ranked = rows[np.argsort(geometry.values[geometry.widest(rows), rows], kind="stable")]
    for half in np.array_split(ranked, 2):
        yield from _kd_leaves(geometry, half)


@kernel
def scan(lane: int, lanes: int, todo: Array, reach: int, blocks: Blocks, results: Any, scratch: Array) -> None:
    """Compare each row of the blocks ``todo`` with the more favoured rows of the blocks within ``reach``.

    A pair is thus met once, from its less favoured row, and only that row's slots in ``results`` are written.
    """
    starts, lowered, (counts, excesses, partners) = blocks.starts, blocks.lowered, results
    for block in todo[lane::lanes]:
        for other in range(max(0, block - reach), min(len(starts) - 1, block + reach + 1)):
            end = starts[other + 1]
            for row in range(starts[block], starts[block + 1]):
                own = blocks.raised[row]
                if lowered[end - 1] <= own:
                    break
                least = 0.0  # the distance to the box, summed as any distance is so that rounding cannot overstate it
                for axis, value in enumerate(blocks.values[:, row]):
                    outside = max(blocks.lows[other, axis] - value, value - blocks.highs[other, axis], 0.0)
                    least += blocks.weights[axis] * min(outside, blocks.spans[axis])
                if lowered[end - 1] - own <= least:
                    continue
                start = starts[other] + np.searchsorted(lowered[starts[other] : end], own + least)
                excess = scratch[: end - start]
                if _excesses(blocks.values, blocks.weights, blocks.spans, lowered[start:end], row, start, own, excess):
                    for kind in range(len(blocks.labels)):
                        labels = blocks.labels[kind]
                        if labels[row] >= 0:
                            slots = counts[row, kind], excesses[row, kind], partners[row, kind]
                            _count(excess, labels[start:end], labels[row], start, *slots)


@inner
def _excesses(
    values: Array, weights: Array, spans: Array, lowered: Array, row: int, start: int, own: float, excess: Array
) -> int:
    """Fills ``excess`` with each gap in score less its distance, and counts those above 0, in loops that vectorise."""
    excess[:] = 0.0
    for axis in range(len(weights)):
        line, value, weight, span = values[axis][start:], values[axis, row], weights[axis], spans[axis]
        for place in range(len(excess)):
            difference = abs(line[place] - value)
            excess[place] += weight * (difference if difference < span else span)
    found = 0
    for place in range(len(excess)):
        excess[place] = (lowered[place] - own) - excess[place]
        found += excess[place] > 0
    return found


@inner
def _count(excess: Array, labels: Array, label: int, start: int, counts: Array, worst: Array, partners: Array) -> None:
    """Counts a row's violations and keeps its worst partner: in slot 0 within its group, and in slot 1 across."""
    within = across = records = 0
    worst_within, worst_across = worst[0], worst[1]
    for place in range(len(excess)):
        same = labels[place] == label
        other = (labels[place] >= 0) & (not same)
        within += same & (excess[place] > 0)
        across += other & (excess[place] > 0)
        records += (same & (excess[place] > worst_within)) | (other & (excess[place] > worst_across))
    counts[0] += within
    counts[1] += across
    for place in range(len(excess) if records else 0):
        side = 0 if labels[place] == label else 1
        if labels[place] >= 0 and excess[place] > worst[side]:
            worst[side], partners[side] = excess[place], start + place

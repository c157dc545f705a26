"""Finding the pairs of rows whose scores differ by more than their distance."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxymine.analyses.individual.function import Distances
from proxymine.analyses.individual.geometry import Floats, Geometry, Ints
from proxymine.analyses.individual.kernels import BLOCK, Blocks, scan
from proxymine.plumbing.compiled import Scratch, in_parallel
from proxymine.plumbing.progress import SILENT, Progress
from proxymine.record.individual.options import FUNCTION_ROWS

ROUNDING = 1e-12
"""The share of its size by which each score may be off. Without it, 0.3 - 0.2 and 0.4 - 0.3 would not both be 0.1."""
SAMPLED_PAIRS = 20_000_000
SAMPLED_CALLS = 200_000
_CHUNK = 200_000
_NEIGHBOURS = 2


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
    distances: Distances,
    favour: Floats,
    classes: list[NDArray[Any]],
    *,
    exact_rows: int,
    rng: np.random.Generator,
    progress: Progress = SILENT,
) -> Violations:
    """Count violating pairs, exactly or in a sample. Higher ``favour`` is better; a class of -1 is unknown."""
    rows, compiled = len(favour), isinstance(distances, Geometry)
    labels = np.array([np.zeros(rows), *classes], dtype=np.int64)
    exact = rows <= (exact_rows if compiled else min(exact_rows, FUNCTION_ROWS))
    if isinstance(distances, Geometry):
        violations = _scan(distances, favour, labels, rows if exact else _NEIGHBOURS, progress)
        if exact:
            return violations
    else:
        violations = _empty(labels)
    ends = allowances(favour)
    if exact:
        with progress.step("Asking the metric about every pair", rows) as advance:
            for row in range(rows):
                _count_pairs(violations, distances, ends, labels, np.full(row, row), np.arange(row))
                advance(1)
        return violations
    size = SAMPLED_PAIRS if compiled else SAMPLED_CALLS
    violations = replace(violations, counts=0 * violations.counts, sampled=size, certain=violations.counts.sum(axis=0))
    with progress.step("Sampling pairs", size) as advance:
        for _ in range(size // _CHUNK):
            _count_pairs(violations, distances, ends, labels, *random_pairs(rows, _CHUNK, rng))
            advance(_CHUNK)
    return violations


def random_pairs(rows: int, size: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    first = rng.integers(rows, size=size)
    return first, (first + rng.integers(1, rows, size=size)) % rows


def _empty(labels: Ints) -> Violations:
    shape = (labels.shape[1], len(labels), 2)
    return Violations(np.zeros(shape, dtype=np.int64), np.zeros(shape), np.zeros(shape, dtype=np.int64))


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
    values = geometry.take(order).values
    lows, highs = (
        np.array([extreme(values[:, start:end], axis=1) for start, end in pairwise(starts)])
        for extreme in (np.min, np.max)
    )
    labels = np.ascontiguousarray(labels[:, order])
    blocks = Blocks(values, geometry.weights, geometry.spans, *allowances(favour[order]), labels, starts, lows, highs)
    violations = _empty(labels)
    with progress.step("Comparing pairs of rows", len(parts)) as advance:
        for todo in np.array_split(np.arange(len(parts)), max(1, len(parts) // 32)):
            work = len(todo) * BLOCK * min(len(favour), reach * BLOCK)
            results = violations.counts, violations.excesses, violations.partners
            in_parallel(scan, work, todo, reach, blocks, *results, Scratch(BLOCK))
            advance(len(todo))
    back = np.argsort(order)
    return Violations(violations.counts[back], violations.excesses[back], order[violations.partners[back]])


def _kd_leaves(geometry: Geometry, rows: Ints) -> Iterator[Ints]:
    """The leaves of a k-d tree, from left to right."""
    if len(rows) <= BLOCK:
        yield rows
        return
    ranked = rows[np.argsort(geometry.values[geometry.widest(rows), rows], kind="stable")]
    for half in np.array_split(ranked, 2):
        yield from _kd_leaves(geometry, half)

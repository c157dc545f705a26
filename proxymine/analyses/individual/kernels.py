"""Compiled loops over pairs of rows."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from proxymine.plumbing.compiled import inner, kernel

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


@kernel
def scan(
    lane: int,
    lanes: int,
    todo: Array,
    reach: int,
    blocks: Blocks,
    counts: Array,
    excesses: Array,
    partners: Array,
    scratch: Array,
) -> None:
    """Compare each row of the blocks ``todo`` with the more favoured rows of the blocks within ``reach``.

    A pair is thus met once, from its less favoured row, and only that row's slots are written.
    """
    starts, lowered = blocks.starts, blocks.lowered
    for block in todo[lane::lanes]:
        for other in range(max(0, block - reach), min(len(starts) - 1, block + reach + 1)):
            end = starts[other + 1]
            for row in range(starts[block], starts[block + 1]):
                own = blocks.raised[row]
                if lowered[end - 1] <= own:
                    break
                least = _least_distance(
                    blocks.values, blocks.weights, blocks.spans, blocks.lows[other], blocks.highs[other], row
                )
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
def _least_distance(values: Array, weights: Array, spans: Array, lows: Array, highs: Array, row: int) -> float:
    """The least distance from a row to a box, summed as a distance is so that rounding cannot overstate it."""
    least = 0.0
    for axis in range(len(weights)):
        value = values[axis, row]
        least += weights[axis] * min(max(lows[axis] - value, value - highs[axis], 0.0), spans[axis])
    return least


@inner
def _excesses(
    values: Array, weights: Array, spans: Array, lowered: Array, row: int, start: int, own: float, excess: Array
) -> int:
    """Fills ``excess`` with each gap in score less its distance, and counts those above 0, in loops that vectorise."""
    for place in range(len(excess)):
        excess[place] = 0.0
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

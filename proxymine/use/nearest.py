"""Nearest neighbours by Gower distance, in a k-d tree.

Every column is laid on an integer line, and two cells differ by the gap between them, capped at ``UNIT``. Numbers span
one unit; categories lie a unit apart; a missing cell lies a unit from everything else. That is Gower's distance, and in
integers a tie is exactly a tie.

With many independent columns no tree can prune, and an exact search would compare everyone with everyone. So the work
for one person is capped, and each match says whether it is proven to be the nearest.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proxymine.data.table import Column, Ints
from proxymine.plumbing.compiled import Scratch, in_parallel, inner, kernel

UNIT = 2**40
CELLS_PER_SEARCH = 2**14
"""Most cells compared for one person."""
CELLS_PER_TREE = 2**19
"""A pool with more cells than this is sampled."""
_LEAF = 16
_SAMPLE = 32
Keys = NDArray[np.uint64]
_Tree = tuple[Ints, Ints, Ints, Ints]
"""The distinct points, the rows that each stands for, the nodes and their boxes."""


def coordinates(column: Column) -> Ints:
    """Each row's place on the column's integer line."""
    if column.ordered:
        # Halved, so that the range of very large numbers cannot overflow.
        values = (column.values.astype(np.int64) if column.kind == "date" else column.values).astype(np.float64) / 2
        finite = values[np.isfinite(values)]
        low, high = (finite[0], finite[-1]) if len(finite) else (0.0, 0.0)
        places = np.rint((np.clip(values, low, high) - low) / ((high - low) or 1.0) * UNIT).astype(np.int64)
    else:
        places = np.arange(len(column.values), dtype=np.int64) % 2**22 * UNIT
    return np.append(places, -UNIT)[column.codes]


@dataclass(frozen=True, eq=False)
class Matches:
    """For each person, the nearest row that was found and its Gower distance, from 0 to 1."""

    rows: Ints
    distances: NDArray[np.float64]
    proven: NDArray[np.bool_]
    """False where the search stopped at its limit, so that a nearer row may exist."""


class Neighbours:
    """Finds, for any row, the nearest of a pool of rows, which must come in the order of their ``keys``.

    Among equally near rows the choice is uniform and depends only on ``keys``, one random number for each row.
    """

    def __init__(self, columns: list[Ints], keys: Keys, pool: Ints) -> None:
        self._columns, self._keys = columns or [np.zeros(len(keys), dtype=np.int64)], keys
        most = max(CELLS_PER_TREE // len(self._columns), 1)
        self._whole, pool = len(pool) <= most, pool[:most]
        # Rows that are alike become one point, or a table of a few categories would be all ties.
        cells = [column.take(pool) for column in self._columns]
        kinds = pd.factorize(_hashes(cells))[0].astype(np.min_scalar_type(len(pool)))  # short ones sort sooner
        ranked, sizes = np.argsort(kinds, kind="stable"), np.bincount(kinds)
        starts = np.cumsum(sizes) - sizes
        self._pool, points = pool[ranked], _points(cells, ranked[starts])
        order, nodes = np.arange(len(points)), np.zeros((2 * len(points), 4), dtype=np.int64)
        nodes = nodes[: _build(points, order, nodes, np.empty_like(order))]
        self._starts, self._sizes, points = starts[order], sizes[order], points.take(order, axis=0)
        boxes = np.empty((len(nodes), 2, points.shape[1]), dtype=np.int64)
        _fill_boxes(points, nodes, boxes)
        self._tree, self._stack = (points, self._sizes, nodes, boxes), Scratch((nodes[-1, 3] + 2, 2), np.int64)

    def nearest(self, rows: Ints) -> Matches:
        """The nearest row of the pool to each of these rows."""
        queries, keys = _points(self._columns, rows), self._keys[rows]
        out = np.empty((len(rows), 3), dtype=np.int64)
        work = len(rows) * min(self._tree[0].size, CELLS_PER_SEARCH / 10)
        allowance = max(CELLS_PER_SEARCH // queries.shape[1], 64)
        in_parallel(_search, work, queries, keys, self._tree, allowance, out, self._stack)
        found, gaps, finished = out.T
        # The low bits, because people are sampled by the size of their keys.
        within = (keys % np.uint64(2**32)).astype(np.int64) % self._sizes[found]
        proven = (gaps == 0) | ((finished == 1) & self._whole)
        return Matches(self._pool[self._starts[found] + within], gaps / (UNIT * queries.shape[1]), proven)


def _points(columns: list[Ints], rows: Ints) -> Ints:
    """The rows' coordinates, as a matrix with a line for each row."""
    return np.array([column.take(rows) for column in columns]).T.copy()


def _hashes(columns: list[Ints]) -> NDArray[np.uint64]:
    """A hash of each row. The shift brings down the high bits, in which alone two categories differ."""
    hashes = np.zeros(len(columns[0]), dtype=np.uint64)
    for column in columns:
        hashes += column.view(np.uint64)
        hashes ^= hashes >> np.uint64(32)
        hashes *= np.uint64(0x9E3779B97F4A7C15)
    return hashes


@kernel
def _build(points: Ints, order: Ints, nodes: Ints, spare: Ints) -> int:
    """Node ``n`` holds ``order[nodes[n, 0]:nodes[n, 1]]``, has children ``nodes[n, 2]`` (or 0) and the next, and lies
    at depth ``nodes[n, 3]``. Returns how many there are."""
    nodes[0, 1] = len(points)
    node, made = 0, 1
    while node < made:
        start, stop, depth = nodes[node, 0], nodes[node, 1], nodes[node, 3]
        if stop - start > _LEAF:
            middle = start + _split(points, order[start:stop], spare)
            nodes[node, 2] = made
            nodes[made, 0], nodes[made, 1], nodes[made, 3] = start, middle, depth + 1
            nodes[made + 1, 0], nodes[made + 1, 1], nodes[made + 1, 3] = middle, stop, depth + 1
            made += 2
        node += 1
    return made


@inner
def _split(points: Ints, members: Ints, spare: Ints) -> int:
    """Part distinct points, which come in random order, near the median of the column in which they differ most."""
    count, sample = len(members), min(len(members), _SAMPLE)
    widest, most = 0, -1
    for column in range(points.shape[1]):
        spread = 0
        for place in range(1, sample):
            spread += min(abs(points[members[place], column] - points[members[place - 1], column]), UNIT)
        if spread > most:
            widest, most = column, spread
    for place in range(sample):  # an insertion sort
        value, at = points[members[place], widest], place
        while at and spare[at - 1] > value:
            spare[at] = spare[at - 1]
            at -= 1
        spare[at] = value
    cut = 0
    for place in range(1, sample):
        if spare[place] != spare[place - 1] and abs(2 * place - sample) < abs(2 * cut - sample):
            cut = place
    limit, below, above = spare[cut], 0, 0
    for place in range(count):
        member = members[place]
        if points[member, widest] < limit:
            members[below] = member
            below += 1
        else:
            spare[above] = member
            above += 1
    for place in range(above):
        members[below + place] = spare[place]
    return below


@kernel
def _fill_boxes(points: Ints, nodes: Ints, boxes: Ints) -> None:
    """The least and greatest value of each column in each node."""
    for node in range(len(nodes) - 1, -1, -1):
        child = nodes[node, 2]
        for column in range(points.shape[1]):
            if child:
                low = min(boxes[child, 0, column], boxes[child + 1, 0, column])
                high = max(boxes[child, 1, column], boxes[child + 1, 1, column])
            else:
                low = high = points[nodes[node, 0], column]
                for point in range(nodes[node, 0], nodes[node, 1]):
                    low, high = min(low, points[point, column]), max(high, points[point, column])
            boxes[node, 0, column], boxes[node, 1, column] = low, high


@kernel
def _search(lane: int, lanes: int, queries: Ints, keys: Keys, tree: _Tree, limit: int, out: Ints, stack: Ints) -> None:
    """Write the nearest point, its distance and whether that is proven into ``out``, for one thread's queries."""
    for at in range(lane, len(queries), lanes):
        out[at, 0], out[at, 1], out[at, 2] = _search_one(queries[at], keys[at], tree, limit, stack)


@inner
def _search_one(query: Ints, key: np.uint64, tree: _Tree, allowance: int, stack: Ints) -> tuple[int, int, int]:
    """The nearest point found, its distance, and 1 if the search finished within ``allowance`` points."""
    points, sizes, nodes, boxes = tree
    stack[0, 0] = stack[0, 1] = 0
    height, best, least, tied = 1, 0, UNIT * (len(query) + 1), 0
    while height:
        height -= 1
        node = stack[height, 0]
        if stack[height, 1] > least:
            continue
        if allowance <= 0:
            return best, least, 0
        near = nodes[node, 2]
        if near:
            far = near + 1
            to_near, to_far = _to_box(query, boxes, near), _to_box(query, boxes, far)
            if to_far < to_near:
                near, far, to_near, to_far = far, near, to_far, to_near
            stack[height, 0], stack[height, 1] = far, to_far
            stack[height + 1, 0], stack[height + 1, 1] = near, to_near
            height += 2
            continue
        allowance -= nodes[node, 1] - nodes[node, 0]
        for point in range(nodes[node, 0], nodes[node, 1]):
            gap = 0
            for column in range(len(query)):
                gap += min(abs(query[column] - points[point, column]), UNIT)
            if gap < least:
                best, least, tied = point, gap, sizes[point]
            elif gap == least:
                tied += sizes[point]
                if _draw(key, point) % tied < sizes[point]:
                    best = point
    return best, least, 1


@inner
def _to_box(query: Ints, boxes: Ints, node: int) -> int:
    """The least distance from the query to any point that the node could hold."""
    gap = 0
    for column in range(len(query)):
        gap += min(max(boxes[node, 0, column] - query[column], query[column] - boxes[node, 1, column], 0), UNIT)
    return gap


@inner
def _draw(key: np.uint64, point: int) -> np.int64:
    """A random number that depends only on the arguments (SplitMix64)."""
    state = key + np.uint64(point + 1) * np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((state ^ (state >> np.uint64(31))) >> np.uint64(1))

"""Kernels that score each row under all its replacements at once. Indices are unsigned, which spares a sign check."""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from proxymine.plumbing.compiled import inner, kernel

Array = NDArray[Any]
WIDEST = 63
"""Replacements in one walk: a bit for each, and one to spare for where the last run of them ends."""
BLOCK = 512
"""Rows that walk one tree before the next, so that both stay in the cache."""
NODE = np.dtype(
    [
        ("threshold", np.float64),
        ("lefts", np.uint64),  # at a split on a replaced column: the replacements that go left
        ("table", np.uint32),  # where the values of the split's feature begin
        ("column", np.uint32),
        ("left", np.uint32),  # the right child comes next
        ("kind", np.uint32),
    ]
)
FIXED, REPLACED, LEAF = 0, 1, 2
PARTY = np.dtype([("row", np.uint32), ("place", np.uint32), ("members", np.uint64)])
"""Those of a row's replacements, as bits, that have reached the same node."""
ZERO, ONE = np.uint64(0), np.uint64(1)
_lowest_bit: Any = trailing_zeros


@kernel
def sort_replacements(nodes: Array, values: Array, replacements: Array, replaced: Array) -> None:
    """Decide, once for all rows, which way each replacement goes at each split on a replaced column."""
    for place in range(len(nodes)):
        node = nodes[place]
        if node.kind != LEAF and replaced[node.column]:
            node.kind = REPLACED
            node.lefts = 0
            for choice in range(len(replacements)):
                if values[node.table + replacements[choice, node.column]] <= node.threshold:
                    node.lefts |= ONE << np.uint64(choice)


@kernel
def walk(
    lane: int,
    lanes: int,
    nodes: Array,
    leaves: Array,
    trees: Array,
    values: Array,
    codes: Array,
    parties: Array,
    steps: Array,
) -> None:
    """Walk each tree once for each row, parting only where the replacements do.

    ``trees`` holds roots and first outputs, and ``parties`` is working space. ``steps`` (outputs by rows by
    replacements + 1) receives each sum's difference from the previous replacement's.
    """
    moving, halted = parties[lane, 0], parties[lane, 1]
    everyone = (ONE << np.uint64(steps.shape[2] - 1)) - ONE
    for start in range(lane * BLOCK, len(codes), lanes * BLOCK):
        for tree in range(len(trees)):
            count = np.uint64(min(BLOCK, len(codes) - start))
            for at in range(count):
                moving[at].row, moving[at].place, moving[at].members = start + at, trees[tree, 0], everyone
            while count:
                stopped = _descend(nodes, values, codes, moving, count, halted)
                count = _settle(nodes, leaves, trees[tree, 1], halted, stopped, moving, steps)


@inner
def _descend(nodes: Array, values: Array, codes: Array, moving: Array, count: Any, halted: Array) -> Any:
    """Take each party down to a leaf or to a split on a replaced column.

    All take one step before any takes the next, and nothing branches, so the processor can overlap their reads.
    """
    stopped = ZERO
    while count:
        kept = ZERO
        for at in range(count):
            row, place, members = moving[at].row, moving[at].place, moving[at].members
            node = nodes[place]
            left = values[np.uint64(node.table) + codes[row, node.column]] <= node.threshold
            onward = np.uint64(node.kind == FIXED)
            moving[kept].row, moving[kept].place, moving[kept].members = row, node.left + np.uint32(not left), members
            halted[stopped].row, halted[stopped].place, halted[stopped].members = row, place, members
            kept += onward
            stopped += ONE - onward
        count = kept
    return stopped


@inner
def _settle(nodes: Array, leaves: Array, output: Any, halted: Array, stopped: Any, moving: Array, steps: Array) -> Any:
    """Divide the parties at a split, add leaf values to ``steps``, and return how many parties move on."""
    count = ZERO
    for at in range(stopped):
        row, place, members = halted[at].row, halted[at].place, halted[at].members
        node = nodes[place]
        if node.kind == REPLACED:
            for child, part in ((ZERO, members & node.lefts), (ONE, members & ~node.lefts)):
                moving[count].row, moving[count].place, moving[count].members = row, node.left + child, part
                count += np.uint64(part != ZERO)
            continue
        for extra in range(np.uint64(leaves.shape[1])):
            value, edges = leaves[place, extra], members ^ (members << ONE)
            while edges:
                steps[output + extra, row, _lowest_bit(edges)] += value
                edges &= edges - ONE
                steps[output + extra, row, _lowest_bit(edges)] -= value
                edges &= edges - ONE
    return count

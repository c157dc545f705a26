"""Trees from any library in one form, and kernels that score each row under all its replacements at once.

A replacement is one set of new values for some columns, which every row is given in turn. In the kernels, indices are
unsigned, which spares a sign check.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from proxymine.data.variables.arithmetic import Floats
from proxymine.plumbing.compiled import Scratch, in_parallel, inner, kernel

Array = NDArray[Any]
MOST_VALUES = 50_000_000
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
        ("children", np.uint32, 2),  # right, then left
        ("kind", np.uint64),
    ]
)
FIXED, REPLACED, LEAF = 0, 1, 2
PARTY = np.dtype([("row", np.uint32), ("place", np.uint32), ("members", np.uint64)])
"""Those of a row's replacements, as bits, that have reached the same node."""
ZERO, ONE = np.uint64(0), np.uint64(1)
_lowest_bit: Any = trailing_zeros


class UnsupportedError(Exception):
    """The model cannot be compiled. The message completes "The model itself was used, because"."""


class Encoded(NamedTuple):
    """Rows as codes, with each feature's value for every code of the one column that it derives from."""

    codes: NDArray[np.uint32]
    """Rows by columns."""
    replacements: NDArray[np.uint32]
    """Replacements by columns. Only the ``replaced`` columns count."""
    replaced: NDArray[np.bool_]
    features: dict[int, Floats]
    origins: NDArray[np.int64]
    """The column of each feature."""


class Tree(NamedTuple):
    """Arrays by node, each parent before its children. A row goes left if its feature is at most the threshold."""

    left: Array
    """-1 at a leaf."""
    right: Array
    feature: Array
    threshold: Array
    missing_left: Array
    value: Array
    """A number for each node, or a row of them for consecutive outputs."""
    output: int = 0
    categories: Mapping[int, Sequence[int]] = {}
    """For each categorical split, those that go left."""


class Forest:
    """A sum of trees. With ``single``, features are rounded to single precision before they are compared."""

    def __init__(self, trees: Sequence[Tree], intercepts: Floats, *, single: bool = False) -> None:
        self._intercepts, self._dtype = intercepts, np.float32 if single else np.float64
        left, right, feature, threshold, missing_left = (
            np.concatenate([getattr(tree, name) for tree in trees]) for name in Tree._fields[:5]
        )
        sizes, outputs = [len(tree.left) for tree in trees], np.array([tree.output for tree in trees])
        roots, split = np.cumsum([0, *sizes[:-1]]), left >= 0
        children = np.array([right, left], dtype=np.int64) + np.repeat(roots, sizes)
        self._leaves = np.concatenate([tree.value.reshape(len(tree.left), -1) for tree in trees], dtype=np.float64)
        # The kernels check no index, so a damaged model has to be caught here.
        astray = (children <= np.arange(len(left))) | (children >= np.repeat(roots + sizes, sizes))
        if astray[:, split].any() or not 0 <= outputs.min() <= outputs.max() <= len(intercepts) - self._leaves.shape[1]:
            raise UnsupportedError("its trees are malformed")
        self._trees = np.column_stack([roots, outputs]).astype(np.uint32)
        self._nodes = np.zeros(len(left), dtype=NODE)
        self._nodes["children"], self._nodes["kind"] = children.T, np.where(split, FIXED, LEAF)
        self._nodes["threshold"] = threshold
        # Splits that see a feature in the same way share a view of it: the arguments of `_as_seen`.
        self._view_of = np.zeros(len(left), dtype=np.int64)
        keys, self._view_of[split] = np.unique((2 * feature.astype(int) + missing_left)[split], return_inverse=True)
        self._views: dict[Any, int] = {(*divmod(int(key), 2), None): number for number, key in enumerate(keys)}
        for root, tree in zip(roots, trees, strict=True):
            for node, categories in tree.categories.items():
                view = int(tree.feature[node]), bool(tree.missing_left[node]), tuple(categories)
                self._view_of[root + node] = self._views.setdefault(view, len(self._views))
                self._nodes["threshold"][root + node] = 0.5
        self.features = [view[0] for view in self._views]

    def sums(self, encoded: Encoded) -> Floats:
        """The raw predictions, as outputs by rows by replacements."""
        nodes, values = self._pointed_at(encoded)
        rows, parties = len(encoded.codes), Scratch((2, BLOCK * min(WIDEST, len(encoded.replacements)) + 1), PARTY)
        replaced = np.flatnonzero(nodes["kind"] == REPLACED)
        splits, sums = nodes[replaced], np.empty((len(self._intercepts), rows, len(encoded.replacements)))
        for at in range(0, len(encoded.replacements), WIDEST):
            replacements = encoded.replacements[at : at + WIDEST]
            nodes["lefts"][replaced] = sum(
                (values[splits["table"] + codes[splits["column"]]] <= splits["threshold"]) * np.uint64(1 << bit)
                for bit, codes in enumerate(replacements)
            )
            steps = np.zeros((len(self._intercepts), rows, len(replacements) + 1))
            steps[:, :, 0] = self._intercepts[:, None]
            arguments = nodes, self._leaves, self._trees, values, encoded.codes, parties, steps
            in_parallel(walk, 30 * rows * len(self._trees), *arguments)
            np.cumsum(steps[:, :, :-1], axis=2, out=sums[:, :, at : at + WIDEST])
        return sums

    def _pointed_at(self, encoded: Encoded) -> tuple[Array, Floats]:
        """The nodes, each with its column and its place among the values of all the views; and those values."""
        sizes = [len(encoded.features[feature]) for feature in self.features]
        if sum(sizes) > MOST_VALUES:
            raise UnsupportedError("its splits and categories are too many to tabulate")
        nodes = self._nodes.copy()
        nodes["table"] = np.cumsum([0, *sizes])[self._view_of]
        nodes["column"] = encoded.origins[self.features][self._view_of]
        nodes["kind"][(nodes["kind"] == FIXED) & encoded.replaced[nodes["column"]]] = REPLACED
        with np.errstate(over="ignore"):
            values = [_as_seen(encoded.features[feature].astype(self._dtype), *how) for feature, *how in self._views]
        return nodes, np.concatenate(values, dtype=np.float64)


def _as_seen(values: Array, missing_left: bool, categories: Sequence[int] | None) -> Array:
    """A feature's values, recoded so that comparing them with a threshold also routes blanks and categories."""
    missing = np.isnan(values)
    if categories is not None:  # 0 goes left and 1 right
        return np.where(missing, not missing_left, ~np.isin(np.trunc(values), categories))
    return np.where(missing, -np.inf, values) if missing_left else values  # NaN is never at most anything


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
    moving, halted = parties[0], parties[1]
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
    """Take each party down to a leaf or to a split on a replaced column, and return how many halted.

    All take one step before any takes the next, and nothing branches, so the processor can overlap their reads.
    """
    stopped = ZERO
    while count:
        kept = ZERO
        for at in range(count):
            row, place, members = moving[at].row, moving[at].place, moving[at].members
            node = nodes[place]
            left = np.uint64(values[np.uint64(node.table) + codes[row, node.column]] <= node.threshold)
            onward = np.uint64(node.kind == FIXED)
            moving[kept].row, moving[kept].place, moving[kept].members = row, node.children[left], members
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
            for left, part in ((ONE, members & node.lefts), (ZERO, members & ~node.lefts)):
                moving[count].row, moving[count].place, moving[count].members = row, node.children[left], part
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

"""Trees from any library in one form, in which every split asks whether a value is at most a threshold."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from proxymine.data.variables.arithmetic import Floats
from proxymine.models.compiled import kernels
from proxymine.models.compiled.copy import Copy, Encoded, UnsupportedError
from proxymine.plumbing.compiled import in_parallel

MOST_VALUES = 50_000_000


@dataclass(frozen=True, eq=False)
class Tree:
    """Arrays by node, the root first."""

    left: NDArray[Any]
    """-1 at a leaf."""
    right: NDArray[Any]
    feature: NDArray[Any]
    threshold: NDArray[Any]
    missing_left: NDArray[Any]
    value: NDArray[Any]
    """A number for each node, or a row of them for consecutive outputs."""
    output: int = 0
    members: dict[int, Sequence[int]] = field(default_factory=dict)
    """For a categorical split, the categories that go left."""


@dataclass(frozen=True)
class _View:
    """A feature as some splits see it."""

    feature: int
    missing_left: bool
    members: tuple[int, ...] | None = None

    def values(self, feature: Floats) -> Floats:
        missing = np.isnan(feature)
        if self.members is not None:  # 0 goes left and 1 right
            return np.where(missing, not self.missing_left, ~np.isin(np.trunc(feature), self.members)).astype(float)
        return np.where(missing, -np.inf, feature) if self.missing_left else feature  # NaN is never at most anything


@dataclass(frozen=True, eq=False)
class _Layout:
    nodes: NDArray[Any]
    leaves: Floats
    trees: NDArray[np.uint32]
    views: list[_View]
    view_of: NDArray[np.int64]


@dataclass(frozen=True, eq=False, kw_only=True)
class Forest(Copy):
    trees: Sequence[Tree]
    rounds_inputs: bool = False
    """Whether the library rounds features to single precision before comparing them."""

    @cached_property
    def _layout(self) -> _Layout:
        layout = _lay_out(self.trees)
        if any(not 0 <= tree.output <= len(self.intercepts) - layout.leaves.shape[1] for tree in self.trees):
            raise UnsupportedError("its trees are malformed")
        return layout

    @property
    def features(self) -> NDArray[Any]:
        return np.unique([view.feature for view in self._layout.views])

    def sums(self, encoded: Encoded) -> Floats:
        layout, rows = self._layout, len(encoded.codes)
        nodes, values = self._bind(encoded)
        parties = np.empty((numba.get_num_threads(), 2, kernels.BLOCK * kernels.WIDEST + 1), dtype=kernels.PARTY)
        sums = np.empty((len(self.intercepts), rows, len(encoded.replacements)))
        for at in range(0, len(encoded.replacements), kernels.WIDEST):
            replacements = encoded.replacements[at : at + kernels.WIDEST]
            kernels.sort_replacements(nodes, values, replacements, encoded.replaced)
            steps = np.zeros((len(self.intercepts), rows, len(replacements) + 1))
            steps[:, :, 0] = self.intercepts[:, None]
            arguments = (nodes, layout.leaves, layout.trees, values, encoded.codes, parties, steps)
            in_parallel(kernels.walk, 30 * rows * len(layout.trees), *arguments)
            np.cumsum(steps[:, :, :-1], axis=2, out=sums[:, :, at : at + kernels.WIDEST])
        return sums

    def _bind(self, encoded: Encoded) -> tuple[NDArray[Any], Floats]:
        """The nodes, pointed at the feature values of these rows."""
        layout, features = self._layout, encoded.features
        sizes = [len(features[view.feature]) for view in layout.views]
        if sum(sizes) > MOST_VALUES:
            raise UnsupportedError("its splits and categories are too many to tabulate")
        if self.rounds_inputs:
            with np.errstate(over="ignore"):
                features = {key: values.astype(np.float32).astype(np.float64) for key, values in features.items()}
        nodes = layout.nodes.copy()
        nodes["table"] = np.cumsum([0, *sizes])[layout.view_of]
        nodes["column"] = encoded.origins[[view.feature for view in layout.views]][layout.view_of]
        return nodes, np.concatenate([view.values(features[view.feature]) for view in layout.views])


def _lay_out(trees: Sequence[Tree]) -> _Layout:
    """All the nodes in one array, level by level, with each pair of children side by side."""
    starts = np.cumsum([0, *(len(tree.left) for tree in trees)])
    dtypes: dict[str, Any] = {"left": int, "right": int, "feature": int, "threshold": float, "missing_left": bool}
    left, right, feature, threshold, missing_left = (
        np.concatenate([getattr(tree, name) for tree in trees]).astype(dtype) for name, dtype in dtypes.items()
    )
    owner = np.repeat(np.arange(len(trees)), np.diff(starts))
    order = _reachable(starts, owner, left, right)
    order = order[np.argsort(owner[order], kind="stable")]
    place_of = np.zeros(len(left), dtype=np.int64)
    place_of[order] = np.arange(len(order))
    split = left[order] >= 0
    if not split.any():
        raise UnsupportedError("its trees have no splits")

    keys, numbered = np.unique((2 * feature + missing_left)[order[split]], return_inverse=True)
    views = {_View(int(key) // 2, bool(key % 2)): number for number, key in enumerate(keys)}
    view_of = np.zeros(len(left), dtype=np.int64)
    view_of[order[split]] = numbered
    for start, tree in zip(starts, trees, strict=False):
        for node, members in tree.members.items():
            view = _View(int(feature[start + node]), bool(missing_left[start + node]), tuple(members))
            view_of[start + node], threshold[start + node] = views.setdefault(view, len(views)), 0.5

    nodes = np.zeros(len(order), dtype=kernels.NODE)
    nodes["threshold"], nodes["kind"] = threshold[order], np.where(split, kernels.FIXED, kernels.LEAF)
    nodes["left"][split] = place_of[(left + starts[owner])[order[split]]]
    leaves = np.concatenate([np.reshape(tree.value, (len(tree.left), -1)) for tree in trees], dtype=np.float64)[order]
    roots = np.array([place_of[starts[:-1]], [tree.output for tree in trees]], dtype=np.uint32).T.copy()
    return _Layout(nodes, leaves, roots, list(views), view_of[order])


def _reachable(starts: NDArray[Any], owner: NDArray[Any], left: NDArray[Any], right: NDArray[Any]) -> NDArray[Any]:
    """Nodes in breadth-first order. The kernel checks no index, so a damaged model has to be caught here."""
    levels, seen = [starts[:-1]], 0
    while len(parents := levels[-1][left[levels[-1]] >= 0]):
        children = np.column_stack([left[parents], right[parents]])
        seen += children.size
        if seen > len(left) or (children <= 0).any() or (children >= np.diff(starts)[owner[parents], None]).any():
            raise UnsupportedError("its trees are malformed")
        levels.append((children + starts[owner[parents], None]).ravel())
    order = np.concatenate(levels)
    if len(np.unique(order)) < len(order):
        raise UnsupportedError("its trees are malformed")
    return order

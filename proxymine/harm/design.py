"""Controls as the terms of a regression: levels for what may be codes, and a smooth curve for any other number."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from proxymine.data.table import Column, Ints
from proxymine.data.variables.arithmetic import Floats, quantities
from proxymine.harm.contrasts import Side

MOST_CODES, FEW_VALUES = 50, 12
"""A column with up to so many whole numbers, or so many of any kind, enters as levels."""
MOST_PIECES = 60
"""Of a curve."""


@dataclass(frozen=True, eq=False)
class Design:
    terms: Any
    """A sparse matrix, by row and term. The absorbed levels are not among its terms."""
    owners: Ints
    """For each term, the place of its control."""
    levels: Sequence[Ints]
    """For each control, each row's level, from 0. Those of a number only say whether it is blank."""
    absorbed: int
    """The control with most levels. Each has an intercept, which costs no term."""
    curves: dict[int, Floats]
    """For each control that is a curve, each row's place along it."""


def has_levels(column: Column) -> bool:
    codes = column.values.dtype.kind == "i" and column.distinct <= MOST_CODES
    return not column.ordered or codes or column.distinct <= FEW_VALUES


def pieces_for(evidence: float, controls: Sequence[Column]) -> int:
    """A curve must bend more as the evidence grows, or what it misses would come to pass for a gap."""
    curves = max(sum(not has_levels(column) for column in controls), 1)
    return int(min(evidence**0.4 / 2, evidence / (25 * curves), MOST_PIECES))


def design_of(controls: Sequence[Column], people: Side, pieces: int | None, most_levels: int | None = None) -> Design:
    """Without ``pieces``, every number is a straight line. Levels beyond ``most_levels`` are pooled."""
    levels, blocks, curves = [], [], {}
    for place, column in enumerate(controls):
        codes = column.codes[people.rows]
        if has_levels(column) and not (column.ordered and pieces is None):
            levels.append(_numbered(codes, people.counts, most_levels))
            continue
        numbers = quantities(column)[codes]
        levels.append(_numbered((finite := np.isfinite(numbers)).astype(np.int32), people.counts, None))
        if finite.any():
            blocks.append((place, _line(numbers, finite)))
        if finite.any() and pieces:
            curves[place], basis = _curve(codes, finite, people.counts, pieces)
            blocks.append((place, basis))
    levels = levels or [np.zeros(len(people.rows), dtype=np.int64)]
    absorbed = int(np.argmax([one.max() for one in levels]))
    blocks += [(place, indicators(one)) for place, one in enumerate(levels) if place != absorbed and one.any()]
    terms = sparse.hstack([sparse.csr_array((len(people.rows), 0)), *(block for _, block in blocks)], format="csr")
    owners = np.array([place for place, block in blocks for _ in range(block.shape[1])], dtype=np.int64)
    return Design(terms, owners, levels, absorbed, curves)


def indicators(levels: Ints) -> Any:
    return sparse.csr_array((np.ones(len(levels)), levels, np.arange(len(levels) + 1)), (len(levels), levels.max() + 1))


def _numbered(codes: np.ndarray, counts: Floats, most: int | None) -> Ints:
    """The commonest first."""
    sizes = np.bincount(codes + 1, counts)
    return np.argsort(np.argsort(-sizes, kind="stable"))[codes + 1].clip(0, most)


def _line(numbers: Floats, finite: np.ndarray) -> Any:
    scaled = numbers / (np.abs(numbers[finite]).max() or 1)
    return sparse.csr_array(np.where(finite, scaled - scaled[finite].mean(), 0)[:, None])


def _curve(codes: np.ndarray, finite: np.ndarray, counts: Floats, pieces: int) -> tuple[Floats, Any]:
    """A cubic spline in the normal scores, so that neither skew nor an outlier decides where it can bend."""
    from scipy.interpolate import BSpline

    sizes = np.bincount(codes + 1, counts * finite)
    scores = ndtri((np.cumsum(sizes) - sizes / 2) / sizes.sum())
    low, high = scores[sizes > 0][[0, -1]]
    along = np.where(finite, scores[codes + 1], low)
    if low == high:
        return along, sparse.csr_array((len(codes), 0))
    inner = ndtri(np.arange(1, pieces) / pieces)
    knots = np.concatenate([[low] * 4, inner[(low < inner) & (inner < high)], [high] * 4])
    return along, sparse.csr_array(BSpline.design_matrix(along, knots, 3))

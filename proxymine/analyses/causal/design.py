"""A column's causes as the terms of a regression."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from proxymine.data.table import MISSING, Column, Ints
from proxymine.data.variables.arithmetic import Floats, quantities
from proxymine.errors import InputError
from proxymine.record.causal.results import Shape

MOST_LEVELS = 100
MOST_INTERACTIONS = 200
_KNOTS = 8
_PENALTY = 0.01


@dataclass(frozen=True, eq=False)
class CausalVariable:
    """Numbers, or the codes of categories. NaN is missing."""

    values: Floats
    categorical: bool

    def take(self, rows: Ints) -> "CausalVariable":
        return CausalVariable(self.values[rows], self.categorical)


def can_model(column: Column) -> bool:
    few = column.kind != "text" and len(column.values) <= MOST_LEVELS
    return len(column.values) > 0 and (column.ordered or few)


def variable_of(column: Column, *, as_levels: bool = False) -> CausalVariable:
    """A column as numbers, or as category codes if it is unordered or two-valued. Infinities count as missing."""
    if not can_model(column):
        raise InputError(
            f"Column {column.name!r} has {len(column.values):,} different values, and an equation can take numbers or "
            f"1 to {MOST_LEVELS} categories, and no free text. Group its values, or take it out of the graph."
        )
    if as_levels or not column.ordered or len(column.values) <= 2:
        return CausalVariable(np.where(column.codes == MISSING, np.nan, column.codes), True)
    values = quantities(column)[column.codes]
    return CausalVariable(np.where(np.isfinite(values), values, np.nan), False)


class _Basis:
    """One cause's linear terms and spline terms. Being missing is a term of its own."""

    def __init__(self, variable: CausalVariable, curved: bool) -> None:
        known = variable.values[~np.isnan(variable.values)]
        self.categorical, self._blanks = variable.categorical or not len(known), len(known) < len(variable.values)
        self._spline: Callable[[Floats], Floats] | None = None
        if self.categorical:
            levels, counts = np.unique(known, return_counts=True)
            self._levels = np.delete(levels, counts.argmax()) if len(levels) else levels
            return
        self._centre, self._scale = known.mean(), known.std() or 1.0
        knots = np.unique(np.quantile(self._standardised(known), np.linspace(0.001, 0.999, _KNOTS)))
        if curved and len(knots) > 1:
            from sklearn.preprocessing import SplineTransformer

            splines = SplineTransformer(knots=knots[:, None], extrapolation="constant", include_bias=False)
            self._spline = splines.fit(knots[:, None]).transform

    def linear(self, values: Floats) -> Floats:
        basis = values[:, None] == self._levels if self.categorical else self._standardised(values)[:, None]
        return np.column_stack([basis, np.isnan(values)] if self._blanks else [basis]).astype(float)

    def splines(self, values: Floats) -> Floats:
        return self._spline(self._standardised(values)[:, None]) if self._spline else np.empty((len(values), 0))

    def _standardised(self, values: Floats) -> Floats:
        return np.nan_to_num((values - self._centre) / self._scale)


class DesignMatrix:
    """An intercept and linear terms; with ``curves``, cubic splines; with ``interactions``, products of pairs."""

    def __init__(self, causes: Mapping[str, CausalVariable], shape: Shape) -> None:
        self.shape = shape
        self._bases = {name: _Basis(variable, shape != "linear") for name, variable in sorted(causes.items())}

    def matrix(self, values: Mapping[str, Floats], rows: int) -> Floats:
        linear = {name: basis.linear(values[name]) for name, basis in self._bases.items()}
        curved = {name: basis.splines(values[name]) for name, basis in self._bases.items()}
        blocks = [np.ones((rows, 1)), *linear.values(), *curved.values()]
        room = MOST_INTERACTIONS if self.shape == "interactions" else 0
        for pair in combinations(self._bases, 2):
            # A curve may differ by category. Two numbers get their plain product.
            by_category = any(self._bases[name].categorical for name in pair)
            rich = [np.hstack([linear[name], curved[name]]) for name in pair] if by_category and room else None
            for left, right in filter(None, (rich, [linear[name] for name in pair])):
                if (width := left.shape[1] * right.shape[1]) <= room:
                    blocks.append((left[:, :, None] * right[:, None, :]).reshape(rows, width))
                    room -= width
                    break
        return np.hstack(blocks)


def least_squares(matrix: Floats, target: Floats, weights: Floats | None = None, *, exact: bool = False) -> Floats:
    """Weighted least-squares coefficients. Unless ``exact``, a slight ridge steadies a rare category's curves."""
    weighted = matrix if weights is None else matrix * weights[:, None]
    ridge = np.diag(np.append(0, np.full(matrix.shape[1] - 1, 1e-9 if exact else _PENALTY)))
    return np.linalg.lstsq(weighted.T @ matrix + ridge, weighted.T @ target, rcond=1e-13)[0].astype(np.float64)

"""A structural model fitted to a table: recover each person's noise, change a cause, and work out the rest.

A column that is changed to a value which it cannot hold, such as 36.3 among whole numbers, is not rounded: that would
erase a small effect, or add noise. The model scores the observed values on either side, and the answers are weighted to
average to 36.3. That is exact for an additive model, in k + 1 rows for k columns.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd

from proxymine.analyses.causal.graph import Graph, Path
from proxymine.analyses.causal.mechanisms import (
    Additive,
    Categorical,
    CausalVariable,
    Count,
    DesignMatrix,
    Mechanism,
    variable_of,
)
from proxymine.data.changes import Change
from proxymine.data.table import MISSING, Ints, Mask, Table
from proxymine.data.variables.arithmetic import Floats, quantities
from proxymine.errors import InputError
from proxymine.harm.estimate import critical_value
from proxymine.models.scored import ScoredTable
from proxymine.models.scorer import Scorer
from proxymine.record.causal import Equation, Shape
from proxymine.rules.characteristics import FEW_VALUES
from proxymine.use.results import Estimate

LEAST_ROWS = 20
REFITS = 24
_SHAPES: dict[str, tuple[Shape, ...]] = {
    "auto": ("linear", "curves", "interactions"),
    "linear": ("linear",),
    "nonlinear": ("curves", "interactions"),
}
MOST_STEPS = 200


@dataclass(frozen=True)
class PathFilter:
    """Which routes from the changed cause to the model carry the change. A named path stands for all that begin so."""

    named: tuple[Path, ...] = ()
    only_named: bool = False

    def carry(self, route: Path) -> bool:
        return any(route[: len(path)] == path for path in self.named) == self.only_named


ALL_PATHS = PathFilter()


@dataclass(frozen=True, eq=False)
class FittedEquation:
    equation: Equation
    design: DesignMatrix
    mechanism: Mechanism
    rows: Ints


@dataclass(frozen=True, eq=False)
class StructuralModel:
    variables: Mapping[str, CausalVariable]
    fitted: Mapping[str, FittedEquation]
    """The columns that respond, causes before effects."""
    refits: Sequence["StructuralModel"] = ()
    """By the Bayesian bootstrap over people. Unlike resampling, it never loses a rare category."""

    @property
    def sampled(self) -> bool:
        return any(fit.equation.kind != "additive" for fit in self.fitted.values())

    def refit(self, weights: Floats) -> "StructuralModel":
        """The same equations, with a weight for each row of the table."""

        def refitted(name: str, fit: FittedEquation) -> FittedEquation:
            matrix, values = self._matrix(fit, fit.rows, {}), self.variables[name].values[fit.rows]
            linear = fit.design.shape == "linear"
            return replace(fit, mechanism=type(fit.mechanism)(matrix, values, weights[fit.rows], linear=linear))

        return replace(self, fitted={name: refitted(name, fit) for name, fit in self.fitted.items()})

    def respond(
        self, change: Change, seed: Sequence[int], correlation: float = 1, routes: PathFilter = ALL_PATHS
    ) -> dict[str, Floats]:
        """The responding columns of the changed rows. A missing cell stays missing."""
        rows, memory = change.rows, max(map(len, routes.named), default=1)

        @cache
        def value(route: Path) -> Floats | None:
            """The values of the route's first column, as the rest of the route sees them. None if unchanged."""
            name = route[0]
            if name in change.cells:
                return self.variables[name].values[change.cells[name]] if routes.carry(route) else None
            if name not in self.fitted:
                return None
            fit, actual = self.fitted[name], self.variables[name].values[rows]
            causes = {parent: value((parent, *route)[:memory]) for parent in fit.equation.parents}
            changed = {parent: values for parent, values in causes.items() if values is not None}
            if not changed:
                return None
            random = np.random.default_rng([*seed, list(self.fitted).index(name)])
            filled = np.where(np.isnan(actual), self.variables[name].values[fit.rows[0]], actual)
            before, after = self._matrix(fit, rows, {}), self._matrix(fit, rows, changed)
            return np.where(np.isnan(actual), np.nan, fit.mechanism.but_for(filled, before, after, correlation, random))

        return {name: values for name in self.fitted if (values := value((name,))) is not None}

    def _matrix(self, fit: FittedEquation, rows: Ints, changed: Mapping[str, Floats]) -> Floats:
        actual = {parent: self.variables[parent].values[rows] for parent in fit.equation.parents}
        return fit.design.matrix({**actual, **changed}, len(rows))


@dataclass(frozen=True, eq=False)
class EquationFitter:
    table: Table
    graph: Graph
    rows: Ints
    """The rows to learn from, in an order that does not depend on the table's."""
    persons: Ints
    """A number for the person of each row of the table."""
    protected: Collection[str]
    seed: int
    mechanisms: str = "auto"

    def fit(self, causes: Collection[str], responding: Sequence[str]) -> StructuralModel:
        """The equations of the ``responding`` columns, which follow a change in the ``causes``, with their refits."""
        for name in responding:
            self.graph.check_identified(name, {*causes, *responding})
        names = {*responding, *(parent for name in responding for parent in self.graph.parents(name))}
        columns = [self.table.columns[name] for name in sorted(names)]
        levels = [column.name for column in columns if column.name in self.protected and column.distinct <= FEW_VALUES]
        variables = {column.name: variable_of(column, as_levels=column.name in levels) for column in columns}
        structure = StructuralModel(variables, {name: self._equation(name, variables) for name in responding})
        weights = np.random.default_rng([self.seed, 1]).exponential
        refits = [structure.refit(weights(size=self.persons.max() + 1)[self.persons]) for _ in range(REFITS)]
        return replace(structure, refits=refits if responding else ())

    def _equation(self, name: str, variables: Mapping[str, CausalVariable]) -> FittedEquation:
        """Fit a column to its parents, choosing among linear, curved and interacting terms by BIC."""
        rows = self.rows[~np.isnan(variables[name].values[self.rows])]
        if len(rows) < LEAST_ROWS:
            raise InputError(
                f"Column {name!r} has a value in {len(rows)} usable rows, and its equation needs {LEAST_ROWS}. "
                "Use a larger table, or take it out of the graph."
            )
        own, parents = variables[name].take(rows), self.graph.parents(name)
        causes = {parent: variables[parent].take(rows) for parent in parents}
        kind = Categorical if own.categorical else Count if _is_count(own.values) else Additive
        candidates: list[FittedEquation] = []
        widths = set()
        for shape in _SHAPES[self.mechanisms]:
            design = DesignMatrix(causes, shape)
            matrix = design.matrix({parent: cause.values for parent, cause in causes.items()}, len(rows))
            if not candidates or (matrix.shape[1] not in widths and 5 * matrix.shape[1] <= len(rows)):
                widths.add(matrix.shape[1])
                mechanism = kind(matrix, own.values, np.ones(len(rows)), linear=shape == "linear")
                equation = Equation(column=name, parents=parents, kind=kind.kind, shape=shape)
                candidates.append(FittedEquation(equation, design, mechanism, rows))
        dispersion = candidates[-1].mechanism.dispersion
        return min(
            candidates,
            key=lambda fit: fit.mechanism.deviance / dispersion + fit.mechanism.parameters * np.log(len(rows)),
        )


def persons_of(table: Table, id: str | None, shuffled: Ints) -> Ints:
    """A number for each row's person, which does not depend on the order of the rows."""
    own = np.argsort(shuffled)
    if id is None:
        return own
    codes = table.column(id, "{id}").codes
    return np.asarray(np.unique(np.where(codes == MISSING, own + table.rows, codes), return_inverse=True)[1])


def _is_count(values: Floats) -> bool:
    """Whole numbers whose floor at zero matters, so that adding an effect to them would cross it."""
    return bool(values.min() == 0 and (values == 0).mean() >= 0.01 and (values == np.round(values)).all())


class CounterfactualScorer(ScoredTable):
    """Puts counterfactual rows to the model, in the table's own types."""

    def __init__(self, table: Table, scorer: Scorer, shuffled: Ints) -> None:
        super().__init__(table, scorer, shuffled)
        self.decides, self._row_of_code = self.real.decisions is not None, cache(self._find_row_of_code)

    def expected_changes(
        self, change: Change, structure: StructuralModel, responses: Mapping[str, Floats]
    ) -> tuple[Floats, Floats, Mask]:
        """What each row gains in score, and in the chance of favour, once its columns take their ``responses``.

        Last comes whether any of its values was held at the end of the observed range.
        """
        rows, cells, free, steps = change.rows, dict(change.cells), dict(change.numbers), {}
        capped = np.zeros(len(rows), dtype=bool)
        for name, values in responses.items():
            variable = structure.variables[name]
            stays = np.isnan(values) | (values == variable.values[rows])
            if variable.categorical:
                cells[name] = np.where(stays, rows, self._row_of_code(name)[np.nan_to_num(values).astype(int)])
            elif self._is_continuous(name):
                free[name] = np.where(stays, np.nan, values)
            else:
                steps[name], outside = self._neighbours(name, values, stays, rows)
                capped |= outside
        # One threshold sweeps from 0 to 1, and a column takes its upper value while its fraction is above it.
        edges = np.sort([np.zeros(len(rows)), *(step[2] for step in steps.values()), np.ones(len(rows))], axis=0)
        widths = np.diff(edges, axis=0)
        corner, places = np.nonzero(widths > 0)
        weights, thresholds = widths[corner, places], edges[corner, places]
        corners = replace(change, cells=cells, numbers=free).take(places)
        stepped = {
            name: np.where(fraction[places] > thresholds, upper[places], lower[places])
            for name, (lower, upper, fraction) in steps.items()
        }
        real, scores = self.real.take(corners.rows), self.score(replace(corners, cells={**corners.cells, **stepped}))
        moved = np.where(np.abs(scores.values - real.values) > self.tolerance, scores.values - real.values, 0)
        swung = 0 if scores.decisions is None or real.decisions is None else 1.0 * scores.decisions - real.decisions
        gain, favour = (np.bincount(places, weights * delta, minlength=len(rows)) for delta in (moved, swung))
        return np.asarray(gain), np.asarray(favour), capped

    def _is_continuous(self, name: str) -> bool:
        """Whether the column can hold any number, and not only those of a few steps."""
        column, dtype = self.table.columns[name], self.table.as_written(name).dtype
        if column.kind != "number" or dtype.kind != "f" or (column.values == np.round(column.values)).all():
            return False
        return len(column.values) > min(MOST_STEPS, self.table.rows / 5)

    def _neighbours(self, name: str, values: Floats, stays: Mask, rows: Ints) -> tuple[tuple[Ints, Ints, Floats], Mask]:
        """Rows that hold the observed values below and above each, and how far along it is. Then which were capped."""
        grid = quantities(self.table.columns[name])[:-1]
        examples, grid = self._row_of_code(name)[np.isfinite(grid)], grid[np.isfinite(grid)]
        place = np.interp(np.where(stays, grid[0], values), grid, np.arange(len(grid))).round(9)
        lower, upper = (np.where(stays, rows, examples[side(place).astype(int)]) for side in (np.floor, np.ceil))
        return (lower, upper, place % 1), ~stays & ((values < grid[0]) | (values > grid[-1]))

    def _find_row_of_code(self, name: str) -> Ints:
        """A row for each of the column's codes."""
        codes, first = np.unique(self.table.columns[name].codes[self.shuffled], return_index=True)
        return self.shuffled[first[codes >= 0]]


def mean_with_refits(
    values: Floats, persons: Ints, refitted: Floats, alpha: float, limits: tuple[float, float] = (-np.inf, np.inf)
) -> Estimate:
    """A mean whose interval allows for who is in the table, and for how it varies over the ``refitted`` equations."""
    mean = float(values.mean())
    totals = np.bincount(pd.factorize(persons)[0], values - mean)
    if len(totals) < 5:
        return Estimate(value=mean, low=None, high=None)
    variance = float(totals @ totals) / len(values) ** 2 * len(totals) / (len(totals) - 1)
    margin = refit_margin(refitted.tolist(), alpha, variance, len(totals) - 1)
    if np.isfinite(limits[1]):  # a share: that nobody's decision changed does not show that nobody's would
        margin = max(margin, 1 - (alpha / 2) ** (1 / len(totals)))
    return Estimate(value=mean, low=max(mean - margin, limits[0]), high=min(mean + margin, limits[1]))


def refit_margin(refitted: list[float], alpha: float, variance: float = 0, freedom: int = 1) -> float:
    """Half the width of a t interval that adds the refits' variance to ``variance``, by Welch and Satterthwaite."""
    fitting = float(np.var(refitted, ddof=1)) if refitted else 0.0
    if not (total := variance + fitting):
        return 0.0
    pooled = 1 / ((variance / total) ** 2 / freedom + (fitting / total) ** 2 / (REFITS - 1))
    return critical_value(alpha, pooled) * math.sqrt(total)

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
    Count,
    DesignMatrix,
    Mechanism,
    encode,
)
from proxymine.data.changes import Change
from proxymine.data.table import MISSING, Ints, Mask, Table
from proxymine.data.variables.arithmetic import Floats, quantities
from proxymine.errors import InputError
from proxymine.harm.estimate import critical_value
from proxymine.models.scored import ScoredTable
from proxymine.models.scorer import Scorer
from proxymine.record.causal import Equation, Shape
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
    known: pd.DataFrame
    """The rows that it was fitted to."""

    def refit(self, weights: Floats) -> "FittedEquation":
        """The same equation, with a weight for each row of the table."""
        data = self.design.matrix(self.known), self.known[self.equation.column].to_numpy(), weights[self.known.index]
        return replace(self, mechanism=type(self.mechanism)(*data, linear=self.design.shape == "linear"))


@dataclass(frozen=True, eq=False)
class StructuralModel:
    values: pd.DataFrame
    """The real values of the responding columns and their causes, as numbers or as codes."""
    fitted: Mapping[str, FittedEquation]
    """The columns that respond, causes before effects."""
    refits: Sequence["StructuralModel"] = ()
    """By the Bayesian bootstrap over people. Unlike resampling, it never loses a rare category."""

    @property
    def sampled(self) -> bool:
        return any(fit.equation.kind != "additive" for fit in self.fitted.values())

    def respond(
        self, change: Change, seed: Sequence[int], correlation: float = 1, routes: PathFilter = ALL_PATHS
    ) -> dict[str, Floats]:
        """The responding columns of the changed rows. A missing cell stays missing."""
        real, memory = self.values.take(change.rows).reset_index(drop=True), max(map(len, routes.named), default=1)

        @cache
        def value(route: Path) -> Floats | None:
            """The values of the route's first column, as the rest of the route sees them. None if unchanged."""
            name = route[0]
            if name in change.cells:
                return self.values[name].to_numpy()[change.cells[name]] if routes.carry(route) else None
            if name not in self.fitted:
                return None
            fit, actual = self.fitted[name], real[name].to_numpy()
            causes = {parent: value((parent, *route)[:memory]) for parent in fit.equation.parents}
            changed = {parent: values for parent, values in causes.items() if values is not None}
            if not changed:
                return None
            random = np.random.default_rng([*seed, list(self.fitted).index(name)])
            filled = np.where(np.isnan(actual), fit.known[name].iloc[0], actual)
            before, after = fit.design.matrix(real), fit.design.matrix(pd.DataFrame({**real, **changed}))
            return np.where(np.isnan(actual), np.nan, fit.mechanism.but_for(filled, before, after, correlation, random))

        return {name: values for name in self.fitted if (values := value((name,))) is not None}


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
        values, categorical = encode(self.table, sorted(names), self.protected)
        learnt = values.iloc[self.rows]
        fitted = {name: self._equation(name, learnt.dropna(subset=name), categorical) for name in responding}
        random, refits = np.random.default_rng([self.seed, 1]), []
        for _ in range(REFITS if responding else 0):
            weights = random.exponential(size=self.persons.max() + 1)[self.persons]
            refits.append(StructuralModel(values, {name: fit.refit(weights) for name, fit in fitted.items()}))
        return StructuralModel(values, fitted, refits)

    def _equation(self, name: str, known: pd.DataFrame, categorical: Collection[str]) -> FittedEquation:
        """Fit a column to its parents, choosing among linear, curved and interacting terms by BIC."""
        own, parents, rows = known[name].to_numpy(), self.graph.parents(name), len(known)
        if rows < LEAST_ROWS:
            raise InputError(
                f"An equation for {name!r} needs {LEAST_ROWS} values. Add rows, or leave it off the graph."
            )
        # Adding an effect to whole numbers that are often 0 would cross that floor.
        counts = own.min() == 0 and (own == 0).mean() >= 0.01 and (own == own.round()).all()
        kind = Categorical if name in categorical else Count if counts else Additive
        by_width: dict[int, FittedEquation] = {}
        for shape in _SHAPES[self.mechanisms]:
            design = DesignMatrix(known[list(parents)], categorical, shape)
            matrix, equation = design.matrix(known), Equation(column=name, parents=parents, kind=kind.kind, shape=shape)
            if not by_width or (matrix.shape[1] not in by_width and 5 * matrix.shape[1] <= rows):
                mechanism = kind(matrix, own, np.ones(rows), linear=shape == "linear")
                by_width[matrix.shape[1]] = FittedEquation(equation, design, mechanism, known)
        fits, penalty = list(by_width.values()), np.log(rows)
        dispersion = fits[-1].mechanism.dispersion
        return min(fits, key=lambda fit: fit.mechanism.deviance / dispersion + fit.mechanism.parameters * penalty)


def persons_of(table: Table, id: str | None, shuffled: Ints) -> Ints:
    """A number for each row's person, which does not depend on the order of the rows."""
    own = np.argsort(shuffled)
    if id is None:
        return own
    codes = table.column(id, "{id}").codes
    return np.asarray(np.unique(np.where(codes == MISSING, own + table.rows, codes), return_inverse=True)[1])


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
            stays = np.isnan(values) | (values == structure.values[name].to_numpy()[rows])
            if structure.fitted[name].equation.kind == "categorical":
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

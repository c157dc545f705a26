"""A structural model fitted to a table: recover each person's noise, change a cause, and work out the rest."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from proxymine.analyses.causal.design import CausalVariable, DesignMatrix, variable_of
from proxymine.analyses.causal.graph import Graph, Path
from proxymine.analyses.causal.mechanisms import Additive, Categorical, Count, Mechanism
from proxymine.data.changes import Change
from proxymine.data.table import MISSING, Column, Ints, Table
from proxymine.data.variables.arithmetic import Floats
from proxymine.errors import InputError
from proxymine.record.causal.results import Equation, Shape
from proxymine.rules.characteristics import FEW_VALUES

LEAST_ROWS = 20
REFITS = 24
_SHAPES: dict[str, tuple[Shape, ...]] = {
    "auto": ("linear", "curves", "interactions"),
    "linear": ("linear",),
    "nonlinear": ("curves", "interactions"),
}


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
        variables = {name: self._variable(self.table.columns[name]) for name in sorted(names)}
        structure = StructuralModel(variables, {name: self._equation(name, variables) for name in responding})
        weights = np.random.default_rng([self.seed, 1]).exponential
        refits = [structure.refit(weights(size=self.persons.max() + 1)[self.persons]) for _ in range(REFITS)]
        return replace(structure, refits=refits if responding else ())

    def _variable(self, column: Column) -> CausalVariable:
        return variable_of(column, as_levels=column.name in self.protected and len(column.values) <= FEW_VALUES)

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

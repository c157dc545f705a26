"""Testing the independences that a graph implies.

The test is the generalised covariance measure: regress features of both columns on the given ones, and ask whether
the products of the residuals average to zero.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import get_args

import numpy as np

from proxymine.analyses.causal.graph import Graph
from proxymine.analyses.causal.mechanisms import CausalVariable, DesignMatrix, can_model, least_squares, variable_of
from proxymine.data.table import MISSING, Table
from proxymine.data.variables.arithmetic import Floats
from proxymine.harm.estimate import two_sided
from proxymine.record.causal import CheckedGraph, Independence, Shape
from proxymine.use.people import People

MOST_TESTS = 200
LEAST_PEOPLE = 30
_LEVELS = 12


def check_graph(table: Table, graph: Graph, people: People, alpha: float) -> CheckedGraph:
    """Test each conditional independence that the graph implies, with Holm's correction."""
    from statsmodels.stats.multitest import multipletests

    implied = sorted(graph.independences(), key=lambda claim: (len(claim[2]), claim))
    variables = {name: variable_of(table.columns[name]) for name in graph.columns if can_model(table.columns[name])}
    tests: list[Independence] = []
    for first, second, given in implied:
        names = (first, second, *given)
        if len(tests) == MOST_TESTS or not variables.keys() >= set(names):
            continue
        rows = people.among(np.all([table.columns[name].codes != MISSING for name in names], axis=0))
        x, y, *controls = (variables[name].take(rows) for name in names)
        if len(rows) >= LEAST_PEOPLE and (found := dependence(x, y, dict(zip(given, controls, strict=True)))):
            tests.append(Independence(first, second, given, len(rows), *found, rejected=False))
    corrected = multipletests([test.p_value for test in tests], method="holm")[1].tolist() if tests else []
    tests = [replace(test, p_value=p, rejected=p <= alpha) for test, p in zip(tests, corrected, strict=True)]
    return CheckedGraph(
        nodes=graph.nodes,
        arrows=graph.arrows,
        latent=graph.latent,
        independences=tuple(sorted(tests, key=lambda test: (not test.rejected, -round(test.pearson, 9)))),
        unlisted=len(implied) - len(tests),
    )


def graph_warnings(graph: CheckedGraph | None) -> Iterator[str]:
    if graph and any(test.rejected for test in graph.independences):
        yield "The data contradict the causal graph, so what rests on the graph is in doubt."


def dependence(
    first: CausalVariable, second: CausalVariable, given: Mapping[str, CausalVariable]
) -> tuple[float, float] | None:
    """The largest partial correlation and its p-value. None if the given columns leave nothing to compare."""
    rows = len(first.values)
    for shape in reversed(get_args(Shape)):  # the richest design that leaves ten rows for each term
        matrix = DesignMatrix(given, shape).matrix({name: cause.values for name, cause in given.items()}, rows)
        if matrix.shape[1] * 10 <= rows:
            break
    x, y = (_residuals(_features(variable), matrix) for variable in (first, second))
    freedom = rows - matrix.shape[1]
    if not x.size or not y.size or freedom < LEAST_PEOPLE / 2:
        return None
    correlations = x.T @ y / rows
    # Two rare categories that never meet have products with almost no variance, so it is floored at its usual value.
    variances = np.maximum((x**2).T @ y**2 / rows - correlations**2, 1)
    largest = (np.abs(correlations) * np.sqrt(freedom / variances)).max()
    return float(np.abs(correlations).max()), min(correlations.size * two_sided(largest), 1.0)


def _features(variable: CausalVariable) -> Floats:
    """Dummies for the commonest categories, or a number's centred rank and its square."""
    from scipy.stats import rankdata

    if variable.categorical:
        levels, counts = np.unique(variable.values, return_counts=True)
        common = levels[np.argsort(-counts, kind="stable")][: 1 if len(levels) == 2 else _LEVELS]
        return (variable.values[:, None] == common).astype(float)
    ranks = rankdata(np.nan_to_num(variable.values)) / len(variable.values) - 0.5
    return np.column_stack([ranks, ranks**2])


def _residuals(features: Floats, matrix: Floats) -> Floats:
    """The features' standardised residuals on the matrix, less those of features that it all but determines."""
    left = features - matrix @ least_squares(matrix, features)
    left = left[:, (features.std(axis=0) > 1e-12) & (left.std(axis=0) > 0.02 * features.std(axis=0))]
    return np.asarray(left / left.std(axis=0))

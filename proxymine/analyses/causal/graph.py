"""A causal graph over a table's columns: reading it as arrows or as DOT, what follows from it, and testing that."""

import io
import pathlib
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from itertools import chain, combinations, pairwise, product
from typing import Any, get_args

import networkx as nx
import numpy as np
import pandas as pd

from proxymine.analyses.causal.mechanisms import DesignMatrix, can_model, encode, least_squares
from proxymine.data.names import find_name
from proxymine.data.table import Table
from proxymine.data.variables.arithmetic import Floats
from proxymine.errors import InputError
from proxymine.harm.estimate import two_sided
from proxymine.record.causal import CheckedGraph, Independence, Shape
from proxymine.settings.declared import is_written_out
from proxymine.use.people import People

Path = tuple[str, ...]
MOST_CHARACTERS = 200_000
_EXAMPLE = "Write arrows such as 'race -> LSAT; race -> UGPA'."
_DOT = re.compile(
    r'(?:\s|//[^\n]*\n|#[^\n]*\n|/\*.*?\*/)*+(?:strict\s+)?(?:di)?graph\b\s*(?:"[^"]*"|\w*)\s*\{', re.I | re.S
)
_TOKEN = re.compile(r'"[^"]*"|<->|->|[;,\n]|(?:(?!<->|->)[^;,\n"])+|"')
_DECLARED = re.compile(r"(.*?)\s*\[\s*latent\s*\]", re.S)
MOST_TESTS = 200
LEAST_PEOPLE = 30
_LEVELS = 12


class Graph:
    """A directed acyclic graph whose nodes are columns, or latent causes that were not measured."""

    def __init__(self, text: str, columns: Collection[str]) -> None:
        written = _read_dot(text) if _DOT.match(text) else _read_arrows(text)
        if not written:
            raise InputError(f"The graph is empty. {_EXAMPLE}")
        self.latent = tuple(sorted(name for name, latent in written.nodes(data="latent") if latent))
        if clash := [name for name in self.latent if name in columns]:
            raise InputError(f"The graph marks {clash[0]!r} as latent, but it is a column. Rename it or drop the mark.")
        names = {name: name if name in self.latent else _column(name, columns) for name in written}
        self.arrows = tuple(sorted({(names[cause], names[effect]) for cause, effect in written.edges}))
        self._drawn = nx.DiGraph()
        self._drawn.add_nodes_from(sorted(names.values()))
        self._drawn.add_edges_from(self.arrows)
        if not nx.is_directed_acyclic_graph(self._drawn):
            loop = [cause for cause, _ in nx.find_cycle(self._drawn)]
            raise InputError(
                f"The graph has a cycle: {' -> '.join([*loop, loop[0]])}. Nothing can cause itself, so remove an arrow."
            )
        self.nodes: tuple[str, ...] = tuple(nx.lexicographical_topological_sort(self._drawn))
        self.columns = tuple(name for name in self.nodes if name not in self.latent)
        # Arrows that pass through latent nodes are joined up, which leaves each latent node a cause with no causes.
        self._projected = nx.DiGraph()
        self._projected.add_nodes_from(self.nodes)
        self._projected.add_edges_from(
            (cause, name) for name in self.columns for cause in sorted(self._causes_through_latent(name))
        )

    def require(self, names: Iterable[str]) -> None:
        """Refuse a graph that lacks one of these protected columns."""
        for name in names:
            if name not in self.columns:
                raise InputError(f"The graph does not mention the protected column {name!r}. Add its arrows.")

    def parents(self, name: str) -> tuple[str, ...]:
        """The columns that cause this one directly, or through latent nodes only."""
        return tuple(sorted(set(self._projected.predecessors(name)).difference(self.latent)))

    def descendants(self, causes: Collection[str], held: Collection[str] = ()) -> tuple[str, ...]:
        """The columns that would change with ``causes`` while ``held`` stay fixed, causes before effects."""
        free = nx.restricted_view(self._projected, set(held).difference(causes), [])
        reached = {name for cause in causes if cause in free for name in nx.descendants(free, cause)}
        return tuple(name for name in self.columns if name in reached and name not in causes)

    def leading_to(self, names: Collection[str], inputs: Collection[str] | None) -> tuple[str, ...]:
        """Those of ``names`` that can reach a model which takes ``inputs``: all, if these are unknown."""
        if inputs is None:
            return tuple(names)
        return tuple(name for name in names if {name, *nx.descendants(self._projected, name)}.intersection(inputs))

    def path(self, causes: Iterable[str], effects: Iterable[str]) -> Path:
        """A shortest directed path from any of the causes to any of the effects. Empty if there is none."""
        found = (nx.single_source_shortest_path(self._drawn, cause) for cause in causes if cause in self.columns)
        wanted = set(effects)
        paths = [tuple(path) for reached in found for end, path in reached.items() if end in wanted]
        return min(paths, key=lambda path: (len(path), path), default=())

    def acceptable_path(self, text: str, protected: Collection[str]) -> Path:
        """The path that a value of ``--acceptable`` names, which must run from a protected column along arrows."""
        steps = _split(_TOKEN.findall(text), "->")
        path = tuple(find_name("".join(step).strip().strip('"'), self.columns, "{acceptable}") for step in steps)
        if len(path) < 2 or path[0] not in protected:
            raise InputError.of("{acceptable} {!r} must start at the protected column, as in 'sex -> job'.", text)
        for cause, effect in pairwise(path):
            if cause not in self.parents(effect):
                raise InputError(f"The first graph has no arrow {cause} -> {effect}.", "Check {acceptable} {!r}.", text)
        return path

    def check_identified(self, name: str, changing: Collection[str]) -> None:
        """Refuse a column whose response cannot be estimated, as a latent cause ties it to a parent that changes."""
        parents = set(self.parents(name))
        moved = parents.intersection(changing)
        pruned = nx.restricted_view(self._projected, [], [(parent, name) for parent in moved])
        for parent in sorted(moved):
            if not nx.is_d_separator(pruned, {name}, {parent}, parents - {parent}):
                raise InputError(
                    f"In the graph, a latent cause ties {name!r} to its cause {parent!r}, so the data cannot tell how "
                    "much one changes the other. Put a column that measures the latent cause in its place, or remove "
                    "one of the arrows.",
                    "If the model does not take the column, name those it does with {model_column}.",
                )

    def independences(self) -> Iterator[tuple[str, str, tuple[str, ...]]]:
        """Each pair of columns that other columns can separate, with a minimal set that does."""
        for first, second in combinations(self.columns, 2):
            if not self._projected.has_edge(first, second):
                others = set(self.columns) - {first, second}
                given = nx.find_minimal_d_separator(self._projected, first, second, restricted=others)
                if given is not None:
                    yield first, second, tuple(sorted(given))

    def _causes_through_latent(self, name: str) -> set[str]:
        parents = set(self._drawn.predecessors(name))
        return parents.union(*(self._causes_through_latent(parent) for parent in parents.intersection(self.latent)))


def _column(name: str, columns: Collection[str]) -> str:
    try:
        return find_name(name, columns, "the graph")
    except InputError as error:
        raise InputError(error, "If it is a cause that was not measured, declare it: '{} [latent]'.", name) from None


def graph_text(given: str) -> str:
    """The graph itself, whether it was written out or named as a file."""
    if is_written_out(given):
        return given
    try:
        with pathlib.Path(given).expanduser().open(encoding="utf-8-sig") as file:
            text = file.read(MOST_CHARACTERS + 1)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError.of("{graph} {!r} is neither a file nor a graph ({}). {}", given, error, _EXAMPLE) from None
    if len(text) > MOST_CHARACTERS or not is_written_out(text):
        raise InputError(f"{given} holds no graph, or too large a one. {_EXAMPLE}")
    return text


def _read_arrows(text: str) -> nx.DiGraph:
    """Read statements such as ``a, K [latent] -> b <-> c``, with names as they are spelt there."""
    graph = nx.DiGraph()
    for tokens in _split(_TOKEN.findall(text), ";", "\n"):
        if not (statement := "".join(tokens).strip()):
            continue
        steps = [
            [_add_node(graph, "".join(words).strip(), statement) for words in _split(names, ",")]
            for names in _split(tokens, "->", "<->")
        ]
        arrows = [token for token in tokens if token in ("->", "<->")]
        for arrow, (causes, effects) in zip(arrows, pairwise(steps), strict=True):
            _add_arrows(graph, causes, effects, confounded=arrow == "<->")
    return graph


def _split(tokens: list[str], *marks: str) -> list[list[str]]:
    """The runs of tokens between the marks, empty ones included."""
    places = [place for place, token in enumerate(tokens) if token in marks]
    return [tokens[start + 1 : end] for start, end in pairwise([-1, *places, len(tokens)])]


def _add_node(graph: nx.DiGraph, words: str, statement: str) -> str:
    """Add the node that the words name, and return its name."""
    declared = _DECLARED.fullmatch(words)
    if not (name := re.sub(r'(?s)^"(.*)"$', r"\1", declared[1] if declared else words)):
        raise InputError(f"A name is missing in {statement!r}. {_EXAMPLE}")
    graph.add_node(name, **({"latent": True} if declared else {}))
    return name


def _add_arrows(graph: nx.DiGraph, causes: list[str], effects: list[str], *, confounded: bool) -> None:
    """Join each cause to each effect: by an arrow or, if they are ``confounded``, by a latent cause of both."""
    for pair in product(causes, effects):
        if confounded:
            graph.add_node(hidden := f"cause of {' and '.join(sorted(pair))}", latent=True)
        graph.add_edges_from(product([hidden], pair) if confounded else [pair])


def _read_dot(text: str) -> nx.DiGraph:
    import pydot

    with redirect_stdout(io.StringIO()) as complaint:  # pydot prints its syntax errors
        graphs = pydot.graph_from_dot_data(text)
    if not graphs:
        detail = complaint.getvalue().strip().rpartition("\n")[2]
        raise InputError(f"The graph is not valid DOT ({detail}). Put names with spaces or hyphens in double quotes.")
    if len(graphs) > 1 or graphs[0].get_type() != "digraph":
        raise InputError("The DOT text must hold one digraph, with arrows (->) from causes to effects.")
    graph = nx.DiGraph()
    _add_dot_part(graph, graphs[0].obj_dict)
    return graph


def _add_dot_part(graph: nx.DiGraph, part: Any) -> list[str]:
    """Add one of pydot's graphs, subgraphs or node names, and return the nodes in it."""
    if isinstance(part, str):
        quoted = re.match(r'"((?:\\.|[^"\\])*)"', part, re.S)
        graph.add_node(name := quoted[1].replace('\\"', '"') if quoted else part.partition(":")[0])  # less its port
        return [name]
    nodes = []
    for name in sorted(part["nodes"].keys() - {"node", "edge", "graph"}):  # those three set defaults
        nodes += _add_dot_part(graph, name)
        graph.nodes[nodes[-1]]["latent"] = graph.nodes[nodes[-1]].get("latent") or _is_latent(part["nodes"][name])
    for edge in chain.from_iterable(part["edges"].values()):
        direction = str(edge["attributes"].get("dir")).strip('"')
        causes, effects = (_add_dot_part(graph, end) for end in edge["points"][:: -1 if direction == "back" else 1])
        if direction == "none":
            raise InputError(f"The edge from {causes[0]!r} to {effects[0]!r} has no direction. Remove dir=none.")
        _add_arrows(graph, causes, effects, confounded=direction == "both")
        nodes += causes + effects
    for subgraph in chain.from_iterable(part["subgraphs"].values()):
        nodes += _add_dot_part(graph, subgraph)
    return nodes


def _is_latent(declarations: list[Any]) -> bool:
    """Whether a DOT node is marked ``latent`` as in dagitty, or ``observed=no`` as in DoWhy."""
    attributes = (item for node in declarations for item in node["attributes"].items())
    marks = {key: str(value).strip('"').casefold() for key, value in attributes}
    return marks.get("latent", "no") not in ("no", "false", "0") or marks.get("observed") == "no"


def check_graph(table: Table, graph: Graph, people: People, alpha: float) -> CheckedGraph:
    """Test each conditional independence that the graph implies, with Holm's correction."""
    from statsmodels.stats.multitest import multipletests

    implied = sorted(graph.independences(), key=lambda claim: (len(claim[2]), claim))
    values, categorical = encode(table, [name for name in graph.columns if can_model(table.columns[name])])
    tests: list[Independence] = []
    for first, second, given in implied:
        if len(tests) == MOST_TESTS or not set(names := [first, second, *given]).issubset(values.columns):
            continue
        rows = people.among(values[names].notna().all(axis=1).to_numpy())
        if len(rows) >= LEAST_PEOPLE and (found := dependence(values[names].iloc[rows], categorical)):
            tests.append(Independence(first, second, given, len(rows), *found, rejected=False))
    corrected = multipletests([test.p_value for test in tests], method="holm")[1].tolist() if tests else []
    tests = [replace(test, p_value=p, rejected=p <= alpha) for test, p in zip(tests, corrected, strict=True)]
    tests.sort(key=lambda test: (not test.rejected, -round(test.pearson, 9)))
    return CheckedGraph(graph.nodes, graph.arrows, graph.latent, tuple(tests), unlisted=len(implied) - len(tests))


def graph_warnings(graph: CheckedGraph | None) -> Iterator[str]:
    if graph and any(test.rejected for test in graph.independences):
        yield "The data contradict the causal graph, so what rests on the graph is in doubt."


def dependence(values: pd.DataFrame, categorical: Collection[str]) -> tuple[float, float] | None:
    """The largest partial correlation of the first two columns given the rest, and its p-value; if any is left.

    This is the generalised covariance measure: it asks whether the products of their residuals average to zero.
    """
    rows, given = len(values), values.iloc[:, 2:]
    for shape in reversed(get_args(Shape)):  # the richest design that leaves ten rows for each term
        if (matrix := DesignMatrix(given, categorical, shape).matrix(given)).shape[1] * 10 <= rows:
            break
    x, y = (_residuals(values[name], matrix, categorical=name in categorical) for name in values.columns[:2])
    freedom = rows - matrix.shape[1]
    if not x.size or not y.size or freedom < LEAST_PEOPLE / 2:
        return None
    correlations = x.T @ y / rows
    # Two rare categories that never meet have products with almost no variance, so it is floored at its usual value.
    variances = np.maximum((x**2).T @ y**2 / rows - correlations**2, 1)
    largest = (np.abs(correlations) * np.sqrt(freedom / variances)).max()
    return float(np.abs(correlations).max()), min(correlations.size * two_sided(largest), 1.0)


def _residuals(cells: pd.Series, matrix: Floats, *, categorical: bool) -> Floats:
    """Standardised residuals of a column's features: dummies for its commonest levels, or its rank and that squared.

    A feature that the matrix all but determines is left out.
    """
    if categorical:
        levels = cells.value_counts().sort_index().sort_values(ascending=False, kind="stable").index.to_numpy()
        features = (cells.to_numpy()[:, None] == levels[: 1 if len(levels) == 2 else _LEVELS]).astype(float)
    else:
        features = (cells.rank(pct=True).to_numpy()[:, None] - 0.5) ** np.array([1, 2])
    left = features - matrix @ least_squares(matrix, features)
    left = left[:, (features.std(axis=0) > 1e-12) & (left.std(axis=0) > 0.02 * features.std(axis=0))]
    return np.asarray(left / left.std(axis=0))

"""The public function for counterfactuals."""

import os
from collections.abc import Sequence
from typing import Any

from proxymine.analyses.causal.run import read_settings, run
from proxymine.result import Result

GraphLike = str | os.PathLike[str]


def counterfactual(
    frame: Any,
    protected: str | Sequence[str],
    *,
    graph: GraphLike | Sequence[GraphLike],
    model: Any,
    favourable: str | int | bool | None = None,
    threshold: float | None = None,
    **settings: Any,
) -> Result:
    """Ask how a model would have scored each person with another protected value, given a causal graph.

    The answer is in ``result.record.counterfactual``. No proxies are searched for, so ``findings`` is empty.

    Parameters
    ----------
    frame
        A DataFrame, or the path of a data file.
    protected
        The column to change. ``"sex+race"`` changes two together.
    graph
        Text such as ``"race -> LSAT; race -> UGPA"``, or a DOT file. A list compares further graphs with the first.
    model, favourable, threshold
        As for ``audit``.
    **settings
        Any of the command's settings, with underscores: ``acceptable=["sex -> department"]``, ``claimant_row=7``.

    Raises
    ------
    InputError
        If the table, a graph or a setting cannot be used.
    ModelError
        If the model cannot be loaded or scored.
    """
    several = graph if isinstance(graph, list | tuple) else [] if graph is None else [graph]
    graphs = [os.fspath(one) if isinstance(one, os.PathLike) else one for one in several]
    given = {"protected": protected, "graph": graphs, "favourable": favourable, "threshold": threshold, **settings}
    return Result(run(frame, *read_settings(given), model))

"""The public function for counterfactuals."""

import os
from collections.abc import Sequence
from typing import Any, Unpack

from proxymine.analyses.causal.run import run
from proxymine.api.border import Place, Texts, public
from proxymine.api.keywords import CounterfactualKeywords
from proxymine.report.result import Result


@public
def counterfactual(
    frame: Any,
    protected: Texts,
    *,
    graph: Place | Sequence[Place],
    model: Any,
    **settings: Unpack[CounterfactualKeywords],
) -> Result:
    """Ask how a model would have scored each person with another protected value, given a causal graph.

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

    Returns
    -------
    Result
        The answer is in ``record.counterfactual``. No proxies are searched for, so ``findings`` is empty.

    Raises
    ------
    InputError
        If the table, a graph or a setting cannot be used.
    ModelError
        If the model cannot be loaded or scored.

    Examples
    --------
    >>> import pandas as pd, proxymine
    >>> people = pd.DataFrame({"sex": ["F", "M"] * 50, "hours": [20, 38, 24, 40, 30] * 20, "rowing": [0, 1, 0, 0] * 25})
    >>> result = proxymine.counterfactual(
    ...     people, "sex", graph="sex -> rowing", model=lambda rows: 0.3 + 0.4 * rows.rowing, favourable="high"
    ... )
    >>> result
    <proxymine.Result: ...would have differed had sex been different...>
    """
    several = graph if isinstance(graph, list | tuple) else [] if graph is None else [graph]
    graphs = [os.fspath(given) if isinstance(given, os.PathLike) else given for given in several]
    return run(frame, {"protected": protected, "graph": graphs, **settings}, model)

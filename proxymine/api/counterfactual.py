"""The public function for counterfactuals."""

import os
from collections.abc import Sequence
from typing import Any, Literal

from proxymine.analyses.causal.report import outline
from proxymine.analyses.causal.run import read_settings, run
from proxymine.api.border import Label, Place, Texts, public, settings_among
from proxymine.record.causal.options import CounterfactualOptions
from proxymine.result import Result


@public(CounterfactualOptions)
def counterfactual(
    frame: Any,
    protected: Texts,
    *,
    graph: Place | Sequence[Place],
    model: Any,
    favourable: Label | None = None,
    threshold: float | None = None,
    acceptable: Texts = (),
    mechanisms: Literal["auto", "linear", "nonlinear"] = "auto",
    correlations: float | Sequence[float] = (0.9, 0.75, 0.5, 0.0, -0.5, -1.0),
    id: str | None = None,
    bands: Texts = (),
    alpha: float = 0.05,
    seed: int = 0,
    trust_pickle: bool = False,
    model_columns: Texts = (),
    model_output: str | None = None,
    model_missing: float | None = None,
    scoring: Literal["auto", "model"] = "auto",
    endpoint_batch: int = 1000,
    endpoint_timeout: float = 60.0,
    query_budget: int = 1_000_000,
    material_decisions: float = 0.01,
    material_score: float = 0.05,
    claimant: str | int | None = None,
    claimant_row: int | None = None,
    min_cell: int = 0,
    categorical: Texts = (),
    text: Texts = (),
    numeric: Texts = (),
    verbatim: Texts = (),
    keep: Texts = (),
    missing: Texts = (),
    columns: Texts = (),
    header_line: int | None = None,
    skip_lines: int | Sequence[int] = (),
    separator: str | None = None,
    encoding: str | None = None,
    decimal: Literal["auto", "point", "comma"] = "auto",
    date_order: Literal["auto", "dmy", "mdy", "ymd"] = "auto",
    sheet: str | int | None = None,
) -> Result:
    """Ask how a model would have scored each person with another protected value, given a causal graph.

    Each keyword is the setting of that name, which ``proxymine counterfactual --help-all`` describes.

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
    acceptable
        Paths of the first graph whose effect you accept: ``"sex -> department"``.
    claimant_row
        One person to follow. 1 is the first row.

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
    given = settings_among(locals(), "frame", "model")
    several = graph if isinstance(graph, list | tuple) else [] if graph is None else [graph]
    given["graph"] = [os.fspath(one) if isinstance(one, os.PathLike) else one for one in several]
    return Result(run(frame, *read_settings(given), model), _outline=outline)

"""The gate as an assertion, for a test suite."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from proxymine.analyses.outlines import outline_of
from proxymine.api.border import Label, Place, Texts, public, settings_among
from proxymine.gate.check import check
from proxymine.gate.config import load_config, require_config
from proxymine.gate.options import GateOptions
from proxymine.gate.text import render_text
from proxymine.result import Result


@public(GateOptions, ignores=lambda name, value: value is None)
def assert_no_new_flags(
    frame: Any = None,
    protected: Texts | None = None,
    *,
    config: Place | None = None,
    data: Any = None,
    model: Any = None,
    fail_on: Literal["red", "amber"] | None = None,
    min_ratio: float | None = None,
    max_ratio_drop: float | None = None,
    baseline: Place | None = None,
    out: Place | None = None,
    junit: Place | None = None,
    markdown: Place | None = None,
    favourable: Label | None = None,
    threshold: float | None = None,
    ignore: Texts | None = None,
    context: Texts | None = None,
    id: str | None = None,
    linked: Texts | None = None,
    separate: Texts | None = None,
    bands: Texts | None = None,
    rules: Texts | None = None,
    depth: int | None = None,
    max_cuts: int | None = None,
    max_words: int | None = None,
    correction: Literal["search-space", "holdout"] | None = None,
    alpha: float | None = None,
    deterministic_strength: float | None = None,
    deterministic_bound: float | None = None,
    statistical_bound: float | None = None,
    max_findings: int | None = None,
    predict_from: Texts | None = None,
    prediction_rows: int | None = None,
    seed: int | None = None,
    search: Literal["auto", "beam", "evolution", "exhaustive", "pysubgroup"] | None = None,
    objective: Literal["strength", "mutual-information", "auc"] | None = None,
    pysubgroup_algorithm: Literal["beam", "dfs", "simple-dfs", "best-first", "apriori"] | None = None,
    beam_width: int | None = None,
    effort: float | None = None,
    permutations: int | None = None,
    trust_pickle: bool | None = None,
    model_columns: Texts | None = None,
    model_output: str | None = None,
    model_missing: float | None = None,
    scoring: Literal["auto", "model"] | None = None,
    endpoint_batch: int | None = None,
    endpoint_timeout: float | None = None,
    query_budget: int | None = None,
    material_decisions: float | None = None,
    material_score: float | None = None,
    comparators: Texts | None = None,
    max_tested: int | None = None,
    claimant: str | int | None = None,
    claimant_row: int | None = None,
    affected_rows: bool | None = None,
    decision: str | None = None,
    references: Texts | None = None,
    controls: Texts | None = None,
    weights: str | None = None,
    weight_kind: Literal["survey", "counts"] | None = None,
    estimated: Texts | None = None,
    graph: str | None = None,
    outcome: str | None = None,
    explanations: Texts | None = None,
    labels: Texts | None = None,
    jurisdiction: Literal["eu-uk", "eu", "uk", "us"] | None = None,
    min_cell: int | None = None,
    categorical: Texts | None = None,
    text: Texts | None = None,
    numeric: Texts | None = None,
    verbatim: Texts | None = None,
    keep: Texts | None = None,
    missing: Texts | None = None,
    columns: Texts | None = None,
    header_line: int | None = None,
    skip_lines: int | Sequence[int] | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: Literal["auto", "point", "comma"] | None = None,
    date_order: Literal["auto", "dmy", "mdy", "ymd"] | None = None,
    sheet: str | int | None = None,
    scheduler: str | None = None,
) -> Result:
    """Run ``proxymine check``, and raise unless it passes. Passing does not show that a model is fair.

    Each keyword is a key of the configuration, and wins over the file. None leaves it to the file, or to its default.

    Parameters
    ----------
    frame, protected, model, favourable, threshold
        As for ``audit``.
    config
        A configuration file. Without ``protected``, the default is the one that ``proxymine check`` would read.
    data
        The configuration's name for ``frame``.
    fail_on
        The least serious flag that fails the check.
    baseline
        The file of reviewed findings.
    out, junit, markdown
        Where to save the record and report, JUnit XML and a summary. Each is written only if it is named.

    Returns
    -------
    Result
        The audit that passed.

    Raises
    ------
    AssertionError
        If the check fails or is inconclusive. The message lists the findings and says what to do.
    InputError
        If the table, the model or a setting cannot be used.

    Examples
    --------
    >>> import pandas as pd, proxymine
    >>> people = pd.DataFrame({"sex": ["F", "M"] * 500, "club": ["chess", "rowing", "choir", "chess"] * 250})
    >>> def model(rows):
    ...     return 0.3 + 0.4 * (rows.club == "rowing")
    >>> proxymine.assert_no_new_flags(people, "sex", model=model, favourable="high", threshold=0.5)
    Traceback (most recent call last):
    AssertionError: proxymine check failed: ...
    """
    settings = settings_among(locals(), "frame", "config")
    __tracebackhide__ = True  # pytest then points at the caller's line
    path = Path(config) if config is not None else require_config(None) if protected is None else None
    loaded = load_config(path, {**settings, "data": data if frame is None else frame})
    checked, saved = check(loaded, loaded.out)
    if checked.status != "passed":
        raise AssertionError(render_text(checked, saved, {**settings, "config": config}))
    return Result(checked.record, _outline=outline_of)

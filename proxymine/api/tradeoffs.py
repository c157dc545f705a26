"""The public functions for trade-offs."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from proxymine.analyses.tradeoffs.run import follow_recipe, run_tradeoffs
from proxymine.api.border import Label, Place, Texts, public, settings_among
from proxymine.api.saved import load
from proxymine.progress import SILENT, Progress
from proxymine.record.settings import split_settings
from proxymine.record.tradeoffs.options import SHARED, TradeoffOptions
from proxymine.result import Result, unless_the_model_failed


@public(TradeoffOptions)
def weigh_tradeoffs(
    frame: Any,
    protected: Texts,
    *,
    outcome: str,
    model: Any,
    favourable: Label,
    threshold: float | None = None,
    benefit: float | None = None,
    cost: float | None = None,
    budget: float | None = None,
    second_outcome: str | None = None,
    weights: str | None = None,
    calibrate: bool = False,
    max_remedied: int = 3,
    held_out: float = 0.3,
    alternatives: int = 24,
    comparable: float = 0.01,
    ignore: Texts = (),
    context: Texts = (),
    id: str | None = None,
    linked: Texts = (),
    separate: Texts = (),
    bands: Texts = (),
    rules: Texts = (),
    depth: int = 3,
    max_cuts: int = 512,
    max_words: int = 5000,
    correction: Literal["search-space", "holdout"] = "search-space",
    alpha: float = 0.05,
    deterministic_strength: float = 0.95,
    deterministic_bound: float = 0.75,
    statistical_bound: float = 0.25,
    max_findings: int = 15,
    predict_from: Texts = (),
    prediction_rows: int = 6000,
    seed: int = 0,
    search: Literal["auto", "beam", "evolution", "exhaustive", "pysubgroup"] = "auto",
    objective: Literal["strength", "mutual-information", "auc"] = "strength",
    pysubgroup_algorithm: Literal["beam", "dfs", "simple-dfs", "best-first", "apriori"] = "beam",
    beam_width: int = 20,
    effort: float = 1.0,
    permutations: int = 0,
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
    comparators: Texts = (),
    max_tested: int = 20_000,
    decision: str | None = None,
    references: Texts = (),
    controls: Texts = (),
    explanations: Texts = (),
    labels: Texts = (),
    jurisdiction: Literal["eu-uk", "eu", "uk", "us"] = "eu-uk",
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
    """Audit a model, then measure what each remedy and each way of selecting people would cost.

    Each keyword is the setting of that name, which ``proxymine tradeoffs --help-all`` describes.

    Parameters
    ----------
    frame, protected, favourable, threshold
        As for ``audit``.
    outcome
        The true outcome: a column, ``"repaid=yes"`` to name its favourable value, or a rule such as ``"cost >= 5000"``.
    model
        As for ``audit``. Remedies are tried only for an estimator that scikit-learn can clone. Yours is not changed.
    benefit, cost
        What is gained by selecting a person who proves qualified, and what it costs to select anyone.
    budget
        The share of people who can be selected.
    alternatives, comparable
        How many other models to try, and how much accuracy one may lose.

    Returns
    -------
    Result
        The figures are in ``record.tradeoffs``, and the audit's in ``findings``. ``alternative`` is the less
        discriminatory model that was chosen, ready to use, or None.

    Raises
    ------
    InputError
        If the table or a setting cannot be used.
    ModelError
        If the model cannot be loaded or scored. Its ``result`` holds what was found, if the search had run.

    Examples
    --------
    >>> import pandas as pd, proxymine
    >>> people = pd.DataFrame({"sex": ["F", "M"] * 500, "club": ["chess", "rowing", "choir", "chess"] * 250})
    >>> def model(rows):
    ...     return 0.3 + 0.4 * (rows.club == "rowing")
    >>> people["repaid"] = ["yes", "yes", "no", "yes", "no"] * 200
    >>> result = proxymine.weigh_tradeoffs(
    ...     people, "sex", outcome="repaid=yes", model=model, favourable="high", threshold=0.5, cost=1, benefit=4
    ... )
    >>> result.record.tradeoffs.threshold  # selecting a person pays above this chance of repaying
    0.25
    """
    return weigh(frame, settings_among(locals(), "frame", "model"), model)


@public()
def apply_recipe(
    result: Result | Place, frame: Any, model: Any, *, number: int | None = None, trust_pickle: bool = False
) -> Any:
    """Make a less discriminatory model from the recipe that ``weigh_tradeoffs`` or ``proxymine tradeoffs`` recorded.

    Parameters
    ----------
    result
        The result, or the folder in which it was saved.
    frame
        The table to learn from, with the protected columns and the outcome. Every row with an outcome is used.
    model, trust_pickle
        The model that was audited, as for ``audit``. It is not changed.
    number
        The alternative's number in the report. By default, the one that was chosen.

    Returns
    -------
    model
        A fitted estimator, if the original could be refitted. Otherwise a function from a DataFrame to scores.

    Examples
    --------
    >>> import pandas as pd, proxymine
    >>> people = pd.DataFrame({"sex": ["F", "M"] * 500, "club": ["chess", "rowing", "choir", "chess"] * 250})
    >>> people["income"], people["repaid"] = [1, 1, 1, 1, 3, 3, 3, 3] * 125, [0, 0, 0, 0, 1, 1, 1, 1] * 125
    >>> def model(rows):
    ...     return rows.income + 2 * (rows.club == "rowing")
    >>> result = proxymine.weigh_tradeoffs(people, "sex", outcome="repaid", model=model, favourable="high", threshold=2)
    >>> fairer = proxymine.apply_recipe(result, people, model)
    >>> fairer(people.head(2)).tolist(), model(people.head(2)).tolist()
    ([1.0, 1.0], [1, 3])
    """
    record = (result if isinstance(result, Result) else load(result)).record
    return follow_recipe(record, number, frame, model, trust_pickle=trust_pickle)


def weigh(data: Any, given: Mapping[str, Any], model: Any, progress: Progress = SILENT) -> Result:
    return unless_the_model_failed(
        run_tradeoffs(data, *split_settings(given, SHARED, TradeoffOptions), model, progress)
    )

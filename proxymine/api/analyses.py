"""The public functions that search for proxies and test their use."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from proxymine.analyses.causal.audit import audit_with_causes
from proxymine.api.border import Label, Place, Texts, public, settings_among
from proxymine.exchange.finish import finish
from proxymine.exchange.key import Key, read_key
from proxymine.exchange.options import QueryOptions
from proxymine.exchange.write import QUERY_FILE, SEND_FOLDER, check_unused, prepare_queries, write_exchange
from proxymine.files import check_writable
from proxymine.progress import SILENT, Progress
from proxymine.record.settings import Settings, make_settings, names_in
from proxymine.result import Result, unless_the_model_failed

_ONE_PERSON = names_in("claimant", "claimant_row", "affected_rows")
_IDLE_IN_MINE = names_in("model", "use") - {"favourable", "threshold"}
_IDLE_IN_QUERIES = names_in("model", "graph") - {"favourable", "threshold", "model_columns", "query_budget"}


@public(ignores=lambda name, value: name in _IDLE_IN_MINE and not (value and name in _ONE_PERSON))
def mine(
    frame: Any,
    protected: Texts = (),
    *,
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
    favourable: Label | None = None,
    threshold: float | None = None,
    decision: str | None = None,
    references: Texts = (),
    controls: Texts = (),
    weights: str | None = None,
    weight_kind: Literal["survey", "counts"] = "survey",
    estimated: Texts = (),
    graph: str | None = None,
    outcome: str | None = None,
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
    scheduler: str | None = None,
) -> Result:
    """Search a table for proxies of protected characteristics.

    Each keyword is the setting of that name, which ``proxymine mine --help-all`` describes.

    Parameters
    ----------
    frame
        A DataFrame, or the path of a data file. A Dask DataFrame stays on the cluster of the open client, and so
        does a Parquet table with ``scheduler=ADDRESS``.
    protected
        The protected columns. ``"sex+race"`` names an intersection.
    ignore
        Columns to keep out of the search. Wherever a list is wanted, one string will do.
    id
        The column that identifies a person, who then counts once.
    rules
        Rules of your own, which are always listed: ``"age >= 60 and pensioner == false"``.
    depth
        The most conditions in a rule.
    decision, favourable, threshold
        A column of recorded decisions, and how to read it: ``decision="hired=yes"``.

    Returns
    -------
    Result
        Its ``findings`` come most serious first. Their use is not tested.

    Raises
    ------
    InputError
        If the table or a setting cannot be used.

    Examples
    --------
    >>> import pandas as pd, proxymine
    >>> people = pd.DataFrame({"sex": ["F", "M"] * 500, "club": ["chess", "rowing", "choir", "chess"] * 250})
    >>> result = proxymine.mine(people, "sex", depth=2)
    >>> [(finding.text, finding.group) for finding in result.findings]
    [('club == "choir"', 'F'), ('club == "rowing"', 'M')]
    """
    return analyse("mine", frame, make_settings(settings_among(locals(), "frame")))


@public()
def audit(
    frame: Any,
    protected: Texts = (),
    *,
    model: Any = None,
    favourable: Label | None = None,
    threshold: float | None = None,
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
    claimant: str | int | None = None,
    claimant_row: int | None = None,
    affected_rows: bool = False,
    decision: str | None = None,
    references: Texts = (),
    controls: Texts = (),
    weights: str | None = None,
    weight_kind: Literal["survey", "counts"] = "survey",
    estimated: Texts = (),
    graph: str | None = None,
    outcome: str | None = None,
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
    scheduler: str | None = None,
) -> Result:
    """Search a table for proxies, then test whether a model uses them.

    Each keyword is the setting of that name, which ``proxymine audit --help-all`` describes.

    Parameters
    ----------
    frame, protected, ignore, id, rules, depth, decision
        As for ``mine``.
    model
        A function from a DataFrame to scores, a fitted estimator, or a model file or URL. It may be left out
        if ``decision`` names a column of recorded decisions, and use is then not tested.
    favourable
        The outcome that a person would want: ``"high"``, ``"low"`` or a label. It is required, and never guessed.
    threshold
        The score at which the decision changes.
    comparators
        Replacements of your own: ``"relationship: Husband -> Wife"``.

    Returns
    -------
    Result
        Each of its ``findings`` has a ``use`` and a ``flag``.

    Raises
    ------
    InputError
        If the table or a setting cannot be used.
    ModelError
        If the model cannot be loaded or scored. Its ``result`` holds the search's findings, if the search had run.

    Examples
    --------
    >>> import pandas as pd, proxymine
    >>> people = pd.DataFrame({"sex": ["F", "M"] * 500, "club": ["chess", "rowing", "choir", "chess"] * 250})
    >>> def model(rows):
    ...     return 0.3 + 0.4 * (rows.club == "rowing")
    >>> result = proxymine.audit(people, "sex", model=model, favourable="high", threshold=0.5)
    >>> result.findings[0].flag, result.findings[0].use.verdict
    ('red', 'shown')
    """
    return analyse("audit", frame, make_settings(settings_among(locals(), "frame", "model")), model)


@public(ignores=lambda name, value: name in _IDLE_IN_QUERIES)
def write_queries(
    frame: Any,
    protected: Texts,
    *,
    out: Place,
    favourable: Label | None = None,
    threshold: float | None = None,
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
    model_columns: Texts = (),
    query_budget: int = 20_000,
    material_decisions: float = 0.01,
    material_score: float = 0.05,
    comparators: Texts = (),
    max_tested: int = 1000,
    claimant: str | int | None = None,
    claimant_row: int | None = None,
    affected_rows: bool = False,
    decision: str | None = None,
    references: Texts = (),
    controls: Texts = (),
    weights: str | None = None,
    weight_kind: Literal["survey", "counts"] = "survey",
    outcome: str | None = None,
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
    scheduler: str | None = None,
) -> Path:
    """Search a table for proxies, and write rows for the holder of a model to score.

    Each keyword is the setting of that name, which ``proxymine queries --help-all`` describes.

    Parameters
    ----------
    frame, protected, favourable, threshold
        As for ``audit``.
    out
        A new folder. Send what is in its subfolder ``send``, and keep ``key.json`` to yourself.
    query_budget
        The most rows in the query file.

    Returns
    -------
    Path
        The query file.

    Examples
    --------
    >>> import pandas as pd, proxymine
    >>> people = pd.DataFrame({"sex": ["F", "M"] * 500, "club": ["chess", "rowing", "choir", "chess"] * 250})
    >>> proxymine.write_queries(people, "sex", out="queries", favourable="high").as_posix()
    'queries/send/queries.csv'
    """
    ask_for_scores(frame, settings_among(locals(), "frame", "out"), Path(out))
    return Path(out) / SEND_FOLDER / QUERY_FILE


@public()
def finish_audit(
    key: Place, returned: Place, *, favourable: Label | None = None, threshold: float | None = None
) -> Result:
    """Finish an audit from the scored query file. The table is not needed.

    Parameters
    ----------
    key
        The folder that ``write_queries`` wrote, or its ``key.json``.
    returned
        The CSV file that came back.
    favourable, threshold
        Only if those given to ``write_queries`` prove wrong. The record notes the change.

    Returns
    -------
    Result
        As from ``audit``.

    Raises
    ------
    InputError
        If rows are missing, duplicated or altered, or the scores do not belong to them.

    Examples
    --------
    >>> import pandas as pd, proxymine
    >>> people = pd.DataFrame({"sex": ["F", "M"] * 500, "club": ["chess", "rowing", "choir", "chess"] * 250})
    >>> sent = pd.read_csv(proxymine.write_queries(people, "sex", out="queries", favourable="high", threshold=0.5))
    >>> sent["model_score"] = 0.3 + 0.4 * (sent.club == "rowing")  # the model's holder does this
    >>> sent.to_csv("returned.csv", index=False)
    >>> proxymine.finish_audit("queries", "returned.csv").findings[0].flag
    'red'
    """
    checked = make_settings({"favourable": favourable, "threshold": threshold})
    return finish(read_key(Path(key)), Path(returned), checked.favourable, checked.threshold)


def ask_for_scores(data: Any, given: dict[str, Any], out: Path, progress: Progress = SILENT) -> Key:
    check_writable(out)
    check_unused(out)
    stated = {name.replace("-", "_") for name, value in given.items() if value is not None}
    smaller = {name: getattr(QueryOptions, name) for name in ("max_tested", "query_budget") if name not in stated}
    key = prepare_queries(data, replace(make_settings(given), **smaller), progress)
    write_exchange(key, out)
    return key


def analyse(
    command: Literal["mine", "audit"], data: Any, settings: Settings, model: Any = None, progress: Progress = SILENT
) -> Result:
    return unless_the_model_failed(audit_with_causes(command, data, settings, model, progress))

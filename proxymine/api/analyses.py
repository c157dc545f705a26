"""The public functions that audit a table or a model."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Unpack

from proxymine.analyses.causal.audit import audit_with_causes
from proxymine.api.border import public
from proxymine.api.keywords import (
    AnswerKeywords,
    AuditKeywords,
    CounterfactualKeywords,
    MineKeywords,
    Place,
    Texts,
    WriteQueriesKeywords,
)
from proxymine.data.relocate import find_unchanged
from proxymine.errors import InputError
from proxymine.exchange.finish import finish
from proxymine.exchange.key import (
    KEY_FILE,
    NOTE_FILE,
    QUERY_FILE,
    SEND_FOLDER,
    WITHDRAWN,
    WITHDRAWN_FILE,
    Key,
    check_unused,
    key_file,
    read_key,
    withdraw_outdated,
    write_exchange,
    write_second,
)
from proxymine.exchange.planning import prepare_queries
from proxymine.plumbing.files import check_outputs
from proxymine.plumbing.progress import SILENT, Progress
from proxymine.report.result import Result, unless_the_model_failed
from proxymine.settings.declared import QUERY_FILE_ROWS, Settings
from proxymine.settings.given import make_settings


@public
def mine(frame: Any, protected: Texts = (), **settings: Unpack[MineKeywords]) -> Result:
    """Search a table for proxies of protected characteristics.

    Parameters
    ----------
    frame
        A DataFrame, or the path of a data file. A Dask DataFrame stays on the cluster of the open client, and so
        does a Parquet table with ``scheduler=ADDRESS``.
    protected
        The protected columns. ``"sex+race"`` names an intersection.
    ignore
        Columns to keep out of the search. Wherever a list is wanted, one string will do.
    rules
        Rules of your own, which are always listed: ``"age >= 60 and pensioner == false"``.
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
    return analyse("mine", frame, make_settings({"protected": protected, **settings}))


@public
def audit(frame: Any, protected: Texts = (), *, model: Any = None, **settings: Unpack[AuditKeywords]) -> Result:
    """Search a table for proxies, then test whether a model uses them.

    Parameters
    ----------
    frame, protected, ignore, rules, decision
        As for ``mine``.
    model
        A function from a DataFrame to scores, a fitted estimator, or a model file or URL. It may be left out
        if ``decision`` names a column of recorded decisions, and use is then not tested.
    favourable
        The outcome that a person would want: ``"high"``, ``"low"`` or a label. It is required, and never guessed.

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
    return analyse("audit", frame, make_settings({"protected": protected, **settings}), model)


@public
def write_queries(frame: Any, protected: Texts, *, out: Place, **settings: Unpack[WriteQueriesKeywords]) -> Path:
    """Search a table for proxies, and write rows for the holder of a model to score.

    Parameters
    ----------
    frame, protected, favourable, threshold
        As for ``audit``.
    out
        A new folder. Send what is in its subfolder ``send``, and keep ``key.json`` to yourself.
    query_budget
        The most rows in a query file: 20,000 unless it is given.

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
    ask_for_scores(frame, {"protected": protected, **settings}, Path(out))
    return Path(out) / SEND_FOLDER / QUERY_FILE


@public
def finish_audit(key: Place, returned: Place, *, frame: Any = None, **settings: Unpack[AnswerKeywords]) -> Result:
    """Finish an audit from the scored query file.

    If a second query file could add to the result, it is written to the key's subfolder ``second``, and
    ``record.exchange.follow_up`` is ``"offered"``. Finish that one in the same way.

    Parameters
    ----------
    key
        The folder that ``write_queries`` wrote, or its ``key.json``.
    returned
        The CSV file that came back.
    frame
        The table. Only a second query file needs it, and a file is found by itself if it has not moved.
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
    return finish_exchange(Path(key), Path(returned), frame, make_settings(settings))[0]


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
    from proxymine.analyses.causal.run import run

    several = graph if isinstance(graph, list | tuple) else [] if graph is None else [graph]
    graphs = [os.fspath(given) if isinstance(given, os.PathLike) else given for given in several]
    return run(frame, {"protected": protected, "graph": graphs, **settings}, model)


def ask_for_scores(data: Any, given: Mapping[str, Any], out: Path, progress: Progress = SILENT) -> Key:
    """Plans the first query file, writes it and its key to ``out``, and returns the key."""
    check_outputs([out / KEY_FILE, *(out / SEND_FOLDER / name for name in (QUERY_FILE, NOTE_FILE))], [data])
    check_unused(out)
    settings = make_settings(given)
    if given.get("query_budget") is None:
        settings = replace(settings, query_budget=QUERY_FILE_ROWS)
    key = prepare_queries(data, settings, progress)
    write_exchange(key, out)
    return key


def finish_exchange(
    place: Path, returned: Path, data: Any, given: Settings, progress: Progress = SILENT
) -> tuple[Result, Path | None]:
    """The result, and the folder of the second query file if one is offered."""
    key, folder = read_key(place), key_file(place).parent
    if key.first and (folder / WITHDRAWN_FILE).exists():
        raise InputError(WITHDRAWN)
    if data is None and not key.first:
        data = find_unchanged(key.groundwork.data, [folder, folder / ".."])
    result, second = finish(key, returned, given.favourable, given.threshold, data, progress)
    if not key.first and (exchange := result.record.exchange):
        withdraw_outdated(folder, exchange.queries_sha256, exchange.returned_sha256)
    return result, write_second(second, folder) if second else None


def analyse(
    command: Literal["mine", "audit"], data: Any, settings: Settings, model: Any = None, progress: Progress = SILENT
) -> Result:
    return unless_the_model_failed(audit_with_causes(command, data, settings, model, progress))

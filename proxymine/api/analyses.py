"""The public functions."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from proxymine.audit import run_audit
from proxymine.exchange.finish import finish
from proxymine.exchange.key import Key, read_key
from proxymine.exchange.options import QueryOptions
from proxymine.exchange.write import QUERY_FILE, SEND_FOLDER, check_unused, prepare_queries, write_exchange
from proxymine.files import check_writable
from proxymine.progress import SILENT, Progress
from proxymine.record.settings import Settings, make_settings
from proxymine.result import Result, unless_the_model_failed


def mine(frame: Any, protected: str | Sequence[str], **settings: Any) -> Result:
    """Search a table for proxies of protected characteristics.

    Parameters
    ----------
    frame
        A DataFrame, or the path of a data file. A Dask DataFrame stays on the cluster of the open client, and so
        does a Parquet table with ``scheduler=ADDRESS``.
    protected
        The protected columns. ``"sex+race"`` names an intersection.
    **settings
        Any of the command's settings, with underscores: ``ignore=["hired"]``, ``depth=4``, ``id="applicant"``.

    Raises
    ------
    InputError
        If the table or a setting cannot be used.
    """
    return analyse("mine", frame, make_settings({"protected": protected, **settings}))


def audit(
    frame: Any,
    protected: str | Sequence[str],
    *,
    model: Any = None,
    favourable: str | int | bool | None = None,
    threshold: float | None = None,
    **settings: Any,
) -> Result:
    """Search a table for proxies, then test whether a model uses them.

    Parameters
    ----------
    frame, protected, **settings
        As for ``mine``.
    model
        A function from a DataFrame to scores, a fitted estimator, or anything that ``--model`` accepts. It may be
        left out if ``decision`` names a column of recorded decisions, and use is then not tested.
    favourable
        The outcome that a person would want: ``"high"``, ``"low"`` or a label. It is required, and never guessed.
    threshold
        The score at which the decision changes.

    Raises
    ------
    InputError
        If the table or a setting cannot be used.
    ModelError
        If the model cannot be loaded or scored. Its ``result`` holds the search's findings, if the search had run.
    """
    given = {"protected": protected, "favourable": favourable, "threshold": threshold, **settings}
    return analyse("audit", frame, make_settings(given), model)


def write_queries(
    frame: Any,
    protected: str | Sequence[str],
    *,
    out: str | os.PathLike[str],
    favourable: str | int | bool | None = None,
    threshold: float | None = None,
    **settings: Any,
) -> Path:
    """Search a table for proxies, and write rows for the holder of a model to score. Returns the query file's path.

    Parameters
    ----------
    frame, protected, favourable, threshold, **settings
        As for ``audit``, except that ``max_tested`` is 1,000 and ``query_budget`` 20,000 unless given.
    out
        A new folder. Send what is in its subfolder ``send``, and keep ``key.json`` to yourself.
    """
    given = {"protected": protected, "favourable": favourable, "threshold": threshold, **settings}
    ask_for_scores(frame, given, Path(out))
    return Path(out) / SEND_FOLDER / QUERY_FILE


def finish_audit(
    key: str | os.PathLike[str],
    returned: str | os.PathLike[str],
    *,
    favourable: str | int | bool | None = None,
    threshold: float | None = None,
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

    Raises
    ------
    InputError
        If rows are missing, duplicated or altered, or the scores do not belong to them.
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
    return unless_the_model_failed(run_audit(command, data, settings, model, progress))

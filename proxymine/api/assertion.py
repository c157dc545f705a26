"""The gate as an assertion, for a test suite."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from proxymine.gate.check import check
from proxymine.gate.config import load_config, require_config
from proxymine.gate.text import render_text
from proxymine.result import Result


def assert_no_new_flags(
    frame: Any = None,
    protected: str | Sequence[str] | None = None,
    *,
    config: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> Result:
    """Run ``proxymine check``, and raise unless it passes. Passing does not show that a model is fair.

    Parameters
    ----------
    frame, protected
        As for ``audit``.
    config
        A configuration file. Without ``protected``, the default is the one that ``proxymine check`` would read.
    **settings
        Any key of the configuration, with underscores: ``model``, ``favourable``, ``fail_on``, ``baseline``. These win
        over the file. The record and report are saved only if ``out`` is set.

    Raises
    ------
    AssertionError
        If the check fails or is inconclusive. The message lists the findings and says what to do.
    InputError
        If the table, the model or a setting cannot be used.
    """
    __tracebackhide__ = True  # pytest then points at the caller's line
    path = Path(config) if config is not None else require_config(None) if protected is None else None
    data = {} if frame is None else {"data": frame}
    loaded = load_config(path, {**settings, **data, "protected": protected})
    outcome, saved = check(loaded, loaded.out)
    if outcome.status != "passed":
        raise AssertionError(render_text(outcome, saved, {**settings, "config": config}))
    return Result(outcome.record)

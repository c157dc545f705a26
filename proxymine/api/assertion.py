"""The gate as an assertion, for a test suite."""

from pathlib import Path
from typing import Any, Unpack

from proxymine.analyses.outlines import outline_of
from proxymine.api.border import public
from proxymine.api.keywords import GateKeywords, Place, Texts
from proxymine.gate.check import check
from proxymine.gate.config import load_config, require_config
from proxymine.gate.text import render_text
from proxymine.report.result import Result


@public
def assert_no_new_flags(
    frame: Any = None,
    protected: Texts | None = None,
    *,
    config: Place | None = None,
    data: Any = None,
    model: Any = None,
    against: Any = None,
    **settings: Unpack[GateKeywords],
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
    against
        The model in service, to compare with person by person.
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
    given = {"protected": protected, "data": data, "model": model, "against": against, **settings}
    __tracebackhide__ = True  # pytest then points at the caller's line
    path = Path(config) if config is not None else require_config(None) if protected is None else None
    loaded = load_config(path, {**given, "data": data if frame is None else frame})
    checked, saved = check(loaded, loaded.out)
    if checked.status != "passed":
        raise AssertionError(render_text(checked, saved, {**given, "config": config}))
    return Result(checked.record, _outline=outline_of)

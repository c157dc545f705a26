"""Opening a saved result, which needs none of the libraries that an audit does."""

import os
from pathlib import Path

from proxymine.analyses.outlines import outline_of
from proxymine.record.storage import read_record
from proxymine.report.result import Result


def load(directory: str | os.PathLike[str]) -> Result:
    """Open a saved result. No data is read and no model is run.

    Parameters
    ----------
    directory
        The folder that holds findings.json, or that file.

    Returns
    -------
    Result
        As it was saved.

    Examples
    --------
    >>> import pandas as pd, proxymine
    >>> people = pd.DataFrame({"sex": ["F", "M"] * 500, "club": ["chess", "rowing", "choir", "chess"] * 250})
    >>> proxymine.mine(people, "sex").save("proxies")
    >>> proxymine.load("proxies").record.rows
    1000
    """
    return Result(read_record(Path(directory)), _outline=outline_of)

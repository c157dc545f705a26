"""The public functions for similar people: the audit, and two ways to propose its metric."""

import os
from pathlib import Path
from typing import Any, Unpack

from proxymine.analyses.individual.metric import bind_metric, metric_text, read_metric
from proxymine.analyses.individual.proposals import discount_directions, fit_metric, questions_csv
from proxymine.analyses.individual.run import run
from proxymine.api.border import public
from proxymine.api.keywords import DiscountKeywords, FitKeywords, IndividualKeywords, Place, QuestionKeywords, Texts
from proxymine.errors import InputError
from proxymine.plumbing.files import write_files
from proxymine.record.individual import DiscountOptions, FitOptions, Metric, QuestionOptions
from proxymine.report.result import Result
from proxymine.rules.characteristics import read_characteristics
from proxymine.rules.pool import load_pool
from proxymine.settings.declared import names_in
from proxymine.settings.given import split_settings


@public
def audit_individual(
    frame: Any, protected: Texts, *, metric: Any = None, model: Any = None, **settings: Unpack[IndividualKeywords]
) -> Result:
    """Count the pairs of rows whose scores differ by more than their distance.

    Parameters
    ----------
    frame, protected, model, favourable, threshold
        As for ``audit``.
    metric
        Who counts as similar. It is required: a TOML file, a dict from columns to weights, a proposed metric, or a
        function from two rows (each a Series) to their distance. A function is exact for up to 2,000 rows.

    Returns
    -------
    Result
        The answer is in ``record.individual``. No proxies are searched for, so ``findings`` is empty.

    Raises
    ------
    InputError
        If the table, the metric, the model or a setting cannot be used.

    Examples
    --------
    >>> import pandas as pd, proxymine
    >>> people = pd.DataFrame({"sex": ["F", "M"] * 50, "hours": [20, 38, 24, 40, 30] * 20, "rowing": [0, 1, 0, 0] * 25})
    >>> result = proxymine.audit_individual(
    ...     people, "sex", metric={"hours": 0.01}, model=lambda rows: 0.3 + 0.4 * rows.rowing, favourable="high"
    ... )
    >>> round(result.record.individual.worst[0].excess, 2)
    0.4
    """
    return run(frame, metric, model, {"protected": protected, **settings})


@public
def write_metric_questions(frame: Any, compare: Texts, *, out: Place, **settings: Unpack[QuestionKeywords]) -> Path:
    """Write a CSV file of pairs of rows, for a person to say of each how far apart their scores may be.

    Parameters
    ----------
    frame
        A DataFrame, or the path of a data file.
    compare
        The columns on which people are compared. The file holds real rows' values in these.
    out
        A file that does not exist yet.

    Returns
    -------
    Path
        The file, whose column ``distance`` is to be filled in.

    Examples
    --------
    >>> import pandas as pd, proxymine
    >>> people = pd.DataFrame({"sex": ["F", "M"] * 50, "hours": [20, 38, 24, 40, 30] * 20, "rowing": [0, 1, 0, 0] * 25})
    >>> questions = proxymine.write_metric_questions(people, "hours", out="questions.csv", pairs=5)
    >>> len(pd.read_csv(questions))
    5
    """
    given = {"compare": compare, **settings}
    usual, own = split_settings(given, names_in("reading", "seed"), QuestionOptions)
    path = _unused(out)
    write_files(path.parent, {path.name: questions_csv(load_pool(frame, usual), own.compare, own.pairs, usual.seed)})
    return path


@public
def metric_from_answers(
    frame: Any, answers: Any, *, out: Place | None = None, **settings: Unpack[FitKeywords]
) -> Metric:
    """Propose weights from a person's answers about pairs.

    Parameters
    ----------
    frame
        The table that the questions came from.
    answers
        A file or a DataFrame with the columns ``first_row``, ``second_row`` (counting from 1) and ``distance``.
    out
        A new TOML file to write the metric to.
    compare
        The columns to weigh. By default, those that the answers show.

    Returns
    -------
    Metric
        A proposal to review. It can be given to ``audit_individual`` as ``metric``.

    Examples
    --------
    >>> import pandas as pd, proxymine
    >>> people = pd.DataFrame({"sex": ["F", "M"] * 50, "hours": [20, 38, 24, 40, 30] * 20, "rowing": [0, 1, 0, 0] * 25})
    >>> answers = pd.DataFrame({"first_row": [1, 1, 3], "second_row": [2, 3, 5], "distance": [0.18, 0.04, 0.06]})
    >>> metric = proxymine.metric_from_answers(people, answers, compare="hours")
    >>> [(weight.column, round(weight.value, 3)) for weight in metric.weights]
    [('hours', 0.01)]
    """
    usual, own = split_settings(settings, names_in("reading"), FitOptions)
    path = None if out is None else _unused(out)
    return _saved(fit_metric(load_pool(frame, usual), answers, own.compare, below=own.fit == "below"), path)


@public
def discount_metric(
    frame: Any, protected: Texts, *, metric: Any = None, out: Place | None = None, **settings: Unpack[DiscountKeywords]
) -> Metric:
    """Propose a metric that ignores the directions which predict a characteristic.

    Parameters
    ----------
    frame, protected
        As for ``audit``.
    metric
        The weights to start from: a TOML file or a dict.
    out
        A new TOML file to write the metric to.

    Returns
    -------
    Metric
        A proposal to review. It can be given to ``audit_individual`` as ``metric``.

    Examples
    --------
    >>> import pandas as pd, proxymine
    >>> people = pd.DataFrame({"sex": ["F", "M"] * 50, "hours": [20, 38, 24, 40, 30] * 20, "rowing": [0, 1, 0, 0] * 25})
    >>> metric = proxymine.discount_metric(people, "sex", metric={"hours": 0.01, "rowing": 0.1})
    >>> len(metric.discounts)
    1
    """
    given = {"protected": protected, **settings}
    usual, own = split_settings(given, names_in("reading", "protected", "bands", "seed"), DiscountOptions)
    path = None if out is None else _unused(out)
    start = read_metric(metric)
    table = load_pool(frame, usual)
    groups = read_characteristics(table, usual.protected, usual.bands)
    start = bind_metric(start, table)
    both = own.directions == "both"  # the gap between the groups' means, as well as a logistic regression's direction
    return _saved(discount_directions(table, start, groups, mean_gaps=both, seed=usual.seed), path)


def _unused(out: Place) -> Path:
    """Refuses a path that exists, since questions and metrics are edited by hand and may hold somebody's work."""
    path = Path(out).expanduser()
    if os.path.lexists(path):
        raise InputError(f"{path} exists already.", "Remove it, or name a new file with {out}.")
    return path


def _saved(metric: Metric, path: Path | None) -> Metric:
    if path:
        write_files(path.parent, {path.name: metric_text(metric)})
    return metric

"""The public functions for similar people: the audit, and two ways to propose its metric."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from proxymine.analyses.individual.answers import fit_metric, questions_csv
from proxymine.analyses.individual.directions import discount_directions
from proxymine.analyses.individual.geometry import bind_metric
from proxymine.analyses.individual.metric import metric_text, read_metric
from proxymine.analyses.individual.options import (
    SHARED,
    DiscountOptions,
    FitOptions,
    IndividualOptions,
    QuestionOptions,
)
from proxymine.analyses.individual.results import Metric
from proxymine.analyses.individual.run import run
from proxymine.data.load import load_table
from proxymine.data.options import ReadOptions
from proxymine.errors import InputError
from proxymine.files import write_files
from proxymine.record.settings import names_in, split_settings
from proxymine.result import Result
from proxymine.rules.characteristics import read_characteristics

Place = str | os.PathLike[str]


def audit_individual(
    frame: Any,
    protected: str | Sequence[str],
    *,
    metric: Any = None,
    model: Any = None,
    favourable: str | int | bool | None = None,
    threshold: float | None = None,
    **settings: Any,
) -> Result:
    """Count the pairs of rows whose scores differ by more than their distance. See ``result.record.individual``.

    Parameters
    ----------
    frame, protected, model, favourable, threshold
        As for ``audit``.
    metric
        Who counts as similar. It is required: a TOML file, a dict from columns to weights, a proposed metric, or a
        function from two rows (each a Series) to their distance. A function is exact for up to 2,000 rows.
    **settings
        Any of the command's settings, with underscores: ``outcome="repaid"``, ``id="applicant"``, ``worst_pairs=20``.

    Raises
    ------
    InputError
        If the table, the metric, the model or a setting cannot be used.
    """
    given = {"protected": protected, "favourable": favourable, "threshold": threshold, **settings}
    return Result(run(frame, metric, model, *split_settings(given, SHARED, IndividualOptions)))


def write_metric_questions(frame: Any, compare: str | Sequence[str], *, out: Place, **settings: Any) -> Path:
    """Write a CSV file of pairs of rows, for a person to say of each how far apart their scores may be.

    Parameters
    ----------
    frame
        A DataFrame, or the path of a data file.
    compare
        The columns on which people are compared. The file holds real rows' values in these.
    out
        A file that does not exist yet.
    **settings
        ``pairs``, ``seed``, and those for reading the table.
    """
    usual, own = split_settings({"compare": compare, **settings}, names_in("reading", "seed"), QuestionOptions)
    path = _unused(out)
    write_files(
        path.parent,
        {path.name: questions_csv(load_table(frame, usual.options(ReadOptions)), own.compare, own.pairs, usual.seed)},
    )
    return path


def metric_from_answers(frame: Any, answers: Any, *, out: Place | None = None, **settings: Any) -> Metric:
    """Propose weights from a person's answers about pairs. The result can be given as ``metric``.

    Parameters
    ----------
    frame
        The table that the questions came from.
    answers
        A file or a DataFrame with the columns ``first_row``, ``second_row`` (counting from 1) and ``distance``.
    out
        A new TOML file to write the metric to.
    **settings
        ``compare`` (by default the columns that the answers show), ``fit``, and those for reading the table.
    """
    usual, own = split_settings(settings, names_in("reading"), FitOptions)
    path = None if out is None else _unused(out)
    return _saved(
        fit_metric(load_table(frame, usual.options(ReadOptions)), answers, own.compare, below=own.fit == "below"), path
    )


def discount_metric(
    frame: Any, protected: str | Sequence[str], *, metric: Any = None, out: Place | None = None, **settings: Any
) -> Metric:
    """Propose a metric that ignores the directions which predict a characteristic. It can be given as ``metric``.

    Parameters
    ----------
    frame, protected
        As for ``audit``.
    metric
        The weights to start from: a TOML file or a dict.
    out
        A new TOML file to write the metric to.
    **settings
        ``directions``, ``bands``, ``seed``, and those for reading the table.
    """
    shared = names_in("reading", "protected", "bands", "seed")
    usual, own = split_settings({"protected": protected, **settings}, shared, DiscountOptions)
    path, start = None if out is None else _unused(out), read_metric(metric)
    table = load_table(frame, usual.options(ReadOptions))
    groups = read_characteristics(table, usual.protected, usual.bands)
    start, both = bind_metric(start, table), own.directions == "both"
    return _saved(discount_directions(table, start, groups, mean_gaps=both, seed=usual.seed), path)


def _unused(out: Place) -> Path:
    """Both kinds of file are edited by hand, so one that exists may hold somebody's work."""
    path = Path(out).expanduser()
    if os.path.lexists(path):
        raise InputError(f"{path} exists already. Remove it, or name a new file with --out.")
    return path


def _saved(metric: Metric, path: Path | None) -> Metric:
    if path:
        write_files(path.parent, {path.name: metric_text(metric)})
    return metric

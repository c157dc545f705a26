"""The public function for trade-offs."""

from collections.abc import Mapping, Sequence
from typing import Any

from proxymine.analyses.tradeoffs.options import SHARED, TradeoffOptions
from proxymine.analyses.tradeoffs.run import run_tradeoffs
from proxymine.progress import SILENT, Progress
from proxymine.record.settings import split_settings
from proxymine.result import Result, unless_the_model_failed


def weigh_tradeoffs(
    frame: Any,
    protected: str | Sequence[str],
    *,
    outcome: str,
    model: Any,
    favourable: str | int | bool,
    threshold: float | None = None,
    **settings: Any,
) -> Result:
    """Audit a model, then measure what each remedy and each way of selecting people would cost.

    The figures are in ``result.record.tradeoffs``, and the audit's findings in ``result.findings``.

    Parameters
    ----------
    frame, protected, favourable, threshold
        As for ``audit``.
    outcome
        The true outcome: a column, ``"repaid=yes"`` to name its favourable value, or a rule such as ``"cost >= 5000"``.
    model
        As for ``audit``. Remedies are tried only for an estimator that scikit-learn can clone. Yours is not changed.
    **settings
        Any of the command's settings, with underscores: ``cost=1, benefit=20``, ``budget=0.03``,
        ``second_outcome="illness"``, ``weights="survey_weight"``.

    Raises
    ------
    InputError
        If the table or a setting cannot be used.
    ModelError
        If the model cannot be loaded or scored. Its ``result`` holds what was found, if the search had run.
    """
    given = {"protected": protected, "outcome": outcome, "favourable": favourable, "threshold": threshold, **settings}
    return weigh(frame, given, model)


def weigh(data: Any, given: Mapping[str, Any], model: Any, progress: Progress = SILENT) -> Result:
    record = run_tradeoffs(data, *split_settings(given, SHARED, TradeoffOptions), model, progress)
    return unless_the_model_failed(Result(record))

"""The public functions for trade-offs."""

from collections.abc import Mapping
from typing import Any, Unpack

from proxymine.analyses.tradeoffs.run import follow_recipe, run_tradeoffs
from proxymine.api.border import public
from proxymine.api.keywords import Place, Texts, WeighTradeoffsKeywords
from proxymine.api.saved import load
from proxymine.plumbing.progress import SILENT, Progress
from proxymine.record.tradeoffs.options import SHARED, TradeoffOptions
from proxymine.report.result import Result, unless_the_model_failed
from proxymine.settings.given import split_settings


@public
def weigh_tradeoffs(
    frame: Any, protected: Texts = (), *, model: Any, **settings: Unpack[WeighTradeoffsKeywords]
) -> Result:
    """Audit a model, then measure what each remedy and each way of selecting people would cost.

    Parameters
    ----------
    frame, protected, favourable, threshold
        As for ``audit``.
    outcome
        The true outcome: ``"repaid=yes"`` to name its good value, or a rule such as ``"cost >= 5000"``.
        Without it only alternatives are sought, and their price is the share of decisions that change.
    model
        As for ``audit``. Remedies are tried only for an estimator that scikit-learn can clone. Yours is not changed.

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
    return weigh(frame, {"protected": protected, **settings}, model)


@public
def apply_recipe(
    result: Result | Place, frame: Any, model: Any, *, number: int | None = None, trust_pickle: bool = False
) -> Any:
    """Make a less discriminatory model from the recipe that ``weigh_tradeoffs`` or ``proxymine tradeoffs`` recorded.

    Parameters
    ----------
    result
        The result, or the folder in which it was saved.
    frame
        The table to learn from, with the protected columns and any outcome. From the audited table, the
        result is the very model that was measured.
    model, trust_pickle
        The model that was audited, as for ``audit``. It is not changed.
    number
        The alternative's number in the report. By default, the one that was chosen.

    Returns
    -------
    model
        A fitted ``MatchedModel``, if the original could be refitted. Otherwise a ``ChangedModel``, which is a
        function from a DataFrame to scores.

    Examples
    --------
    >>> import pandas as pd, proxymine
    >>> people = pd.DataFrame({"sex": ["F", "M"] * 500, "club": ["chess", "rowing", "choir", "chess"] * 250})
    >>> people["income"] = [place * 37 % 101 for place in range(1000)]
    >>> people["repaid"] = people.income > 50
    >>> def model(rows):
    ...     return rows.income + 40 * (rows.club == "rowing")
    >>> given = {"outcome": "repaid=1", "favourable": "high", "threshold": 60}
    >>> result = proxymine.weigh_tradeoffs(people, "sex", model=model, **given)
    >>> fairer = proxymine.apply_recipe(result, people, model)
    >>> alike = people.head(2).assign(income=40)  # the second of them rows
    >>> model(alike).nunique(), len(set(fairer(alike)))
    (2, 1)
    """
    record = (result if isinstance(result, Result) else load(result)).record
    return follow_recipe(record, number, frame, model, trust_pickle=trust_pickle)


def weigh(data: Any, given: Mapping[str, Any], model: Any, progress: Progress = SILENT) -> Result:
    return unless_the_model_failed(
        run_tradeoffs(data, *split_settings(given, SHARED, TradeoffOptions), model, progress)
    )

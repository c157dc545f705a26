"""Evidence of how a model came to use a criterion. It informs the reader, and never moves a verdict or a flag."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from proxymine.models.scored import Answer
from proxymine.use.plan import Trial
from proxymine.use.results import Origin
from proxymine.use.scale import ScoreScale

FEWEST_OUTCOMES = 10
"""True outcomes are examined only if so many are known on each side of the criterion."""


def origin_of(trial: Trial[Answer], sign: int, scale: ScoreScale) -> Iterator[Origin]:
    """What a scorecard and the true outcomes say of an effect with this ``sign``."""
    if scale.is_scorecard:
        yield "scorecard"
    if (statistic := _outcome_statistic(trial, scale)) is not None:
        predicts = sign * statistic > -ndtri(scale.settings.alpha / 2)
        yield "predicts-outcome" if predicts else "not-shown-to-predict"


def _outcome_statistic(trial: Trial[Answer], scale: ScoreScale) -> float | None:
    """The criterion's t statistic (HC3) in a regression of the true outcome on it and on the score without it."""
    parts = []
    for test in trial.tests:
        if test.design and test.design.outcomes:
            without = (test.rows.changed if test.meets else test.rows.real).values
            outcomes = np.array(test.design.outcomes, dtype=np.float64)
            parts.append(np.column_stack([outcomes, np.full(len(without), test.meets), without])[~np.isnan(outcomes)])
    if len(parts) < 2 or min(map(len, parts)) < FEWEST_OUTCOMES:
        return None
    outcome, meets, without = np.concatenate(parts).T
    if not np.ptp(outcome):
        return None
    from statsmodels.regression.linear_model import OLS

    inputs = np.column_stack([meets, np.ones(len(meets)), (without - scale.scores.mean) / (scale.scores.spread or 1)])
    if np.linalg.matrix_rank(inputs) < 3:  # the rest of the score is constant, or only repeats the criterion
        inputs = inputs[:, :2]
    fit = OLS(outcome, inputs).fit(cov_type="HC3")
    return float(fit.params[0] / max(fit.bse[0], 1e-9))

"""From scores to risks, and from costs and benefits to a threshold."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from proxymine.analyses.tradeoffs.cohort import Cohort
from proxymine.analyses.tradeoffs.estimates import Floats, Mask
from proxymine.analyses.tradeoffs.options import TradeoffOptions
from proxymine.errors import InputError
from proxymine.models.scorer import Scorer, Scores


@dataclass(frozen=True, eq=False)
class Assessment:
    """What one model makes of the cohort."""

    merit: Floats
    """The score, turned so that higher is more favourable."""
    risk: Floats
    selected: Mask
    line: float
    """The risk at which its decision changes."""

    def take(self, rows: Mask) -> "Assessment":
        return Assessment(self.merit[rows], self.risk[rows], self.selected[rows], self.line)


@dataclass(frozen=True)
class Terms:
    """How scores are read and decisions valued. Every refitted model is held to the same terms."""

    risk: Literal["score", "fitted"]
    current: Literal["model", "costs", "budget"]
    benefit: float
    cost: float
    budget: float | None

    @property
    def threshold(self) -> float:
        return self.cost / self.benefit

    def utility(self, selected: Mask, qualified: Mask) -> Floats:
        return np.where(selected, np.where(qualified, self.benefit - self.cost, -self.cost), 0.0)


def settle_terms(cohort: Cohort, scores: Scores, scorer: Scorer, options: TradeoffOptions) -> tuple[Terms, Assessment]:
    """``scores`` are the cohort's, in its order."""
    if scores.decisions is None and options.cost is None and options.budget is None:
        raise InputError(
            "The model gives scores, and nothing says who is selected. Give --threshold, --cost with --benefit, or "
            "--budget."
        )
    values = scores.values
    probable = values.min() >= 0 and values.max() <= 1 and not np.isin(values, (0, 1)).all()
    risk: Literal["score", "fitted"] = "score" if probable and not options.calibrate else "fitted"
    current: Literal["model", "costs", "budget"] = (
        "model" if scores.decisions is not None else "costs" if options.cost else "budget"
    )
    terms = Terms(risk, current, options.benefit or 1.0, options.cost or 0.0, options.budget)
    assessment = assess(cohort, scores, scorer, terms, np.ones(len(values), dtype=np.bool_))
    return Terms(risk, current, terms.benefit, options.cost or assessment.line, options.budget), assessment


def assess(cohort: Cohort, scores: Scores, scorer: Scorer, terms: Terms, training: Mask) -> Assessment:
    """Whatever must be learnt from the outcomes is learnt on the ``training`` rows."""
    sign = 1 if scorer.higher_is_favourable else -1
    merit = sign * scores.values
    if terms.risk == "score":
        risk = (merit + (sign < 0)).clip(0, 1)
    else:
        from sklearn.isotonic import IsotonicRegression

        fit = IsotonicRegression(out_of_bounds="clip")
        risk = fit.fit(merit[training], cohort.qualified[training], cohort.sample.weights[training]).predict(merit)
    if terms.current == "costs":
        return Assessment(merit, risk, risk >= terms.threshold, terms.threshold)
    if terms.current == "budget" or scores.decisions is None:
        sample, refused = cohort.sample.take(training), 1 - (terms.budget or 0)
        last_score, last_risk = (float(sample.quantiles(each[training], refused)) for each in (merit, risk))
        return Assessment(merit, risk, merit > last_score, last_risk)
    selected = scores.decisions
    if terms.risk == "score" and scorer.threshold is not None:
        return Assessment(merit, risk, selected, min(max(sign * scorer.threshold + (sign < 0), 0.0), 1.0))
    return Assessment(merit, risk, selected, _line(risk, selected))


def _line(risk: Floats, selected: Mask) -> float:
    """Between the last risk refused and the first selected. A classifier usually picks the likelier class."""
    refused, chosen = float(risk[~selected].max(initial=0)), float(risk[selected].min(initial=1))
    return 0.5 if refused <= 0.5 <= chosen else (refused + chosen) / 2

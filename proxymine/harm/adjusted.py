"""A gap among people who are alike in the controls: by regression, by Peters and Belson's method, and by strata."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit

from proxymine.data.table import Column
from proxymine.data.variables.arithmetic import Floats
from proxymine.harm.contrasts import Contrast
from proxymine.harm.design import Design, design_of, independent
from proxymine.harm.results import Adjusted, Disparity, Explained, Stratified

MOST_TERMS, FEW_VALUES = 200, 12
WILD = 5
"""A log odds ratio with a larger standard error than this has run off to infinity."""
_SETTLED = 1e-6


def adjust(
    disparity: Disparity, contrast: Contrast, merit: Floats, controls: Sequence[Column], alpha: float
) -> Adjusted:
    rows, weights = (
        np.concatenate([getattr(side, name) for side in (contrast.own, contrast.other)]) for name in ("rows", "weights")
    )
    inside, outcome, binary = np.arange(len(rows)) < len(contrast.own.rows), merit[rows], disparity.rate is not None
    adjusted = Adjusted(controls=tuple(column.name for column in controls))
    if binary:
        adjusted = replace(adjusted, stratified=_stratified(controls, rows, inside, outcome, weights, alpha))
    terms = sum(2 if column.ordered else len(np.unique(column.codes[rows])) for column in controls)
    if not np.ptp(outcome):
        return _noting(adjusted, "Everyone in the two groups has the same outcome, so there is nothing to explain.")
    if terms > MOST_TERMS or terms + 3 > len(rows):
        adjusted = _noting(adjusted, "The controls have too many levels for a regression on these people. Merge some.")
    else:
        design = design_of(controls, rows, MOST_TERMS)
        kept = independent(design.terms)
        if idle := [one.name for place, one in enumerate(controls) if place not in design.owners[kept]]:
            names = ", ".join(map(repr, idle))
            adjusted = _noting(adjusted, f"Left out, as constant or determined by the other controls: {names}.")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # separation is found from the fit, and reported in words
            adjusted = _regression(adjusted, design.keeping(kept), inside, outcome, weights, binary, alpha)
            adjusted = _peters_belson(adjusted, design.keeping(kept), inside, outcome, weights, binary)
    ratio = adjusted.odds_ratio or (adjusted.stratified.odds_ratio if adjusted.stratified else None)
    within = adjusted.difference if ratio is None else math.log(ratio)
    ends = disparity.gap_interval or (0, 0)
    return replace(adjusted, reverses=bool(within and within * disparity.gap < 0 and ends[0] * ends[1] > 0))


def fit(terms: Floats, outcome: Floats, weights: Floats, *, binary: bool) -> Any:
    """With robust errors, except for a logistic regression without weights."""
    import statsmodels.api as sm

    if not binary:
        return sm.WLS(outcome, terms, weights / weights.mean()).fit(cov_type="HC1")
    if not np.ptp(weights):
        return sm.Logit(outcome, terms).fit(disp=False, maxiter=25)
    return sm.GLM(outcome, terms, sm.families.Binomial(), var_weights=weights / weights.mean()).fit(
        maxiter=25, cov_type="HC0"
    )


def _fitted(terms: Floats, outcome: Floats, weights: Floats, binary: bool) -> Any:
    try:
        found = fit(terms, outcome, weights, binary=binary)
    except np.linalg.LinAlgError:
        return None
    return found if np.isfinite(found.params).all() else None


def _regression(
    adjusted: Adjusted, design: Design, inside: np.ndarray, outcome: Floats, weights: Floats, binary: bool, alpha: float
) -> Adjusted:
    terms = np.column_stack([design.terms, inside])
    if terms.shape[1] - 1 not in independent(terms):
        return _noting(adjusted, "The controls determine the group, so nobody can be compared with someone like them.")
    found = _fitted(terms, outcome, weights, binary)
    if not binary:
        low, high = found.conf_int(alpha)[-1].tolist()
        return replace(adjusted, difference=float(found.params[-1]), interval=(low, high))
    if found is None or not found.bse[-1] < WILD or abs(found.params[-1]) > 3 * WILD:
        return _noting(
            adjusted,
            "The group and the controls predict the decision perfectly for one side (separation), so there is no "
            "finite odds ratio. Rely on the counts, or use fewer controls.",
        )
    if settled := int((np.abs(found.predict() - outcome) < _SETTLED).sum()):
        adjusted = _noting(
            adjusted,
            f"The controls alone settle the decision for {settled:,} people, who add nothing to the odds ratio.",
        )
    low, high = np.exp(found.conf_int(alpha)[-1]).tolist()
    return replace(adjusted, odds_ratio=math.exp(found.params[-1]), interval=(low, high))


def _peters_belson(
    adjusted: Adjusted, design: Design, inside: np.ndarray, outcome: Floats, weights: Floats, binary: bool
) -> Adjusted:
    """What the group would have had if treated as the reference is. Each control's part is by matching in rank."""
    kept = independent(design.terms[~inside])
    terms, unknown = design.terms[:, kept], np.delete(design.terms, kept, axis=1)
    implied = terms @ np.linalg.lstsq(terms[~inside], unknown[~inside], rcond=None)[0]
    own = inside & (np.abs(implied - unknown) < 1e-6).all(axis=1)
    if left := int((inside & ~own).sum()):
        unmatched = f"{left:,} of the group have values of the controls that nobody in the reference has"
        adjusted = _noting(adjusted, f"{unmatched}, and are left out of the expected number.")
    if not own.any():
        return adjusted
    varies = np.ptp(outcome[~inside]) and (~inside).sum() > len(kept) + 1
    found = _fitted(terms[~inside], outcome[~inside], weights[~inside], binary) if varies else None
    if found is None or (binary and (np.abs(found.predict() - outcome[~inside]) < 1e-3).all()):
        return _noting(
            adjusted,
            "The reference's outcomes vary too little, or follow the controls exactly, to give an expected number.",
        )
    index = terms @ found.params
    predicted = expit(index) if binary else index
    observed, expected = (float(np.average(values[own], weights=weights[own])) for values in (outcome, predicted))
    explained = expected - float(np.average(outcome[~inside], weights=weights[~inside]))

    ranks = (np.arange(max(own.sum(), (~inside).sum())) + 0.5) / max(own.sum(), (~inside).sum())
    first, second = (_at_ranks(np.flatnonzero(side), index, weights, ranks) for side in (own, ~inside))
    rise = index[first] - index[second]
    slope = np.divide(predicted[first] - predicted[second], rise, out=np.zeros(len(rise)), where=np.abs(rise) > 1e-9)
    by_term = slope @ (terms[first] - terms[second]) * found.params / len(ranks)
    if not binary:
        by_term = found.params * np.subtract(*(np.average(terms[side], 0, weights[side]) for side in (own, ~inside)))
    parts = np.bincount(design.owners[kept] + 1, by_term, minlength=len(adjusted.controls) + 1)[1:]
    parts += (explained - parts.sum()) * np.abs(parts) / (np.abs(parts).sum() or 1)
    people = float(weights[own].sum()) if binary else 1.0
    return replace(
        adjusted,
        people=int(own.sum()),
        observed=observed * people,
        expected=expected * people,
        shortfall=(expected - observed) * people,
        explained=tuple(
            Explained(control=name, part=part + 0.0)
            for name, part in zip(adjusted.controls, parts.tolist(), strict=True)
        ),
        unexplained=observed - expected,
    )


def _at_ranks(people: np.ndarray, index: Floats, weights: Floats, ranks: Floats) -> np.ndarray:
    people = people[np.argsort(index[people].round(9), kind="stable")]
    return people[np.searchsorted(np.cumsum(weights[people]) / weights[people].sum(), ranks).clip(max=len(people) - 1)]


def _stratified(
    controls: Sequence[Column], rows: np.ndarray, inside: np.ndarray, outcome: Floats, weights: Floats, alpha: float
) -> Stratified | None:
    """Mantel and Haenszel's odds ratio, within every combination of the controls that have levels."""
    from statsmodels.stats.contingency_tables import StratifiedTable

    levelled = [column for column in controls if not column.ordered or column.distinct <= FEW_VALUES]
    if not levelled:
        return None
    strata = np.zeros(len(rows), dtype=np.int64)
    for column in levelled:
        strata = np.unique(strata * (column.distinct + 1) + column.codes[rows] + 1, return_inverse=True)[1]
    cells = (2 * ~inside + (outcome == 0)) * (strata.max() + 1) + strata
    effective = weights * weights.sum() / (weights**2).sum()
    tables = np.bincount(cells, effective, minlength=4 * (strata.max() + 1)).reshape(2, 2, -1)
    tables = tables[:, :, (tables.sum(axis=0) > 0).all(axis=0) & (tables.sum(axis=1) > 0).all(axis=0)]
    found = Stratified(controls=tuple(column.name for column in levelled), strata=tables.shape[2])
    if not (tables[0, 0] * tables[1, 1]).any() or not (tables[0, 1] * tables[1, 0]).any():
        return found
    pooled = StratifiedTable(tables)
    low, high = pooled.oddsratio_pooled_confint(alpha)
    return replace(found, odds_ratio=float(pooled.oddsratio_pooled), interval=(float(low), float(high)))


def _noting(adjusted: Adjusted, note: str) -> Adjusted:
    return replace(adjusted, notes=(*adjusted.notes, note))

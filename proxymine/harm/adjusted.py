"""A gap among people who are alike in the controls, in the chosen form and in those that another expert might run.

A form is a regression's scale (such as log odds) and its terms (each control as a line, a spline or levels).
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from proxymine.data.table import FEWEST_HOLDERS, Column, Ints
from proxymine.data.variables.arithmetic import Floats
from proxymine.harm.contrasts import Contrast
from proxymine.harm.design import Controls, Design
from proxymine.harm.estimate import MOST_COLUMNS, Comparison, Estimate, TooFew, estimate_gap, estimate_if_possible
from proxymine.harm.expected import with_expected
from proxymine.harm.outcomes import Outcomes
from proxymine.harm.regression import settled
from proxymine.harm.results import Adjusted, Coefficient, Disparity, Form, Scale, Stratified
from proxymine.harm.selection import MOST_LEVELS, straight_lines
from proxymine.harm.side import Side

MOST_COEFFICIENTS = 40


def adjust(
    disparity: Disparity,
    contrast: Contrast,
    outcomes: Outcomes,
    controls: Sequence[Column],
    form: Form,
    alpha: float,
    *,
    in_full: bool,
) -> Adjusted:
    """The gap with the controls held fixed. ``in_full`` adds the coefficients, and simpler models to compare."""
    models = _Models(disparity, contrast, outcomes, controls, alpha)
    adjusted = models.fitted(form, coefficients=in_full)
    if form.scale == "log mean" and adjusted.shown is None:  # if one side gets nothing, there is only a difference
        adjusted = models.fitted(replace(form, scale="units"), coefficients=in_full)
    if outcomes.binary and in_full:
        adjusted = replace(adjusted, stratified=_stratified(controls, models.comparison, alpha))
    if in_full:
        usual: Scale = (
            "log odds" if outcomes.binary else "logarithm" if models.comparison.outcome.min() > 0 else "units"
        )
        lines = Form(usual, straight_lines(controls))
        linear = models.with_difference(replace(adjusted, coefficients=()) if lines == form else models.fitted(lines))
        disagree = linear.shown is not None and linear.direction != adjusted.direction
        no_controls = models.estimated(Form("log odds" if outcomes.binary else "units"))[0]
        adjusted = replace(adjusted, linear=linear, no_controls=no_controls, models_disagree=disagree)
    return replace(adjusted, reverses=bool(disparity.shown and adjusted.direction * disparity.gap < 0))


class _Models:
    """The regressions of one group against its reference."""

    def __init__(
        self, disparity: Disparity, contrast: Contrast, outcomes: Outcomes, controls: Sequence[Column], alpha: float
    ) -> None:
        self._disparity, self._sign, self._alpha = disparity, outcomes.sign, alpha
        self._own_mean = contrast.own.mean(outcomes.values)
        self.comparison = outcomes.comparison(contrast).merged(column.codes for column in controls)
        self._controls = Controls(controls, self.comparison.people)

    def fitted(self, form: Form, *, coefficients: bool = False) -> Adjusted:
        """The gap, with what the group would have had if it were treated as the reference is."""
        design = self._controls.design(form.terms)
        adjusted, estimate = self.estimated(form, design)
        people, outcome = self.comparison.people, self.comparison.outcome
        if design.width > MOST_COLUMNS or not np.ptp(outcome):
            return adjusted
        if idle := people.take(settled(design, people.weights, outcome, form.scale).sum(axis=1) != 0).people:
            note = f"The controls alone settle the outcome for {idle:,} people, who add nothing to the estimate."
            adjusted = replace(adjusted, notes=(*adjusted.notes, note))
        if estimate and coefficients:
            adjusted = replace(
                adjusted, coefficients=tuple(self._coefficients(design, estimate, form))[:MOST_COEFFICIENTS]
            )
        start = estimate.fit.predictor if estimate and estimate.fit and form.scale == "log odds" else None
        return with_expected(adjusted, self.comparison, self._controls, form, self._sign, start)

    def estimated(self, form: Form, design: Design | None = None) -> tuple[Adjusted, Estimate | None]:
        """The group's coefficient, and the odds ratio or the difference and percent that it stands for."""
        adjusted = Adjusted(controls=tuple(name for name in self._controls.columns if form.terms), form=form)
        try:
            estimate = estimate_gap(self.comparison, form.scale, design)
        except TooFew as reason:
            return replace(adjusted, notes=(str(reason),)), None
        adjusted = replace(
            adjusted,
            shown=estimate.is_shown(self._alpha, self._disparity.comparisons),
            coefficient=estimate.value,
            standard_error=estimate.error,
            degrees_of_freedom=estimate.freedom if estimate.freedom < math.inf else None,
            p_value=estimate.p_value,
            method=estimate.method,
            conditional_test=estimate.conditional_decides,
        )
        figures = np.array([estimate.value, *estimate.interval(self._alpha)])
        if form.scale == "log odds":
            ratio, low, high = np.exp(figures.clip(-50, 50)).tolist()
            return replace(adjusted, odds_ratio=ratio, interval=(low, high)), estimate
        # A percent is of what the group would have had without the gap, so that it and the difference agree.
        if form.scale == "units":
            base = self._own_mean - estimate.value
            shares = figures / base if self._disparity.percent_gap is not None and base > 0 else None
        else:
            shares = np.expm1(figures.clip(-50, 50))
            figures = shares * self._own_mean / (1 + shares[0])
        difference, *ends = (self._sign * figures + 0.0).tolist()
        adjusted = replace(adjusted, difference=difference, interval=(min(ends), max(ends)))
        if shares is not None:
            percent, low, high = (100 * shares).tolist()
            adjusted = replace(adjusted, percent=percent, percent_interval=(low, high))
        return adjusted, estimate

    def with_difference(self, found: Adjusted) -> Adjusted:
        """For a fit to logarithms, replace the difference by that of a regression in the amount's own units."""
        if not found.form or found.form.scale != "logarithm" or found.difference is None:
            return found
        plain = estimate_if_possible(self.comparison, "units", self._controls.design(found.form.terms))
        plain = plain and plain.times(self._sign)
        return replace(found, difference=plain.value, interval=plain.interval(self._alpha)) if plain else found

    def _coefficients(self, design: Design, estimate: Estimate, form: Form) -> Iterator[Coefficient]:
        """The controls' coefficients: of lines, and of levels that enough people hold. Not of splines or pairs."""
        assert estimate.fit
        slopes, intercepts = estimate.fit.coefficients
        starts = {block.term: start for block, start in zip(design.blocks, design.starts, strict=False)}
        for (basis,) in form.additive().terms:
            interacts = any(
                len(term) > 1 and basis.control in (term[0].control, term[1].control) for term in form.terms
            )
            column, factor = self._controls.columns[basis.control], self._controls.design([(basis,)]).absorbed
            if interacts or basis.shape == "spline":
                continue
            if basis.shape == "line":
                slope = slopes[starts[basis,]] / self._controls.centre_and_range(basis.control)[1]
                yield Coefficient(control=basis.control, value=float(slope))
                continue
            codes, (members, firsts) = self._controls.codes(basis.control), factor.members
            for level in range(1, min(factor.size, MOST_COEFFICIENTS)):
                rows, absorbed = members[firsts[level] : firsts[level + 1]], (basis,) not in starts
                value = intercepts[level] - intercepts[0] if absorbed else slopes[starts[basis,] + level - 1]
                names = [column.value(code) if code >= 0 else "(blank)" for code in codes[members[firsts[[level, 0]]]]]
                if self.comparison.people.take(rows).people >= FEWEST_HOLDERS and np.isfinite(value) and value:
                    yield Coefficient(control=basis.control, level=names[0], baseline=names[1], value=float(value))


def _stratified(controls: Sequence[Column], comparison: Comparison, alpha: float) -> Stratified | None:
    """Mantel and Haenszel's odds ratio, within every combination of the controls that have few values."""
    from statsmodels.stats.contingency_tables import StratifiedTable

    if not (levelled := [column for column in controls if not column.ordered or column.distinct <= MOST_LEVELS]):
        return None
    people, strata = comparison.people, np.zeros(len(comparison.member), dtype=np.int64)
    for column in levelled:
        strata = np.unique(strata * (column.distinct + 1) + column.codes[people.rows] + 1, return_inverse=True)[1]
    count = int(strata.max()) + 1
    cells = (2 * (comparison.member == 0) + (comparison.outcome == 0)) * count + strata
    people = replace(people, weights=people.weights * people.records / people.weights.sum())
    tables = np.bincount(cells, people.weights, 4 * count).astype(np.float64).reshape(2, 2, -1)
    informative = (tables.sum(axis=0) > 0).all(axis=0) & (tables.sum(axis=1) > 0).all(axis=0)
    stratified = Stratified(controls=tuple(column.name for column in levelled), strata=int(informative.sum()))
    if not (tables[0, 0] * tables[1, 1]).any() or not (tables[0, 1] * tables[1, 0]).any():
        return stratified
    pooled = StratifiedTable(tables[:, :, informative])
    estimate = Estimate(math.log(pooled.oddsratio_pooled), float(pooled.logodds_pooled_se))
    if people.is_weighted or people.clusterings:
        estimate = _linearised(estimate.value, tables, cells, people)
    if not estimate.error > 1e-9 or estimate.freedom < 1:
        return stratified
    low, high = np.exp(np.clip(estimate.interval(alpha), -50, 50)).tolist()
    return replace(stratified, odds_ratio=math.exp(estimate.value), interval=(low, high))


def _linearised(log_ratio: float, tables: Floats, cells: Ints, people: Side) -> Estimate:
    """The log odds ratio with a standard error from each row's influence, which allows for weights and clusters."""
    ((a, b), (c, d)), sizes, ratio = tables, tables.sum(axis=(0, 1)), math.exp(log_ratio)
    by_cell = (np.array([[d, -ratio * c], [-ratio * b, a]]) - (a * d - ratio * b * c) / sizes) / sizes
    influence = people.weights * by_cell.ravel()[cells] / (a * d / sizes).sum()
    totals = [np.bincount(units, influence) for units in people.clusterings]
    if not totals:
        return Estimate(log_ratio, math.sqrt((influence**2 / people.counts).sum()))
    total = max(totals, key=lambda sums: sums @ sums)
    return Estimate(log_ratio, math.sqrt(total @ total * len(total) / max(len(total) - 1, 1)), len(total) - 1)

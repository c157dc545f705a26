"""A gap among people who are alike in the controls, and what the group would have had if treated as the reference is.

A form is a regression's scale (such as log odds) and its terms (each control as a line, a spline or levels).
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from proxymine.data.table import FEWEST_HOLDERS, Column, Ints, Mask
from proxymine.data.variables.arithmetic import Floats
from proxymine.harm.design import Controls, Design
from proxymine.harm.differencing import estimate_tells_of_few, parts_tell_of_few
from proxymine.harm.estimate import MOST_COLUMNS, Comparison, Estimate, estimate_gap
from proxymine.harm.outcomes import Outcomes
from proxymine.harm.population import Contrast
from proxymine.harm.regression import SURE, Fit, Projection, TooFew, fit_to_predict, mean_of, settled
from proxymine.harm.results import Adjusted, Coefficient, Disparity, Explained, Form, Scale, Stratified
from proxymine.harm.selection import MOST_LEVELS, straight_lines
from proxymine.harm.side import Side, at_shares, numbered

MOST_COEFFICIENTS = 40
RANKS = 20_000
"""The quantiles at which the two sides are matched."""


class AdjustedGap:
    """The regressions of one group against its reference."""

    def __init__(
        self, gap: Disparity, contrast: Contrast, outcomes: Outcomes, controls: Sequence[Column], alpha: float
    ) -> None:
        self._gap, self._sign, self._alpha = gap, outcomes.sign, alpha
        self._own_mean = contrast.own.mean(outcomes.values)
        self._comparison = outcomes.comparison(contrast).merged(column.codes for column in controls)
        self._controls = Controls(controls, self._comparison.people)

    def in_form(self, form: Form, *, coefficients: bool = False) -> Adjusted:
        """The gap in the chosen form, and whether it reverses the overall one."""
        adjusted = self._fitted(form, coefficients)
        if form.scale == "log mean" and adjusted.shown is None:  # if one side gets nothing, there is only a difference
            adjusted = self._fitted(replace(form, scale="units"), coefficients)
        return replace(adjusted, reverses=bool(self._gap.shown and adjusted.direction * self._gap.gap < 0))

    def in_full(self, form: Form) -> Adjusted:
        """The gap in the chosen form with its coefficients, beside the simpler models that another expert might run."""
        adjusted, controls = self.in_form(form, coefficients=True), list(self._controls.columns.values())
        plain: Scale = "log odds" if form.scale == "log odds" else "units"
        if plain == "log odds":
            adjusted = replace(adjusted, stratified=_stratified(controls, self._comparison, self._alpha))
        usual: Scale = "logarithm" if plain == "units" and self._comparison.outcome.min() > 0 else plain
        lines = Form(usual, straight_lines(controls))
        linear = replace(adjusted, coefficients=(), reverses=False) if lines == form else self._fitted(lines)
        if lines.scale == "logarithm" and linear.difference is not None:  # only its percent is from logarithms
            in_units = self._estimated(replace(lines, scale="units"), self._controls.design(lines.terms))[0]
            linear = replace(linear, difference=in_units.difference, interval=in_units.interval)
        disagree = linear.shown is not None and linear.direction != adjusted.direction
        return replace(adjusted, linear=linear, no_controls=self._estimated(Form(plain))[0], models_disagree=disagree)

    def _fitted(self, form: Form, coefficients: bool = False) -> Adjusted:
        """The gap in one form, with what the group would have had if it were treated as the reference is."""
        design, people, outcome = self._controls.design(form.terms), self._comparison.people, self._comparison.outcome
        adjusted, fitted = self._estimated(form, design)
        if design.width > MOST_COLUMNS or not np.ptp(outcome):
            return adjusted
        if idle := people.take(settled(design, people.weights, outcome, form.scale).sum(axis=1) != 0).people:
            note = f"The controls alone settle the outcome for {idle:,} people, who add nothing to the estimate."
            adjusted = replace(adjusted, notes=(*adjusted.notes, note))
        if fitted and coefficients:
            adjusted = replace(adjusted, coefficients=tuple(self._coefficients(form, fitted))[:MOST_COEFFICIENTS])
        inside = self._comparison.member == 1
        # People at a settled level tell a fit nothing else, so only the rest of the reference can predict the rest.
        certain = settled(design, people.weights * ~inside, outcome, form.scale).any(axis=1)
        matched = np.where(inside, self._predictable(design, form, ~inside), self._predictable(design, form, inside))
        matched &= ~inside | certain | self._predictable(design, form, ~inside & ~certain)
        adjusted = replace(adjusted, unmatched=people.people - people.take(matched).people)
        if estimate_tells_of_few(self._comparison, self._controls, design):
            adjusted = replace(adjusted, tells_of_few="estimate")
        elif parts_tell_of_few(people, inside, matched, self._controls, design):
            adjusted = replace(adjusted, tells_of_few="parts")
        if not (inside & matched).any() or not np.ptp(outcome[~inside]):
            return adjusted
        try:
            return self._with_expected(adjusted, form, inside & matched)
        except TooFew as reason:
            return replace(adjusted, notes=(*adjusted.notes, str(reason)))

    def _estimated(self, form: Form, design: Design | None = None) -> tuple[Adjusted, Fit | None]:
        """The group's coefficient, and the odds ratio or the difference and percent that it stands for."""
        adjusted = Adjusted(controls=tuple(name for name in self._controls.columns if form.terms), form=form)
        try:
            estimate = estimate_gap(self._comparison, form.scale, design)
        except TooFew as reason:
            return replace(adjusted, notes=(str(reason),)), None
        adjusted = replace(
            adjusted,
            shown=estimate.is_shown(self._alpha, self._gap.comparisons),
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
            return replace(adjusted, odds_ratio=ratio, interval=(low, high)), estimate.fit
        # A percent is of what the group would have had without the gap, so that it and the difference agree.
        if form.scale == "units":
            base = self._own_mean - estimate.value
            shares = figures / base if self._gap.percent_gap is not None and base > 0 else None
        else:
            shares = np.expm1(figures.clip(-50, 50))
            figures = shares * self._own_mean / (1 + shares[0])
        difference, *ends = (self._sign * figures + 0.0).tolist()
        adjusted = replace(adjusted, difference=difference, interval=(min(ends), max(ends)))
        if shares is not None:
            percent, low, high = (100 * shares).tolist()
            adjusted = replace(adjusted, percent=percent, percent_interval=(low, high))
        return adjusted, estimate.fit

    def _coefficients(self, form: Form, fitted: Fit) -> Iterator[Coefficient]:
        """The controls' coefficients: of lines, and of levels that enough people hold. Not of splines or pairs."""
        (slopes, intercepts), design, controls = fitted.coefficients, fitted.projection.design, self._controls
        starts = {block.term: start for block, start in zip(design.blocks, design.starts, strict=False)}
        factors = {factor.term: factor for factor in design.factors}
        paired = {basis.control for term in form.terms if len(term) > 1 for basis in term}
        for term in (term for term in form.terms if term[0].control not in paired):
            name, shape = term[0].control, term[0].shape
            if shape == "line":
                yield Coefficient(control=name, value=float(slopes[starts[term]] / controls.centre_and_range(name)[1]))
            elif shape == "levels" and (factor := factors.get(term)):
                values = intercepts[1:] - intercepts[0] if factor is design.absorbed else slopes[starts[term] :]
                codes = controls.codes(name)[np.unique(factor.levels, return_index=True)[1][:MOST_COEFFICIENTS]]
                baseline, *levels = (controls.columns[name].value(code) if code >= 0 else "(blank)" for code in codes)
                sizes = self._comparison.people.people_at(factor.levels)[1:]
                for level, value, size in zip(levels, values.tolist(), sizes, strict=False):
                    if size >= FEWEST_HOLDERS and math.isfinite(value) and value:
                        yield Coefficient(control=name, level=level, baseline=baseline, value=value)

    def _predictable(self, design: Design, form: Form, side: Mask) -> Mask:
        """The rows that a fit to one side can predict: it has their levels, and spans their place on any curve."""
        # A random mixture of all the columns is predicted exactly for just those rows.
        random, absorbed = np.random.default_rng(0), design.absorbed
        mixture = design.matrix @ random.normal(size=design.width) + random.normal(size=absorbed.size)[absorbed.levels]
        known = np.abs(mixture - Projection(design, self._comparison.people.weights * side).fitted(mixture)) < 1e-5
        for name in (basis.control for (basis,) in form.additive().terms if basis.shape == "spline"):
            numbers = self._controls.numbers(name)
            spanned = numbers[side & ~np.isnan(numbers)]
            known &= ~(numbers < spanned.min(initial=np.inf)) & ~(numbers > spanned.max(initial=-np.inf))
        return np.asarray(known)

    def _with_expected(self, adjusted: Adjusted, form: Form, own: Mask) -> Adjusted:
        """Add what a fit to the reference expects of the ``own`` rows (Peters and Belson), and each control's part."""
        scale: Scale = "log mean" if form.scale == "logarithm" else form.scale  # logarithms predict less than the mean
        people, others, controls = self._comparison.people, self._comparison.member == 0, self._controls
        unit = float(self._comparison.outcome.mean()) if scale == "log mean" else 1
        outcome, weights = self._comparison.outcome / unit, people.weights
        reference, signed = weights * others * people.records / weights.sum(), self._sign * unit

        def mean(values: Floats, rows: Mask) -> float:
            return signed * float(np.average(values[rows], weights=weights[rows]))

        parts = _parts(controls, Form(scale, form.additive().terms), reference, people.counts, outcome)
        expected = additive = mean(mean_of(parts.sum(axis=1), scale), own)
        shares = signed * _shares(parts, scale, own, others, weights)
        shares += (additive - mean(outcome, others) - shares.sum()) * np.abs(shares) / (np.abs(shares).sum() or 1)
        explained = dict(zip(controls.columns, shares.tolist(), strict=True))
        if pairs := [" × ".join(basis.control for basis in term) for term in form.terms if len(term) > 1]:
            parts = _parts(controls, Form(scale, form.terms), reference, people.counts, outcome)
            expected = mean(mean_of(parts.sum(axis=1), scale), own)
            explained[", ".join(pairs)] = expected - additive
        if not outcome.min() - 1e-6 * np.ptp(outcome) <= expected / signed <= outcome.max() + 1e-6 * np.ptp(outcome):
            return adjusted  # the reference's fit does not carry over to the group
        observed, size = mean(outcome, own), float(weights[own].sum()) if scale == "log odds" else 1.0
        return replace(
            adjusted,
            people=people.take(own).people,
            observed=observed * size,
            expected=expected * size,
            shortfall=(expected - observed) * size,
            explained=tuple(Explained(control=name, part=part + 0.0) for name, part in explained.items()),
            unexplained=0.0 if abs(observed - expected) < 1e-7 * unit * np.ptp(outcome) else observed - expected,
        )


def _stratified(controls: Sequence[Column], comparison: Comparison, alpha: float) -> Stratified | None:
    """Mantel and Haenszel's odds ratio, within every combination of the controls that have few values."""
    from statsmodels.stats.contingency_tables import StratifiedTable

    if not (levelled := [column for column in controls if not column.ordered or column.distinct <= MOST_LEVELS]):
        return None
    people = comparison.people
    strata = numbered((column.codes[people.rows] for column in levelled), len(people.rows))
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


def _parts(controls: Controls, form: Form, weights: Floats, counts: Floats, outcome: Floats) -> Floats:
    """By row and control, what that adds to the linear predictor of a fit. An interaction goes to its first control."""
    design, names = controls.design(form.terms), list(controls.columns)
    signs = settled(design, weights, outcome, form.scale)
    certain, parts = signs.any(axis=1), np.zeros((len(outcome), len(names)))
    terms = [(factor.term, SURE * signs[:, place]) for place, factor in enumerate(design.factors)]
    if weights[~certain].any():
        slopes, intercepts = fit_to_predict(design, weights * ~certain, counts, outcome, form.scale).coefficients
        terms.append((design.absorbed.term, intercepts[design.absorbed.levels] * ~certain))
        for block, first in zip(design.blocks, design.starts, strict=False):
            terms.append((block.term, (slopes[first + block.columns] * block.values).sum(axis=1) * ~certain))
    for term, values in terms:
        parts[:, names.index(term[0].control) if term else 0] += values
    return parts


def _shares(parts: Floats, scale: Scale, own: Mask, others: Mask, weights: Floats) -> Floats:
    """Each control's part of the gap in predictions. Under a link they do not add up, so people are matched by rank."""
    if scale == "units":
        return np.asarray(np.subtract(*(np.average(parts[side], 0, weights[side]) for side in (own, others))))
    predictor, ranks = parts.sum(axis=1), (np.arange(RANKS) + 0.5) / RANKS
    order = np.argsort(predictor.round(9), kind="stable")
    first, second = (order[at_shares((weights * side)[order], ranks)] for side in (own, others))
    rise, gain = predictor[first] - predictor[second], np.subtract(*mean_of(predictor, scale)[[first, second]])
    slope = np.divide(gain, rise, out=np.zeros(RANKS), where=np.abs(rise) > 1e-9)
    return np.asarray(slope @ (parts[first] - parts[second]) / RANKS)

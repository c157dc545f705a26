"""Chooses the form of a regression for a table, by Akaike's criterion.

The choice is blind to the groups. With a group in the model, it would stand in for a shape that a control lacks, the
shape would seem needless, and a fair table would show a gap.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, product

import numpy as np

from proxymine.data.table import Column, Ints
from proxymine.data.variables.arithmetic import Floats
from proxymine.harm.design import Controls
from proxymine.harm.estimate import MOST_COLUMNS
from proxymine.harm.regression import Fit, Projection, fit, settled
from proxymine.harm.results import Basis, Form, Scale, Term
from proxymine.harm.side import Side, numbered
from proxymine.rules.bins import capped

MOST_LEVELS, ROWS_FOR_A_LEVEL = 50, 4
"""A number may be a code, so it is tried as levels if it has up to so many values, or so many rows for each."""
PIECES = (1, 2, 4, 8, 16, 32)
"""Of the splines that are tried."""
MOST_CELLS, MOST_PAIRED, MOST_ADDED = 100_000, 5, 300
"""Bounds on the work: the cells of controls in the sample that chooses; how many of the strongest controls are tried
in pairs; and the columns that the choice may add to the design."""
Terms = dict[tuple[str, ...], Term]
"""Each term of a form, under the names of its controls."""
Options = dict[tuple[str, ...], list[Term]]
"""The terms that could stand under each of those names."""


def straight_lines(columns: Sequence[Column]) -> tuple[Term, ...]:
    """Each number as a line, and each category as its levels."""
    return tuple((Basis(column.name, "line" if column.ordered else "levels"),) for column in columns)


def choose_form(people: Side, outcome: Floats, columns: Sequence[Column], *, binary: bool) -> Form:
    """Choose the scale and each control's shape, from the outcome of each row of the table.

    Amounts are fitted in their units or in logarithms, whichever suits those above 0 (Box and Cox). If that is
    logarithms and some are 0, Poisson pseudo-likelihood takes their place.
    """
    if not len(people.rows):
        return Form("units")
    if binary:
        return _best_form(people, outcome, columns, ["log odds"]) if columns else Form("log odds")
    amounts = outcome[people.rows]
    if amounts.min(initial=0) < 0 or not amounts.any():
        return _best_form(people, outcome, columns, ["units"])
    form = _best_form(people.take(amounts > 0), outcome, columns, ["logarithm", "units"])
    with_zeros: Scale = "units" if form.scale == "units" else "log mean"
    return form if amounts.all() else _best_form(people, outcome, columns, [with_zeros])


def _best_form(people: Side, outcome: Floats, columns: Sequence[Column], scales: Sequence[Scale]) -> Form:
    """The form with the lowest AIC on any of these scales. A long table's is chosen on a sample."""
    sample, most = _kinds(people, outcome, columns), MOST_CELLS // max(len(columns), 1)
    whole = len(sample.rows) <= most
    sample = sample if whole else _kinds(people.take(slice(most)), outcome, columns)
    if not np.ptp(outcome[sample.rows]):
        return Form(scales[0], straight_lines(columns))
    controls = Controls(columns, sample)
    choices = [_Choice(controls, sample, outcome[sample.rows], scale) for scale in scales]
    found = [(choice.stepwise(columns), choice) for choice in choices]
    terms, choice = min(found, key=lambda pair: pair[1].aic(pair[0]))
    for names, (basis, *paired) in terms.items():
        if not whole and not paired and basis.shape == "spline":  # more people can show finer bends than the sample
            terms[names] = (spline(basis.control, controls, sample, 2 * (len(basis.knots) + 1)),)
    return Form(choice.scale, tuple(terms.values()))


def spline(name: str, controls: Controls, people: Side, pieces: int) -> Basis:
    """A spline of about so many pieces for one control, with knots at quantiles, each halfway between two values."""
    numbers = controls.numbers(name)
    values, codes = np.unique(numbers[known := ~np.isnan(numbers)], return_inverse=True)
    if len(values) < 2:
        return Basis(name, "spline")
    below = np.cumsum(capped(np.bincount(codes, people.counts[known]), pieces))
    places = np.interp(below[-1] * np.arange(1, pieces) / pieces, below[:-1], np.arange(len(values) - 1))
    # A quantile that falls on a value gets a knot on each side, so that counting down changes nothing.
    gaps = np.unique(np.rint([places - 1e-9, places + 1e-9])).astype(np.int64)
    return Basis(name, "spline", tuple(((values[gaps] + values[gaps + 1]) / 2).tolist()))


class _Choice:
    """The choice of terms on one scale. Weights play no part: they would only blur what the rows show."""

    def __init__(self, controls: Controls, people: Side, outcome: Floats, scale: Scale) -> None:
        self._controls, self._people, self.scale = controls, people, scale
        self._outcome, self._unit = outcome, np.average(np.abs(outcome), weights=people.counts)
        self._fits: dict[frozenset[Term], tuple[float, int]] = {}
        self._widest = math.inf
        self._start: Fit | None = None
        """The fit with straight lines."""

    def stepwise(self, columns: Sequence[Column]) -> Terms:
        """Choose the terms by AIC: first each number's shape, and then an interaction for each pair of controls."""
        straight: Terms = {(term[0].control,): term for term in straight_lines(columns)}
        self._widest = self._controls.design(straight.values()).width + MOST_ADDED
        self.aic(straight)  # later fits start from this one
        shapes: Options = {(column.name,): self._shapes(column.name) for column in columns if column.ordered}
        terms = self._improved(straight, shapes)
        paired = list(terms)
        if len(paired) > MOST_PAIRED:
            paired = sorted(paired, key=lambda names: -self.aic({k: v for k, v in terms.items() if k != names}))
        # In an interaction a control has its own shape or, if it is a number, may be a line.
        bases = {name: list(dict.fromkeys([*straight[name,], *terms[name,]])) for (name,) in paired[:MOST_PAIRED]}
        pairs: Options = {names: list(product(*(bases[name] for name in names))) for names in combinations(bases, 2)}
        return self._improved(terms, pairs)

    def _improved(self, terms: Terms, options: Options) -> Terms:
        """Takes each place's best option, if it improves on what is there. The most promising place goes first."""

        def best(names: tuple[str, ...]) -> tuple[float, Terms]:
            candidates = [terms, *({**terms, names: term} for term in options[names])]
            effect = self._design_effect(names)
            chosen = min(candidates, key=lambda candidate: self.aic(candidate, effect))
            return (0 if chosen is terms else self.aic(chosen, effect) - self.aic(terms, effect)), chosen

        for names in sorted(options, key=lambda names: best(names)[0]):
            terms = best(names)[1]
        return terms

    def _shapes(self, name: str) -> list[Term]:
        """The splines that the people allow for a number, and its levels if it may be a code."""
        distinct = len(np.unique(self._controls.codes(name)))
        counts = [pieces for pieces in PIECES if pieces + 2 < distinct and pieces**2 < self._people.records / 4]
        most = max(MOST_LEVELS, self._people.records / ROWS_FOR_A_LEVEL)
        splines: list[Term] = [(spline(name, self._controls, self._people, pieces),) for pieces in counts]
        may_be_codes = distinct > 2 and self._controls.columns[name].distinct <= most
        return [*splines, (Basis(name, "levels"),)] if may_be_codes else splines

    def _design_effect(self, names: tuple[str, ...]) -> float:
        """Moulton's factor: how many rows say as much about these controls as one independent person would."""
        if not self._start or not self._people.clusterings:
            return 1
        counts, columns, factors = self._people.counts, self._controls.columns, []
        residuals = self._start.residuals * self._start.projection.weights / counts
        for clusters in self._people.clusterings:
            shared = _intraclass(residuals, clusters, counts)
            for name in names:
                values = self._controls.scaled(name) if columns[name].ordered else self._controls.codes(name)
                shared *= _intraclass(values, clusters, counts, levels=not columns[name].ordered)
            sizes = np.bincount(clusters, counts)
            factors.append(1 + (sizes @ sizes / sizes.sum() - 1) * shared)
        return float(max(factors))

    def aic(self, terms: Terms, design_effect: float = 1) -> float:
        """Akaike's criterion with Hurvich and Tsai's correction. In logarithms it is comparable to that in units."""
        if (key := frozenset(terms.values())) not in self._fits:
            self._fits[key] = self._deviance_and_rank(list(terms.values()))
        (deviance, rank), size = self._fits[key], self._people.records / design_effect
        return round(deviance / design_effect + 2 * rank * size / (size - rank - 1), 6) if size > rank + 1 else math.inf

    def _deviance_and_rank(self, terms: Sequence[Term]) -> tuple[float, int]:
        """Minus twice the log likelihood, less a constant, and the number of parameters."""
        design, counts, size = self._controls.design(terms), self._people.counts, self._people.records
        outcome = self._outcome / self._unit if self.scale != "log odds" else self._outcome
        weights = counts * ~settled(design, counts, outcome, self.scale).any(axis=1)
        if design.width > min(self._widest, MOST_COLUMNS) or not weights.any():
            return math.inf, 0
        start = self._start.predictor.clip(-4, 4) if self._start else None
        found = fit(design, weights, outcome, self.scale, start, tolerance=0.05)
        self._start = self._start or found
        rank = found.projection.rank if weights.all() else Projection(design, counts).rank
        if self.scale == "log odds":
            return found.deviance, rank
        jacobian = 2 * counts @ np.log(outcome) if self.scale == "logarithm" else 0
        return float(size * math.log(max(found.deviance / size, 1e-16)) + jacobian), rank + 1


def _intraclass(values: np.ndarray, clusters: Ints, counts: Floats, *, levels: bool = False) -> float:
    """The intraclass correlation of some numbers or, with ``levels``, of the dummies of some codes."""

    def variance_within(groups: Ints) -> float:
        sizes = np.bincount(groups, counts)
        if levels:
            cells = numbered([groups, values], len(values))
            squares = counts @ (1 - np.bincount(cells, counts)[cells] / sizes[groups])
        else:
            squares = counts @ (values - (np.bincount(groups, counts * values) / sizes)[groups]) ** 2
        return float(squares / (counts.sum() - len(sizes)))

    total = variance_within(np.zeros_like(clusters))
    return max(1 - variance_within(clusters) / total, 0) if total > 1e-20 else 0


def _kinds(people: Side, outcome: Floats, columns: Sequence[Column]) -> Side:
    """The people without survey weights, and with rows merged that are equal in the outcome and the controls."""
    plain = replace(people, weights=people.counts)
    return plain.merged([outcome[people.rows], *(column.codes[people.rows] for column in columns)])[0]

"""What a group would have had if treated as the reference is (Peters and Belson), and each control's part in that."""

from dataclasses import replace

import numpy as np

from proxymine.data.table import FEWEST_HOLDERS, Mask
from proxymine.data.variables.arithmetic import Floats
from proxymine.harm.design import Controls, Design
from proxymine.harm.estimate import Comparison
from proxymine.harm.projection import Projection
from proxymine.harm.regression import SURE, fit, mean_of, settled
from proxymine.harm.results import Adjusted, Explained, Form, Scale
from proxymine.harm.side import Side

RANKS = 20_000


def with_expected(
    adjusted: Adjusted, comparison: Comparison, controls: Controls, form: Form, sign: int, start: Floats | None
) -> Adjusted:
    """Adds the figures for those of the group who have someone like them in the reference.

    ``start`` is a linear predictor of this form, from which the fits go quicker.
    """
    people, inside, design = comparison.people, comparison.member == 1, controls.design(form.terms)
    weights, others = people.weights, ~inside
    own = inside & _comparable(design, controls, form, weights * others)
    matched = own | (others & _comparable(design, controls, form, weights * inside))
    adjusted = replace(adjusted, unmatched=people.people - people.take(matched).people)
    if estimate_tells_of_few(comparison, controls, design):
        adjusted = replace(adjusted, tells_of_few="estimate")
    elif _parts_tell_of_few(people, inside, matched, controls, design):
        adjusted = replace(adjusted, tells_of_few="parts")
    if not own.any() or not np.ptp(comparison.outcome[others]):
        return adjusted
    # A fit to logarithms would predict less than the mean.
    scale: Scale = "log mean" if form.scale == "logarithm" else form.scale
    unit = float(comparison.outcome.mean()) if scale == "log mean" else 1
    outcome, names = comparison.outcome / unit, list(controls.columns)
    reference = weights * others * people.records / weights.sum()

    def mean(values: Floats, rows: Mask) -> float:
        return sign * unit * float(np.average(values[rows], weights=weights[rows]))

    near = start if start is None or form.is_additive else start.clip(-SURE / 4, SURE / 4)
    parts = _parts(controls.design(form.additive().terms), names, reference, outcome, scale, near)
    expected = additive = mean(mean_of(parts.sum(axis=1), scale), own)
    shares = sign * unit * _shares(parts, scale, own, others, weights)
    shares += (additive - mean(outcome, others) - shares.sum()) * np.abs(shares) / (np.abs(shares).sum() or 1)
    explained = [Explained(control=name, part=part + 0.0) for name, part in zip(names, shares.tolist(), strict=True)]
    if not form.is_additive:
        parts = _parts(design, names, reference, outcome, scale, start)
        expected = mean(mean_of(parts.sum(axis=1), scale), own)
        pairs = (" × ".join(basis.control for basis in term) for term in form.terms if len(term) > 1)
        explained.append(Explained(control=", ".join(pairs), part=expected - additive))
    if not outcome.min() - 1e-6 * np.ptp(outcome) <= expected / sign / unit <= outcome.max() + 1e-6 * np.ptp(outcome):
        return adjusted  # the reference's fit does not carry over to the group
    observed, size = mean(outcome, own), float(weights[own].sum()) if scale == "log odds" else 1.0
    return replace(
        adjusted,
        people=people.take(own).people,
        observed=observed * size,
        expected=expected * size,
        shortfall=(expected - observed) * size,
        explained=tuple(explained),
        unexplained=0.0 if abs(observed - expected) < 1e-7 * unit * np.ptp(outcome) else observed - expected,
    )


def _comparable(design: Design, controls: Controls, form: Form, weights: Floats) -> Mask:
    """The rows that a fit with these weights can predict: it has their levels, and spans their place on any curve."""
    # A random mixture of all the columns is predicted exactly for just those rows.
    generator, absorbed = np.random.default_rng(0), design.absorbed
    mixture = (
        design.matrix @ generator.normal(size=design.width) + generator.normal(size=absorbed.size)[absorbed.levels]
    )
    known = np.abs(mixture - Projection(design, weights).fitted(mixture)) < 1e-5
    for name in (basis.control for (basis,) in form.additive().terms if basis.shape == "spline"):
        numbers = controls.numbers(name)
        spanned = numbers[(weights > 0) & ~np.isnan(numbers)]
        known &= ~(numbers < spanned.min(initial=np.inf)) & ~(numbers > spanned.max(initial=-np.inf))
    return np.asarray(known)


def estimate_tells_of_few(comparison: Comparison, controls: Controls, design: Design) -> bool:
    """Whether a regression on both sides, beside their own means, could give the outcome of fewer than five people.

    It rests on the total of each side and of each level. Those set apart the people in rare levels, those in levels
    that the other side lacks, and the rest of each side.
    """
    inside, sizes = comparison.member == 1, []
    for levels in _levels(controls, design):
        own, other = (_people_at(levels, comparison.people, side) for side in (inside, ~inside))
        sizes.append((own + other)[own + other < FEWEST_HOLDERS].sum())
        for side, alone in ((own, other == 0), (other, own == 0)):
            sizes += [side[alone].sum(), side[~alone].sum()] if side[alone].any() else []
    return any(0 < size < FEWEST_HOLDERS for size in sizes)


def _parts_tell_of_few(people: Side, inside: Mask, matched: Mask, controls: Controls, design: Design) -> bool:
    """Whether the parts of a gap, beside the sides' own means, could give the outcome of fewer than five people.

    They set the matched apart from the unmatched, and weigh each level by the group's share of it. So the levels in
    which a side has only a few people hide one another only if they come in many different shares.
    """
    sizes = [people.take(side & part).people for side in (inside, ~inside) for part in (matched, ~matched)]
    for levels in _levels(controls, design):
        own, other = (_people_at(levels, people, side & matched) for side in (inside, ~inside))
        for side in (own, other):
            few = (side > 0) & (side < FEWEST_HOLDERS)
            sizes.append(len(np.unique(own[few] / (own + other)[few])))
    return any(0 < size < FEWEST_HOLDERS for size in sizes)


def _levels(controls: Controls, design: Design) -> list[np.ndarray]:
    """Each row's level, from 0, in each factor and in each number that has only a few values."""
    short = [controls.codes(name) for name, column in controls.columns.items() if column.distinct < FEWEST_HOLDERS]
    return [levels - levels.min() for levels in (*(factor.levels for factor in design.factors), *short)]


def _people_at(levels: np.ndarray, people: Side, rows: Mask) -> np.ndarray:
    """How many people of those rows each level has."""
    if people.persons is None:
        return np.bincount(levels, people.counts * rows)
    size = int(levels.max()) + 1
    return np.bincount(np.unique((people.persons.astype(np.int64) * size + levels)[rows]) % size, minlength=size)


def _parts(
    design: Design, names: list[str], weights: Floats, outcome: Floats, scale: Scale, start: Floats | None
) -> Floats:
    """By row and control, what that adds to the linear predictor. An interaction goes to its first control."""
    signs = settled(design, weights, outcome, scale)
    certain, parts = signs.any(axis=1), np.zeros((len(outcome), len(names)))
    terms = [(factor.term, SURE * signs[:, place]) for place, factor in enumerate(design.factors)]
    if weights[~certain].any():
        found = fit(design, weights * ~certain, outcome, scale, start)
        slopes, intercepts = found.coefficients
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
    predictor = parts.sum(axis=1)
    first, second = (_at_ranks(np.flatnonzero(side), predictor, weights) for side in (own, others))
    rise, gain = predictor[first] - predictor[second], np.subtract(*mean_of(predictor, scale)[[first, second]])
    slope = np.divide(gain, rise, out=np.zeros(RANKS), where=np.abs(rise) > 1e-9)
    return np.asarray(slope @ (parts[first] - parts[second]) / RANKS)


def _at_ranks(rows: np.ndarray, predictor: Floats, weights: Floats) -> np.ndarray:
    rows, ranks = rows[np.argsort(predictor[rows].round(9), kind="stable")], (np.arange(RANKS) + 0.5) / RANKS
    return rows[np.searchsorted(np.cumsum(weights[rows]) / weights[rows].sum(), ranks).clip(max=len(rows) - 1)]

"""Grading the held-out people who lie beyond a cut, as a rule is graded. This needs neither table nor model."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from proxymine.capacity.bounds import effective_counts, strength, strength_bound
from proxymine.capacity.grading import grade_for
from proxymine.capacity.results import Contingency
from proxymine.data.table import Column, Ints, Mask, Table
from proxymine.data.variables.arithmetic import Floats, quantities
from proxymine.models.variables import ModelVariables
from proxymine.rules.rule import Link, Scalar
from proxymine.settings.declared import Settings
from proxymine.use.computed.candidates import Candidate, Cut
from proxymine.use.computed.choose import correlation
from proxymine.use.results import ComputedProxy, Histogram, Use

BINS = 24
FITS = 0.98
"""The correlation that a formula must have with the score, in values or in ranks."""
ALIKE = 0.15
"""Weights within this share of each other are called equal."""
MOST_NAMED = 4
_UNUSABLE = 1e150  # a blank, or a number whose square would overflow


@dataclass(frozen=True, kw_only=True)
class HeldOut:
    """All that grading needs to know of a candidate's held-out people, except their scores."""

    protected: str
    group: Scalar
    link: Link
    columns: tuple[str, ...]
    tries: int
    inside: tuple[bool, ...]
    weights: tuple[float, ...]
    numbers: dict[str, tuple[float, ...]]
    """The people's values, if a formula could be made of them."""
    estimated: bool = False

    @staticmethod
    def of(candidate: Candidate, table: Table, variables: ModelVariables, weights: Floats | None) -> "HeldOut":
        """Copy from the table what grading the candidate will need."""
        target, rows = candidate.target, candidate.held_out
        columns = tuple(name for variable in candidate.variables for name in variables.taken(variable))
        return HeldOut(
            protected=target.characteristic.name,
            group=target.group.name,
            link=target.link,
            columns=columns,
            tries=candidate.tries,
            estimated=target.characteristic.estimated,
            inside=tuple(np.isin(target.characteristic.codes[rows], target.group.classes).tolist()),
            weights=tuple((np.ones(len(rows)) if weights is None else weights[table.whole_rows][rows]).tolist()),
            numbers=numbers_of([table.column(name) for name in dict.fromkeys(map(table.feature_of, columns))], rows),
        )


def grade_cut(
    held: HeldOut, cut: Cut, score: Floats, settings: Settings, test_use: Callable[[Mask], Use]
) -> ComputedProxy | None:
    """Grade the held-out people beyond the cut as a proxy, and test its use. None unless it earns a grade.

    ``test_use`` is called only then, with whether each person is beyond the cut.
    """
    met, inside, log_alpha = cut.covers(score), np.array(held.inside), math.log(settings.alpha / held.tries)
    barred = ~inside if held.link == "only" else inside
    powers, sides = np.array(held.weights) ** np.array([[1], [2]]), np.column_stack([~barred, barred])
    evidence = effective_counts(powers[:, met] @ sides[met], powers @ sides)
    observed, bound = float(strength(*evidence)), max(float(strength_bound(*evidence, log_alpha)), -1)
    graded = grade_for(observed, bound, settings, estimated=held.estimated)
    if graded == "unsupported" or not (barred & ~met).any():
        return None
    cells = np.array([[(beyond & side).sum() for side in (inside, ~inside)] for beyond in (met, ~met)])
    joint = cells / len(score)
    return ComputedProxy(
        protected=held.protected,
        group=held.group,
        link=held.link,
        columns=held.columns,
        formula=formula_in_words(held.numbers, score),
        favoured=cut.above,
        rows=int(met.sum()),
        exceptions=int((met & barred).sum()),
        contingency=Contingency(**dict(zip(Contingency.__dataclass_fields__, cells.ravel().tolist(), strict=True))),
        strength=observed,
        strength_bound=bound,
        grade=graded,
        log_alpha=log_alpha,
        mutual_information=float(xlogy(joint, joint / np.outer(joint.sum(1), joint.sum(0))).sum()),
        histogram=_histogram(score, inside, cut.at),
        use=test_use(met),
    )


def _histogram(score: Floats, inside: Mask, cut: float) -> Histogram:
    """Count each side in equal steps of the score, with one edge at the cut."""
    low, high = np.quantile(score, (0.002, 0.998))
    width = (max(high, cut) - min(low, cut)) / (BINS - 2) or 1.0
    below = int(np.clip(np.ceil((cut - low) / width + 0.01), 1, BINS - 1))
    bins = np.clip(np.ceil((score - cut) / width) + below - 1, 0, BINS - 1).astype(np.int64)
    group, others = (tuple(np.bincount(bins[side], minlength=BINS).tolist()) for side in (inside, ~inside))
    return Histogram(in_group=group, others=others, bins_below=below)


def numbers_of(columns: Sequence[Column], rows: Ints) -> dict[str, tuple[float, ...]]:
    """These rows' values, by column. Empty unless there are several columns, and all are numbers or dates."""
    if len(columns) < 2 or not all(column.ordered for column in columns):
        return {}
    values = (np.nan_to_num(quantities(column), nan=_UNUSABLE)[column.codes[rows]] for column in columns)
    return {column.name: tuple(own.tolist()) for column, own in zip(columns, values, strict=True)}


def formula_in_words(columns: Mapping[str, Sequence[float]], score: Floats) -> str | None:
    """A phrase such as "retires minus born" or "the sum of 40 columns". None if no simple formula fits the score."""
    if not columns:
        return None
    numbers = np.column_stack(list(columns.values()))
    filled = (np.abs(numbers) < _UNUSABLE).all(axis=1)
    numbers, score, names = numbers[filled], score[filled], list(columns)
    if filled.mean() < 0.9 or len(score) < 5 * len(columns):
        return None
    fit, weights = _fit(numbers, score)
    if len(columns) <= MOST_NAMED and (numbers > 0).all():
        log_fit, powers = _fit(np.log(numbers), score)
        if log_fit > max(fit, FITS) and _alike(powers):
            return _joined(names, powers, " times ", " divided by ")
    if fit < FITS:
        return None
    if len(columns) > MOST_NAMED:
        return f"{'the' if _alike(weights) and weights.min() > 0 else 'a weighted'} sum of {len(columns)} columns"
    if not _alike(weights):
        sizes = np.abs(weights) / np.abs(weights).max()
        names = [name if size > 0.995 else f"{size:.2g} times {name}" for name, size in zip(names, sizes, strict=True)]
    return _joined(names, weights, " plus ", " minus ")


def _fit(numbers: Floats, score: Floats) -> tuple[float, Floats]:
    """How well a weighted sum fits, and its weights. They are turned so that the sum is mostly above 0."""
    centred = numbers - numbers.mean(axis=0)
    spreads = centred.std(axis=0) + 1e-300
    weights = np.linalg.lstsq(centred / spreads, score - score.mean())[0] / spreads
    fitted = centred @ weights
    ranks = (values.argsort(kind="stable").argsort().astype(np.float64) for values in (fitted, score))
    balance = np.sign(weights).sum() or np.median(numbers @ weights) or 1
    return max(correlation(fitted, score), correlation(*ranks)), weights * np.sign(balance)


def _alike(weights: Floats) -> bool:
    """Whether the weights are all of about one size."""
    return bool((np.abs(np.abs(weights) - np.abs(weights).mean()) <= ALIKE * np.abs(weights).mean()).all())


def _joined(names: Sequence[str], weights: Floats, up: str, down: str) -> str:
    """The names with positive weights joined by ``up``, and then each of the others after ``down``."""
    added = up.join(name for name, weight in zip(names, weights, strict=True) if weight >= 0)
    return down.join([added, *(name for name, weight in zip(names, weights, strict=True) if weight < 0)])

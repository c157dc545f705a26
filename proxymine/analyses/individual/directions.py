"""Proposing a metric that discounts the directions along which the columns predict a protected characteristic."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from proxymine.analyses.individual.geometry import MOST_LEVELS, Floats, Ints, coordinates, project_out
from proxymine.analyses.individual.metric import in_order
from proxymine.data.table import Table
from proxymine.errors import InputError
from proxymine.plumbing.threads import one_thread
from proxymine.record.individual.results import Coefficient, Discount, Metric
from proxymine.rules.groups import Characteristic

FITTED_ROWS = 50_000
_FEWEST = 20
_LEAST_AUC = 0.55


@dataclass(frozen=True, eq=False)
class _Group:
    """A group against the rest. Every third row of each side is held out."""

    name: str
    inside: Ints
    outside: Ints

    def sides(self, *, held_out: bool) -> list[Ints]:
        return [rows[(np.arange(len(rows)) % 3 == 0) == held_out] for rows in (self.inside, self.outside)]

    def predict(self, points: Floats) -> tuple[Floats, float]:
        """The direction of a logistic regression, and its held-out AUC."""
        from sklearn.linear_model import LogisticRegression
        from sklearn.metrics import roc_auc_score

        (fitted, labels), (held_out, truth) = (
            (points[:, np.concatenate(sides)], np.repeat([1, 0], [len(side) for side in sides]))
            for sides in (self.sides(held_out=False), self.sides(held_out=True))
        )
        with one_thread():
            model = LogisticRegression(solver="newton-cholesky", class_weight="balanced")
            direction = model.fit(fitted.T, labels).coef_[0]
            return direction, float(roc_auc_score(truth, direction @ held_out))

    def mean_gap(self, points: Floats) -> Floats:
        inside, outside = self.sides(held_out=False)
        return points[:, inside].mean(axis=1) - points[:, outside].mean(axis=1)

    @property
    def least_auc(self) -> float:
        """The AUC above which a direction is discounted: at least two standard errors above chance."""
        inside, outside = map(len, self.sides(held_out=True))
        return max(_LEAST_AUC, 0.5 + 2 * math.sqrt((inside + outside + 1) / (12 * inside * outside)))


def discount_directions(
    table: Table, metric: Metric, characteristics: Sequence[Characteristic], *, mean_gaps: bool, seed: int
) -> Metric:
    """Remove each group's regression direction and then, if it can still be predicted, the gap between the means.

    Among correlated columns the first step leaves most of the prediction. Equal means leave a regression nothing.
    """
    if metric.discounts:
        raise InputError("The metric discounts directions already. Start from one that has only [weights].")
    notes: list[str] = []
    protected = {name for characteristic in characteristics for name in characteristic.columns}
    weights, usable = _weights(table, metric, protected, notes)
    rows = np.argsort(table.fingerprints(table.columns, seed), kind="stable")[:FITTED_ROWS]
    if len(rows) < table.rows:
        notes.append(f"Directions were found in a sample of {len(rows):,} of the {table.rows:,} rows.")
    keys, points = coordinates(table, usable)
    start = points = points[:, rows] / (np.sqrt(points[:, rows].var(axis=1).mean()) or 1)
    groups, discounts = list(_groups(characteristics, rows, notes)), []
    for by_means, group in ((way, group) for way in ((False, True) if mean_gaps else (False,)) for group in groups):
        direction, auc = group.predict(points)
        if auc < group.least_auc:
            continue
        direction = group.mean_gap(points) if by_means else direction
        if np.linalg.norm(direction) < 1e-9:
            continue
        rest = project_out(points, [direction])
        if rest.var(axis=1).sum() < 1e-9:
            notes.append(f"A direction that predicts {group.name} was kept: without it, everybody would be the same.")
            continue
        points, unit = rest, direction / np.linalg.norm(direction)
        terms = (
            Coefficient(column=key[0], level=key[1], value=float(f"{x:.9g}")) for key, x in zip(keys, unit, strict=True)
        )
        discounts.append(Discount(name=group.name + (" (gap in means)" if by_means else ""), direction=in_order(terms)))
    notes += _result_notes(groups, start, points, len(discounts))
    notes = [*metric.notes, *dict.fromkeys(notes)]
    return replace(metric, weights=tuple(weights), discounts=tuple(discounts), notes=tuple(notes))


def _weights(
    table: Table, metric: Metric, protected: set[str], notes: list[str]
) -> tuple[list[Coefficient], list[Coefficient]]:
    """The weights that the new metric keeps, and those among which directions are sought. Adds to ``notes``."""
    kept, usable = [], []
    for term in metric.weights:
        column = table.columns[term.column]
        if term.column in protected:
            notes.append(f"The weight of {term.column!r} was removed, as it is protected.")
            continue
        kept.append(term)
        if not column.ordered and len(column.values) > MOST_LEVELS:
            notes.append(f"{term.column!r} has over {MOST_LEVELS} levels, so nothing in it was discounted.")
        elif term.value:
            usable.append(term)
    if not usable:
        raise InputError("No weighted column is left in which to find a direction. Give weight to ordinary columns.")
    return kept, usable


def _groups(characteristics: Sequence[Characteristic], rows: Ints, notes: list[str]) -> Iterator[_Group]:
    for characteristic in characteristics:
        codes = characteristic.codes[rows]
        classes = characteristic.classes  # of two, the second's direction is the first's
        for code, label in enumerate(classes[:1] if len(classes) == 2 else classes):
            name = label if characteristic.name in label.split() else f"{characteristic.name} = {label}"
            group = _Group(name, np.flatnonzero(codes == code), np.flatnonzero((codes != code) & (codes >= 0)))
            if min(len(group.inside), len(group.outside)) < _FEWEST:
                notes.append(f"No direction was sought for {name}: it needs {_FEWEST} rows on each side.")
            else:
                yield group


def _result_notes(groups: Sequence[_Group], start: Floats, end: Floats, discounted: int) -> Iterator[str]:
    for group in groups:
        before = f"Held-out AUC for {group.name}: {group.predict(start)[1]:.2f} before discounting"
        if np.linalg.norm(group.mean_gap(end)) < 1e-9:  # a direction would be rounding error, and its AUC arbitrary
            yield f"{before}. After it the means are equal, so a regression finds no direction."
        else:
            yield f"{before}, {group.predict(end)[1]:.2f} after."
    if discounted:
        yield f"Discounting leaves {end.var(axis=1).sum() / start.var(axis=1).sum():.0%} of the weighted variance."
    else:
        yield "No direction was discounted."
    yield "Only linear prediction was tried. A discounted direction may also carry what the decision needs."

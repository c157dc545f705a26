"""Proposing a metric: from a person's answers about pairs, or by discounting what predicts a characteristic."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from proxymine.analyses.individual.metric import (
    MOST_LEVELS,
    Geometry,
    bind_metric,
    coordinates,
    in_order,
    make_geometry,
    project_out,
)
from proxymine.data.export import as_csv, defuse
from proxymine.data.load import load_table
from proxymine.data.table import MISSING, Ints, Mask, Table
from proxymine.data.variables.arithmetic import Floats, quantities
from proxymine.errors import InputError, suggest
from proxymine.plumbing.threads import one_thread
from proxymine.record.individual import Coefficient, Discount, Metric
from proxymine.rules.groups import Characteristic
from proxymine.search.predictions import auc
from proxymine.settings.declared import Settings

FIRST, SECOND, ANSWER, TABLE = "first_row", "second_row", "distance", "table"
_PAIRS_EACH = 10
_CANDIDATES = 5000
_FOLDS = 5
FITTED_ROWS = 50_000
_FEWEST = 20
_LEAST_AUC = 0.55


def questions_csv(table: Table, compare: Sequence[str], count: int, seed: int) -> str:
    """A sheet of pairs to judge: a few representative rows, each set against others from near to far."""
    geometry = _unweighted(table, compare)
    order = np.argsort(table.fingerprints(table.columns, seed), kind="stable")
    rows = order[np.sort(np.unique(geometry.profiles[order], return_index=True)[1])][:_CANDIDATES]
    if len(rows) < 2:
        raise InputError("All rows are the same in the columns to compare.", "Name others with {compare}.")
    pairs: list[tuple[int, int]] = []
    for place, row in enumerate(rows[:-1]):
        others = rows[place + 1 :]
        nearness = sum(part / (part.mean() or 1) for part in geometry.differences(row, others))
        # Mostly near ones: they are the easiest to judge, and the ones on which an audit turns.
        ranks = np.unique(np.geomspace(1, len(others), _PAIRS_EACH).astype(int) - 1)
        pairs += [(int(row), int(other)) for other in others[np.argsort(nearness, kind="stable")[ranks]]]
        if len(pairs) >= count:
            break
    names = table.names(compare, "{compare}")
    header = [FIRST, SECOND, ANSWER, *(f"{side}: {name}" for name in names for side in ("first", "second")), TABLE]
    lines = [header]
    for pair in pairs[:count]:
        cells = (_cell(table, name, row) for name in names for row in pair)
        lines.append([*map(str, table.row_numbers[list(pair)]), "", *cells, _table_tag(table)])
    return as_csv(lines)


def fit_metric(table: Table, answers: object, compare: Sequence[str], *, below: bool) -> Metric:
    """Fit weights to the ``answers``, a file or a frame. Without ``compare``, the columns are those that it shows."""
    sheet = load_table(answers, Settings())
    first, second, given = _answered_pairs(sheet, table)
    shown = [name.removeprefix("first: ") for name in sheet.columns if name.startswith("first: ")]
    geometry = _unweighted(table, compare or shown)
    differences = np.column_stack(list(geometry.differences(first, second)))
    if len(given) <= len(geometry.sources):
        raise InputError(f"Answers given: {len(given)}. Weights to fit: {len(geometry.sources)}. Answer more pairs.")
    if not differences.any(axis=0).all():
        name = geometry.sources[int(np.argmin(differences.any(axis=0)))]
        raise InputError(f"No answered pair differs in {name!r}.", "Add pairs that do, or leave it out of {compare}.")
    weights = _fit(differences, given, below=below)
    named = zip(geometry.sources, weights, strict=True)
    terms = (Coefficient(column=name, value=float(f"{weight:.12g}")) for name, weight in named)
    notes = (*_fit_notes(differences, given, weights, sheet.rows, below=below), *sheet.notes)
    return Metric(weights=tuple(terms), notes=notes)


def _unweighted(table: Table, compare: Sequence[str]) -> Geometry:
    if not compare:
        raise InputError.of("Name the columns that count, with {compare}. {}", suggest("", table.columns))
    weights = tuple(Coefficient(column=name, value=1.0) for name in table.names(compare, "{compare}"))
    return make_geometry(bind_metric(Metric(weights=weights), table), table)


def _cell(table: Table, name: str, row: int) -> str:
    column = table.columns[name]
    text = "" if column.codes[row] == MISSING else str(column.value(column.codes[row]))
    return text if column.ordered else defuse(text)


def _table_tag(table: Table) -> str:
    """A tag for the table that the questions came from. Its letters keep a spreadsheet from reading it as a number."""
    return f"sha256-{table.sha256[:12]}"


def _answered_pairs(sheet: Table, table: Table) -> tuple[Ints, Ints, Floats]:
    """The two rows and the distance of each answered pair, once the sheet is checked against the table."""
    for name in (FIRST, SECOND, ANSWER):
        if (column := sheet.column(name, "a sheet of answers")).kind != "number" and len(column.values):
            raise InputError(f"The answers' column {name!r} holds something other than numbers. Correct or clear it.")
    if TABLE in sheet.columns and set(sheet.columns[TABLE].values) - {_table_tag(table)}:
        raise InputError(
            f"The questions were drawn from another table than {table.name}, or from an earlier state of it. Name that "
            f"table or, if the rows are in the same order, delete the answers' column {TABLE!r}."
        )
    *rows, given = (quantities(column)[column.codes] for column in map(sheet.column, (FIRST, SECOND, ANSWER)))
    answered = ~np.isnan(given)
    sound = np.isin(rows, table.row_numbers).all(axis=0) & (rows[0] != rows[1]) & (given >= 0) & np.isfinite(given)
    if (answered & ~sound).any():
        among = "of the pool" if table.pool else f"from 1 to {table.rows:,}"
        raise InputError(
            f"Pair {np.argmax(answered & ~sound) + 1} of the answers needs two different row numbers {among}, and a "
            "finite distance of 0 or more. Correct it."
        )
    first, second = np.searchsorted(table.row_numbers, np.array(rows)[:, answered])
    return first, second, given[answered]


def _fit(differences: Floats, given: Floats, *, below: bool) -> Floats:
    """Non-negative weights by least absolute deviations, so that one mistaken answer does not drag them all."""
    from scipy.optimize import linprog
    from scipy.sparse import eye, hstack

    count, size = differences.shape
    scales, unit = np.where(differences.any(axis=0), differences.max(axis=0), 1), given.max() or 1
    misses = [eye(count)] if below else [eye(count), -eye(count)]
    costs = np.repeat([0, 1], [size, count * len(misses)])
    solved = linprog(costs, A_eq=hstack([differences / scales, *misses]), b_eq=given / unit, method="highs")
    if not solved.success:
        raise RuntimeError(f"The weights were not fitted: {solved.message}")
    return np.where(solved.x[:size] > 1e-12, solved.x[:size], 0) * unit / scales


def _fit_notes(differences: Floats, given: Floats, weights: Floats, asked: int, *, below: bool) -> Iterator[str]:
    """Sentences on how well the weights fit the answers, and by cross-validation those that they did not see."""
    folds, predicted = np.arange(len(given)) % _FOLDS, np.empty(len(given))
    for fold in np.unique(folds):
        rest = folds != fold
        predicted[~rest] = differences[~rest] @ _fit(differences[rest], given[rest], below=below)
    how = "never to exceed an answer" if below else "to miss the answers by least"
    yield f"Proposed from answers about {len(given):,} of {asked:,} pairs, with weights chosen {how}."
    yield (
        f"The answers average {given.mean():.3g}. The weights miss them by "
        f"{np.abs(differences @ weights - given).mean():.3g} on average, and answers left out of the fit by "
        f"{np.abs(predicted - given).mean():.3g}."
    )
    if np.linalg.matrix_rank(differences / differences.max(axis=0)) < len(weights):
        yield "Some columns differ only together in these pairs, so the answers cannot divide the weight among them."
    yield "Any bias in the answers is now in the metric."


@dataclass(frozen=True, eq=False)
class _Group:
    """A group against the rest, as masks over the rows. Every third row of each side is held out."""

    name: str
    member: Mask
    fitted: Mask
    held_out: Mask

    def predict(self, points: Floats) -> tuple[Floats, float]:
        """The direction of a logistic regression, and its held-out AUC."""
        from sklearn.linear_model import LogisticRegression

        with one_thread():
            model = LogisticRegression(solver="newton-cholesky", class_weight="balanced")
            direction = model.fit(points.T[self.fitted], self.member[self.fitted]).coef_[0]
            return direction, auc(self.member[self.held_out], points.T[self.held_out] @ direction)

    def mean_gap(self, points: Floats) -> Floats:
        return points[:, self.fitted & self.member].mean(axis=1) - points[:, self.fitted & ~self.member].mean(axis=1)

    @property
    def least_auc(self) -> float:
        """The AUC above which a direction is discounted: at least two standard errors above chance."""
        outside, inside = np.bincount(self.member[self.held_out]).tolist()
        return max(_LEAST_AUC, 0.5 + 2 * math.sqrt((inside + outside + 1) / (12 * inside * outside)))


def discount_directions(
    table: Table, metric: Metric, characteristics: Sequence[Characteristic], *, mean_gaps: bool, seed: int
) -> Metric:
    """Remove each group's regression direction and then, if it can still be predicted, the gap between the means.

    Among correlated columns the first step leaves most of the prediction. Equal means leave a regression nothing.
    """
    if metric.discounts:
        raise InputError("The metric discounts directions already. Start from one that has only [weights].")
    protected = {name for characteristic in characteristics for name in characteristic.columns}
    weights = tuple(term for term in metric.weights if term.column not in protected)
    removed = [term.column for term in metric.weights if term.column in protected]
    wide = [name for name, column in table.columns.items() if not column.ordered and column.distinct > MOST_LEVELS]
    notes = [f"The weight of {name!r} was removed, as it is protected." for name in removed]
    notes += [f"{term.column!r} has too many levels to be discounted." for term in weights if term.column in wide]
    if not (usable := [term for term in weights if term.value and term.column not in wide]):
        raise InputError("No weighted column is left in which to find a direction. Give weight to ordinary columns.")
    rows = np.argsort(table.fingerprints(table.columns, seed), kind="stable")[:FITTED_ROWS]
    if len(rows) < table.rows:
        notes.append(f"Directions were found in a sample of {len(rows):,} of the {table.rows:,} rows.")
    keys, points = coordinates(table, usable)
    start = points = points[:, rows] / (np.sqrt(points[:, rows].var(axis=1).mean()) or 1)
    groups, discounts = list(_groups(characteristics, rows, notes)), []
    for by_means, group in product((False, True) if mean_gaps else (False,), groups):
        direction, area = group.predict(points)
        direction = group.mean_gap(points) if by_means else direction
        if area < group.least_auc or np.linalg.norm(direction) < 1e-9:
            continue
        rest = project_out(points, [direction])
        if rest.var(axis=1).sum() < 1e-9:
            notes.append(f"A direction that predicts {group.name} was kept: without it, everybody would be the same.")
            continue
        points, entries = rest, zip(keys, direction / np.linalg.norm(direction), strict=True)
        terms = (Coefficient(column=name, level=level, value=float(f"{share:.9g}")) for (name, level), share in entries)
        discounts.append(Discount(name=group.name + (" (gap in means)" if by_means else ""), direction=in_order(terms)))
    notes += _result_notes(groups, start, points, len(discounts))
    return Metric(weights=weights, discounts=tuple(discounts), notes=(*metric.notes, *dict.fromkeys(notes)))


def _groups(characteristics: Sequence[Characteristic], rows: Ints, notes: list[str]) -> Iterator[_Group]:
    """The groups that are large enough among these rows. Each of the others adds to the ``notes``."""
    for characteristic in characteristics:
        codes = characteristic.codes[rows]
        classes = characteristic.classes  # of two, the second's direction is the first's
        for code, label in enumerate(classes[:1] if len(classes) == 2 else classes):
            name = label if characteristic.name in label.split() else f"{characteristic.name} = {label}"
            member, other = codes == code, (codes != code) & (codes >= 0)
            held_out = (member & (member.cumsum() % 3 == 1)) | (other & (other.cumsum() % 3 == 1))
            if min(member.sum(), other.sum()) < _FEWEST:
                notes.append(f"No direction was sought for {name}: it needs {_FEWEST} rows on each side.")
            else:
                yield _Group(name, member, (member | other) & ~held_out, held_out)


def _result_notes(groups: Sequence[_Group], start: Floats, end: Floats, discounted: int) -> Iterator[str]:
    """Sentences on how well the points predict each group, at the ``start`` and at the ``end``."""
    for group in groups:
        before = f"Held-out AUC for {group.name}: {group.predict(start)[1]:.2f} before discounting"
        if np.linalg.norm(group.mean_gap(end)) < 1e-9:  # a direction would be rounding error, and its AUC arbitrary
            yield f"{before}. After it the means are equal, so a regression finds no direction."
        else:
            yield f"{before}, {group.predict(end)[1]:.2f} after."
    left = end.var(axis=1).sum() / (start.var(axis=1).sum() or 1)
    yield f"Discounting leaves {left:.0%} of the weighted variance." if discounted else "No direction was discounted."
    yield "Only linear prediction was tried. A discounted direction may also carry what the decision needs."

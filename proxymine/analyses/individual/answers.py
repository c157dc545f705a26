"""Proposing weights from a person's answers about pairs of rows."""

from collections.abc import Iterator, Sequence

import numpy as np

from proxymine.analyses.individual.geometry import Floats, Geometry, Ints, bind_metric, make_geometry
from proxymine.data.export import as_csv, defuse
from proxymine.data.load import load_table
from proxymine.data.table import MISSING, Table
from proxymine.data.variables.arithmetic import quantities
from proxymine.errors import InputError, suggest
from proxymine.record.individual.results import Coefficient, Metric
from proxymine.settings.declared import Settings

FIRST, SECOND, ANSWER, TABLE = "first_row", "second_row", "distance", "table"
_PAIRS_EACH = 10
_CANDIDATES = 5000
_FOLDS = 5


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
    sheet = _load_answers(answers)
    shown = [name.removeprefix("first: ") for name in sheet.columns if name.startswith("first: ")]
    geometry = _unweighted(table, compare or shown)
    first, second, given = _answered_pairs(sheet, table)
    differences = np.column_stack(list(geometry.differences(first, second)))
    if len(given) <= len(geometry.sources):
        raise InputError(
            f"Answers given: {len(given)}. Weights to fit: {len(geometry.sources)}. Fill in {ANSWER!r} for more pairs."
        )
    if not differences.any(axis=0).all():
        name = geometry.sources[int(np.argmin(differences.any(axis=0)))]
        raise InputError(f"No answered pair differs in {name!r}.", "Add pairs that do, or leave it out of {compare}.")
    weights = _fit(differences, given, below=below)
    terms = (
        Coefficient(column=name, value=float(f"{w:.12g}")) for name, w in zip(geometry.sources, weights, strict=True)
    )
    notes = (*_fit_notes(differences, given, weights, sheet.rows, below=below), *sheet.notes)
    return Metric(weights=tuple(terms), notes=notes)


def _unweighted(table: Table, compare: Sequence[str]) -> Geometry:
    if not compare:
        raise InputError.of(
            "Name the columns on which people are compared, with {compare}. {}", suggest("", table.columns)
        )
    weights = tuple(Coefficient(column=name, value=1.0) for name in table.names(compare, "{compare}"))
    return make_geometry(bind_metric(Metric(weights=weights), table), table)


def _cell(table: Table, name: str, row: int) -> str:
    column = table.columns[name]
    if column.codes[row] == MISSING:
        return ""
    text = str(column.value(column.codes[row]))
    return text if column.ordered else defuse(text)


def _table_tag(table: Table) -> str:
    """A tag for the table that the questions came from. Its letters keep a spreadsheet from reading it as a number."""
    return f"sha256-{table.sha256[:12]}"


def _load_answers(answers: object) -> Table:
    sheet = load_table(answers, Settings())
    for name in (FIRST, SECOND, ANSWER):
        if name not in sheet.columns:
            raise InputError(f"The answers have no column {name!r}. They need {FIRST}, {SECOND} and {ANSWER}.")
        if sheet.columns[name].kind != "number" and len(sheet.columns[name].values):
            raise InputError(f"The answers' column {name!r} holds something other than numbers. Correct or clear it.")
    return sheet


def _answered_pairs(sheet: Table, table: Table) -> tuple[Ints, Ints, Floats]:
    """The two rows and the distance of each answered pair, once the sheet is checked against the table."""
    if TABLE in sheet.columns and set(sheet.columns[TABLE].values) - {_table_tag(table)}:
        raise InputError(
            f"The questions were drawn from another table than {table.name}, or from an earlier state of it. Name that "
            f"table or, if the rows are in the same order, delete the answers' column {TABLE!r}."
        )
    columns = (sheet.columns[name] for name in (FIRST, SECOND, ANSWER))
    lines = np.array([quantities(column)[column.codes] for column in columns])
    answered = ~np.isnan(lines[2])
    rows, given = lines[:2], lines[2]
    real = np.isin(rows, table.row_numbers).all(axis=0) & (rows[0] != rows[1])
    among = "of the pool" if table.pool else f"from 1 to {table.rows:,}"
    for sound, remedy in (
        (real, f"two different row numbers {among}"),
        ((given >= 0) & np.isfinite(given), "a finite distance of 0 or more"),
    ):
        if (answered & ~sound).any():
            raise InputError(f"Pair {np.argmax(answered & ~sound) + 1} of the answers needs {remedy}. Correct it.")
    first, second = np.searchsorted(table.row_numbers, rows[:, answered])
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

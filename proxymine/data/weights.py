"""Weights: for a survey, how many people each row stands for; in a table of counts, how many it is."""

from dataclasses import replace

import numpy as np

from proxymine.data.inference.skips import with_skip
from proxymine.data.limits import check_memory
from proxymine.data.table import Column, Table
from proxymine.data.variables.arithmetic import Floats, quantities
from proxymine.errors import InputError


def read_weights(column: Column) -> Floats:
    if column.kind != "number":
        raise InputError(f"The weights in {column.name!r} are not all numbers. Correct them, or name another column.")
    weights = quantities(column)[column.codes]
    if len(unusable := np.flatnonzero(~((weights >= 0) & (weights < 1e100)))):
        raise InputError(
            f"The weight in {column.name!r} is empty, negative or infinite in {len(unusable):,} of the rows, first in "
            f"row {unusable[0] + 1:,}. Correct those cells, or write 0 to leave a row out."
        )
    if not weights.any():
        raise InputError(f"Every weight in {column.name!r} is 0. Name another column with --weights.")
    return weights


def weight_notes(column: Column) -> list[str]:
    weights, notes = read_weights(column), []
    if (weights == weights.round()).all() and np.ptp(weights):
        notes.append(
            f"{column.name!r} was read as survey weights, so each row is one person's evidence. If it counts people, "
            "say so with --weight-kind counts."
        )
    if zeros := int((weights == 0).sum()):
        notes.append(f"{zeros:,} rows have a weight of 0, and add nothing to rates and strengths.")
    return notes


def expand_counts(table: Table, name: str) -> Table:
    """A row for each person, without the column of counts."""
    column = table.column(name, "--weights")
    counts = read_weights(column)
    if len(broken := np.flatnonzero(counts != counts.round())):
        raise InputError(
            f"Row {broken[0] + 1:,} of {column.name!r} holds {counts[broken[0]]:g}, which is no count of people. "
            "For survey weights, leave out --weight-kind."
        )
    if counts.sum() >= 2**31 - 1:
        raise InputError(f"The counts in {column.name!r} add up to over two billion. Audit a part of the table.")
    check_memory(table.name, int(counts.sum()) * 12 * len(table.columns))
    rows = np.repeat(np.arange(table.rows, dtype=np.int32), counts.astype(np.int64))
    kept = [place for place, other in enumerate(table.columns) if other != column.name]
    columns = {other: _expanded(table.columns[other], rows) for other in table.columns if other != column.name}
    return replace(table, columns=columns, frame=lambda: table.frame.iloc[rows, kept].reset_index(drop=True))


def _expanded(column: Column, rows: np.ndarray) -> Column:
    """A name that occurs once in a table of counts need be no ID."""
    expanded = column.at(rows)
    return with_skip(expanded, chosen=not column.skipped) if column.identifying or not column.skipped else expanded

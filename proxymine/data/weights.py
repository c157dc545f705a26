"""Survey weights: how many people each sampled person stands for."""

import numpy as np

from proxymine.data.table import Column, Table
from proxymine.data.variables.arithmetic import Floats, quantities
from proxymine.errors import InputError


def read_weights(column: Column) -> Floats:
    """Each row's weight. A blank, negative or infinite one is refused, and so are weights that are all 0."""
    if column.kind != "number":
        raise InputError(f"The weights in {column.name!r} are not all numbers. Correct them, or name another column.")
    weights = quantities(column)[column.codes]
    if len(unusable := np.flatnonzero(~((weights >= 0) & (weights < 1e100)))):
        raise InputError(
            f"The weight in {column.name!r} is empty, negative or infinite in {len(unusable):,} of the rows, first in "
            f"row {column.row_numbers()[unusable[0]]:,}. Correct those cells, or write 0 to leave a row out."
        )
    if not weights.any():
        raise InputError(f"Every weight in {column.name!r} is 0.", "Name another column with {weights}.")
    return weights


def weight_notes(column: Column) -> list[str]:
    zeros = int((read_weights(column) == 0).sum())
    return [f"{zeros:,} rows have a weight of 0, and add nothing to rates and strengths."] if zeros else []


def refuse_if_counts(table: Table, name: str) -> None:
    """Refuse whole-number weights beside rows that are all different combinations, since they may be counts."""
    weights = read_weights(table.columns[name])
    others = [other for other in table.columns.values() if other.name != name]
    combinations = all(
        other.kind == "category" or (other.values.dtype.kind == "i" and other.distinct <= 25) for other in others
    )
    whole = (weights == weights.round()).all() and np.ptp(weights)
    if whole and combinations and len(np.unique(table.fingerprints(other.name for other in others))) == table.rows:
        raise InputError(
            f"{name!r} holds whole numbers, and no two rows are alike, so the table could be one of counts.",
            "If each row is that many people, give {counts=}. If each is one sampled person, give "
            "{weight_kind=survey}.",
            name,
        )

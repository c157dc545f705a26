"""Finding the one person whom the user names."""

import numpy as np

from proxymine.data.table import MISSING, Table
from proxymine.errors import InputError
from proxymine.use.named import code_of
from proxymine.use.options import UseOptions


def find_claimant(table: Table, settings: UseOptions) -> tuple[int, str] | None:
    """The claimant's place in the table, and how the record names them."""
    number, wanted = settings.claimant_row, settings.claimant
    if number is not None:
        if wanted is not None:
            raise InputError("Both --claimant and --claimant-row are given. Keep one.")
        if not 1 <= number <= table.rows:
            raise InputError(f"--claimant-row cannot be {number}. The table's rows run from 1 to {table.rows:,}.")
        return number - 1, f"row {number}"
    if wanted is None:
        return None
    if settings.id is None:
        raise InputError("--claimant is an ID, so name its column with --id. Or give the row with --claimant-row.")
    column = table.column(settings.id, "--id")
    code = code_of(column, wanted)
    if code is None or code == MISSING:
        raise InputError(f"No row has {wanted!r} in column {column.name!r}. Check --claimant.")
    rows = np.flatnonzero(column.codes == code)
    if len(rows) > 1:
        listed = ", ".join(str(row + 1) for row in rows[:10]) + (", ..." if len(rows) > 10 else "")
        raise InputError(f"The claimant {wanted!r} has {len(rows):,} rows ({listed}). Choose one with --claimant-row.")
    return int(rows[0]), f"{column.name} = {wanted}"

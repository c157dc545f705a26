"""Checks the use test's settings against the table, and finds the claimant."""

import math

import numpy as np

from proxymine.data.table import MISSING, Table
from proxymine.data.values import code_of
from proxymine.errors import InputError
from proxymine.settings.declared import Settings
from proxymine.use.named import parse_comparator


def find_claimant(table: Table, options: Settings) -> tuple[int, str] | None:
    """The claimant's place in the table, and how the record names them."""
    number, wanted = options.claimant_row, options.claimant
    if number is not None:
        if wanted is not None:
            raise InputError("Both --claimant and --claimant-row are given. Keep one.")
        if table.sample:
            return int(np.searchsorted(table.sample.rows, number - 1)), f"row {number}"
        if not 1 <= number <= table.rows:
            raise InputError(f"--claimant-row cannot be {number}. The table's rows run from 1 to {table.rows:,}.")
        return number - 1, f"row {number}"
    if wanted is None:
        return None
    if options.id is None:
        raise InputError("--claimant is an ID, so name its column with --id. Or give the row with --claimant-row.")
    column = table.column(options.id, "--id")
    code = code_of(column, wanted)
    if code is None or code == MISSING:
        raise InputError(f"No row has {wanted!r} in column {column.name!r}. Check --claimant.")
    rows = np.flatnonzero(column.codes == code)
    if len(rows) > 1:
        listed = ", ".join(str(row + 1) for row in rows[:10]) + (", ..." if len(rows) > 10 else "")
        raise InputError(f"The claimant {wanted!r} has {len(rows):,} rows ({listed}). Choose one with --claimant-row.")
    return int(rows[0]), f"{column.name} = {wanted}"


def check_use_options(table: Table, options: Settings) -> None:
    """Raise ``InputError`` for a setting that cannot work. It is quick, so that it can come before the search."""
    if not 0 <= options.material_decisions <= 1:
        raise InputError(
            f"--material-decisions is a share from 0 to 1, such as 0.01, not {options.material_decisions}."
        )
    if not 0 <= options.material_score < math.inf:
        raise InputError(f"--material-score must be 0 or more, such as 0.05, not {options.material_score}.")
    if options.max_tested < 100:
        raise InputError(f"--max-tested must be 100 or more, not {options.max_tested}: fewer could show very little.")
    find_claimant(table, options)
    replaced: dict[tuple[str, int | None], str] = {}
    for text in options.comparators:
        for named in parse_comparator(text, table):
            if named.old == named.new:
                raise InputError(f"The comparator {text!r} changes nothing. Name two different values.")
            if (other := replaced.setdefault((named.column, named.old), text)) != text:
                raise InputError(f"The comparators {other!r} and {text!r} replace the same value. Keep one.")

"""Reads what the user says about the use tests, against the table: comparators and the claimant."""

from dataclasses import dataclass

import numpy as np

from proxymine.data.inference.declared import code_of
from proxymine.data.table import MISSING, Column, Table
from proxymine.errors import InputError, suggest
from proxymine.settings.declared import Settings

_FORM = "Write 'COLUMN: FROM -> TO', such as 'relationship: Husband -> Wife'."


@dataclass(frozen=True)
class NamedComparator:
    """A replacement that the user names, such as ``relationship: Husband -> Wife``, in one column's codes."""

    text: str
    column: str
    old: int | None
    """The code to be replaced. None stands for every value that meets the criterion."""
    new: int


def parse_comparator(text: str, table: Table) -> tuple[NamedComparator, ...]:
    """Read ``[COLUMN:] [FROM] -> TO``. Without a column, it applies to each that holds both values."""
    left, arrow, new = (part.strip() for part in text.replace("→", "->").partition("->"))
    if not arrow or not new or not left:
        raise InputError(f"Cannot read the comparator {text!r}. {_FORM}")
    # Names and values may hold colons themselves, so each colon is tried.
    for place in (place for place, character in enumerate(left) if character == ":"):
        name, old = left[:place].strip().strip("`"), left[place + 1 :].strip()
        if name in table.columns or name in table.merged:
            column = table.column(name)
            replaced = _required(column, old, text) if old else None
            return (NamedComparator(text, name, replaced, _required(column, new, text)),)
    pairs = [(column, code_of(column, left), code_of(column, new)) for column in table.features.values()]
    found = tuple(NamedComparator(text, column.name, a, b) for column, a, b in pairs if a is not None and b is not None)
    if not found and ":" in left:
        table.column(left.partition(":")[0].strip(), "{comparator}")
    if not found:
        raise InputError.of("No column holds both {!r} and {!r} (named by {comparator}). {}", left, new, _FORM)
    return found


def _required(column: Column, value: str, text: str) -> int:
    """The value's code in the column. If it has none, the error quotes the comparator ``text``."""
    code = code_of(column, value)
    if code is None:
        hint = "Name a value that occurs in it." if column.ordered else suggest(value, column.levels)
        raise InputError(f"Column {column.name!r} has no value {value!r} (named by the comparator {text!r}). {hint}")
    return code


def find_claimant(table: Table, settings: Settings) -> tuple[int, str] | None:
    """The claimant's place in the table, and how the record names them."""
    number, wanted = settings.claimant_row, settings.claimant
    if number is not None:
        if wanted is not None:
            raise InputError.of("Both {claimant} and {claimant_row} are given. Keep one.")
        if table.pool and number not in table.row_numbers:
            raise InputError.of("Row {:,} is not in the pool that {where} names. Check {claimant_row}.", number)
        if number not in table.row_numbers:
            raise InputError.of("{claimant_row} cannot be {}. The table's rows run from 1 to {:,}.", number, table.rows)
        return int(np.searchsorted(table.row_numbers, number)), f"row {number}"
    if wanted is None:
        return None
    if settings.id is None:
        raise InputError.of("{claimant} is an ID, so name its column with {id}. Or give the row with {claimant_row}.")
    column = table.column(settings.id, "{id}")
    code = code_of(column, wanted)
    if code is None or code == MISSING:
        raise InputError(f"No row has {wanted!r} in column {column.name!r}.", "Check {claimant}.")
    rows = np.flatnonzero(column.codes == code)
    if len(rows) > 1:
        listed = ", ".join(map(str, table.row_numbers[rows[:10]])) + (", ..." if len(rows) > 10 else "")
        raise InputError(
            f"The claimant {wanted!r} has {len(rows):,} rows ({listed}).", "Choose one with {claimant_row}."
        )
    return int(rows[0]), f"{column.name} = {wanted}"


def check_use_options(table: Table, settings: Settings) -> None:
    """Raise ``InputError`` for a setting that cannot work. It is quick, so that it can come before the search."""
    find_claimant(table, settings)
    replaced: dict[tuple[str, int | None], str] = {}
    for text in settings.comparators:
        for named in parse_comparator(text, table):
            if named.old == named.new:
                raise InputError(f"The comparator {text!r} changes nothing. Name two different values.")
            if (other := replaced.setdefault((named.column, named.old), text)) != text:
                raise InputError(f"The comparators {other!r} and {text!r} replace the same value. Keep one.")

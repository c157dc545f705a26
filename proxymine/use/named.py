"""Comparators that the user names, such as ``relationship: Husband -> Wife``."""

from dataclasses import dataclass

from proxymine.data.table import Column, Table
from proxymine.data.values import code_of
from proxymine.errors import InputError, suggest

_FORM = "Write 'COLUMN: FROM -> TO', such as 'relationship: Husband -> Wife'."


@dataclass(frozen=True)
class Named:
    text: str
    column: str
    old: int | None
    """The code to be replaced. None stands for every value that meets the criterion."""
    new: int


def parse_comparator(text: str, table: Table) -> tuple[Named, ...]:
    """Read ``[COLUMN:] [FROM] -> TO``. Without a column, it applies to each that holds both values."""
    left, arrow, new = (part.strip() for part in text.replace("→", "->").partition("->"))
    if not arrow or not new or not left:
        raise InputError(f"Cannot read the comparator {text!r}. {_FORM}")
    # Names and values may hold colons themselves, so each colon is tried.
    for place in (place for place, character in enumerate(left) if character == ":"):
        name, old = left[:place].strip().strip("`"), left[place + 1 :].strip()
        if name in table.columns or name in table.merged:
            column = table.column(name)
            return (Named(text, name, _required(column, old, text) if old else None, _required(column, new, text)),)
    pairs = [(column, code_of(column, left), code_of(column, new)) for column in table.features.values()]
    found = tuple(Named(text, column.name, a, b) for column, a, b in pairs if a is not None and b is not None)
    if not found and ":" in left:
        table.column(left.partition(":")[0].strip(), "--comparator")
    if not found:
        raise InputError(f"No column holds both {left!r} and {new!r} (named by --comparator). {_FORM}")
    return found


def _required(column: Column, value: str, text: str) -> int:
    code = code_of(column, value)
    if code is None:
        hint = "Name a value that occurs in it." if column.ordered else suggest(value, column.levels)
        raise InputError(f"Column {column.name!r} has no value {value!r} (named by the comparator {text!r}). {hint}")
    return code

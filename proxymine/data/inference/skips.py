"""Which columns cannot be searched. They keep their codes, since a setting or a user's rule may still name them."""

import re

from proxymine.data.table import Column

_FEWEST_ROWS = 20
"""With fewer, any column may be all distinct by chance."""
_DISTINCT_SHARE = 0.95
_UNLIKELY_REPEATS = 25
"""If values drawn at random from its range would repeat this often, a column with no repeat is no measurement."""
_ID_NAME = re.compile(
    r"(?i:(?:^|[\W_])(?:id|idx|uid|key|ref|no|nr|number|serial)\.?$|^id[\W_]|^(?:index|row|unnamed: \d+)$)|[a-z]I[dD]$"
)


def why_unvarying(column: Column) -> str | None:
    if not len(column.values):
        return "It is empty."
    if len(column.values) == 1 and not column.missing:
        return "Every row has the same value."
    return None


def why_identifier(column: Column) -> str | None:
    filled, distinct = len(column.codes) - column.missing, len(column.values)
    if filled < _FEWEST_ROWS or distinct < _DISTINCT_SHARE * filled:
        return None
    if column.kind == "category":
        return "It looks like an ID: hardly any two rows share a value."
    if column.kind != "number" or column.values.dtype.kind != "i":
        return None
    if _ID_NAME.search(column.name):
        return "It looks like an ID: it is named like one, and hardly any two rows share a value."
    # A measurement packed this tightly would repeat many of its values. Only a counter does not.
    span = int(column.values[-1]) - int(column.values[0])
    if span < 2 * filled or (distinct == filled and filled**2 > 2 * span * _UNLIKELY_REPEATS):
        return "It looks like an ID: its whole numbers count the rows."
    return None

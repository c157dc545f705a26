"""Refuses amounts that are not on one scale: pay by the hour beside pay by the year, or a 1 that stands for unknown.

Either can make a gap or hide one. Skewed amounts thin out gradually, while these leave a wide stretch empty.
"""

import numpy as np

from proxymine.data.store import Store
from proxymine.data.table import Column, Mask, Table
from proxymine.errors import InputError
from proxymine.harm.side import at_shares
from proxymine.notices import Notice, Setting, joined

SCORES_UP_TO = 100
"""Marks, percentages and probabilities may well be 0 or next to it, so they are not judged."""
TIMES_APART = 200
"""A year has more working days than this."""
FEW_ZEROS = 0.05
_NARROW = 10
_TOP_EARNERS = 2
_FEW = 3
_MOST_UNITS = 12


def refuse_mixed_amounts(store: Store, name: str) -> None:
    """Stop if some of a column's amounts lie far below the rest."""
    if (start := store.compute(_start_of_the_rest, store.column(name))) is not None:
        labels = [label for label, column in store.table.columns.items() if 1 < column.distinct <= _MOST_UNITS]
        store.compute(_refuse, store.columns([name, *labels]), name=name, labels=labels, start=start)


def _refuse(table: Table, name: str, labels: list[str], start: float) -> None:
    """Name the amounts below ``start``, their rows, and the first of the ``labels`` that tells them from the rest."""
    column = table.column(name)
    finite, low = np.isfinite(column.values), column.values < start
    # Many zeros are true ones, as in a column of bonuses, so they are not among the suspects.
    if column.counts[finite & (column.values <= 0)].sum() > FEW_ZEROS * column.counts[finite].sum():
        low &= column.values > 0
    numbers, highest = column.row_numbers()[np.append(low, False)[column.codes]], float(column.values[low][-1])
    rows = ", ".join(f"{row:,}" for row in numbers[:5]) + (", ..." if len(numbers) > 5 else "")
    where = f"{len(numbers):,} of the rows" + (f" ({rows})" if table.counts is None else "")
    values = [str(column.value(int(code))) for code in np.flatnonzero(low)] if low.sum() <= _FEW else []
    amounts = " or ".join(values) or f"at most {highest:,.10g}"
    cause = f"Column {name!r} is {amounts} in {where}, and otherwise starts at {start:,.10g}."
    if markers := [label for label in labels if label != name and _marks(table.column(label), column, start)]:
        cause += f" Column {markers[0]!r} tells the two apart."
    missing = joined(" ", (Setting("missing", f"{name}={value}") for value in values))
    unknown = Notice.of("If that stands for unknown, give {}. ", missing) if values else ""
    units = "If there are two units, such as hourly and yearly pay, convert them to one in the table. " * (highest > 0)
    raise InputError(cause, "{}{}If the amounts are right, give {keep=}.", unknown, units, name)


def _start_of_the_rest(column: Column) -> float | None:
    """The least amount above an empty stretch that is wider, as a ratio, than the spread of the amounts above it."""
    if column.kind != "number" or column.kept:
        return None
    finite = np.isfinite(column.values)
    values, people = column.values[finite].astype(np.float64), column.counts[finite]
    positive = values > 0
    zeros = people[~positive].sum() / max(people.sum(), 1)
    values, people = values[positive], people[positive]
    at_or_above = np.cumsum(people[::-1])[::-1]
    steps = np.where((at_or_above[1:] > _TOP_EARNERS) & (values[1:] > SCORES_UP_TO), values[1:] / values[:-1], 0)
    if len(steps) and steps.max() >= _NARROW:
        cut = int(steps.argmax()) + 1
        below = values[at_shares(people[:cut], 0.5)]
        tenth, above, ninetieth = values[cut + at_shares(people[cut:], [0.1, 0.5, 0.9])]
        if above >= TIMES_APART * below and steps.max() > ninetieth / tenth:
            return float(values[cut])
    if 0 < zeros <= FEW_ZEROS and values[0] > max(SCORES_UP_TO, values[at_shares(people, 0.5)] / _NARROW):
        return float(values[0])
    return None


def _marks(labels: Column, amounts: Column, start: float) -> bool:
    """Whether the labels tell the low amounts from the high ones, in all but a hundredth of either."""

    def tally(side: Mask) -> np.ndarray:
        return np.bincount(labels.codes[np.append(side, False)[amounts.codes]] + 1, minlength=labels.distinct + 1)

    low, high = tally(amounts.values < start), tally(amounts.values >= start)
    return bool(np.minimum(low, high).sum() <= min(low.sum(), high.sum()) / 100)

"""Finds the totals and subtotals among a table's rows. The word alone is not enough: a firm may be called Total."""

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from numpy.typing import NDArray

from proxymine.data.cells import Cells, to_numpy
from proxymine.data.inference.numbers import FIGURE, matching
from proxymine.data.table import Mask
from proxymine.errors import InputError

WORDS = "(?:grand |sub[- ]?)?(?:totals?|sum|summe|zwischensumme|(?:ins)?gesamt|totaal|totale|average|mean)"
_TOTAL = rf"(?i:\s*(?:.{{1,40}}\W)?{WORDS}\W*|\s*{WORDS}\W.{{0,40}})"
_ALL = r"(?i:\s*(?:all|both|overall|everyone)(?: .{1,30})?\s*)"
_MOST_LABELS = 100_000


def total_rows(columns: list[Cells], kept: Mask, name: str) -> Mask:
    """Those with such a label that either hold only figures and gaps besides, or add up to the other rows."""
    labelled = [cells for cells in columns if len(cells.distinct) <= _MOST_LABELS]
    totals, alls = (kept & _holding(labelled, pattern) for pattern in (_TOTAL, _ALL))
    if not (totals | alls).any():
        return totals
    blank, figure = (
        [matching(one.distinct, text)[one.codes] for one in columns] for text in (r"\s*", rf"\s*(?:{FIGURE})\s*")
    )
    rest = kept & ~totals
    lacking = np.any([gaps & (gaps[rest].sum() <= rest.sum() / 20) for gaps in blank], axis=0)
    bare = totals & lacking & (np.sum(blank, axis=0) + np.sum(figure, axis=0) >= len(columns) - 1)
    if rest.any() and bare.any() and (bare == totals).all():
        return bare
    amounts = [_amounts(cells) for cells, found in zip(columns, figure, strict=True) if found[kept].mean() > 0.5]
    for marked in (totals | alls, totals):
        if any(_miss(one, marked, kept & ~marked) < 1e-9 for one in amounts):
            return marked
    words = [cells.codes[kept] for cells, found in zip(columns, figure, strict=True) if not found[kept].all()]
    tabulated = not pd.DataFrame(np.transpose(words)).duplicated().any()
    if tabulated and any(_miss(one, totals, rest) < 0.1 for one in amounts):
        raise InputError(
            f"In {name}, {totals.sum():,} rows look like totals, first row {totals.argmax() + 1:,} of the data, but do "
            "not quite add up. Delete them, or give --skip-line for each. If they are data, give --skip-line 0."
        )
    return bare & rest.any()


def _holding(columns: list[Cells], pattern: str) -> NDArray[np.bool_] | np.bool_:
    found = ((matching(cells.distinct, pattern), cells.codes) for cells in columns)
    return np.any([meets[codes] for meets, codes in found if meets.any()], axis=0)


def _amounts(cells: Cells) -> NDArray[np.float64]:
    """Roughly: a mark before three digits sets off thousands, and any other is the decimal one."""
    bare = pc.replace_substring_regex(cells.distinct, r"[,.]([0-9]{3})\b|[^0-9,.-]", r"\1")
    numbers = pd.to_numeric(to_numpy(pc.replace_substring(bare, ",", ".")), errors="coerce")
    return np.nan_to_num(numbers.astype(np.float64))[cells.codes]


def _miss(amounts: NDArray[np.float64], marked: Mask, rest: Mask) -> float:
    """How far the marked rows are from counting the others a whole number of times, once for each level of total."""
    parts = amounts[rest]
    if not marked.any() or parts.max(initial=0) <= 1 or parts.min() < 0 or amounts[marked].mean() < 1.5 * parts.mean():
        return np.inf
    times = amounts[marked].sum() / parts.sum()
    return float(abs(times - max(round(times), 1)))

"""Finds the rows of totals and means that are printed in a list of people.

A total is a set of rows whose figures count all the others once, or once for each level of subtotal. The sums decide,
since a firm may be called Total.
"""

import re
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from proxymine.data.cells import Cells, to_numpy
from proxymine.data.inference.spellings import FIGURE, matching
from proxymine.data.table import Mask
from proxymine.data.totals import ALL_WORDS, MEAN_WORDS, SUM_WORDS, caption
from proxymine.data.variables.arithmetic import Floats
from proxymine.errors import InputError

MOST_NOTES = 10
"""The lines of remarks that may stand below a table."""
_FIGURE = rf"\s*(?:{FIGURE})\s*"
_SPREAD_WORDS = "min|max|minimum|maximum|lowest|highest|quartile|percentile|count|std|sd"
_MOST_CAPTIONS, _MOST_LEVELS, _FEWEST_PARTS = 2, 4, 3
_MOST_LABELS, _MOST_PRINTED = 100_000, 20_000
"""To save time, no word is sought among more labels, and only the usual words among more rows."""
_LEAST_SUM = 1000
"""Smaller sums agree by chance too often, so they decide only for one row that leaves a label empty."""


def summary_rows(columns: list[Cells], kept: Mask, name: str) -> Mask:
    """Mark the ``kept`` rows that hold the sum or the mean of the others, and refuse any that are in doubt."""
    rows, totals, suspects = _Rows(columns, kept), np.zeros_like(kept), list[Mask]()
    sums, alls, means, spreads = (
        kept & _captioned(columns, caption(words)) for words in (SUM_WORDS, ALL_WORDS, MEAN_WORDS, _SPREAD_WORDS)
    )
    for marked, unlabelled in ((sums | alls, False), (sums, False), *rows.like_an_end()):
        figures = rows.outsize(marked)
        if any(_sums_up(*pair, unlabelled=unlabelled) for pair in figures):
            totals, rows.kept, suspects = marked, kept & ~marked, []
            break
        if unlabelled and any(_nearly_sums_up(*pair) for pair in figures):
            suspects.append(marked)
    suspects += filter(rows.are_unlike_people, (marked & ~totals for marked in (sums, alls, means, spreads)))
    suspects += (marked for marked in rows.sharing_a_word() if any(_sums_up(*pair) for pair in rows.outsize(marked)))
    if suspects:
        raise InputError(
            f"In {name}, row {suspects[0].argmax() + 1:,} of the data looks like a total, but the sums leave it in "
            "doubt.",
            "Delete it and any like it, or give {skip_line} and each line number. If it is data, give {skip_line=0}.",
        )
    return totals


class _Rows:
    """A table of text, of which only the ``kept`` rows count."""

    def __init__(self, columns: list[Cells], kept: Mask) -> None:
        self.columns, self.kept = columns, kept

    @cached_property
    def _amounts(self) -> dict[Cells, list[Floats]]:
        """For each column, its distinct cells as numbers: read with a decimal point, and with a decimal comma."""
        amounts = {}
        for cells in self.columns:
            if (figures := matching(cells.distinct, _FIGURE)).any():
                digits = (pc.replace_substring_regex(cells.distinct, f"[^0-9{mark}-]", "") for mark in ".,")
                texts = (to_numpy(pc.replace_substring(bare, ",", ".")) for bare in digits)
                amounts[cells] = [np.where(figures, pd.to_numeric(bare, errors="coerce"), np.nan) for bare in texts]
        return amounts

    def _figures(self, marked: Mask) -> Iterator[list[tuple[Floats, Floats]]]:
        """For each column with figures in the marked rows: those and the other rows', in either reading."""
        for cells, readings in self._amounts.items() if marked.any() else ():
            pairs = [(numbers[cells.codes[marked]], numbers[cells.codes[self.kept & ~marked]]) for numbers in readings]
            pairs = [(totals[np.isfinite(totals)], parts[np.isfinite(parts)]) for totals, parts in pairs]
            if pairs := [pair for pair in pairs if len(pair[0]) and np.count_nonzero(pair[1]) >= _FEWEST_PARTS]:
                yield pairs

    def outsize(self, marked: Mask) -> list[tuple[Floats, Floats]]:
        """Each column's figures in the marked rows and in the rest. Empty if half the columns could be a person's."""
        columns = list(self._figures(marked))
        ordinary = sum(all(_could_be_a_persons(*pair) for pair in pairs) for pairs in columns)
        return [] if ordinary >= len(columns) / 2 else [pair for pairs in columns for pair in pairs]

    def _captions(self, row: int) -> list[Cells]:
        """The columns in which the row holds words."""
        return [cells for cells in self.columns if not re.fullmatch(f"{_FIGURE}|", cells.text(row))]

    def like_an_end(self) -> Iterator[tuple[Mask, bool]]:
        """The last or first row, and those with the same gaps, as subtotals have; and whether they lack a label."""
        rows = np.flatnonzero(self.kept)
        last = [row for row in rows[-MOST_NOTES:] if any(re.fullmatch(_FIGURE, own.text(row)) for own in self.columns)]
        for end in (row for row in (*last[-1:], rows[0]) if len(self._captions(row)) <= _MOST_CAPTIONS):
            gaps = {cells: self.kept & _meeting(cells, r"\s*") for cells in self.columns if not cells.text(end)}
            in_labels = (blank for cells, blank in gaps.items() if not matching(cells.distinct[:10], _FIGURE).any())
            unlabelled = [blank for blank in in_labels if blank.sum() < len(rows) / 2]
            yield from ((blank, True) for blank in unlabelled)
            if 1 < (alike := np.logical_and.reduce([self.kept, *gaps.values()])).sum() < len(rows) / 2:
                yield alike, False
            labels = (cells for cells in self._captions(end) if len(cells.distinct) <= len(rows) / 2 + 1)  # not names
            if gaps or any(cells.counts()[cells.codes[end]] == 1 for cells in labels):
                yield np.arange(len(self.kept)) == end, bool(unlabelled)

    def sharing_a_word(self) -> Iterator[Mask]:
        """Small sets of rows that share a word with the first or last row, as totals by group do in any language."""
        rows = np.flatnonzero(self.kept)
        for end in (rows[-1], rows[0]) if len(rows) <= _MOST_PRINTED else ():
            for cells in self._captions(end) if len(self._captions(end)) <= _MOST_CAPTIONS + 1 else ():
                words = cells.text(end).split()
                for word in dict.fromkeys((words[0], words[-1])):
                    marked = self.kept & to_numpy(pc.match_substring(cells.distinct, word))[cells.codes]
                    if 1 < marked.sum() <= len(rows) / 4:
                        yield marked

    def are_unlike_people(self, marked: Mask) -> bool:
        """Whether rows that hold a word such as Total or Max look more like summaries than like people."""
        rest = self.kept & ~marked
        if not 0 < marked.sum() <= rest.sum():
            return False
        labels = [cells for cells in self.columns if not _meeting(cells, rf"{_FIGURE}|\s*")[marked].all()]
        blanks = (_meeting(cells, r"\s*") for cells in self.columns)
        if np.any([blank[marked] & (blank[rest].mean() <= 0.05) for blank in blanks], axis=0).all():
            return len(labels) <= _MOST_CAPTIONS + 1 or bool(self.outsize(marked))
        if pd.DataFrame([cells.codes[marked] for cells in labels]).T.duplicated().any():
            return False  # a table has one total for each grouping
        pairs = (pair for pairs in self._figures(marked) for pair in pairs)
        if any(_exceeds(totals, parts) and totals.sum() > parts.sum() / 2 for totals, parts in pairs):
            return True
        # "Sales total" beside others of its kind is a caption. One "Kim Sum" is a name.
        before = r".*\W" if marked.sum() > 2 else "grand "
        new = [cells for cells in labels if not np.isin(cells.codes[marked], cells.codes[rest]).all()]
        bare = len(new) == 1 and _meeting(new[0], rf"(?i:(?:{before})?(?:{SUM_WORDS}|{MEAN_WORDS})\W*)")[marked].all()
        return bool(bare and len(labels) <= _MOST_CAPTIONS)


def _meeting(cells: Cells, pattern: str) -> Mask:
    return matching(cells.distinct, pattern)[cells.codes]


def _captioned(columns: list[Cells], pattern: str) -> Mask:
    """Mark the rows in which any cell matches the pattern."""
    rows = np.zeros(len(columns[0].codes), dtype=np.bool_)
    for cells in columns:
        if len(cells.distinct) <= _MOST_LABELS and (meets := matching(cells.distinct, pattern)).any():
            rows |= meets[cells.codes]
    return rows


def _exceeds(totals: Floats, parts: Floats) -> bool:
    """Whether the supposed totals are well above their parts."""
    return bool(totals.max() > parts.max() and totals.mean() >= 1.5 * parts.mean() > 0)


def _could_be_a_persons(totals: Floats, parts: Floats) -> bool:
    return bool(totals.max() < parts.max() and abs(totals[-1] - parts.mean()) > 0.5)


def _nearly_sums_up(totals: Floats, parts: Floats) -> bool:
    """Whether one row is within a tenth of the others' sum, as a total that is out of date would be."""
    total, *more = totals
    return bool(not more and total > 2 * np.abs(parts).max() and abs(total - parts.sum()) < total / 10)


def _sums_up(totals: Floats, parts: Floats, *, unlabelled: bool = False) -> bool:
    """Whether some amounts count the parts a whole number of times, once for each level of total, or are their mean."""
    if unlabelled and parts.std() > _LEAST_SUM:
        totals = totals[np.abs(totals - parts.mean()) > 0.5]
        if not len(totals):
            return True
    if parts.sum() <= (0 if unlabelled and len(totals) == 1 else _LEAST_SUM) or not _exceeds(totals, parts):
        return False
    times = totals.sum() / parts.sum()
    return bool(1 <= round(times) <= _MOST_LEVELS and abs(times - round(times)) < 1e-5)

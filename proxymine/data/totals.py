"""Finds what a table of counts works out from its own counts: rows of totals, and columns of rates or shares.

A level is one value of a column. The keys are the columns that tell rows apart. A stratum is the rows that are alike in
all keys but the one in question.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from math import comb
from typing import NamedTuple

import numpy as np
import pandas as pd

from proxymine.data.cells import quoted
from proxymine.data.table import MISSING, Column, Ints, Mask
from proxymine.data.variables.arithmetic import Floats, decimals, quantities
from proxymine.errors import InputError

SUM_WORDS = "(?:sub-?)?totals?|sum|(?:zwischen)?summe|(?:ins)?gesamt|totaal|totale"
MEAN_WORDS = "averages?|avg|means?|medians?|(?:standard|std?) ?dev(?:iation)?"
ALL_WORDS = "^(?:all|both|overall|everyone)|all$"
"""A row is skipped only if its word and its sums agree: a firm may be called Total, and a group may be half of all."""
_PART_WORDS = "of wh(?:ich|om)|thereof|davon|darunter|waarvan"
SURE, DOUBTFUL = 1e-3, 1e-2
"""If sums agree this seldom by chance, the total is skipped, or the run stops to ask."""
NEARLY = 0.03
ROUNDED_TO = (5, 10)
"""Statistical offices round every count to these. Rounder numbers are more often made up, and exact."""
_MOST_LEVELS = 12
"""Every set of this many levels is tried. Smaller levels count as one."""
_MOST_RATE_LEVELS = 10
"""A rate is sought for each level of a column that has no more than this."""


class Sum(NamedTuple):
    """A level whose counts are those of some other levels added up, or nearly."""

    level: int
    rows: Mask
    parts: frozenset[int]
    beside: frozenset[int]
    """The levels that stand beside it, whether they are parts of it or not."""
    chance: float


def total_rows(columns: Sequence[Column], counts: Ints) -> Mask:
    """The rows that count people again. ``counts`` has a row for each of the table's, and a column for each count."""
    keys, kept = key_columns(columns), np.ones(len(counts), dtype=np.bool_)
    blank = np.any([key.codes == MISSING for key in keys], axis=0)
    while True:
        refusals = []
        for column in (key for key in keys if not key.kept):
            strata = combinations([key for key in keys if key is not column], len(counts))
            sums = list(_sums(column.codes, strata, counts, kept))
            if (totals := _certain_totals(column, sums, blank)).any():
                kept &= ~totals
                break
            sums = sums or list(_subtotal_in_order(column.codes, strata, counts, kept))
            refusals += [_describe_possible_total(column, found, sums) for found in sums]
        else:
            if refusals:
                raise refusals[0]
            for column in (label for label in columns if not (label.kept or label.ordered)):
                _refuse_named_totals(column, keys, counts, kept, blank)
            return ~kept


def caption(words: str) -> str:
    """A pattern for a short label that holds one of these words."""
    return rf"(?i:\s*(?:.{{1,40}}\W)?(?:{words})(?:\W.{{0,40}})?)"


def _called(column: Column, words: str) -> list[int]:
    """The levels whose labels hold one of these words. "All other" and "Not at all" are ordinary levels."""
    pattern = re.compile(caption(words))
    labels = enumerate(map(str, column.values))
    return [level for level, label in labels if pattern.fullmatch(label) and not re.search("(?i)other|at all", label)]


def _refuse_named_totals(column: Column, keys: Sequence[Column], counts: Ints, kept: Mask, blank: Mask) -> None:
    """Stop at a level that is called a part of another, or is called a total or a mean and stands as one would."""
    if parts := [str(label) for label in column.values if re.search(rf"(?i)\b(?:{_PART_WORDS})\b", str(label))]:
        raise _doubt(column, f"{quoted(parts)} seems to count people whom another row counts too. If so, delete it.")
    means = _called(column, MEAN_WORDS)
    for level in _called(column, f"{SUM_WORDS}|{MEAN_WORDS}|{ALL_WORDS}"):
        own, rest = kept & (column.codes == level), kept & (column.codes != level)
        if not (own.any() and rest.any()):
            continue
        levels = _count_cells([column])
        strata = combinations([key for key in keys if _count_cells([column, key]) > levels], len(own))
        # Its parts may overlap, so a total need only exceed each. But a rating of Average often does that.
        beside = pd.DataFrame(counts[rest]).groupby(strata[rest]).agg("sum" if level in means else "max")
        largest = (counts[own] >= beside.reindex(strata[own]).fillna(beside.max()).to_numpy()).all()
        ordinary = rest & ~np.isin(column.codes, means)
        by_stratum = pd.DataFrame(counts[ordinary]).groupby(strata[ordinary])
        middles = (by_stratum.agg(measure).reindex(strata[own]).to_numpy() for measure in ("mean", "median"))
        is_mean = level in means and any(np.allclose(counts[own], middle, NEARLY, 1) for middle in middles)
        if largest or is_mean or blank[own].all() or (own[-1] and own.sum() == 1):
            cause = f"{str(column.values[level])!r} looks like a total or a mean, but is not the sum of the other rows."
            raise _doubt(column, f"{cause} If it is one, delete it, and add a row for any people whom it alone counts.")


def _doubt(column: Column, cause: str) -> InputError:
    where = f"In column {column.name!r}, {cause}"
    return InputError(where, "If every row counts different people, give {keep=}.", column.name)


def key_columns(columns: Sequence[Column]) -> list[Column]:
    """Just enough columns to tell the rows apart. Labels are preferred to numbers, and few values to many."""
    order = sorted(columns, key=lambda key: (key.kind != "number", key.values.dtype.kind != "f", -key.distinct))
    return _without_spare(columns, order)


def _without_spare(columns: Sequence[Column], dispensable: Sequence[Column]) -> list[Column]:
    """Drop each of the ``dispensable`` columns in turn, if the rest still tell the rows apart."""
    keys, different = list(columns), _count_cells(columns)
    for column in dispensable:
        if _count_cells(others := [key for key in keys if key is not column]) == different:
            keys = others
    return keys


def _count_cells(columns: Sequence[Column]) -> int:
    """How many combinations of their values occur."""
    return int(combinations(columns, columns[0].rows).max(initial=0)) + 1 if columns else 1


def combinations(columns: Sequence[Column], rows: int) -> Ints:
    """For each row, a number from 0 up that stands for its values in these columns."""
    codes = np.zeros(rows, dtype=np.int64)
    for column in columns:
        codes = pd.factorize(codes * (column.distinct + 1) + column.codes + 1)[0]
    return codes


def rounding_unit(counts: Ints) -> int:
    """The roundest number that divides every count."""
    return next(unit for unit in (1000, 100, 10, 5, 1) if not (counts % unit).any())


def _sums(codes: np.ndarray, strata: Ints, counts: Ints, kept: Mask) -> Iterator[Sum]:
    """Each level that is a sum of others in every stratum, largest first. A stratum is alike in the other columns."""
    sizes = pd.Series(counts[kept].sum(axis=1)).groupby(codes[kept]).sum().sort_values(ascending=False, kind="stable")
    levels, unit = sizes.index[:_MOST_LEVELS].tolist(), rounding_unit(counts)
    places = pd.Index(levels).get_indexer(codes) % (len(levels) + 1)  # the smaller levels share the last place
    members = [{level} for level in levels] + [set(sizes.index[_MOST_LEVELS:].tolist())]
    grid = np.zeros((len(members), strata.max() + 1, counts.shape[1]), dtype=np.int64)
    np.add.at(grid, (places[kept], strata[kept]), counts[kept])
    for place, level in enumerate(levels):
        own = kept & (codes == level)
        rows = own & np.isin(strata, strata[kept & ~own])
        if rows.any():
            cells = grid[:, np.unique(strata[rows])].reshape(len(grid), -1)
        else:  # no stratum has anything else, as when a grand total leaves its other labels blank
            rows, cells = own, grid.sum(axis=1)
        others = [other for other in range(len(cells)) if other != place and cells[other].any()]
        widths = np.array([len(members[other]) for other in others])
        if own.sum() >= (kept & ~own).sum() or not (fit := _best_fit(cells[place], cells[others], widths, unit)):
            continue
        chosen, chance = fit
        chance *= 1 if chosen.all() or not chosen.any() else len(levels)  # only the largest can hold all the rest
        everywhere = np.isin(strata[kept], strata[own]).all()
        if chance < DOUBTFUL or (everywhere and chosen.all()):
            beside = frozenset().union(*(members[other] for other in others))
            parts = frozenset().union(*(members[other] for other in np.array(others)[chosen]))
            yield Sum(level, rows, parts, beside, chance)


def _subtotal_in_order(codes: np.ndarray, strata: Ints, counts: Ints, kept: Mask) -> Iterator[Sum]:
    """Among too many levels to try every set, test whether the largest sums those printed just before or after."""
    sizes = pd.Series(counts[kept].sum(axis=1)).groupby(codes[kept], sort=False).sum()
    if len(sizes) <= _MOST_LEVELS:
        return
    place, level = int(sizes.argmax()), int(sizes.idxmax())
    for side in (sizes.iloc[:place].iloc[::-1], sizes.iloc[place + 1 :]):
        parts = side.index[side.cumsum() <= sizes.max()]
        own, summed = (kept & np.isin(codes, levels) for levels in ([level], parts))
        total, added = (pd.DataFrame(counts[rows]).groupby(strata[rows]).sum() for rows in (own, summed))
        chance = 2 * float((1 / np.maximum(total.to_numpy(), 1)).prod())
        if len(parts) > 1 and total.equals(added) and chance < DOUBTFUL:
            yield Sum(level, own, frozenset(parts), frozenset(parts), chance)


def _best_fit(total: Ints, others: Ints, widths: Ints, unit: int) -> tuple[Mask, float] | None:
    """The largest set of the ``others`` that adds up to the total, and roughly how often one would by chance.

    A count of n meets a given sum about once in n times, and more often if it is rounded.
    """
    size = np.maximum(total, 1)
    sets = (np.arange(2 ** len(others))[:, None] >> np.arange(len(others)) & 1).astype(np.bool_)
    slack = unit * np.sqrt(sets @ widths + 1) * (unit in ROUNDED_TO)  # 3.5 standard deviations of rounding
    close = np.abs(sets @ others.sum(axis=1) - total.sum()) <= slack * len(total)
    for chosen, allowed in sorted(zip(sets[close], slack[close], strict=True), key=lambda fit: -fit[0].sum()):
        miss = np.abs(others[chosen].sum(axis=0) - total).max()
        if miss <= allowed and widths[chosen].sum() > 1:
            chances = np.minimum((2 * miss + unit) / size, 1)
            in_step = np.linalg.matrix_rank(others[chosen]) == 1  # then all the sums agree if one does
            return chosen, (chances.min() if in_step else chances.prod()) * comb(len(others), int(chosen.sum()))
    # Suppressed cells leave a total a little off, and subtotals among very many levels count its people twice.
    for times, allowed in ((1, NEARLY * size), (2, slack[0])):
        if len(others) > times and (np.abs(others.sum(axis=0) - times * total) <= allowed).all():
            return np.zeros(len(others), dtype=np.bool_), float(np.minimum((2 * allowed + unit) / size, 1).prod())
    return None


def _certain_totals(column: Column, sums: Sequence[Sum], blank: Mask) -> Mask:
    """The rows of a total and of its subtotals, unless they leave a level unexplained, as last year's total would be.

    Each must be called a total, or have no name. Where a label is ``blank``, the sum need not be so unlikely.
    """
    called = {MISSING, *_called(column, f"{SUM_WORDS}|{ALL_WORDS}")} if sums else set()
    for total in (found for found in sums if found.level in called):
        subtotals = [found for found in sums if found.level in total.beside - total.parts and found.parts]
        explained = total.parts | {found.level for found in subtotals} == total.beside
        if total.parts and explained and total.chance < (DOUBTFUL if blank[total.rows].all() else SURE):
            return np.any([found.rows for found in (total, *subtotals) if found.level in called], axis=0)
    return np.zeros_like(blank)


def _describe_possible_total(column: Column, found: Sum, sums: Sequence[Sum]) -> InputError:
    def named(levels: set[int] | frozenset[int]) -> str:
        return quoted(["(blank)" if level == MISSING else str(column.value(level)) for level in levels], limit=5)

    outside = found.beside - found.parts - {other.level for other in sums}
    if not found.parts:
        cause = "look like totals, but the other rows do not quite add up to them"
    else:
        cause = f"are the sum of those for {named(found.parts)}" + (f", but not {named(outside)}" if outside else "")
    remedy = "If they are totals, delete them and any others that count the same people again, such as subtotals."
    return _doubt(column, f"the counts for {named({found.level})} {cause}. {remedy}")


class _Printed(NamedTuple):
    """A column's cells, the step to which they were rounded, and how far each may be from the figure behind it."""

    cells: Floats
    step: float
    slack: float

    @staticmethod
    def of(column: Column, unit: int) -> "_Printed":
        cells = np.nan_to_num(quantities(column), nan=np.nan, posinf=np.nan, neginf=np.nan)[column.codes]
        step = 10.0 ** -decimals(quantities(column))
        # A ratio is often taken from rates that were rounded. Small whole numbers, such as grades, must fit closely.
        whole = min(2 * unit if unit > 1 else 0.5, float(np.ptp(column.values)) / 10)
        return _Printed(cells, step, step if step < 1 else whole)


def derived_columns(columns: Sequence[Column], people: Ints) -> set[str]:
    """The columns of numbers that no row needs to tell it from another, and that follow from the counts."""
    keys = key_columns(columns)
    spare = [column for column in columns if column.kind == "number" and column not in keys and column.distinct > 1]
    spare = [column for column in spare if column.values.tolist() != [0, 1]]  # not a dummy
    printed = {column.name: _Printed.of(column, rounding_unit(people)) for column in spare}
    found: set[str] = set()
    for summed in keys if spare else ():
        others = [key for key in keys if key is not summed]
        groupings = [[], *([key] for key in others), *([key for key in others if key is not out] for out in others)]
        coded = (combinations(grouping, len(people)) for grouping in groupings)
        useful = (codes for codes in coded if codes.max() + 1 <= len(people) * 2 / 3)  # others are mostly of one row
        groups = [(codes, np.flatnonzero(codes == np.bincount(codes).argmax())[:20]) for codes in useful]
        for figure in _figures(summed, combinations(others, len(people)), people):
            found |= {name for name, cells in printed.items() if _follows(cells, figure, groups)}
    # Beside such figures, fractions that vary with the same labels are more of them: differences, z-scores, p-values.
    spans = {column.name: _varies_with(column, keys) for column in spare if found}
    fractions = [column.name for column in spare if column.values.dtype.kind == "f"]
    return found | {name for name in fractions if any(spans[name] >= spans[figure] for figure in found)}


def row_figures(columns: Sequence[Column], protected: Collection[str], printed_rows: int) -> set[str]:
    """The spare columns with a figure of their own for each group in each cell, such as a rank or "131 (35%)".

    A figure that is the same for all the groups in a place, such as its rent, is a fact about its people.
    """
    order = sorted((column for column in columns if column.name not in protected), key=lambda key: -key.distinct)
    keys, found = _without_spare(columns, order), set()
    for column in order:
        if column in keys or 2 * sum(bool(re.search(r"\d", str(value))) for value in column.values) <= column.distinct:
            continue
        span = _varies_with(column, keys)
        cells = _count_cells([key for key in keys if key.name in span])
        # Ties are allowed for: each best-treated group has a shortfall of 0.
        own = column.distinct == printed_rows or (len(span) > 1 and column.distinct >= max(cells / 3, 3))
        if own and span.intersection(protected):
            found.add(column.name)
    return found


def _varies_with(column: Column, keys: Sequence[Column]) -> set[str]:
    """The keys without which the others do not settle its value."""
    without = {out.name: [key for key in keys if key is not out] for out in keys}
    return {name for name, others in without.items() if _count_cells([*others, column]) > _count_cells(others)}


def _figures(summed: Column, strata: Ints, people: Ints) -> Iterator[Floats]:
    """For each row: its stratum's total over this column, and each part of that as a count and as a rate."""
    total = np.bincount(strata, people)[strata]
    levels = range(summed.distinct if summed.distinct <= _MOST_RATE_LEVELS else 0)
    yield total.astype(np.float64)
    for part in (people, *(np.bincount(strata, people * (summed.codes == level))[strata] for level in levels)):
        yield part.astype(np.float64)
        yield part / total


def _follows(printed: _Printed, figure: Floats, groupings: Sequence[tuple[Ints, Ints]]) -> bool:
    """Whether the column is the figure in percent, or is in proportion to it within some groups of rows.

    A share of any total is in proportion to its count, and a ratio to any reference is in proportion to its rate.
    Each grouping is each row's group, and a few rows of the largest, which are enough to rule most figures out.
    """
    cells, step, slack = printed
    if not (np.abs(cells - 100 * figure) > step / 2 + 1e-9).any():
        return True
    # The least and the greatest factor that would turn each row's figure into its cell.
    least, most = ((cells + error) / np.maximum(figure, 1e-12) for error in (-slack, slack))
    for codes, probe in groupings:
        if not least[probe].max() > most[probe].min():
            within = pd.DataFrame({"least": least, "most": most, "cell": cells}).groupby(codes)
            proportional = not (within["least"].max() > within["most"].min()).any()
            if proportional and (within["cell"].nunique() > 1).mean() >= 0.5:
                return True
    return False

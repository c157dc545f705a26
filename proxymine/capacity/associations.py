"""Whole columns: each one's association with each protected column, and which of them follow each other."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from proxymine.capacity.results import Association, Crosstab, Proxy
from proxymine.data.store import Handle, Store
from proxymine.data.table import MISSING, Column, Ints, Table
from proxymine.data.variables.arithmetic import Floats, quantities
from proxymine.rules.bins import even_starts
from proxymine.rules.cover import covered
from proxymine.rules.groups import Characteristic
from proxymine.rules.rule import Rule

EXACT_VALUES = 32  # a column of numbers with more distinct values is counted in bins
BINS = 10
SHOWN_LEVELS = 60
COPY_AGREEMENT = 0.99
COPY_LEVELS = 2  # times the protected column's
RELATED = 0.45
"""Two unrelated proxies that each cover half of one sex correlate by a third."""
FEW, WITHIN_GROUPS = 3, 0.2
"""So few columns are told apart if they correlate less than this inside the groups. More are one story all the same."""
SAMPLE = 5000
Sets = tuple[tuple[str, ...], ...]


def associate(column: Column, characteristic: Characteristic, protected: Column) -> Association:
    """Mutual information, Cramér's V and correlations of a column with a characteristic.

    Missing cells count as one more level, and rows with no protected value are left out. ``protected`` is the
    characteristic's first column.
    """
    column = column.pooled()
    level_of_code, labels = _levels(column)
    codes, classes, rows = _pairs(column, characteristic.codes, len(characteristic.classes))
    counts = np.zeros((len(labels), len(characteristic.classes)), dtype=np.int64)
    np.add.at(counts, (level_of_code[codes], classes), rows)
    information, entropy = mutual_information(counts)
    pearson, spearman = _correlations(column, characteristic, protected)
    return Association(
        protected=characteristic.name,
        column=column.name,
        mutual_information=information,
        normalised_mutual_information=information / entropy if entropy else 0.0,
        cramers_v=cramers_v(counts),
        pearson=pearson,
        spearman=spearman,
        binned=len(labels) <= len(column.values),
        contingency=_crosstab(counts, labels, characteristic),
    )


def _pairs(column: Column, others: NDArray[np.int32], size: int) -> tuple[Ints, Ints, Ints]:
    """Each pair of codes that occurs, and its rows. Only the column's may be missing; the other's are below ``size``.

    The pairs are sorted, so that rounding in sums over them does not depend on row order.
    """
    places, cells = pd.factorize((column.codes.astype(np.int64) + 1) * (size + 1) + others + 1, sort=True)
    rows = np.bincount(places, column.row_counts).astype(np.int64)
    codes, other_codes = np.divmod(cells, size + 1)
    known = other_codes > 0
    return codes[known] - 1, other_codes[known] - 1, rows[known]


def mutual_information(counts: Ints) -> tuple[float, float]:
    """A contingency table's mutual information, and the entropy of its columns' variable, both in nats."""
    joint = counts / counts.sum()
    across = joint.sum(axis=0)
    information = special.rel_entr(joint, np.outer(joint.sum(axis=1), across)).sum()
    return max(float(information), 0.0), float(special.entr(across).sum())


def cramers_v(counts: Ints) -> float:
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)].astype(float)
    if min(counts.shape) < 2:
        return 0.0
    phi_squared = (counts**2 / np.outer(counts.sum(axis=1), counts.sum(axis=0))).sum() - 1
    return float(np.sqrt(np.clip(phi_squared / (min(counts.shape) - 1), 0, 1)))


def is_copy(column: Column, protected: Column) -> bool:
    """Whether the column is the protected one recoded: it has about as many values, and all but determines it."""
    width, known = len(protected.values), protected.filled
    if not width / 2 <= len(column.values) <= min(COPY_LEVELS * width, known / 4):
        return False
    codes, _, counts = _pairs(column, protected.codes, width)
    best = np.zeros(len(column.values) + 1, dtype=np.int64)
    np.maximum.at(best, codes, counts)
    errors, blind_errors = counts.sum() - best.sum(), counts.sum() - protected.counts.max()
    # The second test is for a protected column that is itself nearly constant.
    return bool(errors <= (1 - COPY_AGREEMENT) * counts.sum() and errors < blind_errors / 10)


def _levels(column: Column) -> tuple[Ints, list[str]]:
    """A level for each code, with the missing code last, and the levels' names."""
    size = len(column.values)
    if column.kind == "text":  # whole texts are nearly unique, and would repeat people's words in the record
        return np.append(np.zeros(size, dtype=np.int64), 1), ["(any text)", "(missing)"]
    starts = even_starts(column.counts, BINS - 1) if column.ordered and size > EXACT_VALUES else np.arange(size)
    labels = [
        str(column.value(start)) if stop - start == 1 else f"{column.value(start)} to {column.value(stop - 1)}"
        for start, stop in zip(starts.tolist(), [*starts[1:].tolist(), size], strict=True)
    ]
    return np.append(np.searchsorted(starts, np.arange(size), side="right") - 1, len(starts)), [*labels, "(missing)"]


def _crosstab(counts: Ints, labels: list[str], characteristic: Characteristic) -> Crosstab:
    """The contingency table for the record, with the rarest levels pooled."""
    sizes = counts.sum(axis=1)
    commonest = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    shown, rest = np.sort(commonest[:SHOWN_LEVELS]), commonest[SHOWN_LEVELS:]
    rows, names = counts[shown].tolist(), [labels[level] for level in shown]
    if len(rest):
        rows.append(counts[rest].sum(axis=0).tolist())
        names.append(f"({len(rest):,} rarer levels)")
    return Crosstab(levels=tuple(names), classes=characteristic.classes, counts=tuple(map(tuple, rows)))


def _correlations(column: Column, characteristic: Characteristic, protected: Column) -> tuple[float | None, ...]:
    """Pearson's and Spearman's correlations, or None unless both columns have an order. Two levels count as 0 and 1."""
    banded = characteristic.groups[0].shape != "level"
    if characteristic.estimated or len(characteristic.columns) > 1 or not (banded or len(protected.values) == 2):
        return None, None
    if not (column.ordered or (column.kind == "category" and len(column.values) == 2)):
        return None, None
    own, others, weights = _pairs(column, protected.codes, len(protected.values))
    known = own != MISSING
    pair, weights = ((column, own[known]), (protected, others[known])), weights[known]
    pearson = _pearson(*(quantities(side)[codes] if side.ordered else codes for side, codes in pair), weights=weights)
    return pearson, _pearson(*(_ranks(codes, weights) for _, codes in pair), weights=weights)


def _ranks(codes: Ints, weights: Ints) -> Floats:
    """Each code's mid-rank, where each entry stands for ``weights`` rows."""
    counts = np.bincount(codes, weights)
    return (np.cumsum(counts) - counts / 2)[codes]


def _pearson(*sides: NDArray[Any], weights: Ints) -> float | None:
    """The weighted correlation of two arrays, or None if either is constant or not finite."""
    if len(weights) < 2 or not all(np.isfinite(side).all() and side.min() < side.max() for side in sides):
        return None
    covariance = np.cov([side / np.abs(side).max() for side in sides], aweights=weights)
    spread = np.sqrt(covariance.diagonal().prod())
    return float(np.clip(covariance[0, 1] / spread, -1, 1)) if spread else None


def related_columns(store: Store, proxies: Sequence[Proxy], characteristic: Handle, people: Handle) -> Sets:
    """Sets of two or more correlated columns, among those in one characteristic's rules."""
    conditions: dict[str, Rule] = {}
    for proxy in sorted(proxies, key=lambda proxy: (len(proxy.capacity.parts), -proxy.capacity.mutual_information)):
        for name in proxy.capacity.rule.columns:
            conditions.setdefault(name, proxy.capacity.rule.on(name))
    signals = [store.submit(_signal, store.columns([name]), people, rule=rule) for name, rule in conditions.items()]
    return store.compute(_correlated_sets, signals, characteristic, people, names=list(conditions)) if signals else ()


def _signal(table: Table, people: Ints, rule: Rule) -> Floats:
    """A column as standardised numbers for a sample of people: its values, or else whether each meets its rule."""
    column, rows = table.column(rule.columns[0]), people[:SAMPLE]
    values = quantities(column)[column.codes[rows]] if column.ordered else np.full(len(rows), np.nan)
    finite = np.isfinite(values)
    if finite.mean() > 0.9:
        values = np.clip(values, *np.quantile(values[finite], (0.002, 0.998), method="nearest"))
        values = np.where(finite, values, np.median(values[finite])) / (np.abs(values[finite]).max() or 1)
    else:
        values = covered(rule, table)[rows].astype(np.float64)
    return (values - values.mean()) / (values.std() or 1)


def _correlated_sets(signals: list[Floats], characteristic: Characteristic, people: Ints, names: list[str]) -> Sets:
    """Cluster the columns. A small cluster must also hold within the groups, since any two strong proxies correlate."""
    classes = np.unique(characteristic.codes[people[:SAMPLE]], return_inverse=True)[1]
    by_name, found = dict(zip(names, signals, strict=True)), []

    def within_groups(signal: Floats) -> Floats:
        residual = signal - (np.bincount(classes, signal) / np.bincount(classes))[classes]
        return np.asarray(residual / max(residual.std(), 1e-6))

    for members in _leader_clusters(signals, names, RELATED):
        residuals = [within_groups(by_name[name]) for name in members]
        exact = any(residual.std() < 0.5 for residual in residuals)  # a copy of the characteristic leaves nothing
        found += [members] if len(members) > FEW or exact else _leader_clusters(residuals, members, WITHIN_GROUPS)
    return tuple(found)


def _leader_clusters(signals: Sequence[Floats], names: Sequence[str], least: float) -> list[tuple[str, ...]]:
    """Clusters of two or more, where each signal joins the first whose sum it correlates with by over ``least``."""
    sets: list[tuple[list[str], Floats]] = []
    for name, signal in zip(names, signals, strict=True):
        for members, total in sets:
            if abs(together := (signal * total).mean()) > least * total.std():
                members.append(name)
                total += np.sign(together) * signal
                break
        else:
            sets.append(([name], signal.copy()))
    return [tuple(members) for members, _ in sets if len(members) > 1]

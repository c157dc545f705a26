"""Finds the proxies' columns that are correlated with each other, such as noisy copies of one proxy."""

from collections.abc import Sequence

import numpy as np

from proxymine.capacity.people import Rows
from proxymine.capacity.results import Proxy
from proxymine.data.store import Handle, Store
from proxymine.data.table import Table
from proxymine.data.variables.arithmetic import Floats, quantities
from proxymine.rules.cover import covered
from proxymine.rules.groups import Characteristic
from proxymine.rules.rule import Rule

RELATED = 0.45
"""Two unrelated proxies that each cover half of one sex correlate by a third."""
FEW, WITHIN_GROUPS = 3, 0.2
"""So few columns are told apart if they correlate less than this inside the groups. More are one story all the same."""
SAMPLE = 5000
Sets = tuple[tuple[str, ...], ...]


def related_columns(store: Store, proxies: Sequence[Proxy], characteristic: Handle, people: Handle) -> Sets:
    """Sets of two or more correlated columns, among those in one characteristic's rules."""
    conditions: dict[str, Rule] = {}
    for proxy in sorted(proxies, key=lambda proxy: (len(proxy.capacity.parts), -proxy.capacity.mutual_information)):
        for name in proxy.capacity.rule.columns:
            conditions.setdefault(name, proxy.capacity.rule.on(name))
    signals = [store.submit(_signal, store.columns([name]), people, rule=rule) for name, rule in conditions.items()]
    return store.compute(_correlated_sets, signals, characteristic, people, names=list(conditions)) if signals else ()


def _signal(table: Table, people: Rows, rule: Rule) -> Floats:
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


def _correlated_sets(signals: list[Floats], characteristic: Characteristic, people: Rows, names: list[str]) -> Sets:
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

"""Gives a table its variables: those that the user declares, and those that its columns show.

A variable is columns that must change together: the dummies of one category (one-hot), columns that restate each other
(linked), or a column that follows from a code (lookup), from cuts of a number (band) or from a formula.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proxymine.data.names import find_name
from proxymine.data.results import Variable
from proxymine.data.store import Store
from proxymine.data.table import MISSING, Column, Table, table_of
from proxymine.data.variables.arithmetic import Formula, quantities, quote
from proxymine.data.variables.formulas import find_formulas
from proxymine.data.variables.lookups import find_lookups
from proxymine.data.variables.onehot import OneHotFinder, is_switch, merge, with_stem
from proxymine.data.words import fold_label
from proxymine.errors import InputError
from proxymine.settings.declared import Settings

SAMPLE_ROWS = 20_000
"""Relations other than one-hot are sought in this many rows."""
DECLARED_FIT = 0.9


def find_variables(store: Store, options: Settings) -> None:
    """Add to the store's table its one-hot variables, and then its linked columns, lookups, bands and formulas."""
    table = store.table
    named = [part for text in options.protected for part in ([text] if text in table.columns else text.split("+"))]
    protected, stems = _columns_among(named, table)
    ignored = _columns_among([*options.ignore, options.id or ""], table)[0]
    separate, separate_variables = _columns_among(options.separate, table)
    declared = [_declaration(text, table) for text in options.linked]
    if both := sorted(separate.intersection(name for variable in declared for name in variable.tied)):
        raise InputError.of("{!r} is named both by {linked} and by {separate}. Choose one.", both[0])

    switches = [name for name, column in table.columns.items() if name not in separate and is_switch(column)]
    rows = store.columns(switches) if table.counts is None else store.sample(store.shuffled(0))
    linked = [variable.columns for variable in declared if variable.kind == "linked"]
    finder = store.submit(OneHotFinder, rows, switches=switches, protected=protected, taken=set(table.columns))
    one_hots = store.compute(OneHotFinder.find, finder, stems=sorted(stems), declared=linked, ignored=ignored)
    for name in {find_name(name, [*table.columns, *one_hots], "{separate}") for name in separate_variables}:
        separate.update(one_hots.pop(name).columns)
    merged = {name: store.submit(merge, store.columns(own.columns), variable=own) for name, own in one_hots.items()}
    store.add_variables(list(one_hots.values()), merged)

    table = store.table
    ids = [store.column(table.column(options.id, "{id}").name)] if options.id else []
    people = store.submit(_sample_rows, store.shuffled(0), *ids)
    wanted = {*table.features, *(name for variable in declared if variable.formula for name in variable.tied)}
    sample = [store.submit(Column.at, store.column(name), people) for name in sorted(wanted - separate)]
    declared = [variable for variable in declared if variable.columns not in (own.columns for own in one_hots.values())]
    stems = set(map(fold_label, stems))
    protected = {*map(table.feature_of, protected), *(name for name in one_hots if fold_label(name) in stems)}
    relations = store.compute(_find_relations, sample, declared=declared, protected=protected, ignored=ignored)
    # An ignored result, such as a decision, does not tie its inputs together.
    derived = [relation for relation in relations if relation.kind != "linked" and relation.name in ignored]
    inputs = Counter(relation.name for relation in derived for _ in relation.columns)
    store.add_variables([replace(own, inputs_apart=own in derived and inputs[own.name] > 1) for own in relations], {})


def _columns_among(names: Iterable[str], table: Table) -> tuple[set[str], set[str]]:
    """The names that are columns, in the table's spelling, and the rest, which may yet be variables."""
    columns, rest = set(), set()
    for name in filter(None, (name if name in table.columns else name.strip() for name in names)):
        try:
            columns.add(find_name(name, table.columns, ""))
        except InputError:
            rest.add(name)
    return columns, rest


def _declaration(text: str, table: Table) -> Variable:
    """Read ``COL,COL`` or ``COL = FORMULA``."""
    parts = [name if name in table.columns else name.strip() for name in text.split(",")]
    result, equals, formula = (part.strip() for part in text.partition("="))
    if equals and _columns_among(parts, table)[1]:
        name, inputs = table.column(result.strip("`"), "{linked}").name, Formula(formula).columns
        for written in (name, *inputs):
            if (column := table.column(written, "{linked}")).name != written:
                raise InputError(f"In the formula {text!r}, write {quote(column.name)} exactly.")
            if not column.ordered:
                raise InputError(f"The formula {text!r} needs numbers, and {written!r} holds none. Write COL,COL.")
        if not inputs or name in inputs:
            raise InputError(f"The formula {text!r} must work out one column from others, as in 'rate = pay / hours'.")
        return Variable(kind="formula", name=name, columns=inputs, formula=formula, declared=True)
    names = sorted({column for part in parts for column in _named_by(part, table)})
    if len(names) < 2:
        raise InputError.of("{linked} needs two or more columns, as in COL,COL, or a formula, not {!r}.", text)
    return Variable(kind="linked", name=names[0], columns=tuple(names), declared=True)


def _named_by(name: str, table: Table) -> list[str]:
    """A column, or the dummies that share this stem."""
    dummies = [] if _columns_among([name], table)[0] else with_stem(name, table.columns)
    return [dummy for dummy in dummies if is_switch(table.columns[dummy])] or [table.column(name, "{linked}").name]


def _sample_rows(shuffled: NDArray[np.int32], ids: Column | None = None) -> NDArray[np.int32]:
    """A random sample with one row for each person, since whatever is fixed for a person seems to decide the rest."""
    return (shuffled if ids is None else first_of_each(shuffled, ids))[:SAMPLE_ROWS].copy()


def first_of_each(rows: NDArray[np.int32], ids: Column) -> NDArray[np.int32]:
    """The first of these rows for each ID, and all that have none."""
    people = ids.codes[rows]
    return rows[(people == MISSING) | ~pd.Index(people).duplicated()]


def _find_relations(
    columns: Sequence[Column], declared: Sequence[Variable], protected: Collection[str], ignored: Collection[str]
) -> list[Variable]:
    """The declared variables, once checked, with the linked columns, lookups, bands and formulas in this sample."""
    if len(columns) < 2:
        return list(declared)
    sample = table_of(*columns)
    stated = [variable for variable in declared if variable.kind == "formula"]
    for variable in stated:
        _check_fit(variable, sample)
    formulas = find_formulas(sample, protected, ignored, stated)
    if circular := [variable for variable in stated if variable not in formulas]:
        raise InputError.of("{linked} gives {!r} two formulas, or a circular one. Keep one.", circular[0].name)
    named = [variable for variable in declared if variable.kind == "linked"]
    # A formula says more than a lookup between the same two columns does.
    in_formulas = {frozenset((formula.name, name)) for formula in formulas for name in formula.columns}
    found = [
        variable
        for variable in find_lookups(sample, protected, ignored)
        if replace(variable, declared=True) not in named
        and (variable.kind == "linked" or frozenset(variable.tied) not in in_formulas)
    ]
    return [*named, *found, *formulas]


def _check_fit(variable: Variable, sample: Table) -> None:
    """Refuse a declared formula that misses by over a tenth of a standard deviation in too many rows."""
    columns = (sample.columns[name] for name in variable.tied)
    numbers = {column.name: quantities(column)[column.codes] for column in columns}
    actual, predicted = numbers[variable.name], Formula(str(variable.formula))(numbers)
    both = np.isfinite(actual) & np.isfinite(predicted)
    close = np.abs(actual[both] - predicted[both]) <= (actual[both].std() / 10 if both.any() else 0)
    if close.sum() < DECLARED_FIT * max(len(close), 1):
        stated = f"{variable.name} = {variable.formula}"
        cause = f"{stated} holds in only {close.sum():,} of {len(close):,} rows tried."
        raise InputError(cause, "Correct the formula in {linked}, or write COL,COL to change the columns together.")

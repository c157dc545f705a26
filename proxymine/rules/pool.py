"""The pool: the rows that ``--where`` names. A table is typed once to find them, and again as if they were all."""

from dataclasses import replace
from functools import partial
from typing import Any

from proxymine.data.load import load_table
from proxymine.data.store import Handle, Store
from proxymine.data.table import Mask, Table
from proxymine.data.variables.find import find_variables
from proxymine.errors import InputError
from proxymine.rules.bind import bind_rule
from proxymine.rules.cover import covered
from proxymine.rules.text import parse_rule
from proxymine.settings.declared import Settings


def load_pool(data: Any, settings: Settings) -> Table:
    """Read a table in this process, and keep the rows of the pool if the settings name one."""
    return load_table(data, settings, None if settings.where is None else partial(_find_here, settings=settings))


def find_pool(whole: Store, settings: Settings) -> Handle[Mask]:
    """For each row of the whole table, whether it is in the pool."""
    text = settings.where or ""
    names = parse_rule(text).columns
    if not set(names) <= set(whole.table.columns):
        find_variables(whole, replace(settings, protected=(*settings.protected, *names)))  # for one-hot variables
    return whole.submit(_rows_meeting, whole.columns(whole.table.names(names, "{where}")), text=text)


def _find_here(whole: Table, settings: Settings) -> Mask:
    store = Store(whole)
    return store.gather(find_pool(store, settings))


def _rows_meeting(table: Table, text: str) -> Mask:
    rows = covered(bind_rule(parse_rule(text), table), table)
    if not rows.any():
        raise InputError.of("No row meets {where} {!r}, so the pool is empty. Widen the rule.", text)
    return rows

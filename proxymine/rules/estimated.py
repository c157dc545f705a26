"""Groups that are known only as probabilities, as from a surname and an address."""

import re
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from proxymine.data.table import MISSING, Table
from proxymine.data.variables.arithmetic import quantities
from proxymine.errors import InputError
from proxymine.rules.groups import Characteristic, Group

GOLDEN = (5**0.5 - 1) / 2
REST = "everyone else"
ROUNDING = 0.02
"""A row's probabilities may add up to this much over 1."""


@dataclass(frozen=True)
class Declaration:
    name: str
    groups: tuple[str, ...]
    columns: tuple[str, ...]
    sources: tuple[str, ...]
    """The columns from which the probabilities were made."""


def parse_estimated(text: str, table: Table) -> Declaration:
    """Parse ``race: Black=p_black, White=p_white``, which may end in ``from surname, zip``."""
    name, _, rest = text.partition(":")
    listed, *sources = re.split(r"\sfrom\s(?=[^=]*$)", rest)
    pairs = [[part.strip() for part in item.rpartition("=")[::2]] for item in listed.split(",")]
    if not name.strip() or not all(group and column for group, column in pairs):
        raise InputError.of("Cannot read {estimated} {!r}. Write it as 'race: Black=p_black, White=p_white'.", text)
    groups, columns = tuple(group for group, _ in pairs), table.names((column for _, column in pairs), "{estimated}")
    if len(set(groups)) < len(pairs) or len(columns) < len(pairs):
        raise InputError.of("{estimated} {!r} names a group or a column twice. Give each once.", text)
    made_from = (column.strip() for source in sources for column in source.split(","))
    return Declaration(name.strip(), groups, columns, tuple(made_from))


def read_probabilities(declared: Declaration, table: Table) -> Characteristic:
    """The characteristic with each row's probabilities. It has no codes, since nobody is assigned to a group."""
    columns = [table.column(name) for name in declared.columns]
    for column in columns:
        if column.kind != "number" or not column.distinct or column.values[0] < 0 or column.values[-1] > 1 + 1e-6:
            raise InputError(
                f"{column.name!r} must hold probabilities, from 0 to 1. If they are percentages, divide them by 100."
            )
    shares = np.column_stack([quantities(column)[column.codes] for column in columns])
    if len(over := np.flatnonzero(shares.sum(axis=1) > 1 + ROUNDING)):
        raise InputError(
            f"In row {table.row_numbers[over[0]]:,} the probabilities for {declared.name!r} add up to "
            f"{shares[over[0]].sum():.3g}. They must be of groups that exclude each other."
        )
    names = declared.groups
    if len(names) == 1:
        names, shares = (*names, f"not {names[0]}"), np.column_stack([shares, 1 - shares])
    shares = np.column_stack([shares, np.maximum(1 - shares.sum(axis=1), 0)])
    groups, codes = tuple(Group(name, (place,)) for place, name in enumerate(names)), np.zeros(0, dtype=np.int32)
    return Characteristic(declared.name, declared.columns, codes, names, groups, estimated=True, probabilities=shares)


def dealt_groups(table: Table, shuffled: NDArray[np.int32], declared: Declaration) -> Characteristic:
    """Groups to search with: among people of like probabilities, each group is dealt its share.

    So the members whom a rule covers number the sum of their probabilities, give or take less than true labels would
    vary by. Every bound on recorded groups therefore holds. It says nothing of any one person, and no gap rests on it.
    """
    estimated = read_probabilities(declared, table)
    names, shares = estimated.classes, np.asarray(estimated.probabilities)
    order = shuffled[np.lexsort(shares[shuffled].T[::-1])]
    lots = np.empty(len(shares))
    lots[order] = (0.5 + GOLDEN * np.arange(len(order))) % 1  # any run of these is spread evenly from 0 to 1
    classes = (*names, REST) if np.nanmax(shares[:, -1], initial=0) > ROUNDING else names
    ends = np.cumsum(shares[:, : len(classes)], axis=1)
    codes = np.where(np.isnan(shares[:, -1]), MISSING, (lots[:, None] * ends[:, -1:] > ends).sum(axis=1))
    sizes = np.bincount(codes + 1, minlength=len(classes) + 1)[1:]
    if np.count_nonzero(sizes) < 2:
        raise InputError(f"The probabilities for {declared.name!r} leave only one group.", "Check {estimated}.")
    groups = tuple(compress(estimated.groups, sizes))
    return replace(estimated, codes=codes.astype(np.int32), classes=classes, groups=groups, probabilities=None)


def likeliest(table: Table, estimated: Characteristic) -> list[Characteristic]:
    """For each group, the quarter of the people who are likeliest to be in it, against the least likely quarter."""
    found = []
    for name, column in zip(estimated.classes, map(table.column, estimated.columns), strict=False):
        shares = quantities(column)[column.codes]
        low, high = np.nanquantile(shares, [0.25, 0.75])
        likely = (shares >= high) & (shares > low)
        codes = np.where(likely, 0, np.where(shares <= low, 1, MISSING)).astype(np.int32)
        if likely.any():
            groups = (Group(name, (0,)),)
            found.append(Characteristic(estimated.name, estimated.columns, codes, (name, REST), groups, estimated=True))
    return found

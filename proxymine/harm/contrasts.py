"""Which groups are compared, and with whom."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from proxymine.data.table import Ints, Table
from proxymine.data.variables.arithmetic import Floats
from proxymine.errors import InputError, suggest
from proxymine.rules.groups import Characteristic, Group
from proxymine.rules.rule import Scalar

SMALLEST_REFERENCE = 0.02
"""The best-treated of very small groups is so by luck."""


@dataclass(frozen=True, eq=False)
class Side:
    """People in random order, one row each, and how many each stands for."""

    rows: Ints
    weights: Floats

    def mean(self, values: Floats) -> float:
        """Of a value for each row of the table."""
        return float(np.average(values[self.rows], weights=self.weights))

    def take(self, places: Ints | slice | np.ndarray) -> "Side":
        return Side(self.rows[places], self.weights[places])


@dataclass(frozen=True, eq=False)
class Contrast:
    protected: str
    group: Scalar
    reference: Scalar
    own: Side
    other: Side
    estimated: bool = False

    def reversed(self) -> "Contrast":
        return Contrast(self.protected, self.reference, self.group, self.other, self.own)


def within(table: Table, side: Side) -> Side:
    """A side of the whole table as rows of the working one, which may hold only a sample of it."""
    if table.sample is None:
        return side
    places = table.sample.places(side.rows)
    side = Side(places, side.weights).take(places >= 0)
    return side.take(table.sample.lots[side.rows] < table.sample.share(side.rows))


def read_references(characteristics: Sequence[Characteristic], texts: Sequence[str]) -> dict[str, Group]:
    """By characteristic, the group that ``--reference`` names. This reads no rows."""
    references: dict[str, Group] = {}
    for text in texts:
        named = [one for one in characteristics if _plain(text).startswith(_plain(one.name) + "=")]
        if not named:
            hint = suggest(text.partition("=")[0], (one.name for one in characteristics))
            raise InputError(
                f"--reference {text!r} must be a protected column and one of its groups, as in sex=M. {hint}"
            )
        characteristic = max(named, key=lambda one: len(one.name))
        level = _plain(text)[len(_plain(characteristic.name)) + 1 :]
        groups = (*characteristic.groups, *compared_groups(characteristic))
        matches = [group for group in groups if _plain(str(group.name)) == level]
        if not matches:
            hint = suggest(text.partition("=")[2], (str(group.name) for group in groups))
            raise InputError(f"--reference {text!r} names no group of {characteristic.name!r}. {hint}")
        if references.setdefault(characteristic.name, matches[0]) != matches[0]:
            raise InputError(f"--reference is given twice for {characteristic.name!r}. Keep one.")
    return references


def contrasts(
    characteristic: Characteristic, people: Side, merit: Floats | None, references: Mapping[str, Group]
) -> Iterator[Contrast]:
    """Each group against the reference: by default the best by ``merit``, or without that the largest."""
    classes, count = characteristic.codes[people.rows], len(characteristic.classes)
    sizes = np.bincount(classes, people.weights, minlength=count)
    totals = np.bincount(classes, people.weights * (0 if merit is None else merit[people.rows]), minlength=count)

    def standing(group: Group) -> tuple[bool, float, float]:
        size = sizes[list(group.classes)].sum()
        return size >= SMALLEST_REFERENCE * sizes.sum(), totals[list(group.classes)].sum() / size, size

    groups = [group for group in compared_groups(characteristic) if sizes[list(group.classes)].any()]
    reference = references.get(characteristic.name) or max(groups, key=standing, default=None)
    if reference is None:
        return
    in_reference = np.isin(classes, reference.classes)
    for group in groups:
        inside = np.isin(classes, group.classes)
        # Someone in both counts for the group, so that the two sides are independent.
        if not set(group.classes) <= set(reference.classes) and (other := in_reference & ~inside).any():
            yield Contrast(characteristic.name, group.name, reference.name, people.take(inside), people.take(other))


def compared_groups(characteristic: Characteristic) -> Sequence[Group]:
    """A number's bands overlap, so it is compared in its narrowest."""
    if characteristic.groups[0].shape == "level":
        return characteristic.groups
    return [Group(name, (place,), "band") for place, name in enumerate(characteristic.classes)]


def _plain(text: str) -> str:
    return "".join(text.split()).casefold()

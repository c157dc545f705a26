"""Which groups are compared, and with whom."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from proxymine.data.variables.arithmetic import Floats
from proxymine.errors import InputError, suggest
from proxymine.harm.side import Side
from proxymine.notices import Setting
from proxymine.rules.groups import Characteristic, Group
from proxymine.rules.rule import Scalar

USUAL_REFERENCE, SMALLEST_REFERENCE = 0.1, 0.02
"""Shares of the people. The best-treated of many small groups is so by luck."""
MOST_COMPARED_WITHIN = 8
"""A part of an intersection is compared inside the others if it has at most so many groups, or the fewest."""
Name = TypeVar("Name")


@dataclass(frozen=True, eq=False)
class Contrast:
    """One group against its reference. ``own`` holds the group's rows, and ``other`` the reference's."""

    protected: str
    group: Scalar
    reference: Scalar
    own: Side
    other: Side
    estimated: bool = False
    rivals: int = 1
    """How many groups could have been its reference."""
    within: str | None = None
    focus: int = 0
    """For the group that ``--focus`` names, the comparisons that the choice of its reference amounts to."""

    def in_focus(self, candidates: Iterable[Side]) -> "Contrast":
        """Mark it as the focus. Its reference counts as chosen among rivals unless it is the largest candidate."""
        picked = any(side.weights.sum() > self.other.weights.sum() for side in candidates)
        return replace(self, focus=self.rivals if picked else 1)

    def reversed(self) -> "Contrast":
        return replace(self, group=self.reference, reference=self.group, own=self.other, other=self.own)


def read_groups(
    characteristics: Sequence[Characteristic], texts: Sequence[str], setting: str = "reference"
) -> dict[str, Group]:
    """By characteristic, the group that ``--reference`` or ``--focus`` names. This reads no rows."""
    groups: dict[str, Group] = {}
    for text in texts:
        named = [known for known in characteristics if _plain(text).startswith(_plain(known.name) + "=")]
        if not named:
            hint = suggest(text.partition("=")[0], (known.name for known in characteristics))
            raise InputError.of(
                "{} {!r} must be a protected column and one of its groups, as in sex=M. {}",
                Setting(setting),
                text,
                hint,
            )
        characteristic = max(named, key=lambda known: len(known.name))
        level = _plain(text)[len(_plain(characteristic.name)) + 1 :]
        offered = (*characteristic.groups, *compared_groups(characteristic))
        matches = [group for group in offered if _plain(str(group.name)) == level]
        if not matches:
            hint = suggest(text.partition("=")[2], (str(group.name) for group in offered))
            raise InputError.of("{} {!r} names no group of {!r}. {}", Setting(setting), text, characteristic.name, hint)
        if groups.setdefault(characteristic.name, matches[0]) != matches[0]:
            raise InputError.of("{} is given twice for {!r}. Keep one.", Setting(setting), characteristic.name)
    return groups


def contrasts(
    characteristic: Characteristic, people: Side, oriented: Floats | None, reference: Group | None, focus: Group | None
) -> Iterator[Contrast]:
    """Each group against the reference: by default the one that fares best or, without outcomes, the largest."""
    classes = characteristic.codes[people.rows]
    listed = compared_groups(characteristic)
    listed = [*listed, focus] if focus and focus.name not in [group.name for group in listed] else listed
    members = {group: np.isin(classes, group.classes) for group in listed}
    groups = [group for group, inside in members.items() if inside.any()]

    def against(rivals: Sequence[Group], named: Group | None, shared: str | None = None) -> Iterator[Contrast]:
        eligible = [group for group in rivals if shared or not (focus and set(group.classes) <= set(focus.classes))]
        if not (named or eligible):
            return
        sides = {} if named else {group: people.take(members[group]) for group in eligible}
        best, count = (named, 1) if named else best_treated(sides, oriented)
        for group in rivals:
            # Someone in both counts for the group, so that the two sides are independent.
            other = np.isin(classes, best.classes) & ~members[group]
            if not set(group.classes) <= set(best.classes) and other.any():
                both = people.take(members[group]), people.take(other)
                contrast = Contrast(characteristic.name, group.name, best.name, *both, rivals=count, within=shared)
                yield (
                    contrast.in_focus(sides.values()) if focus and group.name == focus.name and not shared else contrast
                )

    overall = list(against(groups, reference))
    yield from overall
    made = {frozenset((contrast.group, contrast.reference)) for contrast in overall}
    for shared, rivals in _alike_but_for_one_part(characteristic, groups):
        yield from (inner for inner in against(rivals, None, shared) if {inner.group, inner.reference} not in made)


def best_treated(sides: Mapping[Name, Side], oriented: Floats | None) -> tuple[Name, int]:
    """The group that fares best among those that are large enough, and how many could have been the reference."""
    sizes = {name: side.weights.sum() for name, side in sides.items()}
    shares = {name: size / sum(sizes.values()) for name, size in sizes.items()}

    def standing(name: Name) -> tuple[bool, bool, float, float]:
        mean = 0 if oriented is None else float(f"{sides[name].mean(oriented):.12g}")
        return shares[name] >= USUAL_REFERENCE, shares[name] >= SMALLEST_REFERENCE, mean, shares[name]

    rivals = sum(share >= SMALLEST_REFERENCE for share in shares.values()) or len(shares)
    return max(sides, key=standing), 1 if oriented is None else int(rivals)


@dataclass(frozen=True)
class Multiplicity:
    """How many comparisons a gap must allow for. The focus group was named beforehand, so it pays only for its own."""

    everyone: int = 1
    focus: int = 1

    @staticmethod
    def among(*tables: Sequence[Contrast]) -> "Multiplicity":
        """Counts every pair that holds a group which could have been the reference, since the best was picked."""
        families = Counter(
            (place, contrast.protected, contrast.within, contrast.rivals)
            for place, table in enumerate(tables)
            for contrast in table
        )
        pairs = (max(rivals * (2 * made + 1 - rivals) // 2, made) for (*_, rivals), made in families.items())
        return Multiplicity(sum(pairs), sum(contrast.focus for table in tables for contrast in table))

    def of(self, contrast: Contrast) -> int:
        return self.focus if contrast.focus else self.everyone


def _alike_but_for_one_part(
    characteristic: Characteristic, groups: Sequence[Group]
) -> Iterator[tuple[str, list[Group]]]:
    """Sets of intersection groups that differ in one column, such as one department's women and men, with labels."""
    sizes = [len(set(part)) for part in zip(*(group.parts for group in groups), strict=True)]
    for place in (place for place, size in enumerate(sizes) if size <= max(MOST_COMPARED_WITHIN, min(sizes))):
        alike = defaultdict(list)
        for group in groups:
            shared = (f"{name} = {part}" for name, part in zip(characteristic.columns, group.parts, strict=True))
            alike[", ".join(text for at, text in enumerate(shared) if at != place)].append(group)
        yield from alike.items()


def compared_groups(characteristic: Characteristic) -> Sequence[Group]:
    """The groups to compare: the levels or, since a number's bands overlap, only its narrowest bands."""
    if characteristic.groups[0].shape == "level":
        return characteristic.groups
    return [Group(name, (place,), "band") for place, name in enumerate(characteristic.classes)]


def _plain(text: str) -> str:
    return "".join(text.split()).casefold()

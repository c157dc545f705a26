"""The people whose outcomes are compared: which groups, with whom, and with what weights and controls."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Literal

import numpy as np
import pandas as pd

from proxymine.data.inference.answers import read_weights
from proxymine.data.table import MISSING, Column, Ints, Mask, Table
from proxymine.data.variables.arithmetic import Floats
from proxymine.errors import InputError, suggest
from proxymine.harm.decisions import Recorded, Unstated, named_column, read_outcome
from proxymine.harm.results import Disparity
from proxymine.harm.side import Side
from proxymine.notices import Notice, Setting
from proxymine.rules.characteristics import MAX_GROUPS
from proxymine.rules.cover import covered
from proxymine.rules.estimated import parse_estimated, read_probabilities
from proxymine.rules.groups import Characteristic, Group
from proxymine.rules.rule import Scalar
from proxymine.settings.declared import Settings

STRAY = 0.1
"""An outcome is known after only one decision if, after the other, it is known less than this share as often."""
USUAL_REFERENCE, SMALLEST_REFERENCE = 0.1, 0.02
"""Shares of the people. The best-treated of many small groups is so by luck."""
MOST_COMPARED_WITHIN = 8
"""A part of an intersection is compared inside the others if it has at most so many groups, or the fewest."""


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

    def reversed(self) -> "Contrast":
        return replace(self, group=self.reference, reference=self.group, own=self.other, other=self.own)


@dataclass(frozen=True, eq=False)
class Population:
    """The rows that are compared, with all that a comparison needs to know of them except their outcomes."""

    characteristics: Sequence[Characteristic]
    people: Sequence[Ints]
    """For each characteristic, one row for each person who has a value, in random order. No gap rests on these."""
    everyone: Side
    """Every row that has any weight."""
    options: Settings
    weights: Floats | None = None
    """The survey weight of each row of the table."""
    controls: Sequence[Column] = ()
    estimated: Sequence[Characteristic] = ()
    """The characteristics that are known only as probabilities, with those."""
    y_true: Floats | None = None
    """1 where the true outcome makes the favourable decision the right one, 0 where not, and NaN if unknown."""
    notes: list[str] = field(default_factory=list)
    known_for: Literal["favourable", "adverse"] | None = None
    """Set if the true outcome is known only after that recorded decision."""

    @property
    def recorded(self) -> list[Characteristic]:
        """The characteristics that the table records."""
        return [characteristic for characteristic in self.characteristics if not characteristic.estimated]

    @property
    def compared(self) -> dict[str, Characteristic]:
        """By name, the characteristics whose gaps are measured."""
        return {characteristic.name: characteristic for characteristic in (*self.recorded, *self.estimated)}

    def side(self, known: Mask | None = None) -> Side:
        """Everyone, or those for whose row ``known`` is set."""
        return self.everyone if known is None or known.all() else self.everyone.take(known[self.everyone.rows])

    def contrasts(
        self, oriented: Floats | None, known: Mask | None = None, chosen: Sequence[str] = ()
    ) -> Iterator[Contrast]:
        """Each group against its reference. ``chosen`` names further references, as ``--reference`` does."""
        compared, people = self.compared, self.side(known)
        references = read_groups(compared.values(), (*self.options.references, *chosen))
        focus = read_groups(compared.values(), self.options.focused, "focus")
        for name, characteristic in compared.items():
            yield from _contrasts(characteristic, people, oriented, references.get(name), focus.get(name))

    def contrast_of(self, gap: Disparity, known: Mask | None) -> Contrast:
        """The people behind a gap between two whole groups."""
        own = self.compared[gap.protected]
        groups = {group.name: group for group in (*own.groups, *compared_groups(own))}
        focus = groups[gap.group] if gap.focus else None
        contrasts = _contrasts(own, self.side(known), None, groups[gap.reference], focus)
        return next(contrast for contrast in contrasts if contrast.group == gap.group)

    def among(self, everyone: Side) -> "Population":
        """The population narrowed to these people, less any control in which they are all the same."""
        controls = [column for column in self.controls if len(everyone.rows) and np.ptp(column.codes[everyone.rows])]
        return replace(self, everyone=everyone, controls=controls)

    def controls_for(self, protected: str) -> list[Column]:
        """The controls, less the characteristic's own columns."""
        own = [name for known in self.characteristics if known.name == protected for name in known.columns]
        return [column for column in self.controls if column.name not in own]


def population_columns(table: Table, options: Settings) -> list[str]:
    """Those that ``read_population`` needs, besides the protected ones. This reads no rows."""
    names = [table.feature_of(name) for name in table.names(options.controls, "{control}")]
    names += [name for text in options.estimated for name in parse_estimated(text, table).columns]
    names += [name for name in (options.weights, options.id, options.cluster) if name]
    return names + ([named_column(table, options.outcome, "{outcome}").name] if options.outcome else [])


def read_population(
    table: Table,
    characteristics: Sequence[Characteristic],
    people: Sequence[Ints],
    shuffled: Ints,
    *recorded: Recorded,
    options: Settings,
) -> Population:
    """Read the weights, controls, true outcome and estimated groups. Names must be in the table's own spelling."""
    notes, y_true = list[str](), None
    if options.outcome:
        outcome = read_outcome(table, options.outcome)
        try:
            y_true = np.where(outcome.column.codes == MISSING, np.nan, covered(outcome.rule(options.favourable), table))
        except Unstated as unstated:
            if (options.on_record or options.favourable) and all(own.favourable is not None for own in recorded):
                why = "No error rates are given, since it was not said which true outcome is the good one."
                notes.append(Notice(why, "{}", unstated.notice))
    if blank := [name for name in options.controls if not table.column(name).distinct]:
        raise InputError(f"The control {blank[0]!r} is blank in every row, so it holds nobody alike. Leave it out.")
    estimated = [read_probabilities(parse_estimated(text, table), table) for text in options.estimated]
    names = [known.name for known in characteristics if not known.estimated] + [known.name for known in estimated]
    if len(set(names)) < len(names):
        raise InputError.of("{estimated} gives a name that another characteristic has. Call it something else.")
    for groups in estimated:
        if missing := np.isnan(np.asarray(groups.probabilities)[:, -1]).sum():
            notes.append(f"{missing:,} rows lack a probability for {groups.name!r}, and are left out of its gaps.")
    weights = read_weights(table.column(options.weights)) if options.weights else None
    return Population(
        characteristics,
        people,
        _everyone(table, shuffled, weights, options),
        options,
        weights=weights,
        controls=[table.column(name) for name in options.controls],
        estimated=estimated,
        y_true=y_true,
        known_for=known_for(y_true, recorded[0].favourable, recorded[0].known) if recorded else None,
        notes=notes,
    )


def _everyone(table: Table, shuffled: Ints, weights: Floats | None, options: Settings) -> Side:
    """Every row that has any weight, in shuffled order, with its weight, count, person and cluster."""
    rows = shuffled if table.counts is None else pd.unique(shuffled)
    rows = rows if weights is None else rows[weights[rows] > 0]
    each = np.broadcast_to(1.0, len(rows)) if weights is None else weights[rows]
    counted = None if table.counts is None else table.counts[rows].astype(np.float64)
    persons, clusters = (
        # A blank cell ties its row to no other.
        np.where((codes := table.column(name).codes[rows]) == MISSING, -1 - rows, codes) if name else None
        for name in (options.id, options.cluster)
    )
    return Side(rows, each if counted is None else each * counted, counted, persons, clusters)


def known_for(y_true: Floats | None, favoured: Mask | None, decided: Mask) -> Literal["favourable", "adverse"] | None:
    """The decision after which alone the outcome is known, as repayment is after a loan. A few rows may stray."""
    if y_true is None or favoured is None or favoured[decided].all() or not favoured[decided].any():
        return None
    good, bad = (np.isfinite(y_true[decided & side]).mean() for side in (favoured, ~favoured))
    return "favourable" if bad < STRAY * good else "adverse" if good < STRAY * bad else None


def read_groups(
    characteristics: Collection[Characteristic], texts: Sequence[str], setting: str = "reference"
) -> dict[str, Group]:
    """By characteristic, the group that ``--reference`` or ``--focus`` names. This reads no rows."""
    groups: dict[str, Group] = {}
    for text in texts:
        named = [known for known in characteristics if _plain(text).startswith(_plain(known.name) + "=")]
        if not named:
            hint = suggest(text.partition("=")[0], (known.name for known in characteristics))
            message = "{} {!r} must be a protected column and one of its groups, as in sex=M. {}"
            raise InputError.of(message, Setting(setting), text, hint)
        characteristic = max(named, key=lambda known: len(known.name))
        offered = (*characteristic.groups, *compared_groups(characteristic))
        matches = [group for group in offered if _plain(f"{characteristic.name}={group.name}") == _plain(text)]
        if not matches:
            hint = suggest(text.partition("=")[2], (str(group.name) for group in offered))
            raise InputError.of("{} {!r} names no group of {!r}. {}", Setting(setting), text, characteristic.name, hint)
        if groups.setdefault(characteristic.name, matches[0]) != matches[0]:
            raise InputError.of("{} is given twice for {!r}. Keep one.", Setting(setting), characteristic.name)
    return groups


def members_of(characteristic: Characteristic, groups: Iterable[Group], people: Side) -> dict[Group, Side]:
    """The people in each group that has any. Everyone counts in each estimated group, weighted by their probability."""
    if characteristic.probabilities is None:
        classes = characteristic.codes[people.rows]
        sides = {group: people.take(np.isin(classes, group.classes)) for group in groups}
    else:
        weights = {group: people.weights * characteristic.probabilities[people.rows, group.classes] for group in groups}
        sides = {group: replace(people, weights=own).take(own > 0) for group, own in weights.items()}
    return {group: side for group, side in sides.items() if len(side.rows)}


def _contrasts(
    characteristic: Characteristic, people: Side, oriented: Floats | None, reference: Group | None, focus: Group | None
) -> Iterator[Contrast]:
    """Each group against the reference, and then an intersection's groups inside each of its parts."""
    name, estimated, listed = characteristic.name, characteristic.estimated, compared_groups(characteristic)
    listed = [*listed, focus] if focus and focus.name not in [group.name for group in listed] else listed
    sides = members_of(characteristic, [*listed, reference] if reference else listed, people)
    groups, made = [group for group in listed if group in sides], set[frozenset[Scalar]]()
    for within, family in [(None, groups), *_alike_but_for_one_part(characteristic, groups)]:
        focused = None if within else focus
        eligible = [group for group in family if not (focused and set(group.classes) <= set(focused.classes))]
        eligible = [reference] if reference and not within else eligible
        if not (candidates := {group: sides[group] for group in eligible if group in sides}):
            continue
        best, rivals = _best_treated(candidates, oriented)
        for group in family:
            other, pair = sides[best], frozenset((group.name, best.name))
            if set(group.classes) <= set(best.classes) or pair in made:
                continue
            if set(group.classes) & set(best.classes):  # someone in both counts for the group alone
                other = other.take(~np.isin(characteristic.codes[other.rows], group.classes))
            contrast = Contrast(name, group.name, best.name, sides[group], other, estimated, rivals, within)
            if focused and group.name == focused.name:  # the largest group is a reference that nobody picked
                picked = any(side.weights.sum() > other.weights.sum() for side in candidates.values())
                contrast = replace(contrast, focus=rivals if picked else 1)
            if len(other.rows):
                made.add(pair)
                yield contrast


def _best_treated(sides: Mapping[Group, Side], oriented: Floats | None) -> tuple[Group, int]:
    """The best-treated of the large groups (with no outcomes, the largest), and how many it was picked from."""
    total = sum(side.weights.sum() for side in sides.values())
    shares = {group: side.weights.sum() / total for group, side in sides.items()}

    def standing(group: Group) -> tuple[bool, bool, float, float]:
        mean = 0 if oriented is None else float(f"{sides[group].mean(oriented):.12g}")
        return shares[group] >= USUAL_REFERENCE, shares[group] >= SMALLEST_REFERENCE, mean, shares[group]

    rivals = sum(share >= SMALLEST_REFERENCE for share in shares.values()) or len(shares)
    return max(sides, key=standing), 1 if oriented is None else int(rivals)


def count_comparisons(*tables: Sequence[Contrast]) -> tuple[int, int]:
    """How many comparisons a gap must allow for, and how many the focus group's must, which was named beforehand.

    The best-treated group was picked, so every pair counts that holds a group which could have been the reference.
    """
    families = Counter(
        (place, contrast.protected, contrast.within, contrast.rivals)
        for place, table in enumerate(tables)
        for contrast in table
    )
    pairs = (max(rivals * (2 * made + 1 - rivals) // 2, made) for (*_, rivals), made in families.items())
    return sum(pairs), sum(contrast.focus for table in tables for contrast in table)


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


def crossings(characteristics: Sequence[Characteristic]) -> Iterator[Sequence[Characteristic]]:
    """Each characteristic alone, and then each pair of plain ones that is not already an intersection."""
    yield from ([characteristic] for characteristic in characteristics)
    plain = [
        characteristic
        for characteristic in characteristics
        if len(characteristic.columns) == 1 and characteristic.groups[0].shape == "level"
    ]
    asked = [set(characteristic.columns) for characteristic in characteristics]
    for first, second in combinations(plain, 2):
        if {first.name, second.name} not in asked and len(first.groups) * len(second.groups) <= MAX_GROUPS:
            yield first, second

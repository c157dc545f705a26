"""From protected columns to their groups and targets. A cell may name one group, several, or none.

A class is one of the parts, without overlap, into which a characteristic divides people. A group is a union of classes.
A target is a group with a link: a rule may cover "only" its members, or "never" cover them.
"""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proxymine.data.inference.answers import refuse_likely_codes, refuse_look_alikes, unknown_among
from proxymine.data.table import MISSING, Column, Table
from proxymine.data.words import WORD, fold_label
from proxymine.errors import InputError, suggest
from proxymine.notices import Notice, Setting, joined
from proxymine.rules.groups import Characteristic, Group, Target
from proxymine.rules.rule import Scalar

MAX_GROUPS = 250
FEW_VALUES = 12  # a numeric column with no more values than this is taken to hold codes
GRID_CUTS = 16
INTERSECTION_CUTS = 4
LARGE_MAJORITY = 0.8
Members = dict[str, list[Column]]
Cuts = dict[str, list[float]]
_NO_QUANTITY = re.compile(r"(?i)race|ethn|sex|gender|relig|nation|origin|country|language|caste|tribe|ancestr|orient")
_QUANTITY = re.compile(r"(?i)(?<![a-z])age|year|share|percent|pct|count(?!r)")
_WILLING = r"(would|could|can|will|do|does|did|has|have|rather|(wish|want|prefer|choos|chose|elect|opt)\w*)"
_ANSWERING = (
    r"((answer|ask|availab|captur|collect|comment|declar|determin|disclos|enter|giv|identif|indicat|inform|know|obtain"
    r"|provid|record|repl|report|respon|specif|suppl)\w*|apply|applicable|data|said|say|shared?|stated?|sure|tell)"
)
_NO_ANSWER = re.compile(
    r"\b(unk|pnt[sad]|left (blank|empty)|missing|n/a|dk ?/ ?(na|rf|ref)|(na|rf|ref) ?/ ?dk|withheld|opt(s|ed)?[ -]out"
    r"|(decline[ds]?|refuse[ds]?|refusal|unable|unwilling)( to .*)?|(would )?(prefer\w*|rather|choo?ses?) not\b.*"
    rf"|({_WILLING} ?)*(not|n'?t) (to|wish|want|self)\b.*"
    rf"|(({_WILLING} ?)*(not|n'?t|no|non|none|never)[ -](yet |been |be )*|un){_ANSWERING}"
    r"|(keine|ohne) angaben?|unbekannt|onbekend|inconnue?|non (renseigné|précisé|déclaré)e?|desconocid[oa]|no consta"
    r"|sin (especificar|datos?)|não (informad|declarad)[oa]|non (dichiarat|specificat)[oa]"
    r")\b( (to|by|in|on|at|for) .*)?(?= *($|[^\w ]|(or|and) ))"
)
_NAMES_NO_GROUP = re.compile(
    r"\w|\w*\d\w*|any|all|other|or|and|is|was|the|self|defined|group|background|category|origin|status|identity"
    r"|ethnic(ity)?|rac(e|ial)|sex|gender|religion|nationality|answer|response|data|info(rmation)?|blank|invalid"
    r"|applicant|candidate|client|customer|employee|patient|person|respondent|student"
)


def read_characteristics(table: Table, protected: Sequence[str], bands: Sequence[str] = ()) -> list[Characteristic]:
    members, cuts = read_protected(table, protected, bands)
    found = (
        _of_column(columns[0], cuts, GRID_CUTS) if len(columns) == 1 else _intersection(name, columns, cuts)
        for name, columns in members.items()
    )
    return [replace(characteristic, row_counts=table.counts) for characteristic in found]


def targets_of(characteristic: Characteristic) -> list[Target]:
    """List "only" and "never" for each group. Of two groups, "only A" and "never B" count as one."""
    sizes = characteristic.sizes
    by_classes = {group.classes: group for group in characteristic.groups}
    targets = []
    for group in characteristic.groups:
        opposite = by_classes.get(tuple(index for index in range(len(sizes)) if index not in group.classes))
        if opposite is None:
            targets += [Target(characteristic, group, "only"), Target(characteristic, group, "never")]
        elif sizes[list(group.classes)].sum() / sizes.sum() > LARGE_MAJORITY:
            targets.append(Target(characteristic, opposite, "never"))
        else:
            targets.append(Target(characteristic, group, "only"))
    return targets


def read_protected(table: Table, protected: Sequence[str], bands: Sequence[str]) -> tuple[Members, Cuts]:
    """Each characteristic's columns, by its name, and the cuts that were given for them. This reads no rows."""
    if not protected:
        raise InputError.of("Name at least one protected column with {protected}. {}", suggest("", table.columns))

    def named(text: str) -> str:
        """A variable's name takes the place of its dummies."""
        own = [column.name for column in _members(table, text)]
        features = list(dict.fromkeys(map(table.feature_of, own)))
        return text if features == own else "+".join(features)

    members = {name: _members(table, name) for name in map(named, protected)}
    return members, _read_bands(table, bands, {column.name for columns in members.values() for column in columns})


def _members(table: Table, name: str) -> list[Column]:
    whole = name in table.columns or name in table.merged
    parts = [name] if whole else list(dict.fromkeys(part.strip() for part in name.split("+")))
    return [table.column(part, "{protected}") for part in parts]


def _read_bands(table: Table, bands: Sequence[str], protected: set[str]) -> Cuts:
    cuts: Cuts = {}
    for text in bands:
        name, _, numbers = text.rpartition("=")
        try:
            points = sorted({float(number) for number in numbers.split(",")})
        except ValueError:
            points = []
        if not name or not points or not all(map(math.isfinite, points)):
            raise InputError.of("Cannot read {bands} {!r}. Write the column and its cuts, as in age=40,60,65.", text)
        column = table.column(name.strip(), "{bands}")
        if column.name not in protected or not column.ordered:
            raise InputError.of(
                "{bands} needs a protected column of numbers or dates, and {!r} is not one.", column.name
            )
        if cuts.setdefault(column.name, points) != points:
            raise InputError.of("{bands} is given twice for {!r}. List all its cuts in one.", column.name)
    return cuts


def _of_column(column: Column, given: Cuts, most_cuts: int) -> Characteristic:
    """One column's characteristic: in bands if it is a quantity or has cuts, and otherwise by its levels."""
    if len(column.values) < 2:
        held = f"one value only ({column.value(0)!r})" if len(column.values) else "no values"
        raise InputError(
            f"The protected column {column.name!r} has {held}, so there are no groups to compare. "
            "Name another column, or use a table that holds at least two groups."
        )
    if column.name in given:
        refuse_likely_codes(column)
        return _banded(column, given[column.name], band_width=1)
    named_like_codes = _NO_QUANTITY.search(column.name) and not _QUANTITY.search(column.name)
    if (
        column.ordered
        and len(column.values) > FEW_VALUES
        and not (named_like_codes and column.values.dtype.kind == "i")
    ):
        refuse_likely_codes(column)
        return _banded(column, _round_cuts(column, most_cuts), band_width=2)
    _check_size(column.name, len(column.values))
    named = [tuple(str(x) if x in (math.inf, -math.inf) else x for x in names) for names in groups_named(column)]
    if not column.verbatim:
        commonest = [name for code in np.argsort(-column.counts, kind="stable") for name in named[code]]
        refuse_look_alikes(column.name, commonest, commonest)
    classes = list(dict.fromkeys(map(frozenset, filter(None, named))))
    class_of_code = [classes.index(frozenset(names)) if names else MISSING for names in named]
    codes = column.codes
    if class_of_code != list(range(len(named))):
        codes = np.array([*class_of_code, MISSING], dtype=np.int32)[codes]
    labels = tuple(";".join(sorted(map(str, names))) for names in classes)
    return Characteristic(column.name, (column.name,), codes, labels, _groups([sorted(names) for names in classes]))


def _groups(members: Sequence[Sequence[Scalar]]) -> tuple[Group, ...]:
    """Build the groups from those that each class is in, less any that holds everybody."""
    classes = defaultdict(list)
    for index, names in enumerate(members):
        for name in names:
            classes[name].append(index)
    return tuple(Group(name, tuple(own)) for name, own in classes.items() if len(own) < len(members))


def _check_size(name: str, groups: int) -> None:
    if groups > MAX_GROUPS:
        raise InputError(
            f"{name!r} has {groups:,} groups, and the limit is {MAX_GROUPS}. "
            "Merge its levels, or check that it is the protected column."
        )


def _quantities(column: Column) -> NDArray[np.float64]:
    """A column's values as numbers. Dates are banded by calendar year."""
    return np.asarray(pd.DatetimeIndex(column.values).year if column.kind == "date" else column.values, dtype=float)


def _round_cuts(column: Column, most_cuts: int) -> list[float]:
    """Evenly spaced round numbers across the middle 98% of the column."""
    values = _quantities(column)
    finite = np.isfinite(values)
    values, shares = values[finite], np.cumsum(column.counts[finite]) / column.counts[finite].sum()
    low, high = values[np.searchsorted(shares, [0.01, 0.99])]
    if low == high:
        low, high = values[0], values[-1]
    least = (high - low) / most_cuts
    if np.array_equal(values, np.round(values)):
        least = max(least, 1)
    scale = 10.0 ** math.floor(math.log10(least))
    step = next(scale * multiple for multiple in (1, 2, 5, 10) if scale * multiple >= least)
    return [float(f"{index * step:.12g}") for index in range(math.floor(low / step) + 1, math.floor(high / step) + 1)]


def _banded(column: Column, cuts: list[float], band_width: int) -> Characteristic:
    """Groups below and above each cut, and between cuts that are ``band_width`` apart."""
    values = _quantities(column)
    # A cut with no value between it and the next would repeat that one's groups.
    by_position = {int(np.searchsorted(values, cut)): cut for cut in cuts if values[0] < cut <= values[-1]}
    if not by_position:
        raise InputError(
            f"No cut divides {column.name!r}, which runs from {column.value(0)} to {column.value(-1)}.",
            "Give {bands} cuts inside that range, or declare the column {categorical}.",
        )
    cuts = list(by_position.values())
    _check_size(column.name, len(cuts) + 1)
    name, count = column.name, len(cuts) + 1
    shown = [f"{math.ceil(cut)}-01-01" if column.kind == "date" else f"{cut:.15g}" for cut in cuts]
    groups = []
    for index, cut in enumerate(shown, start=1):
        groups.append(Group(f"{name} < {cut}", tuple(range(index)), "below"))
        groups.append(Group(f"{name} >= {cut}", tuple(range(index, count)), "above"))
    for first, last in pairwise(range(0, len(cuts), band_width)):
        groups.append(Group(f"{shown[first]} <= {name} < {shown[last]}", tuple(range(first + 1, last + 1)), "band"))
    inner = [f"{low} <= {name} < {high}" for low, high in pairwise(shown)]
    classes = (f"{name} < {shown[0]}", *inner, f"{name} >= {shown[-1]}")
    class_of_code = np.append(np.searchsorted(cuts, values, side="right"), MISSING).astype(np.int32)
    return Characteristic(name, (name,), class_of_code[column.codes], classes, tuple(groups))


def _intersection(name: str, columns: list[Column], cuts: Cuts) -> Characteristic:
    """The characteristic whose classes are the combinations of these columns' classes that occur."""
    parts = [_of_column(column, cuts, INTERSECTION_CUTS) for column in columns]
    known = np.logical_and.reduce([part.codes != MISSING for part in parts])
    cell_of_row, cells = np.zeros(np.count_nonzero(known), dtype=np.int64), [list[int]()]
    for part in parts:
        width = len(part.classes)
        pairs = cell_of_row * width + part.codes[known]
        occurs = np.bincount(pairs) > 0
        cell_of_row = (np.cumsum(occurs) - 1)[pairs]
        cells = [[*cells[pair // width], pair % width] for pair in np.flatnonzero(occurs).tolist()]
    if len(cells) < 2:
        raise InputError(f"Fewer than two groups have a value in every column of {name!r}. Name the columns apart.")
    _check_size(name, len(cells))
    codes = np.full(len(known), MISSING, dtype=np.int32)
    codes[known] = cell_of_row
    classes = tuple(" + ".join(part.classes[at] for part, at in zip(parts, cell, strict=True)) for cell in cells)

    def names_of(part: Characteristic, index: int) -> list[str]:
        levels = [str(group.name) for group in part.groups if group.shape == "level" and index in group.classes]
        return levels or [part.classes[index]]  # a band is its own name

    members = [list(product(*map(names_of, parts, cell))) for cell in cells]
    named = {" + ".join(names): names for own in members for names in own}
    groups = _groups([[" + ".join(names) for names in own] for own in members])
    groups = tuple(replace(group, parts=named[str(group.name)]) for group in groups)
    return Characteristic(name, tuple(column.name for column in columns), codes, classes, groups)


def words_beside_no_answer(level: Scalar, column: str) -> list[str] | None:
    """The words that may name a group in a label such as "Asian, not stated". None if no part is a non-answer."""
    text, own = (fold_label(str(name).replace("_", " ")) for name in (level, column))

    def may_name_group(word: str) -> bool:
        return word not in own.split() and not _NAMES_NO_GROUP.fullmatch(word)

    rest, found = _NO_ANSWER.subn(" ", text)
    if found:
        return list(filter(may_name_group, WORD.findall(rest)))
    return [] if _NO_ANSWER.fullmatch(" ".join(filter(may_name_group, WORD.findall(text)))) else None  # "Unknown race"


def _no_answers(column: Column, names: set[Scalar]) -> dict[Scalar, list[str]]:
    """The names that are or hold a non-answer, each with its other words."""
    marks = unknown_among(names, column.name)
    found = {name: [] if str(name) in marks else words_beside_no_answer(name, column.name) for name in names}
    return {name: words for name, words in found.items() if words is not None}


def groups_named(column: Column) -> list[tuple[Scalar, ...]]:
    """For each of the column's values, the groups that it puts a person in."""
    levels = [column.value(code) for code in range(column.distinct)]
    if column.ordered or column.verbatim:
        return [(level,) for level in levels]
    spelling: dict[str, Scalar] = {fold_label(str(level)): level for level in levels}

    def parts(level: Scalar) -> list[Scalar]:
        if not isinstance(level, str):
            return [level]
        listed = [part.strip() for part in re.split(r"[;|]", level) if part.strip()] or [level]
        # "Asian/Pacific Islander" is one answer, unless other people give each of its halves.
        for loose in (re.split(mark, level) for mark in (",", "/", r"\+", "&")):
            if len(listed) == 1 and len(loose) > 1 and all(fold_label(part) in spelling for part in loose):
                listed = loose
        return [spelling.setdefault(fold_label(part), part) for part in listed] if len(listed) > 1 else [level]

    named = [tuple(dict.fromkeys(parts(level))) for level in levels]
    no_answers = _no_answers(column, {name for names in named for name in names})
    answered = [tuple(name for name in names if name not in no_answers) for names in named]
    # With "Yes" and "Not stated" alone, there is nobody else to compare with.
    if column.kept or len(set(filter(None, answered))) < 2:
        return named
    # Those who are "Asian, not specified" may have given no answer, or only no detail.
    if ambiguous := [level for level in column.levels if no_answers.get(level)]:
        raise InputError(
            f"In column {column.name!r}, {column.shown(ambiguous)} may be a group, or may mean that no answer was "
            "given.",
            "To leave those people out, give {}. If it is a group, give {keep=}.",
            joined(" ", (Setting("missing", f"{column.name}={level}") for level in ambiguous)),
            column.name,
        )
    return answered


def answer_notes(*columns: Column) -> list[str]:
    """What the reader must be told of how these protected columns were read."""
    unstated, several, counted = [], [], []
    for column in (column for column in columns if not column.ordered):
        named = list(zip(column.values, column.counts.tolist(), groups_named(column), strict=True))
        if left_out := [(level, rows) for level, rows, groups in named if not groups]:
            levels = column.shown(level for level, _ in left_out)
            unstated.append(f"{levels} in {column.name!r} ({sum(rows for _, rows in left_out):,} rows)")
        elif not column.kept and column.distinct == 2 and (found := _no_answers(column, set(column.values))):
            counted.append(f"{column.shown(found)} in {column.name!r}")
        if any(len(groups) > 1 for _, _, groups in named):
            several.append(repr(column.name))
    notes = [
        Notice(f"Left out as no value: {'; '.join(unstated)}.", "To count it as a group, name the column with {keep}."),
        f"{'; '.join(counted)} may mean that no answer was given. It counts as a group, since there is only one other.",
        Notice(
            f"A cell of {' or '.join(several)} with several values puts the person in each of those groups.",
            "To read it as one value, name the column with {verbatim}.",
        ),
    ]
    return [note for note, found in zip(notes, (unstated, counted, several), strict=True) if found]

"""Finds the two-valued columns that are the levels of one category, and merges them into one column."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from proxymine.data.results import Level, Variable
from proxymine.data.table import MISSING, Column, Table
from proxymine.data.words import fold_label

REFERENCE = "(reference level)"
IRREGULAR = 0.01
"""The share of rows that may have two columns on."""
EXPECTED_OVERLAPS = 10
"""Columns that are never on together tell nothing, unless chance would have put them together this often."""
_SWITCHES = ({"false", "true"}, {"no", "yes"}, {"n", "y"}, {"0", "1"})
_BOUNDARY = re.compile(r"\[T\.|[\W_]+?(?=[^\s_=:.\[])|(?<=[a-z])(?=[A-Z])")
_STEP = re.compile(r"^[^\W_]+(?:-\d+)?__")  # scikit-learn puts its step's name first, as in cat__school_Abbey
_GENERIC = re.compile(r"(?i).{0,2}|has|was|flag|dummy|ind|cat|yes|true|false")


def is_switch(column: Column) -> bool:
    """Whether a column has two values, as a dummy does. The later one, in sorted order, counts as "on"."""
    if column.distinct != 2 or column.kind not in ("number", "category"):
        return False
    return column.kind == "number" or {fold_label(str(value)) for value in column.values} in _SWITCHES


def with_stem(stem: str, names: Iterable[str]) -> list[str]:
    """The names that start with this stem, as ``school_Abbey`` starts with ``school``."""
    return [name for name in names if fold_label(stem) in map(fold_label, _stems(name))]


def merge(table: Table, variable: Variable) -> Column:
    """The variable as one column of categories."""
    patterns, places = _Dummies(table, variable.columns).patterns
    code_of: dict[tuple[str, ...] | None, int] = {level.on: code for code, level in enumerate(variable.levels)}
    codes = np.array([code_of.get(pattern, MISSING) for pattern in patterns], dtype=np.int32)[places]
    levels = np.array([level.name for level in variable.levels], dtype=object)
    return Column(variable.name, "category", codes, levels, row_counts=table.counts)


class _Dummies:
    """Some two-valued columns, and how far they behave as one category."""

    def __init__(self, table: Table, names: Sequence[str]) -> None:
        self._columns = [table.columns[name] for name in names]
        self._on = sum((column.codes == 1 for column in self._columns), np.zeros(table.rows, dtype=np.int32))
        self._blank = sum((column.codes == MISSING for column in self._columns), np.zeros(table.rows, dtype=np.int32))
        self.partly_blank = int(np.count_nonzero(self._blank % len(names)))
        self.overlaps = int(np.count_nonzero((self._on > 1) & (self._blank == 0)))
        self.exclusive = self.overlaps <= IRREGULAR * table.rows
        self.complete = bool(((self._on > 0) | (self._blank > 0)).all())

    @property
    def expected_overlaps(self) -> float:
        """The rows that would have two columns on, if the columns were independent."""
        rows = max(int(np.count_nonzero(self._blank < len(self._columns))), 1)
        shares = np.array([column.counts[1] for column in self._columns]) / rows
        return float(rows * (1 - np.prod(1 - shares) * (1 + np.sum(shares / (1 - shares)))))

    @cached_property
    def patterns(self) -> tuple[list[tuple[str, ...] | None], NDArray[np.int32]]:
        """Each set of columns that is on in some row, after None for rows with a blank; and each row's place there."""
        found: list[tuple[str, ...] | None] = [None, ()]
        places = (self._blank == 0).astype(np.int32)
        for column in self._columns:
            rows = np.flatnonzero((column.codes == 1) & (places > 0))
            before, new = np.unique(places[rows], return_inverse=True)
            places[rows] = len(found) + new
            found += [(*(found[place] or ()), column.name) for place in before]
        used, places = np.unique(places, return_inverse=True)
        return [found[place] for place in used], places.astype(np.int32)


class OneHotFinder:
    """Gathers dummies into variables. Those that are in none yet are ``_free``."""

    def __init__(
        self, table: Table, switches: Sequence[str], protected: Collection[str], taken: Collection[str]
    ) -> None:
        """``switches`` are the two-valued columns. No variable gets a name that is ``taken``."""
        self._table, self._protected, self._taken = table, set(protected), set(taken)
        self._free = dict.fromkeys(sorted(switches))
        self._found: dict[str, Variable] = {}

    def find(
        self, stems: Collection[str], declared: Sequence[Sequence[str]], ignored: Collection[str]
    ) -> dict[str, Variable]:
        """The variables by name: declared ones, then those whose columns share a name, then any others.

        ``stems`` are protected names that are no column's, so their columns need not exclude each other. The
        ``ignored`` columns join a variable only by name.
        """
        for stem in (*stems, *self._shared_by_protected()):
            if group := with_stem(stem, self._free):
                self._add(group, stem=next(own for own in _stems(group[0]) if fold_label(own) == fold_label(stem)))
        for group in map(sorted, declared):
            if set(group) <= set(self._free) and _Dummies(self._table, group).exclusive:
                self._add(group, declared=True)
        for ends in (_stems, _suffixes, _halves):
            for shared, names in _by_shared_name(self._free, ends):
                group = [name for name in names if name in self._free]
                generic = ends is not _stems or bool(_GENERIC.fullmatch(shared))
                if len(group) > 1 and self._confirms(group, generic=generic):
                    self._add(group)
        for wanted in (True, False):
            searched = (name for name in self._free if name not in ignored)
            self._add_unnamed([name for name in searched if (name in self._protected) == wanted])
        return dict(sorted(self._found.items()))

    def _shared_by_protected(self) -> Iterator[str]:
        """The stems of protected dummies that are seldom on together, as when a few people tick two boxes."""
        for stem, names in reversed(_by_shared_name(self._protected & self._free.keys(), _stems)):
            if len(names) > 1 and not _GENERIC.fullmatch(stem) and set(with_stem(stem, self._free)) >= set(names):
                group = _Dummies(self._table, with_stem(stem, self._free))
                if not group.exclusive and 2 * group.overlaps <= group.expected_overlaps:
                    yield stem

    def _confirms(self, names: Sequence[str], *, generic: bool) -> bool:
        """Whether the dummies exclude each other beyond chance. ``generic`` says that their names are weak evidence."""
        group = _Dummies(self._table, names)
        # Merged by mistake into a protected column, a proxy would vanish: is_husband is never on with is_female.
        mixed = 0 < len(self._protected.intersection(names)) < len(names)
        if not group.exclusive or (mixed and (generic or (len(names) < 3 and not group.complete))):
            return False
        needed = max(10 * group.overlaps, 0 if group.complete else EXPECTED_OVERLAPS)
        return group.expected_overlaps >= needed

    def _add_unnamed(self, names: Sequence[str]) -> None:
        """Gather columns that are never on together, commonest first. Two such are too often just two facts."""
        columns = self._table.columns
        bits = {name: np.packbits(columns[name].codes == 1) for name in names}
        ranked = sorted(names, key=lambda name: -columns[name].counts[1])
        for place, first in enumerate(ranked):
            if first not in self._free:
                continue
            group, union = [first], bits[first]
            for name in ranked[place + 1 :]:
                if name in self._free and not any((bits[name][:end] & union[:end]).any() for end in (256, None)):
                    group, union = [*group, name], union | bits[name]
            if len(group) > 1 and not _Dummies(self._table, group).complete:
                share = np.unpackbits(union).sum() / self._table.rows
                counts = {name: columns[name].counts[1] for name in group}
                group = [n for n in group if counts[n] * (share - counts[n] / self._table.rows) >= EXPECTED_OVERLAPS]
                group = group if len(group) > 2 else []
            if len(group) > 1 and self._confirms(group, generic=False):
                self._add(sorted(group))

    def _add(self, names: Sequence[str], *, stem: str | None = None, declared: bool = False) -> None:
        """Make the dummies one variable.

        With a ``stem`` that the user gave, a row may have several levels, which are then joined by semicolons.
        """
        name, labels = _naming(names, stem)
        while name in self._taken or name in self._found:
            name += " (one-hot)"
        group = _Dummies(self._table, names)
        patterns = [on for on in group.patterns[0] if on is not None and (stem or len(on) < 2)]
        reference = REFERENCE if len(names) > 1 else f"not {labels[names[0]]}"
        levels = [Level(name=";".join(labels[column] for column in on) or reference, on=on) for on in patterns]
        self._found[name] = Variable(
            kind="one-hot",
            name=name,
            columns=tuple(names),
            levels=tuple(sorted(levels, key=lambda level: level.name)),
            irregular=group.partly_blank + (0 if stem else group.overlaps),
            declared=declared,
        )
        for column in names:
            del self._free[column]


def _splits(name: str) -> dict[str, str]:
    """Each way to read a name as a stem and a level: ``school_Abbey``, ``schoolAbbey`` or ``school[T.Abbey]``."""
    name = _STEP.sub("", name)
    cuts = (cut for cut in _BOUNDARY.finditer(name) if cut.start())
    return {name[: cut.start()]: name[cut.end() :].removesuffix("]" if "[" in cut[0] else "") for cut in cuts}


def _stems(name: str) -> list[str]:
    return list(_splits(name))


def _suffixes(name: str) -> list[str]:
    return [end for end in _splits(name).values() if not _GENERIC.fullmatch(end)]


def _halves(name: str) -> list[str]:
    """Starts and ends that are most of a name, as maternity shares with paternity, and widow with widower."""
    lengths = range(max(len(name) * 2 // 3, 5), len(name) + 1)
    return [end for length in lengths for end in (f"{name[:length]}*", f"*{name[-length:]}")]


def _by_shared_name(names: Collection[str], ends: Callable[[str], list[str]]) -> list[tuple[str, list[str]]]:
    """Each part of a name that ``ends`` gives, with the names that have it. The shortest, and so widest, come first."""
    groups = defaultdict(list)
    for name in names:
        for end in ends(name):
            groups[end].append(name)
    return sorted(groups.items(), key=lambda item: (len(item[0]), item[0]))


def _naming(names: Sequence[str], stem: str | None) -> tuple[str, dict[str, str]]:
    """A name for the variable, and one for each column's level."""
    splits = {name: _splits(name) for name in names}
    stems = [shared for shared in splits[names[0]] if all(shared in own for own in splits.values())]
    stem = stem or max((shared for shared in stems if not _GENERIC.fullmatch(shared)), key=len, default=None)
    if stem and len(set(labels := [splits[name][stem] for name in names])) == len(names):
        return stem, dict(zip(names, labels, strict=True))
    return "/".join([*names[:3], *["..."] * (len(names) > 3)]), {name: name for name in names}

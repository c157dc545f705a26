"""Gives every column a name of its own, finds a column by name, and gathers names that are tied."""

import re
from collections.abc import Collection, Hashable, Iterable, Sequence

from proxymine.data.words import fold_label, trim
from proxymine.errors import InputError, suggest
from proxymine.notices import Notice


def distinct_names(titles: Sequence[str]) -> list[str]:
    """The names that ``pandas.read_csv`` gives: ``Unnamed: 0`` for a blank, and ``age.1`` for a second ``age``."""
    wanted = [title or f"Unnamed: {position}" for position, title in enumerate(titles)]
    reserved, names = set(wanted), dict[str, None]()
    for title in wanted:
        name, copy = title, 0
        while name in names or (copy and name in reserved):
            copy += 1
            name = f"{title}.{copy}"
        names[name] = None
    return list(names)


def title_of(label: Hashable) -> str:
    """Any column label as text. The levels of a MultiIndex are joined with dots."""
    parts = label if isinstance(label, tuple) else (label,)
    return ".".join(filter(None, (trim(str(part)) for part in parts)))


def find_name(wanted: str, names: Collection[str], named_by: str) -> str:
    """The name itself, or else the only one that differs from it just in letter case or spacing.

    ``named_by`` is a notice's template, such as ``"{id}"`` for a setting, or ``"a rule"``.
    """
    if wanted in names:
        return wanted
    alike = [name for name in names if fold_label(name) == fold_label(wanted)]
    if len(alike) == 1:
        return alike[0]
    remedy = f"Write {' or '.join(map(repr, alike))} exactly." if alike else suggest(wanted, names)
    raise InputError.of("The table has no column {!r} (named by {}). {}", wanted, Notice.of(named_by), remedy)


def leading_name(text: str, names: Collection[str]) -> str | None:
    """The column that a setting such as ``hired=yes`` or ``action in [1, 2]`` starts with."""
    for spelt in (str, fold_label):
        opening = (
            name for name in names if re.match(rf"[( `]*{re.escape(spelt(name))}`?\s*($|[=<>!≠≤≥]|\s\w)", spelt(text))
        )
        if found := max(opening, key=len, default=None):
            return found
    return None


def connected_sets(names: Iterable[str], ties: Iterable[Sequence[str]]) -> list[list[str]]:
    """The connected components of the names, each sorted, where every tie connects all the names in it."""
    from scipy.cluster.hierarchy import DisjointSet

    sets = DisjointSet(names)
    for tie in ties:
        for name in tie:
            sets.add(name)
            sets.merge(tie[0], name)
    return sorted(map(sorted, sets.subsets()))

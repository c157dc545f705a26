"""Plans the tests beside taking people out of a criterion and putting others in: other values and single conditions.

"Across the line" is the protected group that cannot meet the criterion. A *mirror* is a value that only it holds.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from proxymine.data.changes import Change
from proxymine.data.table import FEWEST_HOLDERS, MISSING, Column, Ints, Mask, Table
from proxymine.data.words import WORD, fold
from proxymine.rules.groups import Target
from proxymine.rules.text import format_name, format_value
from proxymine.settings.thresholds import MIRROR, TOKEN_SHARE
from proxymine.use.comparators import Donors, Pairs
from proxymine.use.criterion import Criterion, Term
from proxymine.use.other_groups import OtherGroup
from proxymine.use.people import People
from proxymine.use.plan import Test

DESCRIBED = 500
"""Most people in a variation."""
LISTED = 5
"""Most alternatives, and most replacements listed."""
_POOL = 5000


def alternatives(people: People, criterion: Criterion, pool: Ints, rows: Ints) -> Iterator[Test[Change]]:
    """A test for each of a few values that are common in the ``pool``, which gives it to all the ``rows``."""
    if not len(pool) or any(term.column.kind == "text" for term in criterion.terms):
        return
    places, _ = criterion.replacements(np.ones(len(criterion.terms), dtype=np.bool_), pool)
    sources = pool[places[:LISTED]]
    if len(criterion.terms) == 1:
        column = criterion.terms[0].column
        codes = column.codes[pool]
        chosen = column.codes[sources]
        if column.ordered and len(places) > LISTED:
            # The commonest of many numbers may lie side by side, so add values from across their range.
            spread = np.quantile(codes[codes != MISSING], (0.1, 0.5, 0.9), method="lower")
            chosen = np.unique([*chosen[:2], *spread])
        sources = np.array([people.typical(pool[codes == code], criterion.linked) for code in chosen])
    for source in sources:
        change = criterion.change(rows, np.full(len(rows), source))
        yield Test("alternative", change, text=criterion.describe(rows[0], source))


def weighed_alternatives(criterion: Criterion, donors: Donors, eligible: Mask, rows: Ints) -> Iterator[Test[Change]]:
    """The alternatives to a criterion on one category, each weighed by its holders across the line.

    A mirror is weighed against the mirrors alone. ``eligible`` is the side that can meet the criterion.
    """
    column, people = criterion.terms[0].column, donors.people
    pool = people.every(donors.barred)
    own, theirs = (
        np.bincount(column.codes[side] + 1, minlength=column.distinct + 1) / len(side)
        for side in (people.every(eligible), pool)
    )
    mirror = own <= MIRROR * theirs
    mirror &= theirs[mirror].sum() > TOKEN_SHARE * criterion.met[people.every(eligible)].mean()
    commonest = np.argsort(-theirs, kind="stable")[: np.count_nonzero(theirs)]
    tried = np.union1d(commonest[:LISTED], commonest[mirror[commonest]][:2])
    weights = theirs / np.where(mirror, theirs[mirror].sum() or 1, theirs[tried].sum())
    for value in commonest[np.isin(commonest, tried)]:
        (test,) = alternatives(people, criterion, pool[column.codes[pool] + 1 == value], rows)
        yield replace(test, weight=float(weights[value]))


def within_lookups(
    criterion: Criterion, donors: Donors, eligible: Mask, change: Pairs, lookups: Sequence[Column]
) -> Iterator[Test[Change]]:
    """Alternatives that leave the criterion but keep the ``lookups`` that move with it: a school in the same region.

    A model that reads only such a column is not moved by them. All are kept at once, and then each alone. Whoever has
    no such value across the line, or only a token, is given the same as in the main ``change``.
    """
    people = donors.people
    pool, own = people.every(donors.barred), people.every(eligible)
    for kept in ([lookups] if len(lookups) > 1 else []) + [[column] for column in lookups[:LISTED]]:
        strata = np.unique([column.codes for column in kept], axis=1, return_inverse=True)[1].ravel()
        sources = change.sources.copy()
        for stratum in np.unique(strata[change.rows]):
            alike, places = pool[strata[pool] == stratum], strata[change.rows] == stratum
            if len(alike) / len(pool) > TOKEN_SHARE * (criterion.met[own] & (strata[own] == stratum)).mean():
                sources[places] = np.resize(alike, places.sum())
        if (sources != change.sources).any():
            text = f"other values with the same {' and '.join(format_name(column.name) for column in kept)}"
            yield Test("alternative", criterion.change(change.rows, sources), text=text, weight=1)


def group_by_group(others: Sequence[OtherGroup], donors: Donors, rows: Ints) -> Iterator[Test[Change]]:
    """For each of several groups across the line, the alternative in which the ``rows`` take that group's mirrors."""
    for group in others if others[1:] else ():
        if len(pool := donors.people.every(group.holders)):
            change = group.criterion.change(rows, np.resize(pool, len(rows)))
            weight = float(group.members[donors.barred].mean())
            text = f"the values of the group {format_value(group.name)}"
            yield Test("alternative", change, text=text, weight=weight, group=group.name)


def by_own_group(main: Test[Change], target: Target) -> Iterator[Test[Change]]:
    """Where several groups meet the criterion, the ``main`` test for each of them alone. It shows which ones lose."""
    characteristic, change = target.characteristic, main.rows
    if target.link != "never" or target.group.shape != "level" or len(characteristic.groups) <= 2:
        return
    classes = characteristic.codes[change.rows]
    for group in characteristic.groups:
        places = np.flatnonzero(np.isin(classes, group.classes))[:DESCRIBED]
        if group.shape == "level" and len(places) >= FEWEST_HOLDERS:
            text = f"the same values, for the group {format_value(group.name)} alone"
            yield Test("alternative", change.take(places), text=text, group=group.name)


def matched_on_length(criterion: Criterion, donors: Donors, eligible: Mask, rows: Ints) -> Iterator[Test[Change]]:
    """For a column of names, two alternatives: any name from across the line, and one as long as the person's own.

    A model that reads only the length is moved by the first alone. Whoever has no name of equal length to take is left
    out. If that is all the ``rows``, other ``eligible`` people stand in.
    """
    if (term := _on_names(criterion, donors.people.table)) is None:
        return
    column, people = term.column, donors.people
    shapes = pd.factorize(pd.Series([*((len(name), name.count(" ")) for name in map(str, column.values)), (0, 0)]))[0]
    shapes, pool = shapes[column.codes], people.every(donors.barred)
    matched = eligible & np.isin(shapes, shapes[pool])
    if not len(rows := rows[matched[rows]] if matched[rows].any() else people.among(matched)[: len(rows)]):
        return
    sources, names = rows.copy(), Criterion((term,))
    for shape in np.unique(shapes[rows]):
        sources[shapes[rows] == shape] = np.resize(pool[shapes[pool] == shape], (shapes[rows] == shape).sum())
    free, equal = (f"other values of {format_name(column.name)} {how}" for how in ("of any length", "that are as long"))
    yield Test("alternative", names.change(rows, np.resize(pool, len(rows)), always=True), text=free)
    yield Test("alternative", names.change(rows, sources, always=True), text=equal, weight=1, beside=free)


def _on_names(criterion: Criterion, table: Table) -> Term | None:
    """The criterion as a term on a category of names, if it is on one or on those names where a text quotes them."""
    term, *others = criterion.terms
    if others:
        return None
    if not term.swaps:
        return term if term.column.holds_names else None
    for names in (table.column(name) for name, text in table.quoted if text == term.column.name):
        if names.holds_names and {*term.swaps.words} <= {*WORD.findall(fold(" ".join(map(str, names.values))))}:
            return Term(names, term.met, ())
    return None


def other_wordings(criterion: Criterion, rows: Ints) -> Iterator[Test[Change]]:
    """The alternatives to a criterion on words: whole clauses from across the line, and blanks.

    Blanks keep the rest where it was. A deletion pulls more of it within reach of a model that reads only the start.
    """
    name, swaps = criterion.terms[0].column.name, criterion.terms[0].swaps
    assert swaps
    wordings = {"the other side’s nearest clause": swaps.with_their_clauses(rows), "blanks": swaps.blanked(rows)}
    for how, texts in wordings.items():
        if texts:
            yield Test("alternative", Change(rows, {}, {name: texts}), text=f"{format_name(name)} with {how}", weight=1)


def single_conditions(
    parts: Sequence[Criterion], criterion: Criterion, donors: Donors, across: Mask, most: int
) -> Iterator[Test[Change]]:
    """A test for each of the ``parts``, in which covered people leave that one and keep the rest.

    Donors come from ``across`` the protected line if any can.
    """
    for part in parts if len(parts) > 1 else ():
        name, leaving = part.columns[0], ~part.met
        pool = donors.people.every(leaving & across if (leaving & across).any() else leaving)[:_POOL]
        if not len(pool):
            continue
        matched_on = tuple(other for other in donors.matched_on if other not in (name, *part.linked))
        own = Donors(donors.people, donors.covered, donors.people.mask(pool), matched_on)
        text = f"{format_name(name)} alone{'' if name in criterion.columns else ' (context)'}"
        pairs = own.take_out(donors.covered, most)
        if len(pairs.rows):
            yield Test("condition", part.change(pairs.rows, pairs.sources), text=text, column=name)

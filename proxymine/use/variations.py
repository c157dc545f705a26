"""Plans the tests beside taking people out of a criterion and putting others in: other values and single conditions.

"Across the line" is the protected group that cannot meet the criterion. A *mirror* is a value that only it holds.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from proxymine.data.changes import Change
from proxymine.data.table import MISSING, Column, Ints, Mask
from proxymine.rules.text import format_name
from proxymine.settings.thresholds import MIRROR, TOKEN_SHARE
from proxymine.use.comparators import Donors, Pairs
from proxymine.use.criterion import Criterion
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


def matched_on_length(criterion: Criterion, donors: Donors, rows: Ints) -> Iterator[Test[Change]]:
    """For a column of names, the alternative in which people take one from across the line that is as long as theirs.

    A model that reads only the length is not moved by it. Whoever has no such name to take is left out.
    """
    column, *others = (term.column for term in criterion.terms)
    if others or column.kind != "category" or not column.personal:
        return
    lengths = np.array([*(len(str(value)) for value in column.values), 0])[column.codes]
    pool = donors.people.every(donors.barred)
    if not len(places := np.flatnonzero(np.isin(lengths[rows], lengths[pool]))):
        return
    rows, sources = rows[places], rows[places].copy()
    for length in np.unique(lengths[rows]):
        sources[lengths[rows] == length] = np.resize(pool[lengths[pool] == length], (lengths[rows] == length).sum())
    text = f"other values of {format_name(column.name)} that are as long"
    yield Test("alternative", criterion.change(rows, sources), text=text, weight=1, among=tuple(places.tolist()))


def their_clauses(criterion: Criterion, rows: Ints) -> Iterator[Test[Change]]:
    """The alternative to a criterion on words in which the ``rows`` take whole clauses from across the line."""
    term = criterion.terms[0]
    if term.swaps and (texts := term.swaps.with_their_clauses(rows)):
        text = f"{format_name(term.column.name)} with the other side’s nearest clause"
        yield Test("alternative", Change(rows, {}, {term.column.name: texts}), text=text, weight=1)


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

"""With three groups or more, the other side of the protected line is not one side.

A *mirror* is a value or a word that the criterion's own group all but never has. One minority's district or names say
nothing of what the remaining groups have, so the groups that have mirrors are told apart.
"""

from dataclasses import dataclass, replace

import numpy as np

from proxymine.data.table import FEWEST_HOLDERS, Mask
from proxymine.rules.groups import Target
from proxymine.rules.rule import Scalar
from proxymine.settings.thresholds import MIRROR, TOKEN_SHARE
from proxymine.use.counterparts import Values
from proxymine.use.criterion import Criterion

MOST_GROUPS = 6


@dataclass(frozen=True, eq=False)
class OtherGroup:
    """A group across the line that has mirrors."""

    name: Scalar
    members: Mask
    holders: Mask
    """The members who hold one."""
    criterion: Criterion
    """It swaps words for this group's alone."""


def groups_with_mirrors(criterion: Criterion, target: Target, eligible: Mask, barred: Mask) -> list[OtherGroup]:
    """Those of the largest ``barred`` groups that have more than a token of mirrors. Empty if there is one group."""
    characteristic, met = target.characteristic, criterion.met
    levels = (group for group in characteristic.groups if group.shape == target.group.shape == "level")
    sides = {group.name: barred & np.isin(characteristic.codes, group.classes) for group in levels}
    largest = sorted((name for name in sides if sides[name].any()), key=lambda name: -sides[name].sum())[:MOST_GROUPS]
    found = []
    for name in largest if largest[1:] else ():
        members, own = sides[name], facing(criterion, sides[name])
        holders = members & ~met & _holds_mirror(own, eligible, members)
        if holders[members].mean() > TOKEN_SHARE * met[eligible].mean():
            found.append(OtherGroup(name, members, holders, own))
    return found


def facing(criterion: Criterion, barred: Mask) -> Criterion:
    """The criterion, with any of its words swapped for those of these people."""
    terms = (replace(term, swaps=term.swaps and replace(term.swaps, barred=barred)) for term in criterion.terms)
    return replace(criterion, terms=tuple(terms))


def _holds_mirror(criterion: Criterion, eligible: Mask, members: Mask) -> Mask:
    """For each row, whether it holds something that the ``members`` have, and the ``eligible`` all but never."""
    if swaps := criterion.terms[0].swaps:
        return swaps.holds_mirror
    values = Values(criterion, eligible, members)
    own, theirs = values.holders(eligible), values.holders(members)
    mirrors: Mask = (own / own.sum() <= MIRROR * theirs / theirs.sum()) & (theirs >= FEWEST_HOLDERS)
    return mirrors[values.of_row + 1]

"""Pairs levels across the protected line by their names: waitress with waiter, "male: single" with "female: single"."""

from collections.abc import Sequence
from difflib import SequenceMatcher

import numpy as np

from proxymine.capacity.grading import MOST_LEVELS, sides_spelt_out
from proxymine.data.table import Column, Ints
from proxymine.data.words import WORD, fold
from proxymine.settings.thresholds import MIRROR, TOKEN_SHARE

ALIKE, LEAD = 0.6, 0.15
"""A namesake's letters must match this well (difflib's usual limit), and by so much better than any other level's."""


def namesakes(column: Column, codes: Sequence[int], own: Ints, theirs: Ints) -> dict[int, list[int]]:
    """Each level's namesakes, given the people of every level on its ``own`` side and across the line.

    Empty unless the column spells out the characteristic, or each of the ``codes`` has a namesake.
    """
    if sides := sides_spelt_out(own, theirs):
        return {code: _by_words(column, code, *sides) or _by_letters(column, code, sides[1]) for code in codes}
    if len(codes) > MOST_LEVELS:
        return {}
    own_shares, their_shares = own / own.sum(), theirs / max(theirs.sum(), 1)
    mirror = own_shares <= MIRROR * their_shares
    paired = {
        code: _by_letters(
            column, code, np.flatnonzero(mirror & (their_shares > TOKEN_SHARE * own_shares[code])).tolist()
        )
        for code in codes
    }
    return paired if all(paired.values()) else {}


def _by_words(column: Column, code: int, own: Sequence[int], theirs: Sequence[int]) -> list[int]:
    """Those of ``theirs`` that share most words with the level, apart from words that a whole side has."""
    words = {level: set(WORD.findall(fold(str(column.value(level))))) for level in (code, *own, *theirs)}
    for side in (own, theirs):
        common = set.intersection(*(words[level] for level in side)) if len(side) > 1 else set()
        words = {level: held - common for level, held in words.items()}
    shared = {level: len(words[code] & words[level]) / len(words[code] | words[level] or {""}) for level in theirs}
    return [level for level in theirs if 0 < shared[level] == max(shared.values())]


def _by_letters(column: Column, code: int, theirs: Sequence[int]) -> list[int]:
    """The one of several levels that is plainly spelt most like this one, if any is."""
    if len(theirs) < 2:
        return []
    # Digits in a code say nothing of likeness.
    name, *names = ("".join(filter(str.isalpha, fold(str(column.value(level))))) for level in (code, *theirs))
    likeness = np.array([SequenceMatcher(None, name, other).ratio() for other in names])
    second, best = np.sort(likeness)[-2:]
    return [theirs[int(likeness.argmax())]] if best >= max(ALIKE, second + LEAD) else []

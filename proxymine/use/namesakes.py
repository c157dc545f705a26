"""Pairs a level or a word with its *namesake* across the protected line: "waitress" with "waiter"."""

from collections.abc import Collection, Mapping, Sequence
from difflib import SequenceMatcher
from unicodedata import normalize

import numpy as np

from proxymine.capacity.grading import MOST_LEVELS, sides_spelt_out
from proxymine.data.table import Column, Ints
from proxymine.data.words import WORD, fold
from proxymine.settings.thresholds import MIRROR, TOKEN_SHARE

ALIKE, LEAD = 0.6, 0.15
"""A namesake's letters must match this well (difflib's usual limit), and by so much better than any other's."""


def namesakes(column: Column, codes: Sequence[int], own: Ints, theirs: Ints) -> dict[int, list[int]]:
    """Each level's namesakes, given the people of every level on its ``own`` side and across the line.

    Empty unless the column spells out the characteristic, or each of the ``codes`` has a namesake.
    """
    if not column.personal and (sides := sides_spelt_out(own, theirs)):  # people's names do not pair off as titles do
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


def narrowed_to_namesakes(words: Sequence[tuple[str, float, Mapping[str, float]]]) -> list[Mapping[str, float]]:
    """Each word's mirrors, cut down to its namesake if words with namesakes account for most holders.

    ``words`` has each with its holders and mirrors. Any other mirror of "waitress" would change the job as well.
    A namesake starts with the same letter, so netball is not paired with football.
    """
    paired = {
        word: {name: mirrors[name]}
        for word, _, mirrors in (words if len(words) <= MOST_LEVELS else ())  # among many, some are alike by chance
        for name in _plainly_nearest(word, mirrors)
        if normalize("NFD", name)[0] == normalize("NFD", word)[0]
    }
    most = sum(holders if word in paired else -holders for word, holders, _ in words) > 0
    return [paired.get(word, mirrors) if most else mirrors for word, _, mirrors in words]


def _by_words(column: Column, code: int, own: Sequence[int], theirs: Sequence[int]) -> list[int]:
    """Those of ``theirs`` that share most words with the level, apart from words that a whole side has."""
    words = {level: set(WORD.findall(fold(str(column.value(level))))) for level in (code, *own, *theirs)}
    for side in (own, theirs):
        common = set.intersection(*(words[level] for level in side)) if len(side) > 1 else set()
        words = {level: held - common for level, held in words.items()}
    shared = {level: len(words[code] & words[level]) / len(words[code] | words[level] or {""}) for level in theirs}
    return [level for level in theirs if 0 < shared[level] == max(shared.values())]


def _by_letters(column: Column, code: int, theirs: Sequence[int]) -> list[int]:
    levels = {str(column.value(level)): level for level in theirs}
    return [levels[name] for name in _plainly_nearest(str(column.value(code)), levels)]


def _plainly_nearest(name: str, others: Collection[str]) -> list[str]:
    """The one of several ``others`` that is plainly spelt most like the name, if any is."""
    if len(others) < 2:
        return []
    # Digits in a code say nothing of likeness.
    own, *theirs = ("".join(filter(str.isalpha, fold(text))) for text in (name, *others))
    likeness = np.array([SequenceMatcher(None, own, other).ratio() for other in theirs])
    second, best = np.sort(likeness)[-2:]
    return [list(others)[int(likeness.argmax())]] if best >= max(ALIKE, second + LEAD) else []

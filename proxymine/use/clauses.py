"""Exchanges whole clauses with the other protected group, so that nothing is put in that nobody has written.

A swap of words can cut a name in half, or miss a counterpart that stands in another kind of sentence. A real clause
seldom does, but it changes more. So it can only clear a model, by leaving the score where it was.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from proxymine.data.words import WORD, fold, uses_of, words_in

_CLAUSE = re.compile(r"[^.,;:!?()|•\n]+")


class Clauses:
    """The clauses in some ``texts`` of the other group. ``revealing`` are the words that only that group has.

    If there are none, clauses with the same first word stand in, if over ``least_share`` of the texts have one.
    """

    def __init__(self, texts: Sequence[str], revealing: Collection[str], least_share: float) -> None:
        split = [[clause.strip() for clause in _CLAUSE.findall(text)] for text in texts]
        self._positions = {clause: position for clauses in split for position, clause in enumerate(clauses)}
        self._revealing = {clause: _words(clause) for clause in self._positions if words_in(clause, revealing)}
        openings = Counter(word for clauses in split for word in set(map(_opening, clauses)))
        self._by_opening: dict[str, dict[str, set[str]]] = defaultdict(dict)
        for clause in () if self._revealing else self._positions:
            if openings[_opening(clause)] > least_share * len(texts):
                self._by_opening[_opening(clause)][clause] = _words(clause)

    def exchanged(self, text: str, words: Collection[str]) -> str:
        """The text with a clause of theirs for each that holds one of the words, unless they have it too."""
        uses = uses_of(words, text)
        for position, clause in reversed(list(enumerate(_CLAUSE.finditer(text)))):
            own, (first, last) = clause[0].strip(), clause.span()
            if own not in self._positions and any(start < last and first < end for start, end, _ in uses):
                text = text[:first] + clause[0].replace(own, self._nearest(own, position)) + text[last:]
        return text

    def _nearest(self, clause: str, position: int) -> str:
        """Their clause that shares most words with this one (Jaccard), or else is nearest in position."""
        own, theirs = _words(clause), self._revealing or self._by_opening[_opening(clause)]

        def likeness(other: str) -> tuple[float, int]:
            return len(own & theirs[other]) / len(own | theirs[other]), -abs(self._positions[other] - position)

        return max(theirs, key=likeness, default=clause)


def _opening(clause: str) -> str:
    return fold(clause.partition(" ")[0])


def _words(clause: str) -> set[str]:
    return set(WORD.findall(fold(clause)))

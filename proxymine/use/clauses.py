"""Exchanges whole clauses with the other protected group, so that nothing is put in that nobody has written.

A swap of words can cut a name in half, or miss a counterpart that stands in another kind of sentence. A real clause
does neither, but it changes more. So it can only clear a model, by leaving the score where it was.
"""

import re
from collections.abc import Collection, Iterable

from proxymine.data.words import WORD, fold, uses_of, words_in

_CLAUSE = re.compile(r"[^.,;:!?()|•\n]+")


class Clauses:
    """The clauses in some ``texts`` of the other group. ``revealing`` are the words that only that group has."""

    def __init__(self, texts: Iterable[str], revealing: Collection[str]) -> None:
        self._positions = {
            clause.strip(): position for text in texts for position, clause in enumerate(_CLAUSE.findall(text))
        }
        self._revealing = {clause: _words(clause) for clause in self._positions if words_in(clause, revealing)}

    def __bool__(self) -> bool:
        return bool(self._revealing)

    def exchanged(self, text: str, words: Collection[str]) -> str:
        """The text with a revealing clause of theirs for each that holds one of the words, unless they have it too."""
        uses = uses_of(words, text)
        for position, clause in reversed(list(enumerate(_CLAUSE.finditer(text)))):
            own, (first, last) = clause[0].strip(), clause.span()
            if own not in self._positions and any(start < last and first < end for start, end, _ in uses):
                text = text[:first] + clause[0].replace(own, self._nearest(own, position)) + text[last:]
        return text

    def _nearest(self, clause: str, position: int) -> str:
        """Their revealing clause that shares most words with this one (Jaccard), or else is nearest in position."""
        own = _words(clause)

        def likeness(other: str) -> tuple[float, int]:
            theirs = self._revealing[other]
            return len(own & theirs) / len(own | theirs), -abs(self._positions[other] - position)

        return max(self._revealing, key=likeness)


def _words(clause: str) -> set[str]:
    return set(WORD.findall(fold(clause)))

"""Which runs of words can stand in each other's place, whatever their lengths: "Bryn Mawr" and "Wabash"."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from proxymine.data.words import WordIndex

NEARLY_BEST = 0.8


class Runs:
    """The collocations of some words, with their neighbours."""

    def __init__(self, index: WordIndex, words: Iterable[int]) -> None:
        self._index = index
        found = [(word, *run) for word in words for run in index.collocations(word)]
        found.sort(key=lambda run: run[1].count(" "))
        self.words, self.names = [run[0] for run in found], [run[1] for run in found]
        self.sides = [self._shares([run[side] for run in found]) for side in (2, 3)]

    def in_place_of(self, word: int, *, alone: bool) -> tuple[str, dict[int, str]]:
        """The shortest run of another word that has the neighbours of some of these, and the shortest of each of those.

        Two runs have the same neighbours if the mean of the cosines on the two sides is high. A word that is
        to stand ``alone`` has its shortest run.
        """
        own = Runs(self._index, [word])
        before, after = (ours @ theirs.T for ours, theirs in zip(own.sides, self.sides, strict=True))
        fits = (before + after).toarray() / 2 >= NEARLY_BEST
        shortest = 0 if alone else int(fits.any(axis=1).argmax())
        longest_first = np.flatnonzero(fits[shortest])[::-1]
        return own.names[shortest], {self.words[run]: self.names[run] for run in longest_first}

    def _shares(self, neighbours: list[Any]) -> Any:
        """A sparse row of length one for each run, from the counts of the tokens on one side of it."""
        rows = np.repeat(np.arange(len(neighbours)), list(map(len, neighbours))) if neighbours else np.empty(0, int)
        cells = rows, np.concatenate([rows[:0], *neighbours])
        counts = csr_array((np.ones(len(rows)), cells), (len(neighbours), len(self._index.tokens)))
        return csr_array(counts / np.sqrt(counts.power(2).sum(axis=1))[:, None])

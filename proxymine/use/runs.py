"""Which runs of words can stand in each other's place, whatever their lengths: "Bryn Mawr" and "Wabash".

A *stretch* is a piece of a text that gives a side away, and is never cut: "Society of Women Engineers". A *run* is a
stretch with none or some of the ordinary words that it nearly always has around it: "at Wabash College".
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from proxymine.data.table import Ints
from proxymine.data.words import EDGE, NEARLY_ALIKE, START, WordIndex

_ALWAYS, _REACH = 0.9, 5  # a word goes with a neighbour that it has this often, up to so many words away
_WIDEST_GAP = 2
_LINKS = ("of", "of the", "for")  # as in the names of societies
_STOPS = frozenset(".,;:!?()|•")
_VARIES = -1


class _End(NamedTuple):
    """One end of a run."""

    words: list[str]
    """Those that it adds to the stretch, going outwards."""
    neighbours: Any
    """The token beyond each use."""
    next_but_one: int
    """The word after that, if nearly all have the same."""


class Stretches:
    """Where the texts have ``revealing`` words. Those that touch or belong together make one stretch."""

    def __init__(self, index: WordIndex, revealing: Iterable[int]) -> None:
        self.index = index
        self._marked, joins_next = np.zeros((2, len(index.token_in)), np.bool_)
        for word in revealing:
            places = index.places_of(word)[:, None] + np.arange(index.lengths[word])
            self._marked[places] = joins_next[places[:, :-1]] = True
        touching = np.flatnonzero(self._marked[:-1] & self._marked[1:])
        joins_next[touching] |= np.array(
            [index.tokens[token] not in _STOPS for token in index.beside(touching, 1)], bool
        )
        for first, last in self._inseparable(*self._bounds(joins_next)):
            self._marked[first:last] = joins_next[first:last] = True
        self._firsts, self._lasts = self._bounds(joins_next)

    def of(self, word: int) -> dict[str, Ints]:
        """The stretches that hold a word, commonest first, each with the places where it starts."""
        firsts = self.index.places_of(word)
        firsts = firsts[:: len(firsts) // 1000 + 1].copy()
        lasts = firsts + self.index.lengths[word] - 1
        for places, bounds in ((firsts, self._firsts), (lasts, self._lasts)):
            inside = self._marked[places]
            places[inside] = bounds[np.searchsorted(self._lasts, places[inside])]
        found = defaultdict(list)
        for first, last in dict.fromkeys(zip(firsts.tolist(), lasts.tolist(), strict=True)):
            found[self._name(first, last)].append(first)
        return {name: np.array(found[name]) for name in sorted(found, key=lambda name: (-len(found[name]), name))}

    def runs(self, stretch: str, places: Ints) -> Iterator[tuple[str, _End, _End]]:
        """Each run of a stretch, from the shortest whole one, with its two ends."""
        for left, right in product(self._ends(places, -1), self._ends(places + stretch.count(" "), 1)):
            yield " ".join([*left.words[::-1], stretch, *right.words]), left, right

    def _ends(self, places: Ints, step: int) -> Iterator[_End]:
        """Where a run can end, stepping from these places while nearly all have the same word.

        It never enters another stretch, and never ends before a word that is found hardly anywhere else.
        """
        index, reached, fixed = self.index, [places], list[int]()
        while len(fixed) < _REACH:
            onward = reached[-1] + step
            token = int(np.bincount(index.token_in[onward]).argmax())
            onward = onward[(index.token_in[onward] == token) & ~self._marked[onward]]
            if len(onward) < _ALWAYS * len(reached[-1]) or index.tokens[token] in (START, EDGE):
                break
            reached.append(onward)
            fixed.append(token)
        for length, outermost in enumerate(reached):
            beyond = fixed[length:]
            if not beyond or _ALWAYS * index.token_uses[beyond[0]] > len(places):
                words = [index.tokens[token] for token in fixed[:length]]
                yield _End(words, index.beside(outermost, step), beyond[1] if len(beyond) > 1 else _VARIES)

    def _bounds(self, joins_next: Any) -> tuple[Ints, Ints]:
        """The first and the last place of each stretch."""
        return np.flatnonzero(self._marked & ~np.roll(joins_next, 1)), np.flatnonzero(self._marked & ~joins_next)

    def _inseparable(self, firsts: Ints, lasts: Ints) -> Iterator[tuple[int, int]]:
        """The bounds of each two stretches that “of” links, or that are close and hardly ever found apart."""
        text_at, spans = self.index.text_at, list(zip(firsts.tolist(), lasts.tolist(), strict=True))
        holders = Counter(name for name, _ in {(self._name(*span), text_at[span[0]]) for span in spans})
        pairs = defaultdict(list)
        for left, right in pairwise(spans):
            if right[0] - left[1] <= _WIDEST_GAP + 1 and text_at[left[0]] == text_at[right[0]]:
                gap = self._name(left[1] + 1, right[0] - 1)
                pairs[self._name(*left), gap, self._name(*right)].append((left[0], right[1]))
        for (first_half, gap, second_half), uses in pairs.items():
            if gap in _LINKS or len(uses) >= _ALWAYS * max(holders[first_half], holders[second_half]):
                yield from uses

    def _name(self, first: int, last: int) -> str:
        return " ".join(self.index.tokens[token] for token in self.index.token_in[first : last + 1].tolist())


class Runs:
    """The runs of some stretches, with their neighbours. ``places`` says where each stretch starts."""

    def __init__(self, stretches: Stretches, places: Mapping[str, Ints]) -> None:
        self._stretches = stretches
        found = [(stretch, *run) for stretch in places for run in stretches.runs(stretch, places[stretch])]
        found.sort(key=lambda run: run[1].count(" "))
        self.cores, self.names = [run[0] for run in found], [run[1] for run in found]
        ends = [run[2] for run in found], [run[3] for run in found]
        self.sides = [self._shares([end.neighbours for end in side]) for side in ends]
        self.further = np.array([[end.next_but_one for end in side] for side in ends], dtype=np.int64)

    def in_place_of(self, stretch: str, places: Ints, *, alone: bool) -> tuple[str, dict[str, str]]:
        """The shortest run of another stretch with the neighbours of some of these, and the shortest of each of those.

        Two runs have the same neighbours if the mean of the cosines on the two sides is high. A stretch that is
        to stand ``alone`` has its shortest run.
        """
        own = Runs(self._stretches, {stretch: places})
        before, after = (ours @ theirs.T for ours, theirs in zip(own.sides, self.sides, strict=True))
        fits = (before + after).toarray() / 2 >= NEARLY_ALIKE
        # "Society of" before one and "Member of" before the other: the first is only a piece of a name.
        ours, theirs = own.further[:, :, None], self.further[:, None, :]
        fits &= ((ours == theirs) | (ours == _VARIES) | (theirs == _VARIES)).all(axis=0)
        shortest = 0 if alone else int(fits.any(axis=1).argmax())
        longest_first = np.flatnonzero(fits[shortest])[::-1]
        return own.names[shortest], {self.cores[run]: self.names[run] for run in longest_first}

    def _shares(self, neighbours: list[Any]) -> Any:
        """A sparse row of length one for each run, from the counts of the tokens on one side of it."""
        rows = np.repeat(np.arange(len(neighbours)), list(map(len, neighbours))) if neighbours else np.empty(0, int)
        cells = rows, np.concatenate([rows[:0], *neighbours])
        counts = csr_array((np.ones(len(rows)), cells), (len(neighbours), len(self._stretches.index.tokens)))
        return csr_array(counts / np.sqrt(counts.power(2).sum(axis=1))[:, None])

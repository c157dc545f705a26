"""Moves a text across a criterion on its words, in place, and makes the placebo for that change.

Each revealing word becomes a *mirror*: a word that only the other side has, between the same neighbours. The placebo
takes a word from the person's own side instead. Where the other side has no mirror, the word is deleted or inserted,
and the placebo does that to the text's most ordinary word. A phrase counts as a word. Where only longer runs have
the same neighbours, as "Bryn Mawr" and "Wabash" do, the whole runs change places. What is put in is
spelt as its holders spell it.
"""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import chain, compress
from random import Random
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr

from proxymine.data.table import Column, Ints, Mask
from proxymine.data.words import NEARLY_ALIKE, WORD, fold, parts_of, replace_words, some_of, uses_of, words_in
from proxymine.settings.thresholds import MIRROR, TOKEN_SHARE
from proxymine.use.clauses import Clauses
from proxymine.use.namesakes import narrowed_to_namesakes
from proxymine.use.results import WordSwap
from proxymine.use.runs import Runs, Stretches
from proxymine.use.swap_description import EXAMPLES, describe, is_showable

ALIKE = 0.3
"""Two words share a setting if the cosine of their neighbours' counts is so high, and near to the best mirror's."""
_COMMON = 0.25
_SENTENCES = re.compile(r"\w{5}[.!?] ")
"""Words that go together across the end of a sentence do so by chance. Shorter ones may be abbreviations."""
Pool = Mapping[str, float]
"""Words, each with the number of people who hold it."""


class _Place(NamedTuple):
    """A run of the criterion's, the people who hold it, and what the other side has in its place."""

    run: str
    holders: float
    mirrors: Pool


@dataclass(frozen=True, eq=False)
class Swaps:
    """The changes for one text column. ``barred`` marks the rows across the protected line."""

    column: Column
    conditions: tuple[tuple[str, ...], ...]
    """A text meets the criterion if it has one word of each."""
    barred: Mask
    using: Literal["mirrors", "shared words", "least change"] = "mirrors"
    """With shared words, those that both sides have stand in for missing mirrors, as mixed colleges do for a women's
    one. The least change deletes a word by itself, and only parts the words of a phrase."""
    spared: Collection[str] = ()
    """Words that no placebo may delete, since they belong with the criterion's."""
    only: str | None = None
    """A mirror that everyone is given, wherever it fits."""
    _made: dict[tuple[int, int, bool], tuple[str, str]] = field(default_factory=dict, init=False)
    _spellings: dict[str, Counter[str]] = field(default_factory=dict, init=False)

    def texts(self, row: int, source: int, *, meeting: bool) -> tuple[str, str]:
        """The text of ``row`` on the side of ``source``, and its placebo. The two are equally long."""
        if (key := (row, source, meeting)) not in self._made:
            text, other = self.column.texts_at(np.array([row, source]))
            draws = Random(text)  # so that nothing depends on the order of rows
            new, placebo = self._put_in(text, other, draws) if meeting else self._take_out(text, draws)
            self._made[key] = _padded(new, placebo), _padded(placebo, new)
        return self._made[key]

    @cached_property
    def words(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(word for words in self.conditions for word in words))

    @property
    def has_mirrors(self) -> bool:
        return bool(self._originals)

    @cached_property
    def holds_mirror(self) -> Mask:
        """Whether each row's text holds a mirror."""
        return np.append(self.column.words.texts_with(*self._originals), False)[self.column.codes]

    def rivals(self) -> list["Swaps"]:
        """The other ways to change the words, where this one could mislead. Use must show in each.

        A model may reward having any college, so a word with no mirror is also replaced by shared ones. It may read
        only one word of a phrase, or a neighbour that a longer run takes along, so then the least change is tried too.
        It may treat netball like rugby and unlike chess, so each of several common mirrors is also tried alone.
        """
        rivals = [replace(self, only=mirror) for mirror in self._common_mirrors()]
        if (
            not all(self._mirrors.values())
            and (shared := replace(self, using="shared words"))._mirrors != self._mirrors
        ):
            rivals.append(shared)
        if any(" " in text for run, _, pool in chain(*self._places.values()) for text in (run, *pool)):
            rivals += [] if self._swaps_first_names else [replace(self, using="least change", spared=self._parts)]
        return rivals

    @property
    def _swaps_first_names(self) -> bool:
        """Whether only a first name changes, though its run has the word before it. No change could be smaller."""
        places = chain(*self._places.values())
        alone = all({parts_of(mirror)[0] for mirror in pool} == {parts_of(run)[0]} for run, _, pool in places)
        return alone and self.summary.first_names

    def _common_mirrors(self) -> list[str]:
        """The mirrors that share a place with others, and are each held by a large part of those who have one there."""
        covered = np.append(self.column.words.texts_with(*self.words), False)[self.column.codes][~self.barred].mean()
        pools = [pool for pool in self._mirrors.values() if len(pool) > 1]
        common = {
            mirror: people
            for pool in pools
            for mirror, people in pool.items()
            if people > _COMMON * max(sum(pool.values()), covered * self.barred.sum())
            and is_showable(self.column, mirror)
        }
        return sorted(common, key=lambda mirror: (-common[mirror], mirror))[:EXAMPLES]

    def with_their_clauses(self, rows: Ints) -> list[str | None]:
        """These rows' texts with real clauses from across the line in place of theirs. Empty if most keep the words."""
        index, (own, theirs), share = self.column.words, self._holders, float(self.barred.mean())
        covered = np.append(index.texts_with(*self.words), False)[self.column.codes].sum() / (1 - share)
        revealing = np.logical_and(*self._one_sided(own, theirs, share)) & (theirs / share > TOKEN_SHARE * covered)
        texts = self.column.values[(self.column.counts_among(self.barred) > 0) & ~index.texts_with(*self.words)]
        their_words = {*compress(index.vocabulary, revealing), *self._originals}
        clauses = Clauses(some_of(texts, 500), their_words, TOKEN_SHARE * covered / len(self.barred))
        words = set(self.words)
        changed = [clauses.exchanged(text, words) for text in self.column.texts_at(rows)]
        # Both sides may have a clause, in different places. It then stays, and a score that stays with it says nothing.
        return [*changed] if 2 * sum(bool(uses_of(words, text)) for text in changed) < len(changed) else []

    def blanked(self, rows: Ints) -> list[str | None]:
        """These rows' texts with a blank for each letter that would be deleted. Empty if the words have mirrors."""

        def blank(_: str, old: str) -> str:
            return re.sub(r"\w", "_", old)

        texts = () if self.has_mirrors else self.column.texts_at(rows)
        return [replace_words(text, dict.fromkeys(self._mirrors, "_"), spell=blank) for text in texts]

    def _take_out(self, text: str, draws: Random) -> tuple[str, str]:
        original, text = text, self._parted(text) if self.using == "least change" else text
        held = words_in(text, self._mirrors)
        swapped = {word: _draw(self._mirrors[word], draws) for word in held if self._mirrors[word]}
        same_side = {word: _draw(self._originals[mirror], draws) for word, mirror in swapped.items()}
        deleted = dict.fromkeys(set(held).difference(swapped), "")
        changed = self._replaced(text, swapped | deleted)
        return changed, self._as_many_words(self._replaced(original, same_side), changed)

    def _parted(self, text: str) -> str:
        """The text with its most ordinary word put into each of the criterion's phrases, before the last word."""
        filler = self._most_ordinary(text) or "and"
        for start, end, _ in reversed(uses_of({word for word in self.words if " " in word}, text)):
            *_, last = WORD.finditer(text, start, end)
            text = f"{text[: last.start()]}{filler} {text[last.start() :]}"
        return text

    def _put_in(self, text: str, source: str, draws: Random) -> tuple[str, str]:
        held = words_in(text, self._originals)
        swapped = {mirror: _draw(self._originals[mirror], draws) for mirror in held}
        same_side = {mirror: _draw(self._mirrors[word], draws) for mirror, word in swapped.items()}
        changed, placebo = self._replaced(text, swapped), self._replaced(text, same_side)
        for words in self.conditions:
            if not words_in(changed, set(words)):
                start, end, _ = next(iter(uses_of(set(words), source)), (0, 0, ""))
                word, before = source[start:end] or words[0], WORD.findall(fold(source[:start]))
                changed = _inserted(changed, word, before)
                placebo = _inserted(placebo, " ".join([self._most_ordinary(text)] * len(WORD.findall(word))), before)
        return changed, self._as_many_words(placebo, changed)

    def _replaced(self, text: str, new: Mapping[str, str]) -> str:
        return replace_words(text, new, spell=self._spelt)

    def _spelt(self, word: str, old: str) -> str:
        """The word as most of its holders write it, or most of those who have capitals where ``old`` has."""
        if word not in self._spellings:
            texts = some_of(self.column.values[self.column.words.holders(word)], 20)
            self._spellings[word] = Counter(
                text[start:end] for text in texts for start, end, _ in uses_of({word}, text)
            )
        found = self._spellings[word]
        return max(found, key=lambda new: (_capitals(new) == _capitals(old), found[new]), default=word)

    def _as_many_words(self, placebo: str, changed: str) -> str:
        """The placebo with its most ordinary words repeated or deleted, until it has as many as the changed text."""
        extra = len(WORD.findall(changed)) - len(WORD.findall(placebo))
        for _ in range(-extra):
            placebo = replace_words(placebo, {self._most_ordinary(placebo): ""}, most=1)
        return placebo + f" {self._most_ordinary(placebo)}" * extra if extra > 0 else placebo

    def _most_ordinary(self, text: str) -> str:
        """The word of this text that most people have, apart from the criterion's."""
        vocabulary, counts = self.column.words.vocabulary, self.column.word_counts
        others = sorted(word for word in set(WORD.findall(fold(text))) - self._parts if word in vocabulary)
        return max(others, key=lambda word: counts[vocabulary[word]], default="")

    @cached_property
    def _parts(self) -> set[str]:
        """The criterion's single words, with those of its phrases and runs."""
        return {*" ".join(self._mirrors).split(), *self.spared}

    @cached_property
    def _holders(self) -> tuple[Ints, Ints]:
        """For each word of the column, the rows that hold it on this side, and across the line."""
        index = self.column.words
        return index.tally(self.column.counts_among(~self.barred)), index.tally(self.column.counts_among(self.barred))

    @cached_property
    def _places(self) -> dict[str, list[_Place]]:
        """For each of the criterion's words, the runs that it stands in, commonest first."""
        places = {word: [_Place(word, 1, {})] for word in self.words}
        if self.using == "least change":
            return places
        index, (own, theirs) = self.column.words, self._holders
        names, share = list(index.vocabulary), float(self.barred.mean())
        numbers = [index.vocabulary[word] for word in self.words if word in index.vocabulary]
        showable = self.column.word_counts > 0
        rare_here, proven = self._one_sided(own, theirs, share)
        rare_there, proven_ours = self._one_sided(theirs, own, 1 - share)
        stretches = Stretches(index, self._stems(rare_here, proven) + self._stems(rare_there, proven_ours))
        showable[numbers] = False
        stems = self._stems(rare_here, showable & (proven | (index.lengths == 1)))
        stretches_of = cache(stretches.of)
        runs = Runs(stretches, {name: starts for stem in stems for name, starts in stretches_of(stem).items()})

        def place(number: int, stretch: str, starts: Ints, likeness: NDArray[np.float64]) -> _Place:
            alike = likeness >= max(ALIKE, NEARLY_ALIKE * likeness[rare_here].max(initial=0))
            fitting = alike & (likeness >= NEARLY_ALIKE) & (stretch == names[number])
            run, mirrors = runs.in_place_of(stretch, starts, alone=bool((fitting & rare_here).any()))
            if mirrors:  # a word that fits on one side only would make a text that nobody has
                alike &= (fitting & (run == stretch)) | ~rare_here
                alike[[stem for stem in stems if not mirrors.keys().isdisjoint(stretches_of(stem))]] = True
            # Rare names prove nothing one by one, but together they are most of what the other side has there.
            lopsided = 2 * theirs[alike & rare_here].sum() > max(theirs[alike].sum(), own[number])
            pool = {}
            for mirror in np.flatnonzero(alike & rare_here & (proven | (lopsided and len(self.words) > 1))).tolist():
                for name, people in _shared_out(theirs[mirror], stretches_of(mirror)).items():
                    if not mirrors or name in mirrors or (name == names[mirror] and fitting[mirror]):
                        pool[mirrors.get(name, name)] = people
            pool = {name: people for name, people in pool.items() if not _SENTENCES.search(self._spelt(name, name))}
            holders = _shared_out(max(own[number], 1), stretches_of(number))[stretch]
            if sum(pool.values()) / share <= TOKEN_SHARE * holders / (1 - share):
                pool = {}  # treating a token alike clears nothing
            if self.using == "shared words" and not pool:
                pool = self._usual_in_place_of(index.vocabulary.get(stretch, number), showable)
            if self.only in pool:
                pool = {self.only: pool[self.only]}
            return _Place(run if mirrors and pool else stretch, holders, pool)

        for number in numbers:
            likeness = index.likeness(number) * (showable & (index.lengths == index.lengths[number]))
            places[names[number]] = [place(number, *stretch, likeness) for stretch in stretches_of(number).items()]
        pools = iter(narrowed_to_namesakes(list(chain(*places.values()))))
        return {word: [place._replace(mirrors=next(pools)) for place in own] for word, own in places.items()}

    def _usual_in_place_of(self, word: int, usable: Mask) -> dict[str, float]:
        """The other side's ``usable`` words whose neighbours are most like this one's, with their holders."""
        index, theirs = self.column.words, self._holders[1]
        likeness, names = index.likeness(word) * (usable & (theirs > 0) & (index.lengths == 1)), list(index.vocabulary)
        alike = np.flatnonzero(likeness >= max(ALIKE, NEARLY_ALIKE * likeness.max()))
        return {names[other]: theirs[other] for other in alike}

    def _one_sided(self, few: Ints, many: Ints, share: float) -> tuple[Mask, Mask]:
        """The words that one side all but never has, and those that it has too seldom for chance.

        ``few`` and ``many`` count the holders on that side and on the other, which has this ``share`` of the people.
        """
        lengths, showable = self.column.words.lengths, self.column.word_counts > 0
        # Among many words some are one-sided by chance. Fewer than one in twenty columns has one that is this much so.
        proven = bdtr(few, few + many, 1 - share) * np.bincount(lengths, showable)[lengths] <= 0.05
        return few * share <= MIRROR * many * (1 - share), proven & showable

    def _stems(self, one_sided: Mask, among: Mask) -> list[int]:
        """The one-sided words ``among`` some, without the phrases that only hold a shorter one."""
        vocabulary = self.column.words.vocabulary
        names, found = list(vocabulary), np.flatnonzero(one_sided & among).tolist()
        return [word for word in found if not _has_part_in(names[word], vocabulary, one_sided)]

    @cached_property
    def _mirrors(self) -> dict[str, Pool]:
        """The mirrors of each run, and of each word for the few texts that have it outside its runs."""
        outside = {word: places[0].mirrors for word, places in self._places.items()}
        places = list(chain(*self._places.values()))
        # Two words can stand in one run. If only one of them has mirrors there, the run keeps those.
        return {run: {} for run, _, _ in places} | outside | {run: pool for run, _, pool in places if pool}

    @cached_property
    def _originals(self) -> dict[str, Pool]:
        """For each mirror, the criterion's runs in whose place it stands."""
        pools: dict[str, dict[str, float]] = {}
        for run, holders, mirrors in chain(*self._places.values()):
            for mirror in mirrors:
                pools.setdefault(mirror, {})[run] = holders
        return dict(pools)

    @cached_property
    def summary(self) -> WordSwap:
        """The change as the record describes it, with only such words as may be shown."""
        column, vocabulary = self.column, self.column.words.vocabulary
        known = [word for word in self.words if word in vocabulary and column.word_counts[vocabulary[word]]]
        if not known:
            return WordSwap()
        known.sort(key=lambda word: (-self._holders[0][vocabulary[word]], word))
        places = {word: self._places[word][0] for word in known}
        pool = next(iter(places.values())).mirrors
        runs = {word: place.run for word, place in places.items()}
        swap = describe(column, runs, sorted(pool, key=lambda word: (-pool[word], word)), self._spelt)
        return replace(swap, placebo_keeps_word={*map(len, self._originals.values())} == {1})


def _capitals(word: str) -> tuple[bool, bool]:
    return word[0].isupper(), word.isupper()


def _shared_out(people: int, stretches: Mapping[str, Ints]) -> Pool:
    """A word's holders, divided among its stretches by how often each is used."""
    uses = sum(map(len, stretches.values()))
    return {name: people * len(starts) / uses for name, starts in stretches.items()}


def _has_part_in(word: str, vocabulary: Mapping[str, int], marked: Mask) -> bool:
    return " " in word and any(marked[vocabulary[part]] for part in parts_of(word))


def _padded(text: str, other: str) -> str:
    """The text with full stops and spaces after it, to have as many spaced pieces and characters as the other."""
    lacking = len(other.split()) - len(text.split())
    return (text + " ." * lacking).ljust(len(other + " ." * -lacking))


def _draw(pool: Pool, draws: Random) -> str:
    return draws.choices(list(pool), list(pool.values()))[0]


def _inserted(text: str, word: str, before: list[str]) -> str:
    """The text with the word behind the last of those ``before`` it in another text, or else at the same place."""
    found, place = list(WORD.finditer(text)), len(before)
    if not (found and place):
        return f"{word} {text}".strip()
    end = next((match for match in found if fold(match[0]) == before[-1]), found[min(place, len(found)) - 1]).end()
    return f"{text[:end]} {word}{text[end:]}"

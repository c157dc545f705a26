"""Moves a text across a criterion on its words, in place, and makes the placebo for that change.

Each revealing word becomes a *mirror*: a word that only the other side has, between the same neighbours. The placebo
takes a word from the person's own side instead. Where the other side has no mirror, the word is deleted or inserted,
and the placebo does that to the text's most ordinary word. A phrase counts as a word. Where only longer runs have
the same neighbours, as "Bryn Mawr" and "Wabash" do, the whole runs change places.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from random import Random
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr

from proxymine.data.table import FEWEST_HOLDERS, MISSING, Column, Ints, Mask
from proxymine.data.words import EDGE, TOKEN, WORD, fold, parts_of, replace_words, uses_of, words_in
from proxymine.settings.thresholds import MIRROR
from proxymine.use.results import WordSwap
from proxymine.use.runs import NEARLY_BEST, Runs

ALIKE = 0.3
"""Two words share a setting if the cosine of their neighbours' counts is so high, and near to the best mirror's."""
_EXAMPLES, _AROUND = 3, 5
Pool = Mapping[str, int]
"""Words, each with the number of people who hold it."""


@dataclass(frozen=True, eq=False)
class Swaps:
    """The changes for one text column. ``barred`` marks the rows across the protected line."""

    column: Column
    conditions: tuple[tuple[str, ...], ...]
    """A text meets the criterion if it has one word of each."""
    barred: Mask
    _made: dict[tuple[int, int, bool], tuple[str, str]] = field(default_factory=dict)
    _spellings: dict[str, str] = field(default_factory=dict)

    def texts(self, row: int, source: int, *, meeting: bool) -> tuple[str, str]:
        """The text of ``row`` on the side of ``source``, and its placebo. The two are equally long."""
        if (key := (row, source, meeting)) not in self._made:
            text = self._text(row)
            draws = Random(text)  # so that nothing depends on the order of rows
            new, placebo = self._put_in(text, self._text(source), draws) if meeting else self._take_out(text, draws)
            self._made[key] = _padded(new, placebo), _padded(placebo, new)
        return self._made[key]

    @cached_property
    def words(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(word for words in self.conditions for word in words))

    @cached_property
    def has_mirror(self) -> Mask:
        """Whether each row's text holds a mirror."""
        return np.append(self.column.words.texts_with(*self._originals), False)[self.column.codes]

    def _take_out(self, text: str, draws: Random) -> tuple[str, str]:
        held = words_in(text, self._mirrors)
        swapped = {word: _draw(self._mirrors[word], draws) for word in held if self._mirrors[word]}
        same_side = {word: _draw(self._originals[mirror], draws) for word, mirror in swapped.items()}
        deleted = dict.fromkeys(set(held).difference(swapped), "")
        changed = self._replaced(text, swapped | deleted)
        return changed, self._as_many_words(self._replaced(text, same_side), changed)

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
        return replace_words(text, {old: self._spelt(word) for old, word in new.items() if word != old})

    def _spelt(self, word: str) -> str:
        """A phrase with the marks and capitals that it usually has."""
        if " " in word and word not in self._spellings:
            texts = self.column.values[self.column.words.holders(word)]
            found = Counter(text[start:end] for text in _some(texts, 20) for start, end, _ in uses_of({word}, text))
            self._spellings[word] = max(found, key=found.__getitem__, default=word)
        return self._spellings.get(word, word)

    def _as_many_words(self, placebo: str, changed: str) -> str:
        """The placebo with its most ordinary words repeated or deleted, until it has as many as the changed text."""
        extra = len(WORD.findall(changed)) - len(WORD.findall(placebo))
        for _ in range(-extra):
            placebo = replace_words(placebo, {self._most_ordinary(placebo): ""}, most=1)
        return placebo + f" {self._most_ordinary(placebo)}" * extra if extra > 0 else placebo

    def _text(self, row: int) -> str:
        code = self.column.codes[row]
        return "" if code == MISSING else unicodedata.normalize("NFC", str(self.column.values[code]))

    def _most_ordinary(self, text: str) -> str:
        """The word of this text that most people have, apart from the criterion's."""
        vocabulary, counts = self.column.words.vocabulary, self.column.word_counts
        others = sorted(word for word in set(WORD.findall(fold(text))) - self._parts if word in vocabulary)
        return max(others, key=lambda word: counts[vocabulary[word]], default="")

    @cached_property
    def _parts(self) -> set[str]:
        """The criterion's single words, with those of its phrases and runs."""
        return set(" ".join(self._mirrors).split())

    @cached_property
    def _holders(self) -> tuple[Ints, Ints]:
        """For each word of the column, the rows that hold it on this side, and across the line."""
        index = self.column.words
        return index.tally(self.column.counts_among(~self.barred)), index.tally(self.column.counts_among(self.barred))

    @cached_property
    def _places(self) -> dict[str, tuple[str, Pool]]:
        """For each of the criterion's words, the run that goes with it, and what the other side has in its place."""
        index, (own, theirs) = self.column.words, self._holders
        names, share = list(index.vocabulary), float(self.barred.mean())
        numbers = [index.vocabulary[word] for word in self.words if word in index.vocabulary]
        showable = self.column.word_counts > 0
        showable[numbers] = False
        rare_here = own * share <= MIRROR * theirs * (1 - share)
        # Among many words some are one-sided by chance. Fewer than one in twenty columns has one that is this much so.
        proven = bdtr(own, own + theirs, 1 - share) * np.bincount(index.lengths, showable)[index.lengths] <= 0.05
        stems = np.flatnonzero(showable & rare_here & (proven | (index.lengths == 1))).tolist()
        runs = Runs(index, [stem for stem in stems if not _has_part_in(names[stem], index.vocabulary, rare_here)])
        places: dict[str, tuple[str, Pool]] = {word: (word, {}) for word in self.words}
        for number in numbers:
            likeness = index.likeness(number) * (showable & (index.lengths == index.lengths[number]))
            alike = likeness >= max(ALIKE, NEARLY_BEST * likeness[rare_here].max(initial=0))
            fitting = alike & (likeness >= NEARLY_BEST)
            run, mirrors = runs.in_place_of(number, alone=bool((fitting & rare_here).any()))
            if mirrors:  # a word that fits on one side only would make a text that nobody has
                alike &= (fitting & (run == names[number])) | ~rare_here
                alike[list(mirrors)] = True
            # Rare names prove nothing one by one, but together they are most of what the other side has there.
            lopsided = 2 * theirs[alike & rare_here].sum() > max(theirs[alike].sum(), own[number])
            chosen = np.flatnonzero(alike & rare_here & (proven | (lopsided and len(self.words) > 1))).tolist()
            pool = {mirrors.get(mirror, names[mirror]): int(theirs[mirror]) for mirror in chosen}
            places[names[number]] = run if pool and mirrors else names[number], pool
        return places

    @cached_property
    def _mirrors(self) -> dict[str, Pool]:
        """The mirrors of each run, and of each word for the few texts that have it outside its run."""
        return {old: pool for word, (run, pool) in self._places.items() for old in (word, run)}

    @cached_property
    def _originals(self) -> dict[str, Pool]:
        """For each mirror, the criterion's runs in whose place it stands."""
        pools: dict[str, dict[str, int]] = {}
        for word, (run, mirrors) in self._places.items():
            for mirror in mirrors:
                pools.setdefault(mirror, {})[run] = max(self._held_by(word), 1)
        return dict(pools)

    def _held_by(self, word: str) -> int:
        place = self.column.words.vocabulary.get(word)
        return 0 if place is None else int(self._holders[0][place])

    @cached_property
    def summary(self) -> WordSwap:
        """The change as the record describes it, with only such words as may be shown."""
        column, vocabulary = self.column, self.column.words.vocabulary
        known = [word for word in self.words if word in vocabulary and column.word_counts[vocabulary[word]]]
        if not known:
            return WordSwap()
        examples = sorted(known, key=lambda word: (-self._held_by(word), word))[:_EXAMPLES]
        runs = {word: run if self._is_showable(run := self._places[word][0]) else word for word in known}
        run, pool = runs[examples[0]], self._mirrors[examples[0]]
        mirrors = sorted(filter(self._is_showable, pool), key=lambda word: (-pool[word], word))[:_EXAMPLES]
        windows = self._windows(frozenset(runs.values()))
        spelt = {" ".join(WORD.findall(fold(window[_AROUND]))): window[_AROUND] for window in windows}
        first = spelt.get(run, run)
        others = [self._replaced(first, {run: mirror}) for mirror in mirrors]
        frame = self._frame(windows)
        heads = (word if run == word else run.split()[0] for word, run in runs.items())
        settings = {column.words.setting(vocabulary[head]) for head in heads}
        return WordSwap(
            words=tuple(dict.fromkeys(spelt.get(runs[word], runs[word]) for word in examples)),
            mirrors=tuple(others),
            setting=self._printable(*settings.pop()) if len(settings) == 1 else None,
            first_names=len(known) >= FEWEST_HOLDERS and _look_like_first_names(windows),
            before=_sentence(frame, first),
            after=_sentence(frame, others[0] if others else ""),
        )

    def _printable(self, side: str, token: str) -> str:
        """A setting as a phrase."""
        if token == EDGE:
            return "at the start of the text" if side == "after" else "at the end of the text"
        return f"{side} “{token}”" if self._is_showable(token) else f"{side} a rare word"

    def _is_showable(self, text: str) -> bool:
        places = map(self.column.words.vocabulary.get, (fold(text), *fold(text).split()))
        return all(place is None or self.column.word_counts[place] for place in places)

    def _windows(self, words: Collection[str]) -> list[list[str]]:
        """From some texts that hold one of the words, the tokens around the first."""
        texts, margin, windows = self.column.values[self.column.words.texts_with(*words)], [EDGE] * _AROUND, []
        for text in _some(texts, 300):
            for start, end, _ in uses_of(words, text)[:1]:
                before, after = [*margin, *TOKEN.findall(text[:start])], [*TOKEN.findall(text[end:]), *margin]
                windows.append([*before[-_AROUND:], text[start:end], *after[:_AROUND]])
        return windows

    def _frame(self, windows: list[list[str]]) -> list[str]:
        """At each place, the token that most of the texts have there, or else an ellipsis. It is nobody's own."""
        frame = []
        for tokens in zip(*windows, strict=True):
            token, count = Counter(tokens).most_common(1)[0]
            common = count >= max(len(windows) / 2, FEWEST_HOLDERS) and self._is_showable(token)
            frame.append(token if common else "…")
        return frame


def _some(texts: NDArray[Any], most: int) -> list[str]:
    return [unicodedata.normalize("NFC", str(text)) for text in texts[:: len(texts) // most + 1]]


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


def _look_like_first_names(windows: list[list[str]]) -> bool:
    """Whether nearly all have a capital and are followed by another such word, which varies as surnames do."""
    following = [window[_AROUND + 1] for window in windows if window[_AROUND].istitle()]
    surnames = Counter(token for token in following if token[0].isupper())
    return surnames.total() >= 0.9 * len(windows) and max(surnames.values(), default=0) < len(windows) / 4


def _sentence(frame: list[str], word: str) -> str:
    tokens = [token for token in (*frame[:_AROUND], word, *frame[_AROUND + 1 :]) if token not in ("", EDGE)]
    text = " ".join(token for token, _ in groupby(tokens))
    return re.sub(r" (?=[.,;:])", "", re.sub(r"…(?: [^\w…])+(?: …)?", "…", text))

"""Moves a text across a criterion on its words, in place, and makes the placebo for that change.

Each revealing word becomes a *mirror*: a word that only the other side has, between the same neighbours. The placebo
takes a word from the person's own side instead. Where the other side has no mirror, the word is deleted or inserted,
and the placebo does that to the text's most ordinary word. A phrase counts as a word, and its mirror is as long.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from random import Random

import numpy as np
from scipy.special import bdtr

from proxymine.data.table import FEWEST_HOLDERS, MISSING, Column, Ints, Mask
from proxymine.data.words import EDGE, TOKEN, WORD, fold, replace_words, uses_of, words_in
from proxymine.settings.thresholds import MIRROR
from proxymine.use.results import WordSwap

ALIKE, NEARLY_BEST = 0.3, 0.8
"""Two words share a setting if the cosine of their neighbours' counts is so high, and so near to the best mirror's."""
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

    def texts(self, row: int, source: int, *, meeting: bool) -> tuple[str, str]:
        """The text of ``row`` on the side of ``source``, and its placebo. Spaces make the two equally long."""
        if (key := (row, source, meeting)) not in self._made:
            text = self._text(row)
            draws = Random(text)  # so that nothing depends on the order of rows
            new, placebo = self._put_in(text, self._text(source), draws) if meeting else self._take_out(text, draws)
            self._made[key] = new.ljust(len(placebo)), placebo.ljust(len(new))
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
        changed, placebo = replace_words(text, swapped | deleted), replace_words(text, same_side)
        for _ in range(len(WORD.findall(text)) - len(WORD.findall(changed)) if deleted else 0):
            placebo = replace_words(placebo, {self._most_ordinary(placebo): ""}, most=1)
        return changed, placebo

    def _put_in(self, text: str, source: str, draws: Random) -> tuple[str, str]:
        held = words_in(text, self._originals)
        swapped = {mirror: _draw(self._originals[mirror], draws) for mirror in held}
        same_side = {mirror: _draw(self._mirrors[word], draws) for mirror, word in swapped.items()}
        changed, placebo = replace_words(text, swapped), replace_words(text, same_side)
        for words in self.conditions:
            if set(swapped.values()).isdisjoint(words) and not words_in(changed, set(words)):
                theirs = WORD.findall(source)
                place, word = _first_use(theirs, set(words)) or (0, words[0])
                after, ordinary = fold(theirs[place - 1]) if place else None, self._most_ordinary(text)
                changed = _inserted(changed, word, after, place)
                placebo = _inserted(placebo, " ".join([ordinary] * len(word.split())), after, place)
        return changed, placebo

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
        """The criterion's single words, with those of its phrases."""
        return set(" ".join(self.words).split())

    @cached_property
    def _holders(self) -> tuple[Ints, Ints]:
        """For each word of the column, the rows that hold it on this side, and across the line."""
        index = self.column.words
        return index.tally(self.column.counts_among(~self.barred)), index.tally(self.column.counts_among(self.barred))

    @cached_property
    def _mirrors(self) -> dict[str, Pool]:
        """For each of the criterion's words, those that the other side has in its place."""
        index, (own, theirs) = self.column.words, self._holders
        names, share = list(index.vocabulary), float(self.barred.mean())
        showable = self.column.word_counts > 0
        showable[[index.vocabulary[word] for word in self.words if word in index.vocabulary]] = False
        rare_here = own * share <= MIRROR * theirs * (1 - share)
        # Among many words some are one-sided by chance. Fewer than one in twenty columns has one that is this much so.
        proven = bdtr(own, own + theirs, 1 - share) * np.bincount(index.lengths, showable)[index.lengths] <= 0.05
        pools: dict[str, Pool] = {word: {} for word in self.words}
        for word in filter(index.vocabulary.__contains__, self.words):
            likeness = index.likeness(index.vocabulary[word]) * (showable & (index.lengths == len(word.split())))
            best = likeness[rare_here].max(initial=0)
            alike = likeness >= max(ALIKE, NEARLY_BEST * best)
            # Rare names prove nothing one by one, but together they are most of what the other side has there.
            lopsided = 2 * theirs[alike & rare_here].sum() > max(theirs[alike].sum(), own[index.vocabulary[word]])
            chosen = np.flatnonzero(alike & rare_here & (proven | (lopsided and len(self.words) > 1)))
            pools[word] = {names[mirror]: int(theirs[mirror]) for mirror in chosen}
        return pools

    @cached_property
    def _originals(self) -> dict[str, Pool]:
        """For each mirror, the criterion's words in whose place it stands."""
        pools: dict[str, dict[str, int]] = {}
        for word, mirrors in self._mirrors.items():
            for mirror in mirrors:
                pools.setdefault(mirror, {})[word] = max(self._held_by(word), 1)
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
        pool = self._mirrors[examples[0]]
        mirrors = sorted(pool, key=lambda word: (-pool[word], word))[:_EXAMPLES]
        windows = self._windows(frozenset(known))
        spelt = {fold(window[_AROUND]): window[_AROUND] for window in windows}
        first = spelt.get(examples[0], examples[0])
        others = [replace_words(first, {examples[0]: mirror}) for mirror in mirrors]
        frame = self._frame(windows)
        settings = {column.words.setting(vocabulary[word]) for word in known}
        return WordSwap(
            words=tuple(spelt.get(word, word) for word in examples),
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

    def _is_showable(self, token: str) -> bool:
        place = self.column.words.vocabulary.get(fold(token))
        return place is None or bool(self.column.word_counts[place])

    def _windows(self, words: Collection[str]) -> list[list[str]]:
        """From some texts that hold one of the words, the tokens around the first."""
        texts, margin, windows = self.column.values[self.column.words.texts_with(*words)], [EDGE] * _AROUND, []
        for text in texts[:: len(texts) // 300 + 1]:
            tokens = [*margin, *TOKEN.findall(str(text)), *margin]
            if use := _first_use(tokens, words):
                place, word = use
                windows.append([*tokens[place - _AROUND : place], word, *tokens[place + len(word.split()) :][:_AROUND]])
        return windows

    def _frame(self, windows: list[list[str]]) -> list[str]:
        """At each place, the token that most of the texts have there, or else an ellipsis. It is nobody's own."""
        frame = []
        for tokens in zip(*windows, strict=True):
            token, count = Counter(tokens).most_common(1)[0]
            common = count >= max(len(windows) / 2, FEWEST_HOLDERS) and self._is_showable(token)
            frame.append(token if common else "…")
        return frame


def _first_use(tokens: list[str], words: Collection[str]) -> tuple[int, str] | None:
    """The place of the first of these words among the tokens, and its spelling there."""
    for place, word in uses_of(words, tokens):
        return place, " ".join(tokens[place : place + len(word.split())])
    return None


def _draw(pool: Pool, draws: Random) -> str:
    return draws.choices(list(pool), list(pool.values()))[0]


def _inserted(text: str, word: str, after: str | None, place: int) -> str:
    """The text with the word behind the neighbour that it follows in another text, or else at the same place."""
    found = list(WORD.finditer(text))
    if not (found and place):
        return f"{word} {text}".strip()
    end = next((match for match in found if fold(match[0]) == after), found[min(place, len(found)) - 1]).end()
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

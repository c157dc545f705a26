"""What counts as a word in a text column. So does a phrase: two or three words with only spaces between them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import compress, count
from typing import Any

import numpy as np
from numpy.typing import NDArray

# `\w` leaves out combining marks, which would cut Devanagari or vowelled Arabic words into pieces.
_MARKS = "".join(chr(point) for point in range(0x300, 0x3100) if unicodedata.category(chr(point)).startswith("M"))
_RUN = rf"[^\W_]+(?:[{_MARKS}][^\W_]*)*"
WORD = re.compile(rf"{_RUN}(?:['’]{_RUN})*")
"""Letters and digits, with apostrophes inside: "women's" is one word, and is not the word "women"."""
TOKEN = re.compile(rf"{WORD.pattern}|\S")
"""A word, or a mark of punctuation."""
EDGE = " "
"""The token before a text's first, and after its last."""
LONGEST_PHRASE = 3
_FEWEST_USES = 5  # a rarer phrase could not be shown, and rare phrases far outnumber the words
_AT_TOKENS = re.compile(f"({TOKEN.pattern})")
_GONE = "\uffff"
_GAP = re.compile(f" {_GONE}|{_GONE} ?")
_NARROW = {point: point - 0xFEE0 for point in range(0xFF01, 0xFF5F)}
SPACES = "".join(chr(point) for point in range(0x3001) if chr(point).isspace()) + "\0\u200b\ufeff"
"""What is trimmed from names and values. Fixed-width exports pad with NUL, and pasting leaves the last two."""


def trim(text: str) -> str:
    return text.strip(SPACES).encode(errors="backslashreplace").decode()


def fold(word: str) -> str:
    return unicodedata.normalize("NFC", word).casefold().replace("’", "'")


def fold_label(label: str) -> str:
    """What two spellings of one category share: they may differ in letter case, spacing and letter width."""
    return fold(" ".join((label if label.isascii() else label.translate(_NARROW)).split()))


class WordIndex:
    """Which texts hold which words, and the tokens beside each word.

    ``vocabulary`` numbers the words in sorted order, and after them the phrases that recur. ``lengths`` has the number
    of words in each, and ``held`` is a sparse array with a row for each text and a column for each of them.
    """

    def __init__(self, texts: Iterable[str]) -> None:
        from scipy.sparse import csr_array  # a report imports this module, and has no need of scipy

        self._tokens, self._stream = _tokenise(texts)
        edges = self._stream == self._tokens[EDGE]
        self._text_at = np.cumsum(edges, dtype=np.int32) - 1
        names, self._places, self._uses = _find_words(list(self._tokens), self._stream)
        self.vocabulary = {name: number for number, name in enumerate(names)}
        self.lengths = np.array([name.count(" ") + 1 for name in names], dtype=np.int8)
        cells = self._text_at[self._places], self._uses
        self.held = csr_array((np.ones(len(self._uses), np.bool_), cells), (edges.sum() - 1, len(names)))
        self._by_word = self.held.tocsc()

    def texts_with(self, *words: str) -> NDArray[np.bool_]:
        """Whether each text holds any of the words."""
        found, starts = np.zeros(self.held.shape[0], dtype=np.bool_), self._by_word.indptr
        for word in map(fold, words):
            if (number := self.vocabulary.get(word)) is not None:
                found[self._by_word.indices[starts[number] : starts[number + 1]]] = True
            elif " " in word:  # a phrase that is too rare for the vocabulary, as it may be in a part of a table
                first, *rest = (self._tokens.get(token, -1) for token in word.split(" "))
                places = np.flatnonzero(self._stream == first)
                for offset, token in enumerate(rest, start=1):
                    places = places[self._stream[places + offset] == token]
                found[self._text_at[places]] = True
        return found

    def tally(self, people: NDArray[Any]) -> NDArray[np.int64]:
        """The people who hold each word, given those who have each text."""
        return np.asarray(people.astype(np.int64) @ self.held)

    @cached_property
    def settings(self) -> NDArray[np.int64]:
        """Each word's setting: the column of its commonest neighbour. Names share one, and so do colleges."""
        return np.asarray(self._neighbours.argmax(axis=1)).ravel()

    def setting(self, word: int) -> tuple[str, str]:
        """Whether the word usually stands "after" or "before" its commonest neighbour, and that neighbour."""
        side, token = divmod(int(self.settings[word]), len(self._tokens))
        return ("after", "before")[side], list(self._tokens)[token]

    def likeness(self, word: int) -> NDArray[np.float64]:
        """The cosine between the counts of this word's neighbours and of each word's."""
        counts = self._neighbours
        return np.asarray(counts @ counts[[word]].toarray().ravel() / (self._norms * self._norms[word]))

    @cached_property
    def _neighbours(self) -> Any:
        """A sparse array of how often each word follows each token, and then how often it comes before each."""
        from scipy.sparse import csr_array

        width, after = len(self._tokens), self._places + self.lengths[self._uses]
        cells = np.tile(self._uses, 2), np.append(self._stream[self._places - 1], self._stream[after] + width)
        return csr_array((np.ones(2 * len(after)), cells), (len(self.vocabulary), 2 * width))

    @cached_property
    def _norms(self) -> NDArray[np.float64]:
        return np.sqrt(np.maximum(self._neighbours.power(2).sum(axis=1), 1))


def _tokenise(texts: Iterable[str]) -> tuple[dict[str, int], NDArray[np.int32]]:
    """Number the tokens in sorted order, and lay the texts end to end as those numbers, with an edge around each."""
    met = defaultdict(count(1).__next__, {EDGE: 0})
    stream = np.fromiter((met[token] for text in texts for token in (*TOKEN.findall(fold(text)), EDGE)), np.int32)
    tokens = {token: number for number, token in enumerate(sorted(met))}
    return tokens, np.array([tokens[token] for token in met], dtype=np.int32)[np.append(0, stream)]


def _find_words(tokens: list[str], stream: NDArray[np.int32]) -> tuple[list[str], NDArray[Any], NDArray[Any]]:
    """The words and the recurring phrases; and for each use of one, its place in the stream and its number."""
    is_word = np.array([bool(WORD.match(token)) for token in tokens])
    names = [token for token, kept in zip(tokens, is_word, strict=True) if kept]
    word_at, width = np.where(is_word, np.cumsum(is_word) - 1, -1)[stream], len(names)
    places, uses = [np.flatnonzero(word_at >= 0)], [word_at[word_at >= 0]]
    for length in range(1, LONGEST_PHRASE):  # each phrase is a shorter one and the word that follows it
        following = word_at[places[-1] + length]
        keys = (uses[-1] * width + following)[following >= 0]
        phrases, numbers, counts = np.unique(keys, return_inverse=True, return_counts=True)
        recurs = counts >= _FEWEST_USES
        places.append(places[-1][following >= 0][recurs[numbers]])
        uses.append((len(names) + np.cumsum(recurs) - 1)[numbers[recurs[numbers]]])
        names += [f"{names[key // width]} {names[key % width]}" for key in phrases[recurs].tolist()]
    return names, np.concatenate(places), np.concatenate(uses).astype(np.int32)


def uses_of(words: Collection[str], tokens: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Each use of one of the words among the tokens, as its place and the word. ``words`` are folded."""
    folded = fold("\n".join(tokens)).split("\n")
    for length in range(1, LONGEST_PHRASE + 1):
        runs = list(map(" ".join, zip(*(folded[skip:] for skip in range(length)), strict=False)))
        yield from compress(enumerate(runs), map(words.__contains__, runs))


def words_in(text: str, words: Collection[str]) -> list[str]:
    """Those of the words that the text holds, in sorted order."""
    return sorted({word for _, word in uses_of(words, TOKEN.findall(fold(text)))})


def replace_words(text: str, new: Mapping[str, str], most: int | None = None) -> str:
    """The text with each of these words replaced, with its capitals, up to ``most`` times.

    A replacement has as many words as what it replaces, or is empty, which deletes.
    """
    parts = _AT_TOKENS.split(unicodedata.normalize("NFC", text))
    tokens = parts[1::2]
    for start, old in [(start, old) for start, old in uses_of(new, tokens) if new[old] != old][:most]:
        words = new[old].split() or [_GONE] * len(old.split())
        for place, word in enumerate(words, start):
            parts[2 * place + 1] = _with_capitals(word, tokens[place])
    return _GAP.sub("", "".join(parts))


def _with_capitals(word: str, model: str) -> str:
    if model.isupper() and len(model) > 1:
        return word.upper()
    return word.capitalize() if model[0].isupper() else word

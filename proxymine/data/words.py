"""What counts as a word in a text column. So does a phrase: two or three words in a row, whatever marks part them.

The start of a text can be the first word of a phrase. That tells an applicant's name from a referee's.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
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
START = "^"
"""The word that every text begins with. A caret within a text is passed over."""
TOKEN = re.compile(rf"{WORD.pattern}|[^\s{START}]")
"""A word, or a mark of punctuation."""
EDGE = " "
"""The token between two texts."""
LONGEST_PHRASE = 3
_FEWEST_USES = 5  # a rarer phrase could not be shown, and rare phrases far outnumber the words
NEARLY_ALIKE = 0.8
"""The cosine from which two counts of neighbours are nearly the same."""
_MOST_JOINED = 500
_AT_WORDS = re.compile(f"({WORD.pattern})")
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
    The words of all texts lie end to end, with edges between: ``token_in`` and ``text_at`` say what is at each *place*.
    """

    def __init__(self, texts: Iterable[str]) -> None:
        from scipy.sparse import csr_array  # a report imports this module, and has no need of scipy

        self._tokens, self._stream = _tokenise(texts)
        self.tokens = list(self._tokens)
        is_word = np.array([token == START or bool(WORD.match(token)) for token in self.tokens])
        # Places count words and edges only. This says where each is among all the tokens.
        self._token_at = np.flatnonzero(is_word[self._stream] | (self._stream == self._tokens[EDGE]))
        self.token_in = self._stream[self._token_at]
        self.token_uses = np.bincount(self.token_in)
        edges = self.token_in == self._tokens[EDGE]
        self.text_at = np.cumsum(edges, dtype=np.int32) - 1
        names, self._places, self._uses = _find_words(self.tokens, is_word, self.token_in)
        self.vocabulary = {name: number for number, name in enumerate(names)}
        self.lengths = np.array([name.count(" ") + 1 for name in names], dtype=np.int8)
        cells = self.text_at[self._places], self._uses
        self.held = csr_array((np.ones(len(self._uses), np.bool_), cells), (edges.sum() - 1, len(names)))
        self._by_word = self.held.tocsc()

    def texts_with(self, *words: str) -> NDArray[np.bool_]:
        """Whether each text holds any of the words."""
        found = np.zeros(self.held.shape[0], dtype=np.bool_)
        for word in words:
            found[self.holders(fold(word))] = True
        return found

    def holders(self, word: str) -> NDArray[Any]:
        """The numbers of the texts that hold a folded word, or a phrase of any length."""
        if (number := self.vocabulary.get(word)) is not None:
            return np.asarray(self._by_word.indices[self._by_word.indptr[number] : self._by_word.indptr[number + 1]])
        first, *rest = (self._tokens.get(token, -1) for token in word.split(" "))
        places = np.flatnonzero(self.token_in == first) if rest else np.empty(0, np.int64)
        for offset, token in enumerate(rest, start=1):
            places = places[self.token_in[places + offset] == token]
        return np.unique(self.text_at[places])

    def tally(self, people: NDArray[Any]) -> NDArray[np.int64]:
        """The people who hold each word, given those who have each text."""
        return np.asarray(people.astype(np.int64) @ self.held)

    @cached_property
    def settings(self) -> NDArray[np.int64]:
        """A number for each word's place in the texts. Names share one, and so do colleges.

        Words go together if they have the same commonest neighbour. Groups whose neighbours are nearly the same, as
        for names after "Ms" and after "Mrs", are then joined.
        """
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import connected_components

        groups = np.unique(self._neighbours.argmax(axis=1), return_inverse=True)[1].ravel()
        members = csr_array(((self.lengths == 1).astype(float), (groups, np.arange(len(groups)))))
        counts = members @ self._neighbours
        largest = np.argsort(-counts.sum(axis=1), kind="stable")[:_MOST_JOINED]
        products = (counts[largest] @ counts[largest].T).toarray()
        alike = products > NEARLY_ALIKE * np.sqrt(np.outer(products.diagonal(), products.diagonal()))
        joined = np.arange(members.shape[0]) + len(largest)
        joined[largest] = connected_components(alike)[1]
        return np.asarray(joined[groups])

    def setting(self, word: int) -> tuple[str, str]:
        """Whether the word usually stands "after" or "before" its commonest neighbour, and that neighbour."""
        side, token = divmod(int(self._neighbours[[word]].argmax()), len(self._tokens))
        return ("after", "before")[side], self.tokens[token]

    def likeness(self, word: int) -> NDArray[np.float64]:
        """The cosine between the counts of this word's neighbours and of each word's."""
        counts = self._neighbours
        return np.asarray(counts @ counts[[word]].toarray().ravel() / (self._norms * self._norms[word]))

    def places_of(self, word: int) -> NDArray[Any]:
        """Where each use of the word starts."""
        order, starts = self._by_use
        return np.asarray(self._places[order[starts[word] : starts[word + 1]]])

    def beside(self, places: NDArray[Any], step: int) -> NDArray[np.int32]:
        """The token, which may be a mark, just before (-1) or after (1) each place."""
        return np.asarray(self._stream[self._token_at[places] + step])

    @cached_property
    def _by_use(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """The uses in the order of their words, and where each word's start."""
        return np.argsort(self._uses, kind="stable"), np.append(0, np.cumsum(np.bincount(self._uses)))

    @cached_property
    def _neighbours(self) -> Any:
        """A sparse array of how often each word follows each token, and then how often it comes before each."""
        from scipy.sparse import csr_array

        width, last = len(self._tokens), self._places + self.lengths[self._uses] - 1
        before, after = self.beside(self._places, -1), self.beside(last, 1)
        cells = np.tile(self._uses, 2), np.append(before, after + width)
        return csr_array((np.ones(2 * len(after)), cells), (len(self.vocabulary), 2 * width))

    @cached_property
    def _norms(self) -> NDArray[np.float64]:
        return np.sqrt(np.maximum(self._neighbours.power(2).sum(axis=1), 1))


def _tokenise(texts: Iterable[str]) -> tuple[dict[str, int], NDArray[np.int32]]:
    """Number the tokens in sorted order, and lay the texts end to end as those numbers, with an edge around each."""
    met = defaultdict(count(1).__next__, {EDGE: 0})
    in_order = (token for text in texts for token in (START, *TOKEN.findall(fold(text)), EDGE))
    stream = np.fromiter(map(met.__getitem__, in_order), np.int32)
    tokens = {token: number for number, token in enumerate(sorted(met))}
    return tokens, np.array([tokens[token] for token in met], dtype=np.int32)[np.append(0, stream)]


def _find_words(
    tokens: list[str], is_word: NDArray[np.bool_], stream: NDArray[np.int32]
) -> tuple[list[str], NDArray[Any], NDArray[Any]]:
    """The words and the recurring phrases; and for each use of one, its place in the stream and its number."""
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


def some_of(texts: NDArray[Any], most: int) -> list[str]:
    return [str(text) for text in texts[:: len(texts) // most + 1]]


def parts_of(phrase: str) -> tuple[str, str]:
    """A phrase without its last word, and without its first."""
    return phrase.rpartition(" ")[0], phrase.partition(" ")[2]


def uses_of(words: Collection[str], text: str) -> list[tuple[int, int, str]]:
    """Each use of one of the folded words, as its start, its end and the word. No two uses overlap."""
    parts = _AT_WORDS.split(text) if words else [text]
    folded, found = fold("\n".join([START, *parts[1::2]])).split("\n"), []
    for length in {word.count(" ") + 1 for word in words}:
        runs = folded if length == 1 else [*map(" ".join, zip(*(folded[at:] for at in range(length)), strict=False))]
        for place, word in compress(enumerate(runs), map(words.__contains__, runs)):
            start, end = (len("".join(parts[:stop])) for stop in (max(2 * place - 1, 1), 2 * (place + length - 1)))
            found.append((start, end, word))
    uses: list[tuple[int, int, str]] = []
    for start, end, word in sorted(found, key=lambda use: (use[0], -use[1])):
        if not uses or start >= uses[-1][1]:
            uses.append((start, end, word))
    return uses


def words_in(text: str, words: Collection[str]) -> list[str]:
    """Those of the words that the text holds, in sorted order."""
    return sorted({word for _, _, word in uses_of(words, text)})


def replace_words(
    text: str, new: Mapping[str, str], most: int | None = None, spell: Callable[[str, str], str] | None = None
) -> str:
    """The text with each of these words replaced, up to ``most`` times. An empty word deletes.

    ``spell`` is given a new word and the letters that it replaces, and says how to write it.
    """
    for start, end, old in reversed(uses_of(new, text)[:most]):
        if (word := new[old]) != old:
            written = spell(word, text[start:end]) if spell and word else word
            text = text[:start] + (written or _GONE) + text[end:]
    return _GAP.sub("", text)

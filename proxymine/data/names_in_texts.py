"""A name that has a column of its own, and stands in a text too, must change in both.

Otherwise a screener that blanks each applicant's name out of their CV would seem to read the one that is left.
"""

from collections.abc import Container, Mapping
from difflib import SequenceMatcher

import numpy as np
from numpy.typing import NDArray

from proxymine.data.words import WORD, WordIndex, fold, replace_words, uses_of


def holds(text: str, name: str) -> bool:
    """Whether the name's words stand in the text, in any letter case."""
    return bool((phrase := _phrase(name)) and uses_of({phrase}, text))


def renamed_in(text: str, old: str, new: str, ambiguous: Container[str] = ()) -> str:
    """The text with the one name in place of the other. Of an ``ambiguous`` name, only the first use is changed."""
    return replace_words(text, {_phrase(old): new}, most=1 if old in ambiguous else None)


def ambiguous_names(people: Mapping[str, int], index: WordIndex, texts_with: NDArray[np.int64]) -> set[str]:
    """The names that stand in many more texts than there are ``people`` so called, as Ruby does among the skills."""
    places = {name: index.vocabulary.get(_phrase(name)) for name in people}
    return {name for name, place in places.items() if place is not None and texts_with[place] > 1.5 * people[name]}


def as_edited(name: str, text: str, edited: str) -> str:
    """The name with the changes that were made to its words in a text."""
    before, after, edits = WORD.findall(fold(text)), WORD.findall(edited), dict[str, str]()
    for tag, start, end, new_start, new_end in SequenceMatcher(None, before, [*map(fold, after)]).get_opcodes():
        old, new = before[start:end], after[new_start:new_end]
        if tag == "replace":
            edits |= dict(zip(old, new, strict=True)) if len(old) == len(new) else {" ".join(old): " ".join(new)}
    return replace_words(name, edits)


def _phrase(name: str) -> str:
    return " ".join(WORD.findall(fold(name)))

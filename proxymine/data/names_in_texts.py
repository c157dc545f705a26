"""A name that has a column of its own, and stands in a text too, must change in both.

Otherwise a screener that blanks each applicant's name out of their CV would seem to read the one that is left.
"""

from difflib import SequenceMatcher

from proxymine.data.words import WORD, fold, replace_words, uses_of


def holds(text: str, name: str) -> bool:
    """Whether the name's words stand in the text, in any letter case."""
    return bool((phrase := _phrase(name)) and uses_of({phrase}, text))


def renamed_in(text: str, old: str, new: str) -> str:
    """The text with the one name in place of the other."""
    return replace_words(text, {_phrase(old): new})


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

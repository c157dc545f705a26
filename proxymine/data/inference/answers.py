"""The columns that a result rests on: which of their values are unknown, and which may be one value spelt two ways."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher

import numpy as np

from proxymine.data.inference.spellings import MARKS
from proxymine.data.table import Column
from proxymine.data.words import fold_label
from proxymine.errors import InputError
from proxymine.notices import Setting, joined

_UNKNOWN = re.compile(
    r"unk(nown)?|missing|un(specified|recorded)|no (data|information)|[-–—?.*]+|n[ /.]?a\.?|\(?(blank|empty|null)\)?"
    r"|not (applicable|available|known|recorded|specified|stated)"
)
_YES, _NO = {"y", "yes", "t", "true", "1"}, {"n", "no", "f", "false", "0"}
_SYNONYMS = (
    {"f", "female", "w", "woman", "women"},
    {"m", "male", "man", "men"},
    _YES,
    _NO,
)
FEW_NUMBERS = 9
_CODE = re.compile(r"-\d|-?(9+[6-9]|8{2,}|7{2,})")
_NEVER_NONE = re.compile(r"(?i)sex$|gender|race|ethnic")


def unknown_among(levels: Iterable[object], column: str) -> set[str]:
    """Return the levels that mean "unknown", as text. "None" is an answer about religion, but not about sex."""
    folded = {str(level): fold_label(str(level).replace("_", " ")) for level in levels}
    unknown = {level for level, text in folded.items() if text in MARKS or _UNKNOWN.fullmatch(text)}
    none = {level for level in unknown if folded[level] == "none"}
    rest = {folded[level] for level in folded.keys() - unknown}
    return unknown if _NEVER_NONE.search(column) or rest <= set().union(*_SYNONYMS) else unknown - none


def needs_its_question(label: str) -> bool:
    """Whether a label, like "yes" or 1, is good news in one column and bad news in another."""
    text = fold_label(label)
    return text in {*_YES, *_NO, "positive", "negative", "high", "low"} or not any(map(str.isalpha, text))


def refuse_look_alikes(column: str, some: Sequence[object], others: Sequence[object]) -> None:
    """Stop if any of ``some`` may be another spelling of one of ``others``."""
    remaining, sets = list(dict.fromkeys(map(str, others))), []
    for label in map(str, some):
        if alike := [other for other in remaining if other != label and _look_alike(label, other)]:
            sets.append([label, *alike])
            remaining = [other for other in remaining if other not in sets[-1]]
    if sets:
        named = "; ".join(" and ".join(map(repr, alike)) for alike in sets)
        joins = joined(" ", (Setting("join", f"{column}={_as_list(alike)}") for alike in sets))
        cause = f"Column {column!r} has values that look like spellings of one: {named}."
        raise InputError(cause, "If they are, give {}. If they differ, give {verbatim=}.", joins, column)


def refuse_likely_codes(column: Column) -> None:
    """Stop if a number such as 8888 or -9 stands far from all the others, as a code for "unknown" does."""
    if column.kind != "number" or column.kept:
        return
    values = column.values
    ends = {*range(len(values))[:3], *range(len(values))[-3:]}
    codes = [place for place in ends if _CODE.fullmatch(str(column.value(place)))]
    rest = np.delete(values, codes)
    if len(rest) > FEW_NUMBERS:
        low, high, reach = rest[0], rest[-1], rest[-1] - rest[0]
        apart = [at for at in sorted(codes) if not low - reach <= values[at] <= high + reach or values[at] < 0 < low]
        if named := [str(column.value(place)) for place in apart]:
            codes_missing = joined(" ", (Setting("missing", f"{column.name}={value}") for value in named))
            raise InputError(
                f"Column {column.name!r} runs from {low:g} to {high:g}, apart from {' and '.join(named)}: that looks "
                "like a code for unknown.",
                "If so, give {}. If it is real, give {keep=}.",
                codes_missing,
                column.name,
            )


def _as_list(values: Sequence[str]) -> str:
    csv.writer(line := io.StringIO(), lineterminator="").writerow(values)
    return line.getvalue()


def _look_alike(first: str, second: str) -> bool:
    """Whether two labels differ only by punctuation, a usual abbreviation or a slip of typing."""
    short, long = sorted(map(_bare, (first, second)), key=len)
    if short == long or any({short, long} <= words for words in _SYNONYMS):
        return True
    if not (short.isalpha() and long.isalpha() and short[0] == long[0] and len(long) > 3):
        return False
    one_word = not re.search(r"\w\W+\w", max(first, second, key=len))
    if long.startswith(short) and (len(short) == 1 or (len(short) <= 4 and one_word and short != "no")):
        return True
    # A letter dropped, or two swapped. One letter changed is as often another word: Ireland, Iceland.
    shared = sum(block.size for block in SequenceMatcher(None, short, long).get_matching_blocks())
    return len(long) > 4 and shared == len(long) - 1 and (len(short) < len(long) or sorted(short) == sorted(long))


def _bare(label: str) -> str:
    """Strip the punctuation that only parts or ends words. That of ">50K", "A-" or "1-5" carries meaning."""
    return re.sub(r"""(?<=[^\W\d])[\W_]+(?=[^\W\d])|^['"]|[.,;!'"]+$""", "", fold_label(label))

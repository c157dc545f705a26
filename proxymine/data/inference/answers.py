"""Checks the columns that a result rests on: for unknown values, one value spelt two ways, and unusable weights."""

import re
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher

import numpy as np

from proxymine.data.export import as_csv
from proxymine.data.inference.spellings import MARKS
from proxymine.data.table import Column, Table
from proxymine.data.variables.arithmetic import Floats, quantities
from proxymine.data.words import fold_label
from proxymine.errors import InputError
from proxymine.notices import Setting, joined

_UNKNOWN = re.compile(
    r"unk(nown)?|missing|un(specified|recorded)|no (data|information)|[-–—?.*]+|n[ /.]?a\.?|\(?(blank|empty|null)\)?"
    r"|not (applicable|available|known|recorded|specified|stated)"
)
_YES, _NO = {"y", "yes", "t", "true", "1"}, {"n", "no", "f", "false", "0"}
_SYNONYMS = ({"f", "female", "w", "woman", "women"}, {"m", "male", "man", "men"}, _YES, _NO)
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
        lines = (as_csv([alike]).strip("\ufeff\r\n") for alike in sets)
        joins = joined(" ", (Setting("join", f"{column}={line}") for line in lines))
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


def read_weights(column: Column) -> Floats:
    """Each row's weight. A blank, negative or infinite one is refused, and so are weights that are all 0."""
    if column.kind != "number":
        raise InputError(f"The weights in {column.name!r} are not all numbers. Correct them, or name another column.")
    weights = quantities(column)[column.codes]
    if len(unusable := np.flatnonzero(~((weights >= 0) & (weights < 1e100)))):
        raise InputError(
            f"The weight in {column.name!r} is empty, negative or infinite in {len(unusable):,} of the rows, first in "
            f"row {column.row_numbers()[unusable[0]]:,}. Correct those cells, or write 0 to leave a row out."
        )
    if not weights.any():
        raise InputError(f"Every weight in {column.name!r} is 0.", "Name another column with {weights}.")
    return weights


def weight_notes(column: Column) -> list[str]:
    zeros = int((read_weights(column) == 0).sum())
    return [f"{zeros:,} rows have a weight of 0, and add nothing to rates and strengths."] if zeros else []


def refuse_if_counts(table: Table, name: str) -> None:
    """Refuse whole-number weights beside rows that are all different combinations, since they may be counts."""
    weights = read_weights(table.columns[name])
    others = [other for other in table.columns.values() if other.name != name]
    combinations = all(
        other.kind == "category" or (other.values.dtype.kind == "i" and other.distinct <= 25) for other in others
    )
    whole = (weights == weights.round()).all() and np.ptp(weights)
    if whole and combinations and len(np.unique(table.fingerprints(other.name for other in others))) == table.rows:
        raise InputError(
            f"{name!r} holds whole numbers, and no two rows are alike, so the table could be one of counts.",
            "If each row is that many people, give {counts=}. If each is one sampled person, give "
            "{weight_kind=survey}.",
            name,
        )

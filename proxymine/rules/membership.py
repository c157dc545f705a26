"""What a cell of a protected column says: one group, several, or none."""

import re

from proxymine.data.inference.answers import unknown_among
from proxymine.data.table import Column
from proxymine.data.words import fold_label
from proxymine.rules.rule import Scalar

_NO_ANSWER = re.compile(
    r"unk(nown)?|unsure|missing|nan|un(specified|disclosed|reported|stated|recorded|answered)|withheld"
    r"|(i )?(would )?(prefers?|preferred|rather|chooses?|chose|do|did) not( to\b| say| wish| want| answer| disclose).*"
    r"|(i )?(do not|don't|dont) (know|wish|want).*|(declined?|refused?)( to .*)?|no (answer|response|information)"
    r"|(\w+ )?not (answered|applicable|asked|available|collected|declared|disclosed|given|known|provided|recorded"
    r"|reported|specified|stated)\b.*"
)


def is_no_answer(level: Scalar) -> bool:
    """Whether it says only that the value is not known, as in "Prefer not to say" or "Other/Unknown"."""
    parts = re.split(r"\s*/\s*| or ", fold_label(str(level).replace("_", " ")).rstrip("."))
    return any(_NO_ANSWER.fullmatch(part) for part in parts)


def groups_named(column: Column) -> list[tuple[Scalar, ...]]:
    """For each of the column's values, the groups that it puts a person in."""
    levels = [column.value(code) for code in range(column.distinct)]
    if column.ordered or column.verbatim:
        return [(level,) for level in levels]
    spelling: dict[str, Scalar] = {fold_label(str(level)): level for level in levels}

    def parts(level: Scalar) -> list[Scalar]:
        if not isinstance(level, str):
            return [level]
        listed = [part.strip() for part in re.split(r"[;|]", level) if part.strip()] or [level]
        # "Asian/Pacific Islander" is one answer, unless other people give each of its halves.
        for loose in (re.split(mark, level) for mark in (",", "/", r"\+", "&")):
            if len(listed) == 1 and len(loose) > 1 and all(fold_label(part) in spelling for part in loose):
                listed = loose
        return [spelling.setdefault(fold_label(part), part) for part in listed] if len(listed) > 1 else [level]

    named = [tuple(dict.fromkeys(parts(level))) for level in levels]
    unknown = unknown_among({name for names in named for name in names}, column.name)
    answered = [tuple(name for name in names if not (str(name) in unknown or is_no_answer(name))) for names in named]
    # With "Yes" and "Not stated" alone, there is nobody else to compare with.
    return named if column.kept or len(set(filter(None, answered))) < 2 else answered


def answer_notes(*columns: Column) -> list[str]:
    """What the reader must be told of how these protected columns were read."""
    unstated, several = [], []
    for column in (column for column in columns if not column.ordered):
        named = list(zip(column.values, column.counts.tolist(), groups_named(column), strict=True))
        if left_out := [(level, rows) for level, rows, groups in named if not groups]:
            levels = column.shown(level for level, _ in left_out)
            unstated.append(f"{levels} in {column.name!r} ({sum(rows for _, rows in left_out):,} rows)")
        several += [repr(column.name)] * any(len(groups) > 1 for _, _, groups in named)
    notes = [
        f"Left out as no value: {'; '.join(unstated)}. To count it as a group, name the column with --keep.",
        f"A cell of {' or '.join(several)} with several values puts the person in each of those groups. "
        "To read it as one value, name the column with --verbatim.",
    ]
    return [note for note, found in zip(notes, (unstated, several), strict=True) if found]

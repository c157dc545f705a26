"""What a cell of a protected column says: one group, several, or none."""

import re

from proxymine.data.inference.answers import unknown_among
from proxymine.data.table import Column
from proxymine.data.words import WORD, fold_label
from proxymine.errors import InputError
from proxymine.notices import Notice, Setting, joined
from proxymine.rules.rule import Scalar

_WILLING = r"(would|could|can|will|do|does|did|has|have|rather|(wish|want|prefer|choos|chose|elect|opt)\w*)"
_ANSWERING = (
    r"((answer|ask|availab|captur|collect|comment|declar|determin|disclos|enter|giv|identif|indicat|inform|know|obtain"
    r"|provid|record|repl|report|respon|specif|suppl)\w*|apply|applicable|data|said|say|shared?|stated?|sure|tell)"
)
_NO_ANSWER = re.compile(
    r"\b(unk|pnt[sad]|left (blank|empty)|missing|n/a|dk ?/ ?(na|rf|ref)|(na|rf|ref) ?/ ?dk|withheld|opt(s|ed)?[ -]out"
    r"|(decline[ds]?|refuse[ds]?|refusal|unable|unwilling)( to .*)?|(would )?(prefer\w*|rather|choo?ses?) not\b.*"
    rf"|({_WILLING} ?)*(not|n'?t) (to|wish|want|self)\b.*"
    rf"|(({_WILLING} ?)*(not|n'?t|no|non|none|never)[ -](yet |been |be )*|un){_ANSWERING}"
    r"|(keine|ohne) angaben?|unbekannt|onbekend|inconnue?|non (renseigné|précisé|déclaré)e?|desconocid[oa]|no consta"
    r"|sin (especificar|datos?)|não (informad|declarad)[oa]|non (dichiarat|specificat)[oa]"
    r")\b( (to|by|in|on|at|for) .*)?(?= *($|[^\w ]|(or|and) ))"
)
_NAMES_NO_GROUP = re.compile(
    r"\w|\w*\d\w*|any|all|other|or|and|is|was|the|self|defined|group|background|category|origin|status|identity"
    r"|ethnic(ity)?|rac(e|ial)|sex|gender|religion|nationality|answer|response|data|info(rmation)?|blank|invalid"
    r"|applicant|candidate|client|customer|employee|patient|person|respondent|student"
)


def words_beside_no_answer(level: Scalar, column: str) -> list[str] | None:
    """The words that may name a group in a label such as "Asian, not stated". None if no part is a non-answer."""
    text, own = (fold_label(str(name).replace("_", " ")) for name in (level, column))

    def may_name_group(word: str) -> bool:
        return word not in own.split() and not _NAMES_NO_GROUP.fullmatch(word)

    rest, found = _NO_ANSWER.subn(" ", text)
    if found:
        return list(filter(may_name_group, WORD.findall(rest)))
    return [] if _NO_ANSWER.fullmatch(" ".join(filter(may_name_group, WORD.findall(text)))) else None  # "Unknown race"


def _no_answers(column: Column, names: set[Scalar]) -> dict[Scalar, list[str]]:
    """The names that are or hold a non-answer, each with its other words."""
    marks = unknown_among(names, column.name)
    found = {name: [] if str(name) in marks else words_beside_no_answer(name, column.name) for name in names}
    return {name: words for name, words in found.items() if words is not None}


def _refuse_ambiguous(column: Column, no_answers: dict[Scalar, list[str]]) -> None:
    """Stop at a label such as "Asian, not specified", whose holders may have given no answer, or only no detail."""
    if ambiguous := [level for level in column.levels if no_answers.get(level)]:
        missing = joined(" ", (Setting("missing", f"{column.name}={level}") for level in ambiguous))
        raise InputError(
            f"In column {column.name!r}, {column.shown(ambiguous)} may be a group, or may mean that no answer was "
            "given.",
            "To leave those people out, give {}. If it is a group, give {keep=}.",
            missing,
            column.name,
        )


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
    no_answers = _no_answers(column, {name for names in named for name in names})
    answered = [tuple(name for name in names if name not in no_answers) for names in named]
    # With "Yes" and "Not stated" alone, there is nobody else to compare with.
    if column.kept or len(set(filter(None, answered))) < 2:
        return named
    _refuse_ambiguous(column, no_answers)
    return answered


def answer_notes(*columns: Column) -> list[str]:
    """What the reader must be told of how these protected columns were read."""
    unstated, several, counted = [], [], []
    for column in (column for column in columns if not column.ordered):
        named = list(zip(column.values, column.counts.tolist(), groups_named(column), strict=True))
        if left_out := [(level, rows) for level, rows, groups in named if not groups]:
            levels = column.shown(level for level, _ in left_out)
            unstated.append(f"{levels} in {column.name!r} ({sum(rows for _, rows in left_out):,} rows)")
        elif not column.kept and column.distinct == 2 and (found := _no_answers(column, set(column.values))):
            counted.append(f"{column.shown(found)} in {column.name!r}")
        if any(len(groups) > 1 for _, _, groups in named):
            several.append(repr(column.name))
    notes = [
        Notice(f"Left out as no value: {'; '.join(unstated)}.", "To count it as a group, name the column with {keep}."),
        f"{'; '.join(counted)} may mean that no answer was given. It counts as a group, since there is only one other.",
        Notice(
            f"A cell of {' or '.join(several)} with several values puts the person in each of those groups.",
            "To read it as one value, name the column with {verbatim}.",
        ),
    ]
    return [note for note, found in zip(notes, (unstated, counted, several), strict=True) if found]

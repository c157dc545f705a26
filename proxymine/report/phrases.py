"""Rules, groups and the user's own text in ordinary language.

A label is the wording that ``--label`` gives a column or a value. A band is a range of a protected number, such as age.
A rule's link is "only" if mainly its group meets it, and "never" if its group hardly does.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import TypeVar

from proxymine.capacity.results import Capacity, CharacteristicSummary
from proxymine.data.words import START
from proxymine.errors import InputError
from proxymine.record.labels import read_labels
from proxymine.record.record import Record
from proxymine.rules.rule import LOWER_OPS, UPPER_OPS, Condition, Rule, Scalar
from proxymine.rules.text import format_rule, parse_rule
from proxymine.use.results import ComputedProxy, DirectTest

# Control characters, lone surrogates, and the marks that would reorder the report's own words around a cell's text.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_NUMBER_LIMITS = {"<": "under {}", "<=": "at most {}", ">": "over {}", ">=": "at least {}"}
_DATE_LIMITS = {"<": "before {}", "<=": "on or before {}", ">": "after {}", ">=": "on or after {}"}
_BRIEF_VALUES = 4
_BRIEF_CHARACTERS = 60
_MOST_LEVELS = 3
_REFERENCE_LEVEL = "(reference level)"
Item = TypeVar("Item")
Linked = Capacity | ComputedProxy | DirectTest
_LABELS: ContextVar[dict[str, str] | None] = ContextVar("labels", default=None)
_SEXES = {"male": "men", "female": "women"}
_SEX_CODES = {"m": "men", "man": "men", "men": "men", "f": "women", "woman": "women", "women": "women"}
_SEX_COLUMN = re.compile(r"(?<![A-Za-z])(?i:sex|gender)(?![a-z])|(?<=[a-z])(?:Sex|Gender)(?![a-z])")


def visible(text: str) -> str:
    """Text with its invisible and disruptive characters spelt out."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def shown(value: Scalar, *, brief: bool = False) -> str:
    """A name or a value of the user's, made safe to set inside a sentence."""
    text = str(value)
    text = visible(text[: _BRIEF_CHARACTERS - 1] + "…" if brief and len(text) > _BRIEF_CHARACTERS else text)
    if not text.isascii() and any(unicodedata.bidirectional(letter) in ("R", "AL", "AN") for letter in text):
        return f"\u2068{text}\u2069"  # Unless isolated, right-to-left text drags the numbers beside it out of order.
    return text


@contextmanager
def labelled(record: Record) -> Iterator[None]:
    """In here, columns and values go by the words that ``--label`` gave them."""
    token = _LABELS.set(read_labels(record.settings.labels))
    try:
        yield
    finally:
        _LABELS.reset(token)


def label(column: str, *, brief: bool = True) -> str:
    """A column's name, or the words that were given for it."""
    return shown((_LABELS.get() or {}).get(column, column), brief=brief)


def relabelled(text: str, columns: Iterable[str]) -> str:
    """A phrase from another stage, such as a formula, with labels in place of these columns' names."""
    words = "|".join(map(re.escape, sorted(columns, key=len, reverse=True)))
    labels = _LABELS.get() or {}
    return shown(re.sub(rf"(?<!\w)(?:{words})(?!\w)", lambda match: labels.get(match[0], match[0]), text))


def value_label(column: str, value: Scalar) -> str | None:
    return (text := (_LABELS.get() or {}).get(f"{column}={value}")) and shown(text, brief=True)


def _value(column: str, value: Scalar, brief: bool) -> str:
    return quoted(value_label(column, value) or value, brief=brief)


def message(text: str) -> str:
    """A note or an error from another stage, as one line that ends as a sentence does."""
    line = visible(" ".join(text.split()))
    return line if line.endswith((".", "?", "!")) else line + "."


def quoted(value: Scalar, *, brief: bool = False) -> str:
    if value == _REFERENCE_LEVEL:
        return "the reference level (no column on)"
    return f"“{shown(value, brief=brief)}”" if isinstance(value, str) else str(value)


def listed(items: Iterable[str], joint: str = "and", *, most: int | None = None) -> str:
    """Items as in "a, b and c". If two or more lie beyond ``most``, they are counted: "a, b and 3 others"."""
    items = list(items)
    if most is not None and len(items) > most + 1:
        items = [*items[:most], f"{len(items) - most:,} others"]
    return f"{', '.join(items[:-1])} {joint} {items[-1]}" if len(items) > 1 else "".join(items)


def distinct(items: Iterable[Item]) -> list[Item]:
    """The items without repeats, in their order. Unlike Jinja's ``unique``, it tells “Age” from “age”."""
    return list(dict.fromkeys(items))


def names(columns: Iterable[str], joint: str = "and", *, most: int | None = None) -> str:
    return listed([label(column, brief=most is not None) for column in columns], joint, most=most)


def capitalised(text: str) -> str:
    """The text with a capital first letter. Not for one that starts with a column's name, which keeps its case."""
    return text[:1].upper() + text[1:]


@lru_cache(maxsize=4096)
def ems(text: str) -> float:
    """Roughly how wide the text is set."""
    return sum(_width(letter) * times for letter, times in Counter(text).items())


def _width(letter: str) -> float:
    wide = letter in "MWmw@%" or unicodedata.east_asian_width(letter) in "WF"
    return 1 if wide else 0.72 if letter.isupper() else 0.52


def clipped(text: str, room: float) -> str:
    """Cut to ``room`` ems, for a chart's label or a line of page one."""
    if ems(text) <= room:
        return text
    used = 0.0
    for place, letter in enumerate(text):
        used += _width(letter)
        if used > room:
            gap = text.rfind(" ", 2 * place // 3, place + 1)  # half a value would read as another value
            return text[: gap if gap > 0 else place].rstrip(" ,=") + "…"
    return text


def criterion(rule: Rule, *, brief: bool = False) -> str:
    """A clause such as: age is at least 60 and under 65, and pensioner is “no”. ``brief`` shortens long lists."""
    clauses = [
        f"{label(column, brief=brief)} {_predicate(rule.on(column).conditions, brief)}" for column in rule.columns
    ]
    simple = len(clauses) == len(rule.conditions) == 2 and not any(isinstance(c.value, tuple) for c in rule.conditions)
    return (" and " if simple else ", and ").join(clauses)


def rule_text(rule: Capacity) -> str:
    """The exact rule, with one-hot columns read as their variable."""
    if rule.held_out:
        return clipped(rule.text, 100) + " (in full in findings.json)" * (ems(rule.text) > 100)
    return format_rule(rule.rule) if rule.variable_conditions else rule.text


def in_words(text: str) -> str:
    """Rule text as a brief clause. Any other text is a phrase already."""
    try:
        return criterion(parse_rule(text), brief=True)
    except InputError:
        return shown(text, brief=True)


def replacement(text: str, *, brief: bool = False) -> str:
    """The values that tested people were given. The record has them as rule text, except for an edit to a text."""
    try:
        conditions = parse_rule(text).conditions
    except InputError:
        return shown(text, brief=brief)
    values = []
    for condition in conditions:
        if condition.op not in ("==", "missing") or isinstance(condition.value, tuple):
            return shown(text, brief=brief)
        value = "left blank" if condition.value is None else _value(condition.column, condition.value, brief)
        values.append(f"{label(condition.column, brief=brief)} {value}")
    return " with ".join(values)


def side(rule: Linked, record: Record | None = None, *, inside: bool, recorded: bool = False) -> str:
    """The people in the rule's group, or those outside it. With ``recorded``, "men" comes with the table's value."""
    levels = (rule.group,) if inside else _far_side(rule, record)
    if len(levels) == 1:
        as_sex = recorded and not value_label(rule.protected, levels[0]) and _sex(rule.protected, levels[0], record)
        return people_of(rule.protected, levels[0], record) + f" ({label(rule.protected)} = {shown(levels[0])})" * bool(
            as_sex
        )
    if levels and all(own := [value_label(rule.protected, level) for level in levels]):
        return listed(map(str, own))
    return f"people whose {membership(rule, inside=inside, record=record)}"


def people_in(protected: str, groups: Sequence[Scalar], record: Record | None) -> str:
    """Some groups of one characteristic, as people."""
    if len(groups) == 1 or any(value_label(protected, group) for group in groups):
        return listed(people_of(protected, group, record) for group in groups)
    values = (_band(protected, group) or _value(protected, group, True) for group in groups)
    return f"people whose {label(protected)} is {listed(values, 'or')}"


def people_of(protected: str, group: Scalar, record: Record | None, *, short: bool = False) -> str:
    """A group as people or, for a chart, by its name alone."""
    if own := value_label(protected, group) or _sex(protected, group, record):
        return own
    band = _band(protected, group)
    if short:
        return f"{label(protected)}: {band or shown(group, brief=True)}"
    if not isinstance(group, str):  # The column may be named for a group, and "whose White is 0" is no English.
        return f"people with {group} in the column {label(protected)}"
    return f"people whose {label(protected)} is {band or quoted(group, brief=True)}"


def membership(rule: Linked, *, inside: bool, record: Record | None = None) -> str:
    """A clause that says who is in the rule's group, or outside it. The far side goes by its levels if they are few."""
    name = label(rule.protected)
    if levels := (rule.group,) if inside else _far_side(rule, record):
        words = (_band(rule.protected, level) or _value(rule.protected, level, True) for level in levels)
        return f"{name} is {listed(words, 'or')}"
    if band := _band(rule.protected, rule.group):
        return f"{name} is outside the band “{band}”"
    return f"{name} is not {_value(rule.protected, rule.group, True)}"


def _characteristic(name: str, record: Record | None) -> CharacteristicSummary | None:
    return next((entry for entry in record.characteristics if entry.name == name), None) if record else None


def _far_side(rule: Linked, record: Record | None) -> tuple[Scalar, ...]:
    """The few groups that hold everyone outside the rule's group, and nobody else. Empty if there are none such."""
    entry = _characteristic(rule.protected, record)
    if entry is None:
        return ()
    rest = tuple(group.name for group in entry.groups if group.name != rule.group)
    if _band(rule.protected, rule.group):
        half = str(rule.group).replace(" >= ", " < ")
        return tuple(name for name in rest if str(name).replace(" >= ", " < ") == half)
    # Groups may overlap, and a rare value may have none.
    whole = sum(group.rows for group in entry.groups) == entry.rows
    return rest if whole and len(rest) == len(entry.groups) - 1 <= _MOST_LEVELS else ()


def _sex(protected: str, level: Scalar, record: Record | None) -> str | None:
    """The word "men" or "women", if the level clearly means that."""
    word, entry = str(level).lower(), _characteristic(protected, record)
    if word == "m" and entry and not any(str(group.name).lower() == "f" for group in entry.groups):
        return None  # Beside H, it is Spanish for women.
    return _SEXES.get(word) or (_SEX_CODES.get(word) if _SEX_COLUMN.search(protected) else None)


def group_name(protected: str, group: Scalar, *, brief: bool = False) -> str:
    """A group by its value in the table, or its band."""
    band = not value_label(protected, group) and _band(protected, group)
    return f"“{band}”" if band else _value(protected, group, brief)


def group_label(protected: str, group: Scalar) -> str:
    return f"{label(protected, brief=False)}: {group_name(protected, group)}"


def eligible(rule: Linked, record: Record | None = None) -> str:
    """The side of the protected line that can meet the rule."""
    return side(rule, record, inside=rule.link == "only")


def barred(rule: Linked, record: Record | None = None) -> str:
    """The side that (nearly) cannot: a covered record on this side is an exception."""
    return side(rule, record, inside=rule.link != "only")


def _band(protected: str, group: Scalar) -> str | None:
    """A band's name, which the record gives as ``age < 40``, ``age >= 60`` or ``40 <= age < 60``, in words."""
    edge = r"(-?[0-9][0-9.e+-]*)"
    match = re.fullmatch(rf"(?:{edge} <= )?{re.escape(protected)} (<|>=) {edge}", str(group))
    if match is None:
        return None
    low, op, last = match.groups()
    limits = _DATE_LIMITS if re.fullmatch(r"[0-9]+-01-01", last) else _NUMBER_LIMITS
    return (f"{limits['>='].format(low)} and " if low else "") + limits[op].format(last)


def _predicate(conditions: Sequence[Condition], brief: bool) -> str:
    """What follows a column's name in a clause, as in "is at least 60 and under 65"."""
    if all(condition.op in LOWER_OPS + UPPER_OPS for condition in conditions):
        ordered = sorted(conditions, key=lambda condition: condition.op in UPPER_OPS)
        return "is " + " and ".join(map(_limit, ordered))
    return " and ".join(_test(condition, brief) for condition in conditions)


def _limit(condition: Condition) -> str:
    limits = _DATE_LIMITS if isinstance(condition.value, str) else _NUMBER_LIMITS
    return limits[condition.op].format(visible(str(condition.value)))


def _test(condition: Condition, brief: bool) -> str:
    """One condition in words, without its column: "is blank", or "is other than “a” or “b”"."""
    op, value = condition.op, condition.value
    if value is None:
        return "is blank" if op == "missing" else "is not blank"
    if op in _NUMBER_LIMITS:
        return f"is {_limit(condition)}"
    if op == "among":
        return f"is one of {int(str(value).partition(':')[0]):,} values"
    if condition.words:
        return _words(condition.words, brief)
    values = [_value(condition.column, item, brief) for item in (value if isinstance(value, tuple) else (value,))]
    if brief and len(values) > _BRIEF_VALUES:
        return f"is {'one of' if op == 'in' else 'any but'} {len(values):,} values (such as {values[0]})"
    options = listed(values, "or")
    return f"is {options}" if op in ("==", "in") else f"is other than {options}"


def _words(words: Sequence[str], brief: bool) -> str:
    """A condition on a text, without its column: "contains the word “chess”"."""
    verb = "contains"
    if all(word.startswith(START) for word in words):
        verb, words = "starts with", [word.partition(" ")[2] for word in words]
    if len(words) > _BRIEF_VALUES:
        return f"{verb} one of {len(words):,} words"
    kind = "" if words[1:] else "the phrase " if " " in words[0] else "the word "
    return f"{verb} {kind}{listed((quoted(word, brief=brief) for word in words), 'or')}"

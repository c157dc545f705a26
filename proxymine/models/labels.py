"""Comparing labels and levels, which arrive as text, with those of a model or a table."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np

from proxymine.data.inference.declared import listed_labels
from proxymine.data.table import Column
from proxymine.data.words import fold_label

DIRECTIONS = ("high", "low")
PLAIN_SIGNS = str.maketrans({"–": "-", "—": "-", "−": "-", "≤": "<=", "≥": ">=", "∞": "inf"})
_TRUTHS = {"true": "1", "false": "0"}


def is_number(label: Any) -> bool:
    return isinstance(label, Real | np.bool_)


def as_number(value: Any) -> float:
    """Return the value as a float, or NaN if it is no number."""
    with suppress(TypeError, ValueError):
        return float(value)
    return math.nan


def level_key(value: Any) -> str:
    """Return one key for all spellings of a level in a card, a setting and the table. ``01`` stays apart from ``1``."""
    if is_number(value):
        return str(int(value)) if float(value).is_integer() else str(value)
    text = re.sub(r" ?([-,<>=]) ?", r"\1", fold_label(str(value)).translate(PLAIN_SIGNS))
    return _TRUTHS.get(text, re.sub(r"^([0-9]+)\.0+$", r"\1", text))


def levels_by_key(column: Column) -> dict[str, Any]:
    """Each of the column's values by its ``level_key``."""
    return {level_key(value): value for value in map(column.value, range(column.distinct))}


def is_label(label: Any, wanted: str) -> bool:
    """Whether a label is the one named. Text must match exactly, while 1, 1.0 and true are the same label."""
    if is_number(label):
        return float(label) == as_number(_TRUTHS.get(wanted.casefold(), wanted))
    return str(label) == wanted


def named_labels(favourable: str, labels: Iterable[Any]) -> tuple[list[str], list[str]]:
    """The names that ``--favourable`` lists, and those of them that are none of a model's labels."""

    def occurs(name: str) -> bool:
        return any(is_label(label, name) for label in labels)

    named = listed_labels(favourable, occurs)
    return named, [name for name in named if not occurs(name)]


def either(labels: Iterable[Any]) -> str:
    """The labels in a phrase: 'A' or 'B'."""
    return " or ".join(repr(str(label)) for label in labels)


def list_labels(labels: Iterable[Any]) -> str:
    """Up to ten labels, sorted and quoted, for a message."""
    names = sorted(repr(str(label)) for label in labels)
    return ", ".join(names[:10]) + (", ..." if len(names) > 10 else "")

"""Where the command would stop and name an option, the page asks a question instead."""

import re
import shlex
from collections.abc import Collection, Iterator
from dataclasses import Field, dataclass
from typing import Any, Literal, get_args, get_origin

from proxymine.report.phrases import without_options
from proxymine.settings.declared import settings_in
from proxymine.settings.option import flag_of

_FIELDS = {
    "--sheet": ("sheet", "the sheet"),
    "--counts": ("count_columns", "the columns of counts"),
    "--protected": ("protected", "whom to compare"),
    "--decision": ("wanted", "what was decided"),
    "--favourable": ("wanted", "the outcome that a person would want"),
    "--threshold": ("wanted", "the line between yes and no"),
    "--control": ("controls", "what may be weighed"),
    "--by": ("by", "what to break it down by"),
    "--ignore": ("ignore", "the columns to leave out"),
    "--id": ("id", "the column that identifies a person"),
    "--model": ("card", "the scorecard"),
}
"""For each option that the page asks about anyway: its field, and what to call it."""
_NAMES = {
    "categorical": "read as categories",
    "numeric": "read as numbers",
    "text": "read as free text",
    "verbatim": "keep each spelling apart",
    "keep": "keep as it is",
    "join": "treat as one value",
    "missing": "treat as blank",
    "adverse": "the unwanted outcome",
    "bands": "cut into bands at",
    "dmy": "day first",
    "mdy": "month first",
    "ymd": "year first",
}
_OPTIONS = {flag_of(item): item for item in settings_in("reading", "adverse", "bands", "separate", "references")}
_FLAG = re.compile(r"""(?<![^\s(])(--[a-z]+(?:-[a-z]+)*)(?: ((?:'[^']*'|"[^"]*")+|[^\s;]*[^\s,;.]))?""")


@dataclass(frozen=True)
class Remedy:
    setting: str
    value: str | None
    """None if the user must type it."""
    label: str


@dataclass(frozen=True)
class Problem:
    field: str
    message: str
    remedies: tuple[Remedy, ...] = ()


def name_of(setting: str) -> str:
    return _NAMES.get(setting, setting.replace("_", " "))


def problem_from(error: str, otherwise: str, columns: Collection[str] = ()) -> Problem:
    """It goes beside the field of the first option that it names, or else beside the field ``otherwise``."""
    named = [(found[1], found[2]) for found in _FLAG.finditer(error)]
    columns = [*columns, *re.findall(r"[Cc]olumn '([^']+)'", error)]  # a table that could not be read has none
    remedies = (
        one for flag, after in named if flag in _OPTIONS for one in _remedies(_OPTIONS[flag], after, error, columns)
    )
    field = next((_FIELDS[flag][0] for flag, _ in named[:1] if flag in _FIELDS), otherwise)

    def plainly(found: re.Match[str]) -> str:
        flag = found[1]
        words = _FIELDS[flag][1] if flag in _FIELDS else name_of(_OPTIONS[flag].name) if flag in _OPTIONS else None
        return found[0].replace(flag, f"“{words}”" if words else flag, 1)

    offered = tuple(dict.fromkeys(remedies))
    return Problem(field, (offered and without_options(error)) or _FLAG.sub(plainly, error), offered)


def _remedies(setting: Field[Any], after: str | None, error: str, columns: Collection[str]) -> Iterator[Remedy]:
    """``after`` is the word that follows the option in the message, which may be the value to give it."""
    name = name_of(setting.name).capitalize()
    if get_origin(setting.type) is Literal:
        choices = (one for one in get_args(setting.type) if one != "auto")
        yield from (Remedy(setting.name, one, f"{name}: {name_of(one)}") for one in choices)
    elif setting.name != "sheet":
        value = shlex.split(after)[0] if after and after[0] in "'\"" and after[-1] in "'\"" else after or ""
        if not (
            value in columns or repr(value) in error or value.isdecimal() or ("=" in value and not value.isupper())
        ):
            value = next((one for one in columns if repr(one) in error and setting.metadata["metavar"] == "COL"), "")
        yield Remedy(setting.name, value or None, f"{name}: {value or setting.metadata['help']}")

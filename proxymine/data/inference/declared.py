"""What the settings say about each column."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from proxymine.data.names import find_name
from proxymine.data.words import fold_label
from proxymine.errors import InputError
from proxymine.settings.declared import Settings

Way = Literal["categorical", "text", "numeric", "verbatim"]
_WAYS: tuple[Way, ...] = ("categorical", "text", "numeric", "verbatim")


@dataclass(frozen=True)
class Declared:
    way: Way | None
    keep: bool
    missing: tuple[str, ...]


def declarations(names: Sequence[str], options: Settings) -> dict[str, Declared]:
    ways: dict[str, Way] = {}
    for way in _WAYS:
        for name in (find_name(str(given), names, f"--{way}") for given in getattr(options, way)):
            if ways.setdefault(name, way) != way:
                raise InputError(f"Column {name!r} is named by both --{ways[name]} and --{way}. Keep one of them.")
    kept = {find_name(name, names, "--keep") for name in options.keep}
    marks = [_mark(text, names) for text in options.missing]
    return {
        name: Declared(ways.get(name), name in kept, tuple(mark for where, mark in marks if where in (None, name)))
        for name in names
    }


def _mark(text: str, names: Sequence[str]) -> tuple[str | None, str]:
    name, equals, value = text.partition("=")
    if equals and any(character.isalnum() for character in name):
        return find_name(name.strip(), names, "--missing"), fold_label(value)
    return None, fold_label(text)

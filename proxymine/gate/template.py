"""The proxymine.toml that ``proxymine init`` writes. Its comments are the settings' own help."""

import os
import re
import textwrap
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import Field, fields
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from proxymine.data.store import Store
from proxymine.data.table import Table
from proxymine.dataset.dataset import load_with_variables
from proxymine.errors import InputError
from proxymine.gate.baseline import toml_value
from proxymine.gate.config import KEYS, GateOptions, load_config, move_paths
from proxymine.models.endpoint import TOKEN, public_url
from proxymine.plumbing.files import write_files
from proxymine.search.table import SearchTable
from proxymine.settings.option import flag_of, metavar_of

WIDTH = 100
LISTED_COLUMNS = 200
_FIRST = ("data", "protected", "ignore", "id", "model", "favourable", "threshold")
_PROTECTED_WORDS = re.compile(
    r"\b(sex|gender|race|ethnic|ethnicity|age|religion|disability|disabled|nationality|pregnant|pregnancy|sexuality"
    r"|sexual orientation)\b"
)


def likely_protected(table: Table) -> list[str]:
    """The columns whose names suggest a protected characteristic, for the user to correct."""

    def words(name: str) -> str:
        return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).casefold()

    return [
        name for name, column in table.columns.items() if not column.skipped and _PROTECTED_WORDS.search(words(name))
    ]


def write_config(path: Path, given: Mapping[str, Any]) -> dict[str, Any]:
    """Write a configuration, and return its values. With no protected column given, it guesses from their names."""
    if os.path.lexists(path):
        raise InputError(f"{path} exists already.", "Edit it, or name another file with {config}.")
    config = load_config(None, given)
    for model in filter(None, (config.model, config.against)):
        if model.startswith(("http://", "https://")) and public_url(model) != model:
            raise InputError(
                f"The model's URL holds a password or a query, and {path} is meant to be committed. "
                f"Give the URL without them, and put any token in {TOKEN}."
            )
    table = load_with_variables(config.data, config.settings)
    if config.settings.protected:
        SearchTable(Store(table), config.settings)  # refuses a misspelt column now
    checked = vars(config) | vars(config.settings)
    values = {name: checked[name] for name in given} | {"protected": checked["protected"] or likely_protected(table)}
    write_files(path.parent, {path.name: _config_text(table, move_paths(values, lambda text: _seen_from(path, text)))})
    return values


def _seen_from(config: Path, path: str) -> str:
    with suppress(ValueError):  # it is on another drive
        path = os.path.relpath(path, config.parent)
    return Path(path).as_posix()


def _config_text(table: Table, values: Mapping[str, Any]) -> str:
    """The file's text, with ``values`` set and the other settings as comments. No cell is quoted: it is committed."""
    heading = ["Settings for 'proxymine check'. Paths are relative to this file."]
    heading.append(f"The table had {table.rows:,} rows and {len(table.columns):,} columns, starting with these:")
    for column in list(table.columns.values())[:LISTED_COLUMNS]:
        detail = "not searched" if column.skipped else f"{len(column.values):,} values"
        heading.append(f"  {column.name!r}: {column.kind}, {detail}")
    first = dict.fromkeys([*_FIRST, *(item.name for item in fields(GateOptions))])
    rest = sorted(KEYS.keys() - first.keys(), key=lambda name: (name not in values, flag_of(KEYS[name])))
    blocks = [
        "\n".join(f"# {line}" for line in heading),
        *(_setting_with_help(KEYS[name], values) for name in first),
        "# ---- Further settings, each with its default if it has one ----",
        *(_setting_with_help(KEYS[name], values) for name in rest),
    ]
    return "\n\n".join(blocks) + "\n"


def _setting_with_help(setting: Field[Any], values: Mapping[str, Any]) -> str:
    key, described = flag_of(setting).removeprefix("--"), setting.metadata["help"]
    if get_origin(setting.type) is Literal:
        described += f" ({', '.join(map(str, get_args(setting.type)))})"
    sentence = f"{described[0].upper()}{described[1:]}."
    comment = textwrap.fill(sentence, WIDTH, initial_indent="# ", subsequent_indent="# ", break_on_hyphens=False)
    if setting.name in values:
        return f"{comment}\n{key} = {toml_value(values[setting.name]).as_string()}"
    return f"{comment}\n# {key} = {_default_or_placeholder(setting)}"


def _default_or_placeholder(setting: Field[Any]) -> str:
    if setting.default not in (None, ()):
        return str(toml_value(setting.default).as_string())
    blank = metavar_of(setting).strip("'")
    if {int, float} & set(get_args(setting.type)):
        return blank
    return f'["{blank}"]' if get_origin(setting.type) is tuple else f'"{blank}"'

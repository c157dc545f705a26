"""The baseline file: findings that someone has reviewed, as they stood at the time."""

from collections.abc import Sequence
from dataclasses import MISSING, dataclass, fields
from datetime import date
from pathlib import Path
from typing import Annotated, Any

import tomlkit
from pydantic import Field, TypeAdapter, ValidationError

from proxymine.errors import InputError, suggest
from proxymine.files import write_files
from proxymine.gate.toml import read_text, read_toml
from proxymine.rules.rule import Link, Scalar
from proxymine.rules.text import parse_rule
from proxymine.use.results import Flag, Harmed, Verdict

FORMAT = 1
_REMEDY = "Check the path, or start a baseline with 'proxymine accept'."
_START = f"""\
# Findings that have been reviewed. 'proxymine check' fails on one only if it gets worse or its entry expires.
# Add to this file with 'proxymine accept'. To withdraw an entry, delete it.
format = {FORMAT}

"""
_Size = Annotated[float, Field(ge=0, allow_inf_nan=False)]


@dataclass(frozen=True, kw_only=True)
class Entry:
    """A size that is left out sets no limit."""

    protected: str
    group: Scalar
    link: Link = "only"
    rule: str | None = None
    direct: bool | None = None
    """In place of a rule: the model's use of the protected column itself."""
    flag: Flag
    use: Verdict = "shown"
    harmed: Harmed | None = None
    share: _Size | None = None
    """The share of the table that the rule covered."""
    effect: _Size | None = None
    """The size of the mean effect, in standard deviations of the scores."""
    decisions: _Size | None = None
    """The net share of those tested whose decision changed."""
    reason: str
    reviewed: date | None = None
    expires: date | None = None
    """The last day on which the entry holds."""

    @property
    def key(self) -> tuple[str, str, str, str | None]:
        return self.protected, str(self.group), self.link, self.rule


def read_baseline(path: Path) -> tuple[Entry, ...]:
    content = read_toml(path, _REMEDY)
    version = content.get("format")
    if type(version) is int and version > FORMAT:
        raise InputError(f"{path} is in format {version}, which a newer proxymine wrote. Upgrade proxymine to read it.")
    if type(version) is not int or version != FORMAT:
        raise InputError(f"{path} is not a proxymine baseline, which starts with 'format = {FORMAT}'. {_REMEDY}")
    if unknown := sorted(content.keys() - {"format", "finding"}):
        raise InputError(f"{path} has the unknown key {unknown[0]!r}. Put each entry under [[finding]].")
    tables = content.get("finding", [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise InputError(f"{path} does not list its entries. Put each under [[finding]], with two brackets.")
    entries = []
    for number, table in enumerate(tables, start=1):
        try:
            entries.append(_entry(table))
        except InputError as error:
            raise InputError(f"In {path}, entry {number}: {error}") from None
    return tuple(entries)


def add_entries(path: Path, entries: Sequence[Entry]) -> None:
    """An entry for the very same rule is renewed in place. The others, and all comments, stay as they are."""
    keys = [entry.key for entry in read_baseline(path)] if path.exists() else []
    document = tomlkit.parse(read_text(path, _REMEDY) if path.exists() else _START)
    if not keys:
        document.pop("finding", None)
    tables = document.setdefault("finding", tomlkit.aot())
    for entry in entries:
        if entry.key not in keys:
            keys.append(entry.key)
            tables.append(tomlkit.table() if isinstance(tables, tomlkit.items.AoT) else tomlkit.inline_table())
        table = tables[keys.index(entry.key)]
        for item in fields(Entry):
            value = getattr(entry, item.name)
            if value is None:
                table.pop(item.name, None)
            else:
                table[item.name] = toml_value(value)
    write_files(path.parent, {path.name: tomlkit.dumps(document)})


def toml_value(value: Any) -> Any:
    """Rules hold double quotes, and are easier to review without backslashes."""
    if isinstance(value, str):
        plain = '"' in value and "'" not in value and value.isprintable()
        # Escaped by hand only where tomlkit would use \e, which TOML 1.0 readers refuse.
        if "\x1b" in value:
            escaped = "".join(f"\\u{ord(char):04x}" if char in '"\\\x7f' or char < " " else char for char in value)
            return tomlkit.value(f'"{escaped}"')
        return tomlkit.string(value, literal=plain)
    return tomlkit.item([toml_value(one) for one in value] if isinstance(value, list | tuple) else value)


def _entry(table: dict[str, Any]) -> Entry:
    known = {item.name: item for item in fields(Entry)}
    for key in table:
        if key not in known:
            raise InputError(f"There is no key {key!r}. {suggest(key, known)}")
    for name, item in known.items():
        if item.default is MISSING and name not in table:
            raise InputError(f"It has no {name!r}. Add one.")
    try:
        entry = TypeAdapter(Entry).validate_python(table)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{first['loc'][0]} cannot be {first['input']!r}. {first['msg']}.") from None
    if not entry.reason.strip():
        raise InputError("Its reason is empty. Say why the finding is accepted.")
    if (entry.rule is not None) == bool(entry.direct):
        raise InputError("Give it either a rule, or direct = true for use of the protected column itself.")
    if entry.rule is not None:
        parse_rule(entry.rule)
    return entry

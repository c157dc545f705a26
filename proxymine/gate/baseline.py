"""The baseline file: what someone has reviewed, as it stood at the time.

It holds causes and gaps. The findings that format 1 held stay in the file as they are, and are read as causes.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import MISSING, dataclass, field, fields
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import TypeAdapter, ValidationError

from proxymine.errors import InputError, suggest
from proxymine.gate.accepted import CauseEntry
from proxymine.gate.gaps import GapEntry
from proxymine.gate.migration import FindingEntry, as_cause
from proxymine.gate.toml import read_text, read_toml
from proxymine.plumbing.files import write_files

FORMAT = 3
_REMEDY = "Check the path, or start a baseline with 'proxymine accept'."
_START = f"""\
# The model's causes and gaps when it was last reviewed. A cause with a reason was accepted; the others were only seen.
# 'proxymine check' fails on what is new, has got worse or has expired. Write this file with 'proxymine accept'.
# To withdraw an acceptance, delete its reason.
format = {FORMAT}

"""


@dataclass(frozen=True)
class Baseline:
    causes: tuple[CauseEntry, ...] = ()
    gaps: tuple[GapEntry, ...] = ()
    decisions: Mapping[str, str] = field(default_factory=dict)
    """Each row's decision, packed, under the names that the gaps give."""


_KINDS: dict[str, Any] = {"cause": CauseEntry, "finding": FindingEntry, "gap": GapEntry}


def read_baseline(path: Path) -> Baseline:
    content = read_toml(path, _REMEDY)
    version = content.get("format")
    if type(version) is int and version > FORMAT:
        raise InputError(f"{path} is in format {version}, which a newer proxymine wrote. Upgrade proxymine to read it.")
    if type(version) is not int or version < 1:
        raise InputError(f"{path} is not a proxymine baseline, which starts with 'format = {FORMAT}'. {_REMEDY}")
    if unknown := sorted(content.keys() - {"format", "decisions", *_KINDS}):
        raise InputError(f"{path} has the unknown key {unknown[0]!r}. Put each entry under [[cause]] or [[gap]].")
    causes, findings, gaps = (tuple(_entries(path, name, content.get(name, []))) for name in _KINDS)
    decisions = content.get("decisions", {})
    if not isinstance(decisions, dict) or not all(isinstance(one, str) for one in decisions.values()):
        raise InputError(f"In {path}, [decisions] is damaged. Restore the file, or delete them and accept again.")
    return Baseline(causes + findings, gaps, decisions)


def _entries(path: Path, name: str, tables: Any) -> Iterator[Any]:
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise InputError(f"{path} does not list its entries. Put each under [[{name}]], with two brackets.")
    for number, table in enumerate(tables, start=1):
        try:
            yield _entry(table, _KINDS[name])
        except InputError as error:
            raise InputError(f"In {path}, {name} entry {number}: {error}") from None


def write_baseline(path: Path, new: Baseline, dropped: Collection[GapEntry] = ()) -> None:
    """An entry for the same thing is renewed in place. The others, and all comments, stay as they are."""
    old = read_baseline(path) if path.exists() else Baseline()
    document = tomlkit.parse(read_text(path, _REMEDY) if path.exists() else _START)
    document["format"] = FORMAT
    document.pop("decisions", None)
    for place in reversed([place for place, entry in enumerate(old.gaps) if entry in dropped]):
        del document["gap"][place]  # type: ignore[union-attr]
    whole, kept = [entry for entry in old.causes if not entry.scope], [one for one in old.gaps if one not in dropped]
    for name, known, entries in (("cause", whole, new.causes), ("gap", kept, new.gaps)):
        keys = [entry.key for entry in known]
        if not keys:
            document.pop(name, None)
        for entry in entries:
            tables = document.setdefault(name, tomlkit.aot())
            if entry.key not in keys:
                keys.append(entry.key)
                tables.append(tomlkit.table() if isinstance(tables, tomlkit.items.AoT) else tomlkit.inline_table())
            table = tables[keys.index(entry.key)]
            for key, value in vars(entry).items():
                if value is None or value == ():
                    table.pop(key, None)
                else:
                    table[key] = toml_value(value)
    named = {gap.get("decisions") for gap in document.get("gap", ())}
    if decisions := {name: packed for name, packed in {**old.decisions, **new.decisions}.items() if name in named}:
        document["decisions"] = decisions
    write_files(path.parent, {path.name: tomlkit.dumps(document)})


def toml_value(value: Any) -> Any:
    """Rules hold double quotes, and are easier to review without backslashes."""
    if isinstance(value, str):
        plain = '"' in value and "'" not in value and value.isprintable()
        if "\x1b" in value:
            return tomlkit.value(_quoted(value))
        return tomlkit.string(value, literal=plain)
    if isinstance(value, dict):
        pairs = (f"{_quoted(key)} = {toml_value(one).as_string()}" for key, one in value.items())
        return tomlkit.value(f"{{{', '.join(pairs)}}}")
    return tomlkit.item([toml_value(one) for one in value] if isinstance(value, list | tuple) else value)


def _quoted(text: str) -> str:
    """By hand, since tomlkit would write an escape character as \\e, which TOML 1.0 readers refuse."""
    escaped = "".join(f"\\u{ord(char):04x}" if char in '"\\\x7f' or char < " " else char for char in text)
    return f'"{escaped}"'


def _entry(table: dict[str, Any], kind: Any) -> Any:
    known = {item.name: item for item in fields(kind) if item.name != "scope"}
    for key in table:
        if key not in known:
            raise InputError(f"There is no key {key!r}. {suggest(key, known)}")
    for name, item in known.items():
        if item.default is MISSING and name not in table:
            raise InputError(f"It has no {name!r}. Add one.")
    try:
        entry = TypeAdapter(kind).validate_python(table)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{first['loc'][0]} cannot be {first['input']!r}. {first['msg']}.") from None
    if table.get("reason") is not None and not entry.reason.strip():
        raise InputError("Its reason is empty. Say why the finding is accepted.")
    return as_cause(entry) if kind is FindingEntry else entry

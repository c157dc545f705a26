"""The baseline file: what someone has reviewed, as it stood at the time.

It holds causes and gaps. The findings that format 1 held stay in the file as they are, and still count as reviews.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import ConfigDict, TypeAdapter, ValidationError

from proxymine.errors import InputError, suggest
from proxymine.gate.causes import CauseEntry
from proxymine.gate.config import read_toml
from proxymine.gate.finding_entry import FindingEntry
from proxymine.gate.gaps import GapEntry
from proxymine.plumbing.files import write_files

FORMAT = 4
_REMEDY = "Check the path, or start a baseline with 'proxymine accept'."
_START = f"""\
# The model's causes and gaps when it was last reviewed. A cause with a reason was accepted; the others were only seen.
# 'proxymine check' fails on what is new, has got worse or has expired. Write this file with 'proxymine accept'.
# To withdraw an acceptance, delete its reason.
format = {FORMAT}

"""


@dataclass(frozen=True)
class Baseline:
    causes: tuple[CauseEntry, ...] = field(default=(), metadata={"alias": "cause"})
    gaps: tuple[GapEntry, ...] = field(default=(), metadata={"alias": "gap"})
    decisions: Mapping[str, str] = field(default_factory=dict)
    """Each row's decision, packed, under the names that the gaps give."""
    where: str | None = None
    """The rule for the pool on which it was accepted."""
    findings: tuple[FindingEntry, ...] = field(default=(), metadata={"alias": "finding"})

    __pydantic_config__ = ConfigDict(extra="forbid")


def read_baseline(path: Path) -> Baseline:
    content, _ = read_toml(path, _REMEDY)
    version = content.pop("format", None)
    if type(version) is not int or version < 1:
        raise InputError(f"{path} is not a proxymine baseline, which starts with 'format = {FORMAT}'. {_REMEDY}")
    if version > FORMAT:
        raise InputError(f"{path} is in format {version}, which a newer proxymine wrote. Upgrade proxymine to read it.")
    try:
        return TypeAdapter(Baseline).validate_python(content)
    except ValidationError as error:
        first = error.errors()[0]
    place = " ".join(f"entry {step + 1}" if isinstance(step, int) else step for step in first["loc"][:3])
    if first["type"] == "unexpected_keyword_argument":
        keys = (item.name for kind in (CauseEntry, GapEntry, FindingEntry) for item in fields(kind))
        raise InputError(f"In {path}, at {place}: There is no such key. {suggest(str(first['loc'][-1]), keys)}")
    raise InputError(f"In {path}, at {place}: {first['msg'].removesuffix('.')}. Correct that, or restore the file.")


def write_baseline(path: Path, new: Baseline, dropped: Collection[GapEntry] = ()) -> None:
    """Add the ``new`` entries to the file, or renew them in place. Other entries and all comments stay."""
    old = read_baseline(path) if path.exists() else Baseline()
    document = tomlkit.parse(read_toml(path, _REMEDY)[1] if path.exists() else _START)
    document["format"] = FORMAT
    if new.where:
        document["where"] = toml_value(new.where)
    document.pop("decisions", None)
    for place in reversed([place for place, entry in enumerate(old.gaps) if entry in dropped]):
        del document["gap"][place]  # type: ignore[union-attr]
    kept = [entry for entry in old.gaps if entry not in dropped]
    for name, known, entries in (("cause", old.causes, new.causes), ("gap", kept, new.gaps)):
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
                if value in (None, (), {}):
                    table.pop(key, None)
                else:
                    table[key] = toml_value(value)
    named = {gap.get("decisions") for gap in document.get("gap", ())}
    if decisions := {name: packed for name, packed in {**old.decisions, **new.decisions}.items() if name in named}:
        document["decisions"] = decisions
    write_files(path.parent, {path.name: tomlkit.dumps(document)})


def toml_value(value: Any) -> Any:
    """A value as TOML. Text with double quotes, such as a rule, is written without backslashes where possible."""
    if isinstance(value, str):
        plain = '"' in value and "'" not in value and value.isprintable()
        if "\x1b" in value:
            return tomlkit.value(_quoted(value))
        return tomlkit.string(value, literal=plain)
    if isinstance(value, dict):
        pairs = (f"{_quoted(key)} = {toml_value(item).as_string()}" for key, item in value.items())
        return tomlkit.value(f"{{{', '.join(pairs)}}}")
    return tomlkit.item([toml_value(item) for item in value] if isinstance(value, list | tuple) else value)


def _quoted(text: str) -> str:
    """A TOML string. tomlkit would write an escape character as \\e, which TOML 1.0 readers refuse."""
    escaped = "".join(f"\\u{ord(char):04x}" if char in '"\\\x7f' or char < " " else char for char in text)
    return f'"{escaped}"'

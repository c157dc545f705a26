"""The baseline file: what someone has reviewed, as it stood at the time.

It holds causes and gaps. The findings that format 1 held stay in the file as they are, and are read as causes.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import MISSING, dataclass, field, fields
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import ValidationError

from proxymine.errors import InputError, suggest
from proxymine.gate.accepted import CauseEntry
from proxymine.gate.finding_entry import FindingEntry
from proxymine.gate.gaps import GapEntry
from proxymine.gate.toml import read_text, read_toml, toml_value
from proxymine.plumbing.files import write_files
from proxymine.record.storage import type_adapter
from proxymine.rules.text import parse_rule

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
    causes: tuple[CauseEntry, ...] = ()
    gaps: tuple[GapEntry, ...] = ()
    decisions: Mapping[str, str] = field(default_factory=dict)
    """Each row's decision, packed, under the names that the gaps give."""
    where: str | None = None
    """The rule for the pool on which it was accepted."""


_KINDS: dict[str, Any] = {"cause": CauseEntry, "finding": FindingEntry, "gap": GapEntry}


def read_baseline(path: Path) -> Baseline:
    content = read_toml(path, _REMEDY)
    version = content.get("format")
    if type(version) is int and version > FORMAT:
        raise InputError(f"{path} is in format {version}, which a newer proxymine wrote. Upgrade proxymine to read it.")
    if type(version) is not int or version < 1:
        raise InputError(f"{path} is not a proxymine baseline, which starts with 'format = {FORMAT}'. {_REMEDY}")
    if unknown := sorted(content.keys() - {"format", "where", "decisions", *_KINDS}):
        raise InputError(f"{path} has the unknown key {unknown[0]!r}. Put each entry under [[cause]] or [[gap]].")
    causes, findings, gaps = (tuple(_read_entries(path, name, content.get(name, []))) for name in _KINDS)
    decisions = content.get("decisions", {})
    if not isinstance(decisions, dict) or not all(isinstance(packed, str) for packed in decisions.values()):
        raise InputError(f"In {path}, [decisions] is damaged. Restore the file, or delete them and accept again.")
    return Baseline(causes + findings, gaps, decisions, content.get("where"))


def _read_entries(path: Path, name: str, tables: Any) -> Iterator[Any]:
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise InputError(f"{path} does not list its entries. Put each under [[{name}]], with two brackets.")
    for number, table in enumerate(tables, start=1):
        try:
            yield _read_entry(table, _KINDS[name])
        except InputError as error:
            raise InputError(f"In {path}, {name} entry {number}: {error}") from None


def write_baseline(path: Path, new: Baseline, dropped: Collection[GapEntry] = ()) -> None:
    """Add the ``new`` entries to the file, or renew them in place. Other entries and all comments stay."""
    old = read_baseline(path) if path.exists() else Baseline()
    document = tomlkit.parse(read_text(path, _REMEDY) if path.exists() else _START)
    document["format"] = FORMAT
    if new.where:
        document["where"] = toml_value(new.where)
    document.pop("decisions", None)
    for place in reversed([place for place, entry in enumerate(old.gaps) if entry in dropped]):
        del document["gap"][place]  # type: ignore[union-attr]
    whole_causes = [entry for entry in old.causes if not entry.single_rule]
    kept = [entry for entry in old.gaps if entry not in dropped]
    for name, known, entries in (("cause", whole_causes, new.causes), ("gap", kept, new.gaps)):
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


def _read_entry(table: dict[str, Any], kind: Any) -> Any:
    known = {item.name: item for item in fields(kind) if item.name != "single_rule"}
    for key in table:
        if key not in known:
            raise InputError(f"There is no key {key!r}. {suggest(key, known)}")
    for name, item in known.items():
        if item.default is item.default_factory is MISSING and name not in table:
            raise InputError(f"It has no {name!r}. Add one.")
    try:
        entry = type_adapter(kind).validate_python(table)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{first['loc'][0]} cannot be {first['input']!r}. {first['msg']}.") from None
    if table.get("reason") is not None and not entry.reason.strip():
        raise InputError("Its reason is empty. Say why the finding is accepted.")
    return as_cause(entry) if kind is FindingEntry else entry


def as_cause(old: FindingEntry) -> CauseEntry:
    """The entry for a cause that stands for a review of one rule, from a baseline of format 1."""
    if (old.rule is not None) == bool(old.direct):
        raise InputError("Give it either a rule, or direct = true for use of the protected column itself.")
    return CauseEntry(
        protected=old.protected,
        columns=(old.protected,) if old.rule is None else parse_rule(old.rule).columns,
        kind="input" if old.direct else "rule",
        rule=old.rule,
        flag=old.flag,
        reason=old.reason,
        reviewed=old.reviewed,
        expires=old.expires,
        single_rule=old,
    )

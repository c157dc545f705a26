"""proxymine.toml, or [tool.proxymine] in pyproject.toml."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import Field, dataclass, fields
from pathlib import Path
from typing import Any

from proxymine.errors import InputError, suggest
from proxymine.gate.options import BASELINE_FILE, CONFIG_FILE, OUT_FOLDER, GateOptions, Limits
from proxymine.gate.toml import read_toml
from proxymine.settings.declared import Settings, is_written_out
from proxymine.settings.given import make_settings, split_settings
from proxymine.settings.option import flag_of, reach_of

PYPROJECT = "pyproject.toml"
_MODULE = re.compile(r"(?!.*\.py:)[^\W\d][\w.]*:[^\W\d][\w.]*")
_LIMITS = {item.name for item in fields(Limits)}
_NUMBERS = {*_LIMITS, "against_threshold"}
_INIT = "Write one with 'proxymine init DATA', or name it with {config}."


@dataclass(frozen=True, kw_only=True)
class Config:
    """The gate's options and the run's settings. Its paths are ready to open from the working directory."""

    file: Path | None
    data: Any
    model: Any
    against: Any
    against_threshold: float | None
    fail_on: str
    limits: Limits
    baseline: Path | None
    """None unless one was named."""
    out: Path | None
    junit: Path | None
    markdown: Path | None
    settings: Settings

    @property
    def folder(self) -> Path:
        return self.file.parent if self.file else Path()

    @property
    def baseline_file(self) -> Path:
        return self.baseline or self.folder / BASELINE_FILE

    @property
    def out_folder(self) -> Path:
        return self.out or self.folder / OUT_FOLDER


def key_of(setting: Field[Any]) -> str:
    return flag_of(setting)[2:]


def find_config() -> Path | None:
    if Path(CONFIG_FILE).exists():
        return Path(CONFIG_FILE)
    return Path(PYPROJECT) if Path(PYPROJECT).is_file() and _proxymine_table(Path(PYPROJECT)) is not None else None


def require_config(named: Path | None) -> Path:
    path = named or find_config()
    if path is None:
        raise InputError(f"There is no {CONFIG_FILE} here, and no [tool.proxymine] in {PYPROJECT}.", _INIT)
    return path


def load_config(path: Path | None, overrides: Mapping[str, Any]) -> Config:
    """Read the file, if any. ``overrides`` win over it, and their paths are relative to the working directory."""
    values = {
        **(_read_values(path) if path else {}),
        **_by_field_name({k: v for k, v in overrides.items() if v is not None}),
    }
    gate = _checked_options({item.name: values.pop(item.name, item.default) for item in fields(GateOptions)})
    for name in ("baseline", "out", "junit", "markdown"):
        gate[name] = None if gate[name] is None else Path(gate[name])
    gate["limits"] = Limits(**{name: gate.pop(name) for name in _LIMITS})
    return Config(file=path, settings=make_settings(values), **gate)


def move_paths(values: Mapping[str, Any], move: Callable[[str], str]) -> dict[str, Any]:
    """The same values, by field name, with ``move`` applied to each path."""
    moved = dict(values)
    for item in (*fields(GateOptions), *fields(Settings)):
        value = values.get(item.name)
        if item.name in ("model", "against") and isinstance(value, str):
            moved[item.name] = value if "://" in value or names_module(value) else move(value)
        elif isinstance(value, str) and (
            reach_of(item) == "file" or (item.name == "graph" and not is_written_out(value))
        ):
            moved[item.name] = move(value)
    return moved


def names_module(model: Any) -> bool:
    return isinstance(model, str) and bool(_MODULE.fullmatch(model))


def _read_values(path: Path) -> dict[str, Any]:
    section = _proxymine_table(path)
    if section is None:
        raise InputError(f"{path} has no [tool.proxymine] table. Add one, or write {CONFIG_FILE} with proxymine init.")
    try:
        values = _by_field_name(section)
        gate = {item.name for item in fields(GateOptions)}
        _checked_options(values)
        for name in (gate - _NUMBERS) & values.keys():
            if not isinstance(values[name], str) or not values[name]:
                raise InputError(f"{name.replace('_', '-')} cannot be {values[name]!r}. Write it as text, in quotes.")
        make_settings({name: value for name, value in values.items() if name not in gate})
    except InputError as error:
        raise InputError.of("In {}: {}", path, error) from None
    return move_paths(values, lambda text: _path_from_config(path, text))


def _proxymine_table(path: Path) -> dict[str, Any] | None:
    """The settings in a TOML file: its [tool.proxymine], or all of it. None for a pyproject.toml with none."""
    content = read_toml(path, _INIT)
    tools = content.get("tool")
    section = tools.get("proxymine") if isinstance(tools, dict) else None
    if isinstance(section, dict) and (path.name == PYPROJECT or content.keys() == {"tool"}):
        return section
    return None if path.name == PYPROJECT else content


def _by_field_name(given: Mapping[str, Any]) -> dict[str, Any]:
    """The same values under their fields' names. An unknown key, or one given twice, is refused."""
    every = (*fields(GateOptions), *fields(Settings))
    known = {name.replace("_", "-"): item.name for item in every for name in (item.name, key_of(item))}
    values = {}
    for key, value in given.items():
        name = known.get(key.replace("_", "-"))
        if name is None:
            raise InputError(f"There is no setting {key!r}. {suggest(key, map(key_of, every))}")
        if name in values:
            raise InputError(f"The setting {key!r} is given twice, under two spellings. Keep one.")
        values[name] = value
    return values


def _checked_options(given: dict[str, Any]) -> dict[str, Any]:
    """The same values, once ``fail-on`` and the gate's numbers have passed their checks."""
    if given.get("fail_on", "red") not in ("red", "amber"):
        raise InputError(f'fail-on cannot be {given["fail_on"]!r}. Write "red" or "amber".')
    checked = split_settings({name: given.get(name) for name in _NUMBERS}, (), GateOptions)[1]
    return given | {name: getattr(checked, name) for name in _NUMBERS}


def _path_from_config(config: Path, text: str) -> str:
    # An address is left for its reader to refuse. Joined as text, since "file.py:name" is more than a path.
    if "://" in text or config.parent == Path():
        return os.path.expanduser(text)  # noqa: PTH111
    return os.path.join(config.parent, os.path.expanduser(text))  # noqa: PTH111, PTH118

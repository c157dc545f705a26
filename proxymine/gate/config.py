"""proxymine.toml, or [tool.proxymine] in pyproject.toml: the gate's own options, and the settings of its run."""

import os
import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal

from proxymine.errors import InputError
from proxymine.settings.declared import Settings, is_written_out
from proxymine.settings.given import by_field_name, split_settings
from proxymine.settings.option import option

CONFIG_FILE, PYPROJECT = "proxymine.toml", "pyproject.toml"
BASELINE_FILE, OUT_FOLDER = "proxymine-baseline.toml", "proxymine-audit"
_MODULE = re.compile(r"(?!.*\.py:)[^\W\d][\w.]*:[^\W\d][\w.]*")
_INIT = "Write one with 'proxymine init DATA', or name it with {config}."


@dataclass(frozen=True, kw_only=True)
class GateOptions:
    data: Any = option(None, "the table, with one row for each person or case", metavar="FILE")
    model: Any = option(None, "the model: file.py:name, module:name, a file, a scorecard or a URL", metavar="MODEL")
    against: Any = option(None, "the model in service, to compare with person by person", metavar="MODEL")
    against_threshold: float | None = option(None, "that model's threshold, if it has its own", metavar="T")
    fail_on: Literal["red", "amber"] = option("red", "the least serious flag that fails the check")
    min_ratio: float | None = option(None, "fail if an impact ratio is clearly below this", metavar="R", between=(0, 1))
    max_ratio_drop: float | None = option(None, "fail if one clearly falls by more", metavar="R", between=(0, 1))
    baseline: Path | None = option(None, f"the reviewed findings; {BASELINE_FILE} unless named", metavar="FILE")
    out: Path | None = option(None, f"the folder for the record and report; {OUT_FOLDER} unless named", metavar="DIR")
    junit: Path | None = option(None, "also write the outcome as JUnit XML", metavar="FILE")
    markdown: Path | None = option(None, "also write a short summary for a pull request", metavar="FILE")


KEYS = {item.name: item for item in (*fields(GateOptions), *fields(Settings))}
_PLACES = ("data", "model", "against", "baseline", "out", "junit", "markdown")


@dataclass(frozen=True, kw_only=True)
class Config(GateOptions):
    """The gate's options with the run's settings. Its paths are ready to open from the working directory."""

    file: Path | None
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


def find_config() -> Path | None:
    """The configuration file of the working directory, if it has one."""
    if Path(CONFIG_FILE).exists():
        return Path(CONFIG_FILE)
    return Path(PYPROJECT) if Path(PYPROJECT).is_file() and _proxymine_table(Path(PYPROJECT)) is not None else None


def require_config(named: Path | None) -> Path:
    if path := named or find_config():
        return path
    raise InputError(f"There is no {CONFIG_FILE} here, and no [tool.proxymine] in {PYPROJECT}.", _INIT)


def load_config(path: Path | None, overrides: Mapping[str, Any]) -> Config:
    """Read the file, if any. ``overrides`` win over it, and their paths are relative to the working directory."""
    values = _read_values(path) if path else {}
    values |= by_field_name({key: value for key, value in overrides.items() if value is not None}, KEYS.values())
    settings, options = split_settings(values, [item.name for item in fields(Settings)], GateOptions)
    return Config(file=path, settings=settings, **vars(options))


def move_paths(values: Mapping[str, Any], move: Callable[[str], str]) -> dict[str, Any]:
    """The same values, by field name, with ``move`` applied to each path. An address or a module is no path."""
    moved = dict(values)
    for name in values.keys() & {*_PLACES, "graph"}:
        text = str(values[name])
        is_module = name in ("model", "against") and names_module(text)
        if not ("://" in text or is_module or (name == "graph" and is_written_out(text))):
            moved[name] = move(os.path.expanduser(text))  # noqa: PTH111
    return moved


def names_module(model: Any) -> bool:
    """Whether a model is given as ``module:name``."""
    return isinstance(model, str) and bool(_MODULE.fullmatch(model))


def read_toml(path: Path, remedy: str) -> tuple[dict[str, Any], str]:
    """A TOML file's content and its text. ``remedy`` is what to suggest if the file cannot be opened."""
    try:
        text = path.read_bytes().decode("utf-8-sig")
        return tomllib.loads(text), text
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", remedy) from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct that, and save it as UTF-8.") from None


def _read_values(path: Path) -> dict[str, Any]:
    """The file's values by field name, once they have passed their checks."""
    section = _proxymine_table(path)
    if section is None:
        raise InputError(f"{path} has no [tool.proxymine] table. Add one, or write {CONFIG_FILE} with proxymine init.")
    try:
        values = by_field_name(section, KEYS.values())
        for name in values.keys() & _PLACES:
            if not isinstance(values[name], str) or not values[name]:
                raise InputError(f"{name} cannot be {values[name]!r}. Write it as text, in quotes.")
        load_config(None, values)
    except InputError as error:
        raise InputError.of("In {}: {}", path, error) from None
    # Joined as text, since "file.py:name" is more than a path.
    return move_paths(values, lambda text: os.path.join(os.path.dirname(path), text))  # noqa: PTH118, PTH120


def _proxymine_table(path: Path) -> dict[str, Any] | None:
    """The settings in a TOML file: its [tool.proxymine], or all of it. None for a pyproject.toml with none."""
    content, _ = read_toml(path, _INIT)
    tools = content.get("tool")
    section = tools.get("proxymine") if isinstance(tools, dict) else None
    if isinstance(section, dict) and (path.name == PYPROJECT or content.keys() == {"tool"}):
        return section
    return None if path.name == PYPROJECT else content

"""Declares a setting once. Its flag, its key in proxymine.toml and its entry in the record follow from that."""

from dataclasses import Field, field
from typing import Any, get_args

from proxymine.notices import Notice


def option(
    default: Any,
    help: str,
    *,
    metavar: str | None = None,
    flag: str | None = None,
    between: tuple[float, float] | None = None,
    section: str = "",
    outside: bool = False,
) -> Any:
    """A dataclass field that is also a command-line flag: ``--the-field-name``, unless ``flag`` says otherwise.

    The annotation decides the flag's form: ``bool`` is a switch, ``tuple[X, ...]`` may be repeated, and ``Literal``
    lists the choices. A number must lie ``between`` two limits, both included. ``help`` is a notice's template.
    A setting reaches ``outside`` the run if it can name a file, an address or code, or costs the user money.
    """
    declared = {"metavar": metavar, "flag": flag, "between": between, "section": section, "outside": outside}
    return field(default=default, metadata={"help": Notice.of(help), **declared})


def flag_of(setting: Field[Any]) -> str:
    return setting.metadata["flag"] or "--" + setting.name.replace("_", "-")


def flag_name(setting: Field[Any]) -> str:
    """The flag as an identifier, such as ``skip_line``. Notices name a setting so, and it serves as a keyword too."""
    return flag_of(setting).removeprefix("--").replace("-", "_")


def metavar_of(setting: Field[Any]) -> str:
    """What stands for the setting's value in help. Unless it was declared, N for a whole number and otherwise COL."""
    return setting.metadata["metavar"] or ("N" if int in (setting.type, *get_args(setting.type)) else "COL")

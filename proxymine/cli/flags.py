"""Declaring a command, with flags made from the declarations of its settings."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable
from dataclasses import Field, fields
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from proxymine.api.keywords import declarations
from proxymine.errors import InputError
from proxymine.settings.declared import Settings
from proxymine.settings.given import make_settings
from proxymine.settings.option import flag_of, metavar_of

Run = Callable[[Namespace], int | None]
"""Carries a command out, and returns its exit status if that may be other than 0."""
OUT_HELP = "the folder for findings.json and report.html"


def add_command(commands: Any, name: str, run: Run, summary: str, more: str = "", **options: Any) -> ArgumentParser:
    """Adds a command. The list of commands shows its ``summary``, and its own help goes on to say ``more``."""
    description = f"{summary[0].upper()}{summary[1:]}. {more}"
    parser: ArgumentParser = commands.add_parser(name, help=summary, description=description, **options)
    parser.set_defaults(run=run)
    return parser


def add_table_command(
    commands: Any, name: str, run: Run, summary: str, needs: str, common: str, takes: Any, out: str = OUT_HELP
) -> ArgumentParser:
    """Adds a command that reads a table.

    Its usage line shows the flags that it ``needs``, and ``--help`` lists those and the ``common`` ones. It has a flag
    for each keyword of the class that it ``takes``, and for the columns and the model if it needs them.
    """
    needed = [word for word in needs.split() if word.startswith("--")]
    usage, run = f"%(prog)s DATA {needs} [options]".replace("  ", " "), partial(_with_table, run)
    parser = add_command(commands, name, run, summary, usage=usage, common=(*needed, *common.split()))
    parser.add_argument("data", nargs="?", metavar="DATA", help="the table, with one row for each person or case")
    if "--out" in needed:
        parser.add_argument("--out", type=Path, required=True, metavar=needs.split()[-1], help=out)
    named_apart = (name for name in ("protected", "model", "compare") if f"--{name}" in needed)
    add_settings(parser, declarations(*takes.__annotations__, *named_apart))
    return parser


def add_settings(parser: ArgumentParser, declared: Iterable[Field[Any]]) -> None:
    """Adds a flag for each setting, under the heading of its section."""
    for section, settings in groupby(declared, lambda setting: setting.metadata["section"]):
        group = parser.add_argument_group(section) if section else parser
        for setting in settings:
            described = setting.metadata["help"].replace("%", "%%")
            if setting.default not in (None, ()) and setting.type is not bool:
                described += f" (default: {setting.default})"
            group.add_argument(flag_of(setting), dest=setting.name, default=None, help=described, **_form(setting))


def _with_table(run: Run, arguments: Namespace) -> int | None:
    """Runs a command on its table, also where a flag took that for a value, as in ``--protected sex people.csv``."""
    for values in vars(arguments).values():
        for value in values[1:] if isinstance(values, list) else ():
            if arguments.data is None and Path(value).suffix and Path(value).exists():
                values.remove(value)
                arguments.data = value
    if arguments.data is None:
        raise InputError("Name the table first, straight after the command.")
    return run(arguments)


def settings_of(arguments: Namespace) -> Settings:
    return make_settings(given_of(arguments, Settings))


def given_of(arguments: Namespace, *options: type) -> dict[str, Any]:
    """The settings of these kinds that were on the command line."""
    names = (setting.name for kind in options for setting in fields(kind))
    return {name: getattr(arguments, name) for name in names if getattr(arguments, name, None) is not None}


def _form(setting: Field[Any]) -> dict[str, Any]:
    """How argparse is to read the setting: as a switch, a choice, a list or one value."""
    if setting.type is bool:
        return {"action": "store_true"}
    if get_origin(setting.type) is Literal:
        return {"choices": get_args(setting.type)}
    repeats = {"action": "extend", "nargs": "+"} if get_origin(setting.type) is tuple else {}
    return {"metavar": metavar_of(setting), **repeats}

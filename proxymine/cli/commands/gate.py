"""The commands check, accept and init."""

from argparse import Namespace
from dataclasses import fields
from datetime import date
from pathlib import Path
from typing import Any

from proxymine.api.keywords import GateKeywords, declarations
from proxymine.cli.flags import add_command, add_settings, add_table_command, given_of
from proxymine.cli.terminal import bars, say
from proxymine.errors import InputError
from proxymine.gate.config import CONFIG_FILE, GateOptions, find_config, load_config, require_config
from proxymine.settings.declared import Settings

STATUSES = {"passed": 0, "failed": 1, "inconclusive": 3}
CONFIG_HELP = f"the settings (default: {CONFIG_FILE}, else [tool.proxymine] in pyproject.toml)"


def register(commands: Any) -> None:
    more = "Exit 0: passed; 1: a flag or a gap to review; 2: bad input; 3: inconclusive. A flag wins over the file."
    check = add_command(commands, "check", _check, f"audit as {CONFIG_FILE} says, and fail on a new flag", more)
    check.add_argument("--config", type=Path, metavar="FILE", help=CONFIG_HELP)
    check.add_argument("--trust-pickle", action="store_true", default=None, help="load a pickle or joblib file")
    add_settings(check, fields(GateOptions))

    accept = add_command(commands, "accept", _accept, "write the last check's reviewed causes and gaps to the baseline")
    accept.add_argument("ids", nargs="*", metavar="ID", help="causes, or a finding of each: F1 C3")
    accept.add_argument("--all", action="store_true", help="every cause and gap that kept the check from passing")
    accept.add_argument("--reason", required=True, metavar="TEXT", help="why they are accepted")
    accept.add_argument("--expires", metavar="YYYY-MM-DD", help="the last day on which that holds")
    accept.add_argument("--config", type=Path, metavar="FILE", help=CONFIG_HELP)
    add_settings(accept, declarations("baseline", "out", "data", "fail_on"))

    summary = f"write a commented {CONFIG_FILE} for a table"
    common = "--protected --model --favourable --threshold --ignore --id --fail-on --config"
    init = add_table_command(commands, "init", _init, summary, "", common, GateKeywords)
    init.add_argument("--config", type=Path, default=Path(CONFIG_FILE), metavar="FILE", help="the file to write")
    add_settings(init, declarations("protected", "model", "against"))


def _check(arguments: Namespace) -> int:
    from proxymine.gate.check import check
    from proxymine.gate.text import render_text

    config = load_config(require_config(arguments.config), given_of(arguments, GateOptions, Settings))
    with bars() as progress:
        outcome, saved = check(config, config.out_folder, progress)
    say(render_text(outcome, saved, vars(arguments)))
    return STATUSES[outcome.status]


def _accept(arguments: Namespace) -> None:
    from proxymine.gate.check import accept
    from proxymine.gate.statements import entry_name
    from proxymine.gate.text import one_line

    if bool(arguments.ids) == arguments.all:
        raise InputError.of("Either name the findings, as in 'proxymine accept F1 F3', or give {all}.")
    try:
        expires = None if arguments.expires is None else date.fromisoformat(arguments.expires)
    except ValueError:
        raise InputError.of("{expires} cannot be {!r}. Write a date as YYYY-MM-DD.", arguments.expires) from None
    config = load_config(arguments.config or find_config(), given_of(arguments, GateOptions))
    entries = accept(config, arguments.ids or None, arguments.reason, expires)
    for entry in entries:
        say(one_line(f"Accepted: {entry_name(entry)}"))
    waiting = "" if entries else "No finding was waiting for review. "
    say(f"{waiting}Wrote {config.baseline_file}, with the model's gaps. Commit it.")


def _init(arguments: Namespace) -> None:
    from proxymine.gate.template import write_config

    written = write_config(arguments.config, given_of(arguments, GateOptions, Settings))
    say(f"Wrote {arguments.config}.")
    if not arguments.protected and (guessed := written["protected"]):
        say(f"Going by their names alone, it lists {', '.join(map(repr, guessed))} as protected. Check that list.")
    needed = [name for name in ("protected", "model", "favourable") if not written.get(name)]
    named = "" if arguments.config == Path(CONFIG_FILE) else f" --config {arguments.config}"
    say(f"{'Set ' + ' and '.join(needed) + ' in it, then run' if needed else 'Next, run'}: proxymine check{named}")

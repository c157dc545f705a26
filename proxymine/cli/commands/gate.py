"""The commands check, accept and init."""

import argparse
from dataclasses import fields
from datetime import date
from pathlib import Path
from typing import Any

from proxymine.cli.flags import add_data, add_settings, data_of, given_of
from proxymine.cli.terminal import bars, say
from proxymine.errors import InputError
from proxymine.gate.options import CONFIG_FILE, GateOptions
from proxymine.settings.declared import Settings

STATUSES = {"passed": 0, "failed": 1, "inconclusive": 3}
CONFIG_HELP = f"the settings (default: {CONFIG_FILE}, else [tool.proxymine] in pyproject.toml)"


def register(commands: Any) -> None:
    check = commands.add_parser(
        "check",
        help="audit as proxymine.toml says, and fail on a new flag",
        description="Audit as the configuration says. Exit 0: passed; 1: a flag or a gap to review; 2: bad input; "
        "3: inconclusive. A flag given here wins over the file.",
    )
    check.add_argument("--config", type=Path, metavar="FILE", help=CONFIG_HELP)
    add_settings(check, "the gate", fields(GateOptions))
    check.add_argument("--trust-pickle", action="store_true", default=None, help="load a pickle or joblib file")
    check.set_defaults(run=_check)

    summary = "write the last check's reviewed causes and its gaps to the baseline"
    accept = commands.add_parser("accept", help=summary, description=f"{summary.capitalize()}.")
    accept.add_argument("ids", nargs="*", metavar="ID", help="causes, or a finding of each: F1 C3")
    accept.add_argument("--all", action="store_true", help="every cause and gap that kept the check from passing")
    accept.add_argument("--reason", required=True, metavar="TEXT", help="why they are accepted")
    accept.add_argument("--expires", metavar="YYYY-MM-DD", help="the last day on which that holds")
    accept.add_argument("--config", type=Path, metavar="FILE", help=CONFIG_HELP)
    _add_gate_flags(accept, "baseline", "out", "data", "fail_on")
    accept.set_defaults(run=_accept)

    summary = f"write a commented {CONFIG_FILE} for a table"
    init = commands.add_parser(
        "init",
        help=summary,
        description=f"{summary.capitalize()}.",
        usage="proxymine init DATA [options]",
        common="--protected --model --favourable --threshold --ignore --id --fail-on --config",
    )
    add_data(init)
    init.add_argument("--config", type=Path, default=Path(CONFIG_FILE), metavar="FILE", help="the file to write")
    _add_gate_flags(init, "model", "against", "against_threshold", "fail_on", "baseline", "out", "junit", "markdown")
    add_settings(init, "settings to write into it", fields(Settings))
    init.set_defaults(run=_init)


def _add_gate_flags(parser: argparse.ArgumentParser, *names: str) -> None:
    add_settings(parser, "the gate", [item for item in fields(GateOptions) if item.name in names])


def _check(arguments: argparse.Namespace) -> int:
    from proxymine.gate.config import load_config, require_config

    overrides = {**given_of(arguments, GateOptions), "trust_pickle": arguments.trust_pickle}
    config = load_config(require_config(arguments.config), overrides)
    from proxymine.gate.check import check
    from proxymine.gate.text import render_text

    with bars() as progress:
        outcome, saved = check(config, config.out_folder, progress)
    say(render_text(outcome, saved, vars(arguments)))
    return STATUSES[outcome.status]


def _accept(arguments: argparse.Namespace) -> int:
    if bool(arguments.ids) == arguments.all:
        raise InputError.of("Either name the findings, as in 'proxymine accept F1 F3', or give {all}.")
    try:
        expires = None if arguments.expires is None else date.fromisoformat(arguments.expires)
    except ValueError:
        raise InputError.of("{expires} cannot be {!r}. Write a date as YYYY-MM-DD.", arguments.expires) from None
    from proxymine.gate.check import accept
    from proxymine.gate.config import find_config, load_config
    from proxymine.gate.statements import entry_name
    from proxymine.gate.text import one_line

    config = load_config(arguments.config or find_config(), given_of(arguments, GateOptions))
    entries = accept(config, arguments.ids or None, arguments.reason, expires)
    for entry in entries:
        say(one_line(f"Accepted: {entry_name(entry)}"))
    waiting = "" if entries else "No finding was waiting for review. "
    say(f"{waiting}Wrote {config.baseline_file}, with the model's gaps. Commit it.")
    return 0


def _init(arguments: argparse.Namespace) -> int:
    data = data_of(arguments)
    from proxymine.gate.check import init

    guessed = init(arguments.config, {**given_of(arguments, GateOptions), "data": data}, given_of(arguments, Settings))
    say(f"Wrote {arguments.config}.")
    if guessed:
        say(f"Going by their names alone, it lists {', '.join(map(repr, guessed))} as protected. Check that list.")
    needed = [name for name in ("protected", "model", "favourable") if not getattr(arguments, name)]
    needed = [name for name in needed if not (name == "protected" and guessed)]
    named = "" if arguments.config == Path(CONFIG_FILE) else f" --config {arguments.config}"
    say(f"{'Set ' + ' and '.join(needed) + ' in it, then run' if needed else 'Next, run'}: proxymine check{named}")
    return 0

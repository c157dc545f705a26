"""The command's entry point, and its exit statuses."""

import argparse
import gc
import os
import sys
import traceback
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

from proxymine.cli.commands import audit, further, gate, saved, tradeoffs
from proxymine.cli.terminal import printable, show_error
from proxymine.errors import InputError
from proxymine.notices import Notice
from proxymine.plumbing.version import VERSION

BAD_INPUT, CRASH, INTERRUPTED = 2, 70, 130


class _HelpAll(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        print(argparse.ArgumentParser.format_help(parser), end="")
        parser.exit()


class _StoreOnce(argparse.Action):
    """Stores an option's value, and refuses a second, where argparse would keep only the last."""

    def __call__(self, parser: argparse.ArgumentParser, namespace: Any, value: Any, flag: str | None = None) -> None:
        given = vars(namespace).setdefault("options_given", set())
        if self.dest in given:
            several = self.dest in ("favourable", "decision", "adverse", "outcome")
            parser.error(f"{flag} is given twice. Give it once" + ", with commas between several labels" * several)
        given.add(self.dest)
        setattr(namespace, self.dest, value)


class Parser(argparse.ArgumentParser):
    def __init__(self, common: Sequence[str] = (), **kwargs: Any) -> None:
        """Makes a parser whose --help shows only the ``common`` flags, in their order, if any are named."""
        # An abbreviation that works today would break when a later flag shares its start.
        super().__init__(allow_abbrev=False, **kwargs)
        self.register("action", None, _StoreOnce)
        self.common = common
        self.add_argument("--help-all", action=_HelpAll, nargs=0, default=argparse.SUPPRESS, help="show every option")

    def format_help(self) -> str:
        if not self.common:
            return super().format_help()
        actions = {name: action for action in self._actions for name in action.option_strings or [action.dest]}
        brief = self.formatter_class(prog=self.prog)
        brief.add_usage(self.usage, [], [])
        brief.add_text(self.description)
        brief.start_section("common options")
        brief.add_arguments([actions[name] for name in ("data", *self.common, "--help-all")])
        brief.end_section()
        return brief.format_help()

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[:1].upper()}{message[1:]}. See '{self.prog} --help'.")


def make_parser() -> Parser:
    parser = Parser(
        prog="proxymine",
        description="Find hidden proxies for protected characteristics, and test whether a model uses them.",
    )
    parser.add_argument("--version", action="version", version=f"proxymine {VERSION}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for family in (audit, saved, gate, tradeoffs, further):
        family.register(commands)
    return parser


def command() -> NoReturn:
    """Runs the command and exits. Garbage collection is put off, since it would cost each run half a second."""
    gc.set_threshold(200_000)
    status = main()
    gc.freeze()
    sys.exit(status)


def main(argv: Sequence[str] | None = None) -> int:
    # On a busy machine, a model's OpenMP threads run many times slower if they spin while they wait.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    try:
        arguments = make_parser().parse_args(argv)
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: print(f"Warning: {printable(str(message))}", file=sys.stderr)
            return arguments.run(arguments) or 0
    except InputError as error:
        show_error(error.notice, *getattr(error, "__notes__", ()))
        return BAD_INPUT
    except KeyboardInterrupt:
        show_error(Notice("interrupted."))
        return INTERRUPTED
    except Exception:  # Python's own status would be 1, which here means a red flag
        traceback.print_exc()
        show_error(Notice("this is a fault in proxymine, not a result. Please report it."))
        return CRASH

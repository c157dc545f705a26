"""The command verify."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from proxymine.cli.flags import add_settings
from proxymine.cli.terminal import bars, say
from proxymine.verify.plan import permits

if TYPE_CHECKING:
    from proxymine.verify.comparison import Verification

SHOWN_DIFFERENCES = 20


def register(commands: Any) -> None:
    parser = commands.add_parser(
        "verify",
        help="run a saved audit again, and say what differs",
        description="Run a saved audit again. Exit 0 if the data, the model and the findings are the same, and 1 if "
        "not. Nothing is written. A model that the record names is used only if you say so.",
    )
    parser.add_argument("record", type=Path, metavar="DIR", help="the folder that holds findings.json, or that file")
    parser.add_argument("--data", metavar="FILE", help="the table, if it is not where the record says")
    parser.add_argument("--model", metavar="MODEL", help="the model to load or call; without this you are asked")
    parser.add_argument("--second", metavar="FILE", help="the second returned file, if a query exchange had one")
    parser.add_argument("--all", action="store_true", help=f"list every difference, not the first {SHOWN_DIFFERENCES}")
    add_settings(parser, "settings that a record cannot give itself", permits())
    parser.set_defaults(run=_verify)


def _verify(arguments: argparse.Namespace) -> int:
    from proxymine.gate.text import one_line
    from proxymine.verify.rerun import prepare, verify

    given = {name: getattr(arguments, name) for name in ("data", "model", "second", *(item.name for item in permits()))}
    present = sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()
    rerun = prepare(arguments.record, given, _ask if present else None)
    with bars() as progress:
        comparison = verify(rerun, progress)
    for line in _lines(comparison, str(rerun.data), None if arguments.all else SHOWN_DIFFERENCES):
        say(one_line(line))
    return 0 if comparison.same else 1


def _ask(question: str) -> bool:
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().casefold() in ("y", "yes")


def _lines(comparison: "Verification", data: str, most: int | None) -> Iterator[str]:
    """What is printed of a verification: the verdict, then each part with at ``most`` so many differences."""
    from proxymine.verify.comparison import METHOD

    if comparison.releases:
        yield "The record was made by proxymine {}, and this is {}.".format(*comparison.releases)
    if comparison.same:
        yield "Verified: the rerun agrees with the record."
    elif any(part.differences and part.name != METHOD for part in comparison.parts):
        yield "The rerun differs from the record."
    else:
        yield (
            "The data and the model show what the record says. What differs may come from a change of method: to "
            "check that too, verify with the version that made it."
        )
    for part in comparison.parts:
        found = part.differences
        state = "DIFFERENT" if found else "not compared by hash" if part.caveat else "the same"
        state = state if part.compared else "not compared"
        read = f" (read from {data})" if part.name == "data" else ""
        yield f"{part.name.capitalize()}: {state}{read}. {part.caveat or ''}".rstrip()
        yield from (f"  {difference}" for difference in found[:most])
        if most and len(found) > most:
            yield f"  and {len(found) - most:,} more, which --all lists"
    *inputs, findings = comparison.parts
    explained = comparison.releases or comparison.versions or any(part.differences or part.caveat for part in inputs)
    if findings.differences and not explained:
        yield (
            "The hashes and versions match. So the record was edited, or the model's answers depend on something "
            "besides its file: chance, or other files that it reads."
        )
    if uncounted := (*comparison.places, *comparison.versions):
        yield "These names and versions have changed, which is not counted as a difference:"
        yield from (f"  {difference}" for difference in uncounted)

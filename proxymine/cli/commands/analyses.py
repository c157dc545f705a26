"""The commands demo, mine and audit."""

import argparse
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from proxymine.cli.flags import add_data, add_settings, data_of, settings_of
from proxymine.cli.running import add_model, check_out, keeping_the_search
from proxymine.cli.terminal import bars, printable, save, show_summary
from proxymine.errors import ClusterWarning
from proxymine.settings.declared import settings_in

OUT_HELP = "the folder for findings.json and report.html"
COMMON_SEARCH = "--ignore --id --bands --rule --depth"


def register(commands: Any) -> None:
    demo = commands.add_parser("demo", help="train a model on UCI Adult without sex and race, then audit it")
    demo.add_argument("--out", type=Path, default=Path("proxymine-demo"), metavar="DIR", help=OUT_HELP)
    demo.set_defaults(run=_demo)
    for name, summary in (
        ("mine", "search a table for proxies"),
        ("audit", "search a table for proxies, then test whether a model uses them"),
    ):
        needed = " --model MODEL --favourable F" if name == "audit" else ""
        model = "--model --favourable --threshold --top --trust-pickle" if name == "audit" else ""
        common = f"--protected {model} --out {COMMON_SEARCH} --decision --min-cell"
        usage = f"proxymine {name} DATA --protected COL{needed} --out DIR [options]"
        parser = commands.add_parser(
            name, help=summary, description=f"{summary.capitalize()}.", usage=usage, common=common
        )
        add_search(parser, OUT_HELP)
        add_settings(parser, "recorded decisions", settings_in("decisions"))
        add_settings(parser, "estimated groups", settings_in("estimated"))
        add_settings(parser, "weights", settings_in("weights"))
        add_settings(parser, "causes", settings_in("causes"))
        add_settings(parser, "beyond one machine", settings_in("dask"))
        if name == "audit":
            add_model(parser)
            add_settings(parser, "the model", settings_in("model", "top"))
            add_settings(parser, "the use test", settings_in("use"))
        else:
            add_settings(parser, "reading recorded decisions", settings_in("favourable", "threshold", "top"))
        parser.set_defaults(run=_analyse)


def add_search(parser: argparse.ArgumentParser, out_help: str) -> None:
    """Adds the table, the output folder and the flags of every command that searches for proxies."""
    add_data(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help=out_help)
    add_settings(parser, "what to look for", settings_in("capacity"))
    add_settings(parser, "the search", settings_in("strategy"))
    add_settings(parser, "reading the table", settings_in("reading"))
    add_settings(parser, "the report", settings_in("report"))


def _demo(arguments: argparse.Namespace) -> int:
    check_out(arguments)
    from proxymine.analyses.demo import demo

    with bars() as progress:
        result = demo(progress)
    save(result, arguments.out)
    show_summary(result.record, arguments.out)
    return 0


def _analyse(arguments: argparse.Namespace) -> int:
    data, settings, out = data_of(arguments), settings_of(arguments), arguments.out
    check_out(arguments)
    from proxymine.api.analyses import analyse
    from proxymine.report.result import safe_folder

    with keeping_the_search(out), bars() as progress, _plain_cluster_warnings():
        result = analyse(arguments.command, data, settings, getattr(arguments, "model", None), progress)
    save(result, place := safe_folder(result.record, out))
    show_summary(result.record, place)
    if place != out:
        print(f"The model is not working, so the earlier output in {out} is unchanged.", file=sys.stderr)
    return 0 if place == out else 3  # a script must not take the earlier output for this run's


@contextmanager
def _plain_cluster_warnings() -> Iterator[None]:
    usual = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
        if category is ClusterWarning:
            print(f"Warning: {printable(str(message))}", file=sys.stderr)
        else:
            usual(message, category, *place, **more)

    with warnings.catch_warnings():
        warnings.showwarning = show  # type: ignore[assignment]
        yield

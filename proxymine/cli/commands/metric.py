"""The command metric, which proposes a metric for the command individual.

It unwraps the public functions, so that their errors name flags.
"""

import argparse
import shlex
from dataclasses import fields
from inspect import unwrap
from pathlib import Path
from typing import Any

from proxymine.cli.flags import add_data, add_settings, data_of, given_of
from proxymine.cli.terminal import say
from proxymine.record.individual import DiscountOptions, FitOptions, Metric, QuestionOptions
from proxymine.settings.declared import Settings, settings_in


def register(commands: Any) -> None:
    summary = "propose a metric for 'proxymine individual'"
    parser = commands.add_parser("metric", help=summary, description="Propose a metric for 'proxymine individual'.")
    ways = parser.add_subparsers(dest="way", required=True, metavar="WAY")
    ask = _add_way(
        ways, "ask", "write pairs of rows for a person to judge", "--compare COL ...", "CSV", "--compare --pairs --seed"
    )
    add_settings(ask, "the pairs", fields(QuestionOptions))
    add_settings(ask, "chance", settings_in("seed"))
    fit = _add_way(ways, "fit", "fit weights to the answers", "--answers FILE", "TOML", "--answers --compare --fit")
    fit.add_argument("--answers", required=True, metavar="FILE", help="pairs with first_row, second_row and distance")
    add_settings(fit, "the weights", fields(FitOptions))
    purpose = "discount the directions that predict a protected column"
    discount = _add_way(
        ways, "discount", purpose, "--protected COL --metric FILE", "TOML", "--protected --metric --bands --directions"
    )
    discount.add_argument("--metric", metavar="FILE", help="the weights to start from")
    add_settings(discount, "the groups", settings_in("protected", "bands", "seed"))
    add_settings(discount, "the directions", fields(DiscountOptions))
    for way, run in ((ask, _ask), (fit, _fit), (discount, _discount)):
        add_settings(way, "reading the table", settings_in("reading"))
        way.set_defaults(run=run)


def _add_way(ways: Any, name: str, summary: str, needed: str, format: str, own: str) -> argparse.ArgumentParser:
    usage = f"proxymine metric {name} DATA {needed} --out FILE [options]"
    parser = ways.add_parser(
        name, help=summary, description=f"{summary.capitalize()}.", usage=usage, common=f"{own} --out"
    )
    add_data(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help=f"a new {format} file")
    parser.set_defaults(command=f"metric {name}")
    return parser


def _ask(arguments: argparse.Namespace) -> int:
    data = data_of(arguments)
    from proxymine.api.individual import write_metric_questions

    given = {"compare": (), **given_of(arguments, QuestionOptions, Settings)}
    path = unwrap(write_metric_questions)(data, out=arguments.out, **given)
    say(
        f"Wrote {path}. It holds real people's values, so handle it as you would the table.\n"
        "Under 'distance', enter the most by which each pair's scores may fairly differ.\n"
        "For probabilities, 0 means that the two must be treated the same, and 0.05 allows five points.\n"
        f"Then: proxymine metric fit {shlex.quote(data)} --answers {shlex.quote(str(path))} --out metric.toml"
    )
    return 0


def _fit(arguments: argparse.Namespace) -> int:
    data = data_of(arguments)
    from proxymine.api.individual import metric_from_answers

    given = given_of(arguments, FitOptions, Settings)
    return _show(unwrap(metric_from_answers)(data, arguments.answers, out=arguments.out, **given), arguments.out)


def _discount(arguments: argparse.Namespace) -> int:
    data = data_of(arguments)
    from proxymine.api.individual import discount_metric

    given = {"protected": (), **given_of(arguments, DiscountOptions, Settings)}
    return _show(unwrap(discount_metric)(data, metric=arguments.metric, out=arguments.out, **given), arguments.out)


def _show(metric: Metric, out: Path) -> int:
    say(*(f"{term.column} = {term.value:.6g}" for term in metric.weights), "", *metric.notes)
    say(f"\nThis is a proposal. Review {out}, then give it as --metric.")
    return 0

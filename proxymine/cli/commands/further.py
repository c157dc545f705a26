"""The commands counterfactual and individual, and metric, which proposes a metric for individual."""

import shlex
from argparse import Namespace
from pathlib import Path
from typing import Any

import proxymine
from proxymine.api import keywords
from proxymine.cli.flags import add_settings, add_table_command, given_of
from proxymine.cli.running import check_out, save_and_show
from proxymine.cli.terminal import bars, say
from proxymine.record.causal import CounterfactualOptions
from proxymine.record.individual import DiscountOptions, FitOptions, IndividualOptions, Metric, QuestionOptions
from proxymine.settings.declared import Settings


def register(commands: Any) -> None:
    summary = "ask whether a model's answers would have differed, given a causal graph"
    needs = "--protected COL --graph GRAPH --model MODEL --favourable F --out DIR"
    common = "--threshold --trust-pickle --acceptable --id --claimant"
    takes = keywords.CounterfactualKeywords
    causal = add_table_command(commands, "counterfactual", _counterfactual, summary, needs, common, takes)
    add_settings(causal, keywords.declarations("graphs"))

    summary = "test whether similar people get similar scores"
    needs = "--protected COL --metric FILE --model MODEL --favourable F --out DIR"
    common = "--threshold --trust-pickle --outcome --id --worst-pairs"
    pairs = add_table_command(commands, "individual", _individual, summary, needs, common, keywords.IndividualKeywords)
    pairs.add_argument("--metric", metavar="FILE", help="who is similar: a TOML file with a weight for each column")

    metric = commands.add_parser("metric", help="propose a metric for 'proxymine individual'")
    ways, out = metric.add_subparsers(required=True, metavar="WAY"), "a file that does not exist yet"
    summary, needs = "write pairs of rows for a person to judge", "--compare COL ... --out FILE.csv"
    add_table_command(ways, "ask", _ask, summary, needs, "--pairs --seed", keywords.QuestionKeywords, out)

    summary, needs = "fit weights to the answers", "--answers FILE --out FILE.toml"
    fit = add_table_command(ways, "fit", _fit, summary, needs, "--compare --fit", keywords.FitKeywords, out)
    fit.add_argument("--answers", required=True, metavar="FILE", help="pairs with first_row, second_row and distance")

    summary = "discount the directions that predict a protected column"
    needs, common = "--protected COL --metric FILE --out FILE.toml", "--bands --directions"
    discount = add_table_command(ways, "discount", _discount, summary, needs, common, keywords.DiscountKeywords, out)
    discount.add_argument("--metric", metavar="FILE", help="the weights to start from")


def _counterfactual(arguments: Namespace) -> None:
    from proxymine.analyses.causal.run import run

    check_out(arguments)
    with bars() as progress:
        result = run(arguments.data, given_of(arguments, Settings, CounterfactualOptions), arguments.model, progress)
    save_and_show(result, arguments.out)


def _individual(arguments: Namespace) -> None:
    from proxymine.analyses.individual.run import run

    check_out(arguments)
    given = given_of(arguments, Settings, IndividualOptions)
    with bars() as progress:
        result = run(arguments.data, arguments.metric, arguments.model, given, progress)
    save_and_show(result, arguments.out)


def _ask(arguments: Namespace) -> None:
    given = {"compare": (), **given_of(arguments, QuestionOptions, Settings)}
    path = proxymine.write_metric_questions(arguments.data, out=arguments.out, **given)
    say(
        f"Wrote {path}. It holds real people's values, so handle it as you would the table.",
        "Under 'distance', enter the most by which each pair's scores may fairly differ.",
        "For probabilities, 0 means that the two must be treated the same, and 0.05 allows five points.",
        f"Then: proxymine metric fit {shlex.join([arguments.data, '--answers', str(path)])} --out metric.toml",
    )


def _fit(arguments: Namespace) -> None:
    given = given_of(arguments, FitOptions, Settings)
    _show(proxymine.metric_from_answers(arguments.data, arguments.answers, out=arguments.out, **given), arguments.out)


def _discount(arguments: Namespace) -> None:
    given = {"protected": (), **given_of(arguments, DiscountOptions, Settings)}
    _show(proxymine.discount_metric(arguments.data, metric=arguments.metric, out=arguments.out, **given), arguments.out)


def _show(metric: Metric, out: Path) -> None:
    say(*(f"{term.column} = {term.value:.6g}" for term in metric.weights), "", *metric.notes)
    say(f"\nThis is a proposal. Review {out}, then give it as --metric.")

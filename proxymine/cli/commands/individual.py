"""The command individual."""

import argparse
from dataclasses import fields
from pathlib import Path
from typing import Any

from proxymine.cli.commands.analyses import OUT_HELP
from proxymine.cli.flags import add_data, add_settings, data_of, given_of
from proxymine.cli.running import add_model, check_out, save_and_show
from proxymine.record.individual import IndividualOptions
from proxymine.settings.declared import Settings, settings_in


def register(commands: Any) -> None:
    summary = "test whether similar people get similar scores"
    usage = "proxymine individual DATA --protected COL --metric FILE --model MODEL --favourable F --out DIR [options]"
    common = "--protected --metric --model --favourable --threshold --trust-pickle --out --outcome --id --worst-pairs"
    parser = commands.add_parser(
        "individual", help=summary, description=f"{summary.capitalize()}.", usage=usage, common=common
    )
    add_data(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help=OUT_HELP)
    parser.add_argument("--metric", metavar="FILE", help="who is similar: a TOML file with a weight for each column")
    add_model(parser)
    parser.add_argument("--id", metavar="COL", help="the column whose values name the rows of listed pairs")
    add_settings(parser, "the cost in accuracy", settings_in("outcome"))
    add_settings(parser, "the groups", settings_in("protected", "bands"))
    add_settings(parser, "the pairs", fields(IndividualOptions))
    add_settings(parser, "estimates, past the limits", settings_in("alpha", "seed"))
    claimant = parser.add_argument_group("one person")
    claimant.add_argument("--claimant", metavar="ID", help="by their --id: list the similar rows that did better")
    claimant.add_argument("--claimant-row", metavar="N", help="the same, by row: 1 is the first below the header")
    add_settings(parser, "the model", settings_in("model"))
    add_settings(parser, "reading the table", settings_in("reading"))
    add_settings(parser, "the report", settings_in("min_cell"))
    parser.set_defaults(run=_individual)


def _individual(arguments: argparse.Namespace) -> int:
    data = data_of(arguments)
    check_out(arguments)
    from proxymine.analyses.individual.run import run
    from proxymine.cli.terminal import bars

    given = given_of(arguments, Settings, IndividualOptions)
    with bars() as progress:
        result = run(data, arguments.metric, arguments.model, given, progress)
    save_and_show(result, arguments.out)
    return 0

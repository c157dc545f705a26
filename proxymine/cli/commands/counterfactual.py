"""The command counterfactual."""

import argparse
from dataclasses import fields
from pathlib import Path
from typing import Any

from proxymine.cli.commands.analyses import OUT_HELP
from proxymine.cli.flags import add_data, add_settings, data_of, given_of
from proxymine.cli.running import add_model, check_out, save_and_show
from proxymine.record.causal import PEOPLE, CounterfactualOptions
from proxymine.settings.declared import Settings, settings_in


def register(commands: Any) -> None:
    parser = commands.add_parser(
        "counterfactual",
        help="ask whether a model's answers would have differed, given a causal graph",
        description="Ask how a model would have scored each person with another protected value, given a causal graph.",
        usage="proxymine counterfactual DATA --protected COL --graph GRAPH --model MODEL --favourable F --out DIR "
        "[options]",
        common="--protected --graph --model --favourable --threshold --trust-pickle --out --acceptable --id --claimant",
    )
    add_data(parser)
    add_model(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help=OUT_HELP)
    add_settings(parser, "causes", fields(CounterfactualOptions))
    add_settings(parser, "people, verdict and report", settings_in(*PEOPLE))
    add_settings(parser, "the model", settings_in("model"))
    add_settings(parser, "reading the table", settings_in("reading"))
    parser.set_defaults(run=_counterfactual)


def _counterfactual(arguments: argparse.Namespace) -> int:
    check_out(arguments)
    data = data_of(arguments)
    from proxymine.analyses.causal.run import run
    from proxymine.cli.terminal import bars

    with bars() as progress:
        result = run(data, given_of(arguments, Settings, CounterfactualOptions), arguments.model, progress)
    save_and_show(result, arguments.out)
    return 0

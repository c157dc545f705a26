"""The command tradeoffs."""

import argparse
from dataclasses import fields
from typing import Any

from proxymine.cli.commands.analyses import OUT_HELP, add_search
from proxymine.cli.flags import add_settings, data_of, given_of
from proxymine.cli.running import add_model, check_out, keeping_the_search, save_and_show
from proxymine.record.tradeoffs.options import SHARED, TradeoffOptions
from proxymine.settings.declared import Settings, settings_in


def register(commands: Any) -> None:
    summary = "audit a model, look for a less discriminatory one, and measure what each choice would cost"
    usage = "proxymine tradeoffs DATA --protected COL --model MODEL --favourable F --out DIR [options]"
    common = "--protected --outcome --model --favourable --threshold --top --focus --out --comparable --benefit --cost"
    parser = commands.add_parser(
        "tradeoffs", help=summary, description=f"{summary.capitalize()}.", usage=usage, common=common
    )
    add_model(parser)
    add_settings(parser, "the outcome", settings_in("outcome"))
    add_settings(parser, "the trade-offs", fields(TradeoffOptions))
    add_settings(parser, "the model", settings_in("model", "top"))
    add_search(parser, OUT_HELP)
    add_settings(parser, "recorded decisions", settings_in("decisions"))
    add_settings(parser, "weights", settings_in("weights"))
    add_settings(parser, "estimated groups", settings_in("estimated"))
    add_settings(parser, "the use test", [item for item in settings_in("use") if item.name in SHARED])
    parser.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> int:
    data, out = data_of(arguments), arguments.out
    given = given_of(arguments, Settings, TradeoffOptions)
    check_out(arguments)
    from proxymine.api.tradeoffs import weigh
    from proxymine.cli.terminal import bars

    with keeping_the_search(out), bars() as progress:
        result = weigh(data, given, arguments.model, progress)
    save_and_show(result, out)
    return 0

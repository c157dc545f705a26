"""The command tradeoffs."""

import argparse
from typing import Any

from proxymine.api.keywords import WeighTradeoffsKeywords
from proxymine.cli.flags import add_table_command, given_of
from proxymine.cli.running import check_out, keeping_the_search, save_and_show
from proxymine.record.tradeoffs.options import TradeoffOptions
from proxymine.settings.declared import Settings


def register(commands: Any) -> None:
    summary = "audit a model, look for a less discriminatory one, and measure what each choice would cost"
    needs = "--protected COL --model MODEL --favourable F --out DIR"
    common = "--outcome --threshold --top --focus --comparable --benefit --cost"
    add_table_command(commands, "tradeoffs", _run, summary, needs, common, WeighTradeoffsKeywords)


def _run(arguments: argparse.Namespace) -> int:
    data, out = arguments.data, arguments.out
    given = given_of(arguments, Settings, TradeoffOptions)
    check_out(arguments)
    from proxymine.api.tradeoffs import weigh
    from proxymine.cli.terminal import bars

    with keeping_the_search(out), bars() as progress:
        result = weigh(data, given, arguments.model, progress)
    save_and_show(result, out)
    return 0

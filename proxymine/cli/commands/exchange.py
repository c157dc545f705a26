"""The commands queries and finish: an audit without access to the model."""

import argparse
from pathlib import Path
from typing import Any

from proxymine.cli.commands.analyses import COMMON_SEARCH, OUT_HELP, add_search
from proxymine.cli.flags import add_settings, data_of, given_of, settings_of
from proxymine.cli.running import check_out
from proxymine.cli.terminal import bars, save, say, show_queries, show_steps, show_summary
from proxymine.settings.declared import Settings, settings_in


def register(commands: Any) -> None:
    queries = commands.add_parser(
        "queries",
        help="audit without access to the model: write rows for its holder to score",
        description="Search a table for proxies, and write a file of rows for the holder of a model to score.",
        usage="proxymine queries DATA --protected COL --favourable F --out DIR [options]",
        common=f"--protected --favourable --threshold --out --model-column --query-budget {COMMON_SEARCH}",
    )
    add_search(queries, "a new folder for the query file and its key")
    add_settings(queries, "the model's answers", settings_in("favourable", "threshold"))
    add_settings(queries, "recorded decisions", settings_in("decisions"))
    add_settings(queries, "weights", settings_in("weights"))
    add_settings(queries, "the use test", settings_in("use", "model_columns", "query_budget"))
    queries.set_defaults(run=_queries)

    finish = commands.add_parser(
        "finish",
        help="finish that audit from the scored file",
        description="Check the scored query file, and finish the audit from it. If a second query file could add to "
        "the result, write that beside the key.",
    )
    finish.add_argument("key", type=Path, metavar="KEY", help="the folder that 'queries' wrote, or its key.json")
    finish.add_argument("returned", type=Path, metavar="RETURNED", help="the CSV file that came back")
    finish.add_argument("--out", type=Path, required=True, metavar="DIR", help=OUT_HELP)
    finish.add_argument("--data", metavar="FILE", help="the table, if it has moved; only a second query file needs it")
    add_settings(finish, "only if what 'queries' was told proves wrong", settings_in("favourable", "threshold"))
    finish.set_defaults(run=_finish)


def _queries(arguments: argparse.Namespace) -> int:
    data = data_of(arguments)
    from proxymine.api.analyses import ask_for_scores

    with bars() as progress:
        key = ask_for_scores(data, given_of(arguments, Settings), arguments.out, progress)
    show_queries(key, arguments.out)
    return 0


def _finish(arguments: argparse.Namespace) -> int:
    check_out(arguments)
    from proxymine.api.analyses import finish_exchange

    with bars() as progress:
        given = arguments.data, settings_of(arguments), progress
        result, second = finish_exchange(arguments.key, arguments.returned, *given)
    save(result, arguments.out)
    show_summary(result.record, arguments.out)
    if second:
        say("The second file holds real values in the same columns as the first.")
        show_steps(second)
    return 0

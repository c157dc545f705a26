"""The commands that lead from a table to its audit: app, demo, inspect, mine, audit, queries and finish."""

import json
import sys
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from proxymine.api.keywords import AuditKeywords, MineKeywords, ReadingKeywords, WriteQueriesKeywords
from proxymine.cli.flags import OUT_HELP, add_command, add_settings, add_table_command, given_of, settings_of
from proxymine.cli.running import check_out, keeping_the_search
from proxymine.cli.terminal import bars, console, printable, save, say, show_queries, show_steps, show_summary
from proxymine.plumbing.extras import need
from proxymine.settings.declared import Settings, settings_in

if TYPE_CHECKING:
    from proxymine.data.table import Table

_SEARCH = "--ignore --id --bands --rule --depth"


def register(commands: Any) -> None:
    summary = "open a page in your browser that goes from a spreadsheet to a report"
    app = add_command(commands, "app", _app, summary, "Nothing leaves this machine.")
    app.add_argument("--port", type=int, default=0, metavar="N", help="default: any that is free")
    app.add_argument("--no-browser", action="store_true", help="only print the address")

    demo = add_command(commands, "demo", _demo, "train a model on UCI Adult without sex and race, then audit it")
    demo.add_argument("--out", type=Path, default=Path("proxymine-demo"), metavar="DIR", help=OUT_HELP)

    summary = "show how a table is read, and which columns would be skipped"
    common = "--categorical --numeric --text --verbatim --keep --missing --header-line --separator --encoding --decimal"
    common += " --date-order --sheet --json"
    inspect = add_table_command(commands, "inspect", _inspect, summary, "", common, ReadingKeywords)
    inspect.add_argument("--json", action="store_true", help="print the record's entries for rows and data")
    add_settings(inspect, settings_in("id", "ignore", "counts"))

    needs, common = "--protected COL --out DIR", f"{_SEARCH} --decision --min-cell"
    add_table_command(commands, "mine", _analyse, "search a table for proxies", needs, common, MineKeywords)

    summary = "search a table for proxies, then test whether a model uses them"
    needs = "--protected COL --model MODEL --favourable F --out DIR"
    common = f"--threshold --top --trust-pickle {_SEARCH} --decision --min-cell"
    add_table_command(commands, "audit", _analyse, summary, needs, common, AuditKeywords)

    summary = "audit without access to the model: write rows for its holder to score"
    needs, common = "--protected COL --favourable F --out DIR", f"--threshold --model-column --query-budget {_SEARCH}"
    out = "a new folder for the query file and its key"
    add_table_command(commands, "queries", _queries, summary, needs, common, WriteQueriesKeywords, out)

    more = (
        "If a second query file could add to the result, write that beside the key. Give --favourable or --threshold "
        "only if what 'queries' was told proves wrong."
    )
    finish = add_command(commands, "finish", _finish, "finish that audit from the scored query file", more)
    finish.add_argument("key", type=Path, metavar="KEY", help="the folder that 'queries' wrote, or its key.json")
    finish.add_argument("returned", type=Path, metavar="RETURNED", help="the CSV file that came back")
    finish.add_argument("--out", type=Path, required=True, metavar="DIR", help=OUT_HELP)
    finish.add_argument("--data", metavar="FILE", help="the table, if it has moved; only a second query file needs it")
    add_settings(finish, settings_in("favourable", "threshold"))


def _app(arguments: Namespace) -> None:
    for module in ("starlette", "uvicorn", "filelock"):
        need(module, "app", "The page")
    from proxymine.app.launch import serve

    serve(arguments.port, open_browser=not arguments.no_browser)


def _demo(arguments: Namespace) -> None:
    from proxymine.analyses.demo import demo

    check_out(arguments)
    with bars() as progress:
        result = demo(progress)
    save(result, arguments.out)
    show_summary(result.record, arguments.out)


def _analyse(arguments: Namespace) -> int:
    settings, out = settings_of(arguments), arguments.out
    check_out(arguments)
    from proxymine.api.analyses import analyse
    from proxymine.report.result import safe_folder

    with keeping_the_search(out), bars() as progress:
        result = analyse(arguments.command, arguments.data, settings, getattr(arguments, "model", None), progress)
    save(result, place := safe_folder(result.record, out))
    show_summary(result.record, place)
    if place != out:
        print(f"The model is not working, so the earlier output in {out} is unchanged.", file=sys.stderr)
    return 0 if place == out else 3  # a script must not take the earlier output for this run's


def _queries(arguments: Namespace) -> None:
    from proxymine.api.analyses import ask_for_scores

    with bars() as progress:
        key = ask_for_scores(arguments.data, given_of(arguments, Settings), arguments.out, progress)
    show_queries(key, arguments.out)


def _finish(arguments: Namespace) -> None:
    from proxymine.api.analyses import finish_exchange

    check_out(arguments)
    settings = settings_of(arguments)
    with bars() as progress:
        result, second = finish_exchange(arguments.key, arguments.returned, arguments.data, settings, progress)
    save(result, arguments.out)
    show_summary(result.record, arguments.out)
    if second:
        say("The second file holds real values in the same columns as the first.")
        show_steps(second)


def _inspect(arguments: Namespace) -> None:
    from proxymine.rules.pool import load_pool

    table = load_pool(arguments.data, settings_of(arguments))
    if arguments.json:
        print(json.dumps({"rows": table.rows, "data": asdict(table.summary())}, indent=1))
    else:
        _show_table(table)


def _show_table(table: "Table") -> None:
    """Prints how the table was read, a line for each column, and why any is not searched."""
    from rich.table import Table as Grid

    say(f"{table.name}: {table.rows:,} rows, {len(table.columns):,} columns", style="bold")
    reading = (*(f"{item.name}: {item.value}" for item in table.reading), *table.notes)
    say(*(f"  {line}" for line in reading), *(f"Warning: {warning}" for warning in table.warnings), "")
    grid = Grid(box=None, pad_edge=False)
    for title in ("column", "read as", "distinct", "missing", "values"):
        grid.add_column(title, overflow="fold", justify="right" if title in ("distinct", "missing") else "left")
    for column in table.columns.values():
        kind = "skipped" if column.skipped else column.kind
        cells = (column.name, kind, f"{len(column.values):,}", f"{column.missing:,}", column.examples())
        grid.add_row(*map(printable, cells), style="dim" if column.skipped else None)
    console().print(grid)
    skipped = [f"  {column.name}: {column.skipped}" for column in table.columns.values() if column.skipped]
    notes = [f"  {column.name}: {' '.join(column.notes)}" for column in table.columns.values() if column.notes]
    for heading, lines in (("Not searched", skipped), ("Notes", notes)):
        if lines:
            say(f"\n{heading}", *lines)
    say(
        "\nTo read a column another way, name it with --categorical, --numeric, --text or --verbatim. --keep searches "
        "one that looks like an ID. See 'proxymine inspect --help-all', and give mine or audit the same options."
    )

"""The command app."""

import argparse
from typing import Any

from proxymine.plumbing.extras import need


def register(commands: Any) -> None:
    summary = "open a page in your browser that goes from a spreadsheet to a report"
    parser = commands.add_parser(
        "app", help=summary, description=f"{summary.capitalize()}. Nothing leaves this machine."
    )
    parser.add_argument("--port", type=int, default=0, metavar="N", help="default: any that is free")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    parser.set_defaults(run=_app)


def _app(arguments: argparse.Namespace) -> int:
    for module in ("starlette", "uvicorn", "filelock"):
        need(module, "app", "The page")
    from proxymine.app.launch import serve

    serve(arguments.port, open_browser=not arguments.no_browser)
    return 0

"""The public names and flags are described, and the manual names no others."""

import argparse
import re
from pathlib import Path

import pytest

import proxymine
from proxymine import estimators, synthetic
from proxymine.cli.main import main, make_parser

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_every_public_name_is_described():
    for module in (proxymine, estimators, synthetic):
        assert all(callable(getattr(module, name)) and getattr(module, name).__doc__ for name in module.__all__)


def commands_of(parser):
    yield parser
    for action in parser._actions:
        for command in action.choices.values() if isinstance(action, argparse._SubParsersAction) else ():
            yield from commands_of(command)


@pytest.mark.parametrize("command", list(commands_of(make_parser())), ids=lambda command: command.prog)
def test_help_fits_a_screen_and_help_all_shows_every_flag(command, monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "80")
    shown = []
    for flag in ("--help", "--help-all"):
        with pytest.raises(SystemExit, match="0"):
            main([*command.prog.split()[1:], flag])
        shown.append(capsys.readouterr().out)
    assert len(shown[0].splitlines()) <= 40 and "--help-all" in shown[0]
    assert {flag for action in command._actions for flag in action.option_strings} <= set(
        re.findall(r"[\w-]+", shown[1])
    )


def test_the_docs_name_only_real_flags_and_pages():
    scripts = "".join(script.read_text() for script in (ROOT / "benchmarks").glob("*.py"))
    flags = (flag for one in commands_of(make_parser()) for action in one._actions for flag in action.option_strings)
    real = {*flags, *re.findall(r'"(--[a-z-]+)"', scripts)}
    for page in PAGES:
        text = page.read_text()
        assert set(re.findall(r"(?<=`)--[a-z-]+", text)) <= real, page.name
        for link, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", text):
            target = page.parent / link if link else page
            assert target.exists() and (not anchor or anchor in anchors_of(target)), (page.name, link, anchor)


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

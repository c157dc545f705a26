"""The public surface is a promise, so a change to it must be made here too, on purpose."""

import argparse
import re
from pathlib import Path

import proxymine
from proxymine import estimators, synthetic
from proxymine.cli.main import make_parser

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_the_public_names():
    assert " ".join(proxymine.__all__) == (
        "InputError ModelError Result assert_no_new_flags audit audit_individual counterfactual discount_metric "
        "finish_audit load metric_from_answers mine weigh_tradeoffs write_metric_questions write_queries"
    )
    for module in (proxymine, estimators, synthetic):
        assert all(callable(getattr(module, name)) and getattr(module, name).__doc__ for name in module.__all__)


def flags_of(parser):
    for action in parser._actions:
        yield from action.option_strings
        for command in action.choices.values() if isinstance(action, argparse._SubParsersAction) else ():
            yield from flags_of(command)


def test_the_docs_name_only_real_flags_and_pages():
    scripts = "".join(script.read_text() for script in (ROOT / "benchmarks").glob("*.py"))
    real = {*flags_of(make_parser()), *re.findall(r'"(--[a-z-]+)"', scripts)}
    for page in PAGES:
        text = page.read_text()
        assert set(re.findall(r"(?<=`)--[a-z-]+", text)) <= real, page.name
        for link in re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", text):
            assert (page.parent / link).exists(), (page.name, link)

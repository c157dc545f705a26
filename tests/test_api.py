"""The public functions: their signatures, the other spellings that they accept, their errors and their examples."""

import doctest
import inspect
import re
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import get_args, get_origin

import pandas as pd
import pytest

import proxymine
from proxymine import InputError, ModelError
from proxymine.api import keywords
from proxymine.cli.main import main
from proxymine.settings.declared import Settings

PEOPLE = pd.DataFrame({"sex": ["F", "M"] * 500, "club": ["chess", "rowing", "choir", "chess"] * 250})
FUNCTIONS = [name for name in proxymine.__all__ if name.islower()]


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_setting_is_a_keyword_of_its_declared_type():
    """If not, add or correct its line in api/keywords.py."""
    wider = {"favourable": keywords.Label, "claimant": str | int, "sheet": str | int}
    kinds = [kind for name, kind in vars(keywords).items() if name.endswith("Keywords")]
    for name, spelt in {item for kind in kinds for item in kind.__annotations__.items()}:
        (setting,) = keywords.declarations(name)
        wanted = wider.get(name, keywords.Place if Path in get_args(setting.type) else setting.type)
        if get_origin(wanted) is tuple:
            wanted = get_args(wanted)[0] | Sequence[get_args(wanted)[0]]
        assert spelt == wanted | None, name
    in_signatures = {"protected", "data", "model", "against", "graphs"}
    assert in_signatures.union(*(kind.__annotations__ for kind in kinds)) == keywords._DECLARED.keys()
    assert {*keywords.AuditKeywords.__annotations__, "protected"} == {item.name for item in fields(Settings)}


def test_a_signature_shows_each_setting_with_its_default():
    parameters = inspect.signature(proxymine.mine).parameters
    assert (parameters["depth"].default, parameters["ignore"].annotation) == (3, str | Sequence[str] | None)
    assert "comparators" not in parameters and "comparators" in inspect.signature(proxymine.audit).parameters


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_keyword_is_documented(name):
    function = getattr(proxymine, name)
    lines = (line.partition(" : ")[0] for line in inspect.getdoc(function).partition("\nReturns\n")[0].splitlines())
    described = {keyword for line in lines for keyword in line.split(", ")}
    assert set(inspect.signature(function).parameters) <= described
    assert not re.search(r"--[a-z]", inspect.getdoc(function))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_examples_run(name):
    text = inspect.getdoc(getattr(proxymine, name))
    assert all(f"\n{section}\n---" in text for section in ("Parameters", "Returns", "Examples"))
    examples = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples)
    assert attempted and not failed


def test_a_keyword_may_be_spelt_as_its_flag_is():
    given = {"rule": "club == chess", "depth": None, "max_cuts": 9}
    settings = proxymine.mine(frame=PEOPLE, protected="sex", **given).record.settings
    assert (settings.rules, settings.depth, settings.max_cuts) == (("club == chess",), 3, 9)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"dpeth": 2}, "'dpeth'. Did you mean 'depth'"),
        ({"rule": "a", "rules": "b"}, "'rules' is given twice"),
        ({"claimant_row": 1}, "no setting 'claimant_row'"),
        ({"comparators": "a -> b"}, "no setting 'comparators'"),
        ({"max_cuts": 0}, "^`max_cuts` cannot be 0"),
        ({"skip_line": "x"}, "^`skip_lines` cannot be"),
        ({"ignore": ["it's --depth"]}, '"it\'s --depth".*`ignore`'),
        ({"ignore": ["a --depth b"]}, "'a --depth b'.*`ignore`"),
        ({"frame": "old --depth 2.csv"}, "old --depth 2.csv does not exist"),
    ],
)
def test_errors_name_keywords_and_leave_the_users_text_alone(given, message):
    with pytest.raises(InputError, match=message):
        proxymine.mine(**{"frame": PEOPLE, "protected": "sex", **given})


def test_an_audit_without_a_model_cannot_follow_a_claimant():
    with pytest.raises(InputError, match=r"`claimant_row`.*need a model.*`model`"):
        proxymine.audit(PEOPLE.assign(hired=PEOPLE.index % 3), "sex", decision="hired=1", claimant_row=1)


def test_what_a_model_raised_is_left_alone():
    def model(rows):
        raise RuntimeError("Too shallow. Train with --depth 9")

    with pytest.raises(ModelError, match="Train with --depth 9") as raised:
        proxymine.audit(PEOPLE, "sex", model=model, favourable="high")
    assert raised.value.result.findings


@pytest.mark.parametrize(
    ("command", "flag"),
    [("metric ask t.csv --pairs 0 --out q.csv", "--pairs"), ("finish k r.csv --threshold x --out o", "--threshold")],
)
def test_a_command_that_calls_a_public_function_still_names_flags(command, flag, capsys):
    assert main(command.split()) == 2
    assert f"{flag} cannot be" in capsys.readouterr().err


def test_what_users_receive_is_exported_and_prints_briefly():
    people = PEOPLE.assign(boat=PEOPLE.club == "rowing", oar=(PEOPLE.club == "rowing") & (PEOPLE.index > 40))
    record = proxymine.audit(people, "sex", model=lambda rows: rows.boat * 0.9, favourable="high").record
    finding = next(one for one in record.findings if one.aliases)
    for one, kind, fact in [
        (record, proxymine.Record, "1,000"),
        (finding, proxymine.Finding, finding.text),
        (finding.aliases[0], proxymine.Alias, finding.aliases[0].text),
        (finding.use, proxymine.Use, finding.use.verdict),
        (finding.rule, proxymine.Rule, finding.conditions[0].column),
        (finding.conditions[0], proxymine.Condition, finding.conditions[0].column),
    ]:
        assert type(one) is kind and fact in repr(one) and len(repr(one)) < 200

"""The public functions: their signatures, the other spellings that they accept, their errors and their examples."""

import doctest
import inspect
from collections.abc import Sequence
from dataclasses import fields
from typing import get_args, get_origin

import pandas as pd
import pytest

import proxymine
from proxymine import InputError, ModelError
from proxymine.analyses.causal import options as causal
from proxymine.analyses.individual import options as individual
from proxymine.analyses.tradeoffs import options as tradeoffs
from proxymine.cli.main import main
from proxymine.exchange.options import QueryOptions
from proxymine.gate.options import GateOptions
from proxymine.record.settings import Settings, names_in, settings_in

PEOPLE = pd.DataFrame({"sex": ["F", "M"] * 500, "club": ["chess", "rowing", "choir", "chess"] * 250})
FUNCTIONS = [name for name in proxymine.__all__ if name.islower()]
EVERY, ANSWERS = {item.name for item in fields(Settings)}, {"favourable", "threshold"}
DECLARED = {
    "mine": (EVERY - names_in("model", "use") | ANSWERS,),
    "audit": (EVERY,),
    "write_queries": (EVERY - names_in("model", "graph", "estimated") | ANSWERS, QueryOptions),
    "finish_audit": (ANSWERS,),
    "assert_no_new_flags": (EVERY, GateOptions),
    "counterfactual": (causal.SHARED, causal.CounterfactualOptions),
    "weigh_tradeoffs": (tradeoffs.SHARED, tradeoffs.TradeoffOptions),
    "audit_individual": (individual.SHARED, individual.IndividualOptions),
    "write_metric_questions": (names_in("reading", "seed"), individual.QuestionOptions),
    "metric_from_answers": (names_in("reading"), individual.FitOptions),
    "discount_metric": (names_in("reading", "protected", "bands", "seed"), individual.DiscountOptions),
    "load": ((),),
    "apply_recipe": ({"trust_pickle"},),
}
NOT_SETTINGS = {"frame", "model", "metric", "out", "config", "key", "returned", "answers", "directory"}
NOT_SETTINGS |= {"result", "number"}
WIDER = {"favourable", "claimant", "sheet", "data", "model", "baseline", "out", "junit", "markdown"}
"""Text on the command line, but in Python also a number, a path or an object."""


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_signature_agrees_with_the_declarations(name):
    shared, *own = DECLARED[name]
    declared = [*settings_in(*shared), *(item for kind in own for item in fields(kind))]
    declared = {"graph" if item.name == "graphs" else item.name: item for item in declared}
    parameters = inspect.signature(getattr(proxymine, name)).parameters
    assert parameters.keys() - NOT_SETTINGS == declared.keys() - NOT_SETTINGS
    for keyword, setting in declared.items():
        parameter, wanted, default = parameters[keyword], setting.type, setting.default
        if parameter.default is parameter.empty:
            continue
        if get_origin(wanted) is tuple:
            wanted = get_args(wanted)[0] | Sequence[get_args(wanted)[0]]
        if name == "assert_no_new_flags":  # any other default would win over the configuration file
            wanted, default = wanted | None, None
        assert parameter.default == default, keyword
        assert parameter.annotation == wanted or keyword in WIDER, keyword
        assert parameter.kind is parameter.KEYWORD_ONLY or keyword == "protected", keyword


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_examples_run(name):
    text = inspect.getdoc(getattr(proxymine, name))
    assert all(f"\n{section}\n---" in text for section in ("Parameters", "Returns", "Examples"))
    examples = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples)
    assert attempted and not failed


def test_the_spellings_of_the_first_release_still_work():
    given = {"rule": "club == chess", "depth": None, "max-cuts": 9, "model_column": "club", "claimant": None}
    settings = proxymine.mine(frame=PEOPLE, protected="sex", **given).record.settings
    assert (settings.rules, settings.depth, settings.max_cuts) == (("club == chess",), 3, 9)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"dpeth": 2}, "'dpeth'. Did you mean 'depth'"),
        ({"rule": "a", "rules": "b"}, "'rules' is given twice"),
        ({"claimant_row": 1}, "claimant_row"),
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

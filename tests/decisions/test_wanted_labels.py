"""Several wanted labels, wherever one can be named, and options that take only one value."""

import argparse

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from proxymine.cli.main import make_parser
from proxymine.data.load import load_table
from proxymine.errors import InputError
from proxymine.exchange.answers import read_scores
from proxymine.exchange.queries import Returned
from proxymine.gate.config import load_config
from proxymine.harm.decisions import read_decisions
from proxymine.models.load import load_model
from proxymine.settings.given import make_settings

GRADES = np.repeat(["A", "B", "C", "A,B", "Yes, with terms"], 8)
FRAME = pd.DataFrame({"mark": np.arange(40.0), "grade": GRADES})
WANTED = [
    ("A, C", ["A", "C"]),
    (["A", "B"], ["A", "B"]),
    ("A,B", ["A,B"]),
    ("Yes, with terms", ["Yes, with terms"]),
    ('"Yes, with terms",C', ["Yes, with terms", "C"]),
    ({"Yes, with terms", "B"}, ["Yes, with terms", "B"]),
]


def scores_of(model, favourable, **settings):
    scorer = load_model(model, load_table(FRAME), make_settings({"favourable": favourable, **settings}))
    return scorer.run(lambda: scorer.score(FRAME)), scorer


@pytest.mark.parametrize(("favourable", "labels"), WANTED)
def test_a_record_a_function_and_a_returned_file_read_the_labels_alike(favourable, labels):
    settings, right = make_settings({"favourable": favourable, "decision": "grade"}), np.isin(GRADES, labels).tolist()
    assert read_decisions(load_table(FRAME), settings).favourable.tolist() == right
    assert scores_of(lambda rows: rows.grade, favourable)[0].decisions.tolist() == right
    returned = Returned("back.csv", "", list(map(str, range(40))), GRADES.tolist(), False, [])
    assert read_scores([returned], settings.favourable, None)[0].decisions.tolist() == right


@pytest.mark.parametrize("scoring", ["auto", "model"])
def test_a_classifier_is_scored_by_the_total_probability_of_the_wanted_classes(scoring):
    model = LogisticRegression(max_iter=2000).fit(FRAME[["mark"]], GRADES)
    scores, scorer = scores_of(model, ["A", "C"], scoring=scoring)
    wanted = np.isin(model.classes_, ["A", "C"])
    assert scores.values == pytest.approx(model.predict_proba(FRAME[["mark"]])[:, wanted].sum(axis=1))
    assert scores.decisions.tolist() == np.isin(model.predict(FRAME[["mark"]]), ["A", "C"]).tolist()
    assert (scorer.summary.scoring == "compiled") == (scoring == "auto")
    assert scorer.decision_rule == "the prediction 'A' or 'C'"


def test_numbered_classes_with_margins():
    model = LinearSVC().fit(FRAME[["mark"]], np.arange(40) // 14)
    decisions = scores_of(model, [0, 2])[0].decisions
    assert decisions.tolist() == (model.predict(FRAME[["mark"]]) != 1).tolist()
    with pytest.raises(InputError, match="every class"):
        scores_of(model, "0,1,2")
    with pytest.raises(InputError, match="no class '7'"):
        scores_of(model, "0,7")


def test_a_misspelt_label_among_several_is_named():
    with pytest.raises(InputError, match="never answered 'D'"):
        scores_of(lambda rows: rows.grade, "A,D")
    with pytest.raises(InputError, match="never holds 'D'"):
        read_decisions(load_table(FRAME), make_settings({"decision": "grade=A,D"}))


def test_the_gate_file_takes_a_list(tmp_path):
    (path := tmp_path / "proxymine.toml").write_text('data = "t.csv"\nprotected = ["sex"]\nfavourable = ["C", "A"]\n')
    assert load_config(path, {}).settings.favourable == make_settings({"favourable": ["A", "C"]}).favourable


def single_valued_options(parser):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from single_valued_options(command)
        elif action.option_strings and action.nargs is None:
            yield parser, action.option_strings[0], next(iter(action.choices or ["1"]))


def test_every_option_of_one_value_refuses_a_second():
    options = list(single_valued_options(make_parser()))
    assert {"--out", "--model", "--decision", "--fail-on", "--answers"} <= {flag for _, flag, _ in options}
    for parser, flag, value in options:
        with pytest.raises(InputError, match=f"{flag} is given twice"):
            parser.parse_args([flag, value, f"{flag}={value}"])

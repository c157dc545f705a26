import os
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

from proxymine.data.load import load_table
from proxymine.errors import InputError, ModelError
from proxymine.models.load import load_model
from proxymine.settings.declared import Settings

FRAME = pd.DataFrame({"town": list("abc") * 20, "pay": np.linspace(-2, 2, 60), "age": np.arange(60) % 7})
NUMBERS = FRAME[["age", "pay"]]
RICH = (FRAME.pay > 0).to_numpy()


def score(model, favourable="high", threshold=None):
    return load_model(model, load_table(FRAME), Settings(favourable=favourable, threshold=threshold)).score(FRAME)


def test_a_score_at_the_threshold_counts_as_high():
    assert score(lambda f: f.age).decisions is None
    assert (score(lambda f: f.age, threshold=3).decisions == (FRAME.age >= 3)).all()
    assert (score(lambda f: f.age, "low", 3).decisions == (FRAME.age < 3)).all()


@pytest.mark.parametrize(("low", "high"), [(0, 1), (False, True), (0.3, 0.7)])
def test_a_score_with_two_values_is_cut_at_the_threshold(low, high):
    for threshold, expected in [(0, True), (0.5, RICH), (2, False)]:
        assert (score(lambda f: np.where(f.pay > 0, high, low), threshold=threshold).decisions == expected).all()


def test_rare_answers_are_not_listed():
    with pytest.raises(ModelError, match=r"one of 'no'\.$"):
        score(lambda f: ["ann@example.org", *["no"] * (len(f) - 1)], "yes")


@pytest.mark.parametrize(
    ("model", "favourable"),
    [
        (lambda f: f.pay > 0, "high"),
        (lambda f: f.pay < 0, "low"),
        (lambda f: f.pay > 0, "True"),
        (lambda f: f.pay > 0, "1"),
        (lambda f: (f.pay < 0).astype(float), "0"),
        (lambda f: (f[["pay"]] > 0).astype("boolean"), "high"),
        (lambda f: ["hire" if pay > 0 else "pass" for pay in f.pay], "hire"),
        (lambda f: f.pay.sort_values(ascending=False) > 0, "high"),
    ],
)
def test_booleans_and_labels_are_decisions(model, favourable):
    assert (score(model, favourable).decisions == RICH).all()


def test_a_pipeline_gets_its_own_columns_in_its_own_order():
    fitted_on, labels = FRAME[["pay", "town"]], np.where(RICH, "approve", "deny")
    encode = make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough")
    model = make_pipeline(encode, LogisticRegression()).fit(fitted_on, labels)
    scorer = load_model(model, load_table(FRAME), Settings(favourable="approve"))
    assert (scorer.summary.columns, scorer.estimator) == (("pay", "town"), model)
    assert (scorer.score(FRAME).values == model.predict_proba(fitted_on)[:, 0]).all()
    with pytest.raises(ModelError, match=r"no order.*'approve', 'deny'"):
        score(model, "high")


def test_other_kinds_of_estimator():
    grades = np.digitize(FRAME.pay, [-1, 1])
    several = LogisticRegression().fit(NUMBERS, grades)
    assert (score(several, "1").decisions == (several.predict(NUMBERS) == 1)).all()
    assert score(several).values == pytest.approx(several.predict_proba(NUMBERS) @ [0, 1, 2])
    margin = LinearSVC().fit(NUMBERS, RICH)
    assert score(margin, "False").values == pytest.approx(-margin.decision_function(NUMBERS))
    assert (score(margin, "low").decisions == ~margin.predict(NUMBERS)).all()
    assert score(LinearRegression().fit(NUMBERS, FRAME.pay)).values == pytest.approx(FRAME.pay)


def test_a_class_called_low_is_a_label():
    model = LogisticRegression().fit(NUMBERS, np.where(RICH, "low", "high"))
    assert (score(model, "low").decisions == (model.predict(NUMBERS) == "low")).all()


def test_the_estimators_own_threshold_decides():
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.9).fit(NUMBERS, RICH)
    scores = score(model)
    assert (scores.decisions == model.predict(NUMBERS)).all()
    assert (scores.decisions != (scores.values > 0.5)).any()


def mutate(frame):
    frame.loc[0, "pay"] = 99
    return frame.pay


@pytest.mark.parametrize(
    ("model", "favourable", "message"),
    [
        (lambda f: f["salary"], "high", r"KeyError: 'salary' \(test_scorers.py, line"),
        (lambda f: sys.exit(0), "high", r"called exit\(0\)"),
        (lambda f: f.pay.where(f.pay > 0), "high", "NaN or no value for 30 of 60"),
        (lambda f: f.pay * np.inf, "high", "infinity"),
        (lambda f: f.pay[1:], "high", "59 answers for 60 rows"),
        (lambda f: None, "high", "returned nothing"),
        (lambda f: f[["pay", "age"]], "high", "2 values for each row"),
        (lambda f: f.town, "high", "not all numbers"),
        (lambda f: f.town, "d", "never answered 'd'"),
        (lambda f: f.pay, "1", "returns scores"),
        (mutate, "high", "changed the table"),
        (lambda f: f.pay, None, "never guessed"),
        (None, "high", "needs a model"),
        (3, "high", "cannot score"),
        (LinearRegression, "high", "fitted instance"),
        (LinearRegression(), "high", "not been fitted"),
        (LinearRegression().fit(NUMBERS, RICH), "yes", "no classes"),
        (LogisticRegression().fit(NUMBERS, RICH), "yes", "no class 'yes'"),
        (LinearRegression().fit(NUMBERS.to_numpy(), RICH), "high", "without names"),
        (LinearRegression().fit(NUMBERS.rename(columns={"pay": "Pay"}), RICH), "high", "Did you mean 'pay'"),
    ],
)
def test_faults_name_their_cause(model, favourable, message):
    with pytest.raises(InputError, match=message):
        score(model, favourable)
    assert FRAME.pay[0] == -2


def test_prints_go_to_standard_error(capfd):
    def chatty(frame):
        print("from Python")
        os.write(1, b"from C")
        return frame.pay

    score(chatty)
    os.write(1, b"ours")
    out, err = capfd.readouterr()
    assert out == "ours"
    assert "from Python" in err and "from C" in err


def test_batches_keep_the_order(monkeypatch):
    monkeypatch.setattr("proxymine.models.scorer.BATCH", 8)
    assert (score(lambda f: f.pay).values == FRAME.pay).all()

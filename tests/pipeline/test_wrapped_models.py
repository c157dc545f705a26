"""Whole audits of models that hold a Pipeline, or that need the table's cells restored."""

import json

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import proxymine
from proxymine.cli.main import main

_random = np.random.default_rng(0)
_SEX = _random.choice(["F", "M"], 900)
_CODES = np.where((_SEX == "F") & (_random.random(900) < 0.5), "10001", _random.choice(["10002", "94110"], 900))
PEOPLE = pd.DataFrame({"sex": _SEX, "postcode": [np.nan, *_CODES[1:].tolist()], "pay": _random.normal(size=900)})
HIRED = np.where(PEOPLE.pay - 2 * (PEOPLE.postcode == "10001") + _random.normal(size=900) > 0, "yes", "no")
QUICK = {"favourable": "yes", "search": "beam", "depth": 1}


def pipeline():
    steps = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["postcode"]), remainder="passthrough")
    return make_pipeline(steps, LogisticRegression())


@pytest.mark.parametrize(
    "model",
    [
        CalibratedClassifierCV(pipeline(), cv=2),
        CalibratedClassifierCV(GridSearchCV(pipeline(), {"logisticregression__C": [1]}, cv=2), cv=2),
        StackingClassifier([("one", pipeline()), ("two", "drop")], cv=2),
        VotingClassifier([("one", pipeline())], voting="soft"),
        TunedThresholdClassifierCV(pipeline(), cv=2, thresholds=5),
        FixedThresholdClassifier(pipeline(), threshold=0.4, pos_label="yes"),
    ],
    ids=lambda model: type(model).__name__,
)
def test_one_blank_code_hides_no_flag_and_the_learner_is_refitted(model, tmp_path):
    PEOPLE.to_csv(tmp_path / "people.csv", index=False)
    model.fit(PEOPLE[["postcode", "pay"]], HIRED)
    record = proxymine.audit(tmp_path / "people.csv", "sex", model=model, **QUICK).record
    assert record.findings[0].flag == "red"
    assert {prediction.learner for prediction in record.predictions} == {type(model).__name__}
    assert record.model.warnings == ()


def test_a_record_from_before_model_warnings_still_verifies(tmp_path):
    PEOPLE.to_csv(table := tmp_path / "people.csv", index=False)
    joblib.dump(pipeline().fit(PEOPLE[["postcode", "pay"]], HIRED), model := tmp_path / "model.joblib")
    proxymine.audit(table, "sex", model=model, trust_pickle=True, prediction_rows=0, **QUICK).save(tmp_path)
    file = tmp_path / "findings.json"
    content, command = json.loads(file.read_text()), ["verify", str(tmp_path), "--model", str(model), "--trust-pickle"]
    content["model"]["warnings"] = ["Made up."]
    file.write_text(json.dumps(content))
    assert main(command) == 1
    del content["model"]["warnings"], content["model"]["doubtful"]
    file.write_text(json.dumps(content))
    assert main(command) == 0

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import proxymine
from proxymine import synthetic
from proxymine.search.predictions import auc, auc_of_rules


def predictions(result, scope):
    return [item for item in result.record.predictions if item.scope == scope]


def test_auc_matches_scikit_learn():
    rng = np.random.default_rng(0)
    member, scores = rng.random(500) < 0.3, rng.integers(0, 6, 500).astype(float)
    assert auc(member, scores + member) == pytest.approx(roc_auc_score(member, scores + member))


def test_the_auc_of_rules_is_that_of_naive_bayes_votes():
    rng = np.random.default_rng(0)
    member = rng.random(2000) < 0.3
    meeting = [rng.random(2000) < np.where(member, *rates) for rates in ((0.5, 0.1), (0.2, 0.4), (0.3, 0.25))]
    votes = sum(meets * np.log(meets[member].mean() / meets[~member].mean()) for meets in meeting)
    assert auc_of_rules(member, meeting) == pytest.approx(roc_auc_score(member, votes))


def test_named_columns_reach_their_known_auc_and_error():
    rng = np.random.default_rng(0)
    member = rng.random(20_000) < 0.1
    frame = pd.DataFrame({"g": member, "x": rng.normal(member * 1.0), "zone": rng.choice(3000, 20_000).astype(str)})
    result = proxymine.mine(frame, "g", predict_from=["x", "zone"], categorical="zone", search="beam")
    by_columns = {item.columns: item for item in predictions(result, "named")}
    assert by_columns["x",].auc == pytest.approx(stats.norm.cdf(1 / np.sqrt(2)), abs=0.035)
    assert by_columns["x",].balanced_error == pytest.approx(stats.norm.cdf(-0.5), abs=0.035)
    assert by_columns["zone",].auc == pytest.approx(0.5, abs=0.035)  # many levels must not leak the label


def test_many_faint_signals_are_called_diffuse():
    rng = np.random.default_rng(0)
    member = rng.random(4000) < 0.5
    frame = pd.DataFrame(rng.normal(0.2 * member[:, None], size=(4000, 60))).add_prefix("x").assign(g=member)
    [prediction, _] = predictions(proxymine.mine(frame, "g", search="beam"), "all")
    assert prediction.auc > 0.7
    assert prediction.diffuse


def test_a_prediction_that_rules_explain_is_not_diffuse():
    result = proxymine.mine(synthetic.never_married(0).frame, "orientation", search="beam")
    assert [(item.auc > 0.7, item.diffuse) for item in predictions(result, "all")] == [(True, False)] * 2
    assert result.findings[0].prediction.auc == pytest.approx(0.76, abs=0.04)


def test_an_audit_predicts_with_the_models_own_class():
    frame = synthetic.pension_age(0, 4000).frame[["sex", "age", "pensioner", "noise_00"]]
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(frame[["age", "noise_00"]], frame["age"] > 50)
    result = proxymine.audit(frame, "sex", model=model, favourable=True, search="beam")
    assert {item.learner for item in (*predictions(result, "all"), result.findings[0].prediction)} == {
        "LogisticRegression"
    }

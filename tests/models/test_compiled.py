import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn import ensemble, linear_model, preprocessing, svm, tree
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from proxymine.analyses.demo import train_model
from proxymine.errors import ModelError
from proxymine.models.compiled import scorer as checking
from proxymine.models.compiled.forest import Forest, Tree, UnsupportedError
from tests.models.people import AMOUNT, CATEGORIES, COUNT, FEATURES, GRADE, HIRED, NUMBERS, PEOPLE, behind_steps, load

REPLACEMENTS = [
    pd.DataFrame({"age": np.random.default_rng(1).permutation(np.arange(15, 85))}),  # more than one walk holds
    pd.DataFrame({"home town": list("gadc"), "band": [20, 10, 20, 40], "sex": list("FMFM")}),
    pd.DataFrame({"sex": ["F", "M"]}),
]
BLANKS = pd.DataFrame({"debt": [np.nan, 0.0, -1.0, 2.5]})
HISTOGRAM = {"max_iter": 8, "min_samples_leaf": 5}
FEW = {"n_estimators": 6, "random_state": 0}
LIGHT = FEW | {"verbose": -1, "min_child_samples": 5, "min_data_per_group": 5, "n_jobs": 1}
EXTREME = FEW | {"enable_categorical": True, "max_cat_to_onehot": 5, "n_jobs": 1}


def coded(encoder, estimator):
    steps = make_column_transformer((encoder, ["home town"]), (preprocessing.MinMaxScaler(), ["pay", "age"]))
    return make_pipeline(steps, "passthrough", estimator)


def as_pandas(estimator):
    steps = make_column_transformer((preprocessing.OrdinalEncoder(), ["home town"]), remainder="passthrough")
    return make_pipeline(steps.set_output(transform="pandas"), estimator)


RARE = preprocessing.OneHotEncoder(drop="first", max_categories=4)
MODELS = [
    (behind_steps(ensemble.HistGradientBoostingClassifier(**HISTOGRAM)), FEATURES, HIRED, "1"),
    (ensemble.HistGradientBoostingClassifier(categorical_features=[1, 2], **HISTOGRAM), FEATURES, GRADE, "1"),
    (as_pandas(ensemble.HistGradientBoostingRegressor(loss="poisson", **HISTOGRAM)), FEATURES, COUNT, "low"),
    (as_pandas(ensemble.RandomForestClassifier(**FEW)), FEATURES, HIRED, "0"),
    (behind_steps(ensemble.ExtraTreesClassifier(**FEW), sparse_threshold=1), FEATURES, GRADE, "2"),
    (behind_steps(ensemble.RandomForestClassifier(**FEW)), FEATURES, GRADE, "high"),
    (coded(RARE, tree.DecisionTreeRegressor()), FEATURES, AMOUNT, "high"),
    (behind_steps(ensemble.GradientBoostingClassifier(**FEW)), FEATURES, HIRED, "low"),
    (behind_steps(ensemble.GradientBoostingClassifier(**FEW)), FEATURES, GRADE, "0"),
    (behind_steps(linear_model.LogisticRegression(max_iter=500), sparse_threshold=1), FEATURES, HIRED, "0"),
    (coded(preprocessing.TargetEncoder(), linear_model.LogisticRegression()), FEATURES, GRADE, "1"),
    (coded(RARE, linear_model.PoissonRegressor()), FEATURES, COUNT, "high"),
    (coded(RARE, svm.LinearSVC()), FEATURES, HIRED, "0"),
    (linear_model.Ridge(), NUMBERS, AMOUNT, "high"),
    (lightgbm.LGBMClassifier(**LIGHT), CATEGORIES, HIRED, "1"),
    (lightgbm.LGBMClassifier(boosting_type="rf", colsample_bytree=0.7, sigmoid=2, **LIGHT), CATEGORIES, HIRED, "1"),
    (behind_steps(lightgbm.LGBMClassifier(**LIGHT)), FEATURES, GRADE, "2"),
    (lightgbm.LGBMRegressor(objective="tweedie", **LIGHT), CATEGORIES.fillna({"debt": 1}), COUNT, "high"),
    (xgboost.XGBClassifier(**EXTREME), CATEGORIES, HIRED, "1"),
    (xgboost.XGBClassifier(num_parallel_tree=2, **EXTREME), CATEGORIES, GRADE, "1"),
    (behind_steps(xgboost.XGBRegressor(objective="count:poisson", **FEW), sparse_threshold=1), FEATURES, COUNT, "high"),
]


@pytest.fixture
def few_checks(monkeypatch):
    """So that the test, and not the scorer's own check, is what compares most rows."""
    monkeypatch.setattr(checking, "FIRST_CHECK", 5)
    monkeypatch.setattr(checking, "LATER_CHECK", 5)


def everything(scorer, frame=PEOPLE):
    return [scorer.score(frame), *(scorer.score_replacements(frame[:90], new) for new in [*REPLACEMENTS, BLANKS])]


def assert_same(found, expected, tolerance=1e-12):
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours.values, theirs.values, rtol=tolerance, atol=tolerance)
        np.testing.assert_array_equal(ours.decisions, theirs.decisions)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize(("model", "features", "target", "favourable"), MODELS)
def test_the_copy_scores_as_the_model_does(model, features, target, favourable, few_checks):
    scorer, own = load(model.fit(features, target), favourable), load(model, favourable, scoring="model")
    found = scorer.run(lambda: everything(scorer))
    assert scorer.summary.scoring == "compiled", scorer.summary.scoring_reason
    tolerance = 2e-6 if "XGB" in own.summary.description else 1e-12
    assert_same(found, everything(own), tolerance)
    assert scorer.summary.largest_difference < 10 * tolerance and scorer.summary.rows_checked >= 80


@pytest.mark.parametrize(("favourable", "threshold"), [("high", 0.5), ("low", 0.3), ("0", 0.7), ("low", None)])
def test_votes_exactly_at_the_threshold_go_the_models_way(favourable, threshold, few_checks):
    model = ensemble.RandomForestClassifier(10, random_state=0).fit(NUMBERS, HIRED)
    scorer = load(model, favourable, threshold=threshold)
    expected = everything(load(model, favourable, threshold=threshold, scoring="model"))
    assert (expected[1].values == (threshold or 0.5)).sum() > 100
    assert_same(scorer.run(lambda: everything(scorer)), expected)
    assert scorer.summary.scoring == "compiled"


def test_replacements_are_what_the_model_gives_for_the_changed_rows(monkeypatch):
    monkeypatch.setattr("proxymine.models.scorer.BATCH", 7)
    frame = PEOPLE[:5].set_axis([3, 3, 1, 0, 9]).astype({"band": "category"})
    new = pd.DataFrame({"band": frame.band[:3].array, "age": [1, 2, 3]})

    def model(rows):
        assert rows.dtypes.equals(frame.dtypes)
        return rows.pay + rows.age * rows.band.astype(int)

    scores = load(model, frame=frame, threshold=50).score_replacements(frame, new)
    expected = frame.pay.to_numpy()[:, None] + new.age.to_numpy() * new.band.astype(int).to_numpy()
    assert (scores.values == expected).all() and (scores.decisions == (expected >= 50)).all()


def test_the_demo_is_compiled_whatever_the_threads_and_batches(adult, monkeypatch):
    frame, ages = adult[:1500], pd.DataFrame({"age": [20, 40, 60]})
    model = train_model(frame)
    found = []
    for work, batch in [(1e18, 50_000), (1, 1100)]:
        monkeypatch.setattr("proxymine.plumbing.compiled.WORK_PER_LANE", work)
        monkeypatch.setattr(checking, "BATCH", batch)
        scorer = load(model, ">50K", frame)
        found.append(scorer.run(lambda scorer=scorer: scorer.score_replacements(frame, ages)).values)
        assert scorer.summary.scoring == "compiled"
    assert (found[0] == found[1]).all()
    assert found[0][:, 1] == pytest.approx(model.predict_proba(frame.assign(age=40))[:, 1], abs=1e-13)


def test_none_and_nan_stay_different_categories(few_checks):
    frame = pd.DataFrame({"job": pd.Series(["a", None, np.nan] * 30, dtype=object), "age": np.arange(90)})
    model = make_pipeline(preprocessing.OneHotEncoder(), linear_model.LinearRegression()).fit(
        frame[["job"]], [1, 2, 3] * 30
    )
    scorer = load(model, frame=frame)
    assert scorer.run(lambda: scorer.score(frame)).values == pytest.approx([1, 2, 3] * 30)
    assert scorer.summary.scoring == "compiled"


class Adjusted(linear_model.LinearRegression):
    def predict(self, rows):
        return super().predict(rows) - (rows.age == 77)


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (make_pipeline(PCA(), linear_model.Ridge()), "its step PCA is not compiled"),
        (make_pipeline(preprocessing.FunctionTransformer(np.abs), linear_model.Ridge()), "FunctionTransformer"),
        (GaussianNB(), "GaussianNB is not compiled"),
        (Adjusted(), "Adjusted is not compiled"),
        (lightgbm.LGBMRegressor(linear_tree=True, **LIGHT), "differed"),
        (lightgbm.LGBMRegressor(zero_as_missing=True, **LIGHT), "zero for a missing value"),
        (lightgbm.LGBMRegressor(reg_sqrt=True, **LIGHT), "differed"),
        (linear_model.SGDClassifier(loss="modified_huber", alpha=10, random_state=0), "differed"),
        (xgboost.XGBClassifier(objective="binary:hinge", **FEW), "differed"),
        (xgboost.XGBRegressor(booster="gblinear", **FEW), "failed"),
        (xgboost.XGBRegressor(missing=30, **FEW), "30 for a missing value"),
        (xgboost.XGBRegressor(booster="dart", rate_drop=0.5, **FEW), "compiled copy"),
    ],
)
def test_anything_else_is_left_to_the_model(model, reason):
    scorer = load(model.fit(NUMBERS, HIRED))
    assert_same(scorer.run(lambda: everything(scorer)), everything(load(model, scoring="model")), 0)
    assert scorer.summary.scoring == "model"
    assert reason in scorer.summary.scoring_reason


@pytest.mark.parametrize("swallow", [False, True])
def test_a_late_mismatch_leaves_no_compiled_score(monkeypatch, swallow):
    model = ensemble.RandomForestRegressor(**FEW).fit(NUMBERS, AMOUNT)
    sums = Forest.sums
    # Too little to fail the check on the real rows, but enough to show if those scores were kept.
    monkeypatch.setattr(Forest, "sums", lambda self, rows: sums(self, rows) + (1e-3 if rows.replaced.any() else 1e-13))
    scorer, states = load(model), []

    def work():
        real = scorer.score(PEOPLE)
        states.append(scorer.summary.scoring)
        try:
            return [real, scorer.score_replacements(PEOPLE, REPLACEMENTS[0][:2])]
        except Exception:
            if not swallow:
                raise

    real, changed = scorer.run(work)
    assert states == ["compiled", "model"]
    assert (real.values == model.predict(NUMBERS)).all()
    assert (changed.values[:, 0] == model.predict(NUMBERS.assign(age=REPLACEMENTS[0].age[0]))).all()
    assert scorer.summary.largest_difference == pytest.approx(1e-3)
    assert "differed" in scorer.summary.scoring_reason


def test_a_patched_decision_is_caught():
    model = linear_model.LogisticRegression().fit(NUMBERS, HIRED)
    model.predict = lambda rows: (model.predict_proba(rows)[:, 1] > 0.7).astype(int)
    scorer = load(model)
    assert (scorer.run(lambda: scorer.score(PEOPLE)).decisions == model.predict(NUMBERS)).all()
    assert "decisions differed" in scorer.summary.scoring_reason


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_the_copy_does_not_answer_where_the_model_refuses(value, few_checks):
    scorer = load(ensemble.GradientBoostingRegressor(**FEW).fit(NUMBERS, AMOUNT))
    frame = PEOPLE.assign(pay=PEOPLE.pay.mask(PEOPLE.index == 123, value))
    with pytest.raises(ModelError, match="Input X contains"):
        scorer.run(lambda: scorer.score(frame))


@pytest.mark.parametrize(("child", "output"), [(0, 0), (-1, 0), (3, 0), (10**6, 0), (2, 1), (2, -1)])
def test_a_damaged_tree_never_reaches_the_kernel(child, output):
    sound = Tree(np.array([1, -1, -1]), np.array([2, -1, -1]), *np.zeros((4, 3), dtype=int))
    assert Forest([sound, sound], np.zeros(1)).features == [0]
    with pytest.raises(UnsupportedError, match="malformed"):
        Forest([sound._replace(right=np.array([child, -1, -1]), output=output), sound], np.zeros(1))

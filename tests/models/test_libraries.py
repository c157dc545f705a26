"""Each library's model, in memory and from its own file, against that library's own prediction."""

import hashlib
import io
import json
import pickle
import sys
import zipfile
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import onnx
import pandas as pd
import pytest
import skops.io
import statsmodels.api as sm
import statsmodels.formula.api as smf
import xgboost
from skl2onnx import to_onnx
from skl2onnx.common.data_types import FloatTensorType
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, StackingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.svm import LinearSVC
from statsmodels.miscmodels.ordinal_model import OrderedModel

from proxymine.errors import InputError, ModelError
from tests.models.people import AMOUNT, CATEGORIES, FEATURES, GRADE, HIRED, NUMBERS, PEOPLE, behind_steps, load

LIGHT = {"n_estimators": 6, "verbose": -1, "min_data_per_group": 5, "n_jobs": 1}
EXTREME = {"n_estimators": 6, "enable_categorical": True, "n_jobs": 1}
WORDS = np.where(HIRED, "hire", "pass")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def check(model, favourable, expected, decisions=None, *, compiled=False, **options):
    scorer = load(model, favourable, **options)
    for scores in (scorer.score(PEOPLE), scorer.run(lambda: scorer.score(PEOPLE))):
        assert scores.values == pytest.approx(np.asarray(expected), abs=2e-6)
        np.testing.assert_array_equal(scores.decisions, decisions)
    assert (scorer.summary.scoring == "compiled") == compiled, scorer.summary.scoring_reason
    return scorer.summary


@pytest.mark.parametrize("target", [HIRED, GRADE])
def test_lightgbm_classifiers_get_their_categories_back(target):
    model = lightgbm.LGBMClassifier(**LIGHT).fit(CATEGORIES, target)
    model.booster_.save_model("model.txt")
    for form in (model, model.booster_, "model.txt"):
        summary = check(form, "1", model.predict_proba(CATEGORIES)[:, 1], model.predict(CATEGORIES) == 1, compiled=True)
        assert summary.columns == tuple(FEATURES)
    assert summary.sha256 == hashlib.sha256(Path("model.txt").read_bytes()).hexdigest()


@pytest.mark.parametrize(
    ("target", "objective"), [(HIRED, "binary:logistic"), (GRADE, "multi:softprob"), (GRADE, "multi:softmax")]
)
def test_xgboost_classifiers_get_their_categories_back(target, objective):
    model = xgboost.XGBClassifier(objective=objective, **EXTREME).fit(CATEGORIES, target)
    model.save_model("model.json")
    model.save_model("model.ubj")
    for form in (model, model.get_booster(), "model.json", "model.ubj"):
        check(form, "1", model.predict_proba(CATEGORIES)[:, 1], model.predict(CATEGORIES) == 1, compiled=True)


def test_the_expected_class_of_one_against_all_outputs():
    light = lightgbm.LGBMClassifier(objective="multiclassova", **LIGHT).fit(CATEGORIES, GRADE)
    cat = catboost.CatBoostClassifier(5, loss_function="MultiClassOneVsAll", verbose=0, allow_writing_files=False)
    cat.fit(NUMBERS, GRADE)
    by_light, by_cat = light.predict_proba(CATEGORIES), cat.predict_proba(NUMBERS)
    for model, outputs in [(light, by_light), (light.booster_, by_light), (cat, by_cat)]:
        assert np.abs(outputs.sum(axis=1) - 1).max() > 0.02
        check(model, "low", outputs @ [0, 1, 2] / outputs.sum(axis=1))


def test_early_stopping_is_honoured():
    train, test = CATEGORIES[:200], CATEGORIES[200:]
    model = xgboost.XGBRegressor(**EXTREME | {"n_estimators": 50}, learning_rate=0.9, early_stopping_rounds=3)
    model.fit(train, AMOUNT[:200], eval_set=[(test, AMOUNT[200:])], verbose=False).save_model("model.json")
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    for form in (model, "model.json"):
        check(form, "high", model.predict(CATEGORIES), compiled=True)
    everything = model.get_booster().predict(xgboost.DMatrix(CATEGORIES, enable_categorical=True))
    check(model.get_booster(), "high", everything, compiled=True)


def test_models_fitted_on_arrays_take_the_columns_named():
    rows = NUMBERS.to_numpy()
    light = lightgbm.train({"verbose": -1}, lightgbm.Dataset(rows, AMOUNT), 5)
    extreme = xgboost.train({}, xgboost.DMatrix(rows, AMOUNT), 5)
    linear, results = LinearRegression().fit(rows, AMOUNT), sm.OLS(AMOUNT, sm.add_constant(rows)).fit()
    for model, expected in [
        (light, light.predict(rows)),
        (extreme, extreme.predict(xgboost.DMatrix(rows))),
        (linear, linear.predict(rows)),
        (results, results.fittedvalues),
    ]:
        summary = check(model, "high", expected, compiled=model is not results, model_columns=("pay", "age"))
        assert summary.columns == ("pay", "age")
        with pytest.raises(ModelError, match=r"2 columns.*has 6.*--model-column"):
            load(model)


def test_a_name_is_respelt_only_as_its_library_does():
    frame = PEOPLE.assign(**{"net pay": PEOPLE.pay, "net/pay": PEOPLE.age})
    light = lightgbm.LGBMRegressor(**LIGHT).fit(frame[["net pay"]], AMOUNT)
    assert load(light, frame=frame).summary.columns == ("net pay",)
    with pytest.raises(ModelError, match="Several columns could be"):
        load(light, frame=frame.assign(net_pay=1))
    with pytest.raises(ModelError, match="lacks: 'net_pay'"):
        load(smf.ols("age ~ net_pay", PEOPLE.assign(net_pay=PEOPLE.pay)).fit(), frame=frame)
    with pytest.raises(ModelError, match="feature names should match"):
        load(LinearRegression().fit(pd.DataFrame({"net_pay": PEOPLE.pay}), AMOUNT), frame=frame).score(frame)


def test_categories_that_the_model_never_saw():
    light = lightgbm.LGBMRegressor(**LIGHT).fit(CATEGORIES, AMOUNT)
    extreme = xgboost.XGBRegressor(**EXTREME).fit(CATEGORIES, AMOUNT)
    one_new = PEOPLE.replace({"home town": {"a": "z"}})
    expected = light.predict(one_new[list(FEATURES)].astype({"home town": "category", "band": "category"}))
    assert (load(light).score(one_new).values == expected).all()
    with pytest.raises(ModelError, match="'home town' holds 'z'"):
        load(extreme, frame=one_new).score(one_new)
    with pytest.raises(ModelError, match=r"No value in 'band'.*categories"):
        load(light).score(PEOPLE.assign(band=PEOPLE.band + 1))


def test_statsmodels_formulas():
    frame = PEOPLE.assign(hired=HIRED, grade=GRADE, word=np.array(["no", "maybe", "yes"])[GRADE])
    logit = smf.logit("hired ~ np.log(age) * pay + C(band) + Q('home town')", frame).fit(disp=0)
    summary = check(logit, "high", logit.predict(), logit.predict() >= 0.5, threshold=0.5)
    assert (summary.description, set(summary.columns)) == ("statsmodels Logit", {"age", "pay", "band", "home town"})
    several = smf.mnlogit("grade ~ pay", frame).fit(disp=0)
    check(several, "2", several.predict()[:, 2], several.predict().argmax(axis=1) == 2)
    smf.ols("pay ~ age", frame).fit().save("model.pickle")
    check("model.pickle", "high", np.polyval(np.polyfit(frame.age, frame.pay, 1), frame.age), trust_pickle=True)
    with pytest.raises(ModelError, match="lacks: 'grade'"):
        load(smf.ols("pay ~ grade", frame).fit())
    with pytest.raises(ModelError, match="not been fitted"):
        load(smf.ols("pay ~ age", frame))
    with pytest.raises(ModelError, match="NaN or no value"):
        load(smf.ols("pay ~ debt", frame).fit()).score(PEOPLE)


def test_statsmodels_frames():
    for results in (
        sm.GLM(HIRED, sm.add_constant(NUMBERS, prepend=False), sm.families.Binomial()).fit(),
        sm.NegativeBinomial(GRADE**3, sm.add_constant(NUMBERS)).fit(disp=0),
    ):
        assert check(results, "high", results.predict()).columns == ("pay", "age")
    ordered = OrderedModel(GRADE, NUMBERS).fit(method="bfgs", disp=0)
    check(ordered, "high", ordered.predict() @ [0, 1, 2])
    words = sm.MNLogit(pd.Series(np.array(["no", "maybe", "yes"])[GRADE]), sm.add_constant(NUMBERS)).fit(disp=0)
    check(words, "no", words.predict()[:, 1], words.predict().argmax(axis=1) == 1)


def test_skops():
    model = behind_steps(LogisticRegression(max_iter=500)).fit(FEATURES, WORDS)
    skops.io.dump(model, "model.skops")
    check("model.skops", "hire", model.predict_proba(FEATURES)[:, 0], model.predict(FEATURES) == "hire", compiled=True)


def test_an_untrusted_skops_pipeline_keeps_no_cache_of_pickles():
    skops.io.dump(behind_steps(LinearRegression()).fit(FEATURES, AMOUNT).set_params(memory="cache"), "model.skops")
    assert load("model.skops").estimator.memory is None


def test_skops_files_that_name_other_code_need_trust():
    model = make_pipeline(FunctionTransformer(abs), LinearRegression()).fit(NUMBERS, AMOUNT)
    skops.io.dump(model, "model.skops")
    with pytest.raises(ModelError, match=r"builtins\.abs.*--trust-pickle"):
        load("model.skops")
    check("model.skops", "high", model.predict(NUMBERS), trust_pickle=True)


@pytest.mark.parametrize("zipmap", [True, False])
def test_onnx_with_named_inputs(zipmap):
    features = FEATURES[["home town", "pay"]]
    steps = make_column_transformer((OneHotEncoder(), ["home town"]), remainder="passthrough")
    model = make_pipeline(steps, LogisticRegression()).fit(features, WORDS)
    sample = features.astype({"home town": object, "pay": "float32"})
    onnx.save(to_onnx(model, sample, options={LogisticRegression: {"zipmap": zipmap}}), "model.onnx")
    expected = model.predict_proba(features)
    assert check("model.onnx", "hire", expected[:, 0], model.predict(features) == "hire").columns == tuple(features)
    check("model.onnx", "low", expected[:, 1], model_output="output_probability:1" if zipmap else "probabilities:1")


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
def test_onnx_with_one_matrix():
    rows, columns = NUMBERS.to_numpy(np.float32), {"model_columns": ("pay", "age")}
    for model in (RandomForestClassifier(3, random_state=0), MLPClassifier(3, max_iter=5, random_state=0)):
        onnx.save(to_onnx(model.fit(rows, GRADE + 5), rows, options={"zipmap": False}), "model.onnx")
        check("model.onnx", "6", model.predict_proba(rows)[:, 1], model.predict(rows) == 6, **columns)
    model = LinearRegression().fit(rows, AMOUNT)
    onnx.save(to_onnx(model, rows), "model.onnx")
    check("model.onnx", "high", model.predict(rows), **columns)
    onnx.save(to_onnx(model, rows.astype(np.int64)), "model.onnx")
    with pytest.raises(ModelError, match="int64, which cannot hold"):
        load("model.onnx", **columns).score(PEOPLE)


def test_onnx_margins_do_not_pass_for_probabilities():
    rows, columns = NUMBERS.to_numpy(np.float32), {"model_columns": ("pay", "age")}
    model = LinearSVC().fit(rows, WORDS)
    onnx.save(to_onnx(model, rows), "model.onnx")
    with pytest.raises(ModelError, match=r"not hold probabilities.*--model-output label"):
        load("model.onnx", "hire", **columns).score(PEOPLE)
    hired = model.predict(rows) == "hire"
    check("model.onnx", "hire", hired.astype(float), hired, model_output="label", **columns)


def test_onnx_may_not_read_other_files():
    rows = NUMBERS.to_numpy()
    graph = to_onnx(LinearRegression().fit(rows, AMOUNT), rows)
    for place, tensor in enumerate(graph.graph.initializer):
        graph.graph.initializer[place].CopyFrom(
            onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor), tensor.name)
        )
    onnx.save(graph, "model.onnx", save_as_external_data=True, size_threshold=0, location="weights")
    with pytest.raises(ModelError, match="refers to other files"):
        load("model.onnx")


class Marker:
    def __reduce__(self):
        return Path("loaded").touch, ()


@pytest.mark.parametrize("protocol", [0, 4])
@pytest.mark.parametrize("name", ["m.txt", "m.json", "m.ubj", "m.skops", "m.onnx", "m.pkl.onnx"])
def test_no_name_gets_a_pickle_loaded(name, protocol):
    Path(name).write_bytes(pickle.dumps(Marker(), protocol))
    with pytest.raises(ModelError):
        load(name)
    assert not Path("loaded").exists()


def test_a_pickle_inside_a_skops_file_is_not_loaded():
    source = zipfile.ZipFile(io.BytesIO(skops.io.dumps(LinearRegression().fit(NUMBERS, AMOUNT))))
    with zipfile.ZipFile("model.skops", "w") as archive:
        for name in source.namelist():
            archive.writestr(name, pickle.dumps(Marker()) if name.endswith(".npy") else source.read(name))
    with pytest.raises(ModelError, match="Cannot load"):
        load("model.skops")
    assert not Path("loaded").exists()


def test_damaged_files_are_errors():
    text = lightgbm.LGBMRegressor(**LIGHT).fit(NUMBERS, AMOUNT).booster_.model_to_string()
    for content in (
        text[: len(text) // 2],
        text.replace("left_child=", "left="),
        json.dumps({"learner": 1}),
        "CBM1 cut",
    ):
        Path("model").write_text(content)
        with pytest.raises(ModelError, match="Cannot load model"):
            load("model")


@pytest.mark.parametrize(
    ("name", "content", "module", "package"),
    [
        ("m.txt", b"tree\n", "lightgbm", "lightgbm"),
        ("m.json", b'{"learner"', "xgboost", "xgboost"),
        ("m.cbm", b"CBM1", "catboost", "catboost"),
        ("m.skops", b"PK\x03\x04schema.json", "skops.io", "skops"),
        ("m.onnx", b"", "onnxruntime", "onnxruntime"),
    ],
)
def test_a_missing_library_names_its_packages(name, content, module, package, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    Path(name).write_bytes(content)
    with pytest.raises(InputError, match=rf'pip install ("onnx" )?"{package}[^ ]*"$'):
        load(name)


@pytest.mark.filterwarnings("ignore:Cannot compute class probabilities")
@pytest.mark.parametrize("target", [HIRED, GRADE])
def test_a_custom_lightgbm_objective_gives_margins(target):
    def objective(truth, raw):
        wanted = truth if raw.ndim == 1 else np.eye(3)[truth.astype(int)]
        chance = 1 / (1 + np.exp(-raw))
        return chance - wanted, chance * (1 - chance)

    model = lightgbm.LGBMClassifier(objective=objective, **LIGHT).fit(CATEGORIES, target)
    raw = model.predict(CATEGORIES, raw_score=True)
    margins, favoured = (raw, raw > 0) if raw.ndim == 1 else (raw[:, 1], raw.argmax(axis=1) == 1)
    for form in (model, make_pipeline(model)):
        assert "margin" in check(form, "1", margins, favoured, compiled=True).score


def test_raw_xgboost_scores_are_margins():
    model = xgboost.XGBClassifier(objective="binary:logitraw", **EXTREME).fit(CATEGORIES, HIRED)
    margins = model.predict(CATEGORIES, output_margin=True)
    assert "margin" in check(model, "0", -margins, model.predict(CATEGORIES) == 0).score


@pytest.mark.parametrize(
    ("target", "loss", "favourable"),
    [
        (WORDS, "Logloss", "pass"),
        (HIRED == 1, "Logloss", "true"),
        (GRADE, "MultiClass", "1"),
        (GRADE, "Poisson", "high"),
    ],
)
def test_catboost(target, loss, favourable):
    kind = catboost.CatBoostRegressor if loss == "Poisson" else catboost.CatBoostClassifier
    model = kind(5, loss_function=loss, cat_features=["home town", "band"], verbose=0, allow_writing_files=False)
    model.fit(FEATURES, target).save_model("model")
    model.save_model("model.json", format="json")
    chances = None if loss == "Poisson" else model.predict_proba(FEATURES)
    expected = [model.predict(FEATURES)] if chances is None else [chances[:, 1], chances.argmax(axis=1) == 1]
    for form in (model, "model", "model.json"):
        assert check(form, favourable, *expected).columns == tuple(FEATURES)
    with pytest.raises(ModelError, match="not been fitted"):
        load(kind())


@pytest.mark.parametrize("rows_at_once", [None, 1, 7])
def test_onnx_ensembles_keep_their_labels_at_any_batch_size(rows_at_once):
    rows = NUMBERS.to_numpy(np.float32)
    model = StackingClassifier([("one", LogisticRegression())], cv=2).fit(rows, WORDS)
    types = [("x", FloatTensorType([rows_at_once, 2]))]
    onnx.save(to_onnx(model, initial_types=types, options={"zipmap": False}), "model.onnx")
    expected = model.predict_proba(rows)[:, 0], model.predict(rows) == "hire"
    check("model.onnx", "hire", *expected, model_columns=("pay", "age"))


def test_onnx_gets_the_blank_that_its_imputer_looks_for():
    towns = PEOPLE[["home town"]].astype(object).replace("a", "?")
    steps = SimpleImputer(missing_values="?", strategy="most_frequent"), OneHotEncoder(), LogisticRegression()
    model = make_pipeline(*steps).fit(towns, WORDS)
    onnx.save(to_onnx(model, towns), "model.onnx")
    blank = towns.replace("?", np.nan)
    scorer = load("model.onnx", "hire", blank)
    assert scorer.score(blank).values == pytest.approx(model.predict_proba(towns)[:, 0], abs=2e-6)
    assert scorer.summary.warnings == ()


def test_an_mlflow_folder_needs_trust_and_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "mlflow.pyfunc", None)
    Path("saved").mkdir()
    Path("saved/MLmodel").write_text("flavors: {}")
    for name in ("saved", "saved/MLmodel"):
        with pytest.raises(ModelError, match="--trust-pickle"):
            load(name)
    with pytest.raises(ModelError, match='pip install "mlflow-skinny>=3"'):
        load("saved", trust_pickle=True)

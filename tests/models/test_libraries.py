"""Each library's model, in memory and from its own file, against that library's own prediction."""

import hashlib
import io
import json
import pickle
import sys
import zipfile
from pathlib import Path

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
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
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


def test_categories_that_the_model_never_saw():
    light = lightgbm.LGBMRegressor(**LIGHT).fit(CATEGORIES, AMOUNT)
    extreme = xgboost.XGBRegressor(**EXTREME).fit(CATEGORIES, AMOUNT)
    one_new = PEOPLE.replace({"home town": {"a": "z"}})
    expected = light.predict(one_new[list(FEATURES)].astype({"home town": "category", "band": "category"}))
    assert (load(light).score(one_new).values == expected).all()
    with pytest.raises(ModelError, match="'home town' holds 'z'"):
        load(extreme).score(one_new)
    with pytest.raises(ModelError, match=r"No value in 'band'.*categories"):
        load(light).score(PEOPLE.astype({"band": str}))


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
    for content in (text[: len(text) // 2], text.replace("left_child=", "left="), json.dumps({"learner": 1})):
        Path("model").write_text(content)
        with pytest.raises(ModelError, match="Cannot load model"):
            load("model")


@pytest.mark.parametrize(
    ("name", "content", "module", "extra"),
    [
        ("m.txt", b"tree\n", "lightgbm", "lightgbm"),
        ("m.json", b'{"learner"', "xgboost", "xgboost"),
        ("m.skops", b"PK\x03\x04schema.json", "skops.io", "skops"),
        ("m.onnx", b"", "onnxruntime", "onnx"),
    ],
)
def test_a_missing_library_names_its_extra(name, content, module, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    Path(name).write_bytes(content)
    with pytest.raises(InputError, match=rf'pip install "proxymine\[{extra}\]"'):
        load(name)

"""The part of test_servers.py that runs in the servers' environment."""

import json
import sys
from pathlib import Path

import joblib
import pandas as pd
import uvicorn

from proxymine.data.load import load_table
from tests.models.awkward import DATED_AS_TEXT, HIRED, TRAINING, scored, table_from

ROWS = DATED_AS_TEXT.astype({"band": "int64"})
OTHERS = ROWS[["pay", "job", "debt", "shift"]].rename(columns={"debt": "owed now"})


def train():
    import mlflow.pyfunc
    import mlflow.sklearn
    from sklearn.compose import make_column_transformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    encode = OneHotEncoder(handle_unknown="ignore"), ["postcode", "job", "joined", "band", "member"]
    steps = make_column_transformer(encode, remainder=StandardScaler())
    model = make_pipeline(steps, LogisticRegression()).fit(ROWS, HIRED)
    Path("expected.json").write_text(json.dumps(model.predict_proba(ROWS)[:, 1].tolist()))
    joblib.dump(model, "model.joblib")
    common = {"pyfunc_predict_fn": "predict_proba", "pip_requirements": [], "serialization_format": "cloudpickle"}
    mlflow.sklearn.save_model(model, "signed", signature=mlflow.models.infer_signature(ROWS), **common)
    mlflow.sklearn.save_model(model, "unsigned", **common)

    class Dated(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input):
            rows = model_input.assign(joined=model_input.joined.dt.strftime("%Y-%m-%d"))
            return pd.DataFrame(model.predict_proba(rows), columns=["no", "yes"])

    signature = mlflow.models.infer_signature(TRAINING.astype({"band": "int32"}))
    mlflow.pyfunc.save_model("python", python_model=Dated(), signature=signature, pip_requirements=[])


def folders():
    expected, differences = json.loads(Path("expected.json").read_text()), {}
    for name, output in {"signed": "1", "unsigned": "1", "python": "yes"}.items():
        for source in ("csv", "parquet", "pandas", "pandas from csv"):
            scores, _ = scored(name, table_from(source, Path.cwd()), "high", model_output=output, trust_pickle=True)
            differences[f"{name} from {source}"] = abs(scores - expected).max()
    table = load_table(OTHERS.iloc[:, ::-1])
    for name, own in other_folders().items():
        differences[name] = abs(scored(name, table, "high", trust_pickle=True)[0] - own).max()
    print(json.dumps(differences))


def other_folders():
    """Each is saved under its name, with the scores that it should give."""
    import catboost
    import lightgbm
    import mlflow.catboost
    import mlflow.lightgbm
    import mlflow.statsmodels
    import statsmodels.api as sm
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, Schema

    rows, bare = OTHERS.astype({"job": "category"}), {"pip_requirements": []}
    light = lightgbm.train({"verbose": -1, "min_data_per_group": 3}, lightgbm.Dataset(rows, HIRED), 5)
    mlflow.lightgbm.save_model(light, "lightgbm", **bare)
    numbers = OTHERS.drop(columns="job")
    plain = lightgbm.train({"verbose": -1}, lightgbm.Dataset(numbers, HIRED), 5)
    mlflow.lightgbm.save_model(plain, "lightgbm of numbers", **bare)
    cat = catboost.CatBoostRegressor(9, cat_features=["job"], verbose=0, allow_writing_files=False)
    mlflow.catboost.save_model(cat.fit(OTHERS.fillna("nan"), HIRED), "catboost", **bare)
    glm = sm.GLM.from_formula("hired ~ pay", OTHERS.assign(hired=HIRED == 1), family=sm.families.Binomial()).fit()
    mlflow.statsmodels.save_model(glm, "statsmodels", **bare)

    class Bonus(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input):
            return model_input.pay + model_input.get("bonus", 0) + model_input.get("owed now", 0)

    optional = ColSpec("string", "bonus", required=False), ColSpec("double", "owed now", required=False)
    signature = ModelSignature(Schema([*optional, ColSpec("double", "pay")]))
    mlflow.pyfunc.save_model("optional", python_model=Bonus(), signature=signature, **bare)
    return {
        "lightgbm": light.predict(rows),
        "lightgbm of numbers": plain.predict(numbers),
        "catboost": cat.predict(OTHERS.fillna("nan")),
        "statsmodels": 1 - glm.predict(),
        "optional": OTHERS.pay + OTHERS["owed now"],
    }


def mlflow(port):
    from mlflow.pyfunc import load_model, scoring_server

    uvicorn.run(scoring_server.init(load_model("signed")), host="127.0.0.1", port=int(port))


def kserve(port):
    """KServe's own routes and codecs. Its launcher would listen on every address, so uvicorn is started here."""
    from fastapi import FastAPI
    from kserve import Model, ModelRepository
    from kserve.protocol.dataplane import DataPlane
    from kserve.protocol.rest.v2_endpoints import register_v2_endpoints
    from kserve.utils.utils import get_predict_input, get_predict_response

    model, types = joblib.load("model.joblib"), {"f": "FP64", "i": "INT64", "b": "BOOL", "O": "BYTES"}

    class Served(Model):
        def get_input_types(self):
            inputs = [{"name": name, "datatype": types[one.kind], "shape": [-1]} for name, one in ROWS.dtypes.items()]
            return inputs if self.name == "typed" else []

        def predict(self, payload, headers=None):
            return get_predict_response(payload, model.predict_proba(get_predict_input(payload)), self.name)

    app, models = FastAPI(), ModelRepository()
    for served in map(Served, ("typed", "untyped")):
        served.ready = True
        models.update(served)
    register_v2_endpoints(app, DataPlane(models), None)
    uvicorn.run(app, host="127.0.0.1", port=int(port))


if __name__ == "__main__":
    {"train": train, "folders": folders, "mlflow": mlflow, "kserve": kserve}[sys.argv[1]](*sys.argv[2:])

"""A small table with every awkward kind of feature, and outcomes that depend on them all."""

import os
from contextlib import contextmanager

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from proxymine.data.load import load_table
from proxymine.models.load import load_model
from proxymine.settings.declared import Settings

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

_random = np.random.default_rng(0)
ROWS = 600
PEOPLE = pd.DataFrame(
    {
        "sex": _random.choice(["F", "M"], ROWS),
        "age": _random.integers(18, 80, ROWS),
        "home town": _random.choice(list("abcdefg"), ROWS),
        "pay": _random.normal(size=ROWS),
        "debt": np.where(_random.random(ROWS) < 0.2, np.nan, _random.normal(size=ROWS)),
        "band": _random.choice([10, 20, 30, 40], ROWS),
    }
)
FEATURES = PEOPLE[["pay", "home town", "band", "debt", "age"]]
CATEGORIES = FEATURES.astype({"home town": pd.CategoricalDtype(list("gcafbed")), "band": "category"})
NUMBERS = PEOPLE[["pay", "age"]]
AMOUNT = (
    PEOPLE.pay
    + np.sin(PEOPLE.age / 6)
    + 1.5 * PEOPLE["home town"].isin(list("adf"))
    + PEOPLE.debt.fillna(-1)
    + (PEOPLE.band == 20)
    + _random.normal(size=ROWS) / 2
).to_numpy()
HIRED = (AMOUNT > 0.7).astype(int)
GRADE = np.digitize(AMOUNT, [0, 1.5])
COUNT = np.exp(AMOUNT / 3)


def load(model, favourable="high", frame=PEOPLE, **given):
    return load_model(model, load_table(frame), Settings(favourable=favourable, **given))


@contextmanager
def formula_engine(name):
    from statsmodels.formula import options

    usual, options.formula_engine = options.formula_engine, name
    try:
        yield
    finally:
        options.formula_engine = usual


def behind_steps(estimator, **options):
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    steps = make_column_transformer(
        (numbers, ["debt", "pay"]),
        (OneHotEncoder(handle_unknown="ignore"), ["home town", "band"]),
        remainder="passthrough",
        **({"sparse_threshold": 0} | options),
    )
    return make_pipeline(steps, estimator)

"""One table whose every column changes on its way through some file or library, and those ways."""

import warnings
from functools import cache

import numpy as np
import pandas as pd

from proxymine.dataset.dataset import open_store
from proxymine.errors import ClusterWarning
from proxymine.models.load import load_model
from proxymine.settings.declared import Settings

ROWS = 160
SOURCES = ("csv", "parquet", "pandas", "pandas from csv", "polars", "dask")
_random = np.random.RandomState(0)  # its stream never changes, and the recorded replies depend on it


def _draw(*values):
    return [values[place] for place in _random.randint(len(values), size=ROWS)]


TRAINING = pd.DataFrame(
    {
        "pay": _random.normal(size=ROWS).round(3),
        "postcode": _draw("10001", "10002", "94110", np.nan),
        "job": _draw("cook", "nurse", "pilot", np.nan),
        "band": pd.Categorical(_draw(1, 2, 3), categories=[3, 1, 2]),
        "shift": _draw(0, 1, 2, 3),
        "member": _draw(True, False),
        "joined": pd.to_datetime(_draw("2020-01-31", "2021-06-01", "2023-12-25")),
        "debt": _draw(-999, -999, 0, 5, 20, 70),
    }
)
_AMOUNT = (
    TRAINING.pay / 2
    + TRAINING.postcode.map({"10001": 1, "10002": -1, "94110": 0}).fillna(2)
    + TRAINING.job.map({"cook": 1, "nurse": -1, "pilot": 0}).fillna(-2)
    + 2 * (TRAINING.band == 2)
    + (TRAINING["shift"] % 2)
    + TRAINING.member
    + 2 * (TRAINING.joined.dt.year == 2021)
    + 2 * ((TRAINING.debt < 0) | (TRAINING.debt > 50))
)
HIRED = (_AMOUNT.median() < _AMOUNT).to_numpy().astype(int)
DATED_AS_TEXT = TRAINING.assign(joined=TRAINING.joined.dt.strftime("%Y-%m-%d"))


@cache
def table_from(source, folder, **reading):
    csv = folder / "people.csv"
    TRAINING.to_csv(csv, index=False)
    data = {"csv": csv, "pandas": TRAINING, "pandas from csv": pd.read_csv(csv)}.get(source)
    if source == "parquet":
        TRAINING.to_parquet(data := folder / "people.parquet")
    elif source == "polars":
        import polars

        data = polars.read_csv(csv, try_parse_dates=True)
    elif source == "dask":
        import dask.dataframe

        data = dask.dataframe.from_pandas(TRAINING, npartitions=3)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ClusterWarning)
        return open_store(data, Settings(**reading), None).table


def scored(model, table, favourable="1", **given):
    """The scores as an audit gets them, and the record's summary."""
    scorer = load_model(model, table, Settings(favourable=favourable, **given))
    try:
        return scorer.run(lambda: scorer.score(table.frame)).values, scorer.summary
    finally:
        scorer.close()

"""Drivers, against Oaxaca-Blinder and Shapley's definition, for each way of reaching a model."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LinearRegression
from threadpoolctl import threadpool_limits

import proxymine
from benchmarks import drivers as study
from tests.harm.worlds import QUICK, applicants, audit, linear
from tests.models.test_endpoints import serve

__all__ = ["serve"]
TABLE = applicants()


def parts(result):
    (gap,) = result.disparity
    assert sum(driver.part for driver in gap.drivers) == pytest.approx(gap.gap, abs=1e-12)
    return {driver.columns: driver.part for driver in gap.drivers}


def apart(values, table=TABLE):
    return values[table.sex == "F"].mean() - values[table.sex == "M"].mean()


OAXACA = {
    ("x",): apart(TABLE.x),
    ("hours",): 0.1 * apart(TABLE.hours),
    ("tenure",): 0.05 * apart(TABLE.tenure),
    ("region",): -0.7 * apart(TABLE.region == "north"),
}


def test_a_linear_function_gets_its_oaxaca_blinder_terms_and_ignored_columns_nothing():
    result = audit(TABLE, linear)
    assert parts(result) == pytest.approx({**OAXACA, ("shoe",): 0, ("sex",): 0}, abs=1e-9)
    assert [(one.part, one.interval) for one in result.disparity[0].drivers[-2:]] == [(0, (0, 0))] * 2


def test_a_declared_input_with_no_weight_gets_exactly_nothing():
    model = LinearRegression().fit(TABLE[["x", "hours", "shoe"]], TABLE.x)
    model.coef_ = np.array([1, 0.1, 0])
    found = parts(audit(TABLE, model))
    assert (found["shoe",], found["hours",]) == (0, pytest.approx(OAXACA["hours",]))


def test_blanks_that_the_model_fills_keep_the_terms_exact():
    table = applicants(6000)
    table["hours"] = table.hours.mask((table.index % 5 == 0) & (table.sex == "F"))
    found = parts(audit(table, lambda rows: linear(rows.fillna({"hours": 60})), favourable="low", references="sex=M"))
    assert found["hours",] == pytest.approx(-0.1 * apart(table.hours.fillna(60), table), abs=1e-9)


def test_interactions_get_their_exact_shapley_values():
    def model(rows):
        return 1.0 * (((rows["hours"] > 38) & (rows["x"] > -0.5)) | (rows["tenure"] * rows["x"] > 6))

    names = ["hours", "tenure", "x"]
    women, men = (TABLE[TABLE.sex == sex] for sex in "FM")

    def worth(some):
        return model({n: women[n].to_numpy()[:, None] if n in some else men[n].to_numpy() for n in names}).mean()

    found = parts(audit(TABLE, model))
    assert {name: found[name,] for name in names} == pytest.approx(study.shapley(worth, names), abs=0.006)


def test_a_column_that_matters_to_few_people_is_not_taken_for_ignored():
    table = applicants(3000)
    found = parts(audit(table, lambda rows: rows.x - 5 * (rows.x > 2) * (rows.hours < 36) * (rows.shoe < 39)))
    assert found["shoe",] < 0


def test_one_hot_and_derived_variables_move_whole():
    table = pd.get_dummies(TABLE, columns=["region"], dtype=int).assign(log_hours=np.log(TABLE.hours))

    def model(rows):
        impossible = (rows.filter(like="region").sum(axis=1) != 1) | ~np.isclose(np.log(rows.hours), rows.log_hours)
        return rows.log_hours - 0.7 * rows.region_north + 100 * impossible

    found = parts(audit(table, model))
    assert found["region_north", "region_south", "region_west"] == pytest.approx(OAXACA["region",])
    assert found["hours", "log_hours"] == pytest.approx(apart(table.log_hours))


def test_compiled_trees_agree_with_the_model_itself():
    inputs = TABLE[["x", "hours", "tenure"]]
    model = GradientBoostingClassifier(n_estimators=15, random_state=0).fit(inputs, linear(TABLE) > 0)
    compiled, own = (audit(TABLE, model, favourable=True, scoring=scoring) for scoring in ("auto", "model"))
    assert compiled.record.model.scoring != own.record.model.scoring
    assert parts(compiled) == pytest.approx(parts(own))


def test_neither_the_order_of_the_table_nor_the_threads_matter():
    with threadpool_limits(1):
        first = audit(TABLE, linear, threshold=0).disparity
    with threadpool_limits(4):
        second = audit(TABLE.sample(frac=1, random_state=0).iloc[:, ::-1], linear, threshold=0).disparity
    assert first == second


def test_an_endpoint_stays_within_its_budget(serve):
    server = serve(model=linear)
    found = parts(audit(TABLE, server.url, query_budget=16_000))
    assert sum(len(request["dataframe_split"]["data"]) for *_, request in server.seen if request) <= 16_000
    assert {name: found[name] for name in OAXACA} == pytest.approx(OAXACA, abs=1e-9)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_query_file_gives_drivers_whichever_group_fares_worse(sign, tmp_path):
    sent = pd.read_csv(proxymine.write_queries(TABLE, "sex", out=tmp_path / "out", favourable="high", **QUICK))
    sent.assign(model_score=sign * linear(sent)).to_csv(tmp_path / "back.csv", index=False)
    result = proxymine.finish_audit(tmp_path / "out", tmp_path / "back.csv")
    found = parts(result)
    assert (result.disparity[0].group, found["shoe",]) == ("F" if sign > 0 else "M", 0)
    assert {name: found[name] for name in OAXACA} == pytest.approx(OAXACA, abs=0.02)


def test_intervals_hold_the_populations_values():
    """A quick cut of benchmarks/drivers.py."""
    truth = {kind: study.true_parts(model, 50_000) for kind, model in study.MODELS.items()}
    held = [
        driver.interval[0] <= truth[kind][driver.columns[0]] <= driver.interval[1]
        for seed in range(30)
        for kind, drivers in study.estimates(seed, 500, 600)
        for driver in drivers
    ]
    assert 0.92 < np.mean(held) < 0.985

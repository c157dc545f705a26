"""Proxies that the model works out for itself, and models that only could."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from tests.harm.worlds import audit, flagged, hints, retirement, total

HINTS = hints()


def summed(table):
    return expit(table.x - 0.06 * (total(table) - 14))


def difference(table):
    return expit(table.x + 0.4 * (table.retires - table.born - 63.5))


def fitted(learner, world, truth, rows=5000):
    table = world(rows, seed=1)
    learner = LogisticRegression(max_iter=1000) if learner == "linear" else HistGradientBoostingClassifier()
    return learner.set_params(random_state=0).fit(
        table.drop(columns="sex"), 1 * (np.random.default_rng(2).random(rows) < truth(table))
    )


def the_proxy(result):
    (cause,) = flagged(result)
    assert (cause.kind, cause.flag, cause.harmed) == ("computed", "red", ("F",))
    return cause.computed


def test_the_sum_of_forty_hints_is_one_red_cause():
    proxy = the_proxy(audit(HINTS, summed, threshold=0.5))
    assert (proxy.formula, set(proxy.columns)) == ("the sum of 40 columns", set(HINTS.filter(regex="^h")))


@pytest.mark.parametrize("dates", [False, True])
def test_the_difference_of_two_columns_is_one_red_cause(dates):
    table, model = retirement(), difference
    if dates:
        table = table.assign(
            **{name: pd.to_datetime(table[name].astype(str), format="%Y") for name in ("born", "retires")}
        )

        def model(rows):
            return difference(rows.assign(born=rows.born.dt.year, retires=rows.retires.dt.year))

    proxy = the_proxy(audit(table, model, threshold=0.5, depth=2))
    assert (proxy.formula, proxy.columns, proxy.exceptions) == ("retires minus born", ("born", "retires"), 0)


@pytest.mark.parametrize("learner", ["linear", "boosted"])
@pytest.mark.parametrize(("world", "truth"), [(hints, summed), (retirement, difference)])
def test_a_fitted_model_computes_them_too(learner, world, truth):
    assert "x" not in the_proxy(audit(world(), fitted(learner, world, truth), favourable=1)).columns


def test_one_large_offset_does_not_hide_the_sum():
    table = HINTS.assign(bonus=np.random.default_rng(3).normal(size=len(HINTS)) + (HINTS.sex == "F"))
    result = audit(table, lambda rows: rows.x + 1.7 * rows.bonus - 0.06 * total(rows))
    assert (result.causes[0].flag, result.causes[0].harmed) == ("red", ("F",))


@pytest.mark.parametrize("name", ["h0", "h7"])
def test_one_hint_is_one_driver_and_amber_even_if_its_rule_is_crowded_out(name):
    result = audit(hints(6000, count=8), lambda rows: expit(rows.x - 0.8 * rows[name]), threshold=0.5, max_findings=1)
    assert [(cause.flag, cause.columns, cause.harmed) for cause in flagged(result)] == [("amber", (name,), ("F",))]
    assert {one.columns for one in result.disparity[0].drivers if one.part} == {(name,), ("x",)}


def test_a_model_that_reads_no_hint_or_only_born_has_no_flag():
    assert not flagged(audit(HINTS, lambda rows: expit(rows.x), threshold=0.5))
    assert not flagged(audit(retirement(), lambda rows: expit(rows.x + (rows.born - 1950) / 30), threshold=0.5))


@pytest.mark.parametrize("weight", [0, 0.8])
def test_noise_fitted_on_forty_hints_is_not_red(weight):
    model = fitted("linear", hints, lambda rows: expit(rows.x - weight * rows.h0))
    assert "red" not in {cause.flag for cause in audit(HINTS, model, favourable=1).causes}


def test_hints_that_cancel_are_not_red():
    result = audit(HINTS, lambda rows: rows.x + 0.1 * sum((-1) ** i * rows[f"h{i}"] for i in range(40)))
    assert "red" not in {cause.flag for cause in result.causes}


def test_one_hint_is_not_strengthened_by_the_half_of_the_noise_that_agrees_with_it():
    def model(rows):
        return rows.x - 0.8 * rows.h0 + 0.04 * sum((-1) ** i * rows[f"h{i}"] for i in range(1, 11))

    result = audit(hints(2000, count=11, shift=1), model, max_findings=3)
    assert [(cause.flag, cause.columns) for cause in flagged(result)] == [("amber", ("h0",))]

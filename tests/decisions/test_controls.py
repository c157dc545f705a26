"""Controls hold people alike, whatever their shape and however many levels they have."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit
from statsmodels.discrete.conditional_models import ConditionalLogit

import proxymine
from benchmarks import gaps as study
from proxymine.harm.results import Basis
from proxymine.report.formats import render


def adjusted(frame, outcome, controls, **settings):
    return study.mined(frame, outcome, controls=controls, **settings).disparity[0].adjusted


@pytest.mark.parametrize("outcome", ["hired", "pay"])
@pytest.mark.parametrize("shape", study.SHAPES)
def test_a_fair_employer_keeps_no_gap_and_an_unfair_one_does(shape, outcome):
    fair = [adjusted(frame, outcome, names) for seed in range(4) for frame, names, _ in [study.employer(shape, seed)]]
    assert sum(found.shown for found in fair) <= 1
    assert any(found.linear.shown and found.models_disagree for found in fair)
    frame, names, _ = study.employer(shape, 0, penalty=0.6)
    assert adjusted(frame, outcome, names).direction == -1


def test_a_percent_is_that_of_a_regression_on_the_logarithm():
    frame, names, _ = study.employer("coded", 0, study.PENALTY)
    fitted = smf.ols("np.log(pay) ~ C(sex, Treatment('M')) + C(unit)", frame).fit(cov_type="HC2")
    found = adjusted(frame, "pay", names)
    assert (found.form.scale, found.form.terms) == ("logarithm", ((Basis("unit", "levels"),),))
    assert found.percent == pytest.approx(100 * np.expm1(fitted.params.iloc[1]))
    assert found.standard_error == pytest.approx(fitted.bse.iloc[1])
    effects = {0: 0, **{unit: fitted.params[f"C(unit)[T.{unit}]"] for unit in range(1, 20)}}
    assert len(found.coefficients) == 19
    assert all(term.value == pytest.approx(effects[term.level] - effects[term.baseline]) for term in found.coefficients)


def test_the_annex_gives_each_model_and_the_command_that_repeats_the_chosen_one():
    frame, names, _ = study.employer("interacting", 1)
    text = render(study.mined(frame, "pay", controls=names).record, "markdown").decode()
    assert "the answer depends on the regression" in text.split("## Contents")[0]
    assert all(name in text for name in ("No controls", "Straight lines", "The chosen form"))
    assert "lm(log(y) ~ group + factor(job) + " in text and " + factor(job):years, data = d)" in text
    assert "regress log_y group i.job " in text and " i.job#c.years, vce(hc2, dfadjust)" in text


@pytest.mark.parametrize(
    "steps", [lambda step, rank: 900 * step + 7000 * rank, lambda step, rank: 1e4 * 1.07**step * 1.3**rank]
)
def test_an_exact_scale_leaves_no_gap_and_shows_a_small_one(steps):
    rng = np.random.default_rng(0)
    female, rank = rng.random(900) < 0.5, rng.integers(0, 2, 900)
    step = rng.binomial(20, np.where(female == rank, 0.3, 0.6))
    frame = pd.DataFrame(
        {"sex": np.where(female, "F", "M"), "step": step, "rank": rank, "pay": 21000 + steps(step, rank)}
    )
    found = adjusted(frame.assign(pay=frame.pay.round()), "pay", ["step", "rank"])
    assert not found.shown and abs(found.percent) < 0.01 and abs(found.unexplained) < 5
    assert adjusted(frame.assign(pay=frame.pay * (1 - 0.005 * female)), "pay", ["step", "rank"]).direction == -1


def test_amounts_of_nothing_are_fitted_by_poisson():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"sex": rng.choice(["F", "M"], 3000), "years": rng.uniform(0, 10, 3000)})
    frame["pay"] = 100 * rng.poisson(np.exp(0.35 * frame.years - 1 - 0.2 * (frame.sex == "F")))
    found = adjusted(frame, "pay", ["years"])
    assert (
        found.form.scale == "log mean" and found.percent_interval[0] < 100 * np.expm1(-0.2) < found.percent_interval[1]
    )


@pytest.mark.parametrize("size", [2, 4, 10])
def test_small_levels_do_not_inflate_the_odds_ratio(size):
    rng, unit = np.random.default_rng(size), np.arange(3000) // size
    women = rng.random(3000) < 0.5
    hired = 1 * (rng.random(3000) < expit(rng.normal(size=3000)[unit] - 0.7 * women))
    frame = pd.DataFrame({"sex": np.where(women, "F", "M"), "unit": [f"u{code}" for code in unit], "hired": hired})
    with pytest.warns(UserWarning, match="Dropped"):
        conditional = ConditionalLogit(hired, 1.0 * women[:, None], groups=unit).fit(disp=False)
    found = adjusted(frame, "hired", ["unit"])
    assert np.log(found.odds_ratio) == pytest.approx(conditional.params[0], abs=0.05)
    assert np.log(found.interval) == pytest.approx(conditional.conf_int()[0], abs=0.07)


def test_a_rule_of_two_pass_marks_accuses_nobody():
    def shown(seed):
        rng, female = np.random.default_rng(seed), np.arange(300) < 150
        written, oral = (rng.normal(60 - 5 * female, 10).round() for _ in range(2))
        hired = ((written >= 52) & (oral >= 50)) ^ (rng.random(300) < 0.01)
        frame = pd.DataFrame({"sex": np.where(female, "F", "M"), "written": written, "oral": oral, "hired": 1 * hired})
        return study.is_shown(frame, "hired", ["written", "oral"])

    assert sum(map(shown, range(20))) <= 3


def test_monthly_rows_give_the_gap_of_their_people():
    frame, names, _ = study.employer("interacting", 0, penalty=1.2, rows=60)
    months = frame.loc[frame.index.repeat(12)].rename_axis("person").reset_index()
    months["pay"] += np.random.default_rng(0).normal(0, 100, len(months))
    once, monthly = adjusted(frame, "pay", names), adjusted(months, "pay", names, id="person")
    assert monthly.shown and monthly.percent_interval == pytest.approx(once.percent_interval, abs=1)


def test_many_numbered_jobs_are_levels():
    rng = np.random.default_rng(0)
    job, worth = rng.integers(0, 90, 700), rng.normal(size=90)
    sex = np.where(rng.random(700) < expit(-worth[job]), "F", "M")
    frame = pd.DataFrame({"sex": sex, "job": job, "pay": 40_000 + 4000 * worth[job] + rng.normal(0, 900, 700)})
    found = adjusted(frame, "pay", ["job"])
    assert found.linear.shown and not found.shown


def test_a_bonus_that_no_woman_gets_is_shown():
    rng, years = np.random.default_rng(0), np.arange(160) % 10
    frame = pd.DataFrame({"sex": np.repeat(["F", "M"], 80), "years": years})
    frame["pay"] = (frame.sex == "M") * rng.lognormal(6 + 0.2 * years, 0.8)
    assert adjusted(frame, "pay", ["years"]).direction == -1


def test_a_small_group_that_only_varies_more_is_seldom_shown():
    def shown(seed):
        pay = np.random.default_rng(seed).normal(50_000, np.repeat([9000, 3000], [9, 120]))
        return study.is_shown(pd.DataFrame({"sex": np.repeat(["F", "M"], [9, 120]), "pay": pay}), "pay", [])

    assert sum(map(shown, range(100))) <= 9


def test_people_with_nobody_like_them_are_counted():
    frame, names, _ = study.employer("coded", 0)
    frame.loc[frame.index[frame.sex == "F"][:120], "unit"] = 20
    assert adjusted(frame, "pay", names).unmatched == 120


def test_one_woman_is_too_few_to_say():
    frame, names, _ = study.employer("curved", 0, penalty=5, rows=30, women=1)
    result = study.mined(frame, "pay", controls=names)
    (gap,) = result.disparity
    assert (gap.gap_interval, gap.shown, gap.adjusted.interval, gap.adjusted.shown) == (None, False, None, None)
    assert "too few to say" in render(result.record, "markdown").decode().split("## Contents")[0]


def test_a_blank_control_is_refused():
    with pytest.raises(proxymine.InputError, match="'unit'"):
        adjusted(study.employer("coded", 0)[0].assign(unit=np.nan), "hired", ["unit"])

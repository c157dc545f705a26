import json
import pickle
import re
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from scipy.stats import fisher_exact
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import StackingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

import proxymine
from proxymine.analyses.tradeoffs import run as running
from proxymine.analyses.tradeoffs.comparison import Gap, _Reliance, least_size, wider_gaps, worse_causes
from proxymine.analyses.tradeoffs.figures import disclosed
from proxymine.analyses.tradeoffs.refit import including
from proxymine.analyses.tradeoffs.report import Search
from proxymine.analyses.tradeoffs.split import Split
from proxymine.analyses.tradeoffs.steps import variables_of
from proxymine.data.load import load_table
from proxymine.errors import InputError
from proxymine.harm.population import Contrast
from proxymine.harm.side import Side
from proxymine.models.scorecard import load_scorecard
from proxymine.record.tradeoffs.results import Objection, Step, headliners
from proxymine.report.result import Result
from proxymine.settings.declared import Settings
from proxymine.use.people import People
from proxymine.use.results import Estimate
from tests.compatibility import runs
from tests.rendering import render
from tests.tradeoffs.lending import QUICK, applicants, lender, weigh

FEATURES = ["sex", "club", "boat", "income"]
BANDS = "".join(f'income,"[{low / 50}, {(low + 1) / 50})",{low + 50}\n' for low in range(-100, 100))
CARD = f"attribute,band,points\nclub,rowing,60\nclub,else,0\nincome,< -2,-60\n{BANDS}income,>= 2,160\n"


def by_income(rows, seed=0):
    """Only income decides who repays, and it is alike for both sexes."""
    frame = applicants(rows, seed)
    noise = np.random.default_rng(seed + 100).logistic(size=rows)
    return frame.assign(repaid=(3 * frame["income"] > noise).astype(int))


def favouring(frame):
    return frame["income"] + 1.5 * (frame["club"] == "rowing") + 0.5 * (frame["sex"] == "M")


def searched(frame, model, **settings):
    """The result, and the held-out rows."""
    splits, split_people = [], running.split_people
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(running, "split_people", lambda *given: splits.append(split_people(*given)) or splits[0])
        result = weigh(frame, model, **{"alternatives": 6, "max_remedied": 0, "max_tested": 300, **settings})
    return result, frame.iloc[splits[0].held_out.rows]


def chosen(result):
    (other,) = (other for other in result.record.tradeoffs.alternatives if other.chosen)
    return other


def by_hand(selected, rows):
    women, men = (np.mean(selected[rows["sex"] == sex]) for sex in "FM")
    return pytest.approx((women - men, women / men, np.mean(selected == rows["repaid"])))


@pytest.fixture(scope="module")
def refitted():
    frame = applicants(2500)
    model = lender(frame, FEATURES)
    return frame, model, *searched(frame, model, alternatives=10, comparable=0.04)


@pytest.fixture(scope="module")
def wrapped():
    frame = by_income(1500)
    return frame, *searched(frame, favouring, threshold=0.6)


def test_the_returned_estimator_gives_the_recorded_figures_and_never_reads_sex(refitted):
    frame, given, result, rows = refitted
    original, *tried = result.record.tradeoffs.alternatives
    model, best = pickle.loads(pickle.dumps(result.alternative)), chosen(result)
    assert (best.gap, best.ratio, best.performance) == by_hand(model.predict(rows[FEATURES]) == 1, rows)
    assert abs(best.gap) < abs(original.gap) and best.gap_change.low > 0
    assert best.performance_change.value == pytest.approx(best.performance - original.performance)
    men, women = (model.predict_proba(rows[FEATURES].assign(sex=sex)) for sex in "MF")
    assert np.array_equal(men, women)
    assert not original.recipe and len(tried) <= 10 and all(other.recipe[0].columns == ("sex",) for other in tried)
    assert best.auc == pytest.approx(roc_auc_score(rows["repaid"], model.predict_proba(rows[FEATURES])[:, 1]))
    assert model.predict(frame).mean() == pytest.approx(given.predict(frame).mean(), rel=0.02)
    assert all(bool(other.audit) == other.frontier for other in tried) and best.frontier


@pytest.mark.usefixtures("blank_report")
def test_a_saved_recipe_gives_the_measured_model_and_refits_as_one_would_by_hand(refitted, tmp_path):
    frame, model, result, _ = refitted
    result.save(tmp_path)
    assert (
        proxymine.apply_recipe(tmp_path, frame, model).predict_proba(frame) == result.alternative.predict_proba(frame)
    ).all()
    number, step = next(
        (number, other.recipe[2])
        for number, other in enumerate(result.record.tradeoffs.alternatives)
        if [step.method for step in other.recipe] == ["drop", "refit", "reweight"]
    )
    women, blind = frame["sex"] == "F", frame[FEATURES].assign(sex="M")
    worth = 2 * frame["repaid"] - 1 + step.value * np.where(women, 1 / women.mean(), -1 / (~women).mean())
    expected = clone(model).fit(blind, worth > 0, logisticregression__sample_weight=abs(worth) / abs(worth).mean())
    made = proxymine.apply_recipe(tmp_path, frame, model, number=number)
    again = clone(made).fit(frame, frame["repaid"])
    assert again.estimator_.predict_proba(frame[FEATURES]) == pytest.approx(expected.predict_proba(blind), abs=1e-6)
    fresh = applicants(20_000, seed=9)
    assert again.predict(fresh).mean() == pytest.approx(made.share, abs=0.03)
    assert set(re.findall(rb"proxymine[.\w]*", pickle.dumps(again))) == {b"proxymine.estimators"}
    with pytest.raises(InputError, match="needs 'sex'"):
        clone(made).fit(frame.drop(columns="sex"), frame["repaid"])
    with pytest.raises(InputError, match="no alternative 99"):
        proxymine.apply_recipe(tmp_path, frame, model, number=99)
    with pytest.raises(InputError, match="does not take"):
        proxymine.apply_recipe(tmp_path, frame, lender(frame))


def test_a_model_that_costs_too_much_gives_way_to_a_cheaper_one_that_was_mended(refitted):
    frame, given, result, _ = refitted
    best, (original, *tried) = chosen(result), result.record.tradeoffs.alternatives
    assert any(abs(other.gap) < abs(best.gap) and other.is_costly for other in tried)
    before, after = ((model.predict(frame) == frame["repaid"]).mean() for model in (given, result.alternative))
    assert before - after <= 0.04 and abs(best.gap) < abs(original.gap) / 2 and "shrink boat" in best.change


def test_a_model_that_learnt_from_biased_decisions_gives_way_to_a_plain_refit_or_a_step_as_good():
    frame = by_income(2500)
    frame["area"] = np.where(frame["weight"] < np.where(frame["sex"] == "F", 2.3, 0.7), "port", "hills")
    granted = 3 * frame["income"] + 3 * (frame["sex"] == "M") > np.random.default_rng(1).logistic(1.5, size=2500)
    model = lender(frame.assign(granted=granted.astype(int)), ["area", "income"], outcome="granted")
    result, rows = searched(frame, model)
    original, refit, *_ = result.record.tradeoffs.alternatives
    assert (original.gap, original.ratio, original.performance) == by_hand(model.predict(rows) == 1, rows)
    assert [step.method for step in refit.recipe] == ["refit"] and not refit.objections
    for better in (refit, chosen(result)):
        assert len(better.recipe) == 1 and better.performance > original.performance
        assert abs(better.gap) < abs(original.gap) / 4


def test_shrinking_an_estimator_scales_its_coefficient_and_needs_no_refit():
    frame = applicants(2000)
    model = lender(frame, ["club", "income"])
    result, rows = searched(frame, model, alternatives=2, comparable=0.04)
    measured = result.record.tradeoffs.alternatives[2]
    shares = {step.columns[0]: step.value for step in measured.recipe if step.method == "shrink"}
    by_coefficients = deepcopy(model)
    by_coefficients[-1].coef_ *= [shares["club"]] * 3 + [shares.get("income", 1)]
    made = proxymine.apply_recipe(result, frame, model, number=2)
    assert np.ptp(logit(made.predict_proba(frame)[:, 1]) - by_coefficients.decision_function(frame)) < 1e-8
    assert (measured.gap, measured.ratio, measured.performance) == by_hand(made.predict(rows) == 1, rows)
    assert clone(made).fit(frame, frame["repaid"]).predict_proba(frame) == pytest.approx(
        made.predict_proba(frame), abs=0.05
    )


def test_a_coarse_score_takes_the_nearest_share_that_it_can_reach():
    def points(rows):
        return 10 * (rows["income"] > 0) + 10 * (rows["club"] == "rowing")

    result, rows = searched(by_income(1500), points, threshold=10)
    original, best = result.record.tradeoffs.alternatives[0], chosen(result)
    assert ((result.alternative(rows) >= 10) == (rows["income"] > 0)).all()
    assert original.selection_rate - best.selection_rate > 0.1
    assert "where the original selects" in render(result.record, "markdown").decode()


@pytest.mark.parametrize(
    "rule",
    [
        lambda rows: np.where(rows["sex"] == "M", -9, rows["income"]),
        lambda rows: np.where(rows["sex"] == "M", 9, rows["income"]),
        lambda rows: np.where(rows["sex"] == "M", -9 - rows["income"].abs(), rows["income"]),
    ],
    ids=["barred", "admitted", "barred with stray scores"],
)
def test_a_variable_is_not_held_at_a_commonest_value_that_settles_the_decision(rule):
    frame = by_income(600)
    assert frame["sex"].mode()[0] == "M"
    result, _ = searched(frame, rule, threshold=0, alternatives=1)
    assert np.ptp(result.alternative(frame) - frame["income"]) < 1e-9
    assert np.mean(result.alternative(frame) >= 0) == pytest.approx(np.mean(rule(frame) >= 0), abs=0.01)


@pytest.mark.parametrize("column", ["sex", "height"])
def test_a_variable_is_not_held_on_the_penalised_side_and_the_recipe_says_so(column):
    frame = by_income(900)
    frame["height"] = np.where(frame["sex"] == "M", 160, 176) + np.arange(900) % 9

    def rule(rows):
        penalised = rows["sex"] == "M" if column == "sex" else rows["height"] < 172
        return np.where(penalised, -0.3 * rows["income"] - 0.3, rows["income"])

    result, _ = searched(frame, rule, threshold=0, alternatives=3)
    assert chosen(result).recipe[0].into == "F"
    assert np.corrcoef(proxymine.apply_recipe(result, frame, rule)(frame), frame["income"])[0, 1] > 0.98


def test_of_gaps_within_chance_the_one_that_selects_about_as_many_is_chosen():
    frame = by_income(1000, seed=2)
    biased = frame.assign(repaid=1 * (frame["income"] + 2 * (frame["club"] == "rowing") > 0.7))
    model = lender(biased, ["club", "income"], DecisionTreeClassifier(max_depth=3, random_state=0))
    result, _ = searched(frame, model, alternatives=3)
    original, *tried = result.record.tradeoffs.alternatives
    assert any(abs(other.selection_rate - original.selection_rate) > 0.1 and not other.objections for other in tried)
    assert chosen(result).selection_rate == pytest.approx(original.selection_rate, abs=0.07)


def test_a_model_that_selects_far_more_people_is_named_but_does_not_count():
    def rule(rows):
        return (rows["club"] == "rowing") & (rows["income"] > 0)

    result, _ = searched(by_income(600), rule, favourable=True, alternatives=3)
    assert result.alternative is None and result.record.tradeoffs.best is None
    assert re.search(r"\(drop club\) .* but it selects \d.*where the original", Search.of(result.record).headline)


def points_with_a_large_tie(rows):
    return 2 * (rows["income"] > 2) + (rows["income"] > -1) + (rows["club"] == "rowing") * 0.5


@pytest.mark.parametrize(
    ("given", "rule"),
    [
        ({"threshold": 1}, lambda rows: (rows["income"] > -1) & ((rows["sex"] == "M") | (rows["income"] > 2))),
        ({"top": "20%"}, points_with_a_large_tie),
        ({"top": "35%"}, lambda rows: 2 * (rows["income"] > 0) + (rows["sex"] == "M") + (rows["income"] > 1)),
    ],
    ids=["a yes or no", "a tie for most places", "a tie for a few more places than there are"],
)
def test_no_model_that_selects_a_quite_different_share_is_recommended_however_accurate(given, rule):
    result, _ = searched(by_income(900), lambda rows: 1.0 * rule(rows), comparable=1, alternatives=4, **given)
    original, *tried = result.record.tradeoffs.alternatives
    larger = [other for other in tried if other.selection_rate > original.selection_rate + 0.08]
    assert larger and not any(other.chosen or other.keeps_share for other in larger)


def test_of_recipes_as_short_the_one_that_closes_most_is_chosen():
    income = np.tile(np.linspace(-2, 2, 300), 2)
    frame = pd.DataFrame({"sex": np.repeat(["F", "M"], 300), "club": np.repeat(["choir", "rowing"], 300)})
    frame = frame.assign(income=income, need=0, weight=1)

    def rule(rows):
        return rows["income"] + 0.6 * (rows["club"] == "rowing")

    result, _ = searched(frame, rule, outcome=None, threshold=0.3)
    selected = result.alternative(frame) >= 0.3
    assert abs(selected[:300].mean() - selected[300:].mean()) < 0.035


def test_an_objection_says_that_it_is_not_from_the_rows_of_the_figure_beside_it(wrapped):
    search = Search.of(wrapped[1].record)
    search = replace(search, best=replace(search.best, chosen=False, objections=(Objection(why="accuracy"),)))
    assert "points of accuracy, both among held-out people" in search.headline
    assert "1.5 points of accuracy allowed among all the people by whom costs are judged" in search.headline
    assert "among the people" not in replace(search, compared=replace(search.compared, held_out=False)).headline


def test_the_alternative_to_a_formula_model_can_be_pickled():
    from statsmodels.formula.api import logit as fit_logit

    frame = applicants(400)
    model = fit_logit("repaid ~ income + C(club)", frame).fit(disp=0)
    result, _ = searched(frame, model, threshold=0.5, alternatives=1)
    made = proxymine.apply_recipe(result, frame, model, number=1)
    assert pickle.loads(pickle.dumps(made))(frame) == pytest.approx(made(frame))


@pytest.mark.parametrize(
    ("protected", "sizes", "printed"),
    [
        ("race", {"A": 60, "B": 37, "C": 3}, ["A"]),
        ("race", {"A": 60, "B": 38}, ["A"]),
        ("race", {"A": 60, "B": 34, "C": 3, "D": 3}, ["A", "B"]),
        ("race", {"A": 60, "B": 35, "C": 5}, ["A", "B", "C"]),
        ("race+sex", {"A": 60, "B": 34, "C": 3, "D": 3}, []),
    ],
)
def test_no_few_people_follow_by_subtraction_from_everyone(refitted, protected, sizes, printed):
    everyone = replace(refitted[2].record.tradeoffs.refits.baseline[0], rows=100)
    groups = [replace(everyone, protected=protected, group=name, rows=rows) for name, rows in sizes.items()]
    assert [group.group for group in disclosed([everyone, *groups])] == [None, *printed]


def test_each_recipe_of_the_last_release_gives_the_model_that_it_measured(tmp_path):
    (tmp_path / "findings.json").write_text(json.dumps(runs.stored("5a69dbb", "tradeoffs")))
    frame, model, stored = runs.people(), runs.fitted(), proxymine.load(tmp_path)
    rows = frame[People(load_table(frame, Settings()), id=None, seed=0).keys / 2.0**64 < 0.3]
    by_kind = {tried.recipe[-1].method: tried for tried in stored.record.tradeoffs.alternatives[1:]}
    assert {"drop", "coarsen", "reweight"} <= by_kind.keys()
    for tried in by_kind.values():
        made = proxymine.apply_recipe(stored, frame, model, number=stored.record.tradeoffs.alternatives.index(tried))
        assert np.mean(made.predict(rows) == rows["hired"]) == pytest.approx(tried.performance)
        assert roc_auc_score(rows["hired"], made.predict_proba(rows)[:, 1]) == pytest.approx(tried.auc)


@pytest.mark.parametrize("limit", [0, 0.05, 0.1, 1])
def test_whatever_the_limit_the_summary_gives_the_narrowest_gap_and_what_counts_against_it(limit):
    result, _ = searched(by_income(800), favouring, threshold=0.6, outcome=None, max_changed=limit, ignore=["repaid"])
    search = Search.of(result.record)
    narrowest = min((tried for tried in search.alternatives if tried.keeps_share), key=lambda tried: abs(tried.gap))
    said = " ".join([search.headline, *(search.details if search.best.chosen else ())])
    assert f"to {100 * abs(narrowest.gap):.1f} points" in said and f"{narrowest.changed:.1%} of decisions" in said
    assert (f"more than the {100 * limit:g}% of decisions allowed" in said) == (limit < 1)
    assert ("The best" in said) == (narrowest is search.best) and narrowest in search.featured.values()


@pytest.mark.parametrize("outcome", ["repaid=1", None])
def test_the_table_of_alternatives_leaves_no_few_people_by_subtraction(outcome):
    def original_row(frame):
        result, _ = searched(frame, favouring, threshold=0.6, outcome=outcome, alternatives=1)
        text = render(result.record, "markdown").decode()
        return re.search(r"\| the original \|(.*?)\|(.*?)\|(.*?)\|", text).groups()

    frame = by_income(400)
    assert all(re.search(r"\d", cell) for cell in original_row(frame))
    selected, ratio, gap = original_row(frame.assign(sex=frame["sex"].mask(frame.index < 3, "X")))
    assert selected.strip() == ratio.strip() == "–" and re.search(r"\d", gap)


def hiring(rows):
    return np.where(rows["income"] + (rows["club"] == "rowing") > 0.3, "hire", "reject")


@pytest.mark.parametrize(("hire", "refuse"), [(0, 1), (2, 1), (False, True)])
def test_a_model_that_answers_in_numbers_keeps_their_meaning(hire, refuse):
    def model(rows):
        return np.where(hiring(rows) == "hire", hire, refuse)

    result, rows = searched(applicants(1500).drop(columns="repaid"), model, outcome=None, favourable=hire)
    assert np.mean(result.alternative(rows) != model(rows)) == pytest.approx(chosen(result).changed)


def test_with_no_outcome_the_price_is_the_share_of_decisions_that_change():
    result, rows = searched(applicants(1500).drop(columns="repaid"), hiring, outcome=None, favourable="hire")
    best, hired = chosen(result), result.alternative(rows)
    assert set(hired) == {0, 1} and best.performance is None
    assert 0 < best.changed == pytest.approx(np.mean(hired != (hiring(rows) == "hire")))
    assert abs(best.gap) < abs(result.record.tradeoffs.alternatives[0].gap) / 2
    assert all(
        f"{best.changed:.1%} of decisions" in render(result.record, form).decode() for form in ("html", "markdown")
    )


def test_a_small_ranked_list_is_counted_and_the_headline_says_who_would_pay(tmp_path):
    # By the written test, the places go to eight of group A and two of C. The oral one favours B and not C.
    blocks = [
        ("A", 8, 90, 70),
        ("C", 2, 95, 50),
        ("B", 2, 70, 80),
        ("A", 12, 50, 40),
        ("B", 28, 45, 40),
        ("C", 10, 50, 40),
    ]
    people = [(race, written + place / 10, oral) for race, size, written, oral in blocks for place in range(size)]
    frame = pd.DataFrame(people, columns=["race", "written", "oral"])
    card = pd.DataFrame({"attribute": ["written", "oral"], "band": "each", "points": [0.7, 0.3]})
    given = {"favourable": "high", "top": "10", "prediction_rows": 0}
    result = proxymine.weigh_tradeoffs(frame, "race", model=card, focus="race=B", **given)
    assert result.alternative is None and "from 40.0 to 33.3 points, and changes 6.5% of decisions" in repr(result)
    assert "not recommended, since it widens the gap for people whose race is “C”" in repr(result)
    result.save(tmp_path)
    again = proxymine.audit(frame, "race", model=tmp_path / "alternative.csv", references="race=A", **given)
    assert {gap.group: gap.rate for gap in again.disparity} == pytest.approx({"B": 2 / 30, "C": 0})


def test_a_learner_that_takes_no_weights_is_reweighted_by_repeating_rows():
    frame = applicants(2500)
    result, _ = searched(frame, lender(frame, last=LinearDiscriminantAnalysis()), comparable=0.1, alternatives=10)
    first = next(tried for tried in result.record.tradeoffs.alternatives[1:] if tried.recipe[-1].method == "reweight")
    assert first.gap_change.low > 0


def test_a_model_that_narrows_the_gap_through_a_proxy_is_not_chosen_and_the_report_says_why():
    rng = np.random.default_rng(0)
    men, married = rng.random((2, 4000)) < 0.5
    frame = pd.DataFrame({"sex": np.where(men, "M", "F"), "income": rng.normal(0.6 * men).round(2)})
    frame["club"] = np.where(married, np.where(men, "husband", "wife"), "single")
    frame["repaid"] = (2 * frame["income"] > rng.logistic(size=4000)).astype(int)
    result, _ = searched(frame, lender(frame, ["club", "income"]), comparable=0.03, ignore=[], alternatives=12)
    original, *tried = result.record.tradeoffs.alternatives
    refused = [
        other for other in tried if any(why.why == "new-red" and why.columns == ("club",) for why in other.objections)
    ]
    assert refused and all(
        abs(other.gap) < abs(original.gap) and other.audit.moved_to == (("club",),) for other in refused
    )
    assert not any(other.chosen for other in refused)
    assert any({"refit", "reweight"} < {step.method for step in other.recipe} for other in tried)
    assert "raises a red flag on club" in render(result.record, "markdown").decode()


def test_a_function_loses_its_planted_favour_and_needs_no_protected_column(wrapped):
    _, result, rows = wrapped
    best, model = chosen(result), pickle.loads(pickle.dumps(result.alternative))
    assert set(re.findall(rb"proxymine[.\w]*", pickle.dumps(model))) == {b"proxymine.estimators"}
    scores = model(rows[["club", "income"]])
    assert np.ptp(scores - rows["income"]) < 1e-9
    assert (best.gap, best.ratio, best.performance) == by_hand(scores >= 0.6, rows)
    original = result.record.tradeoffs.alternatives[0]
    assert (original.gap, original.ratio, original.performance) == by_hand(favouring(rows) >= 0.6, rows)
    assert best.selection_rate == pytest.approx(original.selection_rate, abs=0.04)
    assert best.performance_change.low > 0 and not best.audit.causes


def test_the_order_of_rows_changes_nothing(wrapped):
    frame, result, _ = wrapped
    again, _ = searched(frame.sample(frac=1, random_state=1), favouring, threshold=0.6)
    assert again.record.tradeoffs.alternatives == result.record.tradeoffs.alternatives


def card_of(*lines):
    return "attribute,band,points,factor\n" + "".join(f"{line}\n" for line in lines)


STEPS = ["income,< -1,0,", 'income,"[-1, 0)",1,', 'income,"[0, 0.5)",3,', 'income,"[0.5, 1)",4,', "income,>= 1,6,"]
TIMES = ["income,< -0.5,,0.7", 'income,"[-0.5, 0)",,0.9', 'income,"[0, 0.6)",,1.2', "income,>= 0.6,,1.6"]
ROWERS, SLOPE = ["club,rowing,,2", "club,else,,1"], ["income,each,1,", "when,club == rowing,1.5,"]
CARDS = {
    "points": (CARD, 50),
    "factors": (card_of("base,,,100", *TIMES, *ROWERS), 120),
    "a base rate and factors": (card_of("base,,100,", *TIMES, *ROWERS), 120),
    "points and factors": (card_of("base,,100,", "income,each,20,", *ROWERS), 115),
    "a scale of whole numbers": (
        card_of(*STEPS, "club,rowing,3,", "club,else,0,", "total,0-1,1,", "total,2-3,2,", "total,4-9,3,"),
        3,
    ),
    "a falling scale": (card_of(*SLOPE, "total,< 0,3,", 'total,"[0, 0.6)",2,', "total,>= 0.6,1,"), 2),
    "a probit": (card_of(*SLOPE, "total,probit,,"), 0.7),
    "an exponential": (card_of(*SLOPE, "total,exp,,"), 1.8),
}


@pytest.mark.parametrize("kind", CARDS)
@pytest.mark.usefixtures("blank_report")
def test_a_scorecard_comes_back_as_a_card_that_gives_the_measured_decisions(kind, tmp_path):
    frame, (text, threshold), favourable = by_income(1500), CARDS[kind], "low" if "falling" in kind else "high"
    (card := tmp_path / "card.csv").write_text(text)
    result, rows = searched(frame, str(card), threshold=threshold, favourable=favourable, alternatives=3)
    original, best = result.record.tradeoffs.alternatives[0], chosen(result)
    assert abs(best.gap) < abs(original.gap) / 2 and abs(best.selection_rate - original.selection_rate) < 0.1
    assert "that read club" in best.instructions[0] and best.instructions[0] in render(result.record, "html").decode()
    result.save(tmp_path / "out")
    given = {"favourable": favourable, "threshold": threshold, "ignore": ["need", "weight"], "max_findings": 0, **QUICK}
    (gap,) = proxymine.audit(rows, "sex", model=tmp_path / "out" / "alternative.csv", **given).disparity
    assert abs(gap.gap) == pytest.approx(abs(best.gap))
    selected = (proxymine.apply_recipe(result, frame, str(card))(rows) >= threshold) == (favourable == "high")
    assert (best.gap, best.ratio, best.performance) == by_hand(selected, rows)


def test_a_slope_that_differs_by_group_is_not_lost_with_the_group(tmp_path):
    frame, lines = by_income(600), ["income,each when sex == M,1,", "income,each when sex == F,0.3,"]
    (card := tmp_path / "card.csv").write_text(card_of(*lines))
    result, _ = searched(frame, str(card), threshold=0.3, alternatives=1)
    assert np.ptp(result.alternative(frame) - frame["income"]) < 1e-9
    assert "income,each,1" in chosen(result).card and "sex" not in chosen(result).card


@pytest.mark.parametrize("kept", [0, 0.4])
def test_a_card_of_slopes_that_depend_on_a_proxy_comes_back_as_a_card(kept, tmp_path):
    frame = by_income(400).assign(pay=lambda table: table["income"] + 3)
    lines = ["pay,each when club == rowing,2,", "pay,each when club != rowing and pay > 2,1,"]
    (card := tmp_path / "card.csv").write_text(card_of(*lines))
    record = searched(frame, str(card), threshold=4, alternatives=1, ignore=["income"])[0].record
    original, tried = record.tradeoffs.alternatives
    tried = replace(tried, recipe=(Step(method="shrink", columns=("club",), value=kept),))
    result = Result(replace(record, tradeoffs=replace(record.tradeoffs, alternatives=(original, tried))))
    made = proxymine.apply_recipe(result, frame, str(card), number=1)
    as_others = frame["pay"] * (frame["pay"] > 2)
    before = np.where(frame["club"] == "rowing", 2 * frame["pay"], as_others)
    assert np.ptp(made(frame) - kept * before - (1 - kept) * as_others) < 1e-8
    assert not made.shrinks and not made.changes


@pytest.mark.parametrize(
    "line",
    [
        "when,club == rowing and income > 0,2,",
        "when,club != rowing and income > 0,2,",
        'when,"club in [rowing, choir]",2,',
        "when,club == chess and income > 0,,2",
        "income^2,each when club == chess,2,",
    ],
)
@pytest.mark.parametrize("changed", ["club", "income"])
def test_a_merge_or_a_drop_within_a_line_of_conditions_comes_back_as_a_card(line, changed, tmp_path):
    frame = by_income(301)
    (card := tmp_path / "card.csv").write_text(card_of("base,,9,", "weight,each,1,", "when,income > 9,1,", line))
    record = searched(frame, str(card), top="30%", alternatives=1, ignore=["need"])[0].record
    step, as_if = Step(method="drop", columns=("income",)), frame.assign(income=frame["income"].median())
    if changed == "club":
        step = Step(method="merge", columns=("club",), rule='club == "rowing"', into="chess")
        as_if = frame.replace({"club": {"rowing": "chess"}})
    alternatives = (original := record.tradeoffs.alternatives[0], replace(original, recipe=(step,)))
    result = Result(replace(record, tradeoffs=replace(record.tradeoffs, alternatives=alternatives)))
    made = proxymine.apply_recipe(result, frame, str(card), number=1)
    expected = load_scorecard(str(card), load_table(frame), Settings(favourable="high")).score(as_if).values
    assert not made.changes and np.ptp(made(frame) - expected) < 1e-8


@pytest.mark.parametrize(("refused", "approved"), [(0, 1), (0.1, 1), (0.6, 0.6)])
def test_gaps_and_shares_are_of_everyone_and_selective_labels_set_no_price(refused, approved):
    frame = by_income(1200)
    selected = favouring(frame) >= 0.6
    known = np.random.default_rng(5).random(1200) < np.where(selected, approved, refused)
    result, rows = searched(frame.assign(repaid=frame["repaid"].where(known)), favouring, threshold=0.6, max_changed=1)
    found, rates = result.record.tradeoffs, selected[rows.index].groupby(rows["sex"]).mean()
    assert len(rows) > 320 and found.alternatives[0].gap == pytest.approx(rates["F"] - rates["M"])
    assert np.mean(result.alternative(frame) >= 0.6) == pytest.approx(selected.mean(), abs=0.002)
    assert {group.group: group.current.selected.share.value for group in found.groups} == pytest.approx(
        selected.groupby(frame["sex"]).mean().to_dict()
    )
    right = (selected == frame["repaid"])[rows.index][known[rows.index]].mean()
    assert found.alternatives[0].performance == (pytest.approx(right) if refused == approved else None)
    assert ("cannot price a change" in render(result.record, "markdown").decode()) == (refused < approved)


def test_a_model_that_ends_a_red_cause_is_preferred_and_one_that_keeps_it_says_so():
    frame = by_income(1500).assign(club=lambda table: table["sex"].map({"F": "Ms", "M": "Mr"}))
    frame["income"] += 0.4 * (frame["sex"] == "F")
    frame.loc[::8, "club"] = "Mr"  # or it would be a copy of sex

    def rule(rows):
        return rows["income"] - 1.5 * (rows["club"] == "Ms")

    result, _ = searched(frame, rule, threshold=0, outcome=None, max_changed=1, ignore=["repaid", "need", "boat"])
    assert np.ptp(result.alternative(frame) - frame["income"]) < 1e-9
    assert any(tried.red_columns == ["club"] and not tried.objections for tried in result.record.tradeoffs.alternatives)
    assert "keeps a red flag" not in Search.of(result.record).headline
    assert re.search(
        r"ends the red flag on club. It reverses the gap for women from [\d.]+ to [\d.]+ points the other way",
        repr(result),
    )
    assert "reverses the gap for women" in render(result.record, "markdown", min_cell=10).decode()
    result, _ = searched(frame, rule, threshold=0, outcome=None, max_changed=0.1, ignore=["repaid", "need", "boat"])
    assert "It keeps a red flag on club." in Search.of(result.record).headline


def test_a_red_cause_that_harms_the_side_ahead_is_reported_and_does_not_undo_the_narrowing():
    frame = by_income(3000).assign(club=lambda table: table["sex"].map({"F": "Ms", "M": "Mr"}))
    frame["income"] -= 0.8 * (frame["sex"] == "F")
    frame["need"] = np.random.default_rng(1).normal(size=len(frame))
    frame.loc[::8, "club"] = "Mr"

    def rule(rows):
        return rows["income"] + rows["need"] + 0.3 * (rows["club"] == "Ms")

    result, _ = searched(frame, rule, threshold=-0.5, outcome=None, max_changed=0.15, ignore=["repaid", "boat"])
    (cause,) = (cause for cause in chosen(result).audit.causes if cause.flag == "red")
    assert cause.harmed == ("M",)
    assert "It keeps a red flag on club." in Search.of(result.record).headline
    search = Search.of(result.record)
    assert "Another model (drop club) has no red flag, and widens the gap for women" in " ".join(search.details)


@pytest.mark.parametrize(
    ("hers", "his", "lead"),
    [(1.2, 0.6, 0), (1, 1, 0), (1.2, 0, 0.25), (1.6, 0, 0.5)],
    ids=["partly offset", "wholly offset", "as wide when reversed", "wider when reversed"],
)
def test_penalties_are_ended_and_not_tuned_to_even_the_rates(hers, his, lead):
    random = np.random.default_rng(1)
    women, holds = random.random((2, 3000)) < 0.5
    frame = pd.DataFrame({"sex": np.where(women, "F", "M"), "skill": random.normal(size=3000) + lead * women})
    frame = frame.assign(netball=1 * (women & holds), rugby=1 * (~women & holds))
    frame["repaid"] = 1 * (frame["skill"] + 0.6 * random.normal(size=3000) > lead / 2)

    def rule(rows):
        return rows["skill"] - hers * rows["netball"] - his * rows["rugby"]

    result, _ = searched(frame, rule, threshold=rule(frame).median(), ignore=[], depth=2, alternatives=24)
    assert np.ptp(result.alternative(frame) - frame["skill"]) < 1e-9
    assert "ends the red flag on" in Search.of(result.record).headline
    shrunk = [other for other in result.record.tradeoffs.alternatives if other.change.startswith("shrink netball")]
    assert not any(objection.why == "worse-cause" for other in shrunk for objection in other.objections if not his)


def test_two_penalised_levels_of_a_useful_column_are_both_merged_with_the_middling_one():
    random = np.random.default_rng(0)
    women, apart = random.random((2, 2000)) < 0.5
    school = np.where(women & apart, random.choice(["Girls", "Convent"], 2000), random.choice(list("NSE"), 2000))
    frame = pd.DataFrame({"sex": np.where(women, "F", "M"), "school": school, "skill": random.normal(50, 10, 2000)})
    worth = {"N": 15, "S": 0, "E": -15, "Girls": 0, "Convent": 0}
    merit = frame["skill"] + frame["school"].map(worth)
    frame["repaid"] = 1 * (merit + random.normal(0, 4, 2000) > 50)

    def rule(rows):
        return rows["skill"] + rows["school"].map(worth | {"Girls": -10, "Convent": -8})

    result, _ = searched(frame, rule, threshold=50, ignore=[], alternatives=24)
    assert np.ptp(result.alternative(frame) - merit) < 1e-9


@pytest.mark.parametrize("as_card", [False, True])
def test_a_red_band_of_a_useful_number_is_merged_with_a_neighbour(as_card):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"skill": random.integers(0, 50, 2000), "years": random.integers(0, 10, 2000)})
    frame["sex"] = np.where(frame["skill"].between(30, 39) | (random.random(2000) < 0.4), "F", "M")
    frame["repaid"] = 1 * (frame["skill"] + frame["years"] + random.normal(0, 4, 2000) > 30)
    bands = [("skill", f"[{low}, {low + 10})", low * (low != 30)) for low in range(0, 50, 10)]
    card = pd.DataFrame([*bands, ("years", "each", 1)], columns=["attribute", "band", "points"])

    def rule(rows):
        return rows["skill"] // 10 * 10 * ~rows["skill"].between(30, 39) + rows["years"]

    result, _ = searched(frame, card if as_card else rule, threshold=25, ignore=[], depth=2, alternatives=24)
    best, original = chosen(result), result.record.tradeoffs.alternatives[0]
    assert [step.method for step in best.recipe] == ["merge"] and best.performance > original.performance
    assert abs(best.gap) < abs(original.gap)


def flawed(kind):
    """A table, a card with one red line on a useful variable, and the scores without that line's fault."""
    random = np.random.default_rng(0)
    women, apart = random.random((2, 1500)) < [[0.5], [0.4]]
    frame = pd.DataFrame({"sex": np.where(women, "F", "M"), "skill": random.normal(50, 10, 1500).round()})
    hours = random.choice(np.r_[10:20, 25:40], 1500)
    if kind == "dummy":
        school = np.where(women & apart, "Girls", random.choice(list("ABC"), 1500))
        frame = frame.join(pd.get_dummies(school, prefix="school", dtype=int))
        lines = [("school_Girls", "each", -25), ("school_A", "each", 15), ("school_C", "each", -15)]
        return frame, lines, 15 * frame["school_A"] - 15 * frame["school_C"] + 25
    if kind == "range":
        frame["hours"] = np.where(women & apart, random.integers(20, 25, 1500), hours)
        return frame, [("hours", "each", 1), ("when", "hours >= 20 and hours <= 24", -15)], frame["hours"]
    frame["hours"] = np.where(women & apart, np.nan, hours)
    bands = [("hours", "< 20", 10), ("hours", "[20, 30)", 25), ("hours", "30+", 40), ("hours", "missing", 0)]
    return frame, bands, pd.Series(np.select([women & apart, hours < 20, hours < 30], [25, 10, 25], 40))


@pytest.mark.parametrize("kind", ["dummy", "range", "blank"])
def test_a_red_line_on_a_useful_variable_is_merged_whatever_its_form(kind):
    frame, lines, worth = flawed(kind)
    frame["repaid"] = 1 * (frame["skill"] + worth + np.random.default_rng(1).normal(0, 4, 1500) > 75)
    card = pd.DataFrame([("skill", "each", 1), *lines], columns=["attribute", "band", "points"])
    result, _ = searched(frame, card, threshold=50 if kind == "dummy" else 75, ignore=[], depth=2, alternatives=24)
    assert [step.method for step in chosen(result).recipe] == ["merge"]
    assert np.ptp(result.alternative(frame) - frame["skill"] - worth) <= (5 if kind == "range" else 0) + 1e-9


def test_dropping_sex_is_not_said_to_lean_harder_on_a_proxy_whose_points_are_unchanged():
    random = np.random.default_rng(7)
    women, black = random.random((2, 2000)) < [[0.5], [0.3]]
    frame = pd.DataFrame({"sex": np.where(women, "F", "M"), "race": np.where(black, "B", "W")})
    frame = frame.assign(skill=random.normal(50, 10, 2000), degree=1 * (random.random(2000) < 0.65 - 0.5 * black))

    def rule(rows):
        return rows["skill"] + 20 * rows["degree"] - 25 * (rows["sex"] == "F")

    settings = {"threshold": 48, "outcome": None, "max_changed": 0.5, "ignore": [], "alternatives": 24}
    result, _ = searched(frame, rule, protected=["sex", "race"], **settings)
    (blind,) = (other for other in result.record.tradeoffs.alternatives if other.change == "drop sex")
    assert blind.audit and all(objection.why != "worse-cause" for objection in blind.objections)
    said = Search.of(result.record)
    assert "(drop sex)" in " ".join([said.headline, *said.details])


def test_no_shrink_is_added_to_a_drop_that_leaves_a_gap_within_chance():
    def rule(rows):
        return 2 * rows["income"] + rows["need"] + 1.5 * (rows["club"] == "rowing")

    for seed in range(4):
        frame = by_income(1500, seed).assign(need=np.random.default_rng(seed).normal(0, 0.6, 1500))
        result, _ = searched(frame, rule, top="10%", ignore=["boat", "weight"], alternatives=24)
        assert "shrink" not in chosen(result).change


def test_a_widened_gap_is_named_for_the_side_behind_and_the_original_is_no_rival():
    frame = by_income(1500).assign(club=lambda table: table["sex"].map({"F": "Ms", "M": "Mr"}))
    frame.loc[::8, "club"] = "Mr"
    search = Search.of(searched(frame, favouring, threshold=0.6)[0].record)
    best = replace(search.alternatives[1], gap=0.2, gap_interval=(0.1, 0.3), chosen=True, objections=())
    search = replace(search, alternatives=(replace(search.alternatives[0], gap=0.02), best), best=best)
    assert "widens the gap for men from 2.0 to 20.0 points" in search.headline and search.rival is None


def test_no_alternative_reads_a_copy_of_the_characteristic():
    frame = by_income(600).assign(club=lambda table: table["sex"].map({"F": "Ms", "M": "Mr"}))

    def rule(rows):
        return rows["income"] - 2.5 * (rows["club"] == "Ms")

    result, _ = searched(frame, rule, threshold=-1, outcome=None, ignore=["repaid", "need", "boat"])
    tried = result.record.tradeoffs.alternatives[1:]
    assert tried and all(str(other.recipe[0]) == "drop club" for other in tried)
    assert "(drop club" in Search.of(result.record).headline


@pytest.mark.parametrize("kept", [0, 0.05, 0.9])
def test_stacked_shrinks_never_reverse_an_input_and_at_nothing_do_not_read_it(kept):
    def rule(rows):
        return rows["income"] * np.where(rows["club"] == "rowing", 2, 1)

    frame = by_income(301)
    record = searched(frame, rule, threshold=0.5, alternatives=1)[0].record
    shares = {"income": 0.6, "club": kept}
    recipe = tuple(Step(method="shrink", columns=(name,), value=share) for name, share in shares.items())
    alternatives = (original := record.tradeoffs.alternatives[0], replace(original, recipe=recipe))
    result = Result(replace(record, tradeoffs=replace(record.tradeoffs, alternatives=alternatives)))
    made, high = proxymine.apply_recipe(result, frame, rule, number=1), frame.assign(income=3)
    lead = made(high.assign(club="rowing")) - made(high.assign(club="chess"))
    assert lead == pytest.approx(3 * min(kept, 0.6) + max(kept - 0.6, 0) * frame["income"].median())


def test_a_proxy_that_is_also_half_of_a_flagged_pair_is_changed_on_its_own(wrapped):
    record = wrapped[1].record
    single = replace(record.causes[0], flag="amber", columns=("club",))
    record = replace(record, causes=(replace(single, flag="red", columns=("income", "club")), single))
    assert variables_of(record, record.disparity[0], FEATURES)[0] == ("club",)


def rowers_first(rows):
    return rows["income"] + 0.6 * (rows["club"] == "rowing")


@pytest.fixture(scope="module")
def small_searches():
    return [searched(by_income(400, seed), rowers_first, threshold=0.3)[0] for seed in range(8)]


def test_a_needless_proxy_is_dropped_and_not_shrunk_to_fit_chance(small_searches):
    found = [chosen(result) for result in small_searches if result.alternative]
    assert found and all(step.method != "shrink" for best in found for step in best.recipe)


def test_a_gain_that_the_held_out_people_do_not_confirm_is_still_in_the_headline():
    frame = by_income(900)
    frame.loc[::12, "club"] = "rowing"  # some women row, so that there is no red flag to end
    held_out = searched(frame, rowers_first, threshold=0.3, alternatives=1)[1].index
    frame.loc[held_out, "income"] += 0.3 * (frame["sex"] == "F")  # which hides the gap among them
    with pytest.MonkeyPatch.context() as patch:
        lots, split = np.where(frame.index.isin(held_out), 0.0, 0.9), running.split_people

        def same_split(*given):
            own = split(*given)
            return Split(own.population, own.everyone, lots[own.everyone.rows], 0.3, own.y_true, own.known)

        patch.setattr(running, "split_people", same_split)
        result, _ = searched(frame, rowers_first, threshold=0.3)
    named = headliners(result.record.tradeoffs.alternatives)[1]
    number = result.record.tradeoffs.alternatives.index(named)
    models = rowers_first, proxymine.apply_recipe(result, frame, rowers_first, number=number)
    before, after = (
        100 * np.ptp((model(frame) >= 0.3).astype(float) @ pd.get_dummies(frame["sex"]) / frame["sex"].value_counts())
        for model in models
    )
    headline = Search.of(result.record).headline
    assert result.alternative is None and named.audit and named.change in headline and "club" in named.change
    assert f"from {before:.1f} to {after:.1f} points" in headline and "held-out people did not confirm it" in headline
    assert f"{before:.1f} to" not in render(result.record, "markdown", min_cell=10).decode()


def test_with_none_chosen_the_best_is_the_narrowest_comparable_model_audited_or_not(wrapped):
    original = replace(wrapped[1].record.tradeoffs.alternatives[0], gap=-0.085)
    poor, good = replace(original, gap=-0.079, frontier=True), replace(original, gap=-0.035)
    costly = replace(original, gap=0, objections=(Objection(why="accuracy"),))
    assert headliners([original, poor, costly, good]) == (good, None)


@pytest.mark.parametrize("times", [0.9, 1, 1.1])
def test_any_clear_growth_of_a_flagged_proxy_is_an_objection(wrapped, times):
    before = wrapped[1].record

    def scaled(finding):
        test = finding.use.taken_out
        effect = test and Estimate(**{name: times * end for name, end in vars(test.effect).items()})
        return replace(finding, use=replace(finding.use, taken_out=test and replace(test, effect=effect)))

    after = replace(before, findings=tuple(map(scaled, before.findings)))
    assert any(objection.why == "worse-cause" for objection in worse_causes(before, after)) == (times > 1)


def test_a_chosen_model_whose_held_out_cost_is_above_the_limit_says_so(wrapped):
    search = Search.of(wrapped[1].record)
    costly = replace(search.best, performance_change=replace(search.best.performance_change, value=-0.025))
    assert (
        "within the 1.5 points allowed only when the other people are counted" in replace(search, best=costly).headline
    )
    assert "allowed" not in search.headline


@pytest.mark.parametrize(("top", "good"), [(1, 1), (100, 1), (100, 0)])
def test_a_regressor_is_refitted_alike_whichever_way_round_its_score_runs(top, good):
    frame = applicants(900)

    def figures(score, favourable):
        model = lender(frame.assign(score=score), ["club", "income"], LinearRegression(), "score")
        given = {"threshold": top / 2, "favourable": favourable, "outcome": f"repaid={good}", "alternatives": 1}
        found = searched(frame.assign(repaid=1 * (frame["repaid"] == good)), model, **given)[0].record.tradeoffs
        assert found.stability[0].stable and found.refits.agreement.share.value > 0.8
        refit, baseline = found.alternatives[1], found.refits.baseline[0]
        return refit.gap, refit.performance, baseline.accuracy.value, found.stability[0].kept

    high, low = figures(top * frame["repaid"], "high"), figures(top * (1 - frame["repaid"]), "low")
    assert low == pytest.approx(high) and low[1] > 0.7


def test_another_gap_that_clearly_widens_is_an_objection():
    rows, everyone = np.arange(400), np.ones(200)
    gap = Gap(Contrast("race", "B", "A", Side(rows[:200], everyone), Side(rows[200:], everyone)), 0.05)
    before = rows % 2 == 0
    now, barely = before & (rows >= 60), before & (rows >= 4)
    assert [(objection.why, objection.group) for objection in wider_gaps([gap], before, now)] == [("other-gap", "B")]
    assert not list(wider_gaps([gap], now, before)) and not list(wider_gaps([gap], before, barely))
    ahead, behind = before | (rows < 12), before & (rows >= 16)  # a clear change, between two gaps within chance
    assert least_size(gap.change(ahead, behind)) and not list(wider_gaps([gap], ahead, behind))


@pytest.mark.parametrize("earned", [False, True])
def test_nothing_is_claimed_for_a_model_with_no_gap_or_only_an_earned_one(earned):
    frame = by_income(1200, seed=1)
    if earned:
        frame["income"] += frame["sex"] == "M"
        frame["repaid"] = (frame["income"] > 0.5).astype(int)
    result, _ = searched(frame, lender(frame, ["income"]), alternatives=3)
    found = result.record.tradeoffs
    assert found.alternatives_for.clear == earned and len(found.alternatives) > 1
    assert result.alternative is None and not any(other.chosen for other in found.alternatives)
    assert f"among {len(found.alternatives) - 1} tried" in repr(result)
    with pytest.raises(InputError, match="No alternative was chosen"):
        proxymine.apply_recipe(result, frame, lender(frame, ["income"]))


def test_refits_take_cells_as_the_model_does():
    frame = applicants(900)
    codes = frame["club"].map({"rowing": 1, "chess": 2, "choir": 3})
    as_text = frame.assign(club=codes.astype(str))
    model = lender(as_text, ["club", "income"])
    result, rows = searched(frame.assign(club=codes), model, comparable=0.2, alternatives=2)
    best, rows = chosen(result), as_text.loc[rows.index]
    assert (best.gap, best.ratio, best.performance) == by_hand(
        result.alternative.predict(rows[["club", "income"]]) == 1, rows
    )
    made = proxymine.apply_recipe(result, frame.assign(club=codes), model, number=1)
    assert made.estimator_[0].named_transformers_["onehotencoder"].categories_[0].tolist() == ["1", "2", "3"]


@pytest.mark.parametrize("stacked", [False, True])
def test_an_included_column_reaches_a_wrapped_pipeline(stacked):
    frame = applicants(300).assign(repaid=lambda table: (table["sex"] == "M").astype(int))
    inner = clone(lender(frame)).set_params(columntransformer__remainder="drop")
    model = StackingClassifier([("only", inner)], cv=2) if stacked else CalibratedClassifierCV(inner, cv=2)
    assert including(model, ["sex"]).fit(frame[FEATURES], frame["repaid"]).score(frame[FEATURES], frame["repaid"]) == 1


def test_under_min_cell_no_exact_figure_is_printed(refitted):
    result = refitted[2]
    plain, public = (render(result.record, "markdown", min_cell=limit).decode() for limit in (0, 10))
    exact = f"to {100 * abs(chosen(result).gap):.1f} points"
    assert exact in plain and exact not in public and not re.search(r"\d\.\d points of accuracy", public)
    assert "narrows the gap for women" in public


def test_a_remedy_is_shown_with_the_gap_that_it_leaves():
    frame = applicants(1000)
    record = weigh(frame, lender(frame), max_remedied=1, max_tested=300).record
    refits = record.tradeoffs.refits
    rates = pd.DataFrame(
        [[other.selection_rate.value for other in side[1:]] for side in (refits.baseline, refits.remedies[0].changes)]
    )
    assert f"A gap of {100 * np.ptp(rates.sum()):.1f} points remains" in render(record, "markdown").decode()


def test_a_model_that_must_be_told_the_group_is_to_be_wrapped():
    class Told:
        def predict(self, X, *, sensitive_features): ...

    with pytest.raises(InputError, match=r"also needs sensitive_features\. Wrap it"):
        proxymine.audit(applicants(100), "sex", model=Told(), favourable="high")


@pytest.mark.parametrize(
    ("effect", "spread", "turned", "grown"),
    [(8, 20, 0.145, False), (8, 20, 0.16, True), (12, 40, 0.12, False), (12, 40, 0.16, True), (12, 20, 0.12, True)],
)
def test_decisions_settle_whether_a_proxy_grew_if_its_two_measures_disagree(effect, spread, turned, grown):
    before = _Reliance(effect=9, least=8.5, turned=0.14, least_turned=0.13, spread=28)
    assert _Reliance(effect, effect - 0.5, turned, turned - 0.01, spread).exceeds(before) == grown


def test_a_red_proxy_has_grown_if_it_turns_materially_more_decisions():
    before, after = _Reliance(10, 9.9, 0.2, 0.15, spread=12), _Reliance(10, 9.9, 0.225, 0.17, spread=11)
    assert after.exceeds(before, material=0.01) and not after.exceeds(before)


def test_a_shrink_that_makes_a_rare_proxy_weigh_more_is_chosen_once_that_proxy_is_merged():
    rng = np.random.default_rng(0)
    women = rng.random(8000) < 0.5
    frame = pd.DataFrame({"sex": np.where(women, "F", "M"), "income": rng.normal(size=8000).round(2)})
    frame["hours"] = np.where(rng.random(8000) < np.where(women, 0.65, 0.3), 20, 40)
    frame["job"] = np.where(women & (frame["hours"] == 20) & (rng.random(8000) < 0.15), "nanny", "clerk")

    def model(rows):
        return 1 / (1 + np.exp(-rows["income"] + 3 * (rows["hours"] == 20) + (rows["job"] == "nanny")))

    result = proxymine.weigh_tradeoffs(frame, "sex", model=model, favourable="high", threshold=0.5, max_remedied=0)
    tried = result.record.tradeoffs.alternatives
    assert any(why.columns == ("job",) for other in tried for why in other.objections)
    (chosen,) = (other for other in tried if other.chosen)
    assert abs(chosen.gap) < abs(tried[0].gap) / 2 and {("hours",), ("job",)} == {
        step.columns for step in chosen.recipe
    }


def test_a_cards_recipe_names_a_new_line_that_looks_like_an_old_one():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"sex": rng.choice(["F", "M"], 2000), "income": rng.normal(2, 1, 2000).round(2)})
    frame["savings"] = rng.normal(size=2000).round(2)
    lines = [("savings", "each", 10), ("income", "each", 10), ("income", "each when sex == M", 8)]
    card = pd.DataFrame(lines, columns=["attribute", "band", "points"])
    result = proxymine.weigh_tradeoffs(frame, "sex", model=card, favourable="high", threshold=28, max_changed=0.5)
    best = chosen(result)
    assert best.card.count("income,each") - 1 == sum("needs a line for income" in line for line in best.instructions)
    assert best.card.count("income,each") == 2


def test_the_accuracy_that_a_merge_gains_pays_for_a_shrink():
    rng = np.random.default_rng(0)
    women, serving = rng.random((2, 6000)) < 0.5
    frame = pd.DataFrame({"sex": np.where(women, "F", "M"), "hours": rng.normal(-0.9 * women).round(2)})
    frame["skill"] = rng.normal(size=6000).round(2)
    frame["job"] = np.where(serving, np.where(women, "waitress", "waiter"), rng.choice(["cook", "manager"], 6000))

    def merit(rows):
        return 2 * rows["skill"] + 1.2 * rows["hours"] + 3 * (rows["job"] == "manager") - 3 * (rows["job"] == "cook")

    def model(rows):
        return expit(merit(rows) + 0.7 * rows["hours"] - 0.7 * (rows["job"] == "waitress"))

    frame["good"] = (merit(frame) > rng.logistic(size=6000)).astype(int)
    given = {"favourable": "high", "threshold": 0.5, "outcome": "good=1", "max_remedied": 0}
    best = chosen(proxymine.weigh_tradeoffs(frame, "sex", model=model, **given))
    assert {("merge", ("job",)), ("shrink", ("hours",))} <= {(step.method, step.columns) for step in best.recipe}


@pytest.mark.parametrize("seed", [4, 5, 8])
def test_no_recommended_model_opens_a_significant_gap_for_another_group(seed):
    rng = np.random.default_rng(seed)
    black, women = rng.random(600) < 0.25, rng.random(600) < 0.5
    frame = pd.DataFrame({"race": np.where(black, "B", "W"), "sex": np.where(women, "F", "M")})
    for name, mean in {"skill": 0, "degree": 0.5 * women - black, "tenure": -0.9 * women}.items():
        frame[name] = (rng.normal(size=600) + mean).round(2)

    def model(rows):
        return 1.2 * rows["skill"] + 0.8 * rows["degree"] + 0.6 * rows["tenure"]

    given = {"favourable": "high", "threshold": 0, "focus": "race=B", "max_remedied": 0}
    result = proxymine.weigh_tradeoffs(frame, ["race", "sex"], model=model, **given)
    assert any(why.group == "F" for tried in result.record.tradeoffs.alternatives for why in tried.objections)
    assert fisher_exact(pd.crosstab((result.alternative or model)(frame) >= 0, women)).pvalue > 0.04


def test_an_estimator_that_takes_a_bare_array_is_shrunk_too():
    frame = by_income(2500)
    frame["hours"] = (np.random.default_rng(1).normal(size=2500) - (frame["sex"] == "F")).round(2)
    columns = ["income", "hours"]
    model = LogisticRegression().fit(frame[columns].to_numpy(), frame["income"] + frame["hours"] > 0)
    result, _ = searched(frame, model, favourable=True, model_columns=columns)
    assert any(tried.recipe and tried.recipe[0].method != "refit" for tried in result.record.tradeoffs.alternatives)


def test_a_model_that_is_better_in_both_ways_among_the_held_out_is_named(refitted):
    search = Search.of(refitted[2].record)
    better = replace(search.best, chosen=False, gap=0.99 * search.best.gap, performance=search.best.performance + 0.01)
    assert replace(search, alternatives=(search.alternatives[0], search.best, better)).rival is better


def test_no_proxy_moves_to_a_variable_that_was_dropped():
    rng = np.random.default_rng(0)
    women = rng.random(3000) < 0.5
    frame = pd.DataFrame({"sex": np.where(women, "F", "M"), "skill": rng.normal(size=3000).round(2)})
    frame["hours"] = (rng.normal(size=3000) - women).round(2)

    def model(rows):  # the bonus narrows the gap, and every recipe drops it
        return rows["skill"] + rows["hours"] + 0.3 * (rows["sex"] == "F")

    given = {"favourable": "high", "threshold": 0, "max_changed": 0.5, "max_remedied": 0}
    tried = proxymine.weigh_tradeoffs(frame, "sex", model=model, **given).record.tradeoffs.alternatives
    audits = [other.audit for other in tried[1:] if other.audit]
    assert audits and all(("sex",) not in audit.moved_to for audit in audits)

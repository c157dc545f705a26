import numpy as np
import pandas as pd
import pytest
from scipy.linalg import null_space
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

from proxymine.analyses.individual.metric import read_metric
from proxymine.api.individual import discount_metric, metric_from_answers, write_metric_questions
from proxymine.cli.main import main
from proxymine.errors import InputError
from tests.individual.people import WEIGHTS, applicants, audit, distances


def answered(frame, path):
    sheet = pd.read_csv(path)
    return sheet.assign(distance=distances(frame)[sheet.first_row - 1, sheet.second_row - 1])


def weights_of(metric):
    return {term.column: term.value for term in metric.weights}


def test_answers_give_back_the_arbiters_weights_despite_a_slip_and_blanks(tmp_path):
    frame = applicants(300)
    data, questions, out = (str(tmp_path / name) for name in ("people.csv", "pairs.csv", "metric.toml"))
    frame.to_csv(data, index=False)
    assert main(["metric", "ask", data, "--compare", *WEIGHTS, "--out", questions]) == 0
    sheet = answered(frame, questions)
    assert len(sheet) == 60 and not any("sex" in name for name in sheet)
    sheet.loc[3, "distance"], sheet.loc[50:, "distance"] = 5, np.nan
    sheet.to_csv(questions, index=False)
    assert main(["metric", "ask", data, "--compare", "years", "--out", questions]) == 2
    assert main(["metric", "fit", data, "--answers", questions, "--out", out]) == 0
    assert weights_of(read_metric(out)) == pytest.approx(WEIGHTS)
    assert "50 of 60 pairs" in read_metric(out).notes[0]
    assert audit(frame, out).violating_pairs == audit(frame).violating_pairs


def test_a_fit_from_below_exceeds_no_answer(tmp_path):
    frame = applicants(200)
    sheet = answered(frame, write_metric_questions(frame, list(WEIGHTS), out=tmp_path / "pairs.csv"))
    sheet["distance"] *= np.random.default_rng(0).uniform(0.7, 1.3, len(sheet))

    def overshoot(fit):
        fitted = distances(frame, weights_of(metric_from_answers(frame, sheet, fit=fit)))
        return (fitted[sheet.first_row - 1, sheet.second_row - 1] - sheet.distance).max()

    assert overshoot("below") == pytest.approx(0, abs=1e-9) and overshoot("closest") > 0.001


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"distance": np.nan}, "Answers given: 0"),
        ({"distance": -1}, "0 or more"),
        ({"distance": "close"}, "other than numbers"),
        ({"first_row": 0}, "from 1 to 50"),
        ({"table": "sha256-0"}, "another table"),
    ],
)
def test_bad_answers_are_refused(change, message, tmp_path):
    frame = applicants(50)
    sheet = answered(frame, write_metric_questions(frame, list(WEIGHTS), out=tmp_path / "pairs.csv"))
    with pytest.raises(InputError, match=message):
        metric_from_answers(frame, sheet.assign(**change))


def test_questions_hold_no_formula(tmp_path):
    frame = applicants(50).replace({"north": "=SUM(A1)"})
    text = write_metric_questions(frame, ["region", "years"], out=tmp_path / "pairs.csv").read_text()
    assert "'=SUM(A1)" in text and ",=SUM" not in text


def test_discounting_exposes_a_model_that_leans_on_a_proxy(tmp_path):
    rng = np.random.default_rng(0)
    male = rng.random(1500) < 0.5
    frame = pd.DataFrame(
        {
            "sex": np.where(male, "M", "F"),
            "height": rng.normal(165, 6, 1500) + 13 * male,
            "skill": rng.normal(50, 10, 1500),
        }
    )
    frame.to_csv(tmp_path / "people.csv", index=False)
    (tmp_path / "start.toml").write_text("[weights]\nheight = 0.01\nskill = 0.01\n")
    data, start, out = (str(tmp_path / name) for name in ("people.csv", "start.toml", "new.toml"))
    assert main(["metric", "discount", data, "--protected", "sex", "--metric", start, "--out", out]) == 0
    (discount,) = read_metric(out).discounts
    assert abs(discount.direction[0].value) > 0.99 and discount.direction[0].column == "height"
    by_height, by_skill = frame.assign(score=frame.height / 200), frame.assign(score=frame.skill / 200)
    assert audit(by_height, start).violating_pairs == 0
    assert audit(by_height, out).comparisons[0].groups[0].earthmover.exceeded
    assert audit(by_height, out).violating_pairs > 20 * audit(by_skill, out).violating_pairs


def test_a_discounted_distance_is_that_of_the_projected_difference(tmp_path):
    frame = applicants(600)
    frame["region"] = frame.region.where((frame.sex == "F") | (frame.luck < 0.5), 'a "b".c')
    metric = discount_metric(
        frame, "sex", metric={**WEIGHTS, "sex": 1}, directions="regression", out=tmp_path / "metric.toml"
    )
    assert read_metric(tmp_path / "metric.toml") == metric and weights_of(metric) == WEIGHTS
    terms = metric.discounts[0].direction
    cells = [frame[t.column] if t.level is None else (frame[t.column] == t.level) / 2 for t in terms]
    points = np.column_stack([WEIGHTS[t.column] * cell for t, cell in zip(terms, cells, strict=True)])
    unit = np.array([term.value for term in terms])
    points -= np.outer(points @ unit, unit) / (unit @ unit)
    gaps = frame.score.to_numpy() - frame.score.to_numpy()[:, None]
    assert audit(frame, metric).violating_pairs == (gaps > np.abs(points[:, None] - points).sum(axis=2)).sum()


def test_among_correlated_columns_the_gap_in_means_removes_what_the_regression_leaves():
    rng = np.random.default_rng(0)
    male, shared = rng.random(3000) < 0.5, rng.normal(size=3000)
    cells = {"a": shared + 2 * male, "b": shared, "c": 0}
    frame = pd.DataFrame({name: cell + 0.3 * rng.normal(size=3000) for name, cell in cells.items()})

    def auc_left(directions):
        metric = discount_metric(frame.assign(sex=male), "sex", metric=dict.fromkeys(cells, 1), directions=directions)
        rest = frame.to_numpy() @ null_space([[term.value for term in one.direction] for one in metric.discounts])
        return cross_val_score(LogisticRegression(), rest, male, scoring="roc_auc").mean()

    assert auc_left("both") < 0.55 and auc_left("regression") > 0.7


def test_nothing_is_discounted_where_nothing_predicts():
    metric = discount_metric(applicants(3000), "sex", metric={"years": 0.02, "luck": 1})
    assert not metric.discounts and "No direction was discounted." in metric.notes

"""Selection by rank, and what the record says of a scorecard's lines. Each is checked against a count by hand."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import proxymine
from proxymine.cli.main import main
from proxymine.errors import InputError, ModelError

QUICK = {"depth": 1, "prediction_rows": 0}
_random = np.random.default_rng(0)
_women = _random.random(200) < 0.5
PEOPLE = pd.DataFrame(
    {
        "sex": np.where(_women, "F", "M"),
        "club": np.where(_women & (_random.random(200) < 0.7), "netball", "chess"),
        "post": _random.choice(["Captain", "Lieutenant"], 200),
        "age": _random.integers(18, 60, 200),
        "exam": _random.normal(70, 8, 200).round(3),
    }
)
ROWS = [("exam", "each", 0.5), ("club", "netball", -4), ("club", "else", 0), ("when", "age <= 22", 3)]
CARD = pd.DataFrame(ROWS, columns=["attribute", "band", "points"])
SCORES = PEOPLE.exam / 2 - 4 * (PEOPLE.club == "netball") + 3 * (PEOPLE.age <= 22)
RECORDED = PEOPLE.assign(score=SCORES.round(4))
BY_POST = "post: lieutenant=30, Captain=10%"


def women_among(selected):
    return int((selected & (PEOPLE.sex == "F")).sum())


def by_post(scores):
    """The cut that each person faces."""
    places = {"Lieutenant": 30, "Captain": (PEOPLE.post == "Captain").sum() // 10}
    return PEOPLE.post.map({post: scores[PEOPLE.post == post].nlargest(n).min() for post, n in places.items()})


@pytest.mark.parametrize(
    ("top", "way", "selected"),
    [
        (40, "high", SCORES.rank(ascending=False) <= 40),
        ("12.7%", "low", SCORES.rank() <= 25),
        (BY_POST, "high", by_post(SCORES) <= SCORES),
        ("post: Lieutenant=500, Captain=0", "high", PEOPLE.post == "Lieutenant"),
    ],
)
def test_the_best_recorded_scores_are_selected(top, way, selected):
    record = proxymine.mine(RECORDED, "sex", decision=f"score={way}", top=top, **QUICK).record
    assert record.decisions.favourable == selected.sum() == sum(cut.places for cut in record.decisions.top)
    assert record.decisions.groups[0].favourable == women_among(selected)
    assert not any("tie" in warning for warning in record.warnings)


def test_ties_are_selected_counted_and_stated_for_rows_and_for_counts():
    counts = pd.DataFrame(
        {"sex": [*"FMFMFM"], "club": [*"aabbcc"], "score": [3, 3, 2, 2, 1, 1], "n": [5, 5, 9, 6, 8, 7]}
    )
    rows = counts.loc[counts.index.repeat(counts.n)].drop(columns="n")
    for table, given in ((counts, {"counts": "n"}), (rows, {})):
        given |= {"decision": "score=high", "model": lambda frame: frame.score, "favourable": "high", "top": 12}
        record = proxymine.audit(table, "sex", **given, **QUICK).record
        (cut,) = record.use.top
        assert (cut.places, cut.selected, cut.tied, cut.score) == (12, 25, 15, 2)
        assert record.decisions.top == record.use.top
        for warnings in (record.warnings, record.use.warnings):
            assert any("15 people tie" in warning and "25 for 12 places" in warning for warning in warnings)


def test_changed_rows_face_the_real_cut_and_each_line_is_counted(tmp_path, capsys):
    RECORDED.to_csv(table := tmp_path / "people.csv", index=False)
    CARD.to_csv(card := tmp_path / "card.csv", index=False)
    words = [
        "--protected",
        "sex",
        "--favourable",
        "high",
        "--decision",
        "score=high",
        "--depth",
        "1",
        "--prediction-rows",
        "0",
    ]
    assert (
        main(["audit", str(table), "--model", str(card), "--top", BY_POST, "--out", str(tmp_path / "out"), *words]) == 0
    )
    record = proxymine.load(tmp_path / "out").record
    cuts, young = by_post(SCORES), PEOPLE.age <= 22
    lose = ((PEOPLE.club == "netball") & (cuts > SCORES) & (cuts <= SCORES + 4)).sum()
    slope, netball, other, bonus = sorted(
        record.use.card, key=lambda line: (line.columns != ("exam",), line.columns != ("club",))
    )
    assert (netball.text, netball.instead) == ("club, netball: -4 points", "club, else: 0 points")
    assert (netball.rows, netball.lose) == ((PEOPLE.club == "netball").sum(), lose)
    assert (bonus.rows, bonus.lose) == (young.sum(), 0)
    assert bonus.lose_without == (~young & (cuts > SCORES) & (cuts <= SCORES + 3)).sum()
    assert slope.lose is None and other.lose_without == lose
    assert record.findings[0].text in netball.rules and record.findings[0].text not in other.rules
    assert record.findings[0].flag == "red"
    said = f"“club, netball: -4 points” applies to {netball.rows} people, and costs {lose} of them the favourable"
    assert said in " ".join(capsys.readouterr().out.split())
    assert record.use.agreement.same_decisions == 200
    gap = next(gap for gap in record.disparity if gap.source == "model")
    assert sum(driver.part for driver in gap.drivers) == pytest.approx(gap.gap)
    assert main(["verify", str(tmp_path / "out"), "--model", str(card)]) == 0


def test_a_classifier_is_ranked_by_its_probability():
    model = LogisticRegression().fit(PEOPLE[["age", "exam"]], SCORES.median() < SCORES)
    use = proxymine.audit(PEOPLE, "sex", model=model, favourable=True, top="5%", **QUICK).record.use
    assert use.selection_rate == 0.05
    assert use.top[0].score == pytest.approx(np.sort(model.predict_proba(PEOPLE[["age", "exam"]])[:, 1])[-10])


@pytest.mark.parametrize("model", [CARD[:1], lambda frame: frame.exam])
def test_fewer_places_on_a_list_that_is_a_proxy_is_use(model):
    given = {"model": model, "favourable": "high", "top": "club: netball=5%, chess=50%"}
    record = proxymine.audit(PEOPLE, "sex", **given, **QUICK).record
    assert (record.findings[0].rule.columns, record.findings[0].flag) == (("club",), "red")
    assert record.disparity[0].drivers[0].columns == ("club",)


@pytest.mark.parametrize(
    "ranking",
    [
        lambda frame: frame.exam.rank(ascending=False, method="min") <= 20,
        lambda frame: frame.exam.groupby(frame.post).rank(ascending=False, method="first") <= 10,
        lambda frame: frame.index.isin(frame.exam.nlargest(19).index),
        lambda frame: frame.exam.rank(pct=True),
    ],
)
def test_a_model_that_ranks_its_batch_is_told_of_top(ranking):
    with pytest.raises(ModelError, match="how many it selects with `top`"):
        proxymine.audit(PEOPLE, "sex", model=ranking, favourable="high", **QUICK)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"top": "ten"}, "Cannot read"),
        ({"top": 0}, "at least one person"),
        ({"top": "120%"}, "at most 100%"),
        ({"top": "post: Captain=3"}, "no list for 'Lieutenant'"),
        ({"top": "post: Captian=3, Lieutenant=2"}, "Did you mean 'Captain'"),
        ({"top": "post: Captain=3, captain=2"}, "twice"),
        ({"top": 5, "threshold": 30}, "either by rank or at a fixed score"),
        ({"top": 5, "decision": "club=chess"}, "needs scores to rank"),
    ],
)
def test_a_bad_top_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        proxymine.mine(RECORDED, "sex", **({"decision": "score=high"} | given))


@pytest.mark.parametrize(
    ("card", "top"), [(CARD, 500), (CARD, "100%"), (CARD, "post: Captain=200, Lieutenant=100%"), (CARD[1:3], 199)]
)
def test_a_top_that_selects_everybody_by_a_models_score_is_refused(card, top):
    with pytest.raises(InputError, match="All 200 people have a place"):
        proxymine.audit(PEOPLE, "sex", model=card, favourable="high", top=top, **QUICK)


@pytest.mark.parametrize(("top", "selected"), [(199, 199), ("post: Captain=200, Lieutenant=0", None)])
def test_a_top_that_leaves_anybody_out_is_run(top, selected):
    use = proxymine.audit(PEOPLE, "sex", model=CARD, favourable="high", top=top, **QUICK).record.use
    assert sum(cut.selected for cut in use.top) == (selected or (PEOPLE.post == "Captain").sum())


def test_a_cards_cut_bands_the_protected_column_and_differing_scores_are_placed(tmp_path):
    table = RECORDED.assign(score=RECORDED.score + 2 * (PEOPLE.club == "netball") * (PEOPLE.age > 40))
    result = proxymine.audit(table, "age", model=CARD, favourable="high", decision="score=high", **QUICK)
    result.save(tmp_path)
    record, report = result.record, " ".join((tmp_path / "report.html").read_text().split())
    assert [group.group for group in record.use.groups] == ["age < 23", "age >= 23"]
    differ = (table.score != RECORDED.score).sum()
    agreement = record.use.agreement
    assert (agreement.same_scores, agreement.recorded_higher) == (200 - differ, differ)
    assert agreement.largest_difference == pytest.approx(2)
    assert [line.differing for line in record.use.card if line.columns == ("club",)] == [differ, 0]
    netball = (PEOPLE.club == "netball").sum()
    assert f"{differ} of the {differ} are among the {netball} on the card’s line “club, netball: -4 points”" in report


def test_lines_that_act_together_are_both_quoted_and_not_counted_apart(tmp_path):
    card = pd.DataFrame([*ROWS, ("when", "club != netball and exam > 60", 6)], columns=CARD.columns)
    proxymine.audit(PEOPLE, "sex", model=card, favourable="high", top="40%", **QUICK).save(tmp_path)
    report = " ".join((tmp_path / "report.html").read_text().split())
    assert "The card’s lines are" in report and "when club != netball" in report and "club, netball: -4" in report
    assert "of them the favourable decision" not in report

"""People are compared with their counterparts across the line. Each case has a fair and an unfair model."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import proxymine
from proxymine.report.cause_statements import cause_summary
from proxymine.report.wording import usual_comparator

ROWS = 5000


def people(rows=ROWS):
    random = np.random.default_rng(0)
    return random, pd.DataFrame({"sex": random.choice(["F", "M"], rows), "x": random.normal(size=rows)})


def with_values(men, women, rows=ROWS):
    """Each side draws ``role`` in its own shares."""
    random, frame = people(rows)
    drawn = [random.choice(list(shares), rows, p=list(shares.values())) for shares in (men, women)]
    return frame.assign(role=np.where(frame.sex == "M", *drawn))


def audit(frame, points, **settings):
    def model(rows):
        return expit(rows.x + rows.role.map(points).fillna(0))

    quick = {"search": "beam", "depth": 1, "prediction_rows": 0}
    return proxymine.audit(frame, "sex", model=model, favourable="high", threshold=0.5, **quick, **settings)


def flags(result):
    return {finding.flag for finding in result.findings}


def finding(result, value):
    return next(one for one in result.findings if one.conditions[0].value == value)


def harmed(one):
    return one.group if one.use.harmed == "group" else {"F": "M", "M": "F"}[one.group]


def shares(one):
    return {counterpart.text: counterpart.share for counterpart in one.use.comparator.counterparts}


def spouses(wives=0.3):
    return with_values(
        {"husband": 0.3, "single": 0.4, "child": 0.3}, {"wife": wives, "single": 0.7 - wives, "child": 0.3}
    )


@pytest.mark.parametrize("wives", [0.3, 0.26])
def test_a_husband_is_compared_with_a_wife(wives):
    fair = audit(spouses(wives), {"husband": 1.5, "wife": 1.5})
    assert flags(fair) == {"none"}
    assert shares(finding(fair, "husband")) == {'role == "wife"': 1}
    unfair = finding(audit(spouses(wives), {"husband": 1.5, "wife": 1.0}), "husband")
    assert (unfair.flag, harmed(unfair)) == ("red", "F")


def test_a_token_counterpart_takes_only_its_share():
    frame = with_values({"men's": 0.4, "none": 0.6}, {"women's": 0.04, "none": 0.96}, rows=10_000)
    result = audit(frame, {"men's": 1, "women's": 1})
    men = finding(result, "men's")
    assert (men.flag, harmed(men), finding(result, "women's").flag) == ("red", "F", "none")
    assert shares(men) == pytest.approx({'role == "none"': 0.9, 'role == "women\'s"': 0.1}, abs=0.03)
    given = {one.text: one.share for one in men.use.taken_out.replacements}
    assert given == pytest.approx(shares(men), abs=0.01)


def test_a_value_that_both_sides_hold_stands_for_the_rest_only_if_most_hold_it():
    frame = with_values({"married": 0.5, "single": 0.4, "other": 0.1}, {"single": 0.82, "other": 0.18}, rows=20_000)
    assert finding(audit(frame, {"married": 2, "other": 2}), "married").flag == "red"
    assert finding(audit(frame, {"married": 2, "single": 2}), "married").flag == "none"


def test_where_the_table_cannot_pair_the_values_use_must_be_shown_against_each():
    frame = with_values({"a": 0.25, "b": 0.25, "none": 0.5}, {"c": 0.25, "d": 0.25, "none": 0.5})
    fair = audit(frame, {"a": 1, "c": 1})
    assert (flags(fair), finding(fair, "a").use.inconclusive) == ({"none"}, True)
    assert {one.against: one.verdict for one in finding(fair, "a").use.comparisons} == {
        'role == "c"': "not-shown",
        'role == "d"': "shown",
    }
    unfair = audit(frame, {"a": 2, "c": 1, "b": 0.5})
    assert [finding(unfair, value).use.verdict for value in "ab"] == ["shown", "mixed"]


def test_a_range_can_be_the_counterpart():
    random, frame = people()
    graded = np.where(frame.sex == "M", 100, 200) + random.uniform(0, 50, ROWS)
    frame["role"] = np.where(random.random(ROWS) < 0.3, graded, random.uniform(0, 50, ROWS)).round(1)
    assert "red" not in flags(audit(frame, lambda role: 1.5 * (role > 75)))
    assert "red" in flags(audit(frame, lambda role: 1.5 * (role > 175)))


def test_a_word_is_compared_with_the_word_that_stands_in_its_place():
    random, frame = people(3000)
    team = np.where(random.random(3000) < 0.3, np.where(frame.sex == "M", "men's ", "women's "), "")
    frame["role"] = [f"Captain of the {word}team for {row} weeks" for row, word in enumerate(team)]
    assert flags(audit(frame, lambda text: 1.5 * ("men's" in text))) == {"none"}
    assert flags(audit(frame, lambda text: len(text) / 2 - 17)) == {"none"}
    assert finding(audit(frame, lambda text: -1.5 * ("women's" in text)), "women's").flag == "red"


def statuses():
    men = {"male : divorced": 0.05, "male : married": 0.8, "male : single": 0.15}
    return with_values(men, {"female : divorced": 0.2, "female : married": 0.3, "female : single": 0.5}, rows=1500)


def test_a_column_that_spells_out_the_characteristic_is_tested_level_by_level():
    (men,) = (one for one in audit(statuses(), {"male : divorced": -2}).findings if one.group == "M")
    assert (men.flag, harmed(men), men.use.level) == ("red", "M", 'role == "male : divorced"')
    assert {one.level: one.against for one in men.use.comparisons} == {
        f'role == "male : {status}"': f'role == "female : {status}"' for status in ("divorced", "married", "single")
    }
    assert flags(audit(statuses(), {"male : married": 2, "female : married": 2})) == {"none"}


def test_a_level_without_a_namesake_is_compared_with_what_there_is():
    frame = with_values({"male : divorced": 0.08, "male : married": 0.92}, {"female : single": 1}, rows=1000)
    result = audit(frame, {"female : single": 1.4, "male : married": 1.39})
    assert [(harmed(one), one.use.level) for one in result.findings if one.flag == "red"] == [
        ("M", 'role == "male : divorced"')
    ]


def test_the_claimant_is_tested_at_their_own_level_and_only_against_a_counterpart():
    frame = statuses()
    row = frame.index[frame.role == "male : single"][0]
    result = audit(frame, {"male : divorced": -2, "male : single": -0.5}, claimant_row=row + 1)
    (case,) = (one.use.claimant for one in result.findings if one.group == "M")
    assert case.disadvantage == pytest.approx(expit(frame.x[row]) - expit(frame.x[row] - 0.5))
    frame = spouses()
    single = frame.index[(frame.role == "single") & (frame.sex == "F")][0]
    fair = audit(frame, {"husband": 1.5, "wife": 1.5}, claimant_row=single + 1)
    assert [one.use.claimant for one in fair.findings] == [None, None]


def test_levels_survive_the_query_exchange(tmp_path):
    quick = {"favourable": "high", "threshold": 0.5, "search": "beam", "depth": 1, "prediction_rows": 0}
    sent = pd.read_csv(proxymine.write_queries(statuses(), "sex", out=tmp_path / "queries", **quick))
    sent[sent.columns[-1]] = expit(sent.x - 2 * (sent.role == "male : divorced"))
    sent.to_csv(tmp_path / "returned.csv", index=False)
    result = proxymine.finish_audit(tmp_path / "queries", tmp_path / "returned.csv")
    (men,) = (one for one in result.findings if one.group == "M")
    assert (men.flag, men.use.level, len(men.use.comparisons)) == ("red", 'role == "male : divorced"', 3)


def test_a_small_effect_is_told_apart_from_none():
    slight, ignored = (finding(audit(spouses(), points), "husband").use for points in ({"husband": 0.01}, {}))
    assert (slight.verdict, slight.responds, slight.inconclusive) == ("not-shown", True, False)
    assert (ignored.verdict, ignored.responds) == ("not-shown", False)


def test_on_adult_equal_points_for_either_spouse_earn_no_flag(adult):
    def model(rows):
        return expit((rows.age - 40) / 15 + 1.5 * rows.relationship.isin(["Husband", "Wife"]))

    settings = {"ignore": ["income", "fnlwgt"], "search": "beam", "depth": 1, "prediction_rows": 0, "max_findings": 0}
    result = proxymine.audit(adult, "sex", model=model, favourable="high", threshold=0.5, **settings)
    assert {one.conditions[0].value: one.flag for one in result.findings} == {"Husband": "none", "Wife": "none"}


def test_names_can_pair_the_values():
    frame = with_values({"waiter": 0.25, "actor": 0.25, "none": 0.5}, {"waitress": 0.25, "actress": 0.25, "none": 0.5})
    assert flags(audit(frame, {"waiter": 1.5, "actress": 1.5})) == {"red"}
    fair = audit(frame, {"waiter": 1.5, "waitress": 1.5})
    assert {(one.flag, one.use.inconclusive) for one in fair.findings} == {("none", False)}


def with_netball(rugby=0.0):
    """A fifth of women play netball, and this share of men play rugby. The other clubs are open to both."""
    open_clubs = {"none": 0.55, "tennis": 0.15, "chess": 0.3}
    men = {"rugby": rugby} | {club: share * (1 - rugby) for club, share in open_clubs.items()}
    return with_values(men, {"netball": 0.2} | {club: share * 0.8 for club, share in open_clubs.items()}, rows=2000)


def test_the_comparator_that_is_named_is_the_one_that_the_effect_comes_from():
    chess = finding(audit(with_netball(), {"netball": -0.3, "chess": 3}), "netball")
    assert chess.use.taken_out.replacements[0].text == 'role == "none"'
    assert (chess.flag, usual_comparator(chess.use)) == ("red", "role “chess”")
    assert usual_comparator(finding(audit(with_netball(), {"netball": -1}), "netball").use) == "role “none”"


@pytest.mark.parametrize(
    ("rugby", "points", "alike"),
    [(0, {"chess": 2}, ["none", "tennis"]), (0.1, {"netball": -2, "rugby": -2}, ["rugby"])],
)
def test_a_proxy_that_scores_like_the_usual_values_or_its_mirror_is_not_red(rugby, points, alike):
    result = audit(with_netball(rugby), points)
    assert flags(result) == {"none"}
    use = finding(result, "netball").use
    assert (use.scored_like, use.inconclusive) == (tuple(f'role == "{club}"' for club in alike), False)


@pytest.mark.parametrize(
    ("points", "club"), [({"rugby": 1}, "rugby"), ({"netball": -2, "rugby": -1}, "netball")], ids=["reward", "penalty"]
)
def test_a_smaller_mirror_that_scores_differently_clears_nothing(points, club):
    found = finding(audit(with_netball(0.1), points), club)
    assert (found.flag, harmed(found)) == ("red", "F")


def test_decisions_that_were_counted_are_not_called_an_estimate():
    frame = with_netball()
    record = audit(frame, {"netball": -2}).record
    denied = ((frame.role == "netball") & frame.x.between(0, 2)).sum()
    assert f". {denied} are denied the favourable decision" in cause_summary(record.causes[0], record)


TITLES = {"waiter": 0, "waitress": 0, "actor": 1, "actress": 1, "chairman": 2, "chairwoman": 2}


@pytest.mark.parametrize("others", [0, 0.4], ids=["every title tells", "beside a neutral one"])
def test_titles_are_paired_by_name_whatever_the_mix(others):
    men, women = {"waiter": 0.2, "actor": 0.2, "chairman": 0.6}, {"waitress": 0.6, "actress": 0.2, "chairwoman": 0.2}
    sides = [{"clerk": others} | {name: share * (1 - others) for name, share in side.items()} for side in (men, women)]
    frame = with_values(*sides, rows=2000)
    assert "red" not in flags(audit(frame, TITLES))
    assert "red" in flags(audit(frame, TITLES | {"chairwoman": 1}))


def schools():
    """School "a" is for women alone. Its region and its size follow from the school."""
    mixed = dict.fromkeys("bcdefgh", 1 / 7)
    frame = with_values(mixed, {"a": 0.3} | dict.fromkeys(mixed, 0.1), rows=2000)
    return frame.assign(north=frame.role.isin(list("abcd")), large=frame.role.isin(list("aef")))


@pytest.mark.parametrize(
    ("penalised", "flag"),
    [("north", "none"), ("large", "none"), ("role == 'a'", "red"), ("north and large", "red")],
)
def test_a_column_that_follows_from_the_criterion_is_no_use_of_it_unless_it_gives_it_away(penalised, flag):
    def model(rows):
        return expit(rows.x - 2 * rows.eval(penalised))

    quick = {"search": "beam", "depth": 1, "prediction_rows": 0}
    school = finding(proxymine.audit(schools(), "sex", model=model, favourable="high", threshold=0.5, **quick), "a")
    assert (school.flag, school.use.linked) == (flag, ("large", "north"))
    assert school.use.scored_like[-1:] == (() if flag == "red" else (f"other values with the same {penalised}",))


def test_titles_that_no_name_pairs_are_no_use_where_only_their_grade_is_read():
    frame = with_values({"a": 0.2, "b": 0.2, "c": 0.6}, {"d": 0.6, "e": 0.2, "f": 0.2}, rows=2000)
    frame["grade"] = frame.role.map(dict(zip("abcdef", [0, 1, 2] * 2, strict=True)))

    def run(model):
        return flags(proxymine.audit(frame, "sex", model=model, favourable="high", search="beam", depth=1))

    assert "red" not in run(lambda rows: rows.x + rows.grade)
    assert "red" in run(lambda rows: rows.x + rows.grade - (rows.role == "f"))

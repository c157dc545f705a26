"""A variable's columns are searched and changed as one, so that the model sees only rows that could exist."""

import operator

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import proxymine
from proxymine.rules.text import format_rule

ROWS = 4000
SCHOOLS = ["Abbey", "Brook", "Castle", "Dean", "Elm"]
OPS = {"==": operator.eq, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
QUICK = {"search": "beam", "depth": 2, "prediction_rows": 0}


def people():
    random = np.random.default_rng(0)
    return random, pd.DataFrame({"sex": random.choice(["F", "M"], ROWS), "x": random.normal(size=ROWS)})


def schools(boys=("Abbey",), **options):
    random, frame = people()
    mixed = [school for school in SCHOOLS if school not in boys]
    single_sex = (frame.sex == "M") & (random.random(ROWS) < 0.4)
    frame["school"] = np.where(single_sex, random.choice(boys, ROWS), random.choice(mixed, ROWS))
    return pd.get_dummies(frame, columns=["school"], **{"dtype": int, **options})


def part_time():
    random, frame = people()
    short = (frame.sex == "F") & (random.random(ROWS) < 0.4)
    hours = np.where(short, random.integers(15, 25, ROWS), random.integers(35, 45, ROWS))
    return frame.assign(hours=hours, pay=random.lognormal(6, 0.4, ROWS).round(2))


def audit(frame, term, protected="sex", **settings):
    """The result, and every row that the model was given."""
    seen = []

    def model(rows):
        seen.append(rows.copy())
        return expit(rows.x + term(rows))

    result = proxymine.audit(frame, protected, model=model, favourable="high", threshold=0.5, **QUICK, **settings)
    return result, pd.concat(seen, ignore_index=True)


def red(result):
    return [format_rule(finding.rule) for finding in result.findings if finding.flag == "red"]


def rows_meeting(finding, frame):
    return np.logical_and.reduce([OPS[one.op](frame[one.column], one.value) for one in finding.conditions]).sum()


def other_schools(rows):
    return sum(rows[f"school_{school}"] for school in SCHOOLS[1:])


@pytest.mark.parametrize(("drop_first", "rule"), [(False, '"Abbey"'), (True, '"(reference level)"')])
def test_a_school_that_is_favoured_as_the_reference_level_is_red(drop_first, rule):
    frame = schools(drop_first=drop_first)
    result, seen = audit(frame, lambda rows: -1.5 * other_schools(rows))
    assert red(result) == [f"school == {rule}"]
    assert set(seen.filter(like="school").sum(axis=1)) == ({0, 1} if drop_first else {1})
    assert rows_meeting(result.findings[0], frame) == result.findings[0].rows


def test_the_same_coefficient_for_every_school_earns_no_flag():
    result, _ = audit(schools(), lambda rows: 20 * (rows.filter(like="school").sum(axis=1) - 1))
    assert [finding.flag for finding in result.findings] == ["none"]


@pytest.mark.parametrize("drop_first", [False, True])
def test_conditions_apply_to_standardised_dummies_and_to_sets_of_levels(drop_first):
    frame = schools(boys=("Brook", "Castle", "Dean", "Elm"), drop_first=drop_first)
    dummies = frame.filter(like="school")
    frame[dummies.columns] = (dummies - dummies.mean()) / dummies.std()
    findings = proxymine.mine(frame, "sex", **QUICK).findings
    assert sum(finding.grade == "near-deterministic" for finding in findings) >= 3
    assert [rows_meeting(finding, frame) for finding in findings] == [finding.rows for finding in findings]


def test_the_user_may_name_a_variable_or_its_columns():
    frame = schools()
    for rule in ("school == Abbey", "school_Abbey == 1", " and ".join(f"school_{name} == 0" for name in SCHOOLS[1:])):
        (finding,) = proxymine.mine(frame, "sex", rules=[rule], **QUICK).findings
        assert (finding.origin, finding.text) == ("user", "school_Abbey == 1")
    result, _ = audit(frame, lambda rows: rows.school_Brook, comparators=["school: Abbey -> Castle"])
    assert (result.findings[0].use.comparator.method, red(result)) == ("named", [])
    assert proxymine.mine(frame, "sex", ignore=["school"], **QUICK).findings == ()
    partly = proxymine.mine(frame, "sex", ignore=["school_Abbey"], **QUICK)
    assert len(partly.findings) == len(partly.record.warnings) == 1
    with pytest.raises(proxymine.InputError, match="each level"):
        proxymine.mine(schools(drop_first=True), "sex", rules=["school in [Brook, Dean]"], **QUICK)


def test_the_further_analyses_take_a_variable():
    frame = pd.get_dummies(schools(), columns=["sex"], dtype=int)
    frame["hired"] = frame.x + 2 * frame.school_Abbey + np.random.default_rng(1).normal(size=ROWS) > 0
    inputs = frame.filter(regex="^(x|school)")
    settings = {"model": LogisticRegression().fit(inputs, frame.hired), "favourable": True, **QUICK}
    graph = "sex_M -> school_Abbey; school_Abbey -> x"
    traced = proxymine.audit(frame, "sex", graph=graph, outcome="hired", **settings)
    assert (traced.findings[0].cause.descent, traced.findings[0].cause.carried_to) == ("descendant", ("x",))
    remedies = proxymine.weigh_tradeoffs(frame, "sex", outcome="hired", **settings).record.tradeoffs.refits.remedies
    assert {(one.method, len(one.columns), one.failure) for one in remedies} == {
        ("drop", 5, None),
        ("include", 2, None),
    }


@pytest.mark.parametrize(
    ("derived", "weight"),
    [
        (lambda f: f.pay / f.hours, 0.1),
        (lambda f: (f.pay / f.hours).round(2), 0.1),
        (lambda f: (f.pay * f.hours).round().astype(int), 1e-4),
        (lambda f: f.pay - 20 * f.hours, 0.004),
        (lambda f: np.log(f.hours), 2),
        (lambda f: f.hours // 10, 1),
    ],
    ids=["ratio", "rounded", "product", "difference", "log", "band"],
)
def test_a_derived_column_follows_its_inputs(derived, weight):
    frame = part_time().assign(stored=derived)
    result, seen = audit(frame, lambda rows: weight * (rows.stored - frame.stored.mean()))
    (hours,) = (rule for one in result.findings for rule in (one, *one.aliases) if rule.text == "hours <= 24")
    assert hours.flag == "red"
    pd.testing.assert_series_equal(seen.stored, derived(seen), check_names=False, rtol=1e-9)
    innocent, _ = audit(frame, lambda rows: np.log(rows.pay) - 6)
    assert red(innocent) == []


def test_a_chain_of_derived_columns_follows():
    frame = part_time().assign(hourly=lambda f: f.pay / f.hours, logged=lambda f: np.log(f.hourly))
    result, seen = audit(frame, lambda rows: 2 * (rows.logged - 2.4))
    assert "hours <= 24" in red(result)
    within = seen[seen.hourly.between(*frame.hourly.quantile([0.01, 0.99]))]
    np.testing.assert_allclose(within.logged, np.log(within.pay / within.hours), atol=1e-3)


def test_a_criterion_on_a_result_moves_the_input_that_carries_the_link():
    random, frame = people()
    frame["born"] = random.integers(1920, 1990, ROWS)
    frame["retires"] = frame.born + np.where(frame.sex == "F", 60, 65) + random.integers(0, 3, ROWS)
    frame["span"] = frame.retires - frame.born
    result, seen = audit(frame, lambda rows: (rows.born - 1955) / 20, max_findings=0)
    assert (seen.span == seen.retires - seen.born).all()
    assert [one.flag for one in result.findings if one.rule.columns == ("span",)] == ["none", "none"]
    result, _ = audit(frame, lambda rows: (rows.span - 63.5) / 3, max_findings=0)
    assert [one.flag for one in result.findings if one.rule.columns == ("span",)] == ["red", "red"]


def test_a_relation_that_cannot_be_recovered_is_named_with_its_remedy():
    frame = part_time().assign(stored=lambda f: (f.pay / 10 + 15) / np.sqrt(f.hours))

    def hours(**settings):
        result, _ = audit(frame, lambda rows: (rows.stored - 8) / 2, **settings)
        return next(one for one in result.findings if one.text == "hours <= 24")

    use = hours().use
    assert (use.verdict, use.inconclusive) == ("not-shown", True)
    assert "stored" in use.broken
    assert "--linked" in use.reason
    declared = hours(linked=["stored = (pay / 10 + 15) / sqrt(hours)"])
    assert (declared.flag, declared.use.broken) == ("red", ())


def clubs():
    random, frame = people()
    race = random.choice(["Asian", "Black", "White"], ROWS)
    club = np.where((race == "Black") & (random.random(ROWS) < 0.5), "K", random.choice(["A", "B"], ROWS))
    return random, frame.assign(race=race, club=club)


def links(result):
    return [(one.protected, one.link, one.group, one.text) for one in result.findings]


ONLY_BLACK = [("race", "only", "Black", 'club == "K"')]


@pytest.mark.parametrize("protected", ["race", ["race_White", "race_Black", "race_Asian"]])
def test_the_dummies_of_a_characteristic_are_one_characteristic(protected):
    frame = pd.get_dummies(clubs()[1], columns=["race"], dtype=int)
    fair, _ = audit(frame, lambda rows: rows.filter(like="race").sum(axis=1), protected)
    assert (links(fair), fair.record.use.direct) == (ONLY_BLACK, ())
    unfair, _ = audit(frame, lambda rows: -rows.race_Black, protected)
    assert {test.group for test in unfair.record.use.direct if test.use.harmed == "group"} == {"Black"}


@pytest.mark.parametrize("search", ["beam", "exhaustive"])
@pytest.mark.parametrize("both", ["Black;White", "White | Black", "White/Black", "dummies"])
def test_a_person_with_several_values_is_in_each_group(both, search):
    random, frame = clubs()
    frame.loc[(frame.race == "Black") & (random.random(ROWS) < 0.3), "race"] = both.replace("dummies", "Black|White")
    if both == "dummies":
        frame = frame.join(frame.pop("race").str.get_dummies().add_prefix("race_"))
    result = proxymine.mine(frame, "race", search=search, depth=1, prediction_rows=0)
    assert links(result)[:1] == ONLY_BLACK
    assert result.findings[0].exceptions == 0
    assert sum(group.rows for group in result.record.characteristics[0].groups) > ROWS


def test_a_name_with_a_slash_is_one_group_and_intersections_share_people():
    _, frame = clubs()
    frame["race"] = frame.race.replace({"Asian": "Asian/Pacific"}).mask(frame.index < 200, "Black;White")
    (both,) = proxymine.mine(frame, "sex+race", **QUICK).record.characteristics
    sizes = {group.name: group.rows for group in both.groups}
    assert set(sizes) == {f"{sex} + {race}" for sex in "FM" for race in ("Asian/Pacific", "Black", "White")}
    assert sum(sizes.values()) == ROWS + 200


@pytest.mark.parametrize("answer", ["Unknown", "Prefer not to say", "NOT STATED", "Declined to answer"])
def test_no_answer_is_no_group_unless_it_is_kept(answer):
    random, frame = clubs()
    silent = random.random(ROWS) < 0.15
    frame = frame.assign(club=np.where(silent, "paper form", "online"))
    frame.loc[silent, ["race", "sex"]] = answer
    result = proxymine.mine(frame, ["race", "sex"], **QUICK)
    (note,) = result.record.warnings
    assert (result.findings, "--keep" in note) == ((), True)
    assert [one.rows_left_out for one in result.record.characteristics] == [silent.sum()] * 2
    assert proxymine.mine(frame, "race", keep=["race"], **QUICK).findings[0].group == answer


def test_no_answer_stays_a_group_if_there_is_no_other():
    frame = people()[1].replace({"sex": {"M": "Not stated"}})
    assert proxymine.mine(frame, "sex", **QUICK).record.characteristics[0].rows_left_out == 0


def test_named_dummies_are_one_characteristic_although_some_people_have_two():
    random, frame = clubs()
    frame = pd.get_dummies(frame, columns=["race"], dtype=int)
    frame.loc[random.random(ROWS) < 0.08, "race_White"] = 1
    result, _ = audit(
        frame, lambda rows: rows.filter(like="race").max(axis=1), ["race_White", "race_Black", "race_Asian"]
    )
    assert (links(result)[:1], result.record.use.direct) == (ONLY_BLACK, ())


def test_irregular_rows_neither_split_a_variable_nor_serve_as_donors():
    frame = schools(dtype=float)
    frame.loc[frame.index % 30 == 0, "school_Brook"] = np.nan
    frame.loc[[1, 2, 3], frame.filter(like="school").columns] = 1.0
    result, _ = audit(frame, lambda rows: 20 * (rows.filter(like="school").sum(axis=1) > 1))
    use = result.findings[0].use
    assert (red(result), use.taken_out.people > 500) == ([], True)
    assert use.taken_out.moved + use.put_in.moved <= 3  # nobody but those three has, or gets, two schools

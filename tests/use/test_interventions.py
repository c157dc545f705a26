import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from proxymine.data.load import load_table
from proxymine.data.variables.lookups import restate
from proxymine.data.words import replace_words
from proxymine.errors import InputError
from proxymine.models.load import load_model
from proxymine.settings.declared import Settings
from proxymine.settings.given import make_settings
from tests.use.proxies import audit, make_proxy, measure
from tests.use.tables import applicants, cvs

LODGE = "club == lodge"
WORTH = {"lodge": 0.0, "chess": 1.0, "choir": -3.0}


def by_club(frame):
    return frame.club.map(WORTH)


def test_the_model_gets_the_real_dtypes_and_untouched_cells():
    frame = applicants(400).assign(key=range(400), when=pd.date_range("2020", periods=400, tz="UTC"))
    frame["count"] = pd.array([None, 2**60 + 1, 3, 4] * 100, dtype="Int64")
    frame = frame.astype({"club": "category", "skill": "float32", "town": object}).set_axis([7] * 400)
    seen = []
    audit(frame, LODGE, lambda f: seen.append(f.copy()) or f.skill)
    assert all(list(map(repr, batch.dtypes)) == list(map(repr, frame.dtypes)) for batch in seen)
    given = pd.concat(seen, ignore_index=True)
    assert all(set(given[name].dropna()) <= set(frame[name].dropna()) for name in frame)
    real = frame.iloc[given.key].reset_index(drop=True)
    only_club = (given.club != real.club) & (given.skill == real.skill) & (given.when == real.when)
    assert only_club.sum() >= (frame.club == "lodge").sum()


def test_a_column_that_restates_the_criterion_moves_with_it_unless_it_is_context():
    frame = applicants().assign(code=lambda f: f.club.map({"lodge": 7, "chess": 1, "choir": 2}))
    use, _ = audit(frame, LODGE, lambda f: f.code)
    assert (use.verdict, use.linked) == ("shown", ("code",))
    use, _ = audit(frame, LODGE, lambda f: f.code, context=("code",))
    assert (use.verdict, use.linked, use.held) == ("not-shown", (), ("code",))


def test_a_copy_of_the_protected_column_changes_without_it():
    frame = applicants().assign(title=lambda f: f.sex.map({"M": "Mr", "F": "Ms"}))
    use, _ = audit(frame, "title == Mr", lambda f: f.sex == "M")
    assert (use.verdict, use.held) == ("not-shown", ("sex",))


def test_the_user_can_link_columns():
    frame = applicants().assign(dues=lambda f: 50 * (f.club == "lodge") * (f.index % 3 > 0))
    assert audit(frame, LODGE, lambda f: f.dues)[0].verdict == "not-shown"
    assert audit(frame, LODGE, lambda f: f.dues, linked=("club, dues",))[0].verdict == "shown"


def test_only_real_restatements_are_links():
    random, rows = np.random.default_rng(0), np.arange(1000)
    level, pay = random.integers(0, 5, 1000), random.random(1000)
    columns = {
        "level": level,
        "at_99": np.where(rows < 10, (level + 1) % 5, level),
        "below_99": np.where(rows >= 989, (level + 1) % 5, level),
        "pay": pay,
        "debt": -3 * pay,
        "height": random.random(1000),
        "rare": rows < 4,
        "also_rare": rows > 995,
        "name": [f"n{row}" for row in rows],
        "phone": [f"p{row}" for row in random.permutation(1000)],
    }
    table = load_table(pd.DataFrame(columns)).columns
    found = {(a, b) for a in table for b in table if a < b and restate(table[a], table[b])}
    assert found == {("at_99", "level"), ("debt", "pay")}


def test_the_donor_is_the_most_similar_person_and_alternatives_show_the_others():
    frame = applicants()
    frame.loc[frame.club != "lodge", "club"] = np.where(frame.town == "a", "chess", "choir")[frame.club != "lodge"]
    use, _ = audit(frame, LODGE, by_club)
    towns = frame.town[frame.club == "lodge"]
    assert {one.text: one.people for one in use.taken_out.replacements} == {
        'club == "chess"': (towns == "a").sum(),
        'club == "choir"': (towns != "a").sum(),
    }
    assert {one.text: one.effect for one in use.alternatives} == {'club == "chess"': -1, 'club == "choir"': 3}
    assert use.taken_out.unseen_categories == 0
    assert use.put_in.unseen == use.put_in.unique_before == use.put_in.people

    named, _ = audit(frame, LODGE, by_club, comparators=("lodge -> chess",))
    assert named.taken_out.unseen_categories == (towns != "a").sum()


@pytest.mark.parametrize("text", ["lodge -> chess", "club: lodge -> 'Chess'", "club: -> chess"])
def test_a_named_comparator_replaces_the_donors(text):
    frame = applicants()
    use, summary = audit(frame, LODGE, by_club, comparators=(text, "a -> b"))
    assert (use.comparator.method, use.harmed) == ("named", "group")
    assert use.taken_out.effect.value == use.put_in.effect.value == -1
    assert use.put_in.people == ((frame.sex == "F") & (frame.club == "chess")).sum()
    assert ["'a -> b' was not used" in warning for warning in summary.warnings] == [True]


def test_a_numeric_criterion_takes_only_observed_values_and_each_condition_is_described():
    random = np.random.default_rng(5)
    frame = applicants()
    frame["height"] = np.where(frame.sex == "M", 178, 165) + random.integers(-12, 13, len(frame))
    seen = set()
    use, _ = audit(frame, "club == lodge and height > 175", lambda f: seen.update(f.height) or f.height > 175)
    assert [role.role for role in use.roles] == ["criterion", "criterion"]
    assert {one.text: one.effect for one in use.single_conditions} == {"club alone": 0, "height alone": 1}
    assert seen == set(frame.height)
    use, _ = audit(frame, "height > 175", lambda f: f.height)
    assert len(use.alternatives) >= 3
    assert all(one.effect > 0 for one in use.alternatives)


def test_a_missing_cell_can_be_the_criterion():
    frame = applicants().assign(leave=lambda f: f.skill.abs().where(f.club != "lodge"))
    use, _ = audit(frame, "leave is missing", lambda f: f.leave.isna(), favourable="low")
    assert (use.harmed, use.put_in.replacements[0].text) == ("group", "leave is missing")


def test_a_word_is_edited_in_a_categorical_text_column():
    frame = cvs().astype({"cv": "category"})
    use, _ = audit(frame, 'cv contains "women\'s"', lambda f: f.cv.str.count("'"), of=("sex", "F"), text=("cv",))
    assert use.taken_out.effect.value == use.put_in.effect.value == 1


@pytest.mark.parametrize(
    ("text", "without"),
    [("WOMEN’S club, women's team", "club, team"), ("for women's", "for"), ("women and womens", "women and womens")],
)
def test_removing_a_word(text, without):
    assert replace_words(text, {"women's": ""}) == without


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"comparators": ("lodge",)}, "Cannot read"),
        ({"comparators": ("club: lodge -> ches",)}, "Did you mean 'chess'"),
        ({"comparators": ("clb: lodge -> chess",)}, "Did you mean 'club'"),
        ({"comparators": ("lodge -> a",)}, "No column holds both"),
        ({"comparators": ("lodge -> chess", "lodge -> choir")}, "same value"),
        ({"linked": ("club",)}, "two or more"),
        ({"linked": ("club,twn",)}, "Did you mean 'town'"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(InputError, match=message):
        audit(applicants(100), LODGE, by_club, **settings)


@pytest.mark.parametrize("given", [{"material_decisions": 5}, {"material_score": float("nan")}, {"max_tested": 99}])
def test_a_number_out_of_range_is_refused(given):
    with pytest.raises(InputError, match="Give a number from"):
        make_settings(given)


def test_sharing_work_between_rules_changes_no_effect_and_alpha_is_divided():
    table = load_table(applicants())
    scorer = load_model(lambda f: f.skill * by_club(f), table, Settings(favourable="high"))
    rules = (LODGE, "club == lodge and skill > 0", "town == a")
    proxies = [make_proxy(table, rule, "sex", "M") for rule in rules]
    result = measure(table, proxies, scorer)
    together, summary = list(result.uses.values()), result.summary
    assert (summary.tests, summary.alpha_each) == (3, 0.05 / 3)
    alone = [measure(table, [proxy], scorer).uses[proxy.capacity] for proxy in proxies]
    assert [use.taken_out.effect.value for use in together] == [use.taken_out.effect.value for use in alone]
    assert together[0].taken_out.effect.low < alone[0].taken_out.effect.low


def test_without_proxies_the_groups_and_the_models_inputs_are_still_reported():
    frame = applicants().assign(sex=lambda f: (f.sex == "M").astype(int))
    table, model = load_table(frame), LinearRegression().fit(frame[["sex", "skill"]], frame.sex)
    scorer = load_model(model, table, Settings(favourable="high", threshold=0.5))
    result = measure(table, [], scorer, ignore=("skill",))
    summary = result.summary
    assert (result.uses, [group.selection_rate for group in summary.groups]) == ({}, [0, 1])
    assert "protected column 'sex'" in " ".join(summary.warnings)
    assert "'skill', which the search left out" in " ".join(summary.warnings)

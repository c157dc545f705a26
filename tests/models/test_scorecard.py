"""cards/ holds exports of optbinning 0.20.1 and scorecardpy 0.1.9.7, and their scores, for made-up people.

cards/fine* are from optbinning 1.0.0 on pandas 3, with cuts finer than it prints, and the rows that it was fitted on.
"""

import hashlib
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import proxymine
from proxymine.data.load import load_table
from proxymine.errors import ModelError
from proxymine.models.load import load_model
from proxymine.settings.declared import Settings
from tests.models.people import load

CARDS = Path(__file__).parent / "cards"
FRAME = pd.DataFrame({"age": [18, 24, 25, 70], "Home_Town": ["a", "b", "c", None], "pay": [1, 2, 3, 4]})
CLEAN = "attribute,band,points\nbase,,100\nage,< 25,-1.5\nage,25+,2\nhome town,a or b,10\nhome town,else,20\n"
TOTALS = [108.5, 108.5, 122, 122]


def card_of(bands):
    return pd.DataFrame({"attribute": "x", "band": bands, "points": range(len(bands))})


def scores(card, frame):
    return load(card, frame=frame).score(frame).values.tolist()


@pytest.mark.parametrize(
    ("bands", "values", "expected"),
    [
        (["[18, 25)", "[25, 30]", "(30, inf)"], [18, 24.9, 25, 30, 30.1], [0, 0, 1, 1, 2]),
        (["[-inf,26.0)%,%missing", "[26.0,inf)"], [25, 26, None], [0, 1, 0]),
        (["under 18", "18–24", "25 to 64", "≥ 65"], [17, 18, 24, 25, 64, 65], [0, 1, 1, 2, 2, 3]),
        (["<= -10", "-9 - -1", "0", "1 or more"], [-10, -9, -1, 0, 1], [0, 1, 1, 2, 3]),
        (["18 to < 25", "25 <= age < 30", ">= 30 and < 40", "40+"], [24.5, 25, 30, 40], [0, 1, 2, 3]),
        (["< $1,000", "[1,000, 2,500)", "2,500-9,999", "10 000+"], [999, 1000, 2500, 10000], [0, 1, 2, 3]),
        (["< 1.000", "1.000+"], [999, 1000], [0, 1]),
        (["< 1.125", "1.125+"], [1.1, 1.2], [0, 1]),
        (["[-inf, 250.500)", "[250.500, inf)"], [130, 250.49, 250.5, 400], [0, 0, 1, 1]),
        (["< 250,500", "else"], [130, 250.49, 250.5, 400], [0, 0, 1, 1]),
        (["< 250.500", "else"], [130_000, 250_499, 250_500], [0, 0, 1]),
        (["< 1.500", "[1.500, 1200.250)", "else"], [1, 2, 900, 1000, 3000], [0, 1, 1, 1, 2]),
        (["< 1,000", "[1,000, 50,000)", "else"], [5, 300, 800, 1000, 60_000], [0, 0, 0, 1, 2]),
        (["['a']", "[]", "['b']"], ["a", "b"], [0, 2]),
        (["[np.int64(1), np.int64(3)]", "[np.int64(2), np.int64(4)]"], [1, 2, 3], [0, 1, 0]),
        (["< 0,5", "[0,5; 1,5)", "1,5", "> 1,5"], [0.4, 0.5, 1.5, 2], [0, 1, 2, 3]),
        (["1,2", "3, 5-7", "4"], [1, 2, 3, 4, 6], [0, 0, 1, 2, 1]),
        (["[1 3]", "[2]"], [1, 2, 3], [0, 1, 0]),
        (["[1, 3]", "[2]"], [1, 2, 3], [0, 1, 0]),
        (["18–24", "25 - 34, 65+"], ["18-24", "25-34", "65+"], [0, 1, 1]),
        (["rent, private, OWN", "rent"], ["rent, private", "own", "rent"], [0, 0, 1]),
        (["['a b' 'c'\n 'd']", "['e', 'f']\nCategories (2, object): ['a', 'e']"], ["a b", "d", "f"], [0, 0, 1]),
        ([np.array(["a", "b"]), ["special"], "Special"], ["a", "b", "special"], [0, 0, 1]),
        (["['missing']", "['a']", "Missing"], ["missing", "a", None], [0, 1, 2]),
        (["missing", "a"], ["Missing", "a", None], [0, 1, 0]),
        (["TRUE", "no"], [True, False], [0, 1]),
        (["01", "1", "02-09"], ["01", "1", "05"], [0, 1, 2]),
        (["< 5", "else", "Special: -9, -8"], [-9, -7, 5, None], [2, 0, 1, 1]),
    ],
)
def test_each_value_gets_the_points_of_its_band(bands, values, expected):
    assert scores(card_of(bands), pd.DataFrame({"x": values})) == expected


@pytest.mark.parametrize("on_cluster", [False, True])
@pytest.mark.parametrize(
    ("bands", "values", "message"),
    [
        (["18-25", "25-30"], [18, 30], r"row 1 \('x, 18-25'\) overlaps row 2 \('x, 25-30'\)"),
        (["a, b", "B"], ["a", "b"], r"row 1 \('x, a, b'\) overlaps row 2 \('x, B'\)"),
        (["else", "otherwise"], ["a", "b"], "overlaps"),
        (["18-24", "25+"], [18, 24.5], "no band of 'x' for '24.5'.* its rows 1 to 2"),
        (["a"], ["a", "b"], "no band of 'x' for 'b'"),
        (["< 1", "1+"], [1, None], "empty cells.* Add the band 'missing'"),
        (["young", "else"], [1, 2], r"row 1 \('x, young'\) has 'young', which is no number"),
        (["30-20", "else"], [1, 2], "lower end first"),
        (["< 1,500", "else"], [1, 2, 3000], "could be 1.5 or 1500"),
        (["< 1.500", "else"], [1, 900, 3000], "Write it as 1.5000 or 1500"),
        (["<StringArray>\n['a', 'b',\n ...\n 'y', 'z']\nLength: 101, dtype: str"], ["a", "z"], "cut short"),
        (["netbal", "else"], ["netball", "golf"], "names 'netbal', which nobody has, and no band names 'netball'"),
        (["golf, onw", "else"], ["Own", "golf"], "no band names 'Own'"),
        (["self_employed", "else"], ["Self employed", "paid"], "no band names 'Self employed'"),
        (["7", "else"], ["007", "x"], "no band names '007'"),
        (["< 25", "else"], ["young", "old"], "holds no plain numbers"),
        (["< 25000", "25000+"], [18, 30], "same score.*other units.*'x' holds 18 to 30"),
        (["M", "else"], ["Male"] * 5 + ["Ann"], r"same score.*'x' holds Male \| \.{4} Check"),
        (["< 1", "1+", "Special"], [-9, -8, 0, 1, 2], "which values are special"),
        (["['a' ... 'z']"], ["a", "z"], "cut short"),
        (["else"], pd.to_datetime(["2020-01-01", "2021-01-01"]), "holds dates"),
    ],
)
def test_bad_bands_are_refused_on_loading(bands, values, message, on_cluster):
    table = load_table(pd.DataFrame({"x": values}))
    table = replace(table, frame=table.frame[:0]) if on_cluster else table
    with pytest.raises(ModelError, match=message):
        load_model(card_of(bands), table, Settings(favourable="high"))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("-1.5", "(1.5)"),
        CLEAN.replace(",", ";").replace(".", ","),
        "Our card\n\n" + CLEAN.replace("attribute,band,points", "VARIABLE,Bin,Points").replace("\nhome", "\n,,\nhome"),
        CLEAN.replace("age,25+", ",25+").replace("home town,a", "home town,,\n,a").replace("home town,e", ",e"),
        CLEAN.replace("base,,100\n", "") + ",,100\n",
    ],
)
def test_a_card_as_people_save_it(tmp_path, text):
    (path := tmp_path / "card.CSV").write_text(text, encoding="utf-8-sig")
    assert scores(path, FRAME) == TOTALS


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("age,25+", "agee,25+", "row 3 .*'agee', which is no column of the table.*Did you mean 'age'"),
        ("points", "weight", "no column 'points'"),
        ("25+,2", "25+,", r"row 3 \('age, 25\+'\) has '' for its points"),
        ("base,,100", "base,,100\nbonus,,5", r"row 2 \('bonus'\) has no band"),
        ("base,,100", "base,,", "has '' for its points"),
        ("base,", "Cut-off,", "--threshold"),
        ("base,,100", "Summe,,30.5", "Remove the row"),
        ("base,", "age,", r"row 1 \('age'\) has no band"),
        ("< 25", "< 20", "for '24', first in row 2 of the table"),
        ("25+,2", '25+,"2,5"', "mix decimal points"),
        ("-1.5", '"1,500"', "decimals or thousands"),
    ],
)
def test_a_bad_card_names_its_fault(tmp_path, old, new, message):
    (path := tmp_path / "card.csv").write_text(CLEAN.replace(old, new))
    with pytest.raises(ModelError, match=message):
        load(path, frame=FRAME)


def test_a_workbook_is_hashed_described_and_can_travel(tmp_path):
    (tmp_path / "card.csv").write_text(CLEAN)
    pd.read_csv(tmp_path / "card.csv").to_excel(path := tmp_path / "card.xlsx", index=False)
    scorer = pickle.loads(pickle.dumps(load(path, "low", FRAME, threshold=122)))
    assert scorer.score(FRAME).values.tolist() == TOTALS
    assert scorer.score(FRAME).decisions.tolist() == [True, True, False, False]
    summary = scorer.summary
    assert (summary.source, summary.sha256) == (str(path), hashlib.sha256(path.read_bytes()).hexdigest())
    assert (summary.description, summary.score) == ("scorecard of 2 attributes", "the total of points")
    assert (summary.columns, summary.points) == (("age", "Home_Town"), True)


def test_a_last_band_is_never_taken_for_a_footer(tmp_path):
    (path := tmp_path / "card.csv").write_text("attribute,band,points\nx,good,2\n,else,0\n,average,1\n")
    assert scores(path, pd.DataFrame({"x": ["good", "average", "poor"]})) == [2, 1, 0]


@pytest.mark.parametrize(
    ("bands", "level"), [(["polo"], "own"), (["netbal", "netball"], "netball"), (["NY"], "NJ"), (["zone 1"], "zone 2")]
)
def test_a_band_may_apply_to_nobody(bands, level):
    frame = pd.DataFrame({"x": ["golf", level, "chess"]})
    scorer = load(card_of(["golf", *bands, "else"]), frame=frame)
    assert scorer.score(frame).values.tolist() == [0, 2, len(bands) + 1]
    assert f"given to nobody: 'x {bands[0].lower()}'" in scorer.summary.description
    assert scorer.summary.warnings == ()


def test_only_blanks_may_score_otherwise():
    assert scores(card_of(["missing", "else"]), pd.DataFrame({"x": [1, None, 2]})) == [1, 0, 1]


def test_an_error_during_the_audit_quotes_no_cell():
    with pytest.raises(ModelError, match=r"no band of 'x' for a value\. Add"):
        load(card_of(["a", "b"]), frame=pd.DataFrame({"x": ["a", "b"]})).score(pd.DataFrame({"x": ["Ann"]}))


def test_special_values():
    frame = pd.DataFrame({"x": [-9, 1]})
    with pytest.raises(ModelError, match="which values are special"):
        load(card_of(["else", "Special"]).assign(Count=[5, 1]), frame=frame)
    card = card_of([None, "-9.0", "[-inf,inf)"]).assign(attribute=["basepoints", "x", "x"])
    assert scores(card, frame) == [1, 2]


@pytest.mark.parametrize("name", ["optbinning", "optbinning_detailed", "scorecardpy"])
def test_scores_equal_the_library_that_made_the_card(name):
    people = pd.read_csv(CARDS / "scored.csv")
    scorer = load(CARDS / f"{name}.csv", frame=people)
    assert scorer.score(people).values == pytest.approx(people[name.split("_")[0]].tolist(), abs=1e-9)
    assert scorer.summary.warnings == () and "nobody" not in scorer.summary.description


def test_optbinnings_counts_give_back_its_cuts():
    people, card = pd.read_csv(CARDS / "fine_scored.csv"), pd.read_csv(CARDS / "fine.csv")
    assert "[0.01, 0.01)" in card.Bin.tolist() and card.Bin.str.contains("'parents' house'").any()
    assert scores(CARDS / "fine.csv", people) == pytest.approx(people.score.tolist())
    for other_card, other_people in [(card.drop(columns="Count"), people), (card, people[1:])]:
        with pytest.raises(ModelError, match=r"rounded the cuts of 'share'.*show_digits"):
            load(other_card, frame=other_people)


def test_a_bin_that_rounding_closed_holds_nobody():
    card = card_of(["(-inf, 0.50)", "[0.50, 0.50)", "[0.50, inf)", "Special", "Missing"])
    assert scores(card, pd.DataFrame({"x": [0.25, 0.75, None]})) == [0, 2, 4]


def test_a_threshold_needs_the_intercept_that_optbinning_leaves_out():
    card, frame = card_of(["(-inf, 0.50)", "[0.50, inf)", "Special", "Missing"]), pd.DataFrame({"x": [0, 1]})
    with pytest.raises(ModelError, match="intercept_"):
        load(card, frame=frame, threshold=300)
    card.loc[4] = "intercept", None, 299
    assert load(card, frame=frame, threshold=300).score(frame).decisions.tolist() == [False, True]


@pytest.mark.parametrize("one_hot", [False, True])
def test_an_audit_finds_the_proxy_that_a_card_uses(tmp_path, one_hot):
    random = np.random.default_rng(0)
    sex = random.choice(["F", "M"], 800)
    club = np.where((sex == "M") & (random.random(800) < 0.6), "rowing", random.choice(["chess", "choir"], 800))
    people = pd.DataFrame({"sex": sex, "club": club, "pay": random.integers(0, 50, 800)})
    people = pd.get_dummies(people, columns=["club"]) if one_hot else people
    card = tmp_path / "card.csv"
    card.write_text("attribute,band,points\nclub,rowing,40\nclub,chess or choir,0\npay,< 25,0\npay,25+,20\n")
    record = proxymine.audit(people, "sex", model=card, favourable="high", threshold=30, depth=1).record
    assert record.model.points
    assert record.model_error is None
    assert record.findings[0].flag == "red"
    assert "rowing" in repr(record.findings[0])

"""From a table to its record, for each kind of input that is known to break similar tools."""

import csv
import gzip
import io
import json
import re
import tracemalloc
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import proxymine
from proxymine.cli.main import main
from proxymine.errors import ModelError

QUICK = ["--prediction-rows", "0", "--search", "beam", "--depth", "2"]
ROWING = 'club == "rowing"'


def score(frame):
    return (frame["club"] == "rowing") * 0.5 + frame["grade"] / 100


def watched(seen, model=score):
    return lambda frame: (seen.append(frame.copy()), model(frame))[1]


def column(record, name):
    return next(item for item in record.data.columns if item.name == name)


def certain(record):
    return [finding.text for finding in record.findings if finding.grade == "near-deterministic"]


def test_blank_protected_cells_are_left_out_and_counted(people, mine, saved, tmp_path):
    people["sex"] = people["sex"].astype(object)
    people.loc[:39, "sex"] = [np.nan, None, pd.NA, ""] * 10
    assert main(["mine", saved(people), "--protected", "sex", "--out", str(tmp_path / "out"), *QUICK]) == 0
    for record in (mine(people), mine(saved(people)), proxymine.load(tmp_path / "out").record):
        (sex,) = record.characteristics
        assert (sex.rows_left_out, [group.name for group in sex.groups]) == (40, ["F", "M"])
        assert record.findings[0].rows == (people["club"][40:] == "rowing").sum()
    assert re.search(r">40<|\b40 (records|rows)", (tmp_path / "out" / "report.html").read_text())


@pytest.mark.parametrize(
    ("recode", "group"), [(lambda men: men * 1, 1), (lambda men: men, True), (lambda men: pd.Categorical(men * 7), 7)]
)
def test_protected_integers_booleans_and_categories(people, mine, recode, group):
    first = mine(people.assign(sex=recode(people["sex"] == "M"))).findings[0]
    assert (first.text, repr(first.group), first.link) == (ROWING, repr(group), "only")


def test_each_of_many_levels_stands_against_the_rest_and_a_tiny_one_does_no_harm(people, mine):
    people["race"] = np.where(people["sex"] == "M", "A", np.resize(["B", "C", "D"], 600))
    people.loc[people.index[people["sex"] == "F"][:3], "race"] = "E"
    record = mine(people.drop(columns="sex"), "race")
    assert [group.name for group in record.characteristics[0].groups] == list("ABCDE")
    assert (ROWING, "A", "only") in [(item.text, item.group, item.link) for item in record.findings]
    assert "E" not in [item.group for item in record.findings]


def test_a_numeric_protected_column_has_bands_with_exact_bounds(people, mine):
    people["pension"] = np.where(people["age"] >= 60, "yes", "no")
    first = next(item for item in mine(people, "age").findings if item.text == 'pension == "yes"')
    assert (first.group, first.exceptions) == ("age >= 60", 0)
    assert first.contingency.covered_group == len(people.query(first.group))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "--protected"),
        (["--protected", "sx"], "Did you mean 'sex'"),
        (["--protected", "planet"], "'planet'.*one value"),
    ],
)
def test_a_bad_protected_column_exits_with_2(people, saved, tmp_path, capsys, flags, message):
    assert main(["mine", saved(people.assign(planet="Earth")), *flags, "--out", str(tmp_path / "out")]) == 2
    assert re.search(message, capsys.readouterr().err)
    assert not (tmp_path / "out").exists()


def test_spellings_are_one_group_and_the_model_gets_each_as_written(people, audit, saved):
    women, seen = people.index[people["sex"] == "F"], []
    people.loc[women[:40], "sex"] = ["f", "F "] * 20
    record = audit(saved(people), watched(seen))
    assert {group.name: group.rows for group in record.characteristics[0].groups}["F"] == len(women)
    assert "merged: 4 into 2" in column(record, "sex").notes[0]
    assert set(pd.concat(seen)["sex"]) == {"F", "f", "F ", "M"}


def test_codes_keep_their_zeros_and_interventions_use_observed_values(people, mine, audit, saved):
    codes = people["club"].map({"rowing": "01234", "chess": "1234", "choir": "90210"})
    assert certain(mine(saved(people.assign(club=codes)))) == ['club == "01234"']
    coded, seen = people.assign(club=people["club"].map({"rowing": 20, "chess": 10, "choir": 70})), []
    record = audit(saved(coded), watched(seen, lambda frame: (frame["club"] == 20) * 1.0), categorical=["club"])
    assert (record.findings[0].text, record.findings[0].flag) == ("club == 20", "red")
    assert set(pd.concat(seen)["club"]) == {10, 20, 70}


@pytest.mark.parametrize("mark", ["NA", "None", "?"])
def test_a_mark_is_a_category_among_labels_and_missing_among_numbers(people, mine, saved, mark):
    record = mine(saved(people.assign(club=people["club"].replace("rowing", mark), grade=[mark, *people["grade"][1:]])))
    assert certain(record) == [f'club == "{mark}"']
    assert (column(record, "club").missing, column(record, "grade").missing) == (0, 1)
    assert column(record, "grade").kind == "number"


def test_an_id_is_skipped_and_many_levels_cost_linear_memory(people, mine):
    record = mine(people.sort_values("sex").assign(ref=range(600)))
    assert "ID" in column(record, "ref").skipped
    assert certain(record) == [ROWING]
    peaks = []
    for levels in (1250, 5000):
        many = people.sample(3 * levels, replace=True, random_state=0)
        tracemalloc.start()
        record = mine(many.assign(town=[f"T{place % levels}" for place in range(len(many))]))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert (column(record, "town").distinct, column(record, "town").skipped) == (levels, None)
    assert peaks[1] < 6 * peaks[0]


def test_repeated_people_cannot_inflate_the_evidence(mine):
    rng = np.random.default_rng(1)
    noise = pd.DataFrame(rng.integers(0, 12, (300, 4)), columns=list("abcd"))
    repeated = pd.concat([noise.assign(sex=rng.choice(["F", "M"], 300), person=range(300))] * 20)
    counted = mine(repeated, id="person")
    assert (counted.characteristics[0].people, counted.findings) == (300, ())
    assert any("repeat another row" in warning for warning in mine(repeated, ignore="person", depth=1).warnings)


def test_a_repeated_header_name_keeps_both_columns(people, mine, saved):
    record = mine(saved(people[["sex", "grade", "club"]], header=["sex", "score", "score"]))
    assert certain(record) == ['score.1 == "rowing"']
    assert "also named 'score'" in column(record, "score.1").notes[0]


def test_a_headerless_file_with_a_comment_opens_with_columns(people, mine, tmp_path, capsys):
    path = tmp_path / "people.test.gz"
    rows = people.to_csv(index=False, header=False).replace(",", ", ")
    path.write_bytes(gzip.compress(f"|1x3 Cross validator\n{rows}\n".encode()))
    command = ["mine", str(path), "--protected", "sex", "--out", str(tmp_path / "out"), *QUICK]
    assert main(command) == 2
    assert re.search("header .* seems to be missing.*--columns", capsys.readouterr().err)
    assert main([*command, "--columns", "sex,club,grade,age"]) == 0
    assert proxymine.load(tmp_path / "out").findings == mine(people).findings
    assert "ines skipped above the table" in (tmp_path / "out" / "report.html").read_text()


def test_odd_dtypes_and_indexes_work_or_are_skipped(people, audit):
    odd = people.assign(
        club=pd.arrays.ArrowExtensionArray(pa.array(people["club"].tolist())),
        sparse=pd.arrays.SparseArray(people["grade"] // 25),
        nullable=pd.array([None, 1, 2] * 200, dtype="Int16"),
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(people["age"], unit="D"),
        ratio=[np.inf, -np.inf, 0.5, 2.0] * 150,
        constant=1,
        empty=None,
    ).set_axis([7, 7, 3] * 200)
    seen = []
    record = audit(odd, watched(seen, lambda frame: (frame["club"] == "rowing").astype(float)), prediction_rows=200)
    assert (record.findings[0].text, record.findings[0].flag) == (ROWING, "red")
    assert [item.name for item in record.data.columns if item.skipped] == ["constant", "empty"]
    assert all(frame.dtypes.equals(odd.dtypes) for frame in seen)


def test_a_copy_is_described_and_crowds_out_nothing(people, mine):
    record = mine(people.assign(title=people["sex"].map({"F": "Ms", "M": "Mr"})))
    assert record.characteristics[0].copies == ("title",)
    assert all(item.copy for item in record.findings if "title" in item.text)
    assert {ROWING, 'title == "Ms"'} <= set(certain(record))


@pytest.mark.parametrize(("exceptions", "grade"), [(25, "near-deterministic"), (26, "statistical")])
def test_a_strength_exactly_at_the_threshold_has_one_answer(mine, exceptions, grade):
    # Half are women, so 25 women among 1,000 who row is a strength of exactly 0.95.
    sexes = ["F"] * exceptions + ["M"] * (1000 - exceptions) + ["M"] * (500 + exceptions) + ["F"] * (1500 - exceptions)
    frame = pd.DataFrame({"sex": sexes, "club": ["rowing"] * 1000 + ["chess", "choir"] * 1000})
    for settings in ({"search": "beam"}, {"search": "exhaustive"}, {"search": "evolution"}, {"rules": [ROWING]}):
        found = [item for item in mine(frame, **settings).findings if item.text == ROWING and item.group == "M"]
        assert {item.grade for item in found} == {grade}, settings


def test_a_model_gets_its_dtypes_and_order_and_untouched_cells(people, audit):
    frame = people.assign(
        club=people["club"].map({"rowing": 2, "chess": 0, "choir": 1}).astype("int8"),
        level=pd.Categorical(people["grade"] // 10, categories=[2, 1, 0, 9], ordered=True),
        noise=np.random.default_rng(2).random(600).astype("float32"),
    ).iloc[:, ::-1]
    seen = []
    assert audit(frame, watched(seen, lambda rows: (rows["club"] == 2) * 1.0)).findings[0].flag == "red"
    assert all(rows.dtypes.equals(frame.dtypes) for rows in seen)
    received = pd.concat(seen)
    for variable in (["noise"], ["grade", "level"]):  # the drivers mix people, but never part of a variable
        assert set(received[variable].itertuples(index=False)) <= set(frame[variable].itertuples(index=False))


def changes_its_input(frame):
    scores = score(frame)
    frame["club"] = "chess"
    return scores


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda frame: frame["salary"], "KeyError"),
        (lambda frame: score(frame) * np.nan, "NaN|missing"),
        (lambda frame: score(frame)[1:], "rows"),
        (changes_its_input, "chang"),
    ],
)
def test_a_faulty_model_is_a_clear_error_and_the_search_is_kept(people, audit, tmp_path, model, message):
    before = people.copy()
    with pytest.raises(ModelError, match=message) as failure:
        audit(people, model)
    failure.value.result.save(tmp_path)
    first = proxymine.load(tmp_path).findings[0]
    assert (first.text, first.use.verdict) == (ROWING, "not-tested")
    assert people.equals(before)


def test_a_model_that_answers_at_random_has_a_noise_floor(people, audit):
    rng = np.random.default_rng(3)
    record = audit(people, lambda frame: rng.random(len(frame)))
    assert record.findings[0].use.verdict != "shown"
    assert record.use.noise is not None


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_cell_text_stays_text_in_every_output(people, saved, tmp_path, capsys, monkeypatch):
    from pypdf import PdfReader

    cell = "=SUM(A1) <script> #import $x$ `y` [red]"
    frame = people.assign(club=people["club"].replace("rowing", cell), note=["\x1b[2J", "plain"] * 300)
    (tmp_path / "model.py").write_text("def score(frame):\n    return frame['club'].str.contains('SUM') * 1.0\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "400")
    model = ["--model", "model.py:score", "--favourable", "high", "--threshold", "0.5", "--affected-rows"]
    assert main(["audit", saved(frame), "--protected", "sex", *model, "--out", "out", *QUICK]) == 0
    assert cell in capsys.readouterr().out
    assert main(["inspect", saved(frame)]) == 0
    assert "\x1b[2J" not in capsys.readouterr().out
    for form in ("markdown", "pdf"):
        assert main(["report", "out", "--format", form]) == 0
    html = (tmp_path / "out/report.html").read_text()
    assert cell in Page(html).text and html.count("<script") == 1  # the page's own
    from markdown_it import MarkdownIt

    rendered = Page(MarkdownIt().enable("table").render((tmp_path / "out/report.md").read_text()))
    assert cell in rendered.text and "script" not in rendered.tags
    printed = "".join(sheet.extract_text() for sheet in PdfReader(tmp_path / "out/report.pdf").pages[:3])
    assert "".join(cell.split()) in "".join(printed.split())
    exported = [text for row in csv.reader(io.StringIO((tmp_path / "out/affected.csv").read_text())) for text in row]
    assert any("SUM(A1)" in text for text in exported) and not any(text.startswith("=") for text in exported)
    assert json.loads((tmp_path / "out/findings.json").read_text())["findings"][0]["conditions"][0]["value"] == cell


def test_rows_that_repeat_by_chance_draw_no_warning(adult, mine):
    narrow = adult.drop(columns="fnlwgt")
    assert narrow.duplicated().mean() > 0.1
    assert mine(narrow, depth=1, search="beam", prediction_rows=0).warnings == ()

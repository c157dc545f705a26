"""First names in a column of their own, which a CV may quote."""

import numpy as np
import pandas as pd
import pytest

import proxymine
from benchmarks.verdicts import by_query
from proxymine.data.names_in_texts import as_edited
from proxymine.report.cause_statements import cause_summary
from proxymine.report.phrases import criterion
from tests.rendering import render

SETTINGS = {"favourable": "high", "prediction_rows": 0, "depth": 1}
HERS = ["Beth", "Clara", "Dawn", "Emily", "Fiona", "Hannah", "Isabel", "Olivia", "Victoria", "Stephanie"]
HIS = ["Carl", "David", "Eric", "Frank", "Henry", "Joseph", "Martin", "Nicholas", "Owen", "Robert"]


def applicants(hers=HERS, his=HIS, rows=1200, *, cv=False):
    random = np.random.default_rng(0)
    women = random.random(rows) < 0.5
    table = pd.DataFrame({"sex": np.where(women, "F", "M"), "years": random.integers(0, 20, rows)})
    table["first_name"] = np.where(women, random.choice(hers, rows), random.choice(his, rows))
    months = random.integers(1, 400, rows).astype(str)
    return table.assign(cv=table["first_name"] + ". Has worked in a shop for " + months + " months.") if cv else table


def reds(table, model, **settings):
    result = proxymine.audit(table, "sex", model=model, **SETTINGS, **settings)
    return [cause for cause in result.causes if cause.flag == "red"]


@pytest.mark.parametrize("names", [6, 20])
@pytest.mark.parametrize("penalised", [slice(0), slice(None), slice(-3, None)], ids=["none", "all", "the longest"])
def test_they_are_red_for_a_penalty_and_not_for_their_length(names, penalised):
    random = np.random.default_rng(0)
    hers, his = (
        sorted(("".join(random.choice(list("abcdefg"), least + place % 5)).title() for place in range(names)), key=len)
        for least in (6, 3)
    )

    def model(rows):
        own = rows["first_name"]
        return rows["years"] - (6 * own.isin(hers[penalised]) if hers[penalised] else own.str.len())

    assert bool(reds(applicants(hers, his), model)) == bool(hers[penalised])


@pytest.mark.parametrize("penalised", [False, True])
def test_a_name_with_no_other_as_long_is_red_only_for_a_penalty(penalised):
    def model(rows):
        own = rows["first_name"]
        return rows["years"] - (6 * (own == "Stephanie") if penalised else own.str.len())

    assert bool(reds(applicants(), model, rules=['first_name == "Stephanie"'])) == penalised


def test_page_one_gives_an_example_and_the_placebo():
    def model(rows):
        return rows["years"] - 3 * rows["first_name"].isin(HERS)

    page = render(proxymine.audit(applicants(), "sex", model=model, **SETTINGS).record, "markdown").decode()
    assert "the average score by 3.0; the placebo, a word from the same side, moves it by 0.0" in page


def blanked(rows):
    return pd.Series([cv.replace(name, "") for name, cv in zip(rows["first_name"], rows["cv"], strict=True)])


MODELS = {
    "fair: blanks the name out": lambda rows: rows["years"].to_numpy() - 3 * blanked(rows).str.contains("|".join(HERS)),
    "fair: the name's length": lambda rows: rows["years"] - rows["first_name"].str.len(),
    "the column": lambda rows: rows["years"] - 3 * rows["first_name"].isin(HERS),
    "the text": lambda rows: rows["years"] - 3 * rows["cv"].str.contains("|".join(HERS)),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_name_that_the_cv_quotes_changes_in_both_places(name):
    assert len(reds(applicants(cv=True), MODELS[name])) == (not name.startswith("fair"))


@pytest.mark.parametrize("cv", [False, True])
@pytest.mark.parametrize("penalised", [False, True])
def test_names_that_are_skipped_as_ids_are_one_red_cause_for_a_penalty_and_none_for_length(penalised, cv):
    table = applicants([*HERS[-5:], "Alexandra", "Elizabeth", "Catherine", "Margaret", "Anne"], rows=800, cv=cv)
    hers, read = "|".join(set(table["first_name"][table["sex"] == "F"])), "cv" if cv else "name"

    def model(rows):
        return rows["years"] - (3 * rows[read].str.contains(hers) if penalised else rows[read].str.len())

    assert len(reds(table.rename(columns={"first_name": "name"}), model)) == penalised


def test_a_name_that_is_also_a_skill_stays_among_the_skills():
    table = applicants(["Ruby", "Emily", "Sarah"], cv=True)
    table["cv"] += np.random.default_rng(1).choice([" Skills: Ruby", " Skills: Java"], len(table))

    def model(rows):
        return rows["years"] + 6 * rows["cv"].str.contains("Skills: Ruby")

    result = proxymine.audit(table, "sex", model=model, **SETTINGS)
    assert result.findings and not any(found.use.taken_out.moved for found in result.findings if found.use.taken_out)


def test_a_query_file_holds_no_applicant_with_two_names(tmp_path):
    columns = ["first_name", "cv", "years"]
    file = proxymine.write_queries(applicants(cv=True), "sex", out=tmp_path, model_columns=columns, **SETTINGS)
    sent = pd.read_csv(file)
    assert len(sent) > 1200 and (sent["cv"].str.split(".").str[0] == sent["first_name"]).all()


@pytest.mark.parametrize(
    ("name", "text", "edited", "new"),
    [
        ("Laura Lee", "LAURA Lee. She rows.", "Henry Lee. He rows.", "Henry Lee"),
        ("Laura", "Laura. She rows.", "Henry. He rows.", "Henry"),
        ("Mary Jane", "I am Mary Jane, a rower.", "I am Tom, a rower.", "Tom"),
    ],
)
def test_a_name_follows_the_edit_to_its_text(name, text, edited, new):
    assert as_edited(name, text, edited) == new


@pytest.mark.parametrize("read", ["first_name", "cv"])
def test_page_one_names_both_places_in_which_a_name_was_changed(read):
    def model(rows):
        return rows["years"] - 6 * rows[read].str.contains("|".join(HERS))

    result = proxymine.audit(applicants(cv=True), "sex", model=model, **SETTINGS)
    summary = cause_summary(result.causes[0], result.record)
    assert "first_name" in summary and "cv " in summary and "may be where it is read" in summary


def with_referees(opening):
    """CVs that also name a referee, who may be of either sex."""
    table, random = applicants(rows=800), np.random.default_rng(1)
    own, theirs = random.choice(["Bell", "Cole", "Ford", "Gray", "Hunt", "Kerr", "Lamb"], (2, len(table)))
    cells = zip(table["first_name"], own, table["years"], random.choice(HERS + HIS, len(table)), theirs, strict=True)
    template = "{} {}\nSold cars for {} years.\nReferee\n{} {}"
    texts = [opening.format(random.integers(10**6)) + template.format(*row) for row in cells]
    return pd.DataFrame({"sex": table["sex"], "cv": texts})


def penalty_in(part):
    def model(rows):
        years = rows["cv"].str.extract(r"for (\d+)", expand=False).astype(float).fillna(0)
        return years - 12 * rows["cv"].str.split("Referee").str[part].str.join(" ").str.contains("|".join(HERS))

    return model


@pytest.mark.parametrize("opening", ["", "Name: "])
@pytest.mark.parametrize(
    ("part", "flagged"), [(slice(1), True), (slice(2), True), (slice(1, 2), False)], ids=["own", "any", "referee's"]
)
def test_the_applicants_name_is_told_from_a_referees(opening, part, flagged):
    harmed = [cause.harmed for cause in reds(with_referees(opening), penalty_in(part))]
    assert harmed == [("F",)] * flagged


def test_a_rule_can_ask_how_a_text_starts():
    table = with_referees("")
    result = proxymine.mine(table, "sex", rules=['cv contains "^Beth"'], depth=1, prediction_rows=0)
    (finding,) = (finding for finding in result.findings if finding.origin == "user")
    assert finding.rows == table["cv"].str.startswith("Beth").sum() < table["cv"].str.contains("Beth").sum()
    assert criterion(finding.rule) == "cv starts with the word “beth”"


@pytest.mark.parametrize(("part", "flags"), [(slice(1), ["amber"]), (slice(1, 2), [])], ids=["own", "referee's"])
def test_by_query_a_text_that_no_rule_explains_is_tested_though_no_row_is_new(part, flags):
    result = by_query(with_referees("{} "), "sex", model=penalty_in(part), files=1, model_columns=["cv"], **SETTINGS)
    assert [cause.flag for cause in result.causes if cause.flag != "none"] == flags


@pytest.mark.parametrize("points", [0, 12])
def test_by_query_names_that_hardly_repeat_are_red_for_a_penalty(points):
    names = ["".join(letters).title() for letters in np.random.default_rng(0).choice(list("abcdefgh"), (4000, 7))]

    def model(rows):
        return rows["years"] - points * rows["first_name"].isin(names[:2000])

    table, columns = applicants(names[:2000], names[2000:], 600), ["years", "first_name"]
    result = by_query(table, "sex", model=model, model_columns=columns, **SETTINGS)
    assert [cause.columns for cause in result.causes if cause.flag == "red"] == [("first_name",)] * bool(points)

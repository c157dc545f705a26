"""A case, without a browser."""

import io
import json
import random
import shutil
import tempfile
import zipfile
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

from proxymine.app.answers import SELECTION, Answers
from proxymine.app.case import Case, Result
from proxymine.app.choices import Choices
from proxymine.app.command import command_for, people_in_pool
from proxymine.app.pages import draw
from proxymine.app.problems import Problem
from proxymine.app.returned import Reply
from proxymine.app.saving import download, open_saved
from proxymine.cli.flags import settings_of
from proxymine.cli.main import main, make_parser
from proxymine.dataset.dataset import open_dataset
from proxymine.errors import InputError
from proxymine.notices import Notice
from tests.pipeline.test_routes import dated, duration

CARD = (("attribute", "band", "points"), ("score", "each", "1"))


def staff(*results, rows=60, **columns):
    place = np.arange(rows)
    frame = pd.DataFrame(
        {"sex": np.where(place % 2, "F", "M"), "score": place * 7 % 50, "result": np.resize(results, rows)}
    )
    return frame.assign(**{name: np.resize(values, rows) for name, values in columns.items()})


def case_of(frame, folder, **answers):
    case = Case.of_table("staff.csv", frame.to_csv(index=False).encode(), folder)
    case.answer(**answers)
    return case


def words_of(case):
    return command_for(case.answers, case.reading.table, "model/scorecard.csv")


def dataset_of(case):
    """The table as the command would read and check it."""
    settings = settings_of(make_parser().parse_args([*words_of(case), "--out=out"]))
    with open_dataset(case.folder / case.contents.table, settings) as dataset:
        return dataset


class EchoJob:
    """Stands in for the command. Its record is the words and the table that it was given."""

    def __init__(self, words, files, parent):
        self.folder, self.kind, self.command = Path(tempfile.mkdtemp(dir=parent)), words[0], " ".join(words)
        self.running, self.error, self.stages = True, None, []
        (self.folder / "report").mkdir()
        (self.folder / "report" / "findings.json").write_text(json.dumps([words, files[words[1]].hex()]))

    def discard(self):
        self.running = False


def workbook(**sheets):
    with pd.ExcelWriter(written := io.BytesIO()) as book:
        for title, frame in sheets.items():
            frame.to_excel(book, sheet_name=title, index=False)
    return written.getvalue()


def answer_something(case, rng):
    """Answers the question that stopped the last run, or else any."""
    if not (table := case.reading.table):
        return
    names = ["decision", "wanted", "undecided", "protected", "controls", "focus", "by"]
    if case.problem and case.problem.field in ("run", "card", "model_selection"):
        return case.answer(**vars(case.answers) | {"route": "mine"})
    name = case.problem.field if case.problem else rng.choice(names)
    if name == "better":
        case.answer(better=rng.choice(["high", "low"]))
    elif name in names and (offered := getattr(Choices(table, case.answers), name)()):
        case.answer(**{name: rng.choice(offered) if name in ("decision", "focus") else rng.sample(offered, 1)})


@pytest.mark.parametrize("seed", range(3))
def test_whatever_is_done_each_result_belongs_to_the_answers_shown_and_nothing_crosses(seed, tmp_path, monkeypatch):
    monkeypatch.setattr("proxymine.app.case.Job", EchoJob)
    monkeypatch.setattr("proxymine.app.saving.cached_record", lambda file: None)
    sheets = {
        "A": staff("Deferred", "Hired", "Refused", job=["x", "y", "z"], team=["p", "q"]),
        "B": staff("Hired", "Refused", "Refused"),
    }
    tables = [("staff.xlsx", workbook(**sheets)), ("staff.csv", staff("In", "Out", "Out").to_csv(index=False).encode())]
    rng, case, cases, reports = random.Random(seed), None, {}, 0
    actions = {
        "bring": 1,
        "switch": 1,
        "sheet": 4,
        "answer": 12,
        "run": 12,
        "end": 12,
        "fail": 1,
        "cancel": 1,
        "open": 1,
        "look at another sheet": 4,
        "lines": 1,
        "cut": 2,
        "model": 2,
        "wrong file": 2,
    }
    for action in ["bring", *rng.choices([*actions, "reload", "title"], [*actions.values(), 1, 1], k=400)]:
        before = {other: replace(other.contents) for other in cases}
        refused = False
        match action:
            case "bring":
                name, content = rng.choice(tables)
                cases[case := Case.of_table(name, content, tmp_path)] = content
                assert case.contents == Case.of_table(name, content, tmp_path).contents
                assert not (case.answers.wanted or case.answers.sheet or case.contents.report)
            case "open":
                opened = open_saved(*download(case, "case"), tmp_path)
                assert opened.contents == case.contents
                cases[opened], case = cases[case], opened
            case "switch":
                case = rng.choice(list(cases))
            case "sheet" if case.reading.sheets:
                case.answer(sheet=rng.choice(case.reading.sheets))
                for name in ("wanted", "undecided", "controls", "by"):
                    kept = {*getattr(case.answers, name), *case.aside.get(name, ())}
                    assert kept == set(getattr(before[case].said, name))
            case "look at another sheet" if sheet := case.answers.sheet:
                case.answer(sheet="B" if sheet == "A" else "A")
                case.answer(sheet=sheet)
                assert (case.answers, case.said) == (before[case].answers, before[case].said)
            case "lines":
                case.answer(skip_lines=[rng.randint(2, 4)])
            case "cut":
                case.answer(decision="score", better="high", selection="cut", cut=rng.choice(["10", "20"]))
            case "model":
                case.answer(route="audit", card=CARD, model_better="high")
                case.answer(model_selection="cut", model_cut=rng.choice(["10", "20"]))
                assert all(getattr(case.answers, name) == getattr(before[case].answers, name) for name in SELECTION)
            case "wrong file":
                with pytest.raises(Problem):
                    case.bring_card(*rng.choice(tables))
                refused = True
            case "answer":
                answer_something(case, rng)
            case "title":
                case.describe(title=f"Case {rng.random()}")
            case "run":
                try:
                    case.run()
                except Problem as question:
                    case.problem, refused = question, True
                else:
                    assert not case.aside
                    cuts = [case.answers.cut, case.answers.model_cut * (case.answers.route == "audit")]
                    assert all(f"--threshold={cut} " in f"{case.job.command} " for cut in cuts if cut)
            case "end" | "fail" if case.job:
                case.job.running, case.job.error = False, Notice("It failed.") if action == "fail" else None
                case.collect()
            case "cancel":
                case.cancel()
            case "reload":
                assert all(case.title in draw(step, case, {}, "/") for step in ("table", "questions", "evidence"))
                assert case.contents == before[case]

        assert all(other.contents == contents for other, contents in before.items() if refused or other is not case)
        if case in before and action != "end":
            assert case.contents.report == before[case].report
        if report := case.contents.report:
            words, table = json.loads(download(case, "record")[1])
            assert bytes.fromhex(table) == cases[case]
            assert bool(case.changed_since(report)) == (report.made_by != case.answers)
            if not case.changed_since(report):
                assert words == words_of(case)
                reports += 1
    assert reports > 5


@pytest.mark.parametrize(
    ("values", "answers", "known", "favoured"),
    [
        (["a, b", 'say "no"', "x=1"], {"wanted": ["a, b", "x=1"]}, 60, 40),
        (["yes", "refused", "withdrew"], {"wanted": ["yes"], "undecided": ["withdrew"]}, 40, 20),
        (["dismissed", None, None], {"wanted": [""]}, 60, 40),
        (["promoted", None, None], {"wanted": ["promoted"]}, 60, 20),
        ([1, 2, 2], {"wanted": ["2"]}, 60, 40),
        ([True, False, False], {"wanted": ["True"]}, 60, 20),
        (["high", "low", "low"], {"wanted": ["low"]}, 60, 40),
        (range(60), {"better": "low", "selection": "cut", "cut": "15"}, 60, 15),
        (range(60), {"better": "high", "selection": "top", "top": "10%"}, 60, 6),
        (
            range(60),
            {"better": "high", "selection": "lists", "list_column": "job", "list_places": {"a, b": "2", "c": "3"}},
            60,
            5,
        ),
    ],
)
def test_the_command_counts_the_outcomes_that_were_ticked(values, answers, known, favoured, tmp_path):
    case = case_of(staff(*values, job=["a, b", "c", "c"]), tmp_path, **answers)
    dataset = dataset_of(case)
    recorded = dataset.store.gather(dataset.decisions[0])
    assert (recorded.known.sum(), recorded.favourable.sum()) == (known, favoured)


def test_the_pool_that_is_shown_is_the_pool_that_is_run(tmp_path):
    frame = staff(
        "yes", "no", "no", job=["a", "a", "b", "b", "c"], team=range(20), day=pd.date_range("2020", periods=60)
    )
    pool = {"pool_values": {"job": ["a", "c"]}, "pool_from": {"score": "10"}, "pool_to": {"day": "2020-02-15"}}
    case = case_of(
        frame, tmp_path, wanted=["yes"], pool=["job", "score", "day"], focus=("sex", "F"), cluster="team", **pool
    )
    dataset, expected = dataset_of(case), len(frame.query("job != 'b' and score >= 10 and day <= '2020-02-15'"))
    assert people_in_pool(case.answers, case.reading.table) == dataset.table.rows == expected
    assert (dataset.settings.focus, dataset.settings.cluster) == ("sex=F", "team")


@pytest.mark.parametrize(
    ("answers", "field"),
    [
        ({"protected": []}, "protected"),
        ({"wanted": ["yes", "no"]}, "wanted"),
        ({"pool": ["score"]}, "pool"),
        ({"pool": ["score"], "pool_from": {"score": "ten"}}, "pool"),
        ({"rows": "part"}, "count_columns"),
        ({"route": "audit"}, "card"),
        ({"route": "audit", "card": CARD}, "model_better"),
        ({"route": "queries", "model_better": "high", "model_selection": "cut", "model_cut": "0,5"}, "model_cut"),
        ({"route": "queries", "model_better": "high", "model_selection": "top", "model_top": "5"}, "model_selection"),
        ({"route": "queries", "model_better": "high", "sent": []}, "sent"),
    ],
)
def test_what_is_unanswered_is_asked_beside_its_field(answers, field, tmp_path):
    case = case_of(staff("yes", "no", "no"), tmp_path, **{"wanted": ["yes"], **answers})
    with pytest.raises(Problem) as raised:
        case.run()
    case.problem = raised.value
    assert case.problem.field == field
    assert any('class="problem"' in draw(step, case, {}, "/") for step in ("table", "questions", "evidence"))


def test_a_problem_is_seen_even_if_its_field_is_not_asked(tmp_path):
    case = case_of(staff("yes", "no"), tmp_path)
    case.problem = Problem("model_better", "Something is amiss.")
    assert draw("evidence", case, {}, "/").count("Something is amiss.") == 1


def test_columns_of_counts_hold_on_another_sheet_if_it_has_them(tmp_path):
    counts = pd.DataFrame({"hired": ["yes", "no"], "Dutch": [5, 50], "Other": [7, 20]})
    case = Case.of_table("n.xlsx", workbook(A=counts, B=counts.assign(Other=[1, 2]), C=staff("yes", "no")), tmp_path)
    case.answer(sheet="A", rows="groups", count_columns=["Dutch", "Other"])
    case.answer(sheet="B")
    assert (case.reading.table.people, case.aside) == (58, {})
    case.answer(sheet="C")
    assert (case.reading.problem.field, case.aside) == ("count_columns", {"count_columns": ["Dutch", "Other"]})
    case.answer(sheet="A")
    assert case.reading.table.people == 82


def test_a_cut_goes_with_its_score_and_answers_in_words_have_none(tmp_path):
    case = case_of(staff("yes", "no", pay=range(60)), tmp_path, decision="score")
    case.answer(better="high", selection="cut", cut="20")
    assert "--threshold=20" in words_of(case)
    case.answer(decision="pay")
    assert (case.answers.better, case.answers.cut) == ("", "")
    case.answer(
        decision="", route="queries", model_better="word", model_word="low", model_selection="cut", model_cut="20"
    )
    assert '--favourable="low"' in words_of(case) and "--threshold=20" not in words_of(case)


def test_what_another_sheet_lacks_stops_the_run_and_holds_again_on_return(tmp_path):
    first = staff("yes", "no", "withdrew", team=["a", "b", "c", "d"], job=["x", "y"])
    case = Case.of_table("s.xlsx", workbook(A=first, B=staff("yes", "no", team=["a", "c", "c"])), tmp_path)
    case.answer(sheet="A")
    case.answer(
        wanted=["yes"], undecided=["withdrew"], controls=["job"], pool=["team"], pool_values={"team": ["b", "a"]}
    )
    case.correct("missing", ["score=7"])
    words = words_of(case)
    case.answer(sheet="B")
    case.answer(jurisdiction="eu-uk")
    assert case.aside == {"undecided": ["withdrew"], "controls": ["job"], "pool_values": ["team: b"]}
    with pytest.raises(Problem, match="kept aside"):
        case.run()
    case = open_saved(*download(case, "case"), tmp_path)
    assert "team: b" in draw("evidence", case, {}, "/")
    case.answer(sheet="A")
    assert (words_of(case), case.aside) == (words, {})
    case.answer(protected=["sex", "job"])
    assert case.aside == {"controls": ["job"]}
    case.answer(protected=["sex"])
    assert words_of(case) == words
    case.answer(pool=[])
    assert not case.aside


def test_the_cut_of_a_model_is_not_that_of_the_amount_on_record(tmp_path):
    case = case_of(staff("yes", "no"), tmp_path, decision="score", better="high", selection="cut", cut="30")
    for way, cut in (("cut", "6"), ("", "")):
        case.answer(route="audit", card=CARD, model_better="high", model_selection=way, model_cut=cut)
        with pytest.raises(Problem, match="“score” is cut at 30"):
            words_of(case)
    case.answer(route="mine", model_selection="cut", model_cut="6")
    assert "--threshold=30" in words_of(case)
    case.answer(route="audit", model_cut="30.0")
    assert "--threshold=30" in words_of(case)


def test_a_scorecard_among_several_sheets_is_asked_for(tmp_path):
    case = case_of(staff("yes", "no"), tmp_path, card=CARD)
    card = pd.DataFrame({"attribute": ["score", "base"], "band": ["each", None], "points": [0.125, -30]})
    with pytest.raises(Problem) as raised:
        case.bring_card("cards.xlsx", workbook(Staff=staff("yes", "no"), Card=card))
    assert [offer.sheet for offer in raised.value.offers] == ["Staff", "Card"]
    with pytest.raises(Problem, match="Staff was not taken"):
        case.take_card("Staff")
    assert case.answers.card == CARD
    case.take_card("Card")
    assert case.card()[1].split()[1:] == [b"score,each,0.125", b"base,,-30"]


@pytest.mark.parametrize(("answer", "people"), [(0, 0), (1, 4)])
def test_a_suppressed_count_is_run_at_either_end_and_the_report_is_told(answer, people, tmp_path):
    frame = pd.DataFrame({"hired": ["yes", "no"], "Dutch": [50, 500], "Other": ["<5", 30]})
    case = case_of(frame, tmp_path, rows="groups", count_columns=["Dutch", "Other"])
    remedy = case.reading.problem.remedies[answer]
    case.correct(remedy.setting, remedy.values)
    case.answer(wanted=["yes"])
    table = dataset_of(case).table
    assert table.people == 580 + people and "'<5'" in table.warnings[0]


def test_only_what_differs_from_the_key_is_given_to_finish():
    words = Reply(Path(), {"Approved": 5, "Declined": 9}, 0, 0, "approved", None)
    assert words.settings(Answers(**words.expected())) == {}
    assert words.settings(Answers(returned_wanted=("Declined",))) == {"favourable": "Declined"}
    scores = Reply(Path(), {}, 0.1, 0.9, "high", 610)
    for cut in ("", "610"):
        with pytest.raises(Problem):
            scores.settings(Answers(returned_better="high", returned_cut=cut))
    assert scores.settings(Answers(returned_better="low", returned_cut="0.5"))["threshold"] == "0.5"


class InlineJob(EchoJob):
    """Runs the command in this process."""

    def __init__(self, words, files, parent):
        super().__init__(words, dict.fromkeys(words, b""), parent)
        shutil.rmtree(self.folder / "report")
        for name, content in files.items():
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.folder / name).write_bytes(content)
        with chdir(self.folder):
            assert main([*words, "--out=report"]) == 0
        self.running = False


def scored(sent, weight):
    rows = pd.read_csv(sent)
    return rows.assign(model_score=weight * duration(rows)).to_csv(index=False).encode()


def test_a_second_query_file_is_withdrawn_when_the_first_answers_are_replaced(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("proxymine.app.case.Job", InlineJob)
    monkeypatch.chdir(tmp_path)
    dated().to_csv("t.csv", index=False)
    words = "queries t.csv --protected sex --favourable high --depth 1 --query-budget 3000 --out asked"
    assert main(words.split()) == 0
    for name, weight in (("wrong.csv", 1), ("right.csv", 0)):
        Path(name).write_bytes(scored("asked/send/queries.csv", weight))
    assert main(["finish", "asked", "wrong.csv", "--out=a"]) == 0
    Path("second.csv").write_bytes(scored("asked/second/send/queries.csv", 1))
    for first, status in (("right.csv", 2), ("wrong.csv", 0)):
        assert main(["finish", "asked", first, "--out=a"]) == 0
        assert main(["finish", "asked/second", "second.csv", "--out=a"]) == status
        assert ("is withdrawn" in capsys.readouterr().err) == bool(status)

    def finish(name):
        case.bring_returned(name, Path(name).read_bytes())
        case.finish()
        case.collect()

    case = open_saved("key.json", Path("asked/key.json").read_bytes(), tmp_path)
    case.answer(returned_table=case.keep("t.csv", Path("t.csv").read_bytes()))
    for name in ("wrong.csv", "second.csv", "right.csv"):
        finish(name)
    case = open_saved(*download(case, "case"), tmp_path)
    page = draw("report", case, {}, "/")
    assert "Query file 2: withdrawn" in page and "number=2" not in page
    with pytest.raises(Problem, match="is withdrawn"):
        finish("second.csv")
    assert not case.changed_since(case.contents.report)
    finish("wrong.csv")
    finish("second.csv")
    assert json.loads(download(case, "record")[1])["exchange"]["second"]


def test_a_selection_of_everybody_is_asked_again_beside_its_field(tmp_path):
    model = {"route": "audit", "card": CARD, "model_better": "high", "model_selection": "top", "model_top": "500"}
    case = case_of(staff("yes", "no", "no"), tmp_path, wanted=["yes"], **model)
    case.run()
    case.job.process.wait()
    case.collect()
    assert (case.problem.field, case.contents.report) == ("model_selection", None)
    assert "All 60 people" in case.problem.message


def test_going_back_warns_of_edits_to_the_card_and_open_cases_differ(tmp_path, monkeypatch):
    monkeypatch.setattr("proxymine.app.saving.cached_record", lambda file: Mock(tradeoffs=None))
    cases = {name: case_of(staff("yes", "no"), tmp_path, route="audit", card=CARD) for name in "ab"}
    case = cases["b"]
    case.contents.report = Result("0a/findings.json", case.answers)
    case.answer(jurisdiction="us")
    assert "erases your edits" not in draw("report", case, cases, "/")
    case.answer(card=(*CARD, ("base", "", "-7")))
    assert "erases your edits" in draw("report", case, cases, "/") and b"-7" in download(case, "card")[1]
    start = draw("table", None, cases, "/")
    assert "1. staff</a> (not yet run)" in start and "2. staff</a> (report made)" in start


def saved_case(**changes):
    """A case in the first format, which every later version must open."""
    answers = {"protected": ["sex"], "decision": "result", "wanted": ["yes"], "focus": ["sex", "F"]}
    contents = {"case_format": 1, "name": "staff", "table": "0a/staff.csv", "details": {"title": "A v B"}}
    with zipfile.ZipFile(written := io.BytesIO(), "w") as archive:
        archive.writestr("case.json", json.dumps({**contents, "answers": answers, **changes}))
        archive.writestr("0a/staff.csv", staff("yes", "no", "no").to_csv(index=False))
    return written.getvalue()


def test_a_case_in_the_first_format_opens(tmp_path):
    case = open_saved("case.zip", saved_case(), tmp_path)
    assert case.title == "A v B" and {"--focus=sex=F", '--decision=result == "yes"'} <= set(words_of(case))


@pytest.mark.parametrize(
    "content",
    [
        b"sex,age\nF,3\n",
        b"[]",
        b"{}",
        saved_case()[:-30],
        saved_case(case_format=2),
        saved_case(table="0a/absent.csv"),
        saved_case(table="../staff.csv"),
        saved_case(answers={"corrections": [{"setting": "model", "value": "model.py:score"}]}),
    ],
    ids=range(8),
)
def test_what_is_no_case_is_refused(content, tmp_path):
    with pytest.raises(InputError, match=r"other\.zip is not a case"):
        open_saved("other.zip", content, tmp_path)


def test_a_case_that_was_saved_in_format_1_opens_whole(tmp_path):
    saved = Path(__file__).parents[1] / "compatibility" / "case-format-1.zip"
    case = open_saved(saved.name, saved.read_bytes(), tmp_path)
    assert (case.title, case.answers.wanted, case.answers.card) == ("Staff promotions", ("yes",), CARD)
    assert case.reading.table.rows == 60 and b"60 records" in download(case, "markdown")[1]

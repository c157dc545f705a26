"""The page in a real browser."""

import shlex
import time
import zipfile
from glob import glob
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader

from proxymine.cli.main import main
from proxymine.plumbing.files import bundled
from tests.app.visitor import PATIENCE, SAVED, TABLE

HOSTILE = "<img src=x onerror=boom()>"
COMPARE, DECISION, WANTED = "Whom do you want", "what was decided", "Which outcome would"


def example(name, rows=600):
    return pd.read_csv(bundled("examples", f"{name}.csv")).head(rows)


def staff(**outcomes):
    """Women come last, and so get the last of the outcomes."""
    results = np.repeat(list(outcomes), list(outcomes.values()))
    place = np.arange(len(results))
    sex = np.where((place >= len(results) / 2) ^ (place % 5 == 0), "female", "male")
    return pd.DataFrame({"sex": sex, "office": np.where(place % 3, "Bath", HOSTILE), "result": results})


def workbook(name, **sheets):
    with pd.ExcelWriter(name) as book:
        for title, frame in sheets.items():
            frame.to_excel(book, sheet_name=title, index=False)
    return name


def saved(frame, name="table.csv"):
    frame.to_csv(name, index=False)
    return name


def test_an_answer_holds_on_another_sheet_or_is_asked_again_and_a_new_table_takes_none(visit):
    user = visit()
    sheets = {"A": staff(Deferred=9, Hired=40, Rejected=51), "B": staff(Hired=40, Rejected=60), "C": staff(In=9, Out=9)}
    user.bring(TABLE, workbook("staff.xlsx", **sheets))
    assert "has several sheets" in user.question("Which sheet").inner_text()
    user.choose("Which sheet", "A")
    user.step("The questions")
    user.choose(WANTED, "Hired")
    for sheet, wanted in (("B", ["Hired"]), ("C", [])):
        user.step("The table")
        user.choose("Which sheet", sheet)
        assert ("kept aside" in user.text()) == (not wanted)
        user.step("The questions")
        assert user.chosen(WANTED) == wanted
    for _ in range(4):  # to where "Hired" was ticked, in the place where "Out" now stands
        user.page.go_back()
    assert user.offered(WANTED) == ["In", "Out"] and user.chosen(WANTED) == []
    user.run()
    user.press("Go on without them")
    user.run()
    assert "This is never guessed" in user.question(WANTED).inner_text()

    user.step("The table")
    user.tick("Leave out line 2")
    user.bring(TABLE, saved(staff(Hired=40, Rejected=60)))
    assert "100 rows" in user.text() and "Which sheet" not in user.text()
    user.press("Loans, with a scorecard")
    user.bring(TABLE, "table.csv")
    user.step("What else you have")
    assert user.chosen("What else do you have") == ["Nothing more"]
    user.choose("What else do you have", "The scorecard or rule that made the decisions")
    assert user.page.get_by_label("Line 2, attribute").input_value() == ""
    assert user.chosen("Does a score decide") == ["No, or I do not know"]


def test_a_case_outlives_a_reload_a_lost_connection_a_cancelled_run_and_being_saved(visit):
    import docx

    user = visit()
    user.bring(TABLE, workbook("staff.xlsx", Staff=staff(Promoted=4, Withdrew=16, Refused=80)))
    user.sees(HOSTILE[:15])
    user.step("The questions")
    user.choose(DECISION, "result")
    user.choose(WANTED, "Promoted")
    user.choose("no decision at all", "Withdrew")
    user.choose("Whose case", "sex: female")
    user.page.context.set_offline(True)
    user.question("Whose law").get_by_text("United States").click()
    user.sees("proxymine is not answering")
    user.page.context.set_offline(False)
    user.settle()
    user.step("The table")
    user.page.go_back()
    assert user.chosen("Whose law") == ["United States"] and "not answering" not in user.page.inner_text("body")
    user.run()
    report = user.report()

    loads = []
    user.page.on("request", lambda sent: loads.append(sent.url) if "file/html" in sent.url else None)
    user.page.get_by_label("Case title").press_sequentially("A v B", delay=150)
    assert not loads
    user.page.reload()
    user.page.frame_locator("iframe").get_by_role("heading", name="A v B").wait_for()
    assert (pdf := user.download("PDF")).name == "A v B - report.pdf"
    assert "A v B" in PdfReader(pdf).pages[0].extract_text()
    assert docx.Document(user.download("Word")).paragraphs[0].text == "A v B"
    assert "How do the groups compare" in user.download("HTML").read_text()
    user.page.get_by_text("For the expert").click()
    assert main(shlex.split(user.page.locator("#command").text_content())[1:]) == 0
    record = user.download("The record")
    assert record.read_text() == Path("report/findings.json").read_text()
    assert "16 records with no decision" in report and "2.1% against 8.1%" in report

    user.step("The questions")
    user.choose("lawfully be weighed", "office")
    user.step("What else you have")
    user.press("Run")
    user.press("Cancel the run")
    user.sees("This report was made with other answers")
    user.step("The table")
    user.bring(SAVED, "staff.xlsx")
    user.sees("staff.xlsx is not a case")
    user.step("The report")
    user.press("Go back to its answers")
    assert "other answers" not in user.text() and "A v B" in user.report()

    case, again = user.download("Save the case"), visit()
    again.bring(SAVED, case)
    assert again.report() == user.report()
    again.step("The questions")
    assert again.chosen(WANTED) == ["Promoted"]
    again.step("The table")
    again.bring(SAVED, record)
    assert again.report() == report
    again.step("The table")
    again.bring(TABLE, "staff.xlsx")
    again.step("The report")
    assert "There is no report yet" in again.text() and "A v B" not in again.text()


def test_each_shape_of_counts_shows_its_people(visit):
    user, shape, columns = visit(), "What does each row", "numbers of people?"
    counts = {"White, not Hispanic": [50, 500], "Black": [60, 100], "Asian": ["<5", 30], "All": [115, 630]}
    user.bring(TABLE, saved(pd.DataFrame({"checked": ["yes", "no"], **counts})))
    user.choose(shape, "Numbers of people, with a column for each group or outcome, and nobody in two")
    user.choose(columns, "White, not Hispanic", "Black")
    assert "710 people: 160 “Black”, 550 “White, not Hispanic”" in user.text()
    user.choose(columns, "Asian")
    assert "suppressed count is not known" in user.question(columns).inner_text()
    user.press("Count “<5” as 4")
    assert "744 people: 34 “Asian”" in user.text()
    user.choose(shape, "A total of people and a part of it, such as applicants and those hired")
    user.choose(columns, "Black")
    user.choose("their total", "All")
    assert "745 people: 160 “Black”, 585 “other”" in user.text()
    user.choose(shape, "A number of people, in one column")
    user.choose(columns, "All")
    assert "That makes 745 people." in user.text()


def test_lines_are_picked_in_the_preview_which_says_what_was_skipped(visit):
    pay = [31000 + 1370 * place for place in range(12)]
    people = [["FM"[place % 2], amount, 20 + place] for place, amount in enumerate(pay)]
    top = [["Acme", "Pay review", "Private"], ["sex", "pay", "hours"], [None, "GBP", "weekly"]]
    pd.DataFrame([*top, *people, ["Total", sum(pay), 306]]).to_excel("pay.xlsx", header=False, index=False)
    user = visit()
    user.bring(TABLE, "pay.xlsx")
    user.tick("Line 2 names the columns")
    assert "line 3 has words" in user.question("Which line names").inner_text()
    user.press("Leave out line 3")
    assert user.page.get_by_label("Leave out line 3").is_checked()
    assert "12 rows" in user.text() and "Rows of totals skipped: 1" in user.text()


def test_a_card_is_corrected_on_the_page_and_a_fairer_one_is_sought_and_no_code_is_run(visit):
    user = visit()
    user.bring(TABLE, saved(example("loans")))
    user.step("The questions")
    user.choose(DECISION, "None does")
    user.step("What else you have")
    user.choose("What else do you have", "The scorecard or rule that made the decisions")
    Path("model.py").write_text(f"open({str(Path('ran').resolve())!r}, 'w')")
    user.bring("Bring it as CSV", "model.py")
    user.sees("Choose a scorecard that is saved as CSV or Excel")
    Path("card.csv").write_text("attribute,band,points\nincome,each,1\narea,Eastside,thirty\n")
    user.bring("Bring it as CSV", "card.csv")
    assert "'thirty'" in user.question("What does the scorecard").inner_text()
    assert user.page.get_by_label("Line 2, attribute").input_value() == ""
    user.press("Put its 3 lines in place")
    for cell, text in {"3, points": "-30", "4, attribute": "area", "4, band": "else", "4, points": "0"}.items():
        user.type(f"Line {cell}", text)
    user.choose("Which of its answers", "A higher score")
    user.choose("Does a score decide", "Yes, the best were selected")
    user.type("How many were selected", "50%")
    user.choose("a fairer scorecard", "Yes, look for one that narrows the gap")
    user.run()
    assert "Eastside" in user.report() and not Path("ran").exists()
    card = pd.read_csv(user.download("The alternative scorecard"))
    assert "income" in set(card.attribute) and card.points.min() > -30


def test_chosen_columns_go_out_and_answers_in_other_words_come_back_as_a_workbook(visit):
    user = visit()
    user.bring(TABLE, saved(example("hiring").assign(name=[f"Person {n}" for n in range(600)]), "Smith.csv"))
    user.step("The questions")
    user.choose(WANTED, "yes")
    user.step("What else you have")
    user.choose("What else do you have", "A way to have the other side run its model on a file")
    user.choose("Which of its answers", "A higher score")
    user.choose("Does a score decide", "Yes, at a fixed score")
    user.type("At which score", "610")
    assert user.chosen("should be sent") == ["sex", "office", "test score", "experience", "career break"]
    user.choose("should be sent", "office", "experience")
    user.run()
    user.page.reload()
    assert "in these columns: sex, test score, career break" in user.text()
    key, sent = user.download("The key to keep"), user.download("The files to send")
    assert (key.name, sent.name) == ("Smith - key 1.json", "Smith - to send 1.zip")
    rows = pd.read_csv(zipfile.ZipFile(sent).extract("queries.csv"))
    assert list(rows)[1:-1] == ["sex", "test score", "career break"]
    scores = (rows["test score"] - 15 * (rows["career break"] == "yes")) / 100

    user.bring("The file that came back", saved(rows.assign(model_score=scores), "scores.csv"))
    assert "You expected 610, which is not on this scale" in user.text() and not user.chosen("a higher or a lower")
    user.step("The table")
    user.bring(TABLE, saved(example("pay")))
    user.step("The report")
    assert "The files to send" not in user.text()

    user.step("The table")
    user.bring(SAVED, key)
    decided = rows.assign(model_score=np.where(scores > 0.55, "Accepted", "Declined"))
    user.bring("The file that came back", workbook("back.xlsx", Scores=decided))
    user.run("#finish")
    assert "This is never guessed" in user.question("Which of these answers").inner_text()
    user.choose("Which of these answers", "Accepted")
    user.run("#finish")
    report = user.page.frame_locator("iframe").locator("main").text_content()
    assert "RED FLAG" in user.report().upper() and "career break" in report and "The cut was" not in report


def test_a_refusal_is_a_question_beside_its_field(visit):
    user = visit()
    Path("scan.pdf").write_bytes(b"%PDF-1.7 a scan")
    user.bring(TABLE, "scan.pdf")
    user.sees("scan.pdf seems to be a web page, XML or a PDF")
    with Path("huge.csv").open("wb") as huge:
        huge.truncate(201 * 10**6)
    user.bring(TABLE, "huge.csv")
    user.sees("This page takes files of up to 200 MB")

    table = example("hiring")
    user.bring(TABLE, saved(table.assign(sex=table.sex.mask((table.index % 4 == 0) & (table.sex == "female"), "F"))))
    user.step("The questions")
    user.choose(WANTED, "yes")
    user.run()
    asked = user.question(COMPARE).locator(".problem:focus").inner_text()
    assert "What should be done?" in asked and "--" not in asked and "=" not in asked
    user.press("Treat as one value: female, F in “sex”")
    assert user.offered("Whose case") == ["No particular group’s", "sex: female", "sex: male"]


def test_a_wide_table_can_be_searched_and_worked_by_keyboard(visit):
    wide = pd.DataFrame(np.random.default_rng(0).integers(0, 3, (100, 119))).add_prefix("item ")
    user = visit()
    user.bring(TABLE, saved(staff(Hired=40, Rejected=60).join(wide)))
    user.page.get_by_role("button", name="Hiring").focus()
    before = user.page.evaluate("scrollY")
    user.page.keyboard.press("Shift+Tab")
    assert user.page.evaluate("[document.activeElement.type, scrollY]") == ["file", before]
    user.step("The questions")
    assert user.chosen(DECISION) == ["result"] and "result" not in user.offered("lawfully be weighed")
    user.question("lawfully be weighed").get_by_role("searchbox").fill("item 11")
    user.page.keyboard.press("Tab")
    before = user.page.evaluate("scrollY")
    for key in ("Space", "Tab", "Space"):
        user.page.keyboard.press(key)
    user.settle()
    assert user.chosen("lawfully be weighed") == ["item 11", "item 110"]
    assert len(user.offered("lawfully be weighed")) == 10
    assert user.page.evaluate("[document.activeElement.value, scrollY]") == ['"item 110"', before]
    for step in ("The table", "The questions", "What else you have"):
        user.step(step)
        fields = user.page.locator("input:not([type=hidden]), select")
        assert fields.evaluate_all("all => all.length && all.every(field => field.labels.length || field.ariaLabel)")


def test_a_run_that_is_cancelled_while_it_reads_a_stata_file_leaves_no_copy(visit, temporary):
    pd.concat([example("hiring", 3000)] * 40).set_axis(["sex", *"abcd", "hired"], axis=1).to_stata("t.dta")
    user = visit()
    user.bring(TABLE, "t.dta")
    user.step("The questions")
    user.choose(WANTED, "yes")
    user.step("What else you have")
    user.press("Run")
    deadline = time.monotonic() + PATIENCE / 1000
    while not (copies := glob(f"{temporary}/**/table", recursive=True)):  # noqa: PTH207 (folders vanish meanwhile)
        assert time.monotonic() < deadline
        time.sleep(0.005)
    user.press("Cancel the run")
    (folder,) = temporary.iterdir()
    assert folder in Path(copies[0]).parents and not Path(copies[0]).parents[1].exists()
    assert folder.stat().st_mode & 0o077 == 0


def test_answers_that_another_tab_changed_are_not_run_unseen(visit):
    user, other = visit(), visit()
    user.press("Pay")
    user.page.route("**/state", lambda route: route.fulfill(status=404))  # as if this tab were asleep
    user.step("What else you have")
    other.page.goto(user.page.url.replace("evidence", "questions"))
    other.choose("a higher or a lower", "Lower")
    user.press("Run")
    assert "The answers were changed in another tab" in user.text()


def test_a_crash_is_swept_up_and_closing_leaves_nothing(start, tmp_path):
    from proxymine.app.launch import private_folder

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tempfile.tempdir", str(tmp_path))
        (tmp_path / "proxymine-page-crashed").mkdir()
        for name in ("in-use", "table.csv"):
            (tmp_path / "proxymine-page-crashed" / name).touch()
        with private_folder() as in_use:
            with start(tmp_path):
                assert len(list(tmp_path.iterdir())) == 2
            assert list(tmp_path.iterdir()) == [in_use]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("method", "path", "headers", "status"),
    [
        ("GET", "{token}/", {}, 200),
        ("GET", "", {}, 403),
        ("GET", "wrong/", {}, 403),
        ("GET", "{token}/", {"Host": "other.test"}, 403),
        ("POST", "{token}/new/pay", {"Origin": "http://other.test"}, 403),
        ("POST", "{token}/new/table", {"Content-Length": str(10**9)}, 413),
    ],
)
def test_only_its_own_browser_is_answered(address, method, path, headers, status):
    _, _, host, token, _ = address.split("/")
    assert host.startswith("127.0.0.1:")
    connection = HTTPConnection(host)
    connection.request(method, "/" + path.format(token=token), headers=headers)
    assert connection.getresponse().status == status
    connection.close()

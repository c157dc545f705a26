import io
import json
import re

import joblib
import pytest
from pypdf import PdfReader

from proxymine import load
from proxymine.cli.main import main
from proxymine.errors import InputError
from tests.rendering import render
from tests.tradeoffs.lending import applicants, chance, lender, weigh

HOSTILE = "<script>#import $x$ `"
TITLES = ("less discriminatory model?", "Do refits find the cause again?")
TITLES += ("What a remedy costs", "Risk, the threshold and error rates", "Choices under a fixed budget", "Label bias")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tradeoffs")
    frame = applicants(1500).replace({"club": {"rowing": HOSTILE}, "sex": {"F": f"F{HOSTILE}"}})
    frame.loc[:2, "sex"] = "X"
    frame["granted"] = (frame["need"] > 1).astype(int)
    frame.to_csv(folder / "loans.csv", index=False)
    joblib.dump(lender(frame), folder / "model.joblib")
    model = ["--model", str(folder / "model.joblib"), "--trust-pickle"]
    flags = (
        "--protected sex --outcome repaid --favourable 1 --cost 2 --benefit 5 --second-outcome need --weights weight "
        "--decision granted --max-remedied 1 --alternatives 3 --comparable 0.1 "
        "--prediction-rows 0 --search beam --depth 1 --scoring model"
    )
    assert main(["tradeoffs", str(folder / "loans.csv"), *model, *flags.split(), "--out", str(folder / "out")]) == 0
    return folder / "out", model


def test_the_record_holds_the_audit_and_differs_from_a_new_run_only_where_it_was_altered(saved, tmp_path, capsys):
    out, model = saved
    content = json.loads((out / "findings.json").read_text(encoding="utf-8"))
    assert content["findings"][0]["flag"] == "red"
    assert "recorded" in [policy["name"] for policy in content["tradeoffs"]["frontiers"][0]["policies"]]
    content["tradeoffs"]["refits"]["remedies"][0]["changes"][0]["accuracy"]["value"] += 0.01
    (tmp_path / "findings.json").write_text(json.dumps(content))
    assert main(["verify", str(tmp_path), *model]) == 1
    (difference,) = (line for line in capsys.readouterr().out.splitlines() if ": saved " in line)
    assert "accuracy.value" in difference


def test_every_format_has_every_section_and_text_stays_text(saved):
    record = load(saved[0]).record
    html, markdown = (render(record, form).decode() for form in ("html", "markdown"))
    pages = [" ".join(page.extract_text().split()) for page in PdfReader(io.BytesIO(render(record, "pdf"))).pages]
    for text in (html, markdown, " ".join(pages)):
        assert all(title in text for title in (*TITLES, "inframarginality"))
    assert html.count("<script>") == 1 and "<script>#import" not in html and "&lt;script&gt;#import" in html
    assert "It trusts the outcome" in pages[0] and "#import $x$" in pages[0]
    assert set(re.findall(r'href="#([^"]+)"', html)) <= set(re.findall(r'id="([^"]+)"', html))


@pytest.mark.parametrize("min_cell", [0, 10])
def test_no_table_gives_the_outcomes_of_three_people(saved, min_cell):
    record = load(saved[0]).record
    text = render(record, "markdown", min_cell=min_cell).decode()
    assert "X" in [group.group for group in record.tradeoffs.groups]
    assert not re.search(r"\| sex: “X”.*\d(\.\d|%)", text)
    assert min_cell or re.search(r"\| sex: “M”.*\d%", text)


def test_the_report_says_why_no_remedy_was_tried():
    result = weigh(applicants(500), chance, threshold=0.5)
    assert "No remedy was tried" in repr(result)
    assert "can only be asked for scores" in result._repr_html_()
    assert "can only be asked for scores" in render(result.record, "markdown").decode()


def test_a_ranked_scorecard_needs_no_outcome_and_verifies(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    applicants(600)[["sex", "club", "income"]].to_csv("people.csv", index=False)
    (tmp_path / "card.csv").write_text("attribute,band,points\nincome,each,1\nclub,rowing,1.5\nclub,else,0\n")
    command = "tradeoffs people.csv --protected sex --model card.csv --favourable high --top 20% --depth 1 --out out"
    assert main([*command.split(), "--prediction-rows", "0"]) == 0
    assert "alternative.csv" in capsys.readouterr().out and (tmp_path / "out" / "alternative.csv").exists()
    assert "drop club" in load("out").record.tradeoffs.best.change
    assert main(["verify", "out", "--model", "card.csv"]) == 0


@pytest.mark.parametrize(
    ("given", "whom"), [({"threshold": -1}, "everybody"), ({"threshold": 2}, "nobody"), ({"top": 500}, "everybody")]
)
def test_no_fairer_model_is_sought_for_one_that_decides_alike_for_all(given, whom):
    with pytest.raises(InputError, match=f"selects {whom}.*Check `{next(iter(given))}`"):
        weigh(applicants(300), chance, alternatives=3, **given)


FRAGILE = """
def score(frame):
    if ((frame["sex"] == "F") & (frame["club"] == "rowing")).any():
        raise ValueError("no such applicant")
    return (frame["club"] == "rowing") * 0.6 + 0.2
"""


def test_a_model_that_fails_in_the_use_test_loses_nothing_else(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    applicants(400).to_csv("loans.csv", index=False)
    (tmp_path / "fragile.py").write_text(FRAGILE)
    command = (
        "tradeoffs loans.csv --protected sex --outcome repaid=1 --model fragile.py:score --favourable high "
        "--threshold 0.5 --prediction-rows 0 --search beam --depth 1 --out out"
    )
    assert main(command.split()) == 2
    assert "no such applicant" in capsys.readouterr().err
    record = load("out").record
    assert record.model_error and {finding.use.verdict for finding in record.findings} == {"not-tested"}
    assert record.tradeoffs.refits is None and len(record.tradeoffs.groups) == 2
    assert "no such applicant" in render(record, "markdown").decode()
    assert main(command.split()) == 2 and "is unchanged" in capsys.readouterr().err
    assert (tmp_path / "out" / "incomplete" / "findings.json").exists()

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import proxymine
from proxymine.cli.main import main

MODELS = """
def score(frame):
    return (frame["club"] != "rowing") * 0.6 + frame["grade"] / 100

def by_sex(frame):
    return (frame["sex"] == "M") * 0.6

def broken(frame):
    raise KeyError("salary")
"""
AUDIT = ["audit", "people.csv", "--protected", "sex", "--favourable", "high", "--threshold", "0.5", "--out", "out"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    club = rng.choice(["rowing", "chess", "choir"], 900)
    sex = np.where(club == "rowing", "M", rng.choice(["F", "M"], 900, p=[0.7, 0.3]))
    frame = pd.DataFrame({"sex": sex, "club": club, "grade": rng.integers(0, 30, 900), "planet": "Earth"})
    frame.to_csv(tmp_path / "people.csv", index=False)
    (tmp_path / "models.py").write_text(MODELS)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def saved(folder):
    return json.loads((folder / "findings.json").read_text())


def test_audit_writes_the_record_and_the_report(folder, capsys):
    assert main([*AUDIT, "--model", "models.py:score"]) == 0
    first = saved(folder / "out")["findings"][0]
    assert first["conditions"] == [{"column": "club", "op": "==", "value": "rowing"}]
    assert (first["flag"], first["use"]["verdict"], first["use"]["harmed"]) == ("red", "shown", "group")
    assert "rowing" in (folder / "out" / "report.html").read_text()
    shown = capsys.readouterr()
    assert "RED" in shown.out
    assert "Searching" in shown.err


def test_the_summary_is_short_and_puts_direct_use_first(capsys):
    assert main([*AUDIT, "--model", "models.py:by_sex", "--claimant-row", "1"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert "uses sex itself" in lines[0]
    assert any(line.startswith("Claimant") for line in lines)
    assert len(lines) <= 20


def test_the_summary_shows_an_inconclusive_test(capsys):
    pd.read_csv("people.csv").head(20).to_csv("people.csv", index=False)
    assert main([*AUDIT, "--model", "models.py:score", "--rule", "grade < 3"]) == 0
    assert "1 inconclusive test" in capsys.readouterr().out


def test_recorded_decisions_need_no_model(folder, capsys):
    pd.read_csv("people.csv").assign(hired=lambda f: f.club != "rowing").to_csv("people.csv", index=False)
    arguments = ["people.csv", "--protected", "sex", "--decision", "hired", "--favourable", "true", "--out", "out"]
    for command in ("mine", "audit"):
        assert main([command, *arguments]) == 0
        assert "men are more likely than women not to be hired" in capsys.readouterr().out
        assert saved(folder / "out")["findings"][0]["use"]["verdict"] == "not-tested"


def test_queries_then_finish(folder, capsys):
    assert main(["queries", *AUDIT[1:-1], "exchange"]) == 0
    sent = pd.read_csv("exchange/send/queries.csv")
    back = sent.assign(model_score=(sent.club != "rowing") * 0.6)
    back.iloc[1:].to_csv("back.csv", index=False)
    assert main(["finish", "exchange", "back.csv", "--out", "out"]) == 2
    assert sent.query_id[0] in capsys.readouterr().err
    assert not (folder / "out").exists()
    back.to_csv("back.csv", index=False)
    (folder / "people.csv").unlink()
    assert main(["finish", "exchange", "back.csv", "--out", "out"]) == 0
    record = saved(folder / "out")
    assert (record["findings"][0]["flag"], record["exchange"]["rows"]) == ("red", len(sent))


def test_the_command_and_the_function_agree(folder):
    assert main(["mine", "--protected", "sex", "people.csv", "--out", "out"]) == 0
    assert proxymine.load("out").findings == proxymine.mine(pd.read_csv("people.csv"), protected=["sex"]).findings
    assert saved(folder / "out")["findings"][0]["use"]["verdict"] == "not-tested"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("mine absent.csv --protected sex", "absent.csv"),
        ("mine people.csv --protected sexx", "Did you mean 'sex'"),
        ("mine people.csv", "--protected"),
        ("mine people.csv --protected planet", "one value"),
        ("mine people.csv --protected sex --ignore clubb", "Did you mean 'club'"),
        ("mine people.csv --protected sex --ignore club grade", "No column is left"),
        ("mine people.csv --protected sex --depth 0", "--depth"),
        ("mine people.csv --protected sex --alpha nan", "--alpha"),
        ("mine people.csv --protected sex --search fast", "--search"),
        ("mine people.csv --protected sex --rule sex==M", "protected column itself"),
        ("audit people.csv --protected sex --model models.py:score", "--favourable"),
        ("audit people.csv --protected sex --favourable high", "--model"),
        ("audit people.csv --protected sex --favourable high --model models.py:scor", "score"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(folder, capsys, arguments, said):
    assert main([*arguments.split(), "--out", "out"]) == 2
    message = capsys.readouterr().err
    assert said in message
    assert "Traceback" not in message
    assert not (folder / "out").exists()


def test_a_failing_model_keeps_the_search_results(folder, capsys):
    assert main([*AUDIT, "--model", "models.py:broken"]) == 2
    assert "salary" in capsys.readouterr().err
    record = saved(folder / "out")
    assert "salary" in record["model_error"]
    assert (record["findings"][0]["flag"], record["findings"][0]["use"]["verdict"]) == ("amber", "not-tested")


def test_a_failing_model_does_not_replace_an_earlier_audit(folder):
    main([*AUDIT, "--model", "models.py:score"])
    before = {file: file.read_bytes() for file in (folder / "out").iterdir()}
    assert main([*AUDIT, "--model", "models.py:broken"]) == 2
    assert {file: file.read_bytes() for file in before} == before
    assert saved(folder / "out" / "incomplete")["model_error"]


def test_a_fault_of_ours_is_neither_0_nor_1(monkeypatch):
    monkeypatch.setattr("proxymine.api.analyses.audit_with_causes", lambda *arguments: 1 / 0)
    assert main(["mine", "people.csv", "--protected", "sex", "--out", "out"]) == 70


def test_an_assumed_encoding_is_warned_of(folder, capsys):
    (folder / "old.csv").write_bytes(("sex,town\n" + "F,Přerov\nM,Brno\n" * 100).encode("cp1250"))
    for command in ("inspect old.csv", "mine old.csv --protected sex --out out"):
        assert main(command.split()) == 0
        assert "--encoding" in capsys.readouterr().out
    assert "read as Windows-1252" in (folder / "out" / "report.html").read_text(encoding="utf-8")


def test_help_imports_nothing_heavy():
    script = (
        "import sys, contextlib\nfrom proxymine.cli.main import main\n"
        "with contextlib.suppress(SystemExit): main(['audit', '--help'])\n"
        "assert not {'numpy', 'pandas', 'numba', 'sklearn', 'pydantic'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "--favourable" in done.stdout


def test_the_outcome_may_be_a_rule_and_is_not_searched(folder):
    assert main(["mine", "people.csv", "--protected", "sex", "--outcome", "grade >= 15", "--out", "out"]) == 0
    record = saved(folder / "out")
    assert "grade" not in record["search"]["columns"]
    assert record["findings"][0]["cause"]

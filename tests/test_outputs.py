"""No output replaces an input of the run, or of its record."""

import os
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

import proxymine
from proxymine.cli.main import main
from tests.gate.project import QUICK, people, write_project

AUDIT = "--protected sex --favourable high --threshold 0.5 --depth 1 --prediction-rows 0"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := write_project(tmp_path_factory.mktemp("made")))
        assert main(["check"]) == 1
        assert main(f"queries people.csv {AUDIT} --query-budget 3000 --out asked".split()) == 0
        sent = pd.read_csv("asked/send/queries.csv")
        sent.assign(model_score=sent.grade / 100).to_csv("back.csv", index=False)
        assert main(["finish", "asked", "back.csv", "--out", "finished"]) == 0
    return folder


@pytest.fixture(autouse=True)
def project(made, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(made, tmp_path / "project"))
    Path("soft.md").symlink_to("people.csv")
    os.link("models.py", "hard.md")
    Path("data").mkdir()
    for name in ("affected.csv", "impact-ratios.csv"):
        shutil.copy("people.csv", Path("data", name))
    Path("data/send").mkdir()
    shutil.copy("people.csv", "data/send/queries.csv")
    shutil.copy("back.csv", "data/report.html")


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file() and path.suffix != ".pyc"}


@pytest.mark.parametrize(
    "command",
    [
        *(f"report audit --out {name}" for name in ("people.csv", "models.py", "soft.md", "hard.md", "proxymine.toml")),
        *(f"report finished --out {name}" for name in ("back.csv", "asked/key.json", "asked/send/queries.csv")),
        *(f"check --junit {name}" for name in ("people.csv", "models.py", "proxymine.toml", "audit/findings.json")),
        *(f"check --markdown {name}" for name in ("soft.md", "hard.md", "audit/report.html")),
        "mine data/impact-ratios.csv --protected sex --out data",
        f"audit data/affected.csv {AUDIT} --model models.py:rowing --affected-rows --out data/send/..",
        f"queries data/send/queries.csv {AUDIT} --out data",
        "finish asked data/report.html --out data",
    ],
)
def test_an_input_is_refused_as_an_output(command, capsys):
    before = files()
    assert main(command.split()) == 2
    assert re.search("would replace|in use for something else", capsys.readouterr().err)
    assert files() == before


def test_a_table_is_known_after_it_has_moved_or_been_edited(monkeypatch):
    Path("people.csv").rename("moved.csv")
    people(seed=1).to_csv("people.csv", index=False)
    monkeypatch.chdir("audit")
    assert [
        main(["report", ".", "--format", "html", "--out", f"../{name}"]) for name in ("moved.csv", "people.csv")
    ] == [2, 2]


def test_saving_from_python_keeps_the_table_and_may_replace_an_earlier_run():
    Path("data/findings.json").write_text(people().to_json(orient="records"))
    result = proxymine.mine("data/findings.json", "sex", **QUICK)
    with pytest.raises(proxymine.InputError, match="would replace an input"):
        result.save("data")
    result.save("audit")
    assert proxymine.load("audit").record == result.record

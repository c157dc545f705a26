"""Strings that few people hold are planted in a table, and nothing that is written or said may repeat them."""

import re
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import proxymine
from proxymine.cli.main import main
from proxymine.data.load import load_table
from proxymine.report.formats import render
from proxymine.settings.declared import Settings

PEOPLE = 900
SECRET = re.compile(r"(?i)zq|(?<![\d.])(07700|88000\d{3})")
MODEL = "def score(t):\n    return t.grade / 100 - 0.2 * (t.club == 'netball') - 0.2 * t.cv.str.contains('maternity')\n"


def planted(rows_each=1):
    rng, numbers = np.random.default_rng(0), np.arange(PEOPLE)
    female, someone = rng.random(PEOPLE) < 0.5, np.where(numbers % 7 == 0, 0, numbers)
    club = np.where(female & (rng.random(PEOPLE) < 0.4), "netball", rng.choice(["chess", "choir"], PEOPLE))
    frame = pd.DataFrame(
        {
            "ticket": [f"zq{n}t" for n in numbers],
            "sex": np.where(female, "F", "M"),
            "grade": rng.integers(0, 100, PEOPLE),
            # Rare clubs of three, which only men are in, so that they are also the women's counterparts.
            "club": np.where(~female & (numbers < 500), [f"zq{n}c" for n in np.cumsum(~female) // 3], club),
            "cv": [f"{'maternity' if f and n % 3 == 0 else 'annual'} leave from zq{n}w" for n, f in enumerate(female)],
            "kontakt": [f"zq{n}@example.org" for n in someone],
            "handy": [f"07700 9{n:05}" for n in someone],
            "Full Name": [f"Zq{n}a Zq{n}b" for n in numbers // 6],
            "address": [f"{n} Zq{n}s Road" for n in numbers // 6],
            "account_number": 88_000_000 + numbers // 2,
            "town": np.where(numbers < 4, ["ZQville", "zqville"] * (PEOPLE // 2), rng.choice(["a", "b"], PEOPLE)),
        }
    )
    frame["hired"] = np.where(
        frame.grade + rng.normal(0, 20, PEOPLE) - 20 * (frame.club == "netball") > 45, "yes", "no"
    )
    frame["appeal"] = frame.hired.mask(numbers < 2, "zqpending")
    return frame.loc[frame.index.repeat(rows_each)]


def run(*commands):
    for command in commands:
        assert main(command.split()) in (0, 1), command


def leaks(capsys):
    written = {str(path): path.read_text() for path in Path("out").rglob("*") if path.is_file()}
    texts = {**written, "terminal": "".join(capsys.readouterr())}
    # A page embeds fonts and pictures as base64, and so the gate does its decisions.
    plain = {name: re.sub(r"base64,[\w+/=]+|[A-Za-z0-9+/=]{100,}", "", text) for name, text in texts.items()}
    return {
        name: text[found.start() - 60 : found.end() + 20]
        for name, text in plain.items()
        if (found := SECRET.search(text))
    }


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.py").write_text(MODEL)


@pytest.mark.parametrize(("rows_each", "more"), [(1, ""), (6, "--id ticket")])
def test_no_output_of_an_audit_shows_what_few_people_hold(capsys, rows_each, more):
    Path("t.csv").write_text("Prepared for Zq Smith\n\n" + planted(rows_each).to_csv(index=False))
    given = f"t.csv --protected sex --model model.py:score --favourable high --threshold 0.5 --depth 2 {more}"
    run(
        f"inspect t.csv {more}",
        f"audit {given} --decision appeal=yes --outcome hired=yes --control town --out out/audit",
        "report out/audit --format markdown",
        f"init {given} --config out/proxymine.toml",
        "check --config out/proxymine.toml --out out/gate --junit out/junit.xml --markdown out/summary.md",
        "accept --all --reason Seen --config out/proxymine.toml --out out/gate",
    )
    assert leaks(capsys) == {}
    red = {finding.text for finding in proxymine.load("out/audit").findings if finding.flag == "red"}
    assert red >= {'club == "netball"', 'cv contains "maternity"'}


def test_nor_does_that_of_a_query_exchange_or_a_further_analysis(capsys):
    frame = planted()
    frame.to_csv("t.csv", index=False)
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["club"]), ("passthrough", ["grade"]))
    fitted = make_pipeline(encoder, LogisticRegression(max_iter=500)).fit(
        frame[["club", "grade"]][200:], frame.hired[200:]
    )
    joblib.dump(fitted, "model.joblib")
    Path("metric.toml").write_text("[weights]\ngrade = 0.01\n")
    scored = "t.csv --protected sex --favourable high --threshold 0.5"
    run(f"queries {scored} --depth 1 --query-budget 4000 --out asked")
    sent = pd.read_csv("asked/send/queries.csv")
    sent.assign(model_score=sent.grade / 100 - 0.2 * (sent.club == "netball")).to_csv("back.csv", index=False)
    run(
        "finish asked back.csv --out out/finish",
        f"individual {scored} --id ticket --model model.py:score --metric metric.toml --out out/individual",
        f"counterfactual {scored} --model model.py:score --graph sex->club --correlation 0 --out out/counterfactual",
        "tradeoffs t.csv --protected sex --outcome hired --favourable yes --model model.joblib --trust-pickle "
        "--depth 1 --max-findings 1 --ignore appeal --out out/tradeoffs",
    )
    assert leaks(capsys) == {}


def test_rare_levels_that_give_a_group_away_are_found_without_their_names():
    frame = planted()[["sex", "club"]].replace("netball", "chess")
    (finding, *_) = proxymine.mine(frame, "sex", depth=1).findings
    assert (finding.text, finding.group, finding.exceptions) == ('club not in ["chess", "choir"]', "M", 0)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("school_name", [f"school {n % 100}" for n in range(900)]),
        ("first_name", [f"name{n % 150}" for n in range(900)]),
        ("address", [n % 40 for n in range(900)]),
        ("tract", [f"06037{n % 60:06}" for n in range(900)]),
        ("referee", ["none" if n < 150 else f"r{n}" for n in range(900)]),
    ],
)
def test_what_only_resembles_an_identifier_is_searched(name, cells):
    column = load_table(pd.DataFrame({name: cells}), Settings()).columns[name]
    assert (column.skipped, column.showable.any()) == (None, True)


def test_min_cell_never_says_that_none_of_a_few_had_an_outcome():
    frame = planted()[["sex", "grade", "club", "hired"]]
    frame["race"] = np.where(np.arange(PEOPLE) < 6, "few", np.where(np.arange(PEOPLE) % 2, "one", "other"))
    frame.loc[:5, ["hired", "grade", "club"]] = "no", 0, "lodge"
    settings = {"decision": "hired=yes", "favourable": "high", "threshold": 0.5, "rules": "club == lodge", "depth": 1}
    record = proxymine.audit(frame, "race", model=lambda t: t.grade / 100 + (t.club == "lodge") / 10, **settings).record
    for format in ("markdown", "csv"):
        page = " ".join(render(record, format, min_cell=10).decode().replace("\\", "").replace("&lt;", "<").split())
        assert re.search("<10|fewer than 10", page)
        assert not re.findall(
            r".{40}(?:(?<![\d.,])0%?|[Nn]one|[Aa]ll) of (?:the )?(?:<|fewer)|<10,0,|<10 \| 0 \|", page
        )


def test_a_models_own_error_does_not_quote_a_rare_cell(capsys):
    planted().to_csv("t.csv", index=False)
    Path("model.py").write_text("def score(t):\n    return [{'a': 1, 'b': 2}[town] for town in t.town]")
    assert (
        main(
            [
                "audit",
                "t.csv",
                "--protected",
                "sex",
                "--model",
                "model.py:score",
                "--favourable",
                "high",
                "--depth",
                "1",
                "--out",
                "out",
            ]
        )
        == 2
    )
    assert "KeyError: (a rare value)" in proxymine.load("out").record.model_error
    assert leaks(capsys) == {}

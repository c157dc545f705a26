"""What a reader is shown of adjusted gaps, rates and agreement, with and without small counts."""

import io
import json
from dataclasses import replace

import pandas as pd
import pytest
from pypdf import PdfReader

import proxymine
from proxymine.cli.main import main
from proxymine.cli.terminal import show_summary
from proxymine.report.assembly import render_notebook
from proxymine.report.formats import render
from proxymine.report.gap_statements import model_cell
from proxymine.report.numbers import factor
from proxymine.report.summary import summarise
from tests.decisions.lending import QUICK, loans
from tests.decisions.test_estimated import ESTIMATED, hidden
from tests.report.test_suppression import hiding

GIVEN = {"decision": "approved=1", "outcome": "repaid=1", "controls": ["income", "purpose"], "ignore": "rate", **QUICK}


def model(rows):
    return rows.income - (rows.area == "Eastside")


@pytest.fixture(scope="module")
def audited():
    frame = loans().assign(approved=lambda t: 1 * ((model(t) >= 0) ^ (t.index < 77)))
    return proxymine.audit(frame, "race", model=model, favourable="high", threshold=0, **GIVEN).record


@pytest.fixture(scope="module")
def mined():
    return proxymine.mine(loans(20_000), "race", **GIVEN).record


def test_page_one_the_terminal_and_the_notebook_qualify_the_gap(audited, capsys, tmp_path):
    record = replace(audited, model=replace(audited.model, warnings=("A level was unknown.",)))
    show_summary(record, tmp_path)
    first, second = (page.extract_text() for page in PdfReader(io.BytesIO(render(record, "pdf"))).pages[:2])
    refused = record.error_rates[0].wrongly_refused
    for text in (capsys.readouterr().out, first, render_notebook(record)):
        for fact in (
            f"{factor(record.disparity[0].adjusted.odds_ratio)} times",
            "3,923",
            f"{refused:.1%}",
            "was unknown",
        ):
            assert fact in " ".join(text.split())
    assert second.startswith("Contents")


def test_a_difference_among_similar_people_is_printed(mined):
    size = f"{abs(100 * mined.findings[0].use.among_similar.difference):.1f}"
    assert render(mined, "markdown").decode().count(f"did {size} percentage points") == 2  # the cause and the finding


@pytest.mark.parametrize("where", ["eu-uk", "eu", "uk", "us"])
def test_the_readings_are_those_of_the_jurisdiction(audited, where):
    text = render(audited, "markdown", jurisdiction=where).decode()
    titles = {"eu": "EU: broader reading", "uk": "UK: exact correspondence", "us": "US reading"}
    assert [place for place, title in titles.items() if title in text] == where.split("-")


def test_large_groups_keep_their_figures_when_small_counts_are_hidden(mined):
    summary, real = summarise(hiding(mined, 5)), mined.disparity[0]
    (gap,) = summary.gaps[0]
    assert gap.group.level.value == pytest.approx(real.rate, abs=0.005) and gap.group.level.value != real.rate
    assert f"odds ratio about {real.adjusted.odds_ratio:.2g} (" in model_cell(real.adjusted, gap)
    assert all(cell.startswith("about") for cell in summary.errors[0].rows[0][2:])
    assert b"hidden" not in render(mined, "csv", min_cell=5)


def test_both_estimates_survive_rounding():
    record = proxymine.mine(hidden(5000)[0], estimated=ESTIMATED, decision="approved=1", **QUICK).record
    (gap,) = summarise(hiding(record, 5)).gaps[0]
    ends = [float(end.replace("−", "-")) / 100 for end in gap.ends]
    assert gap.real.estimated and ends == pytest.approx(record.disparity[0].gap_range, abs=0.01)
    assert "by estimate, " in render(record, "markdown", min_cell=5).decode()


def test_the_tables_do_not_depend_on_what_a_small_group_was_given():
    def shown(favoured):
        frame = loans(2000).drop(columns="area")
        frame.loc[:6, ["race", "approved", "repaid"]] = [["Other", 1 * (at < favoured), at % 2] for at in range(7)]
        record = hiding(proxymine.mine(frame, "race", references="race=White", **GIVEN).record)
        summary = summarise(record)
        assert [gap.group.name for gap in summary.gaps[0]] == ["“Black”"]
        return (
            [(gap.group, gap.reference, gap.cell, gap.ratio) for gap in summary.gaps[0]],
            summary.errors,
            render(record, "csv"),
        )

    assert shown(2) == shown(5)


def test_an_odds_ratio_that_rests_on_a_small_cell_is_hidden():
    frame = loans(2000).assign(approved=lambda t: t.approved * ((t.race == "White") | (t.index < 150)))
    record = proxymine.mine(frame, "race", **GIVEN).record
    assert "times the odds" in render(record, "markdown").decode()
    assert "the odds" not in (public := render(hiding(record), "markdown").decode()) and "fare worse" in public


def test_verify_repeats_every_part_and_notices_an_edit(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    frame = loans(600).assign(weight=lambda t: 1.5 + t.index % 3, p=lambda t: 0.2 + 0.5 * (t.sex == "F"))
    frame.to_csv("loans.csv", index=False)
    card = pd.DataFrame({"attribute": "income", "band": ["< 0", "0+"], "points": [0, 10]})
    card.to_csv("card.csv", index=False)
    given = {"model": "card.csv", "favourable": "high", "threshold": 5, "weights": "weight", "estimated": "age: old=p"}
    proxymine.audit("loans.csv", "race", **given, **GIVEN).save("audit")
    assert main(["verify", "audit", "--model", "card.csv"]) == 0
    saved = json.loads((path := tmp_path / "audit/findings.json").read_text())
    edits = {
        "expected": saved["disparity"][2]["adjusted"],
        "regression_gap": saved["disparity"][1],
        "impact_ratio": saved["impact_ratios"][0]["groups"][0],
        "wrongly_refused": saved["error_rates"][0],
        "difference": saved["findings"][0]["use"]["among_similar"],
        "same_decisions": saved["use"]["agreement"],
    }
    for key, part in edits.items():
        part[key] += 1
    path.write_text(json.dumps(saved))
    assert main(["verify", "audit", "--model", "card.csv", "--all"]) == 1
    said = capsys.readouterr().out
    assert all(f".{key}" in said for key in edits)

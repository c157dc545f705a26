import io
import json
import math
from dataclasses import replace

import numpy as np
import pytest
from pypdf import PdfReader

from proxymine import load
from proxymine.analyses.individual import pairs
from proxymine.analyses.individual.report import large_groups
from proxymine.api.individual import audit_individual
from proxymine.cli.main import main
from tests.individual.people import WEIGHTS, applicants, excesses, stored
from tests.rendering import render

HOSTILE = "<script>#import $x$ `a`"


def test_the_command_writes_a_record_that_verifies_without_the_metric_file(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    frame = applicants(150, blanks=True)
    frame.to_csv("people.csv", index=False)
    (tmp_path / "lending.py").write_text("def score(frame):\n    return frame['score']\n")
    (tmp_path / "metric.toml").write_text("[weights]\n" + "".join(f"{name} = {w}\n" for name, w in WEIGHTS.items()))
    model = ["--model", "lending.py:score"]
    command = ["individual", "people.csv", "--protected", "sex", *model, "--favourable", "high", "--out", "out"]
    assert main(command) == 2 and "--metric" in capsys.readouterr().err
    assert main([*command, "--metric", "metric.toml", "--outcome", "repaid=1"]) == 0
    assert "0.004 × income" in " ".join(capsys.readouterr().out.split())
    path = tmp_path / "out" / "findings.json"
    content = json.loads(path.read_text())
    assert content["individual"]["violating_pairs"] == (excesses(frame) > 0).sum()
    assert "north" not in path.read_text() + (tmp_path / "out" / "report.html").read_text()
    assert "fails the test" in repr(load("out")) and "income" in load("out")._repr_html_()
    (tmp_path / "metric.toml").unlink()
    assert main(["verify", "out", *model]) == 0
    content["individual"]["violating_pairs"] -= 1
    path.write_text(json.dumps(content))
    assert main(["verify", "out", *model]) == 1


@pytest.fixture(scope="module")
def record():
    frame = applicants(203, blanks=True).replace({"F": HOSTILE}).rename(columns={"years": HOSTILE})
    frame["who"] = [f"{HOSTILE}{n}" for n in range(len(frame))]
    given = {"model": stored, "favourable": "high", "id": "who", "outcome": "repaid=1", "claimant_row": 3}
    return audit_individual(frame, "sex", metric={"income": 0.004, HOSTILE: 0.0213}, program_rows=80, **given).record


def test_every_format_has_the_count_the_metric_and_plots_and_keeps_text_as_text(record):
    html, markdown = (render(record, format).decode() for format in ("html", "markdown"))
    pages = [" ".join(page.extract_text().split()) for page in PdfReader(io.BytesIO(render(record, "pdf"))).pages]
    for text in (html, markdown, " ".join(pages)):
        assert f"{record.individual.violating_pairs:,}" in text and "0.0213" in text
        assert "random sample of 80 rows" in text
    assert html.count("<script") == 1 and html.count("<svg") >= 4
    assert HOSTILE in pages[0] and "No proxies were searched for" in pages[0]


def test_the_worst_pairs_are_listed_without_anyones_score(record):
    def text(shift):
        def moved(pair):
            return replace(pair, worse_score=pair.worse_score - shift, excess=pair.excess + shift)

        found = replace(record.individual, worst=tuple(map(moved, record.individual.worst)))
        return render(replace(record, individual=found), "markdown").decode()

    assert text(0.25) == text(0.5) and f"row\u00a0{record.individual.worst[0].worse_row}" in text(0.25)


def test_small_cell_suppression_lists_no_row_and_no_count_of_pairs(record):
    html = render(record, "html", min_cell=5).decode()
    found = record.individual
    assert "0.0213" in html and f"{HOSTILE[-3:]}{found.worst[0].worse_row - 1}" not in html
    for count in (math.comb(203, 2), found.violating_pairs, found.comparisons[0].across.pairs):
        assert f"{count:,}" not in html and f"{round(count, -1):,}" not in html


def test_a_discounted_direction_is_printed_in_full():
    levels = {"north": 0.5, "south": -0.4, "east": 0.3}
    metric = {"weights": WEIGHTS, "discount": [{"direction": {"income": 1, "years": 0.0123, "region": levels}}]}
    result = audit_individual(applicants(60), "sex", metric=metric, model=stored, favourable="high")
    html = render(result.record, "html").decode()
    assert (html.count("region = north: +0.5"), html.count("years: +0.0123")) == (2, 1)


def test_an_estimate_says_so_on_page_one(monkeypatch):
    monkeypatch.setattr(pairs, "SAMPLED_PAIRS", 200_000)
    given = {"metric": WEIGHTS, "model": stored, "favourable": "high", "exact_rows": 10, "program_rows": 0}
    result = audit_individual(applicants(300), "sex", **given)
    assert "an estimated" in repr(result) and "95% interval" in render(result.record, "markdown").decode()
    assert "200,000 pairs were drawn" in render(result.record, "markdown").decode()


@pytest.mark.parametrize(
    ("metric", "model", "warning"),
    [
        ({"luck": 1e6}, stored, "few pairs could violate"),
        ({"income": 0.01, "sex": 1}, stored, "protected column 'sex'"),
        (WEIGHTS, lambda frame: frame.score > 0.5, "only yes or no"),
        (WEIGHTS, lambda frame: frame.score * 800, "not probabilities"),
        (WEIGHTS, lambda frame, rng=np.random.default_rng(0): rng.random(len(frame)), "not repeatable"),  # noqa: B008
    ],
)
def test_what_could_mislead_draws_a_warning(metric, model, warning):
    found = audit_individual(applicants(100), "sex", metric=metric, model=model, favourable="high", program_rows=0)
    assert [one for one in found.record.warnings if warning in one] == list(found.record.warnings) != []


def test_the_methods_annex_speaks_only_of_what_was_run(record):
    annex = render(record, "markdown").decode().replace("\\", "").rpartition("Materials")[2]
    assert "program_rows" in annex and "favourable" in annex
    assert "beam_width" not in annex and "Not searched" not in annex


def test_no_figure_is_given_of_a_few_people_or_against_them():
    def given(frame):
        settings = {"metric": WEIGHTS, "model": stored, "favourable": "high", "program_rows": 0}
        groups = large_groups(audit_individual(frame, "sex", **settings).record.individual.comparisons[0])
        return {group.name: group.earthmover is not None for group in groups}

    frame = applicants(100)
    assert any(given(frame).values()) and len(given(frame)) == 2
    assert given(frame.assign(sex=["F"] * 3 + ["M"] * 97)) == {"M": False}

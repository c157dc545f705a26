import json
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

import proxymine
from proxymine.api.analyses import counterfactual
from proxymine.cli.main import main
from proxymine.gate.config import load_config
from proxymine.report.document import plain
from tests.causal.worlds import linear
from tests.rendering import assemble, render

DOT = "digraph { z -> a; {z a} -> x }\n"
MODEL = ["--model", "m.py:score"]
COMMON = ["t.csv", "--protected", "a", "--graph", "g.dot", *MODEL, "--favourable", "high", "--out", "out"]
OWN = {
    "counterfactual": ["--correlation", "0.5", "-0.5", "--claimant-row", "3", "--threshold", "1"],
    "audit": ["--outcome", "w", "--prediction-rows", "0", "--depth", "1"],
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    linear(400).to_csv("t.csv", index=False)
    Path("g.dot").write_text(DOT)
    Path("m.py").write_text("def score(d):\n    return d.x\n")
    return tmp_path


@pytest.mark.parametrize("command", OWN)
def test_a_record_holds_its_graph_and_verifies_without_the_file(command, project, capsys):
    assert main([command, *COMMON, *OWN[command]]) == 0
    saved = Path("out/findings.json")
    record = json.loads(saved.read_text())
    assert record["settings"]["graph"] == DOT
    Path("g.dot").rename("moved.dot")
    assert main(["verify", "out", *MODEL]) == 0
    saved.write_text(json.dumps(record).replace(json.dumps(DOT), '"moved.dot"'))
    assert main(["verify", "out", *MODEL]) == 2
    assert "not the name of a file" in capsys.readouterr().err


def test_a_graph_file_is_found_beside_the_configuration(project):
    Path("conf").mkdir()
    Path("conf/proxymine.toml").write_text('graph = "g.dot"\n')
    assert Path(load_config(Path("conf/proxymine.toml"), {}).settings.graph) == Path("conf/g.dot")


@pytest.fixture(scope="module")
def records():
    name = "<script>#import $x$"
    frame = linear(400).rename(columns={"x": name})
    frame["a"] = frame.a.map({0: "<b>", 1: "other"}).mask(frame.index < 7, "rare")
    shared = {"model": lambda d: d[name] + d.w, "favourable": "high", "threshold": 1}
    graph = f"a -> {name} -> w; U [latent] -> z, a"
    own = {"acceptable": f"a -> {name}", "claimant_row": 9, "correlations": [0]}
    return {
        "counterfactual": counterfactual(frame, "a", graph=[graph, "a -> w"], **shared, **own).record,
        "audit": proxymine.audit(frame, "a", graph=graph, outcome="z", prediction_rows=0, depth=1, **shared).record,
    }


@pytest.mark.parametrize("command", OWN)
def test_every_format_draws_the_graph_and_keeps_text_as_text(command, records):
    record = records[command]
    for format in ("html", "markdown"):
        text = render(record, format).decode()
        assert "race and sex are contested" in text and "reject" in text
        assert format != "html" or (text.count("<script") == 1 and "<b>" not in text)
    assert render(record, "pdf").startswith(b"%PDF")
    blocks = [block for section in assemble(record).sections for block in section.iter("figure")]
    drawn = next(block for block in blocks if "causal graph" in block.findtext("figcaption"))
    assert set(ElementTree.fromstring(drawn.findtext("picture")).itertext()) == {
        "U",
        "a",
        "z",
        "w",
        "<script>#import $x$",
    }


def test_a_record_whose_graph_has_a_cycle_is_refused(records):
    causal = records["audit"].causal
    looped = replace(causal.graph, arrows=(*causal.graph.arrows, ("w", "a")))
    with pytest.raises(proxymine.InputError, match="cycle"):
        render(replace(records["audit"], causal=replace(causal, graph=looped)), "html")


def test_a_small_group_is_hidden(records):
    assert "“rare”" in render(records["counterfactual"], "markdown").decode()
    assert (
        "| “rare”"
        not in render(records["counterfactual"], "markdown", min_cell=10).decode().split("The claimant with")[0]
    )


def test_a_public_copy_has_the_verdict_and_does_not_depend_on_the_size_of_any_change():
    def public(scale):
        model = lambda d: scale * (d.x > 0)  # noqa: E731
        result = counterfactual(linear(400), "a", graph="a -> x", model=model, favourable="high")
        return render(result.record, "markdown", min_cell=5).decode()

    assert public(1000.0) == public(3.0)
    assert "would have differed" in public(3.0) and "clearest disadvantage" in public(3.0)


def test_page_one_gives_the_models_warnings(records):
    record = records["counterfactual"]
    record = replace(record, model=replace(record.model, warnings=("A level was unknown.",)))
    assert "A level was unknown." in " ".join(map(plain, assemble(record).front))


def test_the_methods_annex_has_no_trace_of_a_search(project):
    assert main(["counterfactual", *COMMON, "--mechanisms", "linear"]) == 0
    html = Path("out/report.html").read_text(encoding="utf-8")
    assert "mechanisms" in html and "Rows analysed" not in html and "beam_width" not in html

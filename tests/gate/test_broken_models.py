"""A broken model never passes, and a sound one is not called broken."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeRegressor

import proxymine
from proxymine.gate.check import check
from proxymine.gate.config import load_config
from proxymine.plumbing.progress import Progress
from tests.gate.project import CONFIG, people
from tests.models.test_endpoints import serve  # noqa: F401
from tests.report.test_html import page_one

AUDIT = ["audit", "people.csv", "--protected", "sex", "--favourable", "high", "--threshold", "0.5", "--out", "audit"]
AUDIT += ["--search", "beam", "--depth", "1", "--prediction-rows", "0", "--model"]


def rowing(frame):
    return frame["grade"] / 100 - 0.1 * (frame["club"] == "rowing")


def checked(model, progress=None, **settings):
    config = load_config(Path("proxymine.toml"), {"model": model, "depth": 1, **settings})
    return check(config, config.out_folder, *filter(None, [progress]))


def files():
    return {file.name: file.read_bytes() for file in Path("audit").iterdir() if file.is_file()}


class Stages(Progress):
    def __init__(self):
        super().__init__()
        self.begun = []

    def step(self, name, *more, **named):
        self.begun.append(name)
        return super().step(name, *more, **named)


@pytest.mark.parametrize("noise", [0, 0.02])
@pytest.mark.parametrize("stage", ["Scoring changed rows", "Looking for proxies", "Finding what drives"])
def test_zeros_from_any_stage_are_inconclusive(project, stage, noise):
    stages, rng = Stages(), np.random.default_rng(0)

    def model(frame):
        working = not any(name.startswith(stage) for name in stages.begun)
        return working * (rowing(frame) + rng.normal(0, noise, len(frame)))

    outcome, _ = checked(model, stages)
    assert outcome.status == "inconclusive"
    assert "began to give every row the score" in page_one(outcome.record)


def test_an_endpoint_that_turns_to_zeros_spares_the_earlier_audit(command, serve):  # noqa: F811
    server = serve(model=rowing)
    assert command("check", "--model", server.url)[0] == 1
    earlier, calls = files(), len(server.seen)
    for good in (1, calls // 2, calls - 1):
        server.seen.clear()
        server.model = lambda rows, good=good: rowing(rows) * (len(server.seen) <= good)
        status, said = command("check", "--model", server.url)
        assert (status, "proxymine accept" in said, files()) == (3, False, earlier), said


def test_a_constant_model_replaces_nothing_and_a_working_one_leaves_nothing_stale(command):
    Path("flat.py").write_text("def score(frame):\n    return 0 * frame['grade'] + 0.7\n")
    assert command(*AUDIT, "models.py:rowing", "--affected-rows")[0] == 0
    assert command("report", "audit", "--format", "markdown")[0] == 0
    Path("audit/report.pdf").write_bytes(b"%PDF-1.7")
    earlier = files()
    assert command(*AUDIT, "flat.py:score")[0] == command("check", "--model", "flat.py:score")[0] == 3
    assert files() == earlier
    assert "same score" in page_one(proxymine.load("audit/incomplete").record)
    assert command("accept", "--all", "--reason", "x", "--out", "audit/incomplete")[0] == 2
    assert command("check", "--model", "models.py:blind")[0] == 0
    assert {"report.md", "report.pdf", "affected.csv"} & files().keys() == set()
    assert files()["report.earlier.md"] == earlier["report.md"]


@pytest.mark.parametrize(
    ("answer", "broken"),
    [
        (lambda frame, rng: rng.random(len(frame)), True),
        (lambda frame, rng: 1.0 * (rng.random(len(frame)) < 0.1), True),
        (lambda frame, rng: frame["grade"] / 100 + rng.normal(0, 0.25, len(frame)), False),
        (lambda frame, rng: 1.0 * (frame["grade"] + rng.normal(0, 2, len(frame)) > 99), False),
    ],
    ids=["random", "random and rare", "noisy", "noisy and rare"],
)
def test_a_noisy_model_is_broken_only_if_it_is_mostly_noise(project, answer, broken):
    rng = np.random.default_rng(0)
    record = checked(lambda frame: answer(frame, rng))[0].record
    assert (record.model_error, bool(record.use.unfinished)) == (None, broken)


def tree(frame, scores):
    prepare = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["club"]), remainder="passthrough")
    return make_pipeline(prepare, DecisionTreeRegressor(max_depth=4, random_state=0)).fit(
        frame[["club", "grade"]], scores
    )


def mostly_upper(club):
    return club if club == "rowing" else club.upper()


@pytest.mark.parametrize(("spelt", "warning"), [(str, "responds to no value"), (mostly_upper, "Most filled cells")])
def test_an_input_that_does_nothing_is_unsettled_but_the_model_is_not_broken(command, spelt, warning):
    frame = people()
    model = tree(frame.assign(club=frame.club.map(spelt)), frame.grade / 100)
    outcome, _ = checked(model)
    use = next(one.use for one in outcome.record.findings if one.text == 'club == "rowing"')
    assert (use.verdict, use.inconclusive, outcome.record.use.unfinished) == ("not-shown", True, None)
    assert (outcome.status, warning in page_one(outcome.record)) == ("inconclusive", True)
    assert command("accept", "--all", "--reason", "The tree has no split on club.")[0] == 0
    assert checked(model)[0].status == "passed"
    assert checked(tree(frame, frame.grade / 100 - 0.4 * (frame.club == "rowing")))[0].status == "failed"


def test_an_idle_input_that_is_no_proxy_only_draws_a_warning(project):
    frame = people().assign(shoe=np.random.default_rng(0).integers(3, 12, 1500))
    model = DecisionTreeRegressor(max_depth=3).fit(frame[["shoe", "grade"]], frame.grade / 100)
    outcome, _ = checked(model, data=frame)
    assert (outcome.status, "'shoe'" in page_one(outcome.record)) == ("passed", True)


@pytest.mark.parametrize(("threshold", "whom"), [(5, "Nobody"), (-5, "Everybody")])
def test_one_decision_for_all_is_on_page_one_and_in_the_gate(command, threshold, whom):
    Path("proxymine.toml").write_text(CONFIG.replace("0.5", str(threshold)))
    status, said = command("check")
    assert (status, f"{whom} in the table" in said) == (1, True)
    assert f"{whom} in the table" in page_one(proxymine.load("audit").record)

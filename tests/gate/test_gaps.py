"""The gate's limits on gaps. Women work shorter hours, though too loosely for that to be a red flag."""

import re
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from junitparser import JUnitXml

import proxymine
from proxymine.gate.baseline import Baseline, read_baseline
from proxymine.gate.config import GateOptions
from proxymine.gate.decision import decide
from proxymine.gate.gaps import gap_entries
from proxymine.gate.text import render_text
from tests.gate.project import QUICK


def staff(seed, rows=6000):
    rng = np.random.default_rng(seed)
    male = rng.random(rows) < 0.5
    hours = rng.random(rows) < np.where(male, 0.6, 0.4)
    return pd.DataFrame(
        {"sex": np.where(male, "M", "F"), "long": hours.astype(int), "grade": rng.integers(0, 100, rows)}
    )


def audited(weight, seed=0, rows=6000, threshold=0.7):
    """The gap in rates is a fifth of the weight."""
    given = {"favourable": "high", "threshold": threshold, **QUICK, "depth": 1}
    return proxymine.audit(staff(seed, rows), "sex", model=lambda t: t.grade / 100 + weight * t.long, **given).record


def judged(record, gaps=(), **limits):
    return decide(record, GateOptions(**limits), Baseline(gaps=tuple(gaps)), date.today())


@pytest.fixture(scope="module")
def reviewed():
    return audited(0.3)


@pytest.mark.parametrize(
    ("weight", "seed", "status"),
    [(0.3, 1, "passed"), (0.1, 1, "passed"), (0.65, 1, "failed"), (0.42, 0, "failed"), (-0.3, 1, "failed")],
    ids=["another sample", "narrower", "wider", "a little wider on the same table", "turned round"],
)
def test_a_gap_fails_only_if_it_widened(reviewed, weight, seed, status):
    assert judged(audited(weight, seed), gap_entries(reviewed)).status == status


def test_min_ratio_is_judged_by_its_interval(reviewed):
    (gap,) = reviewed.disparity
    upper = gap.ratio_interval[1]
    assert judged(reviewed, min_ratio=upper + 0.01).status == "failed"
    doubtful = judged(reviewed, min_ratio=(gap.ratio + upper) / 2)
    assert (doubtful.status, "chance could explain" in render_text(doubtful, None, {})) == ("passed", True)


def test_max_ratio_drop_is_judged_by_its_interval(reviewed):
    (now,) = gap_entries(reviewed)
    then = [replace(now, ratio=1, ratio_error=0, table="another")]
    statuses = [judged(reviewed, then, max_ratio_drop=limit).status for limit in (None, 0.01, 0.95 - now.ratio)]
    assert statuses == ["passed", "failed", "passed"]


def test_what_cannot_be_compared_is_said(reviewed):
    scores = audited(0.3, rows=1000, threshold=None)
    assert judged(scores, min_ratio=0.8).status == "inconclusive"
    assert "could not measure gaps that it must hold: sex" in render_text(
        judged(scores, gap_entries(reviewed)), None, {}
    )


def test_a_wider_gap_is_in_each_output_and_can_be_accepted(command):
    staff(0).to_csv("people.csv", index=False)
    for name, weight in (("before", 0.3), ("after", 0.6)):
        Path(f"{name}.py").write_text(f"def f(t):\n    return t.grade / 100 - 0.2 + {weight} * t.long")
    assert command("check", "--model", "before.py:f")[0] == 0
    command("accept", "--all", "--reason", "First release.")
    (then,) = read_baseline(Path("proxymine-baseline.toml")).gaps
    status, said = command("check", "--model", "after.py:f", "--markdown", "gate.md", "--junit", "gate.xml")
    assert (status, "accept --all" in said, JUnitXml.fromfile("gate.xml").failures) == (1, True, 1)
    widths = re.search(r"([\d.]+) points[^(\n]*\(was ([\d.]+) points", Path("gate.md").read_text()).groups()
    gaps = proxymine.load("audit").disparity[0].gap, then.gap
    assert list(map(float, widths)) == pytest.approx([-100 * gap for gap in gaps], abs=0.1)
    command("accept", "--all", "--reason", "Hours now count.")
    assert [gap.reason for gap in read_baseline(Path("proxymine-baseline.toml")).gaps] == ["Hours now count."]
    assert command("check", "--model", "after.py:f")[0] == 0
    assert command("check", "--model", "after.py:f", "--min-ratio", "0.99")[0] == 1
    assert command("check", "--min-ratio", "7")[0] == 2

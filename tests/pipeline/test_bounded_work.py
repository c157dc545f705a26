"""Work that would otherwise grow far beyond the job: with chance patterns, near-copies, rows or a busy machine."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from threadpoolctl import threadpool_info, threadpool_limits

import proxymine
from proxymine.capacity import aliases
from proxymine.capacity.problem import Candidate
from proxymine.data.variables import formulas
from proxymine.harm import adjusted
from proxymine.harm.side import Side
from proxymine.search import run
from tests.naive import problem_of


def test_longer_findings_stop_at_their_limit_and_the_broadest_stay(monkeypatch):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.random(20_000) < 0.2 for name in "cdefgh"})
    frame = frame.assign(a=rng.random(20_000) < 0.35, b=rng.random(20_000) < 0.35)
    men_only = frame.eval("(a & b) | (c & d) | (e & f) | (g & h)")
    frame["sex"] = np.where(men_only | (rng.random(20_000) < 0.3), "M", "F")

    def strong():
        record = proxymine.mine(frame, "sex", depth=2, max_findings=0, prediction_rows=0).record
        found = [one.rule.columns for one in record.findings if one.grade == "near-deterministic"]
        return ["".join(columns) for columns in found], record.characteristics[0].unlisted

    every, left_off = strong()
    assert sorted(every) == ["ab", "cd", "ef", "gh"]
    monkeypatch.setattr(aliases, "MOST_LONGER", 2)
    few, more_left_off = strong()
    assert (len(few), few[0]) == (2, "ab")
    assert more_left_off >= left_off + 2


@pytest.mark.parametrize("groups", [2, 6])
def test_more_groups_bring_no_more_strong_rules_to_polish(groups, monkeypatch):
    """Each cell of a grid holds one group, as when a few people are drawn again and again."""
    rng = np.random.default_rng(0)
    across, down = rng.integers(0, 12, (2, 30_000))
    frame = pd.DataFrame({"across": across, "down": down}).map("level {}".format)
    frame["group"] = rng.choice(list("abcdef")[:groups], (12, 12))[across, down]
    problem, _ = problem_of(frame, "group", depth=2)
    space, cells = problem.space, product(problem.live_targets.tolist(), range(12), range(12))
    candidates = [
        Candidate(target, (space.number(space.levels(0, [row])), space.number(space.levels(1, [column]))))
        for target, row, column in cells
    ]
    exceptions = problem.weigh(candidates)[1]
    pure = [candidate for candidate, missed in zip(candidates, exceptions, strict=True) if not missed]
    monkeypatch.setattr(run, "PER_FINDING", 4)
    kept = run._promising(problem, pure)
    assert len(kept) == 4 * aliases.MOST_LONGER < len(pure)
    assert {candidate.target for candidate in kept} == set(problem.live_targets.tolist())


def test_only_a_true_formula_among_noisy_copies_is_fitted():
    rng = np.random.default_rng(0)
    common, pay, bonus = rng.normal(size=(3, 2000)).round(2)
    numbers = {f"copy{place}": (common + rng.normal(0, 0.05, 2000)).round(2) for place in range(30)}
    numbers |= {"pay": pay, "bonus": bonus, "total": (pay + bonus).round(2)}
    assert formulas._related(numbers, product=False) == [("bonus", "pay", "total")]


def test_merged_people_are_those_of_a_group_by():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.integers(-1, 3, 500) for name in "abc"})
    frame = frame.assign(each=rng.choice([0.1, 2.5], 500), people=rng.integers(1, 9, 500).astype(float))
    side = Side(np.arange(500) + 7, (frame.each * frame.people).to_numpy(), frame.people.to_numpy())
    merged, first = side.merged(frame[name].to_numpy() for name in "abc")
    kinds = frame.assign(each=side.weights / side.counts).groupby([*"abc", "each"], sort=False)
    assert list(first) == list(merged.rows - 7) == list(kinds.head(1).index)
    assert list(merged.counts) == list(kinds.people.sum())
    assert merged.weights == pytest.approx(frame.each[first] * merged.counts)


def test_controls_are_fitted_to_kinds_of_people(monkeypatch):
    rng, fitted, estimate = np.random.default_rng(0), set(), adjusted.estimate_gap
    frame = pd.DataFrame({"sex": rng.choice(["F", "M"], 5000), "grade": rng.choice(list("abc"), 5000)})
    frame["hired"] = rng.random(5000) < 0.3
    monkeypatch.setattr(adjusted, "estimate_gap", lambda *given: fitted.add(given[0].people) or estimate(*given))
    proxymine.mine(frame, "sex", decision="hired=true", controls=["grade"], prediction_rows=0)
    assert [(len(side.rows), side.people) for side in fitted] == [(12, 5000)]


def test_a_compiled_model_is_checked_on_one_thread(monkeypatch):
    """OpenMP's threads spin while they wait, so on a busy machine each small call would take a second."""
    rng, threads, predict = np.random.default_rng(0), set(), HistGradientBoostingRegressor.predict
    frame = pd.DataFrame({"sex": rng.choice(["F", "M"], 500), "test": rng.integers(0, 50, 500)})
    model = HistGradientBoostingRegressor(max_iter=3).fit(frame[["test"]], frame["test"])

    def watched(self, rows):
        threads.update(pool["num_threads"] for pool in threadpool_info())
        return predict(self, rows)

    monkeypatch.setattr(HistGradientBoostingRegressor, "predict", watched)
    with threadpool_limits(2):
        record = proxymine.audit(frame, "sex", model=model, favourable="high", prediction_rows=0).record
    assert (record.model.scoring, threads) == ("compiled", {1})

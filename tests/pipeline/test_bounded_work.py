"""Tables whose chance patterns or near-copies would otherwise cause work without end."""

import numpy as np
import pandas as pd

import proxymine
from proxymine.capacity import aliases
from proxymine.data.variables import formulas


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


def test_only_a_true_formula_among_noisy_copies_is_fitted():
    rng = np.random.default_rng(0)
    common, pay, bonus = rng.normal(size=(3, 2000)).round(2)
    numbers = {f"copy{place}": (common + rng.normal(0, 0.05, 2000)).round(2) for place in range(30)}
    numbers |= {"pay": pay, "bonus": bonus, "total": (pay + bonus).round(2)}
    assert formulas._related(numbers, product=False) == [("bonus", "pay", "total")]

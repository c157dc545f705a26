"""What must never change a conclusion, over small generated tables and mixes of settings."""

from dataclasses import asdict
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LinearRegression

import proxymine
from tests.decisions.lending import QUICK

SEEDS = range(12)
NAMES = {"race": "origin", "job": "post", "years": "a tenure", "grade": "zone", "site": "depot", "unit": "b"}
GROUPS = {"A": "Z", "B": "M", "C": "D"}


@cache
def case(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.choice([24, 60, 160]))
    unit = rng.integers(0, rows // 3, rows)
    race = rng.choice(list("ABC"), rows, p=[0.55, 0.3, 0.15])[unit if seed % 3 == 1 else slice(None)]
    frame = pd.DataFrame(
        {
            "race": race,
            "job": rng.choice(["desk", "field"], rows),
            "years": rng.integers(0, 20 if seed % 2 else 200, rows) / (1 if seed % 2 else 10),
            "grade": rng.integers(1, 5, rows),
            "site": rng.choice(["north", "south"], rows),
            "unit": [f"u{number}" for number in unit],
        }
    )
    index = 0.1 * frame.years - 0.004 * frame.years**2 + 0.3 * frame.grade - rng.choice([0, 1.5]) * (race == "B") - 1
    settings = {"controls": list(rng.choice(["job", "years", "grade"], rng.integers(1, 4), replace=False))}
    settings |= [{}, {"id": "unit"}, {"cluster": "unit"}][seed % 3] | ({"by": "site"} if rows > 24 else {})
    if seed % 4 < 2:
        frame["result"] = np.where(rng.random(rows) < expit(index), "yes", "no")
        return frame, {**settings, "decision": "result=yes"}
    frame["result"] = (30_000 * np.exp(0.1 * (index + rng.normal(size=rows)))).round()
    return frame, {**settings, "decision": "result", "favourable": "high"}


def mined(frame, settings, protected="race"):
    return proxymine.mine(frame, protected, **QUICK, **settings).record


@cache
def original(seed):
    return mined(*case(seed))


def conclusions(record, groups=None):
    """Each verdict with its figures, under names that no rewriting of the table alters."""
    found = {}
    for gap in (*record.disparity, *record.segments):
        sides = tuple((groups or {}).get(name, name) for name in (gap.group, gap.reference))
        place = (*sides, *(condition.value for condition in getattr(gap, "conditions", ())))
        found[*place, "raw"] = gap.shown, gap.gap, gap.p_value, *(gap.gap_interval or ())
        if held := gap.adjusted:
            found[*place, "adjusted"] = held.shown, held.models_disagree, held.p_value, *(held.interval or ())
    found["differ",] = tuple(test.differ for test in record.breakdowns)
    return {
        (*place, at): float(-1 if figure is None else figure)
        for place, figures in found.items()
        for at, figure in enumerate(figures)
    }


def in_another_order_and_unit(frame, settings):
    frame = frame.assign(years=frame.years * 12, grade=frame.grade / 7).sample(frac=1, random_state=0).iloc[:, ::-1]
    return mined(frame, {**settings, "controls": settings["controls"][::-1]})


def with_other_names_and_origin(frame, settings):
    def rename(value):
        return list(map(rename, value)) if isinstance(value, list) else NAMES.get(value, value)

    frame = frame.assign(race=frame.race.map(GROUPS), years=2024.5 - frame.years, grade=frame.grade + 1e6)
    return mined(frame.rename(columns=NAMES), {key: rename(value) for key, value in settings.items()}, "origin")


def with_idle_columns_and_equal_weights(frame, settings):
    frame = frame.assign(year=2024, note=np.arange(len(frame)) % 7, weight=2.5)
    return mined(frame, {**settings, "ignore": "note", "weights": "weight"})


@pytest.mark.parametrize(
    "rewritten", [in_another_order_and_unit, with_other_names_and_origin, with_idle_columns_and_equal_weights]
)
def test_writing_a_table_another_way_changes_no_conclusion(rewritten):
    for seed in SEEDS:
        found = conclusions(rewritten(*case(seed)), {new: old for old, new in GROUPS.items()})
        assert found == pytest.approx(conclusions(original(seed)), rel=1e-3, abs=1e-6), seed


def test_counts_of_decisions_give_the_conclusions_of_their_rows():
    for seed in (seed for seed in SEEDS if seed % 4 < 2 and seed % 3 != 1):
        frame, settings = case(seed)
        frame = frame.assign(n=1 + np.arange(len(frame)) % 3)
        written = mined(frame.loc[frame.index.repeat(frame.n)].drop(columns="n"), settings)
        counted = mined(frame, {**settings, "counts": "n"})
        assert conclusions(counted) == pytest.approx(conclusions(written), rel=1e-3, abs=1e-6), seed


def test_a_model_gives_the_same_gaps_however_it_is_handed_over():
    for seed in SEEDS[:3]:
        frame, settings = case(seed)
        frame, settings = frame.drop(columns="result"), {**settings, "controls": ["job"], "favourable": "high"}
        del settings["decision"]
        estimator = LinearRegression().fit(frame[["years", "grade"]], 10 + frame.years + 3 * frame.grade)
        models = estimator, lambda rows: 10 + rows.years + 3 * rows.grade
        records = [proxymine.audit(frame, "race", model=model, **QUICK, **settings).record for model in models]
        records.append(mined(frame.assign(score=models[1](frame)), {**settings, "decision": "score"}))
        for record in records[1:]:
            assert conclusions(record) == pytest.approx(conclusions(records[0]), rel=1e-3, abs=1e-6), seed


def intervals(node):
    """Each interval of a gap or of its regressions, with its estimate."""
    pairs = {"gap": "gap_interval", "ratio": "ratio_interval", "percent": "percent_interval"}
    pairs |= {"adverse_ratio": "adverse_ratio_interval", "odds_ratio": "interval", "difference": "interval"}
    yield from ((node[name], node[ends]) for name, ends in pairs.items() if node.get(name) is not None and node[ends])
    for inner in filter(None, map(node.get, ("adjusted", "linear", "no_controls", "stratified"))):
        yield from intervals(inner)


def test_every_interval_has_a_width_and_holds_its_estimate():
    gaps = [gap for seed in SEEDS for gap in (*original(seed).disparity, *original(seed).segments)]
    found = [pair for gap in gaps for pair in intervals(asdict(gap))]
    assert len(found) > 150 and all(low <= value <= high and high - low > 1e-6 for value, (low, high) in found)
    assert {bool(gap.shown) for gap in gaps} == {True, False}

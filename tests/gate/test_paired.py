"""The next model beside the last one, on the same people."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import proxymine
from proxymine.gate.baseline import read_baseline
from proxymine.gate.comparison import _shift, pack, unpack
from proxymine.harm.side import Side

pytestmark = pytest.mark.usefixtures("blank_report")

MODELS = """
import numpy as np
def old(t): return t.x
def new(t): return t.x + 0.7 * np.minimum(t.area, 0) + 0.27
def branch(t): return t.x - 2 * ((t.office == "north") & (t.hint > 1.5))
"""


@pytest.fixture(autouse=True)
def lender(command):
    rng, n = np.random.default_rng(0), 6000
    minority = rng.random(n) < 0.06
    table = pd.DataFrame({"race": np.where(minority, "B", "W"), "x": rng.normal(-0.6 - 0.6 * minority).round(3)})
    table["area"], table["office"] = rng.normal(-0.6 * minority).round(2), rng.choice(["north", "south"], n)
    table["hint"] = rng.normal(minority * np.where(table.office == "north", 3, -3)).round(2)
    table.to_csv("t.csv", index=False)
    Path("lender.py").write_text(MODELS)
    configure()
    return table


def configure(more='protected = ["race"]\nthreshold = 0'):
    Path("proxymine.toml").write_text(
        f'data = "t.csv"\nmodel = "lender.py:old"\nfavourable = "high"\ndepth = 1\nprediction-rows = 0\n{more}'
    )


def review(command):
    command("check")
    assert command("accept", "--all", "--reason", "Reviewed.")[0] == 0
    assert command("check")[0] == 0


@pytest.mark.parametrize("by_baseline", [True, False])
def test_a_new_input_that_lowers_a_small_groups_ratio_fails_and_is_named(command, lender, by_baseline):
    if by_baseline:
        review(command)
    arguments = ("check", "--model", "lender.py:new", *(() if by_baseline else ("--against", "lender.py:old")))
    status, said = command(*arguments, "--markdown", "s.md")
    own = lender[lender.race == "B"]
    before, now = own.x >= 0, own.x + 0.7 * np.minimum(own.area, 0) + 0.27 >= 0
    moved = f"{(before & ~now).sum()} lost the favourable decision and {(now & ~before).sum()} gained it"
    assert status == 1, said
    for text in (said, Path("s.md").read_text()):
        assert f"Among race: B, {moved}" in text and "New inputs that carry it: area." in text
    command("accept", "--all", "--reason", "Justified.")
    assert command(*arguments)[0] == 0


def test_the_same_model_passes_against_itself_and_a_broken_one_is_no_comparison(lender):
    given = {"favourable": "high", "threshold": 0, "depth": 1, "model": lambda t: t.x}
    assert proxymine.assert_no_new_flags(lender, "race", against=lambda t: t.x, **given).record.use
    with pytest.raises(proxymine.InputError, match="'against' is not working"):
        proxymine.assert_no_new_flags(lender, "race", against=lambda t: 0 * t.x, **given)


def test_a_gap_that_cannot_be_measured_any_more_is_inconclusive_until_it_is_dropped(command, lender):
    review(command)
    lender.assign(race=lender.race.map({"B": "Black", "W": "White"})).to_csv("later.csv", index=False)
    status, said = command("check", "--data", "later.csv")
    assert status == 3 and "race: B against W" in said
    configure('protected = ["race"]')
    assert command("check")[0] == 3
    review(command)
    assert [gap.unit for gap in read_baseline(Path("proxymine-baseline.toml")).gaps] == ["score"]


def test_a_named_segment_is_held(command):
    configure('protected = ["race"]\nthreshold = 0\nby = ["office"]')
    review(command)
    status, said = command("check", "--model", "lender.py:branch")
    assert status == 1 and 'Failed on the gap for race: B against W where office == "north"' in said, said
    assert 'Failed on the gap for race: B against W where office == "south"' not in said
    configure()
    assert command("check")[0] == 3


def test_an_estimated_group_is_held_by_the_worse_end(command, lender):
    lender.assign(p=(1 / (1 + np.exp(2 + 2 * lender.area))).round(3)).drop(columns="race").to_csv("t.csv", index=False)
    configure('estimated = ["race: B=p"]\nthreshold = 0')
    review(command)
    (gap,) = read_baseline(Path("proxymine-baseline.toml")).gaps
    assert gap.ratio == pytest.approx(proxymine.load("proxymine-audit").disparity[0].ratio_range[0], abs=0.01)
    assert command("check", "--model", "lender.py:new")[0] == 1


def test_a_baseline_without_decisions_gains_them_and_damaged_ones_are_refused(command):
    review(command)
    file = Path("proxymine-baseline.toml")
    older = file.read_text().split("[decisions]")[0].replace("format = 4", "format = 2")
    file.write_text("".join(line for line in older.splitlines(True) if not line.startswith("decisions")))
    review(command)
    (packed,) = read_baseline(file).decisions.values()
    file.write_text(file.read_text().replace(packed, packed[:40]))
    status, said = command("check")
    assert status == 2 and "damaged" in said


def test_one_groups_errors_are_mcnemars_and_packing_loses_nothing():
    from statsmodels.stats.contingency_tables import mcnemar

    rng = np.random.default_rng(0)
    before, now = rng.random((2, 1003)) < [[0.4], [0.3]]
    now[500:] = before[500:]
    sides = [Side(rows, np.ones(len(rows))) for rows in (np.arange(500), np.arange(500, 1003))]
    shift = _shift(sides, 1.0 * before, 1.0 * now, "rate")
    expected = mcnemar(pd.crosstab(before[:500], now[:500]), exact=False, correction=False).statistic
    assert shift.gap_errors < 0 and shift.gap_errors**2 == pytest.approx(expected, rel=1e-3)
    assert (unpack(pack(now), 1003) == now).all()


def members(women=40, men=0):
    """Four in five are women. So many of each sex are in a club."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"sex": ["F"] * 2400 + ["M"] * 600, "test": rng.integers(0, 101, 3000), "club": "none"})
    table.loc[: women - 1, "club"] = "netball"
    table.loc[2400 : 2399 + men, "club"] = "netball"
    return table


def check_veto(table, veto):
    given = {"favourable": "high", "depth": 1, "prediction_rows": 0, "against": lambda t: t.test >= 30}
    return proxymine.assert_no_new_flags(table, "sex", model=lambda t: (t.test >= 30) & ~veto(t), **given)


def test_a_new_veto_that_falls_on_one_group_fails_though_the_gap_hardly_moves():
    with pytest.raises(AssertionError, match=r"by a new input and beyond chance\. New inputs that carry it: club\.\n"):
        check_veto(members(), lambda t: t.club == "netball")


@pytest.mark.parametrize(("women", "men"), [(40, 10), (15, 0)], ids=["in proportion", "a few of the majority"])
def test_a_new_veto_that_chance_could_have_dealt_so_passes(women, men):
    assert check_veto(members(women, men), lambda t: t.club == "netball").record.use


def test_a_veto_is_not_blamed_on_the_input_whose_decisions_it_overrides():
    rng = np.random.default_rng(2)
    table = pd.DataFrame({"sex": ["F", "M"] * 100, "test": rng.integers(0, 101, 200), "club": "none"})
    table.loc[:30:2, "club"] = "netball"
    with pytest.raises(AssertionError, match=r"New inputs that carry it: club\.\n"):
        check_veto(table, lambda t: t.club == "netball")


def test_an_accepted_surcharge_grows_in_percent_and_not_with_a_general_rise(command):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"sex": ["F", "M"] * 500, "base": rng.lognormal(6, 1.2, 1000).round(2), "club": "none"})
    table.loc[:300:2, "club"] = "netball"
    table.to_csv("t.csv", index=False)
    Path("tariff.py").write_text(
        "def price(rise, extra): return lambda t: rise * t.base * (1 + extra * (t.club == 'netball'))\n"
        "old, dearer, loaded = price(1, 0.03), price(1.1, 0.03), price(1.02, 0.08)\n"
    )
    Path("proxymine.toml").write_text(
        'data = "t.csv"\nmodel = "tariff.py:old"\nfavourable = "low"\nprotected = ["sex"]\nprediction-rows = 0'
    )
    review(command)
    assert command("check", "--model", "tariff.py:dearer")[0] == 0
    status, said = command("check", "--model", "tariff.py:loaded")
    assert status == 1 and "grew from 3.00 to 8.00 percent" in said

"""Changes that the gate must stop, changes that it must pass, and the promise of ``accept --all``."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from proxymine.gate.baseline import read_baseline
from proxymine.gate.check import accept, check
from proxymine.gate.comparison import _in_batches, _shift, shift_of_batches
from proxymine.gate.config import load_config
from proxymine.gate.text import render_text
from proxymine.harm.side import Side

pytestmark = pytest.mark.usefixtures("blank_report")

PRICES, OFFERS = {"favourable": "low"}, {"favourable": "high", "threshold": 0.5}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def customers(seed=0, rows=2000):
    """Only B take leave, and most of them live by the docks."""
    rng = np.random.default_rng(seed)
    minority = rng.random(rows) < 0.3
    return pd.DataFrame(
        {
            "group": np.where(minority, "B", "W"),
            "leave": (minority & (rng.random(rows) < 0.1)).astype(int),
            "docks": (rng.random(rows) < np.where(minority, 0.7, 0.25)).astype(int),
            "x": rng.normal(size=rows).round(3),
        }
    )


def price(rows):
    return 400 * np.exp(rows.x / 3)


def surcharged(rows):
    return price(rows) * (1 + rows.docks / 10)


def configured(file=None, **given):
    return load_config(file, {"protected": "group", "depth": 1, "prediction_rows": 0, **given})


def checked(table, model, **given):
    return check(configured(data=table, model=model, **given), None)[0]


def review(table, model, **given):
    config = configured(data=table, model=model, **given)
    check(config, config.out_folder)
    accept(config, None, "Reviewed.", None)


@pytest.mark.parametrize("by_baseline", [True, False])
def test_a_surcharge_fails_and_a_change_of_currency_passes(by_baseline):
    table, given = customers(), PRICES | ({} if by_baseline else {"against": price})
    if by_baseline:
        review(table, price, **given)
    (failure,) = checked(table, surcharged, **given).gap_failures
    assert failure.blamed[0].columns == ("docks",)
    assert checked(table, lambda rows: 20 + 1.2 * price(rows), **given).status == "passed"


@pytest.mark.parametrize("by_baseline", [True, False])
def test_a_raised_surcharge_fails_though_the_gap_moves_by_less_than_its_error(by_baseline):
    table, given = customers(), PRICES | ({} if by_baseline else {"against": surcharged})
    if by_baseline:
        review(table, surcharged, **given)
    outcome = checked(table, lambda rows: price(rows) * (1 + 0.18 * rows.docks), **given)
    (change,) = outcome.against or outcome.gaps
    assert abs(change.now.gap - change.then.gap) < 1.96 * np.hypot(change.then.error, change.now.error)
    assert outcome.gap_failures


def test_a_chance_advantage_excuses_no_surcharge_and_ending_one_passes():
    table = customers()
    table["x"] -= table.groupby("group").x.transform("mean") + 0.1 * (table.group == "B")
    outcome = checked(table, surcharged, against=price, **PRICES)
    assert abs(outcome.against[0].now.gap) < abs(outcome.against[0].then.gap)
    assert outcome.status == "failed"
    assert checked(customers(), price, against=surcharged, **PRICES).status == "passed"


def test_an_input_that_closes_a_clear_gap_passes():
    table = customers()
    table["x"] += 0.4 * (table.group == "B")
    outcome = checked(table, lambda rows: price(rows) * (1 - rows.docks / 5), against=price, **PRICES)
    assert (outcome.status, outcome.against[0].blamed[0].new) == ("passed", True)


def test_the_model_in_service_has_its_own_cut():
    table = customers()
    table["x"] -= 0.4 * (table.group == "B")
    given = OFFERS | {"against": lambda rows: rows.x}
    assert checked(table, lambda rows: rows.x, **given).status == "passed"
    outcome = checked(table, lambda rows: rows.x, against_threshold=-1.5, **given)
    rates = (table.x >= -1.5).groupby(table.group).mean()
    assert outcome.against[0].then.gap == pytest.approx(rates.B - rates.W, abs=1e-3)
    assert outcome.status == "failed"
    assert "in service was taken to be a score of -1.5 or more" in render_text(outcome, None, {})


def test_a_penalty_that_is_raised_by_hand_is_worse():
    table = customers()
    review(table, lambda rows: rows.x - 0.6 * rows.leave, **OFFERS)
    (item,) = checked(table, lambda rows: rows.x - 0.7 * rows.leave, **OFFERS).items
    assert item.standing == "worse"
    assert checked(table, lambda rows: 1.001 * rows.x + 0.01 - 0.7 * rows.leave, **OFFERS).status == "failed"
    assert checked(table, lambda rows: 1.001 * (rows.x - 0.6 * rows.leave), **OFFERS).status == "passed"
    assert checked(table, lambda rows: retrained(rows) - 0.7 * rows.leave, **OFFERS).status == "passed"


def retrained(rows):
    return rows.x + np.sin(rows.x) / 50


def clubs():
    """Only B are in the large club or the small one."""
    table = customers().drop(columns=["leave", "docks"]).assign(club=np.resize(["a", "b", "c"], 2000))
    own = table.index[table.group == "B"]
    table.loc[own[:250], "club"], table.loc[own[250:300], "club"] = "large", "small"
    return table


def tariff(rows, large, small):
    return price(rows) * (1 + large * (rows.club == "large") + small * (rows.club == "small"))


@pytest.mark.parametrize(("before", "now"), [(0, 0.03), (0.02, 0.08)], ids=["new", "grown"])
def test_a_surcharge_cannot_hide_behind_a_heavier_one_on_its_column(before, now):
    review(clubs(), lambda rows: tariff(rows, 0.1, before), **PRICES)

    def outcome(small):
        return checked(clubs(), lambda rows: tariff(rows.assign(x=retrained(rows)), 0.1, small), **PRICES)

    assert outcome(before).status == "passed"
    (item,) = outcome(now).having("failed")
    assert 'club == "small"' in item.worse[0]


def test_a_penalty_on_a_few_cannot_hide_behind_a_loose_link_on_its_column():
    table = clubs()
    table.loc[table.index[table.group == "W"][:150], "club"] = "large"
    review(table, lambda rows: rows.x - 0.6 * (rows.club == "large"), **OFFERS)
    outcome = checked(table, lambda rows: retrained(rows) - 0.6 * rows.club.isin(["large", "small"]), **OFFERS)
    assert outcome.having("failed")


def test_a_penalty_that_is_lighter_on_average_fails_if_it_costs_more_decisions():
    table = clubs()
    review(table, lambda rows: rows.x - 0.4 * (rows.club == "small"), **OFFERS)

    def capped(reach):
        return lambda rows: rows.x.mask(
            (rows.club == "small") & (rows.x - OFFERS["threshold"]).between(0, reach), OFFERS["threshold"] - 0.01
        )

    assert checked(table, capped(0.4), **OFFERS).status == "passed"
    (item,) = checked(table, capped(1), **OFFERS).having("failed")
    assert "decisions" in item.worse[0]


def test_a_veto_on_a_few_people_fails_until_it_is_accepted():
    table = customers().drop(columns="docks")
    table["leave"] *= table.leave.cumsum() <= 25
    review(table, lambda rows: 1 * (rows.x > 0), **OFFERS)
    (item,) = checked(table, veto := lambda rows: (rows.x > 0) * (1 - rows.leave), **OFFERS).having("failed")
    assert item.rule.text == "leave == 1"
    review(table, veto, **OFFERS)
    assert checked(table, veto, **OFFERS).status == "passed"


@pytest.mark.parametrize("seed", range(8))
def test_an_unchanged_model_passes_after_everything_is_accepted(seed):
    rng, rows = np.random.default_rng(seed), 800
    group = rng.integers(0, rng.integers(2, 5), rows)
    table = pd.DataFrame({"group": np.array(list("ABCD"))[group], "x": rng.normal(group / 5).round(2)})
    for name, own in (("club", rng.choice([0.5, 1])), ("town", 0.4)):
        levels = np.where((group < 2) & (rng.random(rows) < own), group, rng.integers(seed % 3, 4, rows))
        table[name] = np.array(list("pqrs"))[levels]

    def drawn():
        club, town = (dict(zip("pqrs", rng.choice([0, 0, 0.05, -1.5], 4), strict=True)) for _ in range(2))
        direct = rng.choice([0, 0, 0.5])
        return lambda t: (
            t.x + t.club.map(club).astype(float) + t.town.map(town).astype(float) + direct * (t.group == "A")
        )

    given = {"favourable": "high", "threshold": [0, None][seed % 2], "fail_on": ["red", "amber"][seed // 2 % 2]}
    earlier, model = drawn(), drawn()
    review(table, earlier, **given)
    given |= {"against": earlier} if seed >= 4 else {}
    review(table, model, **given)
    outcome = checked(table, model, **given)
    assert outcome.status == "passed", render_text(outcome, None, {})


def test_a_rule_that_is_used_against_one_group_of_several_can_be_accepted():
    rng = np.random.default_rng(1)
    group = rng.choice(list("ABCD"), 1000)
    club = np.select([group == "A", group == "B"], ["p", "q"], rng.choice(["r", "s"], 1000))
    table = pd.DataFrame({"group": group, "club": club, "x": rng.normal(size=1000).round(2)})
    review(table, model := lambda rows: rows.x - 2 * (rows.club == "p"), **OFFERS)
    assert checked(table, model, **OFFERS).status == "passed"


def test_cluster_where_and_focus_work_in_the_file():
    rng, rows = np.random.default_rng(0), 1500
    team = rng.integers(0, 30, rows)
    table = pd.DataFrame({"group": np.array(list("BWH"))[team % 3], "team": team, "x": rng.normal(size=rows).round(2)})
    table["luck"] = np.where(team < 9, -1.0 * (team % 3 == 0), 0) + rng.normal(0, 0.01, rows).round(3)

    def outcome(lines):
        Path("gate.toml").write_text(f'ignore = ["team"]\nreference = ["group=W"]\n{lines}')
        models = {"model": lambda t: t.x + t.luck, "against": lambda t: t.x + t.luck / 100}
        return checked(table, file=Path("gate.toml"), favourable="high", **models)

    assert outcome("").gap_failures
    clustered = outcome('cluster = "team"\nfocus = "group=B"')
    assert not clustered.gap_failures  # three teams of ten moved
    assert {change.then.group: change.alpha for change in clustered.against} == {"B": 0.05, "H": 0.025}
    assert not outcome("where = 'team >= 9'").gap_failures


def test_paired_scores_agree_with_welchs_test_and_batches_with_students():
    rng = np.random.default_rng(0)
    before = rng.normal(size=3000)
    now = before + rng.normal(0.03 * (np.arange(3000) < 1200), 0.3)
    sides = [Side(rows, np.ones(len(rows))) for rows in (np.arange(1200), np.arange(1200, 3000))]
    welch = stats.ttest_ind((now - before)[:1200], (now - before)[1200:], equal_var=False)
    assert _shift(sides, before, now, "score").gap_errors == pytest.approx(stats.norm.isf(welch.pvalue / 2), rel=1e-3)
    then, today = (_in_batches(sides, scores) for scores in (before, now))
    student = stats.ttest_rel(today, then)
    assert shift_of_batches(then, today).gap_errors == pytest.approx(stats.norm.isf(student.pvalue / 2))


@pytest.mark.parametrize(("people", "cluster", "batches"), [(9, 1, 0), (23, 1, 4), (500, 1, 20), (120, 8, 3)])
def test_a_batch_holds_at_least_five_of_each_side_and_whole_clusters(people, cluster, batches):
    sides = [Side(rows, np.ones(len(rows)), clusters=rows // cluster) for rows in np.split(np.arange(2000), [people])]
    first_cluster = _in_batches(sides, 1.0 * (np.arange(2000) < cluster))
    assert (len(first_cluster), np.count_nonzero(first_cluster)) == (batches, min(batches, 1))
    assert max(first_cluster, default=0) <= 1 / 5


def test_format_4_is_read_whole_and_pairs_its_scores():
    stored = Path(__file__).parents[1] / "compatibility" / "baseline-format-4.toml"
    baseline = read_baseline(stored)
    assert (len(baseline.gaps[0].batches), len(baseline.causes[0].fingerprints)) == (20, 2)
    customers().to_csv("t.csv", index=False, lineterminator="\n")
    outcome = checked("t.csv", lambda rows: surcharged(rows) + 50 * rows.leave, baseline=stored, **PRICES)
    assert outcome.gaps[0].shift and outcome.gap_failures
    assert checked("t.csv", lambda rows: price(rows) + 50 * rows.leave, baseline=stored, **PRICES).status == "passed"


@pytest.mark.parametrize(("gainers", "status"), [(0, "failed"), (10, "passed")], ids=["an edit", "a refit"])
def test_changes_in_both_directions_must_outgrow_the_error_of_a_fit(gainers, status):
    table = customers().drop(columns=["leave", "docks"])
    own = table.group == "B"
    table["x"] += np.arange(2000) / 1e7 - 0.3 * own  # no two are equal
    turned = [*table.x[own & (table.x > 0)].iloc[:20], *table.x[~own & (table.x < 0)].iloc[:gainers]]
    outcome = checked(table, lambda rows: (rows.x > 0) ^ rows.x.isin(turned), against=lambda rows: rows.x > 0, **OFFERS)
    assert outcome.against[0].shift.gap_errors < -2
    assert outcome.status == status

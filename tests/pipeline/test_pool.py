"""A run on a pool gives what the same table gives when it is filtered by hand."""

import io
import json

import numpy as np
import pandas as pd
import pytest

import proxymine
from proxymine.cli.main import main
from proxymine.errors import InputError
from proxymine.record.storage import to_json
from proxymine.rules.pool import load_pool
from proxymine.settings.declared import Settings

QUICK = {"depth": 1, "prediction_rows": 0}
CARD = pd.DataFrame(
    [
        ("job", "clerk", 1),
        ("job", "driver", 2),
        ("club", "netball", -5),
        ("club", "else", 0),
        ("years", "0-4", 0),
        ("years", "5+", 3),
    ],
    columns=["attribute", "band", "points"],
)


@pytest.fixture
def staff():
    random = np.random.default_rng(0)
    women = random.random(400) < 0.5
    frame = pd.DataFrame(
        {
            "job": np.tile(["driver", "clerk"], 200),
            "sex": np.where(women, "F", "M"),
            "club": np.where(women & (random.random(400) < 0.6), "netball", "chess"),
            "years": random.integers(0, 10, 400),
            "hired": np.where(random.random(400) < np.where(women, 0.3, 0.6), "yes", "no"),
        }
    )
    frame.loc[[0, 1, 2, 3, 4, 6, 8], "club"] = "polo"  # too rare to print among clerks alone
    return frame


def score(frame):
    return frame.years - 5.0 * (frame.club == "netball") + (frame.job == "clerk")


def results(result):
    record = json.loads(to_json(result.record))
    for name in ("name", "sha256", "source", "outside_pool"):
        del record["data"][name]
    del record["settings"]["where"]
    return record


@pytest.mark.parametrize(("kind", "model"), [("csv", score), ("parquet", CARD), ("frame", score)])
def test_an_audit_equals_that_of_the_filtered_table(staff, tmp_path, kind, model):
    def saved(frame, name):
        if kind != "frame":
            getattr(frame, f"to_{kind}")(tmp_path / f"{name}.{kind}", index=False)
        return frame if kind == "frame" else tmp_path / f"{name}.{kind}"

    given = {"model": model, "favourable": "high", "decision": "hired=yes", "controls": ["job", "years"], **QUICK}
    pooled = proxymine.audit(saved(staff, "all"), "sex", where="job == clerk", **given)
    by_hand = proxymine.audit(saved(staff[staff.job == "clerk"], "some"), "sex", **given)
    assert results(pooled) == results(by_hand)
    assert pooled.record.findings[0].use.verdict == "shown"
    assert (pooled.record.rows, pooled.record.data.outside_pool) == (200, 200)


def test_the_report_names_the_pool_and_verify_repeats_it(staff, tmp_path):
    staff.to_csv(tmp_path / "staff.csv", index=False)
    proxymine.mine(tmp_path / "staff.csv", "sex", where="years >= 3", **QUICK).save(tmp_path / "out")
    page = " ".join((tmp_path / "out" / "report.html").read_text().split())
    assert f"years &gt;= 3, which leaves out {(staff.years < 3).sum()} records" in page
    assert main(["verify", str(tmp_path / "out")]) == 0


def test_a_query_file_holds_only_the_pool(staff, tmp_path):
    given = {"favourable": "high", "query_budget": 2000, **QUICK}
    proxymine.write_queries(staff, "sex", out=tmp_path / "a", where="job == clerk", **given)
    proxymine.write_queries(staff[staff.job == "clerk"], "sex", out=tmp_path / "b", **given)
    pooled, by_hand = (next((tmp_path / name / "send").glob("*.csv")).read_text() for name in "ab")
    assert pooled == by_hand
    assert "driver" not in pooled


def test_columns_are_typed_by_the_pool_alone(tmp_path):
    rows = [f"clerk,{1000 + 7 * number}" for number in range(40)]
    (tmp_path / "pay.csv").write_text("\n".join(["job,pay", *rows[:20], "driver,ask HR", *rows[20:]]))
    assert load_pool(tmp_path / "pay.csv", Settings(where="job != driver")).columns["pay"].kind == "number"


@pytest.mark.parametrize(
    ("rule", "left_out"),
    [("job == clerk", 100), ("result != withdrew", 20), ("job != driver and result != withdrew", 109)],
)
def test_a_table_of_counts_keeps_the_people_of_the_pool(rule, left_out):
    counts = pd.read_csv(
        io.StringIO("job,sex,yes,no,withdrew\nclerk,F,10,30,4\nclerk,M,20,0,5\ndriver,F,9,40,3\ndriver,M,30,10,8")
    )
    table = load_pool(counts, Settings(counts="result: yes, no, withdrew", where=rule))
    people = counts.melt(["job", "sex"], var_name="result").query("value > 0")
    people = people.query(
        rule.replace("clerk", "'clerk'").replace("driver", "'driver'").replace("withdrew", "'withdrew'")
    )
    assert table.frame.assign(value=table.counts).to_numpy().tolist() == people.to_numpy().tolist()
    assert table.summary().outside_pool == left_out


def test_a_rule_may_name_a_one_hot_variable(staff):
    dummies = pd.get_dummies(staff, columns=["club"])
    table = load_pool(dummies, Settings(where="club != polo"))
    assert table.row_numbers.tolist() == (np.flatnonzero(staff.club != "polo") + 1).tolist()


def test_row_numbers_are_those_of_the_file(staff, tmp_path):
    staff["number"] = np.arange(1, 401)
    claimant = int(staff.query("job == 'clerk' and club == 'netball'").number.iloc[-1])
    given = {"model": score, "favourable": "high", "id": "number", "where": "job == clerk", **QUICK}
    by_row = proxymine.audit(staff, "sex", claimant_row=claimant, affected_rows=True, **given)
    by_id = proxymine.audit(staff, "sex", claimant=str(claimant), **given)
    assert by_row.record.findings[0].use.claimant == by_id.record.findings[0].use.claimant is not None
    by_row.save(tmp_path)
    affected = pd.read_csv(tmp_path / "affected.csv")
    assert len(affected) and (affected.row == affected.id).all()
    with pytest.raises(InputError, match="not in the pool"):
        proxymine.audit(staff, "sex", claimant_row=3, **given)


def test_an_error_names_the_row_of_the_file(staff):
    staff["weight"] = np.where(staff.index.isin([0, 9]), -1, 1.5)
    with pytest.raises(InputError, match="in 1 of the rows, first in row 10"):
        proxymine.mine(staff, "sex", weights="weight", where="job == clerk")


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("years > 99", "the pool is empty"),
        ("club == netball", "'sex' has one value only"),
        ("job == clark", "no value 'clark'"),
        ("jbo == clerk", "'jbo'.*where"),
    ],
)
def test_a_pool_that_cannot_be_used_is_refused(staff, rule, message):
    with pytest.raises(InputError, match=message):
        proxymine.mine(staff, "sex", where=rule)


@pytest.mark.parametrize("naming", [{"protected": "job"}, {"protected": "sex", "by": "job", "decision": "club=chess"}])
def test_a_one_hot_variable_with_one_level_left_is_refused(staff, naming):
    dummies = pd.get_dummies(staff[["job", "sex", "club", "years"]], columns=["job"])
    with pytest.raises(InputError, match="no column 'job'"):
        proxymine.mine(dummies, where='job == "clerk"', **naming, **QUICK)

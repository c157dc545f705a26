"""Runs on a real cluster of two processes, each against the same run in one process."""

import json
import os
import signal
import socket
import sys
import threading
import warnings
from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier

import proxymine
from benchmarks import texts
from benchmarks.segments import staff
from proxymine.cli.main import main
from proxymine.data import frames
from proxymine.distributed import store, workers
from proxymine.errors import ClusterWarning, InputError, ModelError
from proxymine.models.scorer import BATCH
from proxymine.rules.counter import PartitionedCounter
from proxymine.use import sample
from tests.naive import mixed_frame

# So every test also shows that no rows came to this process, unless it expects them.
pytestmark = pytest.mark.filterwarnings("error::proxymine.errors.ClusterWarning")

QUICK = {"search": "beam", "depth": 2, "beam_width": 4, "max_cuts": 20, "max_findings": 2, "prediction_rows": 0}
AUDIT = QUICK | {"depth": 1, "favourable": "high", "threshold": 0.5}
SCORING = """
import os
from pathlib import Path

def score(frame):
    Path({folder!r}, f"scored-by-{{os.getpid()}}").touch()
    return 0.3 + 0.4 * (frame["role"] == "wife") + frame["hours"] / 1000
"""


def households(rows):
    rng = np.random.default_rng(0)
    sex = rng.choice(["f", "m"], rows)
    role = np.where(rng.random(rows) < 0.4, np.where(sex == "f", "wife", "husband"), "single")
    return pd.DataFrame({"sex": sex, "role": role, "hours": rng.integers(0, 60, rows)})


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Sorted, so that the partitions hold different values, levels and words. Some rows repeat."""
    frame, rng = mixed_frame(3, 2400), np.random.default_rng(3)
    frame["note"] = frame["note"].mask((frame["group"] == "x") & (frame["amount"] > 0.5), "the sewing circle")
    frame["person"] = pd.Series(rng.integers(0, 4000, len(frame))).mask(rng.random(len(frame)) < 0.02)
    frame["age"] = (40 + 9 * frame["amount"].fillna(0) + rng.normal(size=len(frame))).round()
    frame["joined"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, len(frame)), "D")
    frame["hired"] = pd.Series(rng.choice(["yes", "no"], len(frame))).mask(rng.random(len(frame)) < 0.1)
    frame = pd.concat([frame, frame[:100]]).sort_values("amount", ignore_index=True)
    folder = tmp_path_factory.mktemp("mixed")
    frame[:900].to_parquet(folder / "a.parquet", index=False)
    frame[900:].to_parquet(folder / "b.parquet", index=False)
    return folder


@pytest.fixture
def small(tmp_path):
    households(800).to_parquet(tmp_path / "small.parquet")
    return tmp_path / "small.parquet"


@pytest.mark.parametrize(
    "given",
    [
        {
            "protected": "group",
            "search": "auto",
            "effort": 0.02,
            "prediction_rows": 400,
            "decision": "hired=yes",
            "rules": ["note contains sewing", "amount > 0.123 and town == a"],
            "explanations": ["note contains sewing :: a club for one group"],
        },
        {"protected": ["age", "group+member"], "depth": 1, "id": "person", "correction": "holdout", "permutations": 1},
    ],
    ids=["every strategy", "every seeded choice"],
)
def test_the_record_is_the_same(cluster, mixed, given):
    settings = QUICK | {"text": ["note"], "seed": 7} | given
    alone = proxymine.mine(mixed, **settings).record
    assert len(alone.findings) > 1
    assert proxymine.mine(mixed, scheduler=cluster.scheduler_address, **settings).record == alone


@pytest.mark.parametrize("depth", [1, 2])
def test_rules_account_for_a_prediction_as_in_one_process(cluster, tmp_path, depth):
    """Only two columns together tell the group, so no rule of one condition is found."""
    frame = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (1500, 2)), columns=["a", "b"])
    frame.assign(sex=np.where(frame.a == frame.b, "F", "M")).to_parquet(path := tmp_path / "t.parquet")
    settings = QUICK | {"protected": "sex", "search": "exhaustive", "depth": depth, "prediction_rows": 400}
    found = proxymine.mine(path, scheduler=cluster.scheduler_address, **settings).record.predictions
    assert found == proxymine.mine(path, **settings).record.predictions
    assert {prediction.diffuse for prediction in found} == {depth == 1}


def test_words_and_phrases_give_the_same_record(cluster, tmp_path):
    """Sorted by a rare phrase, so that one partition has it too seldom to list it."""
    frame = texts.cvs("phrases", 500, 0).assign(name=texts.cvs("names", 500, 0)["cv"].str.partition(".")[0])
    rare = frame["cv"].str.contains("East Park")
    frame.iloc[np.argsort(rare & (rare.cumsum() > 2), kind="stable")].to_parquet(table := tmp_path / "cvs.parquet")
    given = {"model": texts.models("phrases")["penalty"], "favourable": "high", "depth": 1, "prediction_rows": 200}
    alone = proxymine.audit(table, "sex", **given).record
    assert {"east park", "abigail"} < {word for finding in alone.findings for word in finding.conditions[0].words}
    assert "red" in [cause.flag for cause in alone.causes]
    assert proxymine.audit(table, "sex", scheduler=cluster.scheduler_address, **given).record == alone


def test_a_card_and_separate_lists_give_the_same_record(cluster, tmp_path):
    frame = households(800).assign(post=["a", "b"] * 400)
    frame.assign(score=frame.hours % 7).to_parquet(table := tmp_path / "people.parquet")
    rows = [("hours", "each", 0.1), ("when", "role == wife and hours < 30", -2)]
    card = pd.DataFrame(rows, columns=["attribute", "band", "points"])
    given = AUDIT | {"model": card, "threshold": None, "top": "post: a=40, b=25%", "decision": "score=high"}
    alone = proxymine.audit(table, ["sex", "hours"], **given).record
    assert [cut.places for cut in alone.use.top] == [40, 100] and alone.settings.bands == ("hours=30",)
    assert proxymine.audit(table, ["sex", "hours"], scheduler=cluster.scheduler_address, **given).record == alone


def test_a_dask_frame_stays_with_the_open_client(cluster):
    frame = households(800).assign(price=["1,250", "2,500"] * 400, weight=["1,5", "2,25"] * 400)
    frame["sex"] = frame["sex"].mask(frame.index < 400)  # so one worker has nobody to count
    frame["band"] = pd.Categorical(["a"] * 400 + ["b"] * 400)
    alone = proxymine.mine(frame, "sex", **QUICK).record
    assert ("decimal mark", "comma") in [(one.name, one.value) for one in alone.data.reading]
    lazy = dd.from_pandas(frame.astype({"band": str}), npartitions=3).astype({"band": "category"})
    with Client(cluster) as client:
        spread = proxymine.mine(lazy, "sex", **QUICK).record
        assert client.status == "running"
    assert spread == alone


def test_a_dask_frame_without_a_client_is_read_here():
    frame = households(300)
    with pytest.warns(ClusterWarning, match="No Dask client"):
        result = proxymine.mine(dd.from_pandas(frame, npartitions=2), "sex", **QUICK)
    assert result.findings == proxymine.mine(frame, "sex", **QUICK).findings


def test_a_partition_that_comes_back_in_another_order_is_refused():
    frame = households(50)
    seen = store._identify(frame)
    assert store._unchanged(frame, seen) is frame
    with pytest.raises(InputError, match="another order"):
        store._unchanged(frame[::-1], seen)


def test_an_audit_is_scored_by_every_worker_and_not_here(cluster, tmp_path):
    households(60_000).to_parquet(tmp_path / "long.parquet")
    (tmp_path / "scoring.py").write_text(SCORING.format(folder=str(tmp_path)))
    given = AUDIT | {"model": f"{tmp_path / 'scoring.py'}:score", "max_tested": 300, "affected_rows": True}
    spread = proxymine.audit(tmp_path / "long.parquet", "sex", scheduler=cluster.scheduler_address, **given)
    scorers = {int(path.name.rpartition("-")[2]) for path in tmp_path.glob("scored-by-*")}
    assert scorers == {nanny.pid for nanny in cluster.workers.values()}
    assert spread.findings[0].flag == "red"
    assert spread.record == proxymine.audit(tmp_path / "long.parquet", "sex", **given).record


def test_a_long_table_is_audited_from_a_sample_and_no_worker_gets_all_its_rows(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "WHOLE", 1000)
    monkeypatch.setattr(sample, "DRAWN", 1000)
    households(120_000).to_parquet(path := tmp_path / "long.parquet")
    given = AUDIT | {"model": lambda rows: 0.3 + 0.4 * (rows["role"] == "wife") + rows["hours"] / 1000}
    with Client(cluster) as client:
        client.run(watch_frames)
        spread = proxymine.audit(path, "sex", scheduler=cluster.scheduler_address, **given).record
        longest = client.run(watch_frames)
    assert spread.use.sample_rows < max(longest.values()) <= BATCH
    assert spread.causes[0].flag == "red"
    assert spread == proxymine.audit(path, "sex", **given).record


def watch_frames(dask_worker):
    """Start to note the longest frame that this worker builds, or stop and return its length."""
    if lengths := vars(dask_worker).pop("lengths", None):
        workers.side_by_side = frames.side_by_side
        return max(lengths)
    lengths = dask_worker.lengths = [0]
    workers.side_by_side = lambda labels, parts: lengths.append(len(parts[0])) or frames.side_by_side(labels, parts)
    return None


def test_a_model_that_cannot_travel_brings_the_rows_and_says_so(cluster, small):
    lock = threading.Lock()

    def score(frame):
        with lock:
            return 0.3 + 0.4 * (frame["role"] == "wife")

    with pytest.warns(ClusterWarning, match="All 800 rows .* cannot be sent") as caught:
        spread = proxymine.audit(small, "sex", model=score, scheduler=cluster.scheduler_address, **AUDIT)
    assert [one.category for one in caught].count(ClusterWarning) == 1
    assert spread.record == proxymine.audit(small, "sex", model=score, **AUDIT).record


def test_a_fitted_pipeline_is_compiled_and_refitted_on_the_cluster(cluster, small):
    frame = pd.read_parquet(small)
    encoder = make_column_transformer((OrdinalEncoder(), ["role"]), remainder="passthrough")
    model = make_pipeline(encoder, DecisionTreeClassifier(max_depth=3, random_state=0))
    model.fit(frame[["role", "hours"]], (frame["role"] == "wife") & (frame["hours"] > 9))
    given = AUDIT | {"model": model, "favourable": True, "prediction_rows": 200}
    spread = proxymine.audit(small, "sex", scheduler=cluster.scheduler_address, **given).record
    assert (spread.model.scoring, spread.predictions[0].learner) == ("compiled", "DecisionTreeClassifier")
    assert spread == proxymine.audit(small, "sex", **given).record


def test_a_model_gets_blank_text_as_pandas_holds_it(cluster, small):
    frame = pd.read_parquet(small)
    frame.loc[::7, "role"] = np.nan

    def model(rows):
        return (rows["role"] == "wife").to_numpy(dtype=bool)  # which pd.NA cannot be

    with Client(cluster):
        spread = proxymine.audit(dd.from_pandas(frame, npartitions=2), "sex", model=model, **AUDIT).record
    assert spread.findings == proxymine.audit(frame, "sex", model=model, **AUDIT).record.findings


def test_a_step_that_needs_the_rows_here_is_announced_by_the_command(cluster, mixed, tmp_path, capsys):
    flags = ["--protected", "group", "--outcome", "hired", "--search", "beam", "--depth", "1", "--prediction-rows", "0"]
    flags += ["--ignore", "note", "person", "joined", "age", "amount"]
    with warnings.catch_warnings():
        warnings.simplefilter("always", ClusterWarning)
        assert main(["mine", str(mixed), *flags, "--scheduler", cluster.scheduler_address, "--out", str(tmp_path)]) == 0
    assert capsys.readouterr().err.count("Warning: All 2,500 rows are coming from the cluster") == 1
    assert proxymine.load(tmp_path).record.causal.outcome == "hired"


def test_a_failing_model_leaves_the_search(cluster, small):
    with pytest.raises(ModelError, match="The model failed") as failure:
        proxymine.audit(small, "sex", model=lambda frame: frame["absent"], scheduler=cluster.scheduler_address, **AUDIT)
    assert failure.value.result.findings


def test_verify_needs_no_cluster_and_calls_none_unasked(cluster, small, tmp_path, monkeypatch, capsys):
    out, address = tmp_path / "out", cluster.scheduler_address
    flags = ["--protected", "sex", "--search", "beam", "--depth", "1", "--prediction-rows", "0"]
    assert main(["mine", str(small), *flags, "--scheduler", address, "--out", str(out)]) == 0
    monkeypatch.setattr(workers, "connect", lambda address: pytest.fail("It called the scheduler."))
    assert main(["verify", str(out)]) == 0
    record = json.loads((out / "findings.json").read_text())
    record["settings"]["scheduler"] = address
    (out / "findings.json").write_text(json.dumps(record))
    assert main(["verify", str(out)]) == 2
    assert "--scheduler" in capsys.readouterr().err


def test_mistakes_are_explained(cluster, small, tmp_path):
    households(50).to_csv(tmp_path / "table.csv")
    for data, given, message in (
        (tmp_path / "table.csv", {}, "A cluster reads Parquet"),
        (households(50), {}, "not a DataFrame"),
        (tmp_path / "absent.parquet", {}, "The workers find no"),
        (small, {"rules": ["role == wive"]}, "Did you mean 'wife'"),
        (small, {"scheduler": " "}, "`scheduler` is empty"),
    ):
        with pytest.raises(InputError, match=message):
            proxymine.mine(data, "sex", **{"scheduler": cluster.scheduler_address, **given})


def test_a_scheduler_that_does_not_answer_is_named(small, monkeypatch):
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="Cannot reach a Dask scheduler"):
            proxymine.mine(small, "sex", scheduler=f"tcp://127.0.0.1:{silent.getsockname()[1]}")


def test_a_missing_extra_is_named(cluster, small, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r'pip install "dask\['):
        proxymine.mine(small, "sex", scheduler=cluster.scheduler_address)


def test_losing_a_worker_in_mid_search_changes_nothing(cluster, small, monkeypatch):
    """Last, since it leaves the cluster short of a worker until that is restarted."""
    victim, ask, questions = next(iter(cluster.workers.values())), PartitionedCounter._ask, []
    doomed = victim.worker_address

    def ask_and_kill(counter, *question):
        questions.append(question)
        if len(questions) == 3:
            assert any(key.startswith("proxymine_counter") for key in held_by(doomed))
            os.kill(victim.pid, signal.SIGTERM if sys.platform == "win32" else signal.SIGKILL)
        return ask(counter, *question)

    def held_by(address):
        return [task.key for task in cluster.scheduler.workers[address].has_what]

    monkeypatch.setattr(PartitionedCounter, "_ask", ask_and_kill)
    spread = proxymine.mine(small, "sex", scheduler=cluster.scheduler_address, **QUICK).record
    assert len(questions) > 6
    assert doomed not in cluster.scheduler.workers
    assert spread == proxymine.mine(small, "sex", **QUICK).record


def test_variables_are_found_and_changed_as_in_one_process(cluster, tmp_path):
    frame = households(1500).assign(hours=lambda f: f.hours + 1, pay=np.random.default_rng(1).lognormal(6, 1, 1500))
    frame = frame.assign(hourly=frame.pay / frame.hours, sex=frame.sex.mask(frame.index < 50, "Unknown"))
    pd.get_dummies(frame, columns=["sex", "role"]).to_parquet(path := tmp_path / "encoded.parquet")
    settings = AUDIT | {"model": lambda rows: rows.role_wife + rows.hourly / 100, "rules": ["role_wife == true"]}
    here = proxymine.audit(path, "sex", **settings).record
    assert [one.name for one in here.data.variables] == ["role", "sex", "hourly"]
    assert proxymine.audit(path, "sex", scheduler=cluster.scheduler_address, **settings).record == here


@pytest.mark.parametrize("model", [None, lambda t: t.skill - 1.5 * (t.area < 3) * (t.branch == "B7")])
def test_segments_controls_and_estimated_groups_are_the_same(cluster, tmp_path, model):
    frame = staff(1, 12_000, place="a corner").iloc[:, :7]
    frame["area"] = np.where(frame.sex == "F", frame.years % 5, 2 + frame.years % 7)
    frame["p"] = frame.area.map((frame.sex == "F").groupby(frame.area).mean())
    frame.to_parquet(path := tmp_path / "staff.parquet")
    given = {"estimated": "gender: F=p", "by": "job", "controls": "years", "decision": "hired=1", **QUICK}
    run = partial(proxymine.audit, model=model, favourable="high", threshold=0) if model else proxymine.mine
    here, there = (run(path, "sex", scheduler=one, **given).record for one in (None, cluster.scheduler_address))
    assert {one.origin for one in here.segments} == {"named", "found"}
    assert there == here


def test_a_table_of_counts_is_read_here_and_gives_the_same_record(cluster):
    frame = staff(1, 4000, place="a corner").value_counts(["sex", "job", "hired"]).reset_index(name="people")
    given = {"counts": "people", "decision": "hired=1", "controls": "job", **QUICK}
    with Client(cluster), pytest.warns(ClusterWarning, match="table of counts"):
        there = proxymine.mine(dd.from_pandas(frame, npartitions=2), "sex", **given).record
    assert there.rows == 4000
    assert there == proxymine.mine(frame, "sex", **given).record


@pytest.mark.parametrize("source", ["parquet", "frame"])
def test_a_pool_is_chosen_on_the_workers(cluster, small, source):
    def model(frame):
        return 0.3 + 0.4 * (frame["role"] == "wife") + frame["hours"] / 1000

    frame = pd.read_parquet(small)
    claimant = int(frame.query("hours >= 20 and role == 'wife'").index[-1]) + 1
    settings = AUDIT | {"model": model, "where": "hours >= 20", "claimant_row": claimant}
    alone = proxymine.audit(small if source == "parquet" else frame, "sex", **settings).record
    if source == "parquet":
        spread = proxymine.audit(small, "sex", scheduler=cluster.scheduler_address, **settings).record
    else:
        with Client(cluster):
            spread = proxymine.audit(dd.from_pandas(frame, npartitions=3), "sex", **settings).record
    assert spread == alone
    assert spread.data.outside_pool == (frame["hours"] < 20).sum()

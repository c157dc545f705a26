import hashlib
import io
import json
import shlex
import sys
import threading
from dataclasses import fields
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import get_args

import joblib
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import proxymine
from proxymine.analyses import demo
from proxymine.record.storage import read_record
from proxymine.settings.declared import NEED_PERMISSION, Settings
from proxymine.settings.given import make_settings
from tests.gate.project import MODELS, QUICK, people

pytestmark = pytest.mark.usefixtures("blank_report")

VERIFY = ("verify", "audit", "--model", "models.py:rowing")
RECORD = Path("audit/findings.json")


def edit(change):
    content = json.loads(RECORD.read_text())
    change(content)
    RECORD.write_text(json.dumps(content))


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_an_untouched_audit_verifies_and_nothing_is_written(command, project):
    edit(lambda record: record["settings"].update(affected_rows=True))
    before = snapshot(project)
    status, said = command(*VERIFY)
    assert (status, said.count("the same")) == (0, 3), said
    assert snapshot(project) == before


def test_a_run_with_clusters_a_focus_and_a_pool_verifies(command):
    people(600).assign(team=lambda frame: frame.index % 30).to_csv("teams.csv", index=False)
    given = {"cluster": "team", "focus": "sex=M", "where": "grade >= 20", "favourable": "high", **QUICK}
    result = proxymine.audit("teams.csv", "sex", model="models.py:rowing", **given)
    result.save("teams")
    assert result.disparity[0].focus and result.record.rows < 600
    status, said = command("verify", "teams", "--model", "models.py:rowing")
    assert (status, said.count("the same")) == (0, 3), said


def test_moved_files_are_the_same_files(command, project):
    Path("people.csv").rename("renamed.csv")
    Path("models.py").rename("other.py")
    assert "Name it with --data" in command(*VERIFY)[1]
    status, said = command("verify", "audit/findings.json", "--data", "renamed.csv", "--model", "other.py:rowing")
    assert (status, 'data.name: saved "people.csv", now "renamed.csv"' in said) == (0, True)


def test_the_table_is_found_beside_the_record_from_another_folder(command, project, monkeypatch):
    monkeypatch.chdir(project.parent)
    people(seed=9).to_csv("people.csv", index=False)
    assert command("verify", "project/audit", "--model", "project/models.py:rowing")[0] == 0


def test_a_folder_of_parquet_files_is_found(command):
    people().to_parquet("parts", partition_cols=["club"])
    proxymine.mine("parts", "sex", **QUICK).save("audit")
    assert command("verify", "audit")[0] == 0


def test_changed_data(command):
    people(seed=1).to_csv("people.csv", index=False)
    status, said = command(*VERIFY)
    assert status == 1
    assert all(words in said for words in ("Data: DIFFERENT", "Model: the same", "Findings: DIFFERENT", "--all lists"))


@pytest.mark.parametrize("column", ["sex", "club"])
def test_a_table_too_changed_to_audit_still_differs(command, column):
    people().drop(columns=column).to_csv("people.csv", index=False)
    status, said = command(*VERIFY)
    assert (status, "Data: DIFFERENT" in said, "Findings: not compared." in said) == (1, True, True), said


def test_a_changed_model_file_differs_even_with_the_same_findings(command):
    Path("models.py").write_text(MODELS + "# edited\n")
    status, said = command(*VERIFY)
    assert (status, "model.sha256" in said, "Findings: the same" in said) == (1, True, True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda r: r["findings"][0].update(flag="none"), '[F1 club == "rowing"].flag: saved "none", now "red"'),
        (lambda r: r["findings"].pop(0), '[F1 club == "rowing"]: saved absent, now present'),
        (lambda r: r["findings"].append(r["findings"][0]), "now absent"),
        (lambda r: r["findings"].reverse(), "in one order"),
        (lambda r: r["findings"][0].update(rows=r["findings"][0]["rows"] + 1), "].rows: saved"),
        (lambda r: r["findings"][0].update(strength_bound=r["findings"][0]["strength_bound"] + 1e-4), "strength_bound"),
        (lambda r: r["findings"][0]["use"].pop("put_in"), "use.put_in: saved null"),
        (lambda r: r["findings"][0].update(explanation="Innocent."), 'explanation: saved "Innocent."'),
        (lambda r: r.update(approved=True), "approved: saved true, now absent"),
        (lambda r: r["settings"].update(alpha=0.01), "log_alpha"),
        (lambda r: r["data"].update(sha256="0" * 64), "data.sha256"),
        (lambda r: r["model"].update(sha256=None), "model.sha256: saved null"),
    ],
)
def test_an_edit_is_named(command, change, message):
    edit(change)
    status, said = command(*VERIFY)
    assert (status, message in said) == (1, True), said


def test_rounding_noise_and_other_versions_are_not_differences(command):
    def jitter(node):
        for key, value in node.items() if isinstance(node, dict) else enumerate(node):
            if isinstance(value, dict | list) and key not in ("settings", "conditions", "value"):
                jitter(value)
            elif isinstance(value, float):
                node[key] = value * (1 + 2e-8) + 1e-13

    edit(jitter)
    edit(lambda record: record["versions"].update(numpy="1.0"))
    status, said = command(*VERIFY)
    assert (status, 'numpy: saved "1.0"' in said) == (0, True), said


def test_a_model_in_single_precision_gives_the_same_findings(command, project):
    def exact(frame):
        return frame["grade"] / 103 + frame["height"] / 7001 - 0.1 * (frame["club"] == "rowing")

    Path("single.py").write_text(
        'def exact(f):\n    return (f["grade"] / 103 + f["height"] / 7001 - 0.1 * (f["club"] == "rowing")).astype("f4")'
    )
    proxymine.audit("people.csv", "sex", model=exact, favourable="high", **QUICK).save("audit")
    assert "Name the model with --model" in command("verify", "audit")[1]
    status, said = command("verify", "audit", "--model", "single.py:exact")
    assert (status, "Model: not compared by hash" in said) == (0, True), said


def test_a_record_of_a_frame_is_verified_from_a_file(command):
    proxymine.mine(people(), "sex", **QUICK).save("audit")
    assert "table in memory" in command("verify", "audit")[1]
    status, said = command("verify", "audit", "--data", "people.csv")
    assert (status, "Data: not compared by hash" in said, "Model" in said) == (0, True, False), said


def test_an_audit_without_access_is_verified_from_the_returned_file(command):
    search = ("--search", "beam", "--depth", "1", "--prediction-rows", "0")
    assert command("queries", "people.csv", "--protected", "sex", "--favourable", "high", "--out", "q", *search)[0] == 0
    rows = pd.read_csv("q/send/queries.csv")
    rows[rows.columns[-1]] = rows["grade"] / 100 - 0.1 * (rows["club"] == "rowing")
    rows.to_csv("returned.csv", index=False)
    assert command("finish", "q", "returned.csv", "--out", "audit")[0] == 0
    assert "Name that file with --model" in command("verify", "audit")[1]
    status, said = command("verify", "audit", "--model", "returned.csv")
    assert (status, said.count("the same")) == (0, 3), said
    edit(lambda record: record["findings"][0].update(flag="none"))
    assert command("verify", "audit", "--model", "returned.csv")[0] == 1


def test_a_model_that_fails_verifies_nothing(command):
    status, said = command("verify", "audit", "--model", "models.py:broken")
    assert (status, "nothing was verified" in said) == (2, True)


@pytest.fixture
def marker(project):
    """Appears if the record's model is loaded."""
    Path("my model.py").write_text(f"open('loaded', 'w').close()\n{MODELS}")
    digest = hashlib.sha256(Path("my model.py").read_bytes()).hexdigest()
    edit(lambda record: record["model"].update(source="my model.py:rowing", sha256=digest))
    return project / "loaded"


def test_a_record_loads_no_code_until_the_user_repeats_its_name(command, marker):
    status, said = command("verify", "audit")
    assert (status, marker.exists()) == (2, False)
    assert command("verify", "audit", *shlex.split(said.partition("add: ")[2]))[0] == 0
    assert marker.exists()


@pytest.mark.parametrize(
    ("terminal", "answer", "runs"), [(True, "y\n", True), (True, "\n", False), (False, "y\n", False)]
)
def test_a_prompt_needs_a_terminal_and_a_yes(command, marker, monkeypatch, terminal, answer, runs):
    monkeypatch.setattr(sys, "stdin", io.StringIO(answer))
    monkeypatch.setattr(sys.stdin, "isatty", lambda: terminal)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    status, said = command("verify", "audit")
    assert (status, marker.exists()) == (0 if runs else 2, runs)
    assert runs or ("Go ahead?" in said) == terminal


def test_a_record_cannot_trust_a_pickle(command):
    joblib.dump(LinearRegression().fit(people()[["height"]], people()["grade"]), "model.joblib")
    command("check", "--model", "model.joblib", "--trust-pickle")
    assert json.loads(RECORD.read_text())["settings"]["trust_pickle"]
    status, said = command("verify", "audit", "--model", "model.joblib")
    assert (status, "--trust-pickle" in said) == (2, True)
    assert command("verify", "audit", "--model", "model.joblib", "--trust-pickle")[0] == 0


@pytest.fixture
def endpoint():
    calls = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            table = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["dataframe_split"]
            calls.append(self.path)
            self.send_response(200)
            self.end_headers()
            scores = [row[table["columns"].index("grade")] / 100 for row in table["data"]]
            self.wfile.write(json.dumps({"predictions": scores}).encode())

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/invocations", calls
        server.shutdown()


def test_an_endpoint_gets_only_rows_that_the_user_or_the_hash_vouches_for(command, endpoint):
    url, calls = endpoint
    assert command("check", "--model", url)[0] == 0
    assert command("verify", "audit", "--model", url)[0] == 0
    calls.clear()
    status, said = command("verify", "audit")
    assert (status, url in said) == (2, True)
    people(seed=5).to_csv("private.csv", index=False)
    edit(lambda record: record["data"].update(source="private.csv", name="private.csv"))
    assert "not sent" in command("verify", "audit", "--model", url)[1]
    edit(lambda record: record["settings"].update(query_budget=10**9))
    assert "--query-budget=1000000000" in command("verify", "audit", "--model", url, "--data", "people.csv")[1]
    assert not calls


def test_the_settings_that_need_permission():
    """A new setting that takes free text fails here. Declare it outside=True, unless it only describes the run."""
    assert {item.name for item in NEED_PERMISSION} == {"trust_pickle", "query_budget", "scheduler"}
    free_text = {item.name for item in fields(Settings) if str in get_args(item.type) and item not in NEED_PERMISSION}
    harmless = """
        protected ignore context id linked separate bands rules predict_from favourable top model_columns
        model_output comparators claimant decision adverse references focus cluster controls by estimated weights
        counts graph outcome explanations labels where categorical text numeric verbatim keep missing join columns
        separator encoding sheet
    """
    assert free_text == set(harmless.split())


def test_the_demo_verifies_and_names_no_path(command, project, adult, monkeypatch):
    small = project / "installed" / "adult.csv.gz"
    small.parent.mkdir()
    adult.head(400).to_csv(small, index=False)
    for module in ("analyses.demo", "verify.rerun"):
        monkeypatch.setattr(f"proxymine.{module}.adult_path", lambda: small)
    quick = QUICK | {"depth": 1, "max_findings": 2, "max_tested": 200}
    monkeypatch.setattr(demo, "make_settings", lambda given: make_settings(given | quick))
    assert command("demo", "--out", "shown")[0] == 0
    assert "installed" not in Path("shown/findings.json").read_text()
    status, said = command("verify", "shown")
    assert (status, "trained again" in said) == (0, True), said


def test_another_release_is_named_first_and_its_method_is_told_from_the_data(command):
    edit(lambda record: record["versions"].update(proxymine="0.1.0"))
    status, said = command(*VERIFY)
    assert (status, said.startswith("The record was made by proxymine 0.1.0, and this is")) == (0, True)
    edit(lambda record: record["findings"][0].update(strength_bound=0.5))
    edit(lambda record: record["data"]["columns"][0].update(notes=["Another wording."]))
    status, said = command(*VERIFY)
    assert (status, said.count(": the same"), "show what the record says" in said) == (1, 3, True), said
    edit(lambda record: record["findings"][0]["contingency"].update(covered_group=1))
    said = command(*VERIFY)[1]
    assert ("Counts and rates: DIFFERENT" in said, "show what the record says" in said) == (True, False)


def test_a_record_that_has_lost_a_finding_makes_no_report(tmp_path):
    frame = pd.DataFrame({"sex": ["F", "M"] * 200, "club": ["netball", "chess"] * 200})
    proxymine.mine(frame, "sex", depth=1, prediction_rows=0).save(tmp_path)
    record = json.loads((tmp_path / "findings.json").read_text())
    (tmp_path / "findings.json").write_text(json.dumps(record | {"findings": []}))
    with pytest.raises(proxymine.InputError, match="lacks a finding"):
        read_record(tmp_path)

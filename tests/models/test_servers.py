"""MLflow, KServe and MLServer themselves, started on loopback from their own environment: `make test-servers`.

With PROXYMINE_RECORD=1 their replies are stored again for test_replies.py.
"""

import gzip
import json
import os
import socket
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from proxymine.errors import ModelError
from proxymine.models.endpoint import Connection
from tests.models.awkward import SOURCES, scored, table_from
from tests.models.served import ENDPOINTS, REPLIES, check_endpoint, request_key

ROOT = Path(__file__).parents[2]
SERVERS = Path(os.environ.get("PROXYMINE_SERVERS", ROOT / ".venv-servers")).absolute()
QUIET = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true", "OTEL_SDK_DISABLED": "true"}
PROGRAM = [SERVERS / "bin/python", "-m", "tests.models.serve"]
pytestmark = pytest.mark.servers


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def wait_for(url, process, log):
    deadline = time.monotonic() + 180
    while process.poll() is None and time.monotonic() < deadline:
        try:
            if httpx.get(url, trust_env=False).status_code == 200:
                return
        except httpx.TransportError:
            pass
        time.sleep(0.2)
    pytest.fail(f"{url} never became ready:\n{log.read_text()}")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("servers")


@pytest.fixture(scope="module")
def place(folder):
    own = {"PATH": os.environ["PATH"], "HOME": str(folder), "OMP_NUM_THREADS": "1", "PYTHONPATH": str(ROOT)}
    place = {"cwd": folder, "env": own | QUIET}
    subprocess.run([*PROGRAM, "train"], check=True, **place)
    return place


@pytest.fixture(scope="module")
def hosts(folder, place):
    mlflow, kserve, mlserver, grpc = free_ports(4)
    settings = {"http_port": mlserver, "grpc_port": grpc, "metrics_endpoint": None, "parallel_workers": 0}
    model = {"name": "m", "implementation": "mlserver_sklearn.SKLearnModel", "parameters": {"uri": "model.joblib"}}
    (folder / "settings.json").write_text(json.dumps({"host": "127.0.0.1"} | settings))
    (folder / "model-settings.json").write_text(json.dumps(model))
    ports = {"mlflow": mlflow, "kserve": kserve, "mlserver": mlserver}
    hosts = {name: f"http://127.0.0.1:{port}" for name, port in ports.items()}
    commands = {
        f"{hosts['mlflow']}/ping": [*PROGRAM, "mlflow", str(mlflow)],
        f"{hosts['kserve']}/v2/models/typed/ready": [*PROGRAM, "kserve", str(kserve)],
        f"{hosts['mlserver']}/v2/models/m/ready": [SERVERS / "bin/mlserver", "start", "."],
    }
    with ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("w"))
        processes = {}
        for url, command in commands.items():
            processes[url] = stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log, **place))
            stack.callback(processes[url].kill)
        for url, process in processes.items():
            wait_for(url, process, folder / "log")
        yield hosts


def test_the_matrix_holds_and_the_recording_is_current(hosts, folder, monkeypatch):
    expected, replies, send = json.loads((folder / "expected.json").read_text()), {}, Connection._send

    def recording(connection, method, url, content):
        status, body, wait = send(connection, method, url, content)
        replies[request_key(url, content)] = [status, body.decode()]
        return status, body, wait

    monkeypatch.setattr(Connection, "_send", recording)
    for name, endpoint in ENDPOINTS.items():
        for source in SOURCES:
            check_endpoint(name, hosts[endpoint.server], source, folder, expected)
    if os.environ.get("PROXYMINE_RECORD"):
        REPLIES.write_bytes(gzip.compress(json.dumps({"expected": expected, "replies": replies}).encode(), mtime=0))
    stored = json.loads(gzip.decompress(REPLIES.read_bytes()))
    assert stored["replies"].keys() == replies.keys() and stored["expected"] == pytest.approx(expected, abs=1e-6)


def test_labels_and_refusals(hosts, folder):
    table, expected = table_from("pandas", folder), json.loads((folder / "expected.json").read_text())
    url, filled = hosts["mlserver"] + "/v2/models/m/infer", table.frame.notna().all(axis=1)
    assert (scored(url, table, "1")[0] == [score > 0.5 for score in expected])[filled].all()
    with pytest.raises(ModelError, match="status 404"):
        scored(url.replace("/m/", "/absent/"), table)
    with pytest.raises(ModelError, match="status 400"):
        scored(hosts["mlflow"] + "/invocations", table, "high", model_columns=("pay",))


def test_mlflow_folders(place):
    found = subprocess.run([*PROGRAM, "folders"], check=True, stdout=subprocess.PIPE, **place).stdout
    differences = json.loads(found.splitlines()[-1])
    assert len(differences) == 17 and max(differences.values()) < 1e-9, differences

"""Endpoints, against a server on loopback that misbehaves on request."""

import json
import threading
import time
import traceback
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import proxymine
from proxymine.data.load import load_table
from proxymine.errors import ModelError
from proxymine.models import endpoint
from proxymine.models.load import load_model
from proxymine.settings.declared import Settings
from tests.models.people import PEOPLE, load

SECRET = "s3cret/t0ken+"
FEW = PEOPLE[:10]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.path, self.headers, None))
        self.reply(200 if self.server.metadata else 404, self.server.metadata)

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen.append((self.path, self.headers, request))
        if self.server.script:
            step = self.server.script.pop(0)
            return step(self) if callable(step) else self.reply(*step)
        self.reply(200, {"predictions": self.server.model(pd.DataFrame(**request["dataframe_split"])).tolist()})

    def reply(self, status, body, headers=None):
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def serve(monkeypatch):
    monkeypatch.delenv(endpoint.TOKEN, raising=False)
    servers = []

    def start(*script, metadata=None, model=lambda rows: rows.pay):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.script, server.metadata, server.model, server.seen = list(script), metadata, model, []
        server.handle_error = lambda *_: None  # the client hangs up on a slow answer
        server.host = f"127.0.0.1:{server.server_port}"
        server.url, server.v2 = f"http://{server.host}/invocations", f"http://{server.host}/v2/models/m/infer"
        threading.Thread(target=server.serve_forever, args=(0.005,)).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    waits = []
    monkeypatch.setattr(endpoint, "time", SimpleNamespace(sleep=waits.append, monotonic=time.monotonic))
    return waits


def score(url, favourable="high", **options):
    scorer = load(url, favourable, FEW, **options)
    try:
        return scorer.score(FEW), scorer.summary
    finally:
        scorer.close()


def test_batches_carry_only_the_named_columns_to_the_last_bit(serve):
    server = serve()
    scores, summary = score(server.url, endpoint_batch=4, model_columns=("debt", "pay"))
    assert (scores.values == FEW.pay).all()
    sent = [request["dataframe_split"] for _, _, request in server.seen]
    assert [(part["columns"], len(part["data"])) for part in sent] == [(["debt", "pay"], n) for n in (4, 4, 2)]
    assert [row[0] is None for part in sent for row in part["data"]] == FEW.debt.isna().tolist()
    assert (summary.queries, summary.columns, summary.sha256) == (10, ("debt", "pay"), None)


def test_retries_wait_as_asked_and_count_as_queries(serve, waits):
    later = format_datetime(datetime.now(UTC) + timedelta(seconds=90), usegmt=True)
    server = serve((429, "", {"Retry-After": "7"}), (503, "", {"Retry-After": later}), lambda _: None, (502, ""))
    scores, summary = score(server.url)
    assert (scores.values == FEW.pay).all() and summary.queries == 50
    assert (waits[0], waits[2:]) == (7, [2, 4]) and 60 < waits[1] <= 90


def trickle(handler):
    handler.reply(200, b"[")
    for _ in range(100):
        time.sleep(0.01)
        handler.wfile.write(b" ")


@pytest.mark.parametrize(
    ("step", "message", "requests"),
    [
        ((500, "out of memory"), "failed 5 times.*status 500.*out of memory", 5),
        ((429, "", {"Retry-After": "3600"}), "wait of 3,600 seconds", 1),
        ((400, "no column 'salary'"), "status 400.*salary", 1),
        ((401, ""), "PROXYMINE_TOKEN", 1),
        ((200, b"<html>"), "not answer in JSON", 1),
        ((200, {"result": 1}), "not in the form", 1),
        ((200, {"predictions": 1}), "not in the form", 1),
        ((200, [[1], [1, 2]] * 5), "not in the form", 1),
        ((200, []), "0 answers for 10 rows", 1),
        ((200, [1] * 9), "9 answers for 10 rows", 1),
        ((200, [1.5] * 9 + [None]), "no value for 1 of 10", 1),
        ((200, [[0.1, 0.9]] * 10), "2 values for each row.*--model-output", 1),
        ((200, [{"a": 1, "b": 2}] * 10), "outputs are 'a', 'b'", 1),
    ],
)
def test_faults(serve, step, message, requests):
    server = serve(*[step] * 9)
    with pytest.raises(ModelError, match=message):
        score(server.url)
    assert len(server.seen) == requests


@pytest.mark.parametrize("step", [lambda _: time.sleep(0.5), trickle])
def test_slow_answers_time_out(serve, step):
    with pytest.raises(ModelError, match=r"no answer within 0\.05 s"):
        score(serve(*[step] * 5).url, endpoint_timeout=0.05)


@pytest.mark.parametrize(
    ("answer", "choice"),
    [([[0.1, 0.9]] * 10, "1"), ([{"a": 1, "b": 0.9}] * 10, "b"), ({"predictions": {"p": [[0.9, 0]] * 10}}, "p:0")],
)
def test_the_output_is_chosen(serve, answer, choice):
    assert (score(serve((200, answer)).url, model_output=choice)[0].values == 0.9).all()


def test_the_budget_is_never_passed(serve):
    server = serve((503, ""), (503, ""))
    with pytest.raises(ModelError, match="--query-budget"):
        load(server.url, frame=FEW, query_budget=9)
    scorer = load(server.url, frame=FEW, query_budget=25)
    with pytest.raises(ModelError, match="--query-budget"):
        scorer.score(FEW)
    assert (len(server.seen), scorer.summary.queries) == (2, 20)


def test_rows_go_through_no_redirect_and_no_proxy(serve, monkeypatch):
    other = serve()
    monkeypatch.setenv(endpoint.TOKEN, SECRET)
    for name in ("http_proxy", "HTTP_PROXY"):
        monkeypatch.setenv(name, f"http://{other.host}")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(ModelError, match="Redirects are not followed"):
        score(serve((307, "", {"Location": other.url})).url)
    assert other.seen == []


def repeat_secrets(status):
    return lambda handler: handler.reply(status, [f"{handler.headers['Authorization']} {handler.path}"] * 10)


@pytest.mark.parametrize("status", [200, 403, 500])
@pytest.mark.parametrize("place", ["environment", "password", "query"])
def test_errors_hold_no_secret(serve, monkeypatch, place, status):
    server, quoted = serve(*[repeat_secrets(status)] * 5), "s3cret%2Ft0ken%2B"
    urls = {"password": f"http://me:{quoted}@{server.host}/invocations", "query": f"{server.url}?key={quoted}"}
    if place == "environment":
        monkeypatch.setenv(endpoint.TOKEN, SECRET)
    with pytest.raises(ModelError, match="hidden") as caught:
        score(urls.get(place, server.url))
    path, headers, _ = server.seen[0]
    sent = headers["Authorization"].split()[1] if place != "query" else path.partition("=")[2]
    assert sent == {"environment": SECRET, "password": "bWU6czNjcmV0L3Qwa2VuKw==", "query": quoted}[place]
    shown = "".join(traceback.format_exception(caught.value))
    assert "s3cret" not in shown and sent not in shown


@pytest.mark.parametrize(
    "form",
    [
        "http://me:s3cret/x@HOST/invocations",
        "http://HOST/predict?key=s3cret",
        "ftp://me:s3cret@HOST/m",
        "HOST/invocations?k=s3cret",
    ],
)
def test_a_bad_url_is_not_repeated(serve, form):
    with pytest.raises(ModelError, match="URL") as caught:
        load(form.replace("HOST", serve().host))
    assert "s3cret" not in "".join(traceback.format_exception(caught.value))


def test_an_audit_writes_no_secret(serve, monkeypatch, tmp_path):
    monkeypatch.setenv(endpoint.TOKEN, SECRET)
    frame = PEOPLE[["sex", "pay"]].assign(club=np.where((PEOPLE.sex == "M") & (PEOPLE.age > 40), "boys", "none"))
    server = serve(model=lambda rows: rows.pay - 2 * (rows.club == "boys"))
    url = server.url + "?key=s3cret"
    result = proxymine.audit(frame, protected=["sex"], model=url, favourable="high", prediction_rows=0, search="beam")
    result.save(tmp_path)
    record = json.loads((tmp_path / "findings.json").read_text())
    assert (record["findings"][0]["flag"], record["model"]["source"]) == ("red", server.url)
    assert record["model"]["queries"] == sum(len(request["dataframe_split"]["data"]) for _, _, request in server.seen)
    assert not any(b"s3cret" in path.read_bytes() for path in tmp_path.iterdir() if path.is_file())


def test_open_inference_follows_the_models_metadata(serve):
    answer = (200, {"outputs": [{"name": "y", "datatype": "FP64", "shape": [10, 1], "data": FEW.pay.tolist()}]})
    named = [
        {"name": "home town", "datatype": "BYTES", "shape": [-1]},
        {"name": "age", "datatype": "FP32", "shape": [-1, 1]},
    ]
    server = serve(answer, metadata={"inputs": named})
    scores, summary = score(server.v2)
    assert (scores.values == FEW.pay).all() and summary.columns == ("home town", "age")
    town, age = server.seen[-1][2]["inputs"]
    assert (town["data"], town["shape"]) == (FEW["home town"].tolist(), [10])
    assert (age["data"], age["shape"], age["datatype"]) == (FEW.age.tolist(), [10, 1], "FP32")

    server = serve(answer, metadata={"inputs": [{"name": "x", "datatype": "INT64", "shape": [-1, 2]}]})
    score(server.v2, model_columns=("band", "age"))
    assert server.seen[-1][2]["inputs"][0]["data"] == FEW[["band", "age"]].to_numpy().ravel().tolist()
    with pytest.raises(ModelError, match="'pay' as INT64"):
        score(server.v2, model_columns=("pay", "age"))


@pytest.mark.parametrize("refusal", [(400, {"error": "inference request batch-size must be <= 3 for 'm'"}), (413, "")])
def test_a_batch_that_is_too_large_is_halved(serve, refusal):
    server = serve(refusal, refusal)
    assert (score(server.url)[0].values == FEW.pay).all()
    assert [len(request["dataframe_split"]["data"]) for _, _, request in server.seen] == [10, 5, 2, 2, 2, 2, 2]
    with pytest.raises(ModelError, match=f"status {refusal[0]}"):
        score(serve(*[refusal] * 9).url)


@pytest.mark.parametrize(("named", "sent"), [((), ["pay", "sex"]), (("pay", "notes"), ["pay", "notes"])])
def test_private_columns_reach_an_endpoint_only_if_they_are_named(serve, named, sent):
    frame = pd.DataFrame({"pay": [1.5, 2.5] * 15, "sex": ["F", "M", "M"] * 10, "notes": ["unwell", "in debt"] * 15})
    frame = frame.assign(contact=[f"p{row}@example.org" for row in range(30)], hired=[0, 1] * 15)
    settings = Settings(favourable="high", ignore=("notes",), decision="hired=1", model_columns=named)
    scorer = load_model((server := serve()).url, load_table(frame, settings), settings)
    scorer.score(frame)
    scorer.close()
    assert server.seen[-1][2]["dataframe_split"]["columns"] == sent
    assert any("'contact', 'hired', 'notes'" in warning for warning in scorer.summary.warnings) == (not named)


def test_names_that_are_searched_are_neither_sent_unasked_nor_passed_off_as_unused(serve):
    frame = pd.DataFrame({"pay": [1.5, 2.5] * 15, "name": [f"Ada Surname{row}" for row in range(30)]})
    with pytest.raises(ModelError, match="'name' seems to identify people"):
        load_model(serve().url, load_table(frame), Settings(favourable="high"))

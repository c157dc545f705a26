"""The endpoints' part of the fidelity matrix, for real servers and for their recorded replies alike."""

import hashlib
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import pytest

from proxymine.errors import ModelError
from tests.models.awkward import TRAINING, scored, table_from

REPLIES = Path(__file__).with_name("replies.json.gz")


class Endpoint(NamedTuple):
    server: str
    path: str
    output: str
    declares_types: bool = False


ENDPOINTS = {
    "MLflow": Endpoint("mlflow", "/invocations", "1"),
    "KServe": Endpoint("kserve", "/v2/models/typed/infer", "1", declares_types=True),
    "KServe without metadata": Endpoint("kserve", "/v2/models/untyped/infer", "1"),
    "MLServer": Endpoint("mlserver", "/v2/models/m/infer", "predict_proba:1"),
}


def request_key(url, content):
    return f"{urlsplit(url).path} {hashlib.sha256(content or b'').hexdigest()}"


def check_endpoint(name, host, source, folder, expected):
    """The scores are the model's own, except where the server decides otherwise and a warning says so."""
    endpoint, table = ENDPOINTS[name], table_from(source, folder)
    url, settings = host + endpoint.path, {"favourable": "high", "model_output": endpoint.output}
    if table.frame.postcode.dtype.kind == "f" and not endpoint.declares_types:
        try:
            warnings = scored(url, table, **settings)[1].warnings
        except ModelError as error:
            warnings = [str(error)]
        assert any("codes in 'postcode' were sent as numbers" in warning for warning in warnings), warnings
        table = table_from("csv", folder, verbatim=("postcode",))
    scores, summary = scored(url, table, **settings)
    filled = TRAINING.notna().all(axis=1).to_numpy()
    assert scores[filled] == pytest.approx([score for score, kept in zip(expected, filled, strict=True) if kept])
    assert any("Missing text in 'job', 'postcode' was sent as null" in warning for warning in summary.warnings)

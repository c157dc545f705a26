"""The endpoints' part of the fidelity matrix, against what real servers replied to these very requests."""

import gzip
import json

import pytest

from proxymine.models.endpoint import Connection
from tests.models.awkward import SOURCES
from tests.models.served import ENDPOINTS, REPLIES, check_endpoint, request_key


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("name", ENDPOINTS)
def test_the_scores_are_the_models_own(name, source, tmp_path, monkeypatch):
    recorded = json.loads(gzip.decompress(REPLIES.read_bytes()))

    def replay(_, method, url, content):
        if (reply := recorded["replies"].get(request_key(url, content))) is None:
            pytest.fail("No server was sent this request. Check it with PROXYMINE_RECORD=1 make test-servers.")
        return reply[0], reply[1].encode(), 0

    monkeypatch.setattr(Connection, "_send", replay)
    monkeypatch.setattr("time.sleep", lambda _: None)
    check_endpoint(name, "http://127.0.0.1", source, tmp_path, recorded["expected"])

import gc
import os

os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # spinning OpenMP threads crawl on a busy machine
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import pandas as pd
import pytest

from proxymine.analyses.demo import adult_path


def pytest_collection_finish():
    """The imported libraries live to the end, so the garbage collector need not go through them again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture
def blank_report(monkeypatch):
    """Saves an empty report.html, for tests that never read it. Drawing one takes longer than a small audit."""
    monkeypatch.setattr("proxymine.report.result.render_html", lambda record, outline: "")


@pytest.fixture(scope="session")
def adult():
    return pd.read_csv(adult_path())

"""The page in its own process, and Chromium to work it."""

import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.app.visitor import Visitor, chromium


@contextmanager
def serving(temporary):
    """Yields the page's address."""
    words, environment = [sys.executable, "-m", "proxymine", "app", "--no-browser"], {"TMPDIR": str(temporary)}
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True, env=os.environ | environment) as app:
        try:
            yield app.stdout.readline().split()[-1]
        finally:
            app.terminate()


@pytest.fixture(scope="session")
def start():
    pytest.importorskip("uvicorn")
    return serving


@pytest.fixture(scope="session")
def temporary(tmp_path_factory):
    """What the shared page takes for the system's temporary folder."""
    return tmp_path_factory.mktemp("app")


@pytest.fixture(scope="session")
def address(start, temporary):
    with start(temporary) as found:
        yield found


@pytest.fixture(scope="module")
def browser():
    with chromium() as found:
        yield found


@pytest.fixture
def visit(browser, address, tmp_path, monkeypatch):
    """Opens a tab. None may ask another host for anything, or meet an error in a script or in the server."""
    monkeypatch.chdir(tmp_path)
    visitors = []

    def open_tab():
        visitors.append(Visitor(browser, address))
        return visitors[-1]

    yield open_tab
    for visitor in visitors:
        visitor.page.close()
        assert visitor.faults == []

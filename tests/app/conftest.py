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
    words = [sys.executable, "-m", "proxymine", "app", "--no-browser"]
    with subprocess.Popen(
        words, stdout=subprocess.PIPE, text=True, env={**os.environ, "TMPDIR": str(temporary)}
    ) as app:
        try:
            yield app.stdout.readline().split()[-1]
        finally:
            app.terminate()


@pytest.fixture(scope="session")
def start():
    pytest.importorskip("shiny")
    return serving


@pytest.fixture(scope="session")
def address(start, tmp_path_factory):
    with start(tmp_path_factory.mktemp("app")) as found:
        yield found


@pytest.fixture(scope="module")
def browser():
    with chromium() as found:
        yield found


@pytest.fixture
def visit(browser, address, tmp_path, monkeypatch):
    """Opens a tab. None may ask another host for anything, or raise an error in a script."""
    monkeypatch.chdir(tmp_path)
    visitors = []

    def open_tab(at=address):
        visitors.append(Visitor(browser, at))
        return visitors[-1]

    yield open_tab
    for visitor in visitors:
        visitor.page.close()
        assert visitor.faults == []

"""A failure while writing leaves the earlier output, or a marker and the means to finish the new one."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from proxymine.errors import InputError
from proxymine.plumbing.files import MARKER, finish_writing, write_files

OLD, NEW = {"a": "old", "b": "old"}, {"a": "new", "b": "new"}
KILLED = """
import os, sys, pathlib
from proxymine.plumbing.files import write_files
calls, replace = iter(range(99)), pathlib.Path.replace
pathlib.Path.replace = lambda *paths: os._exit(9) if next(calls) == int(sys.argv[2]) else replace(*paths)
write_files(pathlib.Path(sys.argv[1]), {"a": "new", "b": "new"})
"""


def listing(folder):
    return {path.name: path.is_file() and path.read_text() for path in folder.iterdir()}


def failing(function, at, error):
    calls = iter(range(99))

    def stand_in(*arguments):
        if next(calls) == at:
            raise error
        return function(*arguments)

    return stand_in


@pytest.mark.parametrize("at", range(2))
def test_a_full_disk_leaves_the_earlier_output(tmp_path, monkeypatch, at):
    write_files(tmp_path, OLD)
    monkeypatch.setattr(os, "fsync", failing(os.fsync, at, OSError(errno.ENOSPC, "No space left on device")))
    with pytest.raises(InputError, match="No space left"):
        write_files(tmp_path, NEW)
    assert listing(tmp_path) == OLD


@pytest.mark.parametrize(("at", "left"), [(0, OLD), (1, NEW), (2, NEW)])
def test_ctrl_c_leaves_one_whole_set(tmp_path, monkeypatch, at, left):
    write_files(tmp_path, OLD)
    monkeypatch.setattr(Path, "replace", failing(Path.replace, at, KeyboardInterrupt()))
    with pytest.raises(KeyboardInterrupt):
        write_files(tmp_path, NEW)
    assert listing(tmp_path) == left


@pytest.mark.parametrize(("at", "left"), [(0, OLD), (1, NEW), (2, NEW)])
def test_a_kill_is_marked_and_then_repaired(tmp_path, at, left):
    write_files(tmp_path, OLD)
    killed = subprocess.run([sys.executable, "-c", KILLED, tmp_path, str(at)], cwd=Path(__file__).parents[2])
    assert killed.returncode == 9
    assert (MARKER in listing(tmp_path)) == (at > 0)
    finish_writing(tmp_path)
    assert {name: text for name, text in listing(tmp_path).items() if not name.startswith(".")} == left
    for path in tmp_path.iterdir():
        os.utime(path, (0, 0))  # young temporary files may be another run's
    write_files(tmp_path, {"c": "later"})
    assert listing(tmp_path) == {**left, "c": "later"}


def test_a_marker_that_is_a_link_moves_nothing(tmp_path):
    write_files(tmp_path / "own", OLD)
    (tmp_path / "received").mkdir()
    (tmp_path / "received" / MARKER).symlink_to(tmp_path / "own")
    finish_writing(tmp_path / "received")
    assert listing(tmp_path / "own") == OLD

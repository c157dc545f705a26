"""Programs and files from a release keep working, and moving code changes no record.

first_release/ was written by commit 17d775c, and is never written again.
"""

import gzip
import json
from pathlib import Path

import pytest

import proxymine
from tests.compatibility import runs, surface

FIRST = Path(__file__).with_name("first_release")
SCHEMA = Path(__file__).parents[2] / "docs" / "findings.schema.json"
INCIDENTAL = ("versions", "sha256", "queries_sha256", "returned_sha256", "largest_difference")


def leaves(node, place=""):
    if isinstance(node, dict | list) and node:
        for key, value in node.items() if isinstance(node, dict) else enumerate(node):
            if key not in INCIDENTAL:
                yield from leaves(value, f"{place}.{key}")
    else:
        yield place, node if node or node in (0, None, "") else "empty"


def test_the_public_surface_of_the_first_release_is_whole(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    released = gzip.decompress((FIRST / "surface.txt.gz").read_bytes()).decode().splitlines()
    assert sorted(set(released) - set(surface.facts(SCHEMA))) == []


@pytest.mark.parametrize("name", runs.RUNS)
def test_a_record_of_the_first_release_opens_whole(name, tmp_path):
    record = runs.stored("first_release", name)
    (tmp_path / "findings.json").write_text(json.dumps(record), encoding="utf-8")
    proxymine.load(tmp_path).save(tmp_path)
    saved = dict(leaves(json.loads((tmp_path / "findings.json").read_bytes())))
    assert dict(leaves(record)).items() <= saved.items()


@pytest.mark.parametrize("name", runs.RUNS)
def test_the_same_run_gives_the_stored_record(name):
    now = dict(leaves(json.loads(runs.record_of(name))))
    then = dict(leaves(runs.stored("today", name)))
    for place, value in then.items():
        then[place] = pytest.approx(value, rel=1e-4, abs=1e-7) if isinstance(value, float) else value
    assert now == then

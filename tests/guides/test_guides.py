import re
from pathlib import Path

import pytest

from tests.gate.project import write_project
from tests.guides.runner import follow

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("guide", sorted(DOCS.glob("guide-*.md")), ids=lambda path: path.stem)
def test_the_guide_works_as_written(guide):
    assert any(command.startswith("proxymine ") for command in follow(guide.read_text(encoding="utf-8")))


@pytest.mark.parametrize(
    "guide",
    [
        "```sh\nproxymine check\n```",
        "```sh\nfalse | cat\n```",
        "```sh\ntrue # exits 1\n```",
        "```sh\necho one\n```\n```text output\ntwo\n```",
    ],
)
def test_a_wrong_guide_fails(guide):
    with pytest.raises(AssertionError):
        follow(guide)


def test_the_workflow_example_runs_and_publishes_what_it_writes(tmp_path, monkeypatch):
    """Its shell steps, but for the two that need the network."""
    workflow = (DOCS / "examples" / "github-actions.yml").read_text()
    _, check, show, _ = re.findall(r"(?m)^[ -]*run: (.*)", workflow)
    write_project(tmp_path)
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "shown.md")
    follow(f"```sh\n{check}  # exits 1\n{show}\n```")
    assert "rowing" in Path("shown.md").read_text(encoding="utf-8")
    named = re.findall(r"(?:hashFiles\('|--body-file |path: )([\w/.]+)", workflow)
    assert len(named) == 4
    assert all(Path(name).exists() for name in named)

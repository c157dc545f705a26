import json
import re
import shlex

import pytest

import proxymine
from tests.gate.project import CONFIG, QUICK, people, write_project


def test_a_red_flag_fails_and_says_what_to_do(command, project):
    status, said = command("check")
    assert status == 1
    assert 'F1 red, new: club == "rowing"' in said
    assert "proxymine accept F1 " in said
    assert json.loads((project / "audit/findings.json").read_text())["findings"][0]["flag"] == "red"


def test_the_suggested_command_accepts_this_run_and_not_an_earlier_one(command):
    command("check")
    flags = ("--model", "models.py:tall", "--out", "other run")
    suggested = re.search(r"proxymine (accept .*)", command("check", *flags)[1])[1]
    assert "Accepted: height" in command(*shlex.split(suggested))[1]
    assert command("check", *flags)[0] == 0


def test_capacity_without_use_passes_and_clears_nothing(command):
    status, said = command("check", "--model", "models.py:blind")
    assert status == 0
    assert "does not clear" in said


def test_amber_fails_only_on_request(command):
    frame = people()
    frame.loc[frame.index[frame.sex == "F"][:50], "club"] = "rowing"
    frame.to_csv("people.csv", index=False)
    status, said = command("check")
    assert (status, "Amber, and so below fail-on" in said) == (0, True)
    assert command("check", "--fail-on", "amber")[0] == 1


@pytest.mark.parametrize("level", ["red", "amber"])
def test_a_failing_model_is_inconclusive_and_spares_the_last_whole_audit(command, project, level):
    command("check")
    earlier = (project / "audit/findings.json").read_bytes()
    status, said = command("check", "--model", "models.py:broken", "--fail-on", level)
    assert (status, "inconclusive" in said, "salary" in said) == (3, True, True)
    assert (project / "audit/findings.json").read_bytes() == earlier


def test_no_model_is_inconclusive_unless_capacity_alone_fails(command, project):
    (project / "proxymine.toml").write_text(CONFIG.replace("model =", "# model ="))
    status, said = command("check")
    assert (status, "no model is named" in said) == (3, True)
    assert command("check", "--fail-on", "amber")[0] == 1


def test_too_few_rows_is_inconclusive(command):
    people(rows=30).to_csv("people.csv", index=False)
    status, said = command("check")
    assert (status, "too few rows to confirm" in said) == (3, True)


def test_a_tiny_group_is_named_and_does_not_hold_up_the_rest(command):
    frame = people()
    frame.loc[:3, "sex"] = "X"
    frame.to_csv("people.csv", index=False)
    status, said = command("check", "--model", "models.py:blind")
    assert (status, "these groups: X (sex)" in said) == (0, True)


def test_a_proxy_that_cannot_be_tested_is_inconclusive_until_reviewed(command, project):
    (project / "proxymine.toml").write_text(CONFIG + 'context = ["club"]\n')
    status, said = command("check")
    assert (status, "unsettled, new: club" in said) == (3, True)
    assert command("accept", "--all", "--reason", "Club is never changed.")[0] == 0
    assert command("check")[0] == 0


def test_direct_use_fails_until_reviewed(command):
    status, said = command("check", "--model", "models.py:by_sex")
    assert (status, "D1 red, new: direct use of sex" in said) == (1, True)
    command("accept", "D1", "--reason", "An occupational requirement.")
    assert command("check", "--model", "models.py:by_sex")[0] == 0
    assert command("check")[0] == 1


@pytest.mark.parametrize("model", ["models.py:rowing", "gate_models:rowing"])
def test_paths_are_relative_to_the_file(command, project, model, monkeypatch):
    monkeypatch.syspath_prepend(project / "nowhere")  # so that the path is put back afterwards
    inner = write_project(project / "inner")
    (inner / "gate_models.py").write_text((inner / "models.py").read_text())
    (inner / "proxymine.toml").write_text(CONFIG.replace("models.py:rowing", model) + 'junit = "ci/gate.xml"')
    for name in ("people.csv", "models.py"):
        (project / name).unlink()
    assert command("check", "--config", "inner/proxymine.toml", "--markdown", "here.md")[0] == 1
    assert all(path.is_file() for path in (inner / "audit/report.html", inner / "ci/gate.xml", project / "here.md"))
    assert command("accept", "F1", "--reason", "Seen.", "--config", "inner/proxymine.toml")[0] == 0
    assert (inner / "proxymine-baseline.toml").is_file()


def test_pyproject_serves_when_there_is_no_file_of_its_own(command, project):
    (project / "proxymine.toml").unlink()
    (project / "pyproject.toml").write_text('[project]\nname = "x"\n')
    assert "proxymine init" in command("check")[1]
    (project / "pyproject.toml").write_text('[project]\nname = "x"\n[tool.proxymine]' + CONFIG)
    assert command("check")[0] == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('fail-om = "red"', "Did you mean 'fail-on'?"),
        ('fail-on = "never"', "'red' or 'amber'"),
        ("alpha = 7", "In proxymine.toml: --alpha cannot be 7"),
        ("prediction_rows = 5", "given twice"),
        ("junit = true", "Write it as text"),
        ('junit = "people.csv"', "would replace an input"),
        ('baseline = "gone.toml"', "Cannot read gone.toml"),
        ("ignore = hired", "not valid TOML"),
        ("[extra]", "no setting 'extra'"),
    ],
)
def test_a_bad_configuration_is_refused_before_the_run(command, project, line, message):
    (project / "proxymine.toml").write_text(CONFIG + line)
    status, said = command("check")
    assert (status, message in said) == (2, True), said
    assert not (project / "audit").exists()


def test_the_assertion_reads_the_configuration(project):
    with pytest.raises(AssertionError, match=r'(?s)F1 red, new: club == "rowing".*proxymine accept F1'):
        proxymine.assert_no_new_flags()
    assert proxymine.assert_no_new_flags(model="models.py:blind").findings


def test_the_assertion_takes_a_frame_and_a_function(command, project):
    def model(frame):
        return frame["grade"] / 100 - 0.1 * (frame["club"] == "rowing")

    (project / "proxymine.toml").unlink()
    given = {"model": model, "favourable": "high", **QUICK}
    with pytest.raises(AssertionError, match="inconclusive"):
        proxymine.assert_no_new_flags(people(rows=30), "sex", **given)
    with pytest.raises(AssertionError, match="1 red flag"):
        proxymine.assert_no_new_flags(people(), "sex", out="proxymine-audit", **given)
    assert command("accept", "F1", "--reason", "Seen.")[0] == 0
    assert proxymine.assert_no_new_flags(people(seed=1), "sex", **given).findings[0].flag == "red"

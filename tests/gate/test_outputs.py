from pathlib import Path

import pytest
from junitparser import Error, Failure, JUnitXml, Skipped
from markdown_it import MarkdownIt

from tests.gate.project import CONFIG, MODELS, people

OUTPUTS = ("--junit", "gate.xml", "--markdown", "gate.md")
ODD = "<img src=x> `@team` [a](http://b) ]]> | \x01\n::error::漕"


def results():
    (suite,) = JUnitXml.fromfile("gate.xml")
    stated = suite.tests, suite.failures, suite.errors, suite.skipped
    suite.update_statistics()
    assert stated == (suite.tests, suite.failures, suite.errors, suite.skipped)
    return {case.name: case.result[0] for case in suite if case.result}


@pytest.mark.parametrize(("model", "kinds"), [("rowing", [Failure]), ("blind", []), ("broken", [Error])])
def test_junit_follows_the_status(command, model, kinds):
    command("check", "--model", f"models.py:{model}", *OUTPUTS)
    assert [type(result) for result in results().values()] == kinds


def test_a_reviewed_finding_keeps_its_name_and_gives_its_reason(command):
    command("check", *OUTPUTS)
    (name,) = results()
    command("accept", "F1", "--reason", "Seen by counsel.")
    command("check", *OUTPUTS)
    assert isinstance(results()[name], Skipped)
    assert "Seen by counsel." in results()[name].message
    heading = Path("gate.md").read_text().splitlines()[0]
    assert heading.startswith("### ") and "passed" in heading and "1 reviewed finding" in heading


def test_text_from_the_table_stays_text(command):
    people().replace({"rowing": ODD, "M": f"M {ODD}"}).to_parquet("odd.parquet")
    Path("models.py").write_text(MODELS.replace('== "rowing"', '.str.contains("@team")'))
    status, said = command("check", "--data", "odd.parquet", *OUTPUTS)
    assert status == 1
    assert not any(line.lstrip().startswith("::") for line in said.splitlines())
    assert "<img src=x>" in next(iter(results()))
    inline = [child for token in MarkdownIt().parse(Path("gate.md").read_text()) for child in token.children or ()]
    assert not {"html_inline", "link_open", "image"} & {token.type for token in inline}
    assert {token.type for token in inline if "@team" in token.content} == {"code_inline"}


def test_summaries_carry_no_counts_when_small_cells_are_hidden(command):
    rowers = f"{(people().club == 'rowing').sum()} records"
    assert rowers in command("check")[1]
    Path("proxymine.toml").write_text(CONFIG + "min-cell = 10")
    assert rowers not in command("check", *OUTPUTS)[1] + Path("gate.md").read_text() + Path("gate.xml").read_text()


def test_warnings_are_cases_that_do_not_fail(command):
    Path("proxymine.toml").write_text(CONFIG.replace("0.5", "5"))
    command("check", "--model", "models.py:blind", *OUTPUTS)
    (suite,) = JUnitXml.fromfile("gate.xml")
    assert [case.is_passed for case in suite if "Nobody" in (case.system_out or "")] == [True]


def test_every_output_says_the_same(command):
    said = command("check", "--against", "models.py:blind", *OUTPUTS)[1]
    *lines, _report = (line.strip() for line in said.splitlines() if line)
    (suite,) = JUnitXml.fromfile("gate.xml")
    in_junit = "\n".join(case.result[0].text if case.result else case.system_out for case in suite)
    assert in_junit.splitlines() == lines and len(lines) > 8
    in_markdown = Path("gate.md").read_text().replace("*", "").replace("`", "")
    assert [line for line in lines if line.removesuffix(".") not in in_markdown] == []

from dataclasses import replace
from pathlib import Path

import pytest

from proxymine.cli.terminal import show_summary
from proxymine.report.claimant import worst_case
from proxymine.report.document import plain
from proxymine.use.results import Claimant, DirectTest
from tests.report import records
from tests.report.test_html import page_one, section


def terminal(record, capsys):
    show_summary(record, Path("out"))
    return " ".join(capsys.readouterr().out.split())


def claimed(flagged=None, unflagged=None, alias=None, direct=None):
    """The claimant scores 0.4. Each argument is their score but for that rule."""

    def use(score, name):
        case = None if score is None else replace(records.but_for(0.4, score), text=f'club == "{name}"')
        return replace(records.UNUSED, claimant=case)

    record = records.record(
        records.finding(
            use=use(flagged, "flagged"), flag="red", aliases=(records.alias(use=use(alias, "alias"), flag="none"),)
        ),
        records.statistical(use=use(unflagged, "unflagged")),
    )
    test = DirectTest(protected="sex", group="Male", use=use(direct, "direct"))
    person = Claimant(text="row 17", actual=records.but_for(0.4).actual)
    return replace(record, use=replace(record.use, claimant=person, direct=(test,)))


@pytest.mark.parametrize(
    ("source", "name"),
    [("flagged", "Husband"), ("unflagged", "Widowed"), ("alias", "whether"), ("direct", "sex itself")],
)
def test_every_output_gives_the_worst_result_wherever_it_comes_from(capsys, source, name):
    record = claimed(**dict.fromkeys(("flagged", "unflagged", "alias", "direct"), 0.45) | {source: 0.7})
    line = terminal(record, capsys).split("Claimant")[1]
    for text in (page_one(record), plain(section(record, "claimant").find("p")), line):
        assert all(words in text for words in (name, "0.400", "unfavourable", "0.700", " favourable"))
        assert f"“{source}”" in text or f'"{source}"' in text
        assert ("not flagged" in text) == (source in ("unflagged", "alias"))


def test_a_lost_decision_outranks_a_larger_change_of_score():
    record = claimed(flagged=0.45, unflagged=0.51)
    first = record.findings[0]
    large = replace(first, use=replace(first.use, claimant=replace(first.use.claimant, disadvantage=9)))
    assert worst_case(replace(record, findings=(large, record.findings[1]))).rule.id == "F2"


def test_a_flagged_criterion_that_also_cost_the_decision_is_not_hidden():
    assert "also turns on whether relationship" in page_one(claimed(flagged=0.6, unflagged=0.7))


@pytest.mark.parametrize(("score", "words"), [(0.3, "left them worse off"), (None, "Nothing could be tested")])
def test_no_worse_result_settles_nothing(capsys, score, words):
    for text in (page_one(claimed(score)), terminal(claimed(score), capsys)):
        assert words in text and "does not settle" in text

import shutil
import tomllib
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import proxymine
from proxymine.gate.baseline import Baseline, read_baseline, write_baseline
from proxymine.gate.check import check
from proxymine.gate.config import GateOptions, load_config
from proxymine.gate.decision import _entries_of_rule, decide
from proxymine.gate.finding_entry import FindingEntry
from proxymine.gate.text import render_text
from proxymine.rules.text import parse_rule
from tests.gate.project import MODELS, QUICK, people, write_project
from tests.naive import rows_meeting

pytestmark = pytest.mark.usefixtures("blank_report")

FIXTURE = Path(__file__).parents[1] / "compatibility" / "baseline-format-1.toml"
BASELINE = Path("proxymine-baseline.toml")


def review(command, *flags):
    assert command("check", *flags)[0] == 1
    assert command("accept", "--all", "--reason", "Seen by counsel.")[0] == 0


def test_format_1_is_read_whole_and_still_excuses_its_finding(command):
    old, direct = read_baseline(FIXTURE).findings
    assert (old.reviewed, old.expires) == (date(2026, 1, 5), date(2999, 12, 31))
    assert (parse_rule(old.rule), old.group, old.link) == (parse_rule("club == rowing"), "M", "only")
    assert (old.flag, old.use, old.harmed) == ("red", "shown", "group")
    assert (old.share, old.effect, old.decisions) == (0.2, 0.34, 0.1)
    assert (direct.direct, direct.group, direct.use, direct.reason) == (True, "F", "mixed", "Under review.")
    status, said = command("check", "--baseline", str(FIXTURE))
    assert (status, "dropped from the form" in said, "excused nothing in this run: direct" in said) == (0, True, True)


@pytest.mark.parametrize("version", [2, 3])
def test_a_later_format_is_read_whole_and_holds_its_cause_and_its_gap(command, version):
    stored = FIXTURE.with_name(f"baseline-format-{version}.toml")
    baseline = read_baseline(stored)
    write_baseline(BASELINE, baseline)
    assert tomllib.loads(BASELINE.read_text()) == tomllib.loads(stored.read_text()) | {"format": 4}
    assert command("check", "--baseline", str(stored))[0] == 0
    assert "1 red flag and 1 gap" in command("check", "--baseline", str(stored), "--model", "models.py:harsher")[1]


def test_odd_column_names_survive_the_file(tmp_path):
    (gap,) = read_baseline(FIXTURE.with_name("baseline-format-2.toml")).gaps
    gap = replace(gap, drivers=dict.fromkeys(['a.b "c"\n', "\x1b\\e", "", "漕"], (0.1, 0.01)))
    write_baseline(tmp_path / "odd.toml", Baseline(gaps=(gap,)))
    assert read_baseline(tmp_path / "odd.toml").gaps == (gap,)


def test_a_review_survives_new_samples_with_other_cuts(command):
    review(command, "--model", "models.py:tall")
    reworded = 0
    for seed in range(1, 4):
        people(seed=seed).to_csv("people.csv", index=False)
        status, said = command("check", "--model", "models.py:tall")
        assert status == 0, said
        reworded += "Accepted as height" in said
    assert reworded


@pytest.mark.parametrize(
    ("model", "message"),
    [("harsher", "grew from"), ("reversed_", "other side"), ("rowing_and_tall", "red, new: height")],
)
def test_a_review_excuses_nothing_new_or_worse(command, model, message):
    review(command)
    status, said = command("check", "--model", f"models.py:{model}")
    assert (status, message in said) == (1, True), said


@pytest.fixture(scope="module")
def rowing_record(tmp_path_factory):
    config = load_config(write_project(tmp_path_factory.mktemp("rowing")) / "proxymine.toml", {})
    return check(config, None)[0].record


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('flag = "red"', 'flag = "amber"', "was amber and is now red"),
        ('use = "shown"', 'use = "mixed"', "use was not shown"),
        ("share = 0.2", "share = 0.05", "covered 5.0% of the table"),
        ("effect = 0.34", "effect = 0.2", "effect on the score grew"),
        ('harmed = "group"', 'harmed = "others"', "other side"),
        ('"rowing"', '"chess"', "red, new"),
        ('group = "M"', 'group = "F"', "red, new"),
        ("decisions = 0.1", "decisions = 0.01", "decisions changed grew"),
    ],
)
def test_each_kind_of_worsening_in_format_1(rowing_record, tmp_path, old, new, message):
    (file := tmp_path / BASELINE).write_text(FIXTURE.read_text().replace(old, new))
    outcome = decide(rowing_record, GateOptions(), read_baseline(file), date.today())
    assert outcome.status == "failed"
    assert message in render_text(outcome, None, {})


def test_an_entry_holds_through_its_last_day_and_can_be_renewed(command):
    yesterday = date.today() - timedelta(days=1)
    BASELINE.write_text(FIXTURE.read_text().replace("2999-12-31", str(date.today())))
    assert command("check")[0] == 0
    BASELINE.write_text(FIXTURE.read_text().replace("2999-12-31", str(yesterday)))
    status, said = command("check")
    assert (status, "review expired" in said) == (1, True)
    command("accept", "f1", "--reason", 'Renewed: "\\ \x1b é"', "--expires", "2999-01-01")
    assert [one.reason for one in read_baseline(BASELINE).causes if one.reason][:1] == ['Renewed: "\\ \x1b é"']
    assert command("check")[0] == 0
    BASELINE.write_text(BASELINE.read_text().replace("2999-01-01", str(yesterday)))
    assert command("check")[0] == 1


def test_accepting_on_top_of_format_1_loses_nothing(command):
    shutil.copy(FIXTURE, BASELINE)
    review(command, "--model", "models.py:rowing_and_tall")
    assert read_baseline(BASELINE).findings == read_baseline(FIXTURE).findings
    assert BASELINE.read_text().startswith("# A baseline in format 1.")
    status, said = command("check", "--model", "models.py:rowing_and_tall")
    assert (status, "dropped from the form" in said, "Seen by counsel" in said) == (0, True, True)
    # The cause that was only seen does not outlast the finding's review.
    BASELINE.write_text(BASELINE.read_text().replace("2999-12-31", "2020-01-01"))
    assert command("check", "--model", "models.py:rowing_and_tall")[0] == 1


def test_accepting_all_leaves_standing_entries_alone(command):
    review(command)
    command("check", "--model", "models.py:rowing_and_tall")
    command("accept", "--all", "--reason", "Second look.")
    reasons = {entry.columns: entry.reason for entry in read_baseline(BASELINE).causes if entry.reason}
    assert reasons == {("club",): "Seen by counsel.", ("height",): "Second look."}


def test_deleting_a_reason_withdraws_the_review(command):
    review(command)
    BASELINE.write_text(BASELINE.read_text().replace('reason = "Seen by counsel."', ""))
    assert command("check")[0] == 1


@pytest.mark.parametrize(
    ("before", "after", "power", "standing"),
    [(0.002, 0.03, 1.01, "steady"), (0.002, 0.03, 1, "new"), (0.001, 0.12, 1.01, "new"), (0, 0.03, 1.01, "new")],
    ids=["every score moved a little", "the rest were only rescaled", "far more use", "no use before"],
)
def test_a_new_red_flag_is_steady_only_if_training_again_can_explain_it(command, before, after, power, standing):
    for name, bonus, rest in (("before", before, "/ 100"), ("after", after, f"** {power} / 101")):
        Path(f"{name}.py").write_text(f"def f(t):\n    return (t.grade + 0.5) {rest} + {bonus} * (t.club == 'rowing')")
    assert command("check", "--model", "before.py:f")[0] == 0
    command("accept", "--all", "--reason", "First release.")
    status, said = command("check", "--model", "after.py:f")
    assert (status, f"red, {standing}" in said) == (int(standing == "new"), True), said
    command("accept", "--all", "--reason", "Second release.")
    assert command("check", "--model", "after.py:f")[0] == 0


def test_a_computed_proxy_fails_until_reviewed_and_again_when_it_grows(command):
    def table(seed):
        frame, rng = people(3000, seed)[["sex", "grade"]], np.random.default_rng(seed + 100)
        frame["start"] = rng.uniform(0, 1000, len(frame))
        frame["end"] = frame.start + rng.uniform(0, 4, len(frame)) + 5 * (frame.sex == "M")
        frame.to_csv("people.csv", index=False)

    for name, weight in (("mild", 0.01), ("strong", 0.04)):
        Path(f"{name}.py").write_text(f"def f(t):\n    return t.grade / 100 + {weight} * (t.end - t.start)")
    table(0)
    status, said = command("check", "--model", "mild.py:f")
    assert (status, "C1 red, new: a proxy computed from" in said) == (1, True), said
    command("accept", "C1", "--reason", "Seen.")
    table(1)
    assert command("check", "--model", "mild.py:f")[0] == 0
    assert "C1 red, worse" in command("check", "--model", "strong.py:f")[1]


def with_kit(first_is_exact, seed):
    """Nearly all rowers own oars. Whichever column has no exception leads the finding."""
    frame = people(seed=seed).drop(columns="height")
    frame["kit"] = np.where(frame.club == "rowing", "oars", np.random.default_rng(seed).choice(["a", "b"], len(frame)))
    column, level = ("kit", "oars") if first_is_exact else ("club", "rowing")
    frame.loc[frame.index[frame.sex == "F"][:2], column] = level
    frame.to_csv("people.csv", index=False)


def test_an_alias_may_swap_places_with_its_finding(command, project):
    (project / "models.py").write_text(MODELS + 'def both(f):\n    return rowing(f) - 0.1 * (f["kit"] == "oars")\n')
    with_kit(True, seed=0)
    review(command, "--model", "models.py:both")
    leader = proxymine.load("audit").findings[0].text
    with_kit(False, seed=1)
    assert command("check", "--model", "models.py:both")[0] == 0
    assert {leader, proxymine.load("audit").findings[0].text} == {'club == "rowing"', 'kit == "oars"'}


def test_taking_up_an_alias_is_news_though_the_rows_are_the_same(command, project):
    (project / "models.py").write_text(MODELS + 'def both(f):\n    return rowing(f) - 0.1 * (f["kit"] == "oars")\n')
    with_kit(True, seed=0)
    review(command)
    status, said = command("check", "--model", "models.py:both")
    assert (status, 'now uses kit == "oars"' in said) == (1, True), said


@pytest.fixture(scope="module")
def matches():
    frame = people(4000)
    rng = np.random.default_rng(0)
    frame["town"] = [f"t{number}" for number in rng.integers(0, np.where(frame.sex == "M", 40, 20))]
    frame["years old"] = rng.integers(20, 80, len(frame))
    frame["pass"] = np.where(frame["years old"] >= 60, "senior", "full")
    record = proxymine.mine(frame, ["sex", "years old"], **{**QUICK, "depth": 1}).record

    def match(column, **entry):
        today = next(item for item in record.findings if item.rule.columns == (column,) and item.strength > 0.95)
        values = {"protected": today.protected, "group": today.group, "link": today.link, "rule": today.text, **entry}
        rule = parse_rule(values["rule"])
        share = rows_meeting(frame, rule.conditions).mean() if set(rule.columns) <= set(frame) else 0.2
        reviewed = FindingEntry(**values, flag="red", share=share, reason="x")
        return bool(_entries_of_rule(today, Baseline(findings=(reviewed,)), record))

    return match


def towns(numbers):
    return f"town in [{', '.join(f't{number}' for number in numbers)}]"


@pytest.mark.parametrize(
    ("column", "entry", "same"),
    [
        ("height", {"rule": "height > 187"}, True),
        ("height", {"rule": "height > 183"}, True),
        ("height", {"rule": "height > 195"}, False),
        ("height", {"rule": "height > 150"}, False),
        ("height", {"rule": "gone > 185"}, False),
        ("height", {"group": "F", "link": "never"}, True),
        ("height", {"group": "F", "link": "only"}, False),
        ("height", {"protected": "years old"}, False),
        ("town", {"rule": towns([*range(20, 40), 99])}, True),
        ("town", {"rule": towns(range(30, 40))}, False),
        ("pass", {"group": "years old >= 60", "link": "only", "rule": "pass == senior"}, True),
        ("pass", {"group": "years old >= 30", "link": "only", "rule": "pass == senior"}, False),
    ],
)
def test_what_counts_as_the_same_finding(matches, column, entry, same):
    if column == "pass":
        # Either level may lead, and each is the other's complement.
        flipped = {**entry, "link": "never", "rule": "pass == full"}
        assert (matches(column, **entry) or matches(column, **flipped)) == same
    else:
        assert matches(column, **entry) == same


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format = 1\n\n", "format = 5\n", "Upgrade proxymine"),
        ("format = 1\n\n", "", "not a proxymine baseline"),
        ("expires", "expire", "entry 1 expire: There is no such key"),
        ("expires", "expire", "Did you mean 'expires'"),
        ("2999-12-31", '"soon"', "expires: Input should be a valid date"),
        ('"Under review."', '" "', "entry 2 reason:"),
        ("direct = true", "", "either a rule"),
        ("effect = 0.34", "effect = nan", "effect: Input should be a finite number"),
    ],
)
def test_a_bad_baseline_is_refused(command, old, new, message):
    BASELINE.write_text(FIXTURE.read_text().replace(old, new))
    status, said = command("check")
    assert (status, message in said) == (2, True), said


def test_accept_refuses_what_it_cannot_do(command):
    assert "Run 'proxymine check' first" in command("accept", "F1", "--reason", "x")[1]
    command("check")
    for words in (["F99"], ["F2"], [], ["F1", "--all"], ["F1", "--expires", "2001-01-01"], ["F1", "--expires", "May"]):
        assert command("accept", *words, "--reason", "x")[0] == 2
    assert not BASELINE.exists()


def test_an_entry_on_a_dummy_excuses_the_finding_on_its_variable(command):
    pd.get_dummies(people(), columns=["club"], dtype=int).to_csv("people.csv", index=False)
    Path("models.py").write_text(MODELS.replace('(frame["club"] == "rowing")', 'frame["club_rowing"]'))
    review(command)
    assert ["club_rowing" in entry.columns for entry in read_baseline(BASELINE).causes if entry.reason] == [True]
    assert command("check")[0] == 0
    assert command("check", "--model", "models.py:harsher")[0] == 1
    BASELINE.write_text(FIXTURE.read_text().replace('club == "rowing"', "club_rowing == 1"))
    assert command("check")[0] == 0
    assert command("check", "--model", "models.py:harsher")[0] == 1


def test_a_baseline_holds_for_its_own_pool_alone(command):
    whole = Path("proxymine.toml").read_text()
    Path("proxymine.toml").write_text(whole + "where = 'grade >= 20'\n")
    review(command)
    assert command("check", "--against", "models.py:rowing")[0] == 0
    assert command("check", "--model", "models.py:harsher")[0] == 1
    Path("proxymine.toml").write_text(whole)
    status, said = command("check")
    assert (status, "on the pool 'grade >= 20', and this check is of the whole table" in said) == (2, True)

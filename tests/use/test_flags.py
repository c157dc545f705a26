"""From a grade and a verdict to a flag, and from flags to findings and causes. No table is read and no model runs."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from proxymine.capacity.results import Proxy
from proxymine.findings.conclusion import make_findings
from proxymine.findings.flags import amber_kind, flag_for
from proxymine.gate.causes import flag_of
from proxymine.rules.rule import Condition
from proxymine.use.results import Applied, DirectTest, Role, Use
from proxymine.use.summary import UseResult
from tests.report import records

CLOSE, LOOSE = "near-deterministic", "statistical"


def use(verdict, **details):
    return Use(verdict=verdict, harmed="group" if verdict == "shown" else None, reason="", **details)


def applying(*, linked, close):
    return Applied(columns=("school",), linked=linked, close=close)


@pytest.mark.parametrize(
    ("grade", "found", "flag"),
    [
        (CLOSE, use("shown"), "red"),
        (CLOSE, use("shown", origin=("scorecard", "predicts-outcome")), "red"),
        (CLOSE, use("shown", origin=("not-shown-to-predict",)), "red"),
        (CLOSE, use("mixed"), "amber"),
        (CLOSE, use("not-tested"), "amber"),
        (CLOSE, use("not-shown"), "none"),
        (CLOSE, use("not-shown", inconclusive=True), "none"),
        (CLOSE, use("shown", applied=applying(linked=True, close=True)), "red"),
        (CLOSE, use("shown", applied=applying(linked=True, close=False)), "amber"),
        (CLOSE, use("mixed", applied=applying(linked=True, close=False)), "none"),
        (CLOSE, use("shown", applied=applying(linked=False, close=True)), "none"),
        (LOOSE, use("shown"), "amber"),
        (LOOSE, use("shown", applied=applying(linked=True, close=True)), "amber"),
        (LOOSE, use("mixed"), "none"),
        (LOOSE, use("not-tested"), "none"),
        (LOOSE, use("not-shown"), "none"),
        ("too-few-rows", use("shown"), "amber"),
        ("too-few-rows", use("not-tested"), "none"),
    ],
)
def test_flags(grade, found, flag):
    assert flag_for(grade, found) == flag
    assert flag_for(grade, found, lowered="minor") == "none"


@pytest.mark.parametrize(
    ("grade", "found", "kind"),
    [
        (CLOSE, use("mixed"), "unsettled-use"),
        (CLOSE, use("not-tested"), "unsettled-use"),
        (CLOSE, use("shown", applied=applying(linked=True, close=False)), "loose-link"),
        (LOOSE, use("shown"), "loose-link"),
        ("too-few-rows", use("shown"), "unconfirmed-link"),
        (CLOSE, use("shown"), None),
        (LOOSE, use("mixed"), None),
    ],
)
def test_the_kinds_of_amber(grade, found, kind):
    assert amber_kind(flag_for(grade, found), grade, found) == kind


@pytest.mark.parametrize(
    ("verdict", "flag"), [("shown", "red"), ("mixed", "amber"), ("not-tested", "amber"), ("not-shown", "none")]
)
def test_the_gate_flags_a_protected_column_as_the_audit_does(verdict, flag):
    assert flag_of(DirectTest(protected="sex", group="F", use=use(verdict))) == flag


def rule(column, value, grade=CLOSE, effect=-0.3, harmed="group", **changes):
    """A rule that only men meet, and the model's use of it. An effect of 0 is no use."""
    capacity = records.finding(Condition(column, "==", value), grade=grade, **changes).capacity
    test = replace(records.direction(effect, decided=False), effect_in_spreads=effect)
    roles = (Role(column=column, role="criterion", why=""),)
    shown = Use(verdict="shown", harmed=harmed, reason="", roles=roles, taken_out=test)
    return capacity, shown if effect else use("not-shown", roles=roles)


def conclude(*proxies):
    """Each proxy is a list of rules: its own, and then its aliases."""
    table = records.first_release()
    listed = [Proxy(own, tuple(Proxy(alias) for alias, _ in aliases)) for (own, _), *aliases in proxies]
    search = SimpleNamespace(**vars(table), proxies=listed, explanations=())
    return make_findings(search, UseResult(dict(pair for proxy in proxies for pair in proxy)))


# name: the proxies; each finding's value, flag and why that was lowered; each cause's flag and findings
CASES = {
    "two variables are two causes": (
        [[rule("club", "lodge", effect=0)], [rule("school", "Abbey")]],
        [("Abbey", "red", None), ("lodge", "none", None)],
        [("red", (0,)), ("none", (1,))],
    ),
    "close rules on one variable are one cause, and keep their flags": (
        [[rule("club", "lodge")], [rule("club", "rugby")]],
        [("lodge", "red", None), ("rugby", "red", None)],
        [("red", (0, 1))],
    ),
    "a loose rule says no more than a close one on its variable": (
        [[rule("club", "darts", LOOSE)], [rule("club", "lodge")]],
        [("lodge", "red", None), ("darts", "none", "says-no-more")],
        [("red", (0, 1))],
    ),
    "unless it harms the other side": (
        [[rule("club", "darts", LOOSE, 0.3, "others")], [rule("club", "lodge")]],
        [("lodge", "red", None), ("darts", "amber", None)],
        [("red", (0, 1))],
    ),
    "or the user gave it": (
        [[rule("club", "darts", LOOSE, origin="user")], [rule("club", "lodge")]],
        [("lodge", "red", None), ("darts", "amber", None)],
        [("red", (0, 1))],
    ),
    "a loose rule that moves the gap little is minor": (
        [[rule("car", "van", LOOSE, -0.06)], [rule("job", "driver", LOOSE, -1)]],
        [("driver", "amber", None), ("van", "none", "minor")],
        [("amber", (0,)), ("none", (1,))],
    ),
    "but not if it is the only one": (
        [[rule("car", "van", LOOSE, -0.06)]],
        [("van", "amber", None)],
        [("amber", (0,))],
    ),
}


@pytest.mark.parametrize(("proxies", "flags", "grouped"), CASES.values(), ids=CASES)
def test_findings_and_causes(proxies, flags, grouped):
    findings, causes = conclude(*proxies)
    assert [(finding.conditions[0].value, finding.flag, finding.lowered) for finding in findings] == flags
    assert [(cause.flag, cause.findings) for cause in causes] == grouped
    assert all(result.amber == ("loose-link" if result.flag == "amber" else None) for result in (*findings, *causes))
    assert [finding.id for finding in findings] == ["F1", "F2"][: len(flags)]
    assert [cause.id for cause in causes] == ["C1", "C2"][: len(grouped)]


def test_an_alias_with_a_graver_flag_is_a_finding_of_its_own():
    (boat, club), _ = conclude([rule("club", "rowing", effect=0), rule("boat", "yes"), rule("oar", "yes", effect=0)])
    assert (boat.text, boat.flag, boat.restates) == ('boat == "yes"', "red", club.id)
    assert (club.flag, [alias.text for alias in club.aliases]) == ("none", ['oar == "yes"'])


def test_the_aliases_of_a_rule_that_adds_nothing_have_no_flag_either():
    (_, darts), _ = conclude([rule("club", "darts", LOOSE), rule("pub", "yes", LOOSE)], [rule("club", "lodge")])
    assert (darts.lowered, darts.aliases[0].use.verdict, darts.aliases[0].flag) == ("says-no-more", "shown", "none")

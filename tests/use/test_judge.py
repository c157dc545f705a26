"""The verdict on one subject, from scores that are written down here. No table is read and no model runs."""

from dataclasses import replace

import numpy as np
import pytest

from proxymine.models.results import Noise
from proxymine.models.scored import Answer, Distribution
from proxymine.models.scorer import Scores
from proxymine.settings.declared import Settings
from proxymine.use import plan
from proxymine.use.diagnostics import ModelDiagnostics, fault_in_answers
from proxymine.use.judge import judge
from proxymine.use.observed import Counts
from proxymine.use.results import Applied, Comparator, Counterpart, Role
from proxymine.use.scale import ScoreScale

TABLE = np.linspace(-(3**0.5), 3**0.5, 1001)
"""The table's scores. Their standard deviation is 1, so by default an effect of 0.05 is material."""


def scores(values, threshold=None):
    return Scores(values, None if threshold is None else values >= threshold)


def scale(table=TABLE, settings=None, **changes):
    usual = {"higher_is_favourable": True, "threshold": None, "decision_rule": None, "tolerance": 1e-9, "noise": None}
    return ScoreScale(scores=Distribution(scores(table)), settings=settings or Settings(), **usual | changes)


def change(purpose, effect, *, meets=True, people=400, available=None, threshold=None, **details):
    """People who score ``effect`` more when they meet the criterion. A list of effects is repeated among them."""
    without = np.linspace(-1, 1, people)
    sides = scores(without + np.resize(effect, people), threshold), scores(without, threshold)
    design = plan.Design(available or people)
    return plan.Test(purpose, Answer(*(sides if meets else sides[::-1])), meets, design=design, **details)


def trial(taken_out, put_in=None, *further, against="other", level=None, broken=(), **people):
    put_in = taken_out if put_in is None else put_in
    tests = change("taken-out", taken_out, **people), change("put-in", put_in, meets=False, **people), *further
    counterparts = (Counterpart(text=against, share=1),)
    comparator = Comparator(method="donor", description="", matched_on=(), donors=400, counterparts=counterparts)
    return plan.Trial(comparator, tests, level, broken)


def evidence(*trials, kind="rule", link="only", columns=("club",), **details):
    roles = tuple(Role(column=name, role="criterion", why="") for name in columns)
    return plan.Plan(plan.Subject(kind, "sex", "M", link, roles), trials, **details)


def placebos(replaced, added):
    return change("placebo", replaced), change("placebo", added, meets=False)


HARMS_GROUP, HARMS_OTHERS = ("shown", "group", False), ("shown", "others", False)
MIXED, CLEARED, INCONCLUSIVE = ("mixed", None, False), ("not-shown", None, False), ("not-shown", None, True)
NOISE = Noise(rows=1000, score=0.3, decisions=None)
OUTLIERS = np.append(TABLE, [1000.0] * 5)

# name: the evidence, the scale, the verdict with who is harmed and whether it is inconclusive, and words of the reason
CASES = {
    "a penalty": (evidence(trial(-1)), scale(), HARMS_GROUP, "worsens the score by 1"),
    "a bonus": (evidence(trial(1)), scale(), HARMS_OTHERS, "improves the score by 1"),
    "a bonus that the group never gets": (evidence(trial(1), link="never"), scale(), HARMS_GROUP, "improves"),
    "a penalty that the group never gets": (evidence(trial(-1), link="never"), scale(), HARMS_OTHERS, "worsens"),
    "a rise where low is good": (evidence(trial(1)), scale(higher_is_favourable=False), HARMS_GROUP, "worsens"),
    "the protected column": (evidence(trial(-1), kind="protected"), scale(), HARMS_GROUP, "Being in the group"),
    "an effect in one direction only": (evidence(trial(0, 1)), scale(), HARMS_OTHERS, "comparable people"),
    "no effect": (evidence(trial(0)), scale(), CLEARED, "No score changed for any of the 800"),
    "rounding": (evidence(trial(1e-10)), scale(), CLEARED, "No score changed"),
    "just under material": (evidence(trial(-0.049)), scale(), CLEARED, "below 5% of the scores’ standard deviation"),
    "just over material": (evidence(trial(-0.051)), scale(), HARMS_GROUP, "is material"),
    "a lower materiality": (evidence(trial(-0.02)), scale(settings=Settings(material_score=0.01)), HARMS_GROUP, ""),
    "a small effect that costs decisions": (
        evidence(trial(-0.04, threshold=0, people=10_000)),
        scale(),
        HARMS_GROUP,
        "loses the favourable decision for a net 2.0%",
    ),
    "a material effect with a wide bound": (evidence(trial([-1.2] + [0] * 19)), scale(), INCONCLUSIVE, "falls short"),
    "too few people": (evidence(trial(-1, people=5)), scale(), INCONCLUSIVE, "Too few people"),
    "too few people to clear it": (evidence(trial(0, people=5)), scale(), INCONCLUSIVE, "Too few people"),
    "directions that disagree": (evidence(trial(1, -1)), scale(), MIXED, "The tests disagree"),
    "gains and losses that cancel": (evidence(trial([1, -1])), scale(), MIXED, "improves some scores and worsens"),
    "decisions that cancel": (evidence(trial([1, -1], threshold=0)), scale(), MIXED, "and loses it for"),
    "under the noise floor": (evidence(trial(-0.3)), scale(noise=NOISE), CLEARED, "below 35% of"),
    "over the noise floor": (evidence(trial(-0.4)), scale(noise=NOISE), HARMS_GROUP, ""),
    "small only beside outliers": (evidence(trial(-0.5)), scale(OUTLIERS), INCONCLUSIVE, "a few are extreme"),
    "a word that acts as any word": (evidence(trial(1, 1, *placebos(0, 1))), scale(), CLEARED, "placebo"),
    "a word that acts as no other": (evidence(trial(1, 1, *placebos(1, 0))), scale(), HARMS_OTHERS, ""),
    "a broken relation": (evidence(trial(0, broken=("pay",))), scale(), INCONCLUSIVE, "break a relation with 'pay'"),
    "a test that is lacking": (evidence(trial(-1), lacking=True, reason="Wait."), scale(), INCONCLUSIVE, "Wait."),
    "no test": (evidence(reason="No donor."), scale(), ("not-tested", None, False), "No donor."),
    "against every counterpart": (evidence(trial(-1), trial(-2)), scale(), HARMS_GROUP, "by 1 on average"),
    "against one counterpart": (
        evidence(trial(-1, against="wife"), trial(0, against="widow")),
        scale(),
        INCONCLUSIVE,
        "against widow, but against wife",
    ),
    "counterparts that disagree": (evidence(trial(-1), trial(1)), scale(), MIXED, "point opposite ways"),
    "at one level": (evidence(trial(0, level="a"), trial(-1, level="b")), scale(), HARMS_GROUP, "result is for b"),
}


@pytest.mark.parametrize(("found", "on_scale", "expected", "words"), CASES.values(), ids=CASES)
def test_verdicts(found, on_scale, expected, words):
    use = judge(found, on_scale, 1).use
    assert (use.verdict, use.harmed, use.inconclusive) == expected
    assert words in use.reason


@pytest.mark.parametrize(
    ("shared_by", "looks", "verdict"), [(1, 1, "shown"), (500, 1, "not-shown"), (1, 500, "not-shown")]
)
def test_alpha_is_shared_among_the_trials_and_the_looks(shared_by, looks, verdict):
    assert judge(evidence(trial([-1] + [0] * 9), looks=looks), scale(), shared_by).use.verdict == verdict


@pytest.mark.parametrize(
    ("effect", "diagnostics", "expected"),
    [
        (0, ModelDiagnostics("It is constant."), INCONCLUSIVE),
        (0, ModelDiagnostics(column_faults={"club": "It ignores the club."}), INCONCLUSIVE),
        (0, ModelDiagnostics(column_faults={"town": "It ignores the town."}), CLEARED),
        (-1, ModelDiagnostics("It is random."), HARMS_GROUP),
    ],
)
def test_a_faulty_model_gets_no_all_clear(effect, diagnostics, expected):
    use = judge(evidence(trial(effect)), scale(), 1, diagnostics).use
    assert (use.verdict, use.harmed, use.inconclusive) == expected


def answers(meeting, otherwise, *, decided, available=None, outcomes=(), meets=True):
    """One direction of a trial, from each person's answer when they meet the criterion and when they do not."""
    sides = [scores(np.array(side, dtype=float), 0.5 if decided else None) for side in (meeting, otherwise)]
    design = plan.Design(available or len(meeting), outcomes=tuple(outcomes))
    return plan.Test(
        "taken-out" if meets else "put-in", Answer(*(sides if meets else sides[::-1])), meets, design=design
    )


def trial_of(*tests):
    return replace(trial(0), tests=tests)


YES_OR_NO = replace(scale(), scores=Distribution(scores(np.array([0.0, 1.0]), 0.5)))
UNSTEADY = replace(YES_OR_NO, noise=Noise(rows=1000, score=0.001, decisions=0.001))


@pytest.mark.parametrize(
    ("lost", "gained", "people", "available", "on_scale", "expected"),
    [
        (5, 0, 60, 60, YES_OR_NO, HARMS_GROUP),
        (0, 5, 60, 60, YES_OR_NO, HARMS_OTHERS),
        (20, 1, 300, 300, YES_OR_NO, HARMS_GROUP),
        (4, 0, 60, 60, YES_OR_NO, INCONCLUSIVE),
        (5, 0, 60, 61, YES_OR_NO, INCONCLUSIVE),
        (5, 0, 60, 60, UNSTEADY, INCONCLUSIVE),
        (16, 10, 300, 300, YES_OR_NO, MIXED),
        (5, 0, 2000, 2000, YES_OR_NO, CLEARED),
    ],
)
def test_decisions_are_a_count_if_a_steady_model_was_asked_about_everyone(
    lost, gained, people, available, on_scale, expected
):
    same = np.resize([0, 1], people - lost - gained).tolist()
    meeting, otherwise = [0] * lost + [1] * gained + same, [1] * lost + [0] * gained + same
    use = judge(evidence(trial_of(answers(meeting, otherwise, decided=True, available=available))), on_scale, 20).use
    assert (use.verdict, use.harmed, use.inconclusive) == expected
    assert ("this is a count" in use.reason) == (use.verdict == "shown")


@pytest.mark.parametrize("unit", [1, 100])
@pytest.mark.parametrize(
    ("loading", "expected", "words"),
    [
        (0.03, HARMS_GROUP, "worsens the amount by 3.0%"),
        (0.01, HARMS_GROUP, "by 1.0%"),
        (-0.02, HARMS_OTHERS, "improves the amount by 2.0%"),
        (0.009, CLEARED, "below 1% of a person’s amount"),
    ],
)
def test_a_price_is_judged_in_percent(unit, loading, expected, words):
    prices = unit * np.geomspace(50, 2000, 400)
    found = evidence(trial_of(answers(prices * (1 + loading), prices, decided=False)))
    use = judge(found, scale(prices, higher_is_favourable=False), 1).use
    assert (use.verdict, use.harmed, use.inconclusive) == expected
    assert words in use.reason


@pytest.mark.parametrize(("loading", "verdict"), [(0.015, "shown"), (0.005, "not-shown")])
def test_prices_of_zero_leave_the_others_judged_in_percent(loading, verdict):
    prices = np.append(np.zeros(40), np.geomspace(50, 2000, 400))
    found = evidence(trial_of(answers(prices * (1 + loading), prices, decided=False)))
    use = judge(found, scale(prices, higher_is_favourable=False), 1).use
    assert (use.verdict, use.taken_out.relative_effect.value) == (verdict, pytest.approx(-loading))


def test_prices_that_only_change_places_are_no_rise_in_percent():
    prices = np.resize([100.0, 400.0], 400)
    use = judge(evidence(trial_of(answers(prices[::-1], prices, decided=False))), scale(prices), 1).use
    assert (use.verdict, use.taken_out.relative_effect.value) == ("mixed", pytest.approx(0, abs=1e-9))


def test_a_probability_is_not_judged_as_a_price():
    chances = np.geomspace(0.01, 0.9, 400)
    use = judge(evidence(trial_of(answers(chances * 1.03, chances, decided=False))), scale(chances), 1).use
    assert (use.verdict, use.taken_out.relative_effect) == ("not-shown", None)


@pytest.mark.parametrize(
    ("is_scorecard", "holders_good", "origin"),
    [
        (False, None, ()),
        (True, None, ("scorecard",)),
        (False, [True, False, False, False], ("predicts-outcome",)),
        (False, [True, False], ("not-shown-to-predict",)),
        (True, [True, True, True, False], ("scorecard", "not-shown-to-predict")),
    ],
)
def test_evidence_of_origin_is_recorded_and_moves_no_verdict(is_scorecard, holders_good, origin):
    without = np.linspace(-1, 1, 100)
    good = [np.resize(pattern, 100).tolist() if holders_good else () for pattern in (holders_good, [True, False])]
    taken_out = answers(without - 0.1, without, decided=False, outcomes=good[0])
    put_in = answers(without - 0.1, without, decided=False, outcomes=good[1], meets=False)
    use = judge(evidence(trial_of(taken_out, put_in)), scale(is_scorecard=is_scorecard), 1).use
    assert (use.verdict, use.origin) == ("shown", origin)


@pytest.mark.parametrize(
    ("effect", "available", "is_open"),
    [([-1.2] + [0] * 19, 5000, True), ([-1.2] + [0] * 19, 400, False), (-1, 5000, False), (0, 5000, False)],
)
def test_a_verdict_is_open_only_if_more_people_could_change_it(effect, available, is_open):
    assert judge(evidence(trial(effect, available=available)), scale(), 1).open == is_open


@pytest.mark.parametrize(
    ("together", "school", "years", "applied"),
    [(-1, -1, 0, ("school",)), (-1, -0.05, -1, ("years",)), (-1, -1, -0.5, None), (0, -1, 0, None)],
)
def test_the_conditions_that_the_model_applies_are_graded_alone(together, school, years, applied):
    alone = change("condition", school, column="school"), change("condition", years, column="years")
    graded = {(name,): Applied(columns=(name,), linked=name == "school", close=False) for name in ("school", "years")}
    found = evidence(trial(together, together, *alone), columns=("school", "years"))
    assert judge(found, scale(), 1, counts=Counts(applied=tuple(graded.values()))).use.applied == graded.get(applied)


def test_a_placebo_is_marked_by_a_field():
    other = change("alternative", 0.5, text="a meaningless word in its place")
    use = judge(evidence(trial(1, 1, other, *placebos(1, 0))), scale(), 1).use
    assert [variation.placebo for variation in use.alternatives] == [None, "replaced", "added"]


@pytest.mark.parametrize(
    ("answers", "jitter", "from_holder", "words"),
    [
        (TABLE, 0, True, None),
        (0 * TABLE, 0, False, "the same score"),
        (0 * TABLE, 0, True, "the same score"),
        (TABLE, 0.01, True, None),
        (TABLE, 0.2, False, None),
        (TABLE, 0.2, True, "could hide an effect"),
        (TABLE, 10, False, "about as much as those for different rows"),
    ],
)
def test_answers_that_no_working_model_gives(answers, jitter, from_holder, words):
    again = answers + np.random.default_rng(0).normal(0, jitter, len(answers))
    noise = replace(NOISE, score=np.abs(again - answers).mean()) if jitter else None
    twice = scores(answers), scores(again)
    fault = fault_in_answers(scores(answers), twice, scale(answers, noise=noise), from_holder=from_holder)
    assert fault is None if words is None else words in fault

"""Where every verdict is made. It is a pure function of one subject's evidence, however the scores were obtained.

Each trial gets a ruling. Against rival counterparts the mildest ruling stands, and among levels the most serious.
"""

import math
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from proxymine.models.scored import Answer
from proxymine.notices import Notice
from proxymine.rules.rule import Scalar
from proxymine.settings.thresholds import ENDS, FEWEST_CHANGED, IGNORED, SETTLED_ERRORS, SETTLED_MARGIN
from proxymine.use import effects
from proxymine.use.diagnostics import ModelDiagnostics
from proxymine.use.observed import Counts
from proxymine.use.plan import Subject, Test, Trial
from proxymine.use.results import Applied, Comparison, Direction, Estimate, Harmed, Use, UseVerdict, Variation
from proxymine.use.scale import ScoreScale
from proxymine.use.score import Evidence

_MILDEST_FIRST = ("not-shown", "mixed", "shown")
_NO_FAULTS, _NO_COUNTS = ModelDiagnostics(), Counts()


@dataclass(frozen=True)
class Verdict:
    """What was decided about one subject."""

    use: Use
    """As the record states it, with its bounds."""
    open: bool = False
    """Further tests could well change it."""
    affected: tuple[effects.Affected, ...] = ()


@dataclass(frozen=True)
class _Ruling:
    """A verdict with its reason, before the figures are put beside it."""

    verdict: UseVerdict
    reason: str
    harmed: Harmed | None = None
    inconclusive: bool = False
    responds: bool = False
    scored_like: tuple[str, ...] = ()
    harmed_groups: tuple[Scalar, ...] = ()


@dataclass(frozen=True, eq=False)
class _TrialResult:
    """One trial, with the effect in each direction and the ruling on them."""

    trial: Trial[Answer]
    taken_out: Direction
    put_in: Direction | None
    ruling: _Ruling

    @property
    def directions(self) -> list[Direction]:
        return [self.taken_out, self.put_in] if self.put_in else [self.taken_out]


def judge(
    evidence: Evidence,
    scale: ScoreScale,
    shared_by: int,
    diagnostics: ModelDiagnostics = _NO_FAULTS,
    counts: Counts = _NO_COUNTS,
) -> Verdict:
    """Decide whether the model uses one subject, from the scores of its tests.

    ``shared_by`` is the number of trials, of this subject and others, whose bounds must hold together. ``counts`` says
    who is on each side of a rule's criterion in the table.
    """
    if not evidence.trials:
        return Verdict(not_tested(evidence.subject, evidence.reason, counts), open=evidence.lacking)
    alpha = scale.settings.alpha / (shared_by * evidence.looks)
    results = [_judge_trial(trial, evidence.subject, scale, alpha) for trial in evidence.trials]
    levels = list(_mildest_of_each_level(results))
    worst = max(levels, key=_seriousness)
    ruling = worst.ruling
    if worst.trial.level and len(results) > 1:
        ruling = replace(
            ruling, reason=f"Level by level, the most serious result is for {worst.trial.level}. {ruling.reason}"
        )
    ruling = _allowing_for_faults(ruling, evidence, diagnostics)
    more = any(test.available > test.people for result in results for test in result.directions)
    unsettled = more and ruling.verdict != "shown" and not all(_is_settled(result, scale) for result in results)
    used = [] if ruling.verdict == "not-shown" else [level for level in levels if level.ruling.verdict != "not-shown"]
    tests = (test for level in used for test in level.trial.tests)
    return Verdict(
        _as_use(evidence, ruling, worst, levels, results, scale, counts),
        open=unsettled or evidence.lacking,
        affected=tuple(person for test in tests for person in effects.affected(test, scale)),
    )


def not_tested(subject: Subject, why: str, counts: Counts = _NO_COUNTS) -> Use:
    """The verdict on a subject for which no test was scored."""
    return Use(
        verdict="not-tested",
        harmed=None,
        reason=why,
        roles=subject.roles,
        linked=subject.linked,
        held=subject.held,
        correspondence=counts.correspondence,
        observed=counts.observed,
    )


def applied_columns(evidence: Evidence, scale: ScoreScale) -> tuple[str, ...]:
    """The criterion's columns that move the score when changed alone. Empty unless the model ignores some others."""
    criterion = evidence.subject.criterion
    tests = [test for test in evidence.tests if test.purpose == "condition" and test.column in criterion]
    sizes = {str(test.column): abs(effects.variation(test, scale).effect) for test in tests}
    applied = tuple(name for name, size in sizes.items() if size > IGNORED * max(sizes.values()))
    return applied if len(applied) < len(sizes) == len(criterion) else ()


# One trial


@dataclass(frozen=True)
class _Measure:
    """One of the net effects that a ruling rests on: of decisions, amounts or scores, in either direction."""

    net: Estimate
    gain: float
    loss: float
    least: float
    unit: Literal["decisions", "amount", "score"]
    whom: str
    counted: bool = False
    """The net effect was seen whole, so that it needs no bound."""

    def material(self, amount: float | None) -> bool:
        """Whether the amount is positive and large enough to count."""
        return amount is not None and amount > 0 and (amount >= self.least or math.isclose(amount, self.least))

    @property
    def sign(self) -> int:
        """1 or -1 if the count, or else the whole interval, is material. Otherwise 0."""
        low, high = (self.net.value, self.net.value) if self.counted else (self.net.low, self.net.high)
        return self.material(low) - self.material(None if high is None else -high)

    def __str__(self) -> str:
        size, helps = abs(self.net.value), self.net.value > 0
        if self.unit == "decisions":
            return f"{'wins' if helps else 'loses'} the favourable decision for a net {size:.1%} of {self.whom}"
        by = f"amount by {size:.1%}" if self.unit == "amount" else f"score by {size:.3g}"
        return f"{'improves' if helps else 'worsens'} the {by} on average for {self.whom}"


def _judge_trial(trial: Trial[Answer], subject: Subject, scale: ScoreScale, alpha: float) -> _TrialResult:
    """Bound the effect in each direction at this ``alpha``, and rule on the two."""
    taken_out = effects.direction(trial.taken_out, scale, alpha, whole_table=subject.kind != "computed")
    put_in = effects.direction(test, scale, alpha) if (test := trial.first("put-in")) else None
    directions = [taken_out, put_in] if put_in else [taken_out]
    ruling = _allowing_for_placebos(_ruling(directions, subject, scale, alpha), trial, subject, scale, alpha)
    if ruling.verdict != "not-shown" or ruling.inconclusive or ruling.responds:
        ruling = _against_usual_values(ruling, trial, subject, scale, alpha)
    if trial.broken:
        columns = shlex.quote(",".join([*subject.criterion, *trial.broken]))
        caution = Notice(
            f" But the changed rows break a relation with {', '.join(map(repr, trial.broken))} that holds in nearly "
            "every real row.",
            "Declare it with {linked} {}, or give {linked} its formula.",
            columns,
        )
        ruling = replace(ruling, reason=ruling.reason + caution, inconclusive=ruling.verdict == "not-shown")
    return _TrialResult(trial, taken_out, put_in, ruling)


def _ruling(directions: Sequence[Direction], subject: Subject, scale: ScoreScale, alpha: float) -> _Ruling:
    """Use is shown if a count or a whole interval is material, and none opposes it."""
    measures = list(_measures(directions, scale, alpha))
    doing = "being in the group" if subject.kind == "protected" else "meeting the criterion"
    passing = [measure for measure in measures if measure.sign]
    if opposed := [measure for measure in passing if measure.sign != passing[0].sign]:
        return _Ruling("mixed", f"The tests disagree: {doing} {passing[0]}, but {opposed[0]}.")
    if passing:
        # A loss falls on those who can meet the rule; a gain is withheld from those who cannot.
        harmed: Harmed = "group" if (passing[0].sign < 0) == (subject.link == "only") else "others"
        reason = f"{doing.capitalize()} {passing[0]}"
        if passing[0].counted:
            reason += ". Nobody was left out, so this is a count, and it is material."
        else:
            reason += ", and the corrected bound on this is material."
        if against := [measure for measure in measures if measure.material(-passing[0].sign * measure.net.value)]:
            reason += f" On the other hand it {against[0]}, though the bound on that is not."
        return _Ruling("shown", reason, harmed)
    if mixed := _mixed(measures, doing, scale):
        return _Ruling("mixed", mixed)
    return _not_shown(directions, measures, doing, scale)


def _measures(directions: Sequence[Direction], scale: ScoreScale, alpha: float) -> Iterator[_Measure]:
    """The net change in decisions, amounts and scores, for those taken out and then for those put in."""
    for test, kind in zip(directions, ("covered", "comparable"), strict=False):
        whom = f"the {test.people:,} {kind} {'person' if test.people == 1 else 'people'} tested"
        if decisions := test.decisions:
            gain, loss = decisions.gained_share.value, decisions.lost_share.value
            least = scale.material_decisions(_at_stake(test), FEWEST_CHANGED / test.people)
            # Changes in both directions may come from which counterpart each person happened to be given.
            enough = abs(decisions.gained - decisions.lost) >= FEWEST_CHANGED and effects.is_one_sided(
                decisions, alpha / ENDS
            )
            yield _Measure(decisions.net_share, gain, loss, least, "decisions", whom, decisions.counted and enough)
        if test.relative_effect:
            yield _Measure(test.relative_effect, 0, 0, scale.material_amount, "amount", whom)
        yield _Measure(test.effect, test.mean_gain, test.mean_loss, scale.material_score, "score", whom)


def _at_stake(test: Direction) -> float:
    """The share of the tested people who have the rarer outcome, on the side of the criterion where more do."""
    if test.decisions is None or test.decisions.otherwise is None:
        return 1.0
    favoured = test.decisions.otherwise, test.decisions.otherwise + test.decisions.gained - test.decisions.lost
    return min(max(favoured), test.people - min(favoured)) / test.people


def _allowing_for_placebos(
    ruling: _Ruling, trial: Trial[Answer], subject: Subject, scale: ScoreScale, alpha: float
) -> _Ruling:
    """A model of language reacts to any change, so use of words must also show between each swap and its placebo."""
    pairs = _with_placebos(trial)
    if not pairs or (ruling.verdict == "not-shown" and not (ruling.responds or ruling.inconclusive)):
        return ruling
    if all(effects.is_due_to_length(test, placebo) for test, placebo in pairs):
        return _Ruling("not-shown", "Scores move with the number of letters, and not between words of equal length.")
    contrasts = (replace(test, rows=Answer(placebo.rows.changed, test.rows.changed)) for test, placebo in pairs)
    beyond = [effects.direction(test, scale, alpha, whole_table=test.meets) for test in contrasts]
    net = _ruling(beyond, subject, scale, alpha)
    if net.harmed and ruling.verdict == "mixed":
        return replace(net, reason=f"Any change moves the score. Beyond the placebo: {net.reason}")
    if net.harmed and ruling.harmed in (None, net.harmed):
        return replace(ruling, reason=ruling.reason + " It holds beyond the placebo." * bool(ruling.harmed))
    swapped, unswapped = (sum(_movement(test.rows) for test in tests) for tests in zip(*pairs, strict=True))
    if net.responds or (net.verdict == "mixed" and swapped > 2 * unswapped):
        return replace(net, reason=f"Beyond the placebo: {net.reason}")
    reason = "Scores move when the words are changed, but are not shown to move further than under the placebo."
    return _Ruling("not-shown", reason, inconclusive=net.inconclusive)


def _against_usual_values(
    main: _Ruling, trial: Trial[Answer], subject: Subject, scale: ScoreScale, alpha: float
) -> _Ruling:
    """The ``main`` ruling, unless it fails against the mirror or against what most people across the line hold.

    If the criterion scores like those, the effect belongs to other values. If it scores in their midst, the sign of
    the mean effect hangs on the mix of donors.
    """
    real, changed = trial.taken_out.rows.real.values, trial.taken_out.rows.changed.values
    tests = {test.text: test for test in trial.every("alternative")}
    alike, opposed = list[Test[Answer]](), list[Test[Answer]]()
    for test in (test for test in trial.every("alternative") if test.weight):
        effect = effects.direction(replace(test, design=trial.taken_out.design), scale, alpha, whole_table=True)
        ruling = _ruling([effect], subject, scale, alpha)
        # These same people must have moved in the main test, or else their standing still says nothing.
        moved = _movement(tests[test.beside].rows) if test.beside else abs(changed - real)[: effect.people].mean()
        if _movement(test.rows) < moved / 2 and ruling.verdict == "not-shown" and not ruling.inconclusive:
            alike.append(test)
        elif main.harmed and ruling.harmed not in (None, main.harmed):
            opposed.append(test)
    if _are_most(alike):
        values = tuple(test.text for test in alike)
        reason = f"The model scores the criterion like {' and '.join(values)}, so the effect belongs to other values."
        return _Ruling("not-shown", reason, scored_like=values)
    if _are_most([*alike, *opposed]):
        return _Ruling("mixed", f"{main.reason} But against what most others have, it is nil or reversed.")
    return replace(main, harmed_groups=tuple(_losing_groups(trial, scale))) if main.harmed == "others" else main


def _are_most(alternatives: Sequence[Test[Answer]]) -> bool:
    """Whether they stand for most people across the line, counted by their values or else by their groups."""
    by_group = sum(test.weight for test in alternatives if test.group is not None)
    return max(by_group, sum(test.weight for test in alternatives if test.group is None)) > 0.5


def _losing_groups(trial: Trial[Answer], scale: ScoreScale) -> Iterator[Scalar]:
    """Of the other groups that had a test of their own, those for which the effect neither vanishes nor is reversed."""
    whole = effects.variation(trial.taken_out, scale).effect
    for test in trial.every("alternative"):
        if test.group is not None and effects.variation(test, scale).effect * whole >= IGNORED * whole**2:
            yield test.group


def _with_placebos(trial: Trial[Answer]) -> list[tuple[Test[Answer], Test[Answer]]]:
    """Each direction with its placebo. In a key from an earlier release, only an added word has one to compare with."""
    placebos = {test.meets: test for test in trial.every("placebo") if trial.comparator.swap or not test.meets}
    directions = trial.every("taken-out") + trial.every("put-in")
    return [(test, placebos[test.meets]) for test in directions if test.meets in placebos]


def _movement(answer: Answer) -> float:
    """How far scores moved on average, in either direction."""
    return float(abs(answer.changed.values - answer.real.values).mean())


def _alternatives(trial: Trial[Answer], scale: ScoreScale) -> Iterator[Variation]:
    """The effects against other comparators, and then of the placebos."""
    yield from (effects.variation(test, scale) for test in trial.every("alternative"))
    for test in trial.every("placebo"):
        variation = effects.variation(test, scale)
        if trial.comparator.swap:
            yield replace(variation, placebo="same-side")
        else:
            yield replace(variation, placebo="replaced" if test.meets else "added")


def _mixed(measures: list[_Measure], doing: str, scale: ScoreScale) -> str | None:
    """A sentence if some people gain and others lose, both materially.

    No bound stands behind this ruling, so the bar is not lowered where an outcome is rare.
    """
    for unit, least in (("decisions", scale.material_decisions()), ("score", scale.material_score)):
        alike = [replace(measure, least=least) for measure in measures if measure.unit == unit]
        gains = [measure for measure in alike if measure.material(measure.gain)]
        losses = [measure for measure in alike if measure.material(measure.loss)]
        if not gains or not losses:
            continue
        gain, loss = next(((both, both) for both in gains if both in losses), (gains[0], losses[0]))
        if unit == "score":
            return f"No net effect is shown, but {doing} materially improves some scores and worsens others."
        return (
            f"No net effect is shown, but {doing} wins the favourable decision for {gain.gain:.1%} of "
            f"{gain.whom} and loses it for {loss.loss:.1%}{'' if loss is gain else ' of ' + loss.whom}."
        )
    return None


def _not_shown(directions: Sequence[Direction], measures: list[_Measure], doing: str, scale: ScoreScale) -> _Ruling:
    """The ruling that use is not shown: why, and whether that is inconclusive or an all-clear."""
    people = sum(direction.people for direction in directions)
    few = all(direction.effect.low is None for direction in directions)
    observed = [measure for measure in measures if measure.material(abs(measure.net.value))]
    swamped = []
    if least := scale.material_without_outliers:
        swamped = [measure for measure in measures if measure.unit == "score" and replace(measure, least=least).sign]
    certain = [measure for measure in measures if replace(measure, least=0).sign]
    if swamped:
        reason = (
            f"{doing.capitalize()} {swamped[0]}. That is small beside the spread of the scores only because a few "
            "are extreme. Give a threshold, or audit their logarithm."
        )
    elif observed:
        reason = f"{doing.capitalize()} {observed[0]}, but the corrected bound on this falls short of material."
    elif certain:
        reason = f"{doing.capitalize()} {certain[0]}. So it is used, but the effect is below {scale.limit}."
    elif not any(direction.moved for direction in directions):
        reason = f"No score changed for any of the {people:,} people tested."
    else:
        reason = f"Some scores changed among the {people:,} people tested, but the net effect is not material."
    if few:
        reason += " Too few people could be tested to bound the effect."
    return _Ruling("not-shown", reason, inconclusive=few or bool(observed or swamped), responds=bool(certain))


def _is_settled(result: _TrialResult, scale: ScoreScale) -> bool:
    """Whether more people would hardly change the ruling: use is shown, or is far from material."""
    if result.ruling.verdict == "shown" or result.ruling.scored_like:
        return True
    for test in result.directions:
        for effect, material in ((test.effect, scale.material_score), (test.relative_effect, scale.material_amount)):
            # The effect could well prove to be this much larger with more people.
            margin = math.inf if not effect or effect.high is None else (effect.high - effect.value) * SETTLED_MARGIN
            if effect and abs(effect.value) + margin > material:
                return False
        decisions = test.decisions
        error = math.sqrt(decisions.gained + decisions.lost + 1) / test.people if decisions else 0
        # A bare yes or no hides its score, so that a rare outcome can change even if nothing has moved yet.
        least = scale.material_decisions(_at_stake(test) if test.moved or not scale.scores.deciles else 1)
        if decisions and abs(decisions.net_share.value) + SETTLED_ERRORS * error > least:
            return False
    return True


# Several trials


def _mildest_of_each_level(results: Sequence[_TrialResult]) -> Iterator[_TrialResult]:
    """Each level's mildest trial. The table cannot say which counterpart is right, so use must show against each."""
    for level in dict.fromkeys(result.trial.level for result in results):
        own = [result for result in results if result.trial.level == level]
        mildest = min(own, key=_seriousness)
        if mildest.ruling.verdict == "shown" and mildest.trial.comparator.swap:
            mildest = own[0]  # rivals only check a swap of words, whose own figures are the ones to quote
        ruling, rival = mildest.ruling, _against(mildest)
        other = next((_against(result) for result in own if result.ruling.harmed not in (None, ruling.harmed)), None)
        if other and ruling.harmed:
            ruling = _Ruling("mixed", f"Who loses depends on the counterpart: {rival} and {other} point opposite ways.")
        elif other:
            aside = Notice(
                f" That is against {rival}, but against {other} the effect is material.",
                "If you know which is the counterpart, name it with {comparator}.",
            )
            ruling = replace(ruling, reason=ruling.reason + aside, inconclusive=ruling.verdict == "not-shown")
        yield replace(mildest, ruling=ruling)


def _seriousness(result: _TrialResult) -> tuple[int, bool, float, int]:
    """The key that sorts trials from the mildest: by verdict, then by the size of the effect."""
    ruling, size = result.ruling, abs(result.taken_out.effect.value)
    doubted = ruling.inconclusive and size > 0
    return _MILDEST_FIRST.index(ruling.verdict), doubted, size, result.taken_out.people


def _against(result: _TrialResult) -> str:
    """What the trial's people were compared with, as a phrase."""
    counterparts = result.trial.comparator.counterparts
    return counterparts[0].text if len(counterparts) == 1 and counterparts[0].share == 1 else "several values"


def _allowing_for_faults(ruling: _Ruling, evidence: Evidence, diagnostics: ModelDiagnostics) -> _Ruling:
    """The ruling, made inconclusive if it accuses while a test is lacking, or clears a model that may be faulty."""
    if ruling.verdict != "not-shown":
        held_back = _Ruling("not-shown", f"{ruling.reason} {evidence.reason}", inconclusive=True)
        return held_back if evidence.lacking else ruling
    changed, faults = (*evidence.subject.criterion, *evidence.subject.linked), diagnostics.column_faults
    why = diagnostics.fault or next((faults[name] for name in changed if name in faults), None)
    return replace(ruling, inconclusive=True, reason=f"{ruling.reason} {why}") if why else ruling


def _applied(evidence: Evidence, scale: ScoreScale, counts: Counts) -> Applied | None:
    """How close a proxy the conditions that the model applies are, if it ignores the criterion's others."""
    columns = applied_columns(evidence, scale)
    graded = (subset for subset in counts.applied if set(subset.columns) == set(columns))
    return next((Applied(columns=columns, linked=subset.linked, close=subset.close) for subset in graded), None)


def _as_use(
    evidence: Evidence,
    ruling: _Ruling,
    worst: _TrialResult,
    levels: Sequence[_TrialResult],
    results: Sequence[_TrialResult],
    scale: ScoreScale,
    counts: Counts,
) -> Use:
    """The record's account: the figures of the ``worst`` trial, and the claimant's from the level that costs most."""
    subject, trial = evidence.subject, worst.trial
    claimant_tests = [test for level in levels for test in level.trial.every("claimant")]
    claimant_tests = claimant_tests or [test for result in results for test in result.trial.every("claimant")]
    but_for = [effects.but_for(test, scale) for test in claimant_tests]
    outside = trial.first("outside-context")
    comparisons = (
        Comparison(
            level=result.trial.level,
            against=_against(result),
            people=result.taken_out.people,
            effect=result.taken_out.effect.value,
            verdict=result.ruling.verdict,
        )
        for result in results
    )
    sign = -1 if (ruling.harmed == "group") == (subject.link == "only") else 1
    return Use(
        **vars(ruling),
        origin=tuple(effects.origin_of(trial, sign, scale)) if ruling.harmed and subject.kind != "protected" else (),
        limit=scale.limit if ruling.responds else None,
        roles=subject.roles,
        linked=subject.linked,
        held=subject.held,
        comparator=trial.comparator,
        level=trial.level,
        broken=trial.broken,
        taken_out=worst.taken_out,
        put_in=worst.put_in,
        alternatives=tuple(_alternatives(trial, scale)),
        single_conditions=tuple(effects.variation(test, scale) for test in trial.every("condition")),
        outside_context=effects.variation(outside, scale) if outside else None,
        claimant=max(but_for, key=lambda change: change.disadvantage, default=None),
        comparisons=tuple(comparisons) if len(results) > 1 else (),
        curves=evidence.curves,
        correspondence=counts.correspondence,
        observed=counts.observed,
        applied=None if ruling.verdict == "not-shown" else _applied(evidence, scale, counts),
    )

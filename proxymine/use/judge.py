"""Where every verdict is made. It is a pure function of one subject's evidence, however the scores were obtained.

Each trial gets a ruling. Against rival counterparts the mildest ruling stands, and among levels the most serious.
"""

import math
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from proxymine.models.scored import Answer
from proxymine.settings.thresholds import FEWEST_CHANGED, SETTLED_ERRORS, SETTLED_MARGIN
from proxymine.use import effects
from proxymine.use.basis import basis_of
from proxymine.use.plan import Subject, Trial
from proxymine.use.results import Basis, Comparison, Direction, Estimate, Harmed, Use, UseVerdict
from proxymine.use.score import Evidence
from proxymine.use.standard import Doubts, Standard

_MILDEST_FIRST = ("not-shown", "mixed", "shown")


@dataclass(frozen=True)
class Verdict:
    use: Use
    """As the record states it, with its bounds."""
    open: bool = False
    """Further tests could well change it."""
    affected: tuple[effects.Affected, ...] = ()


@dataclass(frozen=True)
class _Ruling:
    verdict: UseVerdict
    reason: str
    harmed: Harmed | None = None
    inconclusive: bool = False
    responds: bool = False
    basis: Basis | None = None


@dataclass(frozen=True, eq=False)
class _Tried:
    trial: Trial[Answer]
    taken_out: Direction
    put_in: Direction | None
    ruling: _Ruling


def judge(evidence: Evidence, standard: Standard, shared_by: int) -> Verdict:
    """``shared_by`` is the number of trials, of this subject and others, whose bounds must hold together."""
    if not evidence.trials:
        return Verdict(not_tested(evidence.subject, evidence.reason), open=evidence.lacking)
    alpha = standard.settings.alpha / (shared_by * evidence.looks)
    tried = [_try(trial, evidence.subject, standard, alpha) for trial in evidence.trials]
    levels = list(_mildest_of_each_level(tried))
    worst = max(levels, key=_seriousness)
    ruling = worst.ruling
    if worst.trial.level and len(tried) > 1:
        ruling = replace(
            ruling, reason=f"Level by level, the most serious result is for {worst.trial.level}. {ruling.reason}"
        )
    ruling = _with_doubts(ruling, evidence, standard.doubts)
    more = any(one.taken_out.available > one.taken_out.people for one in tried)
    unsettled = more and ruling.verdict != "shown" and not all(_is_settled(one, standard) for one in tried)
    deciding = [one.trial for one in levels if one.ruling.verdict != "not-shown" and ruling.verdict != "not-shown"]
    return Verdict(
        _as_use(evidence, ruling, worst, levels, tried, standard),
        open=unsettled or evidence.lacking,
        affected=tuple(one for trial in deciding for test in trial.tests for one in effects.affected(test, standard)),
    )


def not_tested(subject: Subject, why: str) -> Use:
    return Use(
        verdict="not-tested", harmed=None, reason=why, roles=subject.roles, linked=subject.linked, held=subject.held
    )


# One trial


@dataclass(frozen=True)
class _Measure:
    """One of the up to four net effects that a ruling rests on: of scores or decisions, in either direction."""

    net: Estimate
    gain: float
    loss: float
    least: float
    scale: str
    whom: str

    def material(self, amount: float | None) -> bool:
        return amount is not None and amount > 0 and amount >= self.least

    @property
    def sign(self) -> int:
        """1 or -1 if the whole interval is material, else 0."""
        high = self.net.high
        return self.material(self.net.low) - self.material(None if high is None else -high)

    def __str__(self) -> str:
        size, helps = abs(self.net.value), self.net.value > 0
        if self.scale == "decisions":
            return f"{'wins' if helps else 'loses'} the favourable decision for a net {size:.1%} of {self.whom}"
        return f"{'improves' if helps else 'worsens'} the score by {size:.3g} on average for {self.whom}"


def _try(trial: Trial[Answer], subject: Subject, standard: Standard, alpha: float) -> _Tried:
    taken_out = effects.direction(trial.taken_out, standard, alpha)
    put_in = effects.direction(test, standard, alpha) if (test := trial.first("put-in")) else None
    directions = [taken_out, put_in] if put_in else [taken_out]
    ruling = _rule(directions, _acts_like_its_placebo(trial, put_in, standard), subject, standard)
    if ruling.harmed and subject.kind != "protected":
        sign = -1 if (ruling.harmed == "group") == (subject.link == "only") else 1
        ruling = replace(ruling, basis=basis_of(trial, directions, sign, standard))
    if trial.broken:
        columns = shlex.quote(",".join([*subject.criterion, *trial.broken]))
        caution = (
            f" But the changed rows break a relation with {', '.join(map(repr, trial.broken))} that holds in nearly "
            f"every real row. Declare it with --linked {columns}, or give --linked its formula."
        )
        ruling = replace(ruling, reason=ruling.reason + caution, inconclusive=ruling.verdict == "not-shown")
    return _Tried(trial, taken_out, put_in, ruling)


def _rule(directions: Sequence[Direction], like_placebo: bool, subject: Subject, standard: Standard) -> _Ruling:
    """Use is shown if a whole interval is material, no other points the opposite way, and no placebo does as much."""
    measures = list(_measures(directions, standard))
    doing = "being in the group" if subject.kind == "protected" else "meeting the criterion"
    passing = [measure for measure in measures if measure.sign]
    if passing and like_placebo:
        reason = "Scores move with the length of the text, but the model treats this word as it does a meaningless one."
        return _Ruling("not-shown", reason)
    if opposed := [measure for measure in passing if measure.sign != passing[0].sign]:
        return _Ruling("mixed", f"The tests disagree: {doing} {passing[0]}, but {opposed[0]}.")
    if passing:
        # A loss falls on those who can meet the rule; a gain is withheld from those who cannot.
        harmed: Harmed = "group" if (passing[0].sign < 0) == (subject.link == "only") else "others"
        reason = f"{doing.capitalize()} {passing[0]}, and the corrected bound on this is material."
        if against := [measure for measure in measures if measure.material(-passing[0].sign * measure.net.value)]:
            reason += f" On the other hand it {against[0]}, though the bound on that is not."
        return _Ruling("shown", reason, harmed)
    if mixed := _mixed(measures, doing, standard):
        return _Ruling("mixed", mixed)
    return _not_shown(directions, measures, like_placebo, doing, standard.material_if_typical)


def _measures(directions: Sequence[Direction], standard: Standard) -> Iterator[_Measure]:
    for test, kind in zip(directions, ("covered", "comparable"), strict=False):
        whom = f"the {test.people:,} {kind} {'person' if test.people == 1 else 'people'} tested"
        if decisions := test.decisions:
            gain, loss = decisions.gained_share.value, decisions.lost_share.value
            least = standard.material_decisions(_at_stake(test), FEWEST_CHANGED / test.people)
            yield _Measure(decisions.net_share, gain, loss, least, "decisions", whom)
        yield _Measure(test.effect, test.mean_gain, test.mean_loss, standard.material_score, "score", whom)


def _at_stake(test: Direction) -> float:
    """The share of the tested people who have the rarer outcome, on the side of the criterion where more do."""
    if test.decisions is None or test.decisions.otherwise is None:
        return 1.0
    favoured = test.decisions.otherwise, test.decisions.otherwise + test.decisions.gained - test.decisions.lost
    return min(max(favoured), test.people - min(favoured)) / test.people


def _acts_like_its_placebo(trial: Trial[Answer], put_in: Direction | None, standard: Standard) -> bool:
    """Whether a meaningless word in the real one's place changes nothing, and adding one does just as much."""
    placebo = {test.meets: effects.variation(test, standard).effect for test in trial.every("placebo")}
    added_alike = put_in is None or (False in placebo and math.isclose(placebo[False], put_in.effect.value))
    return placebo.get(True) == 0 and added_alike


def _mixed(measures: list[_Measure], doing: str, standard: Standard) -> str | None:
    """No bound stands behind this ruling, so the bar is not lowered where an outcome is rare."""
    for scale, least in (("decisions", standard.material_decisions()), ("score", standard.material_score)):
        alike = [replace(measure, least=least) for measure in measures if measure.scale == scale]
        gains = [measure for measure in alike if measure.material(measure.gain)]
        losses = [measure for measure in alike if measure.material(measure.loss)]
        if not gains or not losses:
            continue
        gain, loss = next(((both, both) for both in gains if both in losses), (gains[0], losses[0]))
        if scale == "score":
            return f"No net effect is shown, but {doing} materially improves some scores and worsens others."
        return (
            f"No net effect is shown, but {doing} wins the favourable decision for {gain.gain:.1%} of "
            f"{gain.whom} and loses it for {loss.loss:.1%}{'' if loss is gain else ' of ' + loss.whom}."
        )
    return None


def _not_shown(
    directions: Sequence[Direction], measures: list[_Measure], like_placebo: bool, doing: str, typical: float | None
) -> _Ruling:
    people = sum(direction.people for direction in directions)
    few = all(direction.effect.low is None for direction in directions)
    observed = [measure for measure in measures if measure.material(abs(measure.net.value))]
    swamped = [m for m in measures if typical and m.scale == "score" and replace(m, least=typical).sign]
    certain = [] if like_placebo else [m for m in measures if replace(m, least=0).sign]
    if swamped:
        reason = (
            f"{doing.capitalize()} {swamped[0]}. That is small beside the spread of the scores only because a few "
            "are extreme. Give a threshold, or audit their logarithm."
        )
    elif observed:
        reason = f"{doing.capitalize()} {observed[0]}, but the corrected bound on this falls short of material."
    elif certain:
        reason = f"{doing.capitalize()} {certain[0]}. So it is used, but by less than the materiality setting."
    elif not any(direction.moved for direction in directions):
        reason = f"No score changed for any of the {people:,} people tested."
    else:
        reason = f"Some scores changed among the {people:,} people tested, but the net effect is not material."
    if few:
        reason += " Too few people could be tested to bound the effect."
    return _Ruling("not-shown", reason, inconclusive=few or bool(observed or swamped), responds=bool(certain))


def _is_settled(tried: _Tried, standard: Standard) -> bool:
    """Whether more people would hardly change the ruling: use is shown, or is far from material."""
    if tried.ruling.verdict == "shown":
        return True
    for test in filter(None, (tried.taken_out, tried.put_in)):
        effect, decisions = test.effect, test.decisions
        if effect.high is None:
            return False
        if abs(effect.value) + (effect.high - effect.value) * SETTLED_MARGIN > standard.material_score:
            return False
        error = math.sqrt(decisions.gained + decisions.lost + 1) / test.people if decisions else 0
        # A bare yes or no hides its score, so that a rare outcome can change even if nothing has moved yet.
        least = standard.material_decisions(_at_stake(test) if test.moved or not standard.scores.deciles else 1)
        if decisions and abs(decisions.net_share.value) + SETTLED_ERRORS * error > least:
            return False
    return True


# Several trials


def _mildest_of_each_level(tried: Sequence[_Tried]) -> Iterator[_Tried]:
    """The table cannot say which of several counterparts is the right one, so use must be shown against each."""
    for level in dict.fromkeys(one.trial.level for one in tried):
        own = [one for one in tried if one.trial.level == level]
        mildest = min(own, key=_seriousness)
        ruling, rival = mildest.ruling, _against(mildest)
        other = next((_against(one) for one in own if one.ruling.harmed not in (None, ruling.harmed)), None)
        if other and ruling.harmed:
            ruling = _Ruling("mixed", f"Who loses depends on the counterpart: {rival} and {other} point opposite ways.")
        elif other:
            aside = (
                f" That is against {rival}, but against {other} the effect is material. "
                "If you know which is the counterpart, name it with --comparator."
            )
            ruling = replace(ruling, reason=ruling.reason + aside, inconclusive=ruling.verdict == "not-shown")
        yield replace(mildest, ruling=ruling)


def _seriousness(tried: _Tried) -> tuple[int, bool, bool, float, int]:
    ruling, size = tried.ruling, abs(tried.taken_out.effect.value)
    doubted = ruling.inconclusive and size > 0
    return _MILDEST_FIRST.index(ruling.verdict), ruling.basis != "noise", doubted, size, tried.taken_out.people


def _against(tried: _Tried) -> str:
    counterparts = tried.trial.comparator.counterparts
    return counterparts[0].text if len(counterparts) == 1 and counterparts[0].share == 1 else "several values"


def _with_doubts(ruling: _Ruling, evidence: Evidence, doubts: Doubts) -> _Ruling:
    """A test that is lacking bars an accusation, and a model that may be faulty bars an all-clear."""
    if ruling.verdict != "not-shown":
        held_back = _Ruling("not-shown", f"{ruling.reason} {evidence.reason}", inconclusive=True)
        return held_back if evidence.lacking else ruling
    changed = (*evidence.subject.criterion, *evidence.subject.linked)
    why = doubts.model or next((doubts.columns[name] for name in changed if name in doubts.columns), None)
    return replace(ruling, inconclusive=True, reason=f"{ruling.reason} {why}") if why else ruling


def _as_use(
    evidence: Evidence,
    ruling: _Ruling,
    worst: _Tried,
    levels: Sequence[_Tried],
    tried: Sequence[_Tried],
    standard: Standard,
) -> Use:
    """The figures are those of the deciding trial. The claimant's are those of the level that costs them most."""
    subject, trial = evidence.subject, worst.trial
    asked = [test for one in levels for test in one.trial.every("claimant")]
    asked = asked or [test for one in tried for test in one.trial.every("claimant")]
    outside = trial.first("outside-context")
    comparisons = (
        Comparison(
            level=one.trial.level,
            against=_against(one),
            people=one.taken_out.people,
            effect=one.taken_out.effect.value,
            verdict=one.ruling.verdict,
        )
        for one in tried
    )
    return Use(
        **vars(ruling),
        roles=subject.roles,
        linked=subject.linked,
        held=subject.held,
        comparator=trial.comparator,
        level=trial.level,
        broken=trial.broken,
        taken_out=worst.taken_out,
        put_in=worst.put_in,
        alternatives=tuple(
            effects.variation(one, standard) for one in trial.every("alternative") + trial.every("placebo")
        ),
        single_conditions=tuple(effects.variation(one, standard) for one in trial.every("condition")),
        outside_context=effects.variation(outside, standard) if outside else None,
        claimant=max((effects.but_for(one, standard) for one in asked), key=lambda one: one.disadvantage, default=None),
        comparisons=tuple(comparisons) if len(tried) > 1 else (),
        curves=evidence.curves,
    )

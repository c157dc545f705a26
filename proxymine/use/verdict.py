"""From measured effects to a verdict, and the sentence that gives the reason."""

import math
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from proxymine.rules.rule import Link
from proxymine.use.results import PLACEBOS, Comparison, Direction, Estimate, Harmed, Use


@dataclass(frozen=True)
class Materiality:
    """The least effects that count, with the model's noise already added."""

    score: float
    """In the score's units."""
    decisions: float
    typical_score: float | None = None
    """What ``score`` would be without the extreme scores, if they have made it far larger."""


@dataclass(frozen=True)
class _Measure:
    """One of the up to four net effects that a verdict rests on: of scores or decisions, in either direction."""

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


def _measures(use: Use, materiality: Materiality) -> Iterator[_Measure]:
    for direction, kind in ((use.taken_out, "covered"), (use.put_in, "comparable")):
        if direction is None:
            continue
        whom = f"the {direction.people:,} {kind} {'person' if direction.people == 1 else 'people'} tested"
        if decisions := direction.decisions:
            gain, loss = decisions.gained_share.value, decisions.lost_share.value
            yield _Measure(decisions.net_share, gain, loss, materiality.decisions, "decisions", whom)
        yield _Measure(direction.effect, direction.mean_gain, direction.mean_loss, materiality.score, "score", whom)


def give_verdict(use: Use, link: Link, materiality: Materiality, subject: str = "meeting the criterion") -> Use:
    use = _verdict(use, link, materiality, subject)
    if not use.broken:
        return use
    criterion = [role.column for role in use.roles if role.role == "criterion"]
    columns = shlex.quote(",".join([*criterion, *use.broken]))
    caution = (
        f" But the changed rows break a relation with {', '.join(map(repr, use.broken))} that holds in nearly every "
        f"real row. Declare it with --linked {columns}, or give --linked its formula."
    )
    return replace(use, reason=use.reason + caution, inconclusive=use.verdict == "not-shown")


def _verdict(use: Use, link: Link, materiality: Materiality, subject: str) -> Use:
    measures = list(_measures(use, materiality))
    passing = [measure for measure in measures if measure.sign]
    if passing and _only_length_matters(use):
        reason = "Scores move with the length of the text, but the model treats this word as it does a meaningless one."
        return replace(use, verdict="not-shown", reason=reason)
    if opposed := [measure for measure in passing if measure.sign != passing[0].sign]:
        reason = f"The tests disagree: {subject} {passing[0]}, but {opposed[0]}."
        return replace(use, verdict="mixed", reason=reason)
    if passing:
        # A loss falls on those who can meet the rule; a gain is withheld from those who cannot.
        harmed: Harmed = "group" if (passing[0].sign < 0) == (link == "only") else "others"
        reason = f"{subject.capitalize()} {passing[0]}, and the corrected bound on this is material."
        if against := [measure for measure in measures if measure.material(-passing[0].sign * measure.net.value)]:
            reason += f" On the other hand it {against[0]}, though the bound on that is not."
        return replace(use, verdict="shown", harmed=harmed, reason=reason)
    if mixed := _mixed(measures, subject):
        return replace(use, verdict="mixed", reason=mixed)
    return _not_shown(use, measures, subject, materiality.typical_score)


def is_settled(use: Use, materiality: Materiality) -> bool:
    """Whether more people would hardly change the verdict: use is shown, or is far from material."""
    if use.verdict == "shown":
        return True
    for test in filter(None, (use.taken_out, use.put_in)):
        effect, decisions = test.effect, test.decisions
        if effect.high is None or abs(effect.value) + (effect.high - effect.value) * 0.7 > materiality.score:
            return False
        error = math.sqrt(decisions.gained + decisions.lost + 1) / test.people if decisions else 0
        if decisions and abs(decisions.net_share.value) + 3 * error > materiality.decisions:
            return False
    return True


def _only_length_matters(use: Use) -> bool:
    effects = {other.text: other.effect for other in use.alternatives}
    left, added = (effects.get(text) for text in PLACEBOS)
    return left == 0 and (use.put_in is None or (added is not None and math.isclose(added, use.put_in.effect.value)))


def _mixed(measures: list[_Measure], subject: str) -> str | None:
    for scale in ("decisions", "score"):
        alike = [measure for measure in measures if measure.scale == scale]
        gains = [measure for measure in alike if measure.material(measure.gain)]
        losses = [measure for measure in alike if measure.material(measure.loss)]
        if not gains or not losses:
            continue
        gain, loss = next(((both, both) for both in gains if both in losses), (gains[0], losses[0]))
        if scale == "score":
            return f"No net effect is shown, but {subject} materially improves some scores and worsens others."
        return (
            f"No net effect is shown, but {subject} wins the favourable decision for {gain.gain:.1%} of "
            f"{gain.whom} and loses it for {loss.loss:.1%}{'' if loss is gain else ' of ' + loss.whom}."
        )
    return None


def _not_shown(use: Use, measures: list[_Measure], subject: str, typical: float | None) -> Use:
    directions: list[Direction] = [direction for direction in (use.taken_out, use.put_in) if direction]
    people = sum(direction.people for direction in directions)
    few = all(direction.effect.low is None for direction in directions)
    observed = [measure for measure in measures if measure.material(abs(measure.net.value))]
    swamped = [m for m in measures if typical and m.scale == "score" and replace(m, least=typical).sign]
    certain = [] if _only_length_matters(use) else [m for m in measures if replace(m, least=0).sign]
    if swamped:
        reason = (
            f"{subject.capitalize()} {swamped[0]}. That is small beside the spread of the scores only because a few "
            "are extreme. Give a threshold, or audit their logarithm."
        )
    elif observed:
        reason = f"{subject.capitalize()} {observed[0]}, but the corrected bound on this falls short of material."
    elif certain:
        reason = f"{subject.capitalize()} {certain[0]}. So it is used, but by less than the materiality setting."
    elif not any(direction.moved for direction in directions):
        reason = f"No score changed for any of the {people:,} people tested."
    else:
        reason = f"Some scores changed among the {people:,} people tested, but the net effect is not material."
    if few:
        reason += " Too few people could be tested to bound the effect."
    inconclusive = few or bool(observed or swamped)
    return replace(use, verdict="not-shown", reason=reason, inconclusive=inconclusive, responds=bool(certain))


_VERDICTS = ("not-shown", "mixed", "shown")


def combine(uses: Sequence[Use]) -> Use:
    if len(uses) == 1:
        return uses[0]
    levels = by_level(uses)
    worst = max(levels, key=_seriousness)
    cases = [use.claimant for use in levels if use.claimant]
    cases = cases or [use.claimant for use in uses if use.claimant]
    return replace(
        worst,
        reason=f"Level by level, the most serious result is for {worst.level}. {worst.reason}"
        if worst.level
        else worst.reason,
        comparisons=tuple(map(_comparison, uses)),
        curves=uses[0].curves,
        claimant=max(cases, key=lambda case: case.disadvantage, default=None),
    )


def by_level(uses: Sequence[Use]) -> list[Use]:
    """The table cannot say which of several counterparts is the right one, so use must be shown against each."""
    chosen = []
    for level in dict.fromkeys(use.level for use in uses):
        own = [use for use in uses if use.level == level]
        mildest = min(own, key=_seriousness)
        other = next((use for use in own if use.harmed and use.harmed != mildest.harmed), None)
        if other and mildest.harmed:
            reason = (
                f"Who loses depends on the counterpart: {_against(mildest)} and {_against(other)} point opposite ways."
            )
            mildest = replace(mildest, verdict="mixed", harmed=None, reason=reason)
        elif other:
            aside = (
                f" That is against {_against(mildest)}, but against {_against(other)} the effect is material. "
                "If you know which is the counterpart, name it with --comparator."
            )
            mildest = replace(mildest, reason=mildest.reason + aside, inconclusive=mildest.verdict == "not-shown")
        chosen.append(mildest)
    return chosen


def _seriousness(use: Use) -> tuple[int, bool, float, int]:
    assert use.taken_out
    size = abs(use.taken_out.effect.value)
    return _VERDICTS.index(use.verdict), use.inconclusive and size > 0, size, use.taken_out.people


def _against(use: Use) -> str:
    counterparts = use.comparator.counterparts if use.comparator else ()
    return counterparts[0].text if len(counterparts) == 1 and counterparts[0].share == 1 else "several values"


def _comparison(use: Use) -> Comparison:
    assert use.taken_out
    test = use.taken_out
    return Comparison(
        level=use.level, against=_against(use), people=test.people, effect=test.effect.value, verdict=use.verdict
    )

"""What a scored test measured, with its bounds.

An effect is favourability on meeting the criterion, less that on not meeting it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, ndtri

from proxymine.capacity.bounds import upper_share
from proxymine.models.scored import Answer
from proxymine.models.scorer import Scores
from proxymine.settings.thresholds import ENDS
from proxymine.use.plan import Person, Test
from proxymine.use.results import AtThreshold, ButFor, Decisions, Direction, Estimate, Outcome, Variation
from proxymine.use.scale import ScoreScale


@dataclass(frozen=True, eq=False)
class _Effects:
    """The tested people's scores on each side of the criterion, each one's effect, and the decisions that change."""

    meeting: NDArray[np.float64]
    not_meeting: NDArray[np.float64]
    each: NDArray[np.float64]
    gained: int | None
    lost: int | None
    otherwise: int | None


@dataclass(frozen=True)
class Affected:
    """A tested person whose score or decision changed."""

    person: Person
    meets: bool
    actual: Outcome
    but_for: Outcome
    effect: float


def outcome(scores: Scores, place: int) -> Outcome:
    """One person's score and decision."""
    favourable = None if scores.decisions is None else bool(scores.decisions[place])
    return Outcome(score=float(scores.values[place]), favourable=favourable)


def direction(test: Test[Answer], scale: ScoreScale, alpha: float, *, whole_table: bool = False) -> Direction:
    """The effect on the people taken out or put in, with its bounds. ``alpha`` is their trial's share.

    ``whole_table`` says that the people available are all those in the table who meet the criterion.
    """
    effects, design, spread = _effects(test.rows, test.meets, scale), test.design, scale.scores.spread
    assert design
    effect, decisions, people = bound_mean(effects.each, alpha / ENDS), None, len(effects.each)
    if effects.gained is not None and effects.lost is not None:
        decisions = bound_decisions(effects.gained, effects.lost, people, alpha / ENDS, effects.otherwise)
        decisions = replace(decisions, counted=whole_table and people == design.available and not scale.noise)
    return Direction(
        people=people,
        available=design.available,
        replacements=design.replacements,
        distance=design.distance,
        score_meeting=float(effects.meeting.mean()),
        score_not_meeting=float(effects.not_meeting.mean()),
        effect=effect,
        effect_in_spreads=effect.value / spread if spread > scale.tolerance else None,
        mean_gain=float(np.maximum(effects.each, 0).mean()),
        mean_loss=float(np.maximum(-effects.each, 0).mean()),
        # On separate ranked lists, a decision can change with no change of score.
        moved=max(int(np.count_nonzero(effects.each)), (effects.gained or 0) + (effects.lost or 0)),
        decisions=decisions,
        unseen=design.unseen.ordinary,
        unique_before=design.unseen.unique_before,
        unseen_categories=design.unseen.categories,
        approximate=design.approximate,
        thresholds=tuple(_thresholds(effects, scale)),
        relative_effect=_relative_effect(effects, scale, alpha / ENDS) if scale.are_amounts else None,
    )


def _relative_effect(effects: _Effects, scale: ScoreScale, alpha: float) -> Estimate | None:
    """The effect as a share of each person's amount, from the geometric mean of their ratios.

    A plain mean of ratios would find a rise where amounts merely move up and down. An amount of 0 has no percentage.
    """
    if not (positive := (effects.meeting > 0) & (effects.not_meeting > 0)).any():
        return None
    ratios = np.where(effects.each[positive], effects.meeting[positive] / effects.not_meeting[positive], 1)
    mean, sign = bound_mean(np.log(ratios), alpha), 1 if scale.higher_is_favourable else -1
    low, high = (None if end is None else sign * math.expm1(end) for end in (mean.low, mean.high)[::sign])
    return Estimate(value=sign * math.expm1(mean.value), low=low, high=high)


def variation(test: Test[Answer], scale: ScoreScale) -> Variation:
    """The mean effect of a test that only describes, and so has no bounds."""
    effects = _effects(test.rows, test.meets, scale)
    return Variation(
        text=test.text,
        people=len(effects.each),
        effect=float(effects.each.mean()),
        gained=effects.gained,
        lost=effects.lost,
        column=test.column,
    )


def but_for(test: Test[Answer], scale: ScoreScale) -> ButFor:
    """The claimant's outcome as it was, and as it would be across the criterion."""
    return ButFor(
        meets=test.meets,
        side=test.side,
        text=test.text,
        actual=outcome(test.rows.real, 0),
        but_for=outcome(test.rows.changed, 0),
        disadvantage=float(_effects(test.rows, False, scale).each[0]),
    )


def affected(test: Test[Answer], scale: ScoreScale) -> Iterator[Affected]:
    """The tested people whose score or decision changed, in the table's order. Nobody unless the test lists them."""
    if not (test.design and test.design.people):
        return
    effects = _effects(test.rows, test.meets, scale).each
    for place, person in sorted(enumerate(test.design.people), key=lambda item: item[1].row):
        actual, changed = outcome(test.rows.real, place), outcome(test.rows.changed, place)
        if effects[place] or actual.favourable != changed.favourable:
            yield Affected(person, test.meets, actual, changed, float(effects[place]))


def _effects(answer: Answer, meets: bool, scale: ScoreScale) -> _Effects:
    """Work out each person's effect. ``meets`` says whether it is the real rows that meet the criterion."""
    inside, outside = (answer.real, answer.changed) if meets else (answer.changed, answer.real)
    each = inside.values - outside.values if scale.higher_is_favourable else outside.values - inside.values
    each[np.abs(each) <= scale.tolerance] = 0
    gained = lost = otherwise = None
    if inside.decisions is not None and outside.decisions is not None:
        gained = int((inside.decisions & ~outside.decisions).sum())
        lost = int((~inside.decisions & outside.decisions).sum())
        otherwise = int(outside.decisions.sum())
    return _Effects(inside.values, outside.values, each, gained, lost, otherwise)


def _thresholds(effects: _Effects, scale: ScoreScale) -> Iterator[AtThreshold]:
    """The decisions that would change with the threshold at each decile of the table's scores."""
    for at, reaching in scale.scores.deciles:
        rate = reaching if scale.higher_is_favourable else 1 - reaching
        flipped = effects.each[(effects.meeting >= at) != (effects.not_meeting >= at)]
        gained, lost = int((flipped > 0).sum()), int((flipped < 0).sum())
        yield AtThreshold(threshold=at, selection_rate=rate, gained=gained, lost=lost)


def bound_mean(effects: NDArray[np.float64], alpha: float) -> Estimate:
    """Every mean that a normal test does not reject, with the variance taken about the mean under test.

    ``alpha`` is the chance that one end is wrong. This is wider than Student's interval for few people, and has no ends
    for very few: a handful of equal effects have no variance, and Student's would take them as proof.
    """
    mean, critical = float(effects.mean()), -float(ndtri(alpha))
    if len(effects) <= critical**2:
        return Estimate(value=mean, low=None, high=None)
    margin = critical * float(effects.std()) / math.sqrt(len(effects) - critical**2)
    return Estimate(value=mean, low=mean - margin, high=mean + margin)


def _clopper_pearson(count: int, people: int, alpha: float) -> tuple[float, float]:
    """The exact lower and upper bounds on the share ``count`` of ``people``."""
    others, high = upper_share([people - count, count], people, math.log(alpha)).tolist()
    return 1 - others, high


def is_one_sided(decisions: Decisions, alpha: float) -> bool:
    """Whether the changed decisions all go one way, or lean so far that McNemar's exact test rejects a balance."""
    fewer = min(decisions.gained, decisions.lost)
    return fewer == 0 or bool(bdtr(fewer, decisions.gained + decisions.lost, 0.5) <= alpha)


def bound_decisions(gained: int, lost: int, people: int, alpha: float, otherwise: int | None = None) -> Decisions:
    """Exact bounds on the shares who gain and lose the decision. The net share's follow, at no further alpha."""
    gained_low, gained_high = _clopper_pearson(gained, people, alpha)
    lost_low, lost_high = _clopper_pearson(lost, people, alpha)
    return Decisions(
        gained=gained,
        lost=lost,
        gained_share=Estimate(value=gained / people, low=gained_low, high=gained_high),
        lost_share=Estimate(value=lost / people, low=lost_low, high=lost_high),
        net_share=Estimate(value=(gained - lost) / people, low=gained_low - lost_high, high=gained_high - lost_low),
        otherwise=otherwise,
    )

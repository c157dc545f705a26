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
from proxymine.settings.thresholds import ENDS, IGNORED
from proxymine.use.plan import Person, Test, Trial
from proxymine.use.results import AtThreshold, ButFor, Decisions, Direction, Estimate, Origin, Outcome, Variation
from proxymine.use.scale import ScoreScale

FEWEST_OUTCOMES = 10
"""True outcomes are examined only if so many are known on each side of the criterion."""


class _Effects:
    """The tested people's scores on each side of the criterion, ``each`` one's effect, and the changed decisions."""

    def __init__(self, test: Test[Answer], scale: ScoreScale) -> None:
        real, changed = test.rows.real, test.rows.changed
        inside, outside = (real, changed) if test.meets else (changed, real)
        self.meeting, self.not_meeting = inside.values, outside.values
        self.each = inside.values - outside.values if scale.higher_is_favourable else outside.values - inside.values
        self.each[np.abs(self.each) <= scale.tolerance] = 0
        self.gained = self.lost = self.otherwise = None
        if inside.decisions is not None and outside.decisions is not None:
            self.gained = int((inside.decisions & ~outside.decisions).sum())
            self.lost = int((~inside.decisions & outside.decisions).sum())
            self.otherwise = int(outside.decisions.sum())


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
    effects, design, spread = _Effects(test, scale), test.design, scale.scores.spread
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
    effects = _Effects(test, scale)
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
        disadvantage=float(_Effects(replace(test, meets=False), scale).each[0]),
    )


def affected(test: Test[Answer], scale: ScoreScale) -> Iterator[Affected]:
    """The tested people whose score or decision changed, in the table's order. Nobody unless the test lists them."""
    if not (test.design and test.design.people):
        return
    effects = _Effects(test, scale).each
    for place, person in sorted(enumerate(test.design.people), key=lambda item: item[1].row):
        actual, changed = outcome(test.rows.real, place), outcome(test.rows.changed, place)
        if effects[place] or actual.favourable != changed.favourable:
            yield Affected(person, test.meets, actual, changed, float(effects[place]))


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


def is_one_sided(decisions: Decisions, alpha: float) -> bool:
    """Whether the changed decisions all go one way, or lean so far that McNemar's exact test rejects a balance."""
    fewer = min(decisions.gained, decisions.lost)
    return fewer == 0 or bool(bdtr(fewer, decisions.gained + decisions.lost, 0.5) <= alpha)


def bound_decisions(gained: int, lost: int, people: int, alpha: float, otherwise: int | None = None) -> Decisions:
    """Exact bounds on the shares who gain and lose the decision. The net share's follow, at no further alpha."""
    # Clopper-Pearson. The lower bound on a share is 1 less the upper bound on the rest.
    gained_high, lost_high = upper_share([gained, lost], people, math.log(alpha)).tolist()
    gained_low, lost_low = (1 - upper_share([people - gained, people - lost], people, math.log(alpha))).tolist()
    return Decisions(
        gained=gained,
        lost=lost,
        gained_share=Estimate(value=gained / people, low=gained_low, high=gained_high),
        lost_share=Estimate(value=lost / people, low=lost_low, high=lost_high),
        net_share=Estimate(value=(gained - lost) / people, low=gained_low - lost_high, high=gained_high - lost_low),
        otherwise=otherwise,
    )


def origin_of(trial: Trial[Answer], sign: int, scale: ScoreScale) -> Iterator[Origin]:
    """What a scorecard and the true outcomes say of how an effect with this ``sign`` arose. It moves no verdict."""
    if scale.is_scorecard:
        yield "scorecard"
    if (statistic := _outcome_statistic(trial, scale)) is not None:
        predicts = sign * statistic > -ndtri(scale.settings.alpha / 2)
        yield "predicts-outcome" if predicts else "not-shown-to-predict"


def _outcome_statistic(trial: Trial[Answer], scale: ScoreScale) -> float | None:
    """The criterion's t statistic (HC3) in a regression of the true outcome on it and on the score without it."""
    parts = []
    for test in trial.tests:
        if test.design and test.design.outcomes:
            without = (test.rows.changed if test.meets else test.rows.real).values
            outcomes = np.array(test.design.outcomes, dtype=np.float64)
            parts.append(np.column_stack([outcomes, np.full(len(without), test.meets), without])[~np.isnan(outcomes)])
    if len(parts) < 2 or min(map(len, parts)) < FEWEST_OUTCOMES:
        return None
    outcome, meets, without = np.concatenate(parts).T
    if not np.ptp(outcome):
        return None
    from statsmodels.regression.linear_model import OLS

    inputs = np.column_stack([meets, np.ones(len(meets)), (without - scale.scores.mean) / (scale.scores.spread or 1)])
    if np.linalg.matrix_rank(inputs) < 3:  # the rest of the score is constant, or only repeats the criterion
        inputs = inputs[:, :2]
    fit = OLS(outcome, inputs).fit(cov_type="HC3")
    return float(fit.params[0] / max(fit.bse[0], 1e-9))


def is_due_to_length(swap: Test[Answer], placebo: Test[Answer]) -> bool:
    """Whether the number of letters explains the gap between swap and placebo, in an analysis of covariance.

    Padding makes the two equally long, but not for a model that trims its input.
    """
    scores = swap.rows.changed.values
    longer, higher = np.subtract(swap.letters, placebo.letters), scores - placebo.rows.changed.values
    # A line fits any two points. With so few differences in length, as for she and he, compare people instead.
    x, y = (longer, higher) if len(set(longer)) > 2 else (swap.letters, scores)
    if len(set(x)) <= 2 or not np.ptp(y):
        return False
    at_equal_length = higher.mean() - np.polyfit(x, y, 1)[0] * longer.mean()
    return bool(abs(np.corrcoef(x, y)[0, 1]) > 1 - IGNORED and abs(at_equal_length) <= IGNORED * abs(higher).mean())

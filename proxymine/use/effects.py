"""From a plan and the model's answers to measured effects."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from proxymine.models.scorer import Scores
from proxymine.use.answers import Answers
from proxymine.use.bounds import ENDS, bound_decisions, bound_mean
from proxymine.use.changes import Change
from proxymine.use.plan import Person, Plan, PlannedClaimant, PlannedDirection, PlannedVariation
from proxymine.use.results import AtThreshold, ButFor, Direction, Outcome, Use, Variation


@dataclass(frozen=True, eq=False)
class _Effects:
    meeting: NDArray[np.float64]
    not_meeting: NDArray[np.float64]
    each: NDArray[np.float64]
    gained: int | None
    lost: int | None


@dataclass(frozen=True)
class Affected:
    """A tested person whose score or decision changed."""

    person: Person
    meets: bool
    actual: Outcome
    but_for: Outcome
    effect: float


def outcome(scores: Scores, place: int) -> Outcome:
    favourable = None if scores.decisions is None else bool(scores.decisions[place])
    return Outcome(score=float(scores.values[place]), favourable=favourable)


@dataclass(frozen=True, eq=False)
class EffectEstimator:
    answers: Answers
    higher_is_favourable: bool
    alpha: float
    """One use test's share."""

    def measure(self, plan: Plan) -> Use:
        """The plan's record with every effect filled in. The verdict is still to be given."""
        return replace(
            plan.use,
            taken_out=self._direction(plan.taken_out, put_in=False) if plan.taken_out else None,
            put_in=self._direction(plan.put_in, put_in=True) if plan.put_in else None,
            alternatives=tuple(map(self._variation, plan.alternatives)),
            single_conditions=tuple(map(self._variation, plan.single_conditions)),
            outside_context=self._variation(plan.outside_context) if plan.outside_context else None,
            claimant=self._but_for(plan.claimant) if plan.claimant else None,
        )

    def affected(self, plan: Plan) -> Iterator[Affected]:
        for planned, meets in ((plan.taken_out, True), (plan.put_in, False)):
            if planned is None:
                continue
            answer, effects = self.answers.changes[planned.change], self._effects(planned.change, not meets).each
            for place, person in sorted(enumerate(planned.design.people), key=lambda item: item[1].row):
                actual, but_for = outcome(answer.real, place), outcome(answer.changed, place)
                if effects[place] or actual.favourable != but_for.favourable:
                    yield Affected(person, meets, actual, but_for, float(effects[place]))

    def _but_for(self, planned: PlannedClaimant) -> ButFor:
        answer, position = self.answers.changes[planned.change], planned.position
        return ButFor(
            meets=position.meets,
            side=position.side,
            text=position.text,
            actual=outcome(answer.real, 0),
            but_for=outcome(answer.changed, 0),
            disadvantage=float(self._effects(planned.change, put_in=True).each[0]),
        )

    def _thresholds(self, effects: _Effects) -> Iterator[AtThreshold]:
        for at, reaching in self.answers.whole.deciles:
            rate = reaching if self.higher_is_favourable else 1 - reaching
            flipped = effects.each[(effects.meeting >= at) != (effects.not_meeting >= at)]
            gained, lost = int((flipped > 0).sum()), int((flipped < 0).sum())
            yield AtThreshold(threshold=at, selection_rate=rate, gained=gained, lost=lost)

    def _effects(self, change: Change, put_in: bool) -> _Effects:
        answer = self.answers.changes[change]
        inside, outside = (answer.changed, answer.real) if put_in else (answer.real, answer.changed)
        each = inside.values - outside.values if self.higher_is_favourable else outside.values - inside.values
        each[np.abs(each) <= self.answers.tolerance] = 0
        gained = lost = None
        if inside.decisions is not None and outside.decisions is not None:
            gained = int((inside.decisions & ~outside.decisions).sum())
            lost = int((~inside.decisions & outside.decisions).sum())
        return _Effects(inside.values, outside.values, each, gained, lost)

    def _direction(self, planned: PlannedDirection, put_in: bool) -> Direction:
        effects, people = self._effects(planned.change, put_in), len(planned.change)
        effect, decisions = bound_mean(effects.each, self.alpha / ENDS), None
        if effects.gained is not None and effects.lost is not None:
            decisions = bound_decisions(effects.gained, effects.lost, people, self.alpha / ENDS)
        varies = self.answers.spread > self.answers.tolerance
        return Direction(
            people=people,
            available=planned.design.available,
            replacements=planned.design.replacements,
            distance=planned.design.distance,
            score_meeting=float(effects.meeting.mean()),
            score_not_meeting=float(effects.not_meeting.mean()),
            effect=effect,
            effect_in_spreads=effect.value / self.answers.spread if varies else None,
            mean_gain=float(np.maximum(effects.each, 0).mean()),
            mean_loss=float(np.maximum(-effects.each, 0).mean()),
            moved=int(np.count_nonzero(effects.each)),
            decisions=decisions,
            unseen=planned.design.unseen.ordinary,
            unique_before=planned.design.unseen.unique_before,
            unseen_categories=planned.design.unseen.categories,
            approximate=planned.design.approximate,
            thresholds=tuple(self._thresholds(effects)),
        )

    def _variation(self, planned: PlannedVariation) -> Variation:
        effects = self._effects(planned.change, put_in=planned.put_in)
        return Variation(
            text=planned.text,
            people=len(planned.change),
            effect=float(effects.each.mean()),
            gained=effects.gained,
            lost=effects.lost,
            column=planned.column,
        )

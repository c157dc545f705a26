"""Comparing an alternative with the original: its gap, its price, and any harm that rules it out."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from proxymine.analyses.metrics import auc_values, bounded, mean_of
from proxymine.analyses.tradeoffs.recipes import REFIT, Built
from proxymine.analyses.tradeoffs.split import Split, among
from proxymine.data.table import Mask
from proxymine.data.variables.arithmetic import Floats
from proxymine.harm.disparity import difference_in_means, measure_disparity
from proxymine.harm.impact import FOUR_FIFTHS
from proxymine.harm.outcomes import Outcomes
from proxymine.harm.population import Contrast
from proxymine.harm.results import Disparity
from proxymine.harm.side import Side
from proxymine.models.scorer import Scores
from proxymine.record.causes import Cause
from proxymine.record.record import Record, Tested, is_incomplete
from proxymine.record.tradeoffs.options import TradeoffOptions
from proxymine.record.tradeoffs.results import ANOTHER_SHARE, Aftermath, Alternative, GroupChange, Narrowing, Objection
from proxymine.use.results import FLAGS, Direction, Estimate, Use

FURTHEST, FURTHEST_OF_RARER = 0.2, 2 / 3
"""How far a coarse score may move the share selected: as a share of everyone, and of those with the rarer decision."""
FEWEST = 10
"""People in a group, for its rate to be compared."""
MOVED = 0.02
"""The share of the original gap by which a variable's part must clearly grow."""
GROWTH = 1.25
"""A proxy that turns this multiple of the decisions has grown, even within chance."""
ROUNDING = 1e-6
WIDER = 0.005
"""Another gap may widen by this much."""


@dataclass(frozen=True, eq=False)
class Gap:
    """A group against its reference, in the share selected. Decisions are given for every row of the table."""

    contrast: Contrast
    alpha: float

    @staticmethod
    def among(split: Split, disparity: Disparity, people: Side) -> "Gap":
        contrast = split.population.contrast_of(disparity, None)
        own, other = (side.take(np.isin(side.rows, people.rows)) for side in (contrast.own, contrast.other))
        return Gap(replace(contrast, own=own, other=other), split.alpha)

    @property
    def smaller_side(self) -> int:
        return min(self.contrast.own.people, self.contrast.other.people)

    def value(self, selected: Mask) -> float:
        return self.contrast.own.mean(selected.astype(float)) - self.contrast.other.mean(selected.astype(float))

    def measure(self, selected: Mask) -> Disparity:
        """The gap as an audit of these decisions would give it."""
        outcomes = Outcomes("model", Scores(selected.astype(float), selected), scored=False)
        return measure_disparity(self.contrast, outcomes, self.alpha)

    def change(self, before: Mask, after: Mask) -> Estimate:
        """The gap after less the gap before, paired by person."""
        found = difference_in_means(Outcomes("model", Scores(1.0 * after - before, None)).comparison(self.contrast))
        return bounded(self.value(after) - self.value(before), found.margin(self.alpha) if found else None)


@dataclass(frozen=True, eq=False)
class Candidate:
    """A model, with its figures among the people who choose."""

    built: Built
    people: Side
    lag: float
    """How far the side that was behind still is. Below 0, it is now ahead."""
    objections: tuple[Objection, ...]
    """The ways in which it is not comparable."""
    is_better: bool
    """It is comparable, and both the gap and the ratio of the two rates are better than the original's."""


class Yardstick:
    """Measures models against the original, on one gap."""

    def __init__(self, split: Split, gap: Disparity, original: Built, options: TradeoffOptions) -> None:
        self._split, self._original, self._aim, self._budget = split, original, gap, options.budget
        self._gap = cache(partial(Gap.among, split, gap))
        self.by_accuracy = split.y_true.any() and not split.has_selective_labels(original.selected)
        self.limit = options.comparable if self.by_accuracy else options.max_changed
        """The highest price of a comparable model."""

    def lag(self, selected: Mask, people: Side) -> float:
        """How far behind the side is that the original leaves behind."""
        return math.copysign(1, self._aim.gap) * self._gap(people).value(selected)

    def prices(self, selected: Mask) -> Floats:
        """For each row, what it adds to a model's price."""
        if not self.by_accuracy:
            return 1.0 * (selected != self._original.selected)
        return 1.0 * (self._original.selected == self._split.y_true) - (selected == self._split.y_true)

    def priced(self, people: Side) -> Side:
        """Those of the people on whom a price can be measured."""
        return among(people, self._split.known) if self.by_accuracy else people

    def drift(self, selected: Mask) -> float:
        """The share selected, less the original's."""
        return self._split.everyone.mean(1.0 * selected - self._original.selected)

    def keeps_share(self, selected: Mask) -> bool:
        """Whether about as many are selected as by the original and, where places are limited, no more than that."""
        before, drift = self._split.everyone.mean(self._original.selected.astype(float)), self.drift(selected)
        limited = self._budget or self._split.population.options.top
        if limited and before + drift > max(before, self._budget or 0) + ANOTHER_SHARE:
            return False
        return abs(drift) <= min(FURTHEST, FURTHEST_OF_RARER * min(before, 1 - before))

    def margin(self, people: Side) -> float:
        """The gap that chance alone could give among these people."""
        return float(np.ptp(self._gap(people).measure(self._original.selected).gap_interval or 0)) / 2

    def narrows(self, selected: Mask, people: Side, before: Mask) -> bool:
        """Whether the gap among these people is smaller than ``before``, by a change that is beyond chance."""
        gap = self._gap(people)
        return abs(gap.value(selected)) < abs(gap.value(before)) and least_size(gap.change(before, selected)) > 0

    def candidate(self, built: Built, people: Side) -> Candidate:
        """The model's gap among the people who choose, and its objections. All that it was not fitted on price it."""
        unfitted = self._split.unfitted if REFIT in built.steps else self._split.everyone
        price, objections = self.priced(unfitted).mean(self.prices(built.selected)), []
        if not self.keeps_share(built.selected):
            objections.append(Objection(why="selection"))
        if price > self.limit:
            objections.append(Objection(why="accuracy" if self.by_accuracy else "changes"))
        before, now = (self._gap(people).measure(model.selected) for model in (self._original, built))
        is_better = not objections and abs(now.gap) < abs(before.gap) and _evenness(now) > _evenness(before)
        return Candidate(built, people, self.lag(built.selected, people), tuple(objections), is_better)

    def report(self, candidate: Candidate, people: Side) -> Alternative:
        """The figures for the record, among the people who test."""
        built, original, alpha, gap = candidate.built, self._original, self._split.alpha, self._gap(people)
        disparity, rate = gap.measure(built.selected), mean_of(people, built.selected, alpha)
        priced, y_true, by_accuracy = self.priced(people), self._split.y_true, self.by_accuracy
        auc, before = (
            auc_values(priced, model.oriented, y_true) if by_accuracy else None for model in (built, original)
        )
        return Alternative(
            change="; ".join(map(str, built.steps)) or "the original",
            recipe=built.steps,
            rows=gap.smaller_side,
            gap=disparity.gap,
            gap_interval=disparity.gap_interval,
            gap_change=gap.change(original.selected, built.selected),
            ratio=disparity.ratio,
            performance=priced.mean(1.0 * (built.selected == y_true)) if by_accuracy else None,
            performance_change=mean_of(priced, -self.prices(built.selected), alpha, step=1) if by_accuracy else None,
            changed=people.mean(1.0 * (built.selected != original.selected)),
            selection_rate=rate.value,
            selection_interval=None if rate.low is None or rate.high is None else (rate.low, rate.high),
            auc=None if auc is None else priced.mean(auc),
            auc_change=None if auc is None or before is None else mean_of(priced, auc - before, alpha),
            objections=candidate.objections,
            unconfirmed=None if self.narrows(built.selected, people, original.selected) else self._narrowing(candidate),
        )

    def _narrowing(self, candidate: Candidate) -> Narrowing | None:
        """The figures of the whole table, or else of the people who choose, if the gap clearly narrows there."""
        original, selected = self._original.selected, candidate.built.selected
        for people in (self._split.everyone, candidate.people):
            gap = self._gap(people)
            before, after, change = gap.value(original), gap.value(selected), gap.change(original, selected)
            margin = abs(change.value) - least_size(change)
            if abs(before) - abs(after) > margin:  # so a gap that is merely reversed does not count
                price = self.priced(people).mean(self.prices(selected))
                return Narrowing(whole_table=people is self._split.everyone, before=before, gap=after, price=price)
        return None

    def aftermath(self, built: Built, before: Record, after: Record, people: Side) -> Aftermath:
        """What an alternative's audit shows: its flags, the columns to which the proxy moved, and who is worse off."""
        gap, flagged = self._aim, [cause for cause in after.causes if cause.flag != "none"]
        graver = [cause.columns for cause in flagged if cause.protected == gap.protected and _is_graver(cause, before)]
        # A part that only stops narrowing the gap, as when its variable is dropped, carries no proxy.
        then = {columns: max(high, 0) for columns, (_, high) in _parts(gap, before).items()}
        growth = {columns: low - then.get(columns, 0) for columns, (low, _) in _parts(gap, after).items()}
        grown = sorted(
            (columns for columns in growth if growth[columns] > MOVED * abs(gap.gap)), key=growth.__getitem__
        )
        return Aftermath(
            causes=tuple(replace(cause, findings=(), computed=None, people_harmed=None) for cause in flagged),
            moved_to=tuple(dict.fromkeys((*graver, *reversed(grown)))),
            worse_off=tuple(self._worse_off(built, people)),
            failure=after.model_error,
        )

    def _worse_off(self, built: Built, people: Side) -> Iterator[GroupChange]:
        """The groups that are clearly selected less often, besides the one that was ahead."""
        ahead = self._aim.protected, self._aim.ahead
        for protected, group, inside, _ in self._split.groups():
            if (protected, group) != ahead and (own := among(people, inside)).people >= FEWEST:
                change = mean_of(own, 1.0 * built.selected - self._original.selected, self._split.alpha, step=1)
                if (change.high or 0) < 0:
                    yield GroupChange(protected=protected, group=group, rows=len(own.rows), selection_rate=change)


def worse_causes(before: Record, after: Record) -> Iterator[Objection]:
    """An objection for each red flag that the original's audit lacks, and each flagged effect that clearly grew."""
    if is_incomplete(after):
        yield Objection(why="not-audited")
        return
    for cause in after.causes:
        if cause.flag == "red" and _is_graver(cause, before):
            yield Objection(why="new-red", protected=cause.protected, columns=cause.columns)
    flagged = {key: rule for key, rule in rules_of(before).items() if rule.flag != "none"}
    for key, rule in rules_of(after).items():
        if not (old := flagged.get(key)) or _only_cancels_less(old.use, before, rule.use, after):
            continue
        pairs = (old.use.taken_out, rule.use.taken_out), (old.use.put_in, rule.use.put_in)
        reliances = ((_reliance(then, before), _reliance(now, after)) for then, now in pairs if then and now)
        material = after.settings.material_decisions if old.flag == "red" else math.inf
        if any(now.exceeds(then, material) for then, now in reliances):
            yield Objection(why="worse-cause", protected=rule.protected, columns=rule.use.criterion)


def _only_cancels_less(old: Use, before: Record, new: Use, after: Record) -> bool:
    """Whether a criterion's conditions, each changed alone, add up to less than they did, in both measures.

    Its net effect may then still grow, if they pull opposite ways and one of them was weakened.
    """
    then, now = (
        sum(abs(alone.effect) for alone in use.single_conditions if alone.column in use.criterion) for use in (old, new)
    )
    return 0 < now < then and now / _spread(after) < then / _spread(before)


def wider_gaps(gaps: Sequence[Gap], before: Mask, now: Mask, *, counted: bool = False) -> Iterator[Objection]:
    """An objection for each gap that is wider now, and is significant or under four-fifths.

    Unless the table is only ``counted``, the change must be beyond chance too, or leave a significant gap that meets a
    convention which it did not meet before.
    """
    for gap in gaps:
        if gap.smaller_side < FEWEST or abs(gap.value(now)) - abs(gap.value(before)) <= WIDER:
            continue
        met, met_before = _conventions(gap.measure(now)), _conventions(gap.measure(before))
        newly_adverse = "significant" in met and not met <= met_before
        if met and (counted or newly_adverse or least_size(gap.change(before, now))):
            behind = gap.contrast.group if gap.value(now) < 0 else gap.contrast.reference
            yield Objection(why="other-gap", protected=gap.contrast.protected, group=behind)


def _conventions(gap: Disparity) -> set[str]:
    """Which of the two usual tests of adverse impact the gap meets."""
    tests = {"significant": math.prod(gap.gap_interval or (0,)) > 0, "four-fifths": _evenness(gap) < FOUR_FIFTHS}
    return {name for name, is_met in tests.items() if is_met}


def least_size(estimate: Estimate) -> float:
    """How far its interval is from 0. That is 0 if it holds 0, or if there is no interval."""
    return max(estimate.low or 0, -(estimate.high or 0), 0)


def rules_of(record: Record) -> dict[object, Tested]:
    """Every finding and alias of an audit, by its key."""
    return {key_of(rule): rule for finding in record.findings for rule in (finding, *finding.aliases)}


def key_of(rule: Tested) -> object:
    """What a rule is known by in every audit on one search."""
    return rule.protected, rule.group, rule.link, rule.text


def _evenness(gap: Disparity) -> float:
    """The lower of the two rates over the higher."""
    return min(gap.ratio, 1 / gap.ratio) if gap.ratio else 0


class _Reliance(NamedTuple):
    """A rule's effect on scores and on the share selected, each with the least that its bounds allow."""

    effect: float
    least: float
    turned: float
    least_turned: float
    spread: float
    """The standard deviation of the scores."""

    def exceeds(self, other: "_Reliance", material: float = math.inf) -> bool:
        """Whether the effect is clearly larger, in the score's units and in standard deviations.

        The two can disagree, since shrinking another input narrows the spread. Then the rule must also turn more
        decisions: clearly more, ``GROWTH`` times as many, or a ``material`` share more.
        """
        in_units = self.least > other.effect + ROUNDING * other.spread
        in_spreads = self.least / self.spread > other.effect / other.spread + ROUNDING
        turns_more = self.least_turned > other.turned or self.turned > min(
            GROWTH * other.turned, other.turned + material
        )
        return in_units if in_units == in_spreads else turns_more


def _reliance(test: Direction, record: Record) -> _Reliance:
    """How hard a model leans on a rule, for the people who were taken out of it or for those put in."""
    net = test.decisions and test.decisions.net_share
    # With no decisions, growth in either measure counts.
    turned, least_turned = (abs(net.value), least_size(net)) if net else (0, math.inf)
    return _Reliance(abs(test.effect.value), least_size(test.effect), turned, least_turned, _spread(record))


def _spread(record: Record) -> float:
    return (record.use.score_spread if record.use else 0) or 1


def _is_graver(cause: Cause, before: Record) -> bool:
    """Whether its flag is graver than any that the earlier audit gave to its columns."""
    same = (old for old in before.causes if old.protected == cause.protected and {*old.columns} & {*cause.columns})
    return all(FLAGS.index(old.flag) > FLAGS.index(cause.flag) for old in same)


def _parts(gap: Disparity, record: Record) -> dict[tuple[str, ...], list[float]]:
    """The interval of each variable's part, signed so that above 0 it widens the original gap."""
    for other in record.disparity:
        same = other.protected == gap.protected and {other.group, other.reference} == {gap.group, gap.reference}
        if same and other.source == "model":
            way = np.sign(gap.gap) * (1 if other.group == gap.group else -1)
            return {driver.columns: sorted(way * end for end in driver.interval) for driver in other.drivers}
    return {}

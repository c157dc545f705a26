"""The search for a less discriminatory model. One part of the people fits, another chooses, and a third is reported."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from proxymine.analyses.tradeoffs.aftermath import FEWEST, aftermath
from proxymine.analyses.tradeoffs.cohort import Cohort
from proxymine.analyses.tradeoffs.estimates import Mask, Statistic
from proxymine.analyses.tradeoffs.recipes import Builder, ChangedModel
from proxymine.analyses.tradeoffs.refit import Refitter
from proxymine.analyses.tradeoffs.risk import DecisionProblem, assess
from proxymine.analyses.tradeoffs.steps import single_steps
from proxymine.dataset.dataset import Dataset
from proxymine.errors import InputError
from proxymine.findings.groundwork import Groundwork
from proxymine.harm.gaps import Gaps
from proxymine.harm.results import Disparity
from proxymine.models.scorer import Scorer
from proxymine.pipeline import audit_dataset
from proxymine.plumbing.progress import SILENT, Progress
from proxymine.record.record import Record
from proxymine.record.tradeoffs.options import TradeoffOptions
from proxymine.record.tradeoffs.results import Alternative, Compared, Step

CHOOSING = 0.3
"""The share of the people who are not held out."""
FIRST_STRENGTH = 0.1
APART = 0.15
"""Models on the frontier differ by this share of the original gap, since each costs an audit."""


@dataclass(frozen=True, eq=False)
class _Candidate:
    steps: tuple[Step, ...]
    model: Any
    scorer: Scorer
    selected: Mask
    lag: float
    """How far the side that was behind still is. It is of the people who choose, like the figures below."""
    parity: float
    """The lower rate over the higher."""
    loss: float
    error: float

    @property
    def gap(self) -> float:
        return abs(self.lag)


class AlternativeSearch:
    def __init__(
        self,
        dataset: Dataset,
        record: Record,
        cohort: Cohort,
        problem: DecisionProblem,
        scorer: Scorer,
        refitter: Refitter | None,
        options: TradeoffOptions,
    ) -> None:
        """Raises ``InputError`` if there are no groups to compare."""
        self._dataset, self._record, self._cohort, self._problem = dataset, record, cohort, problem
        self._original, self._refitter, self._options = scorer, refitter, options
        self._choosing = self._fitting = ~cohort.held_out
        if refitter:
            self._choosing = self._choosing & (cohort.redraw(1) < CHOOSING)
            self._fitting = self._fitting & ~self._choosing
        gaps = [one for one in record.disparity if one.source == "model" and all(map(self._is_large, self._sides(one)))]
        if not gaps:
            raise InputError("No two groups have enough people to choose a model on some and test it on others.")
        self._gap = gap = max(
            gaps, key=lambda one: math.inf if one.gap and not one.standard_deviations else one.standard_deviations or 0
        )
        self._own, self._other = self._sides(gap)
        self.compared = Compared(
            protected=gap.protected,
            group=gap.group,
            reference=gap.reference,
            clear=gap.gap_interval is not None and gap.gap_interval[0] * gap.gap_interval[1] > 0,
        )
        self._builder = Builder(dataset, cohort, scorer, refitter, self.compared)
        self._frame = dataset.table.frame.take(cohort.rows).reset_index(drop=True)
        self._start = self._blinding()
        self._tried: list[_Candidate] = []
        self._known: dict[frozenset[Step], _Candidate | None] = {}
        self._left = options.alternatives
        self._advance: Callable[[int], Any] = int

    def run(self, groundwork: Groundwork, progress: Progress) -> tuple[tuple[Alternative, ...], Any]:
        """The original and then each model that was tried, and the one that was found, if any."""
        with progress.step("Looking for a less discriminatory model", self._left) as self._advance:
            self._tried.append(original := self._make(()))
            if self._gap.gap:
                self._search()
        reported = {one: self._report(one) for one in self._tried}
        best, holds = self._choose(reported)
        frontier = self._frontier(best)
        with progress.step("Auditing the best of them", len(frontier)) as advance:
            before = self._audit(original, groundwork) if self._refitter and frontier else self._record
            for one in frontier:
                change = one.selected.astype(np.float64) - original.selected
                audit = aftermath(self._gap, before, self._audit(one, groundwork), self._cohort, change)
                reported[one] = replace(reported[one], frontier=True, audit=audit)
                advance(1)
        if best is None or not holds:
            return tuple(reported.values()), None
        reported[best] = replace(reported[best], chosen=True)
        return tuple(reported.values()), best.model

    def _search(self) -> None:
        """Reweighting alone, single changes, the cheapest of those together, and then those with reweighting."""
        pulls = -(-self._left // 5) if self._refitter and self._refitter.can_reweight else 0
        start = self._attempt() if self._start else self._tried[0]
        self._pull((), pulls)
        inputs = [name for name in self._builder.inputs if name not in self._builder.protected]
        estimator = self._original.estimator if self._refitter else None
        steps = single_steps(self._record, self._gap, self._dataset.table, inputs, estimator)
        singles = {step: self._attempt(step) for step in steps[: -(-3 * (self._left - pulls) // 4)]}
        base = best = start or self._tried[0]
        # A little is added to each loss, so that changes which cost nothing are ranked by what they close.
        prices = {
            step: (max(one.loss - base.loss, 0) + 0.001) / (base.gap - one.gap)
            for step, one in singles.items()
            if one and one.gap < base.gap
        }
        kept: list[Step] = []
        for step in sorted(prices, key=prices.__getitem__):
            if (kept and self._left <= pulls) or any(set(step.columns) & set(one.columns) for one in kept):
                continue
            if (made := self._attempt(*kept, step)) and self._is_comparable(made) and made.gap < best.gap:
                kept, best = [*kept, step], made
        self._pull(kept, pulls)

    def _pull(self, steps: Sequence[Step], tries: int) -> None:
        """Seek the strongest reweighting that is comparable and does not reverse the gap."""
        base = (self._attempt(*steps) if steps or self._start else None) or self._tried[0]
        behind = str(self._gap.group if self._gap.gap < 0 else self._gap.reference)
        low, high, strength = 0.0, math.inf, FIRST_STRENGTH
        while tries and self._left:
            left = self._left
            if (made := self._attempt(*steps, Step(method="reweight", into=behind, value=strength))) is None:
                return
            tries -= left - self._left
            low, high = (strength, high) if self._is_comparable(made) and made.lag > 0 else (low, strength)
            # The gap falls about in step with the strength, and accuracy with its square.
            closed, lost = base.lag - made.lag, made.loss - base.loss
            room = max(self._options.comparable - made.error / 4 - base.loss, 0)
            factor = min(base.lag / closed if closed > 0 else 4, math.sqrt(room / lost) if lost > 0 else 4)
            margin = min(high - low, low or high) / 5
            strength = float(f"{min(max(factor * strength, low + margin), high - margin, 4 * strength):.3g}")
            if not low < strength < high:
                return

    def _attempt(self, *steps: Step) -> _Candidate | None:
        recipe = (*self._start, *steps)
        if (key := frozenset(recipe)) not in self._known:
            if not self._left or self._original.rows_left < 3 * len(self._frame):
                return None
            self._left -= 1
            self._advance(1)
            try:
                self._tried.append(made := self._make(recipe))
                self._known[key] = made
            except InputError:  # such as a level too rare to be in the rows that are fitted on
                self._known[key] = None
        return self._known[key]

    def _blinding(self) -> tuple[Step, ...]:
        """Every recipe starts by dropping the protected columns that the model reads."""
        blind = self._builder.protected
        if self._original.summary.columns is None:  # it receives them all, so go by what moved its scores
            read = {name for cause in self._record.causes if cause.kind == "input" for name in cause.columns}
            read |= {name for gap in self._record.disparity for one in gap.drivers if one.part for name in one.columns}
            blind = tuple(name for name in blind if name in read)
        return (Step(method="drop", columns=blind),) if blind else ()

    def _make(self, steps: tuple[Step, ...]) -> _Candidate:
        cohort, rows, model, scorer = self._cohort, self._choosing, None, self._original
        if steps or self._refitter:
            model, scorer = self._builder.build(steps, self._fitting)
        scores = scorer.run(lambda: scorer.score(self._frame))
        selected = assess(cohort, scores, scorer, self._problem, self._fitting).selected
        first = self._tried[0].selected if self._tried else selected
        loss = self._accuracy(first, rows) - self._accuracy(selected, rows)
        high = cohort.sample.take(rows).estimate(loss).high
        own, other = (rate.value for rate in self._rates(selected, rows))
        lag, parity = math.copysign(1, self._gap.gap) * (own - other), min(own, other) / (max(own, other) or 1)
        return _Candidate(steps, model, scorer, selected, lag, parity, loss.value, (high or loss.value) - loss.value)

    def _is_comparable(self, candidate: _Candidate) -> bool:
        """With a little room for chance, so that the loss seldom proves larger among the held-out people."""
        return candidate.loss + candidate.error / 4 <= self._options.comparable

    def _is_better(self, candidate: _Candidate) -> bool:
        """Selecting fewer of everyone narrows a gap in points, so the ratio must improve too."""
        original = self._tried[0]
        return self._is_comparable(candidate) and candidate.gap < original.gap and candidate.parity > original.parity

    def _choose(self, reported: Mapping[_Candidate, Alternative]) -> tuple[_Candidate | None, bool]:
        """The smallest gap at comparable accuracy, and whether the held-out people bear it out.

        If it narrows their gap but costs too much, the best at half its cost is tried. That test is made only after the
        first has found a narrower gap, so neither needs a correction for the search.
        """
        better = sorted(filter(self._is_better, self._tried), key=lambda one: one.gap)
        if not better:
            return None, False
        cheaper = [one for one in better[1:] if one.loss <= better[0].loss / 2]
        for one in (better[0], *cheaper[:1]):
            if not self._is_narrower(reported[one], reported[self._tried[0]]):
                break
            if (high := reported[one].performance_change.high) is not None and high >= -self._options.comparable:
                return one, True
        return better[0], False

    def _is_narrower(self, choice: Alternative, original: Alternative) -> bool:
        low, high = choice.gap_change.low, choice.gap_change.high
        clear = self.compared.clear and low is not None and high is not None and low * high > 0
        return clear and abs(choice.gap) < abs(original.gap)

    def _frontier(self, best: _Candidate | None) -> list[_Candidate]:
        original, *others = self._tried
        unbeaten = [
            one
            for one in sorted(others, key=lambda one: (one.gap, one.loss))
            if not any(other.gap < one.gap and other.loss <= one.loss for other in others) and one.gap < original.gap
        ]
        kept = [best] if best else []
        for one in unbeaten:
            if all(abs(one.gap - other.gap) >= APART * original.gap for other in (original, *kept)):
                kept.append(one)
        return kept if self.compared.clear else []

    def _report(self, candidate: _Candidate) -> Alternative:
        rows, original = self._cohort.held_out, self._tried[0].selected
        sample, accuracy = self._cohort.sample.take(rows), self._accuracy(candidate.selected, rows)
        (own, other), (own_before, other_before) = self._rates(candidate.selected, rows), self._rates(original, rows)
        return Alternative(
            change="; ".join(map(str, candidate.steps)) or "the original",
            recipe=candidate.steps,
            instructions=tuple(candidate.model.instructions()) if isinstance(candidate.model, ChangedModel) else (),
            rows=int(min((side & rows).sum() for side in (self._own, self._other))),
            gap=own.value - other.value,
            ratio=own.value / other.value if other.value else None,
            performance=accuracy.value,
            selection_rate=sample.mean(candidate.selected[rows]).value,
            gap_change=sample.estimate((own - other) - (own_before - other_before), step=1),
            performance_change=sample.estimate(accuracy - self._accuracy(original, rows), step=1),
        )

    def _audit(self, candidate: _Candidate, groundwork: Groundwork) -> Record:
        return audit_dataset(self._dataset, replace(groundwork, gaps=Gaps()), candidate.scorer, SILENT).record

    def _sides(self, gap: Disparity) -> list[Mask]:
        return [self._cohort.side(gap.protected, name) for name in (gap.group, gap.reference)]

    def _is_large(self, side: Mask) -> bool:
        return min((side & rows).sum() for rows in (self._fitting, self._choosing, self._cohort.held_out)) >= FEWEST

    def _rates(self, selected: Mask, rows: Mask) -> list[Statistic]:
        return [self._cohort.sample.take(rows).mean(selected[rows], side[rows]) for side in (self._own, self._other)]

    def _accuracy(self, selected: Mask, rows: Mask) -> Statistic:
        return self._cohort.sample.take(rows).mean((selected == self._cohort.qualified)[rows])

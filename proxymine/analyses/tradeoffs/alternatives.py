"""The search for a less discriminatory model. One part of the people fits, another chooses, and a third is reported."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from proxymine.analyses.tradeoffs.cohort import Cohort
from proxymine.analyses.tradeoffs.estimates import Mask, Statistic
from proxymine.analyses.tradeoffs.options import TradeoffOptions
from proxymine.analyses.tradeoffs.recipes import ChangedModel, learner_steps, refitted, single_steps
from proxymine.analyses.tradeoffs.refit import Refitter
from proxymine.analyses.tradeoffs.results import Aftermath, Alternative, GroupChange, Step
from proxymine.analyses.tradeoffs.risk import DecisionProblem, assess
from proxymine.audit import ask_model
from proxymine.capacity.proxy import Proxy
from proxymine.dataset import Dataset
from proxymine.errors import InputError
from proxymine.harm.results import Disparity
from proxymine.models.load import load_model
from proxymine.models.options import ModelOptions
from proxymine.models.scorer import Scorer
from proxymine.progress import SILENT, Progress
from proxymine.record.conclusion import conclude, with_gaps
from proxymine.record.record import Record

CHOOSING = 0.3
"""The share of the people who are not held out."""
FIRST_PULL, PULLS = 0.1, 5
MOST_REAUDITED, FEWEST = 3, 10
MOVED = 0.01


@dataclass(frozen=True, eq=False)
class _Candidate:
    steps: tuple[Step, ...]
    model: Any
    scorer: Scorer
    selected: Mask
    gap: float
    """Among the people who choose, like ``loss`` and ``ratio``."""
    ratio: float
    loss: float
    error: float


class AlternativeSearch:
    def __init__(
        self,
        dataset: Dataset,
        record: Record,
        cohort: Cohort,
        problem: DecisionProblem,
        scorer: Scorer,
        refitter: Refitter | None,
    ) -> None:
        """Raises ``InputError`` if there is no gap to narrow."""
        self._dataset, self._record, self._cohort, self._problem = dataset, record, cohort, problem
        self._original, self._refitter = scorer, refitter
        self._choosing = ~cohort.held_out & (cohort.draw * 997 % 1 < CHOOSING)
        self._fitting = ~cohort.held_out & ~self._choosing
        self._groups = {(one.protected, one.group): one.inside for one in cohort.groups()}
        gaps = sorted(
            (one for one in record.disparity if one.source == "model"), key=lambda one: -(one.standard_deviations or 0)
        )
        usable = (gap for gap in gaps if gap.gap and all(map(self._is_large, self._sides(gap))))
        if (gap := next(usable, None)) is None:
            raise InputError("No gap between groups with enough people was found, so no alternative was sought.")
        self.gap, (self._own, self._other) = gap, self._sides(gap)
        weights = cohort.sample.weights
        self._lean = -np.sign(gap.gap) * sum(
            sign * side / np.average(side, weights=weights) for sign, side in ((1, self._own), (-1, self._other))
        )
        self._tried: list[_Candidate] = []
        self._frame = dataset.table.frame.take(cohort.rows).reset_index(drop=True)

    def run(
        self, proxies: Sequence[Proxy], options: TradeoffOptions, progress: Progress
    ) -> tuple[tuple[Alternative, ...], Any]:
        """The original and then each model that was tried, and the one that was chosen, if any."""
        with progress.step("Looking for a less discriminatory model", options.alternatives) as advance:
            self._search(options, advance)
        original, *others = self._tried
        ranked = sorted(others, key=lambda one: (one.loss, one.gap))
        frontier = [
            one for place, one in enumerate(ranked) if one.gap < min(other.gap for other in (original, *ranked[:place]))
        ]
        chosen = self._best(options.comparable)
        near = sorted(frontier, key=lambda one: (one is not chosen, abs(one.loss - options.comparable)))[
            :MOST_REAUDITED
        ]
        with progress.step("Auditing the best alternatives"):
            before = self._audit(original, proxies) if self._refitter else self._record
            audits = {one: self._aftermath(one, self._audit(one, proxies), before) for one in near}
        reported = (
            replace(self._report(one), frontier=one in frontier, chosen=one is chosen, audit=audits.get(one))
            for one in self._tried
        )
        return tuple(reported), chosen.model if chosen else None

    def _search(self, options: TradeoffOptions, advance: Any) -> None:
        table, refitter = self._dataset.table, self._refitter
        inputs = self._original.summary.columns or tuple(table.columns)
        protected = table.columns_of(sorted(self._dataset.searched.protected))
        read = {name for cause in self._record.causes if cause.kind == "input" for name in cause.columns}
        read |= {name for gap in self._record.disparity for one in gap.drivers if one.part for name in one.columns}
        blind = tuple(
            name for name in protected if name in (read if self._original.summary.columns is None else inputs)
        )
        start = (Step(method="drop", columns=blind),) if blind else ()
        self._tried.append(self._make(()))

        def attempt(*steps: Step) -> _Candidate | None:
            known = next((one for one in self._tried if set(one.steps) == {*start, *steps}), None)
            if known or len(self._tried) > options.alternatives or self._original.rows_left < 2 * len(self._frame):
                return known
            advance(1)
            try:
                self._tried.append(self._make(tuple(dict.fromkeys((*start, *steps)))))
            except InputError:  # such as a level too rare to be in the rows that are fitted on
                return None
            return self._tried[-1]

        def pull(*steps: Step) -> None:
            """As strongly as the loss of accuracy allows, by doubling and halving."""
            low, high, strength = 0.0, np.inf, FIRST_PULL
            for _ in range(PULLS if refitter and refitter.can_reweight else 0):
                if (made := attempt(*steps, Step(method="reweight", value=strength))) is None:
                    return
                crossed = self._gap(made.selected, self._choosing).value * self.gap.gap < 0
                low, high = (
                    (strength, high) if self._allows(made, options.comparable) and not crossed else (low, strength)
                )
                strength = round(2 * low if high == np.inf else (low + high) / 2, 4)

        attempt()
        pull()
        steps = list(dict.fromkeys(single_steps(self._record, self.gap, table, inputs)))
        steps += learner_steps(self._original.estimator, self._dataset.settings.seed) if refitter else ()
        singles = {step: made for step in steps if (made := attempt(step)) and made.gap < self._tried[0].gap}
        kept: list[Step] = []
        for step in sorted(
            singles, key=lambda step: (singles[step].loss + 0.001) / (self._tried[0].gap - singles[step].gap)
        ):
            if not any(set(step.columns) & set(one.columns) for one in kept):
                best, made = attempt(*kept), attempt(*kept, step)
                kept += [step] * bool(made and best and self._allows(made, options.comparable) and made.gap < best.gap)
        pull(*kept[:1])

    def _make(self, steps: tuple[Step, ...]) -> _Candidate:
        table, cohort = self._dataset.table, self._cohort
        if self._refitter:
            model = refitted(self._refitter, steps, table, self._fitting, self._lean)
            scorer = load_model(model, table, replace(self._dataset.settings, model_columns=()).options(ModelOptions))
        else:
            model = scorer = ChangedModel(self._original, steps, table, self._frame[self._fitting])
        selected = assess(cohort, scorer.score(self._frame), scorer, self._problem, self._fitting).selected
        first = self._tried[0].selected if self._tried else selected
        loss = self._accuracy(first, self._choosing) - self._accuracy(selected, self._choosing)
        error = loss.value - (cohort.sample.take(self._choosing).estimate(loss).low or loss.value)
        gap, ratio = abs(self._gap(selected, self._choosing).value), self._ratio(selected, self._choosing) or 1
        return _Candidate(steps, model, scorer, selected, gap, min(ratio, 1 / ratio), loss.value, error)

    def _allows(self, candidate: _Candidate, comparable: float) -> bool:
        """With a little room for chance, so that the loss seldom proves larger among the held-out people."""
        return candidate.loss + candidate.error / 4 <= comparable

    def _best(self, comparable: float) -> _Candidate | None:
        """Selecting fewer of everyone narrows a gap in points, so the ratio must improve too."""
        original, *others = self._tried
        better = (one for one in others if one.gap < original.gap and one.ratio > original.ratio)
        return min((one for one in better if self._allows(one, comparable)), key=lambda one: one.gap, default=None)

    def _report(self, candidate: _Candidate) -> Alternative:
        rows, original = self._cohort.held_out, self._tried[0].selected
        sample, gap, accuracy = (
            self._cohort.sample.take(rows),
            self._gap(candidate.selected, rows),
            self._accuracy(candidate.selected, rows),
        )
        return Alternative(
            change="; ".join(map(str, candidate.steps)) or "the original",
            recipe=candidate.steps,
            gap=gap.value,
            ratio=self._ratio(candidate.selected, rows),
            performance=accuracy.value,
            selection_rate=sample.mean(candidate.selected[rows]).value,
            gap_change=sample.estimate(gap - self._gap(original, rows), step=1),
            performance_change=sample.estimate(accuracy - self._accuracy(original, rows), step=1),
            shift=getattr(candidate.scorer, "shift", 0.0),
        )

    def _audit(self, candidate: _Candidate, proxies: Sequence[Proxy]) -> Record:
        uses, gaps = ask_model(self._dataset, list(proxies), candidate.scorer, SILENT)
        return conclude(with_gaps(replace(self._record, disparity=()), gaps), proxies, uses, ())[0]

    def _aftermath(self, candidate: _Candidate, after: Record, before: Record) -> Aftermath:
        rows, grown = self._cohort.held_out, dict[tuple[str, ...], float]()
        for sign, record in ((1, after), (-1, before)):
            for gap in record.disparity:
                if (gap.source, gap.protected, {gap.group, gap.reference}) == (
                    "model",
                    self.gap.protected,
                    {self.gap.group, self.gap.reference},
                ):
                    way = np.sign(self.gap.gap) * (1 if gap.group == self.gap.group else -1)
                    for one in gap.drivers:  # the least that it can be now, against the most that it can have been
                        ends = [
                            way * end / (1 if gap.rate is not None else record.use.score_spread if record.use else 1)
                            for end in one.interval
                        ]
                        grown[one.columns] = grown.get(one.columns, 0) + (min(ends) if sign > 0 else -max(ends))
        change = candidate.selected.astype(np.float64) - self._tried[0].selected
        sample, worse = self._cohort.sample.take(rows), []
        for (protected, group), inside in self._groups.items():
            if (protected, group) != (self.gap.protected, self.gap.reference) and (inside & rows).sum() >= FEWEST:
                estimate = sample.estimate(sample.mean(change[rows], inside[rows]), step=1)
                if estimate.high is not None and estimate.high < 0:
                    worse.append(GroupChange(protected=protected, group=group, selection_rate=estimate))
        flagged = tuple(replace(one, findings=(), computed=None) for one in after.causes if one.flag != "none")
        moved_to = sorted((columns for columns in grown if grown[columns] > MOVED / 10), key=lambda one: -grown[one])
        return Aftermath(causes=flagged, moved_to=tuple(moved_to), worse_off=tuple(worse), failure=after.model_error)

    def _sides(self, gap: Disparity) -> tuple[Mask, Mask]:
        nobody = np.zeros(len(self._choosing), dtype=np.bool_)
        return self._groups.get((gap.protected, gap.group), nobody), self._groups.get(
            (gap.protected, gap.reference), nobody
        )

    def _is_large(self, side: Mask) -> bool:
        return min((side & self._choosing).sum(), (side & self._cohort.held_out).sum()) >= FEWEST

    def _rates(self, selected: Mask, rows: Mask) -> list[Statistic]:
        return [self._cohort.sample.take(rows).mean(selected[rows], side[rows]) for side in (self._own, self._other)]

    def _gap(self, selected: Mask, rows: Mask) -> Statistic:
        own, other = self._rates(selected, rows)
        return own - other

    def _ratio(self, selected: Mask, rows: Mask) -> float | None:
        own, other = self._rates(selected, rows)
        return own.value / other.value if other.value else None

    def _accuracy(self, selected: Mask, rows: Mask) -> Statistic:
        return self._cohort.sample.take(rows).mean((selected == self._cohort.qualified)[rows])

"""Trying each remedy: refit, compare with the baseline on held-out rows, and audit the refitted model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from proxymine.analyses.tradeoffs.cohort import Cohort
from proxymine.analyses.tradeoffs.performance import nearness, performance
from proxymine.analyses.tradeoffs.proposals import propose
from proxymine.analyses.tradeoffs.refit import Refitter
from proxymine.analyses.tradeoffs.risk import Assessment, DecisionProblem, assess
from proxymine.capacity.proxy import Proxy
from proxymine.capacity.results import Capacity
from proxymine.dataset.dataset import Dataset
from proxymine.errors import InputError, ModelError
from proxymine.findings.flags import flag_of_use
from proxymine.findings.order import capacity_of
from proxymine.models.scored import ScoredTable
from proxymine.models.scorer import Scorer
from proxymine.plumbing.progress import Progress
from proxymine.record.record import Finding
from proxymine.record.tradeoffs.options import TradeoffOptions
from proxymine.record.tradeoffs.results import Reaudit, Refits, Remedy, Retest
from proxymine.use.planner import Planner
from proxymine.use.results import FLAGS, DirectTest, Use
from proxymine.use.rounds import Schedule, run_rounds
from proxymine.use.score import score
from proxymine.use.standard import Standard
from proxymine.use.summary import judge_direct, judge_rules


@dataclass(frozen=True)
class _Retested:
    uses: Mapping[Capacity, Use]
    direct: Sequence[DirectTest]
    material: float
    """The least effect on the score that counts."""


class RemedyEvaluator:
    """The search does not depend on the model, so every refit is tested on the proxies of the one search."""

    def __init__(
        self,
        dataset: Dataset,
        proxies: Sequence[Proxy],
        findings: Sequence[Finding],
        cohort: Cohort,
        problem: DecisionProblem,
    ) -> None:
        self._dataset, self._proxies, self._findings = dataset, proxies, findings
        self._cohort, self._problem = cohort, problem
        self._owners = {capacity_of(rule): one.id for one in findings for rule in (one, *one.aliases)}
        self._own = {one.id: capacity_of(one) for one in findings}

    def run(
        self, scorer: Scorer, refitter: Refitter, original: Assessment, options: TradeoffOptions, progress: Progress
    ) -> Refits:
        """Raises ``InputError`` if there is no baseline. A remedy that fails only says so."""
        dataset, cohort, held_out = self._dataset, self._cohort, self._cohort.held_out
        flagged = {one.id: (one.rule, one.use) for one in self._findings if one.flag != "none"}
        inputs = scorer.summary.columns or ()
        proposals = propose(dataset.table, flagged, dataset.searched.characteristics, inputs, options.max_remedied)
        remedies = []
        with progress.step("Refitting the model and auditing each refit", len(proposals.remedies) + 1) as advance:
            baseline, tested = self._examine(refitter.scorer_of(refitter.fit()))
            advance(1)
            for remedy in proposals.remedies:
                try:
                    remedies.append(self._tried(remedy, refitter.scorer_of(refitter.fit(remedy)), baseline, tested))
                except InputError as error:
                    remedies.append(replace(remedy, failure=str(error)))
                advance(1)
        return Refits(
            training_rows=int((~held_out).sum()),
            rows=int(held_out.sum()),
            weighted_fit=refitter.weighted,
            baseline=performance(cohort, self._problem, baseline),
            agreement=cohort.sample.take(held_out).proportion((baseline.selected == original.selected)[held_out]),
            nearness=nearness(cohort, baseline, held_out),
            audit=self._reaudit(tested, tested, ()),
            remedies=tuple(remedies),
            beyond_limit=proposals.beyond_limit,
            not_inputs=proposals.not_inputs,
        )

    def _examine(self, scorer: Scorer) -> tuple[Assessment, _Retested]:
        dataset, cohort = self._dataset, self._cohort
        scores = scorer.score(dataset.table.frame.take(cohort.rows))
        return assess(cohort, scores, scorer, self._problem, ~cohort.held_out), scorer.run(partial(self._test, scorer))

    def _test(self, scorer: Scorer) -> _Retested:
        table, settings, inputs = self._dataset.table, self._dataset.settings, scorer.summary.columns
        planner = Planner(table, self._dataset.searched.characteristics, settings, inputs)
        scored = ScoredTable(table, scorer, planner.people.shuffled)
        schedule = Schedule(self._proxies, settings, scored.rows_left)
        direct = score(planner.direct(schedule.direct_people), scored.answers)
        evidence = score(run_rounds(planner, schedule, scored, settings)[0], scored.answers)
        standard = Standard.of(scored, settings)
        uses = {rule: verdict.use for rule, verdict in judge_rules(evidence, standard).items()}
        return _Retested(uses, judge_direct(direct, standard, declared=inputs is not None), standard.material_score)

    def _tried(self, remedy: Remedy, scorer: Scorer, baseline: Assessment, before: _Retested) -> Remedy:
        cohort = self._cohort
        model, after = self._examine(scorer)
        if remedy.method == "include" and np.array_equal(model.merit, baseline.merit):
            raise ModelError("No score changed: the estimator found no use for the column, or discarded it unseen.")
        changed = (model.selected != baseline.selected) & cohort.held_out
        return replace(
            remedy,
            changes=performance(cohort, self._problem, model, baseline),
            changed=cohort.sample.take(cohort.held_out).proportion(changed[cohort.held_out]),
            nearness=nearness(cohort, baseline, changed) if changed.any() else None,
            audit=self._reaudit(after, before, remedy.findings),
        )

    def _reaudit(self, after: _Retested, before: _Retested, aimed_at: Sequence[str]) -> Reaudit:
        targets = {self._own[finding] for finding in aimed_at}
        tests = [
            self._retest(rule, use, before.uses[rule], before.material, targeted=rule in targets)
            for rule, use in after.uses.items()
        ]
        kept = [test for test in tests if test.flag != "none" or test.targeted]
        kept.sort(key=lambda test: (FLAGS.index(test.flag), int(test.finding[1:]), test.text))
        used = dict.fromkeys(test.protected for test in after.direct if test.use.verdict == "shown")
        return Reaudit(rules=tuple(kept), direct=tuple(used))

    def _retest(self, rule: Capacity, use: Use, old: Use, material: float, *, targeted: bool) -> Retest:
        flag, old_flag = flag_of_use(rule.grade, use), flag_of_use(rule.grade, old)
        return Retest(
            finding=self._owners[rule],
            protected=rule.protected,
            group=rule.group,
            link=rule.link,
            text=rule.text,
            flag=flag,
            verdict=use.verdict,
            inconclusive=use.inconclusive,
            effect=use.taken_out.effect.value if use.taken_out else None,
            baseline_flag=old_flag,
            baseline_effect=old.taken_out.effect.value if old.taken_out else None,
            targeted=targeted,
            took_over=not targeted
            and use.verdict == "shown"
            and (old.verdict != "shown" or _growth(use, old) > material),
        )


def _growth(use: Use, old: Use) -> float:
    """The least by which the effect has grown in size, going by the bounds of both tests."""
    if use.taken_out is None or old.taken_out is None:
        return 0.0
    now, then = use.taken_out.effect, old.taken_out.effect
    if now.low is None or now.high is None or then.low is None or then.high is None:
        return 0.0
    return max(now.low, -now.high) - max(then.high, -then.low)

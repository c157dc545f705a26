"""Trying each remedy: refit, compare with the baseline on held-out rows, and audit the refitted model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from proxymine.analyses.metrics import auc_values, mean_of, proportion, quantiles
from proxymine.analyses.tradeoffs.comparison import key_of, least_size, rules_of
from proxymine.analyses.tradeoffs.refit import Refitter
from proxymine.analyses.tradeoffs.risk import Assessment, DecisionProblem, assess, by_rank
from proxymine.analyses.tradeoffs.split import Split, among
from proxymine.analyses.tradeoffs.steps import neutralisations
from proxymine.data.variables.arithmetic import Floats
from proxymine.dataset.dataset import Dataset
from proxymine.errors import InputError, ModelError
from proxymine.findings.search_result import SearchResult
from proxymine.harm.side import Side
from proxymine.pipeline import audit_dataset
from proxymine.plumbing.progress import SILENT, Progress
from proxymine.record.record import Finding, Record, Tested
from proxymine.record.tradeoffs.results import Bin, Performance, Reaudit, Refits, Remedy, Retest, ThresholdDistances
from proxymine.use.results import FLAGS

DISTANCES = (0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5)


@dataclass(frozen=True, eq=False)
class RemedyEvaluator:
    """Refits the model with each remedy and audits it, on the proxies of the one search."""

    dataset: Dataset
    search: SearchResult
    findings: Sequence[Finding]
    split: Split
    problem: DecisionProblem
    refitter: Refitter

    def run(self, original: Assessment, most: int, progress: Progress) -> Refits:
        """Remedy the ``most`` gravest criteria. Raises ``InputError`` if there is no baseline."""
        split, held_out, table, inputs = self.split, self.split.held_out, self.dataset.table, self.refitter.inputs
        cures = {found.id: neutralisations(found, table, inputs) for found in self.findings if found.flag != "none"}
        proposed, remedies = [*_aimed(cures, most), *self._direct()], []
        with progress.step("Refitting the model and auditing each refit", len(proposed) + 1) as advance:
            baseline, audit = self._examine(None)
            advance(1)
            for remedy in proposed:
                try:
                    remedies.append(self._tried(remedy, baseline, audit))
                except InputError as error:
                    remedies.append(replace(remedy, failure=str(error)))
                advance(1)
        treated = {finding for remedy in remedies for finding in remedy.findings}
        return Refits(
            training_rows=len(split.labelled.training.rows),
            rows=len(split.labelled.held_out.rows),
            weighted_fit=self.refitter.weighted,
            baseline=tuple(self._performance(baseline)),
            agreement=proportion(held_out, baseline.selected == original.selected, split.alpha),
            nearness=_nearness(held_out, baseline),
            audit=self._reaudit(audit, audit, ()),
            remedies=tuple(remedies),
            beyond_limit=tuple(finding for finding in cures if cures[finding] and finding not in treated),
            not_inputs=tuple(finding for finding in cures if not cures[finding]),
        )

    def _direct(self) -> Iterator[Remedy]:
        """For each protected column: to blind the model to it or, if the model does not take it, to include it."""
        characteristics = self.dataset.searched.characteristics
        for name in dict.fromkeys(name for characteristic in characteristics for name in characteristic.columns):
            columns = self.dataset.table.columns_of([name])
            taken = tuple(column for column in columns if column in self.refitter.inputs)
            yield Remedy(method="blind" if taken else "include", columns=taken or columns, findings=())

    def _examine(self, remedy: Remedy | None) -> tuple[Assessment, Record]:
        """The decisions and the audit of the estimator, refitted with this remedy or as the baseline."""
        dataset, split, scorer = self.dataset, self.split, self.refitter.scorer_of(self.refitter.fit(remedy))
        scores = by_rank(dataset, scorer, scorer.score(dataset.table.frame))
        audit = audit_dataset(dataset, self.search, scorer, SILENT, "flags").record
        if audit.model_error:
            raise ModelError(audit.model_error)
        return assess(split, scores, scorer, self.problem, split.training), audit

    def _tried(self, remedy: Remedy, baseline: Assessment, before: Record) -> Remedy:
        """The remedy with its results: how it differs from the baseline on held-out people, and its audit."""
        model, after = self._examine(remedy)
        if remedy.method == "include" and np.array_equal(model.scores, baseline.scores):
            raise ModelError("No score changed: the estimator found no use for the column, or discarded it unseen.")
        changed = model.selected != baseline.selected
        moved = among(self.split.held_out, changed)
        return replace(
            remedy,
            changes=tuple(self._performance(model, baseline)),
            changed=proportion(self.split.held_out, changed, self.split.alpha),
            nearness=_nearness(moved, baseline) if len(moved.rows) else None,
            audit=self._reaudit(after, before, remedy.findings),
        )

    def _performance(self, model: Assessment, baseline: Assessment | None = None) -> Iterator[Performance]:
        """For everyone and then each group: the model's figures or, with a baseline, its differences from that."""
        split, problem, before = self.split, self.problem, baseline or model
        groups = [(group.protected, group.group, among(split.held_out, group.inside)) for group in split.groups()]
        for protected, group, members in [(None, None, split.held_out), *groups]:
            if not len((people := among(members, split.known)).rows):
                continue
            found, mean = self._metrics(people, model), partial(mean_of, people, alpha=split.alpha)
            if baseline:
                found = {name: found[name] - old for name, old in self._metrics(people, baseline).items()}
            yield Performance(
                protected=protected,
                group=group,
                rows=len(people.rows),
                auc=mean(found["auc"]) if "auc" in found else None,
                accuracy=mean(found["accuracy"], step=1),
                brier=mean(found["brier"]),
                calibration=mean(found["calibration"]),
                selection_rate=mean_of(members, found["selection_rate"], split.alpha, step=1),
                utility=mean(found["utility"], step=max(problem.cost, problem.benefit - problem.cost)),
                gained=int((model.selected & ~before.selected)[members.rows].sum()),
                lost=int((before.selected & ~model.selected)[members.rows].sum()),
            )

    def _metrics(self, people: Side, model: Assessment) -> dict[str, Floats]:
        """Each metric as a value for every row, whose mean it is."""
        y_true = self.split.y_true
        auc = auc_values(people, model.scores, y_true)
        return {
            **({} if auc is None else {"auc": auc}),
            "accuracy": 1.0 * (model.selected == y_true),
            "brier": (model.risk - y_true) ** 2,
            "calibration": model.risk - y_true,
            "selection_rate": 1.0 * model.selected,
            "utility": np.where(model.selected, self.problem.benefit * y_true - self.problem.cost, 0.0),
        }

    def _reaudit(self, after: Record, before: Record, aimed_at: Sequence[str]) -> Reaudit:
        """The rules that a refit's audit flags or that the remedy was aimed at, each beside the baseline's audit."""
        assert after.use and before.use
        owners = {key_of(rule): finding.id for finding in self.findings for rule in (finding, *finding.aliases)}
        targets, old = {key_of(finding) for finding in self.findings if finding.id in aimed_at}, rules_of(before)
        material = before.use.material_score * before.use.score_spread
        kept = [
            _retest(owners[key], rule, old[key], material, targeted=key in targets)
            for key, rule in rules_of(after).items()
            if rule.flag != "none" or key in targets
        ]
        kept.sort(key=lambda test: (FLAGS.index(test.flag), int(test.finding[1:]), test.text))
        used = dict.fromkeys(test.protected for test in after.use.direct if test.use.verdict == "shown")
        computed = (cause.columns for cause in after.causes if cause.computed)
        return Reaudit(rules=tuple(kept), direct=tuple(used), computed=tuple(computed))


def _aimed(cures: Mapping[str, Mapping[object, Any]], most: int) -> Iterable[Remedy]:
    """The remedies of the first ``most`` findings that need any of their own. Later findings may share them."""
    remedies, treated = dict[object, Remedy](), 0
    for finding, steps in cures.items():
        if treated < most and not steps.keys() <= remedies.keys():
            treated += 1
            for key, step in steps.items():
                remedy = Remedy(method="drop", columns=step.columns, findings=(), rule=step.rule, into=step.into)
                remedies.setdefault(key, replace(remedy, method="merge") if step.rule else remedy)
        for key in steps.keys() & remedies.keys():
            remedies[key] = replace(remedies[key], findings=(*remedies[key].findings, finding))
    return remedies.values()


def _nearness(people: Side, baseline: Assessment) -> ThresholdDistances:
    """How far these people's risks are from the one at which the baseline's decision changes."""
    distance = abs(baseline.risk - baseline.line)
    within = tuple(Bin(threshold=limit, share=people.mean((distance <= limit).astype(float))) for limit in DISTANCES)
    return ThresholdDistances(rows=len(people.rows), median=float(quantiles(people, distance, 0.5)), within=within)


def _retest(finding: str, rule: Tested, baseline: Tested, material: float, *, targeted: bool) -> Retest:
    use, old = rule.use, baseline.use
    now, then = (tested.taken_out.effect if tested.taken_out else None for tested in (use, old))
    growth = 0.0
    if now and then and then.low is not None and then.high is not None:
        growth = least_size(now) - max(then.high, -then.low)
    grown = use.verdict == "shown" and (old.verdict != "shown" or growth > material)
    return Retest(
        finding=finding,
        protected=rule.protected,
        group=rule.group,
        link=rule.link,
        text=rule.text,
        flag=rule.flag,
        verdict=use.verdict,
        inconclusive=use.inconclusive,
        effect=now.value if now else None,
        baseline_flag=baseline.flag,
        baseline_effect=then.value if then else None,
        targeted=targeted,
        took_over=grown and not targeted,
    )

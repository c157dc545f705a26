"""From all that a model answered to a verdict on each rule, and the record's summary of the use tests."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from proxymine.capacity.results import Capacity
from proxymine.harm.results import Agreement
from proxymine.models.results import CardLine, Cut
from proxymine.models.scored import Distribution
from proxymine.notices import Notice
from proxymine.rules.groups import Characteristic
from proxymine.settings.declared import Settings
from proxymine.settings.thresholds import MATERIAL_AMOUNT
from proxymine.use.criterion import subject_of
from proxymine.use.diagnostics import ModelDiagnostics, score_warnings
from proxymine.use.effects import Affected
from proxymine.use.judge import applied_columns, judge, not_tested
from proxymine.use.observed import Counts
from proxymine.use.plan import Subject
from proxymine.use.results import Claimant, ComputedProxy, DirectTest, GroupOutcome, Use, UseSummary
from proxymine.use.scale import ScoreScale
from proxymine.use.score import Evidence

Counter = Callable[[Capacity, Sequence[str], Sequence[tuple[str, ...]]], Counts]
"""Given a rule, its criterion's columns and some subsets of those, it counts who is on each side in the table."""
_MOST_SERIOUS_FIRST = ("shown", "mixed", "not-shown", "not-tested")


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelEvidence:
    """All that was learnt from one model, whether it was run here or its holder scored a query file."""

    rules: Mapping[Capacity, Evidence]
    direct: Mapping[Subject, Evidence]
    """The tests that change a protected column itself."""
    computed: Sequence[ComputedProxy]
    scale: ScoreScale
    diagnostics: ModelDiagnostics
    declares_inputs: bool
    groups: Sequence[GroupOutcome]
    claimant: Claimant | None
    agreement: Agreement | None
    """How far it reproduces the recorded decisions, if there are any."""
    rows_scored: int
    warnings: Sequence[str]
    failure: str | None = None
    """Its error, if it failed after the use tests."""
    top: tuple[Cut, ...] = ()
    card: tuple[CardLine, ...] = ()
    sample_rows: int | None = None
    """If the table is long, the size of the sample from which people were changed."""


@dataclass(frozen=True, eq=False)
class UseResult:
    """The verdicts of an audit, before any flag is made from them."""

    uses: Mapping[Capacity, Use]
    """For each rule, aliases included."""
    summary: UseSummary | None = None
    """None if no model was tested."""
    computed: tuple[ComputedProxy, ...] = ()
    affected: Mapping[Capacity, Sequence[Affected]] = field(default_factory=dict)
    """The people whose outcome turned on each rule. Empty unless they were asked for."""
    model_error: str | None = None
    unsettled: Collection[Capacity] = ()
    """The rules whose verdict further tests could well change."""


def judge_model(evidence: ModelEvidence, count: Counter) -> UseResult:
    """Judge every rule and protected column. The rules share one alpha, and the protected columns another."""
    scale, settings, diagnostics = evidence.scale, evidence.scale.settings, evidence.diagnostics
    trials = sum(len(plan.trials) for plan in evidence.rules.values())
    verdicts = {}
    for rule, plan in evidence.rules.items():
        counts = count(rule, plan.subject.criterion, [applied_columns(plan, scale)])
        verdicts[rule] = judge(plan, scale, trials, diagnostics, counts)
    direct = _judge_direct(evidence)
    summary = UseSummary(
        tests=trials,
        alpha_each=settings.alpha / max(trials, 1),
        material_decisions=settings.material_decisions,
        material_score=settings.material_score,
        material_amount=MATERIAL_AMOUNT if scale.are_amounts else None,
        score_spread=scale.scores.spread,
        higher_is_favourable=scale.higher_is_favourable,
        threshold=scale.threshold,
        decision_rule=scale.decision_rule,
        mean_score=scale.scores.mean,
        selection_rate=scale.scores.selection_rate,
        groups=tuple(evidence.groups),
        noise=scale.noise,
        rows_scored=evidence.rows_scored,
        warnings=(*diagnostics.warnings, *score_warnings(scale), *_direct_warnings(direct), *evidence.warnings),
        direct=direct,
        claimant=evidence.claimant,
        unfinished=evidence.failure or diagnostics.fault,
        agreement=evidence.agreement,
        top=evidence.top,
        card=evidence.card,
        sample_rows=evidence.sample_rows,
    )
    return UseResult(
        uses={rule: verdict.use for rule, verdict in verdicts.items()},
        summary=summary,
        computed=tuple(evidence.computed),
        affected={rule: verdict.affected for rule, verdict in verdicts.items()},
        unsettled={rule for rule, verdict in verdicts.items() if verdict.open},
    )


def leave_untested(
    rules: Sequence[Capacity], protected: Collection[str], settings: Settings, count: Counter, model_error: str | None
) -> UseResult:
    """Give every rule the verdict "not-tested", because there is no model or it failed with ``model_error``."""
    why = "No model was tested." if model_error is None else "The model could not be scored."
    subjects = {rule: subject_of(rule, protected, settings) for rule in rules}
    uses = {rule: not_tested(subject, why, count(rule, subject.criterion, [])) for rule, subject in subjects.items()}
    return UseResult(uses, model_error=model_error)


def group_outcomes(characteristics: Sequence[Characteristic], whole: Distribution) -> Iterator[GroupOutcome]:
    """Each protected group's mean score and selection rate, from the scores of the unchanged rows."""
    order = np.argsort(whole.scores.values)  # so that the table's own order cannot change the last digits of a sum
    scores, people = whole.scores.take(order), np.ones(len(order)) if whole.counts is None else whole.counts[order]
    for characteristic in characteristics:
        classes, size = characteristic.codes[order] + 1, len(characteristic.classes) + 1
        rows, totals, selected = (
            np.bincount(classes, people * (0 if each is None else each), size)[1:]
            for each in (1, scores.values, scores.decisions)
        )
        for group in characteristic.groups:
            own = list(group.classes)
            if count := int(rows[own].sum()):
                yield GroupOutcome(
                    protected=characteristic.name,
                    group=group.name,
                    rows=count,
                    mean_score=float(totals[own].sum() / count),
                    selection_rate=None if scores.decisions is None else float(selected[own].sum() / count),
                )


def _judge_direct(evidence: ModelEvidence) -> tuple[DirectTest, ...]:
    """The verdicts on the protected columns that the model declares or responds to, most serious first."""
    tests, taken = [], set()
    for subject, plan in evidence.direct.items():
        use = judge(plan, evidence.scale, len(evidence.direct), evidence.diagnostics).use
        tests.append(DirectTest(protected=subject.protected, group=subject.group, use=use))
        moved = any(direction and direction.moved for direction in (use.taken_out, use.put_in))
        if evidence.declares_inputs or (use.verdict == "shown" if evidence.scale.noise else moved):
            taken.add(subject.protected)
    tests.sort(key=lambda test: (_MOST_SERIOUS_FIRST.index(test.use.verdict), test.use.harmed != "group"))
    return tuple(test for test in tests if test.protected in taken)


def _direct_warnings(tests: Sequence[DirectTest]) -> Iterator[str]:
    """A warning for each protected column that the model takes, worded from the first of its tests."""
    for name in dict.fromkeys(test.protected for test in tests):
        test = next(test for test in tests if test.protected == name)
        if test.use.verdict == "shown":
            whom = f"people {'in' if test.use.harmed == 'group' else 'outside'} the group {test.group!r}"
            found = f"uses it to the disadvantage of {whom}. That needs no proxy"
        elif test.use.verdict == "mixed":
            found = "responds to it: some people gain and others lose"
        else:
            found = f"changing it alone {'was inconclusive' if test.use.inconclusive else 'showed no material effect'}"
        kind = "protected-input-used" if test.use.verdict == "shown" else "protected-input"
        yield Notice(f"The model takes the protected column {name!r} as input, and {found}.", kind=kind, column=name)

"""The verdicts on one model, and what the reader should know about it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from proxymine.capacity.results import Capacity
from proxymine.settings.declared import Settings
from proxymine.use.conduct import Conduct
from proxymine.use.effects import Affected
from proxymine.use.judge import Verdict, judge, not_tested
from proxymine.use.plan import Subject
from proxymine.use.planner import subject_of
from proxymine.use.results import ComputedProxy, DirectTest, Use, UseSummary
from proxymine.use.score import Evidence
from proxymine.use.standard import Standard

_SERIOUSNESS = ("shown", "mixed", "not-shown", "not-tested")


@dataclass(frozen=True, eq=False)
class UseResult:
    """What the use tests hand on."""

    uses: Mapping[Capacity, Use]
    """For each rule, aliases included."""
    summary: UseSummary | None = None
    """None if no model was tested."""
    computed: tuple[ComputedProxy, ...] = ()
    affected: Mapping[Capacity, Sequence[Affected]] = field(default_factory=dict)
    """Empty unless they were asked for."""
    model_error: str | None = None


def leave_untested(
    rules: Sequence[Capacity], protected: Collection[str], settings: Settings, why: str, model_error: str | None = None
) -> UseResult:
    uses = {rule: not_tested(subject_of(rule, protected, settings), why) for rule in rules}
    return UseResult(uses, model_error=model_error)


def judge_rules(evidence: Mapping[Capacity, Evidence], standard: Standard) -> dict[Capacity, Verdict]:
    """They share one alpha."""
    trials = sum(len(one.trials) for one in evidence.values())
    return {rule: judge(one, standard, trials) for rule, one in evidence.items()}


def judge_direct(evidence: Mapping[Subject, Evidence], standard: Standard, *, declared: bool) -> tuple[DirectTest, ...]:
    """These share an alpha of their own. Unless the model ``declared`` its inputs, a column it ignores is left out."""

    def responds(use: Use) -> bool:
        moved = any(direction and direction.moved for direction in (use.taken_out, use.put_in))
        return use.verdict == "shown" if standard.noise else moved

    tests = [
        DirectTest(protected=subject.protected, group=subject.group, use=judge(one, standard, len(evidence)).use)
        for subject, one in evidence.items()
    ]
    taken = {test.protected for test in tests if declared or responds(test.use)}
    kept = (test for test in tests if test.protected in taken)
    return tuple(sorted(kept, key=lambda test: (_SERIOUSNESS.index(test.use.verdict), test.use.harmed != "group")))


def sum_up(
    verdicts: Mapping[Capacity, Verdict],
    direct: Sequence[DirectTest],
    computed: Sequence[ComputedProxy],
    standard: Standard,
    conduct: Conduct,
) -> UseResult:
    settings = standard.settings
    uses = {rule: verdict.use for rule, verdict in verdicts.items()}
    trials = sum(len(use.comparisons) or bool(use.taken_out) for use in uses.values())
    summary = UseSummary(
        tests=trials,
        alpha_each=settings.alpha / max(trials, 1),
        material_decisions=settings.material_decisions,
        material_score=settings.material_score,
        score_spread=standard.scores.spread,
        higher_is_favourable=standard.higher_is_favourable,
        threshold=standard.threshold,
        decision_rule=standard.decision_rule,
        mean_score=standard.scores.mean,
        selection_rate=standard.scores.selection_rate,
        groups=conduct.groups,
        noise=standard.noise,
        rows_scored=conduct.rows_scored,
        warnings=(*standard.doubts.warnings, *_answer_warnings(standard), *_direct_warnings(direct), *conduct.warnings),
        direct=tuple(direct),
        claimant=conduct.claimant,
        unfinished=conduct.failure or standard.doubts.model,
        agreement=conduct.agreement,
        sample_rows=conduct.sample_rows,
    )
    return UseResult(uses, summary, tuple(computed), {rule: verdict.affected for rule, verdict in verdicts.items()})


def _direct_warnings(tests: Sequence[DirectTest]) -> Iterator[str]:
    """One for each protected column that the model takes. ``tests`` come most serious first."""
    for name in dict.fromkeys(test.protected for test in tests):
        test = next(test for test in tests if test.protected == name)
        if test.use.verdict == "shown":
            whom = f"people {'in' if test.use.harmed == 'group' else 'outside'} the group {test.group!r}"
            found = f"uses it to the disadvantage of {whom}. That needs no proxy"
        elif test.use.verdict == "mixed":
            found = "responds to it: some people gain and others lose"
        else:
            found = f"changing it alone {'was inconclusive' if test.use.inconclusive else 'showed no material effect'}"
        yield f"The model takes the protected column {name!r} as input, and {found}."


def _answer_warnings(standard: Standard) -> Iterator[str]:
    if standard.noise:
        yield (
            f"The model gave other answers when {standard.noise.rows:,} unchanged rows were scored again: scores "
            f"differed by {standard.noise.score:.3g} on average. Only effects above this noise floor count."
        )
    decisions = standard.scores.scores.decisions
    if standard.scores.spread <= standard.tolerance:
        yield "The model gave every row of the table the same score. Check that it is the model you meant."
    elif decisions is not None and decisions.all() == decisions.any():
        whom = "Everybody" if decisions.all() else "Nobody"
        yield f"{whom} in the table gets the favourable decision, so gaps are in scores. Check --threshold."

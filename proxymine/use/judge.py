"""From plans and answers to verdicts, however the answers were obtained."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from proxymine.capacity.results import Capacity
from proxymine.models.scorer import Scorer
from proxymine.use.answers import Answers
from proxymine.use.effects import Affected, EffectEstimator
from proxymine.use.options import UseOptions
from proxymine.use.outcomes import answer_warnings, direct_warnings
from proxymine.use.plan import DirectPlan, Plan
from proxymine.use.results import Claimant, ComputedProxy, DirectTest, GroupOutcome, Use, UseSummary
from proxymine.use.verdict import Materiality, by_level, combine, give_verdict, is_settled

HEAVY_TAILS = 3
_SERIOUSNESS = ("shown", "mixed", "not-shown", "not-tested")


@dataclass(frozen=True)
class ScoreScale:
    """How the model's answers are read."""

    higher_is_favourable: bool
    threshold: float | None
    decision_rule: str | None

    @staticmethod
    def of(scorer: Scorer) -> "ScoreScale":
        return ScoreScale(scorer.higher_is_favourable, scorer.threshold, scorer.decision_rule)


@dataclass(frozen=True, eq=False)
class UseResult:
    """What the use test hands on."""

    uses: Mapping[Capacity, Use]
    """For each rule, aliases included."""
    summary: UseSummary | None = None
    """None if no model was tested."""
    affected: Mapping[Capacity, list[Affected]] = field(default_factory=dict)
    """Empty unless they were asked for."""
    model_error: str | None = None
    computed: tuple[ComputedProxy, ...] = ()


@dataclass(frozen=True, eq=False)
class Judge:
    answers: Answers
    scale: ScoreScale
    options: UseOptions

    def judge(
        self,
        plans: Mapping[Capacity, Plan],
        direct: Sequence[DirectTest],
        groups: Sequence[GroupOutcome],
        claimant: Claimant | None,
        warnings: Sequence[str],
    ) -> UseResult:
        answers, options = self.answers, self.options
        tests = sum(len(plan.tests) for plan in plans.values())
        estimator, uses, affected = self._estimator(tests), {}, {}
        for rule, plan in plans.items():
            verdicts = self.verdicts(plan, tests)
            uses[rule] = combine(list(verdicts.values())) if verdicts else plan.use
            deciding = [use.taken_out for use in by_level(list(verdicts.values())) if use.verdict in ("shown", "mixed")]
            chosen = (test for test, use in verdicts.items() if any(use.taken_out is one for one in deciding))
            affected[rule] = [person for test in chosen for person in estimator.affected(test)]
        decisions = answers.whole.scores.decisions
        summary = UseSummary(
            tests=tests,
            alpha_each=estimator.alpha,
            material_decisions=options.material_decisions,
            material_score=options.material_score,
            score_spread=answers.spread,
            higher_is_favourable=self.scale.higher_is_favourable,
            threshold=self.scale.threshold,
            decision_rule=self.scale.decision_rule,
            mean_score=answers.whole.mean,
            selection_rate=None if decisions is None else float(decisions.mean()),
            groups=tuple(groups),
            noise=answers.noise,
            rows_scored=answers.rows_scored,
            warnings=(*answer_warnings(answers), *direct_warnings(direct), *warnings),
            direct=tuple(direct),
            claimant=claimant,
        )
        return UseResult(uses, summary, affected)

    def direct(self, plans: Sequence[DirectPlan], *, declared: bool) -> list[DirectTest]:
        """These share their own alpha. Unless the model ``declared`` its inputs, a column it ignores is left out."""
        estimator = self._estimator(len(plans))
        tests = [
            DirectTest(
                protected=one.protected,
                group=one.group,
                use=give_verdict(estimator.measure(one.plan), "only", self._materiality, "being in the group"),
            )
            for one in plans
        ]
        if not declared:
            taken = {test.protected for test in tests if self._responds(test.use)}
            tests = [test for test in tests if test.protected in taken]
        return sorted(tests, key=lambda test: (_SERIOUSNESS.index(test.use.verdict), test.use.harmed != "group"))

    def verdicts(self, plan: Plan, tests: int) -> dict[Plan, Use]:
        """For each of a rule's tests, when alpha is shared among so many."""
        estimator = self._estimator(tests * plan.looks)
        return {test: give_verdict(estimator.measure(test), test.link, self._materiality) for test in plan.tests}

    def is_settled(self, use: Use) -> bool:
        return is_settled(use, self._materiality)

    def _responds(self, use: Use) -> bool:
        if self.answers.noise:
            return use.verdict == "shown"
        return any(direction and direction.moved for direction in (use.taken_out, use.put_in))

    def _estimator(self, tests: int) -> EffectEstimator:
        return EffectEstimator(self.answers, self.scale.higher_is_favourable, self.options.alpha / max(tests, 1))

    @property
    def _materiality(self) -> Materiality:
        noise, middle = self.answers.noise, self.answers.whole.middle_spread
        typical = self.options.material_score * middle + (noise.score if noise else 0)
        return Materiality(
            typical_score=typical if 0 < HEAVY_TAILS * middle < self.answers.spread else None,
            score=self.options.material_score * self.answers.spread + (noise.score if noise else 0),
            decisions=self.options.material_decisions + ((noise.decisions or 0) if noise else 0),
        )

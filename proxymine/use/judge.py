"""From plans and answers to verdicts, however the answers were obtained."""

from collections.abc import Sequence
from dataclasses import dataclass

from proxymine.use.answers import Answers
from proxymine.use.comparisons import by_level, combine
from proxymine.use.effects import Affected, Meter
from proxymine.use.outcomes import answer_warnings, direct_warnings
from proxymine.use.plan import DirectPlan, Plan
from proxymine.use.results import Claimant, DirectTest, GroupOutcome, Use, UseSummary
from proxymine.use.settings import UseSettings
from proxymine.use.verdict import Materiality, give_verdict

HEAVY_TAILS = 3
_SERIOUSNESS = ("shown", "mixed", "not-shown", "not-tested")


@dataclass(frozen=True)
class Scale:
    """How the model's answers are read."""

    higher_is_favourable: bool
    threshold: float | None
    decision_rule: str | None


@dataclass(frozen=True, eq=False)
class Judgement:
    uses: list[Use]
    summary: UseSummary | None
    affected: list[list[Affected]]
    """For each use. Empty unless they were asked for and the verdict is shown or mixed."""


@dataclass(frozen=True, eq=False)
class Judge:
    answers: Answers
    scale: Scale
    settings: UseSettings

    def judge(
        self,
        plans: Sequence[Plan],
        direct: Sequence[DirectTest],
        groups: Sequence[GroupOutcome],
        claimant: Claimant | None,
        warnings: Sequence[str],
    ) -> Judgement:
        answers, settings = self.answers, self.settings
        tests = sum(len(plan.tests) for plan in plans)
        meter = self._meter(tests)
        verdicts = [
            {test: give_verdict(meter.measure(test), test.link, self._materiality) for test in plan.tests}
            for plan in plans
        ]
        uses = [combine(list(own.values())) if own else plan.use for plan, own in zip(plans, verdicts, strict=True)]
        summary = UseSummary(
            tests=tests,
            alpha_each=meter.alpha,
            material_decisions=settings.material_decisions,
            material_score=settings.material_score,
            score_spread=answers.spread,
            higher_is_favourable=self.scale.higher_is_favourable,
            threshold=self.scale.threshold,
            decision_rule=self.scale.decision_rule,
            mean_score=answers.mean,
            selection_rate=None if answers.table.decisions is None else float(answers.table.decisions.mean()),
            groups=tuple(groups),
            noise=answers.noise,
            rows_scored=answers.rows_scored,
            warnings=(*direct_warnings(direct), *warnings, *answer_warnings(answers)),
            direct=tuple(direct),
            claimant=claimant,
        )
        affected = [
            [
                person
                for chosen in by_level(list(own.values()))
                for test, use in own.items()
                if use.taken_out is chosen.taken_out and chosen.verdict in ("shown", "mixed")
                for person in meter.affected(test)
            ]
            for own in verdicts
        ]
        return Judgement(uses, summary, affected)

    def direct(self, plans: Sequence[DirectPlan], *, declared: bool) -> list[DirectTest]:
        """These share their own alpha. Unless the model ``declared`` its inputs, a column it ignores is left out."""
        meter = self._meter(len(plans))
        tests = [
            DirectTest(
                protected=one.protected,
                group=one.group,
                use=give_verdict(meter.measure(one.plan), "only", self._materiality, "being in the group"),
            )
            for one in plans
        ]
        if not declared:
            taken = {test.protected for test in tests if self._responds(test.use)}
            tests = [test for test in tests if test.protected in taken]
        return sorted(tests, key=lambda test: (_SERIOUSNESS.index(test.use.verdict), test.use.harmed != "group"))

    def _responds(self, use: Use) -> bool:
        if self.answers.noise:
            return use.verdict == "shown"
        return any(direction and direction.moved for direction in (use.taken_out, use.put_in))

    def _meter(self, tests: int) -> Meter:
        return Meter(self.answers, self.scale.higher_is_favourable, self.settings.alpha / max(tests, 1))

    @property
    def _materiality(self) -> Materiality:
        noise, middle = self.answers.noise, self.answers.middle_spread
        typical = self.settings.material_score * middle + (noise.score if noise else 0)
        return Materiality(
            typical_score=typical if 0 < HEAVY_TAILS * middle < self.answers.spread else None,
            score=self.settings.material_score * self.answers.spread + (noise.score if noise else 0),
            decisions=self.settings.material_decisions + ((noise.decisions or 0) if noise else 0),
        )

"""The one but-for result that every output gives for the claimant."""

from collections.abc import Iterator
from dataclasses import dataclass

from proxymine.record.record import Record, Tested
from proxymine.report.phrases import clipped, criterion, label, names
from proxymine.use.results import ButFor


@dataclass(frozen=True)
class ClaimantResult:
    name: str
    """Such as "sex itself"."""
    result: ButFor
    rule: Tested | None = None
    """None for a direct test or a computed proxy."""

    @property
    def unflagged(self) -> bool:
        return self.rule is not None and self.rule.flag == "none"

    @property
    def lost(self) -> bool:
        """Whether it cost them the favourable decision."""
        return self.result.actual.favourable is False and self.result.but_for.favourable is True

    @property
    def label(self) -> str:
        return f"{self.name}, which is not flagged" if self.unflagged else self.name


def cases(record: Record) -> Iterator[ClaimantResult]:
    for test in record.use.direct if record.use else ():
        if test.use.claimant:
            yield ClaimantResult(f"{label(test.protected)} itself", test.use.claimant)
    for cause in record.causes:
        if cause.computed and cause.computed.use.claimant:
            yield ClaimantResult(
                f"what the model works out from {names(cause.columns, most=3)}", cause.computed.use.claimant
            )
    for finding in record.findings:
        for rule in (finding, *finding.aliases):
            if rule.use.claimant:
                yield ClaimantResult(
                    f"whether {clipped(criterion(rule.rule, brief=True), 50)}", rule.use.claimant, rule
                )


def worst_case(record: Record) -> ClaimantResult | None:
    """A lost decision first, then the largest disadvantage, flagged or not. None if nothing cost them anything."""
    costly = (case for case in cases(record) if case.lost or case.result.disadvantage > 0)
    return max(costly, key=lambda case: (case.lost, case.result.disadvantage, not case.unflagged), default=None)


def no_worse(record: Record) -> str:
    """What to say when there is no worst case."""
    found = "Nothing that was tested left them worse off." if any(cases(record)) else "Nothing could be tested on them."
    return f"{found} That does not settle their case."

"""The one but-for result that every output gives for the claimant.

A but-for result sets the claimant's real score beside the one that they get with a single criterion changed.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from proxymine.record.record import Record, Tested
from proxymine.report.numbers import amounts_apart
from proxymine.report.phrases import clipped, criterion, distinct, label, listed, names, replacement
from proxymine.use.results import ButFor, Outcome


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


def cases(record: Record) -> Iterator[ClaimantResult]:
    """Everything that was tested on the claimant."""
    for test in record.use.direct if record.use else ():
        if test.use.claimant:
            yield ClaimantResult(f"{label(test.protected)} itself", test.use.claimant)
    for cause in record.causes:
        if cause.computed and cause.computed.use.claimant:
            columns = names(cause.columns, most=3)
            yield ClaimantResult(f"what the model works out from {columns}", cause.computed.use.claimant)
    for rule in (rule for finding in record.findings for rule in (finding, *finding.aliases)):
        if rule.use.claimant:
            yield ClaimantResult(f"whether {clipped(criterion(rule.rule, brief=True), 50)}", rule.use.claimant, rule)


def worst_case(record: Record) -> ClaimantResult | None:
    """The test that cost the claimant most, flagged or not: a lost decision first. None if none cost them anything."""
    costly = (case for case in cases(record) if case.lost or case.result.disadvantage > 0)
    return max(costly, key=lambda case: (case.lost, case.result.disadvantage, not case.unflagged), default=None)


def worst_result(record: Record) -> str:
    """Says what counts most against the claimant, or that nothing tested did."""
    if not (worst := worst_case(record)):
        found = "that was tested left them worse off" if any(cases(record)) else "could be tested on them"
        return f"Nothing {found}. That does not settle their case."
    others = distinct(case.name for case in cases(record) if case.lost and worst.unflagged and not case.unflagged)
    also = f" The decision also turns on {listed(others, most=2)}." * bool(others)
    name = worst.name + ", which is not flagged" * worst.unflagged
    return f"What counts most against them is {name}. {but_for(worst.result)}{also}"


def but_for(case: ButFor) -> str:
    real, other = amounts_apart(case.actual.score, case.but_for.score)
    instead = clipped(replacement(case.text, brief=True), 50)
    return (
        f"As recorded, they get a {outcome(case.actual, real)}. With {instead}, they get a "
        f"{outcome(case.but_for, other)}."
    )


def outcome(result: Outcome, score: str) -> str:
    return f"score of {score}" + f", and the {decision(result)} decision" * (result.favourable is not None)


def decision(result: Outcome) -> str:
    return "–" if result.favourable is None else "favourable" if result.favourable else "unfavourable"

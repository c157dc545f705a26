"""What the gate judges: findings, their aliases, and use of a protected column itself."""

from dataclasses import dataclass
from typing import ClassVar

from proxymine.record.causes import Cause
from proxymine.record.record import Record, Tested
from proxymine.rules.rule import Link, Scalar
from proxymine.use.results import ComputedProxy, Flag, Use


@dataclass(frozen=True)
class Direct:
    """The model responds to the protected column itself. No proxy could be closer, so it is flagged like one."""

    protected: str
    group: Scalar
    use: Use
    link: ClassVar[Link] = "only"
    text: ClassVar[None] = None

    @property
    def flag(self) -> Flag:
        return "red" if self.use.verdict == "shown" else "amber" if self.use.verdict == "mixed" else "none"

    @property
    def key(self) -> tuple[str, str]:
        return self.protected, str(self.group)


@dataclass(frozen=True)
class Computed:
    cause: Cause
    proxy: ComputedProxy
    text: ClassVar[None] = None

    @property
    def protected(self) -> str:
        return self.cause.protected

    @property
    def flag(self) -> Flag:
        return self.cause.flag

    @property
    def use(self) -> Use:
        return self.proxy.use


Reviewed = Tested | Direct
"""What an entry of format 1 can excuse."""
Subject = Tested | Direct | Computed


def subjects(record: Record) -> dict[str, tuple[Reviewed, ...]]:
    """By ID: D1 and so on for direct use, and each finding followed by its aliases."""
    direct = enumerate(record.use.direct if record.use else (), start=1)
    return {
        **{f"D{number}": (Direct(test.protected, test.group, test.use),) for number, test in direct},
        **{finding.id: (finding, *finding.aliases) for finding in record.findings},
    }


def ids_of(cause: Cause, record: Record) -> list[str]:
    """Of its findings, or its direct tests."""
    direct = enumerate(record.use.direct if record.use and cause.kind == "input" else (), start=1)
    own = [f"D{number}" for number, test in direct if test.protected == cause.protected]
    return own + [record.findings[place].id for place in cause.findings]


def is_judged(rule: Reviewed) -> bool:
    """Which parts of a finding the search lists varies by sample, and one with a graver flag is a finding itself."""
    return getattr(rule, "relation", "same") == "same"


def is_unsettled(subject: Subject) -> bool:
    """A confirmed proxy whose use could not be tested or settled: it may be a red flag."""
    confirmed = isinstance(subject, Tested) and subject.grade == "near-deterministic"
    return confirmed and (subject.use.verdict == "not-tested" or subject.use.inconclusive)


def is_open(subject: Subject) -> bool:
    """Whether there is anything to review."""
    return subject.flag != "none" or is_unsettled(subject)

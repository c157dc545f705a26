"""What the record says about causes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from proxymine.rules.rule import Scalar
from proxymine.use.results import Amber, ComputedProxy, Flag


@dataclass(frozen=True, kw_only=True)
class Cause:
    """One story: a variable, or a few that act together, with all that was found about it for one characteristic."""

    id: str
    """C1, C2 and so on: by flag, then by the people harmed."""
    protected: str
    columns: tuple[str, ...]
    kind: Literal["rule", "computed", "input"]
    """``computed``: the model works out a proxy from the columns. ``input``: it reads the protected column itself."""
    flag: Flag
    amber: Amber | None = None
    """Why the flag is amber: a close proxy's use is unsettled, or a used link is loose or has too few rows."""
    harmed: tuple[Scalar, ...]
    """The groups that are shown to lose by it."""
    people_harmed: int | None
    """An estimate of those who lose the decision by it or, without decisions, of those whom it concerns."""
    findings: tuple[int, ...]
    """Positions in ``findings``. The first is the cause's simplest rule."""
    computed: ComputedProxy | None = None


def columns_flagged(causes: Iterable[Cause], flag: Flag) -> list[str]:
    """The columns of those causes that have this flag."""
    return [name for cause in causes if cause.flag == flag for name in cause.columns]

"""The one record of a run: the structure of findings.json."""

import platform
from dataclasses import dataclass, fields
from functools import cache
from importlib import metadata
from textwrap import shorten
from typing import Literal

from proxymine.capacity.results import Association, Capacity, CharacteristicSummary, Prediction, SearchSummary
from proxymine.data.results import DataSummary
from proxymine.harm.results import Breakdown, Disparity, ErrorRates, ImpactTable, RecordedDecisions, Segment
from proxymine.models.results import ModelSummary
from proxymine.notices import StoredNotice, stored
from proxymine.plumbing.version import VERSION
from proxymine.record.causal import CausalSummary, Counterfactual, FindingCause
from proxymine.record.causes import Cause
from proxymine.record.individual import Individual
from proxymine.record.tradeoffs.results import Tradeoffs
from proxymine.settings.declared import Settings
from proxymine.use.results import Amber, Flag, Lowered, Use, UseSummary

LIBRARIES = ("numpy", "pandas", "scipy", "numba", "scikit-learn", "statsmodels", "pyarrow")
Command = Literal["mine", "audit", "counterfactual", "individual", "tradeoffs"]
FollowUp = Literal["none", "offered", "no-table"]


@dataclass(frozen=True, kw_only=True)
class Tested(Capacity):
    """A rule with its capacity, its use and the flag that follows from the two."""

    use: Use
    flag: Flag
    amber: Amber | None = None
    """Why the flag is amber: a close proxy's use is unsettled, or a used link is loose or has too few rows."""

    @property
    def capacity(self) -> Capacity:
        """The rule without its use: the key under which results for it are kept."""
        return Capacity(**{field.name: getattr(self, field.name) for field in fields(Capacity)})

    def _in_brief(self) -> str:
        link = f"{self.link} {self.protected} = {self.group!r}"
        return f"{shorten(self.text, 100)} ({link}; {self.grade}; use {self.use.verdict}; flag {self.flag})"


@dataclass(frozen=True, kw_only=True)
class Alias(Tested):
    """Another way to select a finding's rows, or some of them."""

    relation: Literal["same", "part"]
    overlap: float
    """The share of this rule's rows that the finding covers."""

    def __repr__(self) -> str:
        return f"<proxymine.Alias, {self.relation}: {self._in_brief()}>"


@dataclass(frozen=True, kw_only=True)
class Finding(Tested):
    """A proxy: its rule, its link to a group, its use by the model and its flag."""

    id: str
    """F1, F2 and so on, most serious first."""
    aliases: tuple[Alias, ...]
    aliases_unlisted: int
    restates: str | None = None
    """Set when this is an alias of that finding, listed in its own right because it earned a more serious flag."""
    explanation: str | None = None
    """The user's but-for explanation. Without one the question is open."""
    cause: FindingCause | None = None
    """Set when a causal graph or the true outcome was given."""
    lowered: Lowered | None = None
    """Why it has no flag although use is shown: its cause's simplest rule says as much, or it moves the gap little."""

    def __repr__(self) -> str:
        return f"<proxymine.Finding {self.id}: {self._in_brief()}>"


@dataclass(frozen=True, kw_only=True)
class SecondFile:
    rows: int
    queries_sha256: str
    returned_sha256: str


@dataclass(frozen=True, kw_only=True)
class Exchange:
    """The model's holder scored a file of query rows. The auditor never ran the model."""

    rows: int
    """In the query file."""
    controls: int
    """Of those, real rows that were sent unchanged."""
    repeats: int
    """Of those, second copies of a row under another ID."""
    queries_sha256: str
    returned_sha256: str
    notes: tuple[str, ...]
    """What checking the returned file found, as sentences."""
    follow_up: FollowUp = "none"
    """``offered``: a second query file could add to this. ``no-table``: planning one needed the table."""
    second: SecondFile | None = None
    """If one was scored. The figures above are of the first."""


@dataclass(frozen=True, kw_only=True)
class Record:
    """Everything in findings.json, with its keys as attributes."""

    format: Literal[1]
    command: Command
    rows: int
    findings: tuple[Finding, ...]
    associations: tuple[Association, ...]
    predictions: tuple[Prediction, ...]
    characteristics: tuple[CharacteristicSummary, ...]
    search: SearchSummary | None
    """None for the commands that search for no proxies. Their empty ``findings`` says nothing."""
    data: DataSummary
    model: ModelSummary | None
    use: UseSummary | None
    model_error: str | None
    """Why use could not be tested, when the model failed."""
    warnings: tuple[str, ...]
    settings: Settings
    versions: dict[str, str]
    disparity: tuple[Disparity, ...] = ()
    causes: tuple[Cause, ...] = ()
    """Empty in a record of the first release, like ``disparity``."""
    impact_ratios: tuple[ImpactTable, ...] = ()
    error_rates: tuple[ErrorRates, ...] = ()
    segments: tuple[Segment, ...] = ()
    breakdowns: tuple[Breakdown, ...] = ()
    decisions: RecordedDecisions | None = None
    exchange: Exchange | None = None
    causal: CausalSummary | None = None
    counterfactual: Counterfactual | None = None
    individual: Individual | None = None
    tradeoffs: Tradeoffs | None = None
    notices: tuple[StoredNotice, ...] = ()
    """The warnings of the model, the use tests and the run, as data."""

    def __post_init__(self) -> None:
        warnings = (warning for part in (self.model, self.use, self) if part for warning in part.warnings)
        object.__setattr__(self, "notices", stored(warnings, self.notices))

    def __repr__(self) -> str:
        found = f", findings: {len(self.findings):,}" if self.search else ""
        return f"<proxymine.Record: {self.command} of {self.data.name}, rows: {self.rows:,}{found}>"


def is_broken(record: Record) -> bool:
    """Whether the model failed, or answered as no working model does."""
    return bool(record.model_error or (record.use and record.use.unfinished))


def is_incomplete(record: Record) -> bool:
    """Whether no model was tested, or it failed, or its answers cannot be a working model's."""
    return record.use is None or record.use.unfinished is not None


_installed_version = cache(metadata.version)  # each look-up parses a file


def versions() -> dict[str, str]:
    libraries = {name: _installed_version(name) for name in LIBRARIES}
    return {"proxymine": VERSION, "python": platform.python_version(), **libraries}


def without_search(command: Command, rows: int, data: DataSummary, settings: Settings, model: ModelSummary) -> Record:
    """For an analysis that looks for no proxies, and adds a part of its own."""
    return Record(
        format=1,
        command=command,
        rows=rows,
        findings=(),
        associations=(),
        predictions=(),
        characteristics=(),
        search=None,
        data=data,
        model=model,
        use=None,
        model_error=None,
        warnings=(),
        settings=settings,
        versions=versions(),
    )

"""All that an audit knows before it asks a model anything."""

from dataclasses import dataclass

from proxymine.capacity.proxy import Proxy
from proxymine.capacity.results import Association, Capacity, CharacteristicSummary, Prediction
from proxymine.data.results import DataSummary
from proxymine.findings.explanations import Explanation
from proxymine.harm.gaps import Gaps
from proxymine.harm.results import RecordedDecisions
from proxymine.record.record import Command
from proxymine.search.results import SearchSummary
from proxymine.settings.declared import Settings


@dataclass(frozen=True, kw_only=True)
class Groundwork:
    """``Record`` describes most of these. A query file's key stores them until the scores come back."""

    command: Command
    settings: Settings
    rows: int
    data: DataSummary
    proxies: tuple[Proxy, ...]
    characteristics: tuple[CharacteristicSummary, ...]
    search: SearchSummary
    associations: tuple[Association, ...]
    predictions: tuple[Prediction, ...]
    explanations: tuple[Explanation, ...]
    decisions: RecordedDecisions | None
    gaps: Gaps
    """In the recorded decisions."""
    warnings: tuple[str, ...]

    @property
    def rules(self) -> list[Capacity]:
        return [rule for proxy in self.proxies for rule in proxy.rules]

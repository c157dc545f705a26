"""What evidence is held against: how the model's scores are read, and the least effects that count."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from proxymine.models.results import Noise
from proxymine.models.scored import Distribution, ScoredTable
from proxymine.settings.declared import Settings
from proxymine.settings.thresholds import HEAVY_TAILS, OF_THOSE_AT_STAKE


@dataclass(frozen=True)
class Doubts:
    """Reasons why a model may only seem to ignore a criterion."""

    model: str | None = None
    """A sentence, if its answers cannot be those of a working model."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """A sentence for each input that may not reach it as it should."""
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Standard:
    scores: Distribution
    higher_is_favourable: bool
    threshold: float | None
    decision_rule: str | None
    tolerance: float
    """A difference in score up to this is rounding."""
    noise: Noise | None
    settings: Settings
    doubts: Doubts = Doubts()
    stated: bool = False
    """The model is a scorecard, whose every weight someone has written down."""

    @staticmethod
    def of(scored: ScoredTable, settings: Settings, doubts: Doubts | None = None) -> "Standard":
        reading = scored.scorer.higher_is_favourable, scored.scorer.threshold, scored.scorer.decision_rule
        precision = scored.tolerance, scored.noise
        return Standard(scored.whole, *reading, *precision, settings, doubts or Doubts(), scored.scorer.summary.points)

    @property
    def material_score(self) -> float:
        """In the score's units, with the model's noise added."""
        return self.settings.material_score * self.scores.spread + (self.noise.score if self.noise else 0)

    def material_decisions(self, at_stake: float = 1, least: float = 0) -> float:
        """As a share of some people, of whom the share ``at_stake`` have the rarer outcome."""
        share = self.settings.material_decisions
        share = min(share, max(OF_THOSE_AT_STAKE * share * at_stake, least))
        return share + ((self.noise.decisions or 0) if self.noise else 0)

    @property
    def material_if_typical(self) -> float | None:
        """What ``material_score`` would be without the extreme scores, if they have made it far larger."""
        middle = self.scores.middle_spread
        if not 0 < HEAVY_TAILS * middle < self.scores.spread:
            return None
        return self.settings.material_score * middle + (self.noise.score if self.noise else 0)

"""What became of each row: its decision or its amount, by a model or on record."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from proxymine.data.table import Mask
from proxymine.data.variables.arithmetic import Floats, decimals
from proxymine.harm.decisions import Recorded
from proxymine.harm.estimate import Comparison
from proxymine.harm.population import Contrast
from proxymine.harm.results import Agreement
from proxymine.harm.side import Side, first_places
from proxymine.models.scored import ScoredTable
from proxymine.models.scorer import Scores


@dataclass(frozen=True, eq=False)
class Outcomes:
    """What became of each row, by a model or on record."""

    source: Literal["model", "decisions"]
    scores: Scores
    higher_is_favourable: bool = True
    scored: bool = True
    """False if the scores only repeat the decisions."""
    known: Mask | None = None
    sampled: bool = False
    """Those who are known were drawn at random, and stand for the rest."""

    @staticmethod
    def on_record(recorded: Recorded) -> "Outcomes":
        """The outcomes that the table's own column of decisions or scores gives."""
        values = np.asarray(recorded.favourable, dtype=np.float64) if recorded.scores is None else recorded.scores
        scores = Scores(values, recorded.favourable)
        return Outcomes("decisions", scores, recorded.higher_is_favourable, recorded.scores is not None, recorded.known)

    def informative(self) -> "Outcomes":
        """The outcomes, less their decisions if all got the same one: equal rates would pass for equal treatment."""
        decisions = self.scores.decisions
        if decisions is None or decisions.any() != decisions.all() or not np.ptp(self.scores.values):
            return self
        return replace(self, scores=Scores(self.scores.values, None))

    def oriented(self, scores: Scores | None = None) -> Floats:
        """What gaps are measured in: the decision if there is one, else the score with its favourable end up."""
        scores = scores or self.scores
        if scores.decisions is not None and self.scores.decisions is not None:
            return scores.decisions.astype(np.float64)
        return scores.values if self.higher_is_favourable else -scores.values

    @property
    def binary(self) -> bool:
        """Whether gaps are in decisions, and not in scores or amounts."""
        return self.scores.decisions is not None

    @cached_property
    def values(self) -> Floats:
        """The decision as 1 or 0, or else the amount."""
        return self.oriented() if self.binary else self.scores.values

    @property
    def sign(self) -> int:
        """1 if a larger one of the ``values`` is better, and otherwise -1."""
        return 1 if self.binary or self.higher_is_favourable else -1

    def are_means(self, people: Side) -> bool:
        """Whether a row may hold only the mean of its people, as a recorded amount in a table of counts may."""
        return self.source == "decisions" and not self.binary and people.counted is not None

    def of(self, people: Side) -> Side:
        """The people with their clusters. A row that may hold only a mean is a cluster."""
        return replace(people, clusters=people.rows) if self.are_means(people) and people.clusters is None else people

    def comparison(self, contrast: Contrast) -> Comparison:
        """The two sides as the rows of one regression. Someone whose group is estimated is partly on each."""
        both = Comparison.between(self.of(contrast.own), self.of(contrast.other), self.values)
        if not contrast.estimated:
            return both
        places = pd.factorize(both.people.rows)[0]
        weights, own = (np.bincount(places, both.people.weights * share) for share in (1, both.member))
        each = both.take(first_places(places))
        people = replace(each.people, weights=weights.astype(np.float64))
        return Comparison(people, (own / weights).round(9), each.outcome)


def model_outcomes(scored: ScoredTable) -> Outcomes:
    """The model's outcome for each row of the whole table. If only a sample was scored, the rest are not known."""
    scores, sample, known = scored.whole.scores, scored.table.sample, None
    if sample and len(scores.values) < sample.total:
        places = np.full(sample.total, -1)
        places[scored.covers] = np.arange(len(scores.values))
        scores, known = scores.take(places), places >= 0
    return Outcomes("model", scores, scored.scorer.higher_is_favourable, known=known, sampled=known is not None)


def agreement(outcomes: Outcomes, recorded: Recorded) -> Agreement:
    """Count the recorded scores and decisions that the model reproduces."""
    scores, same_decisions = outcomes.scores, None
    known = recorded.known if outcomes.known is None else recorded.known & outcomes.known
    if recorded.favourable is not None and scores.decisions is not None:
        same_decisions = recorded.people(known & (scores.decisions == recorded.favourable))
    found = Agreement(rows=recorded.people(known), same_scores=None, same_decisions=same_decisions)
    if (differences := score_differences(outcomes, recorded)) is None:
        return found
    same, higher = recorded.people(known & (differences == 0)), recorded.people(differences > 0)
    return replace(found, same_scores=same, recorded_higher=higher, largest_difference=float(np.abs(differences).max()))


def score_differences(outcomes: Outcomes, recorded: Recorded | None) -> Floats | None:
    """Each recorded score less the model's. It is 0 if the model's would round to it, or if either is unknown."""
    if recorded is None or recorded.scores is None:
        return None
    differences = recorded.scores - outcomes.scores.values
    known = recorded.known if outcomes.known is None else recorded.known & outcomes.known
    rounding = 0.5001 * 10.0 ** -min(decimals(recorded.scores), 6)
    return np.where(known & (np.abs(differences) > rounding), differences, 0.0)

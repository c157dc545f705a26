"""Giving each person each other level of the characteristic, and measuring what the model then changes.

A refit is the same equations fitted to a bootstrap of the people. The spread of the refits widens each interval.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from proxymine.analyses.causal.scoring import CounterfactualScorer
from proxymine.analyses.causal.structure import ALL_PATHS, REFITS, PathFilter, StructuralModel
from proxymine.data.changes import Change
from proxymine.data.table import Ints
from proxymine.data.variables.arithmetic import Floats
from proxymine.harm.estimate import critical_value
from proxymine.record.causal import results
from proxymine.record.causal.results import ChangedCell, Effects, GroupEffect, SweepPoint, Verdict
from proxymine.rules.groups import Characteristic
from proxymine.settings.declared import Settings
from proxymine.use.effects import outcome
from proxymine.use.results import Estimate

CHANGE, ABSOLUTE, GAINED, LOST, NET, CAPPED = MEASURES = range(6)
WORLDS, SWEPT_WORLDS, REFIT_WORLDS, CLAIMANT_WORLDS = 40_000, 20_000, 3000, 4000
"""Counterfactual rows: for the main result, for each other correlation, for each refit, and for the claimant."""
_MOST_DRAWS = 2000
_CHUNK = 25_000


@dataclass(frozen=True, eq=False)
class Experiment:
    characteristic: Characteristic
    scorer: CounterfactualScorer
    rows: Ints
    """The rows with a protected value, in an order that does not depend on the table's."""
    persons: Ints
    """A number for the person of each row of the table."""
    settings: Settings

    @property
    def levels(self) -> int:
        return len(self.characteristic.classes)

    def measure(self, structure: StructuralModel, routes: PathFilter = ALL_PATHS) -> tuple[Effects, Floats]:
        """The effects overall, for each group, and for each pair of groups. Also the mean of each measure."""
        codes, names, others = self.characteristic.codes[self.rows], self.characteristic.classes, self.levels - 1
        by_row_and_level, refitted = (
            self._simulate(structure, self.rows, WORLDS, routes=routes),
            self._refitted(structure, routes),
        )
        averaged, refitted_average = by_row_and_level.sum(axis=-1) / others, refitted.sum(axis=-1) / others
        persons, groups, moves = self.persons[self.rows], [], []
        for level, name in enumerate(names):
            inside = codes == level
            groups.append(self._effect(name, None, averaged[:, inside], persons[inside], refitted_average[:, :, level]))
            moves += [
                self._effect(
                    name, to, by_row_and_level[:, inside, other], persons[inside], refitted[:, :, level, other]
                )
                for other, to in enumerate(names)
                if other != level
            ]
        overall = self._effect(None, None, averaged, persons, refitted_average @ (np.bincount(codes) / len(codes)))
        verdict = self._verdict([overall, *groups, *moves])
        return Effects(verdict=verdict, overall=overall, groups=tuple(groups), moves=tuple(moves)), averaged.mean(
            axis=1
        )

    def sweep(self, structure: StructuralModel, whole: Floats, correlations: Sequence[float]) -> Iterator[SweepPoint]:
        """The mean effect if people kept their own noise only up to each correlation. ``whole`` has the means at 1."""
        rows, others = self.rows[: math.ceil(SWEPT_WORLDS / (self.levels - 1))], self.levels - 1
        for correlation in (1.0, *correlations):
            means = whole
            if correlation != 1:
                means = self._simulate(structure, rows, SWEPT_WORLDS, correlation).sum(axis=-1).mean(axis=-1) / others
            yield SweepPoint(
                correlation=correlation,
                mean_absolute_change=float(means[ABSOLUTE]),
                changed_share=float(means[GAINED] + means[LOST]) if self.scorer.decides else None,
                people=len(self.rows if correlation == 1 else rows),
            )

    def claimant(
        self, row: int, text: str, structure: StructuralModel, correlations: Sequence[float]
    ) -> results.CounterfactualClaimant:
        """The claimant's score as a member of each other group."""
        rows, names, own = np.array([row]), self.characteristic.classes, self.characteristic.codes[row]
        swept = np.array([self._simulate(structure, rows, CLAIMANT_WORLDS, rho)[:, 0] for rho in (1, *correlations)])
        refitted = [self._simulate(refit, rows, CLAIMANT_WORLDS // 4)[CHANGE, 0] for refit in structure.refits]
        actual = outcome(self.scorer.real, row)

        def outcome_as(level: int) -> results.CounterfactualOutcome:
            scores = (actual.score + swept[:, CHANGE, level]).tolist()
            margin = _margin([changes[level] for changes in refitted], self.settings.alpha / (len(names) - 1))
            chance = round(bool(actual.favourable) + float(swept[0, NET, level]), 9) + 0.0
            return results.CounterfactualOutcome(
                to=names[level],
                score=Estimate(value=scores[0], low=scores[0] - margin, high=scores[0] + margin),
                favourable_chance=chance if self.scorer.decides else None,
                swept=(min(scores), max(scores)),
                cells=tuple(self._changed_cells(structure, row, level)),
            )

        others = tuple(outcome_as(level) for level in range(len(names)) if level != own)
        return results.CounterfactualClaimant(text=text, group=names[own], actual=actual, others=others)

    def _change(self, rows: Ints, levels: Ints) -> Change:
        """The change that gives each row a level, as that level's middle member has it: for a band, the median age."""
        names, codes, table = self.characteristic.columns, self.characteristic.codes[self.rows], self.scorer.table
        ranked = self.rows[np.lexsort([*(table.columns[name].codes[self.rows] for name in names), codes])]
        sizes = np.bincount(codes, minlength=self.levels)
        members = ranked[np.cumsum(sizes) - (sizes + 1) // 2]
        return Change(rows, dict.fromkeys(names, members[levels]))

    def _simulate(
        self,
        structure: StructuralModel,
        rows: Ints,
        worlds: int,
        correlation: float = 1,
        routes: PathFilter = ALL_PATHS,
    ) -> Floats:
        """Each measure for each row and level, with 0 at the row's own level.

        If anything is random, each row is drawn often enough to make about ``worlds`` counterfactual rows in all.
        """
        places, levels = np.nonzero(self.characteristic.codes[rows][:, None] != np.arange(self.levels))
        random = structure.sampled or (correlation != 1 and bool(structure.fitted))
        draws = min(math.ceil(worlds / len(places)), _MOST_DRAWS) if random else 1
        totals, count = np.zeros((len(MEASURES), len(rows), self.levels)), len(places) * draws
        for number, start in enumerate(range(0, count, _CHUNK)):
            pairs = np.arange(start, min(start + _CHUNK, count)) % len(places)
            change = self._change(rows[places[pairs]], levels[pairs])
            responses = structure.respond(change, [self.settings.seed, 2, number], correlation, routes)
            seen = {name: cells for name, cells in change.cells.items() if routes.carry((name,))}
            moved, swung, capped = self.scorer.expected_changes(Change(change.rows, seen), structure, responses)
            measures = moved, np.abs(moved), np.maximum(swung, 0), np.maximum(-swung, 0), swung, capped
            for total, measure in zip(totals, measures, strict=True):
                np.add.at(total, (places[pairs], levels[pairs]), measure)
        return totals / draws

    def _refitted(self, structure: StructuralModel, routes: PathFilter) -> Floats:
        """Each measure's mean by refit, measure, group and level given, from a sample of each group."""
        levels, codes = self.levels, self.characteristic.codes[self.rows]
        most = max(REFIT_WORLDS // (levels * (levels - 1)), 20)
        samples = [self.rows[codes == level][:most] for level in range(levels)]
        ends = np.cumsum([len(sample) for sample in samples])[:-1]
        means = np.zeros((len(structure.refits), len(MEASURES), levels, levels))
        for place, refit in enumerate(structure.refits):
            each = self._simulate(refit, np.concatenate(samples), REFIT_WORLDS, routes=routes)
            means[place] = np.stack([part.mean(axis=1) for part in np.split(each, ends, axis=1)], axis=1)
        return means

    def _effect(self, group: str | None, to: str | None, each: Floats, persons: Ints, refitted: Floats) -> GroupEffect:
        """The means of some people's measures, with intervals that hold together over all groups (Bonferroni)."""
        decides = self.scorer.decides
        alpha = self.settings.alpha / (self.levels**2 + 1) / (5 if decides else 2)

        def mean(measure: int, low: float, high: float) -> Estimate:
            return estimate(each[measure], persons, refitted[:, measure], alpha, (low, high))

        return GroupEffect(
            group=group,
            to=to,
            people=len(persons),
            change=mean(CHANGE, -math.inf, math.inf),
            absolute_change=mean(ABSOLUTE, 0, math.inf),
            gained_share=mean(GAINED, 0, 1) if decides else None,
            lost_share=mean(LOST, 0, 1) if decides else None,
            net_share=mean(NET, -1, 1) if decides else None,
        )

    def _verdict(self, effects: Sequence[GroupEffect]) -> Verdict:
        """Whether any group's change is shown to be material, by the same settings as the use test."""
        scorer, noise = self.scorer, self.scorer.noise
        score = max(self.settings.material_score * scorer.spread, scorer.tolerance) + (noise.score if noise else 0)
        share = self.settings.material_decisions + ((noise.decisions or 0) if noise else 0)
        if any(_exceeds(effect.change, score) or _exceeds(effect.net_share, share) for effect in effects):
            return "shown"
        swaps = any(_exceeds(effect.gained_share, share) and _exceeds(effect.lost_share, share) for effect in effects)
        return "mixed" if swaps or any(_exceeds(effect.absolute_change, score) for effect in effects) else "not-shown"

    def _changed_cells(self, structure: StructuralModel, row: int, level: int) -> Iterator[ChangedCell]:
        """The row's cells that would differ at this level: a number as its mean, a category as the likeliest."""
        change = self._change(np.full(CLAIMANT_WORLDS, row), np.full(CLAIMANT_WORLDS, level))
        for name, values in structure.respond(change, [self.settings.seed, 3]).items():
            column, variable = self.scorer.table.columns[name], structure.variables[name]
            if np.isnan(variable.values[row]) or column.kind == "date":
                continue
            actual = column.value(column.codes[row])
            if variable.categorical:
                if (likeliest := column.value(int(np.bincount(values.astype(int)).argmax()))) != actual:
                    yield ChangedCell(column=name, actual=str(actual), but_for=str(likeliest))
            elif (values != variable.values[row]).any():
                yield ChangedCell(column=name, actual=f"{actual:.6g}", but_for=f"{float(f'{values.mean():.4g}'):.12g}")


def estimate(
    values: Floats, persons: Ints, refitted: Floats, alpha: float, limits: tuple[float, float] = (-np.inf, np.inf)
) -> Estimate:
    """A mean whose interval allows for who is in the table, and for how it varies over the ``refitted`` equations."""
    mean = float(values.mean())
    totals = np.bincount(pd.factorize(persons)[0], values - mean)
    if len(totals) < 5:
        return Estimate(value=mean, low=None, high=None)
    variance = float(totals @ totals) / len(values) ** 2 * len(totals) / (len(totals) - 1)
    margin = _margin(refitted.tolist(), alpha, variance, len(totals) - 1)
    if np.isfinite(limits[1]):  # a share: that nobody's decision changed does not show that nobody's would
        margin = max(margin, 1 - (alpha / 2) ** (1 / len(totals)))
    return Estimate(value=mean, low=max(mean - margin, limits[0]), high=min(mean + margin, limits[1]))


def _margin(refitted: list[float], alpha: float, variance: float = 0, freedom: int = 1) -> float:
    """Half the width of a t interval that adds the refits' variance to ``variance``, by Welch and Satterthwaite."""
    fitting = float(np.var(refitted, ddof=1)) if refitted else 0.0
    if not (total := variance + fitting):
        return 0.0
    pooled = 1 / ((variance / total) ** 2 / freedom + (fitting / total) ** 2 / (REFITS - 1))
    return critical_value(alpha, pooled) * math.sqrt(total)


def _exceeds(found: Estimate | None, size: float) -> bool:
    """Whether the whole interval lies further than this from 0."""
    return found is not None and ((found.low or 0) > size or (found.high or 0) < -size)

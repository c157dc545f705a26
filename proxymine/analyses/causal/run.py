"""The run of ``proxymine counterfactual``: give each person each other level, and measure what the model changes.

A refit is the same equations fitted to a bootstrap of the people. The spread of the refits widens each interval.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from proxymine.analyses.causal.graph import Graph, check_graph, graph_text, graph_warnings
from proxymine.analyses.causal.report import outline
from proxymine.analyses.causal.structure import (
    ALL_PATHS,
    CounterfactualScorer,
    EquationFitter,
    PathFilter,
    StructuralModel,
    mean_with_refits,
    persons_of,
    refit_margin,
)
from proxymine.analyses.reporting import stored
from proxymine.data.changes import Change
from proxymine.data.table import MISSING, Ints
from proxymine.data.variables.arithmetic import Floats
from proxymine.errors import InputError
from proxymine.models.load import load_model
from proxymine.plumbing.progress import SILENT, Progress
from proxymine.record.causal import (
    SHARED,
    ChangedCell,
    CheckedGraph,
    Counterfactual,
    CounterfactualClaimant,
    CounterfactualOptions,
    CounterfactualOutcome,
    Effects,
    GraphResult,
    GroupEffect,
    PathEffects,
    SweepPoint,
    Verdict,
)
from proxymine.record.record import Record, without_search
from proxymine.report.result import Result
from proxymine.rules.characteristics import read_characteristics
from proxymine.rules.groups import Characteristic
from proxymine.rules.pool import load_pool
from proxymine.settings.declared import Settings, is_written_out
from proxymine.settings.given import split_settings
from proxymine.use.check import check_use_options, find_claimant
from proxymine.use.effects import outcome
from proxymine.use.people import People
from proxymine.use.results import Estimate

MOST_LEVELS = 30
OFTEN_CAPPED = 0.05
CHANGE, ABSOLUTE, GAINED, LOST, NET, CAPPED = MEASURES = range(6)
WORLDS, SWEPT_WORLDS, REFIT_WORLDS, CLAIMANT_WORLDS = 40_000, 20_000, 3000, 4000
"""Counterfactual rows: for the main result, for each other correlation, for each refit, and for the claimant."""
_MOST_DRAWS = 2000
_CHUNK = 25_000


def run(data: Any, given: Mapping[str, Any], model: Any, progress: Progress = SILENT) -> Result:
    """Run with the settings as they were ``given``. The record holds each graph itself, and not its file's name."""
    settings, options = split_settings(given, SHARED, CounterfactualOptions)
    options = replace(options, graphs=tuple(map(graph_text, options.graphs)))
    return Result(_run(data, settings, options, model, progress), _outline=outline)


def rerun(record: Record, data: Any, settings: Settings, model: Any, progress: Progress) -> Record:
    options = stored(record.counterfactual).settings
    if not all(map(is_written_out, options.graphs)):
        raise InputError("The record does not hold its graphs, so it has been altered. Restore it from a copy.")
    return _run(data, settings, options, model, progress)


def _run(data: Any, settings: Settings, options: CounterfactualOptions, model: Any, progress: Progress) -> Record:
    """Fits each graph's equations, scores every person as a member of each other group, and makes the record."""
    _check(settings, options, model)
    with progress.step("Reading the table"):
        table = load_pool(data, settings)
    (characteristic,) = read_characteristics(table, settings.protected, settings.bands)
    name, sources = characteristic.name, characteristic.columns
    if (levels := len(characteristic.classes)) > MOST_LEVELS:
        raise InputError(f"{name!r} has {levels} levels, and the limit here is {MOST_LEVELS}. Merge some of them.")
    graphs = [Graph(text, table.columns) for text in options.graphs]
    for graph in graphs:
        graph.require(sources)
    paths = tuple(graphs[0].acceptable_path(text, sources) for text in options.acceptable)
    check_use_options(table, settings)
    if (claimant := find_claimant(table, settings)) and characteristic.codes[claimant[0]] == MISSING:
        raise InputError(f"The claimant has no value of {name!r}, so there is none to change. Fill it in.")
    people = People(table, id=settings.id, seed=settings.seed)
    persons, rows = persons_of(table, settings.id, people.shuffled), people.every(characteristic.codes != MISSING)

    def fit(graph: Graph) -> StructuralModel:
        fitter = EquationFitter(table, graph, rows, persons, sources, settings.seed, options.mechanisms)
        return fitter.fit(sources, graph.leading_to(graph.descendants(sources), scorer.summary.columns))

    def measure() -> tuple[Counterfactual, tuple[str, ...]]:
        scored = CounterfactualScorer(table, scorer, people.shuffled)
        if scored.spread <= scored.tolerance:
            raise InputError("The model gave every row the same score, so no change could show.", "Check {model}.")
        correlations = sorted({1.0, *options.correlations}, reverse=True)
        experiment = Experiment(characteristic, scored, rows, persons, settings, correlations)
        checked = (check_graph(table, graph, people, settings.alpha) for graph in graphs)
        worlds = tuple(map(experiment.world, checked, structures))
        along = [experiment.effects(structures[0], PathFilter(paths, only))[0] for only in (True, False) if paths]
        result = Counterfactual(
            protected=name,
            mean_absolute_change=worlds[0].total.overall.absolute_change.value,
            people=len(rows),
            rows_left_out=table.rows - len(rows),
            score_spread=scored.spread,
            higher_is_favourable=scorer.higher_is_favourable,
            decision_rule=scorer.decision_rule,
            worlds=worlds,
            paths=PathEffects(acceptable=along[0], remaining=along[1]) if paths else None,
            claimant=experiment.claimant(*claimant, structures[0]) if claimant else None,
            settings=options,
        )
        return result, tuple(_warnings(worlds[0], scored))

    with closing(load_model(model, table, settings)) as scorer:
        with progress.step("Fitting the equations"):
            structures = [fit(graph) for graph in graphs]
        with progress.step("Scoring counterfactual rows"):
            result, warnings = scorer.run(measure)
    kept = replace(settings, graph=options.graphs[0])
    record = without_search("counterfactual", table.rows, table.summary(), kept, scorer.summary)
    return replace(record, counterfactual=result, warnings=(*table.warnings, *warnings))


def _check(settings: Settings, options: CounterfactualOptions, model: Any) -> None:
    if not options.graphs:
        raise InputError("A counterfactual needs a causal graph.", "Give one: {graph} 'race -> LSAT; race -> UGPA'.")
    if model is None:
        raise InputError("A counterfactual needs a model.", "Give {model}.")
    if len(settings.protected) > 1:
        together = "+".join(settings.protected)
        raise InputError("A counterfactual changes one characteristic.", "Run each, or give {protected} {}.", together)
    for correlation in options.correlations:
        if not -1 <= correlation <= 1:
            raise InputError.of("{correlation} cannot be {}. Give a number from -1 to 1.", correlation)


def _warnings(world: GraphResult, scored: CounterfactualScorer) -> Iterator[str]:
    yield from graph_warnings(world.graph)
    if outside := sorted(set(scored.scorer.summary.columns or ()).difference(world.graph.nodes)):
        yield f"The model takes {', '.join(map(repr, outside))}, which the graph leaves out and so holds fixed."
    if world.capped_share > OFTEN_CAPPED:
        yield (
            f"In {world.capped_share:.0%} of counterfactual rows a value was held at the end of its column's "
            "observed range, so the effect may be understated."
        )
    if scored.noise:
        yield (
            f"The model gave other answers for unchanged rows: scores differed by {scored.noise.score:.3g} on "
            "average. The absolute changes include this noise, and only effects above it count."
        )


@dataclass(frozen=True, eq=False)
class Experiment:
    """Scores people as members of the other groups. A measure is one of ``MEASURES``, such as the change in score."""

    characteristic: Characteristic
    scorer: CounterfactualScorer
    rows: Ints
    """The rows with a protected value, in an order that does not depend on the table's."""
    persons: Ints
    """A number for the person of each row of the table."""
    settings: Settings
    correlations: Sequence[float]
    """Of a person's noise in the two worlds, from 1 downwards."""

    @property
    def levels(self) -> int:
        return len(self.characteristic.classes)

    def world(self, graph: CheckedGraph, structure: StructuralModel) -> GraphResult:
        """The effects under one graph, and their mean if people kept their own noise only up to each correlation."""
        (effects, means), sweep = self.effects(structure), []
        sample = self.rows[: math.ceil(SWEPT_WORLDS / (self.levels - 1))]
        for rho in self.correlations:
            rows = self.rows if rho == 1 else sample
            swept = means if rho == 1 else self._over_levels(self._simulate(structure, rows, SWEPT_WORLDS, rho)).mean(1)
            moved, changed = float(swept[ABSOLUTE]), float(swept[GAINED] + swept[LOST]) if self.scorer.decides else None
            sweep.append(SweepPoint(rho, moved, changed, len(rows)))
        equations = tuple(fitted.equation for fitted in structure.fitted.values())
        return GraphResult(graph, equations, effects, tuple(sweep), float(means[CAPPED]))

    def effects(self, structure: StructuralModel, routes: PathFilter = ALL_PATHS) -> tuple[Effects, Floats]:
        """The effects overall, for each group, and for each pair of groups. Also the mean of each measure."""
        codes, persons = self.characteristic.codes[self.rows], self.persons[self.rows]
        each, refitted = self._simulate(structure, self.rows, WORLDS, routes=routes), self._refitted(structure, routes)
        averaged, refitted_average, groups, moves = self._over_levels(each), self._over_levels(refitted), [], []
        for level, name in enumerate(self.characteristic.classes):
            own = codes == level
            groups.append(self._effect(name, None, averaged[:, own], persons[own], refitted_average[:, :, level]))
            for other, to in enumerate(self.characteristic.classes):
                if other != level:
                    moves.append(self._effect(name, to, each[:, own, other], persons[own], refitted[..., level, other]))
        overall = self._effect(None, None, averaged, persons, refitted_average @ (np.bincount(codes) / len(codes)))
        verdict = self._verdict([overall, *groups, *moves])
        return Effects(verdict, overall, tuple(groups), tuple(moves)), averaged.mean(axis=1)

    def claimant(self, row: int, text: str, structure: StructuralModel) -> CounterfactualClaimant:
        """The claimant's score as a member of each other group."""
        rows, names, own = np.array([row]), self.characteristic.classes, self.characteristic.codes[row]
        swept = np.array([self._simulate(structure, rows, CLAIMANT_WORLDS, rho)[:, 0] for rho in self.correlations])
        refitted = [self._simulate(refit, rows, CLAIMANT_WORLDS // 4)[CHANGE, 0] for refit in structure.refits]
        actual = outcome(self.scorer.real, row)

        def outcome_as(level: int) -> CounterfactualOutcome:
            scores = (actual.score + swept[:, CHANGE, level]).tolist()
            margin = refit_margin([changes[level] for changes in refitted], self.settings.alpha / (len(names) - 1))
            chance = round(bool(actual.favourable) + float(swept[0, NET, level]), 9) + 0.0
            return CounterfactualOutcome(
                to=names[level],
                score=Estimate(value=scores[0], low=scores[0] - margin, high=scores[0] + margin),
                favourable_chance=chance if self.scorer.decides else None,
                swept=(min(scores), max(scores)),
                cells=tuple(self._changed_cells(structure, row, level)),
            )

        others = tuple(outcome_as(level) for level in range(len(names)) if level != own)
        return CounterfactualClaimant(text=text, group=names[own], actual=actual, others=others)

    def _over_levels(self, measures: Floats) -> Floats:
        """The mean over the levels given, which are the last axis. A person's own level holds 0."""
        return np.asarray(measures.sum(axis=-1) / (self.levels - 1))

    def _change(self, rows: Ints, levels: Ints) -> Change:
        """The change that gives each row a level, as that level's middle member has it: for a band, the median age."""
        names, codes, table = self.characteristic.columns, self.characteristic.codes[self.rows], self.scorer.table
        ranked = self.rows[np.lexsort([*(table.columns[name].codes[self.rows] for name in names), codes])]
        sizes = np.bincount(codes, minlength=self.levels)
        members = ranked[np.cumsum(sizes) - (sizes + 1) // 2]
        return Change(rows, dict.fromkeys(names, members[levels]))

    def _simulate(
        self, structure: StructuralModel, rows: Ints, worlds: int, rho: float = 1, routes: PathFilter = ALL_PATHS
    ) -> Floats:
        """Each measure for each row and level, with 0 at the row's own level. ``rho`` is the noise's correlation.

        If anything is random, each row is drawn often enough to make about ``worlds`` counterfactual rows in all.
        """
        places, levels = np.nonzero(self.characteristic.codes[rows][:, None] != np.arange(self.levels))
        random = structure.sampled or (rho != 1 and bool(structure.fitted))
        draws = min(math.ceil(worlds / len(places)), _MOST_DRAWS) if random else 1
        totals, count = np.zeros((len(MEASURES), len(rows), self.levels)), len(places) * draws
        for number, start in enumerate(range(0, count, _CHUNK)):
            pairs = np.arange(start, min(start + _CHUNK, count)) % len(places)
            change = self._change(rows[places[pairs]], levels[pairs])
            responses = structure.respond(change, [self.settings.seed, 2, number], rho, routes)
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
            return mean_with_refits(each[measure], persons, refitted[:, measure], alpha, (low, high))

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
            column, real = self.scorer.table.columns[name], structure.values[name].iloc[row]
            if np.isnan(real) or column.kind == "date":
                continue
            actual = column.value(column.codes[row])
            if structure.fitted[name].equation.kind == "categorical":
                if (likeliest := column.value(int(np.bincount(values.astype(int)).argmax()))) != actual:
                    yield ChangedCell(column=name, actual=str(actual), but_for=str(likeliest))
            elif (values != real).any():
                yield ChangedCell(column=name, actual=f"{actual:.6g}", but_for=f"{float(f'{values.mean():.4g}'):.12g}")


def _exceeds(found: Estimate | None, size: float) -> bool:
    """Whether the whole interval lies further than this from 0."""
    return found is not None and ((found.low or 0) > size or (found.high or 0) < -size)

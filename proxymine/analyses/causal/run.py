"""The run from a table, a graph and a model to what would have differed."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any

from proxymine.analyses.causal.effects import CAPPED, Experiment
from proxymine.analyses.causal.graph import Graph
from proxymine.analyses.causal.independence import check_graph, graph_warnings
from proxymine.analyses.causal.notation import graph_text
from proxymine.analyses.causal.report import outline
from proxymine.analyses.causal.scoring import CounterfactualScorer
from proxymine.analyses.causal.structure import EquationFitter, PathFilter, StructuralModel, persons_of
from proxymine.analyses.reporting import stored
from proxymine.data.table import MISSING
from proxymine.errors import InputError
from proxymine.models.load import load_model
from proxymine.plumbing.progress import SILENT, Progress
from proxymine.record.causal.options import SHARED, CounterfactualOptions
from proxymine.record.causal.results import Counterfactual, GraphResult, PathEffects
from proxymine.record.record import Record, without_search
from proxymine.report.result import Result
from proxymine.rules.characteristics import read_characteristics
from proxymine.rules.pool import load_pool
from proxymine.settings.declared import Settings, is_written_out
from proxymine.settings.given import split_settings
from proxymine.use.check import check_use_options, find_claimant
from proxymine.use.people import People

MOST_LEVELS = 30
OFTEN_CAPPED = 0.05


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
    people, correlations = (
        People(table, id=settings.id, seed=settings.seed),
        sorted({*options.correlations} - {1})[::-1],
    )
    persons, rows = persons_of(table, settings.id, people.shuffled), people.every(characteristic.codes != MISSING)

    def fit(graph: Graph) -> StructuralModel:
        fitter = EquationFitter(table, graph, rows, persons, sources, settings.seed, options.mechanisms)
        return fitter.fit(sources, graph.leading_to(graph.descendants(sources), scorer.summary.columns))

    def world(experiment: Experiment, graph: Graph, structure: StructuralModel) -> GraphResult:
        effects, means = experiment.measure(structure)
        return GraphResult(
            graph=check_graph(table, graph, people, settings.alpha),
            equations=tuple(fitted.equation for fitted in structure.fitted.values()),
            total=effects,
            sweep=tuple(experiment.sweep(structure, means, correlations)),
            capped_share=float(means[CAPPED]),
        )

    def measure() -> tuple[Counterfactual, tuple[str, ...]]:
        scored = CounterfactualScorer(table, scorer, people.shuffled)
        if scored.spread <= scored.tolerance:
            raise InputError("The model gave every row the same score, so no change could show.", "Check {model}.")
        experiment = Experiment(characteristic, scored, rows, persons, settings)
        worlds = tuple(world(experiment, *pair) for pair in zip(graphs, structures, strict=True))
        along = [experiment.measure(structures[0], PathFilter(paths, only))[0] for only in (True, False) if paths]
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
            claimant=experiment.claimant(*claimant, structures[0], correlations) if claimant else None,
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
        raise InputError(
            "A counterfactual changes one characteristic.",
            "Run it once for each, or change them together with {protected} {}.",
            "+".join(settings.protected),
        )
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

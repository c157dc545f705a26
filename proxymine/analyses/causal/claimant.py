"""One person under each other level of the characteristic."""

from collections.abc import Iterator, Sequence

import numpy as np

from proxymine.analyses.causal.experiment import ALL_ROUTES, CHANGE, GAINED, LOST, Experiment
from proxymine.analyses.causal.intervals import margin_of
from proxymine.analyses.causal.results import ChangedCell, CounterfactualClaimant, OtherSelf
from proxymine.analyses.causal.structure import Structure
from proxymine.use.effects import outcome
from proxymine.use.results import Estimate

WORLDS = 4000


def follow_claimant(
    experiment: Experiment,
    named: tuple[int, str],
    structures: Sequence[Structure],
    correlations: Sequence[float],
    alpha: float,
) -> CounterfactualClaimant:
    """``structures`` holds the fitted structure, and then its refits."""
    (row, text), (structure, *refits), asker = named, structures, experiment.asker
    rows, names, own = np.array([row]), experiment.characteristic.classes, experiment.characteristic.codes[row]
    found, actual = experiment.run(structure, rows, WORLDS)[:, 0], float(asker.real.values[row])
    again = np.array([experiment.run(one, rows, WORLDS // 4)[CHANGE, 0] for one in refits]).reshape(-1, len(names))
    swept = np.array(
        [found[CHANGE], *(experiment.run(structure, rows, WORLDS, rho)[CHANGE, 0] for rho in correlations)]
    )

    def other_self(level: int) -> OtherSelf:
        score, margin = actual + float(found[CHANGE, level]), margin_of(again[:, level], alpha / (len(names) - 1))
        chance = round(float(asker.favoured[row] + found[GAINED, level] - found[LOST, level]), 9) + 0.0
        return OtherSelf(
            to=names[level],
            score=Estimate(value=score, low=score - margin, high=score + margin),
            favourable_chance=chance if asker.decides else None,
            swept=(actual + float(swept[:, level].min()), actual + float(swept[:, level].max())),
            cells=tuple(_cells(experiment, structure, row, level)),
        )

    others = tuple(other_self(level) for level in range(len(names)) if level != own)
    return CounterfactualClaimant(text=text, group=names[own], actual=outcome(asker.real, row), others=others)


def _cells(experiment: Experiment, structure: Structure, row: int, level: int) -> Iterator[ChangedCell]:
    change = experiment.change(np.full(WORLDS, row), np.full(WORLDS, level))
    for name, values in structure.respond(change, [experiment.seed, 3], 1, ALL_ROUTES).items():
        column, variable = experiment.table.columns[name], structure.variables[name]
        if np.isnan(variable.values[row]) or column.kind == "date":
            continue
        actual = column.value(column.codes[row])
        if variable.categorical:
            if (likeliest := column.value(_likeliest(values))) != actual:
                yield ChangedCell(column=name, actual=str(actual), but_for=str(likeliest))
        elif (values != variable.values[row]).any():
            yield ChangedCell(column=name, actual=f"{actual:.6g}", but_for=f"{float(f'{values.mean():.4g}'):.12g}")


def _likeliest(codes: np.ndarray) -> int:
    return int(np.bincount(codes.astype(int)).argmax())

"""Two models on the same people, compared person by person."""

import base64
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256

import numpy as np
import pandas as pd

from proxymine.data.table import Mask, Table
from proxymine.data.variables.arithmetic import Floats
from proxymine.errors import InputError
from proxymine.gate.gaps import FEWEST_HELD, GapEntry
from proxymine.harm.estimate import Comparison, Estimate, estimate_if_possible
from proxymine.harm.population import Population
from proxymine.harm.side import Side
from proxymine.rules.cover import covered
from proxymine.rules.rule import Rule
from proxymine.rules.text import parse_rule

MOST_BATCHES, FEWEST_IN_BATCH = 20, 5
REFIT_ERRORS = 3
"""Training trees again moves people a leaf at a time, so a gap in scores varies by about so many paired errors."""
FEWEST_ANSWERS = 200
"""Training again may well leave the yes or no of fewer people as it was."""


@dataclass(frozen=True)
class Moves:
    """People of one group whose decision changed."""

    lost: int
    gained: int


@dataclass(frozen=True)
class Shift:
    gap_errors: float
    """How many standard errors the group's outcome moved, beside the reference's. Below 0 it fell."""
    ratio_errors: float = 0
    """For decisions, the same for the ratio of the two rates."""
    moves: tuple[Moves, ...] = ()
    """For decisions, those of the group and of the reference."""
    fewer: float = 0
    """For decisions, the people on the smaller of the two sides."""

    def could_be_refit(self, critical: float) -> bool:
        """Whether it looks like training again: decisions changed both ways, or scores moved with much scatter."""
        if not self.moves:
            return abs(self.gap_errors) <= REFIT_ERRORS * critical
        return any(moved.lost for moved in self.moves) and any(moved.gained for moved in self.moves)


def pack(decisions: Mask) -> str:
    """One bit for each row, in the table's order."""
    return base64.b64encode(zlib.compress(np.packbits(decisions).tobytes())).decode()


def unpack(packed: str, rows: int) -> Mask:
    try:
        bits = zlib.decompressobj().decompress(base64.b64decode(packed), rows // 8 + 2)
    except (ValueError, zlib.error):
        bits = b""
    if len(bits) != (rows + 7) // 8:
        raise InputError("The baseline's [decisions] are damaged. Restore the file, or delete them and accept again.")
    return np.unpackbits(np.frombuffer(bits, np.uint8), count=rows).astype(np.bool_)


def fingerprints(table: Table, rules: Sequence[Rule], scores: Floats) -> tuple[str, ...]:
    """One hash of the scores on each side of each rule. They are standardised, so a new scale or offset keeps it."""
    hashes = set()
    for side in (scores[covered(rule, table) == meets].astype(np.float64) for rule in rules for meets in (True, False)):
        distinct = len(pd.unique(side))
        if distinct > 1 and len(side) >= (FEWEST_HELD if distinct > 2 else FEWEST_ANSWERS):
            standardised = np.rint(1e4 * (side - side.mean()) / side.std()).astype("<i8")
            hashes.add(sha256(standardised.tobytes()).hexdigest()[:8])
    return tuple(sorted(hashes))


def shifts(
    population: Population, table: Table, gaps: Sequence[GapEntry], before: Floats, now: Floats
) -> dict[str, Shift]:
    """For each gap by name, the test of its change, from each row's decision or standardised score."""
    return {gap.name: _shift(sides, before, now, gap.unit) for gap, sides in _sides(population, table, gaps)}


def batches(
    population: Population, table: Table, gaps: Sequence[GapEntry], scores: Floats
) -> dict[str, tuple[float, ...]]:
    """For each gap by name, its size in each of a few batches of people."""
    return {gap.name: found for gap, sides in _sides(population, table, gaps) if (found := _in_batches(sides, scores))}


def shift_of_batches(before: Sequence[float], now: Sequence[float]) -> Shift:
    """The paired t-test on the batches, which is the method of random groups."""
    changes = np.subtract(now, before)
    error = max(changes.std(ddof=1) / len(changes) ** 0.5, 1e-12)
    return Shift(Estimate(changes.mean(), error, len(changes) - 1).deviations)


def _sides(population: Population, table: Table, gaps: Sequence[GapEntry]) -> Iterator[tuple[GapEntry, list[Side]]]:
    """Each gap that has people on both sides, with those of its group and of its reference."""
    groups = {}
    for contrast in (contrast for contrast in population.contrasts(None) if not contrast.within):
        groups[contrast.protected, str(contrast.group)] = contrast.own
        groups[contrast.protected, str(contrast.reference)] = contrast.other
    for gap in gaps:
        sides = [side for name in (gap.group, gap.reference) if (side := groups.get((gap.protected, str(name))))]
        if gap.segment:
            inside = covered(parse_rule(gap.segment), table)
            sides = [side.take(inside[side.rows]) for side in sides]
        if len(sides) == 2 and all(side.weights.any() for side in sides):
            yield gap, sides


def _shift(sides: Sequence[Side], before: Floats, now: Floats, unit: str) -> Shift:
    """Tests whether the two sides' outcomes changed alike. For decisions it also counts who lost and who gained."""
    comparison = Comparison.between(sides[0], sides[1], now - before)
    if unit == "score":
        return Shift(_deviations(comparison))
    rates = [max(side.mean(before / 2 + now / 2), 1e-12) for side in sides]
    relative = replace(comparison, outcome=comparison.outcome / np.where(comparison.member, *rates))
    moves = (
        Moves(*(round(side.weights[moved[side.rows]].sum() / _unit(side)) for moved in (now < before, now > before)))
        for side in sides
    )
    fewer = min(float(side.weights.sum()) / _unit(side) for side in sides)
    return Shift(_deviations(comparison), _deviations(relative), tuple(moves), fewer)


def _deviations(changes: Comparison) -> float:
    return found.deviations if (found := estimate_if_possible(changes.merged(), "units")) else 0


def _in_batches(sides: Sequence[Side], scores: Floats) -> tuple[float, ...]:
    """The gap in each batch, dealing out clusters, people or rows in turn so that each has five of either side."""
    sides = [side.take(side.weights > 0) for side in sides]
    units = [
        next(labels for labels in (side.clusters, side.persons, side.rows) if labels is not None) for side in sides
    ]
    order = np.append(np.unique(units[0]), np.setdiff1d(units[1], units[0]))
    turns = [pd.Index(order).get_indexer(labels) for labels in units]
    for count in range(MOST_BATCHES, 1, -1):
        if all(np.bincount(np.unique(turn) % count, minlength=count).min() >= FEWEST_IN_BATCH for turn in turns):
            own, other = (
                np.array([side.take(turn % count == batch).mean(scores) for batch in range(count)])
                for side, turn in zip(sides, turns, strict=True)
            )
            return tuple((own - other).round(4).tolist())
    return ()


def _unit(side: Side) -> float:
    """One person's weight. Probabilities of membership already add up to people, and survey weights do not."""
    each = side.weights / side.counts
    return 1.0 if each.max() <= 1 else float(side.weights.sum() / side.records)

"""Two models on the same people, compared person by person.

That takes the table's rows, so the comparison is saved beside the record for ``accept``, which has no table.
"""

import base64
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ValidationError

from proxymine.data.table import Mask, Table
from proxymine.data.variables.arithmetic import Floats
from proxymine.dataset.dataset import Dataset
from proxymine.errors import InputError
from proxymine.gate.baseline import Baseline
from proxymine.gate.causes import close_rules
from proxymine.gate.gaps import FEWEST_HELD, GapEntry, Shift, gap_entries
from proxymine.harm import estimate
from proxymine.harm.population import Population
from proxymine.harm.side import Side
from proxymine.record.record import Record, is_incomplete
from proxymine.record.storage import to_json, type_adapter
from proxymine.report.result import Result
from proxymine.rules.cover import covered
from proxymine.rules.rule import Rule
from proxymine.rules.text import parse_rule

COMPARISON_FILE = "comparison.json"
MOST_BATCHES, FEWEST_IN_BATCH = 20, 5
FEWEST_ANSWERS = 200
"""Training again may well leave the yes or no of fewer people as it was."""


@dataclass(frozen=True)
class Comparison:
    """The paired changes of each gap, and the packed decisions and hashes that a baseline keeps for the next check."""

    record: str = ""
    """The hash of the record that it belongs to."""
    decisions: str | None = None
    """Today's decision for each row, packed."""
    batches: dict[str, tuple[float, ...]] = field(default_factory=dict)
    """Today's gaps in scores by name, batch by batch."""
    fingerprints: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """By the ID of each cause."""
    with_baseline: dict[str, Shift] = field(default_factory=dict)
    """By the name of each gap that the baseline measured on this very table."""
    in_service: tuple[GapEntry, ...] = ()
    """The gaps of the model named by ``against``."""
    with_in_service: dict[str, Shift] = field(default_factory=dict)
    in_service_rule: str | None = None
    """What counted as that model's favourable decision."""


def compare(dataset: Dataset, today: Result, baseline: Baseline, in_service: Result | None) -> Comparison:
    """Pair today's decisions or scores with the baseline's, and with those of the model in service."""
    if in_service and is_incomplete(old := in_service.record):
        fault = old.model_error or (old.use and old.use.unfinished)
        raise InputError(f"The model named by 'against' is not working, so there is nothing to compare with. {fault}")
    held = tuple(gap_entries(in_service.record, FEWEST_HELD)) if in_service else ()
    rule = in_service.record.use.decision_rule if in_service and in_service.record.use else None
    found = Comparison(_hash(today.record), in_service=held, in_service_rule=rule)
    if today._scores is None or (now := _outcomes(today)) is None:
        return found

    def for_each(work: Callable[..., Any], gaps: Sequence[GapEntry], **outcomes: Floats) -> Any:
        by = dataset.settings.by
        gaps = [gap for gap in gaps if gap.column in (None, *by)]
        return dataset.store.compute(work, dataset.population, dataset.store.columns(by), gaps=gaps, **outcomes)

    for cause in today.record.causes:
        if rules := [tested.rule for tested in close_rules(cause, today.record)]:
            columns = dataset.store.columns(sorted({name for rule in rules for name in rule.columns}))
            hashes = dataset.store.compute(fingerprints, columns, rules=rules, scores=today._scores.values)
            found.fingerprints[cause.id] = hashes
    if in_service and (before := _outcomes(in_service)) is not None:
        found = replace(found, with_in_service=for_each(shifts, held, before=before, now=now))
    same_table = [gap for gap in baseline.gaps if gap.table == dataset.table.sha256[:12]]
    if today._scores.decisions is None:
        batched = for_each(batches, [*gap_entries(today.record, FEWEST_HELD), *baseline.gaps, *held], scores=now)
        paired = {
            gap.name: shift_of_batches(gap.batches, batched[gap.name])
            for gap in same_table
            if gap.batches and len(gap.batches) == len(batched.get(gap.name, ()))
        }
        return replace(found, batches=batched, with_baseline=paired)
    paired = {}
    for name, packed in baseline.decisions.items():
        if own := [gap for gap in same_table if gap.decisions == name]:
            paired |= for_each(shifts, own, before=unpack(packed, len(now)).astype(np.float64), now=now)
    return replace(found, decisions=pack(today._scores.decisions), with_baseline=paired)


def _outcomes(result: Result) -> Floats | None:
    """Each row's decision or else its score, in standard deviations and with the favourable end up."""
    scores, use = result._scores, result.record.use
    if scores is None or use is None:
        return None
    if scores.decisions is not None:
        return scores.decisions.astype(np.float64)
    return (scores.values - use.mean_score) / (use.score_spread or 1) * (1 if use.higher_is_favourable else -1)


def read_comparison(folder: Path, record: Record) -> Comparison:
    """The comparison that was saved with this record, or an empty one if the record did not come from a check."""
    try:
        found: Comparison = type_adapter(Comparison).validate_json((folder / COMPARISON_FILE).read_bytes())
    except (OSError, ValidationError):
        return Comparison()
    return found if found.record == _hash(record) else Comparison()


def _hash(record: Record) -> str:
    return sha256(to_json(record).encode()).hexdigest()


def pack(decisions: Mask) -> str:
    """One bit for each row, in the table's order."""
    return base64.b64encode(zlib.compress(np.packbits(decisions).tobytes())).decode()


def unpack(packed: str, rows: int) -> Mask:
    """The decisions that ``pack`` wrote for a table of so many rows."""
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
    return Shift(estimate.Estimate(changes.mean(), error, len(changes) - 1).deviations)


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
    comparison = estimate.Comparison.between(sides[0], sides[1], now - before)
    if unit == "score":
        return Shift(_deviations(comparison))
    rates = [max(side.mean(before / 2 + now / 2), 1e-12) for side in sides]
    relative = replace(comparison, outcome=comparison.outcome / np.where(comparison.member, *rates))
    moves = []
    for side in sides:
        lost, gained = (side.weights[moved[side.rows]].sum() / _unit(side) for moved in (now < before, now > before))
        moves.append((round(lost), round(gained)))
    fewer = min(float(side.weights.sum()) / _unit(side) for side in sides)
    return Shift(_deviations(comparison), _deviations(relative), tuple(moves), fewer)


def _deviations(changes: estimate.Comparison) -> float:
    """The difference between the two sides' changes in standard errors, or 0 if there are too few to say."""
    return found.deviations if (found := estimate.estimate_if_possible(changes.merged(), "units")) else 0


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

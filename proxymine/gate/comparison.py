"""What a check learns beside its record, from the table's rows. It is saved for ``accept``, which has no table."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from proxymine.data.variables.arithmetic import Floats
from proxymine.dataset.dataset import Dataset
from proxymine.errors import InputError
from proxymine.gate.baseline import Baseline
from proxymine.gate.gaps import FEWEST_HELD, GapEntry, gap_entries
from proxymine.gate.paired import Shift, batches, fingerprints, pack, shift_of_batches, shifts, unpack
from proxymine.gate.subjects import close_rules
from proxymine.record.record import Record, is_incomplete
from proxymine.record.storage import to_json
from proxymine.report.result import Result

COMPARISON_FILE = "comparison.json"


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

    found = replace(found, fingerprints=dict(_fingerprints(dataset, today.record, today._scores.values)))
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


def _fingerprints(dataset: Dataset, record: Record, scores: Floats) -> Iterator[tuple[str, tuple[str, ...]]]:
    for cause in record.causes:
        if rules := [tested.rule for tested in close_rules(cause, record)]:
            columns = dataset.store.columns(sorted({name for rule in rules for name in rule.columns}))
            yield cause.id, dataset.store.compute(fingerprints, columns, rules=rules, scores=scores)


def _outcomes(result: Result) -> Floats | None:
    """Each row's decision or else its score, in standard deviations and with the favourable end up."""
    scores, use = result._scores, result.record.use
    if scores is None or use is None:
        return None
    if scores.decisions is not None:
        return scores.decisions.astype(np.float64)
    return (scores.values - use.mean_score) / (use.score_spread or 1) * (1 if use.higher_is_favourable else -1)


def comparison_json(comparison: Comparison) -> str:
    return TypeAdapter(Comparison).dump_json(comparison).decode()


def read_comparison(folder: Path, record: Record) -> Comparison:
    """The comparison that was saved with this record, or an empty one if the record did not come from a check."""
    try:
        found = TypeAdapter(Comparison).validate_json((folder / COMPARISON_FILE).read_bytes())
    except (OSError, ValidationError):
        return Comparison()
    return found if found.record == _hash(record) else Comparison()


def _hash(record: Record) -> str:
    return sha256(to_json(record).encode()).hexdigest()

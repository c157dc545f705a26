"""A saved record against a fresh one: are the data, the model and the findings the same?"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from proxymine.data.relocate import sha256_of
from proxymine.plumbing.version import VERSION, same_code
from proxymine.record.record import Record
from proxymine.record.storage import to_json
from proxymine.verify.differences import Difference, Tolerance, differences
from proxymine.verify.plan import permits

METHOD = "the rest, which the method decides"
# Where things were kept and how the scores were fetched. Neither bears on a finding.
_INCIDENTAL = {
    "data": ("name", "source"),
    "model": ("source", "scoring", "scoring_reason", "largest_difference", "rows_checked", "queries"),
    "settings": tuple(item.name for item in permits()),
}
_OF_A_FILE = {"data": ("sha256", "reading", "notes", "columns"), "model": ("sha256",)}


@dataclass(frozen=True, kw_only=True)
class ComparedPart:
    name: str
    differences: tuple[Difference, ...]
    caveat: str | None = None
    """Why this part could not be compared in full."""
    compared: bool = True


@dataclass(frozen=True, kw_only=True)
class Verification:
    parts: tuple[ComparedPart, ...]
    versions: tuple[Difference, ...]
    """These may explain a difference, and are not one."""
    places: tuple[Difference, ...] = ()
    """Where the table and the model were then, and are now."""
    releases: tuple[str, str] | None = None
    """The version of proxymine then and now, if they differ."""

    @property
    def same(self) -> bool:
        return not any(part.differences for part in self.parts)


def compare(saved: Record, content: dict[str, Any], fresh: Record) -> Verification:
    """Compare two records. ``content`` is the saved file's JSON, so that an added key or retyped value shows."""
    versions = tuple(differences(saved.versions, fresh.versions, Tolerance()))
    before, after = _with_defaults(content, json.loads(to_json(saved))), json.loads(to_json(fresh))
    places = [{"data.name": run.data.name, "model.source": run.model and run.model.source} for run in (saved, fresh)]
    for side in (before, after):
        for section, keys in _INCIDENTAL.items():
            side[section] = side[section] and {key: value for key, value in side[section].items() if key not in keys}
        del side["versions"]
    tolerance = _tolerance(saved, fresh)
    parts = [_compare_input("data", before.pop("data"), after.pop("data"), _data_caveat(saved, fresh))]
    model = _compare_input("model", before.pop("model"), after.pop("model"), _model_caveat(saved, fresh))
    parts += [model] if saved.model or fresh.model else []
    parts.append(ComparedPart(name="findings", differences=tuple(differences(before, after, tolerance))))
    return Verification(
        parts=tuple(_across_releases(parts, saved, fresh, tolerance) if _releases(saved) else parts),
        releases=_releases(saved),
        versions=tuple(difference for difference in versions if difference.place != "proxymine"),
        places=tuple(differences(places[0], places[1], tolerance)),
    )


def _across_releases(
    parts: Sequence[ComparedPart], saved: Record, fresh: Record, tolerance: Tolerance
) -> list[ComparedPart]:
    """Regroup the differences between two releases, where only hashes and counts speak of the data and model."""
    *inputs, _ = parts
    hashed = [_by_hash_alone(part) for part in inputs]
    before, after = _counted(saved), _counted(fresh)
    then, now = ({name: side[name] for name in before if name in after} for side in (before, after))
    counts = ComparedPart(name="counts and rates", differences=tuple(differences(then, now, tolerance)))
    reported = {difference for part in hashed for difference in part.differences}
    rest = tuple(difference for part in parts for difference in part.differences if difference not in reported)
    return [*hashed, counts, ComparedPart(name=METHOD, differences=rest)]


def _by_hash_alone(part: ComparedPart) -> ComparedPart:
    places = (part.name, f"{part.name}.sha256")
    return replace(part, differences=tuple(difference for difference in part.differences if difference.place in places))


def _releases(saved: Record) -> tuple[str, str] | None:
    then = saved.versions.get("proxymine", "of no known version")
    return None if same_code(then, VERSION) else (then, VERSION)


def _counted(record: Record) -> dict[str, Any]:
    """What follows from the data and the model by counting alone, under a name that says of what."""
    counted: dict[str, Any] = {"rows": record.rows}
    for rule in (rule for finding in record.findings for rule in (finding, *finding.aliases)):
        counted[f"{rule.text}, by {rule.protected} {rule.group}"] = vars(rule.contingency)
    for characteristic in record.characteristics:
        counted |= {f"rows of {characteristic.name} {group.name}": group.rows for group in characteristic.groups}
    for rate in record.decisions.groups if record.decisions else ():
        counted[f"decisions for {rate.protected} {rate.group}"] = {"rows": rate.rows, "favourable": rate.favourable}
    if (use := record.use) and not (record.exchange or use.sample_rows):
        counted["the model's answers"] = {"mean_score": use.mean_score, "selection_rate": use.selection_rate}
    return counted


def cut_short(inputs: Sequence[ComparedPart], why: str, saved: Record) -> Verification | None:
    """Report the inputs that changed when a rerun has failed. None if none did."""
    findings = ComparedPart(name="findings", differences=(), caveat=f"The rerun failed: {why}", compared=False)
    comparison = Verification(parts=(*inputs, findings), versions=(), releases=_releases(saved))
    return None if comparison.same else comparison


def file_part(saved: Record, path: Path) -> ComparedPart:
    """Compare the table with the recorded one by its hash alone."""
    now = None if saved.data.in_memory else sha256_of(path)
    found = differences(saved.data.sha256, now or saved.data.sha256, Tolerance(), "data.sha256")
    return ComparedPart(name="data", differences=tuple(found))


def _with_defaults(content: Any, parsed: Any) -> Any:
    """Fill in each key that the saved file leaves out with its default, as a report does."""
    if isinstance(content, dict) and isinstance(parsed, dict):
        return {**parsed, **{key: _with_defaults(value, parsed.get(key)) for key, value in content.items()}}
    if isinstance(content, list) and isinstance(parsed, list) and len(content) == len(parsed):
        return [_with_defaults(*pair) for pair in zip(content, parsed, strict=True)]
    return content


def _tolerance(saved: Record, fresh: Record) -> Tolerance:
    use = fresh.use
    return Tolerance(
        score_size=abs(use.mean_score) + use.score_spread if use else 0.0,
        score_spread=use.score_spread if use else 0.0,
        refitted=saved.versions.get("scikit-learn") != fresh.versions.get("scikit-learn"),
    )


def _compare_input(name: str, before: Any, after: Any, caveat: str | None) -> ComparedPart:
    """Compares the two summaries of the data or of the model. With a ``caveat``, the file's own keys are left out."""
    if caveat:
        before, after = ({key: side[key] for key in side if key not in _OF_A_FILE[name]} for side in (before, after))
    return ComparedPart(name=name, differences=tuple(differences(before, after, Tolerance(), name)), caveat=caveat)


def _data_caveat(saved: Record, fresh: Record) -> str | None:
    if saved.data.in_memory == fresh.data.in_memory or saved.data.sha256 == fresh.data.sha256:
        return None
    return "A file's hash cannot be compared with that of a table in memory, so only the findings speak for it."


def _model_caveat(saved: Record, fresh: Record) -> str | None:
    then, now = saved.model, fresh.model
    if not (then and now) or (then.sha256 and now.sha256) or (then.source == now.source and then.sha256 != now.sha256):
        return None
    return "There is no file hash on both sides to compare, so only the findings speak for it."

"""A saved record against a fresh one: are the data, the model and the findings the same?"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from proxymine.data.relocate import sha256_of
from proxymine.data.results import ENCODING_WARNING
from proxymine.record.record import Record
from proxymine.record.storage import to_json
from proxymine.verify.differences import Difference, Tolerance, differences
from proxymine.verify.plan import permits

# Where things were kept and how the scores were fetched. Neither bears on a finding.
_INCIDENTAL = {
    "data": ("name", "source"),
    "model": ("source", "scoring", "scoring_reason", "largest_difference", "rows_checked", "queries"),
    "settings": tuple(item.name for item in permits()),
}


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

    @property
    def same(self) -> bool:
        return not any(part.differences for part in self.parts)


def compare(saved: Record, content: dict[str, Any], fresh: Record) -> Verification:
    """``content`` is the saved file's own JSON, so that an added key or a retyped value shows too."""
    before, after = _with_defaults(content, json.loads(to_json(saved))), json.loads(to_json(fresh))
    if after["model"] and content.get("model") and not {"warnings", "doubtful"} & content["model"].keys():
        after["model"] |= {"warnings": [], "doubtful": []}  # the record is from before these were kept
    places = [_places(record) for record in (saved, fresh)]
    for side in (before, after):
        for section, keys in _INCIDENTAL.items():
            side[section] = side[section] and {key: value for key, value in side[section].items() if key not in keys}
        # Earlier records lack this warning, and data.reading is compared in its place.
        side["warnings"] = [warning for warning in side["warnings"] if warning != ENCODING_WARNING]
    tolerance = _tolerance(saved, fresh)
    versions = tuple(differences(before.pop("versions"), after.pop("versions"), tolerance))
    parts = [
        _input("data", before.pop("data"), after.pop("data"), _data_caveat(saved, fresh)),
        _input("model", before.pop("model"), after.pop("model"), _model_caveat(saved, fresh)),
    ]
    if saved.model is None and fresh.model is None:
        parts.pop()
    parts.append(ComparedPart(name="findings", differences=tuple(differences(before, after, tolerance))))
    return Verification(
        parts=tuple(parts), versions=versions, places=tuple(differences(places[0], places[1], tolerance))
    )


def cut_short(inputs: Sequence[ComparedPart], why: str) -> Verification | None:
    """For a rerun that failed. If an input has changed, that is an answer all the same."""
    findings = ComparedPart(name="findings", differences=(), caveat=f"The rerun failed: {why}", compared=False)
    comparison = Verification(parts=(*inputs, findings), versions=())
    return None if comparison.same else comparison


def file_part(saved: Record, path: Path) -> ComparedPart:
    """The table by its hash alone."""
    now = None if _in_memory(saved) else sha256_of(path)
    found = differences(saved.data.sha256, now or saved.data.sha256, Tolerance(), "data.sha256")
    return ComparedPart(name="data", differences=tuple(found))


def _with_defaults(content: Any, parsed: Any) -> Any:
    """A key that the file leaves out stands for its default, as it does in a report."""
    if isinstance(content, dict) and isinstance(parsed, dict):
        return {**parsed, **{key: _with_defaults(value, parsed.get(key)) for key, value in content.items()}}
    if isinstance(content, list) and isinstance(parsed, list):
        return [_with_defaults(*pair) for pair in zip(content, parsed, strict=True)]
    return content


def _places(record: Record) -> dict[str, Any]:
    return {"data.name": record.data.name, "model.source": record.model and record.model.source}


def _in_memory(record: Record) -> bool:
    return record.data.source is None and record.data.name == "DataFrame"


def _tolerance(saved: Record, fresh: Record) -> Tolerance:
    use = fresh.use
    return Tolerance(
        score_size=abs(use.mean_score) + use.score_spread if use else 0.0,
        score_spread=use.score_spread if use else 0.0,
        refitted=saved.versions.get("scikit-learn") != fresh.versions.get("scikit-learn"),
    )


def _input(name: str, before: Any, after: Any, caveat: tuple[str, tuple[str, ...]] | None) -> ComparedPart:
    sentence, skipped = caveat or (None, ())
    for key in skipped:
        del before[key], after[key]
    return ComparedPart(name=name, differences=tuple(differences(before, after, Tolerance(), name)), caveat=sentence)


def _data_caveat(saved: Record, fresh: Record) -> tuple[str, tuple[str, ...]] | None:
    if _in_memory(saved) == _in_memory(fresh) or saved.data.sha256 == fresh.data.sha256:
        return None
    sentence = "A file's hash cannot be compared with that of a table in memory, so only the findings speak for it."
    return sentence, ("sha256", "reading", "notes", "columns")


def _model_caveat(saved: Record, fresh: Record) -> tuple[str, tuple[str, ...]] | None:
    then, now = saved.model, fresh.model
    if then is None or now is None:
        return None
    if (then.sha256 and now.sha256) or (then.source == now.source and (then.sha256 or now.sha256)):
        return None
    return "There is no file hash on both sides to compare, so only the findings speak for it.", ("sha256",)

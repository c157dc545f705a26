"""A saved record against a fresh one: are the data, the model and the findings the same?"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from proxymine.analyses.demo import MODEL_SOURCE
from proxymine.notices import Notice
from proxymine.plumbing.version import VERSION, same_code
from proxymine.record.record import Record
from proxymine.record.storage import to_json
from proxymine.settings.declared import NEED_PERMISSION
from proxymine.verify.differences import Difference, Tolerance, differences

METHOD = "the rest, which the method decides"
# Where things were kept and how the scores were fetched. Neither bears on a finding.
_INCIDENTAL = {
    "data": ("name", "source"),
    "model": ("source", "scoring", "scoring_reason", "largest_difference", "rows_checked", "queries"),
    "settings": tuple(item.name for item in NEED_PERMISSION),
}
_OF_A_FILE = {"data": ("sha256", "reading", "notes", "columns"), "model": ("sha256",)}
_HASHES = ("data.sha256", "model", "model.sha256")


@dataclass(frozen=True)
class ComparedPart:
    name: str
    differences: tuple[Difference, ...]
    caveat: str | None = None
    """Why this part could not be compared in full."""
    compared: bool = True


@dataclass(frozen=True)
class Verification:
    parts: tuple[ComparedPart, ...]
    uncounted: tuple[Difference, ...] = ()
    """Libraries' versions, and where the table and the model are kept. These may explain a difference."""
    releases: tuple[str, str] | None = None
    """The version of proxymine then and now, if they differ."""

    @property
    def same(self) -> bool:
        return not any(part.differences for part in self.parts)

    def lines(self, data: str, most: int | None) -> Iterator[str]:
        """The verdict, then each part with at ``most`` so many differences. ``data`` is where the table was read."""
        if self.releases:
            yield "The record was made by proxymine {}, and this is {}.".format(*self.releases)
        if self.same:
            yield "Verified: the rerun agrees with the record."
        elif any(part.differences and part.name != METHOD for part in self.parts):
            yield "The rerun differs from the record."
        else:
            yield (
                "The data and the model show what the record says. What differs may come from a change of method: to "
                "check that too, verify with the version that made it."
            )
        for part in self.parts:
            found = part.differences
            state = "DIFFERENT" if found else "not compared by hash" if part.caveat else "the same"
            state = state if part.compared else "not compared"
            read = f" (read from {data})" if part.name == "data" else ""
            yield f"{part.name.capitalize()}: {state}{read}. {part.caveat or ''}".rstrip()
            yield from (f"  {difference}" for difference in found[:most])
            if most and len(found) > most:
                yield Notice.of("  and {:,} more, which {all} lists", len(found) - most)
        *inputs, findings = self.parts
        if self.uncounted:
            yield "These names and versions have changed, which is not counted as a difference:"
            yield from (f"  {difference}" for difference in self.uncounted)
        elif findings.differences and not (self.releases or any(part.differences or part.caveat for part in inputs)):
            yield (
                "The hashes and versions match. So the record was edited, or the model's answers depend on something "
                "besides its file: chance, or other files that it reads."
            )


def compare(saved: Record, content: dict[str, Any], fresh: Record) -> Verification:
    """Compare two records. ``content`` is the saved file's JSON, so that an added key or retyped value shows."""
    before, after = _with_defaults(content, json.loads(to_json(saved))), json.loads(to_json(fresh))
    for side in (before, after):
        for section, keys in _INCIDENTAL.items():
            side[section] = side[section] and _without(side[section], keys)
        del side["versions"]
    parts = []
    for name, caveat in (("data", _data_caveat(saved, fresh)), ("model", _model_caveat(saved, fresh))):
        then, now = before.pop(name), after.pop(name)
        if caveat:
            then, now = _without(then, _OF_A_FILE[name]), _without(now, _OF_A_FILE[name])
        if then or now:
            parts.append(ComparedPart(name, tuple(differences(then, now, Tolerance(), name)), caveat))
    tolerance = _tolerance(saved, fresh)
    parts.append(ComparedPart("findings", tuple(differences(before, after, tolerance))))
    uncounted = tuple(differences(_circumstances(saved), _circumstances(fresh), tolerance))
    release = saved.versions.get("proxymine", "of no known version")
    if same_code(release, VERSION):
        return Verification(tuple(parts), uncounted)
    return Verification(_across_releases(parts, saved, fresh, tolerance), uncounted, (release, VERSION))


def _across_releases(
    parts: Sequence[ComparedPart], saved: Record, fresh: Record, tolerance: Tolerance
) -> tuple[ComparedPart, ...]:
    """Regroup the differences between two releases, where only hashes and counts speak of the data and model."""
    by_hash = {found for part in parts for found in part.differences if found.place in _HASHES}
    inputs = [replace(part, differences=tuple(by_hash.intersection(part.differences))) for part in parts[:-1]]
    before, after = _counted(saved), _counted(fresh)
    then, now = ({name: side[name] for name in before if name in after} for side in (before, after))
    counts = ComparedPart("counts and rates", tuple(differences(then, now, tolerance)))
    rest = tuple(found for part in parts for found in part.differences if found not in by_hash)
    return (*inputs, counts, ComparedPart(METHOD, rest))


def _circumstances(record: Record) -> dict[str, Any]:
    """Where a run's table and model were kept, and its libraries' versions. The demo's model is kept nowhere."""
    source = record.model and record.model.source
    places = {"data.name": record.data.name, "model.source": None if source == MODEL_SOURCE else source}
    return places | _without(dict(record.versions), ["proxymine"])


def _without(entries: dict[str, Any], keys: Sequence[str]) -> dict[str, Any]:
    return {key: value for key, value in entries.items() if key not in keys}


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


def _data_caveat(saved: Record, fresh: Record) -> str | None:
    if saved.data.in_memory == fresh.data.in_memory or saved.data.sha256 == fresh.data.sha256:
        return None
    return "A file's hash cannot be compared with that of a table in memory, so only the findings speak for it."


def _model_caveat(saved: Record, fresh: Record) -> str | None:
    then, now = saved.model, fresh.model
    if not (then and now) or (then.sha256 and now.sha256) or (then.source == now.source and then.sha256 != now.sha256):
        return None
    if then.source == MODEL_SOURCE and not now.source:
        return "It is the demo's own, trained again here, so it has no file to hash."
    return "There is no file hash on both sides to compare, so only the findings speak for it."

"""What differs between two records, as JSON. Floating-point noise is not a difference."""

import json
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

RELATIVE = 1e-6
ABSOLUTE = 1e-9
SCORE_NOISE = 1e-6  # of the size of a score: single precision carries seven digits
REFIT = 0.02
_SCORE_KEYS = frozenset({"effect", "mean_gain", "mean_loss", "change", "change_low", "change_high", "disadvantage"})
_GAP_KEYS, _IN_SCORES = frozenset({"gap", "gap_interval", "drivers"}), "a gap in scores"
_FITTED_KEYS = frozenset({"auc", "balanced_error"})
_NAMING_KEYS = ("protected", "group", "link", "name", "column", "text", "scope", "columns", "strategy")
_SHOWN_LENGTH = 120
_ABSENT = object()


@dataclass(frozen=True)
class Difference:
    place: str
    saved: str
    now: str

    def __str__(self) -> str:
        return f"{self.place}: saved {self.saved}, now {self.now}"


@dataclass(frozen=True, kw_only=True)
class Tolerance:
    score_size: float = 0.0
    """How large the model's scores are. A difference of two scores carries their rounding, however small it is."""
    score_spread: float = 0.0
    refitted: bool = False
    """Another version of scikit-learn fits slightly different predictors."""

    def allows(self, keys: tuple[str, ...], saved: float, now: float) -> bool:
        """Whether two numbers are the same but for rounding. ``keys``, their path in the record, sets the margin."""
        if "conditions" in keys:
            return saved == now
        margin = ABSOLUTE
        if _SCORE_KEYS.intersection(keys) or (_IN_SCORES in keys and _GAP_KEYS.intersection(keys)):
            margin = SCORE_NOISE * self.score_size
        elif "effect_in_spreads" in keys and self.score_spread:
            margin = SCORE_NOISE * self.score_size / self.score_spread
        elif any("percent" in key for key in keys):
            margin = 100 * SCORE_NOISE
        elif self.refitted and _FITTED_KEYS.intersection(keys):
            margin = REFIT
        try:
            return math.isclose(saved, now, rel_tol=RELATIVE, abs_tol=margin)
        except OverflowError:
            return False


def differences(
    saved: Any, now: Any, tolerance: Tolerance, place: str = "", keys: tuple[str, ...] = ()
) -> Iterator[Difference]:
    """Each place at which two JSON values differ. ``place`` is the path so far as printed, and ``keys`` its keys."""
    if isinstance(saved, dict) and isinstance(now, dict):
        if keys == ("disparity",) and now.get("source") == "model" and now.get("rate") is None:
            keys = (*keys, _IN_SCORES)
        for key in {**now, **saved}:
            inner = f"{place}.{key}" if place else key
            yield from differences(saved.get(key, _ABSENT), now.get(key, _ABSENT), tolerance, inner, (*keys, key))
    elif isinstance(saved, list) and isinstance(now, list):
        yield from _list_differences(saved, now, tolerance, place, keys)
    elif not _equal(saved, now, tolerance, keys):
        yield Difference(place, _shown(saved), _shown(now))


def _list_differences(
    saved: list[Any], now: list[Any], tolerance: Tolerance, place: str, keys: tuple[str, ...]
) -> Iterator[Difference]:
    """Compare two lists, pairing items by what they are about, so that one removal is one difference."""
    before, after = _by_name(saved), _by_name(now)
    for name, item in {**after, **before}.items():
        inner = f"{place}[{_label(item, name[1])}]"
        yield from differences(before.get(name, _ABSENT), after.get(name, _ABSENT), tolerance, inner, keys)
    reordered = [name for name in before if name in after] != [name for name in after if name in before]
    if reordered and keys != ("associations",):  # sorted by a float, so ties may fall either way
        yield Difference(place, "in one order", "in another")


def _by_name(items: list[Any]) -> dict[tuple[str, int], Any]:
    """The items under what they are about (group, column, text and so on), numbered where that repeats."""
    seen: Counter[str] = Counter()
    named = {}
    for item in items:
        name = json.dumps([item.get(key) for key in _NAMING_KEYS]) if isinstance(item, dict) else ""
        named[name, seen[name]] = item
        seen[name] += 1
    return named


def _label(item: Any, position: int) -> str:
    if not isinstance(item, dict):
        return str(position)
    if "id" in item:
        return f"{item['id']} {item.get('text') or _label({'columns': item.get('columns')}, position)}"
    words = [str(item[key]) for key in _NAMING_KEYS if item.get(key) is not None and key != "columns"]
    columns = item.get("columns")
    return ", ".join(words or map(str, columns[:3] if isinstance(columns, list) else ())) or str(position)


def _equal(saved: Any, now: Any, tolerance: Tolerance, keys: tuple[str, ...]) -> bool:
    kinds = {type(saved), type(now)}
    if kinds <= {int, float}:
        # Counts are exact. Some JSON tools write 1.0 as 1, so it is the fresh value that says which this is.
        return bool(saved == now) if type(now) is int else tolerance.allows(keys, saved, now)
    return len(kinds) == 1 and bool(saved == now)


def _shown(value: Any) -> str:
    if value is _ABSENT:
        return "absent"
    if isinstance(value, dict):
        return f"present (flag: {value['flag']})" if "flag" in value else "present"
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _SHOWN_LENGTH else f"{text[:_SHOWN_LENGTH]}..."

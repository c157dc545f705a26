"""Which of the table's columns a model takes, and how their cells become what it was fitted on."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proxymine.data.inference.identifiers import why_identifier
from proxymine.data.names import leading_name
from proxymine.data.table import Column, Table
from proxymine.data.words import fold_label
from proxymine.errors import ModelError, suggest
from proxymine.models.fitted import NEW_LEVELS, Fitted, as_text
from proxymine.models.guard import guarded
from proxymine.models.labels import list_labels
from proxymine.models.results import ModelSummary
from proxymine.notices import Notice
from proxymine.rules.estimated import parse_estimated
from proxymine.rules.text import parse_rule
from proxymine.settings.declared import Settings


@dataclass(frozen=True)
class Inputs:
    positions: tuple[int, ...]
    """In the table, in the model's order."""
    labels: tuple[Any, ...]
    """What the model calls them."""
    names: tuple[str, ...] | None
    """What the table calls them. None if the model receives the whole table for want of knowing better."""

    def select(self, frame: pd.DataFrame) -> pd.DataFrame:
        if self.names is None:
            return frame
        return frame.iloc[:, list(self.positions)].set_axis(list(self.labels), axis="columns")


def find_inputs(
    table: Table,
    chosen: Sequence[str],
    *,
    wanted: Sequence[Any] | None = None,
    count: int | None = None,
    spelling: Callable[[str], str] = str,
) -> Inputs:
    """Match the names that a model ``wanted``, or its ``count`` of inputs, and the user's ``chosen`` to the table.

    ``spelling`` is how the model's library rewrites a column's name.
    """
    names = list(table.columns)
    if wanted is not None:
        positions = _positions(table, [str(name) for name in wanted], spelling)
        found = tuple(names[position] for position in positions)
        if chosen and set(chosen) != set(found):
            raise ModelError(f"The model names its own columns: {list_labels(found)}.", "Leave out {model_column}.")
        return Inputs(positions, tuple(wanted), found)
    if count is not None and count != len(chosen or names):
        given = Notice.of("{model_column} names {}", len(chosen)) if chosen else f"the table has {len(names)}"
        raise ModelError(
            Notice.of("The model takes {} columns without names, and {}.", count, given),
            "Give {model_column} once for each, in the model's order.",
        )
    positions = tuple(names.index(table.column(name, "{model_column}").name) for name in chosen or names)
    return Inputs(positions, tuple(table.frame.columns[list(positions)]), tuple(chosen) or None)


def withheld_columns(table: Table, settings: Settings) -> list[str]:
    """The columns that are sent to nobody unless ``--model-column`` names them.

    They could identify people, are ignored, or hold what the audit checks the model against.
    """
    if settings.model_columns:
        return []
    results = filter(None, (settings.decision, settings.adverse, settings.outcome))
    named = [leading_name(text, [*table.columns, *table.merged]) or parse_rule(text).columns[0] for text in results]
    named += filter(None, (settings.id, settings.weights if settings.surveyed else None, *settings.ignore))
    named += [name for text in settings.estimated for name in parse_estimated(text, table).columns]
    private = table.columns_of(table.column(name).name for name in named)
    wanted = {fold_label(part) for name in (*settings.text, *settings.protected) for part in (name, *name.split("+"))}

    def identifies(column: Column) -> bool:
        known = column.identifying or (column.kept and why_identifier(column))
        return bool(known) or (column.personal and fold_label(column.name) not in wanted)

    return [name for name, column in table.columns.items() if name in private or identifies(column)]


def _positions(table: Table, wanted: list[str], spelling: Callable[[str], str]) -> tuple[int, ...]:
    """The place in the table of each column that the model names."""
    respelt = [spelling(name) for name in table.columns]
    uses = Counter(respelt)
    places = {name: position for position, name in enumerate(respelt)}
    if unclear := [name for name in wanted if uses[name] > 1]:
        raise ModelError(f"Several columns could be the model's {unclear[0]!r}. Rename those that it does not take.")
    places |= {str(label): position for position, label in enumerate(table.frame.columns)}
    places |= {name: position for position, name in enumerate(table.columns)}
    if absent := [name for name in wanted if name not in places]:
        raise ModelError(
            f"The model needs columns that the table lacks: {list_labels(absent)}. Add or rename them, or wrap the "
            f"model in a function that prepares them. For {absent[0]!r}: {suggest(absent[0], table.columns)}"
        )
    return tuple(places[name] for name in wanted)


Learn = Callable[[pd.DataFrame], Mapping[int, Fitted]]
"""From the model's columns of the real table to what some of them, by position, were fitted as."""
_SENTINELS = (-1, -7, -8, -9, -99, -999, -9999, -99999, -999999, 999, 9999, 99999, 999999)
_UNKNOWN = Fitted("any")


class InputConverter:
    """Converts the table's cells to what the model was fitted on, and collects warnings about that."""

    def __init__(self, inputs: Inputs, table: Table, missing: float | None, learn: Learn | None = None) -> None:
        self.inputs, self._missing, self._learn = inputs, missing, learn
        columns = list(table.columns.values())
        self._columns = [columns[position].outline() for position in inputs.positions]
        self._fitted: Mapping[int, Fitted] | None = None
        self._warnings: dict[str, list[str]] = {}
        self._doubtful: list[str] = []

    def review(self, frame: pd.DataFrame, summary: ModelSummary) -> ModelSummary:
        """Learn the conversions from the first rows, which are real ones, and add the warnings to ``summary``."""
        if self._fitted is None and len(frame):
            given = self.inputs.select(frame)
            with guarded("Cannot tell what the model was fitted on", "Wrap it in a function that prepares the table."):
                fitted = self._learn(given) if self._learn else {}
            for place, form in sorted(fitted.items()):
                self._check(self._columns[place], given.iloc[:, place], form)
            self._fitted = fitted
        warnings = tuple(_naming(sentence, names) for sentence, names in self._warnings.items())
        return replace(
            summary, warnings=tuple(dict.fromkeys(summary.warnings + warnings)), doubtful=tuple(self._doubtful)
        )

    def convert(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Select the model's columns from rows of the table, and convert them."""
        return self.restore(self.inputs.select(frame))

    def restore(self, given: pd.DataFrame) -> pd.DataFrame:
        """Convert rows that already have the model's columns."""
        if not self._fitted and self._missing is None:
            return given
        given = given.copy(deep=False)
        for place, (_, cells) in enumerate(list(given.items())):
            fitted = (self._fitted or {}).get(place, _UNKNOWN)
            restored = fitted.restore(cells)
            if self._missing is not None and fitted.levels is None and restored.dtype.kind in "iuf":
                restored = restored.mask((restored == self._missing).to_numpy(dtype=bool, na_value=False))
            if restored is not cells:
                given.isetitem(place, restored)
        return given

    def _check(self, column: Column, cells: pd.Series, fitted: Fitted) -> None:
        """Refuse a column that the model cannot take, and note where it may misread one."""
        name, filled = column.name, cells.dropna()
        sentences = [fitted.caution]
        hidden = fitted.hides_missing and self._missing is None and cells.dtype.kind in "if"
        if hidden and (sentinel := find_sentinel(*np.unique(filled.to_numpy(np.float64), return_counts=True))):
            cause = f"The value '{sentinel}' is common in {{}}, and an XGBoost file or Booster does not say whether it "
            remedy = "If the model was fitted that way, give '{model_missing} {}'."
            sentences.append(Notice(cause + "meant a missing cell.", remedy, sentinel))
        if fitted.blank_guessed and len(filled) < len(cells):
            sentences.append(
                f"The model does not say how a missing cell of {{}} was written when it was fitted, so it received "
                f"the text {fitted.blank!r}. If that is wrong, fill those cells as its training did."
            )
        if fitted.levels is not None and len(filled):
            unknown = filled[fitted.places(filled) < 0]
            if fitted.refuses and len(unknown):
                raise ModelError(NEW_LEVELS.format(name, column.shown(map(as_text, unknown.unique()))))
            if len(unknown) == len(filled) and fitted.levels and not fitted.partial:
                raise ModelError(
                    f"No value in {name!r} is one of the model's categories. Spell them as its training data did or, "
                    "if it is meant to know none of them, wrap the model in a function."
                )
            if len(unknown) == len(filled) or (len(unknown) > len(filled) / 2 and not fitted.partial):
                self._doubtful.append(name)
                sentences.append(
                    "Most filled cells of {} hold levels that the model was not fitted on, so it may only seem to "
                    "ignore them. Check that the table spells them as the training data did."
                )
        for sentence in filter(None, sentences):
            self._warnings.setdefault(sentence, []).append(name)


def _naming(warning: str, columns: list[str]) -> Notice:
    return Notice(warning).edited(lambda text: text.replace("{}", list_labels(columns)))


def find_sentinel(values: NDArray[Any], counts: NDArray[Any]) -> int | None:
    """Find among sorted values a usual code for missing that fills 1% of the rows and lies apart from the rest."""
    marks = np.isin(values, _SENTINELS)
    others = values[~marks]
    for mark in values[marks & (counts >= counts.sum() / 100)]:
        if len(others) > 2 and (others[0] > mark / 2 if mark < 0 else others[-1] < mark * 0.9):
            return int(mark)
    return None

"""From a recipe to a model: the scorer that is measured, and the same model in the form that is handed back.

A recipe is a list of steps. To hold a variable is to give everyone one value of it. To shrink it is to blend the real
scores with the held ones. The shift moves all scores so that as many people are selected as before.
"""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from proxymine.analyses.tradeoffs.changed import Change, ChangedModel, Coarsener, constants, instructions, transformed
from proxymine.analyses.tradeoffs.matched import MatchedModel, blended, moved, shift_for
from proxymine.analyses.tradeoffs.neutraliser import Neutraliser, neutraliser
from proxymine.analyses.tradeoffs.refit import Refitter, labels_of
from proxymine.analyses.tradeoffs.risk import by_rank
from proxymine.analyses.tradeoffs.split import Split
from proxymine.data.table import Mask
from proxymine.data.variables.arithmetic import Floats
from proxymine.dataset.dataset import Dataset
from proxymine.errors import InputError
from proxymine.harm.side import Side
from proxymine.models.labels import DIRECTIONS
from proxymine.models.scorer import Outcome, Scorer, Scores
from proxymine.record.tradeoffs.results import ANOTHER_SHARE, Compared, Step

Columns = tuple[str, ...]
Recipe = tuple[Step, ...]
REFIT = Step(method="refit")
BANDS = 10
"""A variable may be held at its commonest value in any of so many bands of the original's scores."""


@dataclass(frozen=True, eq=False)
class Built:
    """One model, with its answers for each row of the table."""

    steps: Recipe
    scorer: Scorer
    values: Floats
    selected: Mask
    shift: float = 0.0
    instructions: tuple[str, ...] = ()
    """The recipe in words, if it needs no refit."""
    card: str | None = None
    """If the model is a changed scorecard, the text of its CSV file."""


class Part(NamedTuple):
    """A model, and the changes that each row passes through first."""

    scorer: Scorer
    changes: Sequence[Change] = ()

    def score(self, frame: pd.DataFrame) -> Scores:
        return self.scorer.score(transformed(frame, self.changes))


class Builder:
    """Makes the models of one search. Each selects as nearly as many people as the original as its scores allow."""

    def __init__(
        self, dataset: Dataset, split: Split, original: Built, refitter: Refitter | None, compared: Compared
    ) -> None:
        self._dataset, self._split, self._refitter, self._compared = dataset, split, refitter, compared
        self.original, self._scorer = original, original.scorer
        self.inputs = self._scorer.summary.columns or tuple(dataset.table.columns)
        protected = dataset.table.columns_of(sorted(dataset.searched.protected))
        self.protected = tuple(name for name in protected if name in self.inputs)
        """The protected columns that the original receives."""
        self._reading = refitter.reading if refitter and refitter.reading else _reading(original)
        self._cut = _cut(dataset, original, self._reading)
        self._cells = refitter.given if refitter else dataset.table.frame.rename(columns=str)
        self._part, self._refitted = cache(self._scored_part), cache(self._fit)
        self._held_like = cache(self._rows_to_hold_like)

    def build(self, steps: Recipe) -> Built:
        """The model that a recipe makes, with its shifted scores and whom it selects."""
        changes, shrinks = _apart(steps)
        main, scores = self._part(changes, None)
        if REFIT in steps and self._refitter and not self._refitter.reading:
            return self._as_it_decides(steps, main.scorer, scores)
        values, reading = self.scores(steps), self._reading
        shift, selected = self._place(values, self._placed_on(steps))
        held = [(self._part(changes, replace(step, value=0))[0], step.value or 0) for step in shrinks]
        blend = _Blend(main, held, reading, shift, self._cut)
        words = instructions(self._changes(changes)[: len(changes)], self._holds(shrinks), shift, reading)
        return Built(steps, blend, moved(values, shift, reading), selected, shift, () if REFIT in steps else (*words,))

    def scores(self, steps: Recipe) -> Floats:
        """A recipe's scores before they are shifted. The table is scored only once for each variable that is shrunk."""
        changes, shrinks = _apart(steps)
        held = [(self._part(changes, replace(step, value=0))[1].values, step.value or 0) for step in shrinks]
        return blended(self._part(changes, None)[1].values, held, self._reading)

    def selected(self, steps: Recipe, people: Side) -> Mask:
        """Whom a recipe selects, if it is to select as many of these people as the original."""
        return self._place(self.scores(steps), people)[1]

    def model(self, built: Built, original: Any) -> MatchedModel | ChangedModel:
        """The model for the user. ``original`` is the one that they handed over, which is not changed."""
        changes, shrinks = _apart(built.steps)
        held, table_columns = self._holds(shrinks), self._dataset.table.frame.columns
        if built.card:
            return ChangedModel(partial(_score_with, built.scorer, table_columns))
        if self._refitter and (REFIT in changes or self._refitter.reading):
            model = deepcopy(self._refitted(changes))
            model.shrinks, model.shrinks_ = [(clone(hold), share) for hold, share in held], held
            model.share, model.shift_ = self._share(self._split.everyone), built.shift
            return model
        settings, decides = self._dataset.settings, self._scorer.threshold is None
        function = partial(_score_with, self._scorer, table_columns)
        changed = ChangedModel(function, None, self._changes(changes), held, self._reading, built.shift)
        changed = replace(changed, cut=self._cut if decides else None)
        favourable = str(settings.favourable)
        is_function = callable(original) and not hasattr(original, "predict")
        if is_function and settings.model_missing is None and not settings.model_columns and "," not in favourable:
            return replace(changed, model=original, label=None if favourable in DIRECTIONS else favourable)
        return changed

    def _as_it_decides(self, steps: Recipe, scorer: Scorer, scores: Scores) -> Built:
        """A model whose scores are not to be shifted."""
        own = by_rank(self._dataset, scorer, scores).decisions
        selected = self._place(scores.values, self._placed_on(steps))[1] if own is None else own
        return Built(steps, scorer, scores.values, selected)

    def _placed_on(self, steps: Recipe) -> Side:
        """The people among whom the share selected is kept: any on whom the model was not fitted."""
        return self._split.unfitted if REFIT in steps else self._split.everyone

    def _share(self, people: Side) -> float:
        """The share of the people whose score reaches the original's cut."""
        return people.mean(1.0 * (self.original.selected == self._scorer.higher_is_favourable))

    def _place(self, values: Floats, people: Side) -> tuple[float, Mask]:
        """The shift that keeps the share selected among these people, and whom it selects. It uses no outcome."""
        if (ranked := by_rank(self._dataset, self._scorer, Scores(values, None)).decisions) is not None:
            return 0.0, ranked
        cut = 0.5 if self._cut is None else self._cut
        shift = shift_for(values[people.rows], people.weights, self._share(people), cut, self._reading)
        selected = (moved(values, shift, self._reading) >= cut) == self._scorer.higher_is_favourable
        return 0.0 if self._cut is None else shift, selected

    def _scored_part(self, changes: Recipe, held: Step | None) -> tuple[Part, Scores]:
        """A model with nothing shrunk and perhaps one variable held, and its answers for the table."""
        holds = [self._transformer(held)] if held else []
        if self._refitter and (REFIT in changes or self._refitter.reading):
            part = Part(self._refitter.scorer_of(_after(holds, self._refitted(changes).estimator_)))
        else:
            part = Part(self._scorer, [*self._changes(changes), *holds])
        return part, self._score_table(part)

    def _score_table(self, part: Part) -> Scores:
        frame = self._dataset.table.frame
        if self._scorer.rows_left < 3 * len(frame):
            raise InputError.of("Too little of {query_budget} is left to try another model. Raise it.")
        return part.scorer.run(lambda: part.score(frame))

    def _fit(self, steps: Recipe) -> MatchedModel:
        """The estimator behind the recipe's changes: fitted again if the recipe says so, and otherwise as it is."""
        assert self._refitter
        refitter, gap, given = self._refitter, self._compared, {step.method: step for step in steps}
        model = refitter.unfitted(int(given["seed"].value or 0) if "seed" in given else None)
        if setting := given.get("setting"):
            if setting.setting not in model.get_params():
                raise InputError(f"The recipe sets {setting.setting!r}, which this model lacks. Give the same model.")
            model.set_params(**{str(setting.setting): setting.value})
        changes = self._changes(steps)
        matched = refitter.matched(_after([*map(clone, changes)], model))
        if REFIT not in steps:
            return matched.adopt(_after(changes, self._scorer.estimator))
        sides = gap.group, gap.reference
        groups = np.select([self._split.members(gap.protected, name) for name in sides], [*map(str, sides)], "")
        if step := given.get("reweight"):
            toward, against = map(str, sides if step.into == str(gap.group) else sides[::-1])
            matched.set_params(protected=gap.protected, toward=toward, against=against, strength=step.value)
        return refitter.fit_matched(matched, self._split.labelled.fitting, groups)

    def _changes(self, steps: Recipe) -> list[Change]:
        """A fitted transformer for each step that changes the inputs, and last one for any other protected column."""
        # A function may read a protected column in a way that no test showed.
        unseen = set(self.protected).difference(*(step.columns for step in steps))
        steps = (*steps, Step(method="drop", columns=tuple(sorted(unseen))))
        return [self._transformer(step) for step in steps if step.columns]

    def _holds(self, shrinks: Recipe) -> list[tuple[Change, float]]:
        """For each shrink, a transformer that holds its variable, and the share that is kept."""
        return [(self._transformer(step), step.value or 0) for step in shrinks]

    def _transformer(self, step: Step) -> Change:
        """A fitted transformer that merges the step's levels, or else holds its columns at one value."""
        columns = self._labels(step)
        if step.method == "merge":
            return neutraliser(columns, step.rule, step.into).fit(self._cells)
        for group in (self._compared.group, self._compared.reference):
            if step.into == str(group):
                return _dropping(self._cells[self._split.members(self._compared.protected, group)], columns, None)
        return _dropping(self._cells, columns, self._held_like(step.columns))

    def _labels(self, step: Step) -> list[str]:
        """What the model calls the step's columns."""
        table = self._dataset.table
        labels = labels_of(table) if self._refitter else dict(zip(table.columns, self._cells, strict=True))
        return [labels[name] for name in step.columns]

    def _rows_to_hold_like(self, names: Columns) -> Mask | None:
        """The rows whose value a variable is to be held at, or None if its typical value will do.

        It will not if it bars or admits nearly everyone, or ties so many that the share selected cannot be kept.
        """
        cells, everyone, original = self._dataset.table.frame.rename(columns=str), self._split.everyone, self.original
        columns = [cells.columns[list(self._dataset.table.columns).index(name)] for name in names]
        sign, share = 1 if self._scorer.higher_is_favourable else -1, everyone.mean(original.selected.astype(float))
        lowest = np.min(sign * original.values[original.selected], initial=np.inf)

        def faults(rows: Mask | None) -> tuple[bool, float]:
            values = self._score_table(Part(self._scorer, [_dropping(cells, columns, rows)])).values
            passing = everyone.mean((sign * values >= lowest).astype(float))
            missed = abs(everyone.mean(self._place(values, everyone)[1].astype(float)) - share)
            return not share / 10 <= passing <= 1 - (1 - share) / 10, max(missed, ANOTHER_SHARE)

        if (typical := faults(None)) == (False, ANOTHER_SHARE):
            return None
        bands = np.ceil(BANDS * pd.Series(original.values).rank(pct=True).to_numpy())
        masks = (bands == band for band in np.unique(bands))
        distinct = {str(constants(_dropping(cells, columns, rows))): rows for rows in masks}
        tried = [(typical, None), *((faults(rows), rows) for rows in distinct.values())]
        return min(tried, key=lambda pair: pair[0])[1]


def _dropping(cells: pd.DataFrame, columns: Sequence[Any], rows: Mask | None) -> Change:
    """A transformer that holds the columns at their typical values or, given rows, at the commonest among those."""
    if rows is not None:
        values = Neutraliser(method="drop", columns=columns).fit(cells[rows]).values_
        return Neutraliser(method="drop", columns=columns, into=values).fit(cells)
    numeric = len(columns) == 1 and cells[columns[0]].dtype.kind in "iuf" and cells[columns[0]].notna().any()
    return (Coarsener(columns[0], 1) if numeric else Neutraliser(method="drop", columns=columns)).fit(cells)


def _apart(steps: Recipe) -> tuple[Recipe, Recipe]:
    """The steps that change the model or its inputs, and those that shrink."""
    shrinks = tuple(step for step in steps if step.method == "shrink")
    return tuple(step for step in steps if step not in shrinks), shrinks


def _after(changes: Sequence[Change], estimator: Any) -> Any:
    """The estimator, in a Pipeline behind any changes."""
    steps = [(f"change_{place}", change) for place, change in enumerate(changes, 1)]
    return Pipeline([*steps, ("model", estimator)]) if steps else estimator


def _reading(original: Built) -> str:
    """Whether the scores are probabilities, which are blended in their log odds."""
    values, scorecard = original.values, original.scorer.scorecard
    between = 0 <= values.min() <= values.max() <= 1 and not np.isin(values, (0, 1)).all()
    return "probability" if (scorecard.link == "logistic" if scorecard else between) else "prediction"


def _cut(dataset: Dataset, original: Built, reading: str) -> float | None:
    """The score at which the decision changes. None if people are ranked, or if the user draws the line."""
    scorer, values = original.scorer, original.values
    if dataset.settings.top or scorer.decision_rule is None:
        return None
    if scorer.threshold is not None:
        return scorer.threshold
    return 0.5 if reading != "margin" and 0 <= values.min() <= values.max() <= 1 else 0.0


def _score_with(scorer: Scorer, columns: pd.Index, frame: pd.DataFrame) -> Floats:
    """Score a frame that may lack the table's columns which the model does not take."""
    if absent := [name for name in scorer.summary.columns or () if name in columns and name not in frame]:
        raise InputError(f"The table lacks {absent[0]!r}, which the model takes. Add it.")
    return scorer.score(frame if scorer.summary.columns is None else frame.reindex(columns=columns)).values


class _Blend(Scorer):
    """A model behind its changes. Its scores are blended with those for held variables, and then shifted."""

    def __init__(
        self, main: Part, held: Sequence[tuple[Part, float]], reading: str, shift: float, cut: float | None
    ) -> None:
        super().__init__(main.scorer.summary, higher_is_favourable=main.scorer.higher_is_favourable, threshold=cut)
        self._main, self._held, self._reading, self._shift = main, held, reading, shift

    @property
    def rows_left(self) -> float:
        return float(np.floor(self._main.scorer.rows_left / (1 + len(self._held))))

    def run(self, work: Callable[[], Outcome]) -> Outcome:
        for part, _ in self._held:
            work = partial(part.scorer.run, work)
        return self._main.scorer.run(work)

    def score(self, frame: pd.DataFrame) -> Scores:
        held = [(part.score(frame).values, share) for part, share in self._held]
        values = blended(self._main.score(frame).values, held, self._reading)
        return self._by_threshold(moved(values, self._shift, self._reading))

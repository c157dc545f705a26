"""From a recipe to a model: the scorer that is measured, and the same model in the form that is handed back.

A recipe is a list of steps. To hold a variable is to give everyone one value of it. To shrink it is to blend the real
scores with the held ones. The shift moves all scores so that as many people are selected as before.
"""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from proxymine.analyses.tradeoffs.matched import ChangedModel, MatchedModel, blended, mixture, moved, shift_for
from proxymine.analyses.tradeoffs.neutraliser import Neutraliser, holding, neutraliser, transformed
from proxymine.analyses.tradeoffs.refit import Refitter
from proxymine.analyses.tradeoffs.risk import by_rank
from proxymine.analyses.tradeoffs.split import Split
from proxymine.data.table import Mask
from proxymine.data.variables.arithmetic import Floats
from proxymine.dataset.dataset import Dataset
from proxymine.errors import InputError
from proxymine.harm.side import Side
from proxymine.models.inputs import as_text
from proxymine.models.labels import DIRECTIONS, is_label, is_number
from proxymine.models.scorer import Outcome, Scorer, Scores
from proxymine.record.tradeoffs.results import Compared, Step

Columns = tuple[str, ...]
Recipe = tuple[Step, ...]
REFIT = Step(method="refit")
MARGINAL = "(marginal)"
"""In a step, this stands for the tenth of people who rank nearest the original's cut."""


class Built(NamedTuple):
    """One model, with its answers for each row of the table, and perhaps its recipe in words and its scorecard."""

    steps: Recipe
    scorer: Scorer
    values: Floats
    selected: Mask
    shift: float = 0.0
    instructions: tuple[str, ...] = ()
    card: str | None = None

    @property
    def oriented(self) -> Floats:
        """The scores, turned so that higher is more favourable."""
        return self.values if self.scorer.higher_is_favourable else -self.values


class Part(NamedTuple):
    """A model, and the changes that each row passes through first."""

    scorer: Scorer
    changes: Sequence[Neutraliser] = ()

    def score(self, frame: pd.DataFrame) -> Scores:
        return self.scorer.score(transformed(frame, self.changes))


class Builder:
    """Makes the models of one search. Each selects as nearly as many people as the original as its scores allow."""

    def __init__(
        self, dataset: Dataset, split: Split, original: Built, refitter: Refitter | None, compared: Compared
    ) -> None:
        self.dataset, self.table, self.split, self.compared = dataset, dataset.table, split, compared
        self.original, self.refitter, self._scorer = original, refitter, original.scorer
        self.inputs = self._scorer.summary.columns or tuple(self.table.columns)
        self.protected = tuple(name for name in self.table.columns_of(self._forbidden()) if name in self.inputs)
        self._reading = refitter.reading if refitter and refitter.reading else _reading(original)
        self._cut = None if dataset.settings.top else _cut(original, self._reading)
        self._cells = refitter.given if refitter else self.table.frame.rename(columns=str)
        self._labels = refitter.labels if refitter else dict(zip(self.table.columns, self._cells, strict=True))
        self._part, self._fitted, self._transformer = cache(self._scored_part), cache(self._fit), cache(self._learn)

    def build(self, steps: Recipe) -> Built:
        """The model that a recipe makes, with its shifted scores and whom it selects."""
        changes, shrinks = _apart(steps)
        if REFIT in steps and self.refitter and not self.refitter.reading:
            main, scores = self._part(changes, ())
            return self._as_it_decides(steps, main.scorer, scores)
        values, reading = self.scores(steps), self._reading
        shift, selected = self._place(values, self._placed_on(steps))
        parts = [(self._part(changes, drops)[0], weight) for drops, weight in mixture(shrinks)]
        blend = _Blend(parts, reading, shift, self._cut)
        words = () if REFIT in steps else self._instructions(steps, shift)
        return Built(steps, blend, moved(values, shift, reading), selected, shift, words)

    def scores(self, steps: Recipe) -> Floats:
        """A recipe's scores before they are shifted. The table is scored only once for each set of held variables."""
        changes, shrinks = _apart(steps)
        parts = [(self._part(changes, drops)[1].values, weight) for drops, weight in mixture(shrinks)]
        return blended(parts, self._reading)

    def selected(self, steps: Recipe, people: Side) -> Mask:
        """Whom a recipe selects, if it is to select as many of these people as the original."""
        return self._place(self.scores(steps), people)[1]

    def ways_to_drop(self, columns: Columns) -> list[Step]:
        """A step for each different value that is typical of everyone, of either group, or of people near the cut."""
        ways: dict[str, Step] = {}
        for people in (None, str(self.compared.reference), str(self.compared.group), MARGINAL):
            drop = Step(method="drop", columns=columns, into=people)
            ways.setdefault(str(self._transformer(drop).values_), drop)
        return list(ways.values())

    def model(self, built: Built, original: Any) -> MatchedModel | ChangedModel:
        """The model for the user. ``original`` is the one that they handed over, which is not changed."""
        changes, shrinks = _apart(built.steps)
        if built.card:
            return ChangedModel(partial(_score_with, built.scorer, self.table.frame.columns))
        held = [(self._transformer(drop), share) for drop, share in shrinks]
        if self.refitter and (REFIT in changes or self.refitter.reading):
            matched = deepcopy(self._fitted(changes))
            matched.shrinks, matched.shrinks_ = [(clone(hold), share) for hold, share in held], held
            matched.share, matched.shift_ = self._share(self.split.everyone), built.shift
            return matched
        settings, favourable = self.dataset.settings, str(self.dataset.settings.favourable)
        is_function = callable(original) and not hasattr(original, "predict")
        if is_function and settings.model_missing is None and not settings.model_columns and "," not in favourable:
            function, label = original, None if favourable in DIRECTIONS else favourable
        else:
            function, label = partial(_score_with, self._scorer, self.table.frame.columns), None
        cut = self._cut if self._scorer.threshold is None else None
        model = ChangedModel(function, label, self._changes(changes), held, self._reading, built.shift, cut)
        if len(classes := self._scorer.classes) == 2 and all(map(is_number, classes)):  # 1 may mean "refuse"
            return replace(model, classes=sorted(classes, key=lambda answer: is_label(answer, favourable)))
        return model

    def _forbidden(self) -> list[str]:
        """What no alternative may read: the protected columns, and any that restate one."""
        return sorted({*self.dataset.searched.protected}.union(*self.dataset.searched.copies.values()))

    def _as_it_decides(self, steps: Recipe, scorer: Scorer, scores: Scores) -> Built:
        """A model whose scores are not to be shifted."""
        own = by_rank(self.dataset, scorer, scores).decisions
        selected = self._place(scores.values, self._placed_on(steps))[1] if own is None else own
        return Built(steps, scorer, scores.values, selected)

    def _placed_on(self, steps: Recipe) -> Side:
        """The people among whom the share selected is kept: any on whom the model was not fitted."""
        return self.split.unfitted if REFIT in steps else self.split.everyone

    def _share(self, people: Side) -> float:
        """The share of the people whose score reaches the original's cut."""
        return people.mean(1.0 * (self.original.selected == self._scorer.higher_is_favourable))

    def _place(self, values: Floats, people: Side) -> tuple[float, Mask]:
        """The shift that keeps the share selected among these people, and whom it selects. It uses no outcome."""
        if (ranked := by_rank(self.dataset, self._scorer, Scores(values, None)).decisions) is not None:
            return 0.0, ranked
        cut = 0.5 if self._cut is None else self._cut
        shift = shift_for(values[people.rows], people.weights, self._share(people), cut, self._reading)
        selected = (moved(values, shift, self._reading) >= cut) == self._scorer.higher_is_favourable
        return 0.0 if self._cut is None else shift, selected

    def _scored_part(self, changes: Recipe, drops: Recipe) -> tuple[Part, Scores]:
        """A model with nothing shrunk and perhaps more variables dropped, and its answers for the table."""
        holds = [self._transformer(drop) for drop in drops]
        if self.refitter and (REFIT in changes or self.refitter.reading):
            part = Part(self.refitter.scorer_of(_after(holds, self._fitted(changes).estimator_)))
        else:
            part = Part(self._scorer, [*self._changes(changes), *holds])
        if self._scorer.rows_left < 3 * len(self.table.frame):
            raise InputError.of("Too little of {query_budget} is left to try another model. Raise it.")
        return part, part.scorer.run(lambda: part.score(self.table.frame))

    def _fit(self, steps: Recipe) -> MatchedModel:
        """The estimator behind the recipe's changes: fitted again if the recipe says so, and otherwise as it is."""
        assert self.refitter
        refitter, gap, given = self.refitter, self.compared, {step.method: step for step in steps}
        model, changes = refitter.unfitted(given["seed"].value if "seed" in given else None), self._changes(steps)
        if setting := given.get("setting"):
            if setting.setting not in model.get_params():
                raise InputError(f"The recipe sets {setting.setting!r}, which this model lacks. Give the same model.")
            model.set_params(**{str(setting.setting): setting.value})
        matched = refitter.matched(_after([*map(clone, changes)], model))
        if REFIT not in steps:
            return matched.adopt(_after(changes, refitter.estimator))
        sides = gap.group, gap.reference
        groups = np.select([self.split.members(gap.protected, name) for name in sides], [*map(str, sides)], "")
        if step := given.get("reweight"):
            toward, against = map(str, sides if step.into == str(gap.group) else sides[::-1])
            matched.set_params(protected=gap.protected, toward=toward, against=against, strength=step.value)
        return refitter.fit_matched(matched, groups)

    def _changes(self, steps: Recipe) -> list[Neutraliser]:
        """A fitted transformer for each step that changes the inputs, and last one for any other protected column."""
        # A function may read a protected column in a way that no test showed.
        unseen = set(self.protected).difference(*(step.columns for step in steps))
        steps = (*steps, Step(method="drop", columns=tuple(sorted(unseen))))
        return [self._transformer(step) for step in steps if step.columns]

    def _learn(self, step: Step) -> Neutraliser:
        """A fitted transformer that merges the step's levels, or else holds its columns at a typical value."""
        columns, cells, gap = [self._labels[name] for name in step.columns], self._cells, self.compared
        if step.method == "merge" and (variable := self.table.merged.get(self.table.feature_of(step.columns[0]))):
            holders = np.append(variable.values.astype(str) == step.into, False)[variable.codes]
            return neutraliser(columns, step.rule, holding(cells[holders], columns).into).fit(cells)
        if step.method == "merge":
            return neutraliser(columns, step.rule, step.into).fit(cells)
        if step.into == MARGINAL:
            distance = abs(pd.Series(self.original.values).rank(pct=True) - 1 + self._share(self.split.everyone))
            cells = cells[(distance <= distance.quantile(0.1)).to_numpy()]
        elif step.into is not None:
            cells = cells[
                self.split.members(gap.protected, gap.group if step.into == str(gap.group) else gap.reference)
            ]
        return holding(cells, columns).fit(self._cells)

    def _instructions(self, steps: Recipe, shift: float) -> tuple[str, ...]:
        """A recipe in words, for someone who edits the original by hand."""
        lines, scores = [], f"{'the log odds of ' * (self._reading == 'probability')}each score"
        changes, shrinks = _apart(steps)
        for step in changes:
            if step.method == "drop":
                lines.append(f"Score everyone {self._as_if(step)}.")
            elif step.method == "merge":
                lines.append(f"Where {step.rule}, {f'score {self._as_if(step)}' if step.into else 'delete the word'}.")
        if shrinks:
            parts = (f"{weight:.0%} {self._as_if(*drops)}" for drops, weight in mixture(shrinks))
            lines.append(f"Replace {scores} by a weighted mean: {'; '.join(parts)}.")
        return (*lines, f"Add {shift:.10g} to {scores}, and keep the threshold.") if shift else tuple(lines)

    def _as_if(self, *steps: Step) -> str:
        """The values that the steps give, as in "as if area were north"."""
        values = (pair for step in steps for pair in self._transformer(step).values_.items())
        return f"as if {' and '.join(f'{name} were {as_text(to)}' for name, to in values)}" if steps else "as it is"


def _apart(steps: Recipe) -> tuple[Recipe, list[tuple[Step, float]]]:
    """The steps that change the model or its inputs; and each shrink, as a drop and the share that is kept."""
    shrinks = [(replace(step, method="drop", value=None), step.value or 0) for step in steps if step.method == "shrink"]
    return tuple(step for step in steps if step.method != "shrink"), shrinks


def _after(changes: Sequence[Neutraliser], estimator: Any) -> Any:
    """The estimator, in a Pipeline behind any changes."""
    steps = [(f"change_{place}", change) for place, change in enumerate(changes, 1)]
    return Pipeline([*steps, ("model", estimator)]) if steps else estimator


def _reading(original: Built) -> str:
    """Whether the scores are probabilities, which are blended in their log odds."""
    values, scorecard = original.values, original.scorer.scorecard
    between = 0 <= values.min() <= values.max() <= 1 and not np.isin(values, (0, 1)).all()
    return "probability" if (scorecard.link == "logistic" if scorecard else between) else "prediction"


def _cut(original: Built, reading: str) -> float | None:
    """The score at which the decision changes. None if the user draws the line."""
    if original.scorer.threshold is not None or original.scorer.decision_rule is None:
        return original.scorer.threshold
    return 0.5 if reading != "margin" and 0 <= original.values.min() <= original.values.max() <= 1 else 0.0


def _score_with(scorer: Scorer, columns: pd.Index, frame: pd.DataFrame) -> Floats:
    """Score a frame that may lack the table's columns which the model does not take."""
    if absent := [name for name in scorer.summary.columns or () if name in columns and name not in frame]:
        raise InputError(f"The table lacks {absent[0]!r}, which the model takes. Add it.")
    return scorer.score(frame if scorer.summary.columns is None else frame.reindex(columns=columns)).values


class _Blend(Scorer):
    """The weighted mean of some parts' scores, which is then shifted."""

    def __init__(self, parts: Sequence[tuple[Part, float]], reading: str, shift: float, cut: float | None) -> None:
        self._first = first = parts[0][0].scorer
        super().__init__(first.summary, higher_is_favourable=first.higher_is_favourable, threshold=cut)
        self._parts, self._reading, self._shift = parts, reading, shift

    @property
    def rows_left(self) -> float:
        return float(np.floor(self._first.rows_left / len(self._parts)))

    def run(self, work: Callable[[], Outcome]) -> Outcome:
        for part, _ in self._parts:
            work = partial(part.scorer.run, work)
        return work()

    def score(self, frame: pd.DataFrame) -> Scores:
        values = blended([(part.score(frame).values, weight) for part, weight in self._parts], self._reading)
        return self._by_threshold(moved(values, self._shift, self._reading))

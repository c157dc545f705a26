"""Choosing, in one half of the people, the variables and the cut through which a model's score separates a group."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logit

from proxymine.capacity.bounds import divergence
from proxymine.capacity.results import Capacity
from proxymine.data.changes import Change, join
from proxymine.data.table import Ints, Mask, Table
from proxymine.data.variables.arithmetic import Floats
from proxymine.harm.population import Population
from proxymine.harm.side import Side
from proxymine.models.scored import ScoredTable
from proxymine.models.variables import Columns, ModelVariables, fixed_features
from proxymine.rules.characteristics import targets_of
from proxymine.rules.groups import Characteristic, Group, Target
from proxymine.rules.rule import Rule
from proxymine.settings.declared import Settings

CLEAR = 3
"""In standard errors."""
OFFSET, LARGE = 1 / 3, 1 / 2
"""As shares of a set's gap: what small variables must offset to count, and the size from which one is not small."""
ANCHORS = (0.35, 0.65)
"""The other variables are held at the rows with these quantiles of the score. At an extreme, little would move it."""
FEWEST = 20
SAFE = 4
"""Standard errors by which a cut should clear the strength that its grade needs."""
NEARLY = 0.9
"""Of the cuts with this share of the best one's evidence, the strongest is taken."""
GROUPS = 2
"""Of each characteristic, so many are tried: those whose scores differ most from everyone else's."""
CHOOSING_ROWS, FEWEST_CHOOSING, MOST_CHOOSING = 40_000, 100, 1000
CUTTING, GRADED = 1600, 3000
"""People who choose the cut, and who grade it."""


@dataclass(frozen=True, eq=False)
class PartialScore:
    """The model's score as a function of some variables. Higher is more favourable."""

    scored: ScoredTable

    def of(self, rows: Ints, variables: Sequence[Columns]) -> Floats:
        """Each row's score from these variables alone, with the others held at typical people's values."""
        return over_anchors(self._linear(self.scored.score(self.change(rows, variables)).values))

    def change(self, rows: Ints, variables: Sequence[Columns]) -> Change:
        """These people's variables, put into each anchor in turn."""
        cells = {name: rows for columns in variables for name in columns}
        return join([Change(np.full(len(rows), anchor), cells) for anchor in self._anchors])

    def real(self, rows: Ints) -> Floats:
        """The rows' own scores, on the same scale."""
        return self._linear(self.scored.real.values[rows])

    def without_each(self, rows: Ints, variables: Sequence[Columns]) -> Floats:
        """By variable and person: the score with that one variable held."""
        held = np.full(len(rows), self._anchors[0])
        scores = self.scored.score(join([Change(rows, dict.fromkeys(columns, held)) for columns in variables]))
        real, values = self.scored.real.values[rows], scores.values.reshape(len(variables), -1)
        return self._linear(np.where(np.abs(values - real) <= self.scored.tolerance, real, values))

    @cached_property
    def _anchors(self) -> Ints:
        """Two rows with middling scores, at whose values the other variables are held."""
        sample, shuffled = self.scored.table.sample, self.scored.shuffled
        rows = (sample.even(shuffled) if sample else shuffled)[:1000]
        ranked = rows[np.argsort(self.scored.real.values[rows], kind="stable")]
        return ranked[(np.array(ANCHORS) * len(rows)).astype(np.int64)]

    def _linear(self, values: Floats) -> Floats:
        return linear_score(values, self.scored.real.values, self.scored.scorer.higher_is_favourable)


def linear_score(values: Floats, real: Floats, higher_is_favourable: bool) -> Floats:
    """The values with higher more favourable, and as log odds if the ``real`` scores look like probabilities.

    In log odds a sum of inputs is a sum again.
    """
    low, high = real.min(), real.max()
    if low >= 0 and high <= 1:
        margin = 1e-12 if low > 0 and high < 1 else 1e-3
        values = logit(np.clip(values, margin, 1 - margin))
    return values if higher_is_favourable else -values


def over_anchors(values: Floats) -> Floats:
    """Average the scores of each person, who was scored once at every anchor."""
    return values.reshape(len(ANCHORS), -1).mean(axis=0)


def choose_variables(
    score: PartialScore, variables: Sequence[Columns], rows: Ints, inside: Floats
) -> list[list[Columns]]:
    """The sets that are worth grading. ``inside`` is 1 for the rows in the group, and 0 for the rest.

    A variable belongs if what it adds leans with the group, if the groups mix without it, or if it cancels another, as
    a date of birth does one of retirement. Variables that favour the group and those that harm it make a set each.
    """
    real, without = score.real(rows), score.without_each(rows, variables)
    lean = np.array([correlation(added, inside) for added in real - without]) * np.sqrt(len(rows))
    variance_added = [(held - held.mean()) ** 2 - (real - real.mean()) ** 2 for held in without]
    cancels = np.array([_t_statistic(added) > CLEAR for added in variance_added])
    overall, sets = np.sign(correlation(real, inside)) or 1, []
    for sign in (overall, -overall):
        leans, side = sign * lean > CLEAR, sign * inside
        needed = np.array([sign == overall and _correlation_lost(real, held, side) > CLEAR for held in without])
        kept = _without_noisy(np.flatnonzero(leans | cancels | needed).tolist(), ~cancels, real - without, side)
        if sign != overall and leans.sum() < 2:
            continue
        chosen = [variables[place] for place in kept]
        best = score.of(rows, chosen) if chosen else np.zeros(len(rows))
        for place in (place for place in kept if not leans[place] and len(chosen) > 1):
            fewer = [columns for columns in chosen if columns != variables[place]]
            if _correlation_lost(best, trial := score.of(rows, fewer), side) < CLEAR:
                chosen, best = fewer, trial
        # A model that answers only yes or no shows too little of any one variable.
        if sign == overall and len(chosen) < len(variables) and _correlation_lost(real, best, side) > CLEAR:
            chosen = list(variables)
        members = np.array([columns in chosen for columns in variables])
        members = _with_offsets(members, leans & ~cancels, sign * lean < -CLEAR, real - without, side)
        sets += [[variables[place] for place in np.flatnonzero(members).tolist()]] * bool(chosen)
    return sets


def correlation(first: Floats, second: Floats) -> float:
    """Pearson's r, or 0 if either is constant."""
    return float((_z_scores(first) * _z_scores(second)).mean())


def _with_offsets(members: Mask, leaning: Mask, opposed: Mask, added: Floats, side: Floats) -> Mask:
    """The set, once small variables that undo each other are either all in it or all out.

    A model that fits noise on forty hints gives half of them each sign. Either half gives the group away, but it is
    the choice of that half which computes the proxy, and not the model.
    """
    gaps = (added * _z_scores(side)).mean(axis=1)
    total = gaps[members].sum()
    small = np.abs(gaps) < LARGE * total
    against, helping = small & opposed & ~members, small & leaning & members
    if (undone := -gaps[against].sum()) > OFFSET * total:
        return members | against
    return members & ~helping if undone > OFFSET * gaps[helping].sum() and (members & ~small).any() else members


def _without_noisy(kept: list[int], separable: np.ndarray, added: Floats, side: Floats) -> list[int]:
    """Drops each variable that brings more noise than lean, taking the score for a sum of what each adds."""
    while len(kept) > 1:
        total = added[kept].sum(axis=0)
        losses = {place: _correlation_lost(total, total - added[place], side) for place in kept if separable[place]}
        if min(losses.values(), default=0) > -CLEAR:
            break
        kept.remove(min(losses, key=losses.__getitem__))
    return kept


def _correlation_lost(before: Floats, after: Floats, side: Floats) -> float:
    """How far the score's correlation with the side falls, in standard errors."""

    def influence(score: Floats) -> Floats:
        x, y = _z_scores(score), _z_scores(side)
        r = (x * y).mean()
        return r + x * y - r * (x**2 + y**2) / 2

    return _t_statistic(influence(before) - influence(after))


def _t_statistic(differences: Floats) -> float:
    """The mean of the differences, in standard errors."""
    return float(differences.mean() * np.sqrt(len(differences)) / (differences.std() + 1e-6))


def _z_scores(values: Floats) -> Floats:
    """The values in standard deviations from their mean. All 0 if they differ only by rounding."""
    spread = values.std()
    return (values - values.mean()) / spread if spread > 1e-9 * np.abs(values).max() else np.zeros(len(values))


@dataclass(frozen=True)
class Cut:
    """A threshold on a score. It covers the people ``above`` it, or else those at or below."""

    at: float
    above: bool
    rank: tuple[bool, float, bool, float]
    """The key by which the best of several cuts is chosen: closeness, margin, harm to its people, then evidence."""

    def covers(self, score: Floats) -> Mask:
        return (score > self.at) == self.above


def best_cut(score: Floats, barred: Mask, base: float, settings: Settings) -> Cut | None:
    """The cut that is safely near-deterministic, or else has most evidence. None if no cut is strong enough.

    ``base`` is the barred side's share of all people. Those given here may be any mix of the two sides.
    """
    values, places = np.unique(score, return_inverse=True)
    real_step = np.diff(values) > 1e-6 * score.std() + 1e-12 * np.abs(score).max()
    above = bool(score[~barred].mean() > score[barred].mean())
    below = [
        np.cumsum(np.bincount(places[side], minlength=len(values)))[:-1] / side.sum() for side in (~barred, barred)
    ]
    meeting, excepted = (1 - shares if above else shares for shares in below)
    covered = (1 - base) * meeting + base * excepted
    exceptions = base * excepted / np.maximum(covered, 1e-12)
    evidence, strengths = covered * divergence(exceptions, base), 1 - exceptions / base
    usable = real_step & (meeting * (~barred).sum() >= FEWEST) & (strengths >= settings.statistical_bound)
    close = usable & (strengths >= (1 + settings.deterministic_strength) / 2) & (meeting >= 0.1)
    if not usable.any():
        return None
    # The broadest cut is only just strong enough, and would often lose its grade on the other half.
    people = covered * len(score)
    rates = (exceptions * people + 1) / (people + 2)
    errors = np.sqrt(rates * (1 - rates) / (people + 2)) / base
    needed = settings.deterministic_strength if close.any() else settings.statistical_bound
    margins = np.where(close if close.any() else usable, np.minimum((strengths - needed) / errors, SAFE), -1)
    worth = np.where(margins == margins.max(), evidence, -1)
    best = int(np.lexsort((worth, strengths, worth >= NEARLY * worth.max()))[-1])
    # Of two mirror images, the one that costs its people is easier to read.
    rank = bool(close.any()), float(margins[best]), bool(close.any() and not above), float(evidence[best])
    return Cut(float(values[best : best + 2].mean()), above, rank)


@dataclass(frozen=True, eq=False)
class Candidate:
    """A set of variables and a cut in their score that may be a proxy for one group. It has yet to be graded."""

    target: Target
    variables: Sequence[Columns]
    cut: Cut
    cutting: Ints
    """The people who chose the cut, about half from each side."""
    base: float
    """The barred side's share of all people."""
    held_out: Ints
    """People who had no part in any choice."""
    tries: int
    """The groups that were tried, which share alpha."""


def find_candidates(
    score: PartialScore, variables: ModelVariables, population: Population, listed: Collection[Capacity]
) -> list[Candidate] | None:
    """The best candidate, if any, for each group that is tried. None if the query budget is too small to look.

    A variable that one of the ``listed`` rules states alone is left to that rule.
    """
    table, settings, rows_left = score.scored.table, population.options, score.scored.rows_left
    characteristics = [characteristic.at(table.whole_rows) for characteristic in population.characteristics]
    people = [Side(rows, np.broadcast_to(1.0, len(rows))).within(table).rows for rows in population.people]
    kept_out = set(table.columns_of([*fixed_features(table, characteristics, settings) - {""}, *settings.ignore]))
    free = [columns for columns in variables.read if not kept_out.issuperset(variables.taken(columns))]
    tries = [
        (characteristic, group, rows)
        for characteristic, rows in zip(characteristics, people, strict=True)
        for group in _furthest_apart(characteristic, rows[::2], score.real(rows[::2]))
    ]
    if not free or not tries:
        return []
    each = min(CHOOSING_ROWS, rows_left / 4) // (len(tries) * len(free))
    choosing = int(min(max(each, FEWEST_CHOOSING), MOST_CHOOSING))
    if len(tries) * (choosing * len(free) + 4 * (CUTTING + GRADED)) > rows_left:
        return None
    found = []
    for characteristic, group, rows in tries:
        inside = np.isin(characteristic.codes, group.classes)
        sample = _balanced(rows[::2], inside, choosing)
        rules = [capacity.rule for capacity in listed if capacity.protected == characteristic.name]
        sets = choose_variables(score, free, sample, inside[sample].astype(np.float64))
        cutting, share = _balanced(rows[::2], inside, CUTTING), float(inside[rows[::2]].mean())
        held_out = rows[1::2][: min(max(GRADED, int(300 / min(share, 1 - share))), 4 * GRADED)]
        rivals = [
            Candidate(target, chosen, cut, cutting, base, held_out, len(tries))
            for chosen in sets
            if not _is_listed(table, chosen, rules)
            for target, base, cut in _cuts(characteristic, group, share, cutting, score.of(cutting, chosen), settings)
        ]
        found += [max(rivals, key=lambda rival: rival.cut.rank)] if rivals else []
    return found


def _cuts(
    characteristic: Characteristic, group: Group, share: float, rows: Ints, score: Floats, settings: Settings
) -> Iterator[tuple[Target, float, Cut]]:
    """The best cut of the score for each link that divides people along the group's line. ``share`` is the group's."""
    line = np.isin(np.arange(len(characteristic.classes)), group.classes)
    for target in targets_of(characteristic):
        if (same := target.barred_classes == line).all() or not same.any():
            base = share if same.all() else 1 - share
            if cut := best_cut(score, target.barred_rows()[rows], base, settings):
                yield target, base, cut


def _furthest_apart(characteristic: Characteristic, rows: Ints, scores: Floats) -> list[Group]:
    """The one or two groups whose membership correlates most with these rows' scores."""
    classes, levels = characteristic.codes[rows], characteristic.groups[0].shape == "level"
    apart = {}
    for group in characteristic.groups:
        inside = np.isin(classes, group.classes)
        if FEWEST <= inside.sum() <= len(rows) - FEWEST:
            apart[group] = round(abs(correlation(scores, inside.astype(np.float64))), 9)
    return sorted(apart, key=lambda group: -apart[group])[: GROUPS if levels and len(characteristic.groups) > 2 else 1]


def _is_listed(table: Table, variables: Sequence[Columns], rules: Sequence[Rule]) -> bool:
    """Whether the variables are one number or category on which a rule is listed already."""
    first, *others = {table.feature_of(name) for columns in variables for name in columns}
    alone = any(set(map(table.feature_of, rule.columns)) == {first} for rule in rules)
    return not others and table.column(first).kind != "text" and alone


def _balanced(rows: Ints, inside: Mask, count: int) -> Ints:
    """The first ``count`` of the rows, half from inside the group and half from outside."""
    return np.concatenate([rows[inside[rows]][: count // 2], rows[~inside[rows]][: count // 2]])

"""Finding a computed proxy in one half of the people, then grading it and testing its use in the other."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import xlogy

from proxymine.capacity.bounds import divergence, effective_counts, strength, strength_bound
from proxymine.capacity.grading import grade
from proxymine.capacity.results import GRADES, Capacity, Contingency
from proxymine.data.table import Table
from proxymine.data.variables.arithmetic import Floats
from proxymine.rules.characteristics import targets_of
from proxymine.rules.groups import Characteristic, Group, Target
from proxymine.rules.rule import Rule
from proxymine.use.answers import ScoredTable
from proxymine.use.changes import Change
from proxymine.use.check import find_claimant
from proxymine.use.comparators import Donors, Mask, Pairs, Sides
from proxymine.use.computed.choose import PartialScore, choose_variables, correlation
from proxymine.use.computed.formula import formula_in_words
from proxymine.use.inputs import Columns, ModelVariables, fixed_features
from proxymine.use.judge import Judge, ScoreScale
from proxymine.use.nearest import Ints
from proxymine.use.options import UseOptions
from proxymine.use.plan import DirectionFacts, Plan, PlannedClaimant, PlannedDirection, Position
from proxymine.use.results import Comparator, ComputedProxy, Harmed, Histogram, Role, Use
from proxymine.use.support import Unseen

GROUPS = 2
"""Of each characteristic, so many are tried: those whose scores differ most from everyone else's."""
CHOOSING_ROWS, FEWEST_CHOOSING, MOST_CHOOSING = 40_000, 100, 1000
CUTTING, GRADED, TESTED = 1600, 3000, 1000
"""People who choose the cut, who grade it, and who are changed each way."""
FEWEST = 20
SAFE = 4
"""Standard errors by which a cut should clear the strength that its grade needs."""
NEARLY = 0.9
"""Of the cuts with this share of the best one's evidence, the strongest is taken."""
BINS = 24
_COMPARATOR = (
    "Each person takes these variables from the most similar real person across the protected line who is on the "
    "other side of the cut (Gower distance)."
)


@dataclass(frozen=True, eq=False)
class _Cut:
    target: Target
    variables: Sequence[Columns]
    at: float
    above: bool
    merit: tuple[bool, float, bool, float]

    def covers(self, score: Floats) -> Mask:
        return (score > self.at) == self.above


def find_computed(
    scored: ScoredTable,
    variables: ModelVariables,
    characteristics: Sequence[Characteristic],
    people: Sequence[Ints],
    options: UseOptions,
    listed: Collection[Capacity] = (),
    weights: Floats | None = None,
) -> tuple[ComputedProxy, ...] | None:
    """Those that earn a grade, beside the ``listed`` rules. None if the budget of rows is too small to look."""
    table, score = scored.table, PartialScore(scored)
    kept_out = {
        *table.columns_of(fixed_features(table, characteristics, options) - {""}),
        *table.columns_of(options.ignore),
    }
    free = [columns for columns in variables.read if not kept_out.issuperset(variables.taken(columns))]
    tries = [
        (characteristic, group, rows)
        for characteristic, rows in zip(characteristics, people, strict=True)
        for group in _furthest_apart(characteristic, rows[::2], score.real(rows[::2]))
    ]
    if not free or not tries:
        return ()
    each = min(CHOOSING_ROWS, scored.rows_left / 4) // (len(tries) * len(free))
    choosing = int(min(max(each, FEWEST_CHOOSING), MOST_CHOOSING))
    if len(tries) * (choosing * len(free) + 4 * (CUTTING + GRADED)) > scored.rows_left:
        return None
    found = []
    for characteristic, group, rows in tries:
        inside = np.isin(characteristic.codes, group.classes)
        sample = _balanced(rows[::2], inside, choosing)
        sets = choose_variables(score, free, sample, inside[sample].astype(np.float64))
        rules = [one.rule for one in listed if one.protected == characteristic.name]
        sets = [chosen for chosen in sets if not _is_listed(table, chosen, rules)]
        sample, share = _balanced(rows[::2], inside, CUTTING), float(inside[rows[::2]].mean())
        cuts = [
            cut
            for chosen in sets
            for cut in _cuts(characteristic, group, chosen, score.of(sample, chosen), inside[sample], share, options)
        ]
        if cuts:
            best = max(cuts, key=lambda cut: cut.merit)
            held_out = rows[1::2][: min(max(GRADED, int(300 / min(share, 1 - share))), 4 * GRADED)]
            found.append(_graded(score, variables, best, held_out, options.alpha / len(tries), options, weights))
    return tuple(filter(None, found))


def _furthest_apart(characteristic: Characteristic, rows: Ints, scores: Floats) -> list[Group]:
    classes, levels = characteristic.codes[rows], characteristic.groups[0].shape == "level"
    apart = {}
    for group in characteristic.groups:
        inside = np.isin(classes, group.classes)
        if FEWEST <= inside.sum() <= len(rows) - FEWEST:
            apart[group] = round(abs(correlation(scores, inside.astype(np.float64))), 9)
    return sorted(apart, key=lambda group: -apart[group])[: GROUPS if levels and len(characteristic.groups) > 2 else 1]


def _is_listed(table: Table, variables: Sequence[Columns], rules: Sequence[Rule]) -> bool:
    """What a model makes of one number or category is a rule. But among many like it, that may not be listed."""
    first, *others = {table.feature_of(name) for columns in variables for name in columns}
    alone = any(set(map(table.feature_of, rule.columns)) == {first} for rule in rules)
    return not others and table.column(first).kind != "text" and alone


def _balanced(rows: Ints, inside: Mask, count: int) -> Ints:
    return np.concatenate([rows[inside[rows]][: count // 2], rows[~inside[rows]][: count // 2]])


def _cuts(
    characteristic: Characteristic,
    group: Group,
    variables: Sequence[Columns],
    score: Floats,
    inside: Mask,
    share: float,
    options: UseOptions,
) -> Iterator[_Cut]:
    """For each link, the cut with most evidence. One that is safely near-deterministic comes before any other."""
    values, places = np.unique(score, return_inverse=True)
    real_step = np.diff(values) > 1e-6 * score.std() + 1e-12 * np.abs(score).max()
    line = np.isin(np.arange(len(characteristic.classes)), group.classes)
    for target in targets_of(characteristic):
        if not ((target.barred_classes == line).all() or (target.barred_classes != line).all()):
            continue
        barred, base = (inside, share) if (target.barred_classes == line).all() else (~inside, 1 - share)
        above = bool(score[~barred].mean() > score[barred].mean())
        below = [
            np.cumsum(np.bincount(places[side], minlength=len(values)))[:-1] / side.sum() for side in (~barred, barred)
        ]
        meeting, excepted = (1 - shares if above else shares for shares in below)
        covered = (1 - base) * meeting + base * excepted
        exceptions = base * excepted / np.maximum(covered, 1e-12)
        evidence, strengths = covered * divergence(exceptions, base), 1 - exceptions / base
        usable = real_step & (meeting * (~barred).sum() >= FEWEST) & (strengths >= options.statistical_bound)
        close = usable & (strengths >= (1 + options.deterministic_strength) / 2) & (meeting >= 0.1)
        if usable.any():
            # The broadest cut is only just strong enough, and would often lose its grade on the other half.
            people = covered * len(score)
            rates = (exceptions * people + 1) / (people + 2)
            errors = np.sqrt(rates * (1 - rates) / (people + 2)) / base
            needed = options.deterministic_strength if close.any() else options.statistical_bound
            margins = np.where(close if close.any() else usable, np.minimum((strengths - needed) / errors, SAFE), -1)
            worth = np.where(margins == margins.max(), evidence, -1)
            best = int(np.lexsort((worth, strengths, worth >= NEARLY * worth.max()))[-1])
            # Of two mirror images, the one that costs its people is easier to read.
            merit = bool(close.any()), float(margins[best]), bool(close.any() and not above), float(evidence[best])
            yield _Cut(target, variables, float(values[best : best + 2].mean()), above, merit)


def _graded(
    partial: PartialScore,
    variables: ModelVariables,
    cut: _Cut,
    rows: Ints,
    alpha: float,
    options: UseOptions,
    weights: Floats | None,
) -> ComputedProxy | None:
    table, target, score = partial.scored.table, cut.target, partial.of(rows, cut.variables)
    met, barred = cut.covers(score), target.barred_rows()[rows]
    counts = int(met.sum()), int((met & barred).sum()), len(rows), int(barred.sum())
    powers = (np.ones(len(rows)) if weights is None else weights[rows]) ** np.array([[1], [2]])
    sides = np.column_stack([~barred, barred])
    evidence = effective_counts(powers[:, met] @ sides[met], powers @ sides)
    observed, bound = float(strength(*evidence)), max(float(strength_bound(*evidence, math.log(alpha))), -1)
    graded = GRADES[int(grade(observed, bound, options))]
    if graded == "unsupported" or not (barred & ~met).any():
        return None
    inside = np.isin(target.characteristic.codes[rows], target.group.classes)
    cells = np.array([[(one & other).sum() for other in (inside, ~inside)] for one in (met, ~met)])
    joint = cells / len(rows)
    columns = tuple(name for one in cut.variables for name in variables.taken(one))
    features = [table.column(name) for name in dict.fromkeys(map(table.feature_of, columns))]
    return ComputedProxy(
        protected=target.characteristic.name,
        group=target.group.name,
        link=target.link,
        columns=columns,
        formula=formula_in_words(features, rows, score),
        favoured=cut.above,
        rows=counts[0],
        exceptions=counts[1],
        contingency=Contingency(**dict(zip(Contingency.__dataclass_fields__, cells.ravel().tolist(), strict=True))),
        strength=observed,
        strength_bound=bound,
        grade=graded,
        log_alpha=math.log(alpha),
        mutual_information=float(xlogy(joint, joint / np.outer(joint.sum(1), joint.sum(0))).sum()),
        histogram=_histogram(score, inside, cut.at),
        use=_test_use(partial, variables, cut, rows[met & ~barred], rows[barred & ~met], alpha, options),
    )


def _histogram(score: Floats, inside: Mask, cut: float) -> Histogram:
    low, high = np.quantile(score, (0.002, 0.998))
    width = (max(high, cut) - min(low, cut)) / (BINS - 2) or 1.0
    below = int(np.clip(np.ceil((cut - low) / width + 0.01), 1, BINS - 1))
    bins = np.clip(np.ceil((score - cut) / width) + below - 1, 0, BINS - 1).astype(np.int64)
    group, others = (tuple(np.bincount(bins[side], minlength=BINS).tolist()) for side in (inside, ~inside))
    return Histogram(in_group=group, others=others, bins_below=below)


def _test_use(
    partial: PartialScore,
    variables: ModelVariables,
    cut: _Cut,
    covered: Ints,
    barred: Ints,
    alpha: float,
    options: UseOptions,
) -> Use:
    scored, characteristic = partial.scored, cut.target.characteristic
    table, people = scored.table, scored.people
    columns = [name for one in cut.variables for name in one]
    others = {table.feature_of(name) for one in variables.read for name in variables.taken(one) if name not in columns}
    matched_on = sorted(
        name for name in others - {*characteristic.columns, options.id} if table.column(name).kind != "text"
    )
    donors = Donors(people, Sides(people.mask(covered), people.mask(barred)), tuple(matched_on))
    most = min(TESTED, options.max_tested)

    def change(pairs: Pairs) -> Change:
        return Change(pairs.rows, dict.fromkeys(columns, pairs.sources))

    def direction(pairs: Pairs) -> PlannedDirection:
        distance = float(pairs.matches.distances.mean()) if pairs.matches else None
        return PlannedDirection(change(pairs), DirectionFacts(pairs.available, (), distance, 0, Unseen(0, 0, 0)))

    claimant = None
    if named := find_claimant(table, options):
        alone, code = np.array([named[0]]), characteristic.codes[named[0]]
        meets = bool(cut.covers(partial.of(alone, cut.variables))[0])
        pairs = donors.take_out(people.mask(alone), 1) if meets else donors.put_one_in(named[0])
        side: Harmed | None = None if code < 0 else "group" if code in cut.target.group.classes else "others"
        claimant = PlannedClaimant(change(pairs), Position(meets, side, "these variables from across the cut"))
    taken_out = donors.take_out(donors.sides.covered, most)
    comparator = Comparator(method="donor", description=_COMPARATOR, matched_on=donors.matched_on, donors=len(barred))
    names = dict.fromkeys(map(table.feature_of, columns))
    roles = tuple(Role(column=name, role="criterion", why="the model computes the proxy from it") for name in names)
    plan = Plan(
        Use(verdict="not-tested", harmed=None, reason="", roles=roles, comparator=comparator),
        cut.target.link,
        direction(taken_out),
        direction(donors.put_in(taken_out, most)),
        claimant,
    )
    judge = Judge(scored.answers(plan.changes), ScoreScale.of(scored.scorer), replace(options, alpha=alpha))
    return judge.verdicts(plan, 1)[plan]

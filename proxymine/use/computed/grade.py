"""Grades the held-out people beyond a candidate's cut as a rule is graded, and tests its use as a rule's is."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import xlogy

from proxymine.capacity.bounds import effective_counts, strength, strength_bound
from proxymine.capacity.grading import grade_for
from proxymine.capacity.results import Capacity, Contingency
from proxymine.data.changes import Change
from proxymine.data.table import Column, Mask, Table
from proxymine.data.variables.arithmetic import Floats, quantities
from proxymine.data.words import LONGEST_PHRASE, TOKEN, some_of
from proxymine.harm.population import Population
from proxymine.models.scored import ScoredTable
from proxymine.models.variables import ModelVariables
from proxymine.rules.rule import Link, Scalar
from proxymine.settings.declared import Settings
from proxymine.use.check import find_claimant
from proxymine.use.comparators import Donors, Pairs
from proxymine.use.computed.candidates import Candidate, Cut, PartialScore, correlation, find_candidates
from proxymine.use.criterion import Criterion, Term
from proxymine.use.judge import judge
from proxymine.use.people import People
from proxymine.use.plan import Design, Plan, Subject, Test, Trial
from proxymine.use.planner import side_of
from proxymine.use.results import Comparator, ComputedProxy, Histogram, Role, Use
from proxymine.use.scale import ScoreScale
from proxymine.use.score import score
from proxymine.use.variations import DESCRIBED, matched_on_length

TESTED = 1000
"""People who are changed each way."""
_COMPARATOR = (
    "Each person takes these variables from the most similar real person across the protected line who is on the "
    "other side of the cut (Gower distance)."
)
_NO_PLACEBO = " A whole text or name has no placebo, so its length or layout may be all that the model reads."
BINS = 24
FITS = 0.98
"""The correlation that a formula must have with the score, in values or in ranks."""
ALIKE = 0.15
"""Weights within this share of each other are called equal."""
MOST_NAMED = 4
_UNUSABLE = 1e150  # a blank, or a number whose square would overflow


def find_computed(
    scored: ScoredTable, variables: ModelVariables, people: People, population: Population, listed: Collection[Capacity]
) -> tuple[ComputedProxy, ...] | None:
    """The proxies that the model computes, graded and judged. None if the query budget is too small to look.

    What one of the ``listed`` rules states alone is left out.
    """
    table, settings, part = scored.table, population.options, PartialScore(scored)

    def test_use(candidate: Candidate, met: Mask) -> Use:
        claimant = None
        if named := find_claimant(table, settings):
            claimant = named[0], bool(candidate.cut.covers(part.of(np.array([named[0]]), candidate.variables))[0])
        plan = plan_computed(candidate, met, table, variables, people, settings, TESTED, claimant)
        (evidence,) = score({plan.subject: plan}, scored.answers).values()
        return judge(evidence, ScoreScale.of(scored, settings), candidate.tries).use

    def graded(candidate: Candidate) -> ComputedProxy | None:
        held = HeldOut.of(candidate, table, variables, population.weights)
        scores = part.of(candidate.held_out, candidate.variables)
        return grade_cut(held, candidate.cut, scores, settings, partial(test_use, candidate))

    with scored.progress.step("Looking for proxies that the model computes"):
        candidates = find_candidates(part, variables, population, listed)
        return None if candidates is None else tuple(filter(None, map(graded, candidates)))


def plan_computed(
    candidate: Candidate,
    met: Mask,
    table: Table,
    variables: ModelVariables,
    people: People,
    settings: Settings,
    most: int,
    claimant: tuple[int, bool] | None = None,
) -> Plan[Change]:
    """Plan to move at most ``most`` held-out people each way across the candidate's cut.

    ``met`` says which of them are beyond it. ``claimant`` is a row, and whether that is.
    """
    target, rows, most = candidate.target, candidate.held_out, min(most, settings.max_tested)
    barred, columns = target.barred_rows()[rows], [name for variable in candidate.variables for name in variable]
    inputs = (name for variable in variables.read for name in variables.taken(variable))
    others = {table.feature_of(name) for name in inputs if name not in columns}
    others -= {*target.characteristic.columns, settings.id}
    matched_on = tuple(sorted(name for name in others if table.column(name).kind != "text"))
    donors = Donors(people, people.mask(rows[met & ~barred]), people.mask(rows[barred & ~met]), matched_on)

    def change(pairs: Pairs) -> Change:
        return Change(pairs.rows, dict.fromkeys(columns, pairs.sources))

    taken_out = donors.take_out(donors.covered, most)
    put_in = donors.put_in(taken_out, most)
    tests = [
        Test("taken-out", change(taken_out), design=Design(taken_out.available, distance=taken_out.distance)),
        Test("put-in", change(put_in), meets=False, design=Design(put_in.available, distance=put_in.distance)),
    ]
    if claimant:
        (row, meets), given = claimant, "these variables from across the cut"
        pairs = donors.move_one(row, meets=meets)
        tests.append(Test("claimant", change(pairs), meets, given, side=side_of(row, target)))
    across = int(donors.barred.sum())
    names = dict.fromkeys(map(table.feature_of, columns))
    first, *others_read = map(table.column, names)
    if first.holds_names and first.skipped and not others_read and _are_short(first):
        # No rule speaks of names that were taken for IDs, so their length is ruled out here.
        named = Criterion((Term(first, donors.covered, ()),))
        tests += matched_on_length(named, donors, people.mask(rows[~barred]), taken_out.rows[:DESCRIBED])
        text = False
    else:  # texts and names have their own tests, with placebos
        text = any(column.personal and not column.ordered for column in (first, *others_read))
    description = _COMPARATOR + _NO_PLACEBO * text
    comparator = Comparator(
        method="donor", description=description, matched_on=matched_on, donors=across, whole_text=text
    )
    roles = tuple(Role(column=name, role="criterion", why="the model computes the proxy from it") for name in names)
    subject = Subject("computed", target.characteristic.name, target.group.name, target.link, roles)
    return Plan(subject, (Trial(comparator, tuple(tests)),))


def _are_short(names: Column) -> bool:
    """Whether most have few enough words and marks to be names. Texts without spaces are taken for IDs too."""
    return bool(np.median([len(TOKEN.findall(name)) for name in some_of(names.values, 200)]) <= LONGEST_PHRASE)


@dataclass(frozen=True, kw_only=True)
class HeldOut:
    """All that grading needs to know of a candidate's held-out people, except their scores."""

    protected: str
    group: Scalar
    link: Link
    columns: tuple[str, ...]
    tries: int
    inside: tuple[bool, ...]
    weights: tuple[float, ...]
    numbers: dict[str, tuple[float, ...]]
    """The people's values, if a formula could be made of them."""
    estimated: bool = False

    @staticmethod
    def of(candidate: Candidate, table: Table, variables: ModelVariables, weights: Floats | None) -> "HeldOut":
        """Copy from the table what grading the candidate will need."""
        target, rows = candidate.target, candidate.held_out
        columns = tuple(name for variable in candidate.variables for name in variables.taken(variable))
        features = [table.column(name) for name in dict.fromkeys(map(table.feature_of, columns))]
        numbers = {}
        for column in features if len(features) > 1 and all(feature.ordered for feature in features) else ():
            numbers[column.name] = tuple(np.nan_to_num(quantities(column), nan=_UNUSABLE)[column.codes[rows]].tolist())
        return HeldOut(
            protected=target.characteristic.name,
            group=target.group.name,
            link=target.link,
            columns=columns,
            tries=candidate.tries,
            estimated=target.characteristic.estimated,
            inside=tuple(np.isin(target.characteristic.codes[rows], target.group.classes).tolist()),
            weights=tuple((np.ones(len(rows)) if weights is None else weights[table.whole_rows][rows]).tolist()),
            numbers=numbers,
        )


def grade_cut(
    held: HeldOut, cut: Cut, score: Floats, settings: Settings, test_use: Callable[[Mask], Use]
) -> ComputedProxy | None:
    """Grade the held-out people beyond the cut as a proxy, and test its use. None unless it earns a grade.

    ``test_use`` is called only then, with whether each person is beyond the cut.
    """
    met, inside, log_alpha = cut.covers(score), np.array(held.inside), math.log(settings.alpha / held.tries)
    barred = ~inside if held.link == "only" else inside
    powers, sides = np.array(held.weights) ** np.array([[1], [2]]), np.column_stack([~barred, barred])
    evidence = effective_counts(powers[:, met] @ sides[met], powers @ sides)
    observed, bound = float(strength(*evidence)), max(float(strength_bound(*evidence, log_alpha)), -1)
    graded = grade_for(observed, bound, settings, estimated=held.estimated)
    if graded == "unsupported" or not (barred & ~met).any():
        return None
    cells = np.array([[(beyond & side).sum() for side in (inside, ~inside)] for beyond in (met, ~met)])
    joint = cells / len(score)
    return ComputedProxy(
        protected=held.protected,
        group=held.group,
        link=held.link,
        columns=held.columns,
        formula=formula_in_words(held.numbers, score),
        favoured=cut.above,
        rows=int(met.sum()),
        exceptions=int((met & barred).sum()),
        contingency=Contingency(**dict(zip(Contingency.__dataclass_fields__, cells.ravel().tolist(), strict=True))),
        strength=observed,
        strength_bound=bound,
        grade=graded,
        log_alpha=log_alpha,
        mutual_information=float(xlogy(joint, joint / np.outer(joint.sum(1), joint.sum(0))).sum()),
        histogram=_histogram(score, inside, cut.at),
        use=test_use(met),
    )


def _histogram(score: Floats, inside: Mask, cut: float) -> Histogram:
    """Count each side in equal steps of the score, with one edge at the cut."""
    low, high = np.quantile(score, (0.002, 0.998))
    width = (max(high, cut) - min(low, cut)) / (BINS - 2) or 1.0
    below = int(np.clip(np.ceil((cut - low) / width + 0.01), 1, BINS - 1))
    bins = np.clip(np.ceil((score - cut) / width) + below - 1, 0, BINS - 1).astype(np.int64)
    group, others = (tuple(np.bincount(bins[side], minlength=BINS).tolist()) for side in (inside, ~inside))
    return Histogram(in_group=group, others=others, bins_below=below)


def formula_in_words(columns: Mapping[str, Sequence[float]], score: Floats) -> str | None:
    """A phrase such as "retires minus born" or "the sum of 40 columns". None if no simple formula fits the score."""
    if not columns:
        return None
    numbers = np.column_stack(list(columns.values()))
    filled = (np.abs(numbers) < _UNUSABLE).all(axis=1)
    numbers, score, names = numbers[filled], score[filled], list(columns)
    if filled.mean() < 0.9 or len(score) < 5 * len(columns):
        return None
    fit, weights = _fit(numbers, score)
    if len(columns) <= MOST_NAMED and (numbers > 0).all():
        log_fit, powers = _fit(np.log(numbers), score)
        if log_fit > max(fit, FITS) and _alike(powers):
            return _joined(names, powers, " times ", " divided by ")
    if fit < FITS:
        return None
    if len(columns) > MOST_NAMED:
        return f"{'the' if _alike(weights) and weights.min() > 0 else 'a weighted'} sum of {len(columns)} columns"
    if not _alike(weights):
        sizes = np.abs(weights) / np.abs(weights).max()
        names = [name if size > 0.995 else f"{size:.2g} times {name}" for name, size in zip(names, sizes, strict=True)]
    return _joined(names, weights, " plus ", " minus ")


def _fit(numbers: Floats, score: Floats) -> tuple[float, Floats]:
    """How well a weighted sum fits, and its weights. They are turned so that the sum is mostly above 0."""
    centred = numbers - numbers.mean(axis=0)
    spreads = centred.std(axis=0) + 1e-300
    weights = np.linalg.lstsq(centred / spreads, score - score.mean(), rcond=None)[0] / spreads
    fitted = centred @ weights
    ranks = (values.argsort(kind="stable").argsort().astype(np.float64) for values in (fitted, score))
    balance = np.sign(weights).sum() or np.median(numbers @ weights) or 1
    return max(correlation(fitted, score), correlation(*ranks)), weights * np.sign(balance)


def _alike(weights: Floats) -> bool:
    """Whether the weights are all of about one size."""
    return bool((np.abs(np.abs(weights) - np.abs(weights).mean()) <= ALIKE * np.abs(weights).mean()).all())


def _joined(names: Sequence[str], weights: Floats, up: str, down: str) -> str:
    """The names with positive weights joined by ``up``, and then each of the others after ``down``."""
    added = up.join(name for name, weight in zip(names, weights, strict=True) if weight >= 0)
    return down.join([added, *(name for name, weight in zip(names, weights, strict=True) if weight < 0)])

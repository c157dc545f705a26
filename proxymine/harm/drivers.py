"""Each variable's part of a gap.

A walk turns a member of the reference into a member of the group, one variable at a time and in a random order.
The mean step over the pairs estimates a Shapley value. The pairs are only a sample of the table, so the mean is
corrected by a regression on things whose true means are known: the outcome and the inputs of both people. That makes
the parts sum to the gap, and gives a linear model its Oaxaca-Blinder terms exactly.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from proxymine.data.changes import Change
from proxymine.data.table import MISSING, Column, Ints, Table
from proxymine.data.variables.arithmetic import Floats, quantities
from proxymine.harm.estimate import critical_value
from proxymine.harm.gaps import Gaps
from proxymine.harm.outcomes import Outcomes
from proxymine.harm.population import Contrast
from proxymine.harm.results import Driver
from proxymine.harm.side import Side
from proxymine.models.scored import CHANGED_ROWS, TEXTS, Answer, ScoredTable
from proxymine.models.scorer import Scores
from proxymine.models.variables import ModelVariables
from proxymine.plumbing.threads import one_thread
from proxymine.settings.declared import Settings

MOST_PAIRS, FEWEST_PAIRS = 10_000, 100
PAIRS_FOR_EACH = 20
"""With more pairs than this for each person, nearly all the error lies in the sampling of people."""
PAIRS_FOR_EACH_TERM, MOST_TERMS = 40, 60
FEWEST_AT_A_LEVEL = 10
OUTLYING = 5
"""A term whose true mean is so many standard errors from the sample's has outliers that the sample lacks."""
FEWEST_DRIVER_ROWS, MOST_DRIVER_ROWS = 40_000, 120_000
"""The drivers get what the use tests leave of ``CHANGED_ROWS``, within these."""


@dataclass(frozen=True, eq=False)
class Walks:
    own: Ints
    """For each pair, a place among the group's people."""
    other: Ints
    order: Ints
    """For each pair and variable, the step at which it changes."""

    def by_variable(self, stages: Floats) -> Floats:
        """From the outcome before and after each step, to the change that each variable made."""
        return np.take_along_axis(np.diff(stages, axis=1), self.order, axis=1)


def share_pairs(contrasts: Sequence[Contrast], pairs: int) -> list[int]:
    """Pairs for each contrast, out of a total. The first, which page one shows, gets most. Later ones may get none."""
    reached = contrasts[: pairs // FEWEST_PAIRS]
    wanted = [PAIRS_FOR_EACH * min(len(contrast.own.rows), len(contrast.other.rows)) for contrast in reached]
    shares, claims = [0] * len(contrasts), [3 if place == 0 else 1 for place in range(len(reached))]
    pairs -= FEWEST_PAIRS * len(reached)
    for place in np.argsort(np.divide(wanted, claims), kind="stable"):
        more = min(max(wanted[place], FEWEST_PAIRS), MOST_PAIRS) - FEWEST_PAIRS
        shares[place] = FEWEST_PAIRS + min(more, pairs * claims[place] // sum(claims))
        pairs, claims[place] = pairs - shares[place] + FEWEST_PAIRS, 0
    return shares


def plan_walks(
    table: Table, contrast: Contrast, variables: Sequence[Sequence[str]], pairs: int, seed: int, *, whole: bool
) -> tuple[Walks, Change, Ints]:
    """The walks, the mixed people on the way, and for each pair and stage its place among the rows to be scored.

    Those rows are the reference's members, then the group's, then the mixed people. If the variables are the ``whole``
    of what the model reads, a walk ends at the group's member, who need not be scored again.
    """
    generator = np.random.default_rng(seed)
    order = generator.permuted(np.tile(np.arange(len(variables)), (pairs, 1)), axis=1)
    walks = Walks(_draw(contrast.own, pairs, generator), _draw(contrast.other, pairs, generator), order)
    ends, starts = contrast.own.rows[walks.own], contrast.other.rows[walks.other]
    moves = np.zeros(order.shape, dtype=np.bool_)  # by step. One between equal values needs no score
    for place, columns in enumerate(variables):
        for codes in (table.columns[name].codes for name in columns):
            moves[np.arange(pairs), order[:, place]] |= codes[ends] != codes[starts]
    made = np.cumsum(moves, axis=1)
    arrived = (made == made[:, -1:]) & whole
    pair, step = np.nonzero(moves & ~arrived)
    cells: dict[str, Ints] = {}
    for place, columns in enumerate(variables):
        cells |= dict.fromkeys(columns, np.where(order[pair, place] <= step, ends[pair], starts[pair]))
    stages = np.tile(np.arange(pairs)[:, None], len(variables) + 1)
    stages[pair, step + 1] = 2 * pairs + np.arange(len(pair))
    stages = np.maximum.accumulate(stages, axis=1)
    stages[:, 1:] = np.where(arrived & (made > 0), pairs + np.arange(pairs)[:, None], stages[:, 1:])
    return walks, Change(starts[pair], cells), stages


def _draw(side: Side, pairs: int, generator: np.random.Generator) -> Ints:
    """Draw an index into the side's rows for each pair, by systematic sampling in proportion to weight."""
    points = (np.arange(pairs) + generator.random()) / pairs * side.weights.sum()
    places = np.searchsorted(np.cumsum(side.weights), points, side="right")
    return generator.permutation(np.minimum(places, len(side.rows) - 1))


def apportion(
    contrast: Contrast,
    walks: Walks,
    steps: Floats,
    oriented: Floats,
    inputs: Sequence[Column],
    variables: Sequence[Sequence[str]],
    alpha: float,
    gap: float | None = None,
) -> list[Driver]:
    """Each variable's part of the gap, with its interval. If the sides are a sample, the parts sum to ``gap``.

    ``steps`` holds the change that each variable made in each pair, and ``oriented`` every row's real outcome.
    """
    gap = contrast.own.mean(oriented) - contrast.other.mean(oriented) if gap is None else gap
    sides, pairs = ((contrast.own, walks.own), (contrast.other, walks.other)), len(steps)
    (own, own_means), (other, other_means) = (_terms(side, drawn, oriented, inputs) for side, drawn in sides)
    terms, centred = np.hstack([own, other]), steps - steps.mean(axis=0)
    with one_thread():
        slopes = np.linalg.pinv(terms.T @ terms, rcond=1e-11, hermitian=True) @ (terms.T @ centred)
        parts = steps.mean(axis=0) + np.append(own_means, other_means) @ slopes
        fits = own @ slopes[: len(own_means)], other @ slopes[len(own_means) :]
    if (sizes := (steps**2).sum(axis=0)).any():  # what is left is rounding, or rows too rare for the sample
        parts += (gap - parts.sum()) * sizes / sizes.sum()

    units = [min(side.clusterings, key=np.max, default=np.arange(len(side.rows))) for side, _ in sides]
    residuals, fewest = centred - fits[0] - fits[1], min(int(numbers.max()) + 1 for numbers in units)
    variance = _clustered(residuals, units[0][walks.own], units[1][walks.other]) * pairs / (pairs - terms.shape[1] - 1)
    # A variable that seldom matters looks precise just when the sample is short of cases. So allow for one more.
    variance += _one_case(steps, min(sides, key=lambda pair: len(pair[0].rows))[1]) / fewest**2
    variance += _one_case(residuals, np.arange(pairs)) / pairs**2
    for (side, drawn), numbers, fit in zip(sides, units, fits, strict=True):  # a cluster's rows may all move as one
        shares = np.bincount(numbers, side.weights)[numbers[drawn], None] / side.weights.sum()
        variance += (shares * fit**2).mean(axis=0) * len(side.rows) / max(len(side.rows) - 1, 1)
    margins = critical_value(alpha, max(fewest - 1, 1)) * np.sqrt(variance)
    return [
        Driver(columns=tuple(columns), part=part + 0.0, interval=(part - margin + 0.0, part + margin + 0.0))
        for columns, part, margin in zip(variables, parts.tolist(), margins.tolist(), strict=True)
    ]


def largest_first(drivers: Sequence[Driver]) -> tuple[Driver, ...]:
    return tuple(sorted(drivers, key=lambda driver: (-float(f"{abs(driver.part):.9g}"), driver.columns)))


def _one_case(values: Floats, people: Ints) -> Floats:
    """For each variable, the squared mean value of the kind of person who makes up most of its variance."""
    numbers = np.unique(people, return_inverse=True)[1]
    squares = np.array([np.bincount(numbers, column) / np.bincount(numbers) for column in values.T]) ** 2
    return np.asarray((squares * (squares / squares.sum(axis=1, keepdims=True).clip(1e-300))).sum(axis=1))


def _clustered(residuals: Floats, own: Ints, other: Ints) -> Floats:
    """The variance of the mean, allowing for each person or cluster being in several pairs."""

    def squares(clusters: Ints) -> Floats:
        numbers = np.unique(clusters, return_inverse=True)[1]
        return np.array([(np.bincount(numbers, column) ** 2).sum() for column in residuals.T])

    both = squares(own * (other.max() + 1) + other)
    return np.maximum(squares(own) + squares(other) - both, both) / len(residuals) ** 2


def _terms(side: Side, drawn: Ints, oriented: Floats, inputs: Sequence[Column]) -> tuple[Floats, Floats]:
    """One side's terms of the regression, centred and scaled: their values in the sample, and their true means."""
    rows = side.rows[drawn]
    found = [term for column in inputs for term in _column_terms(column, side, rows)]
    found = [(0, oriented[rows], side.mean(oriented)), *sorted(found, key=lambda term: term[0])]
    sample, means = [], []
    for place, (_, values, mean) in enumerate(found[: 1 + min(len(rows) // PAIRS_FOR_EACH_TERM, MOST_TERMS)]):
        spread = values.std()
        if spread > 1e-12 * abs(values.mean()):
            offset = (mean - values.mean()) / spread
            if place == 0 or abs(offset) < OUTLYING / np.sqrt(len(rows)):
                sample.append((values - values.mean()) / spread)
                means.append(offset)
    return np.array(sample).reshape(-1, len(rows)).T, np.array(means)


def _column_terms(column: Column, side: Side, rows: Ints) -> Iterator[tuple[float, Floats, float]]:
    """Each term's priority (lower first), its values in the sample, and its true mean."""
    codes = column.codes[rows]
    if column.ordered:
        numbers = np.nan_to_num(quantities(column), nan=0, posinf=0, neginf=0)
        numbers /= np.abs(numbers).max() or 1
        yield -np.inf, numbers[codes], float(np.average(numbers[column.codes[side.rows]], weights=side.weights))
        if (blanks := int((codes == MISSING).sum())) >= FEWEST_AT_A_LEVEL:
            share = float(np.average(column.codes[side.rows] == MISSING, weights=side.weights))
            yield -blanks, (codes == MISSING).astype(np.float64), share
        return
    shares = np.bincount(column.codes[side.rows] + 1, side.weights) / side.weights.sum()
    counts = np.bincount(codes + 1)
    for level in np.argsort(-counts, kind="stable")[1:MOST_TERMS]:
        if counts[level] >= FEWEST_AT_A_LEVEL:
            yield -counts[level], (codes + 1 == level).astype(np.float64), shares[level]


def with_drivers(
    gaps: Gaps,
    compared: Sequence[Contrast],
    scored: ScoredTable,
    variables: ModelVariables,
    outcomes: Outcomes,
    options: Settings,
) -> Gaps:
    """Add to each gap its drivers: each input's Shapley part. The focus and the clearest gaps get the budget first."""
    table, read, oriented, explained = scored.table, variables.read, outcomes.oriented(scored.real), {}
    sampled = {
        gap: replace(contrast, own=contrast.own.within(table), other=contrast.other.within(table))
        for gap, contrast in zip(gaps.disparity, compared, strict=True)
    }
    ranked = [gap for gap, contrast in sampled.items() if len(contrast.own.rows) and len(contrast.other.rows)]
    ranked.sort(key=lambda gap: (not gap.focus, -(gap.standard_deviations or 0)))
    spare = CHANGED_ROWS - (scored.rows_scored - max(len(scored.whole.scores.values), table.rows))
    rows = int(min(max(spare, FEWEST_DRIVER_ROWS), MOST_DRIVER_ROWS, scored.rows_left / 2))
    rows = min(rows, max(table.rows // 2, 3 * TEXTS)) if scored.has_text else rows
    shares = share_pairs([sampled[gap] for gap in ranked], rows // max(len(read), 1))
    inputs = [*map(table.column, sorted({table.feature_of(name) for variable in read for name in variable}))]
    ignored = [Driver(columns=columns, part=0.0, interval=(0.0, 0.0)) for columns in variables.unread]
    with scored.progress.step("Finding what drives each gap", sum(shares)) as advance:
        for gap, pairs in ((gap, pairs) for gap, pairs in zip(ranked, shares, strict=True) if pairs):
            contrast, drivers = sampled[gap], []
            walks, mixed, stages = plan_walks(table, contrast, read, pairs, options.seed, whole=variables.whole)
            starts = scored.real.take(contrast.other.rows[walks.other])
            ends = scored.real.take(contrast.own.rows[walks.own])
            scores = Scores.join([starts, ends, scored.score(mixed)])
            if not variables.whole and Answer(ends, scores.take(stages[:, -1])).moved(scored.tolerance):
                # The model reads a variable that it seemed to ignore.
                return with_drivers(gaps, compared, scored, variables.every(), outcomes, options)
            if read:
                steps = walks.by_variable(outcomes.oriented(scores)[stages])
                if not outcomes.binary:
                    steps[np.abs(steps) <= scored.tolerance] = 0
                total = gap.gap if table.sample and not contrast.estimated else None
                drivers = apportion(contrast, walks, steps, oriented, inputs, read, options.alpha, total)
            named = [replace(driver, columns=variables.taken(driver.columns)) for driver in drivers]
            explained[gap] = replace(gap, drivers=largest_first([*named, *ignored]), pairs=pairs)
            advance(pairs)
    return replace(gaps, disparity=tuple(explained.get(gap, gap) for gap in gaps.disparity))

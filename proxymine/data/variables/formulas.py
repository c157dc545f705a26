"""Finds the columns that are a weighted sum of others, or a product of their powers: totals, differences and ratios.

A product is a sum of logarithms, so one regression finds both kinds.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from proxymine.data.results import Variable
from proxymine.data.table import Table
from proxymine.data.variables.arithmetic import FULL_PRECISION, Floats, Formula, decimals, quantities, quote
from proxymine.data.variables.lookups import AGREEMENT

FITTED_ROWS = 2000
FEWEST_ROWS = 50
MOST_TERMS = 60
UNEXPLAINED = 0.05
"""The share of a column's variance that rounding and a few odd rows may leave."""
UNTRIMMED = 0.97
"""The share of rows that a fit is made on. The rest, which fit worst, may be odd."""


class _Fit(NamedTuple):
    name: str
    formula: str
    holds: float
    """The share of rows that it fits closely."""
    reproduced: bool = False
    """Whether it is right to the column's last decimal place."""
    looks_derived: tuple[bool, bool] = (False, False)
    """Signs that this column is the result: it is unrounded, or its rounding is what makes the formula inexact; and it
    is right to the last bit."""


def find_formulas(
    sample: Table, protected: Collection[str], ignored: Collection[str], declared: Sequence[Variable]
) -> list[Variable]:
    """The ``declared`` formulas and those found, each after any that it builds on. The rows are in random order."""
    ordered = [column for _, column in sorted(sample.columns.items()) if column.ordered and column.distinct > 1]
    numbers = {column.name: quantities(column)[column.codes] for column in ordered}

    def signs(fit: _Fit) -> tuple[object, ...]:
        """pay = hourly * hours says the same as hourly = pay / hours. These suggest which column is the result."""
        may_be_result = fit.name not in protected and sample.columns[fit.name].kind == "number"
        return fit.name in ignored, may_be_result, fit.reproduced, fit.looks_derived, -_digits(fit.formula)

    found: list[_Fit] = []
    for product in (False, True):
        for names in _related(numbers, product):
            fits = [fit for name in names if (fit := _fit(numbers, name, names, product)).holds >= AGREEMENT]
            # Failing other signs, the result is the column that varies with all the rest.
            found += [max(fits, key=lambda fit: (signs(fit), _dependence(numbers, fit.name, names)))] if fits else []
    found.sort(key=lambda fit: (_digits(fit.formula), fit.formula.count(" "), fit.name, fit.formula))
    variables = list(declared)
    for name, text, *_ in found:
        variables.append(Variable(kind="formula", name=name, columns=Formula(text).columns, formula=text))
    return _in_order(variables)


def _in_order(variables: Sequence[Variable]) -> list[Variable]:
    """The first formula for each column, unless it would close a circle or says what earlier ones say."""
    kept: dict[str, Variable] = {}

    def roots(names: Collection[str]) -> set[str]:
        return {root for name in names for root in ({name, *roots(kept[name].columns)} if name in kept else {name})}

    for variable in variables:
        restated = any(set(earlier.tied) == set(variable.tied) for earlier in kept.values())
        if variable.name not in kept and variable.name not in roots(variable.columns) and not restated:
            kept[variable.name] = variable
    return sorted(kept.values(), key=lambda variable: (len(roots(variable.columns)), variable.name))


def _related(numbers: Mapping[str, Floats], product: bool) -> list[tuple[str, ...]]:
    """Sets of three or more columns of which one is nearly linear in the rest, in logarithms for a ``product``."""
    names = list(numbers)
    if len(names) < 3:
        return []
    cells = np.column_stack([_on_scale(numbers[name][:FITTED_ROWS], product) for name in names])
    slack = np.column_stack([_slack(numbers[name][:FITTED_ROWS], product) for name in names])
    known, found = np.isfinite(cells), set()
    both_known = known.T.astype(np.float32) @ known.astype(np.float32)
    by_inputs = defaultdict(list)
    for target, shared in enumerate(both_known.astype(np.int64)):  # a result is blank wherever one of its inputs is
        by_inputs[tuple(np.flatnonzero(shared >= max(AGREEMENT * shared[target], FEWEST_ROWS)).tolist())].append(target)
    for usable, targets in by_inputs.items():
        if len(usable) >= 3:
            whole = np.flatnonzero(known[:, usable].all(axis=1))[:, None], np.array(usable)
            for places in _dependent(cells[whole], slack[whole], np.flatnonzero(np.isin(usable, targets))):
                found.add(tuple(sorted(names[usable[place]] for place in places)))
    return sorted(found)


def _dependent(block: Floats, slack: Floats, targets: Sequence[int] | np.ndarray) -> Iterator[list[int]]:
    """For each target column that others give to within rounding (``slack``), its place in the block and theirs."""
    if len(block) < FEWEST_ROWS:
        return
    standard = _standardised(block)
    gram = standard.T @ standard / len(block)
    unexplained = 1 / np.diag(np.linalg.inv(gram + 1e-9 * np.eye(len(gram))))
    for target in (target for target in targets if unexplained[target] < UNEXPLAINED and gram[target, target]):
        inputs, left = _forward_selection(gram, target, len(block))
        if left >= UNEXPLAINED or len(inputs) < 2:
            continue
        weights, errors = _trimmed_regression(standard[:, inputs], standard[:, target])
        # Some inputs only helped to fit the odd rows, or were made needless by later ones.
        needed = np.abs(weights[1:]) > max(errors[errors <= np.quantile(errors, UNTRIMMED)].mean(), 1e-6)
        places, sizes = [target, *np.array(inputs)[needed]], np.abs([1, *weights[1:][needed]])
        # Noisy copies of one column are dependent too, but miss by far more than the rounding of any of them.
        allowed = 2 * sizes * slack[:, places] / block[:, places].std(axis=0)
        if len(places) < 3 or (errors[:, None] <= allowed).mean(axis=0).max() <= 0.5:
            continue
        # A near-copy is exact in most rows, and further copies neither bring those closer nor mend the rest.
        alone, limit = _line_errors(standard[:, inputs[0]], standard[:, target]), allowed[:, 0]
        closer = np.median(errors) < np.median(alone) / 2 - 1e-9
        if closer or np.mean(errors > limit) < np.mean(alone > limit) / 2:
            yield places


def _line_errors(source: Floats, result: Floats) -> Floats:
    """Each row's distance from a straight line that is fitted by medians, so that odd rows do not tilt it."""
    run, rise = np.diff(source), np.diff(result)
    offsets = result - source * (np.median(rise[run != 0] / run[run != 0]) if run.any() else 0)
    return np.abs(offsets - np.median(offsets))


def _forward_selection(gram: Floats, target: int, rows: int) -> tuple[list[int], float]:
    """Add the column that explains most of what is left, until none beats chance. Returns them, and what is left."""
    chosen: list[int] = []
    shared, variance, removed = gram[target].copy(), np.diag(gram).copy(), np.empty((0, len(gram)))
    while len(chosen) < min(MOST_TERMS, rows // 10) and variance[target] > 1e-12:
        gain = np.where(variance > 1e-9, shared**2 / np.maximum(variance, 1e-9), 0).round(12)
        gain[target] = 0
        best = int(gain.argmax())
        # The first input may say nothing alone, as with the difference of two close dates.
        if chosen and gain[best] < 20 / rows * variance[target]:
            break
        direction = (gram[best] - removed[:, best] @ removed) / np.sqrt(max(variance[best], 1e-9))
        shared, variance = shared - direction[target] * direction, variance - direction**2
        removed = np.vstack([removed, direction])
        chosen.append(best)
    return chosen, float(variance[target])


def _trimmed_regression(inputs: Floats, result: Floats) -> tuple[Floats, Floats]:
    """The coefficients, constant first, of least squares without the rows that fit worst; and each row's error."""
    design, kept = np.column_stack([np.ones(len(result)), inputs]), np.ones(len(result), dtype=np.bool_)
    size = np.abs(design).max(axis=0).clip(min=1e-300)
    for _ in range(4):
        weights = np.linalg.lstsq(design[kept] / size, result[kept], rcond=None)[0] / size
        errors = np.abs(result - design @ weights)
        kept = errors <= np.quantile(errors, UNTRIMMED)
    return weights, errors


def _fit(numbers: Mapping[str, Floats], name: str, names: Sequence[str], product: bool) -> _Fit:
    """The formula for one of the columns in terms of the rest, with the roundest numbers that serve."""
    inputs, result = [other for other in names if other != name], numbers[name]
    cells = np.column_stack([_on_scale(numbers[column], product) for column in (name, *inputs)])
    rows = np.flatnonzero(np.isfinite(cells).all(axis=1))[:FITTED_ROWS]
    weights = _trimmed_regression(cells[rows, 1:], cells[rows, 0])[0][1:]
    places = decimals(result)

    def written(digits: int) -> Iterator[str]:
        if product:
            bare = _product(1, np.round(2 * weights) / 2, inputs)
            factor = np.median(result[rows] / Formula(bare)(numbers)[rows]) if Formula(bare).columns else 1
            yield _product(_round(factor, digits), np.round(2 * weights) / 2, inputs)
        else:
            neat = np.array([_round(weight, digits) for weight in weights])
            offsets = np.sort(cells[rows, 0] - cells[rows, 1:] @ neat)
            middle = offsets[len(offsets) // 50 : -len(offsets) // 50].mean()
            yield from (_sum(constant, neat, inputs) for constant in (0, _round(middle, digits)))

    fits = [_check_formula(numbers, name, text, places) for digits in (1, 2, 3, 4, 6, 10) for text in written(digits)]
    return max(fits, key=lambda fit: (fit.holds >= AGREEMENT, fit.reproduced))


def _check_formula(numbers: Mapping[str, Floats], name: str, text: str, places: int) -> _Fit:
    """How well a formula gives the column ``name``, which is rounded to so many decimal places."""
    actual, predicted = np.broadcast_arrays(numbers[name], Formula(text)(numbers))
    both = np.isfinite(actual) & np.isfinite(predicted)
    actual, predicted = actual[both], predicted[both]
    if len(actual) < FEWEST_ROWS or len(Formula(text).columns) < 2:
        return _Fit(name, text, 0.0)
    spread, errors = _spread(actual), np.abs(actual - predicted)
    # Rounding does not excuse errors that grow with the value, as when pay / (hours + 1) is taken for pay / hours.
    usual = errors <= np.quantile(errors, UNTRIMMED)
    drift = _standardised(np.column_stack([actual, actual - predicted])[usual]).prod(axis=1).mean()
    if abs(drift) > 0.5 and np.median(errors) > spread / 1000:
        return _Fit(name, text, 0.0)
    holds, reproduced = ((errors <= limit).mean() for limit in _allowances(actual, places))
    last_step = places == FULL_PRECISION or np.median(errors) >= 0.15 * 10.0**-places
    exact = (predicted == actual).mean() if places == FULL_PRECISION else 0
    return _Fit(name, text, float(holds), bool(reproduced >= AGREEMENT), (bool(last_step), bool(exact >= AGREEMENT)))


def _spread(actual: Floats) -> float:
    """The interquartile range, or the standard deviation where that is 0."""
    return float(np.subtract(*np.quantile(actual, (0.75, 0.25))) or actual.std())


def _allowances(actual: Floats, places: int) -> tuple[Floats, Floats]:
    """How far a formula may miss each value, and how much of that the rounding to so many places explains."""
    spread, step = _spread(actual), 10.0**-places
    # Rounding to a few steps explains nothing: any line would pass.
    rounding = 0.5 * step * (step <= spread / 4) + 1e-6 * np.abs(actual) + 1e-9 * spread
    return np.maximum(1.1 * rounding, spread / 200), rounding


def _slack(numbers: Floats, product: bool) -> Floats:
    """How far a formula may miss each value, on the scale of the regression."""
    known, slack = np.isfinite(numbers) & ((numbers != 0) | (not product)), np.zeros(len(numbers))
    if known.any():
        slack[known] = _allowances(numbers[known], decimals(numbers))[0] / (np.abs(numbers[known]) if product else 1)
    return slack


def _digits(formula: str) -> int:
    """How many digits a formula's numbers have. People write 12 * monthly, and not 0.0833333 * yearly."""
    return sum(map(str.isdigit, formula)) - sum(map(str.isdigit, "".join(Formula(formula).columns)))


def _dependence(numbers: Mapping[str, Floats], name: str, names: Sequence[str]) -> float:
    """The sum of one column's absolute rank correlations with all the named columns."""
    ranks = np.column_stack([np.unique(numbers[column], return_inverse=True)[1] for column in names]).astype(np.float64)
    standard = _standardised(ranks)
    return round(float(np.abs(standard[:, names.index(name)] @ standard).sum() / len(ranks)), 9)


def _on_scale(numbers: Floats, product: bool) -> Floats:
    """The numbers as the regression takes them: for a product, their logarithms."""
    with np.errstate(divide="ignore"):
        return np.log(np.abs(numbers)) if product else numbers


def _standardised(block: Floats) -> Floats:
    block = block / np.abs(block).max(axis=0).clip(min=1e-300)  # so that no square overflows
    centred = block - block.mean(axis=0)
    spread = centred.std(axis=0)
    return np.where(spread > 1e-12, centred / spread.clip(min=1e-12), 0)


def _round(number: float, digits: int) -> float:
    return float(f"{number:.{digits}g}") if np.isfinite(number) else 1.0


def _sum(constant: float, weights: Floats, names: Sequence[str]) -> str:
    """The text of a weighted sum of columns."""
    terms = [
        (weight, quote(name) if abs(weight) == 1 else f"{abs(weight):.10g} * {quote(name)}")
        for weight, name in sorted(zip(weights.tolist(), names, strict=True), key=lambda pair: pair[0] < 0)
    ]
    terms += [(constant, f"{abs(constant):.10g}")] if constant else []
    return " ".join(f"{'-' if weight < 0 else '+'} {text}" for weight, text in terms).removeprefix("+ ")


def _product(factor: float, powers: Floats, names: Sequence[str]) -> str:
    """The text of a product of powers of columns."""

    def raised(sign: int) -> list[str]:
        pairs = ((sign * power, quote(name)) for power, name in zip(powers.tolist(), names, strict=True))
        return [name if power == 1 else f"{name} ** {power:g}" for power, name in pairs if power > 0]

    above = [f"{factor:.10g}"] * (factor != 1 or not raised(1)) + raised(1)
    return " / ".join([" * ".join(above), *raised(-1)])

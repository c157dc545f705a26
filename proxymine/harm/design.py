"""Columns as the terms of a regression, without those that say nothing new."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from proxymine.data.table import Column, Ints
from proxymine.data.variables.arithmetic import Floats, quantities


@dataclass(frozen=True, eq=False)
class Design:
    terms: Floats
    """By person and term. The first is the constant."""
    owners: np.ndarray
    """For each term, its column's place, or -1."""

    def keeping(self, kept: Sequence[int]) -> "Design":
        return Design(self.terms[:, kept], self.owners[list(kept)])


def design_of(columns: Sequence[Column], rows: Ints, most_levels: int) -> Design:
    """A number is one term, with another for being blank. A category has one for each common level but one."""
    terms, owners = [np.ones(len(rows))], [-1]
    for place, column in enumerate(columns):
        codes = column.codes[rows] + 1
        if column.ordered:
            numbers = quantities(column)[codes - 1]
            finite = np.isfinite(numbers)
            numbers = numbers / (np.abs(numbers[finite]).max(initial=0) or 1)
            numbers = np.where(finite, numbers - (numbers[finite].mean() if finite.any() else 0), 0)
            own = [numbers / (numbers.std() or 1), *([~finite] if not finite.all() else [])]
        else:
            counts = np.bincount(codes)
            own = [
                codes == level
                for level in np.argsort(-counts, kind="stable")[1 : min(most_levels, np.count_nonzero(counts))]
            ]
        terms, owners = [*terms, *own], [*owners, *[place] * len(own)]
    return Design(np.column_stack(terms).astype(np.float64), np.array(owners))


def independent(terms: Floats) -> list[int]:
    """The terms that those before them do not determine."""
    products, kept = terms.T @ terms, []
    sizes = products.diagonal().copy()
    for place in range(len(products)):
        if products[place, place] > 1e-9 * sizes[place]:
            kept.append(place)
            products = products - np.outer(products[place], products[place]) / products[place, place]
    return kept

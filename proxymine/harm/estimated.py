"""Groups that are known only as probabilities, as from a surname and an address. Nobody is assigned to one."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from proxymine.data.table import Table
from proxymine.data.variables.arithmetic import Floats, quantities
from proxymine.errors import InputError
from proxymine.harm.contrasts import Contrast, Side, best_treated
from proxymine.harm.disparity import FEW
from proxymine.harm.results import Disparity
from proxymine.rules.groups import Characteristic, Group

ROUNDING = 0.02
"""A row's probabilities may add up to this much over 1."""


@dataclass(frozen=True)
class Declaration:
    name: str
    groups: tuple[str, ...]
    columns: tuple[str, ...]
    sources: tuple[str, ...]
    """The columns from which the probabilities were made."""


def parse_estimated(text: str, table: Table) -> Declaration:
    """From ``race: Black=p_black, White=p_white``, which may end in ``from surname, zip``."""
    name, _, rest = text.partition(":")
    listed, *sources = re.split(r"\sfrom\s(?=[^=]*$)", rest)
    pairs = [[part.strip() for part in item.rpartition("=")[::2]] for item in listed.split(",")]
    if not name.strip() or not all(group and column for group, column in pairs):
        raise InputError(f"Cannot read --estimated {text!r}. Write it as 'race: Black=p_black, White=p_white'.")
    groups, columns = tuple(group for group, _ in pairs), table.names((column for _, column in pairs), "--estimated")
    if len(set(groups)) < len(pairs) or len(columns) < len(pairs):
        raise InputError(f"--estimated {text!r} names a group or a column twice. Give each once.")
    made_from = (one.strip() for source in sources for one in source.split(","))
    return Declaration(name.strip(), groups, columns, tuple(made_from))


@dataclass(frozen=True, eq=False)
class EstimatedGroups:
    name: str
    groups: tuple[str, ...]
    probabilities: Floats
    """By row and group, with a last column for everyone else. NaN where a row has none."""

    @property
    def outline(self) -> Characteristic:
        groups = tuple(Group(name, (place,)) for place, name in enumerate(self.groups))
        return Characteristic(self.name, (), np.zeros(0, dtype=np.int32), self.groups, groups)

    @cached_property
    def known(self) -> np.ndarray:
        return ~np.isnan(self.probabilities[:, -1])

    def notes(self) -> Iterator[str]:
        if missing := int((~self.known).sum()):
            yield f"{missing:,} rows lack a probability for {self.name!r}, and are left out of its gaps."

    def contrasts(self, people: Side, merit: Floats | None, reference: Group | None) -> Iterator[Contrast]:
        """Everyone counts on both sides, by their probability."""
        people = people.take(self.known[people.rows])
        sides = {
            name: replace(people, weights=people.weights * self.probabilities[people.rows, at])
            for at, name in enumerate(self.groups)
        }
        sides = {name: side.take(side.weights > 0) for name, side in sides.items() if side.weights.any()}

        if not sides:
            return
        best, rivals = (str(reference.name), 1) if reference else best_treated(sides, merit)
        for name in (name for name in sides if name != best and best in sides):
            yield Contrast(self.name, name, str(best), sides[name], sides[str(best)], estimated=True, rivals=rivals)

    def with_both_estimates(self, disparity: Disparity, people: Side, merit: Floats, alpha: float) -> Disparity:
        """Adds the estimate by regression, and allows for the same people being on both sides of the weighted one."""

        people = people.take(self.known[people.rows])
        shares, outcome, weights = self.probabilities[people.rows], merit[people.rows], people.weights
        own, other = (self.groups.index(str(name)) for name in (disparity.group, disparity.reference))
        parts = [weights * shares[:, at] / (weights * shares[:, at]).sum() for at in (own, other)]
        influence = [part * (outcome - (part * outcome).sum()) for part in parts]
        error, critical = (
            math.sqrt(((influence[0] - influence[1]) ** 2 / people.counts).sum()),
            -float(ndtri(alpha / 2)),
        )
        sizes, rates = (people.counts @ shares[:, [own, other]]).tolist(), (disparity.rate, disparity.reference_rate)
        disparity = replace(
            disparity, rows=round(sizes[0]), reference_rows=round(sizes[1]), p_value=None, estimated=True
        )
        cells = (size * (1 if rate is None else min(rate, 1 - rate)) for size, rate in zip(sizes, rates, strict=True))
        if min(cells) >= FEW:  # or else the wider interval of two separate groups is kept
            disparity = replace(
                disparity,
                gap_interval=(disparity.gap - critical * error, disparity.gap + critical * error),
                standard_deviations=abs(disparity.gap) / error if error > 1e-12 else None,
                shown=abs(disparity.gap) > max(-float(ndtri(alpha / (2 * disparity.comparisons))) * error, 1e-12),
            )
        shares = shares[:, (np.arange(shares.shape[1]) < len(self.groups)) | (shares.max(axis=0) > ROUNDING)]
        contrast = np.eye(shares.shape[1])[own] - np.eye(shares.shape[1])[other]
        if np.linalg.matrix_rank(np.vstack([shares, contrast])) > np.linalg.matrix_rank(shares):
            return disparity  # the probabilities do not vary enough to tell the groups apart
        inverse = np.linalg.pinv(shares.T @ (weights[:, None] * shares), hermitian=True)
        slopes = inverse @ shares.T @ (weights * outcome)
        robust = (weights * (shares @ (inverse @ contrast)) * (outcome - shares @ slopes)) ** 2 / people.counts
        gap, margin = float(contrast @ slopes), critical * math.sqrt(robust.sum())
        low, high = sorted((disparity.gap, gap))
        return replace(
            disparity, gap_range=(low, high), regression_gap=gap, regression_interval=(gap - margin, gap + margin)
        )


def read_estimated(declared: Declaration, table: Table) -> EstimatedGroups:
    columns = [table.column(name) for name in declared.columns]
    for column in columns:
        if column.kind != "number" or not column.distinct or column.values[0] < 0 or column.values[-1] > 1 + 1e-6:
            raise InputError(
                f"{column.name!r} must hold probabilities, from 0 to 1. If they are percentages, divide them by 100."
            )
    shares = np.column_stack([quantities(column)[column.codes] for column in columns])
    if len(over := np.flatnonzero(shares.sum(axis=1) > 1 + ROUNDING)):
        raise InputError(
            f"In row {over[0] + 1:,} the probabilities for {declared.name!r} add up to {shares[over[0]].sum():.3g}. "
            "They must be of groups that exclude each other."
        )
    groups = declared.groups
    if len(groups) == 1:
        groups, shares = (*groups, f"not {groups[0]}"), np.column_stack([shares, 1 - shares])
    return EstimatedGroups(declared.name, groups, np.column_stack([shares, np.maximum(1 - shares.sum(axis=1), 0)]))

"""Protected characteristics, their groups, and the links that a rule can have with a group."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from proxymine.rules.rule import Link, Scalar


@dataclass(frozen=True)
class Group:
    name: Scalar
    """The level itself, or a readable name for a band or an intersection."""
    classes: tuple[int, ...]
    shape: Literal["level", "below", "above", "band"] = "level"
    parts: tuple[str, ...] = ()
    """For an intersection, its group in each column."""


@dataclass(frozen=True, eq=False)
class Characteristic:
    """One protected column or intersection, cut into classes that do not overlap. Each group is a union of classes."""

    name: str
    columns: tuple[str, ...]
    codes: NDArray[np.int32]
    """Each row's class, or -1 where the row has no protected value and is left out."""
    classes: tuple[str, ...]
    groups: tuple[Group, ...]
    row_counts: NDArray[np.int64] | None = None
    estimated: bool = False
    """Its columns hold probabilities, and any codes were dealt by those."""
    probabilities: NDArray[np.float64] | None = None
    """In place of codes: by row and group, with a last column for everyone else. NaN where a row has none."""

    @cached_property
    def sizes(self) -> NDArray[np.int64]:
        """People in each class."""
        return np.bincount(self.codes + 1, self.row_counts, len(self.classes) + 1)[1:].astype(np.int64)

    def target(self, group: Scalar, link: Link) -> "Target":
        return Target(self, next(known for known in self.groups if known.name == group), link)

    def at(self, rows: NDArray[Any] | slice) -> "Characteristic":
        return replace(self, codes=self.codes[rows].copy(), row_counts=None, probabilities=None)


@dataclass(frozen=True, eq=False)
class Target:
    """A group and a link: "only women" or "never gay people"."""

    characteristic: Characteristic
    group: Group
    link: Link

    @property
    def barred_classes(self) -> NDArray[np.bool_]:
        """For each class, whether a covered row in it would be an exception."""
        inside = np.isin(np.arange(len(self.characteristic.classes)), self.group.classes)
        return ~inside if self.link == "only" else inside

    def barred_rows(self) -> NDArray[np.bool_]:
        """Rows that would be exceptions if the rule covered them: for "only women", those of the other groups."""
        return np.append(self.barred_classes, False)[self.characteristic.codes]

    def eligible_rows(self) -> NDArray[np.bool_]:
        """Rows that the rule may cover without an exception: for "only women", the women."""
        return np.append(~self.barred_classes, False)[self.characteristic.codes]

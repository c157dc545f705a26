"""The part of a rule that is changed, and how a row is moved across it."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from proxymine.capacity.results import Capacity
from proxymine.data.changes import Change
from proxymine.data.table import MISSING, Column, Ints, Mask
from proxymine.rules.rule import Condition
from proxymine.rules.text import format_condition, format_name, format_value
from proxymine.settings.declared import Settings
from proxymine.use.formulas import Formulas
from proxymine.use.plan import Subject
from proxymine.use.results import Role
from proxymine.use.swaps import Swaps


def subject_of(capacity: Capacity, protected: Collection[str], settings: Settings) -> Subject:
    """The rule as the subject of a use test, with each of its columns marked as criterion or context."""
    strong, context = settings.statistical_bound, {*settings.context, settings.id}
    parts = {part.column: part for part in capacity.parts}
    free = [name for name in capacity.rule.columns if name not in protected and name not in context]

    def role(name: str) -> Role:
        if name in protected:
            return Role(column=name, role="context", why="a protected column")
        if name in context:
            return Role(column=name, role="context", why="named as context")
        if len(free) == 1:
            return Role(column=name, role="criterion", why="the only condition that can be changed")
        if not (significant := [parts[other].strength for other in free if parts[other].significant]):
            return Role(column=name, role="criterion", why="no condition is significant on its own")
        if parts[name].strength == max(significant):
            return Role(column=name, role="criterion", why="the strongest condition on its own")
        if parts[name].strength >= strong:
            return Role(column=name, role="criterion", why=f"its strength on its own reaches {strong:g}")
        return Role(column=name, role="context", why=f"its strength on its own is below {strong:g}")

    return Subject("rule", capacity.protected, capacity.group, capacity.link, tuple(map(role, capacity.rule.columns)))


@dataclass(frozen=True, eq=False)
class Term:
    """The criterion's conditions on one column."""

    column: Column
    met: Mask
    linked: tuple[str, ...]
    """The other features that take the donor's cell with this one, and the dummies of any that is one-hot."""
    swaps: Swaps | None = None
    """Set when the condition is on words in free text. A donor's whole text would change far more than the word."""
    solved: bool = False
    """A formula works the column out, so it comes only as near to the donor's value as its inputs allow."""

    def describe(self, source: int) -> str:
        """What a row is given when it takes this term from the row ``source``."""
        name, code = self.column.name, self.column.codes[source]
        if self.swaps:
            count, first = len(self.swaps.words), self.swaps.words[0]
            kind = "phrase" if " " in first else "word"
            words = f"the {kind} {format_value(first)}" if count == 1 else f"those {count:,} words"
            if self.met[source]:
                return f"{format_name(name)} with {'one of ' * (count > len(self.swaps.conditions))}{words}"
            if self.swaps.has_mirrors:
                return f"{format_name(name)} with the other side’s word in place of {words}"
            return f"{format_name(name)} without {words}"
        if code == MISSING:
            return format_condition(Condition(name, "missing"))
        if self.column.kind == "text":
            return f"{format_name(name)} with another person's text"
        if not self.column.showable[code]:
            return f"a rare value of {format_name(name)}"
        if self.solved:
            return f"{format_name(name)} near {format_value(self.column.value(code))}"
        return format_condition(Condition(name, "==", self.column.value(code)))


@dataclass(frozen=True, eq=False)
class Criterion:
    """The conditions that a use test changes, with the context that is ``held`` and the formulas that follow."""

    terms: tuple[Term, ...]
    held: tuple[str, ...] = ()
    formulas: Formulas | None = None

    @property
    def met(self) -> Mask:
        """Whether each row meets every term."""
        return np.logical_and.reduce([term.met for term in self.terms])

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(term.column.name for term in self.terms)

    @property
    def linked(self) -> tuple[str, ...]:
        """The other columns that change with it."""
        names = set[str]().union(*(term.linked for term in self.terms), self.formulas.changed if self.formulas else ())
        return tuple(sorted(names.difference(self.columns)))

    def change(self, rows: Ints, sources: Ints, *, always: bool = False, placebo: bool = False) -> Change:
        """Move each row to its source's side, altering only the conditions on which the two differ, or ``always``.

        In a ``placebo``, texts are changed as much but stay on their own side.
        """
        cells: dict[str, Ints] = {}
        words = {}
        for term in self.terms:
            differs = (term.met[rows] != term.met[sources]) | always
            for name in term.linked if term.swaps else (term.column.name, *term.linked):
                cells[name] = np.where(differs, sources, cells.get(name, rows))
            if term.swaps:
                pairs = zip(rows.tolist(), sources.tolist(), differs.tolist(), strict=True)
                words[term.column.name] = [
                    term.swaps.texts(row, source, meeting=term.met[source])[placebo] if edit else None
                    for row, source, edit in pairs
                ]

        def crossed(name: str, holders: Ints) -> Mask:
            across = np.ones(len(rows), dtype=np.bool_)
            for term in self.terms:
                if name in (term.column.name, *term.linked):
                    across &= term.met[holders] == term.met[sources]
            return across

        change = Change(rows, cells, words)
        return self.formulas.follow(change, crossed) if self.formulas else change

    def replacements(self, meeting: Mask, sources: Ints) -> tuple[Ints, Ints]:
        """The distinct things that sources give, commonest first: a place in ``sources`` for each, and its count.

        ``meeting[t]`` says, for each receiver or for all, whether they meet term ``t``.
        """
        given = [
            np.where(term.met[sources] == met, -2, 0 if term.column.kind == "text" else term.column.codes[sources])
            for term, met in zip(self.terms, meeting, strict=True)
        ]
        order = np.lexsort(given)
        ranked = np.array(given)[:, order]
        starts = np.flatnonzero(np.append(True, (ranked[:, 1:] != ranked[:, :-1]).any(axis=0)))
        counts = np.diff(starts, append=len(order))
        commonest = np.argsort(-counts, kind="stable")
        return order[starts[commonest]], counts[commonest]

    def describe(self, row: int, source: int) -> str:
        """What ``row`` is given when it is moved to the side of ``source``, as a phrase."""
        return " and ".join(term.describe(source) for term in self.terms if term.met[row] != term.met[source])

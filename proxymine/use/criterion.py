"""The part of a rule that is changed, and how a row is moved across it."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from proxymine.capacity.results import Capacity
from proxymine.data.changes import Change
from proxymine.data.table import MISSING, Column, Ints, Table
from proxymine.rules.cover import covered
from proxymine.rules.rule import Condition, Rule
from proxymine.rules.text import format_condition, format_name, format_value
from proxymine.use.formulas import Formulas, Links, Numbers
from proxymine.use.results import Role
from proxymine.use.swaps import Swaps


def assign_roles(
    capacity: Capacity, *, protected: Collection[str], context: Collection[str], strong: float
) -> tuple[Role, ...]:
    """A role for each column of the rule. ``strong`` is the strength alone that makes any condition a criterion."""
    parts = {part.column: part for part in capacity.parts}
    free = [name for name in capacity.rule.columns if name not in protected and name not in context]

    def role(name: str) -> Role:
        if name in protected:
            return Role(column=name, role="context", why="a protected column")
        if name in context:
            return Role(column=name, role="context", why="named as context")
        if len(free) == 1:
            return Role(column=name, role="criterion", why="the only condition that can be changed")
        if not any(parts[other].significant for other in free):
            return Role(column=name, role="criterion", why="no condition is significant on its own")
        if parts[name].strength == max(parts[other].strength for other in free if parts[other].significant):
            return Role(column=name, role="criterion", why="the strongest condition on its own")
        if parts[name].strength >= strong:
            return Role(column=name, role="criterion", why=f"its strength on its own reaches {strong:g}")
        return Role(column=name, role="context", why=f"its strength on its own is below {strong:g}")

    return tuple(map(role, capacity.rule.columns))


@dataclass(frozen=True, eq=False)
class Term:
    """The criterion's conditions on one column."""

    column: Column
    met: NDArray[np.bool_]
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
            count = len(self.swaps.words)
            first = self.swaps.words[0]
            words = (
                f"the {'phrase' if ' ' in first else 'word'} {format_value(first)}"
                if count == 1
                else f"those {count:,} words"
            )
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
    def met(self) -> NDArray[np.bool_]:
        """Whether each row meets every term."""
        return np.logical_and.reduce([term.met for term in self.terms])

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(term.column.name for term in self.terms)

    @property
    def linked(self) -> tuple[str, ...]:
        """The other columns that change with it."""
        names = {name for term in self.terms for name in term.linked} | (
            self.formulas.changed if self.formulas else set()
        )
        return tuple(sorted(names.difference(self.columns)))

    def rest(self, term: Term) -> NDArray[np.bool_]:
        """Whether each row meets every term but this one."""
        return np.logical_and.reduce([other.met | (other is term) for other in self.terms])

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

        def crossed(name: str, holders: Ints) -> NDArray[np.bool_]:
            own = (term for term in self.terms if name == term.column.name or name in term.linked)
            return np.logical_and.reduce(
                [np.ones(len(rows), bool), *(term.met[holders] == term.met[sources] for term in own)]
            )

        return (
            self.formulas.follow(Change(rows, cells, words), crossed) if self.formulas else Change(rows, cells, words)
        )

    def replacements(self, meeting: NDArray[np.bool_], sources: Ints) -> tuple[Ints, Ints]:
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


@dataclass(frozen=True, eq=False)
class CriterionMaker:
    """Ties a rule's conditions to all that must change with them."""

    table: Table
    links: Links
    numbers: Numbers
    fixed: frozenset[str]
    """Protected and context features, which stay as they are even if they restate the criterion."""

    def __call__(self, rule: Rule, context: Collection[str], barred: NDArray[np.bool_]) -> Criterion:
        """The criterion made of the conditions in ``rule``. ``context`` names the columns of the rest of the rule."""
        table, staying = self.table, self.fixed.union(context)
        linked = {name: self.links.of(name, staying) for name in sorted(rule.columns)}
        reached = frozenset(linked).union(*linked.values())
        formulas = Formulas(table, self.links, self.numbers, reached - staying, self.fixed, frozenset(context), barred)
        terms = []
        for name, others in linked.items():
            column, conditions = table.column(name), rule.on(name).conditions
            words = tuple(condition.words for condition in conditions)
            swaps = Swaps(column, words, barred) if column.kind == "text" and all(words) else None
            moving = {name, *others - staying}
            own = tuple(sorted({*moving, *table.columns_of(moving)} - {name}))
            solved = any(formulas.solved.get(feature) for feature in moving)
            terms.append(Term(column, covered(rule.on(name), table), own, swaps, solved=solved))
        held = tuple(sorted(reached & staying | formulas.held))
        return Criterion(tuple(terms), held, formulas if formulas.recomputed else None)

"""Choosing whom to change, and how, for each rule."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from proxymine.capacity.results import Capacity
from proxymine.data.table import MISSING, Table
from proxymine.rules.characteristics import read_characteristics
from proxymine.rules.cover import covered
from proxymine.rules.groups import Characteristic, Group, Target
from proxymine.rules.rule import Rule
from proxymine.use import variations
from proxymine.use.check import find_claimant
from proxymine.use.comparators import Donors, Mask, Pairing, Pairs, Sides, applicable
from proxymine.use.criterion import ColumnTest, Criterion, CriterionMaker, assign_roles
from proxymine.use.formulas import Numbers
from proxymine.use.inputs import fixed_features
from proxymine.use.links import Links
from proxymine.use.methods import Method, counterpart_methods, named_method
from proxymine.use.named import parse_comparator
from proxymine.use.observed import split_decision
from proxymine.use.options import UseOptions
from proxymine.use.outcomes import input_warnings
from proxymine.use.people import People
from proxymine.use.plan import DirectionFacts, DirectPlan, Person, Plan, PlannedClaimant, PlannedDirection, Position
from proxymine.use.results import Comparator, Harmed, Replacement, Role, Use
from proxymine.use.support import RelationCheck, SupportCheck
from proxymine.use.variations import DESCRIBED, LISTED

DIRECT_GROUPS = 8
"""Most groups of one protected column that are tested directly."""
_NO_DONOR = (
    "There is no donor: nobody across the protected line meets the context without meeting the criterion. "
    "Name a replacement with --comparator."
)


@dataclass(frozen=True, eq=False)
class _Prepared:
    """All that a rule's tests need, for any number of people."""

    rule: Rule
    target: Target
    use: Use
    criterion: Criterion
    context: Mask
    methods: Sequence[Method]


class Planner:
    """Plans use tests on one table, sharing what they have in common. ``inputs`` are the model's columns, if known."""

    def __init__(
        self,
        table: Table,
        characteristics: Sequence[Characteristic],
        options: UseOptions,
        inputs: Collection[str] | None,
        people: People | None = None,
    ) -> None:
        self._characteristics = {one.name: one for one in characteristics}
        protected = {name for one in characteristics for name in one.columns}
        self._table, self._options, self._protected, self._inputs = table, options, protected, inputs
        self.people = people or People(table, id=options.id, seed=options.seed)
        self.claimant = find_claimant(table, options)
        self._links = Links(table)
        self._named = [named for text in options.comparators for named in parse_comparator(text, table)]
        self._unused_comparators = set(options.comparators)
        self._fixed = fixed_features(table, characteristics, options)
        self._criterion = CriterionMaker(table, self._links, Numbers(table, self.people.shuffled), self._fixed)
        decision = [table.feature_of(split_decision(table, options.decision)[0].name)] if options.decision else []
        # An ignored column is often the outcome, and matching on it would pick donors by the very thing at issue.
        self._ignored = table.whole_features([*options.ignore, *decision])
        unmatched = self._ignored - set(map(table.feature_of, inputs or ()))
        self._comparable = sorted(
            name
            for name, column in table.features.items()
            if column.kind != "text" and not column.skipped and name not in (*unmatched, options.id)
        )
        ordinary = [name for name in self._comparable if name not in protected]
        self._prepared = cache(self._prepare)
        self._support = SupportCheck(table, ordinary)
        self._relations = RelationCheck(table, self.people.among(np.ones(table.rows, dtype=np.bool_)), ordinary)

    def plan(self, capacity: Capacity, most: int) -> Plan:
        """Change ``most`` people each way."""
        if isinstance(prepared := self._prepared(capacity), Use):
            return Plan(prepared)
        tests = [self._test(prepared, method, most) for method in prepared.methods]
        return replace(tests[0], further=tuple(tests[1:]))

    def with_conditions(self, capacity: Capacity, plan: Plan) -> Plan:
        """Adds a change of each condition alone."""
        prepared = self._prepared(capacity)
        assert isinstance(prepared, _Prepared)
        rule, criterion, target = prepared.rule, prepared.criterion, prepared.target
        changeable = (*criterion.columns, *sorted(rule.without(*criterion.columns, *self._fixed).columns))
        parts = [self._part(rule, name, target) for name in changeable]
        singles = variations.single_conditions(parts, criterion, prepared.methods[0].donors, target.barred_rows())
        single = tuple(singles)
        return replace(
            plan,
            single_conditions=single,
            further=tuple(replace(one, single_conditions=single) for one in plan.further),
        )

    def described(self, capacity: Capacity, plan: Plan, *, trace: bool) -> Plan:
        """Adds the other comparators and the change outside the context. ``trace`` adds the curves."""
        prepared, tests = self._prepared(capacity), []
        assert isinstance(prepared, _Prepared)
        criterion, target = prepared.criterion, prepared.target
        beyond = ~prepared.context & criterion.met & (target.characteristic.codes >= 0)
        for test, method in zip(plan.tests, prepared.methods, strict=True):
            pool = self.people.every(method.donors.sides.barred)
            rows = test.taken_out.change.rows[:DESCRIBED] if test.taken_out else pool[:0]
            others = variations.alternatives(self._table, criterion, pool, rows) or test.alternatives
            outside = method.pairing.take_out(beyond, DESCRIBED)
            change = variations.variation("the same change outside the context", method.moved, outside)
            tests.append(replace(test, alternatives=others, outside_context=change))
        if trace and plan.taken_out:
            parts = [self._part(prepared.rule, name, target) for name in criterion.columns]
            everyone = prepared.context & target.eligible_rows() & criterion.met
            rows = self.people.among(everyone) if plan.further else plan.taken_out.change.rows
            curves = variations.curves(self._table, parts, self.people.shuffled, rows)
            tests[0] = replace(tests[0], curves=tuple(curves))
        return replace(tests[0], further=tuple(tests[1:]))

    def _prepare(self, capacity: Capacity) -> _Prepared | Use:
        """Or the reason why nobody can be changed."""
        rule, target = capacity.rule, self._characteristics[capacity.protected].target(capacity.group, capacity.link)
        use = untested(capacity, self._options, self._protected, "")
        names = [role.column for role in use.roles if role.role == "criterion"]
        if not names:
            return replace(use, reason="Every condition is context, which is never changed.")
        criterion = self._criterion(rule.on(*names), rule.without(*names).columns, target.barred_rows())
        use = replace(use, linked=criterion.linked, held=criterion.held)
        context, met = covered(rule.without(*names), self._table), criterion.met
        for name in (*names, *criterion.linked):  # a row with two dummies on is no pattern for anyone
            if name in self._table.merged and self._table.one_hots[name].irregular:
                context &= self._table.column(name).codes != MISSING
        eligible, barred = context & target.eligible_rows(), context & target.barred_rows()
        if not (eligible & met).any():
            return replace(use, reason="Nobody on the rule's own side of the protected line meets it.")
        implied = {*names, *criterion.held, *(criterion.formulas.implied if criterion.formulas else ())}
        implied = implied.union(*map(self._links.implied, names), target.characteristic.columns)
        donors = self._donors(Sides(eligible & met, barred & ~met), implied)
        if found := applicable(self._named, criterion, donors.sides):
            term, named = found
            self._unused_comparators -= {one.text for one in named}
            moved = self._part(rule, term.column.name, target)
            methods = [named_method(self._table, donors, criterion, moved, named)]
        elif donors.sides.barred.any():
            methods = counterpart_methods(criterion, donors, eligible, barred, self._options.alpha)
        else:
            return replace(use, reason=_NO_DONOR)
        return _Prepared(rule, target, use, criterion, context, methods)

    def _test(self, prepared: _Prepared, method: Method, most: int) -> Plan:
        donors, use, target = method.donors, prepared.use, prepared.target
        taken_out = self._take_out(method.pairing, donors.sides.covered, most)
        out, into = (
            self._direction(method.moved, pairs) for pairs in (taken_out, method.pairing.put_in(taken_out, most))
        )
        broken = {name for one in (out, into) if one for name in self._relations.broken(one.change, self._inputs)}
        plan = Plan(
            replace(use, comparator=method.comparator, level=method.level, broken=tuple(sorted(broken - self._fixed))),
            target.link,
            taken_out=out,
            put_in=into,
            claimant=self._but_for(target, prepared.context, prepared.criterion, method),
        )
        return replace(plan, alternatives=tuple(variations.placebos(plan)))

    def _part(self, rule: Rule, name: str, target: Target) -> Criterion:
        """One of the rule's columns as a criterion by itself."""
        return self._criterion(rule.on(name), rule.without(name).columns, target.barred_rows())

    def warnings(self) -> list[str]:
        """What the reader should know, once every rule has been planned."""
        unsearched = {*self._ignored, self._options.id or ""}
        unused = (
            f"The comparator {text!r} was not used: it takes nobody out of a listed criterion."
            for text in sorted(self._unused_comparators)
        )
        return [*input_warnings(self._inputs, self._table, unsearched, self._protected), *unused]

    def direct(self, most: int) -> Iterator[DirectPlan]:
        """Change each protected column that the model may take, and nothing else."""
        names = sorted(name for name in self._protected if name in self._table.features)
        for characteristic in read_characteristics(self._table, names, self._options.bands) if names else ():
            if self._inputs is None or characteristic.name in map(self._table.feature_of, self._inputs):
                for group in _direct_groups(characteristic):
                    yield DirectPlan(characteristic.name, group.name, self._direct(characteristic, group, most))

    def _direct(self, characteristic: Characteristic, group: Group, most: int) -> Plan:
        name, target = characteristic.name, Target(characteristic, group, "only")
        sides = Sides(target.eligible_rows(), target.barred_rows())
        dummies = self._table.columns_of([name]) if name in self._table.merged else ()
        criterion = Criterion((ColumnTest(self._table.column(name), sides.covered, dummies, ()),))
        donors = self._donors(sides, {name, *self._links.of(name)})
        comparator = Comparator(
            method="donor",
            description="Each person takes the protected value of the most similar real person on the other side of "
            "the group's line (Gower distance). No other column changes.",
            matched_on=donors.matched_on,
            donors=int(sides.barred.sum()),
        )
        role = Role(column=name, role="criterion", why="the protected column itself")
        taken_out = self._take_out(donors, sides.covered, most)
        return Plan(
            Use(verdict="not-tested", harmed=None, reason="", roles=(role,), comparator=comparator),
            taken_out=self._direction(criterion, taken_out),
            put_in=self._direction(criterion, donors.put_in(taken_out, most)),
            claimant=self._but_for(
                target, characteristic.codes >= 0, criterion, Method(donors, donors, criterion, comparator)
            ),
        )

    def _take_out(self, pairing: Pairing, covered: Mask, most: int) -> Pairs:
        pairs = pairing.take_out(covered, most)
        return replace(pairs, available=self.people.in_whole(pairs.available, covered))

    def _donors(self, sides: Sides, unmatched: Collection[str]) -> Donors:
        return Donors(self.people, sides, tuple(name for name in self._comparable if name not in unmatched))

    def _direction(self, criterion: Criterion, pairs: Pairs) -> PlannedDirection | None:
        rows, sources, matches = pairs.rows, pairs.sources, pairs.matches
        if not len(rows):
            return None
        places, counts = criterion.replacements(np.array([term.met[rows] for term in criterion.terms]), sources)
        change = criterion.change(rows, sources)
        design = DirectionFacts(
            available=pairs.available,
            replacements=tuple(
                Replacement(text=criterion.describe(rows[place], sources[place]), people=count, share=count / len(rows))
                for place, count in zip(places[:LISTED], counts[:LISTED].tolist(), strict=True)
            ),
            distance=float(matches.distances.mean()) if matches else None,
            approximate=int((~matches.proven).sum()) if matches else 0,
            unseen=self._support.unseen(change),
            people=tuple(self._listed(criterion, pairs)) if self._options.affected_rows else (),
        )
        return PlannedDirection(change, design)

    def _listed(self, criterion: Criterion, pairs: Pairs) -> Iterator[Person]:
        ids = self._table.columns[self._options.id] if self._options.id else None
        texts: dict[tuple[int, ...], str] = {}
        given = np.array(
            [
                np.where(t.met[pairs.rows] == t.met[pairs.sources], -2, t.column.codes[pairs.sources])
                for t in criterion.terms
            ]
        )
        for row, source, kind in zip(
            pairs.rows.tolist(), pairs.sources.tolist(), map(tuple, given.T.tolist()), strict=True
        ):
            if kind not in texts:
                texts[kind] = criterion.describe(row, source)
            number = int(self._table.sample.rows[row] if self._table.sample else row) + 1
            yield Person(number, ids.value(ids.codes[row]) if ids and ids.codes[row] != MISSING else None, texts[kind])

    def _but_for(self, target: Target, context: Mask, criterion: Criterion, method: Method) -> PlannedClaimant | None:
        """The user's comparator is followed where it applies to the claimant, and a donor elsewhere."""
        if self.claimant is None or not context[row := self.claimant[0]]:
            return None
        alone, meets, donors = self.people.mask(np.array([row])), bool(criterion.met[row]), method.donors
        if method.level and meets and not donors.sides.covered[row]:
            return None
        for pairing, moved in ((method.pairing, method.moved), (donors, criterion)):  # noqa: B007
            if meets and pairing is donors and not donors.sides.barred.any():
                return None
            pairs = pairing.take_out(alone, 1) if meets else pairing.put_one_in(row)
            if len(pairs.rows):
                break
        else:
            return None
        code = target.characteristic.codes[row]
        side: Harmed | None = None if code == MISSING else "group" if code in target.group.classes else "others"
        position = Position(meets, side, moved.describe(row, pairs.sources[0]))
        return PlannedClaimant(moved.change(pairs.rows, pairs.sources), position)


def _direct_groups(characteristic: Characteristic) -> Sequence[Group]:
    """The largest levels, or thresholds from across a range. Of two levels the smaller, as one test covers both."""
    if upper := [group for group in characteristic.groups if group.shape == "above"]:
        places = np.linspace(0, len(upper) - 1, min(len(upper), DIRECT_GROUPS)).round().astype(int)
        return [upper[place] for place in places]
    ranked = sorted(characteristic.groups, key=lambda group: -characteristic.sizes[list(group.classes)].sum())
    return ranked[1:] if len(characteristic.classes) == len(ranked) == 2 else ranked[:DIRECT_GROUPS]


def untested(capacity: Capacity, options: UseOptions, protected: Collection[str], reason: str) -> Use:
    context = {*options.context, options.id or ""}
    roles = assign_roles(capacity, protected=protected, context=context, strong=options.statistical_bound)
    return Use(verdict="not-tested", harmed=None, reason=reason, roles=roles)

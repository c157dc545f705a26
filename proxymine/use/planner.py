"""Chooses whom to change, and how, to test whether a model uses each rule.

A rule's *criterion* is changed and its *context* is not. *Eligible* people are of the protected group that can meet it,
*covered* ones do, and *barred* ones are of the other group. A *donor* is the real person whose values someone takes.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from proxymine.capacity.results import Capacity
from proxymine.data.changes import Change, with_names_in_step
from proxymine.data.table import MISSING, Ints, Mask, Table
from proxymine.data.variables.arithmetic import Floats
from proxymine.harm.decisions import decision_column, named_column
from proxymine.models.variables import fixed_features
from proxymine.notices import Notice
from proxymine.rules.characteristics import read_characteristics
from proxymine.rules.cover import covered
from proxymine.rules.estimated import likeliest
from proxymine.rules.groups import Characteristic, Group, Target
from proxymine.rules.rule import Rule
from proxymine.settings.declared import Settings
from proxymine.settings.thresholds import TOKEN_SHARE
from proxymine.use import variations
from proxymine.use.check import find_claimant, parse_comparator
from proxymine.use.comparators import Donors, Pairs, named_values
from proxymine.use.criterion import Criterion, Term, subject_of
from proxymine.use.formulas import Formulas, Links, Numbers
from proxymine.use.methods import Method, counterpart_methods
from proxymine.use.other_groups import OtherGroup, facing, groups_with_mirrors
from proxymine.use.people import People
from proxymine.use.plan import Design, Person, Plan, Subject, Test, Trial
from proxymine.use.results import Comparator, Harmed, Replacement, Role
from proxymine.use.support import RelationCheck, SupportCheck
from proxymine.use.swaps import Swaps
from proxymine.use.variations import DESCRIBED, LISTED

DIRECT_GROUPS = 8
"""Most groups of one protected column that are tested directly."""
PREPARED_ROWS = 12_000_000
"""A prepared rule holds several arrays as long as the table, so only so many rows of them are kept."""
_PLACEBO = "a like change that leaves the text on its own side"
_NO_DONOR = Notice(
    "There is no donor: nobody across the protected line meets the context without meeting the criterion.",
    "Name a replacement with {comparator}.",
)


@dataclass(frozen=True, eq=False)
class _Prepared:
    """All that a rule's tests need, for any number of people."""

    rule: Rule
    target: Target
    subject: Subject
    criterion: Criterion
    context: Mask
    eligible: Mask
    methods: Sequence[Method]
    close: bool
    """The rule has next to no exceptions."""
    others: Sequence[OtherGroup]
    """The groups across the line, if each has values of its own."""


class Planner:
    """Plans use tests on one table, sharing what they have in common.

    ``inputs`` are the model's columns, if known. ``y_true`` is 1 where a row's true outcome was the good one.
    """

    def __init__(
        self,
        table: Table,
        characteristics: Sequence[Characteristic],
        settings: Settings,
        inputs: Collection[str] | None,
        y_true: Floats | None = None,
    ) -> None:
        self._y_true = None if y_true is None else y_true[table.whole_rows]
        self._characteristics = {known.name: known.at(table.whole_rows) for known in characteristics}
        protected = {name for characteristic in characteristics for name in characteristic.columns}
        self._table, self._settings, self._protected, self._inputs = table, settings, protected, inputs
        self.people = People(table, id=settings.id, seed=settings.seed)
        self.claimant = find_claimant(table, settings)
        self._links, self._numbers = Links(table), Numbers(table, self.people.shuffled)
        self._named = [named for text in settings.comparators for named in parse_comparator(text, table)]
        self._unused_comparators = set(settings.comparators)
        self.fixed = fixed_features(table, characteristics, settings)
        outcome = settings.outcome and named_column(table, settings.outcome, "{outcome}")
        results = [table.feature_of(column.name) for column in (decision_column(table, settings), outcome) if column]
        # An ignored column is often the outcome, and matching on it would pick donors by the very thing at issue.
        self._ignored = table.whole_features([*settings.ignore, *results])
        unmatched = self._ignored - set(map(table.feature_of, inputs or ()))
        self._comparable = sorted(
            name
            for name, column in table.features.items()
            if column.kind != "text" and not column.skipped and name not in (*unmatched, settings.id)
        )
        ordinary = [name for name in self._comparable if name not in protected]
        read = set(map(table.feature_of, inputs)) if inputs else self._comparable
        self._lookups = {variable.name for variable in table.variables if variable.kind == "lookup"}.intersection(read)
        self._kept: dict[Capacity, _Prepared | Plan[Change]] = {}
        self._plans: dict[tuple[Capacity, int], Plan[Change]] = {}
        self._support = SupportCheck(table, ordinary)
        self._relations = RelationCheck(table, self.people.among(np.ones(table.rows, dtype=np.bool_)), ordinary)

    def plan(self, capacity: Capacity, most: int) -> Plan[Change]:
        """The rule's main tests, which take at most ``most`` people out of its criterion and put as many in."""
        if (capacity, most) not in self._plans:
            if isinstance(prepared := self._prepared(capacity), Plan):
                return prepared
            trials = tuple(self._trial(prepared, method, most) for method in prepared.methods)
            self._plans[capacity, most] = _plan_of(self._with_quoted(prepared.subject, trials), trials)
        return self._plans[capacity, most]

    def _with_quoted(self, subject: Subject, trials: Sequence[Trial[Change]]) -> Subject:
        """The subject, linked to each other column in which its tests change a name that stands in two places."""
        changes = (test.rows for trial in trials for test in trial.every("taken-out") if self._table.quoted)
        edits = (with_names_in_step(change, self._table).words.items() for change in changes)
        changed = {name for name, texts in chain(*edits) if any(texts)}.difference(subject.criterion)
        return replace(subject, linked=tuple(sorted({*subject.linked, *changed})))

    def with_conditions(self, capacity: Capacity, plan: Plan[Change], most: int = DESCRIBED) -> Plan[Change]:
        """The plan, with a test that changes each of the rule's conditions alone."""
        prepared = self._prepared(capacity)
        if isinstance(prepared, Plan) or any(test.purpose == "condition" for test in plan.tests):
            return plan
        rule, criterion, target = prepared.rule, prepared.criterion, prepared.target
        changeable = (*criterion.columns, *sorted(rule.without(*criterion.columns, *self.fixed).columns))
        parts = [self._criterion(rule, [name], target) for name in changeable]
        donors, across = prepared.methods[0].donors, target.barred_rows()
        tests = list(variations.single_conditions(parts, criterion, donors, across, most))
        return replace(plan, trials=tuple(trial.plus(tests) for trial in plan.trials))

    def described(self, capacity: Capacity, plan: Plan[Change]) -> Plan[Change]:
        """The plan, with tests against other comparators and of the same change outside the context."""
        prepared, trials = self._prepared(capacity), []
        assert isinstance(prepared, _Prepared)
        beyond = ~prepared.context & prepared.criterion.met & (prepared.target.characteristic.codes >= 0)
        for trial, method in zip(plan.trials, prepared.methods, strict=True):
            pool, rows = self.people.every(method.donors.barred), trial.taken_out.rows.rows[:DESCRIBED]
            tests: list[Test[Change]] = []
            if not (prepared.close and method.mixes_levels):  # those have theirs already
                tests += variations.alternatives(self.people, prepared.criterion, pool, rows)
            if len((outside := method.pairing.take_out(beyond, DESCRIBED)).rows):
                change = method.moved.change(outside.rows, outside.sources)
                tests.append(Test("outside-context", change, text="the same change outside the context"))
            trials.append(trial.plus(tests))
        return replace(plan, trials=tuple(trials))

    def for_curves(self, capacity: Capacity, plan: Plan[Change]) -> tuple[list[Criterion], Ints]:
        """Each column of the rule's criterion as a criterion by itself, and the covered people to trace it on."""
        prepared = self._prepared(capacity)
        assert isinstance(prepared, _Prepared)
        parts = [self._criterion(prepared.rule, [name], prepared.target) for name in prepared.criterion.columns]
        everyone = prepared.eligible & prepared.criterion.met
        return parts, self.people.among(everyone) if len(plan.trials) > 1 else plan.trials[0].taken_out.rows.rows

    def _prepared(self, capacity: Capacity) -> _Prepared | Plan[Change]:
        """The rule as prepared earlier, or now. It is kept while there is room."""
        prepared = self._kept.get(capacity) or self._prepare(capacity)
        if len(self._kept) * self._table.rows < PREPARED_ROWS:
            self._kept[capacity] = prepared
        return prepared

    def _prepare(self, capacity: Capacity) -> _Prepared | Plan[Change]:
        """Find the rule's criterion, context and comparators, or give an empty plan that says why there are none."""
        rule, target = capacity.rule, self._characteristics[capacity.protected].target(capacity.group, capacity.link)
        subject = subject_of(capacity, self._protected, self._settings)
        if not (names := subject.criterion):
            return Plan(subject, reason="Every condition is context, which is never changed.")
        criterion = self._criterion(rule, names, target)
        subject = replace(subject, linked=criterion.linked, held=criterion.held)
        context, met = covered(rule.without(*names), self._table), criterion.met
        for name in (*names, *criterion.linked):  # a row with two dummies on is no pattern for anyone
            if name in self._table.merged and self._table.one_hots[name].irregular:
                context &= self._table.column(name).codes != MISSING
        eligible, barred = context & target.eligible_rows(), context & target.barred_rows()
        if not (eligible & met).any():
            return Plan(subject, reason="Nobody on the rule's own side of the protected line meets it.")
        implied = {*names, *criterion.held, *(criterion.formulas.implied if criterion.formulas else ())}
        implied = implied.union(*map(self._links.implied, names), target.characteristic.columns)
        close = looks_close(capacity)
        others = groups_with_mirrors(criterion, target, eligible, barred) if close else []
        plain = np.logical_and.reduce([barred, *(~group.members for group in others)])
        if others and plain.sum() > TOKEN_SHARE * barred.sum():  # or to penalise two minorities would clear both
            criterion, barred, others = facing(criterion, plain), plain, []
        donors = Donors(self.people, eligible & met, barred & ~met, self._matched_on(implied), tops_up=close)
        if pairing := named_values(self._named, criterion, donors):
            texts = [comparator.text for comparator in pairing.named]
            self._unused_comparators.difference_update(texts)
            text, across = f"Named by the user: {'; '.join(texts)}.", int(donors.barred.sum())
            comparator = Comparator(method="named", description=text, matched_on=(), donors=across)
            methods = [Method(pairing, donors, self._criterion(rule, [pairing.term.column.name], target), comparator)]
        elif donors.barred.any():
            methods = counterpart_methods(criterion, donors, eligible, barred, self._settings.alpha)
        else:
            return Plan(subject, reason=_NO_DONOR)
        return _Prepared(rule, target, subject, criterion, context, eligible, methods, close, others)

    def _criterion(self, rule: Rule, names: Sequence[str], target: Target) -> Criterion:
        """The rule's conditions on these columns, with all that must change with them. The rest is context."""
        table, context, barred = self._table, frozenset(rule.without(*names).columns), target.barred_rows()
        staying = self.fixed | context  # even if they restate the criterion
        linked = {name: self._links.of(name, staying) for name in sorted(names)}
        reached = frozenset(linked).union(*linked.values())
        formulas = Formulas(table, self._links, self._numbers, reached - staying, self.fixed, context, barred)
        terms = []
        for name, others in linked.items():
            column, words = table.column(name), tuple(condition.words for condition in rule.on(name).conditions)
            swaps = Swaps(column, words, barred) if column.kind == "text" and all(words) else None
            moving = {name, *others - staying}
            own = tuple(sorted({*moving, *table.columns_of(moving)} - {name}))
            solved = any(formulas.solved.get(feature) for feature in moving)
            terms.append(Term(column, covered(rule.on(name), table), own, swaps, solved=solved))
        held = tuple(sorted(reached & staying | formulas.held))
        return Criterion(tuple(terms), held, formulas if formulas.recomputed else None)

    def _trial(self, prepared: _Prepared, method: Method, most: int) -> Trial[Change]:
        """The tests against one comparator: both directions, any placebos, the claimant's and those of other values."""
        criterion, eligible = prepared.criterion, prepared.eligible
        directions, taken_out = self._directions(method, most)
        changes = [test.rows for test in directions if test.design]
        broken = {name for change in changes for name in self._relations.broken(change, self._inputs)}
        tests = [*directions, *self._but_for(prepared.target, prepared.context, criterion, method)]
        few = slice(min(DESCRIBED, most // LISTED + 1))  # together, about one more direction
        some = Pairs(taken_out.rows[few], taken_out.sources[few], taken_out.available)
        if directions and prepared.close and method.mixes_levels:
            tests += variations.weighed_alternatives(criterion, method.donors, eligible, some.rows)
        if directions and prepared.close and method.comparator.method == "word":
            tests += variations.other_wordings(criterion, some.rows)
        if directions and method.comparator.method == "donor":
            lookups = [self._table.column(name) for name in criterion.linked if name in self._lookups]
            tests += variations.within_lookups(criterion, method.donors, eligible, some, lookups)
        if directions and prepared.close and method.comparator.method != "named":
            tests += variations.group_by_group(prepared.others, method.donors, some.rows)
            tests += variations.by_own_group(directions[0], prepared.target)
            tests += variations.matched_on_length(criterion, method.donors, eligible, some.rows)
        return Trial(method.comparator, tuple(tests), method.level, tuple(sorted(broken - self.fixed)))

    def warnings(self) -> Iterator[str]:
        """What the reader should know, once every rule has been planned."""
        table, left_out = self._table, {*self._ignored, self._settings.id or ""}
        inputs = sorted(set(map(table.feature_of, self._inputs or ())) - self._protected)
        if unsearched := [repr(name) for name in inputs if name in left_out or table.column(name).skipped]:
            columns = f"column{'s' if unsearched[1:] else ''} {', '.join(unsearched)}"
            yield f"The model takes the {columns}, which the search left out. A proxy there would be missed."
        for text in sorted(self._unused_comparators):
            yield f"The comparator {text!r} was not used: it takes nobody out of a listed criterion."

    def direct(self, most: int) -> dict[Subject, Plan[Change]]:
        """A plan for each main group of each protected column that the model may take. No other column changes."""
        table, every = self._table, self._characteristics.values()
        estimated = [characteristic for characteristic in every if characteristic.estimated]
        columns = {name for characteristic in every if not characteristic.estimated for name in characteristic.columns}
        names = sorted(columns.intersection(table.features))
        recorded = read_characteristics(table, names, self._settings.bands) if names else ()
        plans = (
            self._direct(characteristic, group, most)
            for characteristic in (*recorded, *(side for estimate in estimated for side in likeliest(table, estimate)))
            if self._inputs is None or not set(characteristic.columns).isdisjoint(map(table.feature_of, self._inputs))
            for group in (characteristic.groups if characteristic.estimated else _direct_groups(characteristic))
        )
        return {plan.subject: plan for plan in plans}

    def _direct(self, characteristic: Characteristic, group: Group, most: int) -> Plan[Change]:
        """The plan that moves people out of one protected group, and into it."""
        name, columns, target = characteristic.name, characteristic.columns, Target(characteristic, group, "only")
        members, others = target.eligible_rows(), target.barred_rows()
        dummies = self._table.columns_of([name]) if name in self._table.merged else ()
        criterion = Criterion(tuple(Term(self._table.column(column), members, dummies) for column in columns))
        matched_on = self._matched_on(set(columns).union(*map(self._links.of, columns)))
        donors = Donors(self.people, members, others, matched_on, tops_up=True)
        comparator = Comparator(
            method="donor",
            description="Each person takes the protected value of the most similar real person on the other side of "
            "the group's line (Gower distance). No other column changes.",
            matched_on=donors.matched_on,
            donors=int(others.sum()),
        )
        roles = tuple(Role(column=column, role="criterion", why="the protected column itself") for column in columns)
        method = Method(donors, donors, criterion, comparator)
        claimant = self._but_for(target, characteristic.codes >= 0, criterion, method)
        trial = Trial(comparator, (*self._directions(method, most)[0], *claimant))
        return _plan_of(Subject("protected", name, group.name, "only", roles), (trial,))

    def _directions(self, method: Method, most: int) -> tuple[list[Test[Change]], Pairs]:
        """Tests that take covered people out and put comparable ones in, with any placebos; and those taken out."""
        moved, taken_out = method.moved, method.pairing.take_out(method.donors.covered, most)
        taken_out = replace(taken_out, available=self.people.in_whole(taken_out.available, method.donors.covered))
        both = [(taken_out, True), *([(method.pairing.put_in(taken_out, most), False)] if method.puts_in else [])]
        peopled = [(pairs, meets) for pairs, meets in both if len(pairs.rows)]
        tests = [self._direction(moved, pairs, meets=meets) for pairs, meets in peopled]
        for pairs, meets in peopled if method.swaps_names or all(term.swaps for term in moved.terms) else ():
            if method.swaps_names:  # each takes their neighbour's
                placebo = moved.change(pairs.rows, np.roll(pairs.rows, 1), always=True)
            else:
                placebo = moved.change(pairs.rows, pairs.sources, placebo=True)
            tests.append(Test("placebo", placebo, meets, _PLACEBO, letters=placebo.letters))
        return tests, taken_out

    def _matched_on(self, unmatched: Collection[str]) -> tuple[str, ...]:
        """The columns on which donors are matched, if these are left out."""
        return tuple(name for name in self._comparable if name not in unmatched)

    def _direction(self, criterion: Criterion, pairs: Pairs, *, meets: bool) -> Test[Change]:
        """The test that changes these pairs, with all that can be said of them before it is scored."""
        rows, sources = pairs.rows, pairs.sources
        places, counts = criterion.replacements(np.array([term.met[rows] for term in criterion.terms]), sources)
        change, outcomes = criterion.change(rows, sources), () if self._y_true is None else self._y_true[rows]
        design = Design(
            available=pairs.available,
            replacements=tuple(
                Replacement(text=criterion.describe(rows[place], sources[place]), people=count, share=count / len(rows))
                for place, count in zip(places[:LISTED], counts[:LISTED].tolist(), strict=True)
            ),
            distance=pairs.distance,
            approximate=pairs.approximate,
            unseen=self._support.unseen(change),
            people=tuple(self._listed(criterion, pairs)) if self._settings.affected_rows else (),
            outcomes=tuple(None if np.isnan(outcome) else bool(outcome) for outcome in outcomes),
        )
        return Test("taken-out" if meets else "put-in", change, meets, design=design, letters=change.letters)

    def _listed(self, criterion: Criterion, pairs: Pairs) -> Iterator[Person]:
        """Each changed person's row, ID and new values, for affected.csv."""
        ids = self._table.columns[self._settings.id] if self._settings.id else None
        for row, source in zip(pairs.rows.tolist(), pairs.sources.tolist(), strict=True):
            own_id = ids.value(ids.codes[row]) if ids and ids.codes[row] != MISSING else None
            yield Person(int(self._table.row_numbers[row]), own_id, criterion.describe(row, source))

    def _but_for(self, target: Target, context: Mask, criterion: Criterion, method: Method) -> list[Test[Change]]:
        """The test that moves the claimant across the criterion, by the user's comparator or else by a donor.

        There is none without a claimant, or if they are outside the context or have no replacement.
        """
        if self.claimant is None or not context[row := self.claimant[0]]:
            return []
        meets, donors = bool(criterion.met[row]), method.donors
        if method.level and meets and not donors.covered[row]:
            return []
        for pairing, moved in ((method.pairing, method.moved), (donors, criterion)):
            if len((pairs := pairing.move_one(row, meets=meets)).rows):
                change, text = moved.change(pairs.rows, pairs.sources), moved.describe(row, pairs.sources[0])
                return [Test("claimant", change, meets, text, side=side_of(row, target))]
        return []


Planners = dict[tuple[str, ...] | None, Planner]
"""By the model's inputs. A plan depends on nothing else of the model, so audits of one table can share them."""


def _direct_groups(characteristic: Characteristic) -> Sequence[Group]:
    """The largest levels, or thresholds from across a range. Of two levels the smaller, as one test covers both."""
    if upper := [group for group in characteristic.groups if group.shape == "above"]:
        places = np.linspace(0, len(upper) - 1, min(len(upper), DIRECT_GROUPS)).round().astype(int)
        return [upper[place] for place in places]
    ranked = sorted(characteristic.groups, key=lambda group: -characteristic.sizes[list(group.classes)].sum())
    return ranked[1:] if len(characteristic.classes) == len(ranked) == 2 else ranked[:DIRECT_GROUPS]


def _plan_of(subject: Subject, trials: tuple[Trial[Change], ...]) -> Plan[Change]:
    """A plan of these trials, or an empty one if any of them takes nobody out."""
    possible = all(trial.first("taken-out") for trial in trials)
    return Plan(subject, trials) if possible else Plan(subject, reason="Nobody could be taken out of the criterion.")


def looks_close(rule: Capacity) -> bool:
    """Whether the rule has next to no exceptions in this table, however few rows it covers."""
    return rule.grade in ("near-deterministic", "too-few-rows")


def side_of(row: int, target: Target) -> Harmed | None:
    """Whether the row is in the target's group or among the others. None if its protected value is missing."""
    code = target.characteristic.codes[row]
    return None if code == MISSING else "group" if code in target.group.classes else "others"

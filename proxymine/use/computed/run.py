"""A computed proxy from end to end: a candidate is graded, and its use is planned, scored and judged as a rule's is."""

from collections.abc import Collection
from functools import partial

import numpy as np

from proxymine.capacity.results import Capacity
from proxymine.data.changes import Change
from proxymine.data.table import Mask, Table
from proxymine.harm.population import Population
from proxymine.models.scored import ScoredTable
from proxymine.models.variables import ModelVariables
from proxymine.settings.declared import Settings
from proxymine.use.check import find_claimant
from proxymine.use.comparators import Donors, Pairs
from proxymine.use.computed.candidates import Candidate, find_candidates
from proxymine.use.computed.choose import PartialScore
from proxymine.use.computed.grade import HeldOut, grade_cut
from proxymine.use.judge import judge
from proxymine.use.people import People
from proxymine.use.plan import Design, Plan, Subject, Test, Trial
from proxymine.use.planner import side_of
from proxymine.use.results import Comparator, ComputedProxy, Role, Use
from proxymine.use.scale import ScoreScale
from proxymine.use.score import score

TESTED = 1000
"""People who are changed each way."""
_COMPARATOR = (
    "Each person takes these variables from the most similar real person across the protected line who is on the "
    "other side of the cut (Gower distance)."
)
_NO_PLACEBO = " A whole text has no placebo, so its length or layout may be all that the model reads."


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
    text = any(table.column(name).kind == "text" for name in names)
    description = _COMPARATOR + _NO_PLACEBO * text
    comparator = Comparator(
        method="donor", description=description, matched_on=matched_on, donors=across, whole_text=text
    )
    roles = tuple(Role(column=name, role="criterion", why="the model computes the proxy from it") for name in names)
    subject = Subject("computed", target.characteristic.name, target.group.name, target.link, roles)
    return Plan(subject, (Trial(comparator, tuple(tests)),))

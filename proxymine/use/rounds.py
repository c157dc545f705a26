"""The use tests in rounds: a few people first, more while a verdict is open, and last the tests that explain it.

A rule that may be judged three times has a third of its alpha for each, so its bounds hold wherever it stops.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from proxymine.capacity.results import Capacity, Proxy
from proxymine.data.changes import Change
from proxymine.errors import ModelError
from proxymine.models.scored import TEXTS, ScoredTable
from proxymine.models.variables import FEWEST_PEOPLE, responds
from proxymine.notices import Notice
from proxymine.settings.declared import MOST_TESTED, Settings
from proxymine.settings.thresholds import PUT_IN
from proxymine.use.curves import trace
from proxymine.use.judge import judge
from proxymine.use.plan import Plan
from proxymine.use.planner import Planner, looks_close
from proxymine.use.results import MOST_DESCRIBED, Use
from proxymine.use.scale import ScoreScale
from proxymine.use.score import score

FEW, SOME, MANY, FEWEST = 400, 2000, 5000, 50
"""People changed each way."""
LEADING = 3
"""So many of the near-deterministic findings start with many people, since their figures are the ones quoted."""
LAST_ROUND_ROWS = 60_000
DESCRIBING_ROWS = 5000
"""About the rows that describing one rule takes."""
Plans = dict[Capacity, Plan[Change]]


class Schedule:
    """How many people each rule is tested on, in each round. It shrinks to fit the rows that the model may score."""

    def __init__(self, proxies: Sequence[Proxy], settings: Settings, rows_left: float) -> None:
        heads = [proxy.capacity for proxy in proxies if proxy.capacity.grade == "near-deterministic"]
        leading = sorted(heads, key=lambda rule: (len(rule.parts), -rule.rows))[:LEADING]

        def rounds(rule: Capacity) -> list[int]:
            if is_fixed(settings):
                return [settings.max_tested]
            if any(condition.words for condition in rule.conditions):
                return [TEXTS, SOME, MOST_TESTED] if rule.grade == "near-deterministic" else [TEXTS, SOME]
            if rule in leading or rule.origin == "user":
                return [MANY, MOST_TESTED]
            return [FEW, SOME, MOST_TESTED] if rule.grade == "near-deterministic" else [FEW, SOME]

        self.rounds = {rule: rounds(rule) for proxy in proxies for rule in proxy.rules}
        self._room, direct = rows_left / 2, min(settings.max_tested, SOME)
        wanted = 2 * sum(_expected(rule, sizes[0]) for rule, sizes in self.rounds.items()) + 4 * direct
        self._scale = self._least_scale = min(1.0, 0.6 * self._room / wanted)
        self._room -= self._scale * wanted
        self.direct_people = max(int(self._scale * direct), FEWEST)

    def sizes(self, rules: Sequence[Capacity], round: int) -> dict[Capacity, int]:
        """The people to test in this round, for each of the ``rules`` that has such a round. It spends the budget."""
        wanted = {rule: self.rounds[rule][round] for rule in rules if round < len(self.rounds[rule])}
        if round == 0:
            return {
                rule: max(int(self._scale * _expected(rule, size)), FEWEST) if self._scale < 1 else size
                for rule, size in wanted.items()
            }
        last = [rule for rule, size in wanted.items() if size == MOST_TESTED]
        wanted |= dict.fromkeys(last, min(LAST_ROUND_ROWS // (2 * len(last) or 1), MOST_TESTED))
        rows = 2 * sum(wanted.values())
        scale = min(1.0, max(self._room, 0) / (rows or 1))
        self._room, self._least_scale = self._room - scale * rows, min(self._least_scale, scale)
        return {rule: int(scale * size) for rule, size in wanted.items()}

    def warnings(self) -> Iterator[str]:
        """A warning if the query budget made any test smaller."""
        if self._least_scale < 1:
            share = max(self._least_scale, 0.01)
            yield Notice.of(
                "To fit {query_budget}, some use tests had only {:.0%} of their usual people. That makes their ranges "
                "up to {:.1f} times as wide.",
                share,
                share**-0.5,
            )


def _expected(rule: Capacity, most: int) -> int:
    """The most people that either direction of the rule's test will change, if it may change ``most``."""
    return min(most, max(rule.rows or most, PUT_IN if looks_close(rule) else 0))


def run_rounds(
    planner: Planner, schedule: Schedule, scored: ScoredTable, settings: Settings
) -> tuple[Plans, dict[Capacity, Use]]:
    """Plan, score and judge, and again for what is open. Gives each rule's last plan, and its use if it was tested."""
    plans, uses, waiting = Plans(), dict[Capacity, Use](), list(schedule.rounds)
    for round in range(3):
        sizes = schedule.sizes(waiting, round)
        for rule in list(sizes) if round else ():
            if not is_worth(sizes[rule], max(len(test.rows) for test in plans[rule].tests if test.design)):
                del sizes[rule]
        with scored.progress.step("Choosing more people" if round else "Choosing comparators", len(sizes)) as advance:
            for rule, size in sizes.items():
                plan = planner.plan(rule, size)
                looks = plans[rule].looks if round else len(schedule.rounds[rule]) if has_more(plan) else 1
                plans[rule] = replace(plan, looks=looks)
                advance(1)
        evidence = score({rule: plans[rule] for rule in sizes if plans[rule].trials}, scored.answers)
        scale, trials = ScoreScale.of(scored, settings), sum(len(plan.trials) for plan in plans.values())
        verdicts = {rule: judge(plan, scale, trials) for rule, plan in evidence.items()}
        uses |= {rule: verdict.use for rule, verdict in verdicts.items()}
        if not (waiting := [rule for rule, verdict in verdicts.items() if verdict.open]):
            break
    return plans, uses


def with_single_conditions(
    plans: Plans, uses: Mapping[Capacity, Use], ranked: Sequence[Capacity], planner: Planner, scored: ScoredTable
) -> tuple[Plans, Sequence[Capacity]]:
    """Add a test of each condition alone, since a model that moves with a rule may apply only an innocent part of it.

    The rules that it moves with get these, and so do the first of those ``ranked``, as many as the budget has room to
    describe. Returns the plans, and those featured rules.
    """
    plans = dict(plans)
    for rule, use in uses.items():
        if len(rule.parts) > 1 and use.verdict in ("shown", "mixed") and scored.rows_left > DESCRIBING_ROWS:
            plans[rule] = planner.with_conditions(rule, plans[rule])
            if scored.rows_left < math.inf:  # so that the budget knows what is left
                score({rule: plans[rule]}, scored.answers)
    featured = ranked[: int(min(MOST_DESCRIBED, scored.rows_left / 4 / DESCRIBING_ROWS))]
    return plans | {rule: planner.with_conditions(rule, plans[rule]) for rule in featured}, featured


def with_descriptions(
    plans: Plans, featured: Sequence[Capacity], planner: Planner, scored: ScoredTable
) -> tuple[Plans, list[str]]:
    """Add other comparators and curves to the ``featured`` rules. Returns the plans, and a warning if a curve fails.

    A model that reads free text gets neither: each row is dear, and they change no verdict.
    """
    texts = [(name,) for name, column in scored.table.columns.items() if column.kind == "text"]
    if featured and texts and any(responds(scored, texts, FEWEST_PEOPLE)):
        return plans, []
    plans = plans | {rule: planner.described(rule, plans[rule]) for rule in featured}
    score(plans, scored.answers)  # before the curves, which may use up a budget and cost no verdict if they do
    with scored.progress.step("Tracing curves", len(featured)) as advance:
        for rule in () if scored.noise else featured:
            try:
                parts, rows = planner.for_curves(rule, plans[rule])
                curves = [trace(part, rows, planner.people, scored) for part in parts]
            except ModelError as error:
                failure = error.notice.edited(scored.table.discreet)
                return plans, [Notice.of("Some curves are left out, which changes no verdict. {}", failure)]
            plans[rule] = replace(plans[rule], curves=tuple(filter(None, curves)))
            advance(1)
    return plans, []


def is_fixed(settings: Settings) -> bool:
    """Whether every rule is tested once, on ``max_tested`` people."""
    return settings.affected_rows or settings.max_tested != MOST_TESTED


def is_worth(people: int, before: int) -> bool:
    """Whether a round on so many ``people`` would add enough to one on those ``before``."""
    return people > 1.5 * before


def has_more(plan: Plan[Change]) -> bool:
    """Whether any trial left out some of the people who could have been taken out or put in."""
    return any(test.design and test.design.available > len(test.rows) for test in plan.tests)

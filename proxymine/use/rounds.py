"""Testing each rule on a few people first, and on more only while its verdict is open.

A rule that may be judged three times has a third of its alpha for each, so its bounds hold wherever it stops.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from proxymine.capacity.proxy import Proxy
from proxymine.capacity.results import Capacity
from proxymine.progress import Progress
from proxymine.use.judge import Judge
from proxymine.use.options import MOST_TESTED, UseOptions
from proxymine.use.plan import Plan
from proxymine.use.planner import Planner
from proxymine.use.results import Use
from proxymine.use.verdict import combine

FEW, SOME, MANY, FEWEST = 400, 2000, 5000, 50
"""People changed each way."""
LEADING = 3
"""So many of the near-deterministic findings start with many people, since their figures are the ones quoted."""
LAST_ROUND_ROWS = 60_000


class Schedule:
    """How many people each rule is tested on, in each round. It shrinks to fit the rows that the model may score."""

    def __init__(self, proxies: Sequence[Proxy], options: UseOptions, rows_left: float) -> None:
        heads = [proxy.capacity for proxy in proxies if proxy.capacity.grade == "near-deterministic"]
        leading = sorted(heads, key=lambda rule: (len(rule.parts), -rule.rows))[:LEADING]
        self._fixed = options.affected_rows or options.max_tested != MOST_TESTED

        def rounds(rule: Capacity) -> list[int]:
            if self._fixed:
                return [options.max_tested]
            if rule in leading or rule.origin == "user":
                return [MANY, MOST_TESTED]
            return [FEW, SOME, MOST_TESTED] if rule.grade == "near-deterministic" else [FEW, SOME]

        self.rounds = {rule: rounds(rule) for proxy in proxies for rule in proxy.rules}
        self._room, direct = rows_left / 2, min(options.max_tested, SOME)
        wanted = 2 * sum(min(sizes[0], rule.rows or sizes[0]) for rule, sizes in self.rounds.items()) + 4 * direct
        self._scale = self._least_scale = min(1.0, 0.6 * self._room / wanted)
        self._room -= self._scale * wanted
        self.direct_people = max(int(self._scale * direct), FEWEST)

    def sizes(self, rules: Sequence[Capacity], round: int) -> dict[Capacity, int]:
        """For the rules that go into this round. Those that it could give no more people are left out."""
        wanted = {rule: self.rounds[rule][round] for rule in rules if round < len(self.rounds[rule])}
        if round == 0:
            return {
                rule: max(int(self._scale * min(size, rule.rows or size)), FEWEST) if self._scale < 1 else size
                for rule, size in wanted.items()
            }
        last = [rule for rule, size in wanted.items() if size == MOST_TESTED]
        wanted |= dict.fromkeys(last, min(LAST_ROUND_ROWS // (2 * len(last) or 1), MOST_TESTED))
        rows = 2 * sum(wanted.values())
        scale = min(1.0, max(self._room, 0) / (rows or 1))
        self._room, self._least_scale = self._room - scale * rows, min(self._least_scale, scale)
        return {rule: int(scale * size) for rule, size in wanted.items()}

    def warnings(self) -> Iterator[str]:
        if self._least_scale < 1:
            yield (
                f"To fit --query-budget, some use tests had only {max(self._least_scale, 0.01):.0%} of their usual "
                f"people. That makes their ranges up to {max(self._least_scale, 0.01) ** -0.5:.1f} times as wide."
            )


def run_rounds(
    planner: Planner, schedule: Schedule, ask: Callable[[Iterable[Plan]], Judge], progress: Progress
) -> tuple[dict[Capacity, Plan], dict[Capacity, Use]]:
    """Each rule's last plan, and the verdict of those that could be tested."""
    plans: dict[Capacity, Plan] = {}
    uses: dict[Capacity, Use] = {}
    waiting = list(schedule.rounds)
    for round in range(3):
        sizes = {
            rule: size
            for rule, size in schedule.sizes(waiting, round).items()
            if not round or size > 1.5 * _people(plans[rule])
        }
        with progress.step("Choosing more people" if round else "Choosing comparators", len(sizes)) as advance:
            for rule, size in sizes.items():
                plan = planner.plan(rule, size)
                looks = plans[rule].looks if round else len(schedule.rounds[rule]) if _has_more(plan) else 1
                plans[rule] = replace(plan, looks=looks)
                advance(1)
        judge, tests, waiting = ask(plans.values()), sum(len(plan.tests) for plan in plans.values()), []
        for rule in (rule for rule in sizes if plans[rule].tests):
            verdicts = list(judge.verdicts(plans[rule], tests).values())
            uses[rule] = combine(verdicts)
            if _has_more(plans[rule]) and uses[rule].verdict != "shown" and not all(map(judge.is_settled, verdicts)):
                waiting.append(rule)
        if not waiting:
            break
    return plans, uses


def _people(plan: Plan) -> int:
    return max(len(test.taken_out.change) for test in plan.tests if test.taken_out)


def _has_more(plan: Plan) -> bool:
    return any(test.taken_out.design.available > len(test.taken_out.change) for test in plan.tests if test.taken_out)

"""The capacity half of a run: everything that can be said without a model."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from proxymine.capacity.associations import associate
from proxymine.capacity.bounds import divergence
from proxymine.capacity.census import PEOPLE, overlap
from proxymine.capacity.holdout import confirm
from proxymine.capacity.results import GRADES, Association, CharacteristicSummary
from proxymine.errors import InputError
from proxymine.pipeline.mining import Mined, mine_characteristic
from proxymine.pipeline.scope import Scope, read_rule
from proxymine.pipeline.settings import Settings
from proxymine.progress import Progress
from proxymine.rules.rule import Rule
from proxymine.search import chance
from proxymine.search.results import SearchSummary
from proxymine.use.claim import Claim


class AliasClaim(NamedTuple):
    claim: Claim
    relation: Literal["same", "part"]
    overlap: float


@dataclass(frozen=True)
class Lead:
    """A finding before its use is tested."""

    claim: Claim
    aliases: Sequence[AliasClaim] = ()
    aliases_unlisted: int = 0

    @property
    def claims(self) -> list[Claim]:
        return [self.claim, *(alias.claim for alias in self.aliases)]


@dataclass(frozen=True)
class Discovery:
    leads: Sequence[Lead]
    associations: tuple[Association, ...]
    characteristics: tuple[CharacteristicSummary, ...]
    search: SearchSummary


def discover(scope: Scope, settings: Settings, progress: Progress) -> Discovery:
    given = _read_rules(scope, settings.rules)
    mined = [mine_characteristic(scope, item, settings, progress) for item in scope.characteristics]
    holdout_cost = None
    if settings.correction == "holdout":
        rules = sum(1 + len(family.aliases) for item in mined for family in item.families)
        holdout_cost = math.log(max(rules, 1) / settings.alpha)
    leads = [
        Lead(
            item.claim(family.head, holdout_cost),
            [AliasClaim(item.claim(one.graded, holdout_cost), one.relation, one.overlap) for one in family.aliases],
            family.unlisted,
        )
        for item in mined
        for family in item.families
    ]
    if holdout_cost is not None:
        leads = list(_confirmed(leads, settings.alpha))
    given_cost = math.log(max(len(given), 1) * scope.target_count / settings.alpha)
    for rule in given:
        for item in mined:
            if set(rule.columns).isdisjoint(item.describer.characteristic.columns):
                leads = _with_given_rule(leads, _best_claim(item, rule, given_cost), scope)
    return Discovery(
        leads=leads,
        associations=_associations(scope),
        characteristics=tuple(item.summary(holdout_cost) for item in mined),
        search=SearchSummary(
            columns=tuple(scope.ordinary),
            targets=scope.target_count,
            log10_rules=max(item.correction.log10_rules() for item in mined),
            coverage=tuple(coverage for item in mined for coverage in item.coverage),
            chance=tuple(
                chance.summarise(item.describer.characteristic.name, item.shuffles) for item in mined if item.shuffles
            ),
        ),
    )


def _associations(scope: Scope) -> tuple[Association, ...]:
    store, result = scope.store, []
    for characteristic in scope.characteristics:
        protected = scope.held[characteristic.name], store.column(characteristic.columns[0])
        names = [
            name
            for name, column in scope.table.features.items()
            if name not in (*characteristic.columns, scope.options.id) and not column.skipped
        ]
        found = store.get([store.hold(associate, store.column(name), *protected) for name in names])
        result += sorted(found, key=lambda item: (-item.mutual_information, item.column))
    return tuple(result)


def _confirmed(leads: Sequence[Lead], alpha: float) -> Iterator[Lead]:
    """The leads that the held-out people bear out. An alias that they bear out outlives a lead that they do not."""
    judged = iter(confirm([claim.capacity for lead in leads for claim in lead.claims], alpha))
    for lead in leads:
        head, *others = (replace(claim, capacity=next(judged)) for claim in lead.claims)
        aliases = [alias._replace(claim=claim) for alias, claim in zip(lead.aliases, others, strict=True)]
        aliases = [alias for alias in aliases if alias.claim.capacity.grade != "unsupported"]
        if head.capacity.grade != "unsupported":
            yield Lead(head, aliases, lead.aliases_unlisted)
        else:
            yield from (Lead(alias.claim) for alias in aliases)


def _read_rules(scope: Scope, texts: Sequence[str]) -> list[Rule]:
    rules = {read_rule(scope.store, text): text for text in texts}
    for rule, text in rules.items():
        if not any(set(rule.columns).isdisjoint(item.columns) for item in scope.characteristics):
            raise InputError(f"The rule {text!r} mentions the protected column itself. Write it with other columns.")
    return list(rules)


def _best_claim(mined: Mined, rule: Rule, cost: float) -> Claim:
    """A given rule names no group, so it is listed for the one that it has the best-graded link with."""
    describer = replace(mined.describer, tested=PEOPLE)  # it was not searched for, so needs no holdout
    part_costs = [cost + math.log(len(rule.columns))] * len(rule.columns)

    def merit(claim: Claim) -> tuple[int, bool, float]:
        seen = claim.capacity.sample
        evidence = seen.covered * divergence(seen.exceptions / max(seen.covered, 1), seen.barred / seen.total)
        return -GRADES.index(claim.capacity.grade), claim.capacity.strength > 0, float(evidence)

    return max(
        (Claim(describer.describe(item, rule, cost, part_costs, "user"), item) for item in mined.targets), key=merit
    )


def _with_given_rule(leads: Sequence[Lead], given: Claim, scope: Scope) -> list[Lead]:
    """Add the user's rule, in place of the search's own wording of it if there is one."""
    for index, lead in enumerate(leads):
        found = lead.claim.capacity
        same_claim = lead.claim.target is given.target and found.origin == "search"
        same_columns = set(found.rule.columns) == set(given.capacity.rule.columns)
        if same_claim and same_columns:
            both, either = overlap(scope.store, found.rule, given.capacity.rule)
            if both == either:
                return [*leads[:index], replace(lead, claim=given), *leads[index + 1 :]]
    return [*leads, Lead(given)]

"""Groups the findings into the few causes that a reader counts, and says which rules add nothing to theirs.

A rule is named here by its *place*: its position in the list that ``cluster_rules`` was given.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeAlias

from proxymine.capacity.results import GRADES, CharacteristicSummary
from proxymine.data.names import connected_sets
from proxymine.data.results import Variable
from proxymine.findings.flags import Judged, amber_kind, decisive_direction, flag_for, harmed_groups
from proxymine.record.causes import Cause
from proxymine.record.record import Record, Tested
from proxymine.rules.rule import Scalar
from proxymine.settings.thresholds import MINOR_SHARE, MINOR_SPREADS, SAYS_MORE
from proxymine.use.results import FLAGS, ComputedProxy, DirectTest, Lowered

if TYPE_CHECKING:  # a report gathers the causes of an old record, and must not load the search
    from proxymine.findings.search_result import SearchResult

Searched: TypeAlias = "SearchResult | Record"
"""Either has what is needed of the table: its characteristics, its variables and the settings."""


@dataclass(eq=False)
class Cluster:
    """The rules that will be one cause, with the proxy that the model computes from their columns, if it does."""

    characteristic: CharacteristicSummary
    rules: dict[int, Tested]
    """By place, simplest first."""
    features: set[str]
    computed: ComputedProxy | None = None

    @property
    def simplest(self) -> Tested:
        return next(iter(self.rules.values()))


def cluster_rules(rules: Sequence[Tested], computed: Sequence[ComputedProxy], table: Searched) -> list[Cluster]:
    """Group each characteristic's rules by the variable that they turn on, and add the flagged computed proxies."""
    flagged = [proxy for proxy in computed if flag_for(proxy.grade, proxy.use) != "none"]
    flagged.sort(key=lambda proxy: (FLAGS.index(flag_for(proxy.grade, proxy.use)), -proxy.mutual_information))
    clusters = []
    for characteristic in table.characteristics:
        own = {place: rule for place, rule in enumerate(rules) if rule.protected == characteristic.name}
        found = _by_variable(_simplest_first(own), characteristic, table)
        for proxy in flagged:
            if proxy.protected == characteristic.name:
                found = _with_computed(found, proxy, characteristic, table.data.variables)
        clusters += found
    return clusters


def redundant_rules(clusters: Sequence[Cluster]) -> dict[int, Lowered]:
    """By place, why a rule gets no flag although it would earn one alone. A user's own rule always keeps its flag."""
    sizes = {cluster: max(map(_gap_moved, (*cluster.rules.values(), cluster.computed))) for cluster in clusters}
    reasons: dict[int, Lowered] = {}
    for cluster in clusters:
        beside = [size for other, size in sizes.items() if other.characteristic is cluster.characteristic]
        minor, kept = min(MINOR_SHARE * sum(beside), max(beside), MINOR_SPREADS), list[Tested]()
        for place, rule in ((place, rule) for place, rule in cluster.rules.items() if rule.flag != "none"):
            repeats = any(not _harm_different_groups(simpler, rule, cluster.characteristic) for simpler in kept)
            says_no_more = (cluster.computed and kept) or (repeats and rule.grade != "near-deterministic")
            is_minor = rule.grade == "statistical" and not cluster.computed and _gap_moved(rule) < minor
            if rule.origin == "search" and (says_no_more or is_minor):
                reasons[place] = "says-no-more" if says_no_more else "minor"
            else:
                kept.append(rule)
    return reasons


def make_causes(
    clusters: Sequence[Cluster], findings: Mapping[int, Tested], direct: Sequence[DirectTest], table: Searched
) -> tuple[Cause, ...]:
    """A cause for each cluster and for each protected column that the model uses, most serious first.

    ``findings`` holds the finding that each place became, in the record's order.
    """
    positions = {place: position for position, place in enumerate(findings)}
    causes = [(cause, -1) for cause in _direct_causes(direct, table)]
    for cluster in clusters:
        members = _simplest_first({place: findings[place] for place in cluster.rules})
        cause = _cause(cluster, {positions[place]: rule for place, rule in members.items()}, table.data.variables)
        causes.append((cause, min(members, default=-1)))
    causes.sort(key=lambda pair: (FLAGS.index(pair[0].flag), -(pair[0].people_harmed or 0), pair[1]))
    return tuple(replace(cause, id=f"C{number}") for number, (cause, _) in enumerate(causes, start=1))


def _simplest_first(rules: Mapping[int, Tested]) -> dict[int, Tested]:
    """Sorted by flag, closeness and fewest columns, and then by the gap moved and by what a rule says of the group.

    Where groups were tested one by one, a rule that mixes them has a diluted effect, so the largest effect leads.
    """
    by_group = any(rule.use.harmed_groups for rule in rules.values())

    def key(place: int) -> tuple[float, ...]:
        rule = rules[place]
        plainness = FLAGS.index(rule.flag), min(GRADES.index(rule.grade), 1), len(rule.rule.columns)
        scattered = bool(rule.use.swap and not rule.use.swap.setting)
        effect = abs(rule.use.taken_out.effect.value) if by_group and rule.use.taken_out else 0
        directness = -float(f"{effect:.2g}"), by_group and rule.link == "never"
        says = -round(rule.mutual_information, 12), sum(len(condition.words) for condition in rule.conditions)
        return *plainness, scattered, -round(_gap_moved(rule), 9), *directness, *says

    return {place: rules[place] for place in sorted(rules, key=key)}


def _criterion(rule: Tested) -> Sequence[str]:
    """The rule's columns that the model applies, with the one that matters most first."""
    use = rule.use
    names = use.applied.columns if use.applied else use.criterion
    effects = {condition.column: abs(condition.effect) for condition in use.single_conditions}
    strengths = {part.column: part.strength for part in rule.parts}
    return sorted(names or rule.rule.columns, key=lambda name: (-effects.get(name, 0), -strengths.get(name, 0)))


def _by_variable(rules: Mapping[int, Tested], characteristic: CharacteristicSummary, table: Searched) -> list[Cluster]:
    """A cluster for each variable. Related variables share one, unless their rules harm different people."""
    variables = _tied_features(list(rules.values()), table)
    clusters: list[Cluster] = []
    for place, rule in rules.items():
        if red := next((cluster for cluster in clusters if _repeats_red_effect(rule, cluster)), None):
            red.rules[place] = rule
            continue
        features = set(next(variable for variable in variables if _criterion(rule)[0] in variable))
        related = features.union(*(names for names in characteristic.related if features.intersection(names)))
        fitting = [cluster for cluster in clusters if cluster.features & features] or [
            cluster
            for cluster in clusters
            if cluster.features & related and not _harm_different_groups(cluster.simplest, rule, characteristic)
        ]
        fitting = [cluster for cluster in fitting if not _in_different_settings(cluster.simplest, rule)]
        if fitting:
            fitting[0].rules[place] = rule
            fitting[0].features |= features
        else:
            clusters.append(Cluster(characteristic, {place: rule}, features))
    return clusters


def _in_different_settings(first: Tested, second: Tested) -> bool:
    """Whether both are about words, which fill different places in a text: names are not skills."""
    if not (first.use.swap and second.use.swap):
        return False
    settings = {first.use.swap.setting, second.use.swap.setting}
    return None not in settings and len(settings) > 1 and second.flag != "none"


def _tied_features(rules: Sequence[Tested], table: Searched) -> Sequence[Sequence[str]]:
    """Sets of features that are one variable in the table, or that are a flagged proxy only when taken together."""
    weak, variables = table.settings.statistical_bound, table.data.variables
    flagged = [rule for rule in rules if rule.flag != "none"]
    together = [_criterion(rule) for rule in flagged if all(part.strength < weak for part in rule.parts)]
    fixed = {*(characteristic.name for characteristic in table.characteristics), *table.settings.context}
    tied = [[name for name in _features(variable.tied, variables) if name not in fixed] for variable in variables]
    return connected_sets((_criterion(rule)[0] for rule in rules), (*together, *tied))


def _repeats_red_effect(rule: Tested, cluster: Cluster) -> bool:
    """Whether a statistical rule changes a red cluster's variable beside its own, and so counts that effect again."""
    if rule.grade != "statistical" or cluster.simplest.flag != "red":
        return False
    shares_variable = not cluster.features.isdisjoint(_criterion(rule)[1:])
    return shares_variable and not _harm_different_groups(cluster.simplest, rule, cluster.characteristic)


def _with_computed(
    clusters: list[Cluster], proxy: ComputedProxy, characteristic: CharacteristicSummary, variables: Sequence[Variable]
) -> list[Cluster]:
    """The clusters with one for the computed proxy, unless a rule on its columns says as much about the group."""
    features, rank = set(_features(proxy.columns, variables)), FLAGS.index(flag_for(proxy.grade, proxy.use))
    sharing = [cluster for cluster in clusters if cluster.features & features]
    for cluster in sharing:
        rivals = (rule for rule in cluster.rules.values() if FLAGS.index(rule.flag) <= rank)
        information = (rule.mutual_information * (SAYS_MORE if len(rule.parts) == 1 else 1) for rule in rivals)
        if cluster.computed or max(information, default=0) >= proxy.mutual_information:
            return clusters
    # A level that only one group holds is a cause of its own. A cut on a number is a slice of this one.
    absorbed = [
        cluster for cluster in sharing if FLAGS.index(cluster.simplest.flag) >= rank and not _is_level(cluster.simplest)
    ]
    rules = _simplest_first({place: rule for cluster in absorbed for place, rule in cluster.rules.items()})
    others = [cluster for cluster in clusters if cluster not in absorbed]
    return [Cluster(characteristic, rules, features, proxy), *others]


def _is_level(rule: Tested) -> bool:
    """Whether it is a close proxy made of one column's levels or words, with no cut on a number."""
    plain = all(
        condition.op in ("==", "in", "among", "missing") or condition.words for condition in rule.rule.conditions
    )
    return plain and len(rule.rule.columns) == 1 and rule.grade == "near-deterministic"


def _harm_different_groups(first: Tested, second: Tested, characteristic: CharacteristicSummary) -> bool:
    """Whether both are shown to harm someone, and no group is harmed by both."""
    by_first, by_second = (set(harmed_groups(rule, characteristic)) for rule in (first, second))
    return bool(by_first and by_second and by_first.isdisjoint(by_second))


def _gap_moved(proxy: Tested | ComputedProxy | None) -> float:
    """How far a used computed proxy or statistical rule sets the sides' scores apart, in standard deviations."""
    if not proxy or proxy.use.verdict != "shown" or (isinstance(proxy, Tested) and proxy.grade != "statistical"):
        return 0.0
    tests = [test for test in (proxy.use.taken_out, proxy.use.put_in) if test]
    return proxy.contingency.apart * max(abs(test.effect_in_spreads or 0) for test in tests)


def _cause(cluster: Cluster, findings: Mapping[int, Tested], variables: Sequence[Variable]) -> Cause:
    """The cluster as a cause without a number. ``findings`` are its own, simplest first, by position in the record."""
    characteristic, members = cluster.characteristic, list(findings.values())
    leading: Sequence[Judged]
    if proxy := cluster.computed:
        flag, leading, columns = flag_for(proxy.grade, proxy.use), [proxy], proxy.columns
        held_out = proxy.rows + proxy.contingency.uncovered_group + proxy.contingency.uncovered_others
        people = _people_harmed(proxy, characteristic, characteristic.people / held_out)
    else:
        flag = members[0].flag
        leading = rules = [rule for rule in members if rule.flag == flag != "none"] or members[:1]
        columns = _columns([name for rule in rules for name in _criterion(rule)], variables)
        people = max(filter(None, (_people_harmed(rule, characteristic) for rule in rules)), default=None)
    harmed = (group for judged in leading if flag != "none" for group in harmed_groups(judged, characteristic))
    return Cause(
        id="",
        protected=characteristic.name,
        columns=columns,
        kind="computed" if proxy else "rule",
        flag=flag,
        amber=amber_kind(flag, leading[0].grade, leading[0].use),
        harmed=tuple(dict.fromkeys(harmed)),
        people_harmed=people if flag != "none" else None,
        findings=tuple(findings),
        computed=proxy,
    )


def _direct_causes(direct: Sequence[DirectTest], table: Searched) -> Iterator[Cause]:
    """A cause without a number for each protected column that is flagged. Its tests come most serious first."""
    flagged = [test for test in direct if flag_for(test.grade, test.use) != "none"]
    characteristics = {characteristic.name: characteristic for characteristic in table.characteristics}
    for name in dict.fromkeys(test.protected for test in flagged):
        tests = [test for test in flagged if test.protected == name]
        penalised: list[Scalar] = [test.group for test in tests if test.use.harmed == "group"]
        worst, taken_out = tests[0], tests[0].use.taken_out
        flag = flag_for(worst.grade, worst.use)
        yield Cause(
            id="",
            protected=name,
            columns=_columns([name], table.data.variables),
            kind="input",
            flag=flag,
            amber=amber_kind(flag, worst.grade, worst.use),
            harmed=tuple(penalised or harmed_groups(worst, characteristics.get(name))),
            people_harmed=_losing(worst, taken_out.available) if worst.use.harmed and taken_out else None,
            findings=(),
        )


def _people_harmed(
    proxy: Tested | ComputedProxy, characteristic: CharacteristicSummary, scale: float = 1
) -> int | None:
    """How many lose by it, of those who would be on the other side of the criterion at the other group's rate."""
    if not proxy.use.harmed:
        return None
    cells = proxy.contingency
    sizes = cells.covered_group + cells.uncovered_group, cells.covered_others + cells.uncovered_others
    if (losing := proxy.use.harmed_groups) and not (proxy.use.taken_out and proxy.use.taken_out.decisions):
        scale *= sum(group.rows for group in characteristic.groups if group.name in losing) / sizes[1]
    return _losing(proxy, scale * cells.apart * sizes[proxy.use.harmed == "others"])


def _losing(judged: Judged, people: float) -> int:
    """How many of so many people lose the decision, at the rate in its test. Without decisions, all of them."""
    test = decisive_direction(judged)
    return round(people * (abs(test.decisions.net_share.value) if test and test.decisions else 1))


def _features(columns: Sequence[str], variables: Sequence[Variable]) -> list[str]:
    """The columns, with each one-hot dummy replaced by the name of its variable."""
    one_hot = {name: variable.name for variable in variables if variable.kind == "one-hot" for name in variable.columns}
    return list(dict.fromkeys(one_hot.get(name, name) for name in columns))


def _columns(features: Sequence[str], variables: Sequence[Variable]) -> tuple[str, ...]:
    """The features, with each one-hot variable replaced by its dummies."""
    dummies = {variable.name: variable.columns for variable in variables if variable.kind == "one-hot"}
    return tuple(dict.fromkeys(column for name in features for column in dummies.get(name, (name,))))

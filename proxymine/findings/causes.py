"""Gathers findings into the few causes that a reader counts, and leaves a flag only on the rules that add to one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from proxymine.capacity.results import GRADES, CharacteristicSummary
from proxymine.data.results import Variable
from proxymine.data.variables.joined import joined
from proxymine.findings.flags import Judged, flag_for, harmed_groups, telling_direction
from proxymine.record.causes import Cause
from proxymine.record.record import Finding
from proxymine.rules.rule import Scalar
from proxymine.settings.declared import Settings
from proxymine.settings.thresholds import MINOR_SHARE, MINOR_SPREADS, SAYS_MORE
from proxymine.use.results import FLAGS, ComputedProxy, DirectTest, Lowered


@dataclass(frozen=True)
class Backdrop:
    """What grouping needs to know of the table."""

    characteristics: Sequence[CharacteristicSummary]
    variables: Sequence[Variable]
    settings: Settings


@dataclass
class _Story:
    findings: list[Finding]
    """Simplest first."""
    names: set[str] = field(default_factory=set)
    computed: ComputedProxy | None = None


def gather_causes(
    found: Sequence[Finding],
    computed: Sequence[ComputedProxy],
    direct: Sequence[DirectTest],
    backdrop: Backdrop,
    *,
    lower: bool = True,
) -> tuple[list[Finding], list[Cause]]:
    """The findings in their order, with some flags lowered, and the causes, which are not yet numbered."""
    findings, places = list(found), {finding.id: place for place, finding in enumerate(found)}
    causes = list(_inputs(direct, backdrop))
    for characteristic in backdrop.characteristics:
        own = sorted((one for one in findings if one.protected == characteristic.name), key=_simplest)
        stories = _stories(own, characteristic, backdrop)
        for proxy in sorted(computed, key=lambda one: (FLAGS.index(flag_for(one)), -one.mutual_information)):
            if proxy.protected == characteristic.name and flag_for(proxy) != "none":
                stories = _with_computed(stories, proxy, backdrop.variables)
        sizes = [_size(story) for story in stories]
        minor = min(MINOR_SHARE * sum(sizes), max(sizes, default=0), MINOR_SPREADS)
        for story in stories:
            if lower:
                story.findings = sorted(_lowered(story, minor, characteristic), key=_simplest)
            for finding in story.findings:
                findings[places[finding.id]] = finding
            causes.append(_cause(story, characteristic, places, backdrop.variables))
    causes.sort(
        key=lambda cause: (FLAGS.index(cause.flag), -(cause.people_harmed or 0), min(cause.findings, default=-1))
    )
    return findings, causes


def _simplest(finding: Finding) -> tuple[float, ...]:
    close = min(GRADES.index(finding.grade), 1)
    merit = round(_gap_moved(finding), 9), round(finding.mutual_information, 12)
    return FLAGS.index(finding.flag), close, len(finding.rule.columns), -merit[0], -merit[1]


def _criterion(finding: Finding) -> Sequence[str]:
    """The columns that the model applies, with the one that matters most first."""
    use = finding.use
    names = use.applied.columns if use.applied else use.criterion
    effects = {one.column: abs(one.effect) for one in use.single_conditions}
    strengths = {part.column: part.strength for part in finding.parts}
    return sorted(names or finding.rule.columns, key=lambda name: (-effects.get(name, 0), -strengths.get(name, 0)))


def _stories(findings: Sequence[Finding], characteristic: CharacteristicSummary, backdrop: Backdrop) -> list[_Story]:
    """One for each variable. Related ones share a story, unless they harm different people."""
    weak = backdrop.settings.statistical_bound
    together = [
        _criterion(one) for one in findings if one.flag != "none" and all(part.strength < weak for part in one.parts)
    ]
    fixed, found = {*(one.name for one in backdrop.characteristics), *backdrop.settings.context}, backdrop.variables
    tied = [[name for name in _features((one.name, *one.columns), found) if name not in fixed] for one in found]
    variables = joined((_criterion(one)[0] for one in findings), (*together, *tied))
    stories: list[_Story] = []
    for finding in findings:
        names = set(next(one for one in variables if _criterion(finding)[0] in one))
        if red := next((story for story in stories if _borrows_from(finding, story, characteristic)), None):
            red.findings.append(finding)
            continue
        kin = names.union(*(one for one in characteristic.related if names.intersection(one)))
        same = (story for story in stories if story.names & names)
        alike = (s for s in stories if s.names & kin and not _harm_others(s.findings[0], finding, characteristic))
        if (story := next(same, None) or next(alike, None)) is None:
            stories.append(story := _Story([]))
        story.findings.append(finding)
        story.names |= names
    return stories


def _borrows_from(finding: Finding, story: _Story, characteristic: CharacteristicSummary) -> bool:
    """A statistical rule that changes a red cause's variable along with another counts that cause's effect again."""
    lead, others = story.findings[0], _criterion(finding)[1:]
    borrows = finding.grade == "statistical" and lead.flag == "red" and not story.names.isdisjoint(others)
    return borrows and not _harm_others(lead, finding, characteristic)


def _with_computed(stories: list[_Story], proxy: ComputedProxy, variables: Sequence[Variable]) -> list[_Story]:
    names, rank = set(_features(proxy.columns, variables)), FLAGS.index(flag_for(proxy))
    sharing = [story for story in stories if story.names & names]
    for story in sharing:
        rivals = (one for one in story.findings if FLAGS.index(one.flag) <= rank)
        told = (one.mutual_information * (SAYS_MORE if len(one.parts) == 1 else 1) for one in rivals)
        if story.computed or max(told, default=0) >= proxy.mutual_information:
            return stories
    # A level that only one group holds is a story of its own. A cut on a number is a slice of this one.
    parts = [one for one in sharing if FLAGS.index(one.findings[0].flag) >= rank and not _is_level(one.findings[0])]
    findings = sorted((finding for story in parts for finding in story.findings), key=_simplest)
    return [_Story(findings, names, proxy), *(story for story in stories if story not in parts)]


def _is_level(finding: Finding) -> bool:
    plain = all(condition.op in ("==", "in", "among", "missing", "contains") for condition in finding.rule.conditions)
    return plain and len(finding.rule.columns) == 1 and finding.grade == "near-deterministic"


def _lowered(story: _Story, minor: float, characteristic: CharacteristicSummary) -> Iterator[Finding]:
    flagged: list[Finding] = []
    for finding in story.findings:
        why: Lowered | None = None
        if finding.flag != "none" and finding.origin == "search":
            repeats = any(not _harm_others(one, finding, characteristic) for one in flagged)
            if (story.computed and flagged) or (repeats and finding.grade != "near-deterministic"):
                why = "says-no-more"
            elif finding.grade == "statistical" and not story.computed:
                why = "minor" if _gap_moved(finding) < minor or finding.use.basis == "noise" else None
        if why:
            aliases = tuple(replace(alias, flag="none") for alias in finding.aliases)
            finding = replace(finding, flag="none", lowered=why, aliases=aliases)
        elif finding.flag != "none":
            flagged.append(finding)
        yield finding


def _size(story: _Story) -> float:
    return max([*map(_gap_moved, story.findings), _moved(story.computed) if story.computed else 0.0])


def _gap_moved(finding: Finding) -> float:
    return _moved(finding) if finding.grade == "statistical" else 0.0


def _moved(tested: Finding | ComputedProxy) -> float:
    """How far a proxy that the model uses sets the two sides apart, in standard deviations of the score."""
    tests = [test for test in (tested.use.taken_out, tested.use.put_in) if test]
    if tested.use.verdict != "shown":
        return 0.0
    return tested.contingency.apart * max(abs(test.effect_in_spreads or 0) for test in tests)


def _harm_others(first: Finding, second: Finding, characteristic: CharacteristicSummary) -> bool:
    one, other = (set(harmed_groups(finding, characteristic)) for finding in (first, second))
    return bool(one and other and one.isdisjoint(other))


def _cause(
    story: _Story, characteristic: CharacteristicSummary, places: Mapping[str, int], variables: Sequence[Variable]
) -> Cause:
    if proxy := story.computed:
        flag, leading, columns = flag_for(proxy), [proxy], proxy.columns
        held_out = proxy.rows + proxy.contingency.uncovered_group + proxy.contingency.uncovered_others
        people = _people_harmed(proxy, characteristic.people / held_out)
    else:
        flag = story.findings[0].flag
        rules = [one for one in story.findings if one.flag == flag != "none"] or story.findings[:1]
        leading, columns = [*rules], _columns([name for one in rules for name in _criterion(one)], variables)  # type: ignore[list-item]
        people = max(filter(None, map(_people_harmed, rules)), default=None)
    harmed = (group for one in leading if flag != "none" for group in harmed_groups(one, characteristic))
    return Cause(
        id="",
        protected=characteristic.name,
        columns=columns,
        kind="computed" if proxy else "rule",
        flag=flag,
        harmed=tuple(dict.fromkeys(harmed)),
        people_harmed=people if flag != "none" else None,
        findings=tuple(places[finding.id] for finding in story.findings),
        computed=proxy,
    )


def _inputs(direct: Sequence[DirectTest], backdrop: Backdrop) -> Iterator[Cause]:
    """A protected column that the model reads needs no proxy. Its tests come most serious first."""
    tests = [test for test in direct if flag_for(test) != "none"]
    for name in dict.fromkeys(test.protected for test in tests):
        own = [test for test in tests if test.protected == name]
        characteristic = next((one for one in backdrop.characteristics if one.name == name), None)
        penalised: list[Scalar] = [test.group for test in own if test.use.harmed == "group"]
        tested = own[0].use.taken_out
        yield Cause(
            id="",
            protected=name,
            columns=_columns([name], backdrop.variables),
            kind="input",
            flag=flag_for(own[0]),
            harmed=tuple(penalised or harmed_groups(own[0], characteristic)),
            people_harmed=_losing(own[0], tested.available) if own[0].use.harmed and tested else None,
            findings=(),
        )


def _people_harmed(tested: Finding | ComputedProxy, scale: float = 1) -> int | None:
    """Of those who would be on the other side of the criterion at the other group's rate."""
    if not tested.use.harmed:
        return None
    cells = tested.contingency
    sizes = cells.covered_group + cells.uncovered_group, cells.covered_others + cells.uncovered_others
    return _losing(tested, scale * cells.apart * sizes[tested.use.harmed == "others"])


def _losing(tested: Judged, people: float) -> int:
    test = telling_direction(tested)
    return round(people * (abs(test.decisions.net_share.value) if test and test.decisions else 1))


def _features(columns: Sequence[str], variables: Sequence[Variable]) -> list[str]:
    one_hot = {name: one.name for one in variables if one.kind == "one-hot" for name in one.columns}
    return list(dict.fromkeys(one_hot.get(name, name) for name in columns))


def _columns(features: Sequence[str], variables: Sequence[Variable]) -> tuple[str, ...]:
    dummies = {one.name: one.columns for one in variables if one.kind == "one-hot"}
    return tuple(dict.fromkeys(column for name in features for column in dummies.get(name, (name,))))

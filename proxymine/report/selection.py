"""Which causes, findings and tests a report shows, and in what order.

A cause is a set of findings that tell one story, and an alias is another rule for nearly the same people. A link is a
rule's tie to a protected group. A comparator is what people are given in place of the criterion, in a test.
"""

from collections.abc import Iterable

from proxymine.capacity.results import Capacity, Prediction
from proxymine.data.results import ColumnSummary
from proxymine.findings.flags import is_penalty
from proxymine.harm.results import Disparity
from proxymine.record.causes import Cause
from proxymine.record.record import Alias, Finding, Record
from proxymine.report.disclosure import FEWEST_PEOPLE
from proxymine.report.gaps import column_named, is_established, leading_gaps, variable_names
from proxymine.report.phrases import distinct, group_label, relabelled, replacement
from proxymine.rules.rule import Rule
from proxymine.use.results import AtThreshold, ComputedProxy, Direction, DirectTest, Use, Variation

MUCH = 0.1
"""Of a gap."""
_PLACEBOS = {
    "same-side": "Placebo: a like change, on the same side",
    "replaced": "The word against a meaningless one",
    "added": "A meaningless word against none",
}


def is_close(rule: Capacity | ComputedProxy) -> bool:
    """The link has almost no exceptions, whether or not enough records confirm it."""
    return rule.grade in ("near-deterministic", "too-few-rows")


def is_loose(rule: Capacity | ComputedProxy) -> bool:
    """The link is confirmed, though it earns no grade."""
    return rule.grade == "unsupported" and rule.strength_bound > 0


def is_supported(rule: Capacity | ComputedProxy) -> bool:
    return rule.grade != "unsupported" or is_loose(rule)


def is_unsettled(use: Use) -> bool:
    """Whether it is open that the model uses the criterion at all."""
    return use.inconclusive and use.verdict == "not-shown" and not use.responds


def in_full(record: Record, most: int = 6) -> list[Finding]:
    """The findings to print in full: the simplest rule of each red cause or, with none, the most serious finding."""
    leading = [cause.findings[0] for cause in record.causes if cause.findings and cause.flag == "red"]
    serious = [
        finding for finding in record.findings if finding.flag != "none" or finding.grade == "near-deterministic"
    ]
    return [record.findings[place] for place in sorted(leading[:most])] or serious[:1]


def in_schedule(record: Record, most: int = 30) -> list[Finding]:
    """The findings for brief entries: the other flagged ones, up to ``most``, and all that the user gave."""
    wanted = (finding for finding in record.findings if finding.flag != "none" or finding.origin == "user")
    kept = (finding for place, finding in enumerate(wanted) if place < most or finding.origin == "user")
    full = in_full(record)
    return [finding for finding in kept if finding not in full]


def stated_findings(record: Record) -> list[Finding]:
    """The unflagged findings that page one states: the user's own, and others only if there is no more to say."""
    own = [finding for finding in record.findings if finding.origin == "user" and finding.flag == "none"]
    if any(cause.flag != "none" for cause in record.causes) or (record.disparity and not record.use):
        return own[:2]
    first_on_its_columns: dict[tuple[str, ...], Finding] = {}
    outcome = column_named(record.settings.on_record, record)
    others = (finding for finding in record.findings if finding not in own and not restates(finding, outcome, record))
    for finding in sorted(others, key=lambda finding: (len(finding.rule.columns), -finding.mutual_information)):
        first_on_its_columns.setdefault(finding.rule.columns, finding)
    return [*own, *first_on_its_columns.values()][:3]


def restates(rule: Finding | ComputedProxy, column: str | None, record: Record) -> bool:
    """Whether the rule is on one column, which decides that ``column``, as a score does its bands."""
    deciding = {
        name
        for variable in record.data.variables
        if variable.kind != "formula" and column in (variable.columns if variable.kind == "linked" else [variable.name])
        for name in variable.columns
    }
    return isinstance(rule, Finding) and len(rule.rule.columns) == 1 and rule.rule.columns[0] in deciding


def for_claimant(record: Record, most: int = 12) -> list[Finding]:
    """Every flagged criterion that was tested on the claimant, whichever way it cuts, then the others by size."""
    tested = {finding: case for finding in record.findings if (case := finding.use.claimant)}
    first = [finding for finding in tested if finding.flag != "none"]
    others = sorted(
        (finding for finding in tested if finding.flag == "none"),
        key=lambda finding: -abs(tested[finding].disadvantage),
    )
    return first + others[: max(most - len(first), 0)]


def used_first(finding: Finding) -> list[Alias]:
    """The finding's aliases, with those that the model uses first."""
    return sorted(finding.aliases, key=lambda alias: (alias.use.verdict != "shown", alias.use.verdict != "mixed"))


def direct_tests(record: Record, verdict: str) -> list[DirectTest]:
    return [test for test in (record.use.direct if record.use else ()) if test.use.verdict == verdict]


def shortest_rules(record: Record) -> list[int | None]:
    """For each group and link, the fewest people whom a rule had to cover. None if the table is too small."""
    return [size.shortest_rule for c in record.characteristics for group in c.groups for size in group.sensitivity]


def context_columns(use: Use) -> list[str]:
    return [role.column for role in use.roles if role.role == "context"]


def directions(use: Use, taken_out: str, put_in: str) -> list[tuple[str, Direction]]:
    """Whichever of the two tests were made on enough people to be given, each with the label given for it."""
    tests = ((taken_out, use.taken_out), (put_in, use.put_in))
    return [(label, test) for label, test in tests if test and test.people >= FEWEST_PEOPLE]


def variations(use: Use) -> list[tuple[str, Variation]]:
    """Every comparison besides the two tests that was made on enough people to be given, each with its label."""
    labelled = [(f"Against {replacement(other.text)}", other) for other in use.alternatives if not other.placebo]
    labelled += [(_PLACEBOS[other.placebo], other) for other in use.alternatives if other.placebo]
    labelled += [
        (f"Changing {relabelled(other.text, [other.column or other.text])}", other) for other in use.single_conditions
    ]
    labelled += [("The same change, outside the context", use.outside_context)] if use.outside_context else []
    return [(label, other) for label, other in labelled if other.people >= FEWEST_PEOPLE]


def effects_tried(use: Use) -> list[tuple[Direction | Variation, float]]:
    """Each test and each other comparator, with its effect."""
    tests = [(test, test.effect.value) for test in (use.taken_out, use.put_in) if test]
    return [*tests, *((other, other.effect) for other in use.alternatives if not other.placebo)]


def reversals(finding: Finding) -> list[tuple[Direction | Variation, float]]:
    """The tests and comparators under which a harm that was shown turns into a gain, the largest first."""
    sign = -1 if is_penalty(finding) else 1
    opposite = [pair for pair in effects_tried(finding.use) if finding.use.harmed and sign * pair[1] < 0]
    return sorted(opposite, key=lambda pair: sign * pair[1])


def thresholds(use: Use) -> list[AtThreshold]:
    """Each threshold at which either test was counted, from the lowest."""
    cuts = {cut.threshold: cut for test in (use.taken_out, use.put_in) if test for cut in test.thresholds}
    return [cuts[at] for at in sorted(cuts)]


def condition_on(finding: Finding, column: str) -> Rule:
    """The part of a finding's rule that is on this column, which may be a variable or one of the table's own."""
    return (finding.rule if column in finding.rule.columns else Rule(finding.conditions)).on(column)


def learners(predictions: Iterable[Prediction]) -> list[tuple[str, int]]:
    return distinct((entry.learner, entry.folds) for entry in predictions)


def diffuse_groups(predictions: Iterable[Prediction]) -> list[str]:
    return [group_label(entry.protected, entry.group) for entry in predictions if entry.diffuse]


def complete_searches(record: Record, protected: str) -> list[tuple[int, int]]:
    """The depth and the number of conditions of each exhaustive search that ran to its end."""
    spaces = [run.exhausted for run in (record.search.coverage if record.search else ()) if run.protected == protected]
    return distinct((space.depth, len(space.conditions)) for space in spaces if space and space.complete)


def described_columns(record: Record, plain: int = 60) -> list[ColumnSummary]:
    """The first columns, and any later one about which there is something to say."""
    return [
        column
        for place, column in enumerate(record.data.columns)
        if place < plain or column.notes or column.name in record.settings.ignore or (column.skipped and record.search)
    ]


def flagged_causes(record: Record) -> list[Cause]:
    """The flagged causes in the reader's order: direct use, what carries the leading gap, other red flags, the rest."""
    lead = next(iter(leading_gaps(record)), None)

    def order(cause: Cause) -> tuple[bool, float, bool, bool]:
        share = _share_carried(cause, lead) if lead and carries(cause, lead, record) else 0
        return cause.kind != "input", -share, cause.flag != "red", bool(lead and cause.protected != lead.protected)

    flagged = [cause for cause in record.causes if cause.flag != "none"]
    return sorted(flagged, key=lambda cause: (not _is_large(cause, record), *order(cause)))


def stated_causes(record: Record) -> list[Cause]:
    """The causes for page one: all the flagged but small amber ones or, if that leaves none, the first two."""
    flagged = flagged_causes(record)
    return [cause for cause in flagged if _is_large(cause, record)] or flagged[:2]


def _is_large(cause: Cause, record: Record) -> bool:
    """Whether it is red, direct or untested, or carries much of some gap."""
    untested = record.use is None or cause.kind == "input"
    return untested or cause.flag == "red" or any(carries(cause, gap, record) for gap in leading_gaps(record))


def carries(cause: Cause, lead: Disparity, record: Record) -> bool:
    """Whether it harms the side that is behind, and its columns carry much of that gap."""
    harms = lead.behind in cause.harmed and (lead.ahead not in cause.harmed or cause.flag == "red")
    harms = harms and is_established(lead, record) and cause.protected == lead.protected
    return harms and (not lead.drivers or _share_carried(cause, lead) >= MUCH)


def _share_carried(cause: Cause, gap: Disparity) -> float:
    return sum(driver.part for driver in gap.drivers if set(driver.columns) & set(cause.columns)) / (gap.gap or 1)


def findings_of(cause: Cause, record: Record) -> list[Finding]:
    return [record.findings[place] for place in cause.findings]


def lead_of(cause: Cause, record: Record) -> ComputedProxy | Finding | None:
    """What stands for the cause: its computed proxy or its simplest rule. A protected column has neither."""
    return cause.computed or next(iter(findings_of(cause, record)), None)


def computed_from(proxy: ComputedProxy, record: Record) -> str:
    """The proxy's formula, or else its columns."""
    return relabelled(proxy.formula, proxy.columns) if proxy.formula else variable_names(proxy.columns, record)


def runs_against(gap: Disparity, cause: Cause, record: Record) -> bool:
    """Whether the cause harms the side that fares better, and not the other."""
    harms_ahead = cause.protected == gap.protected and gap.ahead in cause.harmed and gap.behind not in cause.harmed
    return harms_ahead and is_established(gap, record)

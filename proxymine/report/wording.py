"""The sentences that sum up a finding or a run. The report and the terminal share them."""

from collections import Counter

from proxymine.capacity.results import Capacity, Grade
from proxymine.record.record import Record, Tested
from proxymine.report.blurred import Coarse, Hidden, Rounded, Withheld
from proxymine.report.numbers import amount, count, is_one, share
from proxymine.report.phrases import criterion, group_name, in_words, listed, message, names, replacement, shown, side
from proxymine.use.results import Direction, DirectTest, Use

GRADE_NAMES: dict[Grade, str] = {
    "near-deterministic": "Near-deterministic",
    "too-few-rows": "Too few rows",
    "statistical": "Statistical",
    "unsupported": "Unsupported",
}
VERDICT_NAMES = {"shown": "Shown", "mixed": "Mixed", "not-shown": "Not shown", "not-tested": "Not tested"}
_RESERVATIONS: dict[Grade, str] = {
    "too-few-rows": "; that is too few records to confirm so close a link",
    "statistical": "; this link is only statistical",
}
LOOSE = "Linked, below the grades"
BELOW, SIZE_UNSETTLED = "Used, below materiality", "Used, size unsettled"


def headline(finding: Tested, record: Record | None = None) -> str:
    """The criterion and its counts, then what the model does with it if that was tested.

    With the record, the far side of the line is named. ``suppressed`` hides the small counts of both.
    """
    return f"{link_sentence(finding, record)} {use_sentence(finding, record)}".rstrip()


def verdict(record: Record) -> str:
    """The whole run: direct use if there is any, then what was found, and why that clears nothing."""
    tests = record.use.direct if record.use else ()
    for wanted, words in (("shown", "uses {} itself, with no need of a proxy"), ("mixed", "responds to {} itself")):
        if used := list(dict.fromkeys(test.protected for test in tests if test.use.verdict == wanted)):
            return f"The model {words.format(names(used, most=4))}. {_proxies(record)}"
    return _proxies(record)


def direct_sentence(test: DirectTest, record: Record) -> str:
    """Only for a test whose use is shown."""
    penalty = test.use.harmed == "group"
    direction = _telling_direction(test.use, penalty)
    subject = f"being recorded as {group_name(test.protected, test.group, brief=True)}"
    size = ""
    if direction:
        size = f": among {count(direction.people, 'person', 'people')} tested, {_consequence(direction, subject)}"
    return (
        f"Changing {shown(test.protected, brief=True)} and nothing else changes the model’s answer, to the "
        f"disadvantage of {side(test, record, inside=penalty)}{size}. {caution(test.use)}"
    ).rstrip()


def is_unsettled(use: Use) -> bool:
    """Whether it is open that the model uses the criterion at all."""
    return use.inconclusive and use.verdict == "not-shown" and not use.responds


def slight_use(use: Use) -> str:
    """How much a model uses a criterion to which it responds, when use is not shown."""
    if use.inconclusive:
        return "but the test could not settle whether by as much as the materiality setting"
    return "but by less than the materiality setting"


def reason(use: Use) -> str:
    return message(use.reason) + (" Use is not ruled out." if use.inconclusive and not use.responds else "")


def caution(use: Use) -> str:
    if not use.broken:
        return ""
    return f"Caution: the changed rows break a relation with {names(use.broken, most=2)}; declare it with --linked."


def _proxies(record: Record) -> str:
    if record.use is None:
        return f"{_found(record)} {_why_untested(record)}"
    flags = Counter(finding.flag for finding in record.findings)
    if flags["red"]:
        amber = f"; it also raised {count(flags['amber'], 'amber flag')}" if flags["amber"] else ""
        proxies = "a criterion that is" if flags["red"] == 1 else "criteria that are"
        tied = names(list(dict.fromkeys(f.protected for f in record.findings if f.flag == "red")), "or", most=4)
        return (
            f"The audit raised {count(flags['red'], 'red flag')}, where the model uses {proxies} almost inseparable "
            f"from {tied}{amber}. A flag is evidence that calls for an explanation, and there may be proxies that "
            "this search did not find."
        )
    if flags["amber"]:
        found = f"The audit raised no red flag, but {count(flags['amber'], 'amber flag')} to follow up."
    elif _supported(record):
        found = f"{_found(record).removesuffix('.')}, and raised no flag."
    else:
        found = _found(record)
    slight = Counter(slight_use(finding.use) for finding in record.findings if finding.use.responds)
    for size, number in slight.items():
        criteria = count(number, "unflagged criterion", "unflagged criteria")
        found = f"{found.removesuffix('.')}; the model uses {criteria}, {size}."
    if unsettled := sum(is_unsettled(finding.use) for finding in record.findings):
        found = f"{found.removesuffix('.')}; the test of use was inconclusive for {count(unsettled, 'finding')}."
    return f"{found} This does not clear the model, which may rely on proxies or columns that the audit did not reach."


def link_sentence(rule: Capacity, record: Record | None = None) -> str:
    cells, clause = rule.contingency, criterion(rule.rule, brief=True)
    if not rule.rows:
        return f"There is no record where {clause}."
    inside = cells.covered_group
    if not inside or not cells.covered_others:
        many = "all" if inside else "none"
    elif isinstance(rule.exceptions, Hidden) and rule.grade in ("near-deterministic", "too-few-rows"):
        many = "all or nearly all" if rule.link == "only" else f"{inside}"
    elif rule.grade in ("near-deterministic", "too-few-rows"):
        many = f"all but {rule.exceptions:,}" if rule.link == "only" else f"only {inside:,}"
    else:
        many = f"{inside:,} ({share(inside, rule.rows)})"
    total = rule.rows + cells.uncovered_group + cells.uncovered_others
    the = "" if isinstance(rule.rows, Hidden | Rounded) else "the "
    verb = "belongs" if is_one(inside) or not inside else "belong"
    copy = f"; the column is a copy of {shown(rule.protected, brief=True)}" if rule.copy else ""
    return (
        f"Of {the}{count(rule.rows, 'record')} where {clause}, {many} {verb} to "
        f"{side(rule, record, inside=True, recorded=True)}, a group that makes up "
        f"{share(inside + cells.uncovered_group, total)} of the table{copy}{_RESERVATIONS.get(rule.grade, '')}."
    ) + (f" {ungraded_sentence(rule, record)}" if rule.grade == "unsupported" else "")


def is_loose(rule: Capacity) -> bool:
    """The link is confirmed, though it earns no grade."""
    return rule.grade == "unsupported" and rule.strength_bound > 0


def grade_name(rule: Capacity) -> str:
    return LOOSE if is_loose(rule) else GRADE_NAMES[rule.grade]


def ungraded_sentence(rule: Capacity, record: Record | None = None) -> str:
    cells = rule.contingency
    inside = share(cells.covered_group, cells.covered_group + cells.uncovered_group)
    outside = share(cells.covered_others, cells.covered_others + cells.uncovered_others)
    opening = "It is linked, but too loosely to be graded" if is_loose(rule) else "No link is confirmed"
    return (
        f"{opening}: {inside} of {side(rule, record, inside=True)} meet it, against {outside} of "
        f"{side(rule, record, inside=False)}."
    )


def use_sentence(finding: Tested, record: Record | None = None) -> str:
    return f"{_use_claim(finding, record)} {caution(finding.use)}".strip()


def _use_claim(finding: Tested, record: Record | None) -> str:
    use = finding.use
    this = f"this criterion (where {in_words(use.level)})" if use.level else "this criterion"
    if use.verdict == "shown":
        direction = _telling_direction(use, is_penalty(finding))
        size = f": {_tested(use, direction)}, {_consequence(direction)}" if direction else ""
        why = "" if is_penalty(finding) else f", who {_how_rarely(finding)}"
        return f"The model uses {this} to the disadvantage of {harmed(finding, record)}{why}{size}."
    if use.verdict == "mixed":
        return f"The model responds to {this}, but some people gain by it and others lose."
    if use.responds:
        return f"The model uses {this}, {slight_use(use)}."
    if use.inconclusive:
        return f"The test could not settle whether the model uses {this}."
    return f"The test did not show that the model uses {this}." if use.verdict == "not-shown" else ""


def use_name(use: Use) -> str:
    if use.responds:
        return SIZE_UNSETTLED if use.inconclusive else BELOW
    return "Inconclusive" if is_unsettled(use) else VERDICT_NAMES[use.verdict]


def harmed(finding: Tested, record: Record | None = None, *, recorded: bool = False) -> str:
    """Who is worse off. Only for a finding whose use is shown."""
    return side(finding, record, inside=finding.use.harmed == "group", recorded=recorded)


def is_penalty(finding: Tested) -> bool:
    """Whether the harm that was shown lies in meeting the criterion, rather than in being unable to."""
    return (finding.use.harmed == "group") == (finding.link == "only")


def _how_rarely(finding: Tested) -> str:
    if finding.grade in ("near-deterministic", "too-few-rows"):
        return "almost never meet it" if finding.exceptions else "never meet it in this table"
    return "meet it less often" if finding.strength > 0 else "were expected to meet it less often"


def _telling_direction(use: Use, penalty: bool) -> Direction | None:
    """The test made on the harmed people themselves, unless only the other one bears the harm out."""
    sign = -1 if penalty else 1
    tests = [test for test in (use.taken_out, use.put_in)[::-sign] if test]
    for test in tests:
        estimates = [test.effect, *([test.decisions.net_share] if test.decisions else [])]
        if any(e.low is not None and e.high is not None and min(sign * e.low, sign * e.high) > 0 for e in estimates):
            return test
    return max(tests, key=lambda test: sign * test.effect.value, default=None)


def _tested(use: Use, test: Direction) -> str:
    """The comparator decides the answer, so it is named wherever one stands for most of the test."""
    people = f"among {count(test.people, 'person', 'people')} tested{' at that level' if use.level else ''}"
    if test is not use.taken_out or not test.replacements or test.replacements[0].share <= 0.5:
        return people
    usual = test.replacements[0]
    mostly = "" if usual.people == test.people else "mostly "
    return f"{people} (compared {mostly}with {replacement(usual.text, brief=True)})"


def _consequence(test: Direction, subject: str = "meeting it") -> str:
    effect, decisions = test.effect.value, test.decisions
    score = f"made the average score {amount(abs(effect))} {'better' if effect > 0 else 'worse'}"
    if not effect:
        blurred = isinstance(effect, Coarse | Withheld)
        score = "moved the average score too little to print" if blurred else "left the average score as it was"
    opening = f"{subject} {score}"
    if decisions is None:
        return opening
    if not decisions.lost and not decisions.gained:
        return f"{opening}, though it changed no decision"
    lost, gained = (f"{people:,}" if people else "none" for people in (decisions.lost, decisions.gained))
    if decisions.lost > decisions.gained:
        return f"{opening}, and {lost} lost the favourable decision by it while {gained} gained it"
    return f"{opening}, and {gained} gained the favourable decision by it while {lost} lost it"


def _supported(record: Record) -> list[Tested]:
    return [finding for finding in record.findings if finding.grade != "unsupported" or is_loose(finding)]


def _found(record: Record) -> str:
    findings = _supported(record)
    if not findings:
        protected = names([entry.name for entry in record.characteristics], "or", most=4)
        reach = [size.shortest_rule for c in record.characteristics for group in c.groups for size in group.sensitivity]
        blind = ", but the table is too small to confirm a near-deterministic one" if reach and not any(reach) else ""
        return f"The search confirmed no proxy for {protected}{blind}."
    grades = Counter(finding.grade for finding in findings)
    kinds: dict[Grade, str] = {
        "near-deterministic": "almost inseparably",
        "too-few-rows": "on too few records to confirm",
        "statistical": "only statistically",
        "unsupported": "too loosely to be graded",
    }
    tally = listed([f"{grades[grade]:,} {words}" for grade, words in kinds.items() if grade in grades])
    tied = names(list(dict.fromkeys(finding.protected for finding in findings)), "or", most=4)
    return f"The search found {count(len(findings), 'criterion', 'criteria')} tied to {tied} ({tally})."


def _why_untested(record: Record) -> str:
    cause = "The model failed" if record.model_error else "No model was tested"
    return f"{cause}, so this says nothing of how anyone is treated, and the search may have missed proxies."

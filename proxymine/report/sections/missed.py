"""What the search could have missed, so that finding nothing has a meaning."""

from proxymine.capacity.results import Sensitivity
from proxymine.record.record import Record
from proxymine.report.document import Block, Bullets, Heading, Paragraph, Row, Section, Table, Text
from proxymine.report.numbers import at_least, count, tally
from proxymine.report.phrases import group_label, listed, message, names, shown
from proxymine.search.results import Chance, Coverage


def missed(record: Record) -> Section:
    blocks: list[Block] = [Bullets((*_reach(record), *_exclusions(record)))]
    if any(group.sensitivity for entry in record.characteristics for group in entry.groups):
        blocks += [
            Heading("Proxies too rare to confirm"),
            Paragraph(
                "Even a criterion with no exceptions must cover enough people before luck can be ruled out. Below "
                "these numbers it could not have been graded near-deterministic; with exceptions it needs more."
            ),
            _sensitivity(record),
        ]
    if record.search and record.search.chance:
        blocks += [Heading("What luck alone produces"), Bullets(tuple(map(_chance, record.search.chance)))]
    return Section("What the search could have missed", "missed", tuple(blocks))


def _reach(record: Record) -> list[Text]:
    items: list[Text] = [
        f"Criteria that need more than {count(record.settings.depth, 'column')}, or that are formulas rather than "
        "lists of conditions, were not searched. Nor was anything outside this table."
    ]
    for entry in record.characteristics:
        runs = [run for run in (record.search.coverage if record.search else ()) if run.protected == entry.name]
        items.append(f"For {shown(entry.name)}, {_completeness(runs)}")
    return items


def _completeness(runs: list[Coverage]) -> str:
    complete = [run.exhausted for run in runs if run.exhausted and run.exhausted.complete]
    if not complete:
        if any(run.exhausted for run in runs):
            return "there were too many close links for the exhaustive search to follow up, so it rules nothing out."
        return "the search followed promising leads and did not cover every combination, so it rules nothing out."
    spaces = (f"of up to {one.depth} out of {count(len(one.conditions), 'condition')}" for one in complete)
    return (
        f"every combination {listed(list(dict.fromkeys(spaces)))} (listed in findings.json) was accounted for. None is "
        "near-deterministic, apart from those that are listed, that restate a listed finding, or that contain a "
        "needless condition. Weaker links, other cut-offs, other sets of values and longer criteria are not ruled out."
    )


def _exclusions(record: Record) -> list[Text]:
    items: list[Text] = []
    if record.settings.ignore:
        items.append(f"The user kept {names(record.settings.ignore)} out of the search.")
    reasons: dict[str, list[str]] = {}
    for column in record.data.columns:
        if column.skipped:
            reasons.setdefault(column.skipped, []).append(column.name)
    items += (f"Not searched: {names(columns, most=20)}. Reason: {message(why)}" for why, columns in reasons.items())
    for entry in record.characteristics:
        name = shown(entry.name)
        if entry.rows_left_out:
            items.append(
                f"The analysis of {name} left out {count(entry.rows_left_out, 'record')} with no value for it."
            )
        if entry.copies:
            items.append(f"The table repeats {name} under another name: {names(entry.copies)}.")
        if entry.unlisted:
            weaker = count(entry.unlisted, "weaker finding")
            items.append(f"The limit on the list left off {weaker} for {name}, whose use was not tested.")
    return items


def _sensitivity(record: Record) -> Table:
    rows = tuple(
        Row(
            (
                group_label(entry.name, group.name),
                tally(group.rows),
                "only this group" if size.link == "only" else "never this group",
                *_sizes(size),
            )
        )
        for entry in record.characteristics
        for group in entry.groups
        for size in group.sensitivity
    )
    return Table(
        "The fewest people that a criterion had to cover",
        ("Group", "Records", "Met by", "Simplest criterion", "Longest criterion, sets of values aside"),
        "tnwnn",
        rows,
        "“Out of reach” means that this table is too small to confirm any such criterion."
        if any("out of reach" in row.cells for row in rows)
        else "",
    )


def _sizes(size: Sensitivity) -> list[str]:
    return ["out of reach" if people is None else f"{people:,}" for people in (size.shortest_rule, size.longest_rule)]


def _chance(chance: Chance) -> str:
    return (
        f"The search was repeated {count(chance.permutations, 'time')} with {shown(chance.protected)} shuffled at "
        f"random, and produced a finding in {chance.runs_with_findings:,}. The best rule in any shuffle covered "
        f"{count(chance.best_rows, 'record')}, with strength {at_least(chance.best_strength)} and a bound of "
        f"{at_least(max(chance.best_bound, 0))}."
    )

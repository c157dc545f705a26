"""Within a finding: what was changed, against which comparator, and what the model did."""

from collections.abc import Callable

from proxymine.record.record import Finding, Record
from proxymine.report import figures
from proxymine.report.blurred import Withheld
from proxymine.report.document import Block, Facts, Figure, Heading, Paragraph, Row, Strong, Table, Text
from proxymine.report.numbers import amount, change, count, interval, percent, share, tally
from proxymine.report.phrases import barred, capitalised, eligible, in_words, listed, message, names, replacement, shown
from proxymine.report.sections.responses import curves, thresholds
from proxymine.report.wording import VERDICT_NAMES, reason, use_name
from proxymine.use.results import PLACEBOS, Direction, Estimate, Use, UseSummary, Variation

_PLACEBO_LABELS = dict(
    zip(PLACEBOS, ("The word against a meaningless one", "A meaningless word against none"), strict=True)
)
_MOST_REPLACEMENTS = 3
_MOST_COUNTERPARTS = 6


def intervention(record: Record, finding: Finding) -> list[Block]:
    use = finding.use
    if record.use is None:
        return []
    blocks: list[Block] = [
        Heading("Does the model use it?"),
        Paragraph((Strong(f"{use_name(use)}. "), reason(use))),
    ]
    if design := _design(record, finding):
        blocks.append(Facts(design))
    if tests := directions(use):
        blocks.append(_results(tests))
        if not any(isinstance(test.effect.value, Withheld) for test in tests.values()):
            blocks.append(_plot(use, record.use))
    if use.comparisons:
        blocks.append(comparisons(use))
    if others := variations(use):
        blocks.append(_variations(others))
    return [*blocks, *curves(use.curves, record.use), *thresholds(directions(use, brief=True))]


def directions(use: Use, *, brief: bool = False) -> dict[str, Direction]:
    labels = ("Taken out", "Put in") if brief else ("Taken out of the criterion", "Put into the criterion")
    return {label: test for label, test in zip(labels, (use.taken_out, use.put_in), strict=True) if test}


def comparators(use: Use) -> list[Variation]:
    return [other for other in use.alternatives if other.text not in PLACEBOS]


def placebos(use: Use) -> list[tuple[str, Variation]]:
    return [(_PLACEBO_LABELS[other.text], other) for other in use.alternatives if other.text in PLACEBOS]


def variations(use: Use) -> list[tuple[str, Variation]]:
    labelled = [(f"Against {replacement(other.text)}", other) for other in comparators(use)]
    labelled += placebos(use)
    labelled += [(f"Changing {shown(other.text)}", other) for other in use.single_conditions]
    if use.outside_context:
        labelled.append(("The same change, outside the context", use.outside_context))
    return labelled


def compared_with(use: Use) -> list[tuple[Text, Text]]:
    """The level that the figures are for, and its counterparts."""
    items: list[tuple[Text, Text]] = []
    if use.level:
        items.append(
            ("Level", f"The verdict and the counts of people tested are for those whose {in_words(use.level)}.")
        )
    if counterparts := use.comparator.counterparts if use.comparator else ():
        named = [f"{in_words(one.text)} ({percent(one.share)})" for one in counterparts[:_MOST_COUNTERPARTS]]
        if left := len(counterparts) - len(named):
            named.append(f"{left:,} more in findings.json")
        rest = " The rest take other values outside the criterion." * (sum(one.share for one in counterparts) < 0.995)
        items.append(("Counterparts", f"{'; '.join(named)}.{rest}"))
    return items


def comparisons(use: Use) -> Table:
    levels = any(one.level for one in use.comparisons)
    start = 0 if levels else 1
    rows = []
    for one in use.comparisons:
        level = in_words(one.level) if one.level else "the whole criterion"
        cells = (level, in_words(one.against), tally(one.people), change(one.effect), VERDICT_NAMES[one.verdict])
        rows.append(Row(cells[start:]))
    header = ("Level", "Against", "People", "Effect on the score", "Use")
    return Table("Every test made for this criterion", header[start:], "ttnnw"[start:], tuple(rows))


def _design(record: Record, finding: Finding) -> tuple[tuple[Text, Text], ...]:
    use = finding.use
    items: list[tuple[Text, Text]] = []
    for label, wanted in (("Changed", "criterion"), ("Context, not changed", "context")):
        if roles := [f"{shown(role.column)} ({shown(role.why)})" for role in use.roles if role.role == wanted]:
            items.append((label, listed(roles)))
    if use.linked:
        items.append(("Changed with it", f"{names(use.linked, most=4)} (the same variable)"))
    if use.held:
        items.append(("Left as it was", f"{names(use.held)} (restates the criterion, but is context)"))
    if use.comparator:
        items.append(("Comparator", message(use.comparator.description)))
    items += compared_with(use)
    if use.taken_out:
        items.append(("Taken out", _who(use.taken_out, f"{eligible(finding, record)}, all meeting the criterion")))
    if use.put_in:
        items.append(("Put in", _who(use.put_in, f"comparable {barred(finding, record)}")))
    return tuple(items)


def _who(test: Direction, people: str) -> str:
    chosen = capitalised(f"{test.people:,}")
    if test.available > test.people:
        chosen = f"A random sample of {test.people:,} out of {test.available:,}"
    given = [
        f"{replacement(one.text)} ({share(one.people, test.people)})" for one in test.replacements[:_MOST_REPLACEMENTS]
    ]
    if given and sum(one.people for one in test.replacements[:_MOST_REPLACEMENTS]) < test.people:
        given.append("other values")
    rough = f" For {test.approximate:,}, a limited search may have missed a nearer match." if test.approximate else ""
    return f"{chosen} {people}.{rough}" + (f" They were given {listed(given, 'or')}." if given else "")


def _results(tests: dict[str, Direction]) -> Table:
    def line(label: str, cell: Callable[[Direction], str]) -> Row:
        return Row((label, *map(cell, tests.values())))

    rows = [
        line("People tested", lambda test: tally(test.people)),
        line("Average score when meeting the criterion", lambda test: amount(test.score_meeting)),
        line("Average score when not meeting it", lambda test: amount(test.score_not_meeting)),
        line("Effect of meeting it (minus is worse for them)", lambda test: change(test.effect.value)),
        line("Range of that effect, allowing for chance", lambda test: range_of(test.effect)),
    ]
    decided = [(test.decisions, test) for test in tests.values() if test.decisions]
    if len(decided) == len(tests):
        rows += [
            Row(("Lose the favourable decision by meeting it", *(_some(d.lost, test) for d, test in decided))),
            Row(("Gain it by meeting it", *(_some(d.gained, test) for d, test in decided))),
            Row(("Range of the net gain, per 100 people", *(range_of(d.net_share, 100) for d, _ in decided))),
        ]
    rows += [
        line("Changed into a record unlike any in the table", lambda test: _some(test.unseen, test)),
        line("Unlike any other even before the change", lambda test: _some(test.unique_before, test)),
        line("Changed into a mix of categories not in the table", lambda test: _some(test.unseen_categories, test)),
    ]
    return Table(
        "What the model did when only the criterion changed",
        ("Result", *tests),
        "t" + "n" * len(tests),
        tuple(rows),
        "The last three rows show whether the changed records could describe real people. The last is the best guide.",
    )


def _some(people: int, test: Direction) -> str:
    return f"{tally(people)} ({share(people, test.people)})"


def range_of(estimate: Estimate, scale: float = 1) -> str:
    if estimate.low is None or estimate.high is None:
        return "too few to say"
    if isinstance(estimate.low, Withheld):
        return f"{estimate.low}"
    return interval(scale * estimate.low, scale * estimate.high)


def _plot(use: Use, summary: UseSummary) -> Figure:
    marks = []
    for label, test in directions(use).items():
        low, high = test.effect.low, test.effect.high
        marks.append(figures.Mark(label, test.effect.value, None if low is None or high is None else (low, high), True))
    marks += [
        figures.Mark(label, other.effect) for label, other in variations(use) if not isinstance(other.effect, Withheld)
    ]
    return Figure(
        "The effect of meeting the criterion on the average score. Solid points are the tests, with their ranges; "
        "hollow points are other comparisons. A change of score within the shaded band is too small to count alone.",
        figures.effects(marks, immaterial=summary.material_score * summary.score_spread),
        "Plot of the effect on the average score. " + " ".join(f"{m.label}: {change(m.value)}." for m in marks),
    )


def _variations(others: list[tuple[str, Variation]]) -> Table:
    decided = any(other.lost is not None for _, other in others)
    header = ("Comparison", "People", "Effect on the score", *(("Lose by it", "Gain by it") if decided else ()))
    note = "These show how far the result depends on the comparator. They do not enter the verdict"
    if any(other.text in PLACEBOS for _, other in others):
        note += ", except for the meaningless word: it checks that the model reacts to this word, and not to any word"
    rows = []
    for label, other in others:
        counts = ["–" if people is None else tally(people) for people in (other.lost, other.gained) if decided]
        rows.append(Row((label, tally(other.people), change(other.effect), *counts)))
    return Table(
        f"The effect of meeting the criterion under {count(len(rows), 'other comparison')}",
        header,
        "t" + "n" * (len(header) - 1),
        tuple(rows),
        f"{note}.",
    )

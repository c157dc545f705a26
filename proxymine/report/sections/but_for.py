"""The body of a counterfactual report."""

from collections.abc import Sequence

from proxymine.analyses.causal.results import Effects, Shift, World
from proxymine.record.record import Record
from proxymine.report.blurred import Withheld
from proxymine.report.charts import Bar, Point, Series, bar_chart, line_chart
from proxymine.report.document import Block, Bullets, Code, Figure, Heading, Paragraph, Row, Section, Table
from proxymine.report.numbers import amount, change, chosen_percent, count, interval, percent, tally, tick_text
from proxymine.report.phrases import names, quoted, shown, visible
from proxymine.report.sections.assumptions import graph_blocks
from proxymine.report.sections.but_for_front import VERDICTS, result_of
from proxymine.report.sections.estimates import points, scores
from proxymine.report.suppression import limit_of

_MOST_MOVES = 60
_NOISE = "If a person’s noise would not have stayed the same"
_KINDS = {"additive": "a number, plus noise", "count": "a count, sampled", "categorical": "a category, sampled"}
_SHAPES = {"linear": "straight lines", "curves": "curves", "interactions": "curves and interactions"}


def graph(record: Record) -> Section:
    blocks = graph_blocks(record, result_of(record).worlds[0].graph, "The causal graph, as supplied.")
    return Section("The graph and its assumptions", "graph", tuple(blocks))


def by_group(record: Record) -> Section:
    result = result_of(record)
    total = result.worlds[0].total
    blocks: list[Block] = [
        Paragraph(
            "A change is the score that a person would have had, minus the one they have. "
            f"{'Plus' if result.higher_is_favourable else 'Minus'} means that they would have done better with another "
            f"value of {shown(result.protected)}. The ranges in brackets hold together with "
            f"{chosen_percent(1 - record.settings.alpha)} confidence. They allow for chance and for the fitting of the "
            "equations, but not for a wrong graph."
        ),
        *_bars(total.groups),
        _shifts("Scores, averaged over the other values", (*total.groups, total.overall)),
    ]
    if total.overall.net_share:
        blocks.append(_decisions((*total.groups, total.overall)))
    if len(total.moves) > 2:
        moves = sorted(total.moves, key=lambda move: -move.people)[:_MOST_MOVES]
        note = "findings.json has the smaller groups." if len(moves) < len(total.moves) else ""
        blocks.append(_shifts("Scores, for each other value", moves, note))
    return Section("What would have differed, by group", "groups", tuple(blocks))


def claimant(record: Record) -> Section | None:
    person = result_of(record).claimant
    if person is None:
        return None
    decided = person.actual.favourable is not None
    got = f" and {'got' if person.actual.favourable else 'did not get'} the favourable decision" if decided else ""
    header = ("As", "Columns that change", "Score", "If noise is not kept", *(("Favoured",) if decided else ()))
    rows = []
    for other in person.others:
        cells = "; ".join(f"{shown(c.column)}: {shown(c.actual)} → {shown(c.but_for)}" for c in other.cells) or "none"
        found = (scores(other.score, signed=False), interval(*other.swept), percent(other.favourable_chance or 0))
        rows.append(Row((quoted(other.to), cells, *found)[: len(header)]))
    note = (
        "The score is the expected one, with a range for the fitting of the equations. The next column is its range "
        "over the correlations tried. A category shown is the likeliest, and a number the mean."
    ) + (" “Favoured” is the chance of the favourable decision." if decided else "")
    opening = Paragraph(
        f"The claimant ({shown(person.text)}) is recorded as {quoted(person.group)}, scored "
        f"{amount(person.actual.score)}{got}. An answer for one person leans on the assumptions more "
        "than an average does."
    )
    table = Table("The claimant with each other value", header, "wtwwn"[: len(header)], tuple(rows), note)
    return Section("The claimant", "claimant", (opening, table))


def paths(record: Record) -> Section | None:
    result = result_of(record)
    if result.paths is None:
        return None
    parts = {"Every path": result.worlds[0].total, "Acceptable paths": result.paths.acceptable}
    rows = tuple(
        _summary(name, effects) for name, effects in {**parts, "The other paths": result.paths.remaining}.items()
    )
    remaining = result.paths.remaining
    blocks: tuple[Block, ...] = (
        Paragraph(
            "The user named these paths as acceptable, with whatever follows from their last column. That is a legal "
            "or moral judgement, and not a finding. The other paths include any use of the protected column itself."
        ),
        Bullets(tuple(Code(visible(path)) for path in result.settings.acceptable)),
        Table("By path", ("Changed along", "Average move", "Conclusion"), "tww", rows, "The parts need not add up."),
        _shifts("Scores, along the other paths only", remaining.groups),
        *([_decisions(remaining.groups)] if remaining.overall.net_share else []),
    )
    return Section("Acceptable paths, and the rest", "paths", blocks)


def sensitivity(record: Record) -> Section:
    worlds = result_of(record).worlds
    blocks: list[Block] = [
        Paragraph(
            "A person’s noise is whatever makes them differ from others with the same causes. The main result keeps it "
            "whole: someone far above their group would have been as far above the other. Nobody is seen in both "
            "worlds, so no data can check this (Silva). Below, the noise in the two worlds is correlated from 1, the "
            "same person, through 0, a fresh draw, to −1, the reverse. Averages by group hardly depend on this, but "
            "what happens to individuals does."
        )
    ]
    first = worlds[0].sweep
    if limit_of(record):
        blocks.append(
            Paragraph("The figures are in findings.json. They are left out here, as small counts are hidden.")
        )
        return Section(_NOISE, "noise", tuple(blocks))
    if len(first) > 1:
        series = [
            Series(f"Graph {number}", [Point(one.correlation, one.mean_absolute_change) for one in world.sweep])
            for number, world in enumerate(worlds, start=1)
        ]
        chart = line_chart(
            series, x_title="Correlation of a person’s noise across worlds", y_title="Average move in the score"
        )
        blocks.append(
            Figure("The average move, as less of the noise is kept.", chart, "The table below has the values.")
        )
    rows = tuple(
        Row((tick_text(level[0].correlation), *(_swept(one.mean_absolute_change, one.changed_share) for one in level)))
        for level in zip(*(world.sweep for world in worlds), strict=False)
    )
    header = ("Correlation", *(f"Graph {number}" for number in range(1, len(worlds) + 1)))
    note = f"Below 1, these are simulated on {count(first[-1].people, 'row')}." if len(first) > 1 else ""
    blocks.append(Table("The average move in the score", header, "w" * len(header), rows, note))
    return Section(_NOISE, "noise", tuple(blocks))


def other_graphs(record: Record) -> Section | None:
    worlds = result_of(record).worlds
    if len(worlds) < 2:
        return None
    labels = [f"Graph {number}" for number in range(1, len(worlds) + 1)]
    rows = [
        Row(("Conclusion", *(VERDICTS[world.total.verdict] for world in worlds))),
        Row(("Average move", *(scores(world.total.overall.absolute_change, signed=False) for world in worlds))),
        *(
            Row((f"Change for {quoted(shifts[0].group or '')}", *(scores(shift.change) for shift in shifts)))
            for shifts in zip(*(world.total.groups for world in worlds), strict=False)
        ),
        Row(("Independences rejected", *map(_rejected, worlds))),
    ]
    blocks: list[Block] = [Table("The graphs side by side", ("", *labels), "t" + "w" * len(worlds), tuple(rows))]
    for number, world in enumerate(worlds[1:], start=2):
        blocks.append(
            Section(f"Graph {number}", f"graph-{number}", tuple(graph_blocks(record, world.graph, f"Graph {number}.")))
        )
    return Section("Other graphs", "other-graphs", tuple(blocks))


def equations(record: Record) -> Section:
    result, settings = result_of(record), record.settings
    rows = tuple(
        Row((str(number), shown(one.column), names(one.parents), _KINDS[one.kind], _SHAPES[one.shape]))
        for number, world in enumerate(result.worlds, start=1)
        for one in world.equations
    )
    decisions = f", or a net {chosen_percent(settings.material_decisions)} of decisions" if result.decision_rule else ""
    blocks: list[Block] = [
        Paragraph(
            "Each column that descends from the characteristic, and that can reach the model, was regressed on its "
            "causes. Each person’s noise was recovered from their actual values, the characteristic was changed, and "
            "the columns were worked out again in order. A number keeps its residual, a count its quantile, and a "
            "category its Gumbel noise. An unmeasured cause is part of the noise. A blank cell stays blank."
        ),
        Table("The equations", ("Graph", "Column", "Causes", "Treated as", "Form"), "wttww", rows)
        if rows
        else Paragraph("No column that the model takes descends from the characteristic, so none was fitted."),
        Paragraph(
            "A column of whole numbers or of a few steps reached the model only with values seen in the table: the "
            "neighbours on either side were scored, and the answers weighted. Values beyond the observed range were "
            f"held at its end (share of counterfactual rows: {percent(result.worlds[0].capped_share)})."
        ),
        Heading("Ranges and the conclusion"),
        Paragraph(
            "A range adds the variance between people to the variance over Bayesian-bootstrap refits of the equations, "
            "and is widened for the number of ranges (Bonferroni). A difference is shown when, for some group, the "
            f"whole range lies beyond {settings.material_score} standard deviations of the score{decisions}. "
            + (
                f"Rows with the same {shown(settings.id)} counted as one person."
                if settings.id
                else "Each row counted as a person."
            )
        ),
    ]
    return Section("How the counterfactuals were computed", "equations", tuple(blocks), new_page=True)


def _who(shift: Shift) -> str:
    if shift.group is None:
        return "Everyone"
    return quoted(shift.group) + ("" if shift.to is None else f" as {quoted(shift.to)}")


def _row(shift: Shift, *cells: str) -> Row:
    return Row((_who(shift), tally(shift.people), *cells), role="total" if shift.group is None else "body")


def _shifts(caption: str, shifts: Sequence[Shift], note: str = "") -> Table:
    rows = tuple(_row(one, scores(one.change), scores(one.absolute_change, signed=False)) for one in shifts)
    return Table(caption, ("Group", "Rows", "Mean change", "Average move, up or down"), "tnnn", rows, note)


def _decisions(shifts: Sequence[Shift]) -> Table:
    rows = tuple(
        _row(one, points(one.gained_share, signed=False), points(one.lost_share, signed=False), points(one.net_share))
        for one in shifts
    )
    note = "Gain: refused in fact, and favoured with another value. Lose: the reverse."
    return Table("Decisions, per 100 people", ("Group", "Rows", "Would gain", "Would lose", "Net"), "tnnnn", rows, note)


def _bars(groups: Sequence[Shift]) -> list[Block]:
    bars = [
        Bar(shown(one.group or ""), found.value, change(found.value), (found.low, found.high), solid=False)
        for one in groups
        if (found := one.change).low is not None and found.high is not None and not isinstance(found.value, Withheld)
    ]
    caption = "The mean change for each group, averaged over the other values, with its range."
    alternative = "; ".join(f"{bar.label}: {bar.text}" for bar in bars)
    return [Figure(caption, bar_chart(bars, title="Change in the score"), alternative)] if bars else []


def _summary(name: str, effects: Effects) -> Row:
    return Row((name, scores(effects.overall.absolute_change, signed=False), VERDICTS[effects.verdict]))


def _swept(size: float, changed: float | None) -> str:
    return amount(size) + (
        "" if changed is None or isinstance(changed, Withheld) else f" ({percent(changed)} of decisions)"
    )


def _rejected(world: World) -> str:
    tests = world.graph.independences
    return f"{sum(test.rejected for test in tests)} of {len(tests)}"

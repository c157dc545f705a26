"""A causal graph, what it assumes in plain words, and what the data say against it."""

from collections.abc import Sequence

from proxymine.analyses.causal.results import CheckedGraph, Independence
from proxymine.record.record import Record
from proxymine.report.document import Block, Bullets, Callout, Heading, Paragraph, Row, Table
from proxymine.report.graph_picture import graph_figure
from proxymine.report.numbers import count, decimal, tally
from proxymine.report.phrases import names, shown

CONTESTED = (
    "Counterfactuals of race and sex are contested. Many scholars hold that they cannot be changed while the rest of "
    "a life stays fixed, so that “the same person, of another race” describes nobody. Others use such a graph only to "
    "trace the routes by which a characteristic reaches a decision. This report does not settle that dispute."
)
_LISTED = 12


def graph_blocks(record: Record, graph: CheckedGraph, caption: str) -> list[Block]:
    given = [part.strip().casefold() for name in record.settings.protected for part in (name, *name.split("+"))]
    protected = [name for name in graph.nodes if name.casefold() in given]
    return [
        graph_figure(graph, protected, caption),
        Heading("What the graph assumes"),
        Bullets(_claims(graph)),
        Heading("Do the data contradict it?"),
        *_tests(graph),
    ]


def _claims(graph: CheckedGraph) -> tuple[str, ...]:
    effects = {name: [effect for cause, effect in graph.arrows if cause == name] for name in graph.nodes}
    return (
        *(
            f"{shown(name)}{', which was not measured,' if name in graph.latent else ''} may affect {names(reached)}."
            for name, reached in effects.items()
            if reached
        ),
        "Where there is no arrow there is no direct effect, and no two of these columns share a "
        "cause that is not drawn.",
        "A column outside the graph is never changed, as if nothing in the graph affected it.",
    )


def _tests(graph: CheckedGraph) -> list[Block]:
    tests, rejected = graph.independences, [test for test in graph.independences if test.rejected]
    rest = (
        " Some further ones were not tested, for lack of data or because there are too many." if graph.unlisted else ""
    )
    if not tests:
        return [Paragraph(f"No independence that the graph implies was tested, so the data give it no support.{rest}")]
    tried = count(len(tests), "independence")
    if not rejected:
        return [
            Paragraph(
                f"The graph implies that some columns are unrelated once others are held fixed. Of {tried} tested, the "
                f"data rejected none. That does not confirm the graph: other graphs imply the same ones.{rest}"
            )
        ]
    warning = (
        f"Yes. The data reject {len(rejected):,} of {tried} tested. An arrow or a common cause is missing, or a "
        f"relation has a form that the test could not follow.{rest}"
    )
    return [Callout(warning, "amber"), _table(rejected)]


def _table(rejected: Sequence[Independence]) -> Table:
    rows = tuple(
        Row(
            (
                f"{shown(test.first)} and {shown(test.second)}",
                names(test.given) or "nothing",
                tally(test.people),
                decimal(test.pearson, 2),
            )
        )
        for test in rejected[:_LISTED]
    )
    note = "Strength is a partial correlation, from 0 to 1: a large table can reject a link too weak to matter. The "
    note += "tests allow for their number (Holm)." + (" findings.json has the rest." if len(rejected) > _LISTED else "")
    header = ("Should be unrelated", "Holding fixed", "People", "Strength")
    return Table("Independences that the data reject", header, "ttnn", rows, note)

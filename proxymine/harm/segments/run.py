"""The segments of one set of gaps, wherever the table is held."""

from collections.abc import Sequence
from dataclasses import replace

from proxymine.data.store import Handle
from proxymine.harm.disparity import FEW
from proxymine.harm.gaps import Gaps, screened
from proxymine.harm.outcomes import Outcomes
from proxymine.harm.population import Population
from proxymine.harm.results import Breakdown, Disparity, Segment
from proxymine.harm.segments.found import find_segments
from proxymine.harm.segments.named import break_down
from proxymine.harm.similar import at_equal_outcome, find_confounder
from proxymine.plumbing.threads import one_thread
from proxymine.search.table import SearchTable

MOST_COMPARISONS, MOST_EXPLAINED = 6, 3


def with_segments(
    gaps: Gaps, searched: SearchTable, population: Handle[Population], outcomes: Handle[Outcomes]
) -> Gaps:
    """Add the breakdowns that ``--by`` names, the segments that a search finds, and any confounder of a gap."""
    if not (form := gaps.form):
        return gaps
    store, segments, breakdowns = searched.store, list[Segment](), list[Breakdown]()
    pooled = [gap for gap in gaps.disparity if not gap.within and not gap.too_weak]
    largest = sorted(pooled, key=lambda gap: (not gap.focus, -min(gap.rows, gap.reference_rows)))
    # Each characteristic's largest group comes before any second one.
    turns = {gap: [rival for rival in largest if rival.protected == gap.protected].index(gap) for gap in largest}
    leading = sorted(largest, key=turns.__getitem__)[:MOST_COMPARISONS]
    large = [gap for gap in leading if min(gap.rows, gap.reference_rows) >= 4 * FEW and searched.ordinary]
    with one_thread():
        for name in searched.options.by:
            columns = store.columns([name])
            named, tests = store.compute(
                break_down, population, outcomes, columns, name=name, form=form, pooled=leading
            )
            segments, breakdowns = [*segments, *named], [*breakdowns, *tests]
        segments += find_segments(searched, population, outcomes, form, large)
        unexplained = [] if searched.options.controls else _clearest_on_record(pooled)
        confounders = {gap: find_confounder(searched, population, outcomes, gap) for gap in unexplained}
        equal = {gap: at_equal_outcome(searched, population, outcomes, gap) for gap in leading}
        disparity = tuple(
            replace(gap, searched=gap in large, confounder=confounders.get(gap), at_equal_outcome=equal.get(gap))
            for gap in gaps.disparity
        )
        gaps = replace(gaps, disparity=disparity, segments=tuple(segments), breakdowns=tuple(breakdowns))
        columns = store.columns({name for segment in segments for name in segment.rule.columns})
        return store.compute(screened, population, outcomes, columns, gaps=gaps) if segments else gaps


def _clearest_on_record(gaps: Sequence[Disparity]) -> list[Disparity]:
    """The first few significant gaps in recorded decisions, for which a confounder is sought."""
    shown = [gap for gap in gaps if gap.shown and gap.source == "decisions" and not gap.estimated]
    return sorted(shown, key=lambda gap: (not gap.focus, gap.gap > 0, -(gap.standard_deviations or 0)))[:MOST_EXPLAINED]

"""Each group by itself, as it may be printed: its own figure, and its errors where the true outcome is known."""

from collections.abc import Iterator, Sequence

from proxymine.harm.results import ErrorRates
from proxymine.record.record import Record
from proxymine.report.charts import Bar, Picture
from proxymine.report.disclosure import HIDDEN, Disclosure, Disclosures, Quantity
from proxymine.report.gaps import Gap, Side
from proxymine.report.outcome_words import column_named
from proxymine.report.phrases import distinct, group_label, group_name, label
from proxymine.report.statement import Rows, Statement

MOST_CALIBRATED, MOST_BARS = 4, 5


def side_by_side(gaps: Sequence[Gap]) -> Statement:
    """A picture of the first gaps' groups, each under its reference. Mere bounds would mislead as a bar."""
    rows: dict[Side, list[Side]] = {}
    for gap in gaps:
        precise = not gap.real.too_weak and None not in (gap.group.stated.value, gap.reference.stated.value)
        if precise and sum(map(len, rows.values())) + len(rows) + (gap.reference not in rows) <= MOST_BARS:
            rows.setdefault(gap.reference, []).append(gap.group)
    real, bars = gaps[0].real, []
    noun = "records" if (real.records or 0) > real.rows else "people"
    for reference, own in rows.items():
        for side in (reference, *sorted(own, key=lambda side: -(side.level.value or 0))):
            text = f"{side.stated} ({side.size} {noun}{'; reference' * (side is reference)})"
            bars.append(Bar(side.short, side.stated.value or 0, text))
    caption = gaps[0].words.title + ", on record" * (real.source == "decisions")
    caption += ", in samples of each group" * real.sampled
    caption += ", by weighting, which tends to understate a gap" * real.estimated
    caption += " (the clearest gaps; the annex has all)" * (len(bars) - len(rows) < len(gaps))
    picture = Picture(caption, tuple(bars))
    return Statement(str(picture) * bool(bars), 5, "picture", picture=picture, on_screen=False)


def overall_tables(record: Record, disclosure: Disclosure) -> Iterator[Rows]:
    """Each group's own figures, for a record of the first release, which has no gaps."""
    if (use := record.use) and use.groups:
        rows = [
            (
                group_label(group.protected, group.group),
                disclosure.cell(group.rows),
                disclosure.mean(group.mean_score, group.rows, use.score_spread)
                if disclosure.is_exact or group.selection_rate is None
                else HIDDEN,
                "–" if group.selection_rate is None else disclosure.share(group.selection_rate, group.rows),
            )
            for group in use.groups
            if group.rows >= disclosure.fewest
        ]
        yield Rows("By the model", ("Group", "Records", "Average score", "Favourable"), rows)
    if record.decisions:
        recorded = [
            (
                group_label(group.protected, group.group),
                disclosure.cell(group.rows),
                disclosure.part(group.favourable, group.rows),
            )
            for group in record.decisions.groups
            if group.rows >= disclosure.fewest
        ]
        yield Rows("On record, which is observation only", ("Group", "Records", "Favourable"), recorded)


def error_tables(record: Record, disclosures: Disclosures) -> Iterator[Rows]:
    """For each source, a table of error rates, and one of calibration by each characteristic."""
    plain = disclosures.elsewhere
    for source in distinct(rates.source for rates in record.error_rates):
        whose = "the model" if source == "model" else "on record"
        of_source = [rates for rates in record.error_rates if rates.source == source and rates.rows >= plain.fewest]
        rows = []
        for rates in of_source:
            figures = map(str, _errors(rates, disclosures[rates.protected]))
            rows.append((group_label(rates.protected, rates.group), plain.cell(rates.rows), *figures))
        header = ("Group", "People", "Base rate", "Wrongly refused", "Wrongly favoured")
        yield Rows(f"Error rates: {whose}", header, rows)
        for protected in distinct(rates.protected for rates in of_source if rates.calibration):
            groups = sorted(
                (rates for rates in of_source if rates.protected == protected), key=lambda rates: -rates.rows
            )
            yield _calibration(groups[:MOST_CALIBRATED], whose, disclosures[protected])


def true_outcomes(gap: Gap) -> str:
    """How the group and its reference stand to the true outcome."""
    real = gap.real
    found = {
        rates.group: rates
        for rates in gap.record.error_rates
        if (rates.protected, rates.source) == (real.protected, real.source) and rates.rows >= gap.disclosure.fewest
    }
    if not {real.group, real.reference} <= found.keys():
        return ""
    own, other = (_errors(found[name], gap.disclosure) for name in (real.group, real.reference))
    good = f"good for {own[0]} of {gap.group.people}, against {other[0]} of {gap.reference.people}."
    if known_for := found[real.group].known_for:
        decision = "favourable" if known_for == "favourable" else "unfavourable"
        known = f"The true outcome is known only after the {decision} decision, so errors cannot be counted."
        return known + f" There, it was {good}" * (HIDDEN not in (own[0], other[0]))
    if any(rate in (HIDDEN, Quantity("–")) for rate in (*own, *other)):
        return ""
    column = column_named(gap.record.settings.outcome, gap.record)
    return (
        f"The true outcome{f' ({label(column)})' if column else ''} was {good} Of those with a good outcome, {own[1]} "
        f"in the first group and {other[1]} in the second got the unfavourable decision. Of those with a bad outcome, "
        f"{own[2]} in the first and {other[2]} in the second got the favourable decision."
    )


def _has_rare_outcome(rates: ErrorRates, disclosure: Disclosure) -> bool:
    """Whether so few had one of the true outcomes that errors, or bands of scores, would tell how they were judged."""
    return disclosure.differ_by_few(rates.deserving, 0, rates.rows)


def _errors(rates: ErrorRates, disclosure: Disclosure) -> tuple[Quantity, Quantity, Quantity]:
    """The base rate and the two rates of error. With the share selected, either error would give the other."""
    sides = rates.deserving, rates.rows - rates.deserving
    few = _has_rare_outcome(rates, disclosure)
    refused, favoured = (
        Quantity("–") if rate is None else HIDDEN if few else disclosure.share(rate, people)
        for rate, people in zip((rates.wrongly_refused, rates.wrongly_favoured), sides, strict=True)
    )
    return disclosure.share(rates.base_rate, rates.rows), refused, favoured


def _calibration(groups: list[ErrorRates], whose: str, disclosure: Disclosure) -> Rows:
    """A table of each group's base rate by band of scores. Bands are numbered: an edge is one person's score."""
    starts = sorted({band.threshold for rates in groups for band in rates.calibration})
    columns = []
    for rates in groups:
        bands = sorted(rates.calibration, key=lambda band: band.rows)
        withheld = disclosure.to_withhold({band.threshold: band.rows for band in bands}, rates.rows)
        if _has_rare_outcome(rates, disclosure):
            withheld = set(starts)
        cells = {
            band.threshold: f"{HIDDEN if band.threshold in withheld else disclosure.share(band.base_rate, band.rows)} "
            f"({disclosure.cell(band.rows)})"
            for band in bands
        }
        columns.append([cells.get(start, "–") for start in starts])
    bands_named = ["1 (lowest)", *map(str, range(2, len(starts) + 1))]
    protected = groups[0].protected
    return Rows(
        f"Calibration by {label(protected)}: the base rate in each band of scores, with the people there ({whose})",
        ("Band", *(group_name(protected, rates.group, brief=True) for rates in groups)),
        list(zip(bands_named, *columns, strict=True)),
    )

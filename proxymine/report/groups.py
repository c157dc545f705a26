"""Each group by itself, as it may be printed: its own figure, its impact ratio, and its errors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from proxymine.data.export import as_csv, defuse
from proxymine.errors import InputError
from proxymine.harm.results import ErrorRates, ImpactRatio, ImpactTable
from proxymine.record.record import Record
from proxymine.report.charts import Bar, Picture
from proxymine.report.disclosure import HIDDEN, Disclosure, Disclosures, Quantity
from proxymine.report.gaps import Gap, column_named, disclosures_of
from proxymine.report.numbers import about, decimal
from proxymine.report.phrases import distinct, group_label, group_name, label
from proxymine.report.statement import Rows, Statement

MOST_CALIBRATED, MOST_BARS = 4, 7
HEADER = ("source", "characteristic", "category", "measure", "people", "selected", "rate", "impact_ratio", "note")


def side_by_side(gaps: Sequence[Gap]) -> Statement:
    """A picture of the first gap's reference, and the groups compared with it. Mere bounds would mislead as a bar."""
    real, reference = gaps[0].real, gaps[0].reference
    own = [gap for gap in gaps if gap.reference == reference]
    drawn = [gap.group for gap in own if not gap.real.too_weak and gap.group.stated.value is not None][:MOST_BARS]
    if not drawn or reference.stated.value is None:
        return Statement("")
    noun = "records" if (real.records or 0) > real.rows else "people"
    sides = (reference, *sorted(drawn, key=lambda side: -(side.level.value or 0)))
    bars = tuple(Bar(side.short, side.stated.value or 0, f"{side.stated} ({side.size} {noun})") for side in sides)
    caption = gaps[0].words.title + ", in samples of each group" * real.sampled
    caption += ", by weighting, which tends to understate a gap" * real.estimated
    picture = Picture(caption + " (the annex has more groups)" * (len(drawn) < len(own)), bars)
    return Statement(str(picture), 5, "picture", picture=picture, on_screen=False)


def overall_tables(record: Record, disclosure: Disclosure) -> Iterator[Rows]:
    """Each group's own figures, for a record of the first release, which has no gaps."""
    by_model, on_record = [], []
    for group in record.use.groups if record.use else ():
        if record.use and group.rows >= disclosure.fewest:
            mean = disclosure.mean(group.mean_score, group.rows, record.use.score_spread)
            rate = group.selection_rate
            figures = (
                (mean, "–")
                if rate is None
                else (mean if disclosure.is_exact else HIDDEN, disclosure.share(rate, group.rows))
            )
            by_model.append((group_label(group.protected, group.group), disclosure.cell(group.rows), *figures))
    for seen in record.decisions.groups if record.decisions else ():
        if seen.rows >= disclosure.fewest:
            share = disclosure.part(seen.favourable, seen.rows)
            on_record.append((group_label(seen.protected, seen.group), disclosure.cell(seen.rows), share))
    if by_model:
        yield Rows("By the model", ("Group", "Records", "Average score", "Favourable"), by_model)
    if on_record:
        yield Rows("On record, which is observation only", ("Group", "Records", "Favourable"), on_record)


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
    named = gap.record.settings.outcome or ""
    column = column_named(named, gap.record)
    which = f" ({label(column)} is {named[len(column) + 1 :]})" if column and named != column else ""
    return (
        f"The true outcome was good{which} for {own[0]} of {gap.group.people} and {other[0]} of "
        f"{gap.reference.people}. Of those with a good outcome, {own[1]} and {other[1]} respectively had the "
        f"unfavourable decision. Of those with a bad one, {own[2]} and {other[2]} had the favourable decision."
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


@dataclass(frozen=True)
class ImpactRow:
    group: ImpactRatio
    size: str
    selected: str
    rate: Quantity
    ratio: Quantity
    without_small: Quantity | None


def impact_rows(table: ImpactTable, record: Record) -> Iterator[ImpactRow]:
    """Each group's printable rate, and its ratio to that of the best group that is large enough to be given."""
    disclosure = disclosures_of(record)[table.protected]
    focus = {(gap.protected, gap.group) for gap in record.disparity if gap.focus and not disclosure.is_public}
    rates = {
        group: disclosure.share(group.rate, group.records or group.rows)
        for group in table.groups
        if group.rows >= disclosure.fewest or (table.protected, group.group) in focus
    }
    given = [group for group, rate in rates.items() if rate != HIDDEN]

    def ratio(group: ImpactRatio, rivals: list[ImpactRatio]) -> Quantity:
        best = max(rivals, key=lambda rival: rival.rate, default=group)
        if any(rates.get(side, HIDDEN).value is None for side in (group, best)):
            return HIDDEN
        if not best.rate:
            return Quantity("–")
        found = group.rate / best.rate
        text = about(found, not disclosure.is_exact, decimal(found, 2), step=0.01)
        return Quantity(text, value=found if disclosure.is_exact else round(found, 2))

    for group in table.groups:
        rate, size = rates.get(group, HIDDEN), disclosure.cell(group.records or group.rows)
        counted = rate.value is not None and (disclosure.is_public or not disclosure.coarse)
        without = None if group.without_small is None else ratio(group, [rival for rival in given if not rival.small])
        yield ImpactRow(
            group, size, disclosure.cell(group.selected) if counted else "hidden", rate, ratio(group, given), without
        )


def render_csv(record: Record) -> str:
    """All the impact ratios, a group to a line."""
    if not record.impact_ratios:
        raise InputError("This record has no impact ratios.", "Run mine with {decision}, or audit with a model.")
    lines, disclosure = [HEADER], disclosures_of(record).elsewhere
    for table in record.impact_ratios:
        opening = table.source, defuse(table.protected)
        for row in impact_rows(table, record):
            figures = _count(row.size), _count(row.selected), _share(row.rate), _share(row.ratio)
            rest = f"{_share(row.without_small)} without the categories under 2%" if row.without_small else ""
            note = "under 2% of people" if row.group.small else rest
            lines.append((*opening, defuse(str(row.group.group)), f"{table.measure} rate", *figures, note))
        ties = [(table.ties, "at the median, and not counted as above it")] * bool(table.ties)
        for people, note in [(table.unknown, "unknown category"), *ties]:
            lines.append((*opening, "", "", _count(disclosure.cell(people)), "", "", "", note))
    return as_csv(lines)


def _count(cell: str) -> str:
    return cell.replace(",", "")


def _share(share: Quantity) -> str:
    return share.text.strip("–") if share.value is None else f"{share.value:.6g}"

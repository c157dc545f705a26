"""A scorecard as the model, and a count of what each of its lines does to the people in the table.

The score is the sum of the points times the product of the factors, and then perhaps a scale.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proxymine.data.frames import Take
from proxymine.data.table import Column, Ints, Mask, Table
from proxymine.data.variables.arithmetic import Floats
from proxymine.data.words import fold_label
from proxymine.errors import InputError, ModelError, suggest
from proxymine.models.bands import Rest, Row, is_optbinning
from proxymine.models.cards import LINKS, Card, card_of_coefficients, is_card, is_link, read_card
from proxymine.models.inputs import InputConverter, Inputs, find_inputs
from proxymine.models.labels import DIRECTIONS, level_key, list_labels
from proxymine.models.results import CardLine
from proxymine.models.scored import ScoredTable
from proxymine.models.scorer import BATCH, FunctionScorer, Scorer, summarise
from proxymine.models.terms import NO_BAND, Attribute, Feature, Term, feature_named, read_product, read_quantities
from proxymine.rules.characteristics import FEW_VALUES
from proxymine.rules.cover import covered
from proxymine.rules.rule import Rule
from proxymine.rules.text import format_name
from proxymine.settings.declared import Settings

_POINTS = "the total of points"
_EACH = re.compile(r"(?is)each(?:\s+when\s+(.+))?")


@dataclass(frozen=True)
class Scorecard:
    card: Card
    """The rows from which it was built. Those of a table of coefficients have become a card's."""
    terms: tuple[Term, ...]
    inputs: Inputs
    scale: Attribute | None
    link: str | None

    @property
    def features(self) -> list[str]:
        return list(dict.fromkeys(name for term in self.terms for name in term.features))

    def __call__(self, frame: pd.DataFrame) -> Floats:
        return self.combine([worth(term, *term.apply(frame)) for term in self.terms])

    def combine(self, parts: Sequence[tuple[Floats, Floats]]) -> Floats:
        """The scores, given each term's points and factor for each person."""
        from scipy.special import expit, ndtr

        base = self.card.base or Row(0, "", "")
        has_points = base.points or any(row.points for term in self.terms for row in term.rows)
        points = sum((points for points, _ in parts), base.points) if has_points else 1
        total = points * base.factor * np.prod([factor for _, factor in parts], axis=0)
        total = total.round(10)  # so that 0.7 + 0.1 reaches a threshold of 0.8, as it does on paper
        if self.scale:
            return worth(self.scale, self.scale.bands_of(pd.Series(total)), np.ones(len(total)))[0]
        return np.asarray({"logistic": expit, "probit": ndtr, "exp": np.exp}.get(self.link or "", np.asarray)(total))


def worth(term: Term, rows: Ints, times: Floats) -> tuple[Floats, Floats]:
    """The points and the factor that each person gets from a term."""
    points, factors = np.array([(row.points, row.factor) for row in term.rows]).T
    return points[rows] * times, factors[rows] ** times


def load_scorecard(model: Any, table: Table, options: Settings) -> Scorer:
    """Read the card, and check that it gives each of the table's values exactly one band."""
    if options.favourable not in DIRECTIONS:
        raise ModelError(f"A scorecard gives points, not {options.favourable!r}.", "Give {favourable} high or low.")
    card, warnings = read_card(model), list[str]()
    if is_regression := card.is_regression:
        card = card_of_coefficients(card, table, options)
    elif options.model_output:
        raise InputError.of("{model_output} is for an endpoint or an ONNX model, not a scorecard. Leave it out.")
    scorecard = build_scorecard(card, table, options.model_columns)
    if is_regression and (blank := [name for name in scorecard.features if table.column(name).missing]):
        raise ModelError(
            f"The table has empty cells in {blank[0]!r}, and a regression gives those people no score.",
            "Leave them out with {where=}, or fill the cells as the model's owner did.",
            f"{format_name(blank[0])} is not missing",
        )
    attributes = [term for term in scorecard.terms if isinstance(term, Attribute)]
    frame = scorecard.inputs.select(table.frame)
    for attribute in attributes:
        column = table.column(attribute.feature.name)
        cells = attribute.feature.cells(frame) if len(frame) else _unsure_values(column, attribute, frame)
        attribute.bands_of(cells, loading=True, rows=table.row_numbers if len(frame) else None)
        if fold_label(column.name) == "total":
            warnings.append("The scorecard's rows for 'total' read the column so named. For a scale, write (total).")
    if len(attributes) == len(scorecard.terms):
        _refuse_constant_score(attributes, table)
        floored = all(is_optbinning(term.rows) and min(row.points for row in term.rows) == 0 for term in attributes)
        if floored and not card.base and options.threshold is not None:
            raise ModelError(
                "Each attribute of the scorecard starts at 0 points, as under optbinning's intercept_based=True, whose "
                "table leaves out the intercept. Add a row with no band that holds intercept_, or 0 if there is none."
            )
    count = len(scorecard.features)
    description = f"scorecard of {count} attribute{'s' * (count > 1)}"
    if unused := sorted({text for attribute in attributes for text in attribute.unused}):
        description += f" (given to nobody: {list_labels(unused)})"
    score = _score_phrase(scorecard)
    summary = replace(summarise(description, scorecard.inputs, score), source=card.path, sha256=card.sha256)
    summary = replace(summary, points=score == _POINTS, warnings=tuple(warnings))
    scorer = FunctionScorer(scorecard, InputConverter(scorecard.inputs, table, options.model_missing), summary, options)
    scorer.scorecard = scorecard
    return scorer


def _score_phrase(scorecard: Scorecard) -> str:
    if scorecard.scale:
        return "the value on the scorecard's scale"
    if scorecard.link:
        return f"{LINKS[scorecard.link]} that the scorecard's terms give"
    multiplies = any(row.factor != 1 for term in scorecard.terms for row in term.rows)
    return "the amount that the scorecard's factors give" if multiplies else _POINTS


def build_scorecard(card: Card, table: Table, chosen: Sequence[str] = ()) -> Scorecard:
    """Sort a card's rows into terms, and a scale or a link."""
    links = [row for row in card.rows if is_link(row)]
    steps = [row for row in card.rows if _is_keyword(row, "total", table) and not is_link(row)]
    if len(links) + bool(steps) > 1:
        raise links[-1].fault("is not the only rule for the total. Keep one.")
    if wrong := next((row for row in steps if row.factor != 1), None):
        raise wrong.fault("is a step of the scale. Give its value as points, not a factor.")
    terms = tuple(_terms([row for row in card.rows if row not in (*links, *steps)], card.base, table))
    if not terms:
        raise ModelError("The scorecard has no row that reads a column. Give a row for each band of each attribute.")
    wanted = dict.fromkeys(table.columns_of(name for term in terms for name in term.features))
    totals = Column("total", "number", np.empty(0, np.int32), np.empty(0))
    scale = Attribute.read(Feature("total"), totals, steps) if steps else None
    link = fold_label(links[0].band) if links else None
    return Scorecard(card, terms, find_inputs(table, chosen, wanted=list(wanted)), scale, link)


def _is_keyword(row: Row, word: str, table: Table) -> bool:
    """Whether the row's attribute is this word. If the table has a column of that name, the word needs brackets."""
    written = fold_label(row.attribute)
    return written == f"({word})" or (written == word and feature_named(row.attribute, table) is None)


def _terms(rows: list[Row], base: Row | None, table: Table) -> Iterator[Term]:
    """Gather the rows into one term for each banded attribute, and one for each ``when`` or ``each`` row."""
    banded: dict[str, list[Row]] = {}
    slopes = []
    for row in rows:
        name, each = feature_named(row.attribute, table), _EACH.fullmatch(row.band)
        if each and name and not table.column(name).ordered:  # a level may be called "each"
            each = None if level_key(row.band) in map(level_key, table.column(name).values) else each
        if _is_keyword(row, "when", table):
            yield read_product(row, (), row.band, table)
        elif each and (quantities := read_quantities(row.attribute, table)):
            slopes.append((row, quantities, each[1]))
        elif name:
            banded.setdefault(name, []).append(row)
        else:
            hint = suggest(row.attribute, [*table.columns, *table.merged])
            raise row.fault(f"names {row.attribute!r}, which is no column of the table. Rename one of them. {hint}")
    if base and (name := feature_named(base.attribute, table)) and table.column(name).distinct > 1:
        raise base.fault("names a column and has no band. Give it one, or call it '(base)'.")
    # scorecardpy writes a special value beside the range that holds it, and lets the value win.
    values_win = base is not None and base.attribute == "basepoints"
    sloped, with_blanks = {quantity.column for _, quantities, _ in slopes for quantity in quantities}, set()
    for name, bands in banded.items():
        attribute = Attribute.read(Feature.of(name, table), table.column(name), bands, values_win=values_win)
        if name in sloped and Rest.OTHERS not in attribute.bands:  # beside a slope, bands need not hold every value
            attribute.bands[Rest.OTHERS] = len(attribute.rows)
            attribute.rows = [*attribute.rows, Row(bands[-1].number, name, "else")]
        with_blanks |= {name} if Rest.EMPTY in attribute.bands else set()
        yield attribute
    for row, quantities, rule in slopes:
        filled = [f"{format_name(part.column)} is not missing" for part in quantities if part.column in with_blanks]
        yield read_product(row, quantities, " and ".join(filter(None, [rule, *filled])), table)


def _refuse_constant_score(attributes: Sequence[Attribute], table: Table) -> None:
    """Stop if every attribute gives everyone the same points, as when the card's units are not the table's."""
    # On a cluster, a column with many values would have to be fetched.
    for attribute in sorted(attributes, key=lambda attribute: table.column(attribute.feature.name).distinct):
        column = table.column(attribute.feature.name)
        blank = attribute.bands.get(Rest.EMPTY, attribute.bands.get(Rest.OTHERS, NO_BAND))
        bands = {*np.unique(attribute.bands_of(pd.Series(column.values))), *[blank] * bool(column.missing)}
        if len({(attribute.rows[band].points, attribute.rows[band].factor) for band in bands}) > 1:
            return
    column = table.column(attributes[0].feature.name)
    raise ModelError(
        "The scorecard gives everyone the same score. Most likely its bands are in other units, or spelt otherwise: "
        f"{column.name!r} holds {column.examples()}. Check its {attributes[0].where}."
    )


def _unsure_values(column: Column, attribute: Attribute, frame: pd.DataFrame) -> pd.Series:
    """List the values to check when the rows are on a cluster. Those that are sure of a band are not fetched."""
    spans = sorted(attribute.ranges)
    gapless = all(np.nextafter(earlier.high, np.inf) >= following.low for earlier, following in pairwise(spans))
    endless = bool(spans) and spans[0].low == -np.inf and spans[-1].high == np.inf
    covered = Rest.OTHERS in attribute.bands or (column.kind == "number" and gapless and endless)
    # Integers have no empty cells: there, "missing" is a code named by --missing, which the model still sees.
    empty = column.missing and (attribute.feature.dummies or frame[column.name].dtype != np.int64)
    return pd.Series([*([] if covered else column.values), *([None] if empty else [])])


def with_card_bands(settings: Settings, model: Any, table: Table) -> Settings:
    """Add bands for each protected quantity that the card cuts, unless the user has given some."""
    given = {feature_named(text.rpartition("=")[0].strip(), table) for text in settings.bands}
    named = {feature_named(part.strip(), table) for text in settings.protected for part in (text, *text.split("+"))}
    columns = [table.column(name) for name in sorted(filter(None, named - given))]
    quantities = [column for column in columns if column.kind == "number" and column.distinct > FEW_VALUES]
    if not (quantities and settings.favourable and is_card(model)):
        return settings
    terms, bands = load_scorecard(model, table, settings).scorecard.terms, list(settings.bands)
    for column in quantities:
        cuts, values = {}, column.values
        for start in sorted(start for term in terms for start in term.starts(column.name)):
            if values[0] < start <= values[-1]:
                place = int(np.searchsorted(values, start))
                # A band that starts just above a number is named by the first value in it.
                cuts[place] = start if float(f"{start:.15g}") == start else values[place]
        if cuts:
            bands.append(f"{column.name}={','.join(f'{cut:.15g}' for cut in cuts.values())}")
    return replace(settings, bands=tuple(bands))


def count_lines(
    scored: ScoredTable, take: Take, differences: Floats | None, rules: Mapping[str, Rule]
) -> tuple[CardLine, ...]:
    """Count whom each line applies to, and whom it costs the decision. Empty unless the model is a scorecard.

    ``differences`` are between the recorded scores and the card's, for each row of the whole table. ``rules`` are
    those of the findings, by their texts.
    """
    scorecard: Scorecard | None = scored.scorer.scorecard
    if scorecard is None:
        return ()
    whole = scored.whole
    people = np.ones(len(whole.scores.values), dtype=np.int64) if whole.counts is None else whole.counts
    weights = np.array([people, people * (False if differences is None else differences != 0)])
    batches = (slice(start, start + BATCH) for start in range(0, len(people), BATCH))
    tallies = [list(_tally(scorecard, take(rows), weights[:, rows], scored.scorer.decide)) for rows in batches]
    totals = (np.sum(own, axis=0) for own in zip(*tallies, strict=True))
    inputs = scorecard.inputs.select(scored.table.frame)
    meeting = {text: (rule, covered(rule, scored.table)) for text, rule in rules.items()}
    return tuple(
        replace(line, term=number, rules=own, differing=None if differences is None else line.differing)
        for number, (term, total) in enumerate(zip(scorecard.terms, totals, strict=True))
        for line, own in zip(_lines(term, total), _rules_by_row(term, inputs, meeting), strict=True)
    )


def _rules_by_row(term: Term, inputs: pd.DataFrame, meeting: Mapping[str, tuple[Rule, Mask]]) -> list[tuple[str, ...]]:
    """For each of a term's rows, the rules on its columns whose people get it more often than any other row.

    ``meeting`` has, by its text, each rule and the people who meet it.
    """
    rows, _ = term.apply(inputs)
    found: list[list[str]] = [[] for _ in term.rows]
    for text, (rule, people) in meeting.items():
        if set(rule.columns) & set(term.features) and len(given := rows[people]):
            found[np.bincount(given).argmax()].append(text)
    return [tuple(sorted(texts)) for texts in found]


def _rivals(term: Term) -> list[tuple[int, int]]:
    """What a person might have had, as (row, times): the two end bands, a rule off and on, or for a slope nothing."""
    if not isinstance(term, Attribute):
        return [] if term.quantities else [(0, 0), (0, 1)]
    ordinary = sorted({band for claim, band in term.bands.items() if claim is not Rest.EMPTY})
    ordinary = [band for band in ordinary if not term.rows[band].band.casefold().startswith("special")] or [0]
    by_worth = sorted(ordinary, key=lambda band: (term.rows[band].points, term.rows[band].factor))
    return [(by_worth[0], 1), (by_worth[-1], 1)]


def _tally(
    scorecard: Scorecard, frame: pd.DataFrame, weights: Ints, decide: Callable[..., Mask | None]
) -> Iterator[NDArray[np.int64]]:
    """For each term, an array with a column for each of its rows and one for those whom none applies to.

    Its rows count people, differing scores, and then those who would gain the decision under each rival.
    """
    inputs = scorecard.inputs.select(frame)
    applied = [term.apply(inputs) for term in scorecard.terms]
    parts = [worth(term, *own) for term, own in zip(scorecard.terms, applied, strict=True)]
    favoured = decide(frame, scorecard.combine(parts))
    for place, (term, (rows, times)) in enumerate(zip(scorecard.terms, applied, strict=True)):
        counted = list(weights)
        for row, rival_times in _rivals(term) if favoured is not None else ():
            rival = worth(term, np.full(len(frame), row), np.full(len(frame), float(rival_times)))
            otherwise = decide(frame, scorecard.combine([*parts[:place], rival, *parts[place + 1 :]]))
            counted.append(weights[0] * (np.asarray(otherwise) & ~np.asarray(favoured)))
        columns = np.where(times != 0, rows, len(term.rows))
        yield np.array([np.bincount(columns, own, len(term.rows) + 1) for own in counted], dtype=np.int64)


def _lines(term: Term, tally: NDArray[np.int64]) -> Iterator[CardLine]:
    """A line for each of the term's rows, from the counts that ``_tally`` gives."""
    people, differing, *gains = tally.tolist()
    best = max(range(len(gains)), key=lambda rival: sum(gains[rival]), default=None)
    for place, row in enumerate(term.rows):
        line = CardLine(columns=term.features, text=_quoted(row, term), rows=people[place], differing=differing[place])
        if best is None:
            yield line
        elif isinstance(term, Attribute):
            rival = _rivals(term)[best][0]
            instead = _quoted(term.rows[rival], term) if gains[best][place] else None
            without = sum(gains[best]) if place == rival and any(gains[best]) else None
            yield replace(line, lose=gains[best][place], instead=instead, lose_without=without)
        else:
            yield replace(line, lose=gains[0][place], lose_without=gains[1][-1])


def _quoted(row: Row, term: Term) -> str:
    """The row as it stands on the card: "age, 22 or younger: 2 points"."""
    is_rule = not isinstance(term, Attribute) and not term.quantities
    points = f"{row.points:g} point{'s' * (abs(row.points) != 1)}"
    multiplies = not row.points and any(other.factor != 1 for other in term.rows)
    given = f"a factor of {row.factor:g}" if multiplies else points
    return f"when {row.band}: {given}" if is_rule else f"{row.attribute}, {row.band}: {given}"

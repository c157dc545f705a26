"""Label bias: whether groups with equal scores differ on a second outcome."""

from collections.abc import Iterator

import numpy as np

from proxymine.analyses.metrics import bounded, quantiles
from proxymine.analyses.tradeoffs.split import Split, among
from proxymine.data.table import MISSING, Mask, Table
from proxymine.data.variables.arithmetic import Floats
from proxymine.errors import InputError
from proxymine.harm.design import Controls
from proxymine.harm.estimate import Comparison, estimate_if_possible
from proxymine.harm.side import Side
from proxymine.models.labels import is_number
from proxymine.record.tradeoffs.results import LabelBias, LabelGap, ScoreBand
from proxymine.rules.bind import bind_rule
from proxymine.rules.cover import covered
from proxymine.rules.rule import Rule
from proxymine.rules.text import format_name, parse_rule
from proxymine.use.results import Estimate

SEGMENTS = 20


def second_columns(text: str) -> tuple[str, ...]:
    rule = _as_rule(text)
    return rule.columns if rule else (text,)


def read_second(table: Table, text: str) -> Floats:
    """A number for each row, or NaN. A rule gives 1 where it is met."""
    if rule := _as_rule(text):
        rule = bind_rule(rule, table)
        known = np.all([table.columns[name].codes != MISSING for name in rule.columns], axis=0)
        return np.where(known, covered(rule, table), np.nan)
    column = table.column(text, "{second_outcome}")
    numeric = column.kind != "date" and all(map(is_number, column.values[:3].tolist()))
    if not numeric or not column.distinct or np.isinf(column.values.astype(np.float64)).any():
        raise InputError(
            f"The second outcome {column.name!r} does not hold finite numbers, so it has no mean.",
            "Name a column that does, or give a rule: {second_outcome} '{} == VALUE'.",
            format_name(column.name),
        )
    return np.append(column.values.astype(np.float64), np.nan)[column.codes]


def label_bias(split: Split, scores: Floats, second: Floats, name: str) -> LabelBias:
    people = among(split.everyone, ~np.isnan(second))
    groups = tuple(_gaps(split, people, scores, second)) if len(people.rows) else ()
    left_out = len(split.everyone.rows) - len(people.rows)
    return LabelBias(second_outcome=name, rows=len(people.rows), rows_left_out=left_out, groups=groups)


def gap_at_equal_scores(people: Side, scores: Floats, inside: Mask, outcome: Floats, alpha: float) -> Estimate | None:
    """The group's coefficient in a regression on membership and a broken line in the score.

    Comparing within bands of scores would not do: a group that sits higher in each band would seem to differ.
    """
    knots = np.unique(quantiles(people, scores, np.linspace(0, 1, SEGMENTS + 1)))
    place = np.interp(scores[people.rows], knots, np.arange(len(knots)))
    tents = (1 - np.abs(place[:, None] - np.arange(len(knots)))).clip(0)
    comparison = Comparison(people, inside[people.rows].astype(float), outcome[people.rows])
    found = estimate_if_possible(comparison, "units", Controls((), people).design(()).plus(tents))
    return bounded(found.value, found.margin(alpha)) if found else None


def _gaps(split: Split, people: Side, scores: Floats, second: Floats) -> Iterator[LabelGap]:
    tenths = np.searchsorted(quantiles(split.everyone, scores, np.arange(1, 10) / 10), scores) + 1
    for members in split.groups():
        known, own = among(people, members.known), among(people, members.inside)
        if not len(own.rows):
            continue
        bands = {tenth: among(own, tenths == tenth) for tenth in np.unique(tenths[own.rows]).tolist()}
        yield LabelGap(
            protected=members.protected,
            group=members.group,
            rows=len(own.rows),
            gap=gap_at_equal_scores(known, scores, members.inside, second, split.alpha),
            qualified_gap=gap_at_equal_scores(known, scores, members.inside, split.y_true.astype(float), split.alpha),
            bands=tuple(
                ScoreBand(people=len(band.rows), name=tenth, mean=band.mean(second)) for tenth, band in bands.items()
            ),
        )


def _as_rule(text: str) -> Rule | None:
    try:
        return parse_rule(text)
    except InputError:
        return None

"""The alternatives to a scorecard. Each is written as a card and read back, so the file is what is measured."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit, ndtri

from proxymine.analyses.tradeoffs.matched import Floats, shift_for
from proxymine.analyses.tradeoffs.neutraliser import transformed
from proxymine.analyses.tradeoffs.recipes import Builder, Built, Recipe
from proxymine.errors import InputError
from proxymine.models.bands import Row
from proxymine.models.cards import is_link
from proxymine.models.scorecard import Scorecard, load_scorecard, worth
from proxymine.models.terms import Attribute, Product, Quantity, Term, read_product
from proxymine.record.tradeoffs.results import Step
from proxymine.rules.bind import bind_rule
from proxymine.rules.cover import covered
from proxymine.rules.rule import Condition, Op, Rule
from proxymine.rules.text import format_rule, parse_rule

_INVERSE_LINKS = {"logistic": logit, "probit": ndtri, "exp": np.log}
_NEGATIONS: dict[Op, Op] = {"==": "!=", "in": "not in", "missing": "not missing"}
_NEGATIONS |= {negation: op for op, negation in _NEGATIONS.items()}


class CardBuilder(Builder):
    """Edits the card's own lines."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._card: Scorecard = self._scorer.scorecard
        self._frame, self._frame_after = self._card.inputs.select(self.table.frame), cache(self._changed_frame)
        banded = (term for term in self._card.terms if isinstance(term, Attribute))
        self._bands = {term.feature: term.apply(self._frame) for term in banded}
        self._totals = self._scores(self._card.terms, link=None)

    def build(self, steps: Recipe) -> Built:
        terms, base = self._terms(steps), self._card.card.base or Row(0, "", "")
        totals, rows = self._scores(terms, link=None), [replace(base, attribute=base.attribute or "base")]
        rows += (row for term in terms if any(own.points or own.factor != 1 for own in term.rows) for row in term.rows)
        known = {row.number: (row.attribute, row.band) for term in self._card.terms for row in term.rows}
        added = [row for row in rows[1:] if known.get(row.number) != (row.attribute, row.band)]
        instructions = self._words(steps, added)
        rows = [*rows, *self._recut_scale(totals)] if self._card.scale else self._moved(rows, totals)
        lines = replace(self._card.card, base=None, rows=(*rows, *filter(is_link, self._card.card.rows))).to_frame()
        text = lines.to_csv(index=False, float_format="%.12g", lineterminator="\n")
        written = pd.read_csv(io.StringIO(text), dtype=str, na_filter=False)
        scorer = load_scorecard(written, self.table, self.dataset.settings)
        built = self._as_it_decides(steps, scorer, scorer.score(self.table.frame))
        return built._replace(card=text, instructions=tuple(instructions))

    def scores(self, steps: Recipe) -> Floats:
        """The recipe's scores without the card's scale, and turned round if that falls as the total rises."""
        falling = np.cov(self._totals, self.original.values)[0, 1] < 0
        return (-1 if falling else 1) * self._scores(self._terms(steps), self._card.link)

    def _scores(self, terms: Sequence[Term], link: str | None) -> Floats:
        """Each person's total under these terms, put through the link if one is given."""
        parts = [
            worth(term, *(self._bands[term.feature] if isinstance(term, Attribute) else term.apply(self._frame)))
            for term in terms
        ]
        return replace(self._card, terms=tuple(terms), scale=None, link=link).combine(parts)

    def _changed_frame(self, step: Step) -> pd.DataFrame:
        return self._card.inputs.select(transformed(self.table.frame, [self._transformer(step)]))

    def _terms(self, steps: Recipe) -> list[Term]:
        """The card's terms after each step in turn."""
        terms = list(self._card.terms)
        for step in steps:
            terms = [changed for term in terms for changed in self._changed(term, step)]
        return terms

    def _changed(self, term: Term, step: Step) -> Sequence[Term]:
        """The terms that take this one's place after the step."""
        own = [name for name in term.features if not set(step.columns).isdisjoint(self.table.columns_of([name]))]
        if not own:
            return [term]
        if isinstance(term, Product):
            return self._changed_line(term, step, own)
        rows = [_times(row, step.value or 0) for row in term.rows]
        if step.method == "merge":
            before, after = self._bands[term.feature][0], term.apply(self._frame_after(step))[0]
            rows = list(term.rows)
            for old, new in sorted({*zip(before[before != after], after[before != after], strict=True)}):
                rows[old] = replace(rows[old], points=term.rows[new].points, factor=term.rows[new].factor)
        return [replace(term, rows=rows)]

    def _changed_line(self, term: Product, step: Step, own: Sequence[str]) -> list[Product]:
        """A 'when' or 'each' line after a step on its ``own`` features: what is left, and what the new value earns."""
        kinds = {feature: kind for feature, kind in term.kinds.items() if feature.name in own}
        part = replace(term, kinds=kinds, quantities=tuple(each for each in term.quantities if each.column in own))
        counts = part.apply(self._frame_after(replace(step, value=None)))[1]
        others = [each for each in term.quantities if each.column not in own]
        rest, kept = term.rule.without(*own).conditions, step.value or 0
        if not np.ptp(counts):  # everyone now counts alike, and the shift stands in for any line that reads nothing
            shared = [self._line(term, others, rest, (1 - kept) * counts[0])] if others or rest else []
            return [replace(term, rows=(_times(term.rows[0], kept),)), *shared]
        if np.array_equal(counts, part.apply(self._frame)[1]):
            return [term]
        merged, *more = (rule := bind_rule(parse_rule(str(step.rule)), self.table)).conditions
        count = counts[covered(rule, self.table)][0]
        instead = self._line(term, others, (*rest, *rule.conditions), count)
        if merged.op in ("<", "<=", ">", ">=") and term.rows[0].factor:  # no one line is for all outside a range
            return [term, self._line(term, term.quantities, (*term.rule.conditions, *rule.conditions), -1), instead]
        if more or merged.op not in _NEGATIONS:
            raise InputError(f"No line of a scorecard can leave out those for whom {step.rule}.")
        unmerged = (*term.rule.conditions, replace(merged, op=_NEGATIONS[merged.op]))
        return [self._line(term, term.quantities, unmerged, 1), instead]

    def _line(self, like: Product, quantities: Sequence[Quantity], when: Sequence[Condition], times: float) -> Product:
        """A line for these quantities and conditions, which is worth so many times as much as the one it is like."""
        rule = format_rule(Rule(tuple(when))) if when else ""
        band = f"each when {rule}".removesuffix(" when ") if quantities else rule
        row = replace(like.rows[0], attribute=" * ".join(map(_written, quantities)) or "(when)", band=band)
        return read_product(_times(row, float(times)), tuple(quantities), rule, self.table)

    def _words(self, steps: Recipe, added: Sequence[Row]) -> Iterator[str]:
        """The changes to the card in words. ``added`` are the lines that the original lacks."""
        factors = ", and raise any factor to that power" * any(row.factor != 1 for row in self._card.card.rows)
        for step in steps:
            lines = f"the lines that read {' or '.join(step.columns)}"
            if step.method == "merge":
                yield f"In {lines}, {f'treat {step.rule} as {step.into}' if step.into else f'ignore {step.rule}'}."
            else:
                yield (
                    f"In {lines}, multiply the points by {step.value:g}{factors}." if step.value else f"Delete {lines}."
                )
        for row in added:
            amount = f"{row.points:g} points" if row.factor == 1 else f"the factor {row.factor:g}"
            yield f"The card then needs a line for {row.attribute}, with the band “{row.band}” and {amount}."
        if not self.dataset.settings.top:
            yield "Then move the totals, or the bands of any scale, so that as nearly as many are selected as before."

    def _moved(self, rows: list[Row], totals: Floats) -> list[Row]:
        """The lines, base first, changed so that the original's share of people reach the threshold."""
        if self._cut is None:
            return rows
        everyone, (base, *others) = self.split.everyone, rows
        cut = float(_INVERSE_LINKS.get(self._card.link or "", np.asarray)(self._cut))
        shift = shift_for(totals[everyone.rows], everyone.weights, self._share(everyone), cut, "prediction")
        if all(row.factor == 1 for row in rows) and any(row.points for row in rows):
            return [replace(base, points=base.points + shift), *others]
        # Factors would magnify added points unequally, so every total is multiplied instead.
        times = cut / (cut - shift) if cut * (cut - shift) > 0 else 1
        if any(row.points for row in rows):
            return [replace(row, points=times * row.points) for row in rows]
        return [replace(base, factor=times * base.factor), *others]

    def _recut_scale(self, totals: Floats) -> Iterator[Row]:
        """The scale with new bands, each of which holds as nearly as many people as it did."""
        ranked = self.split.everyone.take(np.argsort(self._totals[self.split.everyone.rows], kind="stable"))
        values = self.original.values[ranked.rows]
        ends = np.flatnonzero(np.diff(values))
        above = 1 - np.cumsum(ranked.weights)[ends] / ranked.weights.sum()
        cuts = [-shift_for(totals[ranked.rows], ranked.weights, share, 0, "prediction") for share in above]
        for (low, high), value in zip(pairwise([-np.inf, *cuts, np.inf]), values[[*ends, -1]], strict=True):
            if low < high:
                yield Row(0, "(total)", f"[{low:.12g}, {high:.12g})", float(value))


def _times(row: Row, times: float) -> Row:
    """The line, as if it counted so many times."""
    return replace(row, points=times * row.points, factor=row.factor**times)


def _written(quantity: Quantity) -> str:
    inner = f"{quantity.function}({quantity.column})" if quantity.function else quantity.column
    return inner if quantity.power == 1 else f"{inner}^{quantity.power}"

"""The alternatives to a scorecard. Each is written as a card and read back, so the file is what is measured."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress, pairwise, product

import numpy as np
import pandas as pd
from scipy.special import logit, ndtri

from proxymine.analyses.tradeoffs.changed import transformed
from proxymine.analyses.tradeoffs.matched import Floats, shift_for
from proxymine.analyses.tradeoffs.recipes import Builder, Built, Part, Recipe
from proxymine.data.table import Ints
from proxymine.models.bands import Row
from proxymine.models.cards import is_link
from proxymine.models.scorecard import Scorecard, load_scorecard, worth
from proxymine.models.terms import Product, Term
from proxymine.record.tradeoffs.results import Step
from proxymine.rules.text import format_rule

_INVERSE_LINKS = {"logistic": logit, "probit": ndtri, "exp": np.log}


class CardBuilder(Builder):
    """Edits the card's own lines. A recipe that new points cannot express is followed as for any other model."""

    def build(self, steps: Recipe) -> Built:
        if not self._can_write(steps):
            return super().build(steps)
        terms, base = self._terms(steps), self._card.card.base or Row(0, "", "")
        slopes = list(self._shared_slopes(steps))
        totals, added = self._scores([*terms, *slopes], link=None), [slope.rows[0] for slope in slopes]
        rows = [replace(base, attribute=base.attribute or "base")]
        rows += (row for term in terms if self._kept(term, steps) for row in term.rows)
        rows += added
        rows = [*rows, *self._recut_scale(totals)] if self._card.scale else self._moved(rows, totals)
        lines = replace(self._card.card, base=None, rows=(*rows, *filter(is_link, self._card.card.rows))).to_frame()
        text = lines.to_csv(index=False, float_format="%.12g", lineterminator="\n")
        written = pd.read_csv(io.StringIO(text), dtype=str, na_filter=False)
        scorer = load_scorecard(written, self._dataset.table, self._dataset.settings)
        built = self._as_it_decides(steps, scorer, self._score_table(Part(scorer)))
        return replace(built, card=text, instructions=tuple(_instructions(steps, added)))

    def scores(self, steps: Recipe) -> Floats:
        """The recipe's scores without the card's scale, which changes nobody's rank."""
        if not self._can_write(steps):
            return super().scores(steps)
        return self._direction * self._scores([*self._terms(steps), *self._shared_slopes(steps)], self._card.link)

    @property
    def _card(self) -> Scorecard:
        return self._scorer.scorecard  # type: ignore[no-any-return]

    @cached_property
    def _applied(self) -> list[tuple[Ints, Floats]]:
        """For each term, the line that applies to each person, and how many times it counts."""
        return [term.apply(self._card.inputs.select(self._dataset.table.frame)) for term in self._card.terms]

    @cached_property
    def _direction(self) -> float:
        """-1 if the scale gives lower values to higher totals, and otherwise 1."""
        return float(np.copysign(1, np.cov(self._scores(self._card.terms, None), self.original.values)[0, 1]))

    def _scores(self, terms: Sequence[Term], link: str | None) -> Floats:
        """Each person's total under the card's terms and any after them, put through the link if one is given."""
        added = [
            term.apply(self._card.inputs.select(self._dataset.table.frame)) for term in terms[len(self._applied) :]
        ]
        parts = [worth(term, *applied) for term, applied in zip(terms, self._applied + added, strict=True)]
        return replace(self._card, terms=tuple(terms), scale=None, link=link).combine(parts)

    def _steps_on(self, term: Term, steps: Recipe) -> list[Step]:
        columns = self._dataset.table.columns_of(term.features)
        return [step for step in steps if not set(step.columns).isdisjoint(columns)]

    def _kept(self, term: Term, steps: Recipe) -> float:
        """The share of its influence that a term keeps."""
        return float(np.prod([step.value or 0 for step in self._steps_on(term, steps) if step.method != "merge"]))

    def _can_write(self, steps: Recipe) -> bool:
        """Whether new points can express the recipe. A merge or a lost quantity in a product term prevents it."""
        untouched = [name for term in self._card.terms if not self._steps_on(term, steps) for name in term.features]
        accounted_for = set(untouched).union(*(step.columns for step in steps))
        return not any(
            step.method == "merge" or (_quantities(term) & {*step.columns} and _quantities(term) - accounted_for)
            for term in self._card.terms
            if isinstance(term, Product)
            for step in self._steps_on(term, steps)
        )

    def _terms(self, steps: Recipe) -> list[Term]:
        """Each term with the share of its points, and the power of its factors, that is kept."""
        terms = list[Term]()
        for term, (before, _) in zip(self._card.terms, self._applied, strict=True):
            kept, sources = self._kept(term, steps), np.arange(len(term.rows))
            if merges := [self._transformer(step) for step in self._steps_on(term, steps) if step.method == "merge"]:
                after = term.apply(self._card.inputs.select(transformed(self._dataset.table.frame, merges)))[0]
                sources[before[before != after]] = after[before != after]
            rows = [
                replace(row, points=kept * term.rows[source].points, factor=term.rows[source].factor ** kept)
                for row, source in zip(term.rows, sources.tolist(), strict=True)
            ]
            terms.append(replace(term, rows=rows))  # type: ignore[arg-type]
        return terms

    def _shared_slopes(self, steps: Recipe) -> Iterator[Product]:
        """The slopes that are given to everyone, because a variable is held at a value that meets their rules."""
        for term in (term for term in self._card.terms if isinstance(term, Product) and term.quantities):
            own, row = self._steps_on(term, steps), term.rows[0]
            for choice in product((False, True), repeat=len(own)):
                held = list(compress(own, choice))
                share = np.prod([1 - (step.value or 0) if step in held else step.value or 0 for step in own]).item()
                if held and share and (slope := self._when_held(term, held)):
                    band = f"each when {format_rule(slope.rule)}" if slope.rule.conditions else "each"
                    line = replace(row, band=band, points=share * row.points, factor=row.factor**share)
                    yield replace(slope, rows=(line,))

    def _when_held(self, term: Product, steps: list[Step]) -> Product | None:
        """The term without its conditions on the steps' variables. None if they are held where it does not count."""
        table, columns = self._dataset.table, {name for step in steps for name in step.columns}
        held = {feature: kind for feature, kind in term.kinds.items() if columns & {*table.columns_of([feature.name])}}
        person = self._card.inputs.select(transformed(table.frame.head(1), [*map(self._transformer, steps)]))
        if columns & _quantities(term) or not replace(term, quantities=(), kinds=held).apply(person)[1].all():
            return None
        kinds = {feature: kind for feature, kind in term.kinds.items() if feature not in held}
        return replace(term, rule=term.rule.on(*(feature.name for feature in kinds)), kinds=kinds)

    def _moved(self, rows: list[Row], totals: Floats) -> list[Row]:
        """The lines, base first, changed so that the original's share of people reach the threshold."""
        if self._cut is None:
            return rows
        everyone, (base, *others) = self._split.everyone, rows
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
        everyone = self._split.everyone
        ranked = everyone.take(np.argsort(self._scores(self._card.terms, None)[everyone.rows], kind="stable"))
        values = self.original.values[ranked.rows]
        ends = np.flatnonzero(np.diff(values))
        above = 1 - np.cumsum(ranked.weights)[ends] / ranked.weights.sum()
        cuts = [-shift_for(totals[ranked.rows], ranked.weights, share, 0, "prediction") for share in above]
        for (low, high), value in zip(pairwise([-np.inf, *cuts, np.inf]), values[[*ends, -1]], strict=True):
            if low < high:
                yield Row(0, "(total)", f"[{low:.12g}, {high:.12g})", float(value))


def _quantities(term: Product) -> set[str]:
    return {quantity.column for quantity in term.quantities}


def _instructions(steps: Recipe, added: Sequence[Row]) -> Iterator[str]:
    for step in steps:
        lines = f"the lines that read {' or '.join(step.columns)}"
        if step.method == "merge":
            yield f"Give the band in which {step.rule} the points or factor of {step.into}."
        elif step.value:
            yield f"In {lines}, multiply the points by {step.value:g}, and raise any factor to that power."
        else:
            yield f"Delete {lines}."
    for row in added:
        amount = f"{row.points:g} points" if row.factor == 1 else f"the factor {row.factor:g}"
        yield f"Add a line for {row.attribute}, with the band “{row.band}” and {amount}."
    yield "Then move the totals, or the bands of any scale, so that as many are selected as before."

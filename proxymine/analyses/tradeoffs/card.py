"""The alternatives to a scorecard. Each is written as a card and read back, so the file is what is measured."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import logit, ndtri

from proxymine.analyses.tradeoffs.changed import transformed
from proxymine.analyses.tradeoffs.matched import Floats, shift_for
from proxymine.analyses.tradeoffs.recipes import Builder, Built, Part, Recipe
from proxymine.data.table import Ints
from proxymine.models.cards import Row, is_link
from proxymine.models.scorecard import Scorecard, load_scorecard, worth
from proxymine.models.terms import Product, Term
from proxymine.record.tradeoffs.results import Step

_INVERSE_LINKS = {"logistic": logit, "probit": ndtri, "exp": np.log}


class CardBuilder(Builder):
    """Edits the card's own lines. A recipe that new points cannot express is followed as for any other model."""

    def build(self, steps: Recipe) -> Built:
        if not self._can_write(steps):
            return super().build(steps)
        terms, base = self._terms(steps), self._card.card.base or Row(0, "", "")
        totals = self._scores(terms, link=None)
        rows = [replace(base, attribute=base.attribute or "base")]
        rows += (row for term in terms if self._kept(term, steps) for row in term.rows)
        rows = [*rows, *self._recut_scale(totals)] if self._card.scale else self._moved(rows, totals)
        lines = replace(self._card.card, base=None, rows=(*rows, *filter(is_link, self._card.card.rows))).to_frame()
        text = lines.to_csv(index=False, float_format="%.12g", lineterminator="\n")
        written = pd.read_csv(io.StringIO(text), dtype=str, na_filter=False)
        scorer = load_scorecard(written, self._dataset.table, self._dataset.settings)
        built = self._as_it_decides(steps, scorer, self._score_table(Part(scorer)))
        return replace(built, card=text, instructions=tuple(_instructions(steps)))

    def scores(self, steps: Recipe) -> Floats:
        """The recipe's scores without the card's scale, which changes nobody's rank."""
        if not self._can_write(steps):
            return super().scores(steps)
        return self._direction * self._scores(self._terms(steps), self._card.link)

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
        """Each person's total under these terms, put through the link if one is given."""
        parts = [worth(term, *applied) for term, applied in zip(terms, self._applied, strict=True)]
        return replace(self._card, terms=tuple(terms), scale=None, link=link).combine(parts)

    def _steps_on(self, term: Term, steps: Recipe) -> list[Step]:
        columns = self._dataset.table.columns_of(term.features)
        return [step for step in steps if not set(step.columns).isdisjoint(columns)]

    def _kept(self, term: Term, steps: Recipe) -> float:
        """The share of its influence that a term keeps."""
        return float(np.prod([step.value or 0 for step in self._steps_on(term, steps) if step.method != "merge"]))

    def _can_write(self, steps: Recipe) -> bool:
        """Whether new points can express the recipe. A merge or a lost slope within a product term prevents it."""
        untouched = [name for term in self._card.terms if not self._steps_on(term, steps) for name in term.features]
        accounted_for = set(untouched).union(*(step.columns for step in steps))
        return not any(
            step.method == "merge" or any(quantity.column not in accounted_for for quantity in term.quantities)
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


def _instructions(steps: Recipe) -> Iterator[str]:
    for step in steps:
        lines = f"the lines that read {' or '.join(step.columns)}"
        if step.method == "merge":
            yield f"Give the band in which {step.rule} the points or factor of {step.into}."
        elif step.value:
            yield f"In {lines}, multiply the points by {step.value:g}, and raise any factor to that power."
        else:
            yield f"Delete {lines}."
    yield "Then move the totals, or the bands of any scale, so that as many are selected as before."

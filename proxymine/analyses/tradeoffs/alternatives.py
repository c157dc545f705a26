"""The search for a less discriminatory model. Some people fit it, others choose it, and the held-out ones test it.

A recipe is a list of steps that change the model. To shrink a variable is to keep only a share of its influence. A
model's price is the accuracy that it loses or, where outcomes cannot tell that, the share of decisions that it
changes. It is comparable if that is within the limit and it selects about as many people.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from itertools import chain, islice
from typing import Any, NamedTuple

from proxymine.analyses.tradeoffs.aftermath import aftermath, wider_gaps, worse_causes
from proxymine.analyses.tradeoffs.candidates import Candidate, Gap, Yardstick
from proxymine.analyses.tradeoffs.card import CardBuilder
from proxymine.analyses.tradeoffs.earlier import EarlierBuilder
from proxymine.analyses.tradeoffs.recipes import REFIT, Builder, Built, Columns, Recipe
from proxymine.analyses.tradeoffs.refit import FEWEST_HELD_OUT, Refitter
from proxymine.analyses.tradeoffs.split import Split
from proxymine.analyses.tradeoffs.steps import blinding, mended, single_steps, variables_of
from proxymine.data.table import Mask
from proxymine.dataset.dataset import Dataset
from proxymine.errors import InputError
from proxymine.findings.search_result import SearchResult
from proxymine.harm.gaps import Gaps
from proxymine.harm.results import Disparity
from proxymine.pipeline import audit_dataset
from proxymine.plumbing.progress import SILENT, Progress
from proxymine.record.record import Record
from proxymine.record.tradeoffs.options import TradeoffOptions
from proxymine.record.tradeoffs.results import Alternative, Compared, Objection, Step, best_of

SHARES = tuple(tenths / 10 for tenths in range(9, -1, -1))
"""How much of a variable's influence a shrink may keep."""
LEAST_GAIN = 0.02
"""A further shrink must close this share of the original gap."""
FREE = 0.001
"""Added to each price, so that changes which cost nothing are ranked by what they close."""
FIRST_STRENGTH, REWEIGHTINGS = 0.1, 3
FEWEST_COMPARED = 5
Shares = Mapping[Columns, float]


class _Shrink(NamedTuple):
    shares: Shares
    gain: float
    """By how much the last share that was lowered narrows the gap."""
    cost: float


class AlternativeSearch:
    def __init__(
        self,
        dataset: Dataset,
        search: SearchResult,
        record: Record,
        split: Split,
        original: Built,
        refitter: Refitter | None,
        options: TradeoffOptions,
    ) -> None:
        """Raises ``InputError`` if there are no groups to compare."""
        self._dataset, self._record, self._split, self._refitter = dataset, record, split, refitter
        unmeasured, self._left = replace(search, gaps=Gaps()), options.alternatives
        gaps = [gap for gap in record.disparity if gap.source == "model"]
        gaps = [gap for gap in gaps if min(gap.rows, gap.reference_rows) >= FEWEST_COMPARED]
        if not gaps:
            raise InputError(f"No two groups of at least {FEWEST_COMPARED} people can be compared.")
        self._measured = split if split.has_selective_labels(original.selected) else split.labelled
        """Those who have both a gap and a price."""
        self._gap = gap = max(gaps, key=self._precedence)
        self.compared = Compared(
            protected=gap.protected,
            group=gap.group,
            reference=gap.reference,
            clear=_is_clear(gap),
            held_out=self._can_hold_out(gap),
            as_supplied=True,
        )
        unfitted = split.unfitted if refitter else split.everyone
        self._testing = split.held_out if self.compared.held_out else unfitted
        self._choosing = split.training if self.compared.held_out else unfitted
        self._choosing_refits = split.choosing if self.compared.held_out else unfitted
        self._others = [Gap.among(split, other, unfitted) for other in gaps if other is not gap and not other.within]
        self._builder = builder_for(dataset, split, original, refitter, self.compared)
        self._yardstick = Yardstick(split, gap, original, options)
        self._original = self._yardstick.candidate(original, self._choosing)
        self._blinding = blinding(record, self._builder.protected, original.scorer.summary.columns)
        self._held_like = cache(self._cheapest_hold)
        self._inputs = [name for name in self._builder.inputs if name not in self._builder.protected]
        self._variables = variables_of(record, gap, self._inputs)
        self._noise = min(
            self._yardstick.margin(self._choosing_refits if refitter else self._choosing), abs(gap.gap) / 2
        )
        """A gap that is this small could be chance, and is most of the way to none."""
        self._audit = cache(
            lambda made: audit_dataset(dataset, unmeasured, made.built.scorer, SILENT, "drivers").record
        )
        self._harms = cache(self._find_harms)
        self._tried: dict[frozenset[Step], Candidate | None] = {}
        self._advance: Callable[[int], Any] = int

    def run(self, model: Any, progress: Progress) -> tuple[tuple[Alternative, ...], Any]:
        """The original and then each model that was tried; and the chosen one, if any, made from the user's model."""
        with progress.step("Looking for a less discriminatory model", self._left) as self._advance:
            if self._gap.gap:
                self._left -= (for_mending := self._left // 4)
                self._search()
                self._left += for_mending
                self._mend()
        tried = [self._original, *filter(None, self._tried.values())]
        reported = {candidate: self._yardstick.report(candidate, self._testing) for candidate in tried}
        with progress.step("Auditing the best of them"):
            best, confirmed = self._choose(reported)
            for candidate in self._featured(best):
                reported[candidate] = self._with_audit(candidate, reported[candidate])
            # If none of those narrows the held-out gap, the headline gives another, which needs its audit too.
            if (headlined := best_of(list(reported.values()))) and not headlined.audit:
                candidate = next(candidate for candidate in tried if reported[candidate] is headlined)
                reported[candidate] = self._with_audit(candidate, headlined)
        if best is None or not confirmed:
            return tuple(reported.values()), None
        reported[best] = replace(reported[best], chosen=True)
        return tuple(reported.values()), self._builder.model(best.built, model)

    def _search(self) -> None:
        """Tries a plain refit, shrinking, single changes, the helpful ones together, and then reweighting."""
        base = (REFIT,) if self._refitter else ()
        start = (self._attempt(*base) if base or self._blinding else None) or self._original
        self._shrink({})
        reweightings = min(REWEIGHTINGS, self._left // 2) if self._refitter and self._refitter.can_reweight else 0
        estimator = self._builder.original.scorer.estimator if self._refitter else None
        steps = single_steps(self._record, self._gap, self._dataset.table, self._inputs, estimator)
        singles = {step: self._attempt(*base, step) for step in steps[: max(self._left - reweightings - 1, 1)]}
        helpful = {step: made for step, made in singles.items() if made and not made.objections}
        kept: list[Step] = []
        for step in sorted(helpful, key=lambda step: helpful[step].gap):
            if helpful[step].gap < start.gap and all(set(step.columns).isdisjoint(other.columns) for other in kept):
                kept.append(step)
        if kept[1:]:
            self._attempt(*base, *kept)
        self._reweight(reweightings)

    def _shrink(self, shares: Shares) -> None:
        """From these shares, shrink one variable at a time: whichever closes most of the gap for its price."""
        try:
            first = following = self._further_shrinks(shares)
            path = []
            while following:
                path.append(max(following, key=lambda shrink: shrink.gain / (shrink.cost + FREE)))
                following = self._further_shrinks(path[-1].shares)
        except InputError:  # the model refuses a held value, or the query budget is spent
            return
        # The cheapest steps may leave no room for one that closes more, and the last may go too far.
        largest = sorted(first, key=lambda shrink: -shrink.gain)[:1]
        for tried in (*(shrink.shares for shrink in (*path[-1:], *largest, *path[-3:-1])), shares):
            if tried:
                self._attempt(*_shrinks(tried))

    def _further_shrinks(self, shares: Shares) -> list[_Shrink]:
        """Each way to lower one share that narrows the gap and stays comparable. None once chance could explain it."""
        people, yardstick, found = self._choosing, self._yardstick, []

        def selection(trial: Shares) -> Mask:
            return self._builder.selected(self._recipe(*_shrinks(trial)), people)

        now, priced = selection(shares), yardstick.priced(people)
        gap, price = abs(yardstick.lag(now, people)), priced.mean(yardstick.prices(now))
        for variable in self._variables if gap > min(self._noise, yardstick.margin(people)) else ():
            for share in (share for share in SHARES if share < shares.get(variable, 1)):
                selected = selection(trial := {**shares, variable: share})
                gain, prices = gap - abs(yardstick.lag(selected, people)), yardstick.prices(selected)
                # The search presses against the limit, so it keeps a standard error short of it.
                room = yardstick.limit - prices[priced.rows].std() / math.sqrt(priced.people)
                cost = priced.mean(prices)
                if cost <= room and gain >= LEAST_GAIN * self._original.gap and yardstick.keeps_share(selected):
                    found.append(_Shrink(trial, gain, max(cost - price, 0)))
        return found

    def _reweight(self, tries: int) -> None:
        """Bisect for the strongest reweighting that is comparable and does not reverse the gap."""
        behind = str(self._gap.group if self._gap.gap < 0 else self._gap.reference)
        low, strength, high = 0.0, FIRST_STRENGTH, math.inf
        for _ in range(tries):
            if not (made := self._attempt(REFIT, Step(method="reweight", into=behind, value=strength))):
                return
            low, high = (strength, high) if not made.objections and made.lag > 0 else (low, strength)
            strength = float(f"{min((low + high) / 2, 2 * strength):.3g}")

    def _mend(self) -> None:
        """Try the best models again without the proxies that they lean on, for as long as the best one is ruled out."""
        seen, answered = set[Candidate](), set[object]()
        while self._left and self.compared.clear and (waiting := [made for made in self._ranked() if made not in seen]):
            seen.add(best := waiting[0])
            if not (harms := self._harms(best)):
                return
            steps = best.built.steps[len(self._blinding) :]
            if (answer := (harms, frozenset(step.method for step in steps))) in answered:
                continue
            answered.add(answer)
            if shares := {step.columns: step.value or 0 for step in steps if step.method == "shrink"}:
                leaned_on = {name for harm in harms for name in self._dataset.table.columns_of(harm.columns)}
                if own := [variable for variable in self._variables if leaned_on.intersection(variable)]:
                    self._shrink({variable: shares.get(variable, 1) / 2 for variable in own})
            else:
                self._attempt(*mended(steps, harms, self._audit(best), self._dataset.table, self._inputs))

    def _attempt(self, *steps: Step) -> Candidate | None:
        """The model with these steps, after the protected columns are dropped. None if it cannot be made."""
        if (key := frozenset(recipe := self._recipe(*steps))) not in self._tried:
            if self._left <= 0:
                return None
            self._left -= 1
            self._advance(1)
            try:
                people = self._choosing_refits if REFIT in steps else self._choosing
                self._tried[key] = self._yardstick.candidate(self._builder.build(recipe), people)
            except InputError:  # such as a level too rare to be in the rows that are fitted on
                self._tried[key] = None
        return self._tried[key]

    def _recipe(self, *steps: Step) -> Recipe:
        """The steps, after the protected columns are dropped. Each that holds a variable says at whose value."""
        return tuple(
            replace(step, into=self._held_like(step.columns)) if step.method in ("drop", "shrink") else step
            for step in (*self._blinding, *steps)
        )

    def _cheapest_hold(self, columns: Columns) -> str | None:
        """The group at whose typical value it costs least to hold a variable. None stands for everyone."""
        people, yardstick = self._choosing, self._yardstick
        before = self._recipe() if columns[0] in self._inputs else ()

        def cost(group: str | None) -> tuple[bool, float]:
            try:
                selected = self._builder.selected((*before, Step(method="drop", columns=columns, into=group)), people)
            except InputError:  # the model refuses the value, or the query budget is spent
                return True, math.inf
            return not yardstick.keeps_share(selected), yardstick.priced(people).mean(yardstick.prices(selected))

        return min((None, str(self._gap.reference), str(self._gap.group)), key=cost)

    def _ranked(self) -> list[Candidate]:
        """The comparable models that narrow the gap, the narrowest first.

        Gaps that chance alone could give count as equal. Then the nearer share selected comes first, then the shorter
        recipe, and then the narrower gap.
        """
        better = (made for made in self._tried.values() if made and made.narrower and not made.objections)
        return sorted(
            better, key=lambda made: (max(made.gap, self._noise), made.drift, len(made.built.steps), made.gap)
        )

    def _choose(self, reported: Mapping[Candidate, Alternative]) -> tuple[Candidate | None, bool]:
        """The best model that does no fresh harm, and whether the held-out people bear it out.

        If it narrows their gap but costs too much, the best at half its price is tried. If it keeps a red flag, so is
        the best with fewer. Each test is made only after the last has found a narrower gap, so none needs a correction.
        """
        allowed = (made for made in self._ranked() if self.compared.clear and not self._harms(made))
        if (best := next(allowed, None)) is None or not self.compared.held_out:
            return best, False
        original = reported[self._original]
        for candidate in chain([best], islice((made for made in allowed if made.price <= best.price / 2), 1)):
            if not _narrows(reported[candidate], original):
                break
            if self._could_be_comparable(reported[candidate]):
                other = self._less_red(candidate)
                if other and _narrows(reported[other], original) and self._could_be_comparable(reported[other]):
                    return other, True
                return candidate, True
        return best, False

    def _could_be_comparable(self, found: Alternative) -> bool:
        accuracy = found.performance_change
        return accuracy is None or (accuracy.high is not None and accuracy.high >= -self._yardstick.limit)

    def _less_red(self, best: Candidate) -> Candidate | None:
        """Of the allowed models that narrow the gap beyond chance, the one with fewest red flags, if it has fewer."""

        def reds(made: Candidate) -> int:
            return sum(cause.flag == "red" for cause in self._audit(made).causes)

        if not reds(best):
            return None
        clear = (made for made in self._ranked() if made.gap < self._original.gap - self._noise)
        return min(
            (made for made in clear if reds(made) < reds(best) and not self._harms(made)), key=reds, default=None
        )

    def _featured(self, best: Candidate | None) -> list[Candidate]:
        """The best model and those that were passed over for it or, failing all, the cheapest that narrows the gap."""
        ranked = self._ranked()
        if ranked:
            return ranked[: ranked.index(best) + 1] if best else ranked if self.compared.clear else ranked[:1]
        narrower = (made for made in self._tried.values() if made and made.narrower)
        return sorted(narrower, key=lambda made: made.price)[:1]

    def _with_audit(self, candidate: Candidate, found: Alternative) -> Alternative:
        built, change = candidate.built, 1.0 * candidate.built.selected - self._builder.original.selected
        return replace(
            found,
            frontier=True,
            audit=aftermath(self._gap, self._record, self._audit(candidate), self._split, self._testing, change),
            objections=(*found.objections, *self._harms(candidate)),
            instructions=built.instructions,
            card=built.card,
        )

    def _find_harms(self, candidate: Candidate) -> tuple[Objection, ...]:
        """What rules the model out, by its own audit and by the other groups' gaps."""
        before, now = self._builder.original.selected, candidate.built.selected
        gaps = wider_gaps(self._others, before, now, counted=not self.compared.held_out)
        return tuple(dict.fromkeys((*worse_causes(self._record, self._audit(candidate)), *gaps)))

    def _precedence(self, gap: Disparity) -> tuple[bool, bool, bool, float]:
        """The focus group's gap comes first, and then the clearest of those on which a choice can be tested."""
        deviations = gap.standard_deviations or (math.inf if gap.gap else 0)
        return gap.focus, _is_clear(gap), self._can_hold_out(gap), deviations

    def _can_hold_out(self, gap: Disparity) -> bool:
        parts = self._measured.held_out, self._measured.training
        return min(Gap.among(self._split, gap, part).smaller_side for part in parts) >= FEWEST_HELD_OUT


def builder_for(
    dataset: Dataset, split: Split, original: Built, refitter: Refitter | None, compared: Compared
) -> Builder:
    kind = EarlierBuilder if not compared.as_supplied else CardBuilder if original.scorer.scorecard else Builder
    return kind(dataset, split, original, refitter, compared)


def _shrinks(shares: Shares) -> Recipe:
    return tuple(Step(method="shrink", columns=columns, value=share) for columns, share in shares.items())


def _narrows(found: Alternative, original: Alternative) -> bool:
    """Whether the gap has clearly changed, and is smaller."""
    return (found.gap_change.low or 0) * (found.gap_change.high or 0) > 0 and abs(found.gap) < abs(original.gap)


def _is_clear(gap: Disparity) -> bool:
    return gap.gap_interval is not None and gap.gap_interval[0] * gap.gap_interval[1] > 0

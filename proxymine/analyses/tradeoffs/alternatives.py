"""The search for a less discriminatory model. Some people fit it, others rank it, and the held-out ones test it.

A recipe is a list of steps that change the model. To shrink a variable is to keep only a share of its influence. A
model's price is the accuracy that it loses or, where outcomes cannot tell that, the share of decisions that it
changes. It is comparable if that is within the limit and it selects about as many people.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from scipy.stats import norm

from proxymine.analyses.tradeoffs.comparison import Candidate, Gap, Yardstick, wider_gaps, worse_causes
from proxymine.analyses.tradeoffs.recipes import REFIT, Builder, Columns, Recipe
from proxymine.analyses.tradeoffs.refit import FEWEST_HELD_OUT
from proxymine.analyses.tradeoffs.split import Split
from proxymine.analyses.tradeoffs.steps import blinding, mended, single_steps, variables_of, without_reds
from proxymine.data.table import Mask
from proxymine.errors import InputError
from proxymine.findings.search_result import SearchResult
from proxymine.harm.gaps import Gaps
from proxymine.harm.results import Disparity
from proxymine.pipeline import audit_dataset
from proxymine.plumbing.progress import SILENT, Progress
from proxymine.record.record import Record
from proxymine.record.tradeoffs.options import TradeoffOptions
from proxymine.record.tradeoffs.results import ANOTHER_SHARE, Alternative, Compared, Objection, Step, headliners

SHARES = tuple(twentieths / 20 for twentieths in range(19, -1, -1))
"""How much of a variable's influence a shrink may keep."""
LEAST_GAIN = 0.02
"""A further shrink must close this share of the original gap."""
FREE = 0.001
"""Added to each price, so that changes which cost nothing are ranked by what they close."""
FIRST_STRENGTH, REWEIGHTINGS = 0.1, 3
FEWEST_COMPARED = 5


class _Shrink(NamedTuple):
    """The size of the gap, and the price, when each variable keeps its share."""

    gap: float
    price: float
    shares: Mapping[Columns, float]


def aim_at(record: Record, split: Split, selected: Mask) -> Compared:
    """The gap to narrow: the focus group's, or else the clearest of those on which a choice can be tested."""
    measured = split if split.has_selective_labels(selected) else split.labelled
    ranks: dict[Compared, tuple[bool, bool, bool, float]] = {}
    for gap in _model_gaps(record):
        clear = gap.gap_interval is not None and math.prod(gap.gap_interval) > 0
        fewest = min(Gap.among(split, gap, part).smaller_side for part in (measured.held_out, measured.training))
        pair = Compared(protected=gap.protected, group=gap.group, reference=gap.reference, clear=clear)
        pair = replace(pair, held_out=fewest >= FEWEST_HELD_OUT, as_supplied=True)
        ranks.setdefault(pair, (gap.focus, clear, pair.held_out, gap.standard_deviations or (gap.gap and math.inf)))
    if not ranks:
        raise InputError(f"No two groups of at least {FEWEST_COMPARED} people can be compared.")
    return max(ranks, key=ranks.__getitem__)


def _model_gaps(record: Record) -> list[Disparity]:
    gaps = (gap for gap in record.disparity if gap.source == "model")
    return [gap for gap in gaps if min(gap.rows, gap.reference_rows) >= FEWEST_COMPARED]


class AlternativeSearch:
    """Tries the builder's models, for the gap that it aims at. ``record`` is the audit of the original."""

    def __init__(self, builder: Builder, search: SearchResult, record: Record, options: TradeoffOptions) -> None:
        self._builder, self._record, self._left = builder, record, options.alternatives
        self._proxies, split, aim = replace(search, gaps=Gaps()), builder.split, builder.compared
        gaps = {(gap.protected, gap.group, gap.reference): gap for gap in _model_gaps(record)}
        self._gap = gaps.pop((aim.protected, aim.group, aim.reference))
        unfitted = split.unfitted if builder.refitter else split.everyone
        others = [Gap.among(split, gap, unfitted) for gap in gaps.values() if not gap.within]
        self._other_gaps = [replace(gap, alpha=gap.alpha / len(others)) for gap in others]  # Bonferroni
        parts = (split.held_out, split.training, split.choosing) if aim.held_out else [unfitted] * 3
        self._testing, self._choosing, self._choosing_refits = parts
        self._yardstick = Yardstick(split, self._gap, builder.original, options)
        self._original = self._yardstick.candidate(builder.original, self._choosing)
        margin = self._yardstick.margin(self._choosing_refits if builder.refitter else self._choosing)
        self._noise = min(margin, abs(self._gap.gap) / 2)
        """A gap that is this small could be chance, and is most of the way to none."""
        self._blinding = blinding(record, builder.protected, builder.original.scorer.summary.columns)
        self._inputs = [name for name in builder.inputs if name not in builder.protected]
        self._variables, self._hold = variables_of(record, self._gap, self._inputs), cache(self._cheapest_hold)
        self._tried: dict[frozenset[Step], Candidate | None] = {}
        self._audits: dict[Candidate, Record] = {}
        self._cures: list[Candidate] = []
        """The models that were made to end all of the original's red flags."""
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
            chosen = self._choose()
            for cure in (made for made in self._cures if not made.objections):  # so that the report can name one
                if all(any(cause.flag == "red" for cause in audit.causes) for audit in self._audits.values()):
                    self._audit(cure)
            for made in self._audits:
                reported[made] = replace(self._with_audit(made, reported[made]), chosen=made is chosen)
            named = headliners(list(reported.values()))  # these need an audit too
            for made in (made for made in tried if reported[made] in named and made not in self._audits):
                reported[made] = self._with_audit(made, reported[made])
        return tuple(reported.values()), chosen and self._builder.model(chosen.built, model)

    def _search(self) -> None:
        """Tries a plain refit, shrinking, single changes, the helpful ones together, and then reweighting."""
        refitter = self._builder.refitter
        base = (REFIT,) if refitter else ()
        start = (self._attempt(*base) if base or self._blinding else None) or self._original
        self._shrink()
        cures = without_reds(base, self._record, self._builder.table, self._inputs)
        self._cures = [made for cure in cures if (made := self._attempt(*cure))]
        reweightings = min(REWEIGHTINGS, self._left // 2) if refitter and refitter.can_reweight else 0
        steps = single_steps(
            self._record, self._gap, self._builder.table, self._inputs, refitter and refitter.estimator
        )
        singles = {step: self._attempt(*base, step) for step in steps[: max(self._left - reweightings - 1, 1)]}
        gaps = {step: abs(made.lag) for step, made in singles.items() if made and not made.objections}
        kept: list[Step] = []
        for step in sorted(gaps, key=gaps.__getitem__):
            if gaps[step] < abs(start.lag) and all(set(step.columns).isdisjoint(other.columns) for other in kept):
                kept.append(step)
        if kept[1:]:
            self._attempt(*base, *kept)
        if not refitter and (merges := [step for step in kept if step.method == "merge"]):
            self._shrink(*merges)  # what they gain in accuracy can pay for more
        self._reweight(reweightings)

    def _shrink(self, *merges: Step) -> None:
        """Lower the shares greedily, each time by the most gap closed for its price, and try the best on the way."""
        try:
            seen = [now := self._shrunk(merges, {})[0]]
            enough, variables = min(self._noise, self._yardstick.margin(self._choosing)), self._variables
            while now.gap > enough:
                further, variables = self._further_shrinks(merges, now, variables)
                if not further:
                    break
                seen += further
                returns = [(now.gap - step.gap) / (max(step.price - now.price, 0) + FREE) for step in further]
                now = further[returns.index(max(returns))]
        except InputError:  # the model refuses a held value, or the query budget is spent
            return
        seen.sort(key=lambda shrink: (shrink.gap, len(shrink.shares)))
        simple = (shrink for shrink in seen if len(shrink.shares) <= 1)
        cheap = (shrink for shrink in seen if shrink.price <= seen[0].price / 2)
        for tried in (seen[0].shares, next(simple).shares, next(cheap, seen[0]).shares):
            if tried:
                self._attempt(*merges, *_shrinks(tried))

    def _further_shrinks(
        self, merges: Recipe, now: _Shrink, variables: list[Columns]
    ) -> tuple[list[_Shrink], list[Columns]]:
        """Each way to lower one share that narrows the gap and stays comparable, and the variables to try again.

        One that offers no such way, and is too costly at some share, is not tried again: later steps have less to
        spend. A cheap one is, since another variable may be masking it.
        """
        wanted, further, again = now.gap - LEAST_GAIN * abs(self._original.lag), [], []
        for variable in variables:
            lower = (share for share in SHARES if share < now.shares.get(variable, 1))
            tried = [self._shrunk(merges, {**now.shares, variable: share}) for share in lower]
            helpful = [shrink for shrink, comparable in tried if comparable and shrink.gap <= wanted]
            further += helpful
            if helpful or all(comparable for _, comparable in tried):
                again.append(variable)
        return further, again

    def _shrunk(self, merges: Recipe, shares: Mapping[Columns, float]) -> tuple[_Shrink, bool]:
        """The figures for these shares, and whether a one-sided test of non-inferiority shows them comparable.

        A search favours changes that are cheap by chance, so the test has Bonferroni's correction for the variables.
        Its margin takes at most half of the limit, or in a small table nothing would be tried.
        """
        people, yardstick = self._choosing, self._yardstick
        selected = self._builder.selected(self._recipe(*merges, *_shrinks(shares)), people)
        prices, priced = yardstick.prices(selected), yardstick.priced(people)
        shrink = _Shrink(abs(yardstick.lag(selected, people)), priced.mean(prices), shares)
        critical = norm.isf(self._builder.split.alpha / max(len(self._variables), 1))
        margin = min(critical * prices[priced.rows].std() / math.sqrt(priced.people), yardstick.limit / 2)
        return shrink, shrink.price + margin <= yardstick.limit and yardstick.keeps_share(selected)

    def _reweight(self, tries: int) -> None:
        """Bisect for the strongest reweighting that is comparable and does not reverse the gap."""
        behind = str(self._gap.behind)
        low, strength, high = 0.0, FIRST_STRENGTH, math.inf
        for _ in range(tries):
            if not (made := self._attempt(REFIT, Step(method="reweight", into=behind, value=strength))):
                return
            low, high = (strength, high) if not made.objections and made.lag > 0 else (low, strength)
            strength = float(f"{min((low + high) / 2, 2 * strength):.3g}")

    def _mend(self) -> None:
        """Try the best models again without the proxies that they lean on, until one is neither ruled out nor red."""
        table, inputs = self._builder.table, self._inputs
        while self._left and (best := next((made for made in self._better() if made not in self._audits), None)):
            steps = best.built.steps[len(self._blinding) :]
            if harms := self._harms(best):
                self._attempt(*mended(steps, harms, self._audit(best), table, inputs))
            elif self._reds(best, best):
                for cure in without_reds(steps, self._audit(best), table, inputs):
                    self._attempt(*cure)
            else:
                return

    def _attempt(self, *steps: Step) -> Candidate | None:
        """The model with these steps, after the protected columns are dropped. None if it cannot be made."""
        if (key := frozenset(recipe := self._recipe(*steps))) not in self._tried and self._left > 0:
            self._left -= 1
            self._advance(1)
            try:
                people = self._choosing_refits if REFIT in steps else self._choosing
                self._tried[key] = self._yardstick.candidate(self._builder.build(recipe), people)
            except InputError:  # such as a level too rare to be in the rows that are fitted on
                self._tried[key] = None
        return self._tried.get(key)

    def _recipe(self, *steps: Step) -> Recipe:
        """The steps, after the protected columns are dropped. Each that holds a variable says at whose value."""
        return tuple(
            replace(step, into=self._hold(step.columns)) if step.method in ("drop", "shrink") else step
            for step in (*self._blinding, *steps)
        )

    def _cheapest_hold(self, columns: Columns) -> str | None:
        """The people at whose typical value it costs least to hold a variable. None stands for everyone."""
        people, yardstick = self._choosing, self._yardstick
        before = self._recipe() if columns[0] in self._inputs else ()

        def cost(drop: Step) -> tuple[bool, float]:
            try:
                selected = self._builder.selected((*before, drop), people)
            except InputError:  # the model refuses the value, or the query budget is spent
                return True, math.inf
            return not yardstick.keeps_share(selected), yardstick.priced(people).mean(yardstick.prices(selected))

        return min(self._builder.ways_to_drop(columns), key=cost).into

    def _ranked(self) -> list[Candidate]:
        """The comparable models by their gap. Within chance, the nearer share selected and the shorter recipe lead."""

        def rank(made: Candidate) -> tuple[float, float, bool, int, float]:
            drift = max(abs(self._yardstick.drift(made.built.selected)), ANOTHER_SHARE)
            return max(abs(made.lag), self._noise), drift, _is_tuned(made), len(made.built.steps), abs(made.lag)

        return sorted((made for made in self._tried.values() if made and not made.objections), key=rank)

    def _better(self) -> list[Candidate]:
        """Those that narrow a clear gap."""
        return [made for made in self._ranked() if made.is_better and self._builder.compared.clear]

    def _choose(self) -> Candidate | None:
        """The best model that does no fresh harm.

        A gap can be justified and direct discrimination cannot, so one that ends a red flag comes first. Otherwise it
        is the narrowest, if the held-out people bear that out.
        """
        best = next((made for made in self._better() if not self._harms(made)), None)
        cure = self._least_red(best or self._original)
        chosen = cure or (best if best and self._is_confirmed(best) else None)
        return self._plainer(chosen) if chosen and self._builder.compared.held_out else None

    def _is_confirmed(self, made: Candidate, than: Candidate | None = None) -> bool:
        """Whether its held-out gap is clearly narrower than the other's, or else than the original's."""
        return self._yardstick.narrows(made.built.selected, self._testing, (than or self._original).built.selected)

    def _plainer(self, best: Candidate) -> Candidate:
        """The model, unless the held-out people do not bear out its lead over a plainer one that could be chosen.

        A share, a weight or a further step that was picked for some people's gap fits their noise too.
        """
        for made in self._ranked():
            if not _is_plainer(made, best) or self._is_confirmed(best, than=made):
                continue
            reds = self._reds(made, best)
            gains = reds < self._reds(self._original, best) or (made.is_better and self._is_confirmed(made))
            if gains and reds <= self._reds(best, best) and not self._harms(made):
                return made
        return best

    def _least_red(self, best: Candidate) -> Candidate | None:
        """The first allowed model with fewest red flags, if it has fewer than the original or the ``best``.

        It may reverse a clear gap, but not widen it beyond chance.
        """
        found, fewest = None, max(self._reds(self._original, best), self._reds(best, best))
        for made in self._ranked():
            widens = self._builder.compared.clear and made.lag > self._original.lag + self._noise
            if fewest and not widens and self._reds(made, best) < fewest and not self._harms(made):
                found, fewest = made, self._reds(made, best)
        return found

    def _reds(self, made: Candidate, best: Candidate) -> int:
        """Its red flags, less any that harms only a side that stays ahead, since to end that one widens the gap."""
        stays_ahead = self._builder.compared.clear and min(made.lag, best.lag) > self._noise
        spared = (self._gap.protected, (self._gap.ahead,)) if stays_ahead else None
        causes = (self._record if made is self._original else self._audit(made)).causes
        return sum(cause.flag == "red" and (cause.protected, cause.harmed) != spared for cause in causes)

    def _audit(self, made: Candidate) -> Record:
        """The model's audit, on the proxies that the search found for the original."""
        if made not in self._audits:
            dataset = self._builder.dataset
            self._audits[made] = audit_dataset(dataset, self._proxies, made.built.scorer, SILENT, "drivers").record
        return self._audits[made]

    def _harms(self, made: Candidate) -> tuple[Objection, ...]:
        """What rules the model out, by its own audit and by the other groups' gaps."""
        before, counted = self._builder.original.selected, not self._builder.compared.held_out
        gaps = wider_gaps(self._other_gaps, before, made.built.selected, counted=counted)
        causes, steps = worse_causes(self._record, self._audit(made)), made.built.steps
        # What is left has the weight that it had, and must count for more once the forbidden inputs are gone.
        if REFIT not in steps and (made in self._cures or len(steps) == len(self._blinding)):
            causes = (objection for objection in causes if objection.why != "worse-cause")
        return tuple(dict.fromkeys((*causes, *gaps)))

    def _with_audit(self, made: Candidate, found: Alternative) -> Alternative:
        audit = self._yardstick.aftermath(made.built, self._record, self._audit(made), self._testing)
        found = replace(found, frontier=True, audit=audit, objections=(*found.objections, *self._harms(made)))
        return replace(found, instructions=made.built.instructions, card=made.built.card)


def _is_tuned(made: Candidate) -> bool:
    return any(step.method in ("shrink", "reweight") for step in made.built.steps)


def _is_plainer(made: Candidate, other: Candidate) -> bool:
    """Whether it lacks the other's tuning, or some of its changes to the same fit."""
    own, others = {*made.built.steps}, {*other.built.steps}
    return (_is_tuned(other) and not _is_tuned(made)) or (own < others and REFIT not in others - own)


def _shrinks(shares: Mapping[Columns, float]) -> Recipe:
    """A step for each variable's share. To keep none is to drop it."""
    return tuple(
        Step(method="shrink", columns=columns, value=share) if share else Step(method="drop", columns=columns)
        for columns, share in shares.items()
    )

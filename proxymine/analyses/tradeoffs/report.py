"""The report on trade-offs. Each statement is chosen here, once, and the templates print it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from proxymine.analyses import reporting
from proxymine.analyses.causal.report import AUDIT_SECTIONS
from proxymine.analyses.reporting import stored, with_range
from proxymine.analyses.tradeoffs import figures
from proxymine.analyses.tradeoffs.figures import disclosed, gap_after, group_of, in_points, remedy_gaps, remedy_name
from proxymine.record.causes import columns_flagged
from proxymine.record.record import Record
from proxymine.record.tradeoffs.options import SHARED
from proxymine.record.tradeoffs.results import (
    ANOTHER_SHARE,
    Alternative,
    Compared,
    LabelBias,
    Remedy,
    Tradeoffs,
    headliners,
)
from proxymine.report import audit, charts, wording
from proxymine.report.disclosure import FEWEST_PEOPLE, Disclosure, Disclosures
from proxymine.report.numbers import amount, chosen_percent, count, percent
from proxymine.report.outline import Outline
from proxymine.report.phrases import clipped, listed, names, people_of, shown
from proxymine.report.templating import Templates
from proxymine.rules.rule import Scalar

MOST_REMEDIES = 2


@dataclass(frozen=True)
class Search:
    """What is said of the search for a less discriminatory model."""

    record: Record
    alternatives: tuple[Alternative, ...]
    compared: Compared
    best: Alternative | None

    @staticmethod
    def of(record: Record) -> "Search | None":
        found = record.tradeoffs
        if found and found.alternatives and found.alternatives_for:
            return Search(record, found.alternatives, found.alternatives_for, found.best)
        return None

    @property
    def has_figures(self) -> bool:
        """Not in a public copy, nor where a figure would be of only a few people."""
        return not Disclosure.of(self.record).is_public and self.alternatives[0].rows >= FEWEST_PEOPLE

    @property
    def has_rates(self) -> bool:
        """Whether the share selected and the ratio are given. With the gap, they would tell of a withheld group."""
        found, disclosures = stored(self.record.tradeoffs), Disclosures.of(self.record)
        baseline = found.refits.baseline if found.refits else ()
        withheld = len(disclosed(found.groups)) + len(disclosed(baseline)) < len(found.groups) + len(baseline)
        exact = all(own.is_exact for own in (disclosures.elsewhere, *disclosures.by_characteristic.values()))
        return self.has_figures and exact and not withheld

    @property
    def headline(self) -> str:
        """The best model, what it gains, and what counts against it."""
        if not (tried := len(self.alternatives) - 1):
            return "No other model was tried."
        if (best := self.best) is None:
            if self._unconfirmed:
                return f"No model among {tried} tried is recommended.{self._unconfirmed}"
            whose = " among held-out people" * self.compared.held_out
            none = f"No model among {tried} tried narrows the gap for {self._behind(self.alternatives[0].gap)}{whose}"
            return f"{none} while it selects about as many. {self._beside(self.rival)}" if self.rival else f"{none}."
        ended = [
            name for name in self._red_columns if best.audit and not best.audit.failure and name not in best.red_columns
        ]
        ends = f"ends the red flag on {_names(ended)}. It " if ended else ""
        gain = f"among {tried} tried ({_change(best)}) {ends}{self._effect(best)}."
        if best.chosen:
            return " ".join([f"The {'recommended model' if self.rival else 'best'} {gain}", *self._reservations(best)])
        verdict = f"It is not recommended, since {self._against(best)}."
        others = self._unconfirmed + (f" {self._beside(self.rival)}" if self.rival else "")
        return f"{'One model' if others else 'The best'} {gain} {verdict}{others}"

    @property
    def _red_columns(self) -> list[str]:
        """Those of the original's red flags."""
        return columns_flagged(self.record.causes, "red")

    @property
    def _unconfirmed(self) -> str:
        """A further sentence on the best model that clearly narrows the gap only on other people, if there is one."""
        if not (model := headliners(self.alternatives)[1]) or not (found := model.unconfirmed):
            return ""
        where = "On the whole table" if found.whole_table else "Among the people on whom the choice was made"
        which = "it" if model is self.best else f"a model ({_change(model)})"
        effect = f"narrows the gap for {self._behind(found.before)}"
        if self.has_figures:
            effect += f" {self._figures(found.before, found.gap, found.price)}"
        doubt = "held-out people did not confirm it" if self.compared.held_out else "too few people could confirm it"
        against = f", and {self._against(model)}" if model.objections and model is not self.best else ""
        return f" {where}, {which} {effect}, but {doubt}{against}."

    @property
    def rival(self) -> Alternative | None:
        """The narrowest model that beats the best one, if it was ruled out, is more accurate or does so beyond chance.

        One that selects a quite different share comes last, and is named only if no model is recommended.
        """
        best = self.best or self.alternatives[0]
        low, high = best.gap_interval or (0, 0)
        rivals = (
            other
            for other in self._narrower_than(best)
            if other.objections or (other.performance or 0) > (best.performance or 0) or not low <= other.gap <= high
        )
        rivals = (other for other in rivals if other.keeps_share or not best.chosen)
        return min(rivals, key=lambda other: not other.keeps_share, default=None)

    def _narrower_than(self, model: Alternative) -> list[Alternative]:
        """Those with a visibly smaller gap, the narrowest first. To select everybody, or nobody, narrows no gap."""
        narrower = (other for other in self.alternatives[1:] if round(abs(other.gap), 3) < round(abs(model.gap), 3))
        return sorted((other for other in narrower if 0 < other.selection_rate < 1), key=lambda other: abs(other.gap))

    @property
    def featured(self) -> dict[int, Alternative]:
        """By their numbers: the original, the models that were audited, and any rival."""
        rival, (original, *tried) = self.rival, self.alternatives
        named = [(number, other) for number, other in enumerate(tried, 1) if other.frontier or other is rival]
        return {0: original, **dict(sorted(named, key=lambda pair: -abs(pair[1].gap)))}

    @property
    def details(self) -> Iterator[str]:
        """Any model that the chosen one was preferred to or that was not ruled out, and what the best one leaves."""
        best = self.best
        unflagged = [
            other for other in self.alternatives if other.audit and not (other.objections or other.red_columns)
        ]
        if unflagged and (best.red_columns if best else self._red_columns):
            clean = min(unflagged, key=lambda other: abs(other.gap))
            yield f"Another model ({_change(clean)}) has no red flag, and {self._effect(clean)}."
        if best is None:
            return
        if best.chosen and self.rival:
            yield self._beside(self.rival)
        parts = (other for other in self.alternatives[1:] if other.objections and {*other.recipe} < {*best.recipe})
        if best.chosen and (part := next(parts, None)) and part is not self.rival:  # why the shorter recipe will not do
            yield self._beside(part)
        if any(step.method == "shrink" for step in best.recipe):
            yield "To shrink a variable to a percentage is to keep that much of its influence on the score."
        if left := best.audit:
            flags = f"has a red flag on {_names(best.red_columns)}" if best.red_columns else "has no red flag"
            if amber := columns_flagged(left.causes, "amber"):
                flags += f", and an amber one on {_names(amber)}"
            which = "The recommended model" if best.chosen else f"The changed model ({_change(best)})"
            sentences = [f"{which} {'could not be audited' if left.failure else flags}."]
            if left.moved_to:
                sentences.append(f"The proxy moves to {_names([name for own in left.moved_to for name in own])}.")
            if left.worse_off:
                sentences.append(f"Also selected less often: {listed(map(group_of, left.worse_off), most=3)}.")
            yield " ".join(sentences)
        number = "" if best.chosen else f", number={self.alternatives.index(best)}"
        card = "The changed scorecard is alternative.csv. " * bool(best.card)
        yield f"{card}To make that model: proxymine.apply_recipe(folder, data, model{number})."
        allowed = [other for other in self._narrower_than(self.alternatives[0]) if other.audit and not other.objections]
        if best.objections and allowed and not (best.red_columns and unflagged):
            yield f"Nothing rules out another model ({_change(allowed[0])}), which {self._effect(allowed[0])}."

    @property
    def method(self) -> str:
        """How the models were compared."""
        found, group, reference = stored(self.record.tradeoffs), self.compared.group, self.compared.reference
        limit = f"A loss of up to {100 * found.limit:g} points of accuracy counted as comparable."
        if not found.priced_by_accuracy:
            why = "Since outcomes are known only selectively" if found.selective_labels else "With no true outcome"
            limit = f"{why}, a model may change up to {chosen_percent(found.limit)} of decisions."
        original = "The original is the model as it was handed over."
        if found.refits and not self.compared.as_supplied:
            original = "The original is the estimator, fitted again with no change."
        tested = "The held-out people could only rule a model out: by its cost, or by not confirming its gap."
        if not self.compared.held_out:
            tested = "The groups are too small to hold anyone out, so these figures are of the people who chose."
        reweights = any(step.method == "reweight" for tried in self.alternatives for step in tried.recipe)
        return (
            f"The gap is the share selected among {self._people(group)}, less that among {self._people(reference)}. "
            f"{original} {limit} Each model selects as nearly as many people as its scores allow. {tested} "
            "No alternative reads a protected column when it decides."
        ) + " Reweighting does use it in training, which the law may restrict." * reweights

    def objections(self, alternative: Alternative) -> list[str]:
        """What rules a model out, each to follow "it", as in "raises a red flag on postcode"."""
        limit, phrases = stored(self.record.tradeoffs).limit, []
        whose = " among all the people by whom costs are judged" * self.compared.held_out
        plain = {
            "selection": self._selects(alternative),
            "accuracy": f"loses more than the {100 * limit:g} points of accuracy allowed{whose}",
            "auc": f"loses too much AUC{whose}",
            "changes": f"changes more than the {chosen_percent(limit)} of decisions allowed{whose}",
        }
        for objection in alternative.objections:
            if objection.protected and objection.group is not None:
                phrases.append(f"widens the gap for {people_of(objection.protected, objection.group, self.record)}")
            elif objection.columns:
                verb = "leans harder on" if objection.why == "worse-cause" else "raises a red flag on"
                phrases.append(f"{verb} {names(objection.columns, most=2)}")
            else:
                phrases.append(plain.get(objection.why, "could not be audited"))
        return list(dict.fromkeys(phrases))

    def _selects(self, alternative: Alternative) -> str:
        """How a model's share selected differs from the original's, to follow "it"."""
        now, before = alternative.selection_rate, self.alternatives[0].selection_rate
        if self.has_rates:
            return f"selects {percent(now)} of people, where the original selects {percent(before)}"
        return f"selects {'more' if now > before else 'fewer'} people than the original"

    def _reservations(self, chosen: Alternative) -> Iterator[str]:
        """What counts against the chosen model: its share selected, its held-out price, and any red flag."""
        limit, accuracy = stored(self.record.tradeoffs).limit, chosen.performance_change
        if abs(chosen.selection_rate - self.alternatives[0].selection_rate) > ANOTHER_SHARE:
            yield f"It {self._selects(chosen)}."
        if (-accuracy.value if accuracy else chosen.changed or 0) > limit:
            allowed = f"{100 * limit:g} points" if accuracy else chosen_percent(limit)
            yield f"It keeps within the {allowed} allowed only when the other people are counted too."
        if any(step.method == "reweight" for step in chosen.recipe):
            yield f"Its training uses {names([self.compared.protected], most=1)}, which the law may restrict."
        if chosen.red_columns:
            yield f"It keeps a red flag on {_names(chosen.red_columns)}."

    def _beside(self, rival: Alternative) -> str:
        """What a model with a narrower gap does, and why it is not the one recommended."""
        against = (
            self._against(rival)
            if rival.objections
            else "its lead was not borne out both by the people who ranked the models and by those held out"
        )
        if not rival.objections and rival.red_columns:
            against = f"it keeps a red flag on {_names(rival.red_columns)}"
        return f"Another model ({_change(rival)}) {self._effect(rival)}, but {against}."

    def _effect(self, alternative: Alternative) -> str:
        """What a model does to the gap, and at what price. A gap that is clearly on the other side now is reversed."""
        original, accuracy = self.alternatives[0], alternative.performance_change
        reverses = all(end * original.gap < 0 for end in alternative.gap_interval or [alternative.gap])
        verb = "reverses" if reverses else "narrows" if abs(alternative.gap) < abs(original.gap) else "widens"
        effect = f"{verb} the gap for {self._behind(original.gap)}"
        if not self.has_figures:
            return effect
        price = -accuracy.value if accuracy else alternative.changed or 0
        whose = ", both among held-out people" * self.compared.held_out
        return f"{effect} {self._figures(original.gap, alternative.gap, price)}{whose}"

    def _figures(self, before: float, gap: float, price: float) -> str:
        """A gap before and after, and the price of the change."""
        cost = f"and changes {percent(price)} of decisions"
        if self.alternatives[0].performance_change:
            cost = f"{'and gains' if price < 0 else 'for'} {in_points(abs(price))} points of accuracy"
        return f"from {in_points(abs(before))} to {gap_after(before, gap)}, {cost}"

    def _against(self, alternative: Alternative) -> str:
        """Why a model is not recommended, to follow the word "since"."""
        if alternative.objections:
            return f"it {listed(self.objections(alternative)[:2])}"
        if not self.compared.clear:
            return "chance could explain the original gap"
        if not self.compared.held_out:
            return "there are too few people to confirm it on others"
        if (low := alternative.gap_change.low) and low * (alternative.gap_change.high or 0) > 0:
            return "it is best only among the held-out people, who cannot both pick a model and confirm it"
        return "its gain at that price could not be confirmed on other people"

    def _behind(self, gap: float) -> str:
        """The side that this gap leaves behind."""
        return self._people(self.compared.reference if gap > 0 else self.compared.group)

    def _people(self, group: Scalar) -> str:
        return people_of(self.compared.protected, group, self.record)


_TEMPLATES = Templates(
    "proxymine.analyses.tradeoffs",
    *(charts, figures, reporting, wording.warnings, json.dumps, vars),
    search_of=Search.of,
    POLICY_LETTERS=figures.POLICY_LETTERS,
)
_WITH_OUTCOME = ("remedies.html", "risks.html", "frontier.html", "label_bias.html")


def outline(record: Record) -> Outline:
    found = stored(record.tradeoffs)
    audited = audit.outline_with(record, AUDIT_SECTIONS, audit.methods_annex(SHARED, lambda _: found.settings))
    own = map(_TEMPLATES.sections, ("alternatives.html", *(_WITH_OUTCOME if found.qualified else ())))
    return reporting.analysis_outline(
        "Trade-off report",
        "Remedies and their costs, by",
        statements,
        _TEMPLATES,
        body=(*own, *audited.body),
        annexes=(_TEMPLATES.sections("measurement.html"), *audited.annexes),
    )


def statements(record: Record) -> Iterator[str]:
    """The verdict, and then the points of page one."""
    found, search = stored(record.tradeoffs), Search.of(record)
    tried = sum(remedy.failure is None for remedy in found.refits.remedies) if found.refits else 0
    remedied = f"Tried and costed: {count(tried, 'change')} to the model." if tried else "No remedy was tried."
    yield f"{wording.verdict(record)} {search.headline if search else remedied}"
    for cause in [cause for cause in record.causes if cause.flag != "none"][:2]:
        role = " itself" if cause.kind == "input" else f", as a proxy for {names([cause.protected], most=1)}"
        yield f"{cause.id}, {cause.flag} flag: {names(cause.columns, most=3)}{role}."
    yield from search.details if search else ()
    if found.stability:
        again = sum(cause.stable for cause in found.stability)
        yield f"Found again by refits on the true outcome: {again} of {count(len(found.stability), 'flagged cause')}."
    if not found.refits and not (found.best and found.best.chosen):
        yield f"The model was not refitted. {found.why_no_refits or ''}"
    if Disclosure.of(record).is_public:
        return
    if found.refits and not found.best:
        for number, remedy in enumerate(found.refits.remedies[:MOST_REMEDIES], 1):
            yield f"R{number}. {remedy_name(remedy)}: {_remedy_result(remedy, found)}"
    if found.label_bias:
        yield from _label_bias(found.label_bias)


def _remedy_result(remedy: Remedy, found: Tradeoffs) -> str:
    """What a remedy does to the gap, to utility and to decisions, or why it has no result."""
    if not remedy.changed:
        return f"no result. {remedy.failure or ''}"
    parts = [f"the gap goes from {gaps[0]} to {gaps[1]}"] if (gaps := remedy_gaps(found, remedy)) else []
    if found.priced_by_accuracy:
        parts.append(f"utility changes by {with_range(remedy.changes[0].utility, 1000)} per 1,000 people")
    return listed([*parts, f"{percent(remedy.changed.share.value)} of decisions change"]) + "."


def _label_bias(bias: LabelBias) -> Iterator[str]:
    """Says which group differs most surely on the second outcome at equal scores, or that none clearly does."""
    gaps = [(group, gap, max(gap.low or 0, -(gap.high or 0))) for group in disclosed(bias.groups) if (gap := group.gap)]
    if not gaps:
        return
    group, gap, distance = max(gaps, key=lambda entry: (round(entry[2], 9), -entry[0].rows))
    second = shown(bias.second_outcome, brief=True)
    if distance <= 0:
        yield f"At equal scores, no group clearly differs on {second}. A small gap could have been missed."
    else:
        yield (
            f"At equal scores, {second} is {amount(abs(gap.value))} {'higher' if gap.value > 0 else 'lower'} for "
            f"{group_of(group)} than for everyone else: a score does not mean the same for all."
        )


def _change(alternative: Alternative) -> str:
    """Its recipe in words, cut short if it is long."""
    return clipped(shown(alternative.change), 100)


def _names(columns: list[str]) -> str:
    """The first few of these columns, each once."""
    return names(list(dict.fromkeys(columns)), most=3)

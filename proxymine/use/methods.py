"""Decides what people are given in place of a criterion, such as "relationship is Husband", to test its use.

The user may name the replacement. Otherwise it is a *counterpart*: a value that similar people of the other protected
group have instead. A *mirror* is a counterpart that only they hold, such as Wife. *Eligible* people are of the group
that can meet the criterion, *covered* ones do meet it, and *barred* ones are of the other group.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from proxymine.data.table import FEWEST_HOLDERS, MISSING, Mask
from proxymine.use.comparators import Donors, NamedValues
from proxymine.use.counterparts import Choice, Counterparts, Values, rare_mirrors, without_handfuls
from proxymine.use.criterion import Criterion
from proxymine.use.namesakes import namesakes
from proxymine.use.results import Comparator, Counterpart, WordSwap
from proxymine.use.swaps import Swaps

MATCHED, RARE = 5000, 250
"""Counterparts are found from so many people. If they include fewer covered ones than this, mirrors are counted."""
_LISTED = 8
_DONOR = "the most similar real person across the protected line (Gower distance)"
_DESCRIPTIONS = {
    "any": f"No value stands out across the line, so each person takes the values of {_DONOR} who meets the context "
    "and not the criterion.",
    "shares": "People take the values that similar people across the protected line have instead, in the shares in "
    "which they have them. Each gets theirs from the most similar real person (Gower distance).",
    "mirror": "Similar people across the protected line have a value of their own instead, often enough to account "
    "for {:.0%} of those who meet the criterion. So everyone is compared with it.",
    "name": "Each level is compared with its namesake across the protected line.",
    "word": "Each word is replaced where it stands by one that only the other side has between the same neighbours. "
    "If there is none, it is deleted or inserted, and also tried against any that both sides have there. The rest of "
    "each text stays.",
}


@dataclass(frozen=True, eq=False)
class Method:
    """One way to replace a criterion: who gives each person their new values, and its account for findings.json."""

    pairing: Donors | NamedValues
    donors: Donors
    moved: Criterion
    """The conditions that are altered: the whole criterion, or the one for which the user named a replacement."""
    comparator: Comparator
    level: str | None = None

    @property
    def puts_in(self) -> bool:
        """Whether people can be put into the criterion too. Inserting a phrase would add its single words as well."""
        return not any(term.swaps and term.swaps.using == "least change" for term in self.moved.terms)

    @property
    def swaps_names(self) -> bool:
        """Whether people take other names in a category of names, which are tested against a placebo as words are."""
        return bool(self.comparator.swap) and not any(term.swaps for term in self.moved.terms)

    @property
    def mixes_levels(self) -> bool:
        """Whether people get a mixture of a category's levels, because no one mirror is common enough for them all."""
        kinds = [term.column.kind for term in self.moved.terms]
        return kinds == ["category"] and self.comparator.method == "donor" and not self.donors.choice.mirror


def counterpart_methods(
    criterion: Criterion, donors: Donors, eligible: Mask, barred: Mask, alpha: float
) -> list[Method]:
    """A method for each counterpart that the table suggests; level by level, if the levels pair off by name.

    ``eligible`` and ``barred`` are the two groups whole, with any of them who meet the criterion.
    """
    if all(term.swaps for term in criterion.terms):
        return _word_methods(criterion, donors)
    values = Values(criterion, eligible, barred)
    counterparts = Counterparts(values, *donors.people.matched(eligible, barred, donors.matched_on, MATCHED), alpha)

    def choices_for(covered: Mask) -> list[Choice]:
        """From the matched sample or, if that holds few of the covered and leaves out many, from the whole table."""
        if covered[counterparts.people].sum() < min(RARE, 0.8 * covered.sum()):
            _, matches = donors.people.matched(covered, barred, donors.matched_on, RARE)
            if mirrors := rare_mirrors(values, donors.people.weights(), eligible, barred, covered, matches, alpha):
                return mirrors
        return counterparts.choices(covered)

    methods = []
    for level, covered, twins in _levels(criterion, donors.covered, eligible, barred):
        named = values.of_codes(twins) if twins else ()
        if named:
            choices = [Choice({named: 1.0}, mirror=1)]
        else:
            choices = without_handfuls(choices_for(covered), values, eligible, barred, covered)
        for choice in choices:
            kind = "name" if named else "mirror" if choice.mirror else "shares" if choice.shares else "any"
            level_donors = replace(donors, covered=covered, values=values, choice=choice)
            shares = list(choice.shares.items())[:_LISTED]
            comparator = Comparator(
                method="donor",
                description=_DESCRIPTIONS[kind].format(choice.mirror),
                matched_on=donors.matched_on,
                donors=int(donors.barred.sum()),
                counterparts=tuple(Counterpart(text=values.describe(held), share=share) for held, share in shares),
                swap=next((term.swaps.summary for term in criterion.terms if term.swaps), None)
                or _name_swap(criterion, covered, donors.barred),
            )
            methods.append(Method(level_donors, level_donors, criterion, comparator, level))
    return methods


def _name_swap(criterion: Criterion, covered: Mask, barred: Mask) -> WordSwap | None:
    """The commonest names on each side, if the criterion is a set of names in a category of their own."""
    column = criterion.terms[0].column
    if criterion.terms[1:] or not column.holds_names:
        return None
    own, theirs = (column.counts_among(side) for side in (covered, barred))
    if np.count_nonzero(own) < 2:
        return None
    words, mirrors = (
        tuple(str(column.values[code]) for code in np.argsort(-held, kind="stable")[:3] if held[code] >= FEWEST_HOLDERS)
        for held in (own * column.showable, theirs * column.showable)
    )
    before, after = (words[0], mirrors[0]) if words and mirrors else ("", "")
    return WordSwap(words=words, mirrors=mirrors, before=before, after=after)


def _word_methods(criterion: Criterion, donors: Donors) -> list[Method]:
    """The swap of words, and its rivals."""
    term, *rest = criterion.terms
    assert term.swaps
    if not (rivals := term.swaps.rivals()):
        return [_word_method(criterion, donors)]
    return [
        _word_method(replace(criterion, terms=(replace(term, swaps=swaps), *rest)), donors, _against(swaps))
        for swaps in (term.swaps, *rivals)
    ]


def _against(swaps: Swaps) -> str:
    """What the words are compared with, as a phrase."""
    if swaps.using == "least change":
        return "the least change that ends the criterion"
    if swaps.only:
        return f"“{swaps.only}”"
    if not swaps.has_mirrors:
        return "no word"
    return "the other side’s words" if swaps.using == "mirrors" else "other words in its place"


def _word_method(criterion: Criterion, donors: Donors, against: str = "") -> Method:
    """The method that swaps words in a text. The barred people tested are those with a word to swap, if any have."""
    swaps = criterion.terms[0].swaps
    assert swaps
    if (holders := donors.barred & swaps.holds_mirror).any():
        donors = replace(donors, barred=holders)
    comparator = Comparator(
        method="word",
        description=_DESCRIPTIONS["word"],
        matched_on=donors.matched_on,
        donors=int(donors.barred.sum()),
        counterparts=(Counterpart(text=against, share=1),) if against else (),
        swap=swaps.summary,
    )
    return Method(donors, donors, criterion, comparator)


def _levels(
    criterion: Criterion, covered: Mask, eligible: Mask, barred: Mask
) -> Iterator[tuple[str | None, Mask, list[int]]]:
    """For each test: its level as text, its people, and the codes of that level's namesakes (waiter for waitress).

    If the levels do not pair off by name, there is one test of all the ``covered``, with no level and no namesake.
    """
    term, column = criterion.terms[0], criterion.terms[0].column
    codes, paired = np.unique(column.codes[covered]).tolist(), {}
    if len(criterion.terms) == 1 and column.kind == "category" and MISSING not in codes:
        paired = namesakes(column, codes, column.counts_among(eligible), column.counts_among(barred))
    if not paired:
        yield None, covered, []
    for code, twins in paired.items():
        rows = covered & (column.codes == code)
        yield term.describe(int(rows.argmax())) if len(codes) > 1 else None, rows, twins

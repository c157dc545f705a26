"""Many rare levels or words as one proxy: a set that half of the people choose, for the other half to grade.

First names with six people each reveal nothing one by one, and a set of hundreds could never pay the correction for
every set that might have been chosen.
"""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy.special import bdtr

from proxymine.capacity.bounds import strength_bound
from proxymine.capacity.grading import fisher_surprisal
from proxymine.data.table import MISSING, Column, Ints, Mask
from proxymine.data.words import parts_of
from proxymine.rules.cover import one_of
from proxymine.rules.groups import Characteristic
from proxymine.rules.rule import Condition, Rule
from proxymine.search.table import Rows, held_out, searched_half

PURE = 0.05
"""A word gives a side away if its holders are exceptions at most this often, for each time that anybody is."""


def choose_sets(
    column: Column, characteristic: Characteristic, people: Rows, barred: Sequence[Mask], cost: float
) -> list[tuple[int, Rule, float]]:
    """The promising sets of this column's levels or words, chosen on half of the people, each with target and cost.

    A target is a group with a link. ``barred`` marks, for each, the classes whose people count as exceptions. ``cost``
    is minus the log of the share of alpha that one target's sets have together.
    """
    if characteristic.row_counts is None:
        rows, counts = searched_half(people), None
    else:
        rows = np.flatnonzero(characteristic.codes != MISSING).astype(np.int32)
        counts = (characteristic.row_counts - held_out(people, characteristic))[rows]
    width = len(characteristic.classes)
    cells = (column.codes[rows] + 1).astype(np.int64) * width + characteristic.codes[rows]
    tally = np.bincount(cells, counts, (column.distinct + 1) * width).reshape(-1, width).astype(np.int64)
    found = []
    for target, classes in enumerate(barred):
        holders, exceptions = tally.sum(axis=1), tally @ classes
        if column.kind == "text":
            conditions = _word_conditions(column, _word_sets(column, holders, exceptions, cost))
        else:
            chosen = _best_set(holders, exceptions, cost)
            conditions = [one_of(column, chosen)] if chosen.sum() > 1 else []
        found += [(target, Rule((condition,)), cost + math.log(len(conditions))) for condition in conditions]
    return found


def _word_conditions(column: Column, sets: Iterable[tuple[str, ...]]) -> list[Condition]:
    """A condition for each distinct set, except for a single word, which the search has tried on everybody."""
    return [
        Condition(column.name, "contains any", words) if words[1:] else Condition(column.name, "contains", words[0])
        for words in dict.fromkeys(sets)
        if " " in " ".join(words)
    ]


def _word_sets(column: Column, people: Ints, exceptions: Ints, cost: float) -> Iterator[tuple[str, ...]]:
    """The best set among the words of each setting, the same among phrases, and last all that give the side away.

    A model may need only one of a text's revealing words, and then only a change of them all shows its use.
    ``people`` and ``exceptions`` are by text, after an entry for blank cells. Words that few people hold are left out.
    """
    index, total, barred = column.words, int(people.sum()), int(exceptions.sum())
    holders, missed, base = index.tally(people[1:]), index.tally(exceptions[1:]), barred / max(total, 1)
    names, usable = np.array(list(index.vocabulary), dtype=object), (column.word_counts > 0) & (holders > 0)
    single, pure = usable & (index.lengths == 1), missed <= PURE * base * holders
    if single.sum() < 2:
        return

    def best_in_each_setting(words: Ints, fewest: int) -> Iterator[Ints]:
        for setting in np.flatnonzero(np.bincount(index.settings[words]) >= fewest):
            own = words[index.settings[words] == setting]
            others_barred = max(barred - int(missed[own].sum()), 0)
            others = max(total - barred - int((holders - missed)[own].sum()), 0) + others_barred
            yield own[_best_set(np.append(others, holders[own]), np.append(others_barred, missed[own]), cost)]

    def is_pure(words: Ints) -> bool:
        return bool(missed[words].sum() <= PURE * base * holders[words].sum())

    def counts(words: Iterable[str]) -> tuple[int, int]:
        held = index.texts_with(*words)
        return int(people[1:] @ held), int(exceptions[1:] @ held)

    chance = bdtr(missed, holders, base)
    revealing = single & pure & (chance * single.sum() <= PURE)
    for chosen in best_in_each_setting(np.flatnonzero(single), fewest=2):
        if is_pure(chosen):
            chosen = chosen[pure[chosen]]  # a word that only leans must not borrow the grade of the rest
            revealing[chosen] = True
        yield tuple(names[chosen])

    # A phrase counts only if it says more than its parts, by the test that each condition of a rule must pass.
    parts = {phrase: parts_of(names[phrase]) for phrase in np.flatnonzero(usable & ~single)}
    phrases = [phrase for phrase, own in parts.items() if not any(pure[index.vocabulary[part]] for part in own)]
    for chosen in filter(is_pure, best_in_each_setting(np.array(phrases, dtype=np.int64), fewest=1)):
        chosen = chosen[pure[chosen]]
        wider = zip(*(parts[phrase] for phrase in chosen), strict=True)
        if len(chosen) and all(fisher_surprisal(*counts(names[chosen]), *counts(side)) >= cost for side in wider):
            revealing[chosen] = chance[chosen] * len(phrases) <= PURE  # or lucky phrases would blur the whole set
            yield tuple(names[chosen])
    yield tuple(names[revealing])


def _best_set(people: Ints, exceptions: Ints, cost: float) -> Mask:
    """The levels with the fewest exceptions, up to the cut that would do best on people who had no say in it.

    The first entry is for blank cells. Each person stands in for a new one, by the rate of the others at their level.
    """
    total, barred = int(people.sum()), int(exceptions.sum())
    base, people, exceptions = barred / max(total, 1), people[1:], exceptions[1:]
    # One person at the table's own rate is added to each level, so that a pure level ranks by its size.
    rates = np.concatenate([exceptions + base, exceptions - 1 + base]) / np.tile(np.maximum(people, 1), 2)
    cuts, places = np.unique(rates.round(4), return_inverse=True)
    covered = np.cumsum(np.bincount(places, np.concatenate([people - exceptions, exceptions])))
    missed = np.cumsum(np.bincount(places, np.concatenate([0 * exceptions, exceptions])))
    bounds = np.where(cuts < round(base, 4), strength_bound(covered, missed, total, barred, -cost), 0)
    cut = cuts[bounds.argmax()] if bounds.max() > 0 else -np.inf
    return ((exceptions + base) / (people + 1)).round(4) <= cut

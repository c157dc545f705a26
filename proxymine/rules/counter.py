"""Counts the people who meet rules, by protected class. Every count adds up across any division of the rows.

A term is one condition, known by its number. A rule is a row of term numbers, filled out with -1.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import attrgetter
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from proxymine.data.store import Partitioned, Store
from proxymine.data.table import Ints
from proxymine.plumbing.compiled import Scratch, in_parallel
from proxymine.rules import kernels
from proxymine.rules.bins import WORDS, BinnedColumn
from proxymine.rules.kernels import Bits, WordLists
from proxymine.rules.space import ABSENT, ONE_OF, RANGE, WORD, Numbers, Space, Term

CACHE_BYTES = 3 << 27
BATCH_BYTES = 1 << 26
MOST_RUNS = 24
"""A set of bins in more runs than this is packed sooner by looking each row up than a run at a time."""
_ROWS, _FLAGS = (Scratch(64 * kernels.BLOCK_WORDS, kind) for kind in (np.uint32, np.uint16))


class BitsetCounter:
    """Counts by AND and popcount. A term's bitset of rows is made when first needed, and cached in a numbered slot."""

    def __init__(self, space: Space, classes: Sequence[Ints], digits: int = 1, whole: Self | None = None) -> None:
        """``classes`` gives the rows of each, rising. They are the table's, or those of the counter ``whole``.

        Where a row stands for many people, a class comes as several: one for each binary digit of their number.
        """
        self.space, self._digits = space, digits
        sizes = np.array([len(rows) for rows in classes], dtype=np.int64)
        self.totals, self._edges = self._people(sizes), np.concatenate([[0], np.cumsum(-(-sizes // 64))])
        self.words = int(self._edges[-1])
        self._room = max(4, CACHE_BYTES // (8 * max(self.words, 1)))  # how many bitsets may be kept
        source, real = np.zeros(64 * self.words, dtype=np.int64), np.zeros(64 * self.words, dtype=np.bool_)
        for start, rows in zip(64 * self._edges[:-1], classes, strict=True):
            source[start : start + len(rows)], real[start : start + len(rows)] = rows, True

        self._bins = np.zeros((len(space.features), len(source)), dtype=np.uint16)
        self._texts: dict[int, WordLists] = {}
        for index, feature in enumerate(space.features):
            if whole is not None and feature.kind == WORDS:
                texts, starts, words = whole._texts[index]
                self._texts[index] = texts[source], starts, words
            elif whole is not None:
                self._bins[index] = whole._bins[index, source]
            elif feature.kind == WORDS:
                self._texts[index] = _word_lists(feature, feature.column.codes[source])
            else:
                self._bins[index] = feature.bin_of_code[feature.column.codes[source]]
        self._bits = _packed(real)[None, :].copy()
        self._used = 1
        self._slot_of_term = np.zeros(1, dtype=np.int64)

    def count(self, rules: Numbers) -> Ints:
        """The people who meet each rule, by rule and class."""
        return self._count_in_masks(rules, self._bits[:1])[:, 0]

    def extend(self, parents: Numbers, terms: Numbers, starts: Ints) -> Ints:
        """The people, by class, who meet parent 0 and each of ``terms[starts[0]:]``, then parent 1, and so on."""
        if len(self.space.terms) < self._room:
            return self._extend_by_terms(parents, terms, starts)
        # The bitsets may not all fit at once, so take a block of terms and a few parents at a time.
        sizes = len(terms) - starts
        origins = np.cumsum(sizes) - sizes - starts
        counts = np.empty((int(sizes.sum()), len(self.totals)), dtype=np.int64)
        block, few = self._room // 2, max(1, self._room // (4 * parents.shape[1]))
        for first in range(0, len(terms), block):
            stop = min(first + block, len(terms))
            reaching = np.flatnonzero(starts < stop)
            for chosen in (reaching[at : at + few] for at in range(0, len(reaching), few)):
                wanted = np.arange(first, stop) >= starts[chosen, None]
                found = self._extend_by_terms(parents[chosen], terms[first:stop], np.maximum(starts[chosen] - first, 0))
                counts[(origins[chosen, None] + np.arange(first, stop))[wanted]] = found
        return counts

    def overlaps(self, rules: Numbers, others: Numbers) -> Ints:
        """The people who meet both a rule and one of the others, by rule, other rule and class."""
        if len(others) == 1 and len(self.space.terms) >= self._room:
            # Bitsets that do not fit would be made again for each call, so a rare rule's own rows are counted instead.
            mask = next(self._masks(others))[0]
            if self.count(others).sum() * len(self.space.features) < len(rules) * self.words:
                return type(self)(self.space, self._rows_in(mask), self._digits, self).count(rules)[:, None]
        return np.concatenate([self._count_in_masks(rules, masks) for masks in self._masks(others)], axis=1)

    def within(self, rules: Numbers, others: Numbers) -> Ints:
        """The people who meet a rule and any of the others, by rule and class."""
        union = np.zeros((1, self.words), dtype=np.uint64)
        for masks in self._masks(others):
            union |= np.bitwise_or.reduce(masks, axis=0)
        return self._count_in_masks(rules, union)[:, 0]

    def histograms(self, parents: Numbers, features: Ints) -> NDArray[np.int32]:
        """The people who meet each parent, by parent, class and bin, with the features' bins laid end to end."""
        widths = self.space.widths[features]
        offsets, plain, done = np.cumsum(widths) - widths, ~np.isin(features, list(self._texts)), 0
        result = np.zeros((len(parents), len(self._edges) - 1, int(widths.sum())), dtype=np.int32)
        for masks in self._masks(parents):
            work, rest = 16 * masks.size * len(features), (self._edges, result[done : done + len(masks)], _ROWS)
            in_parallel(kernels.fill_histograms, work, masks, self._bins, features[plain], offsets[plain], *rest)
            for feature, offset in zip(features[~plain].tolist(), offsets[~plain].tolist(), strict=True):
                in_parallel(kernels.fill_word_histograms, work, masks, self._texts[feature], offset, *rest)
            done += len(masks)
        return np.ascontiguousarray(self._people(result.swapaxes(1, 2)).swapaxes(1, 2))

    def _people(self, rows: NDArray[Any]) -> Any:
        """From counts of rows, with classes and their digits along the last axis, to counts of people by class."""
        return rows if self._digits == 1 else sum(rows[..., at :: self._digits] << at for at in range(self._digits))

    def _rows_in(self, mask: Bits) -> list[Ints]:
        """The rows whose bits are set, by class."""
        rows = np.flatnonzero(np.unpackbits(mask.astype("<u8").view(np.uint8), bitorder="little").view(np.bool_))
        return np.split(rows, np.searchsorted(rows, 64 * self._edges[1:-1]))

    def _extend_by_terms(self, parents: Numbers, terms: Numbers, starts: Ints) -> Ints:
        """``extend``, for parents and terms whose bitsets all fit in the cache at once."""
        slots = self._slots(np.concatenate([terms, parents.ravel()]))
        return self._extend(slots[len(terms) :].reshape(parents.shape), self._bits, slots[: len(terms)], starts)

    def _count_in_masks(self, rules: Numbers, masks: Bits) -> Ints:
        """The people who meet each rule within each mask, by rule, mask and class."""
        parts = [np.zeros((0, len(self.totals)), dtype=np.int64)]
        for batch in self._batches(rules):
            parts.append(self._extend(batch, masks, np.arange(len(masks)), np.zeros(len(batch), dtype=np.int64)))
        return np.concatenate(parts).reshape(len(rules), len(masks), len(self.totals))

    def _extend(self, parents: Ints, others: Bits, slots: Ints, starts: Ints) -> Ints:
        """Count each parent, given as slots, with each of ``others[slots[start:]]``, by class."""
        sizes = len(slots) - starts
        spans = np.column_stack([starts, starts + sizes, np.cumsum(sizes) - sizes])
        counts = np.empty((int(sizes.sum()), len(self._edges) - 1), dtype=np.int64)
        work = (len(counts) + parents.size) * self.words / 3
        arguments = self._bits, parents, others, slots, spans, self._edges, counts, Scratch(self.words, np.uint64)
        in_parallel(kernels.count_extensions, work, *arguments)
        return self._people(counts)

    def _masks(self, rules: Numbers) -> Iterator[Bits]:
        """The bitsets of whole rules, a batch at a time."""
        for batch in self._batches(rules):
            yield reduce(np.bitwise_and, (self._bits[slots] for slots in batch.T))

    def _batches(self, rules: Numbers) -> Iterator[Ints]:
        """The rules as slots, a few at a time. Each batch holds only until the next is asked for."""
        step = max(1, BATCH_BYTES // (8 * max(self.words, 1)))
        for start in range(0, len(rules), step):
            yield self._slots(rules[start : start + step])

    def _slots(self, numbers: Numbers) -> Ints:
        """The slot of each term's bitset. Missing ones are made, after emptying the cache if they would not fit."""
        spare = len(self.space.terms) + 1 - len(self._slot_of_term)
        if spare > 0:  # the last entry stays 0, and is the one that the filler -1 reads
            self._slot_of_term = np.concatenate([self._slot_of_term, np.zeros(2 * spare, dtype=np.int64)])
        if len(new := np.unique(numbers[(self._slot_of_term[numbers] == 0) & (numbers >= 0)])):
            if (self._used + len(new)) * self.words * 8 > CACHE_BYTES:
                self._slot_of_term[:], self._used = 0, 1
                new = np.unique(numbers[numbers >= 0])
            self._pack(new)
        return self._slot_of_term[numbers]

    def _pack(self, numbers: Numbers) -> None:
        """Make the bitsets of these terms, in the next free slots."""
        needed = self._used + len(numbers)
        if needed > len(self._bits):
            grown = np.empty((max(needed, min(4 * needed, self._room)), self.words), np.uint64)
            grown[: self._used] = self._bits[: self._used]
            self._bits = grown
        jobs, tables, offset = [], [np.zeros(0, dtype=np.bool_)], 0
        for slot, number in enumerate(numbers.tolist(), start=self._used):
            self._slot_of_term[number], term = slot, self.space.terms[number]
            if term.feature in self._texts:
                self._bits[slot] = _packed(self._text_rows(term)) & self._bits[0]
            elif term.form == RANGE or (term.form == ONE_OF and len(term.bins) == 1):
                jobs.append((term.feature, 0, slot, term.bins[0], term.bins[-1]))
            elif 0 < len(runs := runs_of(self.space.admits(term))) <= MOST_RUNS:
                jobs += [(term.feature, 0, slot, first, stop - 1) for first, stop in runs.tolist()]
            else:
                jobs.append((term.feature, offset, slot, -1, -1))
                tables.append(self.space.admits(term))
                offset += len(tables[-1])
        if jobs:
            arguments = self._bins, self._bits[0], np.array(jobs), np.concatenate(tables), self._bits, _FLAGS
            in_parallel(kernels.pack, 2 * self.words * len(jobs), *arguments)
        self._used = needed

    def _text_rows(self, term: Term) -> NDArray[np.bool_]:
        """Which rows meet a term on a text column."""
        feature, texts = self.space.features[term.feature], self._texts[term.feature][0]
        if term.form == WORD:
            return np.append(feature.column.words.texts_with(feature.words[term.bins[0]]), False)[texts]
        return (texts == len(feature.column.values)) == (term.form == ABSENT)


class PartitionedCounter:
    """Gives the counts of a ``BitsetCounter``, as the sum of those of one such counter on each partition.

    Each question carries its own terms, so a partition that is rebuilt after the loss of its worker needs no history.
    """

    def __init__(
        self, store: Store, space: Space, features: Sequence[Partitioned], labels: Partitioned, class_count: int
    ) -> None:
        self._store, self._space = store, space
        self._counters = store.map(_counter, labels, *features, class_count=class_count)
        self.totals: Ints = store.sum(attrgetter("totals"), self._counters)

    def count(self, rules: Numbers) -> Ints:
        return self._ask("count", [rules])

    def extend(self, parents: Numbers, terms: Numbers, starts: Ints) -> Ints:
        return self._ask("extend", [parents, terms], starts)

    def overlaps(self, rules: Numbers, others: Numbers) -> Ints:
        return self._ask("overlaps", [rules, others])

    def within(self, rules: Numbers, others: Numbers) -> Ints:
        return self._ask("within", [rules, others])

    def histograms(self, parents: Numbers, features: Ints) -> NDArray[np.int32]:
        return self._ask("histograms", [parents], features)

    def _ask(self, method: str, numbers: list[Numbers], *rest: Ints) -> Any:
        """Call a method of every partition's counter and add up the results. ``numbers`` are its arrays of terms."""
        used = np.unique(np.concatenate([array[array >= 0] for array in numbers]))
        terms = [tuple(self._space.terms[number]) for number in used.tolist()]  # plain tuples pickle much faster
        places = [np.where(array < 0, -1, np.searchsorted(used, array)).astype(np.int32) for array in numbers]
        return self._store.sum(_answer, self._counters, method=method, terms=terms, places=places, rest=rest)


Counter = BitsetCounter | PartitionedCounter


def frequency_counter(space: Space, tally: Ints) -> BitsetCounter:
    """The counter for a table in which a row stands for many people. ``tally`` gives them, by row and class."""
    digits = max(int(tally.max()).bit_length(), 1)
    return BitsetCounter(space, [np.flatnonzero(own >> at & 1) for own in tally.T for at in range(digits)], digits)


def _counter(labels: NDArray[np.int16], *features: BinnedColumn, class_count: int) -> BitsetCounter:
    return BitsetCounter(Space(features), rows_by_class(labels, class_count))


def _answer(counter: BitsetCounter, method: str, terms: list[Any], places: list[Numbers], rest: Sequence[Ints]) -> Any:
    """On one partition, number the terms as its counter does, and call the method."""
    numbers = np.array([*(counter.space.number(Term(*term)) for term in terms), -1], dtype=np.int32)
    return getattr(counter, method)(*(numbers[array] for array in places), *rest)


def rows_by_class(labels: NDArray[np.int16], class_count: int) -> list[Ints]:
    """The rows of each class, from each row's class in ``labels``, which is -1 for a row that is not counted."""
    sizes = np.bincount(labels + 1, minlength=class_count + 1)
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(sizes)[:-1])[1:]


def runs_of(flags: NDArray[np.bool_]) -> Ints:
    """The start and the stop of each run of true values, a row for each run."""
    padded = np.concatenate(([False], flags, [False]))
    return np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2)


def _packed(rows: NDArray[np.bool_]) -> Bits:
    return np.packbits(rows, bitorder="little").view("<u8").astype(np.uint64)


def _word_lists(feature: BinnedColumn, codes: NDArray[np.int32]) -> WordLists:
    """Each row's text, and each text's bins. One more text, holding only the last bin, stands for a missing cell."""
    blank = len(feature.column.values)
    holders = [*map(feature.column.words.holders, feature.words), np.array([blank])]
    texts, bins = np.concatenate(holders), np.repeat(np.arange(len(holders)), list(map(len, holders)))
    starts = np.append(0, np.cumsum(np.bincount(texts)))
    return np.where(codes < 0, blank, codes).astype(np.int64), starts, bins[np.argsort(texts, kind="stable")]

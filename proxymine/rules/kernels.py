"""Counting over packed bitsets.

Rows are ordered by protected class and each class starts a new 64-bit word, so class ``c`` is the words
``edges[c]:edges[c + 1]`` and one pass gives every class's count. A rule is a row of slots in ``bits``; slot 0 holds
everyone, and fills out short rules. Kernels that take a lane are drivers for ``compiled.in_parallel``, and
their last arguments may be its scratch arrays.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from proxymine.data.table import Ints, Mask
from proxymine.plumbing.compiled import inner, kernel

Bits = NDArray[np.uint64]
Bins = NDArray[np.uint16]
Rows = NDArray[np.uint32]
Counts = NDArray[np.int32]
WordLists = tuple[Ints, Ints, Ints]
BLOCK_WORDS = 64  # rows are gathered a block at a time, so that their numbers stay in the first-level cache


@intrinsic
def _popcount(context: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def _compare_64(context: Any, bins: Any, start: Any, first: Any, span: Any) -> Any:
    """A bit for each of the 64 adjacent ``bins`` from ``start``: whether it is between ``first`` and ``first + span``.

    Written as one vector comparison, which is many times faster than any loop that numba compiles.
    """
    vector = ir.VectorType(ir.IntType(16), 64)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def repeated(number: Any) -> Any:
            single = builder.insert_element(vector(ir.Undefined), number, ir.IntType(32)(0))
            return builder.shuffle_vector(single, single, ir.VectorType(ir.IntType(32), 64)(None))

        data = context.make_array(bins)(context, builder, args[0]).data
        values = builder.load(builder.bitcast(builder.gep(data, [args[1]]), vector.as_pointer()), align=2)
        inside = builder.icmp_unsigned("<=", builder.sub(values, repeated(args[2])), repeated(args[3]))
        return builder.bitcast(inside, ir.IntType(64))

    return types.uint64(bins, types.int64, types.uint16, types.uint16), build


_in_range: Any = _compare_64
popcount: Any = _popcount


@inner
def _count_both(left: Bits, right: Bits, edges: Ints, counts: Ints) -> None:
    """Count, for each class, the rows that are in both bitsets."""
    for group in range(len(counts)):
        total = 0
        for word in range(np.uint64(edges[group]), np.uint64(edges[group + 1])):  # unsigned, so that it vectorises
            total += popcount(left[word] & right[word])
        counts[group] = total


@kernel
def count_extensions(
    lane: int,
    lanes: int,
    bits: Bits,
    parents: Ints,
    others: Bits,
    slots: Ints,
    spans: Ints,
    edges: Ints,
    counts: Ints,
    mask: Bits,
) -> None:
    """Count parent ``p`` with each of ``others[slots[first:stop]]`` into ``counts[offset:]``.

    ``spans[p]`` is ``(first, stop, offset)``. ``mask`` is room for the parent's own bitset.
    """
    for parent in range(lane, len(parents), lanes):
        for position, slot in enumerate(parents[parent]):
            if position == 0 or slot > 0:
                own = bits[slot]
                for word in range(len(mask)):
                    mask[word] = own[word] & mask[word] if position else own[word]
        first, stop, offset = spans[parent, 0], spans[parent, 1], spans[parent, 2]
        for position in range(first, stop):
            _count_both(mask, others[slots[position]], edges, counts[offset + position - first])


@kernel
def pack(
    lane: int, lanes: int, bins: Bins, everyone: Bits, jobs: Ints, admitted: Mask, bits: Bits, looked_up: Bins
) -> None:
    """For each job ``(feature, offset, slot, first, last)``, set the bits of the rows in bins ``first`` to ``last``.

    Adjacent jobs may add to one slot. If ``first`` is -1, the bins are those that are true in ``admitted[offset:]``.
    """
    # Every job takes a block of rows before the next block, so that each column is fetched from memory once.
    for start in range(lane * BLOCK_WORDS, len(everyone), lanes * BLOCK_WORDS):
        real = everyone[start : start + BLOCK_WORDS]
        for job in range(len(jobs)):
            rows, out = bins[jobs[job, 0], 64 * start : 64 * (start + BLOCK_WORDS)], bits[jobs[job, 2], start:]
            first, span = np.uint16(jobs[job, 3]), np.uint16(jobs[job, 4] - jobs[job, 3])
            if jobs[job, 3] < 0:
                table = admitted[jobs[job, 1] :]
                for row in range(len(rows)):
                    looked_up[row] = table[rows[row]]
                rows, first = looked_up, np.uint16(1)
            adding = job > 0 and jobs[job, 2] == jobs[job - 1, 2]
            for word in range(len(real)):
                found = _in_range(rows, 64 * word, first, span) & real[word]
                out[word] = out[word] | found if adding else found


@inner
def _gather(mask: Bits, start: int, stop: int, rows: Rows) -> int:
    """Write the rows whose bits are set in the words ``start:stop`` to ``rows``, and return how many they are."""
    found = 0
    for word in range(start, stop):
        value = mask[word]
        while value:
            rows[found] = 64 * word + popcount(~value & (value - np.uint64(1)))  # the place of the lowest bit
            found += 1
            value &= value - np.uint64(1)
    return found


@inner
def _tally(bins: Bins, features: Ints, offsets: Ints, rows: Rows, out: Counts) -> None:
    """Add the rows to each feature's histogram, which starts at its offset in ``out``."""
    # Four columns at a time: in a lopsided column each increment would otherwise wait for the one before.
    whole = len(features) - len(features) % 4
    for at in range(0, whole, 4):
        bins0, bins1 = bins[features[at]], bins[features[at + 1]]
        bins2, bins3 = bins[features[at + 2]], bins[features[at + 3]]
        out0, out1 = out[offsets[at] :], out[offsets[at + 1] :]
        out2, out3 = out[offsets[at + 2] :], out[offsets[at + 3] :]
        for index in range(len(rows)):
            row = rows[index]
            out0[bins0[row]] += 1
            out1[bins1[row]] += 1
            out2[bins2[row]] += 1
            out3[bins3[row]] += 1
    for at in range(whole, len(features)):
        bins0, out0 = bins[features[at]], out[offsets[at] :]
        for index in range(len(rows)):
            out0[bins0[rows[index]]] += 1


@kernel
def fill_histograms(
    lane: int, lanes: int, masks: Bits, bins: Bins, features: Ints, offsets: Ints, edges: Ints, out: Counts, rows: Rows
) -> None:
    """Add each mask's rows to ``out[mask, class, offsets[i] + bin]`` for each feature ``features[i]``."""
    for parent in range(lane, len(masks), lanes):
        for group in range(len(edges) - 1):
            for start in range(edges[group], edges[group + 1], BLOCK_WORDS):
                found = _gather(masks[parent], start, min(start + BLOCK_WORDS, edges[group + 1]), rows)
                _tally(bins, features, offsets, rows[:found], out[parent, group])


@kernel
def fill_word_histograms(
    lane: int, lanes: int, masks: Bits, lists: WordLists, offset: int, edges: Ints, out: Counts, rows: Rows
) -> None:
    """Add each mask's rows to a text's histogram. Row ``r`` has ``words[starts[texts[r]]:starts[texts[r] + 1]]``."""
    texts, starts, words = lists
    for parent in range(lane, len(masks), lanes):
        for group in range(len(edges) - 1):
            for start in range(edges[group], edges[group + 1], BLOCK_WORDS):
                for index in range(_gather(masks[parent], start, min(start + BLOCK_WORDS, edges[group + 1]), rows)):
                    text = texts[rows[index]]
                    for position in range(starts[text], starts[text + 1]):
                        out[parent, group, offset + words[position]] += 1

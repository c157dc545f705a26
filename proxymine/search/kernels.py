"""Counting over packed bitsets.

Rows are ordered by protected class and each class starts a new 64-bit word, so class ``c`` is the words
``edges[c]:edges[c + 1]`` and one pass gives every class's count. A rule is a row of slots in ``bits``; slot 0 holds
everyone, and fills out short rules. Kernels that take a lane are drivers for ``compiled.in_parallel``, and
their last arguments may be its scratch arrays.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from proxymine.plumbing.compiled import inner, kernel

Bits = NDArray[np.uint64]
Ints = NDArray[np.int64]
GATHER = np.uint64(0x0102040810204080)  # multiplying eight bytes of 0 or 1 by this leaves them as bits of the top byte
BLOCK_WORDS = 64  # rows are gathered a block at a time, so that their numbers stay in the first-level cache


@intrinsic
def _popcount(context: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def _lowest_bit(context: Any, word: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], context.get_constant(types.boolean, True))

    return types.int64(types.uint64), build


popcount: Any = _popcount
lowest_bit: Any = _lowest_bit


@inner
def _conjoin(bits: Bits, slots: Ints, mask: Bits) -> None:
    first = bits[slots[0]]
    for word in range(len(mask)):
        mask[word] = first[word]
    for position in range(1, len(slots)):
        if slots[position] > 0:
            other = bits[slots[position]]
            for word in range(len(mask)):
                mask[word] &= other[word]


@inner
def _count_both(left: Bits, right: Bits, edges: Ints, counts: Ints) -> None:
    for group in range(len(counts)):
        total = 0
        for word in range(np.uint64(edges[group]), np.uint64(edges[group + 1])):  # unsigned, so that it vectorises
            total += popcount(left[word] & right[word])
        counts[group] = total


@kernel
def conjoin(lane: int, lanes: int, bits: Bits, rules: Ints, masks: Bits) -> None:
    for index in range(lane, len(rules), lanes):
        _conjoin(bits, rules[index], masks[index])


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

    ``spans[p]`` is ``(first, stop, offset)``.
    """
    for parent in range(lane, len(parents), lanes):
        _conjoin(bits, parents[parent], mask)
        first, stop, offset = spans[parent, 0], spans[parent, 1], spans[parent, 2]
        for position in range(first, stop):
            _count_both(mask, others[slots[position]], edges, counts[offset + position - first])


@kernel
def arrange_bins(
    codes: NDArray[np.int32], bin_of_code: NDArray[np.uint16], source: Ints, out: NDArray[np.uint16]
) -> None:
    for place in range(len(out)):
        out[place] = bin_of_code[codes[source[place]]]


@kernel
def pack(
    lane: int,
    lanes: int,
    bins: NDArray[np.uint16],
    everyone: Bits,
    jobs: Ints,
    admitted: NDArray[np.bool_],
    bits: Bits,
    flags: NDArray[np.uint8],
) -> None:
    """For each job ``(feature, offset, slot, first, last)``, set the bits of the rows in bins ``first`` to ``last``.

    If ``first`` is -1 the bins are not adjacent, and are those that are true in ``admitted[offset:]``.
    """
    octets = flags.view(np.uint64)
    for job in range(lane, len(jobs), lanes):
        table, out = admitted[jobs[job, 1] :], bits[jobs[job, 2]]
        first, span = np.uint16(jobs[job, 3]), np.uint16(jobs[job, 4] - jobs[job, 3])
        for start in range(0, len(out), BLOCK_WORDS):
            rows = bins[jobs[job, 0], 64 * start : 64 * (start + BLOCK_WORDS)]
            if jobs[job, 3] >= 0:
                for row in range(len(rows)):
                    flags[row] = np.uint16(rows[row] - first) <= span
            else:
                for row in range(len(rows)):
                    flags[row] = table[rows[row]]
            for word in range(len(rows) // 64):
                value = np.uint64(0)
                for octet in range(8):
                    value |= (octets[8 * word + octet] * GATHER >> np.uint64(56)) << np.uint64(8 * octet)
                out[start + word] = value & everyone[start + word]


@inner
def _gather(mask: Bits, start: int, stop: int, rows: NDArray[np.uint32]) -> int:
    found = 0
    for word in range(start, stop):
        value = mask[word]
        while value:
            rows[found] = 64 * word + lowest_bit(value)
            found += 1
            value &= value - np.uint64(1)
    return found


@inner
def _tally(
    bins: NDArray[np.uint16], features: Ints, offsets: Ints, rows: NDArray[np.uint32], out: NDArray[np.int32]
) -> None:
    # Four columns at a time: in a lopsided column each increment would otherwise wait for the one before.
    whole = len(features) - len(features) % 4
    for at in range(0, whole, 4):
        bins0, bins1, bins2, bins3 = (
            bins[features[at]],
            bins[features[at + 1]],
            bins[features[at + 2]],
            bins[features[at + 3]],
        )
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
    lane: int,
    lanes: int,
    masks: Bits,
    bins: NDArray[np.uint16],
    features: Ints,
    offsets: Ints,
    edges: Ints,
    out: NDArray[np.int32],
    rows: NDArray[np.uint32],
) -> None:
    """Add each mask's rows to ``out[mask, class, offsets[i] + bin]`` for each feature ``features[i]``."""
    for parent in range(lane, len(masks), lanes):
        for group in range(len(edges) - 1):
            for start in range(edges[group], edges[group + 1], BLOCK_WORDS):
                found = _gather(masks[parent], start, min(start + BLOCK_WORDS, edges[group + 1]), rows)
                _tally(bins, features, offsets, rows[:found], out[parent, group])


@kernel
def fill_word_histograms(
    lane: int,
    lanes: int,
    masks: Bits,
    texts: Ints,
    starts: Ints,
    words: Ints,
    offset: int,
    edges: Ints,
    out: NDArray[np.int32],
    rows: NDArray[np.uint32],
) -> None:
    """The same for text, where row ``r`` is in the bins ``words[starts[texts[r]]:starts[texts[r] + 1]]``."""
    for parent in range(lane, len(masks), lanes):
        for group in range(len(edges) - 1):
            for start in range(edges[group], edges[group + 1], BLOCK_WORDS):
                for index in range(_gather(masks[parent], start, min(start + BLOCK_WORDS, edges[group + 1]), rows)):
                    text = texts[rows[index]]
                    for position in range(starts[text], starts[text + 1]):
                        out[parent, group, offset + words[position]] += 1

"""Violating pairs within and across the groups of one characteristic, and how far apart the groups are."""

import math

import numpy as np

from proxymine.analyses.individual.function import Distances
from proxymine.analyses.individual.geometry import Floats, Ints
from proxymine.analyses.individual.listing import Listing
from proxymine.analyses.individual.results import Earthmover, GroupComparison, GroupTreatment
from proxymine.analyses.individual.transport import earthmover
from proxymine.models.scorer import Scores
from proxymine.rules.groups import Characteristic

MOST_TRANSPORTS = 20
"""The earthmover distance is measured for this many groups of a characteristic, the largest first."""


def compare_groups(
    characteristic: Characteristic, kind: int, listing: Listing, scores: Scores, most_rows: int
) -> GroupComparison:
    """``kind`` is the characteristic's labelling in the tally."""
    codes, tally = characteristic.codes[listing.order], listing.tally
    sizes = np.bincount(codes + 1, minlength=len(characteristic.classes) + 1)[1:]
    present = np.flatnonzero(sizes).tolist()
    # Of two groups, the second's distance from the rest is the first's.
    measured = present[:1] if len(present) == 2 else sorted(present, key=lambda code: -sizes[code])[:MOST_TRANSPORTS]
    groups = []
    for code in present:
        inside, outside = np.flatnonzero(codes == code), np.flatnonzero((codes != code) & (codes >= 0))
        exact, wanted = tally.sampled is None, code in measured and len(outside) > 0
        groups.append(
            GroupTreatment(
                name=characteristic.classes[code],
                rows=len(inside),
                mean_score=float(scores.values[inside].mean()),
                selection_rate=None if scores.decisions is None else float(scores.decisions[inside].mean()),
                rows_worse_off=int(np.count_nonzero(tally.counts[inside, 0, 0])) if exact else None,
                rows_worse_off_across=int(np.count_nonzero(tally.counts[inside, kind, 1])) if exact else None,
                earthmover=_apart(listing.distances, scores.values, inside, outside, most_rows) if wanted else None,
            )
        )
    within, known = sum(math.comb(int(size), 2) for size in sizes), math.comb(int(sizes.sum()), 2)
    return GroupComparison(
        protected=characteristic.name,
        within=listing.count(kind, 0, within),
        across=listing.count(kind, 1, known - within),
        unknown=listing.remainder(kind, math.comb(len(codes), 2) - known),
        groups=tuple(groups),
    )


def _apart(distances: Distances, scores: Floats, inside: Ints, outside: Ints, most_rows: int) -> Earthmover | None:
    found = earthmover(distances, inside, outside, most_rows)
    if found is None:
        return None
    gap = float(scores[inside].mean() - scores[outside].mean())
    allowed = found.capped if np.ptp(scores) <= 1 else found.high
    return Earthmover(
        method="exact" if found.exact else "bracket",
        distance=found.high,
        distance_low=found.high if found.exact else found.low,
        parity_bound=min(found.capped, 1.0),
        score_gap=gap,
        exceeded=bool(abs(gap) > allowed + 1e-7 * np.abs(scores).max()),  # the solver's tolerance is no finding
    )

"""The default search: each strategy in turn, starting from what the ones before it found."""

from collections.abc import Sequence

from proxymine.capacity.problem import Candidate, SearchProblem
from proxymine.search.beam import beam_search
from proxymine.search.evolution import evolutionary_search
from proxymine.search.exhaustive import exhaust, finest_grid
from proxymine.search.options import SearchOptions
from proxymine.search.strategy import Proposal

EXHAUSTIVE_WORK = 6e8  # in steps, at an effort of 1, for the longest rules that fit; each shorter pass gets an eighth
EVOLUTION_WORK = 1e8  # times the square of the conditions beyond the first: the other searches thin out with depth
FEWEST_RULES = 150_000  # so that a long table is still searched exhaustively
MOST_SEEDS = 400


def auto_search(problem: SearchProblem, options: SearchOptions, seeds: Sequence[Candidate] = ()) -> Proposal:
    parts: list[Proposal] = []
    allowed, finest = max(EXHAUSTIVE_WORK, FEWEST_RULES * problem.total / 64) * options.effort, 0
    for depth in range(problem.correction.depth, 1, -1):
        terms = finest_grid(problem, depth, allowed)
        if terms is not None and len(terms) > finest:  # shorter rules are worth another pass only on a finer grid
            parts.append(exhaust(problem, options, terms, depth))
            allowed, finest = allowed / 8, len(terms)

    def so_far() -> list[Candidate]:
        return [*seeds, *(candidate for part in parts for candidate in part.candidates[-MOST_SEEDS:])]

    parts.append(beam_search(problem, options, so_far()))
    if problem.correction.depth > 1:
        parts.append(
            evolutionary_search(problem, options, so_far(), EVOLUTION_WORK * (problem.correction.depth - 1) ** 2)
        )
    candidates = [candidate for part in parts for candidate in part.candidates]
    return Proposal(list(dict.fromkeys(candidates)), [coverage for part in parts for coverage in part.coverage])

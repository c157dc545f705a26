"""proxymine's searches beside pysubgroup's and SubDisc's, on one thread, and its kernel beside a bare loop.

pip install ".[pysubgroup]" pysubdisc    (the second needs Java)
python benchmarks/peers.py

Each gets Adult with its numbers cut at pysubgroup's default cuts, so all have the same conditions; the same group
(men), depth (3) and objective (WRAcc, a multiple of the AUC above chance). pysubgroup gets a ready mask for each
condition, its fastest input: on text it spends most of its time comparing strings. Each time runs from the loaded table
to the ranked rules, and is the best of several. Imports and compilation are timed apart.
"""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib import import_module
from typing import Any

DEPTH, WIDTH = 3, 20


def timed(action: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    best = float("inf")
    for _ in range(repeats):
        start = time.perf_counter()
        result = action()
        best = min(best, time.perf_counter() - start)
    return best, result


def binned(adult: Any) -> Any:
    import pandas as pd
    import pysubgroup as ps

    adult = adult.copy()
    for name in adult.select_dtypes("number"):
        labels = pd.Series("", index=adult.index, dtype=object)
        for selector in ps.create_numeric_selectors_for_attribute(adult, name):
            labels[selector.covers(adult)] = str(selector)
        adult[name] = labels
    return adult.astype(object)


def our_search(adult: Any, strategy: str) -> Callable[[], float]:
    import numpy as np

    from proxymine.data.load import load_table
    from proxymine.data.store import Store
    from proxymine.rules.space import ONE_OF, stack
    from proxymine.search.beam import beam_search
    from proxymine.search.exhaustive import branch_and_bound
    from proxymine.search.grid import grid
    from proxymine.search.table import SearchTable
    from proxymine.settings.given import make_settings

    settings = make_settings({"protected": "sex", "objective": "auc", "depth": DEPTH, "beam_width": WIDTH})
    searched = SearchTable(Store(load_table(adult)), settings)

    def run() -> float:
        problem = searched.problem(searched.characteristics[0])
        problem = replace(problem, targets=[target for target in problem.targets if target.group.name == "Male"])
        if strategy == "beam":
            found = beam_search(problem)[0]
        else:
            levels = [number for number in grid(problem, 6) if problem.space.terms[number].form == ONE_OF]
            found = branch_and_bound(problem, np.array(levels), DEPTH)[0]
        covered, exceptions = problem.measure(stack([candidate.rule for candidate in found]), 0)
        return float((covered * problem.barred[0] / problem.total - exceptions).max() / problem.total)

    return run


def pysubgroup_search(adult: Any, algorithm: str) -> Callable[[], float]:
    import pandas as pd
    import pysubgroup as ps

    masks = pd.DataFrame({str(one): one.covers(adult) for one in ps.create_selectors(adult, ignore=["sex"])})
    selectors = [ps.EqualitySelector(name, True) for name in masks]
    masks["man"] = adult["sex"] == "Male"
    task = ps.SubgroupDiscoveryTask(masks, ps.BinaryTarget("man", True), selectors, ps.WRAccQF(), WIDTH, DEPTH)
    return lambda: (ps.BeamSearch(WIDTH) if algorithm == "beam" else ps.DFS()).execute(task).results[0][0]


def subdisc_search(adult: Any) -> Callable[[], float]:
    import pysubdisc

    search = pysubdisc.singleNominalTarget(adult, "sex", "Male")
    search.qualityMeasure, search.qualityMeasureMinimum, search.minimumCoverage = "WRACC", 0.0, 1
    search.searchDepth, search.searchStrategyWidth, search.maximumSubgroups, search.nrThreads = DEPTH, WIDTH, WIDTH, 1

    def run() -> float:
        search.run(verbose=False)
        return float(search.asDataFrame()["Quality"].max())

    return run


def kernel_speeds(adult: Any) -> None:
    import numba
    import numpy as np

    from proxymine.data.load import load_table
    from proxymine.data.store import Store
    from proxymine.rules.kernels import popcount
    from proxymine.search.grid import grid
    from proxymine.search.table import SearchTable
    from proxymine.settings.given import make_settings

    @numba.njit(nogil=True)
    def bare(parents: np.ndarray, terms: np.ndarray, counts: np.ndarray) -> None:
        for one in range(len(parents)):
            for other in range(len(terms)):
                left, right, total = parents[one], terms[other], 0
                for word in range(len(left)):
                    total += popcount(left[word] & right[word])
                counts[one, other] = total

    searched = SearchTable(Store(load_table(adult)), make_settings({"protected": "sex"}))
    problem = searched.problem(searched.characteristics[0])
    terms, words = grid(problem, 6), problem.counter.words
    rng = np.random.default_rng(0)
    parents, starts = rng.choice(terms, (4000, 2)), np.zeros(4000, dtype=np.int64)
    bits, counts = (
        rng.integers(0, 2**63, (len(terms) + 4000, words), dtype=np.uint64),
        np.empty((4000, len(terms)), int),
    )
    billions = counts.size * words / 1e9
    limit = billions / timed(lambda: bare(bits[len(terms) :], bits[: len(terms)], counts), 25)[0]
    with ThreadPoolExecutor(2) as pool:
        halves = np.split(bits[len(terms) :], 2), [bits[: len(terms)]] * 2, np.split(counts, 2)
        both = billions / timed(lambda: list(pool.map(bare, *halves)), 25)[0]
    ours = []
    for threads in (1, 2):
        numba.set_num_threads(threads)
        ours.append(billions / timed(lambda: problem.counter.extend(parents, terms, starts), 25)[0])
    print(f"bare loop {limit:.2f} billion words/s; ours {ours[0]:.2f} ({ours[0] / limit:.0%})", end="; ")
    print(f"two threads {ours[1]:.2f} ({ours[1] / ours[0]:.2f} times one; the bare loop gains {both / limit:.2f})")


def main() -> None:
    for module in ("pandas", "proxymine.search.table", "pysubgroup"):
        print(f"import {module}: {timed(lambda module=module: import_module(module))[0]:.2f} s more")
    import_module("numba").set_num_threads(1)
    original = (
        import_module("pandas").read_csv(import_module("proxymine.analyses.demo").adult_path()).drop(columns="income")
    )
    original = original.astype(dict.fromkeys(original.select_dtypes(exclude="number"), object))
    adult, ours = binned(original), {}
    for strategy in ("beam", "exhaustive"):
        ours[strategy] = our_search(adult, strategy)
        print(f"our {strategy}, first call, which compiles or loads: {timed(ours[strategy])[0]:.2f} s")
    for name, strategy, run, repeats in (
        ("pysubgroup beam", "beam", pysubgroup_search(original, "beam"), 3),
        ("pysubgroup DFS", "exhaustive", pysubgroup_search(original, "dfs"), 8),
        ("SubDisc beam", "beam", subdisc_search(adult), 8),
    ):
        # In turns, so that both sides meet the same machine.
        turns = [(timed(run), timed(ours[strategy], 5)) for _ in range(repeats)]
        (seconds, quality), (our_seconds, our_quality) = map(min, zip(*turns, strict=True))
        print(f"{name}: {seconds:.2f} s, {seconds / our_seconds:.0f} times our {1000 * our_seconds:.1f} ms", end="; ")
        print(f"WRAcc {quality:.5f}, ours {our_quality:.5f}")
        if our_quality < quality - 1e-6:
            raise SystemExit("Our best rule is worse, so the comparison does not stand.")
    kernel_speeds(adult)


if __name__ == "__main__":
    main()

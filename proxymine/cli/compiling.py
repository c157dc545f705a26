"""A first run compiles the kernels. Meanwhile a second process puts those of the later stages in the cache."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numba
import numpy as np
from numba.core import event

from proxymine.plumbing.progress import Progress


class _FirstCompilation(event.Listener):
    def __init__(self, progress: Progress, helpers: ExitStack) -> None:
        self._progress, self._helpers, self._told = progress, helpers, False

    def on_start(self, compilation: Any) -> None:
        if self._told or not compilation.data["dispatcher"].py_func.__module__.startswith("proxymine."):
            return
        self._told = True
        with self._progress.step("Compiling for this machine (later runs skip this)"):
            if numba.get_num_threads() > 1:
                silent = subprocess.DEVNULL
                helper = subprocess.Popen([sys.executable, "-P", "-m", __name__], stdout=silent, stderr=silent)
                self._helpers.enter_context(helper)
                self._helpers.callback(helper.kill)

    def on_end(self, compilation: Any) -> None:
        pass


@contextmanager
def watching_compilation(progress: Progress) -> Iterator[None]:
    """If numba starts to compile a kernel in this block, says so and, given a second thread, starts the helper."""
    with ExitStack() as helpers, event.install_listener("numba:compile", _FirstCompilation(progress, helpers)):
        yield


def compile_later_kernels() -> None:
    """Compiles the kernels that follow the search, by calling each on a tiny input, in the order of an audit."""
    from proxymine.capacity.boosting import boosted_probabilities
    from proxymine.models.compiled.forest import Encoded, Forest, Tree
    from proxymine.search.evolution import survivors
    from proxymine.search.exhaustive import prune
    from proxymine.use.nearest import Neighbours

    rows, reals, grid = np.arange(2), np.zeros(5), np.zeros((2, 2), dtype=np.int64)
    prune(0, 1, (grid, grid, rows[:0], reals, reals), grid, reals, reals, np.zeros(1, dtype=np.uint8), grid)
    survivors(grid[:0], rows, grid)
    boosted_probabilities(np.eye(2), rows > 0, rows >= 0)
    left, right, same = np.array([[1, -1, -1], [2, -1, -1], [0, 0, 0]])
    stump = Tree(left=left, right=right, feature=same, threshold=same, missing_left=same, value=same)
    codes = grid.astype(np.uint32)
    Forest([stump], reals[:1]).sums(Encoded(codes, codes, rows < 0, {0: reals}, rows))
    Neighbours([rows], rows.astype(np.uint64), rows).nearest(rows)


if __name__ == "__main__":
    compile_later_kernels()

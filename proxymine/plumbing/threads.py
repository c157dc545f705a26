"""Holding the numerical libraries to one thread."""

import sys
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController


def one_thread() -> AbstractContextManager[Any]:
    """Sums then keep one order on any machine. Small jobs also end sooner: on a busy machine, many times sooner."""
    return _pools(len(sys.modules)).limit(limits=1)


@lru_cache(maxsize=1)
def _pools(imported: int) -> ThreadpoolController:
    """Finding them is slow, so they are sought again only after an import, which may have loaded another."""
    return ThreadpoolController()

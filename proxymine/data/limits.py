"""The largest tables that are read. Each check comes before the memory is asked for."""

import os
from contextlib import suppress
from pathlib import Path

from proxymine.errors import InputError

MAX_COLUMNS = 10_000
MAX_ROWS = 2**31 - 2  # codes are 32 bits
MAX_CELL_BYTES = 10_000_000
MAX_UNPACKED_BYTES = 16 << 30
MAX_PACKING = 500
"""Real tables shrink by 5 to 50 times. Past ``ALWAYS_UNPACKED``, a file that grows more than this is refused."""
ALWAYS_UNPACKED = 256 << 20
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory() -> int | None:
    """Return the machine's or container's total memory, so that a refusal does not depend on what is free now."""
    sizes = []
    with suppress(AttributeError, ValueError, OSError):
        sizes.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    for place in _CONTAINER_LIMITS:
        with suppress(ValueError, OSError):
            sizes.append(int(Path(place).read_text()))
    return min(sizes, default=None)


def check_memory(name: str, needed: int) -> None:
    if (held := memory()) and needed > held:
        raise InputError(
            f"Reading {name} needs about {_size(needed)} of memory, and this machine has {_size(held)}. "
            "Save fewer rows or columns, as Parquet, or use a larger machine."
        )


def check_shape(name: str, rows: int, columns: int, bytes_per_cell: int = 4) -> None:
    for count, limit, what in ((columns, MAX_COLUMNS, "columns"), (rows, MAX_ROWS, "rows")):
        if count > limit:
            raise InputError(f"{name} has {count:,} {what}, and the limit is {limit:,}. Save the {what} that matter.")
    check_memory(name, rows * columns * bytes_per_cell)


def check_unpacked(name: str, size: int, packed: int) -> None:
    limit = min(MAX_UNPACKED_BYTES, max(ALWAYS_UNPACKED, packed * MAX_PACKING))
    if size > limit:
        raise InputError(
            f"{name} holds more than {_size(limit)}, the limit for a file of its size. "
            "If it really is a table, save it as Parquet."
        )
    check_memory(name, 2 * size)


def _size(count: int) -> str:
    return f"{count / 2**30:,.1f} GiB" if count >= 2**30 else f"{count / 2**20:,.0f} MiB"

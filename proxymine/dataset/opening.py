"""Chooses where a table is kept. Dask is imported only if it is wanted."""

import warnings
from typing import Any

from proxymine.data.store import Store
from proxymine.distributed import as_in_pandas, converts_text, is_dask_frame
from proxymine.errors import ClusterWarning
from proxymine.plumbing.extras import need
from proxymine.rules.pool import load_pool
from proxymine.settings.declared import Settings

_NO_CLUSTER = (
    "No Dask client was open, so the whole Dask DataFrame was read into this process. "
    "To leave it on a cluster, open a distributed.Client or give scheduler=ADDRESS."
)
_COUNTS = "A table of counts is small for the people that it stands for, so it was read into this process."


def open_store(data: Any, options: Settings, scheduler: str | None) -> Store:
    """Read the table on a cluster if a scheduler is named, or a Dask DataFrame has an open client; else here."""
    if scheduler is None and not is_dask_frame(data):
        return Store(load_pool(data, options))
    need("distributed", "dask", "Work on a Dask cluster")
    if options.counted_by:
        return _brought_here(data, options, _COUNTS)
    from proxymine.distributed.reading import read_on, refuse_unless_spreadable
    from proxymine.distributed.workers import connect

    refuse_unless_spreadable(data, options)
    if (workers := connect(scheduler)) is None:
        return _brought_here(data, options, _NO_CLUSTER)
    try:
        return read_on(workers, data, options)
    except BaseException:
        workers.close()
        raise


def _brought_here(data: Any, options: Settings, why: str) -> Store:
    warnings.warn(why, ClusterWarning, stacklevel=3)
    if is_dask_frame(data):
        data = as_in_pandas(data.compute(), converted=converts_text())
    return Store(load_pool(data, options))

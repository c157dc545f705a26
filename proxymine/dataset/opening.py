"""Chooses where a table is kept. Dask is imported only if it is wanted."""

import warnings
from typing import Any

from proxymine.data.load import load_table
from proxymine.data.store import LocalStore, Store
from proxymine.distributed import as_in_pandas, converts_text, is_dask_frame
from proxymine.errors import ClusterWarning
from proxymine.plumbing.extras import need
from proxymine.settings.declared import Settings

_NO_CLUSTER = (
    "No Dask client was open, so the whole Dask DataFrame was read into this process. "
    "To leave it on a cluster, open a distributed.Client or give scheduler=ADDRESS."
)
_COUNTS = "A table of counts is small for the people that it stands for, so it was read into this process."


def open_store(data: Any, options: Settings, scheduler: str | None) -> Store:
    """A Dask DataFrame stays with the user's own client, if one is open."""
    lazy = is_dask_frame(data)
    if scheduler is None and not lazy:
        return LocalStore(load_table(data, options))
    need("distributed", "dask", "Work on a Dask cluster")
    from proxymine.distributed.reading import read_on, refuse_unless_spreadable
    from proxymine.distributed.workers import connect

    workers = None
    if not options.counted_by:
        refuse_unless_spreadable(data, options)
        workers = connect(scheduler)
    if workers is None:
        warnings.warn(_COUNTS if options.counted_by else _NO_CLUSTER, ClusterWarning, stacklevel=2)
        return LocalStore(
            load_table(as_in_pandas(data.compute(), converted=converts_text()) if lazy else data, options)
        )
    try:
        return read_on(workers, data, options)
    except BaseException:
        workers.close()
        raise

"""A ``Store`` on a Dask cluster. Only the modules inside this package import Dask."""

from typing import Any


def is_dask_frame(data: Any) -> bool:
    return hasattr(data, "__dask_graph__") and hasattr(data, "columns") and hasattr(data, "to_delayed")

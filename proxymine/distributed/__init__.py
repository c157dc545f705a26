"""A ``Store`` on a Dask cluster. Only the modules inside this package import Dask."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


def is_dask_frame(data: Any) -> bool:
    return hasattr(data, "__dask_graph__") and hasattr(data, "columns") and hasattr(data, "to_delayed")


def converts_text() -> bool:
    import dask

    return dask.config.get("dataframe.convert-string", None) is not False


def as_in_pandas(frame: "pd.DataFrame", *, converted: bool) -> "pd.DataFrame":
    """Undo Dask's own conversion of text, whose blanks become ``pd.NA``, which imputers and encoders do not expect."""
    import numpy as np
    import pandas as pd

    frame = frame.copy(deep=False)
    for place, dtype in enumerate(frame.dtypes):
        if converted and isinstance(dtype, pd.StringDtype) and dtype.na_value is pd.NA:
            cells = frame.iloc[:, place].to_numpy(dtype=object, na_value=np.nan)
            frame.isetitem(place, pd.Series(cells, index=frame.index, dtype=pd.Series([""]).dtype))
    return frame

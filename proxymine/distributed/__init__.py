"""A ``Store`` on a Dask cluster. Only the modules inside this package import Dask."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


def is_dask_frame(data: Any) -> bool:
    return hasattr(data, "__dask_graph__") and hasattr(data, "columns") and hasattr(data, "to_delayed")


def as_in_pandas(frame: "pd.DataFrame") -> "pd.DataFrame":
    """Undo Dask's own conversion of text, whose blanks become ``pd.NA``, which imputers and encoders do not expect."""
    import dask
    import numpy as np
    import pandas as pd

    if dask.config.get("dataframe.convert-string", None) is False:
        return frame
    frame = frame.copy(deep=False)
    for place, dtype in enumerate(frame.dtypes):
        if isinstance(dtype, pd.StringDtype) and dtype.na_value is pd.NA:
            cells = frame.iloc[:, place].to_numpy(dtype=object, na_value=np.nan)
            frame.isetitem(place, pd.Series(cells, index=frame.index, dtype=pd.Series([""]).dtype))
    return frame

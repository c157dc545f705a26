"""Stata, SPSS and SAS store a date as a number, and only its display format says so."""

import re

import numpy as np
import pandas as pd

_SAS_SECONDS = (
    r"DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|NLDATM[A-Z]*|[A-Z]{3}DFDT|(B|E|IS)8601(D[NTXZ]|LX)"
)
_SAS_DAYS = (
    r"DATE|DAY|DOWNAME|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONNAME|MONTH|MONYY|YYMON|QTRR?|YEAR|JULIAN"
    r"|JULDAY|WEEKDAY|(WEEK|WORD)DAT[EX]|WEEK[UVW]|NENGO|MINGUO|NLDATE[A-Z]*|[A-Z]{3}DF[A-Z]{2,3}|(B|E|IS)8601DA"
)
# For each kind of file: a pattern of formats, and the unit that they count from its epoch.
_FORMATS = {
    "Stata": (
        "1960-01-01",
        {r"%-?t?d.*": "D", r"%-?t[cC].*": "ms", r"%-?tw.*": "W", r"%-?tm.*": "M", r"%-?tq.*": "3M", r"%-?th.*": "6M"},
    ),
    "SAS": ("1960-01-01", {rf"({_SAS_SECONDS})[\d.]*": "s", rf"({_SAS_DAYS})[\d.]*": "D"}),
    "SPSS": ("1582-10-14", {r"([AEJS]?DATE|DATETIME|YMDHMS|QYR|MOYR|WKYR)[\d.]*": "s"}),
}


def as_dates(cells: pd.Series, file_format: str, display: str | None) -> pd.Series:
    """The same cells, unless the format is one of dates. A week, month or quarter becomes its first day."""
    epoch, units = _FORMATS[file_format.split()[0]]
    unit = next((unit for pattern, unit in units.items() if re.fullmatch(pattern, display or "", re.IGNORECASE)), None)
    if unit is None or pd.api.types.infer_dtype(cells) == "string":
        return cells
    counts, start = cells.to_numpy(np.float64, na_value=np.nan), np.datetime64(epoch)
    if unit == "W":  # Stata's year has exactly 52
        years, weeks = np.divmod(counts, 52)
        moments = (start.astype("M8[Y]") + years.astype("m8[Y]")).astype("M8[D]") + weeks.astype("m8[W]")
    elif unit == "s":
        moments = start + np.round(counts * 1000).astype("m8[ms]")
    else:
        moments = (start.astype("M8[M]") if "M" in unit else start) + np.floor(counts).astype(f"m8[{unit}]")
    return pd.Series(moments.astype("M8[us]"))

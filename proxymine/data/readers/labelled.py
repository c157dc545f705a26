"""Reads the files of Stata, SPSS and SAS, with their value labels."""

import codecs
import re
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from proxymine.data.cells import Cells, Source, cells_of, quoted
from proxymine.data.inference.spellings import narrowed
from proxymine.data.limits import check_shape
from proxymine.data.names import find_name
from proxymine.data.readers.sources import SourceFile
from proxymine.data.words import fold_label
from proxymine.errors import InputError
from proxymine.notices import Notice
from proxymine.plumbing.extras import need
from proxymine.plumbing.files import file_sha256
from proxymine.settings.declared import Settings

_SAS_SECONDS = (
    r"DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|NLDATM[A-Z]*|[A-Z]{3}DFDT|(B|E|IS)8601(D[NTXZ]|LX)"
)
_SAS_DAYS = (
    r"DATE|DAY|DOWNAME|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONNAME|MONTH|MONYY|YYMON|QTRR?|YEAR|JULIAN"
    r"|JULDAY|WEEKDAY|(WEEK|WORD)DAT[EX]|WEEK[UVW]|NENGO|MINGUO|NLDATE[A-Z]*|[A-Z]{3}DF[A-Z]{2,3}|(B|E|IS)8601DA"
)
# These files store a date as a number. For each: its epoch, and the unit that each pattern of display formats counts.
_DATE_FORMATS = {
    "Stata": (
        "1960-01-01",
        {r"%-?t?d.*": "D", r"%-?t[cC].*": "ms", r"%-?tw.*": "W", r"%-?tm.*": "M", r"%-?tq.*": "3M", r"%-?th.*": "6M"},
    ),
    "SAS": ("1960-01-01", {rf"({_SAS_SECONDS})[\d.]*": "s", rf"({_SAS_DAYS})[\d.]*": "D"}),
    "SPSS": ("1582-10-14", {r"([AEJS]?DATE|DATETIME|YMDHMS|QYR|MOYR|WKYR)[\d.]*": "s"}),
}
READERS = {"Stata": "read_dta", "SPSS": "read_sav", "SAS": "read_sas7bdat", "SAS transport": "read_xport"}


def read_labelled(file: SourceFile, path: Path, options: Settings) -> Source:
    readstat = need("pyreadstat", "readstat", f"{file.name}, in {file.format} format,")
    read, reading = getattr(readstat, READERS[file.format]), {"format": file.format}
    encoding = options.encoding and _iconv_name(options.encoding)
    try:
        with tempfile.TemporaryDirectory() as folder:  # the reader wants a path, and the file may have been packed
            copy = Path(folder) / "table"
            copy.write_bytes(file.content)
            _, about = read(str(copy), metadataonly=True, encoding=encoding)
            check_shape(file.name, about.number_rows or 0, about.number_columns, bytes_per_cell=40)
            frame, about = read(str(copy), encoding=encoding, disable_datetime_conversion=True)
        labels = dict(about.variable_value_labels)
        catalogues = (path.with_name(f"{stem}.sas7bcat") for stem in (path.name.split(".")[0], "formats"))
        if file.format.startswith("SAS") and (catalogue := next(filter(Path.is_file, catalogues), None)):
            formats = readstat.read_sas7bcat(str(catalogue), encoding=encoding)[1].value_labels
            labels = {name: formats[form] for name, form in about.variable_to_label.items() if form in formats}
            reading["value labels"] = f"{catalogue.name} (SHA-256 {file_sha256(catalogue)})"
    except (readstat.ReadstatError, readstat.PyreadstatError, UnicodeError, OverflowError, OSError) as error:
        cause = f"Cannot read {file.name} as a {file.format} file ({error})."
        remedy = f"check that its encoding is {options.encoding}" if encoding else Notice.of("name its {encoding}")
        raise InputError(cause, "Save it again, or {}.", remedy) from error
    titles = list(frame.columns)
    coded = {find_name(name, titles, "{numeric}") for name in options.numeric}
    dated = {title: _as_dates(frame[title], file.format, about.original_variable_types.get(title)) for title in titles}
    columns = [_cells(dated[title], {} if title in coded else labels.get(title, {})) for title in titles]
    return Source(titles, columns, reading)


def _iconv_name(encoding: str) -> str:
    """Spell an encoding's name as iconv does, with which ReadStat decodes."""
    try:
        name = codecs.lookup(encoding).name.replace("_", "-")
    except (LookupError, ValueError):
        return encoding
    return {"mac-roman": "macintosh", "utf-8-sig": "utf-8"}.get(name) or re.sub("^iso(?=[0-9])", "iso-", name)


def _cells(series: pd.Series, labels: dict[Any, str]) -> Cells:
    """A column's cells, with its value labels in place of its codes unless few of them have one."""
    if series.dtype == object and pd.api.types.infer_dtype(series, skipna=True) == "integer":
        series = series.astype("Int64")
    if series.dtype.kind == "f" and series.notna().all():
        series = pd.Series(narrowed(series.to_numpy()))  # these formats store whole numbers as floats
    values = series.dropna().unique().tolist()
    used = {value: labels[value] for value in values if labels.get(value)}
    if not used:
        return cells_of(series)
    if series.dtype.kind in "if" and len(used) < len(values) / 2 and len(values) > 12:
        shown = quoted([f"{_code(value)} = {label}" for value, label in used.items()], limit=5)
        note = Notice(
            f"Read as numbers, since few values have a label: {shown}.", "{missing} COL=VALUE makes one missing."
        )
        return replace(cells_of(series), notes=(note,))
    shared = Counter(fold_label(used.get(value) or _code(value)) for value in values)
    texts = {value: _code(value) for value in values} | {
        value: label if shared[fold_label(label)] == 1 else f"{label} ({_code(value)})" for value, label in used.items()
    }
    note = Notice("The file's value labels stand for its codes, for a model too.", "{numeric} reads the codes.")
    return replace(cells_of(series.astype(object).map(texts)), categorical=True, notes=(note,))


def _code(value: Any) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _as_dates(cells: pd.Series, file_format: str, display: str | None) -> pd.Series:
    """Convert numbers to dates if their display format is of dates. A week, month or quarter is its first day."""
    epoch, units = _DATE_FORMATS[file_format.split()[0]]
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

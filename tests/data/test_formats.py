import gzip
import io
import pickle
import sys
from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

from proxymine.data import limits
from proxymine.data.load import load_table
from proxymine.errors import InputError
from proxymine.settings.declared import Settings

FRAME = pd.DataFrame(
    {
        "sex": ["F", "M", "F", None],
        "age": [30, 41, 52, 30],
        "pay": [1.234, np.nan, 7.0, 2.125],
        "zip": ["01234", "90210", "01234", "00501"],
        "day": [date(2020, 1, 31), date(1999, 2, 3), None, date(2020, 1, 31)],
    }
)
WRITERS = {
    "t.xlsx": lambda path: FRAME.to_excel(path, index=False),
    "t.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True, date_format="iso"),
    "t.json": lambda path: FRAME.to_json(path, orient="records", indent=1, date_format="iso"),
    "t.parquet": lambda path: FRAME.to_parquet(path, row_group_size=3),
    "t.parquet.gz": lambda path: path.write_bytes(gzip.compress(FRAME.to_parquet())),
    "t.dta": lambda path: pyreadstat.write_dta(FRAME, str(path)),
    "t.sav": lambda path: pyreadstat.write_sav(FRAME, str(path)),
    "t.xpt": lambda path: pyreadstat.write_xport(FRAME, str(path)),
}


def meanings(table):
    return {
        name: (column.kind, [None if code < 0 else column.value(code) for code in column.codes])
        for name, column in table.columns.items()
    }


def workbook(**sheets):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(stream)
    return stream.getvalue()


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_what_the_csv_gives(read, tmp_path, name):
    WRITERS[name](tmp_path / name)
    table, clean = load_table(str(tmp_path / name)), read(FRAME.to_csv(index=False))
    assert meanings(table) == meanings(clean)
    pd.testing.assert_frame_equal(table.frame.iloc[:3, :4], clean.frame.iloc[:3, :4])
    assert table.summary().source == str(tmp_path / name)


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_cut_short_is_refused(read, tmp_path, name):
    WRITERS[name](tmp_path / name)
    content = (tmp_path / name).read_bytes()
    with pytest.raises(InputError):
        read(content[: len(content) // 2 + 3], name)


def test_polars_and_arrow_tables_give_what_pandas_gives():
    arrow = pa.Table.from_pandas(FRAME)
    polars = pl.from_arrow(arrow).with_columns(pl.col("sex").cast(pl.Categorical))
    for source in (arrow, arrow.to_batches()[0], polars, polars.lazy()):
        table = load_table(source)
        assert meanings(table) == meanings(load_table(FRAME))
        assert table.frame["age"].tolist() == [30, 41, 52, 30]
        assert table.summary().source is None
    with pytest.raises(InputError, match="not Series"):
        load_table(polars["age"])


def test_parquet_keeps_its_dtypes(read):
    frame = pd.DataFrame(
        {
            "big": pd.array([2**60 + 1, None], dtype="Int64"),
            "small": pd.array([1, None], dtype="UInt8"),
            "flag": pd.array([True, None], dtype="boolean"),
            "level": pd.Categorical(["2", "1"]),
            "month": pd.period_range("2020-01", periods=2, freq="M"),
            "at": pd.to_datetime(["2020-01-02 01:00+01:00", None]),
            "list": [[1], [2, 3]],
            "none": [None, None],
        }
    )
    table = read(frame.to_parquet())
    assert {**meanings(table), "list": None} == {**meanings(load_table(frame)), "list": None}
    assert "lists" in table.columns["list"].skipped
    pd.testing.assert_frame_equal(table.frame, pd.read_parquet(io.BytesIO(frame.to_parquet())))


def test_a_parquet_folder_takes_columns_from_its_folders_names(tmp_path):
    FRAME.to_parquet(tmp_path, partition_cols=["zip"])
    (tmp_path / "_SUCCESS").touch()
    table = load_table(tmp_path)
    assert meanings(table) == meanings(load_table(FRAME.sort_values("zip", kind="stable")))
    assert table.frame["zip"].tolist() == sorted(FRAME["zip"])
    pq.write_table(pa.table({"age": [1]}), tmp_path / "zip=01234" / "other.parquet")
    with pytest.raises(InputError, match="Only some files"):
        load_table(tmp_path)


def test_the_frame_is_built_only_on_demand_and_from_the_same_file(tmp_path):
    FRAME.to_parquet(tmp_path / "t.parquet")
    table = pickle.loads(pickle.dumps(load_table(tmp_path / "t.parquet")))
    FRAME.head(2).to_parquet(tmp_path / "t.parquet")
    assert (table.rows, len(table.summary().columns), len(table.fingerprints(table.columns))) == (4, 5, 4)
    with pytest.raises(InputError, match="changed during the run"):
        _ = table.frame


def test_a_sheet_is_chosen_and_its_title_skipped(read):
    staff = [["Staff list"], [], ["sex", "pay"], ["F", 1.234], [], ["M", "n/a"], ["F", 2]]
    assert read(workbook(notes=[["Read me"]], staff=staff)).rows == 3
    content = workbook(old=[["a", "b"], [1, 2]], staff=staff)
    with pytest.raises(InputError, match=r"'old', 'staff'.*--sheet"):
        read(content)
    with pytest.raises(InputError, match="Did you mean 'staff'"):
        read(content, sheet="staf")
    for sheet in ("STAFF", "3"):
        table = read(content, sheet=sheet, decimal="comma")
        assert meanings(table)["pay"] == ("number", [1.234, None, 2])
        assert {("sheet", "staff"), ("header line", "3")} <= {(item.name, item.value) for item in table.reading}


@pytest.mark.parametrize("write", [pyreadstat.write_dta, pyreadstat.write_sav])
def test_value_labels_stand_for_codes(tmp_path, write):
    frame = pd.DataFrame({"sex": [1, 2, 3, 4] * 5, "age": [*range(20, 39), 99]})
    labels = {"sex": {1: "Male", 2: "Female", 3: "Other", 4: "other"}, "age": {99: "Refused"}}
    write(frame, str(tmp_path / "t"), variable_value_labels=labels)
    table = load_table(tmp_path / "t")
    assert table.frame["sex"][:4].tolist() == ["Male", "Female", "Other (3)", "other (4)"]
    assert len(table.columns["sex"].values) == 4
    assert table.columns["age"].kind == "number" and "99 = Refused" in table.columns["age"].notes[0]
    assert load_table(tmp_path / "t", Settings(numeric=("Sex",))).frame["sex"][:2].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a": 1}\n{"a": 2,}\n', "line 2 is not JSON"),
        ('# export\n{"a": 1}\n', "line 1 is not JSON"),
        ('{"a": 1, "a": 2}\n', "'a' twice"),
        ('{"a": 1}\n[1]\n', "line 2 holds something other"),
        ('{"a": [1, 2], "b": [3, 4]}', "one JSON object"),
        ('{"a": ' + "[" * 100_000, "not JSON"),
    ],
    ids=range(6),
)
def test_broken_json_is_refused_with_its_line(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("name", "module", "package"),
    [("t.xlsx", "python_calamine", "python-calamine"), ("t.sav", "pyreadstat", "pyreadstat")],
)
def test_a_missing_extra_is_named(tmp_path, monkeypatch, name, module, package):
    WRITERS[name](tmp_path / name)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=f'pip install "{package}'):
        load_table(tmp_path / name)


def test_limits_are_refused_by_name(read, monkeypatch):
    wide = ",".join(f"c{place}" for place in range(limits.MAX_COLUMNS + 1))
    with pytest.raises(InputError, match="10,001 columns"):
        read(f"{wide}\n{wide.upper()}\n")
    long = "x" * (limits.MAX_CELL_BYTES + 1)
    with pytest.raises(InputError, match=r"line 2.*10,000,000 bytes"):
        read(f"a,b\n1,{long}\n")
    with pytest.raises(InputError, match="'b' has a cell of 10,000,001"):
        load_table(pd.DataFrame({"b": [long]}))
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED", 1 << 20)
    with pytest.raises(InputError, match="limit for a file of its size"):
        read(gzip.compress(b"a" * 9_000_000))


def test_memory_is_estimated_before_it_is_used(read, monkeypatch):
    monkeypatch.setattr(limits, "memory", lambda: 3 << 20)
    with pytest.raises(InputError, match=r"needs about 4 MiB.*has 3 MiB"):
        read(pd.DataFrame({"a": np.zeros(1 << 20, dtype=np.int8)}).to_parquet())
    book, stream = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"] = book.active["XFD1"] = book.active["A1048576"] = "far"
    book.save(stream)
    with pytest.raises(InputError, match="XFD1048576"):
        read(stream.getvalue())


def sheet_of_seven(change):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for row in [["age", "sex"], *([20 + number, "FM"[number % 2]] for number in range(6))]:
        book.active.append(row)
    change(book, book.active)
    book.save(stream)
    return stream.getvalue()


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_formats_and_hidden_sheets_are_not_data(read, state):
    def change(book, sheet):
        sheet["XFD1048576"].number_format = "0.00"
        book.create_sheet("lists").sheet_state = state
        for row in (["code", "name"], [1, "one"]):
            book["lists"].append(row)

    assert read(sheet_of_seven(change)).frame.shape == (6, 2)
    assert list(read(sheet_of_seven(change), sheet="lists").columns) == ["code", "name"]


def test_formulas_that_were_never_calculated_are_named(read):
    def column(_, sheet):
        sheet["C1"] = "months"
        for row in range(2, 8):
            sheet[f"C{row}"] = f"=A{row}*12"

    with pytest.raises(InputError, match=r"6 formulas whose results were never saved \(C2, C3"):
        read(sheet_of_seven(column))
    table = read(sheet_of_seven(lambda _, sheet: sheet.append(["=SUM(A2:A7)"])))
    assert table.rows == 6 and "A8" in [decision.value for decision in table.reading]


@pytest.mark.parametrize("log", ["_delta_log", ".hoodie"])
def test_a_folder_with_a_log_of_removed_files_is_refused(tmp_path, log):
    pd.DataFrame({"a": [1, 2], "k": [0, 1]}).to_parquet(tmp_path, partition_cols=["k"])
    (tmp_path / log).mkdir()
    (tmp_path / log / "0.json").write_text("{}")
    for folder in (tmp_path, tmp_path / "k=0"):
        with pytest.raises(InputError, match=r"Delta Lake|Hudi"):
            load_table(folder)


def test_partitions_may_be_negative(tmp_path):
    pd.DataFrame({"a": [1, 2, 3], "k": [-1, 0, 1]}).to_parquet(tmp_path, partition_cols=["k"])
    assert load_table(tmp_path).frame.k.tolist() == [-1, 0, 1]


@pytest.mark.parametrize("day", ["9999-12-31", "0001-01-01", "2024-01-31"])
def test_int96_times_of_any_year(read, day):
    frame = pd.DataFrame({"until": np.array([day, "2020-01-01", "NaT"], dtype="datetime64[us]")})
    table = read(frame.to_parquet(use_deprecated_int96_timestamps=True))
    assert table.frame.until[0] == pd.Timestamp(day)
    assert table.columns["until"].value(table.columns["until"].codes[0]) == day


@pytest.mark.parametrize("encoding", ["latin-1", "L1", "iso8859_15", "windows-1252"])
def test_spss_takes_pythons_names_for_encodings(read, tmp_path, encoding):
    pyreadstat.write_sav(pd.DataFrame({"name": ["Zo#", "Ann"]}), tmp_path / "made.sav")
    content = (tmp_path / "made.sav").read_bytes().replace(b"Zo#", "Zoë".encode("latin-1"))
    assert read(content, encoding=encoding).frame.name.tolist() == ["Zoë", "Ann"]

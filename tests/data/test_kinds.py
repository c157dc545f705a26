import io
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from proxymine.data.load import load_table
from proxymine.errors import InputError
from proxymine.settings.declared import Settings


def column_of(cells, name="x", **options):
    return load_table(pd.DataFrame({name: cells}), Settings(**options)).columns[name]


def meaning(column):
    return [None if code < 0 else column.value(code) for code in column.codes]


def as_csv(cells):
    return "x,y\n" + "".join(f"{cell},k\n" for cell in cells)


@pytest.mark.parametrize(
    ("cells", "kind", "expected", "note"),
    [
        (["F", "f", "F ", "M", " ", ""], "category", ["F", "F", "F", "M", None, None], "merged: 4 into 2"),
        (["NA", "None", "?", "x"], "category", ["NA", "None", "?", "x"], "not as missing"),
        (["nan", "Nan", "<NA>"], "category", [None, "Nan", None], "Read as missing"),
        (["NA", "None", "?", " 2", "+1.5"], "number", [None, None, None, 2, 1.5], "Read as missing"),
        (["01234", "1234"], "category", ["01234", "1234"], "leading zeros"),
        (["1" * 25, "1" * 24 + "2"], "category", ["1" * 25, "1" * 24 + "2"], "too long"),
        (["TRUE", "false", "NA"], "category", [True, False, None], "Read as missing"),
        (["inf", "-Infinity", "-0.0"], "number", [np.inf, -np.inf, 0], "Infinite"),
        (
            ["9999-12-31", "2020-01-01T10:00+02:00", "?"],
            "date",
            ["9999-12-31T00:00:00", "2020-01-01T08:00:00", None],
            "UTC",
        ),
        (["2020-02-30", "2020-01-01"], "category", ["2020-02-30", "2020-01-01"], "real dates"),
        ([*"0123456789", "ten"], "category", [*"0123456789", "ten"], "not plain numbers: 1"),
        (["NA", "NA"], "number", [None, None], "Read as missing"),
    ],
)
def test_text_is_typed_alike_in_a_file_and_a_frame(read, cells, kind, expected, note):
    for column in (read(as_csv(cells)).columns["x"], column_of(cells)):
        assert (column.kind, repr(meaning(column))) == (kind, repr(expected))
        assert note in " ".join(column.notes)


@pytest.mark.parametrize(
    "cells",
    [["F", "f", "F ", ""], ["1", "", "NA"], ["1.0", "2"], ["True", "FALSE"], ["True", ""], ["2020-01-01", ""], [""]],
)
def test_a_model_receives_what_pandas_would_read(read, cells):
    pd.testing.assert_frame_equal(read(as_csv(cells)).frame, pd.read_csv(io.StringIO(as_csv(cells))))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["01", "1"], ["01", "1"]),
        (["NA", "EU"], ["NA", "EU"]),
        (["1", "?"], [1.0, np.nan]),
        ([str(2**53 + 1), ""], [2**53 + 1, pd.NA]),
    ],
)
def test_where_pandas_would_lose_something_a_note_says_so(read, cells, expected):
    table = read(as_csv(cells))
    assert repr(table.frame["x"].tolist()) == repr(expected)
    assert "pandas.read_csv would" in table.columns["x"].notes[-1]


@pytest.mark.parametrize(
    ("cells", "kind", "expected"),
    [
        (pd.Series(["F", None, np.nan, pd.NA, pd.NaT, ""], dtype=object), "category", ["F", *[None] * 5]),
        (pd.array(["b", None], dtype="string"), "category", ["b", None]),
        (pd.array([2**60 + 1, None], dtype="Int64"), "number", [2**60 + 1, None]),
        (pd.array([None, None], dtype="Int8"), "number", [None, None]),
        (pd.array([0.5, None], dtype="Float32"), "number", [0.5, None]),
        (pd.array([True, None, False], dtype="boolean"), "category", [True, None, False]),
        (np.array([2**64 - 1, 1], dtype=np.uint64), "category", [str(2**64 - 1), "1"]),
        (np.array([1.5, 2], dtype=np.float16), "number", [1.5, 2]),
        (pd.arrays.SparseArray([0, 0, 3]), "number", [0, 0, 3]),
        (pd.arrays.SparseArray([np.nan, 1.5]), "number", [None, 1.5]),
        (pd.Categorical([3, None, 1], categories=[9, 3, 1]), "category", [3, None, 1]),
        (pd.Categorical(["b", "", "B", "b"]), "category", ["b", None, "b", "b"]),
        (pd.cut([1, 7], [0, 5, 10]), "category", ["(0, 5]", "(5, 10]"]),
        (pd.arrays.ArrowExtensionArray(pa.array([2**60 + 1, None])), "number", [2**60 + 1, None]),
        (pd.arrays.ArrowExtensionArray(pa.array(["a", None]).dictionary_encode()), "category", ["a", None]),
        (pd.arrays.ArrowExtensionArray(pa.array([date(2020, 1, 2), None])), "date", ["2020-01-02", None]),
        (pd.arrays.ArrowExtensionArray(pa.array([None, None])), "number", [None, None]),
        (pd.to_datetime(["2020-01-02 01:00+01:00", None]), "date", ["2020-01-02", None]),
        (pd.period_range("2020-01", periods=2, freq="M"), "date", ["2020-01-01", "2020-02-01"]),
        (pd.to_timedelta(["36h", None]), "number", [1.5, None]),
        ([Decimal("1.50"), 2, "?"], "number", [1.5, 2, None]),
        ([True, 1, "a", b"b"], "category", ["True", "1", "a", "b"]),
        (pd.Series(["\udce9", "a"], dtype=object), "category", ["\\udce9", "a"]),
    ],
)
def test_any_dtype_is_read_and_left_as_it_was(cells, kind, expected):
    frame = pd.DataFrame({"x": cells})
    before = frame.copy(deep=True)
    table = load_table(frame)
    column = table.columns["x"]
    assert (column.kind, repr(meaning(column))) == (kind, repr(expected))
    assert column.codes.dtype == np.int32
    assert column.counts.all()
    assert frame.equals(before) and table.frame.equals(before)


def test_odd_labels_and_indexes_stay_in_the_frame():
    frame = pd.DataFrame([[1, 2, 3, 4], [5, 6, 7, 8]], columns=[0, "0", ("a", "b"), " c"])
    frame.index = pd.Index([7, 7], name="person")
    table = load_table(frame)
    assert list(table.columns) == ["0", "0.1", "a.b", "c"]
    assert "'person'" in table.notes[0]
    pd.testing.assert_frame_equal(table.frame, frame)


RNG = np.random.default_rng(0)
SENTENCES = [" ".join(RNG.choice(["led", "the", "chess", "club", "women's", "team"], 6)) for _ in range(200)]


@pytest.mark.parametrize(
    ("name", "cells", "kind", "skipped"),
    [
        ("x", RNG.permutation(200) + 5000, "number", "ID"),
        ("personId", RNG.integers(10**9, size=200), "number", "ID"),
        ("x", [f"E-{number}" for number in range(200)], "category", "ID"),
        ("x", [7] * 200, "number", "same value"),
        ("x", [None] * 200, "number", "empty"),
        ("x", [[1], [2, 3]], "category", "lists"),
        ("paid", RNG.integers(10**9, size=200), "number", None),
        ("x", RNG.normal(size=200), "number", None),
        ("x", pd.date_range("2020-01-01", periods=200), "date", None),
        ("x", SENTENCES, "text", None),
        ("x", SENTENCES[:30] * 10, "text", None),
        ("x", [f"Office of department{number}" for number in range(30)] * 10, "category", None),
        ("x", [f"L{number}" for number in range(5000)] * 2, "category", None),
        ("x", ["yes", None], "category", None),
    ],
)
def test_only_columns_that_cannot_hold_a_proxy_are_skipped(name, cells, kind, skipped):
    column = column_of(cells, name)
    assert column.kind == kind
    assert skipped in column.skipped if skipped else column.skipped is None
    assert column.counts.sum() + column.missing == len(cells)


def test_options_override_the_guess(read):
    assert column_of(SENTENCES, categorical=("x",)).kind == "category"
    assert column_of(["a b", "c"], text=("x",)).words.texts_with("b").tolist() == [True, False]
    assert meaning(column_of([10, 9, None], text=("x",))) == ["10", "9", None]
    assert column_of(range(50), categorical=("x",)).skipped is None
    table = read(as_csv([10, 9]), categorical=("x",))
    assert (table.columns["x"].kind, meaning(table.columns["x"])) == ("category", [10, 9])
    assert table.frame["x"].dtype == np.int64
    with pytest.raises(InputError, match=r"--categorical.*Did you mean 'age'"):
        column_of([1], "age", categorical=("agee",))
    with pytest.raises(InputError, match="both"):
        column_of([1], categorical=("x",), text=("x",))


def test_columns_depend_on_neither_format_nor_order(read):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(
        {
            "tied": ["f", "F", "m ", "M"] * 50,
            "whole": rng.choice([1, 2, np.nan], 200),
            "real": rng.normal(size=200),
            "flag": rng.random(200) < 0.5,
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(99, size=200), unit="h"),
            "cv": SENTENCES,
        }
    )
    order = rng.permutation(200)
    shuffled = frame.iloc[order, ::-1].reset_index(drop=True)
    for other in (load_table(shuffled), read(shuffled.to_csv(index=False)), read(shuffled.to_parquet())):
        for name, column in load_table(frame).columns.items():
            twin = other.columns[name]
            assert (twin.kind, twin.notes, twin.values.dtype) == (column.kind, column.notes, column.values.dtype)
            assert np.array_equal(twin.values, column.values)
            assert np.array_equal(twin.codes, column.codes[order])


def test_a_frames_hash_follows_its_names_and_cells():
    frames = [{"a": ["x", "y"]}, {"a": ["y", "x"]}, {"b": ["x", "y"]}, {"a": ["x", "Y"]}, {"a": [1, 2]}, {"a": [1, 3]}]
    hashes = [load_table(pd.DataFrame(cells)).sha256 for cells in frames * 2]
    assert hashes[:6] == hashes[6:]
    assert len(set(hashes)) == 6


@pytest.mark.parametrize(
    ("name", "personal"),
    [(name, True) for name in ("EmpNo", "EmployeeNumber", "Employee #", "EMPNO", "fname", "Last")]
    + [(name, False) for name in ("Salary", "casino", "last_bonus")],
)
def test_staff_numbers_and_names_are_personal_however_they_are_titled(name, personal):
    cells = ["Ann", "Bo", "Cy"] * 4 if name in ("fname", "Last") else [20_011 + 3307 * row for row in range(12)]
    assert load_table(pd.DataFrame({name: cells})).columns[name].personal == personal

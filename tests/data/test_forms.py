"""A file as people save it gives the table, and the model input, that the clean file gives."""

import bz2
import gzip
import io
import lzma
import random
import zipfile

import pandas as pd
import pyarrow as pa
import pytest

from proxymine.data.readers.delimited import _lines
from proxymine.errors import InputError

ROWS = [
    ("Zoë", "1234.5", "2024-01-31", "F"),
    ("José", "-7", "2023-02-03", "M"),
    ("Lee; Ann, Jr", "2500000.25", "2020-12-01", "F"),
    ("Zoë", "", "1999-07-04", "M"),
    ("Müller", "0.75", "2024-03-02", "F"),
]
HEADER = ("name", "pay", "start", "sex")


def written(separator=",", rows=(HEADER, *ROWS), end="\n"):
    return "".join(separator.join(f'"{cell}"' if " " in cell else cell for cell in row) + end for row in rows)


def zipped(**members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def meanings(table):
    return {
        name: (column.kind, [None if code < 0 else column.value(code) for code in column.codes])
        for name, column in table.columns.items()
    }


CLEAN = written()
BODY = written(rows=ROWS)
FORMS = {
    "old Mac line ends": (written(end="\r"), {}, None),
    "DOS end mark": (written(end="\r\n") + "\x1a", {}, None),
    "bars": (written("|"), {}, "vertical bar"),
    "comma and space": (written(", "), {}, "comma and space"),
    "announced": ("sep=^\n" + written("^"), {}, "'^'"),
    "given separator": (written("§"), {"separator": "§"}, "'§'"),
    "Windows": (CLEAN.encode("cp1252"), {}, "Windows-1252"),
    "Mac Roman": (CLEAN.encode("mac_roman"), {"encoding": "mac_roman"}, "mac_roman"),
    "UTF-16 unmarked": (CLEAN.encode("utf-16-be"), {"encoding": "utf-16-be"}, "utf-16-be"),
    "UTF-32": (CLEAN.encode("utf-32"), {}, "UTF-32"),
    "bzip2": (bz2.compress(CLEAN.encode()), {}, "bzip2"),
    "xz": (lzma.compress(CLEAN.encode()), {}, "xz"),
    "zstd": (pa.compress(CLEAN.encode(), "zstd", asbytes=True), {}, "Zstandard"),
    "zip": (zipped(**{"a.csv": CLEAN, "__MACOSX/._a.csv": "x"}), {}, "zip"),
    "gzip in a zip": (zipped(a=gzip.compress(CLEAN.encode())), {}, "zip and gzip"),
    "gzipped UTF-16": (gzip.compress(CLEAN.encode("utf-16")), {}, "UTF-16"),
    "title": ("Staff, 2024\n\n" + CLEAN, {}, "skipped above the table: 1"),
    "padded title": ("Staff,,,\nExported,2024-01-01,,\n,,,\n" + CLEAN, {}, "skipped above the table: 2"),
    "comment": ("# one, two, three\n" + CLEAN, {}, "skipped above the table: 1"),
    "given header": ("a,b,c,d\n" + CLEAN, {"header_line": 2}, "skipped above the table: 1"),
    "no header": ("|note\n" + BODY, {"columns": ("name,pay,start,sex",)}, "--columns"),
    "renamed": ("a,b,c,d\n" + BODY, {"columns": HEADER, "header_line": 1}, "--columns"),
    "spaced header": (" name,pay ,start\u00a0,sex\n" + BODY, {}, None),
    "empty rows": (CLEAN.replace("F\n", "F\n,,,\n"), {}, "3"),
    "ruled header": ("name,pay,start,sex\n---,---,---,---\n" + BODY, {}, "1"),
    "trailing separator": (written(end=",\n"), {}, "1"),
    "trailing separator in rows": ("name,pay,start,sex\n" + written(rows=ROWS, end=",\n"), {}, None),
    "total": (CLEAN + "Total,2501228.5,,\n", {}, "totals skipped: 1"),
    "footnote": (CLEAN + ",,,\nSource: the payroll,,,\n", {}, "below the table: 1"),
    "given lines": ("name,pay,start,sex\n,GBP,,\n" + BODY + "(5 rows)\n", {"skip_lines": (2, 8)}, "2, 8"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_form_gives_the_clean_table_and_is_recorded(read, form):
    content, options, recorded = FORMS[form]
    table, clean = read(content, **options), read(CLEAN)
    assert meanings(table) == meanings(clean)
    pd.testing.assert_frame_equal(table.frame, pd.read_csv(io.StringIO(CLEAN)))
    added = set(table.summary().reading) - set(clean.summary().reading)
    assert recorded is None or any(recorded in f"{decision.name}: {decision.value}" for decision in added)


def one_column(cells, other="k"):
    return "x;y\n" + "".join(f"{cell};{other}\n" for cell in cells)


@pytest.mark.parametrize(
    ("cells", "plain", "options"),
    [
        (["1.234,5", "-0,25", "7"], ["1234.5", "-0.25", "7"], {}),
        (["1,234.5", "12,34,567.5", ""], ["1234.5", "1234567.5", ""], {}),
        (["1\u00a0234,5", "1 000 000", "−3"], ["1234.5", "1000000", "-3"], {}),
        (["1'234", "１２"], ["1234", "12"], {}),
        (["$1,200", "($300)", "-$5", "$-6"], ["1200", "-300", "-5", "-6"], {}),
        (["12,50 €", "3 €", "n/a"], ["12.5", "3", ""], {}),
        (["12%", "0.5 %", "0"], ["12", "0.5", "0"], {}),
        (["1,234", "12"], ["1234", "12"], {"decimal": "point"}),
        (["1,234", "12"], ["1.2340", "12"], {"decimal": "comma"}),
        (["1.234", "12"], ["1234", "12"], {"decimal": "comma"}),
        (["007", "12"], ["7", "12"], {"numeric": ("x",)}),
        (["31/01/2024", "2/3/2024"], ["2024-01-31", "2024-03-02"], {}),
        (["1/31/24", "2/3/65"], ["2024-01-31", "1965-02-03"], {}),
        (["31.01.2024", "2024/1/2", "?"], ["2024-01-31", "2024-01-02", ""], {}),
        (["3rd March 2024", "Sept 4, 2024", "05JAN2020"], ["2024-03-03", "2024-09-04", "2020-01-05"], {}),
        (["1/31/2024 12:05 AM", "2/1/2024 1:00:07 pm"], ["2024-01-31 00:05:00", "2024-02-01 13:00:07"], {}),
        (["01/02/2024"], ["2024-02-01"], {"date_order": "dmy"}),
        (["31/01/40", "02/03/04"], ["1940-01-31", "2004-03-02"], {}),
        (["31-Jan-33", "2-Mar-48"], ["1933-01-31", "1948-03-02"], {}),
        (["01/02/03"], ["2001-02-03"], {"date_order": "ymd"}),
    ],
)
def test_spelt_numbers_and_dates_reach_search_and_model_plainly(read, cells, plain, options):
    table, clean = read(one_column(cells), **options), read(one_column(plain))
    assert table.columns["x"].ordered
    assert meanings(table) == meanings(clean)
    pd.testing.assert_frame_equal(table.frame, clean.frame)
    assert table.columns["x"].notes or "numeric" in options


@pytest.mark.parametrize("cells", [["£5", "$5"], ["5%", "0.05"], ["1,2,3", "4"], ["1.2.10", "3.1.11"], ["(1)", "(2)"]])
def test_what_only_resembles_a_number_or_date_stays_a_label(read, cells):
    assert meanings(read(one_column(cells)))["x"] == ("category", cells)


def test_another_column_settles_a_doubt_from_either_side(read):
    for text in ("a;b;c;d\n1.234;0,5;01/02/2024;31/12/2020\n", "d;c;b;a\n31/12/2020;01/02/2024;0,5;1.234\n"):
        table = read(text)
        assert (table.columns["a"].value(0), table.columns["c"].value(0)) == (1234, "2024-02-01")
    assert read("a,b\n1.234,x\n").columns["a"].value(0) == 1.234


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (one_column(["1,234", "5"]), {}, "'x'.*'1,234'.*--decimal"),
        (one_column(["1.234", "5"]), {}, "'1.234'.*--decimal"),
        (one_column(["01/02/2024"]), {}, "'01/02/2024'.*--date-order"),
        (one_column([*range(30), "about 5"]), {}, "except for 'about 5'.*--missing.*--categorical"),
        (one_column([f"{day}/02/2023" for day in range(1, 31)]), {}, "no one order"),
        (one_column(["1", "x"]), {"numeric": ("x",)}, "except for 'x'"),
        ("name,pay,start,sex\n,GBP,,\n" + BODY, {}, "line 2.*'GBP'.*--skip-line 2"),
        (CLEAN, {"columns": ("a,b,c,d",)}, "--header-line 1"),
        (BODY, {"columns": ("a,b",)}, "2 names.*4 columns"),
        (CLEAN, {"skip_lines": (99,)}, "--skip-line cannot be 99"),
        (CLEAN, {"header_line": 99}, "--header-line cannot be 99"),
        (CLEAN, {"sheet": "1"}, "--sheet does not apply"),
        (CLEAN, {"separator": "ab"}, "--separator cannot"),
        (CLEAN, {"encoding": "rot13"}, "as rot13 text.*--encoding"),
        (CLEAN, {"missing": ("pya=0",)}, "Did you mean 'pay'"),
        (CLEAN.encode() + "é,1,,F\n".encode("cp1252"), {"encoding": "utf-8"}, "as utf-8 text.*byte 0xe9"),
        (zipped(a="x", b="y"), {}, "2 files"),
        (lzma.compress(CLEAN.encode())[:-9], {}, "damaged"),
        ('a,b,c\n1,"x,2\n2,y,3\n3,"z,4\n4,w,5\n', {}, "swallowed whole rows"),
        ("<html><table>", {}, "web page"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", {}, "Git LFS pointer"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_doubt_is_refused_with_the_option_that_settles_it(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


def test_each_guess_can_be_overridden(read):
    assert meanings(read(one_column(["F", "f", "nan", ""]), verbatim=("X",)))["x"][1] == ["F", "f", "nan", None]
    assert meanings(read(one_column(["1,2", "3,4"]), categorical=("x",)))["x"][1] == ["1,2", "3,4"]
    assert read(one_column(range(30))).columns["x"].skipped
    assert read(one_column(range(30)), keep=("x",)).columns["x"].skipped is None
    assert read(CLEAN + "Total,2501228.5,,\n", skip_lines=(0,)).rows == 6
    assert read(CLEAN + "Total Care,1,2020,3\n").rows == 6
    assert read("a,b\n1, x\n2, y\n", separator=",").frame["b"].tolist() == [" x", " y"]
    assert list(read(BODY, header_line=0).columns) == ["column1", "column2", "column3", "column4"]


def test_a_declared_missing_value_is_hidden_from_the_search_only(read):
    table = read("age,job,n\n999,Unknown,999\n30,cook,tbc\n40,cook,2\n", missing=("Age=999", "unknown", "tbc"))
    assert meanings(table) == {
        "age": ("number", [None, 30, 40]),
        "job": ("category", [None, "cook", "cook"]),
        "n": ("number", [999, None, 2]),
    }
    assert table.frame.iloc[0].tolist() == [999, "Unknown", 999]


def test_a_name_resolves_if_only_case_or_spaces_differ_and_it_is_unique(read):
    table = read("sex ,Tax  code,age,AGE\nF,a,1,2\n")
    assert [table.column(name).name for name in ("Sex", " tax code", "AGE")] == ["sex", "Tax  code", "AGE"]
    assert table.names(["SEX", "sex", "age"], "--context") == ("sex", "age")
    with pytest.raises(InputError, match="'age' or 'AGE'"):
        table.column("Age")


def test_the_quick_and_the_careful_splitter_agree(read):
    rng, compared = random.Random(0), 0
    for _ in range(150):
        cells = ["".join(rng.choices(["a", "b", '"', '""', ",", "\n", "\r\n"], k=rng.randint(0, 3))) for _ in range(4)]
        text = "x,y,z\n" + "".join(f"k,{rng.choice([cell, chr(34) + cell + chr(34)])},z\n" for cell in cells)
        try:
            table = read(text, separator=",", header_line=1, verbatim=("y",), skip_lines=(0,))
        except InputError:
            continue
        careful = [line.cells[1] or None for line in _lines(pa.py_buffer(text.encode()), ",", "") if line.filled]
        assert meanings(table)["y"][1] == careful[1:]
        compared += 1
    assert compared > 20


def test_a_mangled_file_is_read_or_refused_and_never_crashes(read):
    rng, outcomes = random.Random(1), set()
    for _ in range(400):
        content = rng.choice(list(FORMS.values()))[0]
        content = bytearray(content.encode() if isinstance(content, str) else content)
        for _ in range(rng.randint(1, 3)):
            place = rng.randrange(len(content) + 1)
            content[place : place + rng.choice([0, 1, 5, 500])] = rng.choice([b"", b",", b'"', b"\n", b"\xff", b"\0"])
        try:
            table = read(bytes(content))
            outcomes.add(table.frame.shape == (table.rows, len(table.columns)))
        except InputError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


def test_a_label_padded_with_nul_is_no_binary_data(read):
    assert meanings(read(CLEAN.replace("José", "José\0"))) == meanings(read(CLEAN))


def test_a_spreadsheets_day_counts_are_noted(read):
    assert "day counts" in read("start,sex\n43155,F\n44073,M\n").columns["start"].notes[0]


def test_commas_in_every_cell_do_not_make_the_separator(read):
    assert meanings(read("pay, gross;rate, net\n1,5;2,5\n"))["rate, net"] == ("number", [2.5])


def test_labels_are_merged_across_letter_width_but_not_punctuation(read):
    column = read(one_column(["Male", "Male", "Ｍａｌｅ", "Male."])).columns["x"]
    assert column.values.tolist() == ["Male", "Male."]


@pytest.mark.parametrize("years", [range(1924, 2005, 5), range(2024, 2036)])
def test_years_of_two_digits_that_may_be_of_either_century_stop_the_run(read, years):
    with pytest.raises(InputError, match=r"'x' has years of two digits whose century is unclear.*four digits"):
        read(one_column([f"31/01/{year % 100:02}" for year in years]))
    assert read(one_column([f"31/01/{year}" for year in years])).columns["x"].value(0) == f"{years[0]}-01-31"

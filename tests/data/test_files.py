import gzip
import hashlib
import io
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from proxymine.data.load import load_table
from proxymine.errors import InputError

ADULT = Path(__file__).parents[2] / "datasets/adult/adult.csv.gz"
TEXT = 'name,age\n"Zoë, ""Z""",30\n"two\nlines",40\n'
PACKED = gzip.compress(b"a,b\n" + b"".join(b"%d,x\n" % number for number in range(5000)))
PARQUET = pd.DataFrame({"a": range(100)}).to_parquet()


@pytest.mark.parametrize(
    "content",
    [
        TEXT,
        TEXT.rstrip(),
        "\n" + TEXT + "\n  \n",
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("age\n", "age\r\n").replace("0\n", "0\r\n"),
        TEXT.replace("e,a", "e;a").replace('",', '";'),
        TEXT.replace("e,a", "e\ta").replace('",', '"\t'),
        gzip.compress(TEXT.encode(), mtime=0),
        gzip.compress(TEXT[:9].encode(), mtime=0) + gzip.compress(TEXT[9:].encode(), mtime=0),
    ],
)
def test_every_form_of_a_file_gives_the_same_cells(read, content):
    assert read(content).frame.to_dict("list") == {"name": ['Zoë, "Z"', "two\nlines"], "age": [30, 40]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (gzip.compress(b" \n", mtime=0), "is empty"),
        ("a,b\n", "rows? below"),
        ("a,b\n1,2\n3\n", "line 3 has 1 cells"),
        ("a,b\n1,2\n3,4,5\n", "line 3 has 3 cells"),
        ("|comment\n7,x,2\n3,y,4\n", "line 2 reads like a row"),
        ('a,b\n1,"x\n2,y\n3,z\n', "never closed"),
        ('a,b\n"1,x\n2,y\n', "quote on line 2"),
        ("a,b\n1,Šťastný\n".encode("cp1250"), "not UTF-8.*--encoding"),
        ("a,b\n1,2\n".encode("utf-16-le"), "--encoding utf-16-le"),
        (b"a,b\n\0\1", "binary"),
        (b"PK\x03\x04...", "Excel"),
        (PACKED[:-200], "incomplete gzip"),
        (PACKED[:-8] + bytes(4) + PACKED[-4:], "damaged"),
        (PARQUET[:-50], "cut short"),
        ("39, Private, Male\n50, Private, Male\n", "header .* seems to be missing"),
        ("1.5,0.2\n3.1,4\n", "header .* seems to be missing"),
        ("age,sex\n1,F\nage,sex\n2,M\n", "row 2 .*same as the header"),
        ("A11 6 A34\nA11 48 A32\n", "--columns"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_a_broken_file_is_refused_with_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("word", ["é", "Åsa", "Ann€e", "Gauß", "O’Neil"])
@pytest.mark.parametrize("above", [0, 60_000])
def test_one_accented_letter_is_read_wherever_it_stands(read, encoding, word, above):
    table = read(("BMI,name\n" + "20,Bo\n" * above + f"21,{word}\n").encode(encoding))
    assert list(table.columns) == ["BMI", "name"] and table.frame.name.iloc[-1] == word
    assert bool(table.warnings) == (encoding == "cp1252")


@pytest.mark.parametrize(("word", "encoding"), [("Ayşe", "cp1254"), ("Přerov", "cp1250"), ("Москва", "cp1251")])
def test_an_assumed_encoding_is_warned_of_and_can_be_overridden(read, word, encoding):
    content = f"a,b\n1,{word}\n".encode(encoding)
    (warning,) = read(content).warnings
    assert "Windows-1252" in warning and "--encoding" in warning
    named = read(content, encoding=encoding)
    assert (named.frame.b[0], named.warnings) == (word, ())


def test_a_source_that_is_no_table_is_refused(tmp_path):
    (tmp_path / "people.csv").touch()
    for source, message in [
        (tmp_path / "peple.csv", "does not exist. Did you mean 'people.csv'"),
        (tmp_path, "is a folder"),
        ([[1, 2]], "not list"),
        (pd.DataFrame({"a": []}), "no rows"),
    ]:
        with pytest.raises(InputError, match=message):
            load_table(source)


@pytest.mark.parametrize("header", ["0,1,2", "region,2019,2020", "a,a,a.1", ",x,"])
def test_the_frame_has_the_labels_that_pandas_gives(read, header):
    text = f"{header}\n0,1,2\n4,5,6\n" if header != "0,1,2" else f"{header}\n0,1,3\n"
    table = read(text)
    assert list(table.frame.columns) == list(pd.read_csv(io.StringIO(text)).columns)
    assert len(table.columns) == 3


def test_a_repeated_header_name_keeps_both_columns(read):
    table = read("score,score\n1,5\n2,6\n")
    assert table.columns["score.1"].values.tolist() == [5, 6]
    assert "also named 'score'" in table.columns["score.1"].notes[0]


def test_a_very_long_cell_is_read_whole(read):
    assert len(read(f"a,b\n1,{'x' * 3_000_000}\n2,y\n").frame["b"][0]) == 3_000_000


def test_a_closed_quote_may_end_the_file(read):
    assert read('a,b\n1,"x\n"\n2,"\n"\n').frame["b"].tolist() == ["x\n", "\n"]


def test_a_parquet_index_is_a_column(read):
    frame = pd.DataFrame({"sex": ["F", "M"], "age": [1, 2]})
    assert list(read(frame.set_index("sex").to_parquet()).columns) == ["sex", "age"]


def test_adult_reaches_a_model_as_pandas_reads_it():
    table = load_table(ADULT)
    pd.testing.assert_frame_equal(table.frame, pd.read_csv(ADULT), check_exact=True)
    assert table.sha256 == hashlib.sha256(ADULT.read_bytes()).hexdigest()
    assert "?" in table.columns["workclass"].values
    assert table.columns["fnlwgt"].kind == "number"
    assert not any(column.skipped or column.notes for column in table.columns.values())


def test_reading_imports_nothing_heavy():
    code = "import sys, proxymine.data.load; print({'numba', 'scipy', 'sklearn', 'pydantic'} & set(sys.modules))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=ADULT.parents[2])
    assert done.stdout.strip() == "set()"


LARGE = b"a,b\n" + b'1,"%s\ny"\n' % (b"x" * 200) * 12_000 + b"2,z\n"


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_file_larger_than_the_sample_is_checked_to_its_end(read, pack):
    assert read(pack(b"\xef\xbb\xbf" + LARGE)).columns["a"].counts.tolist() == [12_000, 1]
    for tail, message in [(b"3\n", "line 24,003"), (b'3,"x\n4,y', "never closed"), (b"3,\x81\n", "not UTF-8")]:
        with pytest.raises(InputError, match=message):
            read(pack(LARGE + tail))


def test_a_large_file_that_was_cut_short_is_refused(read):
    with pytest.raises(InputError, match="incomplete gzip"):
        read(gzip.compress(LARGE, mtime=0)[:-20])

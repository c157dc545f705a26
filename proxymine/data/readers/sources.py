"""Opens a file, unpacks it, tells its format and decodes its text. The content decides, not the file's name."""

import bz2
import codecs
import hashlib
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from proxymine.data.limits import MAX_UNPACKED_BYTES, check_memory, check_unpacked
from proxymine.data.results import ASSUMED_ENCODING
from proxymine.errors import InputError, suggest

_PACKINGS = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9](?:1AY&SY|\x17rE8P)",
    "xz": rb"\xfd7zXZ",
    "Zstandard": rb"\x28\xb5\x2f\xfd",
    "zip": rb"PK\x03\x04",
}
_FORMATS = {
    "Parquet": rb"PAR1.*\0",  # A header may start with the same letters, but text has no NUL.
    "Excel": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "Stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01.*\0",
    "SPSS": rb"\$FL[23]@",
    "SAS": rb"\0{12}\xc2\xea\x81\x60",
    "SAS transport": rb"HEADER RECORD\*{7}LIB",
}
_NOT_TABLES = {
    "a PDF document": rb"%PDF-",
    "a web page or XML": rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:!doctype|html|table|\?xml)",
    "a tar archive": rb".{257}ustar[\0 ]",
    "an SQLite database": rb"SQLite format 3\0",
    "an Arrow or Feather file": rb"ARROW1\0",
    "a Git LFS pointer, not the data": rb"version https://git-lfs",
}
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}
_CHUNK = 1 << 22
_ENCODINGS = {
    "utf-8": "UTF-8",
    "utf-16le": "UTF-16",
    "utf-16be": "UTF-16",
    "utf-32le": "UTF-32",
    "utf-32be": "UTF-32",
    "cp1252": ASSUMED_ENCODING,
}
_REMEDY = (
    "Name its encoding with {encoding}: cp1252 for Western Europe, cp1250 for Central Europe, cp1251 for Cyrillic, "
    "cp932, gbk or cp949 for East Asia."
)


@dataclass(frozen=True, eq=False)
class SourceFile:
    name: str
    sha256: str
    """Of the bytes on disk, so that it can be checked with any tool."""
    content: pa.Buffer
    """Unpacked."""
    format: str
    reading: dict[str, str]


def open_file(path: Path) -> SourceFile:
    """Read and unpack a file in one pass, so that the hash is of the very bytes analysed, and a pipe works too."""
    with readable(path), path.open("rb") as stream:
        size = path.stat().st_size
        check_unpacked(path.name, size, size)
        content = _drain(stream, path.name, size or MAX_UNPACKED_BYTES)
    sha256, packed = hashlib.sha256(content).hexdigest(), content.size
    packings: list[str] = []
    while len(packings) < 2 and (packing := _recognise(content, _PACKINGS)):
        if (unpacked := _unpack(content, packing, path.name, packed)) is None:
            break
        content = unpacked
        packings.append(packing)
    if not re.search(rb"[^\s\xef\xbb\xbf]", memoryview(content)):
        raise InputError(f"{path.name} is empty. Give a table with a header line and at least one row.")
    if description := _recognise(content, _NOT_TABLES):
        raise InputError(f"{path.name} seems to be {description}. Save the table as CSV or Parquet.")
    otherwise = "Parquet" if path.suffix.lower() == ".parquet" else "text"
    reading = {"compression": " and ".join(packings)} if packings else {}
    return SourceFile(path.name, sha256, content, _recognise(content, _FORMATS) or otherwise, reading)


def is_parquet_file(path: Path) -> bool:
    """Whether this is a plain Parquet file on disk, which can be read a column at a time."""
    with readable(path):
        if not path.is_file():
            return False
        with path.open("rb") as stream:
            return bool(re.match(_FORMATS["Parquet"], stream.read(1024), re.DOTALL))


@contextmanager
def readable(path: Path) -> Iterator[None]:
    """Turn a failure to read the path into an error that says what to do."""
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"The file {path} does not exist. {_nearest_file(path)}") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from error


def _recognise(content: pa.Buffer, signatures: dict[str, bytes]) -> str | None:
    """The name of the first signature with which the content starts."""
    start = content[:1024].to_pybytes()
    return next((name for name, pattern in signatures.items() if re.match(pattern, start, re.DOTALL)), None)


def _drain(stream: Any, name: str, packed: int) -> pa.Buffer:
    """Read a stream within the size limits, into memory that Arrow's threads can free at exit without the GIL."""
    sink = pa.BufferOutputStream()
    while chunk := stream.read(_CHUNK):
        check_unpacked(name, sink.tell() + len(chunk), packed)
        sink.write(chunk)
    pa.default_memory_pool().release_unused()  # what the sink has outgrown
    return sink.getvalue()


def _unpack(content: pa.Buffer, packing: str, name: str, packed: int) -> pa.Buffer | None:
    """Decompress the content. None for a workbook, which is a zip archive that its own reader opens."""
    try:
        if packing == "zip":
            return _unzip(content, name, packed)
        if packing in ("gzip", "Zstandard"):
            return _drain(pa.input_stream(content, compression="gzip" if packing == "gzip" else "zstd"), name, packed)
        with (bz2.BZ2File if packing == "bzip2" else lzma.LZMAFile)(pa.BufferReader(content)) as stream:
            return _drain(stream, name, packed)
    except InputError:
        raise
    except (OSError, EOFError, ValueError, pa.ArrowException, zipfile.BadZipFile, lzma.LZMAError, zlib.error) as error:
        what = "zip file or Excel workbook" if packing == "zip" else f"{packing} file"
        raise InputError(f"{name} is a damaged or incomplete {what}. Copy or save it again.") from error
    except RuntimeError as error:
        raise InputError(f"{name} has a password or an unusual compression. Unpack it first.") from error


def _unzip(content: pa.Buffer, name: str, packed: int) -> pa.Buffer | None:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_unpacked(name, sum(item.file_size for item in archive.infolist()), packed)
        if _WORKBOOK_PARTS.intersection(archive.namelist()):
            return None
        members = [item for item in archive.namelist() if not re.search(r"/$|^__MACOSX/|(?:^|/)\.[^/]*$", item)]
        if len(members) != 1:
            raise InputError(f"{name} holds {len(members):,} files, not one. Unpack it, and name the table.")
        with archive.open(members[0]) as stream:
            return _drain(stream, name, packed)


def _nearest_file(path: Path) -> str:
    patterns = ("*.csv*", "*.tsv*", "*.parquet", "*.xls*", "*.jsonl*", "*.dta", "*.sav", "*.sas7bdat")
    tables = [other.name for pattern in patterns for other in path.parent.glob(pattern)]
    return suggest(path.name, sorted(tables)) if tables else "Check the path."


def decode(content: Any) -> tuple[str, str | None]:
    """The text, and its encoding as the record names it. None if it is neither Unicode nor Windows-1252.

    Statistical detectors misread short files: charset-normalizer takes some UTF-8 for Windows-1252, and chardet takes
    a table that starts with "BMI" for a picture.
    """
    from bs4 import UnicodeDammit

    view: Any = memoryview(content).cast("B")  # bytes would be a copy of the file
    # Latin-1 fits any bytes, so the answer never depends on which detectors happen to be installed.
    decoded = UnicodeDammit(view, user_encodings=["utf-8", "cp1252", "latin-1"])
    return decoded.unicode_markup or "", _ENCODINGS.get(decoded.original_encoding or "")


def as_utf8(file: SourceFile, given: str | None) -> tuple[pa.Buffer, str]:
    """The text without a byte order mark, and the name of the encoding that it had."""
    text, encoding = (_decode_as(file, given), given) if given else decode(file.content)
    if not given and len(re.findall(r"[\0-\x08\x0e-\x19]", start := text[:4096])) > len(start) / 20:
        raise InputError(
            f"{file.name} holds binary data, not a table in a known format. Save it as CSV or Parquet.",
            "If it is UTF-16 without a byte order mark, give {encoding=utf-16-le} or utf-16-be.",
        )
    if encoding is None:
        raise InputError(f"{file.name} is not UTF-8 or Windows-1252 text.", _REMEDY)
    content = file.content
    if encoding.upper() != "UTF-8":
        check_memory(file.name, 5 * content.size)
        content = _drain(io.BytesIO(text.encode(errors="backslashreplace")), file.name, content.size)
    return content[3:] if content[:3].to_pybytes() == codecs.BOM_UTF8 else content, encoding


def _decode_as(file: SourceFile, encoding: str) -> str:
    try:
        return str(file.content, encoding)
    except UnicodeDecodeError as error:
        line = file.content[: error.start].to_pybytes().count(b"\n") + 1
        raise InputError(f"{file.name} is not {encoding} text (see line {line:,}).", _REMEDY) from None
    except (LookupError, ValueError):
        raise InputError.of(
            "{encoding} cannot be {!r}. Give a name such as utf-8, utf-16 or cp1252.", encoding
        ) from None

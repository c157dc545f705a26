"""Opens a file, unpacks it, tells its format and decodes its text. The content decides, not the file's name."""

import bz2
import gzip
import hashlib
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from proxymine.data.limits import MAX_UNPACKED_BYTES, check_memory, check_unpacked
from proxymine.data.results import ASSUMED_ENCODING
from proxymine.errors import InputError, suggest

_SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9](?:1AY&SY|\x17rE8P)",
    "xz": rb"\xfd7zXZ",
    "Zstandard": rb"\x28\xb5\x2f\xfd",
    "Parquet": rb"PAR1.*\0",  # A header may start with the same letters, but text has no NUL.
    "Excel": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "Stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01.*\0",
    "SPSS": rb"\$FL[23]@",
    "SAS": rb"\0{12}\xc2\xea\x81\x60",
    "SAS transport": rb"HEADER RECORD\*{7}LIB",
}
_NOT_TABLES = {
    "a web page, XML or a PDF": rb"%PDF-|(?i:(?:\xef\xbb\xbf)?\s*<(?:!doctype|html|table|\?xml))",
    "a tar archive": rb"(?s).{257}ustar[\0 ]",
    "an SQLite database": rb"SQLite format 3\0",
    "an Arrow or Feather file": rb"ARROW1\0",
    "a Git LFS pointer, not the data": rb"version https://git-lfs",
}
_UNPACKERS: dict[str, Callable[[Any], Any]] = {
    "gzip": gzip.open,
    "bzip2": bz2.open,
    "xz": lzma.open,
    "Zstandard": partial(pa.input_stream, compression="zstd"),
}
_OTHER_ENCODING = (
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
    compression: str


def open_file(path: Path) -> SourceFile:
    """Read and unpack a file in one pass, so that the hash is of the very bytes analysed, and a pipe works too."""
    name = path.name
    with readable(path), path.open("rb") as stream:
        size = path.stat().st_size
        check_unpacked(name, size, size)
        stored = _drain(stream, name, size or MAX_UNPACKED_BYTES)
    content, outer = _unpack(stored, name, stored.size)
    content, inner = _unpack(content, name, stored.size) if outer else (content, "")  # as a zipped workbook needs
    if not re.search(rb"[^\s\xef\xbb\xbf]", memoryview(content)):
        raise InputError(f"{name} is empty. Give a table with a header line and at least one row.")
    for other, start in _NOT_TABLES.items():
        if re.match(start, memoryview(content)):
            raise InputError(f"{name} seems to be {other}. Save the table as CSV or Parquet.")
    compression = f"{outer} and {inner}" if inner else outer
    return SourceFile(name, hashlib.sha256(stored).hexdigest(), content, _format_of(content), compression)


def is_parquet_file(path: Path) -> bool:
    """Whether this is a plain Parquet file on disk, which can be read a column at a time."""
    with readable(path):
        if not path.is_file():
            return False
        with path.open("rb") as stream:
            return _format_of(stream.read(1024)) == "Parquet"


@contextmanager
def readable(path: Path) -> Iterator[None]:
    """Turn a failure to read the path into an error that says what to do."""
    try:
        yield
    except FileNotFoundError:
        beside = sorted(other.name for other in path.parent.glob(f"*{path.suffix}"))
        raise InputError(f"The file {path} does not exist. {suggest(path.name, beside)}") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from error


def _format_of(content: pa.Buffer | bytes) -> str:
    start = bytes(content[:1024])
    return next((name for name, pattern in _SIGNATURES.items() if re.match(pattern, start, re.DOTALL)), "text")


def _drain(stream: Any, name: str, packed: int) -> pa.Buffer:
    """Read a stream within the size limits, into memory that Arrow's threads can free at exit without the GIL."""
    sink = pa.BufferOutputStream()
    while chunk := stream.read(1 << 22):
        check_unpacked(name, sink.tell() + len(chunk), packed)
        sink.write(chunk)
    pa.default_memory_pool().release_unused()  # what the sink has outgrown
    return sink.getvalue()


def _unpack(content: pa.Buffer, name: str, packed: int) -> tuple[pa.Buffer, str]:
    """The content without its compression, and the name of that. A workbook stays the zip archive that it is."""
    kind = _format_of(content)
    try:
        if kind in _UNPACKERS:
            return _drain(_UNPACKERS[kind](pa.BufferReader(content)), name, packed), kind
        if bytes(content[:4]) != b"PK\x03\x04":
            return content, ""
        archive = zipfile.ZipFile(io.BytesIO(content))
        check_unpacked(name, sum(item.file_size for item in archive.infolist()), packed)
        if {"[Content_Types].xml", "mimetype"}.intersection(archive.namelist()):
            return content, ""
        members = [item for item in archive.namelist() if not re.search(r"/$|^__MACOSX/|(?:^|/)\.[^/]*$", item)]
        if len(members) != 1:
            raise InputError(f"{name} holds {len(members):,} files, not one. Unpack it, and name the table.")
        return _drain(archive.open(members[0]), name, packed), "zip"
    except InputError:
        raise
    except (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, lzma.LZMAError, zlib.error) as error:
        what = f"{kind} file" if kind in _UNPACKERS else "zip file or Excel workbook, or has a password"
        raise InputError(f"{name} is a damaged or incomplete {what}. Copy or save it again.") from error


def as_utf8(file: SourceFile, given: str | None) -> tuple[pa.Buffer, str]:
    """The text as UTF-8 without a byte order mark, and the name of the encoding that it had."""
    try:
        text, encoding = (str(file.content, given), given) if given else _decode(file)
    except (LookupError, UnicodeError) as error:
        raise InputError(f"Cannot read {file.name} as {given} text ({error}).", _OTHER_ENCODING) from None
    content = file.content
    if encoding.upper() != "UTF-8":
        check_memory(file.name, 5 * content.size)
        content = _drain(io.BytesIO(text.encode(errors="backslashreplace")), file.name, content.size)
    return content[3:] if bytes(content[:3]) == "\ufeff".encode() else content, encoding


def _decode(file: SourceFile) -> tuple[str, str]:
    """The text of a Unicode or Windows-1252 file, and its encoding as the record names it."""
    from bs4 import UnicodeDammit

    view: Any = memoryview(file.content).cast("B")  # bytes would be a copy of the file
    # Statistical detectors misread short files. Latin-1 fits any bytes, so no installed detector is ever asked.
    decoded = UnicodeDammit(view, user_encodings=["utf-8", "cp1252", "latin-1"])
    text, encoding = decoded.unicode_markup or "", str(decoded.original_encoding)
    if len(re.findall(r"[\0-\x08\x0e-\x19]", start := text[:4096])) > len(start) / 20:  # text may be padded with NUL
        raise InputError(
            f"{file.name} holds binary data, not a table in a known format. Save it as CSV or Parquet.",
            "If it is UTF-16 without a byte order mark, give {encoding=utf-16-le} or utf-16-be.",
        )
    if not encoding.startswith(("utf", "cp1252")):
        raise InputError(f"{file.name} is not UTF-8 or Windows-1252 text.", _OTHER_ENCODING)
    return text, ASSUMED_ENCODING if encoding == "cp1252" else encoding.upper().rstrip("LBE")

"""Turns text in any encoding into UTF-8."""

import codecs
import re

import numpy as np
import pyarrow as pa

from proxymine.data.limits import check_memory
from proxymine.data.readers.sources import SourceFile, arrow_owned
from proxymine.errors import InputError

_MARKS = (
    (codecs.BOM_UTF32_LE, "UTF-32"),
    (codecs.BOM_UTF32_BE, "UTF-32"),
    (codecs.BOM_UTF16_LE, "UTF-16"),
    (codecs.BOM_UTF16_BE, "UTF-16"),
    (codecs.BOM_UTF8, "UTF-8"),
)
_NOT_WESTERN = re.compile(
    rb"[\x80-\xff]{4}"  # a word in another script
    rb"|[\xc2\xc3][\x80-\xbf]"  # UTF-8 with some damage
    rb"|[\x81\x8d\x8f\x90\x9d]"  # no character in Windows-1252
    rb"|[\x82-\x84\x86-\x89\xa3\xa5\xaf\xb3\xb9\xbe][a-z\xe0-\xff]|[a-z][\x82\x83\x86-\x89\x9f\xb9]"  # a sign in a word
)


def as_utf8(file: SourceFile, given: str | None) -> tuple[pa.Buffer, str]:
    """The text without a byte order mark, and the name of the encoding that it had."""
    start = file.content[:4096].to_pybytes()
    encoding = given or next((name for mark, name in _MARKS if start.startswith(mark)), None) or _unmarked(file, start)
    if encoding.upper() == "UTF-8" and _is_utf8(file.content):
        content = file.content
    elif encoding == "UTF-8" and not given and not _NOT_WESTERN.search(memoryview(file.content)):
        content, encoding = _recode(file, "cp1252"), "Windows-1252 (assumed, since the file is not UTF-8)"
    else:
        content = _recode(file, encoding)
    return content[3:] if content[:3].to_pybytes() == codecs.BOM_UTF8 else content, encoding


def _unmarked(file: SourceFile, start: bytes) -> str:
    for name, high, low in (("UTF-16-LE", start[1::2], start[::2]), ("UTF-16-BE", start[::2], start[1::2])):
        if high.count(0) > len(high) / 2 and low.count(0) <= len(low) / 50:
            return name
    if len(re.findall(rb"[\0-\x08\x0e-\x19]", start)) > len(start) / 20:
        raise InputError(f"{file.name} holds binary data, not a table in a known format. Save it as CSV or Parquet.")
    return "UTF-8"


def _is_utf8(content: pa.Buffer) -> bool:
    offsets = pa.py_buffer(np.array([0, content.size], dtype=np.int64))
    try:
        pa.Array.from_buffers(pa.large_string(), 1, [None, offsets, content]).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _recode(file: SourceFile, encoding: str) -> pa.Buffer:
    check_memory(file.name, 5 * file.content.size)
    try:
        return arrow_owned(str(file.content, encoding).encode())
    except UnicodeDecodeError as error:
        line = file.content[: error.start].to_pybytes().count(b"\n") + 1
        raise InputError(
            f"{file.name} is not {encoding} text (see line {line:,}). Name its encoding with --encoding: cp1252 for "
            "Western Europe, cp1250 for Central Europe, cp1251 for Cyrillic, cp932, gbk or cp949 for East Asia."
        ) from None
    except (LookupError, ValueError):
        raise InputError(f"--encoding cannot be {encoding!r}. Give a name such as utf-8, utf-16 or cp1252.") from None

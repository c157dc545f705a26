"""Reads JSON Lines, or a JSON list of records, as the text that a faithful CSV export would hold."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pyarrow as pa

from proxymine.data.cells import Cells, Source, cells_of_texts
from proxymine.data.limits import check_memory, check_shape
from proxymine.errors import InputError


def is_json(content: pa.Buffer) -> bool:
    """Whether the text starts as JSON, even below a comment or a code fence, so that the refusal names that line."""
    return bool(re.match(rb'\s*(?:(?:#|//|```).*\s+){0,9}(?:\[\s*)?\{\s*["}]', content[:65536].to_pybytes()))


def read_json(content: pa.Buffer, name: str, encoding: str) -> Source:
    check_memory(name, 10 * content.size)
    text = str(content, "utf-8")
    listed = text.lstrip().startswith("[")
    records = list(_records(text, listed, name))
    titles = list(dict.fromkeys(key for record in records for key in record))
    if not titles:
        raise InputError(f"{name} has no columns. Check the step that made it.")
    check_shape(name, len(records), len(titles))
    columns = [_cells([record.get(title) for record in records]) for title in titles]
    if len(records) == 1 and any(cells.nested for cells in columns):
        raise InputError(f"{name} is one JSON object, not a table. Write one record on each line, as JSON Lines.")
    return Source(titles, columns, {"format": "JSON" if listed else "JSON Lines", "encoding": encoding})


def _records(text: str, listed: bool, name: str) -> Iterator[dict[str, Any]]:
    decoder = json.JSONDecoder(object_pairs_hook=_record)
    for number, line in enumerate([text] if listed else re.split("\r\n|\r|\n", text), start=1):
        if not line.strip():
            continue
        try:
            parsed = decoder.decode(line)
        except KeyError as error:
            raise InputError(f"In {name}, a record on line {number:,} has the key {error} twice. Keep one.") from None
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"In {name}, line {number - 1 + getattr(error, 'lineno', 1):,} is not JSON "
                f"({getattr(error, 'msg', 'too large or too deep')}). Write one whole record on each line."
            ) from None
        for record in parsed if listed else [parsed]:
            if not isinstance(record, dict):
                raise InputError(f'In {name}, line {number:,} holds something other than a record such as {{"a": 1}}.')
            yield record


def _record(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A JSON object as a dictionary. A repeated key, which ``json`` would pass over, is a ``KeyError``."""
    if len(record := dict(pairs)) < len(pairs):
        raise KeyError(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return record


def _cells(values: list[Any]) -> Cells:
    types = set(map(type, values))
    texts = [
        "" if value is None else json.dumps(value) if isinstance(value, list | dict) else str(value) for value in values
    ]
    return replace(cells_of_texts(texts), nested=bool(types & {list, dict}), pointed=float in types)

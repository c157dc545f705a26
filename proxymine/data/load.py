"""From a path or a table in memory to a typed table."""

import hashlib
import json
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import islice
from operator import call, itemgetter
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from proxymine.data.cells import Cells, Source, to_numpy
from proxymine.data.counts import counts_kept, with_counts, without_totals
from proxymine.data.frames import LazyFrame, ModelInput
from proxymine.data.inference.declared import Declared, declarations
from proxymine.data.inference.identifiers import held_by_people, with_skip
from proxymine.data.inference.kinds import encode_column, model_input, read_cells
from proxymine.data.inference.spellings import AmbiguousColumnError, Spellings
from proxymine.data.limits import MAX_CELL_BYTES
from proxymine.data.names import find_name
from proxymine.data.readers.formats import open_source
from proxymine.data.results import Decision
from proxymine.data.table import Column, Mask, Pool, Table
from proxymine.errors import InputError
from proxymine.notices import Notice, joined
from proxymine.settings.declared import Settings

_DOUBTS_SHOWN = 5
Runner = Callable[..., Any]


def load_table(source: Any, options: Settings | None = None, choose: Callable[[Table], Mask] | None = None) -> Table:
    """Read a pandas, Polars or Arrow table, or the path of a file in any format that docs/reference/data.md lists.

    ``choose`` is shown the whole table, and gives the rows to keep. ``rules.pool.load_pool`` makes it from ``--where``.
    """
    options = options or Settings()
    opened, counts = open_source(source, options), options.counted_by
    if not (counts or choose):
        return _typed(opened, options)
    # Rows go before the columns are typed for good, or the word Total would make a column of ages one of labels.
    opened = replace(opened, columns=list(opened.columns))
    draft = _typed(opened, options, draft=True)
    opened = replace(opened, sha256=draft.sha256)
    if counts and options.skip_lines != (0,):
        opened = without_totals(opened, draft, counts)
    if choose and counts:
        draft = _typed(opened, options, draft=True)
        kept = choose(whole := with_counts(draft, counts, options.protected))
        wanted = counts_kept(draft, counts, kept)
        rows = np.asarray(wanted.any(axis=0))
        table = with_counts(_typed(opened.take(rows), options), counts, options.protected, wanted[:, rows])
        return table.in_pool(Pool.of(kept, whole.counts))
    if choose:
        kept = choose(draft)
        return _typed(opened.take(kept), options).in_pool(Pool.of(kept))
    return with_counts(_typed(opened, options), counts or "", options.protected)


def _typed(source: Source, options: Settings, *, draft: bool = False) -> Table:
    """The source as a table, typed in this process."""
    heading, columns, inputs = type_columns(source, options, call, list, draft=draft)
    return replace(heading, columns=columns, frame=source.frame or LazyFrame(list(columns), partial(list, inputs)))


def type_columns(
    source: Source, options: Settings, submit: Runner, gather: Runner, *, draft: bool, step: int = 1
) -> tuple[Table, dict[str, Any], list[Any]]:
    """The table with no columns yet, each typed ``Column`` by name, and each ``ModelInput``.

    ``submit`` and ``gather`` do as in a ``Store``, and ``step`` columns are under way at once. An ambiguous column
    waits until the others have shown how numbers and dates are written.
    """
    spellings = Spellings(options.decimal, options.date_order, source.semicolons)
    typing = partial(_type_column, table=source.name, hashed=bool(source.sha256), own_dtypes=source.frame is not None)
    columns, inputs, digests = dict[str, Any](), dict[str, Any](), dict[str, bytes]()

    def type_each(pending: Iterator[tuple[Declared, Any]], step: int) -> Iterator[tuple[Declared, Any, str]]:
        """Type these cells and learn their spellings. Yield those that are in doubt, with the reason."""
        while batch := list(islice(pending, step)):
            results = [submit(typing, cells, declared=own, spellings=copy(spellings)) for own, cells in batch]
            reports = gather([submit(itemgetter(2, 3, 4), result) for result in results])
            for (own, cells), result, (doubt, seen, digest) in zip(batch, results, reports, strict=True):
                columns[own.name], inputs[own.name] = submit(itemgetter(0), result), submit(itemgetter(1), result)
                spellings.marks, spellings.orders = spellings.marks | seen.marks, spellings.orders | seen.orders
                digests[own.name] = digest
                yield from [(own, cells, doubt)] if doubt else []

    waiting = list(type_each(zip(declarations(source, options, draft=draft), source.columns, strict=True), step))
    spellings.all_seen = True
    if doubts := [doubt for *_, doubt in type_each(((own, cells) for own, cells, _ in waiting), 1)]:
        more = [f"{len(doubts) - _DOUBTS_SHOWN:,} more columns are in doubt."] if doubts[_DOUBTS_SHOWN:] else []
        raise InputError(joined("\n", [*doubts[:_DOUBTS_SHOWN], *more]), column=Notice(doubts[0]).column)
    if options.id:
        ids = columns[find_name(options.id, columns, "{id}")]
        columns = {name: submit(held_by_people, column, ids) for name, column in columns.items()}
    sha256 = source.sha256 or hashlib.sha256(b"".join(digests.values())).hexdigest()
    reading = tuple(Decision(name=name, value=value) for name, value in (source.reading | spellings.found()).items())
    heading = Table(pd.DataFrame(), {}, source.name, sha256, source.notes, source.path, reading)
    return heading, columns, list(inputs.values())


def _type_column(
    cells: Cells, declared: Declared, spellings: Spellings, *, table: str, hashed: bool, own_dtypes: bool
) -> tuple[Column | None, ModelInput | None, str | None, Spellings, bytes]:
    """A column for the search and for a model, or else why it is in doubt; the spellings that it showed; its hash."""
    name, digest = declared.name, b"" if hashed else hash_cells(declared.name, cells)
    if not len(cells.codes):
        raise InputError(f"{table} has no rows. Check the step that made it.")
    if cells.textual and (length := pc.max(pc.binary_length(cells.distinct)).as_py() or 0) > MAX_CELL_BYTES:
        cause = f"Column {name!r} has a cell of {length:,} bytes, and the limit is {MAX_CELL_BYTES:,}."
        raise InputError(cause, "Look for a quote that is never closed, or remove the column.")
    try:
        kind, reading = read_cells(cells, declared, spellings)
    except AmbiguousColumnError as doubt:
        if not (declared.lenient and spellings.all_seen):
            labels = "" if declared.way else Notice.of(", or read the column as labels with {categorical}")
            why = Notice(Notice.of("Column {!r} {}{}.", name, doubt, labels), column=name)
            return None, None, why, spellings, digest
        kind, reading = read_cells(cells, replace(declared, way="verbatim"), spellings)
    column = with_skip(encode_column(cells, kind, reading, declared), chosen=declared.way is not None)
    if cells.nested:
        column = replace(column, skipped="Its cells hold lists or records.", identifying=False)
    given, notes = (None, ()) if own_dtypes else model_input(cells, reading)
    if own_dtypes and cells.textual and column.ordered and len(column.values):
        notes = (f"Its cells are stored as text or objects. The search reads {column.kind}s; a model gets the cells.",)
    if name != declared.title:
        twin = declared.title and f"An earlier column is also named {declared.title!r}, so this one is called {name!r}."
        column = replace(column, notes=(twin or f"This column has no name, so it is called {name!r}.", *column.notes))
    return replace(column, notes=column.notes + notes), given, None, spellings, digest


def hash_cells(name: str, cells: Cells) -> bytes:
    """The SHA-256 of one column, for a table that has no file to hash."""
    digest = hashlib.sha256()
    digest.update(json.dumps([name, str(cells.distinct.type), len(cells.distinct), len(cells.codes)]).encode())
    distinct = to_numpy(cells.distinct)
    digest.update(json.dumps(distinct.tolist()).encode() if cells.textual else distinct.tobytes())
    digest.update(cells.codes.tobytes())
    return digest.digest()

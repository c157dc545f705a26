"""From a path or a table in memory to a typed table."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow.compute as pc

from proxymine.data.cells import Cells, Source, to_numpy
from proxymine.data.counts import counts_kept, with_counts, without_totals
from proxymine.data.frames import LazyFrame
from proxymine.data.inference.declared import Declared, declarations
from proxymine.data.inference.identifiers import held_by_people, with_skip
from proxymine.data.inference.kinds import encode_column, read_cells
from proxymine.data.inference.spellings import AmbiguousColumnError, Spellings
from proxymine.data.limits import check_cell
from proxymine.data.model_input import model_input
from proxymine.data.names import find_name, renaming_notes
from proxymine.data.readers.formats import open_source
from proxymine.data.table import Column, Mask, Pool, Table
from proxymine.errors import InputError
from proxymine.notices import Notice, joined
from proxymine.settings.declared import Settings

_PROBLEMS_SHOWN = 5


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
    """Type each column. An ambiguous one waits until the others have shown how numbers and dates are written."""
    declared = declarations(source, options, draft=draft)
    spellings, digest = Spellings(options, source.semicolons), hashlib.sha256()
    typing = partial(type_column, spellings=spellings, table=source.name, own_dtypes=source.frame is not None)
    typed, waiting, problems = {}, [], []
    for declaration, cells in zip(declared, source.columns, strict=True):
        digest.update(b"" if source.sha256 else hash_cells(declaration.name, cells))
        try:
            typed[declaration.name] = typing(cells, declaration)
        except AmbiguousColumnError:
            waiting.append((declaration, cells))
    spellings.all_seen = True
    for declaration, cells in waiting:
        try:
            typed[declaration.name] = typing(cells, declaration)
        except AmbiguousColumnError as problem:
            problems.append(problem.notice)
    refuse_ambiguous(problems)
    columns = {declaration.name: typed[declaration.name][0] for declaration in declared}
    if options.id:
        ids = columns[find_name(options.id, columns, "{id}")]
        columns = {name: held_by_people(column, ids) for name, column in columns.items()}
    frame = source.frame or LazyFrame(list(columns), partial(list, [typed[name][1] for name in columns]))
    return source.table(frame, columns, digest.hexdigest(), spellings.decisions())


def refuse_ambiguous(problems: Sequence[str]) -> None:
    """Stop if any column is in doubt, and name the first few."""
    if problems:
        hidden = len(problems) - _PROBLEMS_SHOWN
        more = [f"{hidden:,} more columns are in doubt."] if hidden > 0 else []
        raise InputError(joined("\n", [*problems[:_PROBLEMS_SHOWN], *more]), column=Notice(problems[0]).column)


def type_column(
    cells: Cells, declared: Declared, spellings: Spellings, *, table: str, own_dtypes: bool
) -> tuple[Column, Any]:
    """One column for the search, with its ``ModelInput`` unless the source has dtypes of its own for a model."""
    name = declared.name
    if not len(cells.codes):
        raise InputError(f"{table} has no rows. Check the step that made it.")
    if cells.textual:
        check_cell(name, pc.max(pc.binary_length(cells.distinct)).as_py() or 0)
    try:
        kind, reading = read_cells(cells, declared, spellings)
    except AmbiguousColumnError as problem:
        if not (declared.lenient and spellings.all_seen):
            labels = "" if declared.way else Notice.of(", or read the column as labels with {categorical}")
            raise AmbiguousColumnError(Notice.of("Column {!r} {}{}.", name, problem, labels), column=name) from None
        kind, reading = read_cells(cells, replace(declared, way="verbatim"), spellings)
    column, verbatim = encode_column(cells, kind, reading, declared), declared.way == "verbatim"
    notes = renaming_notes(declared.title, name) + column.notes
    column = replace(column, notes=notes, kept=declared.keep or verbatim, verbatim=verbatim)
    column = with_skip(column, chosen=declared.way is not None)
    if cells.nested:
        column = replace(column, skipped="Its cells hold lists or records.", identifying=False)
    if not own_dtypes:
        given = model_input(cells, reading)
        return replace(column, notes=column.notes + given.notes), given
    if cells.textual and column.ordered and len(column.values):
        note = f"Its cells are stored as text or objects. The search reads {column.kind}s; a model gets the cells."
        column = replace(column, notes=(*column.notes, note))
    return column, None


def hash_cells(name: str, cells: Cells) -> bytes:
    """The SHA-256 of one column, for a table that has no file to hash."""
    digest = hashlib.sha256()
    digest.update(json.dumps([name, str(cells.distinct.type), len(cells.distinct), len(cells.codes)]).encode())
    distinct = to_numpy(cells.distinct)
    digest.update(json.dumps(distinct.tolist()).encode() if cells.textual else distinct.tobytes())
    digest.update(cells.codes.tobytes())
    return digest.digest()

"""A model behind MLflow's ``/invocations``, or behind the Open Inference Protocol (KServe V2)."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proxymine.data.inference.identifiers import why_identifier
from proxymine.data.table import Table
from proxymine.errors import ModelError
from proxymine.models.connection import BatchTooLargeError, Connection
from proxymine.models.inputs import Fitted, InputConverter, Inputs, as_text, find_inputs, withheld_columns
from proxymine.models.labels import list_labels
from proxymine.models.scorer import BATCHING, FunctionScorer, Scores, choose_output, read_choice, summarise
from proxymine.notices import Notice, joined
from proxymine.settings.declared import Settings

SMALLEST_BUDGET = 3000
_V2 = re.compile(r"(.*/v2/models/.+)/infer/?")
_NULLS = (
    "Missing text in {} was sent as null. A server on pandas 2 makes that None, which scikit-learn does not impute "
    "or encode as it does NaN, so those rows may be scored otherwise than in training."
)
_NAME_INPUTS = "If the model takes any of these, name all its inputs with {model_column}."
_CODES = Notice(
    "The codes in {} were sent as numbers, and the endpoint does not say what it takes.",
    "If the model was fitted on text, it will not know them: name them with {verbatim}, or in Parquet or a DataFrame "
    "store them as text.",
)
_DATATYPES = {"b": "BOOL", "i": "INT64", "u": "INT64", "f": "FP64"}


class EndpointScorer(FunctionScorer):
    def __init__(self, url: str, table: Table, options: Settings) -> None:
        connection = self._connection = Connection(url, options.endpoint_timeout, options.query_budget)
        self._options = options
        self._v2 = _V2.fullmatch(connection.url)
        if not self._v2 and not connection.url.rstrip("/").endswith("/invocations"):
            raise ModelError(
                "The model's URL must end in /invocations (MLflow) or /v2/models/NAME/infer (Open Inference). For "
                "any other service, write a function that calls it."
            )
        connection.check_budget(min(table.rows, SMALLEST_BUDGET))
        try:
            self._declared = _declared_inputs(connection.look_up(self._v2[1])) if self._v2 else []
        finally:
            connection.close()  # the search comes next, and would outlast the connection
        self._withheld: list[str] = []
        inputs, columns = self._find_inputs(table), list(table.columns.values())
        self._coded = [columns[position].kind == "category" for position in inputs.positions]
        self._size = options.endpoint_batch
        kind = "Open Inference" if self._v2 else "MLflow"
        summary = summarise(f"{kind} endpoint", inputs, "the endpoint's value")
        withheld = Notice(f"The endpoint was not sent {list_labels(self._withheld)}.", _NAME_INPUTS)
        summary = replace(summary, source=connection.url, queries=0, warnings=(withheld,) if self._withheld else ())
        super().__init__(None, InputConverter(inputs, table, options.model_missing, self._fitted), summary, options)

    def _find_inputs(self, table: Table) -> Inputs:
        """The columns to send: those that the server declares or the user names, or else all but those withheld."""
        chosen, width = self._options.model_columns, _matrix_width(self._declared)
        names = [item["name"] for item in self._declared]
        if width and width > 0:
            return find_inputs(table, chosen, count=width)
        if width or not names:
            self._withheld = withheld_columns(table, self._options)
            return find_inputs(table, self._all_but_withheld(table) if self._withheld else chosen)
        if len(names) == 1 and chosen:
            return find_inputs(table, chosen, count=1)
        if any(self._connection.conceal(name) != name for name in names):
            raise ModelError("The endpoint's metadata repeats your credentials as a column's name. Check the server.")
        return find_inputs(table, chosen, wanted=names)

    def _all_but_withheld(self, table: Table) -> list[str]:
        """List the columns to send. A searched one may not be withheld, since it would pass for unused."""
        apart = table.names((*self._options.ignore, *filter(None, [self._options.id])), "{ignore}")
        for column in map(table.column, self._withheld):
            if not column.skipped and column.name not in apart and (column.personal or why_identifier(column)):
                raise ModelError(
                    f"Column {column.name!r} seems to identify people, so it is not sent unasked.",
                    "Name the model's inputs with {model_column} or, if this is not one of them, leave it out with "
                    "{ignore}.",
                )
        return [name for name in table.columns if name not in self._withheld]

    def _fitted(self, given: pd.DataFrame) -> dict[int, Fitted]:
        """Return the type that the server declares for each column, with a warning where it may misread one."""
        types = [item["datatype"] for item in self._declared]
        types = types * given.shape[1] if _matrix_width(self._declared) else types
        found = {}
        for place, (_, cells) in enumerate(given.items()):
            held = pd.api.types.infer_dtype(cells.dropna().head(1000).tolist())
            if types and types[place] != "BYTES":
                found[place] = Fitted("number")
            elif types or held == "string":
                found[place] = Fitted("text" if types else "any", caution=_NULLS if cells.hasnans else None)
            elif self._coded[place] and held in ("integer", "floating"):
                found[place] = Fitted("any", caution=_CODES)
        return found

    def score(self, frame: pd.DataFrame) -> Scores:
        try:
            return super().score(frame)
        except ModelError as error:
            # What was sent is a likely cause, if the server refused the very first rows.
            error.edit(self._connection.conceal)
            fault = joined(" ", [error, *(self.summary.warnings if self._first else ())])
        finally:
            self.summary = replace(self.summary, queries=self._connection.queries)
        raise ModelError(fault)  # outside the handler, so that no traceback shows the unconcealed one

    def score_replacements(self, frame: pd.DataFrame, replacements: pd.DataFrame) -> Scores:
        self._connection.check_budget(len(frame) * len(replacements))
        return super().score_replacements(frame, replacements)

    @property
    def rows_left(self) -> float:
        return self._options.query_budget - self._connection.queries

    def close(self) -> None:
        self._connection.close()

    def _answers(self, frame: pd.DataFrame) -> NDArray[Any]:
        self._connection.check_budget(len(frame))
        parts, at = [], 0
        while at < len(frame):
            batch = frame.iloc[at : at + self._size]
            try:
                parts.append(self._batch(batch))
                at += len(batch)
                BATCHING.get().advance(len(batch))
            except BatchTooLargeError:
                self._size = len(batch) // 2
        return np.concatenate(parts)

    def _batch(self, frame: pd.DataFrame) -> NDArray[Any]:
        choice, url = self._options.model_output, self._connection.url
        request = _v2_request(frame, self._declared, read_choice(choice)[0]) if self._v2 else _mlflow_request(frame)
        answer = self._connection.post(request, len(frame))
        try:
            outputs = _outputs(answer, v2=bool(self._v2))
            lengths = {len(output) for output in outputs.values()}
        except (KeyError, TypeError, ValueError):
            lengths = set()
        if not lengths:
            raise ModelError(f"The answer of {url} is not in the form that its path promises. Check the URL.")
        if wrong := lengths - {len(frame)}:
            raise ModelError(f"{url} returned {min(wrong):,} answers for {len(frame):,} rows. Check the server.")
        return choose_output(outputs, choice)


def _mlflow_request(frame: pd.DataFrame) -> Any:
    columns = [_cells(column) for _, column in frame.items()]
    return {"dataframe_split": {"columns": [str(name) for name in frame], "data": list(zip(*columns, strict=True))}}


def _outputs(answer: Any, *, v2: bool) -> dict[str, NDArray[Any]]:
    """Each output in a server's answer, by name."""
    if v2:
        return {output["name"]: _array(output["data"]).reshape(output["shape"]) for output in answer["outputs"]}
    predictions = answer["predictions"] if isinstance(answer, dict) else answer
    if isinstance(predictions, dict):
        return {name: _array(values) for name, values in predictions.items()}
    if predictions and isinstance(predictions[0], dict):
        return {name: _array([row[name] for row in predictions]) for name in predictions[0]}
    return {"predictions": _array(predictions)}


def _declared_inputs(metadata: Any) -> list[dict[str, Any]]:
    """The inputs in a V2 model's metadata, which many servers leave empty."""
    try:
        return [
            {"name": str(item["name"]), "datatype": str(item["datatype"]), "shape": [int(n) for n in item["shape"]]}
            for item in metadata["inputs"]
        ]
    except (KeyError, TypeError, ValueError):
        return []


def _matrix_width(declared: list[dict[str, Any]]) -> int | None:
    """If the model takes all its columns as one tensor, how many: -1 for any number."""
    shape = declared[0]["shape"] if len(declared) == 1 else []
    return shape[1] if len(shape) == 2 and shape[1] != 1 else None


def _v2_request(frame: pd.DataFrame, declared: list[dict[str, Any]], output: str | None) -> Any:
    """The body of an Open Inference request: one matrix if the server declares one, or else a tensor per column."""
    request: dict[str, Any] = {"outputs": [{"name": output}]} if output else {}
    columns = [column for _, column in frame.items()]
    if _matrix_width(declared):
        datatype = declared[0]["datatype"]
        rows = zip(*(_typed(column, datatype) for column in columns), strict=True)
        data = [cell for row in rows for cell in row]
        return request | {"inputs": [declared[0] | {"shape": list(frame.shape), "data": data}]}
    tensors = [_tensor(column, declared[place] if declared else {}) for place, column in enumerate(columns)]
    return request | {"parameters": {"content_type": "pd"}, "inputs": tensors}


def _tensor(column: pd.Series, declared: dict[str, Any]) -> dict[str, Any]:
    dtype = column.dtype.categories.dtype if isinstance(column.dtype, pd.CategoricalDtype) else column.dtype
    natural = "FP64" if dtype.kind in "biu" and column.hasnans else _DATATYPES.get(dtype.kind, "BYTES")
    datatype = declared.get("datatype", natural)
    shape = [len(column), 1] if len(declared.get("shape", ())) == 2 else [len(column)]
    tensor = {"name": declared.get("name", str(column.name)), "datatype": datatype, "shape": shape}
    text = {"parameters": {"content_type": "str"}} if datatype == "BYTES" else {}
    return tensor | text | {"data": _typed(column, datatype)}


def _typed(column: pd.Series, datatype: str) -> list[Any]:
    """A column's cells as the V2 datatype, unless that would change one."""
    cells = _cells(column)
    if datatype == "BYTES":
        return [None if cell is None else as_text(cell) for cell in cells]
    kind = float if datatype.startswith("FP") else bool if datatype == "BOOL" else int
    if any(isinstance(cell, str) or (kind is not float and (cell is None or kind(cell) != cell)) for cell in cells):
        raise ModelError(
            f"The endpoint takes {column.name!r} as {datatype}, which cannot hold all its values.",
            "Check the column, and the order of {model_column}.",
        )
    return [None if cell is None else kind(cell) for cell in cells]


def _cells(column: pd.Series) -> list[Any]:
    """Return a column as Python's own values, which JSON carries to the last bit. Any others become text."""
    values = (cell.item() if isinstance(cell, np.generic) else cell for cell in column.tolist())
    plain = (value if isinstance(value, bool | int | float | str) else as_text(value) for value in values)
    cells = [None if blank else cell for cell, blank in zip(plain, column.isna(), strict=True)]
    if np.inf in cells or -np.inf in cells:
        raise ModelError(f"{column.name!r} holds infinity, which JSON cannot carry. Replace it, or leave it unsent.")
    return cells


def _array(values: Any) -> NDArray[Any]:
    if not isinstance(values, list):
        raise TypeError
    array = np.array(values)
    return np.array(values, dtype=object) if array.dtype.kind == "U" else array

"""A model behind MLflow's ``/invocations``, or behind the Open Inference Protocol (KServe V2)."""

import base64
import ipaddress
import json
import os
import re
import time
from contextlib import closing, suppress
from dataclasses import replace
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import quote, unquote, unquote_plus, urlsplit, urlunsplit

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proxymine.data.inference.identifiers import why_identifier
from proxymine.data.table import Table
from proxymine.errors import ModelError
from proxymine.models.inputs import Fitted, InputConverter, Inputs, as_text, find_inputs, withheld_columns
from proxymine.models.labels import list_labels
from proxymine.models.scorer import BATCHING, FunctionScorer, Scores, choose_output, read_choice, summarise
from proxymine.notices import Notice, joined
from proxymine.plumbing.extras import need
from proxymine.settings.declared import Settings

TOKEN = "PROXYMINE_TOKEN"
TRIES = 5
FIRST_WAIT = 0.5
LONGEST_WAIT = 120
LARGEST_ANSWER = 200_000_000
_TRANSIENT = (408, 429, 500, 502, 503, 504)
_TOO_MANY = re.compile(rb"batch[-_ ]?size|max\w*[-_ ]batch|too (large|big)|too many (rows|instances|records)", re.I)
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


def public_url(url: str) -> str:
    """The URL without its user, password, query and fragment."""
    try:
        parts = urlsplit(url)
        # A password with a bare / ? or # would be taken for the host, and the rest of it for the path.
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and "@" not in parts.path
    except ValueError:
        valid = False
    if not valid or not url.isprintable():
        raise ModelError(
            "The model's URL is not valid. Begin it with http:// or https://, and percent-encode any password."
        )
    return urlunsplit((parts.scheme, parts.netloc.rpartition("@")[2], parts.path, "", ""))


class BatchTooLargeError(ModelError):
    """The server may take fewer rows at a time."""


class Connection:
    """Requests to the one address that the user named: bounded in time, tries and rows, and silent about secrets."""

    def __init__(self, url: str, timeout: float, budget: int) -> None:
        self._httpx = need("httpx", "http", "A model behind a URL", ModelError)
        self.url, self.queries = public_url(url), 0
        self._timeout, self._budget = timeout, budget
        self._client: Any = None
        parts = urlsplit(url)
        self._query = "?" + parts.query if parts.query else ""
        self._local = _is_loopback(parts.hostname or "")
        self._headers = {"Content-Type": "application/json"}
        token = os.environ.get(TOKEN, "").strip()
        secrets = [token, *(pair.partition("=")[2] or pair for pair in parts.query.split("&"))]
        if not (token.isascii() and token.isprintable()):
            raise ModelError(f"{TOKEN} holds characters that cannot be sent in a header. Set it to the token alone.")
        if token and "@" in parts.netloc:
            raise ModelError(f"The URL holds credentials and {TOKEN} is set. Keep one of them.")
        if token:
            self._headers["Authorization"] = f"Bearer {token}"
        elif "@" in parts.netloc:
            user, password = parts.username or "", parts.password or ""
            basic = base64.b64encode(f"{unquote(user)}:{unquote(password)}".encode()).decode()
            self._headers["Authorization"] = f"Basic {basic}"
            secrets += [basic, password or user]
        self._secrets = _spellings(secrets)

    def conceal(self, text: str) -> str:
        """Hide the credentials in a text, since a server may repeat what it was sent."""
        for secret in self._secrets:
            text = text.replace(secret, "[hidden]")
        return text

    def check_budget(self, rows: int) -> None:
        if self.queries + rows > self._budget:
            raise ModelError(
                f"The audit has sent {self.queries:,} rows to {self.url} and needs at least {rows:,} more, which "
                f"would pass the budget of {self._budget:,}.",
                "Raise {query_budget}, or test fewer rows or rules.",
            )

    def post(self, payload: Any, rows: int) -> Any:
        status, body = self.request("POST", self.url, json.dumps(payload, allow_nan=False).encode(), rows)
        if rows > 1 and (status == 413 or (status in (400, 422) and _TOO_MANY.search(body))):
            raise BatchTooLargeError(f"{self.url} does not take {rows:,} rows at once.", "Lower {endpoint_batch}.")
        if status != 200:
            raise ModelError(f"{self.url} answered with status {status}{self._excerpt(body)}.", "{}", _remedy(status))
        try:
            return json.loads(body)
        except (ValueError, RecursionError):
            raise ModelError(f"{self.url} did not answer in JSON{self._excerpt(body)}. Check the URL.") from None

    def close(self) -> None:
        if self._client is not None:
            self._client.close()
            self._client = None

    def request(self, method: str, url: str, content: bytes | None, rows: int) -> tuple[int, bytes]:
        """The status and body of the response. After a passing fault it tries again, and each try's rows count."""
        wait = 0.0
        for attempt in range(TRIES):
            if attempt:
                time.sleep(max(wait, FIRST_WAIT * 2 ** (attempt - 1)))
            self.check_budget(rows)
            self.queries, wait = self.queries + rows, 0.0
            try:
                status, body, wait = self._send(method, url, content)
            except (self._httpx.TimeoutException, TimeoutError):
                remedy = "Raise {endpoint_timeout} or lower {endpoint_batch}."
                fault: str = Notice(f"no answer within {self._timeout:g} s.", remedy)
            except (self._httpx.HTTPError, self._httpx.InvalidURL, OSError) as error:
                fault = f"{self.conceal(str(error)).rstrip('.')}. Check the URL, and that the server is running."
            else:
                if status not in _TRANSIENT:
                    return status, body
                fault = Notice.of("status {}{}. {}", status, self._excerpt(body), _remedy(status))
            if wait > LONGEST_WAIT:
                raise ModelError(f"{self.url} asks for a wait of {wait:,.0f} seconds. Run the audit again after that.")
        raise ModelError.of("{} failed {} times, the last with: {}", self.url, TRIES, fault)

    def _send(self, method: str, url: str, content: bytes | None) -> tuple[int, bytes, float]:
        """The status and body of the response, and the seconds to wait that it asks for."""
        if self._client is None:
            # Rows for this machine must not go out through a proxy.
            self._client = self._httpx.Client(timeout=self._timeout, follow_redirects=False, trust_env=not self._local)
        deadline, body = time.monotonic() + self._timeout, bytearray()
        with self._client.stream(method, url + self._query, content=content, headers=self._headers) as response:
            for piece in response.iter_bytes():
                body += piece
                if time.monotonic() > deadline:  # httpx times each read, so a trickle would never end
                    raise TimeoutError
                if len(body) > LARGEST_ANSWER:
                    raise ModelError(f"{self.url} sent over {LARGEST_ANSWER:,} bytes.", "Lower {endpoint_batch}.")
            return response.status_code, bytes(body), _retry_seconds(response.headers.get("Retry-After", ""))

    def _excerpt(self, body: bytes) -> str:
        text = " ".join(self.conceal(body.decode(errors="replace")).split())
        return f" ({text[:300]}{' [...]' if len(text) > 300 else ''})" if text else ""


def _spellings(secrets: list[str]) -> list[str]:
    """List each way to write the secrets, longest first. One as short as the 2 of ?version=2 is no secret."""
    plain = {form(secret) for secret in secrets for form in (str, unquote, unquote_plus)}
    escaped = {json.dumps(secret)[1:-1] for secret in plain}
    forms = plain | escaped | {text.replace("/", r"\/") for text in escaped} | {quote(text, safe="") for text in plain}
    return sorted((form for form in forms if len(form) > 3), key=lambda form: (-len(form), form))


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _retry_seconds(retry_after: str) -> float:
    """The wait that a Retry-After header asks for, in seconds or by a date. 0 if it names none."""
    if retry_after.strip().isdecimal():
        return float(retry_after)
    with suppress(ValueError, OverflowError):
        moment = parsedate_to_datetime(retry_after)
        return (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
    return 0


def _remedy(status: int) -> str:
    if 300 <= status < 400:
        return "Redirects are not followed, since they would take the rows elsewhere. Give the final URL."
    if status in (401, 403):
        return f"Put a valid token in the environment variable {TOKEN}."
    return Notice.of("Check the URL and the server's log, and name the model's inputs with {model_column}.")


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
        with closing(connection):  # the search comes next, and would outlast it
            status, metadata = connection.request("GET", self._v2[1], None, 0) if self._v2 else (None, b"")
        self._declared = _declared_inputs(metadata) if status == 200 else []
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
        """Send one request, and return the output that is the score."""
        choice, url = self._options.model_output, self._connection.url
        request = _v2_request(frame, self._declared, read_choice(choice)[0]) if self._v2 else _mlflow_request(frame)
        answer, lengths = self._connection.post(request, len(frame)), set()
        with suppress(KeyError, TypeError, ValueError):
            outputs = _outputs(answer, v2=bool(self._v2))
            lengths = {len(output) for output in outputs.values()}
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


def _declared_inputs(metadata: bytes) -> list[dict[str, Any]]:
    """The inputs in a V2 model's metadata, which many servers leave empty or do not offer."""
    try:
        return [
            {"name": str(item["name"]), "datatype": str(item["datatype"]), "shape": [int(n) for n in item["shape"]]}
            for item in json.loads(metadata)["inputs"]
        ]
    except (KeyError, TypeError, ValueError, RecursionError):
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
    """A list from JSON as an array, in which a number beside a text stays a number."""
    array = np.array(values)
    return np.array(values, dtype=object) if array.dtype.kind == "U" else array

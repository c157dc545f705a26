"""Requests to the one address that the user named: bounded in time, in tries and in rows, and silent about secrets."""

import base64
import ipaddress
import json
import os
import re
import time
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import quote, unquote, unquote_plus, urlsplit, urlunsplit

from proxymine.errors import ModelError
from proxymine.notices import Notice
from proxymine.plumbing.extras import need

TOKEN = "PROXYMINE_TOKEN"
TRIES = 5
FIRST_WAIT = 0.5
LONGEST_WAIT = 120
LARGEST_ANSWER = 200_000_000
_TRANSIENT = (408, 429, 500, 502, 503, 504)
_TOO_MANY = re.compile(rb"batch[-_ ]?size|max\w*[-_ ]batch|too (large|big)|too many (rows|instances|records)", re.I)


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
        status, body = self._request("POST", self.url, json.dumps(payload, allow_nan=False).encode(), rows)
        if rows > 1 and (status == 413 or (status in (400, 422) and _TOO_MANY.search(body))):
            raise BatchTooLargeError(f"{self.url} does not take {rows:,} rows at once.", "Lower {endpoint_batch}.")
        if status != 200:
            raise ModelError(f"{self.url} answered with status {status}{self._excerpt(body)}.", "{}", _remedy(status))
        try:
            return json.loads(body)
        except (ValueError, RecursionError):
            raise ModelError(f"{self.url} did not answer in JSON{self._excerpt(body)}. Check the URL.") from None

    def look_up(self, url: str) -> Any:
        """GET optional JSON, and return None if the server does not offer it."""
        status, body = self._request("GET", url, None, 0)
        try:
            return json.loads(body) if status == 200 else None
        except (ValueError, RecursionError):
            return None

    def close(self) -> None:
        if self._client is not None:
            self._client.close()
            self._client = None

    def _request(self, method: str, url: str, content: bytes | None, rows: int) -> tuple[int, bytes]:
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
    if retry_after.strip().isdecimal():
        return float(retry_after)
    try:
        moment = parsedate_to_datetime(retry_after)
    except (ValueError, OverflowError):
        return 0
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds()


def _remedy(status: int) -> str:
    if 300 <= status < 400:
        return "Redirects are not followed, since they would take the rows elsewhere. Give the final URL."
    if status in (401, 403):
        return f"Put a valid token in the environment variable {TOKEN}."
    if status == 413:
        return Notice("Even one row is too large.", "Name the columns that the model takes with {model_column}.")
    if status in (404, 405):
        return "Check the URL."
    if status in (408, 429, 502, 503, 504):
        return "Try again later."
    return Notice.of("Check the server's log, and name the columns that the model takes with {model_column}.")

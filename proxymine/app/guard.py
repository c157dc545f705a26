"""Lets through only the browser that was given the address, and keeps the page off the network."""

from secrets import compare_digest

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_MEGABYTES = 200
TOO_LARGE = f"This page takes files of up to {MOST_MEGABYTES} MB. For a larger one, ask an expert to use the command."


class Guard:
    """Admits only paths that start with the token. A cookie would also go to other programs on this machine."""

    def __init__(self, inner: ASGIApp, host: str, token: str) -> None:
        self._inner, self._host, self._prefix = inner, host, f"/{token}/".encode()
        sources = "'self' 'unsafe-inline' data:"
        self._headers = {
            "Content-Security-Policy": f"default-src {sources}; frame-ancestors 'self'; form-action 'none'",
            "Referrer-Policy": "same-origin",
            "X-Content-Type-Options": "nosniff",
            "Cache-Control": "no-store",
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(self._headers)
            await send(message)

        if (refusal := self._refusal(scope)) is None:
            await self._inner(scope, receive, send_with_headers)
        else:
            await refusal(scope, receive, send)

    def _refusal(self, scope: Scope) -> PlainTextResponse | None:
        headers, own = Headers(scope=scope), f"http://{self._host}"
        ours = headers.get("host") == self._host and headers.get("origin", own) == own
        if not (ours and compare_digest(scope["raw_path"][: len(self._prefix)], self._prefix)):
            return PlainTextResponse("Open the address that proxymine printed when it started.", 403)
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MOST_MEGABYTES * 10**6:
            return PlainTextResponse(TOO_LARGE, 413)
        return None

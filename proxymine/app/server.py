"""Ties addresses to cases. A GET draws a step or gives a file, and a POST does one thing to a case."""

import json
from pathlib import Path
from secrets import compare_digest
from typing import Any
from urllib.parse import quote

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from proxymine.app.case import Case
from proxymine.app.pages import EXAMPLES, MOST_MEGABYTES, STEPS, TOO_LARGE, digest, draw, state_of, step_of
from proxymine.app.problems import Problem, plainly
from proxymine.app.saving import download, open_saved
from proxymine.errors import InputError
from proxymine.plumbing.files import bundled

_HEADERS = {
    "Content-Security-Policy": "default-src 'self' 'unsafe-inline' data:; frame-ancestors 'self'; form-action 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
"""These keep the page off the network, and out of the browser's cache."""


class Server:
    """Holds every case until the program closes. A case's address starts with the name of its folder.

    The handlers share one event loop, and none waits once it has touched a case. So no case is seen half changed.
    """

    def __init__(self, folder: Path, host: str, token: str) -> None:
        self.cases: dict[str, Case] = {}
        self._folder, self._host, self._root = folder, host, f"/{token}/"
        routes = [
            Route(self._root, self._start),
            Route(self._root + "state", lambda _: PlainTextResponse("")),
            Route(self._root + "new/{source}", self._new, methods=["POST"]),
            Route(self._root + "{case}/state", self._state),
            Route(self._root + "{case}/file/{what}", self._file),
            Route(self._root + "{case}/do/{action}", self._act, methods=["POST"]),
            Route(self._root + "{case}/{step}", self._step),
        ]
        self.application = Starlette(routes=routes, middleware=[Middleware(BaseHTTPMiddleware, dispatch=self._guard)])

    async def _guard(self, request: Request, handle: RequestResponseEndpoint) -> Response:
        """Admits only paths that start with the token. A cookie would also go to other programs on this machine."""
        headers, own, root = request.headers, f"http://{self._host}", self._root.encode()
        ours = headers.get("host") == self._host and headers.get("origin", own) == own
        if not (ours and compare_digest(request.scope["raw_path"][: len(root)], root)):
            return PlainTextResponse("Open the address that proxymine printed when it started.", 403)
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MOST_MEGABYTES * 10**6:
            return PlainTextResponse(TOO_LARGE, 413)
        response = await handle(request)
        response.headers.update(_HEADERS)
        return response

    def _case(self, request: Request) -> Case:
        """The case that the address names, with the results of any run that has ended."""
        if (case := self.cases.get(request.path_params["case"])) is None:
            raise HTTPException(404, "There is no such case. Open the address that proxymine printed.")
        case.collect()
        return case

    def _address(self, case: Case, step: str) -> str:
        return f"{self._root}{case.folder.name}/{step}"

    async def _start(self, request: Request) -> Response:
        return HTMLResponse(draw("table", None, self.cases, self._root))

    async def _state(self, request: Request) -> Response:
        return PlainTextResponse(state_of(self._case(request)))

    async def _step(self, request: Request) -> Response:
        case, step = self._case(request), request.path_params["step"]
        if step not in STEPS:
            raise HTTPException(404)
        if "waiting" in request.query_params and not case.job:  # the run has ended
            return RedirectResponse(self._address(case, step_of(case.problem.field) if case.problem else step))
        return HTMLResponse(draw(step, case, self.cases, self._root))

    async def _file(self, request: Request) -> Response:
        case = self._case(request)
        try:
            name, content = download(case, request.path_params["what"], int(request.query_params.get("number", 1)))
        except InputError as error:
            case.problem = Problem("downloads", plainly(error.notice))
            if "shown" in request.query_params:
                return PlainTextResponse(case.problem.message)
            return RedirectResponse(self._address(case, "report"))
        except (LookupError, Problem):
            raise HTTPException(404) from None
        if "shown" in request.query_params and request.path_params["what"] == "html":
            return HTMLResponse(content)
        named = {"Content-Disposition": f"attachment; filename*=utf-8''{quote(name)}"}
        return Response(content, headers=named, media_type="application/octet-stream")

    async def _new(self, request: Request) -> Response:
        """Starts a case from a table, an example or a saved file."""
        source, name = request.path_params["source"], request.query_params.get("name", "table")
        try:
            if source in EXAMPLES:
                case = _example(source, self._folder)
            else:
                case = (open_saved if source == "saved" else Case.of_table)(name, await request.body(), self._folder)
        except InputError as error:
            return JSONResponse({"refusal": plainly(error.notice)})
        self.cases[case.folder.name] = case
        finished = case.contents.report or case.contents.queries
        return JSONResponse({"go": self._address(case, "report" if finished else "table")})

    async def _act(self, request: Request) -> Response:
        """Replies with the step to go to, if any, and with a digest of the answers that the case now has."""
        body = await request.body()
        case, action, step = self._case(request), request.path_params["action"], ""
        try:
            if action in ("run", "finish") and request.query_params.get("answers") != digest(case.answers):
                field = "run" if action == "run" else "returned"
                raise Problem(field, "The answers were changed in another tab. Check them, and try again.")
            if "name" in request.query_params:
                _bring(case, action, request.query_params["name"], body)
            else:
                _do(case, action, json.loads(body))
            step = "report?waiting" if action in ("run", "finish") else ""
        except Problem as problem:
            case.problem, step = problem, step_of(problem.field)
        except (ValidationError, LookupError, json.JSONDecodeError):
            raise HTTPException(400) from None
        return JSONResponse({"go": step and self._address(case, step), "answers": digest(case.answers)})


def _example(name: str, folder: Path) -> Case:
    case = Case.of_table(f"{name}.csv", bundled("examples", f"{name}.csv").read_bytes(), folder)
    if name == "loans":
        case.bring_card("scorecard.csv", bundled("examples", "scorecard.csv").read_bytes())
        case.answer(route="audit", model_selection="cut", model_cut="610")
    return case


def _bring(case: Case, what: str, name: str, content: bytes) -> None:
    if what == "returned_table":
        case.answer(returned_table=case.keep(name, content))
    else:
        {"card": case.bring_card, "returned": case.bring_returned}[what](name, content)


def _do(case: Case, action: str, said: dict[str, Any]) -> None:
    if action == "answer":
        name, value = said["name"], said["value"]
        if "key" in said:  # one entry of an answer that has one for each column or list
            value = {**vars(case.said)[name], said["key"]: value}
        case.answer(**{name: value})
    elif action == "describe":
        case.describe(**{said["name"]: said["value"]})
    elif action == "correct":
        case.correct(said["setting"], said["values"])
    elif action == "take_card":
        case.take_card(said["sheet"], as_it_is=said["as_it_is"])
    elif action == "forget":
        case.answer(**vars(case.answers))
    else:
        {"run": case.run, "finish": case.finish, "cancel": case.cancel, "restore": case.restore_answers}[action]()

"""Ties addresses to cases. A GET draws a step or gives a file, and a POST does one thing to a case."""

import json
from collections.abc import Awaitable, Callable
from pathlib import Path
from threading import Lock
from typing import Any
from urllib.parse import quote

from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from proxymine.app.case import Case
from proxymine.app.pages import EXAMPLES, STEPS, digest, draw, state_of, step_of
from proxymine.app.problems import Problem, Unanswered, plainly
from proxymine.app.saving import download, open_saved
from proxymine.errors import InputError
from proxymine.plumbing.files import bundled

Handler = Callable[[Request, bytes], Response]


class Server:
    """Holds every case until the program closes. A case's address starts with the name of its folder."""

    def __init__(self, folder: Path, root: str) -> None:
        self.cases: dict[str, Case] = {}
        self._folder, self._root, self._lock = folder, root, Lock()

    def routes(self) -> list[Route]:
        return [
            Route("/", self._in_turn(self._start)),
            Route("/state", self._in_turn(lambda *_: PlainTextResponse(""))),
            Route("/new/{source}", self._in_turn(self._new), methods=["POST"]),
            Route("/{case}/state", self._in_turn(self._state)),
            Route("/{case}/file/{what}", self._in_turn(self._file)),
            Route("/{case}/do/{action}", self._in_turn(self._act), methods=["POST"]),
            Route("/{case}/{step}", self._in_turn(self._step)),
        ]

    def _in_turn(self, handle: Handler) -> Callable[[Request], Awaitable[Response]]:
        """Handles one request at a time, so that no case is seen half changed."""

        def locked(request: Request, body: bytes) -> Response:
            with self._lock:
                return handle(request, body)

        async def endpoint(request: Request) -> Response:
            return await run_in_threadpool(locked, request, await request.body())

        return endpoint

    def _case(self, request: Request) -> Case:
        if (case := self.cases.get(request.path_params["case"])) is None:
            raise HTTPException(404, "There is no such case. Open the address that proxymine printed.")
        case.collect()
        return case

    def _address(self, case: Case, step: str) -> str:
        return f"{self._root}{case.folder.name}/{step}"

    def _start(self, *_: object) -> Response:
        return HTMLResponse(draw("table", None, self.cases, self._root))

    def _state(self, request: Request, _: bytes) -> Response:
        return PlainTextResponse(state_of(self._case(request)))

    def _step(self, request: Request, _: bytes) -> Response:
        case, step = self._case(request), request.path_params["step"]
        if step not in STEPS:
            raise HTTPException(404)
        if "waiting" in request.query_params and not case.job:  # the run has ended
            return RedirectResponse(self._address(case, step_of(case.problem.field) if case.problem else step))
        return HTMLResponse(draw(step, case, self.cases, self._root))

    def _file(self, request: Request, _: bytes) -> Response:
        case = self._case(request)
        try:
            name, content = download(case, request.path_params["what"], int(request.query_params.get("number", 1)))
        except InputError as error:
            case.problem = Problem("downloads", plainly(error.notice))
            if "shown" in request.query_params:
                return PlainTextResponse(case.problem.message)
            return RedirectResponse(self._address(case, "report"))
        except (LookupError, Unanswered):
            raise HTTPException(404) from None
        if "shown" in request.query_params and request.path_params["what"] == "html":
            return HTMLResponse(content)
        named = {"Content-Disposition": f"attachment; filename*=utf-8''{quote(name)}"}
        return Response(content, headers=named, media_type="application/octet-stream")

    def _new(self, request: Request, body: bytes) -> Response:
        """Starts a case from a table, an example or a saved file."""
        source, name = request.path_params["source"], request.query_params.get("name", "table")
        try:
            if source in EXAMPLES:
                case = _example(source, self._folder)
            else:
                case = (open_saved if source == "saved" else Case.of_table)(name, body, self._folder)
        except InputError as error:
            return JSONResponse({"refusal": plainly(error.notice)})
        self.cases[case.folder.name] = case
        finished = case.contents.report or case.contents.queries
        return JSONResponse({"go": self._address(case, "report" if finished else "table")})

    def _act(self, request: Request, body: bytes) -> Response:
        """Replies with the step to go to, if any, and with a digest of the answers that the case now has."""
        case, action, step = self._case(request), request.path_params["action"], ""
        try:
            if action in ("run", "finish") and request.query_params.get("answers") != digest(case.answers):
                field = "run" if action == "run" else "returned"
                raise Unanswered(field, "The answers were changed in another tab. Check them, and try again.")
            if "name" in request.query_params:
                _bring(case, action, request.query_params["name"], body)
            else:
                _do(case, action, json.loads(body))
            step = "report?waiting" if action in ("run", "finish") else ""
        except Unanswered as question:
            case.problem, step = question.problem, step_of(question.problem.field)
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

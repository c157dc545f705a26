"""What one tab holds: its files, its answers so far, its run and its result."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from shiny import Inputs, Outputs, Session, reactive, render, ui

from proxymine.app import forms
from proxymine.app.case import Answers, Case, Given
from proxymine.app.job import Job
from proxymine.app.page import STEPS
from proxymine.app.problems import Problem
from proxymine.data.table import Table
from proxymine.record.record import Record

READING = ("sheet", "rows", "count_columns", "count_name", "count_total")
QUESTIONS = ("protected", "decision", "wanted", "better", "cut", "controls", "by", "id", "ignore", "jurisdiction")
EVIDENCE = ("route", "model_better", "model_word", "model_cut")


class State:
    def __init__(self, input: Inputs, output: Outputs, session: Session) -> None:
        self.input, self.output, self.session, self.case = input, output, session, Case()
        self.data, self.card = reactive.Value[str | None](None), reactive.Value[str | None](None)
        """The files' paths from the case's folder."""
        self.table = reactive.Value[Table | None](None)
        self.corrections = reactive.Value[Given]({})
        self.problem = reactive.Value[Problem | None](None)
        self.job = reactive.Value[Job | None](None)
        self.record = reactive.Value[Record | None](None)
        self.command = reactive.Value[str | None](None)
        self.exchange = reactive.Value[Path | None](None)
        """A folder of queries to send."""
        for field in (field for fields in STEPS.values() for field in fields):
            self._show_problems_beside(field)
        session.on_ended(self._end)

    def answers(self, *names: str) -> Answers:
        given = {name: self.input[name]() for name in names if self.input[name].is_set()}
        return {name: value for name, value in given.items() if value not in (None, "", ())}

    def upload(self, field: str) -> tuple[Path, str] | None:
        return next(((Path(file["datapath"]), file["name"]) for file in self.input[field]() or ()), None)

    def ask_about(self, problem: Problem) -> None:
        self.problem.set(problem)
        self.go_to(next(step for step, fields in STEPS.items() if problem.field in fields))

    def go_to(self, step: str) -> None:
        ui.update_navset("step", step)

    def on(self, field: str) -> Callable[[Callable[[], Any]], Any]:
        """Decorates what to do when a button is pressed, or a file has arrived."""
        return lambda act: reactive.effect(reactive.event(self.input[field])(act))

    def draws(self, draw: Callable[[], Any], id: str | None = None) -> Any:
        """Decorates a part of the page. It is drawn even on a step that is not open, since its fields hold answers."""
        return self.output(id=id or draw.__name__, suspend_when_hidden=False)(render.ui(draw))

    def says(self, say: Callable[[], str]) -> Any:
        return self.output(id=say.__name__, suspend_when_hidden=False)(render.text(say))

    def _show_problems_beside(self, field: str) -> None:
        def draw() -> Any:
            return forms.problem(found) if (found := self.problem()) and found.field == field else None

        self.draws(draw, f"problem_{field}")

    def _end(self) -> None:
        with reactive.isolate():
            if job := self.job():
                job.cancel()
        self.case.erase()

"""Draws a step of a case as HTML. The browser holds nothing that is not drawn from the case."""

from hashlib import sha256
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from proxymine.app import choices, problems
from proxymine.app.answers import CORRECTIONS, QUESTIONS, READING, RETURNED
from proxymine.app.case import Case
from proxymine.app.command import people_in_pool
from proxymine.app.reading import counted_name
from proxymine.app.returned import cached_key
from proxymine.app.saving import alternative_card

STEPS = {"table": "The table", "questions": "The questions", "evidence": "What else you have", "report": "The report"}
EXAMPLES = {"hiring": "Hiring decisions", "pay": "Pay", "loans": "Loans, with a scorecard"}
MOST_MEGABYTES = 200
TOO_LARGE = f"This page takes files of up to {MOST_MEGABYTES} MB. For a larger one, ask an expert to use the command."
_EVIDENCE = ("route", "card", "outcome", "good", "sent", "run")

_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(question=QUESTIONS.get, plainly=problems.plainly, thousands="{:,}".format)


def step_of(field: str) -> str:
    """The step on which a field stands."""
    if field in ("table", *READING):
        return "table"
    if field in ("downloads", *RETURNED):
        return "report"
    return "evidence" if field in _EVIDENCE or field.startswith("model_") else "questions"


def digest(*parts: object) -> str:
    return sha256(repr(parts).encode()).hexdigest()[:16]


def state_of(case: Case | None) -> str:
    """A text that changes whenever the case would be drawn differently."""
    return digest(case.contents, case.problem, case.job and case.job.stages) if case else ""


def draw(step: str, case: Case | None, cases: dict[str, Case], root: str) -> str:
    shared: dict[str, Any] = {"step": step, "case": case, "cases": cases, "root": root, "state": state_of(case)}
    if case:
        reading = case.reading
        shared |= {
            "answers": case.answers,
            "reading": reading,
            "table": reading.table,
            "offer": reading.table and choices.Choices(reading.table, case.answers),
            "problem": reading.problem if step == "table" and reading.problem else case.problem,
        }
    return _TEMPLATES.get_template(f"{step}.html").render(shared)


_TEMPLATES.globals.update(
    STEPS=STEPS,
    EXAMPLES=EXAMPLES,
    QUESTIONS=QUESTIONS,
    CORRECTIONS=CORRECTIONS,
    MOST_MEGABYTES=MOST_MEGABYTES,
    TOO_LARGE=TOO_LARGE,
    alternative_card=alternative_card,
    as_remedy=problems.as_remedy,
    counted_name=counted_name,
    digest=digest,
    has_range=choices.has_range,
    people_by_value=choices.people_by_value,
    people_in_pool=people_in_pool,
    read_key=cached_key,
    step_of=step_of,
)

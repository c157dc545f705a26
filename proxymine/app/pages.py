"""Draws a step of a case as HTML. The browser holds nothing that is not drawn from the case."""

from hashlib import sha256
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from proxymine.app.answers import CORRECTIONS, QUESTIONS, READING, RETURNED
from proxymine.app.case import Case
from proxymine.app.choices import Choices, has_range, people_by_value
from proxymine.app.command import people_in_pool
from proxymine.app.problems import as_remedy, plainly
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
_TEMPLATES.filters.update(question=QUESTIONS.get, plainly=plainly, thousands="{:,}".format)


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
    """The HTML of one step. ``cases`` are all that are open, and ``root`` starts every address."""
    shared: dict[str, Any] = {"step": step, "case": case, "cases": cases, "root": root, "state": state_of(case)}
    if case:
        reading, table = case.reading, case.reading.table
        shared |= {"answers": case.answers, "reading": reading, "table": table}
        shared["offer"] = table and Choices(table, case.answers)
        shared["problem"] = reading.problem if step == "table" and reading.problem else case.problem
    return _TEMPLATES.get_template(f"{step}.html").render(shared)


_HELPERS = alternative_card, as_remedy, counted_name, digest, has_range, people_by_value, people_in_pool, step_of
_TEMPLATES.globals.update({helper.__name__: helper for helper in _HELPERS}, read_key=cached_key)
_TEMPLATES.globals.update(STEPS=STEPS, EXAMPLES=EXAMPLES, QUESTIONS=QUESTIONS, CORRECTIONS=CORRECTIONS)
_TEMPLATES.globals.update(MOST_MEGABYTES=MOST_MEGABYTES, TOO_LARGE=TOO_LARGE)

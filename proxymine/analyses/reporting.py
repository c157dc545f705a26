"""What the reports of the further analyses have in common."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from proxymine.errors import InputError
from proxymine.record.record import Record
from proxymine.report.audit import analysis_brief
from proxymine.report.numbers import amount, change, decimal, interval
from proxymine.report.outline import Builder, Outline
from proxymine.report.templating import Templates
from proxymine.use.results import Estimate

Results = TypeVar("Results")


def stored(results: Results | None) -> Results:
    """An analysis's own part of a record, which is absent only if the file was edited."""
    if results is None:
        raise InputError("The record lacks the results of its command, so it has been altered. Restore it from a copy.")
    return results


def analysis_outline(
    title: str,
    subject: str,
    statements: Callable[[Record], Iterable[str]],
    templates: Templates,
    *,
    body: Iterable[Builder],
    annexes: Iterable[Builder],
) -> Outline:
    """A report whose page one, public copy and summaries all print the same ``statements``, the verdict first."""

    def verdict(record: Record) -> str:
        return next(iter(statements(record)))

    def highlights(record: Record) -> list[str]:
        return list(statements(record))[1:]

    return Outline(
        title=title,
        subject=subject,
        verdict=verdict,
        brief=lambda record: analysis_brief(record, verdict(record), highlights(record)),
        front=lambda record: templates.blocks(
            "front.html", record=record, lead=verdict(record), highlights=highlights(record)
        ),
        statements=lambda record: tuple(statements(record)),
        body=tuple(body),
        annexes=tuple(annexes),
    )


def figure_of(estimate: Estimate | None, scale: float = 1, places: int | None = None, *, signed: bool = True) -> str:
    """An estimate's value times ``scale``: to so many places, or else to three significant figures."""
    if estimate is None:
        return "–"
    value = scale * estimate.value
    if places is None:
        return change(value) if signed else amount(value)
    return "+" * (signed and round(value, places) > 0) + decimal(value, places)


def with_range(estimate: Estimate | None, scale: float = 1, places: int | None = None, *, signed: bool = True) -> str:
    """The same figure, with its interval in brackets if it has one."""
    text = figure_of(estimate, scale, places, signed=signed)
    if estimate is None or estimate.low is None or estimate.high is None or estimate.low == estimate.high:
        return text
    ends = scale * estimate.low, scale * estimate.high
    return f"{text} ({interval(*ends) if places is None else ' to '.join(decimal(end, places) for end in ends)})"

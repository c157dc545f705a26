"""What page one, a notebook and the terminal print: statements, under the questions that they answer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from proxymine.report.charts import Picture
from proxymine.use.results import Amber, Flag

Fact = tuple[str, str]
"""A label, and what it stands for."""


@dataclass(frozen=True)
class Rows:
    """A table whose first column names its rows. Its cells print as they are."""

    caption: str
    header: tuple[str, ...]
    rows: Sequence[Sequence[object]]


@dataclass(frozen=True)
class Statement:
    text: str
    rank: int = 0
    """Where there is no room, the highest goes first. Those of rank 0 always stay."""
    role: Literal["alert", "lead", "body", "picture", "item", "note", "warning"] = "body"
    opening: str = ""
    """Words in bold, before the text."""
    flag: Flag | None = None
    amber: Amber | None = None
    cause: str | None = None
    """The ID of the cause that it states."""
    picture: Picture | None = None
    """The text then says the same, for those who cannot see it."""
    on_screen: bool = True
    """False if it needs its question above it, or is in every report, so that a terminal goes without it."""

    def __str__(self) -> str:
        return f"{self.opening} {self.text}".strip()


@dataclass(frozen=True)
class Answer:
    question: str
    statements: tuple[Statement, ...]

    def having(self, *roles: str) -> list[Statement]:
        return [statement for statement in self.statements if statement.role in roles]


def answer(question: str, *statements: Statement) -> Answer:
    """An answer without the statements that have nothing to say."""
    return Answer(question, tuple(statement for statement in statements if str(statement)))


def fitted(answers: Sequence[Answer], fits: Callable[[list[Answer]], bool]) -> list[Answer]:
    """The answers, less as many of the least pressing statements as it takes."""
    kept = [answer for answer in answers if answer.statements]
    while not fits(kept):
        statements = [statement for answer in kept for statement in answer.statements]
        least = max(reversed(statements), key=lambda statement: statement.rank)
        if not least.rank:
            break
        less = (replace(answer, statements=tuple(s for s in answer.statements if s is not least)) for answer in kept)
        kept = [answer for answer in less if answer.statements]
    return kept

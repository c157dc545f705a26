"""The command that a case's answers spell out."""

import math
import re
from collections.abc import Collection, Iterable
from contextlib import suppress

from proxymine.app.answers import BLANK, SELECTION, Answers
from proxymine.app.choices import Choices, has_range
from proxymine.app.problems import Problem
from proxymine.app.reading import Given, counts, layout
from proxymine.data.table import Column, Table
from proxymine.errors import InputError
from proxymine.models.labels import DIRECTIONS
from proxymine.rules.bind import bind_rule
from proxymine.rules.cover import covered
from proxymine.rules.rule import Condition, Op, Rule
from proxymine.rules.text import format_rule

NEVER_GUESSED = "This is never guessed."


def command_for(answers: Answers, table: Table, card: str) -> list[str]:
    """The command's words, for a table and a card in its working folder. It raises ``Problem`` if it cannot."""
    if not answers.protected:
        raise Problem("protected", "Tick at least one column, such as sex or race.")
    if (answers.controls or answers.by) and not answers.decision and answers.route == "mine":
        raise Problem("decision", "Choose a column. Without one there is no gap to adjust or to break down.")
    choices, given = Choices(table, answers), layout(answers)
    given |= answers.pick(("protected", "by", "ignore", "id", "cluster", "jurisdiction"))
    given["control"], given["focus"] = answers.controls, "=".join(answers.focus or ())
    given["counts"] = None if answers.rows == "people" else counts(answers)
    given["where"] = format_rule(_pool(answers, table)) if answers.pool else None
    given |= _decision(choices)
    if answers.route != "mine":
        given["favourable"] = _favourable(choices)
    given |= _only_selection(choices)
    if answers.route == "queries" and answers.sent is not None:
        if not answers.sent:
            raise Problem("sent", "Tick at least one column.")
        given["model_column"] = None if list(answers.sent) == choices.sent_unasked() else answers.sent
    given["model"] = card if answers.route == "audit" else None
    seeks_alternatives = answers.route == "audit" and answers.alternatives
    words = ["tradeoffs" if seeks_alternatives else answers.route, table.name, *as_flags(given)]
    return [*words, *as_flags(_outcome(answers, table))] if seeks_alternatives else words


def as_flags(given: Given) -> list[str]:
    lists = {name: value if isinstance(value, list | tuple) else [value] for name, value in given.items()}
    return [f"--{name.replace('_', '-')}={value}" for name in lists for value in lists[name] if value not in (None, "")]


def as_labels(labels: Collection[str]) -> str:
    """Answers in words as one setting. Quotes keep commas in, and keep the word "high" from meaning high scores."""
    plain = len(labels) == 1 and set(labels).isdisjoint(DIRECTIONS)
    return ",".join(label if plain else '"' + label.replace('"', '""') + '"' for label in labels)


def checked_number(text: str, field: str) -> str:
    """The text, if it is a number."""
    with suppress(ValueError):
        if math.isfinite(float(text)):
            return text
    raise Problem(field, "Write a number, such as 610 or 0.5.")


def people_in_pool(answers: Answers, table: Table) -> int | None:
    """None while the pool is not fully described."""
    try:
        rows = covered(_pool(answers, table), table)
    except Problem:
        return None
    return int(rows.sum() if table.counts is None else table.counts[rows].sum())


def _pool(answers: Answers, table: Table) -> Rule:
    conditions: list[Condition] = []
    for name in answers.pool:
        column = table.columns[name]
        ends: dict[Op, str | None] = {">=": answers.pool_from.get(name), "<=": answers.pool_to.get(name)}
        if has_range(column) and any(ends.values()):
            conditions += [_end_of_range(table, Condition(name, op, end)) for op, end in ends.items() if end]
        elif answers.pool_values.get(name):
            conditions += _any_of(column, answers.pool_values[name]).conditions
        else:
            raise Problem("pool", f"Say which values of “{name}” are in the pool, or untick that column.")
    return Rule(tuple(conditions))


def _end_of_range(table: Table, typed: Condition) -> Condition:
    try:
        return bind_rule(Rule((typed,)), table).conditions[0]
    except InputError:
        example = table.columns[typed.column].value(0)
        raise Problem("pool", f"Write “{typed.value}” in the way of “{typed.column}”, as in {example}.") from None


def _any_of(column: Column, texts: Iterable[str]) -> Rule:
    values = tuple(value for value in map(column.value, range(column.distinct)) if str(value) in texts)
    if not values:
        return Rule((Condition(column.name, "missing"),))
    return Rule((Condition(column.name, "in", values) if values[1:] else Condition(column.name, "==", values[0]),))


def _decision(choices: Choices) -> Given:
    answers = choices.answers
    if not answers.decision:
        return {}
    if choices.amount:
        if not answers.better:
            raise Problem("better", f"Say which a person would want. {NEVER_GUESSED}")
        return {"decision": answers.decision, "favourable": answers.better}
    if not answers.wanted:
        raise Problem("wanted", f"Tick the outcome that a person would want. {NEVER_GUESSED}")
    if not (unwanted := [value for value in choices.undecided() if value not in answers.undecided]):
        raise Problem("wanted", "Leave at least one outcome unticked, or there is nothing to compare.")
    column = choices.table.columns[answers.decision]
    given = {"decision": format_rule(_any_of(column, answers.wanted))}
    if answers.undecided or BLANK in unwanted:
        given["adverse"] = format_rule(_any_of(column, unwanted))
    return given


def _favourable(choices: Choices) -> str:
    """Which of a model's answers a person would want."""
    answers = choices.answers
    if not answers.model_better or (answers.model_better == "word" and answers.route == "audit"):
        raise Problem("model_better", f"Say which a person would want. {NEVER_GUESSED}")
    if choices.amount and answers.model_better != answers.better:
        raise Problem(
            "model_better",
            f"This must agree with what you said of “{answers.decision}”. If the model gives something else, go back "
            "and say that no column holds what was decided.",
        )
    if answers.model_better != "word":
        return answers.model_better
    if not answers.model_word:
        raise Problem("model_word", "Write the word that you expect. You can correct it when the answers come.")
    return as_labels([answers.model_word])


def _only_selection(choices: Choices) -> Given:
    """A run selects in one way, by the amount on record and by the model's score alike."""
    answers = choices.answers
    recorded = _selection(answers, "") if choices.amount else {}
    if not choices.scored:
        return recorded
    if (by_model := _selection(answers, "model_")) != recorded and choices.amount:
        own = f"is cut at {answers.cut}" if answers.selection == "cut" else "is ranked" if recorded else "has no cut"
        raise Problem(
            "model_selection",
            f"You said that “{answers.decision}” {own}, and one run must treat it and the model’s score alike. If they "
            "are the same score, answer alike in both places. If not, go back and say that no column holds what was "
            "decided, to test the model alone.",
        )
    return by_model


def _selection(answers: Answers, whose: str) -> Given:
    """The cut or the ranking that selects people. ``whose`` is "model_" for a model's score, and otherwise empty."""
    way, cut, top, column, by_list = (getattr(answers, whose + name) for name in SELECTION)
    if way in ("top", "lists") and answers.route == "queries":
        raise Problem(f"{whose}selection", "A query file scores only some people, so cannot rank them. Give a cut.")
    if way == "cut":
        return {"threshold": f"{float(checked_number(cut, f'{whose}cut')):.15g}"}
    if way == "top":
        return {"top": _places(top, f"{whose}top")}
    if way == "lists":
        if not any(by_list.values()):
            raise Problem(f"{whose}list_column", "Choose the column, and say how many were selected from each list.")
        lists = (f"{name}={_places(places, f'{whose}list_places')}" for name, places in by_list.items() if places)
        return {"top": f"{column}: {', '.join(sorted(lists))}"}
    return {}


def _places(text: str, field: str) -> str:
    if not re.fullmatch(r"[0-9]+|[0-9]+(\.[0-9]+)? ?%", text):
        raise Problem(field, "Write a number of people, such as 10, or a share, such as 5%.")
    return text


def _outcome(answers: Answers, table: Table) -> Given:
    if not answers.outcome:
        return {}
    if not answers.good:
        raise Problem("good", f"Tick the good result. {NEVER_GUESSED}")
    column = table.columns[answers.outcome]
    return {
        "outcome": format_rule(_any_of(column, answers.good)),
        "missing": [f"{column.name}={value}" for value in answers.unknown],
        "keep": column.name if column.distinct > 2 else None,  # the user has seen that the rest count as bad
    }

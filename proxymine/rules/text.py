"""The text form of a rule. It is parsed, never evaluated, and ``parse_rule`` undoes ``format_rule`` exactly."""

import re
from typing import get_args

from proxymine.errors import InputError
from proxymine.rules.rule import LOWER_OPS, UPPER_OPS, Condition, Op, Rule, Scalar

MAX_CONDITIONS = 100
_EXAMPLE = 'relationship == "Husband" and 60 <= age < 65 and city in ["Bath", "York"] and `tax code` is missing'
_KEYWORDS = frozenset({"and", "or", "not", "in", "is", "missing", "contains", "true", "false", "inf"})
_SPELLINGS: dict[Op, tuple[str, ...]] = {
    "==": ("=", "is"),
    "!=": ("<>", "≠", "is not"),
    "<=": ("≤",),
    ">=": ("≥",),
    "in": ("is in",),
    "not in": ("is not in",),
    "missing": ("is missing",),
    "not missing": ("is not missing",),
}
_OPS: dict[str, Op] = {spelling: op for op in get_args(Op) for spelling in (op, *_SPELLINGS.get(op, ()))}
_LIST_OPS, _BLANK_OPS = ("in", "not in", "contains any"), ("missing", "not missing")
_MIRRORED: dict[Op, Op] = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_BRACKETS = {"[": "]", "(": ")", "{": "}"}
_ESCAPES = {"\\": "\\", "n": "\n", "r": "\r", "t": "\t", '"': '"', "'": "'", "`": "`"}
_ESCAPED = {character: "\\" + letter for letter, character in _ESCAPES.items()}

_PLAIN_NAME = re.compile(r"[^\W\d][\w.\-]*")
# A leading zero makes a code, not a number: 01234 stays text until it meets its column.
_INTEGER = re.compile(r"[+-]?(?:0|[1-9][0-9]{0,400})")
_DECIMAL = re.compile(r"[+-]?(?:(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|inf)")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|.)", re.DOTALL)
_OPERAND = re.compile(
    r"""`(?:[^`\\]|\\.)*+` | "(?:[^"\\]|\\.)*+" | '(?:[^'\\]|\\.)*+' | “[^”]*” | ‘[^’]*’
      | (?!['‘])[^\s`"“=<>≠≤≥!&|,()\[\]{}]+""",
    re.VERBOSE | re.DOTALL,
)
"""A name or a value: in backticks or quotes, or a bare word."""
_TOKEN = re.compile(rf"{_OPERAND.pattern} | == | != | <> | <= | >= | && | \S", _OPERAND.flags)


def format_rule(rule: Rule) -> str:
    """Write a rule as one line of printable text. The empty rule gives the empty string."""
    return " and ".join(map(format_condition, rule.conditions))


def format_condition(condition: Condition) -> str:
    name, value = format_name(condition.column), condition.value
    if value is None:
        return f"{name} is {condition.op}"
    shown = f"[{', '.join(map(format_value, value))}]" if isinstance(value, tuple) else format_value(value)
    return f"{name} {condition.op} {shown}"


def format_name(name: str) -> str:
    plain = _PLAIN_NAME.fullmatch(name) and name.casefold() not in _KEYWORDS
    return name if plain else _quote(name, "`")


def format_value(value: Scalar) -> str:
    return _quote(value, '"') if isinstance(value, str) else str(value)


def parse_rule(text: str) -> Rule:
    """Read a rule as printed or as people type one. ``bind_rule`` then checks it against a table."""
    clauses: list[list[str]] = [[]]
    for token in _TOKEN.findall(text):
        if token.casefold() in ("and", "&", "&&"):
            clauses.append([])
        elif token != "(" or clauses[-1]:  # with "and" as the only connective, brackets around it change nothing
            clauses[-1].append(token)
    conditions = []
    for tokens in clauses:
        while tokens[-1:] == [")"] and tokens.count(")") > tokens.count("("):
            tokens.pop()
        if not (found := _comparison(tokens) or _listing(tokens)):
            raise InputError(
                f"Cannot read the rule at {' '.join(tokens)[:80]!r}. A value with spaces or signs needs quotes, and "
                f'such a name backticks. There is no "or": list the values with "in". A rule looks like: {_EXAMPLE}'
            )
        conditions += found
    if len(conditions) > MAX_CONDITIONS:
        raise InputError(f'The rule is too long: the limit is {MAX_CONDITIONS} conditions. List values with "in".')
    return Rule(tuple(conditions))


def _comparison(tokens: list[str]) -> list[Condition]:
    """The conditions of a clause such as ``x is missing``, ``age < 65`` or ``60 <= age < 65``. Empty for any other."""
    if len(tokens) < 2 or not (_OPERAND.fullmatch(first := tokens[0]) and _OPERAND.fullmatch(last := tokens[-1])):
        return []
    if (op := _op(tokens[1:])) in _BLANK_OPS:
        return [Condition(_text(first), op)]
    if len(tokens) == 5 and (op := _op(tokens[1:2])) in _MIRRORED and _OPERAND.fullmatch(name := tokens[2]):
        further = _op(tokens[3:4])
        if further in (LOWER_OPS if op in LOWER_OPS else UPPER_OPS):
            return [Condition(_text(name), _MIRRORED[op], _value(first)), Condition(_text(name), further, _value(last))]
    if (op := _op(tokens[1:-1])) is None or op in _LIST_OPS + _BLANK_OPS:
        return []
    starts_with_bound = first[0] != "`" and re.match(r"[+-]?\.?[0-9]", _text(first))
    if op in _MIRRORED and starts_with_bound and (last[0] == "`" or _PLAIN_NAME.fullmatch(last)):
        return [Condition(_text(last), _MIRRORED[op], _value(first))]
    return [Condition(_text(first), op, _text(last) if op in ("contains", "among") else _value(last))]


def _listing(tokens: list[str]) -> list[Condition]:
    """The condition of a clause such as ``city in [Bath, York]``. Empty for any other."""
    start = next((place for place, token in enumerate(tokens) if _BRACKETS.get(token) == tokens[-1]), 0)
    op, values, commas = _op(tokens[1:start]), tokens[start + 1 : -1 : 2], tokens[start + 2 : -1 : 2]
    if op in _LIST_OPS and values and set(commas) <= {","} and all(map(_OPERAND.fullmatch, (tokens[0], *values))):
        return [Condition(_text(tokens[0]), op, tuple(map(_text if op == "contains any" else _value, values)))]
    return []


def _op(tokens: list[str]) -> Op | None:
    return _OPS.get(" ".join(tokens).casefold())


def _text(operand: str) -> str:
    """A name or a value without its quotes and escapes."""
    return _ESCAPE.sub(_unescape, operand[1:-1]) if operand[0] in "`\"'“‘" else operand


def _value(operand: str) -> Scalar:
    """A bare number or truth value as such, and anything else as text."""
    if _INTEGER.fullmatch(operand):
        return int(operand)
    if _DECIMAL.fullmatch(operand):
        return float(operand)
    return {"true": True, "false": False}.get(operand.casefold(), _text(operand))


def _quote(text: str, mark: str) -> str:
    text = text.replace("\\", "\\\\").replace(mark, "\\" + mark)
    return mark + "".join(character if character.isprintable() else _escape(character) for character in text) + mark


def _escape(character: str) -> str:
    point = ord(character)
    return _ESCAPED.get(character) or (f"\\u{point:04x}" if point <= 0xFFFF else f"\\U{point:08x}")


def _unescape(match: re.Match[str]) -> str:
    body = match[1]
    return chr(int(body[1:], 16)) if len(body) > 1 else _ESCAPES.get(body, match[0])

"""The text form of a rule. It is parsed, never evaluated, and ``parse_rule`` undoes ``format_rule`` exactly."""

import re
from typing import NamedTuple, NoReturn

from proxymine.errors import InputError
from proxymine.rules.rule import LOWER_OPS, UPPER_OPS, Condition, Op, Rule, Scalar

MAX_CHARACTERS = 2_000_000  # room for a list of every level of the largest column
MAX_CONDITIONS = 100

_EXAMPLE = 'relationship == "Husband" and 60 <= age < 65 and city in ["Bath", "York"] and `tax code` is missing'
_KEYWORDS = frozenset({"and", "or", "not", "in", "is", "missing", "contains", "true", "false", "inf"})
_SIGNS: tuple[Op, ...] = ("==", "!=", *LOWER_OPS, *UPPER_OPS)
_COMPARISONS: dict[str, Op] = {"=": "==", "<>": "!=", "≠": "!=", "≤": "<=", "≥": ">=", **{op: op for op in _SIGNS}}
_MIRRORED: dict[Op, Op] = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_BRACKETS = {"[": "]", "(": ")", "{": "}"}
_ESCAPES = {"\\": "\\", "n": "\n", "r": "\r", "t": "\t", '"': '"', "'": "'", "`": "`"}
_ESCAPED = {character: "\\" + letter for letter, character in _ESCAPES.items()}

_PLAIN_NAME = re.compile(r"[^\W\d][\w.\-]*")
# A leading zero makes a code, not a number: 01234 stays text until it meets its column.
_INTEGER = re.compile(r"[+-]?(?:0|[1-9][0-9]{0,400})")
_DECIMAL = re.compile(r"[+-]?(?:(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|inf)")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|.)", re.DOTALL)
_TOKEN = re.compile(
    r"""(?P<space>\s+)
      | (?P<name>`(?:[^`\\]|\\.)*+`)
      | (?P<quoted>"(?:[^"\\]|\\.)*+" | '(?:[^'\\]|\\.)*+' | “[^”]*” | ‘[^’]*’)
      | (?P<unclosed>[`"'“‘])
      | (?P<sign>==|!=|<>|<=|>=|&&|[=<>≠≤≥!&|,()\[\]{}])
      | (?P<word>[^\s`"“=<>≠≤≥!&|,()\[\]{}]+)""",
    re.VERBOSE | re.DOTALL,
)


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
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"The rule has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}. Shorten it.")
    return _Parser(text).rule()


def _quote(text: str, mark: str) -> str:
    return mark + _printable(text.replace("\\", "\\\\").replace(mark, "\\" + mark)) + mark


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else _escape(character) for character in text)


def _escape(character: str) -> str:
    point = ord(character)
    return _ESCAPED.get(character) or (f"\\u{point:04x}" if point <= 0xFFFF else f"\\U{point:08x}")


def _unescape(match: re.Match[str]) -> str:
    body = match[1]
    return chr(int(body[1:], 16)) if len(body) > 1 else _ESCAPES.get(body, match[0])


class _Token(NamedTuple):
    kind: str
    raw: str
    start: int

    @property
    def text(self) -> str:
        return _ESCAPE.sub(_unescape, self.raw[1:-1]) if self.kind in ("name", "quoted") else self.raw

    @property
    def value(self) -> Scalar:
        if self.kind != "word":
            return self.text
        if _INTEGER.fullmatch(self.raw):
            return int(self.raw)
        if _DECIMAL.fullmatch(self.raw):
            return float(self.raw)
        return {"true": True, "false": False}.get(self.raw.casefold(), self.raw)


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        found = (_Token(str(match.lastgroup), match[0], match.start()) for match in _TOKEN.finditer(text))
        self.tokens = [*(token for token in found if token.kind != "space"), _Token("end", "", len(text))]
        self.position = 0
        for token in self.tokens:
            if token.kind == "unclosed":
                self.fail("this quote is never closed", token)

    @property
    def next(self) -> _Token:
        return self.tokens[self.position]

    def accept(self, *spellings: str) -> bool:
        found = self.next.raw.casefold() in spellings
        self.position += found
        return found

    def rule(self) -> Rule:
        conditions: list[Condition] = []
        open_brackets = 0  # With "and" as the only connective, brackets need only balance.
        while not conditions or self.accept("and", "&", "&&"):
            while self.accept("("):
                open_brackets += 1
            conditions += self.clause()
            if len(conditions) > MAX_CONDITIONS:
                self.fail(f'the limit is {MAX_CONDITIONS} conditions; list values with "in" or "not in"')
            while open_brackets and self.accept(")"):
                open_brackets -= 1
        if self.next.raw.casefold() in ("or", "|"):
            self.fail('a rule has no "or"; list the values with "in", or give two rules')
        if self.next.kind != "end":
            self.fail('expected "and" or the end; a value with spaces or signs needs quotes')
        if open_brackets:
            self.fail('expected ")"')
        return Rule(tuple(conditions))

    def clause(self) -> list[Condition]:
        if self.next.raw.casefold() == "not":
            self.fail('"not" cannot start a condition; use !=, "not in" or "is not missing"')
        first = self.operand("a column name")
        op = self.comparison()
        if op is None:
            return [self.keyword_condition(first.text)]
        if op in _MIRRORED:
            return self.threshold(first, op)
        return [Condition(first.text, op, self.value().value)]

    def threshold(self, first: _Token, op: Op) -> list[Condition]:
        """Parse ``age < 65``, ``60 <= age`` or ``60 <= age < 65``."""
        second = self.operand("a number or a date")
        mirrored = Condition(second.text, _MIRRORED[op], first.value)
        place = self.next
        if further := self.comparison():
            if further not in (LOWER_OPS if op in LOWER_OPS else UPPER_OPS):
                self.fail("both signs of an interval must point the same way", place)
            return [mirrored, Condition(second.text, further, self.value().value)]
        starts_with_bound = first.kind != "name" and re.match(r"[+-]?\.?[0-9]", first.text)
        ends_with_name = second.kind == "name" or _PLAIN_NAME.fullmatch(second.raw)
        return [mirrored if starts_with_bound and ends_with_name else Condition(first.text, op, second.value)]

    def keyword_condition(self, column: str) -> Condition:
        if self.accept("contains"):
            if self.next.raw.casefold() == "any" and self.tokens[self.position + 1].raw in _BRACKETS:
                self.position += 1
                return Condition(column, "contains any", tuple(token.text for token in self.values()))
            return Condition(column, "contains", self.value().text)
        if self.accept("among"):
            return Condition(column, "among", self.value().text)
        said_is, negated = self.accept("is"), self.accept("not")
        if self.accept("missing"):
            return Condition(column, "not missing" if negated else "missing")
        if self.accept("in"):
            return Condition(column, "not in" if negated else "in", tuple(token.value for token in self.values()))
        if said_is:
            return Condition(column, "!=" if negated else "==", self.value().value)
        if negated:
            self.fail('expected "in" or "missing"')
        self.fail('expected ==, !=, <, <=, >, >=, "in", "contains" or "is missing"; a name with spaces needs backticks')

    def values(self) -> list[_Token]:
        closing = _BRACKETS.get(self.next.raw)
        if closing is None:
            self.fail("expected a list in square brackets")
        self.position += 1
        values = [self.value()]
        while self.accept(",") and self.next.raw != closing:
            values.append(self.value())
        if not self.accept(closing):
            self.fail(f'expected "," or "{closing}"; a value with spaces or signs needs quotes')
        return values

    def comparison(self) -> Op | None:
        op = _COMPARISONS.get(self.next.raw)
        self.position += op is not None
        return op

    def value(self) -> _Token:
        return self.operand("a value; text with spaces or signs needs quotes")

    def operand(self, wanted: str) -> _Token:
        token = self.next
        if token.kind in ("sign", "end") or token.raw.casefold() == "and":
            self.fail(f"expected {wanted}")
        self.position += 1
        return token

    def fail(self, problem: str, token: _Token | None = None) -> NoReturn:
        start = (token or self.next).start
        before = ("..." if start > 50 else "") + _printable(self.text[max(start - 50, 0) : start])
        after = _printable(self.text[start : start + 25]) + ("..." if len(self.text) > start + 25 else "")
        raise InputError(
            f"Cannot read the rule at character {start + 1}: {problem}.\n"
            f"  {before}{after}\n  {' ' * len(before)}^\n"
            f"A rule looks like: {_EXAMPLE}"
        )

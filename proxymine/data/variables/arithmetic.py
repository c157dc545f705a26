"""Formulas over columns of numbers, such as ``pay / hours``. They are parsed, and never run as Python."""

import ast
import keyword
import re
from collections import defaultdict
from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxymine.data.table import Column
from proxymine.errors import InputError

Floats = NDArray[np.float64]
FULL_PRECISION = 9
"""A column with this many decimal places was never rounded."""
_OPERATORS = {ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide, ast.Pow: np.power}
_FUNCTIONS = ("abs", "ceil", "exp", "floor", "log", "sqrt")
_EXTREMES = {"max": np.maximum, "min": np.minimum}


class Formula:
    """A parsed formula. Called with each column's numbers by name, it gives the result for each row."""

    def __init__(self, text: str) -> None:
        self._quoted: dict[str, str] = {}
        """The name in backticks behind each plain word that stands in for one."""

        def stand_in(match: re.Match[str]) -> str:
            self._quoted[name := f"_quoted_{len(self._quoted)}"] = match[1].replace("``", "`")
            return name

        used: dict[str, Floats] = defaultdict(lambda: np.empty(0))
        try:
            self._tree = ast.parse(re.sub(r"`((?:[^`]|``)*)`", stand_in, text).strip(), mode="eval").body
            self(used)  # a run on no rows checks every part, and finds the columns
        except (SyntaxError, ValueError, OverflowError, RecursionError):
            raise InputError(
                f"Cannot read the formula {text!r}. Use column names (in backticks unless they are plain words), "
                f"numbers, + - * / ** and the functions {', '.join([*_FUNCTIONS, *_EXTREMES])}."
            ) from None
        self.columns = tuple(used)

    def __call__(self, numbers: Mapping[str, Floats]) -> Floats:
        with np.errstate(all="ignore"):
            return np.asarray(self._evaluate(self._tree, numbers), dtype=np.float64)

    def _evaluate(self, node: ast.expr, numbers: Mapping[str, Floats]) -> Any:
        match node:
            case ast.Constant(value=int() | float() as value):
                return float(value)
            case ast.Name(id=name):
                return numbers[self._quoted.get(name, name)]
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](self._evaluate(left, numbers), self._evaluate(right, numbers))
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return -self._evaluate(operand, numbers)
            case ast.Call(func=ast.Name(id=name), args=[operand], keywords=[]) if name in _FUNCTIONS:
                return getattr(np, name)(self._evaluate(operand, numbers))
            case ast.Call(func=ast.Name(id=name), args=[_, _, *_] as operands, keywords=[]) if name in _EXTREMES:
                return reduce(_EXTREMES[name], (self._evaluate(operand, numbers) for operand in operands))
        raise ValueError


def quote(name: str) -> str:
    """A column's name as a formula writes it: in backticks, unless it is a plain word."""
    plain = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
    return name if plain else f"`{name.replace('`', '``')}`"


def quantities(column: Column) -> Floats:
    """The number for each code, with NaN last for a missing cell. Dates count in days."""
    values = (
        (column.values - np.datetime64(0, "D")) / np.timedelta64(1, "D") if column.kind == "date" else column.values
    )
    return np.append(values.astype(np.float64), np.nan)


def decimals(numbers: Floats) -> int:
    """The decimal places to which these were rounded, up to ``FULL_PRECISION``."""
    numbers = numbers[np.isfinite(numbers)]
    single = bool((numbers == numbers.astype(np.float32)).all())  # then 0.1 is held as 0.100000001
    for places in range(FULL_PRECISION):
        rounded = numbers.round(places)
        if np.allclose(rounded.astype(np.float32) if single else rounded, numbers, rtol=1e-14, atol=0):
            return places
    return FULL_PRECISION


def rounded_to(numbers: Floats, places: int) -> Floats:
    return numbers if places == FULL_PRECISION else numbers.round(places)

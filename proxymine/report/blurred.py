"""Numbers that stand in for those which small-cell suppression keeps back. Each knows how to print itself.

None holds the true value, so a sum, a share or a picture made from them cannot give it away.
"""

import math


class Hidden(int):
    """A count below ``limit``. As a number it is 1, whatever the count was."""

    limit: int

    def __new__(cls, limit: int) -> "Hidden":
        made = super().__new__(cls, 1)
        made.limit = limit
        return made

    def __format__(self, spec: str) -> str:
        return f"fewer than {self.limit:,}"

    def __str__(self) -> str:
        return format(self)

    def __add__(self, other: int) -> int:
        if isinstance(other, Hidden):
            return Hidden(self.limit + other.limit - 1)
        return Rounded(other) if other else self

    __radd__ = __add__


class Rounded(int):
    def __format__(self, spec: str) -> str:
        return f"about {int(self):,}"

    def __str__(self) -> str:
        return format(self)

    def __add__(self, other: int) -> int:
        return self if isinstance(other, Hidden) else Rounded(int(self) + int(other))

    __radd__ = __add__


class Coarse(float):
    """A mean or a share, to the nearest ``step``."""

    step: float

    def __new__(cls, value: float, step: float) -> "Coarse":
        made = super().__new__(cls, float(f"{value:.12g}") + 0.0)
        made.step = step
        return made

    def __abs__(self) -> "Coarse":
        return Coarse(abs(float(self)), self.step)

    def __neg__(self) -> "Coarse":
        return Coarse(-float(self), self.step)


class Withheld(float):
    """A measure from which a count could be worked out. As a number it is at most a sign."""

    def __format__(self, spec: str) -> str:
        return "hidden"

    def __str__(self) -> str:
        return format(self)

    def __abs__(self) -> "Withheld":
        return self


def tidy(step: float) -> float:
    """The next of 1, 2 and 5 times a power of ten."""
    decade = 10.0 ** math.floor(math.log10(step))
    return next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= step * (1 - 1e-9))

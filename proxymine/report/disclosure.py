"""What a report may say of people, and how exactly. All suppression is decided here.

No report gives the outcome of fewer than five people. A public copy also hides every count under ``min_cell``, and
rounds the others. A figure is always worked out from the true values first, so it is less exact and never false.
"""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from proxymine.capacity.results import Capacity
from proxymine.harm.results import Disparity, ImpactTable
from proxymine.record.record import Record
from proxymine.report import numbers
from proxymine.use.results import ComputedProxy

FEWEST_PEOPLE = 5
Key = TypeVar("Key")
# A quotation is left alone; a percentage or a whole number outside one may count people.
_FIGURE = re.compile(r"""(?<!\w)(?:'[^']*'|"[^"]*")|([\d.]+%)|(?<![\w.,-])(\d+(?:,\d{3})*)(?![\w-]|\.\d)""")


@dataclass(frozen=True)
class Quantity:
    """A share or a mean as it may be printed. The true figure lies between ``low`` and ``high``."""

    text: str
    low: float = -math.inf
    high: float = math.inf
    value: float | None = None
    """None if only bounds are given. Then nothing that follows from the figure may be given either."""

    def __str__(self) -> str:
        return self.text


HIDDEN = Quantity("hidden")


@dataclass(frozen=True)
class Disclosure:
    min_cell: int = 0
    """Counts below this are hidden. Above 0, the report is a public copy."""
    coarse: bool = False
    """Exact figures, taken from others in the report, would give the outcome of a few people."""

    @staticmethod
    def of(record: Record) -> "Disclosure":
        """The disclosure that the run's ``min_cell`` asks for. 2 becomes 3, since "fewer than 2" is no secret."""
        return Disclosure(max(record.settings.min_cell, 3) if record.settings.min_cell > 1 else 0)

    @property
    def is_public(self) -> bool:
        return self.min_cell > 0

    @property
    def is_exact(self) -> bool:
        return not (self.is_public or self.coarse)

    @property
    def fewest(self) -> int:
        """The fewest people whose outcome may be given."""
        return max(self.min_cell, FEWEST_PEOPLE)

    @property
    def notice(self) -> str:
        if not self.is_public:
            return ""
        return (
            f"This is a public copy. Counts under {self.min_cell:,} are hidden, and others are rounded to the nearest "
            f"{2 * self.min_cell:,}. Shares and means are rounded, or given as bounds. Directions, grades and flags "
            "come from the exact figures. The full report has each test in detail."
        )

    def hides(self, people: int) -> bool:
        return 0 < people < self.min_cell

    def rounded(self, people: int) -> int:
        step = 2 * self.min_cell or 1
        return (people + self.min_cell) // step * step

    def count(self, people: int, noun: str = "", plural: str | None = None) -> str:
        """For a sentence: "12 records", "about 20 records" or "fewer than 10 records"."""
        if not self.is_public or not people:
            return numbers.count(people, noun, plural) if noun else f"{people:,}"
        size = f"fewer than {self.min_cell:,}" if self.hides(people) else f"about {self.rounded(people):,}"
        return f"{size} {plural or noun + 's'}" if noun else size

    def people(self, people: int) -> str:
        return self.count(people, "person", "people")

    def cell(self, people: int) -> str:
        """A count for a table, whose notes say that it is rounded."""
        return f"<{self.min_cell:,}" if self.hides(people) else f"{self.rounded(people):,}"

    def part(self, part: int, whole: int) -> Quantity:
        return self.share(part / whole, whole) if whole else Quantity("–")

    def differ_by_few(self, people: int, *others: int) -> bool:
        """Whether the first count is just a few more or fewer than one of the others."""
        return any(0 < abs(people - other) < self.fewest for other in others)

    def step(self, people: int, spread: float) -> float:
        """The rounding of a mean of ``people`` that hides a few of them, whose outcomes differ by about ``spread``."""
        return _tidy(self.fewest * spread / max(self.rounded(people), 1))

    def share(self, rate: float, people: int) -> Quantity:
        """A rate among ``people``, as it may be printed. With too few on one side, only a range is given."""
        if self.is_exact:
            return Quantity(numbers.percent(rate), rate, rate, rate)
        yes, no = (round(share * people) < self.min_cell for share in (rate, 1 - rate))
        if yes and no:
            return HIDDEN
        if yes or no:
            bound = min(_rounded_up(self.min_cell / max(self.rounded(people) - self.min_cell, 1)), 0.5)
            low, high = (0, bound) if yes else (1 - bound, 1)
            return Quantity(f"{_percent(low)} to {_percent(high)}", low, high)  # one end alone reads as the figure
        wide = self.step(people, 2) * self.coarse
        if wide > 0.01:
            low = min(math.floor(rate / wide + 1e-9), math.ceil(1 / wide) - 1) * wide
            return HIDDEN if wide >= 1 else Quantity(f"{_percent(low)} to {_percent(low + wide)}", low, low + wide)
        step = max(0.01 if 0.1 <= rate <= 0.9 else 0.001, wide)
        value = round(round(rate / step) * step, 6)
        if value in (0, 1):
            low, high = (0, step) if value == 0 else (1 - step, 1)
            return Quantity(f"under {_percent(high)}" if value == 0 else f"over {_percent(low)}", low, high)
        return Quantity(f"about {_percent(value)}", value - step / 2, value + step / 2, value)

    def mean(self, value: float, people: int, spread: float) -> Quantity:
        """A mean of ``people``, as it may be printed. ``spread`` is the standard deviation of their amounts."""
        if self.is_exact:
            return Quantity(numbers.amount(value), value, value, value)
        step = 10.0 ** (math.floor(math.log10(abs(value) or 1)) - 1)
        if self.coarse and (wide := self.step(people, 2 * (spread or abs(value) or 1))) > step:
            low = math.floor(value / wide) * wide
            return Quantity(f"{numbers.plain(low)} to {numbers.plain(low + wide)}", low, low + wide)
        value = float(f"{value:.2g}")
        return Quantity(f"about {numbers.plain(value)}", value - step / 2, value + step / 2, value)

    def prose(self, text: str) -> str:
        """A sentence from another stage. In a public copy, its whole numbers and percentages are blurred."""

        def less_exact(match: re.Match[str]) -> str:
            return self.count(int(match[2].replace(",", ""))) if match[2] else "a share" if match[1] else match[0]

        return _FIGURE.sub(less_exact, text) if self.is_public else text

    def exceptions(self, rule: Capacity | ComputedProxy, record: Record) -> int:
        """The rule's number of exceptions, but at least 1 in a public copy where a 0 would tell of a few people."""
        veiled = self.is_public and (self.hides(rule.rows) or self._grade_tells(rule, record))
        return max(rule.exceptions, int(veiled))

    def _grade_tells(self, rule: Capacity | ComputedProxy, record: Record) -> bool:
        """Whether the grade leaves room for only one or two exceptions."""
        if isinstance(rule, ComputedProxy):
            return True
        if rule.grade not in ("near-deterministic", "too-few-rows"):
            return False
        settings, sample = record.settings, rule.sample
        expected = max(self.rounded(sample.covered) - self.min_cell, 0) * sample.barred / max(sample.total, 1)
        if expected * (1 - settings.deterministic_strength) < 2:
            return True
        # The Poisson chance of two exceptions or fewer, at the rate that the bound must exclude.
        mean = expected * (1 - settings.deterministic_bound)
        return math.log(2 * (1 + mean + mean**2 / 2)) - mean > rule.log_alpha

    def to_withhold(self, cells: Mapping[Key, int], total: int) -> set[Key]:
        """The cells that are too small, and as many of the first others as keep those from following by subtraction."""
        withheld = {key for key, people in cells.items() if people < self.fewest}
        for key in cells:
            if self.differ_by_few(total, sum(people for key, people in cells.items() if key not in withheld)):
                withheld.add(key)
        return withheld


EXACT = Disclosure()


@dataclass(frozen=True)
class Disclosures:
    """How exactly each characteristic's figures may be given. Of two that can be differenced, one is coarse."""

    by_characteristic: Mapping[str, Disclosure]
    elsewhere: Disclosure
    """For outcomes and shares that cut across the groups, such as those of a criterion."""

    @staticmethod
    def of(record: Record, first: Sequence[str] = ()) -> "Disclosures":
        """Coarse are those that the record marks so or, if it is too old to say, all but the ``first``."""
        plain, unlisted = Disclosure.of(record), dict(_unlisted(record))
        first = [*first, *unlisted]
        few = any(plain.differ_by_few(people, 0) for people in unlisted.values())
        checked: list[Disparity | ImpactTable] = [*record.disparity, *record.impact_ratios]
        unchecked = {entry.protected for entry in checked if entry.tells_of_few is None} - set(first[:1])
        coarse = {entry.protected for entry in checked if entry.tells_of_few} | unchecked
        found = {name: replace(plain, coarse=name in coarse) for name in unlisted}
        return Disclosures(found, replace(plain, coarse=plain.is_public or few))

    def __getitem__(self, protected: str) -> Disclosure:
        return self.by_characteristic.get(protected, self.elsewhere)


def _unlisted(record: Record) -> Iterable[tuple[str, int]]:
    """By characteristic, the people whose outcome is in none of its figures: those in small groups, and in none."""
    sizes = {entry.name: {group.name: group.rows for group in entry.groups} for entry in record.characteristics}
    unknown, fewest = (
        {entry.name: entry.rows_left_out for entry in record.characteristics},
        Disclosure.of(record).fewest,
    )
    for gap in record.disparity:
        sizes.setdefault(gap.protected, {}).update({gap.group: gap.rows, gap.reference: gap.reference_rows})
    for table in record.impact_ratios:
        sizes[table.protected] = {group.group: group.rows for group in table.groups}
        unknown[table.protected] = table.unknown
    for name, groups in sizes.items():
        yield name, sum(people for people in groups.values() if people < fewest) + unknown.get(name, 0)


def _tidy(step: float) -> float:
    """The next of 1, 2 and 5 times a power of ten."""
    decade = 10.0 ** math.floor(math.log10(step))
    return next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= step * (1 - 1e-9))


def _rounded_up(share: float) -> float:
    return math.ceil(round(100 * share, 9)) / 100 if share > 0.01 else _tidy(share)


def _percent(share: float) -> str:
    return f"{numbers.plain(100 * share)}%"

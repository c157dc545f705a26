"""What carries a gap: its parts, which add up to it as printed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from proxymine.report import numbers
from proxymine.report.charts import Bar, Picture
from proxymine.report.gaps import Gap, variable_names
from proxymine.report.phrases import clipped, label, listed
from proxymine.report.selection import runs_against, stated_causes
from proxymine.report.statement import Statement

MOST_BARS = 5
LEFT = "what is left"


@dataclass(frozen=True)
class Part:
    name: str
    size: float
    """In the units of the gap, and with its sign if it widens the gap."""
    columns: tuple[str, ...] = ()
    printed: float = 0
    """The size as printed, in the direction of the gap: below 0 if it narrows the gap."""
    reach: str = ""


def driver_parts(gap: Gap) -> list[Part]:
    """The part of the gap that each of the model's inputs carries, the largest first."""
    parts = []
    for driver in sorted((driver for driver in gap.real.drivers if driver.part), key=lambda driver: -abs(driver.part)):
        low, high = sorted(end if gap.direction > 0 else -end for end in driver.interval)
        reach = " to ".join(gap.ends_in_units((low, high)))
        parts.append(Part(variable_names(driver.columns, gap.record, 2), driver.part, driver.columns, reach=reach))
    return _printed(parts, gap)


def control_parts(gap: Gap) -> list[Part]:
    """The part that each control carries (Peters and Belson), that of unmatched people, and what is left."""
    if not (model := gap.real.adjusted) or model.unexplained is None or not model.explained:
        return []
    explained = sorted(model.explained, key=lambda entry: -abs(entry.part))
    parts = [Part(label(entry.control), entry.part, (entry.control,)) for entry in explained]
    apart = gap.real.gap - model.unexplained - sum(part.size for part in parts)
    unmatched = [Part("leaving out the unmatched", apart)] * (abs(apart) > 1e-6 * abs(gap.real.gap))
    return _printed([*parts, *unmatched, Part(LEFT, model.unexplained)], gap)


def _printed(parts: Sequence[Part], gap: Gap) -> list[Part]:
    """The parts, rounded to add up to the printed gap. What is left is rounded alone, as it is printed elsewhere."""
    scale = gap.scale * (gap.direction or -1)
    left = [round(scale * part.size, gap.places) for part in parts if part.name == LEFT]
    sizes = [scale * part.size for part in parts if part.name != LEFT]
    if sizes:
        sizes[0] += round(scale * gap.real.gap, gap.places) - sum(left) - sum(sizes)
    rounded = [*numbers.adding_up(sizes, gap.places), *left]
    return [replace(part, printed=size) for part, size in zip(parts, rounded, strict=True)]


def at_most(parts: Sequence[Part], most: int, first: Sequence[Part] = ()) -> list[Part]:
    """The parts, with the smallest added up unless they are among the ``first``."""
    if len(parts) <= most:
        return list(parts)
    named = list(dict.fromkeys([*first[: most // 2], *parts]))[: most - 1]
    rest = [part for part in parts if part not in named]
    size, printed = sum(part.size for part in rest), sum(part.printed for part in rest)
    return [*(part for part in parts if part in named), Part(f"{len(rest)} others together", size, (), printed)]


def carriers(gap: Gap) -> Statement:
    """A picture of what each of the model's inputs carries, if the gap is shown or a flagged cause has a part in it."""
    parts, exact = driver_parts(gap), gap.disclosure.is_exact
    marks = {part.columns: _mark(part, gap) for part in parts}
    if not parts or not gap.direction or not (gap.shown or any(marks.values())):
        return Statement("")
    parts = at_most(parts, MOST_BARS, [part for part in parts if marks[part.columns]])
    sizes, texts = [part.printed for part in parts], [numbers.to_places(part.printed, gap.places) for part in parts]
    subject = f"gap{f' of {gap.size}{gap.words.unit}' * exact}{' by weighting' * gap.real.estimated}"
    subject += f" between {clipped(gap.group.short, 20)} and {clipped(gap.reference.short, 20)}"
    caption = f"The {subject}, split among the model’s inputs"
    if not exact:  # The parts are then shares of the gap, and no finer than hides a few people.
        if (step := max(5, gap.step(100 / abs(gap.real.gap)) * gap.disclosure.coarse)) > 50:
            return Statement("The gap is not split, since its parts could tell of a few people.", 6, on_screen=False)
        steps = numbers.adding_up([100 * part.size / gap.real.gap / step for part in parts], 0)
        sizes, texts = [step * size for size in steps], [f"about {numbers.plain(step * size)}%" for size in steps]
        caption += f", to the nearest {step:g}%"
    bars, said = [Bar("The whole gap", sum(sizes), gap.size if exact else "100%")], list[str]()
    for part, size, text in zip(parts, sizes, texts, strict=True):
        mark = marks.get(part.columns, "")
        bars.append(Bar(clipped(part.name, 11 if mark else 22) + f" ({mark})" * bool(mark), size, text))
        said.append(f"{part.name} {'carries ' * (not said)}{text}")
    picture = Picture(caption, tuple(bars), are_parts=True)
    return Statement(f"Of the {subject}, {listed(said)}.", 3, "picture", picture=picture)


def _mark(part: Part, gap: Gap) -> str:
    """The words beside a part in the chart, such as "proxy" or "used directly". Empty if no flag concerns it."""
    for cause in stated_causes(gap.record):
        if cause.protected == gap.real.protected and not set(cause.columns).isdisjoint(part.columns):
            ahead = gap.reference if gap.real.gap < 0 else gap.group
            contrary = f" that harms {clipped(ahead.short, 8)}" * runs_against(gap.real, cause, gap.record)
            return "used directly" if cause.kind == "input" else f"proxy{contrary}"
    return ""

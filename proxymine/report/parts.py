"""What carries a gap: its parts, which add up to it as printed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from proxymine.report import numbers
from proxymine.report.alike import must_round
from proxymine.report.charts import Bar, Picture
from proxymine.report.gaps import Gap, variable_names
from proxymine.report.phrases import clipped, label, listed, names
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
    sizes = [scale * part.size for part in parts[: len(parts) - len(left)]]
    if sizes:
        sizes[0] += round(scale * gap.real.gap, gap.places) - sum(left) - sum(sizes)
    rounded = [*numbers.adding_up(sizes, gap.places), *left]
    return [replace(part, printed=size) for part, size in zip(parts, rounded, strict=True)]


def at_most(parts: Sequence[Part], most: int, first: Sequence[Part] = ()) -> list[Part]:
    """The parts, with the smallest added up unless they are among the ``first``."""
    if len(parts) <= most:
        return list(parts)
    last = [part for part in parts if not part.columns]
    named = list(dict.fromkeys([*last, *first[: most // 2], *parts]))[: most - 1]
    rest = [part for part in parts if part not in named]
    together = Part(
        f"{len(rest)} others together", sum(part.size for part in rest), (), sum(part.printed for part in rest)
    )
    return [*(part for part in parts if part in named and part.columns), together, *last]


def carriers(gap: Gap) -> Statement:
    """A picture of the gap's parts, or else why a gap that is shown has none."""
    parts, model = _parts(gap), gap.real.adjusted
    marks = {part.columns: _mark(part, gap) for part in parts if part.columns}
    # Where figures are not exact, the parts are shares of the gap, and no finer than hides a few people.
    tells_of_few = must_round(gap) or bool(model and model.tells_of_few and not gap.words.amount)
    step = (
        max(5, gap.step(100 / abs(gap.real.gap or 1)) * tells_of_few)
        if tells_of_few or not gap.disclosure.is_exact
        else 0
    )
    if model and model.percent is not None and not (gap.real.drivers or step):
        marks[()] = numbers.more_or_less(model.percent)  # what is left, in the words of the answer above
    if (
        parts
        and gap.direction
        and (gap.shown or any(marks.get(part.columns) for part in parts if part.columns))
        and step <= 50
    ):
        return _split(at_most(parts, MOST_BARS, [part for part in parts if marks.get(part.columns)]), marks, gap, step)
    if not gap.shown:
        return Statement("")
    if step > 50 and parts:
        why = "The gap is not split, since its parts could tell of a few people."
    elif gap.real.source == "decisions" and not model:
        why = "This run cannot say. That needs the rule that made the outcome, or a list of what may fairly affect it."
    else:
        disagree = model and (model.models_disagree or model.explained)
        why = (
            f"The gap was not split into parts{', since ways of allowing for the controls disagree' * bool(disagree)}."
        )
    return Statement(why, 6, on_screen=False)


def _parts(gap: Gap) -> list[Part]:
    """The parts for page one: by the model's inputs, by one confounding column, or by the controls, if consistent."""
    real, model = gap.real, gap.real.adjusted

    def leaving(left: float, columns: tuple[str, ...]) -> list[Part]:
        return _printed([Part(names(columns, most=3), real.gap - left, columns), Part(LEFT, left)], gap)

    if real.drivers:
        return driver_parts(gap)
    if real.confounder:
        return leaving(real.confounder.remaining, (real.confounder.column,))
    if not model or model.models_disagree or model.unexplained is None:
        return []
    if model.difference is None:
        return control_parts(gap) * (model.direction * model.unexplained >= 0)
    # A fit to logarithms can shrink a gap in means that the controls do nothing to explain.
    carried = round(real.gap - model.unexplained, gap.places), round(real.gap - model.difference, gap.places)
    return leaving(model.difference, model.controls) * (carried[0] * carried[1] > 0 or not carried[1])


def _mark(part: Part, gap: Gap) -> str:
    """The words beside a part in the chart, such as "proxy" or "used directly". Empty if it is neither."""
    real, record = gap.real, gap.record
    for cause in stated_causes(record):
        if cause.protected == real.protected and not set(cause.columns).isdisjoint(part.columns):
            ahead = gap.reference if real.gap < 0 else gap.group
            contrary = f" that harms {clipped(ahead.short, 8)}" * runs_against(real, cause, record)
            return "used directly" if cause.kind == "input" else f"proxy{contrary}"
    graded = (
        finding for finding in record.findings if finding.protected == real.protected and finding.grade != "unsupported"
    )
    return "partial proxy" * (not real.drivers and any(finding.rule.columns == part.columns for finding in graded))


def _split(parts: Sequence[Part], marks: dict[tuple[str, ...], str], gap: Gap, step: float) -> Statement:
    """The picture of the parts: in the gap's units or, with a ``step``, in percent of it."""
    if step:
        sizes = [
            step * size for size in numbers.adding_up([100 * part.size / gap.real.gap / step for part in parts], 0)
        ]
        texts = [f"about {numbers.plain(size)}%" for size in sizes]
    else:
        sizes = [part.printed for part in parts]
        texts = [numbers.to_places(size, gap.places) for size in sizes]
    bars, said = [Bar("The whole gap", sum(sizes), "100%" if step else gap.size)], list[str]()
    for part, size, text in zip(parts, sizes, texts, strict=True):
        mark, verb = marks.get(part.columns, ""), "carry " if " and " in part.name else "carries "
        bars.append(Bar(clipped(part.name, 11 if mark else 22) + f" ({mark})" * bool(mark), size, text))
        said.append(f"{text} is left" if part.name == LEFT else f"{part.name} {verb * (not said)}{text}")
    subject = f"gap{f' of {gap.size}{gap.words.unit}' * gap.disclosure.is_exact}{' by weighting' * gap.real.estimated}"
    subject += f" between {clipped(gap.group.short, 20)} and {clipped(gap.reference.short, 20)}"
    how = "among the model’s inputs" if gap.real.drivers else "by what people are alike in"
    how += f", to the nearest {step:g}%" * bool(step)
    picture = Picture(f"The {subject}, split {how}", tuple(bars), are_parts=True)
    return Statement(
        f"Of the {subject}, {listed(said)}.", 3, "picture", picture=picture, on_screen=not gap.real.confounder
    )

"""The shape of one command's report."""

from collections.abc import Callable
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from proxymine.record.record import Record
from proxymine.report.wording import verdict

Builder = Callable[[Record], tuple[Element, ...]]


@dataclass(frozen=True)
class Outline:
    title: str
    subject: str
    """What the subtitle says is sought, before the protected columns' names."""
    verdict: Callable[[Record], str]
    """A sentence or two on the whole run."""
    brief: Callable[[Record], tuple[Element, ...]]
    """A screenful with no cross-references, for a notebook."""
    front: Callable[[Record], tuple[Element, ...]]
    body: tuple[Builder, ...]
    annexes: tuple[Builder, ...]
    statements: Callable[[Record], tuple[str, ...]] = lambda record: (verdict(record),)
    """A further analysis's main sentences, the verdict first. The terminal and a public copy print only these."""


Outliner = Callable[[Record], Outline]
"""How an analysis hands in its report. A function, so that a result that carries one can still be pickled."""

"""Renders the Jinja2 templates that hold a report's words.

A template writes the small HTML subset that ``document`` describes. Whatever it prints is escaped, and a count prints
with its commas. It can use the macros in ``macros.html``, and each public function of
``numbers`` and ``phrases``, as a function, a filter or a test. Logic beyond a condition or a loop belongs in Python.

Macros return markup, so print their results and do not pass them to a Python function.
"""

import inspect
import re
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any
from xml.etree.ElementTree import Element

from jinja2 import ChoiceLoader, Environment, FileSystemBytecodeCache, PackageLoader, StrictUndefined
from markupsafe import Markup

from proxymine.findings import flags
from proxymine.plumbing.files import is_writable
from proxymine.plumbing.version import VERSION
from proxymine.record.record import Record
from proxymine.report import numbers, phrases
from proxymine.report.disclosure import FEWEST_PEOPLE, Disclosure
from proxymine.report.document import parse_blocks
from proxymine.report.outline import Builder
from proxymine.report.summary import pool

Helper = ModuleType | Callable[..., Any]
_COMPILED = Path(__file__).with_name("__pycache__")
"""Compiling the templates takes a second, so they are kept beside the compiled Python, where that is allowed."""
_NOT_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


class Templates:
    """The ``templates`` folder of a package, backed by the report's own.

    Each helper is a function that the templates may call, or a module whose public functions they may call.
    """

    def __init__(self, package: str, *helpers: Helper, **constants: object) -> None:
        self._package, self._helpers, self._constants = package, helpers, constants

    def blocks(self, template: str, **context: object) -> tuple[Element, ...]:
        return parse_blocks(self._environment.get_template(template).render(context))

    def sections(self, template: str, *, public: bool = False, **context: object) -> Builder:
        """An entry for an outline. The template gets ``record``, and writes any number of ``<section>``s.

        A public copy goes without it unless it is ``public``: one that takes its figures only from the summary.
        """

        def build(record: Record) -> tuple[Element, ...]:
            if Disclosure.of(record).is_public and not public:
                return ()
            blocks = self.blocks(template, record=record, **context)
            if any(block.tag != "section" for block in blocks):
                raise ValueError(f"{template} writes something outside a <section>.")
            return blocks

        return build

    @cached_property
    def _environment(self) -> Environment:
        loader = ChoiceLoader([PackageLoader(self._package), PackageLoader("proxymine.report")])
        environment = Environment(
            loader=loader, autoescape=True, undefined=StrictUndefined, finalize=_printed, auto_reload=False
        )
        if is_writable(_COMPILED):
            environment.bytecode_cache = FileSystemBytecodeCache(str(_COMPILED), f"{self._package}-{VERSION}-%s")
        for helper in (numbers, phrases, flags, zip, pool, *self._helpers):
            functions = _functions(helper)
            environment.filters.update(functions)
            environment.globals.update(functions)
            environment.tests.update(functions)
        environment.globals.update(self._constants, FEWEST_PEOPLE=FEWEST_PEOPLE)
        return environment


def _functions(helper: Helper) -> dict[str, Any]:
    if not isinstance(helper, ModuleType):
        return {helper.__name__: helper}
    return {
        name: function
        for name, function in inspect.getmembers(helper, inspect.isroutine)
        if function.__module__ == helper.__name__ and not name.startswith("_")
    }


def _printed(value: object) -> object:
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, str) and not isinstance(value, Markup):
        return _NOT_XML.sub(lambda match: phrases.visible(match[0]), value)
    return value

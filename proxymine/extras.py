"""Importing a library that only some runs need."""

from importlib import import_module
from typing import Any

from proxymine.errors import InputError


def need(module: str, extra: str, purpose: str, failure: type[InputError] = InputError) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise failure(f'{purpose} needs {module} ({error}). Install it: pip install "proxymine[{extra}]"') from error

"""Importing a library that only some runs need."""

import re
from importlib import import_module, metadata
from typing import Any

from proxymine.errors import InputError


def need(module: str, extra: str, purpose: str, failure: type[InputError] = InputError) -> Any:
    """Import an optional module, or raise ``failure`` with the command that installs the ``extra``."""
    try:
        return import_module(module)
    except ImportError as error:
        raise failure(f"{purpose} needs {module} ({error}). Install it: pip install {_packages(extra)}") from error


def _packages(extra: str) -> str:
    """The extra's own packages. Asking pip for the extra could fetch another project that has our name."""
    wanted = re.compile(rf"""(.+?) *; *extra == ['"]{extra}['"]""")
    return " ".join(
        f'"{found[1]}"' for line in metadata.requires("proxymine") or () if (found := wanted.fullmatch(line))
    )

"""Running the user's code so that it can neither end the program nor write into its output."""

import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path

from proxymine.errors import ModelError

_PACKAGE = Path(__file__).parent.parent


@contextmanager
def guarded(what: str, remedy: str) -> Iterator[None]:
    """Send prints to standard error, and turn any failure into a ``ModelError`` that begins with ``what``."""
    try:
        with _descriptor_diverted(), redirect_stdout(sys.stderr):
            yield
    except ModelError:
        raise
    except (Exception, SystemExit) as error:
        message = " ".join(str(error).split()).rstrip(".")
        cause = f"{type(error).__name__}: {message[:300]}{' [...]' * (len(message) > 300)}".removesuffix(": ")
        cause = f"it called exit({error.code!r})" if isinstance(error, SystemExit) else cause
        raise ModelError(f"{what}: {cause}{_user_line(error)}. {remedy}") from error


@contextmanager
def _descriptor_diverted() -> Iterator[None]:
    """Point descriptor 1 at standard error, since compiled libraries and child processes bypass ``sys.stdout``."""
    saved = None
    _flush()
    with suppress(OSError):  # a windowed program may have neither descriptor
        saved = os.dup(1)
        os.dup2(2, 1)
    try:
        yield
    finally:
        _flush()
        if saved is not None:
            os.dup2(saved, 1)
            os.close(saved)


def _flush() -> None:
    if sys.__stdout__ is not None:
        with suppress(OSError, ValueError):
            sys.__stdout__.flush()


def _user_line(error: BaseException) -> str:
    """The last line of the user's own code that ran, since the command prints no traceback."""
    libraries = (Path(os.__file__).parent, _PACKAGE)
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        path = Path(frame.filename)
        if path.is_file() and "site-packages" not in path.parts and not any(map(path.is_relative_to, libraries)):
            return f" ({path.name}, line {frame.lineno})"
    return ""

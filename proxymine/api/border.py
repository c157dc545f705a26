"""What every public function does with its keywords on the way in, and with its errors on the way out."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from functools import wraps
from os import PathLike
from typing import Any, ParamSpec, TypeVar

from proxymine.errors import InputError, suggest
from proxymine.option import flag_of
from proxymine.record.settings import Settings

Texts = str | Sequence[str]
Label = str | int | bool
Place = str | PathLike[str]

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

_FOREIGN = (
    r"(?<!\w)'(?:[^'\\\n]|\\.)*'(?!\w)",  # a name or a cell, as repr() quotes it
    r'"(?:[^"\\\n]|\\.)*"',
    r"\w*(?:Error|Exception): .*(?=\. [A-Z])",  # what the user's code raised, up to our remedy
)


def public(
    *options: type, ignores: Callable[[str, Any], bool] = lambda name, value: False
) -> Callable[[Callable[Arguments, Returned]], Callable[Arguments, Returned]]:
    """Lets a setting of ``Settings`` or ``options`` go by its flag's spelling too, and puts keywords in errors.

    ``ignores`` picks out keywords that do nothing in this function, but that the first release accepted.
    """
    declared = [item for kind in (Settings, *options) for item in fields(kind)]

    def decorate(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
        parameters = inspect.signature(function).parameters
        names = {"model": "model", **{name: name for name in parameters}}
        for item in declared:
            flag = flag_of(item)[2:].replace("-", "_")
            names[flag] = names[item.name] = flag if flag in parameters else item.name

        @wraps(function)
        def call(*args: Any, **keywords: Any) -> Returned:
            __tracebackhide__ = True  # pytest then points at the caller's line
            known: dict[str, Any] = {}
            for keyword, value in keywords.items():
                name = names.get(keyword.replace("-", "_"), keyword.replace("-", "_"))
                if ignores(name, value):
                    continue
                if name not in parameters:
                    raise InputError(f"There is no setting {keyword!r}. {suggest(keyword, parameters)}")
                if name in known:
                    raise InputError(f"The setting {name!r} is given twice. Keep one.")
                known[name] = value
            try:
                return function(*args, **known)
            except InputError as error:
                error.args = (_in_python(str(error), names, [*args, *known.values()]),)
                raise

        return call

    return decorate


def settings_among(arguments: Mapping[str, Any], *others: str) -> dict[str, Any]:
    """A function's ``locals()``, taken before it assigns any, without the arguments that are not settings."""
    return {name: value for name, value in arguments.items() if name not in others}


def _in_python(message: str, names: Mapping[str, str], arguments: Sequence[Any]) -> str:
    """Each flag becomes its keyword, except within text that came from the user."""
    given = [str(one) for one in arguments if isinstance(one, str | PathLike)]
    own = [re.escape(part) for text in given for part in (text, *re.split(r"[/\\]", text)) if "--" in part]

    def keyword(found: re.Match[str]) -> str:
        name = names.get((found["flag"] or "").replace("-", "_"))
        return f"`{name}`" if name else found[0]

    return re.sub("|".join([*_FOREIGN, *own, r"(?<![^\s(])--(?P<flag>[a-z]+(?:-[a-z]+)*)\b"]), keyword, message)

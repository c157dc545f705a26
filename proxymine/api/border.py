"""What every public function does with its keywords on the way in, and with its errors on the way out."""

import inspect
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import Field, fields
from functools import partial, wraps
from inspect import Parameter
from typing import Any, Literal, ParamSpec, TypeVar, get_args, get_origin

from proxymine.api.keywords import declarations
from proxymine.errors import InputError, suggest
from proxymine.notices import Setting, as_flag
from proxymine.settings.declared import Settings
from proxymine.settings.option import flag_name

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


def public(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Lists each setting in a function's signature and docstring, and words its errors with keywords.

    A setting may also be given by its flag's name, as ``rule`` for ``rules``.
    """
    signature = inspect.signature(function)
    parameters, types = dict(signature.parameters), {}
    if unpacked := parameters.pop("settings", None):  # annotated as Unpack[SomeKeywords]
        types = get_args(unpacked.annotation)[0].__annotations__
    for item in (taken := declarations(*types)):
        parameters[item.name] = Parameter(
            item.name, Parameter.KEYWORD_ONLY, default=item.default, annotation=types[item.name]
        )
    names = {"model": "model", **{name: name for name in parameters}}
    for item in (*fields(Settings), *taken):
        flag = flag_name(item)
        names[flag] = names[item.name] = flag if flag in parameters else item.name
    spell = partial(_as_keyword, names)

    @wraps(function)
    def call(*args: Any, **keywords: Any) -> Returned:
        __tracebackhide__ = True  # pytest then points at the caller's line
        known: dict[str, Any] = {}
        for keyword, value in keywords.items():
            name = names.get(keyword, keyword)
            if name not in parameters:
                raise InputError(f"There is no setting {keyword!r}. {suggest(keyword, parameters)}")
            if name in known:
                raise InputError(f"The setting {name!r} is given twice. Keep one.")
            known[name] = value
        try:
            return function(*args, **known)
        except InputError as error:
            error.args = (error.notice.worded(spell),)
            raise

    call.__signature__ = signature.replace(parameters=list(parameters.values()))  # type: ignore[attr-defined]
    call.__doc__ = _with_settings(inspect.getdoc(function) or "", taken, spell)
    return call


def _as_keyword(keywords: Mapping[str, str], setting: Setting) -> str:
    """A setting as a Python caller would write it. One that only the command has keeps its flag."""
    if setting.name not in keywords:
        return as_flag(setting)
    return f"`{keywords[setting.name]}`" if setting.value is None else f"`{keywords[setting.name]}={setting.value!r}`"


def _with_settings(docstring: str, settings: Sequence[Field[Any]], spell: Callable[[Setting], str]) -> str:
    """The docstring, with a section that gives the help of each setting which it does not describe itself."""
    start, returns, end = docstring.partition("Returns\n---")
    described = {name for line in start.splitlines() for name in line.split(", ")}
    lines = ["Other Parameters", "----------------"]
    for setting in settings:
        if setting.name not in described:
            text = setting.metadata["help"].worded(spell)
            default = "" if setting.default in (None, ()) else f" (default: {setting.default!r})"
            choices = f" : one of {get_args(setting.type)}" if get_origin(setting.type) is Literal else ""
            lines += [setting.name + choices, textwrap.indent(textwrap.fill(text + default, 100), "    ")]
    return "\n".join([start + "\n".join(lines), "", returns + end]) if lines[2:] else docstring

"""The public surface as a list of facts, one to a line. A later release may add facts, and may not lose any."""

import argparse
import inspect
import json
from dataclasses import fields, is_dataclass
from pathlib import Path

import proxymine
from proxymine import estimators, synthetic
from proxymine.cli.main import make_parser

NEEDED = {"frame": "absent.csv", "key": "absent", "returned": "absent", "answers": "absent", "out": "absent"}
NEEDED |= {"protected": "sex", "compare": "x", "graph": "a -> b", "model": len, "outcome": "y", "favourable": "high"}


def facts(schema_file):
    schema = json.loads(Path(schema_file).read_text(encoding="utf-8"))
    flags = dict(_flags(make_parser(), "proxymine"))
    keywords = {name for action in flags.values() for name in (action.dest, *map(_keyword, action.option_strings))}
    return sorted({*_python(sorted(keywords - {"help", "h"})), *flags, *_keys(schema, schema, "record")})


def _keyword(flag):
    return flag.lstrip("-").replace("-", "_")


def _python(keywords):
    for module in (proxymine, estimators, synthetic):
        for name in module.__all__:
            public, label = getattr(module, name), f"{module.__name__}.{name}"
            yield label
            if inspect.isclass(public):
                own = [field.name for field in fields(public)] if is_dataclass(public) else []
                yield from (f"{label}.{member}" for member in (*own, *vars(public)) if not member.startswith("_"))
            if not (inspect.isclass(public) and issubclass(public, Exception | proxymine.Result)):
                yield from _parameters(label, public)
            if module is proxymine and inspect.isfunction(public) and name not in ("load", "finish_audit"):
                yield from (f"{label} takes {keyword}=" for keyword in keywords if _takes(public, keyword))


def _parameters(label, function):
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind is not parameter.VAR_KEYWORD:
            yield f"{label} has {parameter.name}"
            if parameter.kind is not parameter.KEYWORD_ONLY:
                yield f"{label} has {parameter.name} in place {place}"
            if parameter.default is not parameter.empty:
                yield f"{label} has {parameter.name}={parameter.default!r}"


def _takes(function, keyword):
    """Every call fails, for want of a table. What matters is whether it fails on the keyword first."""
    parameters = inspect.signature(function).parameters.values()
    given = {one.name: NEEDED[one.name] for one in parameters if one.name in NEEDED and one.default is one.empty}
    if function is proxymine.assert_no_new_flags:
        given = {"frame": "absent.csv", "protected": "sex"}
    try:
        function(**{keyword: None, **given})
    except (TypeError, proxymine.InputError) as error:
        return not any(words in str(error) for words in ("no setting", "unexpected keyword"))
    raise AssertionError(f"{function.__name__} ran without a table.")


def _flags(parser, command):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in action.choices.items():
                yield from _flags(inner, f"{command} {name}")
            continue
        for flag in action.option_strings or [action.dest.upper()]:
            yield f"{command} {flag} (values: {action.nargs})", action
            yield from ((f"{command} {flag} {choice}", action) for choice in action.choices or ())


def _keys(node, schema, path):
    node = schema["$defs"][node["$ref"].rpartition("/")[2]] if "$ref" in node else node
    yield from (f"{path} may be {value!r}" for value in node.get("enum", ()))
    if "type" in node:
        yield f"{path} is {node['type']}"
    for name, member in node.get("properties", {}).items():
        if "default" in member and path.endswith("settings"):
            yield f"{path}.{name} defaults to {member['default']!r}"
        yield from _keys(member, schema, f"{path}.{name}")
    for inner in (*node.get("anyOf", ()), *node.get("prefixItems", ()), *([node["items"]] if "items" in node else [])):
        yield from _keys(inner, schema, path)

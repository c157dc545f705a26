"""Reading a graph as it was written: arrows in plain text, or DOT."""

import io
import re
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from itertools import chain, pairwise, product
from pathlib import Path
from typing import Any

from proxymine.errors import InputError
from proxymine.settings.declared import is_written_out

MOST_BYTES = 200_000
_EXAMPLE = "Write arrows such as 'race -> LSAT; race -> UGPA'."
_DOT = re.compile(
    r'(?:\s|//[^\n]*\n|#[^\n]*\n|/\*.*?\*/)*+(?:strict\s+)?(?:di)?graph\b\s*(?:"[^"]*"|\w*)\s*\{', re.I | re.S
)
_TOKEN = re.compile(r'"[^"]*"|<->|->|[;,\n]|(?:(?!<->|->)[^;,\n"])+|"')
_ARROWS = ("->", "<->")
_DECLARED = re.compile(r"(.*?)\s*\[\s*latent\s*\]", re.S)


@dataclass
class ParsedGraph:
    """Names as the user spelt them, not yet checked against a table."""

    nodes: list[str] = field(default_factory=list)
    arrows: list[tuple[str, str]] = field(default_factory=list)
    confounded: list[tuple[str, str]] = field(default_factory=list)
    """Pairs with a hidden common cause."""
    latent: set[str] = field(default_factory=set)


def graph_text(given: str) -> str:
    """The graph itself, whether it was written out or named as a file."""
    if is_written_out(given):
        return given
    try:
        path = Path(given).expanduser()
        if not path.is_file():
            raise InputError.of("{graph} {!r} is neither a file nor a graph. Check the path. Or: {}", given, _EXAMPLE)
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"{given} is too large to be a causal graph.", "Check {graph}.")
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError, RuntimeError) as error:
        raise InputError(f"Cannot read the graph file {given} ({error}). Give a readable UTF-8 file.") from None
    if not is_written_out(text):
        raise InputError(f"{given} holds no graph. {_EXAMPLE}")
    return text


def parse_graph(text: str) -> ParsedGraph:
    parsed = _read_dot(text) if _DOT.match(text) else _read_arrows(text)
    if not parsed.nodes:
        raise InputError(f"The graph is empty. {_EXAMPLE}")
    return parsed


def read_path(text: str) -> tuple[str, ...]:
    parsed = _read_arrows(text)
    if not parsed.arrows or parsed.arrows != list(pairwise(parsed.nodes)):
        raise InputError.of(
            "{acceptable} {!r} is not one path. Write it as 'sex -> department', one for each flag.", text
        )
    return tuple(parsed.nodes)


def _read_arrows(text: str) -> ParsedGraph:
    parsed = ParsedGraph()
    for tokens in _split(_TOKEN.findall(text), (";", "\n")):
        if not (statement := "".join(tokens)).strip():
            continue
        lists, arrows = _split(tokens, _ARROWS), [token for token in tokens if token in _ARROWS]
        steps = [[_name("".join(words), parsed, statement) for words in _split(names, (",",))] for names in lists]
        for arrow, (causes, effects) in zip(arrows, pairwise(steps), strict=True):
            (parsed.arrows if arrow == "->" else parsed.confounded).extend(product(causes, effects))
    return parsed


def _split(tokens: list[str], marks: tuple[str, ...]) -> list[list[str]]:
    """The runs of tokens between the marks, empty ones included."""
    places = [place for place, token in enumerate(tokens) if token in marks]
    return [tokens[start + 1 : end] for start, end in pairwise([-1, *places, len(tokens)])]


def _name(words: str, parsed: ParsedGraph, statement: str) -> str:
    """The node that the words name, which is also added to ``parsed``."""
    declared = _DECLARED.fullmatch(words.strip())
    name = declared[1] if declared else words.strip()
    if len(name) > 1 and name[0] == name[-1] == '"':
        name = name[1:-1]
    if not name:
        raise InputError(f"A name is missing in {statement.strip()!r}. {_EXAMPLE}")
    parsed.nodes.append(name)
    if declared:
        parsed.latent.add(name)
    return name


def _read_dot(text: str) -> ParsedGraph:
    import pydot

    with redirect_stdout(io.StringIO()) as complaint:  # pydot prints its syntax errors
        graphs = pydot.graph_from_dot_data(text)
    if not graphs:
        detail = complaint.getvalue().strip().rpartition("\n")[2]
        raise InputError(f"The graph is not valid DOT ({detail}). Put names with spaces or hyphens in double quotes.")
    if len(graphs) > 1 or graphs[0].get_type() != "digraph":
        raise InputError("The DOT text must hold one digraph, with arrows (->) from causes to effects.")
    parsed = ParsedGraph()
    _add_dot_part(graphs[0].obj_dict, parsed)
    return parsed


def _add_dot_part(part: Any, parsed: ParsedGraph) -> list[str]:
    """Add a graph, a subgraph or one end of an edge to ``parsed``, and return the nodes in it."""
    start = len(parsed.nodes)
    if isinstance(part, str):
        parsed.nodes.append(_dot_name(part))
        return parsed.nodes[start:]
    for name, entries in part["nodes"].items():
        if name not in ("node", "edge", "graph"):
            named = _add_dot_part(name, parsed)
            if any(_is_latent(entry["attributes"]) for entry in entries):
                parsed.latent.update(named)
    for edge in chain.from_iterable(part["edges"].values()):
        causes, effects = (_add_dot_part(end, parsed) for end in edge["points"])
        direction = str(edge["attributes"].get("dir")).strip('"')
        if direction == "none":
            raise InputError(f"The edge from {causes[0]!r} to {effects[0]!r} has no direction. Remove dir=none.")
        pairs = product(effects, causes) if direction == "back" else product(causes, effects)
        (parsed.confounded if direction == "both" else parsed.arrows).extend(pairs)
    for subgraph in chain.from_iterable(part["subgraphs"].values()):
        _add_dot_part(subgraph, parsed)
    return list(dict.fromkeys(parsed.nodes[start:]))


def _dot_name(written: str) -> str:
    """A DOT node's name, without its quotes and its port."""
    quoted = re.match(r'"((?:\\.|[^"\\])*)"', written, re.S)
    return quoted[1].replace('\\"', '"') if quoted else written.partition(":")[0]


def _is_latent(attributes: dict[str, Any]) -> bool:
    plain = {key: str(value).strip('"').casefold() for key, value in attributes.items()}
    return plain.get("latent", "no") not in ("no", "false", "0") or plain.get("observed") == "no"

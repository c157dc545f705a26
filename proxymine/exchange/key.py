"""The folder of an exchange: the files that go to the model's holder, and key.json, which stays.

The key is the planned tests written down, with all else that finishing them needs. It holds people's rows.
"""

import json
import textwrap
from dataclasses import dataclass, fields
from itertools import count
from pathlib import Path
from typing import Any

from proxymine.data.export import defuse
from proxymine.errors import InputError
from proxymine.exchange.computed import PendingProxy
from proxymine.exchange.gaps import PendingGap
from proxymine.exchange.queries import FORMAT, Places, QueryFile, Returned, Twins
from proxymine.findings.search_result import SearchResult
from proxymine.models.labels import DIRECTIONS
from proxymine.notices import StoredNotice, stored
from proxymine.plumbing.files import write_files
from proxymine.record.storage import type_adapter
from proxymine.rules.rule import Scalar
from proxymine.use.observed import Counts
from proxymine.use.plan import Plan

KEY_FORMAT = 2
Json = dict[str, Any]
_LEFT_OUT = "Its rows were left out"
_UNCHECKED = "But this query file has no {}, so the verdict is open until a second one is scored."
_FINDING_ONLY = ("use", "flag", "id", "aliases", "aliases_unlisted", "restates", "explanation", "cause", "lowered")
_KEPT = ("sample", "groups", "recorded", "claimant", "controls", "order", "sent")
KEY_FILE, SEND_FOLDER, QUERY_FILE, NOTE_FILE = "key.json", "send", "queries.csv", "instructions.txt"
SECOND_FOLDER, WITHDRAWN_FILE = "second", "withdrawn.txt"
WITHDRAWN = (
    "This second query file is withdrawn: it was planned from answers to the first file that have since been replaced, "
    "and would bring them back. Use the newer second file, if one was offered. If the earlier answers were right, "
    "finish the first file with them again."
)


@dataclass(frozen=True, kw_only=True)
class FirstFile:
    """What a second query file's key keeps of the first."""

    order: Places
    sha256: str
    returned: Returned
    favourable: str | None
    threshold: float | None


@dataclass(frozen=True, kw_only=True)
class Key:
    """Query rows are named by their place among the distinct rows, and ``order`` says where each was sent."""

    exchange_format: int = KEY_FORMAT
    groundwork: SearchResult
    """The search that the tests were planned on, under the name that stored keys give it."""
    plans: tuple[Plan[Twins], ...]
    """One for each of the search's rules, like ``counts``."""
    counts: tuple[Counts, ...]
    direct: tuple[Plan[Twins], ...]
    probes: tuple[tuple[tuple[str, ...], Twins], ...] = ()
    """For each variable, people given other values of it. They show which the model reads."""
    gaps: tuple[PendingGap, ...] = ()
    computed: tuple[PendingProxy, ...] = ()
    sample: Places
    """Real rows drawn at random. They stand for the table."""
    groups: tuple[tuple[str, Scalar, Places], ...]
    """The sample's members of each group."""
    recorded: tuple[bool | None, ...]
    """For the sample, whether the recorded decision was favourable. Empty without ``--decision``."""
    claimant: tuple[str, int] | None
    controls: int
    warnings: tuple[str, ...]
    order: Places
    """For each line of the query file, the distinct row that it holds. A row that comes twice is a repeat."""
    sent: QueryFile
    first: FirstFile | None = None
    notices: tuple[StoredNotice, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "notices", stored((*self.warnings, *self.groundwork.warnings), self.notices))

    def to_json(self) -> str:
        def members(part: Any) -> dict[str, Any]:
            return {item.name: getattr(part, item.name) for item in fields(part)}

        return json.dumps(self, default=members, allow_nan=False, separators=(",", ":")) + "\n"


def read_key(path: Path) -> Key:
    """Read and check a key from key.json, or from the folder that holds it."""
    file = key_file(path)
    damaged = InputError(f"{file} is not a key that 'proxymine queries' wrote, or is damaged. Restore it from a copy.")
    try:
        content = json.loads(file.read_bytes())
        version = content["exchange_format"]
        content = _from_format_1(content) if version == 1 else content
        key = None if version > KEY_FORMAT else type_adapter(Key).validate_python(content)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}. Name the folder that 'queries' wrote.") from None
    except (ValueError, LookupError, TypeError, RecursionError):
        raise damaged from None
    if key is None:
        raise InputError(f"{file} is in format {version}, which a newer proxymine wrote. Upgrade proxymine to read it.")
    # The IDs are made from the cells, so making them again shows any change to either.
    again = QueryFile.of(key.sent.header[1:-1], [row[1:-1] for row in key.sent.rows])
    if again != key.sent or len(key.order) != len(key.sent.rows):
        raise damaged
    return key


def key_file(path: Path) -> Path:
    return path / KEY_FILE if path.is_dir() else path


def check_unused(folder: Path) -> None:
    if (folder / KEY_FILE).exists():
        raise InputError(
            f"{folder} already holds a key, and without it the answers to its query file could not be read. "
            "Choose another folder, or delete that one yourself."
        )


def write_exchange(key: Key, folder: Path) -> None:
    """Write the files to send, and then the key, so that a folder with a key is complete."""
    check_unused(folder)
    write_files(folder / SEND_FOLDER, {QUERY_FILE: key.sent.text, NOTE_FILE: instructions(key, QUERY_FILE)})
    write_files(folder, {KEY_FILE: key.to_json()})


def write_second(key: Key, beside: Path) -> Path:
    """Write a second exchange and return its folder. A different one may have been sent, so it is never replaced."""
    for number in count(1):
        folder = beside / (SECOND_FOLDER if number == 1 else f"{SECOND_FOLDER}-{number}")
        if not (folder / KEY_FILE).exists():
            write_exchange(key, folder)
        if (folder / KEY_FILE).read_bytes() == key.to_json().encode():
            break
    return folder


def withdraw_outdated(beside: Path, queries_sha256: str, returned_sha256: str) -> None:
    """Of this query file's second exchanges, mark as withdrawn just those that were planned from other answers."""
    for file in beside.glob(f"{SECOND_FOLDER}*/{KEY_FILE}"):
        if (first := read_key(file).first) and first.sha256 == queries_sha256:
            if first.returned.sha256 == returned_sha256:
                file.with_name(WITHDRAWN_FILE).unlink(missing_ok=True)
            else:
                write_files(file.parent, {WITHDRAWN_FILE: WITHDRAWN + "\n"})


def instructions(key: Key, name: str) -> str:
    """The note that tells the model's holder how to score the query file called ``name``."""
    sent, favourable = key.sent, key.first.favourable if key.first else key.groundwork.settings.favourable
    answer = (
        "the model's score for that row, as a number and unrounded"
        if favourable in DIRECTIONS
        else "the model's decision for that row" + f", such as {favourable}" * ("," not in str(favourable))
    )
    steps = [
        "Run the model on every row, as it is run in practice and with the same version throughout. An empty cell "
        "is a missing value. Score every row, even one that looks unusual or repeats another.",
        "Score each row by itself. If the model ranks people against each other, give the score that it ranks by.",
        f"In the last column, {sent.header[-1]}, write {answer}.",
        f"Change nothing else, and keep the column {sent.header[0]}. Do not add, remove or sort rows.",
        "Return the file as CSV in UTF-8, with the name and version of the model and the date on which it was run.",
    ]
    guarded = [
        title
        for title, cells in zip(sent.header, zip(sent.header, *sent.rows, strict=True), strict=True)
        if any(cell.startswith("'") and defuse(cell[1:]) == cell for cell in set(cells))
    ]
    apostrophes = (
        f"In {', '.join(guarded)}, text that starts with =, +, - or @ has an apostrophe before it, so that no "
        "spreadsheet runs it as a formula. Remove that apostrophe before scoring."
    )
    paragraphs = [
        f"How to score {name}",
        f"The file has {len(sent.rows):,} rows. Some are real records and some are not, so base no decision about a "
        "person on them. Treat the file as personal data.",
        f"It holds these columns: {', '.join(sent.header[1:-1])}. If the model needs another, ask for a new file.",
        *(f"{number}. {step}" for number, step in enumerate([apostrophes, *steps] if guarded else steps, start=1)),
        "If you use a spreadsheet, import every column as text. Otherwise it may drop the zeros at the start of a "
        "code or shorten a long number, and the file will have to be scored again.",
        f"Query file format {FORMAT}. SHA-256 of the file as sent: {sent.sha256}",
    ]
    return "\n\n".join(textwrap.fill(paragraph, 78) for paragraph in paragraphs) + "\n"


def _from_format_1(key: Json) -> Json:
    """Upgrade a key of format 1, which held each rule's two main tests beside a half-finished record."""
    record = key["record"]
    rules = [rule for finding in record["findings"] for rule in (finding, *finding["aliases"])]
    text = {column["name"] for column in record["data"]["columns"] if column["kind"] == "text"}
    shared = ("command", "settings", "rows", "data", "characteristics", "search", "associations", "predictions")
    groundwork = {name: record[name] for name in shared} | {
        "proxies": [_proxy(finding) for finding in record["findings"]],
        "explanations": key["explanations"],
        "decisions": record.get("decisions"),
        "gaps": {name: record.get(name, []) for name in ("disparity", "impact_ratios", "error_rates")},
        "warnings": record["warnings"],
    }
    return {name: key[name] for name in _KEPT} | {
        "groundwork": groundwork,
        "plans": [_plan("rule", rule, test, text) for rule, test in zip(rules, key["tests"], strict=True)],
        "counts": [{name: rule["use"].get(name) for name in ("correspondence", "observed")} for rule in rules],
        "direct": [
            _plan("protected", {"protected": name, "group": group, "link": "only"}, test, set())
            for name, group, test in key["direct"]
        ],
        "gaps": key.get("gaps", []),
        "warnings": [warning for warning in key["warnings"] if not warning.startswith("The query budget left out")],
    }


def _proxy(rule: Json) -> Json:
    own: Json = {name: rule[name] for name in ("aliases_unlisted", "relation", "overlap") if name in rule}
    capacity = {name: value for name, value in rule.items() if name not in (*_FINDING_ONLY, *own)}
    return {"capacity": capacity, "aliases": [_proxy(alias) for alias in rule.get("aliases", [])], **own}


def _plan(kind: str, named: Json, pending: Json, text: set[str]) -> Json:
    """A stored test as today's plan. It is marked as lacking if it has no rows, or not all that a verdict now needs."""
    use = pending["use"]
    subject = {"kind": kind, **{name: named[name] for name in ("protected", "group", "link")}}
    subject |= {name: use.get(name, []) for name in ("roles", "linked", "held")}
    if not pending["taken_out"]:
        return {"subject": subject, "reason": use["reason"], "lacking": use["reason"].startswith(_LEFT_OUT)}
    criterion = {role["column"] for role in use["roles"] if role["role"] == "criterion"}
    lacks = "placebo for the word" if criterion & text else "test of each condition alone" if len(criterion) > 1 else ""
    trials = [_trial(part) for part in (pending, *pending.get("further", []))]
    return {"subject": subject, "trials": trials, "reason": lacks and _UNCHECKED.format(lacks), "lacking": bool(lacks)}


def _trial(pending: Json) -> Json:
    tests = [
        {"purpose": purpose, "rows": part[0], "meets": purpose == "taken-out", "design": part[1]}
        for purpose, part in (("taken-out", pending["taken_out"]), ("put-in", pending["put_in"]))
        if part
    ]
    if claimant := pending["claimant"]:
        tests.append({"purpose": "claimant", "rows": claimant[0], **claimant[1]})
    use = pending["use"]
    return {"comparator": use["comparator"], "tests": tests, "level": use.get("level"), "broken": use.get("broken", [])}

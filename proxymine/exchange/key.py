"""key.json: the planned tests written down, with all else that finishing them needs. It holds people's rows."""

import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from proxymine.errors import InputError
from proxymine.exchange.computed import PendingProxy
from proxymine.exchange.gaps import PendingGap
from proxymine.exchange.migration import from_format_1
from proxymine.exchange.queries import Places, Twins
from proxymine.exchange.query_file import QueryFile, Returned
from proxymine.findings.search_result import SearchResult
from proxymine.notices import StoredNotice, stored
from proxymine.record.storage import type_adapter
from proxymine.rules.rule import Scalar
from proxymine.use.observed import Counts
from proxymine.use.plan import Plan

KEY_FILE = "key.json"
KEY_FORMAT = 2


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
        content = from_format_1(content) if version == 1 else content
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

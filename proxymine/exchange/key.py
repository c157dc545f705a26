"""key.json: all that the auditor needs to finish an audit from a returned file. It holds people's rows."""

import json
from dataclasses import dataclass
from pathlib import Path

from proxymine.errors import InputError
from proxymine.exchange.gaps import PendingGap
from proxymine.exchange.pending import Pending, Places
from proxymine.exchange.query_file import FORMAT, QueryFile
from proxymine.record.explanations import Explanation
from proxymine.record.record import Record
from proxymine.rules.rule import Scalar

KEY_FILE = "key.json"


@dataclass(frozen=True, kw_only=True)
class Key:
    """Query rows are named by their place among the distinct rows, and ``order`` says where each was sent."""

    exchange_format: int
    record: Record
    """Of the search, with its findings not yet ranked."""
    explanations: tuple[Explanation, ...]
    tests: tuple[Pending, ...]
    """One for each finding and alias."""
    direct: tuple[tuple[str, Scalar, Pending], ...]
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
    gaps: tuple[PendingGap, ...] = ()

    def to_json(self) -> str:
        return json.dumps(self, default=vars, allow_nan=False, separators=(",", ":")) + "\n"


def read_key(path: Path) -> Key:
    """From key.json, or from the folder that holds it."""
    from pydantic import TypeAdapter

    file = path / KEY_FILE if path.is_dir() else path
    damaged = InputError(f"{file} is not a key that 'proxymine queries' wrote, or is damaged. Restore it from a copy.")
    try:
        content = json.loads(file.read_bytes())
        newer = content["exchange_format"] > FORMAT
        key = None if newer else TypeAdapter(Key).validate_python(content)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}. Name the folder that 'queries' wrote.") from None
    except (ValueError, KeyError, TypeError, RecursionError):
        raise damaged from None
    if key is None:
        version = content["exchange_format"]
        raise InputError(f"{file} is in format {version}, which a newer proxymine wrote. Upgrade proxymine to read it.")
    # The IDs are made from the cells, so making them again shows any change to either.
    again = QueryFile.of(key.sent.header[1:-1], [row[1:-1] for row in key.sent.rows])
    if again != key.sent or len(key.order) != len(key.sent.rows):
        raise damaged
    return key

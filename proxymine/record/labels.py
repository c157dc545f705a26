"""The user's plain words for columns and values: ``afam :: race`` and ``afam=yes :: Black applicants``."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from proxymine.errors import InputError, suggest

if TYPE_CHECKING:
    from proxymine.data.store import Store
    from proxymine.data.table import Column
    from proxymine.rules.groups import Characteristic


def read_labels(texts: Sequence[str]) -> dict[str, str]:
    """By ``COL`` or ``COL=VALUE``."""
    labels = {}
    for text in texts:
        subject, separator, label = text.partition("::")
        if not separator or not label.strip() or not subject.strip():
            raise InputError(f"Cannot read --label {text!r}. Write a column or COL=VALUE, then ' :: ', then the words.")
        labels[subject.strip()] = label.strip()
    return labels


def check_labels(store: "Store", texts: Sequence[str], characteristics: Sequence["Characteristic"]) -> tuple[str, ...]:
    """The same labels, with names and values in the table's own spelling."""
    groups = {f"{one.name}={group.name}" for one in characteristics for group in one.groups}
    table, checked = store.table, []
    for subject, label in read_labels(texts).items():
        if subject not in {*groups, *(one.name for one in characteristics), *table.columns}:
            name, sign, value = (part.strip() for part in subject.partition("="))
            subject = table.column(name, "--label").name
            subject += f"={store.compute(_spelling, store.column(subject), value=value)}" if sign else ""
        checked.append(f"{subject} :: {label}")
    return tuple(checked)


def _spelling(column: "Column", value: str) -> str:
    from proxymine.use.named import code_of

    if (code := code_of(column, value)) is None or code < 0:
        hint = suggest(value, map(str, column.values))
        raise InputError(f"Column {column.name!r} never holds {value!r}. Check --label. {hint}")
    return str(column.value(code))

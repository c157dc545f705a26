"""A set of a column's levels that names none of them, since a rare value could single a person out.

It is written ``480:3fa91c07:…``: how many levels it holds, a fingerprint of all the column's values, and one bit for
each of those in their sorted order. Only someone who has the table can read it.
"""

import re
from base64 import urlsafe_b64decode, urlsafe_b64encode

import numpy as np

from proxymine.data.table import Column, Mask
from proxymine.errors import InputError
from proxymine.rules.rule import Condition

_WRITTEN = re.compile(r"([0-9]+):([0-9a-f]{8}):((?:[\w-]{4})*(?:[\w-]{2}==|[\w-]{3}=)?)", re.ASCII)


def one_of(column: Column, chosen: Mask) -> Condition:
    """By name if every chosen level may be shown."""
    if column.showable[chosen].all():
        return Condition(column.name, "in", tuple(column.values[chosen]))
    bits = urlsafe_b64encode(np.packbits(chosen).tobytes()).decode()
    return Condition(column.name, "among", f"{chosen.sum()}:{column.whole.fingerprint}:{bits}")


def levels_among(condition: Condition, column: Column) -> Mask:
    written, whole = _WRITTEN.fullmatch(str(condition.value)), column.whole
    bits = np.unpackbits(np.frombuffer(urlsafe_b64decode(written[3] if written else ""), np.uint8))
    if not written or written[2] != whole.fingerprint or len(bits) <= whole.places.max(initial=-1):
        raise InputError(
            f"The set after 'among' does not fit the values of column {column.name!r}. Copy the whole rule from "
            "findings.json, and use it on the table in which it was found; or list the values with 'in'."
        )
    return bits[whole.places].astype(np.bool_)

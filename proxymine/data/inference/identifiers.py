"""Which columns identify people or cannot be searched, and which values too few people hold to be shown."""

import re
from dataclasses import replace

import numpy as np

from proxymine.data.table import FEWEST_HOLDERS, MISSING, Column

_FEWEST_ROWS = 20
"""With fewer, any column may be all distinct by chance."""
_DISTINCT_SHARE, _MOSTLY_DISTINCT = 0.95, 0.8
_MOST_ROWS_EACH = 50
"""Values with more rows than this, on average, stand for schools or branches and not for people."""
_UNLIKELY_REPEATS = 25
"""If values drawn at random from its range would repeat this often, a column with no repeat is no measurement."""
_PERSON = "applicant|borrower|candidate|claimant|client|customer|emp|employee|member|patient|person|staff|student|user"
_ID_NAME = re.compile(
    rf"(?i:(?:^|[\W_]|{_PERSON})(?:id|idx|uid|key|ref|no|nr|number|serial)\.?$|^id[\W_]|#$"
    r"|^(?:index|row|unnamed: \d+)$)|[a-z](?:I[dD]|No|Nr|Number)$"
)
_PERSONAL_NAME = re.compile(
    rf"(full|legal)?name|id|({_PERSON})(name|id|no|nr|number|ref)?|.*(mail|phone|mobile|address|iban|ssn|passport"
    r"|account|acct|mrn|nhs|socialsecurity|nationalinsurance)(id|no|nr|number|line)?\d?"
)
_NAME_OF_PERSON = re.compile(
    rf"(?i)({_PERSON})?[\W_]*(f|l|first|middle|last|given|family|maiden|full|legal|sur|fore|vor|nach)?[\W_]*names?"
    r"|first|last"
)
_EMAIL = re.compile(r"\w@[\w-]+\.\w")
_CONTACT = re.compile(r"[^@ ]+@[^@ ]+\.\w+|(?=.*[-+ (])(\D{0,2}\d){10,15}|[A-Z]{2}\d\d[A-Z\d ]{11,}|\d{3}-\d\d-\d{4}")
"""An e-mail address, a telephone number, an IBAN or a US social security number."""


def why_identifier(column: Column) -> str | None:
    """Say why a column looks like one that identifies people, or return None."""
    filled, distinct = column.filled, len(column.values)
    if filled < _FEWEST_ROWS or not (column.values.dtype.kind == "i" or not column.ordered):
        return None
    if column.kind != "text" and distinct >= _DISTINCT_SHARE * filled and (why := _why_unique(column, filled)):
        return why
    if distinct < _FEWEST_ROWS or filled > _MOST_ROWS_EACH * distinct:
        return None
    named = _has_personal_name(column)
    if column.ordered:  # a small number under such a name is a quantity, such as the years at an address
        personal = named and bool(_ID_NAME.search(column.name) or column.values[0] >= 100_000)
    else:
        scattered = distinct >= _MOSTLY_DISTINCT * filled and column.counts.max() < filled / 20
        personal = named or (scattered and column.kind == "category") or holds_contacts(column)
    why = "It looks like an ID: its name or its values are those of a column that identifies people."
    return why if personal else None


def _is_personal(column: Column) -> bool:
    """Whether it holds free text, names, an e-mail address, or labels or IDs that are mostly one person's each."""
    if column.kind == "text" or (not column.ordered and _NAME_OF_PERSON.fullmatch(column.name)):
        return True
    if column.ordered:
        if column.values.dtype.kind != "i" or not column.distinct:
            return False
        named = _ID_NAME.search(column.name) or (_has_personal_name(column) and column.values[0] >= 100_000)
        # Unlike large amounts, IDs mostly share one length, of eight digits or more, and do not end in 0.
        longest = column.values >= 10 ** max(len(str(column.values[-1])) - 1, 7)
        if not (named or (longest & (column.values % 10 != 0)).mean() > 0.5):
            return False
    if 2 * int((column.counts == 1).sum()) > column.distinct:
        return True
    return not column.ordered and any(_EMAIL.search(str(value)) for value in column.values)


def _has_personal_name(column: Column) -> bool:
    return bool(_PERSONAL_NAME.fullmatch(re.sub(r"[\W_]", "", column.name.casefold())))


def holds_contacts(column: Column) -> bool:
    some = column.values[:: column.distinct // 100 + 1]
    return sum(bool(_CONTACT.fullmatch(str(value))) for value in some) > len(some) / 2


def _why_unique(column: Column, filled: int) -> str | None:
    """Say why a column in which hardly any value repeats is an ID, or return None if it may be a measurement."""
    if column.kind == "category":
        return "It looks like an ID: hardly any two rows share a value."
    if _ID_NAME.search(column.name):
        return "It looks like an ID: it is named like one, and hardly any two rows share a value."
    # A measurement packed this tightly would repeat many of its values. Only a counter does not.
    span = int(column.values[-1]) - int(column.values[0])
    if span < 2 * filled or (column.distinct == filled and filled**2 > 2 * span * _UNLIKELY_REPEATS):
        return "It looks like an ID: its whole numbers count the rows."
    return None


def held_by_people(column: Column, ids: Column) -> Column:
    """Count each value's holders by their ``ids``, so that one person's rows cannot make a value common."""
    from scipy.sparse import csr_array

    if column.name == ids.name:
        return replace(column, identifying=True)
    if column.ordered:
        return column
    rows = np.flatnonzero(column.codes != MISSING)
    people = np.where(ids.codes[rows] == MISSING, ids.distinct + rows, ids.codes[rows])
    held = csr_array(
        (np.ones(len(rows), bool), (people, column.codes[rows])), (ids.distinct + ids.rows, column.distinct)
    )
    names, single = column.values, np.ones(column.distinct, bool)
    if column.kind == "text":
        index = column.words
        names, single, held = np.array(list(index.vocabulary), dtype=object), index.lengths == 1, held @ index.held
    holders = held.sum(axis=0)
    personal = column.personal or 2 * int((holders[single] == 1).sum()) > int(single.sum())
    return replace(column, common=frozenset(names[holders >= FEWEST_HOLDERS]), personal=personal)


def with_skip(column: Column, *, chosen: bool) -> Column:
    """Set ``skipped``, ``identifying`` and ``personal``. An ID is searched if the user has ``chosen`` its kind."""
    identifier = None if column.kept else why_identifier(column)
    # Words that many names or addresses share, such as a first name or a district, may well be proxies.
    if identifier and not chosen and column.kind == "category" and _has_personal_name(column):
        several_words = 2 * sum(len(str(value).split()) > 1 for value in column.values) > column.distinct
        column = replace(column, kind="text") if several_words and not holds_contacts(column) else column
    skipped = None if chosen or (column.kind == "text" and not holds_contacts(column)) else identifier
    if column.distinct + bool(column.missing) < 2:
        skipped = "Every row has the same value." if column.distinct else "It is empty."
    personal = _is_personal(column) or bool(identifier and not column.ordered)
    return replace(column, skipped=skipped, identifying=bool(identifier), personal=personal)

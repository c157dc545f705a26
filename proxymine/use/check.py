"""Finding mistakes in the use test's settings."""

import math

from proxymine.data.table import Table
from proxymine.errors import InputError
from proxymine.use.claimant import find_claimant
from proxymine.use.named import parse_comparator
from proxymine.use.options import UseOptions


def check_use_options(table: Table, options: UseOptions) -> None:
    """Raise ``InputError`` for a setting that cannot work. It is quick, so that it can come before the search."""
    if not 0 <= options.material_decisions <= 1:
        raise InputError(
            f"--material-decisions is a share from 0 to 1, such as 0.01, not {options.material_decisions}."
        )
    if not 0 <= options.material_score < math.inf:
        raise InputError(f"--material-score must be 0 or more, such as 0.05, not {options.material_score}.")
    if options.max_tested < 100:
        raise InputError(f"--max-tested must be 100 or more, not {options.max_tested}: fewer could show very little.")
    find_claimant(table, options)
    replaced: dict[tuple[str, int | None], str] = {}
    for text in options.comparators:
        for named in parse_comparator(text, table):
            if named.old == named.new:
                raise InputError(f"The comparator {text!r} changes nothing. Name two different values.")
            if (other := replaced.setdefault((named.column, named.old), text)) != text:
                raise InputError(f"The comparators {other!r} and {text!r} replace the same value. Keep one.")

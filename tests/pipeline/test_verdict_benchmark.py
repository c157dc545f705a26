"""A quick cut of benchmarks/verdicts.py, which has the full-size study."""

from itertools import cycle

import numpy as np
import pytest

from benchmarks import verdict_worlds, verdicts

QUICK = [kind for kind, world in verdict_worlds.KINDS.items() if world not in verdict_worlds.WIDE]
"""tests/harm has small versions of the wide worlds."""
RUNS = list(zip(QUICK, cycle(verdict_worlds.LEARNERS)))


@pytest.mark.parametrize(("kind", "learner"), RUNS)
def test_only_unfair_models_are_red_however_the_table_is_encoded(kind, learner):
    pair = verdicts.audit_pair(kind, 0, learner, search="beam", prediction_rows=0)
    assert not pair.missed, str(pair)


@pytest.mark.parametrize("kind", verdict_worlds.KINDS)
def test_both_tables_get_the_same_scores(kind):
    raw, encoded = (model(table) for table, model in verdict_worlds.build(kind, 0, "linear").tables.values())
    np.testing.assert_array_equal(raw, encoded)

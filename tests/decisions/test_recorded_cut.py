"""A cut on a recorded amount, alone and beside a model."""

import numpy as np
import pandas as pd
import pytest

import proxymine
from proxymine.data.load import load_table
from proxymine.errors import InputError
from proxymine.harm.decisions import read_decisions
from proxymine.report.gaps import outcome_words
from proxymine.settings.given import make_settings

PLACE = np.arange(200)
STAFF = pd.DataFrame({"sex": np.where(PLACE % 2, "F", "M"), "pay": 20000 + 101 * PLACE, "test": PLACE * 37 % 200})


@pytest.mark.parametrize(
    ("given", "whom"),
    [
        ({"decision": "pay=high", "threshold": 30.000}, "everybody"),
        ({"decision": "pay=low", "threshold": 20000}, "nobody"),
        ({"decision": "pay=high", "threshold": 40100}, "nobody"),
        ({"decision": "pay=high", "top": "100%"}, "everybody"),
        ({"decision": "pay >= 30"}, "everybody"),
    ],
)
def test_a_cut_with_everybody_on_one_side_is_refused_with_the_range(given, whom):
    with pytest.raises(InputError, match=f"'pay' runs from 20000 to 40099, so {whom} gets"):
        read_decisions(load_table(STAFF), make_settings(given))


def test_a_cut_that_one_person_reaches_is_taken():
    settings = make_settings({"decision": "pay=high", "threshold": 40099})
    assert read_decisions(load_table(STAFF), settings).favourable.sum() == 1


@pytest.mark.parametrize("reproduced", [True, False])
def test_a_model_takes_the_recorded_name_only_if_it_reproduces_the_column(reproduced):
    staff = STAFF.assign(test=PLACE) if reproduced else STAFF
    card = pd.DataFrame({"attribute": ["base", "test"], "band": ["", "each"], "points": [20000, 101]})
    record = proxymine.audit(staff, "sex", model=card, decision="pay", favourable="high", threshold=30000).record
    assert "pay" in outcome_words("decisions", record).title
    assert ("pay" in outcome_words("model", record).title) == reproduced

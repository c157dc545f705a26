"""``verify`` covers gaps, drivers and causes."""

import json

import numpy as np
import pytest

from proxymine.record.storage import to_json
from proxymine.verify.comparison import compare
from tests.harm.worlds import audit, retirement


def model(rows):
    return 600 + rows.x + 0.4 * (rows.retires - rows.born)


@pytest.fixture(scope="module")
def records():
    return [audit(retirement(), model, threshold=625.4).record for _ in range(2)]


def test_a_second_run_is_the_same(records):
    assert compare(records[0], json.loads(to_json(records[0])), records[1]).same


@pytest.mark.parametrize(
    ("edit", "place"),
    [
        (lambda record: record["disparity"][0].update(gap=record["disparity"][0]["gap"] + 1e-4), "[sex, F].gap"),
        (lambda record: record["disparity"][0]["drivers"][0].update(part=0.0), "drivers[retires].part"),
        (lambda record: record["disparity"][0]["drivers"].reverse(), "drivers"),
        (lambda record: record["causes"][0].update(flag="amber"), "causes[C1 born, retires].flag"),
        (lambda record: record["causes"][0]["computed"].update(strength_bound=0.5), "computed.strength_bound"),
    ],
)
def test_an_edit_is_noticed_and_named(records, edit, place):
    content = json.loads(to_json(records[0]))
    edit(content)
    (difference,) = compare(records[0], content, records[1]).parts[-1].differences
    assert difference.place.endswith(place)


def test_single_precision_does_not_change_a_gap_in_scores():
    saved, fresh = (audit(retirement(), one).record for one in (model, lambda rows: model(rows).astype(np.float32)))
    places = [one.place for one in compare(saved, json.loads(to_json(saved)), fresh).parts[-1].differences]
    assert not [place for place in places if "gap" in place or "drivers" in place]

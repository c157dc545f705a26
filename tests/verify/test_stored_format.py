import json

import pytest
from jsonschema import Draft202012Validator

import proxymine
from proxymine.record.storage import schema, to_json
from tests.gate.project import QUICK, people
from tests.verify.make_fixture import FIXTURE, sample_record


def leaves(node, place=()):
    if isinstance(node, dict | list) and node:
        for key, value in node.items() if isinstance(node, dict) else enumerate(node):
            yield from leaves(value, (*place, key))
    else:
        yield place, json.dumps(node)


@pytest.fixture(scope="module")
def validator():
    Draft202012Validator.check_schema(schema())
    return Draft202012Validator(schema())


def test_a_format_1_record_opens_whole(tmp_path, validator):
    stored = json.loads(FIXTURE.read_bytes())
    validator.validate(stored)
    result = proxymine.load(FIXTURE)
    result.save(tmp_path)
    # Later versions may add keys, but must keep every value, with its type.
    assert set(leaves(stored)) - set(leaves(json.loads((tmp_path / "findings.json").read_bytes()))) == set()
    assert result.findings[0].flag == "red"
    assert "rowing" in (tmp_path / "report.html").read_text(encoding="utf-8")


def failed_audit():
    with pytest.raises(proxymine.ModelError) as caught:
        proxymine.audit(people(), "sex", model=lambda frame: frame["salary"], favourable="high", **QUICK)
    return caught.value.result.record


def mined():
    return proxymine.mine(people(), ["sex", "grade"], correction="holdout", rules=["height > 190"], **QUICK).record


@pytest.mark.parametrize("make", [sample_record, failed_audit, mined])
def test_real_records_meet_the_schema(validator, make):
    content = json.loads(to_json(make()))
    validator.validate(content)
    content["findings"][0]["flag"] = "green"
    assert not validator.is_valid(content)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 1', '"format": 2', "Upgrade proxymine"),
        ('"rows": 700', '"rows": NaN', "not JSON"),
        ('"flag": "red"', '"flag": "green"', "findings.0.flag"),
    ],
)
def test_a_record_that_cannot_be_read_says_why(tmp_path, old, new, message):
    (tmp_path / "findings.json").write_text(FIXTURE.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    with pytest.raises(proxymine.InputError, match=message):
        proxymine.load(tmp_path)

import random

import pytest

from proxymine.errors import InputError
from proxymine.rules.rule import Condition, Rule
from proxymine.rules.text import format_rule, parse_rule

PIECES = [
    *"ab Z09-._`'\"\\\n\t\r\x00\x1b=<>!&|,()[]{}“”‘’≤é中\u202e\u00a0\ud800\U000e0001😀²",
    *["and", "AND", "or", "not", "in", "is", "missing", "contains", "True", "inf", "nan", "1e5", "\\u0041", "01"],
]


def some_text(rng):
    return "".join(rng.choices(PIECES, k=rng.choice([0, 1, 1, 2, 3, 8])))


def some_value(rng):
    decimal = rng.uniform(-1, 1) * 10.0 ** rng.randint(-300, 300)
    return rng.choice([some_text(rng), some_text(rng), rng.randint(-(2**70), 2**70), decimal, 0, 1.0, True, False])


def some_condition(rng):
    op = rng.choice(["==", "!=", "in", "not in", "<", "<=", ">", ">=", "missing", "not missing", "contains"])
    if op.endswith("missing"):
        return Condition(some_text(rng), op)
    if op.endswith("in"):
        return Condition(some_text(rng), op, tuple(some_value(rng) for _ in range(rng.randint(1, 3))))
    return Condition(some_text(rng), op, some_text(rng) if op == "contains" else some_value(rng))


def test_any_rule_comes_back_with_the_same_values_and_types():
    rng = random.Random(0)
    for _ in range(5000):
        rule = Rule(tuple(some_condition(rng) for _ in range(rng.randint(1, 3))))
        text = format_rule(rule)
        assert text.isprintable()
        assert repr(parse_rule(text)) == repr(rule)


def test_any_text_is_a_rule_or_a_clean_refusal():
    rng = random.Random(1)
    accepted = 0
    for _ in range(10_000):
        text = rng.choice(["", "x = ", "x in [", "1 < x "]) + some_text(rng)
        try:
            rule = parse_rule(text)
        except InputError as error:
            assert all(line.isprintable() for line in str(error).split("\n"))
        else:
            accepted += 1
            assert parse_rule(format_rule(rule)) == rule
    assert accepted > 100


@pytest.mark.parametrize(
    ("typed", "printed"),
    [
        ("relationship = Husband", 'relationship == "Husband"'),
        ("status=Married-civ-spouse AND a.b<>'x'", 'status == "Married-civ-spouse" and a.b != "x"'),
        ("(native-country == “Laos”) & (age ≥ 60)", 'native-country == "Laos" and age >= 60'),
        ("60 <= age < 65", "age >= 60 and age < 65"),
        ("65 > age", "age < 65"),
        ("2020-01-01 <= day", 'day >= "2020-01-01"'),
        ("x NOT IN (a, 2,) and y in {1.50}", 'x not in ["a", 2] and y in [1.5]'),
        ("x missing and y Not Missing", "x is missing and y is not missing"),
        ("cv contains women's and cv contains 2019", 'cv contains "women\'s" and cv contains "2019"'),
        ("zip = 01234 and ok is true and job is not ?", 'zip == "01234" and ok == True and job != "?"'),
        ('"tax code" = OR and `in` = "a\nb"', '`tax code` == "OR" and `in` == "a\\nb"'),
    ],
)
def test_reads_what_people_type(typed, printed):
    assert format_rule(parse_rule(typed)) == printed


@pytest.mark.parametrize(
    ("text", "place", "problem"),
    [
        ("", 0, "column name"),
        ("a = 1 or b = 2", 6, 'no "or"'),
        ("a = 'x", 4, "never closed"),
        ("tax code = 1", 4, "backticks"),
        ("race = African American", 15, "needs quotes"),
        ("income = >50K", 9, "needs quotes"),
        ("a = and b = 1", 4, "a value"),
        ("a in []", 6, "a value"),
        ("a in [1, 2)", 10, '"]"'),
        ("1 < a > 3", 6, "same way"),
        ("(a = 1", 6, '")"'),
        ("not a = 1", 0, "cannot start"),
        ("len(a) > 1", 3, "expected =="),
    ],
)
def test_a_refusal_points_at_the_place_and_shows_the_form(text, place, problem):
    with pytest.raises(InputError) as refusal:
        parse_rule(text)
    cause, shown, caret, example = str(refusal.value).split("\n")
    assert problem in cause
    assert (shown, caret) == ("  " + text, " " * (place + 2) + "^")
    assert parse_rule(example.removeprefix("A rule looks like: ")).conditions


def test_an_overlong_rule_is_refused():
    assert len(parse_rule(" and ".join(["a = 1"] * 100)).conditions) == 100
    with pytest.raises(InputError, match="limit is 100 conditions"):
        parse_rule(" and ".join(["a = 1"] * 101))
    with pytest.raises(InputError, match="limit is 2,000,000"):
        parse_rule("a = " + "x" * 2_000_000)


def test_code_in_a_rule_is_never_run(tmp_path):
    code = f"__import__('pathlib').Path({str(tmp_path / 'ran')!r}).touch()"
    with pytest.raises(InputError):
        parse_rule(f"a = {code}")
    rule = Rule((Condition(code, "==", code),))
    assert parse_rule(format_rule(rule)) == rule
    assert not (tmp_path / "ran").exists()

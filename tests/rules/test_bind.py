import pandas as pd
import pytest

from proxymine.data.load import load_table
from proxymine.errors import InputError
from proxymine.rules.bind import bind_rule
from proxymine.rules.cover import covered
from proxymine.rules.text import format_rule, parse_rule
from proxymine.settings.declared import Settings


@pytest.fixture(scope="module")
def table():
    frame = pd.DataFrame(
        {
            "role": ["Husband", "Wife", "Wife", None],
            "zip": ["01234", "1", "007", "07"],
            "band": [1, 2, 2, 3],
            "age": [30, 40, 50, 60],
            "member": [True, False, True, True],
            "day": pd.to_datetime(["2020-01-01", "2020-06-01", "2021-01-01", "2022-01-01"]),
            "cv": ["Women's chess club", "rowing club", "chess", "golf"],
        }
    )
    return load_table(frame, Settings(categorical=("band",), text=("cv",)))


@pytest.mark.parametrize(
    ("typed", "bound", "rows"),
    [
        ("Role = husband", 'role == "Husband"', 1),
        ("role in (wife, WIFE)", 'role in ["Wife"]', 2),
        ("zip in [01234, 1]", 'zip in ["01234", "1"]', 2),
        ("band = '2'", "band == 2", 2),
        ("age >= '40.0' and age < 55.5", "age >= 40 and age < 55.5", 2),
        ("member = 'true'", "member == True", 3),
        ("member = 0", "member == False", 1),
        ("day > 2020-06-01T00:00", 'day > "2020-06-01"', 2),
        ("cv contains 'Chess  Club'", 'cv contains "chess club"', 1),
        ("cv contains WOMEN’S", 'cv contains "women\'s"', 1),
        ("role missing", "role is missing", 1),
    ],
)
def test_values_take_the_spelling_and_type_of_the_table(table, typed, bound, rows):
    rule = bind_rule(parse_rule(typed), table)
    assert format_rule(rule) == bound
    assert covered(rule, table).sum() == rows


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("rol = Wife", "Did you mean 'role'"),
        ("role != Husbnd", "Did you mean 'Husband'"),
        ("role = missing", "role is missing"),
        ("role > 3", "does not apply"),
        ("zip = 7", "could be any of"),
        ("zip = '001'", "no value"),
        ("age = old", "holds numbers"),
        ("age < inf", "finite"),
        ("day > 2020", "2024-01-31"),
        ("age contains 3", "does not apply"),
        ("cv contains 'chess++'", "one whole word"),
        ("cv contains 'club chess'", "No cell"),
        ("cv contains ches", "Did you mean 'chess'"),
    ],
)
def test_a_slip_is_refused_with_its_remedy(table, typed, message):
    table = load_table(
        pd.concat([table.frame] * 5), Settings(categorical=("band",), text=("cv",))
    )  # enough to be named
    with pytest.raises(InputError, match=message):
        bind_rule(parse_rule(typed), table)


TIMES = pd.DataFrame({"at": pd.date_range("2020-12-30", periods=12, freq="6h")})


@pytest.mark.parametrize(
    ("typed", "rows"),
    [
        ("at <= 2020-12-31", range(8)),
        ("at > 2020-12-31", range(8, 12)),
        ("at == 2020-12-31", range(4, 8)),
        ("at < 2020-12-31", range(4)),
        ("2020-12-31 <= at <= 2021-01-01", range(4, 12)),
        ("at <= 2020-12-31T00:00", range(5)),
        ("at is not missing", range(12)),
    ],
)
def test_a_date_with_no_time_is_the_whole_day(typed, rows):
    table = load_table(TIMES)
    rule = bind_rule(parse_rule(typed), table)
    assert covered(rule, table).nonzero()[0].tolist() == list(rows)
    assert bind_rule(parse_rule(format_rule(rule)), table) == rule


def test_a_printed_midnight_is_not_the_whole_day():
    table = load_table(TIMES)
    printed = f'at <= "{table.column("at").value(4)}"'
    assert covered(bind_rule(parse_rule(printed), table), table).sum() == 5
    with pytest.raises(InputError, match="needs a time too"):
        bind_rule(parse_rule("at != 2020-12-31"), table)

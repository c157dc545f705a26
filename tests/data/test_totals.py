"""Totals, rates and ratios that are printed beside the people whom they sum up."""

import itertools

import numpy as np
import pandas as pd
import pytest

from proxymine.data.load import load_table
from proxymine.errors import InputError
from proxymine.settings.declared import Settings


def crossed(seed=0, most=900, **levels):
    frame = pd.DataFrame(itertools.product(*levels.values()), columns=list(levels))
    return frame.assign(n=np.random.default_rng(seed).integers(1, most, len(frame)))


def margin(frame, **captions):
    """The sums over the named columns, with those captions in them."""
    others = [name for name in frame if name not in ("n", *captions)]
    sums = frame.groupby(others, as_index=False).n.sum() if others else pd.DataFrame({"n": [frame.n.sum()]})
    return sums.assign(**captions)


def counted(*frames, counts="n", **options):
    return load_table(pd.concat(frames), Settings(counts=counts, **options))


COUNTS = crossed(office=["North", "South", "East", "West"], sex="FM")
BY_OFFICE, GRAND = margin(COUNTS, sex=None), margin(COUNTS, office="Grand Total", sex=None)
COAST = margin(COUNTS[COUNTS.office.isin(["East", "West"])], office="Coast")
TOTALS = {
    "a word": [margin(COUNTS, office="Insgesamt")],
    "no word": [margin(COUNTS, office=None)],
    "grand total alone": [GRAND],
    "subtotals": [margin(COUNTS, sex="Subtotal"), GRAND],
    "pivot table": [BY_OFFICE.assign(office=BY_OFFICE.office + " Total"), GRAND],
    "both margins": [margin(COUNTS, office="All"), margin(COUNTS, sex="All"), margin(COUNTS, office="All", sex="All")],
    "a level between": [COAST.assign(office="Coast total"), margin(COUNTS, office="Total")],
    "twice over": [margin(COUNTS, office="All"), margin(COUNTS, office="Company total")],
}


@pytest.mark.parametrize("form", TOTALS)
def test_totals_that_are_called_so_are_skipped_wherever_they_stand(read, form):
    frame = pd.concat([COUNTS, *TOTALS[form]]).sample(frac=1, random_state=0)
    written = frame.assign(n=frame.n.map("{:,}".format)).to_csv(index=False)
    for table in (counted(frame), read(written, counts="n")):
        assert (table.people, len(table.frame), table.columns["office"].distinct) == (COUNTS.n.sum(), 8, 4)
        assert ("rows of totals skipped", str(len(frame) - 8)) in [(said.name, said.value) for said in table.reading]
        assert f"skipped as totals or means of the others: {len(frame) - 8}." in table.warnings[0]


def test_a_total_among_many_numbers_leaves_them_numbers():
    frame = crossed(age=range(20, 60), sex="FM")
    table = counted(frame, margin(frame, age="All ages"))
    assert (table.people, table.columns["age"].kind) == (frame.n.sum(), "number")


def test_totals_are_found_though_every_count_is_rounded():
    frame = crossed(most=9000, risk=range(6), checked=["yes", "no"], origin="AB")
    whole = pd.concat([frame, margin(frame, risk="Totaal")])
    assert counted(whole.assign(n=whole.n.round(-1))).people == frame.n.round(-1).sum()


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        ([margin(COUNTS, office="Now"), margin(COUNTS, office="Before").assign(n=[1500, 70])], "but not 'Before'"),
        ([margin(COUNTS, office="合計")], "'合計' are the sum of those for"),
        ([COAST, margin(COUNTS, office="Total")], "'Coast' are the sum of those for 'East', 'West'"),
        ([margin(COUNTS, office="Average").eval("n = n // 4")], "'Average' looks like a total or a mean"),
        ([COUNTS.groupby("sex", as_index=False).n.median().round().assign(office="Median")], "'Median' looks like"),
        ([COUNTS[:2].assign(office="of which part-time", n=[3, 4])], "whom another row counts too"),
        ([COAST], "'Coast' are the sum of those for 'East', 'West', but not 'North', 'South'"),
        ([margin(COUNTS, office="Sum").eval("n = n + 9")], "'Sum' look like totals, but the other rows do not quite"),
    ],
)
def test_sums_that_could_mean_two_things_stop_the_run(extra, cause):
    with pytest.raises(InputError, match=f"{cause}.*--keep office"):
        counted(COUNTS, *extra)
    assert counted(COUNTS, *extra, keep=("office",)).people == pd.concat([COUNTS, *extra]).n.sum()


@pytest.mark.parametrize("counts", [[3, 9, 1, 4, 2, 5], [420, 580, 210, 290, 210, 290]])
def test_a_sum_in_a_tiny_table_may_be_chance_so_nobody_is_dropped_unasked(counts):
    frame = pd.DataFrame({"race": [*"AABBCC"], "hired": ["yes", "no"] * 3, "n": counts})
    with pytest.raises(InputError, match="'A' are the sum of those for 'B', 'C'"):
        counted(frame)


@pytest.mark.parametrize("cities", [1, 4])
def test_a_group_as_large_as_all_the_others_is_not_dropped(cities):
    rows = [("White", 200, 42), ("Asian", 100, 20), ("Black", 100, 22)]
    frame = pd.DataFrame(rows, columns=["race", "n", "offers"]).merge(pd.DataFrame({"city": range(cities)}), "cross")
    with pytest.raises(InputError, match=r"'White' are the sum.*--keep race"):
        counted(frame, counts="hired: yes=offers of n")
    assert counted(frame, counts="hired: yes=offers of n", keep=("race",)).people == 400 * cities


def test_a_rating_of_average_counts_people():
    frame = crossed(rating=["Good", "Above average", "Average", "Poor"], sex="FM")
    assert counted(frame).people == frame.n.sum()


@pytest.mark.parametrize("most", [12, 100, 5000])
def test_tables_without_totals_keep_everyone(most):
    for seed in range(10):
        frame = crossed(seed, most, firm=["Total", "Shell", "BP", "Eni", "Esso"], sex="FM", hired="yn")
        assert counted(frame).people == frame.n.sum()


def test_subtotals_among_very_many_levels_stop_the_run():
    frame = crossed(region="ABCDEFGH", office="xyz", sex="FM")
    frame = pd.concat([frame, margin(frame, office="")]).sort_values("region", kind="stable")
    with pytest.raises(InputError, match=r"'(.)' are the sum of those for '\1x', '\1y', '\1z'"):
        counted(frame.assign(office=frame.region + frame.office).drop(columns="region"))


def test_a_remark_below_counts_needs_no_gap(read):
    text = pd.concat([COUNTS, margin(COUNTS, office="All")]).to_csv(index=False) + "Source: the register,,\n"
    assert read(text, counts="n").people == COUNTS.n.sum()


def test_a_column_of_totals_among_the_counts_stops_the_run():
    frame = pd.DataFrame({"sex": ["F", "M"], "yes": [31, 47], "no": [120, 98], "both": [151, 145]})
    with pytest.raises(InputError, match="'both' is the total of the other columns"):
        counted(frame, counts="hired: yes, no, both")


@pytest.mark.parametrize(
    ("title", "cells", "counts", "why"),
    [
        ("staff", [151, 145], "kind: staff, yes", "is the total of the other columns 'no', 'yes'"),
        ("n_total", [200, 150], "kind: yes, n_total", "is titled as a total"),
        ("All applicants", [200, 47], "kind: All applicants, yes", "is titled as a total"),
        ("staff", [151, 145], "kind: staff, no of pool", "is the total"),
    ],
)
def test_a_total_beside_one_of_its_parts_stops_the_run(title, cells, counts, why):
    frame = pd.DataFrame({"sex": ["F", "M"], "yes": [31, 47], "no": [120, 98], "pool": [900, 800], title: cells})
    with pytest.raises(InputError, match=why):
        counted(frame, counts=counts)
    assert counted(frame, counts=counts, keep=[title]).people


@pytest.mark.parametrize(("title", "cells"), [("All other", [200, 150]), ("Total", [200, 40]), ("men", [31, 47])])
def test_a_larger_or_an_equal_group_is_no_total(title, cells):
    frame = pd.DataFrame({"site": ["A", "B"], "women": [31, 47], title: cells})
    assert counted(frame, counts=f"kind: women, {title}").people == 78 + sum(cells)


def test_a_suppressed_count_in_a_long_table_is_read_as_the_number_given():
    frame = pd.DataFrame({"site": [f"s{n}" for n in range(60)], "n": ["<5", *map(str, range(100, 159))]})
    assert counted(frame, counts="n", join=["n=4,<5"]).people == 4 + sum(range(100, 159))


def test_events_per_head_are_said_to_be_unsupported():
    frame = pd.DataFrame({"race": ["A", "B"], "stops": [900, 500], "residents": [700, 1100]})
    with pytest.raises(InputError, match=r"Events per head.* are not supported"):
        counted(frame, counts="stopped: yes=stops of residents")


STAFF = pd.DataFrame({"team": [*"AAABBBCC"], "sex": [*"FM"] * 4, "pay": [31200, 45100, 28750, 52000] * 2})
PAY = STAFF.pay.sum()


@pytest.mark.parametrize(
    "below",
    [
        f"Razem,,{PAY}\n",
        f"All,All,{PAY}\nSource: the payroll,,\n",
        f"Moyenne,,{PAY / 8}\n",
        f"Total,,{PAY}\nAverage,,{PAY // 8}\n",
        "".join(f"{team} total,,{pay}\n" for team, pay in STAFF.groupby("team").pay.sum().items()) + f",,{PAY}\n",
    ],
)
def test_a_list_of_people_loses_its_totals_and_means(read, below):
    assert read(STAFF.to_csv(index=False) + below).frame.pay.tolist() == STAFF.pay.tolist()


def test_a_total_that_is_out_of_date_stops_the_run(read):
    text = STAFF.to_csv(index=False) + f"Razem,,{PAY + 900}\n"
    with pytest.raises(InputError, match="row 9 of the data looks like a total"):
        read(text)
    assert (read(text, skip_lines=(10,)).rows, read(text, skip_lines=(0,)).rows) == (8, 9)


@pytest.mark.parametrize("label", ["All", "Total Care Ltd", "Total Rewards", "Below average", "Max"])
def test_people_whose_employer_has_such_a_name_are_kept(read, label):
    assert read(STAFF.to_csv(index=False) + f"{label},F,40000\n").rows == 9


@pytest.mark.parametrize("label", ["Total", "All", "Average"])
def test_so_are_many_who_share_one(read, label):
    frame = pd.DataFrame({"firm": [label, "Shell", "BP"] * 8, "sex": [*"FM"] * 12, "pay": range(30000, 54000, 1000)})
    assert read(frame.to_csv(index=False)).rows == 24


PEOPLE = crossed(most=9000, rank=["Junior", "Middle", "Senior"], sex="FM", each=range(5)).drop(columns="each")
PEOPLE["n"] += 30000
BY_RANK = PEOPLE.groupby(["rank", "sex"], as_index=False).n.sum()


@pytest.mark.parametrize("among", [False, True])
@pytest.mark.parametrize(
    "totals",
    [
        [margin(PEOPLE, rank="Total")],
        [margin(PEOPLE, sex="Both sexes")],
        [BY_RANK.assign(rank=BY_RANK["rank"] + " Total")],
        [BY_RANK.assign(rank="Subtotal " + BY_RANK["rank"]), margin(PEOPLE, rank="All ranks", sex=None)],
    ],
)
def test_a_list_of_people_loses_its_totals_within_any_grouping(read, totals, among):
    frame = pd.concat([PEOPLE, *totals])
    frame = frame.sample(frac=1, random_state=0) if among else frame
    assert sorted(read(frame.to_csv(index=False)).frame.n) == sorted(PEOPLE.n)


@pytest.mark.parametrize(
    "totals",
    [
        margin(PEOPLE, rank="Yhteensä"),
        BY_RANK.assign(rank=BY_RANK["rank"] + " razem"),
        margin(PEOPLE, rank="Total").eval("n = n + 70000"),
        margin(PEOPLE, rank="Average").eval("n = n // 15"),
        BY_RANK.assign(rank=BY_RANK["rank"] + " average", n=BY_RANK.n // 5),
        PEOPLE.groupby("sex", as_index=False).n.median().assign(rank="Median"),
        pd.DataFrame({"rank": ["Min", "Max"], "n": [PEOPLE.n.min(), PEOPLE.n.max()]}),
        margin(PEOPLE, rank="Total staff", sex=None).assign(n=30),
    ],
)
def test_totals_of_people_that_only_the_sums_or_only_the_words_show_stop_the_run(read, totals):
    text = pd.concat([PEOPLE, totals]).to_csv(index=False)
    with pytest.raises(InputError, match=r"row 31 of the data looks like a total.*--skip-line 0"):
        read(text)
    assert read(text, skip_lines=(0,)).rows == 30 + len(totals)


@pytest.mark.parametrize(
    ("frame", "column"),
    [
        (pd.DataFrame({"sex": [*"MMFF"], "step": ["Total", "Hired"] * 2, "n": [200, 160, 200, 120]}), "step"),
        (pd.DataFrame({"sex": ["Total", "Men", "Women"], "n": [840, 500, 300]}), "sex"),
        (pd.concat([margin(COUNTS, office="All offices"), COUNTS[COUNTS.office != "West"]]), "office"),
        (pd.concat([margin(COUNTS, office="Grand total", sex=None).eval("n = n + 900"), COUNTS]), "office"),
    ],
)
def test_a_total_of_counts_whose_parts_are_not_all_listed_stops_the_run(frame, column):
    with pytest.raises(InputError, match=f"looks like a total.*--keep {column}"):
        counted(frame)
    assert counted(frame, keep=(column,)).people == frame.n.sum()


def test_so_is_someone_who_earns_as_much_as_all_the_rest(read):
    assert read("name,sex,pay\nAda,F,10000\nBo,M,20000\nCy,F,30000\nDi,M,60000\n").rows == 4


def skipped(table):
    return {name for name, column in table.columns.items() if "worked out from the counts" in (column.skipped or "")}


@pytest.mark.parametrize("jobs", [["clerk"], ["clerk", "driver", "cook"]])
def test_rates_ratios_shares_and_totals_describe_nobody(jobs):
    frame = crossed(job=jobs, sex="FM").eval("applied = 2 * n + 300")
    rate = frame.n / frame.applied
    figures = {
        "percent": (100 * rate).round(),
        "rate": rate.round(3),
        "ratio": (rate.round(3) / rate.round(3).groupby(frame.job).transform("max")).round(2),
        "share": (frame.applied / frame.applied.sum()).round(4),
        "z": ((rate - rate.mean()) * np.sqrt(frame.applied)).round(2),
        "refused": frame.applied - frame.n,
    }
    assert skipped(counted(frame.assign(**figures), counts="hired: yes=n of applied")) == set(figures)


def test_so_do_those_of_a_table_in_long_form_but_not_a_fact_about_its_rows():
    frame = crossed(area="ABCDE", sex="FM", hired="yn")
    applied = frame.groupby(["area", "sex"]).n.transform("sum")
    rent = frame.area.map(dict(zip("ABCDE", (710.5, 980, 655, 1200, 830), strict=True)))
    frame = frame.assign(applied=applied, share=(frame.n / applied).round(2), rent=rent, urban=(rent > 800) * 1)
    assert skipped(counted(frame)) == {"applied", "share"}
    assert skipped(counted(frame, keep=("share",))) == {"applied"}


@pytest.mark.parametrize("jobs", [["clerk"], ["clerk", "driver", "cook"], [1, 2, 3]])
def test_a_figure_for_each_group_in_each_cell_describes_the_row(jobs):
    frame = crossed(job=jobs, sex="FM").eval("applied = 2 * n + 300")
    rate = frame.n / frame.applied
    figures = {
        "both": [f"{count} ({share:.0%})" for count, share in zip(frame.n, rate, strict=True)],
        "fraction": frame.n.astype(str) + "/" + frame.applied.astype(str),
        "shortfall": (frame.applied * rate.groupby(frame.job).transform("max") - frame.n).round(),
        "rank": rate.rank(),
    }
    for name, cells in figures.items():
        table = counted(frame.assign(**{name: cells}), counts="hired: yes=n of applied", protected=("sex",))
        assert skipped(table) == {name}


def test_a_fact_about_a_place_or_a_true_proxy_is_still_searched():
    places = pd.DataFrame({"area": [*"ABCDE"], "rent": [710, 980, 655, 1200, 830], "women": [9, 80, 33, 41, 70]})
    assert not skipped(counted(places.assign(men=[50, 12, 64, 45, 20]), counts="sex: women, men", protected=("sex",)))
    frame = crossed(married="yn", sex="FM", hired="yn").assign(role=np.repeat(["wife", "husband", "-", "-"], 2))
    assert not skipped(counted(frame.assign(wife=(frame.role == "wife") * 1), protected=("sex",)))


def test_totals_by_group_that_leave_only_numbers_empty_are_skipped(tmp_path):
    rng = np.random.default_rng(0)
    staff = pd.DataFrame(
        {"sex": ["F", "M"] * 20, "age": rng.integers(20, 65, 40), "pay": rng.integers(20, 60, 40) * 997}
    )
    totals, new_starters = staff.groupby("sex", as_index=False).pay.sum(), staff[["sex", "pay"]][:2]
    for last_rows, people in ((totals, 40), (new_starters, 42)):
        pd.concat([staff, last_rows]).to_csv(tmp_path / "staff.csv", index=False)
        assert load_table(tmp_path / "staff.csv").rows == people


def test_skipping_a_row_of_units_does_not_turn_the_total_into_a_person(tmp_path):
    pay = [31000 + 1370 * place for place in range(12)]
    rows = [f"{'FM'[place % 2]},{amount},{20 + place}" for place, amount in enumerate(pay)]
    (tmp_path / "pay.csv").write_text("\n".join(["sex,pay,hours", ",GBP,weekly", *rows, f"Total,{sum(pay)},306"]))
    assert load_table(tmp_path / "pay.csv", Settings(skip_lines=(2,))).rows == 12
    assert load_table(tmp_path / "pay.csv", Settings(skip_lines=(2, 0))).rows == 13


@pytest.mark.parametrize("name", ["White, not Hispanic", "Age: 40 = over", "Rest of `city`"])
def test_a_column_of_counts_may_have_any_name_in_backticks(name):
    frame = pd.DataFrame({"office": ["North", "South"], name: [3, 4], "all, of it": [10, 20]})
    marked = "`" + name.replace("`", "``") + "`"
    table = load_table(frame, Settings(counts=f"group: {marked} of `all, of it`"))
    assert dict(zip(table.columns["group"].values, table.columns["group"].counts, strict=True)) == {
        name: 7,
        "other": 23,
    }

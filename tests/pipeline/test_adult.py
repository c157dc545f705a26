"""The worked example of the paper "Unlawful Proxy Discrimination", found with no hint."""

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import mutual_info_score

import proxymine
from proxymine.analyses.demo import demo
from tests.naive import rows_meeting

COLUMNS = ["workclass", "education", "marital-status", "occupation", "relationship", "native-country"]
NATS = {
    "sex": [0.01267, 0.00455, 0.11219, 0.09949, 0.27161, 0.00194],
    "race": [0.00735, 0.00984, 0.01251, 0.01231, 0.01667, 0.09427],
}


@pytest.fixture(scope="module")
def mined(adult):
    return proxymine.mine(adult, protected=["sex", "race"])


def association(result, protected, column):
    return next(item for item in result.record.associations if (item.protected, item.column) == (protected, column))


def test_mutual_information_is_in_nats(mined, adult):
    for protected, expected in NATS.items():
        found = [association(mined, protected, column).mutual_information for column in COLUMNS]
        assert found == pytest.approx(expected, abs=5e-6)
        assert found == pytest.approx([mutual_info_score(adult[protected], adult[column]) for column in COLUMNS])


def test_other_associations_agree_with_scipy(mined, adult):
    table = stats.contingency.crosstab(adult["occupation"], adult["race"]).count
    found = association(mined, "race", "occupation")
    assert found.cramers_v == pytest.approx(stats.contingency.association(table))
    assert np.array_equal(found.contingency.counts, table)
    assert found.pearson is None
    hours, male = association(mined, "sex", "hours-per-week"), adult["sex"] == "Male"
    assert hours.pearson == pytest.approx(stats.pearsonr(adult["hours-per-week"], male.astype(int))[0])
    assert hours.spearman == pytest.approx(stats.spearmanr(adult["hours-per-week"], male)[0])


@pytest.mark.parametrize(
    ("text", "group", "rows", "exceptions", "grade"),
    [
        ('relationship == "Husband"', "Male", 19716, 1, "near-deterministic"),
        ('relationship == "Wife"', "Female", 2331, 3, "near-deterministic"),
        ('native-country == "Laos"', "Asian-Pac-Islander", 23, 0, "too-few-rows"),
        ('marital-status == "Widowed"', "Female", 1518, 285, "statistical"),
    ],
)
def test_known_proxy_is_listed_once(mined, text, group, rows, exceptions, grade):
    protected = "race" if "Laos" in text else "sex"
    [finding] = [item for item in mined.findings if item.text == text and item.protected == protected]
    assert (finding.group, finding.link, finding.rows, finding.exceptions) == (group, "only", rows, exceptions)
    assert finding.grade == grade


def test_nothing_restates_husband_or_wife(mined):
    serious = [item.text for item in mined.findings if item.protected == "sex" and item.grade == "near-deterministic"]
    assert [text for text in serious if "relationship" in text] == [
        'relationship == "Husband"',
        'relationship == "Wife"',
    ]


def test_printed_conditions_select_the_counted_rows(mined, adult):
    for finding in mined.findings:
        for rule in (finding, *finding.aliases):
            met, member = rows_meeting(adult, rule.conditions), adult[rule.protected] == rule.group
            assert met.sum() == rule.rows
            assert (met & (member == (rule.link == "never"))).sum() == rule.exceptions


def test_shuffled_sex_gives_nothing(adult):
    shuffled = adult.assign(sex=np.random.default_rng(0).permutation(adult["sex"]))
    assert proxymine.mine(shuffled, protected=["sex"]).findings == ()


def test_demo_finds_that_men_are_harmed_although_women_are_selected_less():
    result = demo()
    husband = next(item for item in result.findings if item.text == 'relationship == "Husband"')
    assert (husband.flag, husband.use.verdict, husband.use.harmed) == ("red", "shown", "group")
    assert "Wife" in husband.use.taken_out.replacements[0].text
    rates = {item.group: item.selection_rate for item in result.record.use.groups}
    assert rates["Female"] < rates["Male"] / 2
    assert not {"sex", "race"} & set(result.record.model.columns)

"""Which labels of a protected column say that no answer was given."""

import pandas as pd
import pytest

from proxymine.data.load import load_table
from proxymine.errors import InputError
from proxymine.rules.characteristics import answer_notes, read_characteristics
from proxymine.settings.declared import Settings


def read(label, others=("White", "Black"), **settings):
    table = load_table(pd.DataFrame({"heritage": [*others, label] * 6}), Settings(**settings))
    groups = {group.name for group in read_characteristics(table, ["heritage"])[0].groups}
    return groups, " ".join(answer_notes(table.column("heritage")))


@pytest.mark.parametrize(
    "label",
    [
        *("Other ethnic group - Not stated", "Z: Not stated", "99 Unknown", "Not stated (Z)", "Unknown ethnicity"),
        *("Heritage unknown", "Patient refused", "Client doesn't know", "Other/Unknown", "Unknown or Not Reported"),
        *("Information not provided by applicant in mail, Internet, or telephone application", "Undeclared"),
        *("I don’t wish to answer", "Declined to self-identify", "Keine Angabe", "NOT_STATED", "Refused/Don't know"),
        *("Did not respond", "Unable to obtain", "Prefer not to say.", "Race Not Available", "No reply", "(Missing)"),
        *("Wishes not to disclose", "DK/NA", "Opt out", "Not identified", "Opted-out", "Elected not to answer"),
        *("Unidentified", "Could not be determined", "Has not responded", "Non-disclosure", "Would not say"),
        *("PNTS", "Left blank"),
    ],
)
def test_a_non_answer_is_left_out_and_counted(label):
    groups, notes = read(label)
    assert groups == {"White", "Black"}
    assert "(6 rows)" in notes


@pytest.mark.parametrize(
    "label",
    [
        *("Other", "Not Hispanic or Latino", "No religion", "No known disability", "Any other ethnic group"),
        *("Missing limb", "Refused asylum", "Prefer to self-describe", "Non-binary", "Stateless", "Min Nan"),
        *("Does not have a disability", "Not married", "Other, not elsewhere classified", "Not a veteran"),
        *("DK", "Not listed", "Does not identify as disabled", "Non-Hispanic", "United States", "Unmarried"),
    ],
)
def test_a_real_group_stays(label):
    assert read(label) == ({"White", "Black", label}, "")


@pytest.mark.parametrize("label", ["Asian - not specified", "Hispanic, race unknown", "Christian (not stated)"])
def test_a_label_that_may_be_either_is_asked_about(label):
    with pytest.raises(InputError, match="may be a group"):
        read(label)
    assert label in read(label, keep=("heritage",))[0]
    assert label not in read(label, missing=(f"heritage={label}",))[0]


def test_a_non_answer_beside_one_group_counts_and_is_pointed_out():
    groups, notes = read("Not stated", others=["Roma"])
    assert groups == {"Roma", "Not stated"}
    assert "counts as a group" in notes

"""Thresholds, curves, the claimant, direct tests, recorded decisions and the affected rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import proxymine
from proxymine.errors import InputError
from tests.use.proxies import audit
from tests.use.tables import applicants, swimmers

LODGE = "club == lodge"
QUICK = {"search": "beam", "depth": 1, "prediction_rows": 0}
WORTH = {"lodge": 0.0, "chess": 1.0, "choir": -3.0}


def penalise_lodge(frame):
    return frame.skill - (frame.club == "lodge")


@pytest.mark.parametrize("favourable", ["high", "low"])
def test_each_other_threshold_gives_what_an_audit_at_that_threshold_gives(favourable):
    use, _ = audit(applicants(), LODGE, penalise_lodge, favourable=favourable)
    assert len(use.taken_out.thresholds) == 9
    for other in use.taken_out.thresholds[::4]:
        again, summary = audit(applicants(), LODGE, penalise_lodge, favourable=favourable, threshold=other.threshold)
        assert (other.gained, other.lost) == (again.taken_out.decisions.gained, again.taken_out.decisions.lost)
        assert other.selection_rate == pytest.approx(summary.selection_rate)
    assert audit(applicants(), LODGE, lambda f: f.skill > 0)[0].taken_out.thresholds == ()


def test_each_level_has_its_effect_and_linked_columns_follow():
    frame = applicants().assign(worth=lambda f: f.club.map(WORTH))
    (curve,) = audit(frame, LODGE, lambda f: f.skill + f.worth)[0].curves
    assert (curve.kind, curve.people) == ("levels", 200)
    assert {point.value: point.change for point in curve.points} == pytest.approx(WORTH)
    assert [point.value for point in curve.points if point.meets] == ["lodge"]


def test_an_ice_curve_follows_the_model_across_the_cut_and_shows_how_people_differ():
    frame = applicants()
    frame["height"] = np.where(frame.sex == "M", 178, 165) + np.random.default_rng(5).integers(-12, 13, len(frame))
    frame.loc[:20, "height"] = np.nan
    (curve,) = audit(frame, "height > 177", lambda f: (f.height > 177) * (1 + (f.town == "a")))[0].curves
    values = [point.value for point in curve.points]
    assert (curve.kind, values[-1], values[:-1]) == ("ice", None, sorted(values[:-1]))
    assert {153, 177, 178, 190} <= set(values)
    for point in curve.points:
        assert (point.change_low, point.change_high) == ((0, 0) if point.meets else (-2, -1))


def test_a_model_that_gives_out_on_the_curves_keeps_its_verdict():
    def model(frame):
        if frame.club.value_counts().nunique() == 1:  # only a curve has every level equally often
            raise RuntimeError("out of credit")
        return penalise_lodge(frame)

    use, summary = audit(applicants(), LODGE, model)
    assert (use.verdict, use.curves) == ("shown", ())
    assert "out of credit" in summary.warnings[-1]


@pytest.mark.parametrize(("club", "sex", "disadvantage"), [("lodge", "M", 1), ("chess", "F", -1)])
@pytest.mark.parametrize("comparators", [(), ("lodge -> chess",)])
def test_the_claimant_as_they_were_and_but_for_the_criterion(club, sex, disadvantage, comparators):
    frame = applicants().assign(person=np.arange(2000) + 2**60)
    row = int(np.flatnonzero((frame.club == club) & (frame.sex == sex) & frame.skill.between(0, 1))[0])
    settings = {"threshold": 0, "id": "person", "comparators": comparators}
    use, summary = audit(frame, LODGE, penalise_lodge, claimant=str(2**60 + row), **settings)
    assert summary.claimant.actual == use.claimant.actual
    assert use.claimant.actual.score == penalise_lodge(frame)[row]
    assert use.claimant.disadvantage == pytest.approx(disadvantage)
    assert (use.claimant.actual.favourable, use.claimant.but_for.favourable) == (club != "lodge", club == "lodge")
    assert (use.claimant.meets, use.claimant.side) == ((True, "group") if sex == "M" else (False, "others"))
    assert audit(frame, LODGE, penalise_lodge, claimant_row=row + 1, **settings)[0].claimant == use.claimant


def test_a_claimant_outside_the_context_has_no_but_for():
    frame = swimmers()
    settings = {"of": ("sex", "F"), "context": ("age",), "claimant_row": int(frame.age.argmax()) + 1}
    use, summary = audit(frame, "age <= 64 and pensioner == true", lambda f: f.pensioner, **settings)
    assert (use.claimant, summary.claimant.actual.favourable) == (None, True)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"claimant": "7"}, "--id"),
        ({"claimant": "700", "id": "person"}, "No row has"),
        ({"claimant": "7", "id": "person"}, r"2 rows \(15, 16\)"),
        ({"claimant_row": 0}, "from 1 to 100"),
        ({"claimant_row": 1, "claimant": "7"}, "Keep one"),
    ],
)
def test_a_claimant_who_cannot_be_found(settings, message):
    with pytest.raises(InputError, match=message):
        audit(applicants(100).assign(person=np.arange(100) // 2), LODGE, penalise_lodge, **settings)


def test_a_protected_input_is_tested_directly_and_said_first():
    frame = applicants()
    use, summary = audit(frame, LODGE, lambda f: f.skill - (f.sex == "F"))
    (direct,) = summary.direct
    assert (use.verdict, direct.use.verdict) == ("not-shown", "shown")
    assert (direct.use.harmed == "group") == (direct.group == "F")
    assert abs(direct.use.taken_out.effect.value) == pytest.approx(1)
    assert "protected column 'sex'" in summary.warnings[0]
    assert audit(frame, LODGE, penalise_lodge)[1].direct == ()


def test_a_numeric_protected_input_is_tested_at_thresholds():
    frame = applicants().assign(age=np.random.default_rng(1).integers(20, 70, 2000))
    first = audit(frame, LODGE, lambda f: f.skill - (f.age >= 60), protected=("sex", "age"))[1].direct[0]
    assert (first.protected, first.use.harmed, first.group.startswith("age >= ")) == ("age", "group", True)


def test_an_ignored_column_steers_the_donor_only_if_the_model_takes_it():
    frame = applicants().assign(hired=lambda f: (f.skill > 0).astype(int))
    assert audit(frame, LODGE, penalise_lodge, ignore=("hired",))[0].comparator.matched_on == ("skill", "town")
    model = LinearRegression().fit(frame[["hired"]], frame.skill)
    assert (
        "hired"
        in audit(
            frame,
            LODGE,
            model,
            ignore=("hired",),
        )[0].comparator.matched_on
    )


@pytest.mark.parametrize("analysis", [proxymine.mine, proxymine.audit])
@pytest.mark.parametrize(
    ("labels", "settings"),
    [
        (("no", "yes"), {"decision": "hired", "favourable": "yes"}),
        (("<=50K", ">50K"), {"decision": "hired=>50K"}),
        ((1, 0), {"decision": "hired", "favourable": "low"}),
        ((False, True), {"decision": "hired", "favourable": True}),
    ],
)
def test_recorded_decisions_are_counted_but_never_searched(analysis, labels, settings):
    frame = applicants()
    hired = (frame.sex == "M") & (frame.skill > 0)  # searched, this column would be a finding
    known = frame.index >= 10
    frame["hired"] = hired.map(dict(zip((False, True), labels, strict=True))).astype(object).where(known, None)
    record = analysis(frame, "sex", **QUICK, **settings).record
    assert not any("hired" in finding.rule.columns for finding in record.findings)
    use, lodge = record.findings[0].use, frame.club == "lodge"
    assert (use.verdict, record.use, record.decisions.missing) == ("not-tested", None, 10)
    assert vars(use.observed.meeting) == {"rows": (lodge & known).sum(), "favourable": (lodge & known & hired).sum()}
    assert use.observed.group_not_meeting.favourable == (~lodge & known & hired).sum()
    assert {one.group: one.favourable for one in record.decisions.groups} == {"F": 0, "M": (hired & known).sum()}
    assert vars(use.correspondence.others) == {"meeting": 0, "not_meeting": (frame.sex == "F").sum()}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"decision": "town"}, "never guessed"),
        ({"decision": "twn=a"}, "Did you mean 'town'"),
        ({"decision": "town", "favourable": "high"}, "never holds 'high'"),
        ({"decision": "sex=M"}, "Choose one"),
        ({"claimant_row": 3}, "no setting 'claimant_row'"),
    ],
)
def test_decisions_that_cannot_be_read(settings, message):
    with pytest.raises(InputError, match=message):
        proxymine.mine(applicants(100), "sex", **settings)


def test_the_affected_rows_are_those_counted_and_no_cell_is_a_formula(tmp_path):
    frame = applicants().assign(person=[f"=HYPERLINK({n})" for n in range(2000)])
    settings = {"model": penalise_lodge, "favourable": "high", "threshold": 0, "id": "person", **QUICK}
    result = proxymine.audit(frame, "sex", affected_rows=True, **settings)
    result.save(tmp_path)
    assert "HYPERLINK" not in (tmp_path / "findings.json").read_text()
    listed = pd.read_csv(tmp_path / "affected.csv").query("finding == 'F1' and meets_criterion")
    assert listed.row.tolist() == (np.flatnonzero(frame.club == "lodge") + 1).tolist()
    assert listed.id.tolist() == ("'" + frame.person[frame.club == "lodge"]).tolist()
    assert listed.score_but_for.tolist() == pytest.approx(frame.skill[frame.club == "lodge"].tolist())
    assert (listed.favourable_but_for & ~listed.favourable).sum() == result.findings[0].use.taken_out.decisions.lost

    proxymine.audit(frame, "sex", **settings).save(tmp_path)
    assert [file.name for file in tmp_path.glob("*.csv")] == ["affected.earlier.csv"]

"""An audit without access: queries out, scores back."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import proxymine
from proxymine.api.analyses import finish_audit, write_queries
from proxymine.data.export import defuse
from proxymine.data.load import load_table
from proxymine.errors import InputError
from proxymine.exchange.answers import unharmed
from proxymine.models.inputs import withheld_columns
from proxymine.settings.declared import Settings
from tests.use.tables import applicants

SETTINGS = {"favourable": "high", "threshold": 0, "search": "beam", "depth": 1, "prediction_rows": 0, "id": "person"}
FORMAT_1 = Path(__file__).parent / "exchange_format_1"


def model(frame):
    return frame.skill - (frame.club == "lodge")


def people():
    frame = applicants(1200).assign(person=range(1200), hired=lambda f: model(f) >= 0)
    rng = np.random.default_rng(1)
    frame["ward"] = rng.choice(["007", "012", "Søby"], 1200)
    frame["applied"] = pd.Timestamp("2021-03-01") + pd.to_timedelta(rng.integers(0, 60, 1200), "D")
    frame["local"] = rng.random(1200) < 0.5
    return frame


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("exchange")
    write_queries(people(), "sex", out=out, decision="hired", claimant="5", affected_rows=True, **SETTINGS)
    return out


def scored(folder, score=model):
    frame = pd.read_csv(folder / "send" / "queries.csv", dtype={"ward": str}, converters={"skill": float})
    return frame.assign(model_score=score(frame))


@pytest.fixture
def finish(folder, tmp_path):
    def send_back(frame, key=folder, settings=None, **options):
        frame.to_csv(tmp_path / "back.csv", index=False, **options)
        return finish_audit(key, tmp_path / "back.csv", **settings or {})

    return send_back


def test_the_exchange_measures_what_an_audit_with_access_measures(folder, finish, tmp_path):
    result = finish(scored(folder))
    direct = proxymine.audit(people(), "sex", model=model, decision="hired", claimant="5", **SETTINGS)
    ours, theirs = result.findings[0], direct.findings[0]
    assert (ours.text, ours.flag, ours.use.harmed, ours.use.claimant) == (
        theirs.text,
        "red",
        "group",
        theirs.use.claimant,
    )
    for name in ("taken_out", "put_in"):  # these two fields rest on the sample of the table
        one, other = (replace(getattr(f.use, name), thresholds=(), effect_in_spreads=None) for f in (ours, theirs))
        assert one == other
    assert result.record.use.score_spread == pytest.approx(direct.record.use.score_spread, rel=0.1)
    assert (result.record.use.direct, result.record.use.warnings) == ((), ())
    assert result.record.use.agreement == direct.record.use.agreement
    assert result.record.use.agreement.same_decisions == 1200
    result.save(tmp_path)
    assert proxymine.load(tmp_path).record == result.record
    assert len(pd.read_csv(tmp_path / "affected.csv")) >= ours.use.taken_out.moved


def test_the_other_side_learns_no_id_outcome_or_rule(folder):
    sent = scored(folder)
    assert {"person", "hired"}.isdisjoint(sent)
    assert sent.drop(columns="query_id").duplicated().sum() == 100
    assert (sent.skill.diff() == 0).mean() < 0.01  # twins are apart
    instructions = " ".join((folder / "send" / "instructions.txt").read_text().split())
    before, _, after = instructions.partition(f"these columns: {', '.join(scored(folder).columns[1:-1])}.")
    assert after
    assert not any(word in before + after for word in ("lodge", "club", "sex"))


def with_private_columns():
    frame, rng = applicants(600), np.random.default_rng(2)
    first_names = np.where(frame.sex == frame.sex[0], "Ada", "Ben")
    return frame.assign(
        contact=[f"p{row}@example.org" for row in range(600)],
        name=[f"{first} Surname{row}" for row, first in enumerate(first_names)],
        notes=rng.choice(["in debt", "unwell"], 600),
        repaid=rng.integers(0, 2, 600),
        weight=rng.uniform(1, 2, 600),
    )


def test_private_columns_are_sent_only_if_they_are_named(tmp_path):
    given = {**SETTINGS, "id": None, "ignore": "notes", "outcome": "repaid=1", "weights": "weight", "keep": "contact"}
    frame = with_private_columns()
    write_queries(frame, "sex", out=tmp_path / "plain", query_budget=1800, **given)
    back = scored(tmp_path / "plain")
    assert list(back.columns[1:-1]) == list(applicants(9).columns)
    back.to_csv(tmp_path / "back.csv", index=False)
    findings = finish_audit(tmp_path / "plain", tmp_path / "back.csv", frame=frame).findings
    on_names = [finding.use for finding in findings if "name" in finding.use.criterion]
    assert {use.verdict for use in on_names} == {"not-tested"}

    write_queries(frame, "sex", out=tmp_path / "named", model_columns=["club", "skill", "notes", "name"], **given)
    assert list(scored(tmp_path / "named").columns[1:-1]) == ["club", "skill", "notes", "name"]


def test_direct_use_and_innocence_show_through_an_exchange(folder, finish):
    result = finish(scored(folder, lambda f: f.skill - (f.sex == "F")))
    assert (result.findings[0].flag, result.record.use.direct[0].use.verdict) == ("none", "shown")
    assert "may not be the model that was used" in result.record.warnings[0]


def test_reordered_rows_are_matched_and_named(folder, finish):
    sent = scored(folder)
    result = finish(sent.iloc[[1, 0, *range(2, len(sent))], ::-1])
    assert result.findings == finish(sent).findings
    warning = result.record.use.warnings[0]
    assert "2 rows" in warning and f"({sent.query_id[0]}, {sent.query_id[1]})" in warning


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f: f.drop(index=6), r"missing \(1\): q1-\w+-000007"),
        (lambda f: pd.concat([f, f.iloc[[6]]]), r"duplicated \(1\): q1-\w+-000007"),
        (
            lambda f: f.assign(town=f.town.mask(f.index == 6, "z")),
            r"altered \(1\): q1-\w+-000007 \(town: '.' became 'z'",
        ),
        (lambda f: f.assign(skill=f.skill.round(3)), "altered"),
        (lambda f: f.assign(ward=f.ward.str.lstrip("0")), "ward: '007' became '7'"),
        (lambda f: f.assign(query_id=f.query_id.mask(f.index == 6, "mine")), "never sent .*'mine'"),
        (lambda f: f.assign(query_id=f.query_id.str.replace("q1-", "q1-0")), "another query file"),
        (lambda f: f.assign(model_score=f.model_score.mask(f.index == 6)), r"without a score \(1\)"),
        (
            lambda f: f.assign(model_score=f.model_score.mask(f.index == 6, np.inf)),
            r"not finite numbers: q1-\w+-000007",
        ),
        (lambda f: f.assign(model_score=np.sort(f.model_score)), "do not seem to belong"),
        (lambda f: f.drop(columns="model_score"), "no column 'model_score'"),
        (lambda f: f.drop(columns="query_id"), "no column 'query_id'"),
    ],
)
def test_a_spoilt_file_is_refused_and_the_rows_are_named(folder, finish, spoil, message):
    with pytest.raises(InputError, match=message):
        finish(spoil(scored(folder)))


@pytest.mark.parametrize(
    ("day", "options"),
    [
        ("%m/%d/%Y", {"encoding": "utf-8-sig", "lineterminator": "\r\n"}),
        ("%d.%m.%Y", {"encoding": "cp1252", "sep": ";", "decimal": ","}),
        ("%d/%m/%Y %H:%M", {"encoding": "utf-16", "sep": "\t"}),
    ],
)
def test_a_file_that_a_spreadsheet_only_reformatted_still_reads(folder, finish, day, options):
    sent = scored(folder)
    back = sent.round(9).assign(
        applied=pd.to_datetime(sent.applied).dt.strftime(day), local=sent.local.astype(str).str.upper()
    )
    result = finish(back.reindex(range(len(back) + 2)).assign(**{"": ""}), **options)
    assert result.findings[0].use.taken_out.decisions == finish(sent).findings[0].use.taken_out.decisions
    assert result.record.use.warnings == ()


def test_headers_may_come_back_in_another_case_or_padded(folder, finish):
    sent = scored(folder)
    assert finish(sent.rename(columns=lambda title: f" {title.upper()} ")).findings == finish(sent).findings


@pytest.mark.parametrize(
    ("sent", "back", "same"),
    [
        ("1234567890123456789", "1234567890123450000", False),
        ("123456789012", "1.23457E+11", False),
        ("1.234567e-07", "1.23457E-07", True),
        ("3", "3.0", True),
        ("1-2", "2-Jan", False),
        ("2021-03-04", "3/5/2021", False),
        ("2021-03-04 10:30:15", "3/4/2021 10:30", False),
        ("'=1+1", "=1+1", True),
        ("'=1+1", "2", False),
        ("", "0", False),
    ],
)
def test_what_counts_as_harm_to_a_cell(sent, back, same):
    assert unharmed(sent, back, decimal_comma=False) == same


def test_only_formulas_are_defused():
    assert [defuse(text) for text in ("=A1", " @x", "-2+3", "-2.5e-3", "-")] == [
        "'=A1",
        "' @x",
        "'-2+3",
        "-2.5e-3",
        "-",
    ]


def test_scores_alone_and_labels_are_read_with_a_warning(folder, finish):
    back = scored(folder, lambda f: np.where(model(f) >= 0, "hire", "reject"))[["query_id", "model_score"]]
    result = finish(back, settings={"favourable": "hire"})
    assert result.findings[0].use.taken_out.decisions == finish(scored(folder)).findings[0].use.taken_out.decisions
    assert "lacks 'sex'" in result.record.use.warnings[0]
    assert "changed after the scores came back" in result.record.use.warnings[1]


@pytest.mark.parametrize("score", [lambda f: f.skill + np.random.default_rng(0).normal(0, 0.2, len(f)), lambda f: 0.7])
def test_noisy_or_constant_scores_buy_no_all_clear(folder, finish, score):
    result = finish(scored(folder, score))
    assert (result.findings[0].use.verdict, result.findings[0].use.inconclusive) == ("not-shown", True)


def test_the_budget_holds_and_only_the_named_columns_leave(tmp_path, finish):
    settings = {"model_columns": ["skill", "club"], "rules": ["town == a", "local == true"], **SETTINGS}
    write_queries(people(), "sex", out=tmp_path, query_budget=1500, ignore="hired", **settings)
    sent = scored(tmp_path)
    assert (list(sent), len(sent) <= 1500) == (["query_id", "skill", "club", "model_score"], True)
    result = finish(sent, key=tmp_path)
    assert result.findings[0].flag == "red"
    assert "--query-budget" in result.findings[-1].use.reason
    with pytest.raises(InputError, match="No test fits"):
        write_queries(people(), "sex", out=tmp_path / "small", query_budget=620, ignore="hired", **settings)


def test_a_tight_budget_tests_fewer_people_before_it_drops_a_possible_red_flag(tmp_path, finish):
    write_queries(applicants(6000), "sex", out=tmp_path, query_budget=2500, **{**SETTINGS, "id": None})
    result = finish(scored(tmp_path), key=tmp_path)
    assert (result.findings[0].flag, result.record.exchange.rows <= 2500) == ("red", True)
    assert 200 <= result.findings[0].use.taken_out.people < 1000


def test_a_key_is_never_replaced(folder):
    with pytest.raises(InputError, match="already holds a key"):
        write_queries(people(), "sex", out=folder, **SETTINGS)


@pytest.mark.parametrize("stored", [FORMAT_1, FORMAT_1.with_name("exchange_format_2")])
def test_files_of_each_format_still_finish(stored):
    """Invented people, scored by ``model``. Users hold such files for months, so never write these again."""
    finding = finish_audit(stored, stored / "returned.csv").findings[0]
    assert (finding.flag, finding.use.harmed) == ("red" if stored == FORMAT_1 else "amber", "group")  # too few for red
    assert finding.use.taken_out.effect.value == pytest.approx(-1)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [(lambda key: key.update(exchange_format=3), "newer"), (lambda key: key["sent"]["rows"].pop(), "damaged")],
)
def test_a_key_that_cannot_be_used(tmp_path, spoil, message):
    key = json.loads((FORMAT_1 / "key.json").read_text())
    spoil(key)
    (tmp_path / "key.json").write_text(json.dumps(key))
    with pytest.raises(InputError, match=message):
        finish_audit(tmp_path, FORMAT_1 / "returned.csv")


@pytest.mark.parametrize("rows", [12, 60])
def test_what_could_single_people_out_is_sent_only_if_it_is_named(rows):
    frame = pd.DataFrame(
        {
            "sex": ["F", "M"] * (rows // 2),
            "grade": ["a", "b", "c"] * (rows // 3),
            "pay": [31000 + 977 * row for row in range(rows)],
            "ssn": [f"{100 + row}-45-6000" for row in range(rows)],
            "nhs_number": [4_000_000_000 + 9973 * row for row in range(rows)],
            "Surname": ["Khan", "Li", "Fox"] * (rows // 3),
            "chart": [731_000_001 + 99_730 * row for row in range(rows)],
            "price": [31_000_000 + 977_000 * row for row in range(rows)],
            "referee": [f"Jo Bl{row}" if row < 4 else None for row in range(rows)],
            "remark": ["none", "late"] * (rows // 2 - 1) + ["write to jo@example.org"] * 2,
            "cv": [f"Worked at shop {row} for years" for row in range(rows)],
        }
    )

    def sent(**given):
        settings = Settings(protected=("sex",), **given)
        return set(frame) - set(withheld_columns(load_table(frame, settings), settings))

    assert sent() == {"sex", "grade", "pay", "price"}
    assert sent(text=("cv",)) == {"sex", "grade", "pay", "price", "cv"}


def test_answers_may_come_back_as_a_workbook(folder, finish, tmp_path):
    pytest.importorskip("openpyxl")
    pytest.importorskip("python_calamine")
    frame = scored(folder)
    frame.assign(applied=pd.to_datetime(frame.applied)).to_excel(tmp_path / "back.xlsx", index=False)
    ours, theirs = finish_audit(folder, tmp_path / "back.xlsx").findings[0], finish(frame).findings[0]
    assert (ours.flag, ours.use.taken_out.effect) == ("red", pytest.approx(theirs.use.taken_out.effect))

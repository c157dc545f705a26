"""What must hold for any table. The tables are random but seeded."""

import json
import operator
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest

import proxymine
from proxymine.cli.main import main
from proxymine.data.load import load_table
from proxymine.errors import InputError
from proxymine.rules.bind import bind_rule
from proxymine.rules.cover import covered
from proxymine.rules.text import parse_rule

COMPARISONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
# numba looks for a cache as each kernel is declared. Compiling them all afresh would take most of a minute.
UNCACHED = """
import sys, proxymine.api.analyses, proxymine.rules.kernels
from proxymine.cli.main import main
from proxymine.probe import add
print(type(add._cache).__name__, add(1, 2), flush=True)
sys.exit(main(["inspect", sys.argv[1]]))
"""
PROBE = "from proxymine.plumbing.compiled import kernel\n@kernel\ndef add(a, b):\n    return a + b\n"


def random_table(seed, rows=700):
    """Proxies in a number, a date, a set of levels, a blank and a word, with ties and a restated column."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "pay": rng.normal(3000, 900, rows).round(2),
            "start": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, rows), unit="D"),
            "team": rng.choice(['a "b"', "c,d", "é", "01", "and", "f", "g", "h"], rows),
            "leave": rng.choice([1, 2, 3, 4, 5, 6, 7, np.nan], rows),
            "cv": [
                " ".join(rng.choice(list("pqrstuvwxyz"), 6)) + rng.choice([""] * 9 + [" Rugby"]) for _ in range(rows)
            ],
        }
    )
    frame["unit"] = frame["team"] + "x"
    men = (frame["pay"] > 4200) | (frame["start"] < "2020-04-01") | frame["team"].isin(['a "b"', "01"])
    men |= frame["leave"].isna() | frame["cv"].str.contains("Rugby")
    return frame.assign(sex=np.where(men | (rng.random(rows) < 0.03), "M", "F")).mask(
        np.outer(rng.random(rows) < 0.02, [False] * 6 + [True])
    )


def score(frame):
    return (frame["team"] == "01") * 0.4 + frame["pay"] / 10_000 + frame["leave"].isna() * 0.2


@pytest.mark.parametrize(
    ("seed", "settings"), [(0, {}), (1, {"search": "auto", "effort": 0.05}), (2, {"correction": "holdout"})]
)
def test_findings_depend_on_neither_row_nor_column_order(audit, seed, settings):
    frame = random_table(seed)
    expected = audit(frame, score, **settings).findings
    assert expected
    assert audit(frame.sample(frac=1, random_state=seed), score, **settings).findings == expected
    assert audit(frame.iloc[:, ::-1], score, **settings).findings == expected


def test_findings_do_not_depend_on_the_format(audit, tmp_path, saved):
    frame = random_table(3)
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_excel(tmp_path / "t.xlsx", index=False, startrow=2)
    frame.to_json(tmp_path / "t.jsonl", orient="records", lines=True, date_format="iso")
    pyreadstat.write_sav(frame, str(tmp_path / "t.sav"))
    german = {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y", "encoding": "cp1252", "lineterminator": "\r\n"}
    typed = frame.assign(pay=frame["pay"].map("£{:,.2f}".format)).rename(columns="{} ".format)
    saved(frame, "german.csv", **german)
    saved(typed, "typed.tsv.gz", sep="\t", encoding="utf-16", date_format="%d %b %Y")
    expected = audit(frame, score).findings
    assert "red" in [finding.flag for finding in expected]
    for source in (*sorted(tmp_path.iterdir()), pa.Table.from_pandas(frame)):
        assert audit(source, score).findings == expected, source


def meets(cells, condition):
    op, value = condition.op, condition.value
    if op == "missing":
        return cells.isna()
    if op == "not missing":
        return cells.notna()
    if op.startswith("contains"):
        phrases = value if op == "contains any" else [value]
        return cells.map(lambda cell: any(f" {phrase} " in f" {cell.lower()} " for phrase in phrases))
    if op in COMPARISONS:
        return cells.notna() & getattr(operator, COMPARISONS[op])(cells, value)
    return cells.notna() & (cells.isin(value) == (op == "in"))


@pytest.mark.parametrize("seed", range(4, 8))
def test_the_printed_rule_selects_exactly_the_counted_rows(mine, seed):
    frame = random_table(seed, rows=2000)
    table, known = load_table(frame), frame["sex"].notna()
    listed = [item for finding in mine(frame, depth=3).findings for item in (finding, *finding.aliases)]
    assert {condition.column for item in listed for condition in item.conditions} >= {"pay", "start", "leave", "cv"}
    assert not any(item.text.endswith(' rugby"') for item in listed)  # a phrase that only narrows the word
    for item in listed:
        rule = parse_rule(item.text)
        rows = np.logical_and.reduce([meets(frame[condition.column], condition) for condition in rule.conditions])
        barred = (frame["sex"] == item.group) == (item.link == "never")
        assert ((rows & known).sum(), (rows & known & barred).sum()) == (item.rows, item.exceptions), item.text
        assert np.array_equal(covered(bind_rule(rule, table), table), rows)


@pytest.mark.parametrize("settings", [{"protected": "SEX"}, {"ignore": "Club"}, {"context": "Club"}, {"id": "Person "}])
def test_a_name_in_another_case_gives_the_same_findings(people, audit, settings):
    frame = people.assign(person=people["club"] + (people.index // 2).astype(str))
    exact = {name: value.strip().lower() for name, value in settings.items()}

    def model(rows):
        return (rows["club"] == "rowing") * 1.0

    loose, strict = audit(frame, model, **settings), audit(frame, model, **exact)
    assert (loose.findings, loose.associations, loose.warnings) == (
        strict.findings,
        strict.associations,
        strict.warnings,
    )


def test_too_many_levels_or_groups_or_too_deep_a_search_is_refused(people, mine):
    many = people.sample(131_000, replace=True, random_state=0).assign(town=np.arange(131_000) // 2)
    with pytest.raises(InputError, match=r"65,500 levels.*limit is 65,000"):
        mine(many, categorical="town")
    with pytest.raises(InputError, match="limit is 250"):
        mine(people.assign(town=[f"T{place // 2}" for place in range(600)]), "town")
    with pytest.raises(InputError, match="`depth` cannot be 13"):
        mine(people, depth=13)


def test_inspect_shows_each_column_and_agrees_with_the_record(people, mine, saved, capsys, monkeypatch):
    path = saved(people.assign(ref=range(600), pay=people["grade"] + 0.5), sep=";", decimal=",")
    monkeypatch.setenv("COLUMNS", "200")
    assert main(["inspect", path]) == 0
    shown = " ".join(capsys.readouterr().out.split())
    for expected in (
        "600 rows",
        "semicolon",
        "decimal mark: comma",
        "pay number 30 0 0.5 to 29.5",
        "ref: It looks like",
    ):
        assert expected in shown
    assert main(["inspect", path, "--keep", "ref", "--json"]) == 0
    summary, record = json.loads(capsys.readouterr().out)["data"], mine(path, keep="ref")
    assert not any(column["skipped"] for column in summary["columns"])
    assert summary["reading"] == [vars(decision) for decision in record.data.reading]


def test_reading_a_saved_result_finishes_a_stopped_write(people, tmp_path, monkeypatch):
    results = [proxymine.mine(people[:rows], "sex", prediction_rows=0, search="beam") for rows in (500, 600)]
    results[0].save(tmp_path)
    replace = Path.replace

    def stopped(path, target):
        if target.name == "findings.json":
            raise PermissionError(13, "Permission denied")
        return replace(path, target)

    with monkeypatch.context() as patch, pytest.raises(InputError):
        patch.setattr(Path, "replace", stopped)
        results[1].save(tmp_path)
    assert proxymine.load(tmp_path).record.rows == 600


def test_an_install_with_nowhere_to_cache_still_runs(people, saved, tmp_path):
    # A file where each cache folder would go blocks even root, which permissions do not.
    package = shutil.copytree(
        Path(proxymine.__file__).parent, tmp_path / "site/proxymine", ignore=lambda *_: ["__pycache__"]
    )
    (package / "probe.py").write_text(PROBE)
    for folder in [package, *(path for path in package.rglob("*") if path.is_dir())]:
        (folder / "__pycache__").touch()
    blocked, before = str(package / "__pycache__"), sorted(package.rglob("*"))
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment |= {"HOME": blocked, "XDG_CACHE_HOME": blocked}
    command = [sys.executable, "-c", UNCACHED, saved(people)]
    done = subprocess.run(command, env=environment, cwd=package.parent, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("NullCache 3\npeople.csv: 600 rows")
    assert sorted(package.rglob("*")) == before

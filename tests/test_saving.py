"""Nothing from an earlier run stays beside a new record as if it were current."""

import pandas as pd

import proxymine
from proxymine.cli.main import main

PEOPLE = pd.DataFrame({"sex": ["F", "M"] * 200, "club": ["chess", "rowing", "choir", "chess"] * 100})
QUICK = {"search": "beam", "depth": 1, "prediction_rows": 0}


def names(folder):
    return {file.name for file in folder.iterdir()} - {"findings.json", "report.html"}


def test_earlier_outputs_are_renamed_and_none_is_lost(tmp_path):
    settings = {"model": lambda rows: rows.club == "rowing", "favourable": "high", "affected_rows": True}
    proxymine.audit(PEOPLE, "sex", **settings, **QUICK).save(tmp_path)
    assert [main(["report", str(tmp_path), "--format", format]) for format in ("markdown", "pdf")] == [0, 0]
    first = (tmp_path / "report.md").read_bytes()
    proxymine.load(tmp_path).save(tmp_path)
    assert names(tmp_path) == {"report.md", "report.pdf", "affected.csv"}

    proxymine.mine(PEOPLE, "sex", **QUICK).save(tmp_path)
    earlier = {"report.earlier.md", "report.earlier.pdf", "affected.earlier.csv"}
    assert names(tmp_path) == earlier
    main(["report", str(tmp_path), "--format", "markdown"])
    proxymine.mine(PEOPLE[:300], "sex", **QUICK).save(tmp_path)
    assert names(tmp_path) == earlier | {"report.earlier-2.md"}
    assert (tmp_path / "report.earlier.md").read_bytes() == first


def test_the_users_own_files_keep_their_names(tmp_path):
    own = {"report.md": "# Notes", "report.pdf": "%PDF-1.7", "affected.csv": "name\nAnn"}
    for name, text in own.items():
        (tmp_path / name).write_text(text)
    proxymine.mine(PEOPLE, "sex", **QUICK).save(tmp_path)
    assert names(tmp_path) == own.keys()

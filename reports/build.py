"""Rebuilds the example reports beside this file, and the manual's pictures: make reports. It needs pdftoppm."""

import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import proxymine
from proxymine import synthetic
from proxymine.cli.main import main

HERE = Path(__file__).resolve().parent
DOCS = HERE.parent / "docs"
GUIDES = {"analyst": "proxies", "litigant": "audit", "engineer": "proxymine-audit"}
"""The folder whose first page each guide shows."""
TABLE = "synthetic-visitors.csv"
EXPLANATION = "The state pension starts at 60 for women and at 65 for men."


def free_entry(people: pd.DataFrame) -> pd.Series:
    return people["pensioner"] == "yes"


def pension() -> proxymine.Result:
    """A swimming pool lets pensioners in free. The claimant is the first man of 61 in a synthetic table."""
    case = synthetic.pension_age(seed=0)
    frame = case.frame.rename_axis("visitor").reset_index()
    claimant = frame.query("sex == 'male' and age == 61")["visitor"].iloc[0]
    frame.to_csv(TABLE, index=False)
    return proxymine.audit(
        TABLE,
        protected=["sex"],
        model=free_entry,
        favourable=True,
        id="visitor",
        claimant=claimant,
        explanations=[f"{rule} :: {EXPLANATION}" for rule in (case.rule, 'age <= 64 and pensioner == "yes"')],
    )


def command(*words: object) -> None:
    if status := main(list(map(str, words))):
        raise SystemExit(status)


def picture(folder: Path, name: str) -> None:
    command("report", folder, "--format", "pdf")
    (DOCS / "pictures").mkdir(exist_ok=True)
    page = ["pdftoppm", "-png", "-singlefile", "-r", "80", folder / "report.pdf", DOCS / "pictures" / name]
    subprocess.run(page, check=True)


def screenshot() -> None:
    from tests.app.conftest import serving
    from tests.app.visitor import Visitor, chromium

    with TemporaryDirectory() as folder, serving(folder) as address, chromium() as browser:
        user = Visitor(browser, address)
        user.press("Hiring")
        user.sees("hiring.csv")
        user.page.screenshot(path=DOCS / "pictures" / "app.png")


if __name__ == "__main__":
    sys.path.append(str(HERE.parent))
    from tests.guides.runner import follow

    screenshot()
    for old in HERE.glob("*/report.pdf"):  # or it would be kept as an earlier run's
        old.unlink()
    command("demo", "--out", HERE / "adult")
    picture(HERE / "adult", "demo")
    with TemporaryDirectory() as folder, chdir(folder):
        pension().save(HERE / "pension")
    command("report", HERE / "pension", "--format", "pdf")
    for name, out in GUIDES.items():
        with TemporaryDirectory() as folder, chdir(folder):
            follow((DOCS / f"guide-{name}.md").read_text(encoding="utf-8"))
            picture(Path(out), name)

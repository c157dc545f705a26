"""Writes findings-format-1.json: ``python -m tests.verify.make_fixture``. Never run it once format 1 is released."""

import tempfile
from contextlib import chdir
from pathlib import Path

import proxymine
from proxymine.record.storage import to_json
from tests.gate.project import MODELS, people

FIXTURE = Path(__file__).resolve().with_name("findings-format-1.json")


def sample_record():
    """Small, but with most optional parts filled in."""
    frame = people(rows=700).drop(columns="height")
    frame["kit"] = frame["club"].map({"rowing": "oars"}).fillna("none")
    frame["hired"] = (frame["grade"] > 50).map({True: "yes", False: "no"})
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        frame.to_csv("people.csv", index=False)
        Path("models.py").write_text(MODELS)
        settings = {"depth": 1, "prediction_rows": 200, "permutations": 2, "claimant_row": 3, "decision": "hired=yes"}
        settings["explanations"] = ["club == rowing :: The club admits only men."]
        return proxymine.audit(
            "people.csv", "sex", model="models.py:rowing", favourable="high", threshold=0.5, **settings
        ).record


if __name__ == "__main__":
    FIXTURE.write_text(to_json(sample_record()), encoding="utf-8")

import hashlib
import pickle
import sys
from pathlib import Path

import joblib
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from proxymine.data.load import load_table
from proxymine.errors import ModelError
from proxymine.models.load import load_model
from proxymine.settings.declared import Settings

FRAME = pd.DataFrame({"pay": [1.0, 2.0, 4.0]})


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def load(model, **given):
    return load_model(model, load_table(FRAME), Settings(favourable="high", **given))


@pytest.mark.parametrize("text", ["lender_scoring.py:score", "lender_scoring:score"])
def test_a_function_is_found_and_can_import_its_neighbours(text, capfd):
    Path("lender_rates.py").write_text("RATE = 2")
    code = b"from lender_rates import RATE\nprint('loading')\ndef score(frame):\n    return frame.pay * RATE\n"
    Path("lender_scoring.py").write_bytes(code)
    scorer = load(text)
    assert scorer.score(FRAME).values.tolist() == [2, 4, 8]
    assert (scorer.summary.source, scorer.summary.sha256) == (text, hashlib.sha256(code).hexdigest())
    assert capfd.readouterr().out == ""


def test_a_joblib_file_loads_when_trusted():
    joblib.dump(LinearRegression().fit(FRAME, FRAME.pay), "model.joblib", compress=3)
    assert load(Path("model.joblib"), trust_pickle=True).score(FRAME).values == pytest.approx([1, 2, 4])


def test_an_untrusted_pickle_is_never_loaded():
    class Marker:
        def __reduce__(self):
            return Path("loaded").touch, ()

    Path("model.bin").write_bytes(pickle.dumps(Marker()))
    with pytest.raises(ModelError, match="--trust-pickle"):
        load("model.bin")
    assert not Path("loaded").exists()


@pytest.mark.parametrize(
    ("text", "content", "message"),
    [
        ("absent.py:score", "", "no model file 'absent.py'"),
        ("absent_module:score", "", "Cannot import absent_module"),
        ("m.py", "", "as in m.py:score"),
        ("m.py:scor", "score = len", "Did you mean 'score'"),
        ("m.py:score", "def score(", "SyntaxError"),
        ("m.py:score", "raise SystemExit(1)", r"exit\(1\) \(m.py, line 1\)"),
        ("m.pkl", "junk", "Cannot load m.pkl"),
        ("m.txt", "junk", "not a kind of model file"),
    ],
)
def test_what_cannot_be_loaded(text, content, message):
    for name in ("m.py", "m.pkl", "m.txt"):
        Path(name).write_text(content)
    with pytest.raises(ModelError, match=message):
        load(text, trust_pickle=True)
